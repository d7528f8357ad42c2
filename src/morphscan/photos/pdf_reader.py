"""The program that takes the pictures out of a PDF. `pdf.py` runs it, as a process of its own.

It reads the PDF from standard input, with its limits as JSON in its one argument. For each picture it writes a
line of JSON and then `length` bytes. It imports neither morphscan nor NumPy, so that it starts quickly.
"""

import ctypes
import hashlib
import json
import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

POINTS_AN_INCH = 72
# The face finder sees nothing in a smaller image.
SMALLEST_SIDE = 48
# An image that covers this share of its page is a scan of the page.
SCAN_SHARE = 0.5
# Pieces of a scan meet within this many points, and their resolutions differ by less than this share.
SEAM, RESOLUTION_TOLERANCE = 1.5, 0.03
# Drawn without smoothing, a square of text and rules has a few tones, and one of a photo has many.
CELL_POINTS, TONES_OF_A_PICTURE = 18, 12
# What is drawn of a page has this margin, in points, for the plain background around a face.
MARGIN = 54
# For a picture that has no resolution of its own, such as a drawing.
DEFAULT_DPI = 300
# A coarser piece is a stretched decoration, and must not set the resolution of what lies beside it.
COARSEST_SCAN_DPI = 50
# An A4 page at 600 dpi fits. A finer one is drawn at a lower resolution.
MAX_DRAWN_PIXELS = 36_000_000
# A page is searched for pictures at one pixel a point, or fewer if it is larger than A2.
MAX_PROBE_PIXELS = 2_000_000
# Enough pixels to show whether an image has a mask, or is stored as a negative.
PREVIEW_SIDE = 32
# A frame that is widened this much no longer crops its photo.
FRAME_WIDENING = 64
# JPEG and JPEG 2000. Such an image is a whole file, which is passed on as it is.
_KEPT_FILTERS = (["DCTDecode"], ["DCT"], ["JPXDecode"])
_WHITE = (255, 255, 255, 255)

Bounds = tuple[float, float, float, float]


class Refusal(Exception):
    """Its argument is a key of `pdf.REFUSALS`."""


@dataclass(eq=False)
class Placed:
    """An image on a page. `matrix` takes the unit square to its place, in points."""

    image: Any
    matrix: Any
    size: tuple[int, int]

    def __post_init__(self) -> None:
        self.bounds: Bounds = self.matrix.on_rect(0, 0, 1, 1)
        a, b, c, d, _, _ = self.matrix.get()
        across, down = math.hypot(a, b), math.hypot(c, d)
        self.area = across * down
        self.dpi = (
            POINTS_AN_INCH * self.size[0] / max(across, 1e-6),
            POINTS_AN_INCH * self.size[1] / max(down, 1e-6),
        )
        self.is_file = self.image.get_filters(skip_simple=True) in _KEPT_FILTERS

    @property
    def is_black_and_white(self) -> bool:
        """Whether it has one bit a pixel, as a scanner's layer of text has."""
        return not self.is_file and self.image.get_metadata().bits_per_pixel == 1


class Output:
    """Writes each different picture once, within the limits."""

    def __init__(self, limits: dict[str, int]) -> None:
        self.limits = limits
        self._seen: set[tuple[bool, bytes]] = set()
        self._bytes = 0

    def write(self, header: dict[str, Any], data: Any = b"") -> None:
        """Write `header` as a line of JSON and then `data`, unless the same data has been written before."""
        # A file that was written only as a piece, to be checked, may still be a picture on another page.
        key = (header["kind"] == "piece", hashlib.sha256(data).digest())
        if len(data) and key in self._seen:
            return
        self._seen.add(key)
        self._bytes += len(data)
        if self._bytes > self.limits["output"]:
            raise Refusal("memory")
        sys.stdout.buffer.write(json.dumps(header | {"length": len(data)}).encode() + b"\n")
        sys.stdout.buffer.write(data)

    def write_bitmap(self, header: dict[str, Any], bitmap: Any) -> None:
        """Write the pixels of one of PDFium's bitmaps, with their layout added to `header`."""
        layout = {"size": (bitmap.width, bitmap.height), "layout": bitmap.mode, "stride": bitmap.stride}
        self.write(header | layout | {"kind": "bitmap"}, bitmap.buffer)


