"""JPEG pixels, only if the file holds all of them.

libjpeg fills in what a file lacks, with a warning that Pillow drops. simplejpeg gives the same pixels and
reports the warning, so an ordinary file is decoded once, by simplejpeg.
"""

import re
import struct
from collections.abc import Iterator
from io import BytesIO
from itertools import product

import simplejpeg
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from morphscan.errors import NotAssessed
from morphscan.photos.limits import damaged

# Encoders write about ten scans. Each is a pass over the whole picture, however few bytes it takes.
MAX_SCANS = 500

_START_OF_SCAN, _END_OF_IMAGE = 0xDA, 0xD9
# The markers that start a frame. The three among them that do not are tables and a reserved one.
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_PROGRESSIVE_FRAMES = {0xC2, 0xCA}
# A marker that starts a segment or ends the picture. Restart markers are part of a scan's data.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
_END_MARKER = b"\xff\xd9"
_COEFFICIENTS = 64

_COLOUR_SPACES = {"RGB": "RGB", "L": "GRAY", "CMYK": "CMYK"}
# The warnings of libjpeg that mean lost pixels. The others are about untidy files.
_LOST_DATA = re.compile("premature end of data segment|bad Huffman code|bad arithmetic code|instead of RST")
# Arbitrary scan data, with each restart marker in turn, for a decoder that is waiting for one.
_FILLER = b"".join(bytes(range(1, 255)) + bytes([0xFF, 0xD0 + number]) for number in range(8))
# Scan data may end in a few zero bytes. More are padding, or the unwritten end of an interrupted copy.
_ZEROS_KEPT = 8


def jpeg_pixels(data: bytes, header: Image.Image) -> Image.Image:
    """The first picture of a JPEG or MPO file, in the mode of its `header` and with its metadata.

    Raises `NotAssessed` if some of the picture is missing, or if it has over `MAX_SCANS` scans.
    """
    _check_scans(data)
    try:
        samples = simplejpeg.decode_jpeg(data, _COLOUR_SPACES[header.mode], strict=True)
    except ValueError as warning:
        if _LOST_DATA.search(str(warning)):
            raise damaged() from None
        samples = None
    if samples is None:
        image = _untidy_pixels(data)
    else:
        # Adobe's programs store CMYK inverted, and all others follow them.
        layout = "CMYK;I" if header.mode == "CMYK" else header.mode
        image = Image.frombytes(header.mode, header.size, samples.data, "raw", layout)
    image.info = dict(header.info)
    return image


def _segments(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Each segment's marker, position and contents, up to and with the end marker."""
    position = 2
    while found := _MARKER.search(data, position):
        marker = found[0][1]
        if marker == _END_OF_IMAGE:
            yield marker, found.start(), b""
            return
        (length,) = struct.unpack_from(">H", data, found.end())
        position = found.end() + length
        yield marker, found.start(), data[found.end() + 2 : position]


def _check_scans(data: bytes) -> None:
    """A file that is cut between two scans lacks detail or a colour, and libjpeg gives no warning of that."""
    missing: set[tuple[int, int]] = set()  # (component, coefficient)
    progressive, scans = False, 0
    for marker, _, contents in _segments(data):
        if marker in _FRAMES:
            progressive = marker in _PROGRESSIVE_FRAMES
            components = contents[6::3]  # After the precision, the size and their count, each has three bytes.
            missing = set(product(components, range(_COEFFICIENTS)))
        elif marker == _START_OF_SCAN:
            scans += 1
            if scans > MAX_SCANS:
                raise NotAssessed(
                    "too_slow", f"The JPEG has over {MAX_SCANS} scans, where ten are usual. Get a fresh copy."
                )
            # After their count, each component has two bytes. The last three say which coefficients and bits follow.
            components = contents[1:-3:2]
            first, last, precision = contents[-3:] if progressive else (0, _COEFFICIENTS - 1, 0)
            bits_to_come = precision & 0x0F
            if not bits_to_come:
                missing -= set(product(components, range(first, last + 1)))
            if not missing and not progressive:
                return  # The usual case, with no need to search the scan's data.
    if missing:
        raise damaged()


def _untidy_pixels(data: bytes) -> Image.Image:
    """For a file with no end marker, stray bytes or an odd header.

    libjpeg reports its first warning only, which may hide one about missing data. So decode the file as it is,
    and again with filler after its data: a picture that is whole does not change.
    """
    end = next((position for marker, position, _ in _segments(data) if marker == _END_OF_IMAGE), len(data))
    body = data[:end].rstrip(b"\xff")
    unpadded = body[: len(body.rstrip(b"\0")) + _ZEROS_KEPT]
    with_filler = _checksum(_decoded(unpadded + _FILLER + _END_MARKER))
    image = _decoded(body + _END_MARKER)
    if _checksum(image) != with_filler:
        raise damaged()
    return image


def _decoded(data: bytes) -> Image.Image:
    image = JpegImageFile(BytesIO(data))
    image.load()
    return image


def _checksum(image: Image.Image) -> list[int]:
    """Row by row, which needs no second copy of a large picture."""
    return [hash(image.crop((0, row, image.width, row + 1)).tobytes()) for row in range(image.height)]
