import struct
from contextlib import suppress

import pytest
from conftest import HOPPER
from hypothesis import given, settings
from hypothesis import strategies as st
from photo_files import JPEG, PHOTO, SMALL, distance, only_page

from morphscan.errors import NotAssessed
from morphscan.photos.chip import chip_images
from morphscan.photos.encode import encode


def element(tag, contents):
    return bytes.fromhex(tag) + b"\x83" + len(contents).to_bytes(3, "big") + contents


def nested(tags, contents):
    for tag in reversed(tags.split()):
        contents = element(tag, contents)
    return contents


def data_group(*blocks):
    templates = b"".join(element("7f60", element("a1", b"\x87\x02\x01\x01") + block) for block in blocks)
    return nested("75 7f61", bytes([2, 1, len(blocks)]) + templates)


def old_record(*images, feature_points=2, short=0):
    faces = b""
    for image in images:
        face = bytes(14 + 8 * feature_points + 12) + image
        faces += struct.pack(">IH", 6 + len(face) - short, feature_points) + face
    return b"FAC\x00010\x00" + struct.pack(">IH", 14 + len(faces), len(images)) + faces


def old_block(image):
    return element("5f2e", old_record(image))


def new_block(image):
    return nested("7f2e a1 65 a1 30 a1 a0 a0 80", image)


@pytest.mark.parametrize("block", [old_block, new_block])
def test_a_chip_file_scores_as_the_photo_inside(block, screener):
    assert screener.check(data_group(block(HOPPER.read_bytes())) + bytes(7)).score == screener.check(HOPPER).score


@pytest.mark.parametrize("short", [0, 1, 8])
@pytest.mark.parametrize("format", ["JPEG", "JPEG2000"])
def test_a_face_block_that_is_stated_short_is_read_whole(short, format):
    images = [encode(SMALL, format), encode(SMALL.rotate(180), format)]
    record = old_record(*images, short=short)
    assert chip_images(data_group(element("5f2e", record))) == chip_images(record) == images


def test_bare_records_and_blocks_give_the_photo_inside():
    face_2011 = struct.pack(">I", 55 + len(JPEG)) + bytes(47) + struct.pack(">I", len(JPEG)) + JPEG
    record_2011 = b"FAC\x00030\x00" + struct.pack(">IH", 17 + len(face_2011), 1) + bytes(3) + face_2011
    version = element("a0", b"\x80\x01\x03")
    new_record = element("65", version + nested("a1 30 a1 a0 a0 80", JPEG))
    for data in (old_record(JPEG), old_record(JPEG[:-2]), record_2011, new_record, old_block(JPEG), new_block(JPEG)):
        assert distance(only_page(data), PHOTO) == 0


def test_two_portraits_on_a_chip_are_not_passed(screener):
    photo = HOPPER.read_bytes()
    assert screener.check(data_group(old_block(photo), new_block(photo))).reason == "several_faces"


@pytest.mark.parametrize(
    "inside", [b"\x7f" + b"\xff" * 3_000_000, b"\x7f\x61\x80" + b"\x30\x80" * 100_000], ids=["tag", "length"]
)
def test_endless_tags_and_lengths_are_refused(inside):
    with pytest.raises(NotAssessed, match="damaged"):
        chip_images(element("75", inside))


@settings(max_examples=600, derandomize=True, deadline=None)
@given(
    st.sampled_from([old_block, new_block]),
    st.lists(st.tuples(st.integers(0, 70), st.integers(0, 255)), max_size=4),
    st.integers(0, 140),
)
def test_a_damaged_file_is_refused_or_yields_its_own_bytes(block, changes, length):
    data = bytearray(data_group(block(b"picture")))
    for place, value in changes:
        data[place] = value
    damaged = bytes(data[:length])
    with suppress(NotAssessed):
        images = chip_images(damaged)
        assert images
        assert all(image in damaged for image in images)
