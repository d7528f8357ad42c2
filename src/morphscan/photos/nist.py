"""The face images in an ANSI/NIST-ITL transaction, in its traditional encoding."""

import re
from collections.abc import Iterator

from PIL import Image

from morphscan.errors import NotAssessed
from morphscan.photos.encode import encode
from morphscan.photos.limits import check_pages, check_pixels

# The standard's own count of records has three digits.
MAX_RECORDS = 1000

_FIELD_END, _SUBFIELD_END, _ITEM_END = b"\x1d", b"\x1e", b"\x1f"
_FIELD = re.compile(rb"(\d{1,2})\.(\d{1,9}):")
_RECORD_LENGTH = re.compile(rb"(\d{1,2})\.0*1:(\d{1,10})[\x1c\x1d]")
# Fingerprints and signatures of these types have no tags, and start with their length in four bytes.
_BINARY_TYPES = range(3, 9)
_PHOTO_TYPE = 10
# Field numbers. The first is of the Type-1 record, and the others are of Type-10.
_CONTENTS = 3
_IMAGE_TYPE, _WIDTH, _HEIGHT, _COMPRESSION, _COLOUR_SPACE, _IMAGE = 3, 6, 7, 11, 12, 999
_RAW_MODES = {b"GRAY": "L", b"RGB": "RGB", b"SRGB": "RGB"}


def nist_images(data: bytes) -> list[bytes]:
    """The different image files in the Type-10 FACE records. Scars, tattoos and fingerprints are passed over.

    Raises `NotAssessed` if the file is damaged, is past a limit or has no face record.
    """
    try:
        photos = [_fields(record) for kind, record in _records(data) if kind == _PHOTO_TYPE]
        faces = [fields for fields in photos if fields.get(_IMAGE_TYPE, b"FACE").strip().upper() == b"FACE"]
        check_pages(len(faces))
        images = [_image_file(fields) for fields in faces]
    except (ValueError, KeyError):
        raise NotAssessed("unreadable", "The ANSI/NIST file is damaged or cut short. Get a fresh copy.") from None
    if not images:
        raise NotAssessed("unreadable", "The ANSI/NIST file has no Type-10 face record. Export it with the photo.")
    return list(dict.fromkeys(images))


def _records(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The type and bytes of each record that the first one lists."""
    position = _tagged_length(data, 0, 1)
    listed = _fields(data[:position])[_CONTENTS].split(_SUBFIELD_END, MAX_RECORDS)[1:]
    if len(listed) >= MAX_RECORDS:
        raise NotAssessed("too_large", f"The ANSI/NIST file has over {MAX_RECORDS:,} records. Send the photo alone.")
    for entry in listed:
        kind = int(entry.partition(_ITEM_END)[0])
        if kind in _BINARY_TYPES:
            length = int.from_bytes(data[position : position + 4], "big")
        else:
            length = _tagged_length(data, position, kind)
        if not length or position + length > len(data):
            raise ValueError("the record lies outside the file")
        yield kind, data[position : position + length]
        position += length
    if _FIELD.match(data, position):
        raise ValueError("a record is not listed, or a second transaction follows")


def _tagged_length(data: bytes, position: int, kind: int) -> int:
    found = _RECORD_LENGTH.match(data, position)
    if not found or int(found[1]) != kind:
        raise ValueError("not the record that was listed")
    return int(found[2])


def _fields(record: bytes) -> dict[int, bytes]:
    """A tagged record's values by field number. The image is the last, and may hold any byte."""
    fields: dict[int, bytes] = {}
    position, end = 0, len(record) - 1
    while position < end:
        tag = _FIELD.match(record, position)
        if not tag:
            raise ValueError("no tag")
        number = int(tag[2])
        stop = -1 if number == _IMAGE else record.find(_FIELD_END, position)
        if stop < 0:
            stop = end
        fields[number] = record[tag.end() : stop]
        position = stop + 1
    return fields


def _image_file(fields: dict[int, bytes]) -> bytes:
    if _IMAGE not in fields:
        raise NotAssessed("unreadable", "The ANSI/NIST face record holds no image. Export it with the photo inside.")
    if fields.get(_COMPRESSION, b"").upper() != b"NONE":
        return fields[_IMAGE]
    mode = _RAW_MODES.get(fields[_COLOUR_SPACE].upper())
    if mode is None:
        raise NotAssessed("unreadable", "The ANSI/NIST face is uncompressed, and not grey or RGB. Export it as JPEG.")
    width, height = int(fields[_WIDTH]), int(fields[_HEIGHT])
    check_pixels(width * height)
    if len(fields[_IMAGE]) != width * height * Image.getmodebands(mode):
        raise ValueError("not the stated number of 8-bit samples")
    return encode(Image.frombytes(mode, (width, height), fields[_IMAGE]), "PNG", compress_level=0)
