"""An untrained baseline. A detector that does not beat it has learned only that morphs are soft."""

import cv2
import numpy as np

from morphscan.faces.crop import Crop
from morphscan.faces.locate import Portrait

NAME = "blur_meter"
# The rows and columns of the standard crop that reach from the brows to the chin, with no hair or background.
_INNER_FACE = np.s_[60:190, 55:169]


def blur_score(portrait: Portrait) -> float:
    """Minus the inner face's mean squared difference from its own blur."""
    crop = portrait.crop(Crop()).astype(np.float32)
    detail = crop - cv2.GaussianBlur(crop, (0, 0), sigmaX=1)
    return -float(np.square(detail[_INNER_FACE]).mean())
