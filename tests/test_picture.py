import math
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from morphscan.faces.crop import Frame
from morphscan.screening.picture import explanation, face, face_layer, photo_layer, picture, preview
from morphscan.screening.result import Result

THRESHOLDS = {"review": 0.4, "morph": 0.6}
SCORES = {"bona_fide": 0.3, "review": 0.5, "morph": 0.8}
UPRIGHT = Frame(200, 200, 256, 256)
GREY = Image.new("RGB", (400, 400), (128, 128, 128))


def hot_spot(around=0.25, peak=0.95):
    """A spot three quarters of the way across the crop, and a quarter of the way down."""
    heat = np.full((64, 64), around, np.float32)
    heat[14:18, 46:50] = peak
    return heat


def decided(decision, heat=None, frame=UPRIGHT):
    score = SCORES[decision]
    return Result(
        *(None, decision, None, None, score, THRESHOLDS, {}, None, {"name": "test", "hash": "0"}),
        heatmap=hot_spot() if heat is None else heat,
        frame=frame,
        photo_score=score,
        photo_thresholds=THRESHOLDS,
    )


def compared(result, decision):
    """The same photo, decided with a reference, whose thresholds are on another scale."""
    comparison = {"reference": None, "distance": 0.5, "same_person": True, "matcher": {"name": "test", "hash": "0"}}
    thresholds = {"review": 0.1, "morph": 0.2}
    return replace(result, decision=decision, score=0.15, thresholds=thresholds, comparison=comparison)


def opacity(layer):
    return np.asarray(layer)[..., 3]


def centre(weights):
    rows, columns = np.indices(weights.shape) + 0.5
    return np.average(columns, weights=weights), np.average(rows, weights=weights)


def hues(image):
    """Which of red and amber show in a picture of a grey photo."""
    red, green, blue = np.asarray(image.convert("RGB")).reshape(-1, 3).T.astype(int)
    found = {"red": (red - green > 40) & (green <= blue), "amber": (red - blue > 40) & (green - blue > 30)}
    return {name for name, where in found.items() if where.any()}


@pytest.mark.parametrize(("decision", "expected"), [("bona_fide", set()), ("review", {"amber"}), ("morph", {"red"})])
def test_one_heat_map_takes_the_colour_of_its_decision(decision, expected):
    result = decided(decision)
    assert hues(picture(GREY, result)) == expected
    assert hues(Image.alpha_composite(GREY.convert("RGBA"), photo_layer(result, GREY.size))) == expected


def test_a_photo_that_only_its_reference_flagged_has_no_hot_places():
    result = compared(decided("bona_fide"), "morph")
    assert not opacity(face_layer(result)).any()
    assert "reference" in explanation(result)


def test_a_photo_that_its_reference_cleared_has_no_tint():
    assert hues(picture(GREY, compared(decided("morph"), "bona_fide"))) == set()


def test_a_reference_sets_the_colour_but_not_the_places():
    alone = decided("morph")
    result = compared(alone, "review")
    assert hues(picture(GREY, result)) == {"amber"}
    assert np.array_equal(opacity(face_layer(result)), opacity(face_layer(alone)))


def test_a_face_that_is_hot_all_over_stays_readable():
    rows, columns = np.indices((64, 64))
    heat = 0.99 - np.hypot(rows - 30, columns - 34) / 500
    seen = opacity(face_layer(decided("morph", heat)))
    assert 0.05 < np.mean(seen > 0) < 0.1
    assert np.mean(seen > 127) < 0.01  # Only the outline.


@pytest.mark.parametrize("heat", [hot_spot(0.9, 0.9), hot_spot(0.25, 0.39)])
def test_even_or_weak_evidence_marks_no_place(heat):
    result = decided("review", heat)
    assert not opacity(face_layer(result)).any()
    assert "no place stands out" in explanation(result)


@pytest.mark.parametrize(
    ("photo_size", "frame", "expected"),
    [
        ((400, 400), UPRIGHT, (200 + 64, 200 - 64)),
        # After a quarter turn clockwise, the crop's right is the photo's down, and its up is the photo's right.
        ((600, 500), Frame(300, 250, 400, 200, math.pi / 2), (300 + 50, 250 + 100)),
        # (200, -200) turned by the angle of a 3-4-5 triangle is (280, -40). The preview is half the size.
        ((2048, 1500), Frame(1000, 700, 800, 800, math.atan2(3, 4)), (1280 / 2, 660 / 2)),
    ],
)
def test_a_hot_spot_lands_on_its_place_in_the_photo(photo_size, frame, expected):
    layer = photo_layer(decided("morph", frame=frame), photo_size)
    assert layer.size == preview(Image.new("RGB", photo_size)).size
    assert centre(opacity(layer)) == pytest.approx(expected, abs=0.4)


def test_the_face_is_set_upright_and_its_layer_lies_on_it():
    photo = Image.new("RGB", (600, 500))
    photo.paste("white", (345, 345, 355, 355))
    result = decided("morph", frame=Frame(300, 250, 400, 200, math.pi / 2))
    upright, layer = face(photo, result), face_layer(result)
    assert upright.size == layer.size == (512, 256)
    assert centre(np.asarray(upright)[..., 0]) == pytest.approx((384, 64), abs=0.4)
    assert centre(opacity(layer)) == pytest.approx((384, 64), abs=0.4)


def test_nothing_is_invented_beyond_the_edge_of_the_photo():
    shown = np.asarray(face(Image.new("RGB", (400, 400)), decided("morph", frame=Frame(0, 200, 200, 200))))
    assert shown[:, :254].min() > 200
    assert shown[:, 258:].max() == 0


def test_the_saved_picture_has_an_untinted_face_on_the_left():
    sheet = picture(GREY, decided("morph"))
    assert hues(sheet.crop((0, 0, sheet.width // 2, 520))) == set()
    assert hues(sheet.crop((sheet.width // 2, 0, sheet.width, 520))) == {"red"}


def test_a_photo_that_was_not_assessed_has_no_picture(screener):
    with pytest.raises(ValueError, match="not assessed"):
        picture(GREY, screener.check(GREY))
