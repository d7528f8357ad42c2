"""Searching a photo for faces, on reduced copies and at every quarter turn."""

import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
from PIL import Image, ImageOps

from morphscan.faces.crop import Box
from morphscan.lending import Lender
from morphscan.photos.resize import reduce, rescale

# A scan in which the largest face is smaller than this would miss faces of 40% its size.
_CLEAR_VIEW = 175
# A photo that is all face is searched at this long side, near the smallest face that dlib's detector sees.
_CLOSE_UP = 160
# The second look is this much closer than it must be, since the first box's size is only roughly right.
_CLOSER_MARGIN = 1.3
# A small photo is enlarged at most this much: more for the first scan, which is small and so costs little.
_FIRST_ZOOM, _LATER_ZOOM = 3.0, 2.0
# A photo needs no larger scan once a smaller one has enlarged it this much.
_ENOUGH_ZOOM = 1.5
# Two boxes show one face when they share this much of the smaller one.
_SAME_FACE = 0.5


class Finder(Protocol):
    """Finds upright faces in one scan. `sizes` are the long sides to try; `sure` ends the search."""

    sizes: tuple[int, ...]
    sure: float

    def __call__(self, scan: Image.Image) -> list[tuple[Box, float]]:
        """Return each face's box, with the finder's confidence in it."""


class DlibFinder:
    """dlib's HOG detector. Threads may share one."""

    sizes: tuple[int, ...] = (400, 850, 1800)
    sure = 0.6

    def __init__(self) -> None:
        import dlib  # A process that only hands photos to workers never needs it.

        # A detector keeps the scan in itself, so each thread needs one. Copying is far quicker than building.
        self._detectors = Lender(partial(deepcopy, dlib.get_frontal_face_detector()))

    def __call__(self, scan: Image.Image) -> list[tuple[Box, float]]:
        with self._detectors.borrow() as detector:
            boxes, confidences, _ = detector.run(np.asarray(scan.convert("L")))
        return [((b.left(), b.top(), b.right(), b.bottom()), c) for b, c in zip(boxes, confidences, strict=True)]


@dataclass(frozen=True)
class Found:
    """A box in the photo's pixels, around a face that lies `turns` quarter turns clockwise."""

    box: Box
    confidence: float
    turns: int

    @property
    def size(self) -> float:
        left, top, right, bottom = self.box
        return math.sqrt((right - left) * (bottom - top))


def find_faces(finder: Finder, image: Image.Image, quick: bool = False) -> list[Found]:
    """Search `image` with `finder`, and return the faces of the most convincing scan, the main one first.

    With `quick`, the scans are grey and roughly resized.
    """
    best: list[Found] = []
    best_factor = 1.0
    for factor, border in _scans(finder, image):
        scan = ImageOps.expand(_scaled(image, factor, quick), border, "grey")
        for turns in (0, 1, 3, 2):
            found = _look(finder, scan, border, turns, image.size)
            if _confidence(found) > _confidence(best):
                best, best_factor = found, factor
            if _confidence(best) >= finder.sure:
                break
        if _confidence(best) >= finder.sure:
            break
    if not best:
        return []
    # Look once more, closer, if a second face of a similar size could have been too small for the scan.
    closer = min(_CLOSER_MARGIN * _CLEAR_VIEW / best[0].size, finder.sizes[-1] / max(image.size), _LATER_ZOOM)
    if best[0].size * best_factor < _CLEAR_VIEW and closer > best_factor:
        others = _look(finder, _scaled(image, closer, quick), 0, best[0].turns, image.size)
        best += [face for face in others if not any(_overlap(face, known) for known in best)]
    return _ranked(finder, best)


def _scans(finder: Finder, image: Image.Image) -> Iterator[tuple[float, int]]:
    """Scale factors and borders, cheapest first."""
    side = max(image.size)
    yield min(finder.sizes[0] / side, _FIRST_ZOOM), 0
    yield _CLOSE_UP / side, _CLOSE_UP // 4  # A face that fills the frame needs room around it.
    for smaller, size in zip(finder.sizes, finder.sizes[1:], strict=False):
        if smaller < _ENOUGH_ZOOM * side:
            yield min(size / side, _LATER_ZOOM), 0


def _scaled(image: Image.Image, factor: float, quick: bool) -> Image.Image:
    step = max(1, int(1 / factor))
    reduced = reduce(image, step) if step > 1 else image
    if quick:
        return rescale(reduced.convert("L"), factor * step, Image.Resampling.BILINEAR)
    return rescale(reduced, factor * step)


def _look(finder: Finder, scan: Image.Image, border: int, turns: int, size: tuple[int, int]) -> list[Found]:
    turned = scan.rotate(90 * turns, expand=True)
    found = []
    for box, confidence in finder(turned):
        corners = np.reshape(box, (2, 2)) / turned.size
        for _ in range(turns):
            corners = np.column_stack([1 - corners[:, 1], corners[:, 0]])
        corners = (np.sort(corners, axis=0) * scan.size - border) / (np.array(scan.size) - 2 * border) * size
        left, top, right, bottom = corners.ravel().tolist()
        found.append(Found((left, top, right, bottom), confidence, turns))
    return _ranked(finder, found)


def _ranked(finder: Finder, found: list[Found]) -> list[Found]:
    """Largest first. Beside a clearer face, a faint one is nearly always a fold or a flag."""
    floor = min(_confidence(found), finder.sure / 2)
    return sorted((face for face in found if face.confidence >= floor), key=lambda face: -face.size)


def _confidence(found: list[Found]) -> float:
    return max((face.confidence for face in found), default=-math.inf)


def _overlap(one: Found, other: Found) -> bool:
    sides = np.minimum(one.box[2:], other.box[2:]) - np.maximum(one.box[:2], other.box[:2])
    return bool(sides.clip(0).prod() > _SAME_FACE * min(one.size, other.size) ** 2)
