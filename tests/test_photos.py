import io
import os
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from conftest import HOPPER
from photo_files import distance, refusal
from PIL import Image, ImageCms

from morphscan.errors import NotAssessed
from morphscan.photos import resize
from morphscan.photos.decode import MAX_BYTES, decode
from morphscan.photos.encode import encode
from morphscan.photos.find import PhotoWalk

pillow_heif.register_heif_opener()


@pytest.fixture(scope="module")
def small(hopper):
    return hopper.resize((96, 112))


@pytest.mark.parametrize(
    ("format", "options"),
    [
        ("PNG", {}),
        ("TIFF", {"compression": "tiff_lzw"}),
        ("BMP", {}),
        ("WEBP", {"lossless": True}),
        ("JPEG2000", {}),
        ("JPEG2000", {"no_jp2": True}),
    ],
)
@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_lossless_formats_give_the_same_pixels(small, format, options, mode):
    assert distance(decode(encode(small.convert(mode), format, **options))[0], small) == 0


@pytest.mark.parametrize("format", ["HEIF", "AVIF", "JPEG"])
def test_lossy_formats_keep_the_tones(small, format):
    assert distance(decode(encode(small, format, quality=95))[0], small) < 5


STORED_AS = {
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
}
STORED_AS |= {7: lambda a: np.rot90(a, 2).swapaxes(0, 1), 8: lambda a: np.rot90(a, -1)}


@pytest.mark.parametrize("format", ["PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_every_exif_orientation_is_undone(small, orientation, format):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encode(Image.fromarray(STORED_AS[orientation](np.asarray(small))), format, exif=exif, lossless=True)
    assert distance(decode(data)[0], small) == 0
    assert distance(decode(Image.open(io.BytesIO(data)))[0], small) == 0


@pytest.mark.parametrize("format", ["PNG", "TIFF", "JPEG2000"])
def test_sixteen_bit_grey_keeps_its_tones(small, format):
    grey = small.convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    assert distance(decode(encode(deep, format))[0], grey.convert("RGB")) == 0


@pytest.mark.parametrize("step", [2, 3, 7])
@pytest.mark.parametrize("box", [None, (5, 11, 1903, 1790)])
def test_reducing_in_threads_changes_no_pixel(step, box, monkeypatch):
    monkeypatch.setattr(resize, "thread_count", lambda: 3)
    noise = Image.fromarray(np.random.default_rng(0).integers(256, size=(1801, 1999, 3), dtype=np.uint8))
    assert np.array_equal(resize.reduce(noise, step, box), noise.reduce(step, box))


def test_cmyk_and_palette(small):
    assert distance(decode(encode(small.convert("CMYK"), "JPEG", quality=98))[0], small) < 3
    assert distance(decode(encode(small.quantize(), "PNG"))[0], small) < 5


def test_transparency_lies_on_white():
    assert decode(encode(Image.new("RGBA", (4, 4), (0, 0, 0, 51)), "PNG"))[0].getpixel((0, 0)) == (
        204,
        204,
        204,
    )


def test_a_colour_profile_is_applied_and_srgb_is_left_alone(small):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    # A profile whose red and blue primaries have changed places must swap those channels.
    swapped = srgb.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "Swap".encode("utf-16-be"))
    assert distance(decode(encode(small, "PNG", icc_profile=swapped))[0], np.asarray(small)[..., ::-1]) < 0.5
    assert distance(decode(encode(small, "PNG", icc_profile=srgb))[0], small) == 0
    assert distance(decode(encode(small, "PNG", icc_profile=b"broken"))[0], small) == 0


def test_a_heif_that_names_its_colours_by_code():
    def saved(**codes):
        return encode(Image.new("RGB", (64, 64), (188, 102, 58)), "HEIF", quality=-1, chroma=444, **codes)

    # By CSS Color 4's matrices, display-p3(188 102 58) is rgb(201 96 45).
    wide, plain = (decode(saved(color_primaries=n, transfer_characteristics=13))[0].getpixel((9, 9)) for n in (12, 1))
    assert wide == pytest.approx((201, 96, 45), abs=2)
    assert plain == pytest.approx((188, 102, 58), abs=1)
    with pytest.raises(NotAssessed, match="HDR"):
        decode(saved(color_primaries=9, transfer_characteristics=16))


def test_an_mpo_is_its_first_picture_and_a_tiff_is_all_its_pages(small):
    mpo, tiff = (encode(small, kind, save_all=True, append_images=[small.rotate(180)]) for kind in ("MPO", "TIFF"))
    assert len(decode(mpo)) == 1
    assert distance(decode(tiff)[1], small.rotate(180)) == 0


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "BMP", "WEBP", "JPEG2000", "HEIF", "AVIF"])
@pytest.mark.parametrize("host_allows_it", [False, True])
def test_a_truncated_file_is_unreadable(small, format, host_allows_it, monkeypatch):
    # With this setting a cut HEIC is all black, and so has no face.
    monkeypatch.setattr("PIL.ImageFile.LOAD_TRUNCATED_IMAGES", host_allows_it and format != "HEIF")
    data = encode(small, format)
    assert refusal(data[: len(data) * 3 // 4]).reason == "unreadable"


def test_what_is_not_a_listed_format_is_unreadable(small, tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    for source in (
        b"",
        b"hello",
        encode(small, "GIF"),
        encode(small, "EPS"),
        tmp_path / "none.jpg",
        tmp_path / "pipe.jpg",
        np.zeros((9, 9, 3)),
    ):
        assert refusal(source).reason == "unreadable"


@pytest.mark.filterwarnings("ignore:Image size")
@pytest.mark.parametrize("side", [11_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(small, side):
    data = bytearray(encode(small, "PNG"))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    assert refusal(data).reason == "too_large"


def test_too_many_bytes_are_refused(tmp_path):
    with open(tmp_path / "big.jpg", "wb") as file:
        file.truncate(MAX_BYTES + 1)
    assert refusal(tmp_path / "big.jpg").reason == "too_large"
    with open("/dev/zero", "rb") as endless:
        assert refusal(endless).reason == "too_large"


def test_walking_a_folder(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / ".git").mkdir()
    for name in ("B.JPG", "sub/фото 1.jpeg", "no_extension", "._B.JPG", ".git/x.jpg"):
        (tmp_path / name).write_bytes(HOPPER.read_bytes())
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    (tmp_path / "dangling.jpg").symlink_to("nowhere")
    walk = PhotoWalk([tmp_path])
    assert [os.path.relpath(path, tmp_path) for path in walk] == [
        "B.JPG",
        "dangling.jpg",
        "no_extension",
        "sub/фото 1.jpeg",
    ]
    assert walk.skipped == 2
