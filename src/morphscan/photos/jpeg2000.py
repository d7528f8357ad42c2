"""JPEG 2000 files: their colour profile, the memory that their header asks for, and whether they are whole."""

import math
import struct
from collections import Counter
from collections.abc import Iterator
from io import BytesIO

from PIL import Image
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

from morphscan.errors import NotAssessed
from morphscan.photos.limits import damaged

# OpenJPEG keeps a record for each tile and code block, and a header of a few bytes can ask for millions.
# Encoders make blocks of 64 x 64 or 32 x 32 samples, which stay under this at every size that we read.
MAX_CODE_BLOCKS = 250_000
# A tile's records weigh as much as this many code blocks'.
_BLOCKS_A_TILE = 30

_CODESTREAM = b"\xff\x4f\xff\x51"
_CODING_STYLE, _COMPONENT_STYLE, _START_OF_TILE = 0xFF52, 0xFF53, 0xFF90
_END_MARKER = b"\xff\xd9"
# A colour box starts with its method. With these, an ICC profile follows two more bytes.
_PROFILE_METHODS = (2, 3)
# The precinct sizes of a style that states none: 2^15 each way.
_LARGEST_PRECINCT = 0xFF


def open_jpeg2000(data: bytes) -> Image.Image:
    """The header of a file or a bare codestream, which may lack its end marker.

    Raises `NotAssessed` if it has over `MAX_CODE_BLOCKS` blocks, or lacks a tile.
    """
    ended = data if data.endswith(_END_MARKER) else data.removesuffix(_END_MARKER[:1]) + _END_MARKER
    image = Jpeg2KImageFile(BytesIO(ended))
    codestream = memoryview(data)
    if not data.startswith(_CODESTREAM):
        boxes = dict(_boxes(codestream))
        codestream = boxes[b"jp2c"]
        for kind, contents in _boxes(boxes[b"jp2h"]):
            if kind == b"colr" and contents[0] in _PROFILE_METHODS:
                image.info["icc_profile"] = bytes(contents[3:])
    # The main header's layout is in ITU-T T.800, A.5.1 and A.6.
    width, height, _, _, tile_width, tile_height, left, top, components = struct.unpack_from(">8IH", codestream, 8)
    tiles = math.ceil((width - left) / tile_width) * math.ceil((height - top) / tile_height)
    styles, first_tile = _coding_styles(codestream)
    samples = image.width * image.height * components
    if samples * max(map(_blocks_a_sample, styles)) + tiles * _BLOCKS_A_TILE > MAX_CODE_BLOCKS:
        raise NotAssessed(
            "too_large", f"The JPEG 2000 picture has over {MAX_CODE_BLOCKS:,} blocks. Send a smaller copy, or a JPEG."
        )
    _check_tiles(codestream, first_tile, tiles)
    return image


def _boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """The type and contents of each box, up to and with the first codestream."""
    while len(data) >= 8:
        length, kind = struct.unpack_from(">I4s", data)
        start = 8
        if length == 1:  # The real length follows, in eight bytes.
            (length,) = struct.unpack_from(">Q", data, start)
            start += 8
        length = max(length, start) if length else len(data)  # A length of 0 stands for all that is left.
        yield kind, data[start:length]
        if kind == b"jp2c":
            return
        data = data[length:]


def _coding_styles(codestream: memoryview) -> tuple[list[memoryview], int]:
    """The main header's block and precinct sizes, and where that header ends."""
    styles: list[memoryview] = []
    position = 2
    while True:
        marker, length = struct.unpack_from(">HH", codestream, position)
        if marker == _START_OF_TILE:
            return styles, position
        if marker in (_CODING_STYLE, _COMPONENT_STYLE):
            contents = codestream[position + 4 : position + 2 + length]
            # Each style starts at its number of levels. What comes before that differs between the two markers.
            styles.append(contents[5:] if marker == _CODING_STYLE else contents[2:])
        position += 2 + length


def _check_tiles(codestream: memoryview, position: int, tiles: int) -> None:
    """OpenJPEG leaves a tile black, or blurred, if the file is closed before all of the tile's parts."""
    found: Counter[int] = Counter()
    stated: dict[int, int] = {}
    while codestream[position : position + 2] == _START_OF_TILE.to_bytes(2):
        tile, length, _, parts = struct.unpack_from(">HIBB", codestream, position + 4)
        found[tile] += 1
        stated[tile] = max(parts, stated.get(tile, 1))
        position += length or len(codestream)  # A length of 0 stands for all that is left.
        if length and position > len(codestream):
            raise damaged()
    if any(found[tile] < stated.get(tile, 1) for tile in range(tiles)):
        raise damaged()


def _blocks_a_sample(style: memoryview) -> float:
    """Widths and heights here are exponents of two, as the file stores them."""
    block_width, block_height = style[1] + 2, style[2] + 2
    precincts = list(style[5:]) or [_LARGEST_PRECINCT]
    blocks = 0.0
    for level, sizes in enumerate(reversed(precincts)):
        # The finest resolution holds three quarters of the samples, and each coarser one a quarter of the one before.
        share = 0.75 / 4**level
        # A block is at most half as wide and high as its resolution's precinct.
        precinct_height, precinct_width = divmod(sizes, 16)
        width, height = min(block_width, precinct_width - 1), min(block_height, precinct_height - 1)
        blocks += share / 2.0 ** (width + height)
    return blocks
