import csv
import os
import resource
import shutil
import signal
import subprocess
import time

import pytest
from conftest import COMMAND, HOPPER, MORPH, assert_one_line_error, json_lines, run

from morphscan import MorphscanError
from morphscan.screening.gallery import screen_into
from morphscan.screening.job import CheckJob
from morphscan.screening.results_file import ResultsFile


def rows_of(path):
    return (
        list(csv.DictReader(path.read_text().splitlines())) if path.suffix == ".csv" else json_lines(path.read_text())
    )


def wait_for_rows(path, count):
    for _ in range(6000):
        if path.exists() and path.read_bytes().count(b"\n") > count:
            return
        time.sleep(0.01)
    pytest.fail("no rows were written")


def heed_ctrl_c():
    """A shell's background job passes on an ignored SIGINT to its children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.fixture(params=["results.csv", "results.jsonl"])
def output(request, tmp_path):
    return tmp_path / request.param


@pytest.fixture
def screen(screener, output):
    def screen(paths, model_hash=screener.ticket.folder.hash):
        return screen_into(
            ResultsFile(output, model_hash),
            map(str, paths),
            lambda todo: map(CheckJob(screener.ticket), todo),
        )

    return screen


def test_a_killed_and_interrupted_run_loses_and_doubles_nothing(tmp_path, people):
    for copy in "abc":
        shutil.copytree(people, tmp_path / "gallery" / copy)
    output = tmp_path / "results.csv"
    arguments = ["check", tmp_path / "gallery", "--output", output]
    for number, rows in ((signal.SIGKILL, 5), (signal.SIGINT, 40)):
        with subprocess.Popen(
            [*COMMAND, *arguments], stderr=subprocess.PIPE, start_new_session=True, preexec_fn=heed_ctrl_c
        ) as process:
            wait_for_rows(output, rows)
            os.killpg(process.pid, number)
            # The pipe closes only when every worker has gone too.
            assert b"Traceback" not in process.communicate(timeout=60)[1]
        assert len(rows_of(output)) < 120
    assert "from an earlier run" in run(*arguments).stderr
    assert sorted(row["path"] for row in rows_of(output)) == sorted(map(str, tmp_path.rglob("*.jpg")))


def test_a_file_cut_anywhere_resumes_to_the_same_bytes(screen, output):
    screen([HOPPER, MORPH])
    whole = output.read_bytes()
    for length in (0, 5, whole.index(b"\n") + 1, len(whole) - 40, len(whole) - 1):
        output.write_bytes(whole[:length])
        assert screen([HOPPER, MORPH]).decisions.total() == 2
        assert output.read_bytes() == whole


def test_a_changed_photo_is_checked_again_even_with_its_old_date(screen, output, tmp_path):
    photo = shutil.copy(HOPPER, tmp_path / "=a,\n.jpg")
    screen([photo, HOPPER])
    before = os.stat(photo)
    photo.write_bytes(MORPH.read_bytes().ljust(before.st_size, b"\0"))
    os.utime(photo, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert screen([photo, HOPPER, os.path.relpath(HOPPER)]).resumed == 1
    assert [row["decision"] for row in rows_of(output)] == ["bona_fide", "morph"]


def test_other_files_and_other_models_are_refused(screen, output):
    screen([HOPPER])
    with pytest.raises(MorphscanError, match="another model"):
        screen([MORPH], "other")
    with ResultsFile(output, "").locked(), pytest.raises(MorphscanError, match="Another run"):
        screen([MORPH])
    for text in ("path,decision\nmine,yes\n", '{"mine": 1}'):
        output.write_text(text)
        with pytest.raises(MorphscanError, match="not a morphscan results file"):
            screen([HOPPER])
        assert output.read_text() == text


def test_no_room_keeps_whole_rows(tmp_path, people):
    arguments = ["check", people, "--output", tmp_path / "r.jsonl", "--workers", 1]
    done = run(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)))
    assert_one_line_error(done, "Its rows are kept")
    assert 0 < len(rows_of(tmp_path / "r.jsonl")) < 10
