import hashlib
import shutil

import dlib
import numpy as np
import onnx
import pytest
from conftest import COLLINS, HOPPER, MORPH
from PIL import Image, ImageEnhance, ImageOps

from morphscan import Case, MorphscanError, Screener
from morphscan.faces.points import MESH_NUMBERS
from morphscan.matching.align import ARCFACE, DLIB
from morphscan.matching.file import DLIB_SHA256, VARIABLE, find_matcher
from morphscan.matching.matchers import load_matcher
from morphscan.models.calibrated import PairScales
from morphscan.screening.measure import measure
from morphscan.screening.scoring import pair_score, score
from morphscan.synthesis import degrade

SCALES = PairScales(distance={"centre": 0.35, "spread": 0.05}, photo={"centre": 1, "spread": 2}, same_person=0.6)


def test_a_genuine_pair_gets_the_pair_thresholds_and_a_comparison(comparer, live):
    result, alone = comparer.check(HOPPER, reference=live, id="00417"), comparer.check(HOPPER)
    distance = result.comparison.pop("distance")
    assert result.comparison == {
        "reference": str(live),
        "same_person": True,
        "matcher": {"name": "dlib", "hash": DLIB_SHA256},
        "sha256": hashlib.sha256(live.read_bytes()).hexdigest(),
    }
    assert (result.decision, result.id) == ("bona_fide", "00417")
    assert distance < comparer.check(MORPH, reference=live).comparison["distance"]
    assert result.thresholds["morph"] == comparer.card.pairs.thresholds.morph.score
    assert (result.photo_score, result.photo_thresholds) == (alone.score, alone.thresholds)


@pytest.mark.parametrize("reference", [HOPPER, COLLINS])
def test_the_example_morph_is_flagged_against_either_person(comparer, reference):
    assert comparer.check(MORPH, reference=reference).decision in ("review", "morph")


def test_two_people_are_never_bona_fide(comparer):
    result = comparer.check(HOPPER, reference=COLLINS)
    assert (result.comparison["same_person"], result.decision != "bona_fide") == (False, True)
    assert "same person" in result.message
    # Not even under scales so wide that the distance counts for nothing.
    pairs = comparer.card.pairs.model_copy(update={"distance": SCALES.distance.model_copy(update={"spread": 99})})
    measured = measure(Case(HOPPER, COLLINS), comparer.model, load_matcher(comparer.model_reference.matcher))
    assert score(measured, comparer.card.model_copy(update={"pairs": pairs})).decision == "review"


@pytest.mark.parametrize(
    ("photo", "distance", "deviations"),
    [(1, 0.35, 0), (5, 0.45, 4), (-9, 0.45, 2), (11, 0.30, 4), (11, 0.05, 4)],
    ids=["typical", "both add", "a clean photo earns nothing", "a close reference earns one", "and no more"],
)
def test_the_join_by_hand(photo, distance, deviations):
    assert pair_score(photo, distance, SCALES) == pytest.approx(0.5 + np.arctan(deviations / 18**0.5 - 1) / np.pi)


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image,
        lambda image: degrade.jpeg(ImageOps.scale(image, 0.45), quality=70),
        lambda image: ImageOps.mirror(image).rotate(6, Image.Resampling.BICUBIC),
        lambda image: ImageEnhance.Brightness(image.convert("L")).enhance(0.8).crop((120, 60, 420, 420)),
    ],
    ids=["itself", "smaller", "mirrored and tilted", "grey, darker and cropped"],
)
def test_a_copy_of_the_photo_is_no_reference(comparer, change):
    result = comparer.check(MORPH, reference=change(Image.open(MORPH)))
    assert (result.decision, result.reason, result.score) == ("not_assessed", "poor_quality", None)
    assert "copy of the photo" in result.message


def test_a_reference_may_be_small_tilted_and_dim(comparer, live):
    poor = ImageEnhance.Brightness(ImageOps.scale(Image.open(live), 0.6).rotate(12)).enhance(0.45)
    assert comparer.check(HOPPER, reference=poor).comparison["same_person"]
    assert comparer.check(poor, reference=HOPPER).reason == "face_too_small"


