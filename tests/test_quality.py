from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageOps

from morphscan.errors import NotAssessed
from morphscan.faces.points import MESH_NUMBERS
from morphscan.faces.quality import measure_quality, require_quality, require_reference_quality
from morphscan.photos.decode import decode
from morphscan.synthesis.degrade import print_scan


def toned(gain, lift=0):
    return lambda image: Image.fromarray((np.asarray(image) * np.float32(gain) + lift).clip(0, 255).astype(np.uint8))


def swapped(image):
    return Image.fromarray(np.asarray(image)[..., ::-1])


def changed(portrait, change):
    return replace(portrait, image=change(portrait.image))


def with_nose_at(portrait, share):
    """The nose's ridge moved to this share of the way from the face's left edge to its right."""
    points = portrait.points.copy()
    left, right, nose = (
        [MESH_NUMBERS.index(n) for n in part] for part in ((162, 234, 132), (389, 454, 361), (168, 195, 4))
    )
    points[nose] = (1 - share) * points[left] + share * points[right]
    return replace(portrait, points=points)


def refusal(require, portrait):
    try:
        require(portrait)
    except NotAssessed as error:
        assert error.reason == "poor_quality"
        return error.message
    return "accepted"


@pytest.mark.parametrize(
    "change",
    [
        toned(1),
        toned(0.8),
        toned(1.2),
        toned((0.92, 1, 1.08)),
        toned((1.08, 1, 0.92)),
        lambda image: image.convert("L").convert("RGB"),
        lambda image: ImageOps.colorize(image.convert("L"), "#201000", "#fff0d8"),
        lambda image: print_scan(image, np.random.default_rng(0)),
    ],
)
def test_ordinary_differences_of_tone_and_colour_are_accepted(portrait, change):
    assert refusal(require_quality, changed(portrait, change)) == "accepted"


@pytest.mark.parametrize(
    ("change", "as_photo", "as_reference"),
    [
        (toned(0.25), "too dark", "accepted"),
        (toned(0.1), "too dark", "too dark"),
        (toned(0), "too dark", "too dark"),
        (toned(4), "pure white", "pure white"),
        (toned(0.4, 153), "too little contrast", "accepted"),
        (toned(0.1, 110), "too little contrast", "too little contrast"),
        (swapped, "red and blue", "red and blue"),
    ],
)
def test_a_spoiled_face_is_refused_with_its_cause(portrait, change, as_photo, as_reference):
    spoiled = changed(portrait, change)
    assert as_photo in refusal(require_quality, spoiled)
    assert as_reference in refusal(require_reference_quality, spoiled)


def test_dark_skin_passes_where_an_underexposed_face_of_the_same_mean_is_refused(portrait):
    def painted(skin, eyes):
        image = Image.new("RGB", portrait.image.size, skin)
        reach = portrait.eye_distance * np.array([0.16, 0.06])
        for iris in (468, 473):
            centre = portrait.points[MESH_NUMBERS.index(iris)]
            image.paste(eyes, tuple(np.concatenate([centre - reach, centre + reach]).astype(int).tolist()))
        return replace(portrait, image=image)

    assert refusal(require_quality, painted((55, 35, 28), eyes=(170, 165, 160))) == "accepted"
    assert "too dark" in refusal(require_quality, painted((55, 35, 28), eyes=(60, 58, 55)))


def test_a_bright_background_does_not_excuse_a_dark_face(portrait):
    box = (*portrait.points.min(axis=0).astype(int).tolist(), *portrait.points.max(axis=0).astype(int).tolist())
    backlit = Image.new("RGB", portrait.image.size, "white")
    backlit.paste(toned(0.2)(portrait.image).crop(box), box)
    assert "too dark" in refusal(require_quality, replace(portrait, image=backlit))


def test_the_measures_of_a_plain_colour(portrait):
    quality = measure_quality(replace(portrait, image=Image.new("RGB", portrait.image.size, (150, 100, 50))))
    assert quality.highlights == quality.shadows == 109  # 0.299 * 150 + 0.587 * 100 + 0.114 * 50
    assert (quality.blueness, quality.white_share) == (-0.5, 0)


@pytest.mark.parametrize(
    ("share", "turn", "as_photo", "as_reference"),
    [
        (0.5, 0, "accepted", "accepted"),
        (0.7, 0.4, "accepted", "accepted"),
        (0.1, 0.8, "turned", "accepted"),
        (0.9, 0.8, "turned", "accepted"),
        (1.1, 1.2, "turned", "turned"),
    ],
)
def test_the_turn_is_the_place_of_the_nose_between_the_edges(portrait, share, turn, as_photo, as_reference):
    turned = with_nose_at(portrait, share)
    assert measure_quality(turned).turn == pytest.approx(turn, abs=1e-4)
    assert as_photo in refusal(require_quality, turned)
    assert as_reference in refusal(require_reference_quality, turned)


def test_a_tilted_head_is_not_a_turned_one(portrait):
    centre = portrait.points.mean(axis=0)
    tilt = np.array([[0.8, -0.6], [0.6, 0.8]])
    tilted = replace(portrait, points=(portrait.points - centre) @ tilt + centre)
    assert measure_quality(tilted).turn == pytest.approx(measure_quality(portrait).turn, abs=1e-4)


def test_counter_camera_photos_are_accepted_as_references(screener, data):
    files = sorted((data / "frll-live").rglob("*.jpg"))[::4]
    assert {refusal(require_reference_quality, screener.locator(decode(file))) for file in files} == {"accepted"}


def test_an_array_from_opencv_is_not_assessed(screener, hopper):
    result = screener.check(np.asarray(hopper)[..., ::-1])
    assert (result.decision, result.reason, result.score) == ("not_assessed", "poor_quality", None)
    assert "BGR" in result.message
