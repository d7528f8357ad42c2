"""Cutting crops. Coordinates are continuous: the first pixel spans 0 to 1."""

import math
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from PIL import Image
from pydantic import Field

from morphscan.faces.points import EYES, eye_distance
from morphscan.photos.resize import reduce, resize
from morphscan.settings import Settings

Box = tuple[float, float, float, float]

# Pixels kept around a frame, for interpolation to read.
_BORDER = 3


@dataclass(frozen=True)
class Frame:
    """A rectangle on a photo: its centre, its sides, and its clockwise turn in radians."""

    x: float
    y: float
    width: float
    height: float
    angle: float = 0.0

    @property
    def matrix(self) -> np.ndarray:
        """The affine map from the unit square to the photo."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        axes = np.array([[cos, -sin], [sin, cos]]) * [self.width, self.height]
        return np.column_stack([axes, [self.x, self.y] - axes.sum(axis=1) / 2])

    def to_photo(self, unit: np.ndarray) -> np.ndarray:
        return unit @ self.matrix[:, :2].T + self.matrix[:, 2]

    def to_unit(self, points: np.ndarray) -> np.ndarray:
        return (points - self.matrix[:, 2]) @ np.linalg.inv(self.matrix[:, :2]).T


def eye_frame(points: np.ndarray, width: float, drop: float) -> Frame:
    """A square level with the eyes, `width` eye distances wide, centred `drop` of one below them."""
    left, right = points[EYES].astype(float)
    dx, dy = right - left
    x, y = (left + right) / 2 + drop * np.array([-dy, dx])
    side = width * eye_distance(points)
    return Frame(x, y, side, side, math.atan2(dy, dx))


def cut(image: Image.Image, frame: Frame, size: int) -> np.ndarray:
    """The frame's pixels as a size x size array. Beyond the photo, its edge is repeated."""
    # Turn at the photo's own resolution, or at least at twice the crop's, and only then reduce. Otherwise the turn
    # would alias the fine texture that detectors read.
    step = max(1, int(min(frame.width, frame.height) / size / 2))
    shape = (max(size, round(frame.width / step)), max(size, round(frame.height / step)))
    level = _level(image, frame, step, shape, cv2.INTER_CUBIC)
    return np.asarray(resize(Image.fromarray(level), (size, size)))


def rough_cut(image: Image.Image, frame: Frame, size: int) -> np.ndarray:
    """As `cut`, in a fraction of the time. It keeps shapes and tones, but not fine texture."""
    step = max(1, round(min(frame.width, frame.height) / size))
    return _level(image, frame, step, (size, size), cv2.INTER_LINEAR)


def _level(image: Image.Image, frame: Frame, step: int, shape: tuple[int, int], interpolation: int) -> np.ndarray:
    """Average the photo over squares of `step` pixels, then turn and stretch the frame to `shape` (width, height)."""
    corners = frame.to_photo(np.array([[0, 0], [1, 0], [0, 1], [1, 1]]))
    low = np.clip(np.floor(corners.min(axis=0)) - _BORDER, 0, np.array(image.size) - 1).astype(int)
    high = np.clip(np.ceil(corners.max(axis=0)) + _BORDER, low + 1, image.size).astype(int)
    bounds = (int(low[0]), int(low[1]), int(high[0]), int(high[1]))
    region = reduce(image, step, bounds) if step > 1 else image.crop(bounds)
    matrix = frame.matrix
    axes = matrix[:, :2] / shape / step
    # OpenCV counts from the centre of the first pixel, in the crop and in the photo.
    origin = (matrix[:, 2] - low) / step + axes.sum(axis=1) / 2 - 0.5
    return cv2.warpAffine(
        np.asarray(region),
        np.column_stack([axes, origin]),
        shape,
        flags=interpolation | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


class Crop(Settings):
    """What a model's detectors see: a square level with the eyes, or the finder's box with a margin."""

    kind: Literal["eyes", "box"] = "eyes"
    size: int = Field(224, ge=32, le=1024, multiple_of=32)
    width: float = Field(3.4, gt=0)
    drop: float = 0.3
    margin: float = Field(0.05, ge=0)

    def to_eyes(self, unit: np.ndarray) -> np.ndarray:
        """From (x, y) as shares of an `eyes` crop, to eye distances from the point between the eyes."""
        return (unit - 0.5) * self.width + [0, self.drop]

    def from_eyes(self, places: np.ndarray) -> np.ndarray:
        """The inverse of `to_eyes`."""
        return (places - [0, self.drop]) / self.width + 0.5

    def frame(self, points: np.ndarray, box: Box) -> Frame:
        """Return this crop's place on a photo, from the face's landmarks and the finder's box."""
        level = eye_frame(points, self.width, self.drop)
        if self.kind == "eyes":
            return level
        left, top, right, bottom = box
        turns = round(level.angle / (math.pi / 2))
        width, height = (bottom - top, right - left) if turns % 2 else (right - left, bottom - top)
        grown = 2 * self.margin * height
        return Frame((left + right) / 2, (top + bottom) / 2, width + grown, height + grown, turns * math.pi / 2)
