"""The face images in a passport chip's data group 2 (ICAO 9303 part 10)."""

import re
import struct

from asn1crypto import parser

from morphscan.errors import NotAssessed

_UNIVERSAL, _APPLICATION, _CONTEXT = 0, 1, 2
_MOST_CHILDREN = 64
# A tag of over two bytes, or an indefinite length. Chips use neither, and the parser could spend minutes on one.
_LONG_TAG = rb"[\x1f\x3f\x5f\x7f\x9f\xbf\xdf\xff]"
_UNBOUNDED = re.compile(rb"%b[\x80-\xff]|(%b.|.)\x80" % (_LONG_TAG, _LONG_TAG), re.DOTALL)
Tag = tuple[int, int]

# 75, 7F61, 7F60: the data group, its group of templates, and each template.
_TEMPLATES = [(_APPLICATION, 21), (_APPLICATION, 97), (_APPLICATION, 96)]
_BLOCK = (_APPLICATION, 46)
# From the block to its 2D image data, in ISO/IEC 39794-5.
_IMAGES = [(_CONTEXT, 1), (_APPLICATION, 5), (_CONTEXT, 1), (_UNIVERSAL, 16), (_CONTEXT, 1)] + [(_CONTEXT, 0)] * 3


def is_chip_file(data: bytes) -> bool:
    return data[:1] == b"\x75" and b"\x7f\x61" in data[2:8]


def chip_images(data: bytes) -> list[bytes]:
    images = []
    try:
        for block in _descend(data, [*_TEMPLATES, _BLOCK]):
            images += _record_images(block) if block.startswith(b"FAC\0") else _descend(block, _IMAGES)
    except (ValueError, struct.error):
        raise NotAssessed("unreadable", "The chip file is damaged or cut short. Read the chip again.") from None
    if not images:
        raise NotAssessed("unreadable", "The chip file holds no face image. Send data group 2.")
    return images


def _descend(data: bytes, path: list[Tag]) -> list[bytes]:
    """The contents of every element that the path of tags leads to."""
    if not path:
        return [data]
    found: list[bytes] = []
    for _ in range(_MOST_CHILDREN):
        # Readers fetch whole blocks from the chip, and so may leave padding at the end.
        if data[:1] in (b"", b"\x00", b"\xff"):
            return found
        if _UNBOUNDED.match(data):
            raise ValueError("not DER")
        class_, _, number, header, contents, trailer = parser.parse(data)
        if (class_, number) == path[0]:
            found += _descend(contents, path[1:])
        data = data[len(header) + len(contents) + len(trailer) :]
    raise ValueError("too many elements")


def _record_images(record: bytes) -> list[bytes]:
    """The images of an ISO/IEC 19794-5 record."""
    (count,) = struct.unpack_from(">H", record, 12)
    images, start = [], 14
    for _ in range(count):
        length, feature_points = struct.unpack_from(">IH", record, start)
        header = 20 + 8 * feature_points + 12
        if length <= header or start + length > len(record):
            raise ValueError("the image lies outside its record")
        images.append(record[start + header : start + length])
        start += length
    return images
