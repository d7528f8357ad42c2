import re
from itertools import count

from morphscan.display import progress_bar


def test_a_log_gets_a_line_of_progress_now_and_then(capsys):
    with progress_bar() as bar:
        bar.get_time = count(step=1).__next__
        assert list(bar.track(range(100), description="Scoring")) == list(range(100))
    lines = capsys.readouterr().err.splitlines()
    assert 1 < len(lines) < 20
    assert all(re.fullmatch(r"Scoring: \d+ of 100, 0:\d\d:\d\d left", line) for line in lines)
