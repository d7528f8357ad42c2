import io
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import HOPPER, MORPH, assert_one_line_error, json_lines, run
from PIL import Image

from morphscan import MorphscanError, Screener
from morphscan.models.card import Detector
from morphscan.models.folder import SHIPPED, open_folder, shipped_names
from morphscan.screening.fusion import contribution, fuse, squash
from morphscan.screening.scoring import decide


def test_every_kind_of_source_gives_one_score(screener, hopper):
    data = HOPPER.read_bytes()
    sources = [HOPPER, str(HOPPER), data, io.BytesIO(data), Image.open(HOPPER), np.asarray(hopper)]
    assert len({screener.check(source).score for source in sources}) == 1


def test_a_score_is_the_same_alone_and_in_any_batch(screener, people):
    paths = sorted(people.iterdir())
    alone = [screener.check(path).score for path in paths]
    assert [r.score for r in screener.check_many(paths[::-1], workers=2)][::-1] == pytest.approx(alone, abs=1e-5)


def test_a_score_at_a_threshold_is_flagged():
    assert [decide(s, {"review": 0.5, "morph": 0.7}) for s in (0.49, 0.5, 0.7)] == [
        "bona_fide",
        "review",
        "morph",
    ]


def test_extreme_scores_do_not_tie():
    scores = squash(np.array([-1e4, -9999, 0, 9999, 1e4]))
    assert (np.diff([0, *scores, 1]) > 0).all()
    assert scores[2] == pytest.approx(0.25)


def test_low_diffusion_suspicion_cannot_clear_a_photo(screener):
    card = screener.card
    scale = card.detectors["diffusion"].scale
    raw = np.exp(scale.centre + scale.direction * scale.spread * np.array([-50, -2, 5]))
    sharpened, crisp, smooth = fuse({"classifier": 9.0, "diffusion": raw}, card.detectors, card.scale)
    assert card.thresholds.morph.score < sharpened == crisp < smooth


def test_softness_alone_never_decides_morph(screener):
    card = screener.card
    typical = card.detectors["classifier"].scale.centre
    assert fuse({"classifier": typical, "diffusion": 0.0}, card.detectors, card.scale) < card.thresholds.morph.score


def test_a_floor_and_a_ceiling_by_hand():
    detector = Detector(spec={"kind": "diffusion"}, scale={"centre": 10, "spread": 2}, weight=3, floor=1, ceiling=2)
    assert contribution(np.array([0, 12, 13, 14, 99]), detector).tolist() == [0, 0, 1.5, 3, 3]


def test_json_fields_and_exit_codes(tmp_path, screener):
    (tmp_path / "broken.jpg").write_text("no")
    assert run("check", HOPPER).returncode == 0
    assert run("check", HOPPER, tmp_path).returncode == 3
    done = run("check", "--json", tmp_path, MORPH)
    broken, morph = json_lines(done.stdout)
    assert done.returncode == 1
    assert list(morph) == [
        "path",
        "decision",
        "reason",
        "message",
        "score",
        "thresholds",
        "detectors",
        "face",
        "model",
        "id",
        "comparison",
        "sha256",
        "checked_at",
        "version",
    ]
    assert morph["score"] == pytest.approx(screener.check(MORPH).score, abs=1e-5)
    assert (broken["decision"], broken["reason"], broken["score"]) == ("not_assessed", "unreadable", None)


def test_nothing_to_check_is_a_usage_error(tmp_path):
    assert_one_line_error(run("check", tmp_path), "No photos found")
    assert_one_line_error(run("check", tmp_path / "typo"), "no such file")
    assert_one_line_error(run("check", "--model", "typo", HOPPER), "No model 'typo'")


def test_a_file_name_cannot_steer_the_terminal(tmp_path):
    (tmp_path / "\x1b[2J[bold]\n\udcff.jpg").write_text("no")
    assert r"\x1b[2J[bold]\n\udcff.jpg" in run("check", tmp_path).stdout


def test_heat_maps_of_one_name_do_not_collide_and_are_not_screened(tmp_path):
    for folder, photo in (("a", HOPPER), ("b", MORPH)):
        (tmp_path / folder).mkdir()
        shutil.copy(photo, tmp_path / folder / "photo.jpg")
    for _ in range(2):
        assert len(json_lines(run("check", "--json", "--heatmaps", tmp_path / "maps", tmp_path).stdout)) == 2
    assert len(list((tmp_path / "maps").iterdir())) == 2


def test_checking_leaves_nothing_behind(tmp_path):
    # ONNX Runtime's telemetry would queue its events under the home folder.
    assert run("check", HOPPER, cwd=tmp_path, env={"HOME": str(tmp_path), "TMPDIR": str(tmp_path)}).returncode == 0
    assert not list(tmp_path.iterdir())


def test_checking_imports_no_torch():
    code = f"import sys, morphscan; morphscan.Screener().check({str(HOPPER)!r}); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (lambda folder: (folder / "diffusion.onnx").unlink(), "is missing"),
        (lambda folder: (folder / "landmarks.onnx").write_bytes(b"x"), "checksum"),
        (lambda folder: (folder / "card.json").write_text("{"), "damaged"),
        (lambda folder: (folder / "card.json").write_text(json.dumps({"format": 99})), "newer morphscan"),
    ],
)
def test_a_harmed_model_stops_the_program(tmp_path, harm, words):
    harm(shutil.copytree(SHIPPED / "default", tmp_path / "model"))
    with pytest.raises(MorphscanError, match=words):
        Screener(tmp_path / "model")
    assert_one_line_error(run("check", "--model", tmp_path / "model", HOPPER), words)


def test_the_shipped_models_are_listed_and_small():
    listing = run("models").stdout
    assert shipped_names() == ["default", "mad-ddpm"]
    assert all(f"{name}  {open_folder(name).hash}" in listing for name in shipped_names())
    assert re.findall("needs +(.*)", listing) == ["the base install", "the train extra"]
    pairs = open_folder("default").card.pairs.thresholds.morph
    assert f"morph       from {pairs.score:.4f} (2.5% false alarms, set on {pairs.photos} pairs)" in listing
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) < 60e6
