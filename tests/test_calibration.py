import csv
import shutil

import numpy as np
import onnx
import pytest
from conftest import another_photo, assert_one_line_error, run
from PIL import Image, ImageOps

from morphscan import MorphscanError, Screener, calibrate
from morphscan.models.folder import open_folder
from morphscan.screening.repeats import one_per_person
from morphscan.screening.thresholds import fit_pair_scales, fit_same_person, impostor_distances


def test_thresholds_are_order_statistics_and_copies_count_once(tmp_path, people, screener):
    photos = shutil.copytree(people, tmp_path / "photos")
    shutil.copy(photos / "00.jpg", photos / "copy.jpg")
    ImageOps.scale(Image.open(photos / "01.jpg"), 1.3).save(photos / "larger.jpg", quality=80)
    (photos / "broken.jpg").write_text("no")
    done = calibrate(photos, tmp_path / "mine", false_alarms=0.12, morphs=0)
    scores = np.sort([screener.check(path).score for path in people.iterdir()])
    assert (done.repeats, done.not_assessed) == (2, {"unreadable": 1})
    # Of 40 photos at 12%: P(at most 1) = 0.039 and P(at most 2) = 0.126, so one may lie above the threshold.
    assert done.thresholds.morph.score == pytest.approx(scores[-2], abs=1e-6)
    assert done.thresholds.review.score < done.thresholds.morph.score
    result = Screener(tmp_path / "mine").check(done.highest[0][0])
    assert (result.decision, result.score) == ("morph", pytest.approx(scores[-1]))
    assert result.model["name"] == "mine"
    assert open_folder(done.model).card.pairs == screener.card.pairs
    # One file in 43 was unreadable. Of the rest, (1 + 1) / (40 + 1) are expected to reach the threshold.
    assert (done.after.bands["not_assessed"], done.after.bands["morph"]) == (233, 476)
    assert sum(done.after.bands.values()) == 10_000
    old_share = np.mean(scores < screener.card.thresholds.review.score)
    assert done.before.bands["bona_fide"] == pytest.approx(9767 * old_share, abs=1)
    assert result.model["hash"] != screener.check(b"").model["hash"]


def test_too_few_photos_says_how_many(tmp_path, people):
    assert_one_line_error(run("calibrate", people, "--output", tmp_path / "m"), "40 can vouch for --false-alarms 0.073")


def test_copies_do_not_make_up_the_number(tmp_path, people):
    for number in range(15):
        shutil.copy(people / "00.jpg", tmp_path / f"{number}.jpg")
    with pytest.raises(MorphscanError, match=r"there are 1 \(14 more were repeats"):
        calibrate(tmp_path, tmp_path / "m", false_alarms=0.2)


def test_an_occupied_output_is_left_alone(people):
    with pytest.raises(MorphscanError, match="already exists"):
        calibrate(people, people, false_alarms=0.2)


