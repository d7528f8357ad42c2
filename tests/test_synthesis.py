from dataclasses import replace

import numpy as np
import pytest
from conftest import COLLINS, HOPPER, assert_one_line_error, run
from PIL import Image

from morphscan.faces.crop import Crop
from morphscan.faces.points import EYES, INNER_LIPS
from morphscan.photos.decode import decode
from morphscan.synthesis import degrade
from morphscan.synthesis.alignment import Alignment, misalignments
from morphscan.synthesis.augment import augment, unevenly_sharp
from morphscan.synthesis.backdrop import before_backdrop, cutout
from morphscan.synthesis.masks import face_mask, mix
from morphscan.synthesis.morphs import METHODS, redrawn
from morphscan.synthesis.pairing import look_alikes
from morphscan.synthesis.warp import similarity, source_map, transform


@pytest.fixture(scope="module")
def collins(screener):
    return screener.locator(decode(COLLINS))


def test_a_similarity_is_recovered(portrait):
    assert similarity(portrait.points, transform(portrait.points, 2j, 3 - 4j)) == pytest.approx((2j, 3 - 4j))


def test_a_warp_takes_each_landmark_to_its_partner(portrait):
    target = portrait.points.mean(axis=0) * 0.1 + portrait.points * 0.9
    columns, rows = target.astype(int).T
    read_from = source_map(portrait.points, target, portrait.image.size)[rows, columns] + 0.5
    assert np.abs(read_from - portrait.points).max() < 1.5


def test_a_blend_has_its_share_of_each_face(portrait):
    dark, light = (replace(portrait, image=Image.new("RGB", portrait.image.size, (level,) * 3)) for level in (40, 240))
    morph = METHODS["whole_frame"](dark, light, 0.25, np.random.default_rng(0))
    assert morph.portrait.image.getpixel((265, 230)) == (90, 90, 90)


@pytest.mark.parametrize("method", METHODS)
def test_a_morph_changes_only_what_its_mask_says(method, portrait, collins):
    morph = METHODS[method](portrait, collins, 0.5, np.random.default_rng(1))
    change = np.abs(np.asarray(morph.portrait.image, float) - morph.unblended).mean(axis=2)
    assert change[morph.mask > 0.9].mean() > 1.5
    assert change[morph.mask == 0].sum() == 0


def test_a_redrawn_morph_is_the_generators_picture_with_the_face_in_place(screener, portrait, collins):
    method = redrawn(lambda pixels: pixels // 2, Crop(size=256, width=4))
    morph = method(portrait, collins, 0.5, np.random.default_rng(0))
    assert np.asarray(morph.portrait.image).max() <= 127 < morph.unblended.max()
    assert morph.portrait.eye_distance == pytest.approx(64)
    found = screener.locator([Image.fromarray(morph.unblended)])
    assert np.abs(found.points - morph.portrait.points)[EYES].max() < 3


def test_a_plain_backdrop_is_replaced_and_a_busy_one_is_left(portrait):
    head = portrait.trimmed(4.6)
    inside = face_mask(head.points, head.image.size, 1.05, 0.01)
    pixels = np.asarray(head.image)
    studio = np.linspace((40, 90, 200), (70, 120, 230), head.image.width).astype(np.uint8) + 0 * pixels
    posed = replace(head, image=Image.fromarray(mix(pixels, studio, inside)))
    moved = np.asarray(before_backdrop(posed, cutout(posed), np.array([220.0, 225, 230])).image, int)
    assert np.abs(moved - (220, 225, 230))[inside < 0.01].mean() < 0.5
    assert np.abs(moved - pixels)[inside > 0.99].mean() < 0.5
    busy = np.random.default_rng(0).integers(0, 255, pixels.shape, np.uint8)
    assert cutout(replace(head, image=Image.fromarray(mix(pixels, busy, inside)))) is None


def test_augmentation_follows_its_seed(portrait):
    first, again, other = (np.asarray(augment(portrait, seed).image) for seed in (3, 3, 4))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("seed", range(8))
def test_an_unevenly_sharp_face_has_more_grain_than_its_surroundings(portrait, seed):
    even = degrade.grain(Image.new("RGB", portrait.image.size, "grey"), 10, np.random.default_rng(0))
    pixels = np.asarray(unevenly_sharp(replace(portrait, image=even), seed).image)
    face, with_margin = (face_mask(portrait.points, even.size, grow) for grow in (0.5, 1.6))
    assert pixels[face > 0.5].std() > 1.1 * pixels[with_margin < 0.5].std()


def test_grain_is_grey_with_the_stated_strength():
    noisy = np.asarray(degrade.grain(Image.new("RGB", (200, 200), "grey"), 4, np.random.default_rng(0)), float)
    assert noisy.std() == pytest.approx(4, rel=0.03)
    assert np.ptp(noisy, axis=2).max() == 0


def test_an_unsharp_mask_has_its_closed_form_gain():
    wave = np.tile(128 + 40 * np.cos(2 * np.pi * np.arange(200) / 10), (9, 1)).round().astype(np.uint8)
    sharp = np.asarray(degrade.sharpen(Image.fromarray(wave), 1.5, 1.0))[:, 20:180]
    assert sharp.std() / wave.std() == pytest.approx(2 - np.exp(-2 * (np.pi * 1.5 / 10) ** 2), rel=0.02)


def test_passport_framing(screener, portrait):
    framed = screener.locator([degrade.passport_framed(portrait)])
    assert framed.image.size == (413, 531)
    assert framed.points[EYES, 0] == pytest.approx([206.5 - 55, 206.5 + 55], abs=4)


def test_a_look_alike_is_the_nearest_other_person():
    partners = look_alikes(np.array([[0.0], [0.1], [1], [5]]), ["a", "a", "b", "c"], 2)
    assert [p.tolist() for p in partners] == [[2, 3], [2, 3], [1, 0], [2, 1]]


def test_morphing_a_pair_never_overwrites(tmp_path, screener):
    command = ("morph", HOPPER, COLLINS, "--output", tmp_path / "m.png")
    assert run(*command).returncode == 0
    assert screener.check(tmp_path / "m.png").score > screener.check(HOPPER).score
    assert_one_line_error(run(*command), "already exists")


def test_skin_only_keeps_the_eyes_and_lips(portrait, collins):
    morph = METHODS["skin_only"](portrait, collins, 0.5, np.random.default_rng(0))
    columns, rows = morph.portrait.points[EYES + INNER_LIPS].astype(int).T
    assert morph.mask[rows, columns].max() < 0.1
    x, y = morph.portrait.points[EYES[0]] + [0, 0.5 * morph.portrait.eye_distance]
    assert morph.mask[int(y), int(x)] > 0.9


def test_the_best_aligned_partner_is_the_mirror_image_whatever_its_size_and_exposure(portrait, collins):
    twin = portrait.mirrored().scaled(60)
    twin = replace(twin, image=twin.image.point(lambda level: level * 0.8))
    cost, mirror = misalignments([Alignment.of(p) for p in (portrait, twin, collins, portrait)], ["a", "b", "c", "a"])
    assert cost[0, 1] < cost[0, 2] / 4
    assert mirror[0, 1]
    assert cost[0, 3] == cost[0, 0] == np.inf


def test_augmentation_changes_tone_both_ways(portrait):
    grey = replace(portrait.trimmed(3).scaled(60), image=Image.new("RGB", (180, 180), (128, 128, 128)))
    means = [np.mean(augment(grey, seed).image) for seed in range(40)]
    assert min(means) < 128 / 1.2
    assert max(means) > 128 * 1.2
