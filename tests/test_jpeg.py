import io
import re

import numpy as np
import pytest
from photo_files import JPEG, PHOTO, SMALL, distance, only_page, refusal
from PIL import Image

from morphscan.photos import jpeg
from morphscan.photos.encode import encode

END = b"\xff\xd9"
KINDS = {
    "baseline": ("RGB", {}),
    "4:4:4": ("RGB", {"subsampling": 0, "optimize": True}),
    "4:2:2": ("RGB", {"subsampling": 1}),
    "progressive": ("RGB", {"progressive": True}),
    "restarts": ("RGB", {"restart_marker_rows": 1}),
    "RGB-coded": ("RGB", {"keep_rgb": True}),
    "grey": ("L", {}),
    "CMYK": ("CMYK", {}),
}
# Faults that lose no pixel. libjpeg warns of each, and then of nothing else.
UNTIDY = {
    "tidy": lambda data: data,
    "bytes between segments": lambda data: data.replace(b"\xff\xdb", b"\1\2\3\xff\xdb", 1),
    "unknown JFIF version": lambda data: data.replace(b"JFIF\0\1", b"JFIF\0\3", 1),
}


@pytest.fixture(params=KINDS)
def whole(request):
    mode, options = KINDS[request.param]
    return encode(PHOTO.resize((131, 157)).convert(mode), "JPEG", quality=90, **options)


def by_pillow(data):
    return Image.open(io.BytesIO(data)).convert("RGB")


def test_a_whole_file_has_pillows_pixels_and_is_decoded_once(whole, monkeypatch):
    monkeypatch.delattr(jpeg, "_untidy_pixels")
    assert distance(only_page(whole), by_pillow(whole)) == 0


@pytest.mark.parametrize("untidy", UNTIDY)
def test_a_whole_picture_is_read_however_its_file_ends(whole, untidy):
    body = UNTIDY[untidy](whole)[:-2]
    for ending in (END, b"", b"\xff", bytes(500), bytes(500) + END, b"stray bytes" * 9 + END, END + b"video" * 99):
        assert distance(only_page(body + ending), by_pillow(whole)) == 0


@pytest.mark.parametrize("untidy", UNTIDY)
def test_a_cut_picture_is_unreadable_however_its_file_ends(whole, untidy):
    data = UNTIDY[untidy](whole)
    at_markers = [found.start() for found in re.finditer(rb"\xff[\xd0-\xd7\xda\xc4]", data)]
    for length in [*range(700, len(data) - 12, len(data) // 7), *at_markers]:
        for ending in (END, b"", bytes(len(data) - length)):
            assert refusal(data[:length] + ending).reason == "unreadable"


def test_a_hole_in_the_middle_is_unreadable(whole):
    assert refusal(whole[:2000] + whole[3000:]).reason == "unreadable"


def test_a_thumbnails_end_marker_is_not_the_pictures():
    data = encode(PHOTO, "JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0" + bytes(6) + encode(SMALL, "JPEG"))
    assert distance(only_page(data[:-2]), by_pillow(data)) == 0
    assert refusal(data[: len(data) // 2] + END).reason == "unreadable"


def test_a_cut_file_that_the_caller_has_opened_is_unreadable():
    assert refusal(Image.open(io.BytesIO(JPEG[:20_000] + END))).reason == "unreadable"
    assert np.array_equal(only_page(Image.open(io.BytesIO(JPEG))), PHOTO)


def test_endless_scans_are_refused_before_decoding(monkeypatch):
    monkeypatch.delattr(jpeg.simplejpeg, "decode_jpeg")
    data = encode(SMALL, "JPEG", progressive=True)
    last_scan = data[data.rindex(b"\xff\xda") : -2]
    assert refusal(data[:-2] + last_scan * jpeg.MAX_SCANS + END).reason == "too_slow"
