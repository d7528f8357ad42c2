"""An untrained baseline. A detector that does not beat it has learned only that morphs are soft."""

import cv2
import numpy as np

from morphscan.faces.crop import Crop
from morphscan.faces.locate import Portrait

NAME = "blur_meter"


def blur_score(portrait: Portrait) -> float:
    """Minus the inner face's mean squared difference from its own blur."""
    crop = portrait.crop(Crop()).astype(np.float32)
    return -float(np.square(crop - cv2.GaussianBlur(crop, (0, 0), 1))[60:190, 55:169].mean())
