"""Files as scanners, phones and editors save them, against the pixels that a viewer shows."""

import io
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pillow_heif
import pytest
from photo_files import JPEG, SMALL, Pdf, distance, grey_tiff, only_page, refusal, with_chunks, zipped
from PIL import Image, ImageCms, TiffImagePlugin

from morphscan.photos.encode import encode
from morphscan.photos.resolution import advice_for_small_face

pillow_heif.register_heif_opener()

GREY = np.asarray(SMALL.convert("L"))
PNG = encode(SMALL, "PNG")
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# Still named sRGB, but its red and blue primaries have changed places.
SWAPPED = SRGB.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")


def light(pixels):
    """IEC 61966-2-1."""
    levels = np.asarray(pixels) / 255
    return np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)


def scaled(white):
    return (GREY / 255 * white).round().astype("<u2")


def packed_12_bits(samples):
    return np.packbits(np.unpackbits(samples.astype(">u2").view(np.uint8)).reshape(-1, 16)[:, 4:]).tobytes()


@pytest.mark.parametrize(
    ("samples", "tags"),
    [
        (packed_12_bits(scaled(4095)), {258: 12, 262: 1}),
        (packed_12_bits(4095 - scaled(4095)), {258: 12, 262: 0}),
        (scaled(4095).tobytes(), {258: 16, 262: 1, 281: 4095}),
        ((65535 - scaled(65535)).tobytes(), {258: 16, 262: 0}),
        ((255 - GREY).tobytes(), {258: 8, 262: 0}),
        (GREY.tobytes(), {258: 8}),
    ],
    ids=["12", "12 WhiteIsZero", "12 in 16", "16 WhiteIsZero", "8 WhiteIsZero", "8 untagged"],
)
def test_a_grey_tiff_keeps_its_tones(samples, tags):
    assert distance(np.asarray(only_page(grey_tiff(SMALL.size, samples, tags)))[..., 0], GREY) == 0


def test_a_big_endian_12_bit_tiff():
    data = grey_tiff(SMALL.size, packed_12_bits(scaled(4095)), {258: 12, 262: 1}, ">")
    assert distance(np.asarray(only_page(data))[..., 0], GREY) == 0


def test_a_tiff_of_rare_samples_is_told_so():
    assert "kind of samples" in refusal(grey_tiff((4, 4), bytes(72), {258: 12, 262: 2, 277: 3})).message


def tiff_of(*pages):
    file = io.BytesIO()
    with TiffImagePlugin.AppendingTiffWriter(file) as writer:
        for image, subfile_type in pages:
            image.save(writer, "TIFF", tiffinfo={254: subfile_type})
            writer.newFrame()
    return file.getvalue()


def test_a_marked_thumbnail_is_no_page_but_the_mark_hides_no_full_picture():
    thumbnail = (SMALL.reduce(2), 1)
    assert distance(only_page(tiff_of(thumbnail, (SMALL, 0))), SMALL) == 0
    assert distance(only_page(tiff_of((SMALL, 0), *[thumbnail] * 9)), SMALL) == 0
    assert distance(only_page(tiff_of((SMALL, 1))), SMALL) == 0
    with pytest.raises(ValueError, match="too many values"):
        only_page(tiff_of((SMALL, 0), (SMALL, 1)))


@pytest.mark.parametrize("primary", [0, 1])
def test_a_heic_of_two_images_is_its_primary_one(primary):
    images = [SMALL, SMALL.rotate(180)]
    page = only_page(encode(images[0], "HEIF", save_all=True, append_images=images[1:], primary_index=primary))
    assert distance(page, images[primary]) < 8
    assert "primary" in page.info["note"]


@pytest.mark.parametrize("format", ["PNG", "TIFF", "JPEG"])
def test_a_profile_is_judged_by_what_it_does(format):
    plain = np.asarray(only_page(encode(SMALL, format)))
    assert distance(only_page(encode(SMALL, format, icc_profile=SWAPPED)), plain[..., ::-1]) < 0.5
    assert distance(only_page(encode(SMALL, format, icc_profile=SRGB)), plain) == 0


