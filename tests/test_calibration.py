import shutil

import numpy as np
import pytest
from conftest import assert_one_line_error, run
from PIL import Image, ImageOps

from morphscan import MorphscanError, Screener, calibrate


def test_thresholds_are_order_statistics_and_copies_count_once(tmp_path, people, screener):
    photos = shutil.copytree(people, tmp_path / "photos")
    shutil.copy(photos / "00.jpg", photos / "copy.jpg")
    ImageOps.scale(Image.open(photos / "01.jpg"), 1.3).save(photos / "larger.jpg", quality=80)
    (photos / "broken.jpg").write_text("no")
    done = calibrate(photos, tmp_path / "mine", false_alarms=0.12)
    scores = np.sort([screener.check(path).score for path in people.iterdir()])
    assert (done.repeats, done.not_assessed) == (2, {"unreadable": 1})
    # Of 40 photos at 12%: P(at most 1) = 0.039 and P(at most 2) = 0.126, so one may lie above the threshold.
    assert done.thresholds.morph.score == pytest.approx(scores[-2], abs=1e-6)
    assert done.thresholds.review.score < done.thresholds.morph.score
    result = Screener(tmp_path / "mine").check(done.highest[0][0])
    assert (result.decision, result.score) == ("morph", pytest.approx(scores[-1]))
    assert result.model["name"] == "mine"
    assert result.model["hash"] != screener.check(b"").model["hash"]


def test_too_few_photos_says_how_many(tmp_path, people):
    assert_one_line_error(run("calibrate", people, "--output", tmp_path / "m"), "at least 299")


def test_copies_do_not_make_up_the_number(tmp_path, people):
    for number in range(15):
        shutil.copy(people / "00.jpg", tmp_path / f"{number}.jpg")
    with pytest.raises(MorphscanError, match=r"there are 1 \(14 more were repeats"):
        calibrate(tmp_path, tmp_path / "m", false_alarms=0.2)


def test_an_occupied_output_is_left_alone(people):
    with pytest.raises(MorphscanError, match="already exists"):
        calibrate(people, people, false_alarms=0.2)
