"""A scan's resolution: pixels that are not square, and the dpi that a face needs."""

import math
from typing import Any

from PIL import Image

# The EXIF orientations under which width and height change places.
QUARTER_TURNS = (5, 6, 7, 8)
# Scanners and fax machines sample one way up to four times as finely as the other. A ratio near 1 is rounding,
# and one beyond 4 is a fault in the file.
_UNEQUAL_RATIOS = (1.1, 4.1)
# The resolutions that scanners offer. 300 dpi puts about 110 px between the eyes of a passport photo.
_SCANNER_DPI = (300, 400, 600, 1200, 2400)
# Room for the eyes to be measured a little closer on the next scan.
_MARGIN = 1.15
_CREDIBLE_DPI = (20, 10_000)


def square_pixels(image: Image.Image, density: tuple[float, float] | None) -> Image.Image:
    """Reduce the more finely sampled side, given the pixels a unit across and down. Usually this is `image` itself."""
    if density is None or not _UNEQUAL_RATIOS[0] <= max(density) / min(density) <= _UNEQUAL_RATIOS[1]:
        return image
    width, height = (max(1, round(side * min(density) / each)) for side, each in zip(image.size, density, strict=True))
    return image.resize((width, height), Image.Resampling.LANCZOS)


def stated_density(info: dict[Any, Any]) -> tuple[float, float] | None:
    """The pixels a unit across and down that a picture's `info` states, in whatever unit, or None."""
    stated = (_pair(info.get(key)) for key in ("dpi", "jfif_density", "aspect", "resolution"))
    return next(filter(None, stated), None)


def stated_dpi(info: dict[Any, Any]) -> float | None:
    """The coarser of the two resolutions that a picture's `info` states, if that is credible."""
    dpi = _pair(info.get("dpi"))
    return min(dpi) if dpi and _CREDIBLE_DPI[0] <= min(dpi) <= _CREDIBLE_DPI[1] else None


def advice_for_small_face(image: Image.Image, eye_distance: float, needed: float) -> str:
    """What to do about a decoded picture whose eyes are `eye_distance` px apart, where a model needs `needed`."""
    dpi = stated_dpi(image.info)
    least = dpi * _MARGIN * needed / max(eye_distance, 1) if dpi else 0
    offered = next((choice for choice in _SCANNER_DPI if choice >= least), math.ceil(least))
    return f"Send the photo at its original size. If it is a scan, scan it again at {offered} dpi or more."


def _pair(value: Any) -> tuple[float, float] | None:
    try:
        across, down = map(float, value)
    except (TypeError, ValueError):
        return None
    return (across, down) if 0 < across < math.inf and 0 < down < math.inf else None
