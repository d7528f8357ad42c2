"""Changing a plain backdrop for another, as light as a passport photo's. Ghosting in hair looks different there."""

from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from morphscan.faces.crop import eye_frame
from morphscan.faces.locate import Portrait
from morphscan.synthesis.masks import face_mask
from morphscan.synthesis.warp import spread

# In levels of 255: how far a plain backdrop strays from its smooth fit, and how far a head must.
_PLAIN = 12
_APART = 22


def cutout(portrait: Portrait) -> np.ndarray | None:
    """The person as RGBA, with colours premultiplied; None unless the backdrop is plain enough to key out.

    A rougher mask would leave scraps of backdrop around genuine heads, which look just like a morph's ghosting.
    """
    pixels, unit = np.asarray(portrait.image, np.float32), portrait.eye_distance
    rows, columns = np.indices(pixels.shape[:2])
    x, y = np.moveaxis(eye_frame(portrait.points, 1, 0).to_unit(np.dstack([columns, rows])) - 0.5, -1, 0)
    around = (np.hypot(x / 1.65, (y - 0.1) / 2.2) > 1) & (y < 0.8)
    if min((around & (x < 0)).sum(), (around & (x > 0)).sum()) < 0.3 * unit**2:
        return None
    face = face_mask(portrait.points, portrait.image.size, 0.95, 0.01) > 0.5
    behind = around & (np.linalg.norm(pixels - np.median(pixels[around], axis=0), axis=2) < 3 * _APART)
    # The known backdrop creeps inwards, so that it follows vignettes and soft shadows.
    for _ in range(4):
        backdrop = spread(pixels, cv2.erode(behind.astype(np.uint8), np.ones((5, 5))), 0.22 * unit)
        distance = np.linalg.norm(cv2.GaussianBlur(pixels - backdrop, (0, 0), 0.7), axis=2)
        _, parts = cv2.connectedComponents(((distance < _APART) & ~face).astype(np.uint8), connectivity=4)
        behind = np.isin(parts, parts[around & (parts > 0)])
    if np.mean(distance[around] < _PLAIN) < 0.9:
        return None
    _, parts = cv2.connectedComponents((~behind).astype(np.uint8))
    behind = parts != parts[face][0]
    core = cv2.erode((~behind).astype(np.float32), np.ones((5, 5)))
    # A pixel on the outline is a mixture, and is as opaque as it is far from the backdrop, next to the head beside it.
    nearby = spread(distance, core, 0.04 * unit)
    alpha = np.maximum(core, ((distance - _PLAIN) / np.maximum(nearby - _PLAIN, 3 * _APART)).clip(0, 1))
    alpha = cv2.GaussianBlur(alpha * cv2.dilate((~behind).astype(np.float32), np.ones((3, 3))), (0, 0), 0.6)[..., None]
    person = (pixels - (1 - alpha) * backdrop).clip(0, 255 * alpha)
    return np.dstack([person, 255 * alpha]).round().astype(np.uint8)


def light_colour(rng: np.random.Generator) -> np.ndarray:
    """A backdrop's RGB, from light grey to nearly white, with a faint tint."""
    return (rng.uniform(160, 250) + rng.normal(0, 6, 3)).clip(0, 255)


def before_backdrop(portrait: Portrait, person: np.ndarray, colour: np.ndarray) -> Portrait:
    """`person` is the portrait's `cutout`."""
    behind = cv2.transform(255 - person[..., 3], colour[:, None] / 255)
    return replace(portrait, image=Image.fromarray(cv2.add(cv2.cvtColor(person, cv2.COLOR_RGBA2RGB), behind)))