def read_document(data: bytes, output: Output) -> None:
    """Write the pictures on every page, and the attached files."""
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise Refusal("encrypted" if locked else "damaged") from None
    if len(document) > output.limits["pages"]:
        raise Refusal("pages")
    if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
        raise Refusal("xfa")
    for index in range(len(document)):
        # A photo in a form field or a stamp becomes part of the page, once that is loaded again.
        page = document[index]
        raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
        page.close()
        page = document[index]
        read_page(page, index + 1, output)
        page.close()
    for index in range(document.count_attachments()):
        attachment = document.get_attachment(index)
        output.write({"kind": "attachment", "name": attachment.get_name()}, attachment.get_data())


def read_page(page: Any, number: int, output: Output) -> None:
    """Write each image that stands alone at its own resolution, and then draw whatever picture is left."""
    images = []
    for placed in _images(page, None, pdfium.PdfMatrix()):
        images.append(placed)
        if len(images) > output.limits["pieces"]:
            raise Refusal("pieces")
    if sum(math.prod(placed.size) for placed in images) > output.limits["pixels"]:
        raise Refusal("pixels")
    scan_area = SCAN_SHARE * math.prod(page.get_size())
    alone = [placed for placed in images if _stands_alone(placed, images, scan_area)]
    left = [placed for placed in images if placed not in alone]
    for placed in alone:
        _write_image(placed, {"page": number, "dpi": placed.dpi, "scan": placed.area >= scan_area}, output)
        raw.FPDFPageObj_SetIsActive(placed.image, False)
    for placed in left:
        _write_for_checking(placed, output)
    if region := _picture_region(page):
        _draw(page, region, left, {"page": number}, output)


def _images(page: Any, form: Any, outer: Any) -> Iterator[Placed]:
    """In the order of drawing, at any depth of nested forms."""
    for item in page.get_objects(form=form, max_depth=1):
        if item.type == raw.FPDF_PAGEOBJ_FORM:
            yield from _images(page, item, item.get_matrix().multiply(outer))
        elif item.type == raw.FPDF_PAGEOBJ_IMAGE:
            yield Placed(item, item.get_matrix().multiply(outer), item.get_px_size())


def _stands_alone(placed: Placed, images: list[Placed], scan_area: float) -> bool:
    """False for an image too small to show a face, and for a strip, tile or layer of a scan."""
    if min(placed.size) < SMALLEST_SIDE or placed.is_black_and_white:
        return False
    others = [other for other in images if other is not placed]
    if any(_are_neighbours(placed, other) for other in others):
        return False
    if placed.area < scan_area:
        return True
    # Office scanners store a blurred background, and lay the sharp parts over it through masks.
    over_it = [other for other in images[images.index(placed) + 1 :] if min(_overlap(placed, other)) > SEAM]
    if any(other.is_black_and_white or (other.area >= scan_area and _is_masked(other)) for other in over_it):
        return False
    return not (any(other.area >= scan_area for other in others) and _is_masked(placed))


def _overlap(one: Placed, other: Placed) -> tuple[float, float]:
    """The width and height that two images share, in points. A gap is negative."""
    left, bottom = map(max, one.bounds[:2], other.bounds[:2])
    right, top = map(min, one.bounds[2:], other.bounds[2:])
    return right - left, top - bottom


def _are_neighbours(one: Placed, other: Placed) -> bool:
    narrow, wide = sorted(_overlap(one, other))
    alike = any(math.isclose(a, b, rel_tol=RESOLUTION_TOLERANCE) for a, b in zip(one.dpi, other.dpi, strict=True))
    return abs(narrow) <= SEAM < wide and alike


def _drawn_alone(placed: Placed, size: tuple[int, int]) -> Any:
    """A whole image with its mask, as BGRA, at `size` and in the order in which it is stored."""
    matrix = placed.image.get_matrix()
    placed.image.set_matrix(pdfium.PdfMatrix(size[0], 0, 0, size[1], 0, 0))
    _scale_frame(placed.image, FRAME_WIDENING)
    bitmap = placed.image.get_bitmap(render=True, scale_to_original=False)
    _scale_frame(placed.image, 1 / FRAME_WIDENING)
    placed.image.set_matrix(matrix)
    return bitmap


