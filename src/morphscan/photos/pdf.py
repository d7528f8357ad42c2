"""The pictures in a PDF form.

PDFium is not thread-safe, and unpacks a stream whatever its size. So it runs in a process of its own
(`pdf_reader.py`) under a memory cap, and what it finds there is decoded here like any other picture.
"""

import errno
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageChops, ImageOps

from morphscan.errors import NotAssessed, Reason
from morphscan.photos import kinds
from morphscan.photos.formats import Budget, finish, stored_pages
from morphscan.photos.limits import MAX_PIXELS
from morphscan.photos.resolution import square_pixels

# A form with its notes fits. A page of text costs little, since it is not searched for a face.
MAX_PDF_PAGES = 20
MAX_PICTURES = 20
# An A4 scan at 300 dpi in strips of two rows fits.
MAX_IMAGES_A_PAGE = 2000
MAX_READER_BYTES = 1_000_000_000
# A backstop for a caller with no time limit of its own, and for a reader whose caller has been killed.
MAX_READER_SECONDS = 30
# `MAX_PIXELS` in colour, and a little more.
_MAX_OUTPUT_BYTES = 400_000_000
# A whole PDF ends with this mark, though some programs add a little after it.
_END_MARK, _END_BYTES = b"%%EOF", 2048
# A page-sized image is a scan with unequal resolutions from this ratio. Below it, it was stretched to fit the page.
_UNEQUAL_SCAN = 1.45
# A picture that correlates this badly with PDFium's view of it is stored as a negative.
_NEGATIVE = -0.5
_MODES = {"L": "L", "BGR": "RGB", "BGRX": "RGB", "BGRA": "RGBA"}

REFUSALS: dict[str, tuple[Reason, str]] = {
    "damaged": ("unreadable", "The PDF is damaged or cut short. Get a fresh copy."),
    "encrypted": ("unreadable", "The PDF is encrypted. Save a copy without its password."),
    "xfa": ("unreadable", "The PDF is an XFA form, which only Adobe's reader shows. Print it to a new PDF."),
    "nested": ("unreadable", "The PDF has an attached file nested in it that is no picture. Send the photo alone."),
    "empty": ("no_face", "The PDF holds no picture. Send the form with its photo, or the photo alone."),
    "pages": ("too_large", f"The PDF has over {MAX_PDF_PAGES} pages. Send the page with the photo."),
    "pictures": ("too_large", f"The PDF has over {MAX_PICTURES} pictures. Send the page with the photo."),
    "pieces": ("too_large", f"A page of the PDF has over {MAX_IMAGES_A_PAGE:,} images. Send the photo alone."),
    "pixels": ("too_large", f"The PDF's images are over {MAX_PIXELS // 10**6} megapixels. Send a smaller copy."),
    "memory": (
        "too_large",
        f"The PDF needs over {MAX_READER_BYTES // 10**9} GB to unpack, or stopped its reader. Send the photo alone.",
    ),
    "time": ("too_slow", f"The PDF took over {MAX_READER_SECONDS} s to read. Send the photo alone."),
}

Header = dict[str, Any]


def pdf_pages(data: bytes) -> list[Image.Image]:
    """Every different picture in a PDF, as `decode` gives pages. Raises `NotAssessed` and `MemoryError`."""
    # PDFium repairs a file that is cut short, and the part that is lost may have held another face.
    if _END_MARK not in data.rstrip(b"\0 \r\n")[-_END_BYTES:]:
        raise _refusal("damaged")
    parts = _read(data)
    if sum(header["kind"] in ("file", "bitmap") for header, _ in parts) > MAX_PICTURES:
        raise _refusal("pictures")
    budget = Budget(MAX_PICTURES)
    pages: list[Image.Image] = []
    while parts:
        header, contents = parts.pop(0)
        if header["kind"] == "piece":
            # Part of a picture that PDFium has drawn. It is decoded only to refuse a damaged one.
            list(stored_pages(contents, Budget()))
        elif header["kind"] == "attachment":
            pages += _attached(header, contents, budget)
        else:
            pages.append(_on_page(header, contents, budget))
    if not pages:
        raise _refusal("empty")
    return pages


