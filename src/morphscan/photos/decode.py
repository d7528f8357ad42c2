"""The one decoder: whatever a user hands over, to pages of upright sRGB pixels."""

import numpy as np
from PIL import Image

from morphscan.errors import NotAssessed
from morphscan.photos.archive import only_photo
from morphscan.photos.formats import Budget, callers_pages, finish, open_picture, stored_pages
from morphscan.photos.kinds import kind_of
from morphscan.photos.limits import MAX_BYTES, check_pages
from morphscan.photos.nist import nist_images
from morphscan.photos.sources import Source, read_bytes

__all__ = ["MAX_BYTES", "Source", "decode", "open_images", "read_bytes"]


def decode(source: Source) -> list[Image.Image]:
    """Every page of a source that should hold one photo, as upright 8-bit sRGB. Threads may call it at once.

    A photo has one page, and a PDF has one for each picture in it. A page's `info` has `dpi` if the file states
    it, and a `note` if whoever reads the result should know which picture of the file this is.

    Raises `NotAssessed` if the source cannot be read or is past a limit, and `MemoryError` if memory runs out.
    """
    if isinstance(source, np.ndarray):
        source = _from_array(source)
    if isinstance(source, Image.Image):
        return [finish(page) for page in callers_pages(source)]
    data = _unzipped(read_bytes(source))
    if kind_of(data) == "PDF":
        return _pdf_pages(data)
    budget = Budget()
    return [finish(page) for file in _picture_files(data) for page in stored_pages(file, budget)]


def open_images(data: bytes) -> list[Image.Image]:
    """The headers of the pictures in a file, not yet decoded. A PDF gives its decoded pages. Raises as `decode`."""
    data = _unzipped(data)
    if kind_of(data) == "PDF":
        return _pdf_pages(data)
    return [open_picture(file) for file in _picture_files(data)]


def _unzipped(data: bytes) -> bytes:
    return only_photo(data) if kind_of(data) == "ZIP" else data


def _pdf_pages(data: bytes) -> list[Image.Image]:
    from morphscan.photos.pdf import pdf_pages

    return pdf_pages(data)


def _picture_files(data: bytes) -> list[bytes]:
    kind = kind_of(data)
    if kind == "chip":
        from morphscan.photos.chip import chip_images

        files = chip_images(data)
    elif kind == "NIST":
        files = nist_images(data)
    else:
        files = [data]
    check_pages(len(files))
    return files


def _from_array(array: np.ndarray) -> Image.Image:
    if array.dtype != np.uint8 or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise NotAssessed(
            "unreadable",
            f"An array must be uint8, height x width x RGB; this is {array.dtype} {array.shape}.",
        )
    return Image.fromarray(array)
