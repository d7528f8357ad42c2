"""The one resize. Detectors read fine texture, so every path must scale pixels in the same way."""

from concurrent.futures import ThreadPoolExecutor

from PIL import Image

from morphscan.workers import thread_count

_PIXELS_A_THREAD = 1_000_000
_FINE = Image.Resampling.LANCZOS


def resize(image: Image.Image, size: tuple[int, int], kernel: Image.Resampling = _FINE) -> Image.Image:
    """Scale to `size`. Pixels that a detector will read keep the default `kernel`."""
    return image.resize(size, kernel, reducing_gap=2.0)


def reduce(image: Image.Image, step: int, box: tuple[int, int, int, int] | None = None) -> Image.Image:
    """Means over squares of `step` pixels. Bands of a large photo go to several threads, which changes no pixel."""
    left, top, right, bottom = box or (0, 0, *image.size)
    threads = min(thread_count(), (right - left) * (bottom - top) // _PIXELS_A_THREAD)
    if threads < 2:
        return image.reduce(step, box)
    reduced = Image.new(image.mode, (-((left - right) // step), -((top - bottom) // step)), None)
    rows = -(-reduced.height // threads)
    image.load()

    def fill(row: int) -> None:
        band = (left, top + row * step, right, min(top + (row + rows) * step, bottom))
        reduced.paste(image.reduce(step, band), (0, row))

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(fill, range(0, reduced.height, rows)))
    return reduced


def rescale(image: Image.Image, factor: float, kernel: Image.Resampling = _FINE) -> Image.Image:
    """As `resize`, by a factor."""
    return resize(image, (max(1, round(image.width * factor)), max(1, round(image.height * factor))), kernel)
