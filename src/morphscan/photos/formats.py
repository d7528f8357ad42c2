"""One picture file to its pages of upright sRGB pixels.

Each format's reader is called by name. `Image.open` would need HEIF registered for the whole program.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BytesIO

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageSequence
from PIL.JpegImagePlugin import JpegImageFile
from PIL.TiffImagePlugin import TiffImageFile

from morphscan.errors import NotAssessed, is_out_of_memory
from morphscan.photos.colour import to_srgb
from morphscan.photos.jpeg import jpeg_pixels
from morphscan.photos.jpeg2000 import open_jpeg2000
from morphscan.photos.kinds import kind_of, not_a_photo
from morphscan.photos.limits import (
    MAX_PAGES,
    MAX_PIXELS,
    WholeFile,
    check_pages,
    check_pixels,
    damaged,
    too_many_pixels,
)
from morphscan.photos.png import open_png, png_pixels
from morphscan.photos.resolution import QUARTER_TURNS, square_pixels, stated_density, stated_dpi
from morphscan.photos.tiff import open_tiff, tiff_pages, tiff_pixels

# JPEG 2000 takes up to 25 bytes a pixel to decode, and WebP 12, so they reach 1.5 GB with fewer pixels.
# Pillow fails on a larger AVIF as if it were damaged.
PIXEL_LIMITS = {"JPEG2000": 50_000_000, "WEBP": 100_000_000, "AVIF": 44_000_000}
# What a decoder may need beside the picture itself, and what loading a decoder's library may need.
_WORKING_BYTES_A_PIXEL = {"JPEG2000": 25}
_USUAL_WORKING_BYTES_A_PIXEL = 12
_LIBRARY_BYTES = 64_000_000
# In a caller's image, a PNG's text is in `info` too. Its keys hold no NUL, so no file can write this one.
_NOTE = "\0note"


@dataclass
class Budget:
    """Counts the pages and pixels of one file, which may hold several pictures."""

    max_pages: int = MAX_PAGES
    pages: int = 0
    pixels: int = 0

    def spend(self, header: Image.Image) -> None:
        """Count a page before it is decoded. Raises `NotAssessed` if that passes a limit, or if it is empty."""
        area = header.width * header.height
        if not area:
            raise NotAssessed("unreadable", "The picture has no pixels.")
        self.pages += 1
        self.pixels += area
        check_pixels(area, PIXEL_LIMITS.get(header.format or "", MAX_PIXELS))
        check_pixels(self.pixels)
        check_pages(self.pages, self.max_pages)


@contextmanager
def refusing_damage(header: Image.Image | None = None) -> Iterator[None]:
    """Turn whatever a codec raises into `NotAssessed`, or into `MemoryError` where memory is the cause."""
    try:
        yield
    except (NotAssessed, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise too_many_pixels() from None
    except Image.DecompressionBombWarning:  # The host program has made Pillow's warning an error.
        raise too_many_pixels(Image.MAX_IMAGE_PIXELS or MAX_PIXELS) from None
    except Exception as error:  # Image codecs raise almost every built-in type on damaged data.
        if is_out_of_memory(error):
            raise MemoryError from None
        # Most codecs report a failed allocation as broken data. Ask for as much, which raises if it is not there.
        needed = _LIBRARY_BYTES
        if header is not None:
            each = _WORKING_BYTES_A_PIXEL.get(header.format or "", _USUAL_WORKING_BYTES_A_PIXEL)
            needed += each * min(header.width * header.height, MAX_PIXELS)
        np.empty(needed, np.uint8)
        raise damaged() from None


def open_picture(data: bytes) -> Image.Image:
    """A picture file's header. Raises `NotAssessed` if it is damaged, or is in no format that we read."""
    reader = _READERS.get(kind_of(data) or "")
    if reader is None:
        raise not_a_photo(data)
    with refusing_damage():
        return reader(data)


def stored_pages(data: bytes, budget: Budget) -> Iterator[Image.Image]:
    """A picture file's pages with their pixels as stored, for `finish`. Raises `NotAssessed` and `MemoryError`."""
    header = open_picture(data)
    with refusing_damage(header):
        for page in _page_headers(header):
            budget.spend(page)
            if page.format == "JPEG":
                image = jpeg_pixels(data, page)
            elif page.format == "PNG":
                image = png_pixels(data, page)
            elif isinstance(page, TiffImageFile):
                image = tiff_pixels(page)
            else:
                page.load()
                image = page
            # The reader of a file with several pages draws the next one over this.
            yield image.copy() if getattr(image, "is_animated", False) else image


