"""Where the evidence lies, and a picture of it."""

from collections.abc import Mapping

import cv2
import numpy as np
from PIL import Image

from morphscan.faces.crop import Frame
from morphscan.models.card import REGIONS, Card
from morphscan.models.model import Evidence
from morphscan.photos.resize import resize
from morphscan.screening.fusion import contribution, scaled, squash

SIZE = 64
_LONGEST_SIDE = 1024


def heatmap(evidence: Mapping[str, Evidence], card: Card) -> np.ndarray:
    """The score that the photo would get if all of it were like each place."""
    summed = np.zeros((SIZE, SIZE), np.float32)
    for name, (raw, local) in evidence.items():
        detector = card.detectors[name]
        left, top, right, bottom = (round(edge * SIZE) for edge in REGIONS[detector.spec.region])
        local = cv2.resize(local, (right - left, bottom - top), interpolation=cv2.INTER_AREA)
        local = contribution(cv2.GaussianBlur(local, (0, 0), 1.5), detector)
        if detector.floor is not None:
            # Such a detector shows only as much as it really added to the score.
            local *= contribution(raw, detector) / max(float(local.mean()), 1e-9)
        summed[top:bottom, left:right] += local
    return squash(scaled(summed, card.scale)).astype(np.float32)


def preview(image: Image.Image) -> Image.Image:
    return resize(image, _preview_size(image.size))


def layer(heat: np.ndarray, frame: Frame, photo_size: tuple[int, int], threshold: float) -> Image.Image:
    """A transparent picture to lay over `preview`: clear well below `threshold`, then yellow, then red."""
    size = _preview_size(photo_size)
    matrix = frame.matrix * size[0] / photo_size[0] / [SIZE, SIZE, 1]
    matrix[:, 2] += matrix[:, :2].sum(axis=1) / 2 - 0.5
    placed = cv2.warpAffine(heat, matrix, size, flags=cv2.INTER_LINEAR)
    stops = [0.8 * threshold, threshold, (1 + threshold) / 2]
    channels = [(255, 255, 215), (235, 170, 0), (60, 0, 40), (0, 110, 170)]
    return Image.fromarray(np.dstack([np.interp(placed, stops, values) for values in channels]).astype(np.uint8))


def overlay(image: Image.Image, heat: np.ndarray, frame: Frame, threshold: float) -> Image.Image:
    colours = layer(heat, frame, image.size, threshold)
    return Image.composite(colours.convert("RGB"), preview(image), colours)


def _preview_size(size: tuple[int, int]) -> tuple[int, int]:
    factor = min(1, _LONGEST_SIDE / max(size))
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))
