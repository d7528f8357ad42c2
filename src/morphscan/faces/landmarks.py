"""Placing landmarks with a trained network."""

from collections.abc import Callable

import numpy as np
from PIL import Image

from morphscan.faces.crop import Frame, cut, eye_frame

SIZE = 128
WIDTH = 3.2
DROP = 0.4

# A batch of crops to their points in the unit square.
LandmarkNetwork = Callable[[np.ndarray], np.ndarray]


def place_landmarks(network: LandmarkNetwork, image: Image.Image, start: Frame) -> np.ndarray:
    """Points in the photo's pixels. A second, level look removes the finder's jitter and the head's tilt."""

    def look(frame: Frame) -> np.ndarray:
        return frame.to_photo(network(cut(image, frame, SIZE)[None])[0])

    return look(eye_frame(look(start), WIDTH, DROP))
