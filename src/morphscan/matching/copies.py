"""Telling whether two faces come from one photo, however it was resized, mirrored, relit or given a new background.

A matcher cannot tell: a small copy lies as far from its original as a second photo from the same sitting does.
"""

import cv2
import numpy as np

from morphscan.faces.crop import cut, eye_frame
from morphscan.faces.locate import Portrait

# The face from brows to mouth: its side in pixels, then its width and its drop below the eyes, in eye distances.
_SIZE, _WIDTH, _DROP = 64, 2.0, 0.45
# Detail is the difference of two blurs of these widths, in pixels: finer than lighting, and coarser than noise.
_FINE, _BROAD = 0.8, 2.0
# The pixels at each edge that are left as room for sliding one face over the other.
_MARGIN = 8
_UNTIL_ALIGNED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3)
# Among the calibration portraits, copies correlate at 0.984 or more, and one person's different photos at about 0.94
# or less. Photos from one sitting come closer than those, so the limit lies near the copies.
_SAME_PHOTO = 0.98


def thumbnail(portrait: Portrait) -> np.ndarray:
    """Return the small grey face that `is_same_photo` compares."""
    return cv2.cvtColor(cut(portrait.image, eye_frame(portrait.points, _WIDTH, _DROP), _SIZE), cv2.COLOR_RGB2GRAY)


def is_same_photo(one: np.ndarray, other: np.ndarray) -> bool:
    """Return whether two thumbnails have the same detail, once one is aligned to the other or to its mirror image."""
    inner, whole = _detail(one)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN], _detail(other)
    return any(_aligned_correlation(inner, side) >= _SAME_PHOTO for side in (whole, cv2.flip(whole, 1)))


def _detail(grey: np.ndarray) -> np.ndarray:
    levels = grey.astype(np.float32)
    return cv2.GaussianBlur(levels, (0, 0), _FINE) - cv2.GaussianBlur(levels, (0, 0), _BROAD)


def _aligned_correlation(inner: np.ndarray, whole: np.ndarray) -> float:
    start = np.array([[1, 0, _MARGIN], [0, 1, _MARGIN]], np.float32)
    everywhere = np.ones(whole.shape, np.uint8)
    try:
        return cv2.findTransformECC(inner, whole, start, cv2.MOTION_AFFINE, _UNTIL_ALIGNED, everywhere, 1)[0]
    except cv2.error as error:
        if error.code != cv2.Error.StsNoConv:
            raise
        return 0.0  # The faces are too unlike to be aligned.
