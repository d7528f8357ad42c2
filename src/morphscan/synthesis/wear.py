"""Random chains of degradations. The same seed gives a morph and its parent the same treatment."""

from dataclasses import replace

import numpy as np

from morphscan.faces.locate import Portrait
from morphscan.synthesis import degrade


def worn(portrait: Portrait, seed: int) -> Portrait:
    rng = np.random.default_rng(seed)
    image = degrade.smooth_skin(portrait, rng.uniform(6, 25)) if rng.random() < 0.05 else portrait.image
    if rng.random() < 0.85:
        whites = rng.uniform(0.78, 1.08) * rng.uniform(0.94, 1.06, 3)
        saturation = 0 if rng.random() < 0.03 else rng.uniform(0.55, 1.2)
        image = degrade.retone(image, np.exp(rng.uniform(-0.3, 0.35)), rng.uniform(-0.04, 0.12), whites, saturation)
    portrait = replace(portrait, image=image)
    if rng.random() < 0.15:
        portrait = portrait.scaled(min(portrait.eye_distance, rng.uniform(50, 75)))
    image, unit = portrait.image, portrait.eye_distance / degrade.PASSPORT_EYE_DISTANCE
    if rng.random() < 0.12:
        image = degrade.blur(image, unit * rng.uniform(0.4, 1.2))
    if rng.random() < 0.35:
        image = degrade.sharpen(image, unit * rng.uniform(0.7, 2.2), rng.uniform(0.2, 1.5))
    if rng.random() < 0.25:
        image = degrade.grain(image, unit * rng.uniform(1, 6), np.random.default_rng(rng.integers(2**32)))
    # A smaller face needs more bytes a pixel to stay usable.
    size = degrade.CHIP_BYTES_PER_PIXEL * image.width * image.height * rng.uniform(1.0, 2.0) / min(1, unit)
    ending = rng.random()
    if ending < 0.1:
        image = degrade.print_scan(image, rng)
    elif ending < 0.2:
        image = degrade.jpeg2000_within(image, size)
    elif ending < 0.3:
        image = degrade.jpeg_within(image, size)
    elif ending < 0.7:
        image = degrade.jpeg(image, quality=int(rng.integers(50, 96)))
    return replace(portrait, image=image)
