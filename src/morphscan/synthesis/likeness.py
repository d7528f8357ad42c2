"""Telling, with no face matcher, that two photos are plainly of one person: copies, or shots from one sitting."""

import cv2
import numpy as np

from morphscan.faces.crop import cut, eye_frame
from morphscan.faces.locate import Portrait

# In the project's one studio of genuine portraits, no two people's patterns correlate above 0.85. Copies do.
SAME_PHOTO = 0.9
# There, one pair of people in twenty reaches this. A wrong guess costs little: the next look-alike is taken.
SAME_SITTING = 0.72


def head_pattern(portrait: Portrait) -> np.ndarray:
    """The detail of the eyes, brows and hairline, which a smile leaves alone.

    Returns:
        A unit vector, so that the dot product of two is their correlation.
    """
    head = cut(portrait.image, eye_frame(portrait.points, 4, 0), 96)
    # The logarithm takes out the exposure, and the wider blur takes out the lighting.
    grey = np.log(cv2.cvtColor(head, cv2.COLOR_RGB2GRAY).astype(np.float32) + 8)
    detail = cv2.GaussianBlur(grey, (0, 0), 1) - cv2.GaussianBlur(grey, (0, 0), 4)
    above_the_mouth = detail[12:60:2, 16:80:2].ravel()
    centred = above_the_mouth - above_the_mouth.mean()
    return centred / max(float(np.linalg.norm(centred)), 1e-9)
