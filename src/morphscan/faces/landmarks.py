"""Placing landmarks with a trained network."""

from collections.abc import Callable

import numpy as np
from PIL import Image

from morphscan.faces.crop import Frame, cut, eye_frame, rough_cut

# What the network sees: its side in pixels; then its width and its centre's drop below the eyes, in eye distances.
SIZE, WIDTH, DROP = 128, 3.2, 0.4

# A batch of crops to their points in the unit square.
LandmarkNetwork = Callable[[np.ndarray], np.ndarray]


def place_landmarks(network: LandmarkNetwork, image: Image.Image, start: Frame, quick: bool) -> np.ndarray:
    """Points in the photo's pixels. A second, level look removes the finder's jitter and the head's tilt."""
    cutter = rough_cut if quick else cut

    def look(frame: Frame) -> np.ndarray:
        return frame.to_photo(network(cutter(image, frame, SIZE)[None])[0])

    return look(eye_frame(look(start), WIDTH, DROP))