def test_a_jpeg_2000s_profile_is_applied():
    data = encode(SMALL, "JPEG2000")
    header, colour = data.index(b"jp2h") - 4, data.index(b"colr") - 4
    box = struct.pack(">I", 11 + len(SWAPPED)) + b"colr\2\0\0" + SWAPPED
    length = struct.pack(">I", colour - header + len(box))
    data = data[:header] + length + data[header + 4 : colour] + box + data[colour + 15 :]
    assert distance(only_page(data), np.asarray(SMALL)[..., ::-1]) < 0.5


def coded(format, image, primaries, curve):
    if format == "PNG":
        return with_chunks(encode(image, "PNG"), (b"cICP", bytes([primaries, curve, 0, 1])))
    data = encode(image, "AVIF", quality=100, subsampling="4:4:4")
    return data.replace(b"nclx\0\1\0\x0d", b"nclx" + struct.pack(">HH", primaries, curve))


@pytest.mark.parametrize("format", ["PNG", "AVIF"])
def test_colour_codes_are_applied_and_hdr_is_refused(format):
    # By CSS Color 4's matrices, display-p3(188 102 58) is rgb(201 96 45).
    flat = Image.new("RGB", (64, 64), (188, 102, 58))
    assert only_page(coded(format, flat, 12, 13)).getpixel((9, 9)) == pytest.approx((201, 96, 45), abs=2)
    for curve in (16, 18):
        assert "HDR" in refusal(coded(format, flat, 9, curve)).message


def test_an_hdr_profile_is_refused():
    named = SRGB.replace("sRGB".encode("utf-16-be"), "PQ  ".encode("utf-16-be"))
    for profile in (named, SRGB + b"cicp\0\0\0\0\x09\x10\0\1"):
        assert "HDR" in refusal(encode(SMALL, "JPEG", icc_profile=profile)).message


def gamma(value):
    return b"gAMA", struct.pack(">I", round(value * 100_000))


def primaries(*values):
    return b"cHRM", struct.pack(">8I", *(round(value * 100_000) for value in values))


