"""Examples for the landmark network: loosely framed crops, as a face finder would give them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from morphscan.faces.crop import Frame, cut, eye_frame
from morphscan.faces.landmarks import DROP, SIZE, WIDTH
from morphscan.faces.points import MIRRORED
from morphscan.photos.decode import decode
from morphscan.training.stream import Example


@dataclass(frozen=True)
class LandmarkExamples:
    paths: Sequence[str]
    points: np.ndarray

    def __call__(self, item: int, rng: np.random.Generator) -> Example:
        level = eye_frame(self.points[item], WIDTH, DROP)
        # The first look at a face is loose and the second is nearly exact.
        loose = rng.choice([0.3, 1.0])
        dx, dy, zoom, turn = loose * rng.uniform(-1, 1, 4) * [0.12, 0.12, 0.3, 0.6]
        side = level.width * np.exp(zoom)
        stretch = np.exp(rng.uniform(-0.08, 0.08))
        frame = Frame(level.x + dx * side, level.y + dy * side, side * stretch, side / stretch, level.angle + turn)
        crop, points = cut(decode(self.paths[item])[0], frame, SIZE), frame.to_unit(self.points[item])
        if rng.random() < 0.5:
            crop, points = crop[:, ::-1], points[MIRRORED] * [-1, 1] + [1, 0]
        tones = (crop / np.float32(255)) ** np.float32(np.exp(rng.uniform(-0.5, 0.6)))
        grey = tones.mean(axis=2, keepdims=True)
        tones = grey + (tones - grey) * (0 if rng.random() < 0.1 else rng.uniform(0.5, 1.3))
        tones = tones * rng.uniform(0.9, 1.1, 3) * rng.uniform(0.6, 1.15) + rng.uniform(-0.05, 0.15)
        if rng.random() < 0.2:
            tones = cv2.GaussianBlur(tones, (0, 0), rng.uniform(0.4, 1.3))
        return {"crop": (tones.clip(0, 1) * 255).astype(np.uint8), "points": points.astype(np.float32)}
