import csv
import json
import shutil
from io import BytesIO

import numpy as np
import pytest
from conftest import MORPH, run
from PIL import Image

from morphscan import MorphscanError, evaluate
from morphscan.datasets.manifest import Entry
from morphscan.evaluation.protocols import PROTOCOLS, Match, jpeg_tables, neutral_ones
from morphscan.photos.encode import encode


def score_file(folder, rows, header="label,score,method"):
    (folder / "in.csv").write_text("\n".join([header, *rows]))
    return folder / "in.csv"


def test_a_score_file_by_hand(tmp_path):
    rows = [f"bona_fide,{s}," for s in (1, 2, 3, 5)] + [f"morph,{s},morph_a" for s in (4, 6, 7, 8)] + ["morph,9,b"]
    metrics = evaluate(score_file(tmp_path, rows), tmp_path / "out")
    assert metrics == json.loads((tmp_path / "out/metrics.json").read_text())
    assert {name: row["eer"] for name, row in metrics["published"]["methods"].items()} == {"a": 0.25, "b": 0}
    assert metrics["published"]["mean"]["eer"] == 0.125
    reversed_ = evaluate(tmp_path / "in.csv", tmp_path / "out", lower_is_morph=True)
    assert reversed_["published"]["mean"]["eer"] == 0.875


def test_refusing_hard_photos_cannot_flatter(tmp_path):
    rows = ["bona_fide,1,", "bona_fide,,", "morph,2,", "morph,,"]
    row = evaluate(score_file(tmp_path, rows), tmp_path / "out")["published"]["methods"]["morph"]
    assert (row["eer"], row["eer_of_assessed"], row["not_assessed"]) == (0.5, 0, {"bona_fide": 1, "morph": 1})
    assert "2 no_score" in (tmp_path / "out/report.html").read_text()


def test_more_photos_of_the_same_people_do_not_narrow_an_interval(tmp_path):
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


def test_matching_copies_size_and_compression(screener, portrait):
    morph = encode(portrait.image, "JPEG", quality=30, subsampling=0)
    matched = Match.of([60, 70, 200], [jpeg_tables(Image.open(BytesIO(morph)))]).apply(portrait)
    assert screener.check(matched).face["eye_distance"] == pytest.approx(70, abs=3)
    expected = Image.open(BytesIO(encode(portrait.trimmed(8).scaled(70).image, "JPEG", quality=30, subsampling=0)))
    assert np.array_equal(matched, expected)


def test_smiles_are_left_out_where_the_set_marks_them():
    assert [e.name for e in neutral_ones([Entry("", "raw/001_03.jpg"), Entry("", "raw/001_08.jpg")])] == [
        "raw/001_03.jpg"
    ]
    assert len(neutral_ones([Entry("", "a_03.jpg"), Entry("", "b.jpg")])) == 2


def test_every_protocol_on_photos_and_again_from_the_scores(tmp_path, people):
    for folder in ("raw", "morph_x"):
        (tmp_path / "set" / folder).mkdir(parents=True)
    for name in ("00.jpg", "01.jpg"):
        shutil.copy(people / name, tmp_path / "set/raw")
    shutil.copy(MORPH, tmp_path / "set/morph_x")
    (tmp_path / "set/morph_x/broken.jpg").write_text("no")
    assert run("evaluate", tmp_path / "set", "--protocols", "all", "--output", tmp_path / "a").returncode == 0
    metrics = json.loads((tmp_path / "a/metrics.json").read_text())
    assert list(metrics) == list(PROTOCOLS)
    assert metrics["chip"]["not_assessed"] == {"unreadable": 1}
    assert "data:image/jpeg" not in (tmp_path / "a/report.html").read_text()
    again = evaluate(tmp_path / "a/scores.csv", tmp_path / "b")
    for name in set(PROTOCOLS) - {"small"}:
        assert again[name]["mean"]["auc"] == metrics[name]["mean"]["auc"]
        assert again[name]["others"]["blur_meter"]["mean"] == metrics[name]["others"]["blur_meter"]["mean"]
    evaluate(tmp_path / "set", tmp_path / "c", protocols="published", gallery=1)
    assert (tmp_path / "c/report.html").read_text().count("data:image/jpeg") == 2
