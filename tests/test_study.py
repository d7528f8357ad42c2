from morphscan.study.run import study_rows
from morphscan.training.preset_files import load_preset


def test_the_study_has_the_papers_rows_at_one_budget():
    rows = study_rows(load_preset("paper"), 64)
    assert list(rows) == ["I+S1+S2", "I", "S1", "S2", "S1+S2", "spl-mad", "mixnet", "pw-mad", "inception"]
    assert rows["S2"].detectors["features"].spec.features.scales == (2,)
    assert {(row.finder, part.schedule.examples) for row in rows.values() for part in row.detectors.values()} == {
        ("retinaface", 64)
    }