def test_png_gamma_and_primaries_are_applied():
    stored = Image.fromarray((255 * light(SMALL) ** (1 / 1.8)).round().astype(np.uint8))
    assert distance(only_page(with_chunks(encode(stored, "PNG"), gamma(1 / 1.8))), SMALL) < 0.3
    deep = (65535 * light(SMALL)).round().astype(np.uint16)
    for samples, expected in ((deep[..., ::-1], SMALL), (deep[..., 1], np.asarray(SMALL)[..., [1, 1, 1]])):
        assert distance(only_page(with_chunks(cv2.imencode(".png", samples)[1].tobytes(), gamma(1))), expected) == 0
    p3 = primaries(0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
    flat = encode(Image.new("RGB", (4, 4), (188, 102, 58)), "PNG")
    assert only_page(with_chunks(flat, p3)).getpixel((0, 0)) == pytest.approx((201, 96, 45), abs=1)


def test_the_colour_chunks_of_an_ordinary_png_change_nothing():
    usual = primaries(0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
    for chunks in ([gamma(0.45455), usual], [(b"sRGB", b"\0"), gamma(1)], [gamma(0)]):
        assert distance(only_page(with_chunks(PNG, *chunks)), SMALL) == 0


def test_a_png_with_megabytes_of_metadata():
    padding = b" " * 3_000_000
    xmp = (b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(padding))
    comment = (b"zTXt", b"Comment\0\0" + zlib.compress(padding))
    assert distance(only_page(with_chunks(PNG, xmp, comment)), SMALL) == 0
    assert distance(only_page(encode(SMALL, "PNG", icc_profile=SWAPPED + padding)), np.asarray(SMALL)[..., ::-1]) < 0.5


def test_a_pngs_text_cannot_pose_as_its_settings():
    texts = [(b"tEXt", key + b"\0x") for key in (b"note", b"nclx_profile", b"icc_profile", b"dpi", b"gamma")]
    page = only_page(with_chunks(PNG, *texts))
    assert distance(page, SMALL) == 0
    assert page.info == {}


@pytest.mark.parametrize("format", ["TIFF", "PNG", "JPEG", "BMP"])
@pytest.mark.parametrize("across", [True, False])
def test_pixels_that_are_not_square_are_made_so(format, across):
    size, dpi = ((192, 112), (600, 300)) if across else ((96, 224), (300, 600))
    page = only_page(encode(SMALL.resize(size, Image.Resampling.LANCZOS), format, dpi=dpi))
    assert distance(page, SMALL) < 6
    assert page.info["dpi"] == pytest.approx((300, 300), abs=0.1)


@pytest.mark.parametrize("format", ["TIFF", "PNG", "JPEG"])
def test_unequal_resolutions_turn_with_the_picture(format):
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = SMALL.rotate(90, expand=True).resize((224, 96))
    assert only_page(encode(stored, format, dpi=(600, 300), exif=exif)).size == SMALL.size


def test_a_coarse_scan_is_told_the_dpi_to_use():
    scan = only_page(encode(SMALL, "PNG", dpi=(150, 150)))
    # 15 px at 150 dpi: 50 px need 500 dpi, and the next that scanners offer is 600.
    assert "600 dpi" in advice_for_small_face(scan, 15, 50)
    assert "300 dpi" in advice_for_small_face(scan, 45, 50)
    assert "300 dpi" in advice_for_small_face(only_page(PNG), 15, 50)


def test_a_jpeg_2000_that_asks_for_much_memory_is_refused_from_its_header():
    data = bytearray(encode(SMALL, "JPEG2000", no_jp2=True, codeblock_size=(4, 4)))
    data[8:16] = data[24:32] = struct.pack(">II", 2000, 2000)
    assert "blocks" in refusal(data).message
    data = bytearray(encode(SMALL, "JPEG2000", no_jp2=True))
    data[8:16] = data[24:32] = struct.pack(">II", 10_900, 10_900)
    assert "50 megapixels" in refusal(data).message


def test_a_jpeg_2000_that_is_cut_and_closed_is_unreadable():
    for options in ({}, {"tile_size": (32, 32)}):
        data = encode(SMALL, "JPEG2000", no_jp2=True, **options)
        for length in (len(data) // 2, data.rindex(b"\xff\x90\0\x0a")):
            assert refusal(data[:length] + b"\xff\xd9").reason == "unreadable"


@pytest.mark.parametrize(
    ("format", "options", "end"),
    [("JPEG2000", {}, 2), ("JPEG2000", {}, 1), ("JPEG2000", {"no_jp2": True}, 2), ("PNG", {}, 12)],
)
def test_a_whole_picture_needs_no_end_marker(format, options, end):
    assert distance(only_page(encode(SMALL, format, **options)[:-end]), SMALL) == 0


def test_threads_get_the_serial_pixels():
    pdf = Pdf()
    files = [encode(SMALL, format, icc_profile=SWAPPED) for format in ("JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF")]
    files += [encode(SMALL, "JPEG2000"), zipped({"a.jpg": JPEG}), pdf.page(pdf.draw(JPEG)).save()]
    serial = [only_page(file).tobytes() for file in files]
    with ThreadPoolExecutor(8) as pool:
        assert [page.tobytes() for page in pool.map(only_page, files * 3)] == serial * 3


def test_decoding_changes_no_setting_of_pillow():
    program = """
import sys, warnings
from PIL import Image, ImageFile, PngImagePlugin
Image.init()
def settings():
    ours = [entry for entry in warnings.filters if entry[2] is Image.DecompressionBombWarning]
    return list(Image.ID), Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES, PngImagePlugin.MAX_TEXT_CHUNK, ours
before = settings()
from morphscan.photos.decode import decode
decode(sys.stdin.buffer)
assert settings() == before
"""
    subprocess.run([sys.executable, "-c", program], input=encode(SMALL, "HEIF"), check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on address space")
def test_running_out_of_memory_is_never_called_damage(tmp_path):
    large = Image.new("RGB", (3000, 3000), "tan")
    large.save(tmp_path / "a.jpg", progressive=True, subsampling=0)
    large.save(tmp_path / "a.jp2")
    large.save(tmp_path / "a.webp", lossless=True, method=0, quality=0)
    program = """
import pathlib, resource, sys, psutil
from morphscan.photos.decode import decode
for path in pathlib.Path(sys.argv[1]).iterdir():
    for room in (20, 45):
        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + room * 10**6, -1))
        try:
            decode(path)
        except MemoryError:
            print("memory")
        resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
"""
    done = subprocess.run([sys.executable, "-c", program, tmp_path], capture_output=True, text=True)
    assert done.stdout.split() == ["memory"] * 6, done.stderr
