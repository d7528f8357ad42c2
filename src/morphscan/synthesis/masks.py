"""Soft masks over a face."""

import cv2
import numpy as np

from morphscan.faces.points import FEATURES, OUTLINE, eye_distance
from morphscan.synthesis.warp import wide_blur


def face_mask(
    points: np.ndarray, size: tuple[int, int], grow: float | np.ndarray = 1.0, feather: float = 0.06
) -> np.ndarray:
    """1 inside the outline, scaled by `grow` about its centre; the edge is `feather` eye distances soft."""
    centre = points[OUTLINE].mean(axis=0)
    outline = centre + (points[OUTLINE] - centre) * grow
    mask = np.zeros(size[::-1], np.float32)
    cv2.fillPoly(mask, [outline.round().astype(np.int32)], (1.0,))
    return wide_blur(mask, feather * eye_distance(points))


def features_mask(points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """1 on the eyes, nostrils and lips, fading out a little beyond them."""
    mask = np.zeros(size[::-1], np.float32)
    for feature in FEATURES:
        cv2.fillConvexPoly(mask, cv2.convexHull(points[feature].astype(np.int32)), (1.0,))
    # The gain brings a thin shape, such as an eye, back to 1 after the blur.
    return (2.5 * wide_blur(mask, 0.06 * eye_distance(points))).clip(0, 1)


def blotches(size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """A few soft patches that cover about half of a picture."""
    coarse = rng.permutation(np.linspace(-1, 1, 36, dtype=np.float32)).reshape(6, 6)
    return (4 * cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC) + 0.5).clip(0, 1)


def guided_filter(pixels: np.ndarray, radius: int, level: float) -> np.ndarray:
    """He et al. 2010: flattens whatever varies by less than about `level`, and keeps stronger edges."""
    x, window = pixels.astype(np.float32), (2 * radius + 1,) * 2
    mean = cv2.blur(x, window)
    variance = np.maximum(cv2.blur(x * x, window) - mean * mean, 0)
    kept = variance / (variance + np.float32(level**2))
    return cv2.convertScaleAbs(cv2.blur(kept, window) * x + cv2.blur(mean - kept * mean, window))


def mix(inside: np.ndarray, outside: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return cv2.blendLinear(inside, outside, mask, 1 - mask)
