"""TIFF files: which of their images are pages, and what their samples mean."""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageChops, ImageSequence
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import TiffImageFile

from morphscan.errors import NotAssessed
from morphscan.photos.limits import MAX_PAGES, WholeFile, check_pages
from morphscan.photos.resolution import QUARTER_TURNS

# Every page may come with a thumbnail, a mask, or a pyramid of reduced copies.
_MAX_IMAGES = 8 * MAX_PAGES
_REDUCED_FLAG, _OLD_REDUCED_TYPE = 1, 2
_WHITE_IS_ZERO, _BLACK_IS_ZERO = 0, 1
_ADVICE = "Save it as an 8-bit TIFF, a PNG or a JPEG."


class _Tiff(TiffImageFile):
    """Pillow knows 12-bit grey only as little-endian BlackIsZero. The other forms pack their bits in the same way."""

    def _setup(self) -> None:
        tags = self.tag_v2
        prefix, meaning = tags.prefix, tags.get(Tag.PhotometricInterpretation)
        if _bits(self) != 12 or meaning not in (_WHITE_IS_ZERO, _BLACK_IS_ZERO):
            super()._setup()
            return
        tags._prefix, tags[Tag.PhotometricInterpretation] = b"II", _BLACK_IS_ZERO
        super()._setup()
        tags._prefix, tags[Tag.PhotometricInterpretation] = prefix, meaning


def open_tiff(data: bytes) -> Image.Image:
    """A TIFF's first header. Raises `NotAssessed` if its samples are of a kind that Pillow does not read."""
    try:
        return _Tiff(WholeFile(data))
    except SyntaxError as error:
        if "unknown pixel mode" in str(error):
            raise _rare_samples() from None
        raise


def tiff_pages(image: TiffImageFile) -> Iterator[Image.Image]:
    """Move `image` to each page in turn, passing over thumbnails. Raises `NotAssessed` for a camera's raw file."""
    areas, marked = [], []
    for frame in ImageSequence.Iterator(image):
        areas.append(frame.width * frame.height)
        marked.append(_is_marked_reduced(image))
        if len(areas) > _MAX_IMAGES:
            check_pages(len(areas))
        if all(marked) and Tag.SubIFDs in image.tag_v2:
            raise NotAssessed("unreadable", f"This is a camera's raw file, or shows only a preview. {_ADVICE}")
    # The mark alone must not hide a picture: a thumbnail is also smaller than a page.
    largest_page = max((area for area, reduced in zip(areas, marked, strict=True) if not reduced), default=0)
    pages = [number for number, area in enumerate(areas) if not (marked[number] and area < largest_page)]
    check_pages(len(pages))
    for number in pages:
        image.seek(number)
        yield image


def tiff_pixels(page: TiffImageFile) -> Image.Image:
    """The pixels of the page that `page` is at, from black at 0 to white at the top of their mode's range."""
    tags = page.tag_v2
    turned = tags.get(Tag.Orientation) in QUARTER_TURNS
    page.load()
    image: Image.Image = page
    white = _white_level(page)
    if page.mode.startswith("I;16"):
        # Pillow leaves deep grey samples as they are stored.
        to_16_bits = np.linspace(0, 2**16 - 1, white + 1).round().astype(np.uint16)
        if tags.get(Tag.PhotometricInterpretation) == _WHITE_IS_ZERO:
            to_16_bits = to_16_bits[::-1]
        image = Image.fromarray(to_16_bits[np.asarray(page).clip(0, white)])
    elif page.mode == "L" and Tag.PhotometricInterpretation not in tags:
        image = ImageChops.invert(page)  # Pillow takes a missing tag for WhiteIsZero, as in a fax.
    elif page.mode in ("RGB", "RGBA") and _bits(page) == 16 and white < 2**16 - 1:
        raise _rare_samples()
    image.info = dict(page.info)
    # Pillow has turned the pixels, but not their resolution.
    for key in ("dpi", "resolution"):
        if turned and key in image.info:
            image.info[key] = image.info[key][::-1]
    return image


def _is_marked_reduced(page: TiffImageFile) -> bool:
    tags = page.tag_v2
    return bool(tags.get(Tag.NewSubfileType, 0) & _REDUCED_FLAG) or tags.get(Tag.SubfileType) == _OLD_REDUCED_TYPE


def _bits(page: TiffImageFile) -> int:
    return int(page.tag_v2.get(Tag.BitsPerSample, (1,))[0])


def _white_level(page: TiffImageFile) -> int:
    """Scanners also store 10, 12 or 14 bits in a 16-bit sample, and say so by the largest value."""
    stated = int(np.max(page.tag_v2.get(Tag.MaxSampleValue, 0)))
    return stated if stated in (2**10 - 1, 2**12 - 1, 2**14 - 1) else 2 ** _bits(page) - 1


def _rare_samples() -> NotAssessed:
    return NotAssessed("unreadable", f"This TIFF's kind of samples, such as 12-bit colour, is not read. {_ADVICE}")