def _scale_frame(image: Any, factor: float) -> None:
    """Scale the paths that crop an image, about the middle of what they share. PDFium cannot switch them off."""
    frame = raw.FPDFPageObj_GetClipPath(image)
    across, down = ctypes.c_float(), ctypes.c_float()
    boxes = []
    for path in range(raw.FPDFClipPath_CountPaths(frame)):
        points = []
        for segment in range(raw.FPDFClipPath_CountPathSegments(frame, path)):
            raw.FPDFPathSegment_GetPoint(raw.FPDFClipPath_GetPathSegment(frame, path, segment), across, down)
            points.append((across.value, down.value))
        xs, ys = zip(*points or [(0, 0)], strict=True)
        boxes.append((min(xs), min(ys), max(xs), max(ys)))
    if boxes:
        lefts, bottoms, rights, tops = zip(*boxes, strict=True)
        x, y = (max(lefts) + min(rights)) / 2, (max(bottoms) + min(tops)) / 2
        raw.FPDFPageObj_TransformClipPath(image, factor, 0, 0, factor, x * (1 - factor), y * (1 - factor))


def _preview(placed: Placed) -> bytes:
    bitmap = _drawn_alone(placed, (PREVIEW_SIDE, PREVIEW_SIDE))
    return bytes(bitmap.buffer)


def _is_masked(placed: Placed) -> bool:
    return _has_holes(_preview(placed))


def _has_holes(preview: bytes) -> bool:
    opacities = preview[3::4]  # Each pixel is blue, green, red and opacity.
    return min(opacities) < 255


def _write_image(placed: Placed, header: dict[str, Any], output: Output) -> None:
    preview = _preview(placed)
    if placed.is_file and not _has_holes(preview):
        extras = {"kind": "file", "green": preview[1::4].hex(), "profile": _profile(placed).hex()}
        output.write(header | extras, placed.image.get_data(decode_simple=True))
        return
    _write_for_checking(placed, output)
    bitmap = _drawn_alone(placed, placed.size) if _has_holes(preview) else placed.image.get_bitmap()
    a, b, c, d, _, _ = placed.matrix.get()
    determinant = a * d - b * c
    output.write_bitmap(header | {"mirrored": determinant < 0}, bitmap)


def _write_for_checking(placed: Placed, output: Output) -> None:
    """PDFium draws what it can of an image that is cut short, and says nothing. Our own decoders do say."""
    if placed.is_file:
        output.write({"kind": "piece"}, placed.image.get_data(decode_simple=True))


def _profile(placed: Placed) -> bytes:
    """The ICC profile that the PDF gives an image, if any."""
    length = ctypes.c_size_t()
    if not raw.FPDFImageObj_GetIccProfileDataDecoded(placed.image, placed.image.page, None, 0, length):
        return b""
    buffer = (ctypes.c_ubyte * length.value)()
    raw.FPDFImageObj_GetIccProfileDataDecoded(placed.image, placed.image.page, buffer, length.value, length)
    return bytes(buffer)


def _picture_region(page: Any) -> Bounds | None:
    """The part of the page that still shows something like a photo, in points from its top left corner."""
    width, height = page.get_size()
    scale = min(1, math.sqrt(MAX_PROBE_PIXELS / (width * height)))
    probe = page.render(scale, grayscale=True, no_smoothtext=True, no_smoothpath=True)
    pixels = bytes(probe.buffer)
    rows = [pixels[start : start + probe.width] for start in range(0, len(pixels), probe.stride)]
    cells = [
        (left, top)
        for top in range(0, probe.height, CELL_POINTS)
        for left in range(0, probe.width, CELL_POINTS)
        if _tones(rows[top : top + CELL_POINTS], left) >= TONES_OF_A_PICTURE
    ]
    if not cells:
        return None
    lefts, tops = zip(*cells, strict=True)
    return (
        max(0, min(lefts) / scale - MARGIN),
        max(0, min(tops) / scale - MARGIN),
        min(width, (max(lefts) + CELL_POINTS) / scale + MARGIN),
        min(height, (max(tops) + CELL_POINTS) / scale + MARGIN),
    )