def _refusal(cause: str) -> NotAssessed:
    return NotAssessed(*REFUSALS[cause])


def _read(data: bytes) -> list[tuple[Header, bytes]]:
    limits = {
        "pages": MAX_PDF_PAGES,
        "pieces": MAX_IMAGES_A_PAGE,
        "pixels": MAX_PIXELS,
        "memory": MAX_READER_BYTES,
        "seconds": MAX_READER_SECONDS + 1,
        "output": _MAX_OUTPUT_BYTES,
    }
    # -P keeps this folder, whose modules have everyday names, off the reader's import path.
    command = [sys.executable, "-P", str(Path(__file__).with_name("pdf_reader.py")), json.dumps(limits)]
    # The host program may have found its packages by adding to `sys.path`.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(os.path.isabs, map(str, sys.path)))}
    try:
        done = subprocess.run(command, input=data, env=environment, capture_output=True, timeout=MAX_READER_SECONDS)
    except subprocess.TimeoutExpired:
        raise _refusal("time") from None
    except OSError as error:
        if error.errno in (errno.ENOMEM, errno.EAGAIN):
            raise MemoryError from None
        raise
    if done.returncode:
        raise _refusal("memory")  # PDFium ends its process when an allocation fails.
    *parts, (end, _) = _parts(done.stdout)
    if end["refusal"]:
        raise _refusal(end["refusal"])
    return parts


def _parts(output: bytes) -> Iterator[tuple[Header, bytes]]:
    stream = BytesIO(output)
    while line := stream.readline():
        header = json.loads(line)
        yield header, stream.read(header["length"])


def _on_page(header: Header, contents: bytes, budget: Budget) -> Image.Image:
    image = _from_file(header, contents, budget) if header["kind"] == "file" else _from_bitmap(header, contents, budget)
    stored_size = image.size
    image = finish(image)
    dpi = tuple(header["dpi"])
    if header.get("scan") and image.size == stored_size and max(dpi) >= _UNEQUAL_SCAN * min(dpi):
        image = square_pixels(image, dpi)
    image.info = {"dpi": (min(dpi), min(dpi)), "note": f"The photo on page {header['page']} of the PDF was assessed."}
    return image


def _from_file(header: Header, contents: bytes, budget: Budget) -> Image.Image:
    """An embedded JPEG or JPEG 2000. The PDF may hold its profile, or say that it is stored as a negative."""
    image = next(stored_pages(contents, budget))
    if header["profile"]:
        image.info.setdefault("icc_profile", bytes.fromhex(header["profile"]))
    if image.mode in ("L", "RGB", "CMYK"):
        shown = np.frombuffer(bytes.fromhex(header["green"]), np.uint8)
        side = round(len(shown) ** 0.5)
        stored = np.asarray(image.resize((side, side), Image.Resampling.BOX).convert("RGB"))[..., 1].ravel()
        if shown.std() and stored.std() and np.corrcoef(shown, stored)[0, 1] < _NEGATIVE:
            image = ImageChops.invert(image)
    return image


def _from_bitmap(header: Header, contents: bytes, budget: Budget) -> Image.Image:
    layout = header["layout"].upper()
    image = Image.frombytes(_MODES[layout], tuple(header["size"]), contents, "raw", layout, header["stride"])
    budget.spend(image)
    # Some programs store the rows from the bottom up. The face finder tries turns, but not a mirror.
    return ImageOps.flip(image) if header.get("mirrored") else image


def _attached(header: Header, contents: bytes, budget: Budget) -> list[Image.Image]:
    """An attached photo is searched with the rest. Attached text and tables, such as the form's data, are not."""
    if not kinds.may_hold_photo(header["name"], lambda: contents[: kinds.HEAD_BYTES]):
        return []
    if kinds.kind_of(contents) not in kinds.PICTURES:
        raise _refusal("nested")
    pages = [finish(page) for page in stored_pages(contents, budget)]
    for page in pages:
        page.info["note"] = "A photo attached to the PDF was assessed."
    return pages