def write_manifest(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.fixture(scope="module")
def pairs(tmp_path_factory, people, portrait):
    """Six people's photos, each with a reference. Six can vouch for a rate of 40%."""
    folder = tmp_path_factory.mktemp("pairs")
    for number in range(6):
        another_photo(portrait, number).save(folder / f"{number}.png")
    return [(people / f"{number:02}.jpg", folder / f"{number}.png") for number in range(6)]


def test_each_person_counts_by_their_first_photo_that_is_no_copy():
    a, b, c, d = np.eye(4, 20)
    assert one_per_person(["ann", "ann", "bob", "bob", "cy"], np.array([a, b, a, c, d])) == [0, 3, 4]


def test_two_photos_of_one_person_do_not_make_up_the_number(tmp_path, people):
    rows = [(people / f"{number:02}.jpg", number // 2) for number in range(10)]
    with pytest.raises(MorphscanError, match="at least 6 genuine photos of different people, and there are 5"):
        calibrate(write_manifest(tmp_path / "list.csv", [("path", "subject"), *rows]), tmp_path / "m", false_alarms=0.4)


def test_pairs_set_their_own_thresholds_and_keep_the_others(tmp_path, pairs, people, matcher, screener):
    unpaired, same_reference, copy = (people / "10.jpg", ""), (people / "11.jpg", pairs[0][1]), [people / "12.jpg"] * 2
    listed = write_manifest(tmp_path / "pairs.csv", [("path", "reference"), *pairs, unpaired, same_reference, copy])
    options = ["--matcher", matcher, "--false-alarms", 0.4, "--morphs", 2, "--workers", 1]
    report = run("calibrate", listed, "--output", tmp_path / "mine", *options).stdout
    assert "Used 6 pairs. Repeats: 0. Of people already counted: 1. With no reference: 1." in report
    assert "Not assessed: 1 poor_quality" in report
    assert f"morphscan check --model {tmp_path}/mine/ --matcher" in report
    assert all(words in report for words in ("old     new", "careful, 4 tries", "sloppy, 4 tries", "optimistic"))
    mine = Screener(tmp_path / "mine", matcher=matcher)
    results = [mine.check(*pair) for pair in pairs]
    assert mine.card.thresholds == screener.card.thresholds
    assert mine.card.pairs.distance.centre == pytest.approx(np.mean([r.comparison["distance"] for r in results]))
    assert results[0].thresholds["morph"] == pytest.approx(max(result.score for result in results), abs=1e-5)


def test_an_onnx_matcher_serves_once_it_is_calibrated_on_pairs_by_subject(tmp_path, pairs, matcher):
    network = tmp_path / "tiny.onnx"
    text = """<ir_version: 8, opset_import: ["" : 17]> tiny (float[N, 3, 112, 112] data) => (float[N, 192] vector) {
        means = AveragePool <kernel_shape = [14, 14], strides = [14, 14]> (data)
        vector = Flatten (means) }"""
    onnx.save(onnx.parser.parse_model(text), network)
    with pytest.raises(MorphscanError, match=r"no thresholds .* `morphscan calibrate .* --matcher-scaling"):
        Screener(matcher=network)
    copy = shutil.copy(pairs[0][0], tmp_path / "copy.jpg")
    rows = [(pairs[0][0], 0), (copy, 0), *((photo, who) for who, pair in enumerate(pairs) for photo in pair)]
    listed = write_manifest(tmp_path / "people.csv", [("path", "subject"), *dict.fromkeys(rows)])
    options = {"matcher": network, "false_alarms": 0.4, "morphs": 0}
    with pytest.raises(MorphscanError, match="lists no references"):
        calibrate(listed, tmp_path / "mine", **options)
    with pytest.raises(MorphscanError, match="--matcher-scaling"):
        calibrate(listed, tmp_path / "mine", pairs_by_subject=True, **options)
    done = calibrate(listed, tmp_path / "mine", pairs_by_subject=True, matcher_scaling="bgr-signed", **options)
    assert (done.thresholds.morph.photos, done.before) == (6, None)
    result = Screener(done.model, matcher=network).check(*pairs[0])
    assert result.score == pytest.approx(dict(done.highest)[str(pairs[0][0])], abs=1e-5)
    assert result.comparison["matcher"]["name"] == "tiny"
    with pytest.raises(MorphscanError, match="no thresholds for comparing with the matcher 'dlib'"):
        Screener(done.model, matcher=matcher)


def test_a_wrong_reference_does_not_move_the_scales_and_many_are_an_error():
    scales = fit_pair_scales(np.array([-1, 0, 1, 9.0]), np.array([0.2, 0.3, 0.4, 0.9]), same_person=0.6)
    assert (scales.distance.centre, scales.distance.spread) == pytest.approx((0.3, 0.1))
    assert (scales.photo.centre, scales.photo.spread) == pytest.approx((0, 1))
    with pytest.raises(MorphscanError, match="3 of the 4 pairs seem to show two different people"):
        fit_pair_scales(np.arange(4.0), np.array([0.2, 0.7, 0.8, 0.9]), same_person=0.6)


def test_the_same_person_limit_follows_impostors_unless_genuine_pairs_would_fail():
    assert sorted(impostor_distances(np.array([[0.0], [10]]), np.array([[1.0], [13]]))) == [9, 13]
    genuine = np.linspace(0.1, 0.6, 6)
    assert fit_same_person(genuine, np.linspace(1, 2, 1001), 0.4) == pytest.approx(1.001)
    assert fit_same_person(genuine, np.linspace(0.3, 2, 1001), 0.4) == pytest.approx(0.6)
