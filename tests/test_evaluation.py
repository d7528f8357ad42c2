import csv
import json
from io import BytesIO

import numpy as np
import pytest
from conftest import assert_one_line_error, run
from PIL import Image
from scipy.stats import norm

from morphscan import MorphscanError, evaluate
from morphscan.datasets.manifest import Entry
from morphscan.datasets.scores import Scores
from morphscan.evaluation.metrics import protocol_metrics
from morphscan.evaluation.protocols import TREATMENTS, Look, Match, jpeg_settings, neutral_ones
from morphscan.evaluation.summary import summary_lines
from morphscan.evaluation.trials import Trial
from morphscan.photos.encode import encode


def score_file(folder, rows, header="label,score,method"):
    (folder / "in.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
    return folder / "in.csv"


@pytest.fixture
def no_report(monkeypatch):
    """Drawing the plots is most of a small run's time."""
    monkeypatch.setattr("morphscan.evaluation.run.write_output", lambda *_: None)
    monkeypatch.setattr("morphscan.evaluation.run.build_report", lambda *_: None)


def trial(score, is_morph, thresholds=None, **columns):
    method = ["x" if morph else "" for morph in is_morph]
    return Trial(Scores.of(score, is_morph, {"method": method} | columns), thresholds or {})


def test_a_score_file_by_hand(tmp_path):
    rows = [f"bona_fide,{s}," for s in (1, 2, 3, 5)] + [f"morph,{s},morph_a" for s in (4, 6, 7, 8)] + ["morph,9,b"]
    metrics = evaluate(score_file(tmp_path, rows), tmp_path / "out")
    assert metrics == json.loads((tmp_path / "out/metrics.json").read_text())
    assert {name: row["eer"] for name, row in metrics["published"]["methods"].items()} == {"a": 0.25, "b": 0}
    assert metrics["published"]["mean"]["eer"] == 0.125
    assert metrics["published"]["worst"] == {"eer": {"method": "a", "value": 0.25}}
    reversed_ = evaluate(tmp_path / "in.csv", tmp_path / "out", lower_is_morph=True)
    assert reversed_["published"]["mean"]["eer"] == 0.875


def test_refusing_hard_photos_cannot_flatter(tmp_path):
    rows = ["bona_fide,1,", "bona_fide,,", "morph,2,", "morph,,"]
    row = evaluate(score_file(tmp_path, rows), tmp_path / "out")["published"]["methods"]["morph"]
    assert (row["eer"], row["eer_of_assessed"], row["not_assessed"]) == (0.5, 0, {"bona_fide": 1, "morph": 1})
    assert "2 no_score" in (tmp_path / "out/report.html").read_text()


def test_more_photos_of_the_same_people_do_not_narrow_an_interval(tmp_path, no_report):
    rng = np.random.default_rng(0)
    rows = [
        f"{label},{rng.normal(shift)},{label}{n}"
        for label, shift in (("bona_fide", 0), ("morph", 1))
        for n in range(40)
    ]
    once, often = (
        evaluate(score_file(tmp_path, rows * copies, "label,score,subject"), tmp_path / "out")["published"]["mean"]
        for copies in (1, 20)
    )
    low, high = once["intervals"]["eer"]
    assert low < once["eer"] < high
    assert often["intervals"]["eer"] == pytest.approx([low, high])


def test_users_text_stays_text(tmp_path):
    rows = ["bona_fide,1,,=cmd(),<img src=x>", "morph,2,<script>$\\bad$,@x,=1+1"]
    evaluate(score_file(tmp_path, rows, "label,score,method,path,<b>"), tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text()
    assert not any(markup in page for markup in ("<script>", "<img src=x>", "<b>"))
    assert "&lt;img src=x&gt;" in page
    cells = [cell for row in csv.reader((tmp_path / "out/scores.csv").read_text().splitlines()) for cell in row]
    assert {"'=cmd()", "'@x", "'=1+1"} <= set(cells)


def test_other_files_are_not_overwritten(tmp_path):
    source = score_file(tmp_path, ["bona_fide,1,", "morph,2,"]).rename(tmp_path / "scores.csv")
    with pytest.raises(MorphscanError, match="would be overwritten"):
        evaluate(source, tmp_path)


def test_a_manifest_with_scores_is_not_guessed_at(tmp_path, no_report):
    rows = ["a.jpg,bona_fide,1", "b.jpg,morph,2"]
    table = score_file(tmp_path, rows, "path,label,score")
    assert evaluate(table, tmp_path / "out")["published"]["mean"]["eer"] == 0
    (tmp_path / "b.jpg").touch()
    assert_one_line_error(run("evaluate", table, "--output", tmp_path / "out"), "--read-as photos")
    assert evaluate(table, tmp_path / "out", read_as="scores")["published"]["mean"]["eer"] == 0
    with pytest.raises(MorphscanError, match=r"there is no file 'a\.jpg'"):
        evaluate(table, tmp_path / "out", read_as="photos")


def test_both_bands_are_shown_and_groups_are_counted_by_hand():
    scores = [0.1, 0.6, 0.6, 0.2, 0.9, 0.6, 0.3]
    gender = ["f", "F", "m", "m", "f", "f", "m"]
    one = trial(scores, [0, 0, 0, 0, 1, 1, 1], {"review": 0.6, "morph": 0.9}, gender=gender)
    metrics = protocol_metrics({"mine": one}, draws=0)
    assert metrics["groups"]["gender"] == {
        "f": {"bona_fide": 2, "morph": 2, "flagged": 0, "missed": 1, "flagged_at_review": 1, "missed_at_review": 0},
        "m": {"bona_fide": 2, "morph": 1, "flagged": 0, "missed": 1, "flagged_at_review": 1, "missed_at_review": 1},
    }
    line = summary_lines({"published": metrics})[-1]
    assert "50.0% (0.0%)" in line
    assert "66.7% (33.3%)" in line


def test_a_genuine_photo_matched_to_two_tools_counts_once():
    one = trial(
        [0.9, 0.1, np.nan, np.nan, 0.1, 0.1, 0.9, 0.9],
        [0, 0, 0, 0, 0, 0, 1, 1],
        {"review": 0.5, "morph": 0.8},
        path=list("aabbccmn"),
        matched_to=[*"xyxyxy", "", ""],
        method=[*[""] * 6, "x", "y"],
        reason=["", "", "poor_quality", "poor_quality", *[""] * 4],
        site=["here"] * 8,
    )
    metrics = protocol_metrics({"mine": one}, draws=0)
    assert (metrics["photos"], metrics["not_assessed"]) == (5, {"poor_quality": 1})
    assert metrics["methods"]["x"]["photos"] == {"bona_fide": 3, "morph": 1}
    counts = metrics["groups"]["site"]["here"]
    assert (counts["bona_fide"], counts["flagged"]) == (3, 1.5)


def test_detectors_on_different_photos_get_a_warning_and_no_difference(tmp_path):
    rows = ["one,a,bona_fide,1", "one,b,morph,2", "two,a,bona_fide,1", "two,c,morph,2"]
    metrics = evaluate(score_file(tmp_path, rows, "model,path,label,score"), tmp_path / "out")["published"]
    assert metrics["differences"] == []
    assert "cover different photos" in metrics["warnings"][0]
    assert "cover different photos" in (tmp_path / "out/report.html").read_text()


def test_a_detector_differs_from_itself_by_exactly_zero_in_any_order(tmp_path, no_report):
    rng = np.random.default_rng(0)
    rows = [f"g{n},bona_fide,,{n},{rng.normal()}" for n in range(20)]
    rows += [f"m{n},morph,{'abc'[n % 3]},{n % 20}+{(n + 7) % 20},{rng.normal(1)}" for n in range(60)]
    both = [f"one,{row}" for row in rows] + [f"two,{row}" for row in rng.permutation(rows)]
    table = score_file(tmp_path, both, "model,path,label,method,subject,score")
    (difference,) = evaluate(table, tmp_path / "out", draws=50)["published"]["differences"]
    for row in (difference["mean"], *difference["methods"].values()):
        assert row == {"eer": 0, "intervals": {"eer": [0, 0]}}


def test_the_interval_of_a_difference_covers_the_truth_in_simulation():
    """Unit normal scores, `shift` apart, have an EER of sf(shift / 2). The two detectors share half their noise."""
    rng = np.random.default_rng(0)
    is_morph = np.arange(300) >= 150
    truth = norm.sf(2 / 2) - norm.sf(1.4 / 2)
    covered = []
    for _ in range(100):
        shared = rng.normal(size=300)
        trials = {
            name: trial((shared + rng.normal(size=300)) / 2**0.5 + shift * is_morph, is_morph)
            for name, shift in (("better", 2), ("worse", 1.4))
        }
        low, high = protocol_metrics(trials, draws=100)["differences"][0]["mean"]["intervals"]["eer"]
        covered.append(low <= truth <= high)
    assert 0.9 <= np.mean(covered) < 1


def test_another_detectors_file_joins_by_the_data_sets_paths(tmp_path, no_report):
    ours = score_file(tmp_path, ["a,bona_fide,1", "b,bona_fide,2", "x/\u00e9,morph,3", "d,morph,4"], "path,label,score")
    theirs = tmp_path / "theirs.csv"
    theirs.write_text("Score;Path\n0,1;x\\e\u0301\n0,9;a\n0,8;b\n", encoding="utf-8")
    joined = evaluate(ours, tmp_path / "out", scores=theirs, lower_is_morph=True)["published"]
    assert joined["mean"]["eer"] == 0
    assert (joined["others"]["theirs"]["mean"]["eer"], joined["others"]["theirs"]["not_assessed"]) == (
        0.5,
        {"no_score": 1},
    )
    assert joined["differences"][0]["mean"]["eer"] == -0.5
    for text, words in (("a,1\na,2\nd,3", "two scores"), ("elsewhere,1", "no scores for both sides")):
        theirs.write_text("path,score\n" + text)
        with pytest.raises(MorphscanError, match=words):
            evaluate(ours, tmp_path / "out", scores=theirs)


def test_matching_copies_size_and_compression(screener, portrait):
    """A picture that has been through a JPEG's tables is hardly changed by them again, but is by others."""

    def change(image, quality):
        again = Image.open(BytesIO(encode(image, "JPEG", quality=quality, subsampling=0)))
        return np.abs(np.asarray(again, float) - np.asarray(image)).mean()

    morph = encode(portrait.image, "JPEG", quality=30, subsampling=0)
    settings = jpeg_settings(Image.open(BytesIO(morph)))
    matched = Match.of([Look(60, None), Look(70, settings), Look(200, settings)]).apply(portrait)
    assert screener.locator([matched]).eye_distance == pytest.approx(70, abs=3)
    assert 3 * change(matched, 30) < min(change(matched, 20), change(matched, 45))


@pytest.mark.parametrize(("level", "brightened"), [(50, 60), (200, 240), (230, 255)])
def test_brightening_multiplies_pixel_values(portrait, level, brightened):
    flat = portrait.moved(Image.new("RGB", portrait.image.size, (level,) * 3))
    assert np.unique(TREATMENTS["brightened"](flat, None)).tolist() == [brightened]


def test_smiles_are_left_out_where_the_set_marks_them():
    assert [e.name for e in neutral_ones([Entry("", "raw/001_03.jpg"), Entry("", "raw/001_08.jpg")])] == [
        "raw/001_03.jpg"
    ]
    assert len(neutral_ones([Entry("", "a_03.jpg"), Entry("", "b.jpg")])) == 2