def _tones(rows: list[bytes], left: int) -> int:
    return len(set(b"".join(row[left : left + CELL_POINTS] for row in rows)))


def _draw(page: Any, region: Bounds, pieces: list[Placed], header: dict[str, Any], output: Output) -> None:
    """Draw a region on the pixel grid of its largest piece, so that strips and tiles keep their pixels."""
    left, top, right, bottom = region
    scanned = [placed for placed in pieces if min(placed.dpi) >= COARSEST_SCAN_DPI]
    toned = [placed for placed in scanned if not placed.is_black_and_white]
    largest = max(toned or scanned, key=lambda placed: math.prod(placed.size), default=None)
    dpi = min(largest.dpi) if largest else DEFAULT_DPI
    scale = min(dpi / POINTS_AN_INCH, math.sqrt(MAX_DRAWN_PIXELS / ((right - left) * (bottom - top))))
    if largest:
        corner_x, corner_y = _from_top_left(page, *largest.bounds[:2])
        left -= (left - corner_x) % (1 / scale)
        top -= (top - corner_y) % (1 / scale)
    for placed in pieces:
        # PDFium rounds an image's edges outwards. A tenth of a pixel inwards stops that from adding a row.
        inset_x, inset_y = 0.1 / placed.size[0], 0.1 / placed.size[1]
        inset = pdfium.PdfMatrix(1 - 2 * inset_x, 0, 0, 1 - 2 * inset_y, inset_x, inset_y)
        placed.image.set_matrix(inset.multiply(placed.image.get_matrix()))
    width, height = math.ceil((right - left) * scale), math.ceil((bottom - top) * scale)
    bitmap = pdfium.PdfBitmap.new_native(width, height, raw.FPDFBitmap_BGR)
    bitmap.fill_rect(_WHITE, 0, 0, width, height)
    matrix = raw.FS_MATRIX(scale, 0, 0, scale, -left * scale, -top * scale)
    raw.FPDF_RenderPageBitmapWithMatrix(bitmap, page, matrix, raw.FS_RECTF(0, 0, width, height), raw.FPDF_ANNOT)
    output.write_bitmap(header | {"dpi": (scale * POINTS_AN_INCH,) * 2}, bitmap)


def _from_top_left(page: Any, x: float, y: float) -> tuple[float, float]:
    """A point of the page's own space on the page as shown, which may be turned and cropped."""
    steps = 1000  # PDFium answers in whole pixels, so ask on a grid of this many to a point.
    width, height = (round(side * steps) for side in page.get_size())
    across, down = ctypes.c_int(), ctypes.c_int()
    raw.FPDF_PageToDevice(page, 0, 0, width, height, 0, x, y, across, down)
    return across.value / steps, down.value / steps


def _restrict(limits: dict[str, int]) -> None:
    """Cap memory and time where the system can, and leave no core file with a photo in it."""
    if sys.platform == "win32":
        return
    import resource

    caps = {resource.RLIMIT_AS: limits["memory"], resource.RLIMIT_CPU: limits["seconds"], resource.RLIMIT_CORE: 0}
    for kind, cap in caps.items():
        with suppress(ValueError, OSError):  # A lower cap is in force already, or the system has none of this kind.
            resource.setrlimit(kind, (cap, resource.getrlimit(kind)[1]))


def main() -> None:
    """The last line of JSON is of the kind "end", and names the refusal if there is one."""
    output = Output(json.loads(sys.argv[1]))
    _restrict(output.limits)
    refusal = None
    try:
        read_document(sys.stdin.buffer.read(), output)
    except Refusal as error:
        (refusal,) = error.args
    except MemoryError:
        refusal = "memory"
    except (pdfium.PdfiumError, ArithmeticError, ValueError):
        refusal = "damaged"
    output.write({"kind": "end", "refusal": refusal})


if __name__ == "__main__":
    main()
