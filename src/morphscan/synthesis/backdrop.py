"""Putting a portrait before a plain backdrop, as passport photos are. Ghosts in hair look different there."""

from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from morphscan.faces.crop import eye_frame
from morphscan.faces.locate import Portrait
from morphscan.faces.points import OUTLINE
from morphscan.photos.resize import rescale
from morphscan.synthesis.masks import mix

_EYE_DISTANCE = 36


def silhouette(portrait: Portrait) -> np.ndarray:
    """A small, rough mask of head and shoulders. Its faults fall on genuine photos and morphs alike."""
    factor = _EYE_DISTANCE / portrait.eye_distance
    pixels, points = np.asarray(rescale(portrait.image, factor)), portrait.points * factor
    rows, columns = np.indices(pixels.shape[:2])
    x, y = np.moveaxis(eye_frame(points, 1, 0).to_unit(np.dstack([columns, rows])) - 0.5, -1, 0)
    head = np.hypot(x / 1.3, (y - 0.1) / 1.85)
    labels = np.full(pixels.shape[:2], cv2.GC_PR_BGD, np.uint8)
    labels[(head > 1.4) & (y < 1)] = cv2.GC_BGD
    labels[(head < 1) | (y > 1.2 + 0.5 * np.abs(x))] = cv2.GC_PR_FGD
    labels[0, 0] = cv2.GC_BGD
    cv2.fillPoly(labels, [points[OUTLINE].astype(np.int32)], (cv2.GC_FGD,))
    cv2.setRNGSeed(0)
    cv2.grabCut(pixels, labels, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_MASK)
    return np.isin(labels, (cv2.GC_FGD, cv2.GC_PR_FGD)).astype(np.uint8) * 255


def before_backdrop(portrait: Portrait, outline: np.ndarray, colour: np.ndarray) -> Portrait:
    soft = cv2.resize(cv2.GaussianBlur(outline.astype(np.float32) / 255, (0, 0), 0.9), portrait.image.size)
    backdrop = np.asarray(Image.new("RGB", portrait.image.size, tuple(colour.astype(int).tolist())))
    pixels = mix(np.asarray(portrait.image), backdrop, (4 * soft - 2).clip(0, 1))
    return replace(portrait, image=Image.fromarray(pixels))