def callers_pages(image: Image.Image) -> Iterator[Image.Image]:
    """As `stored_pages`, for a caller's own image. The pages are copies."""
    budget = Budget()
    with refusing_damage(image):
        for page in _page_headers(image):
            budget.spend(page)
            if data := _undecoded_jpeg(page):
                yield jpeg_pixels(data, page)
            elif isinstance(page, TiffImageFile):
                yield tiff_pixels(page).copy()
            else:
                yield page.copy()


def _undecoded_jpeg(image: Image.Image) -> bytes | None:
    """The file of a JPEG that has only been opened, and so can still be checked for missing data."""
    if not isinstance(image, JpegImageFile) or not image.tile or not image.fp:
        return None
    # The caller may have asked for a reduced size, or for another picture of an MPO.
    if image.decoderconfig or image.tell():
        return None
    image.fp.seek(0)
    return image.fp.read()


def finish(image: Image.Image) -> Image.Image:
    """A stored page as upright sRGB with square pixels. It uses up `image`.

    Of the metadata, only `info["dpi"]` and `info["note"]` are left. Raises `NotAssessed` and `MemoryError`.
    """
    with refusing_damage(image):
        density, dpi, note = stated_density(image.info), stated_dpi(image.info), image.info.get(_NOTE)
        if _turn_upright(image) and density:
            density = density[::-1]
        image = square_pixels(to_srgb(image), density)
    # Pillow's WebP reader looks for its timestamp whenever the pixels are read.
    image.info = {"timestamp": 0} if image.format == "WEBP" else {}
    if dpi:
        image.info["dpi"] = (dpi, dpi)
    if note:
        image.info["note"] = note
    return image


def _turn_upright(image: Image.Image) -> bool:
    """Apply the EXIF orientation, and say whether width and height have changed places."""
    orientation = None
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
        ImageOps.exif_transpose(image, in_place=True)
    except MemoryError:
        raise
    except Exception:
        pass  # Damaged metadata must not cost a good photo; the face finder tries every quarter turn.
    return orientation in QUARTER_TURNS


def _page_headers(image: Image.Image) -> Iterator[Image.Image]:
    """Move `image` to each of its pages in turn."""
    several = getattr(image, "is_animated", False)
    if isinstance(image, TiffImageFile):
        yield from tiff_pages(image)
    elif several and image.format not in ("MPO", "HEIF"):
        yield from ImageSequence.Iterator(image)
    else:
        # These files name one picture as the photo. The others are previews, depth maps or the rest of a burst.
        if several and image.format == "HEIF":
            image.info[_NOTE] = "The file holds several images. Its primary one, which viewers show, was assessed."
        yield image


def _open_jpeg(data: bytes) -> Image.Image:
    return JpegImageFile(BytesIO(data))


def _open_bmp(data: bytes) -> Image.Image:
    from PIL.BmpImagePlugin import BmpImageFile

    return BmpImageFile(WholeFile(data))


def _open_webp(data: bytes) -> Image.Image:
    from PIL.WebPImagePlugin import WebPImageFile

    return WebPImageFile(BytesIO(data))


def _open_heif(data: bytes) -> Image.Image:
    from pillow_heif import HeifImageFile

    return HeifImageFile(BytesIO(data))


def _open_avif(data: bytes) -> Image.Image:
    from PIL.AvifImagePlugin import AvifImageFile
    from pillow_heif import open_heif

    image = AvifImageFile(BytesIO(data))
    # Pillow does not report an AVIF's colour codes. The container is HEIF's, whose reader does.
    with suppress(KeyError):
        image.info["nclx_profile"] = open_heif(data).info["nclx_profile"]
    return image


_READERS: dict[str, Callable[[bytes], Image.Image]] = {
    "JPEG": _open_jpeg,
    "PNG": open_png,
    "TIFF": open_tiff,
    "BMP": _open_bmp,
    "WEBP": _open_webp,
    "JPEG2000": open_jpeg2000,
    "AVIF": _open_avif,
    "HEIF": _open_heif,
}
