"""What a forger does to a finished morph, to hide that its skin was averaged."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
from PIL import Image

from morphscan.faces.locate import Portrait
from morphscan.synthesis import degrade

Trick = Literal["sharpened", "brightened", "grain", "print_scan"]

# Each takes a picture, its eye distance as a share of a passport photo's, and a source of chance.
_TRICKS: dict[Trick, Callable[[Image.Image, float, np.random.Generator], Image.Image]] = {
    "sharpened": lambda image, unit, rng: degrade.sharpen(image, unit * rng.uniform(1, 2), rng.uniform(0.6, 1.4)),
    "brightened": lambda image, _, rng: degrade.retone(image, 1, 0, np.full(3, rng.uniform(1.1, 1.3)), 1),
    "grain": lambda image, unit, rng: degrade.grain(image, unit * rng.uniform(2, 6), rng),
    "print_scan": lambda image, _, rng: degrade.print_scan(image, rng),
}


def play(trick: Trick, morph: Portrait, rng: np.random.Generator) -> Portrait:
    """Return the morph after the trick, at a strength drawn from `rng`."""
    return replace(morph, image=_TRICKS[trick](morph.image, morph.eye_distance / degrade.PASSPORT_EYE_DISTANCE, rng))
