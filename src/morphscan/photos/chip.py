"""The face images in a passport chip's data group 2 (ICAO 9303 part 10), or in a bare face record."""

import re
import struct

from asn1crypto import parser

from morphscan.errors import NotAssessed

_UNIVERSAL, _APPLICATION, _CONTEXT = 0, 1, 2
# An element has a handful of children, and a record a few faces. The limit keeps a damaged file from taking long.
_MOST_CHILDREN = 64
# A tag of over two bytes, or an indefinite length. Chips use neither, and the parser could spend minutes on one.
_LONG_TAG = rb"[\x1f\x3f\x5f\x7f\x9f\xbf\xdf\xff]"
_UNBOUNDED = re.compile(rb"%b[\x80-\xff]|(%b.|.)\x80" % (_LONG_TAG, _LONG_TAG), re.DOTALL)
Tag = tuple[int, int]

# 75, 7F61, 7F60, and 5F2E or 7F2E: the data group, its group of templates, each template, and its block.
_TO_BLOCKS = [(_APPLICATION, 21), (_APPLICATION, 97), (_APPLICATION, 96), (_APPLICATION, 46)]
# From the block to an ISO/IEC 39794-5 record, and from the record to its 2D image data.
_WRAPPER, _RECORD = (_CONTEXT, 1), (_APPLICATION, 5)
_TO_IMAGES = [_RECORD, (_CONTEXT, 1), (_UNIVERSAL, 16), (_CONTEXT, 1), (_CONTEXT, 0), (_CONTEXT, 0), (_CONTEXT, 0)]

_OLD_RECORD = b"FAC\0"
_RECORD_2011 = _OLD_RECORD + b"030\0"
# An ISO/IEC 19794-5 record, in bytes: where it states its number of faces, and its header in each edition.
_FACE_COUNT_AT, _HEADER_2005, _HEADER_2011 = 12, 14, 17
# Before each image of the 2005 edition come the facts about its face, any feature points, and those about the image.
_FACE_FACTS, _FEATURE_POINT, _IMAGE_FACTS = 20, 8, 12
# JPEG, a JPEG 2000 file or codestream, and PNG.
_IMAGE_START = re.compile(rb"\xff\xd8\xff|\0\0\0\x0cjP  |\xff\x4f\xff\x51|\x89PNG")
# Some issuers state a face block's length a byte short, or leave out one 8-byte feature point.
_MOST_BYTES_SHORT = 8


def chip_images(data: bytes) -> list[bytes]:
    """The image files in a data group 2, in one of its templates, or in an ISO/IEC 19794-5 or 39794-5 record.

    Raises `NotAssessed` if it is damaged or holds no image.
    """
    try:
        images = _images(data)
    except (ValueError, struct.error):
        raise NotAssessed("unreadable", "The chip file is damaged or cut short. Read the chip again.") from None
    if not images:
        raise NotAssessed("unreadable", "The chip file holds no face image. Send data group 2.")
    return images


def _images(data: bytes) -> list[bytes]:
    if data.startswith(_OLD_RECORD):
        return _record_images(data)
    if _UNBOUNDED.match(data):
        raise ValueError("not DER")
    class_, _, number, *_ = parser.parse(data)
    if (class_, number) == _RECORD:
        return _descend(data, _TO_IMAGES)
    images = []
    outermost = _TO_BLOCKS.index((class_, number))  # The file may start at any of these levels.
    for block in _descend(data, _TO_BLOCKS[outermost:]):
        images += _record_images(block) if block.startswith(_OLD_RECORD) else _descend(block, [_WRAPPER, *_TO_IMAGES])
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
    """The images of an ISO/IEC 19794-5 record, of the 2005 or the 2011 edition."""
    (count,) = struct.unpack_from(">H", record, _FACE_COUNT_AT)
    start = _HEADER_2011 if record.startswith(_RECORD_2011) else _HEADER_2005
    images = []
    for number in range(1, min(count, _MOST_CHILDREN) + 1):
        first, end = _image_span(record, start)
        if not first < end <= len(record):
            raise ValueError("the image lies outside its record")
        start = _next_block(record, end) if number < count else min(end + _MOST_BYTES_SHORT, len(record))
        images.append(record[first:start])
    return images


def _image_span(record: bytes, start: int) -> tuple[int, int]:
    """Where the image of the face block at `start` begins, and where the block is stated to end."""
    length, feature_points = struct.unpack_from(">IH", record, start)
    if not record.startswith(_RECORD_2011):
        return start + _FACE_FACTS + _FEATURE_POINT * feature_points + _IMAGE_FACTS, start + length
    # The later edition's header has several parts of varying length, none of which we need.
    found = _IMAGE_START.search(record, start, start + length)
    return found.start() if found else len(record), start + length


def _next_block(record: bytes, stated: int) -> int:
    for start in range(stated, stated + _MOST_BYTES_SHORT + 1):
        first, end = _image_span(record, start)
        if end <= len(record) and _IMAGE_START.match(record, first):
            return start
    raise ValueError("no face block follows")
