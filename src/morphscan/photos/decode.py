"""The one decoder: whatever a user hands over, to pages of upright sRGB pixels."""

import os
import stat
import warnings
from contextlib import suppress
from io import BytesIO
from typing import BinaryIO

import numpy as np
import pillow_heif
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from morphscan.errors import NotAssessed
from morphscan.photos.chip import chip_images, is_chip_file
from morphscan.photos.colour import to_srgb

Source = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO | Image.Image | np.ndarray

MAX_BYTES = 100_000_000
MAX_PIXELS = 120_000_000
MAX_PAGES = 8
# Pillow's JPEG reader also opens MPO.
FORMATS = ["JPEG", "PNG", "TIFF", "BMP", "WEBP", "JPEG2000", "AVIF", "HEIF"]

pillow_heif.register_heif_opener()
# Pillow warns from 89 megapixels, and refuses from 179. Our own limit lies between, and is a result.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning, append=True)


def decode(source: Source) -> list[Image.Image]:
    """Every page of the source; a photo has one. Raises `NotAssessed`."""
    if isinstance(source, np.ndarray):
        source = _from_array(source)
    data = source if isinstance(source, Image.Image) else read_bytes(source)
    try:
        return _pages([data] if isinstance(data, Image.Image) else open_images(data), isinstance(data, bytes))
    except (NotAssessed, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise _too_many_pixels() from None
    except UnidentifiedImageError:
        raise NotAssessed(
            "unreadable",
            "The file is damaged or is not a photo. Send JPEG, PNG, TIFF, BMP, WebP, JPEG 2000, HEIC or AVIF.",
        ) from None
    except Exception:  # Image codecs raise almost every built-in type on damaged data.
        raise NotAssessed("unreadable", "The file is damaged or cut short. Get a fresh copy.") from None


def read_bytes(source: str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO) -> bytes:
    try:
        if isinstance(source, str | os.PathLike):
            status = os.stat(source)
            if not stat.S_ISREG(status.st_mode):
                raise NotAssessed("unreadable", "This is not a regular file. Name a photo.")
            _check_bytes(status.st_size)
            with open(source, "rb") as file:
                data = file.read()
        elif isinstance(source, bytes | bytearray | memoryview):
            data = bytes(source)
        else:
            # A pipe or a socket may answer a read with less than it has.
            parts, size = [], 0
            while size <= MAX_BYTES and (part := source.read(1 << 20)):
                parts.append(part)
                size += len(part)
            data = b"".join(parts)
    except OSError as error:
        raise NotAssessed("unreadable", f"The file cannot be opened: {error.strerror or error}.") from None
    _check_bytes(len(data))
    return data


def open_images(data: bytes) -> list[Image.Image]:
    """Read the headers only."""
    if not data:
        raise NotAssessed("unreadable", "The file is empty. Get a fresh copy.")
    if data.startswith(b"%PDF-"):
        raise NotAssessed("unreadable", "This is a PDF. Export the photo from it as JPEG or PNG.")
    parts = chip_images(data) if is_chip_file(data) else [data]
    _check_pages(len(parts))
    return [Image.open(BytesIO(part), formats=FORMATS) for part in parts]


def _pages(images: list[Image.Image], ours: bool) -> list[Image.Image]:
    pages: list[Image.Image] = []
    pixels = 0
    for image in images:
        # The further frames of an MPO are previews, depth and gain maps of the first.
        several = image.format != "MPO" and getattr(image, "is_animated", False)
        for frame in ImageSequence.Iterator(image) if several else [image]:
            pixels += frame.width * frame.height
            if pixels > MAX_PIXELS:
                raise _too_many_pixels()
            if not frame.width * frame.height:
                raise NotAssessed("unreadable", "The picture has no pixels.")
            _check_pages(len(pages) + 1)
            frame.load()
            pages.append(_upright(frame if ours and not several else frame.copy()))
    return pages


def _upright(image: Image.Image) -> Image.Image:
    # Damaged metadata must not cost a good photo; the face finder tries every quarter turn.
    with suppress(Exception):
        ImageOps.exif_transpose(image, in_place=True)
    image = to_srgb(image)
    # Metadata goes. Pillow's WebP reader looks for its timestamp whenever the pixels are read.
    image.info = {key: value for key, value in image.info.items() if key == "timestamp"}
    return image


def _from_array(array: np.ndarray) -> Image.Image:
    if array.dtype != np.uint8 or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise NotAssessed(
            "unreadable",
            f"An array must be uint8, height x width x RGB; this is {array.dtype} {array.shape}.",
        )
    return Image.fromarray(array)


def _check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise NotAssessed("too_large", f"The file is over {MAX_BYTES // 10**6} MB. Send a smaller copy.")


def _check_pages(count: int) -> None:
    if count > MAX_PAGES:
        raise NotAssessed("too_large", f"The file has over {MAX_PAGES} pages or frames. Send the photo alone.")


def _too_many_pixels() -> NotAssessed:
    return NotAssessed("too_large", f"The picture is over {MAX_PIXELS // 10**6} megapixels. Send a smaller copy.")
