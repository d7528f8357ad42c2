"""PNG files, with their colour chunks and without their bulky text."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngImageFile

from morphscan.errors import NotAssessed
from morphscan.photos.colour import gamma_curve
from morphscan.photos.limits import damaged

# Printers' profiles, the largest in use, take a few megabytes.
MAX_PROFILE_BYTES = 32_000_000
# Only text that may hold the orientation is kept, up to this size. Pillow refuses a chunk that unpacks to over 1 MB.
_ORIENTATION_KEYWORDS = (b"XML:com.adobe.xmp\0", b"Raw profile type exif\0", b"exif\0")
_TEXT_BYTES = 500_000
_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
_SIGNATURE_BYTES = 8
# A chunk's contents have its length and type before them, and a checksum after.
_HEAD_BYTES, _CHECKSUM_BYTES = 8, 4
_FRAME_BYTES = _HEAD_BYTES + _CHECKSUM_BYTES
_BIT_DEPTH_AT = 24


def open_png(data: bytes) -> Image.Image:
    """A PNG's header, with its profile and colour codes in `info`. Raises `NotAssessed` if its pixels are cut."""
    kept = [memoryview(data)[:_SIGNATURE_BYTES]]
    info: dict[Any, Any] = {}
    left_out = False
    for kind, chunk in _chunks(data):
        contents = chunk[_HEAD_BYTES:-_CHECKSUM_BYTES]
        if kind == b"cICP":
            info["nclx_profile"] = {"color_primaries": contents[0], "transfer_characteristics": contents[1]}
        if kind == b"iCCP":
            with suppress(zlib.error):  # A broken profile is ignored, as in every format.
                info["icc_profile"] = _profile(bytes(contents))
        if kind == b"iCCP" or (kind in _TEXT_CHUNKS and not _is_worth_keeping(kind, contents)):
            left_out = True
        else:
            kept.append(chunk)
    image = PngImageFile(BytesIO(b"".join(kept) if left_out else data))
    image.info.update(info)
    return image


def png_pixels(data: bytes, header: Image.Image) -> Image.Image:
    """The pixels of the frame that `header` is at."""
    header.load()
    curve = gamma_curve(header.info, 2**16) if data[_BIT_DEPTH_AT] == 16 else None
    if curve is None or header.mode != "RGB" or getattr(header, "is_animated", False):
        return header
    # Pillow keeps the top 8 bits of a colour sample, which in linear light leaves the shadows a few levels.
    import cv2

    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise damaged()
    red_first = np.asarray(samples, np.uint16)[..., 2::-1]
    header.frombytes(curve[red_first].tobytes())
    header.info["curve_applied"] = True
    return header


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    position = _SIGNATURE_BYTES
    while position + _FRAME_BYTES <= len(data):
        length, kind = struct.unpack_from(">I4s", data, position)
        if kind == b"IDAT" and position + _HEAD_BYTES + length > len(data):
            raise damaged()
        yield kind, memoryview(data)[position : position + _FRAME_BYTES + length]
        if kind == b"IEND":
            return
        position += _FRAME_BYTES + length


def _profile(contents: bytes) -> bytes:
    _name, _, rest = contents.partition(b"\0")
    profile = zlib.decompressobj().decompress(rest[1:], MAX_PROFILE_BYTES + 1)
    if len(profile) > MAX_PROFILE_BYTES:
        raise NotAssessed("too_large", f"The colour profile is over {MAX_PROFILE_BYTES // 10**6} MB. Save it as sRGB.")
    return profile


def _is_worth_keeping(kind: bytes, contents: memoryview) -> bool:
    if len(contents) > _TEXT_BYTES or not bytes(contents).startswith(_ORIENTATION_KEYWORDS):
        return False
    _keyword, _, rest = bytes(contents).partition(b"\0")
    if kind == b"zTXt":
        packed = rest[1:]  # After the method of compression.
    elif kind == b"iTXt" and rest[:1] == b"\1":
        # After that flag for compression come the method, a language and a title.
        packed = rest[2:].split(b"\0", 2)[-1]
    else:
        return True
    try:
        return len(zlib.decompressobj().decompress(packed, _TEXT_BYTES)) < _TEXT_BYTES
    except zlib.error:
        return False