def test_a_refusal_says_which_photo_it_is_about(comparer, tmp_path):
    blank = Image.new("RGB", (60, 60), "grey")
    for bad, reason in ((blank, "no_face"), (b"text", "unreadable"), (tmp_path / "gone.jpg", "unreadable")):
        first, second = comparer.check(bad, reference=HOPPER), comparer.check(HOPPER, reference=bad)
        assert (first.reason, first.message.startswith("The document photo cannot")) == (reason, True)
        assert (second.reason, second.message.startswith("The reference cannot")) == (reason, True)
    assert (second.comparison["reference"], second.comparison["distance"]) == (str(bad), None)
    assert second.thresholds["morph"] == comparer.card.pairs.thresholds.morph.score


def test_a_reference_without_a_matcher_shows_how_to_get_one(screener):
    with pytest.raises(MorphscanError, match=r"curl .*davisking/dlib-models"):
        screener.check(HOPPER, reference=COLLINS)


def test_the_matcher_is_known_by_its_checksum_and_may_come_from_the_environment(matcher, tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, str(shutil.copy(matcher, tmp_path / "renamed")))
    assert Screener().check(HOPPER, reference=COLLINS).comparison["matcher"]["name"] == "dlib"


@pytest.mark.parametrize(
    ("name", "words"),
    [("a.dat", "lacks the checksum"), ("a.dat.bz2", "still packed"), ("a.onnx", "not a face matcher"), ("", "Cannot")],
)
def test_a_wrong_matcher_file_is_named(tmp_path, name, words):
    if name:
        (tmp_path / name).write_bytes(b"not a matcher")
    with pytest.raises(MorphscanError, match=words):
        load_matcher(find_matcher(tmp_path / name), "rgb-255")


def test_the_descriptor_and_its_crop_are_dlib_s_own(matcher, portrait):
    ours = load_matcher(find_matcher(matcher)).embed(portrait)
    theirs = dlib.face_recognition_model_v1(str(matcher)).compute_face_descriptor(DLIB.cut(portrait))
    assert ours == pytest.approx(np.array(theirs), abs=1e-4)
    corners = [portrait.points[MESH_NUMBERS.index(number)] for number in (263, 362, 33, 133, 2)]
    shape = dlib.full_object_detection(dlib.rectangle(), [dlib.point(int(x), int(y)) for x, y in corners])
    chip, frame = dlib.get_face_chip_details(shape, 150, 0.25), DLIB.frame(portrait.points)
    centre = (chip.rect.left() + chip.rect.right()) / 2 + 0.5, (chip.rect.top() + chip.rect.bottom()) / 2 + 0.5
    assert (frame.x, frame.y, frame.width) == pytest.approx((*centre, chip.rect.width()), abs=3)
    assert frame.angle == pytest.approx(chip.angle, abs=0.02)


def test_the_five_point_crop_puts_the_eyes_where_arcface_has_them(portrait):
    eyes = portrait.points[[MESH_NUMBERS.index(468), MESH_NUMBERS.index(473)]]
    placed = 112 * ARCFACE.frame(portrait.points).to_unit(eyes) - 0.5
    assert placed == pytest.approx(np.array([[38.3, 51.7], [73.5, 51.5]]), abs=3)


@pytest.mark.parametrize(
    ("scaling", "expected"),
    [("rgb-255", [255, 51, 0, 1]), ("rgb-unit", [1, 0.2, 0, 1]), ("bgr-signed", [-1, -0.6, 1, 1])],
)
def test_an_onnx_matcher_gets_its_pixels_as_stated(tmp_path, portrait, scaling, expected):
    text = """<ir_version: 8, opset_import: ["" : 17]> means (float[1, 3, 112, 112] data) => (float[1, 4] vector) {
        colour = ReduceMean <axes = [2, 3], keepdims = 0> (data)
        one = Constant <value = float[1, 1] {1}> ()
        vector = Concat <axis = 1> (colour, one) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "means.onnx")
    orange = portrait.moved(Image.new("RGB", portrait.image.size, (255, 51, 0)))
    embedding = load_matcher(find_matcher(tmp_path / "means.onnx"), scaling).embed(orange)
    assert embedding == pytest.approx(expected / np.linalg.norm(expected), abs=1e-3)
