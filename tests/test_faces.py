import numpy as np
import pytest
from PIL import Image, ImageOps

from morphscan.faces.crop import Crop, Frame, cut, rough_cut
from morphscan.faces.points import EYES
from morphscan.models.model import load_locator
from morphscan.photos.encode import encode


@pytest.mark.parametrize("side", [40, 150, 600])
@pytest.mark.parametrize("angle", [0, 0.4, np.pi / 2])
@pytest.mark.parametrize("cutter", [cut, rough_cut])
def test_a_spot_lands_where_the_frame_says(side, angle, cutter):
    frame = Frame(401.3, 398.6, side, side, angle)
    x, y = frame.to_photo(np.array([0.3, 0.6]))
    rows, columns = np.mgrid[:800, :800] + 0.5
    spot = 255 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (side / 15) ** 2)
    crop = cutter(Image.fromarray(spot.astype(np.uint8)), frame, 64).astype(float)
    centre = [(crop * axis).sum() / crop.sum() for axis in np.mgrid[:64, :64] + 0.5]
    assert centre == pytest.approx([0.6 * 64, 0.3 * 64], abs=0.1)


def test_the_papers_box_grows_by_a_twentieth_of_its_height(portrait):
    assert Crop(kind="box").frame(portrait.points, (100, 100, 200, 300)) == Frame(150, 200, 120, 220, 0)


@pytest.mark.parametrize("finder", ["dlib", "dlib_quick"])
@pytest.mark.parametrize("zoom", [1, 5])
def test_the_irises_are_found(screener, hopper, finder, zoom):
    points = load_locator(screener.model.folder.path, finder)([ImageOps.scale(hopper, zoom)]).points
    # Read off an enlargement of the example.
    assert points[EYES] / zoom == pytest.approx(np.array([[223, 191], [306, 188]]), abs=5)


@pytest.mark.parametrize("degrees", [90, 180, 270, 20, -20])
def test_a_turned_photo_is_assessed_alike(screener, hopper, degrees):
    upright, turned = (
        screener.check(hopper),
        screener.check(hopper.rotate(degrees, Image.Resampling.BICUBIC, expand=True)),
    )
    assert turned.face["eye_distance"] == pytest.approx(upright.face["eye_distance"], rel=0.04)
    assert turned.score == pytest.approx(upright.score, abs=0.05 if degrees % 90 == 0 else 0.15)


def test_a_face_that_fills_the_frame(screener, hopper):
    assert screener.check(hopper.crop((178, 135, 352, 325))).face["eye_distance"] == pytest.approx(83, rel=0.08)


def test_a_photo_on_a_scanned_page(screener, hopper):
    page = Image.new("RGB", (2480, 3508), "white")
    page.paste(hopper, (1700, 300))
    left, top, right, bottom = screener.check(page).face["box"]
    assert left < 1700 + 223 < 1700 + 306 < right
    assert top < 300 + 190 < bottom


def test_forty_eight_megapixels(screener, hopper):
    photo = ImageOps.pad(hopper.resize((5120, 6000)), (8000, 6000))
    assert screener.check(photo).face["eye_distance"] == pytest.approx(830, rel=0.05)


def beside(hopper, factor):
    sheet = Image.new("RGB", (1024, 600), "white")
    sheet.paste(hopper)
    sheet.paste(ImageOps.scale(hopper, factor), (512, 0))
    return sheet


@pytest.mark.parametrize("factor", [1, 0.8])
def test_two_similar_faces_are_refused(screener, hopper, factor):
    assert screener.check(beside(hopper, factor)).reason == "several_faces"


@pytest.mark.parametrize("factor", [0.35, 0.5])
def test_a_ghost_portrait_is_mentioned(screener, hopper, factor):
    result = screener.check(beside(hopper, factor))
    assert result.face["box"][2] < 512
    assert "smaller second face" in result.message


def test_every_page_is_searched(screener, hopper):
    blank = Image.new("RGB", (300, 300))
    assert screener.check(encode(hopper, "TIFF", save_all=True, append_images=[hopper])).reason == "several_faces"
    result = screener.check(encode(blank, "TIFF", save_all=True, append_images=[hopper]))
    assert result.score == screener.check(hopper).score
    assert "Page 2 of 2" in result.message


@pytest.mark.parametrize("size", [(1, 1), (3, 4000), (600, 600)])
def test_no_face(screener, size):
    assert screener.check(Image.new("RGB", size, "tan")).reason == "no_face"


def test_the_smallest_face(screener, portrait):
    assert screener.check(portrait.scaled(30).image).reason == "face_too_small"
    assert screener.check(portrait.scaled(60).image).score is not None
