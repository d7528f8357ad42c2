"""Random chains of degradations. The same seed gives a morph and its parent the same treatment."""

from dataclasses import replace

import numpy as np
from PIL import Image

from morphscan.faces.locate import Portrait
from morphscan.synthesis import degrade
from morphscan.synthesis.masks import face_mask, mix

# The share of photos that get each step. Most stay mild, since heavy damage hides the evidence that a head must learn.
_CHANCES = {
    "beauty": 0.05,
    "tone": 0.85,
    "grey": 0.03,
    "small": 0.15,
    "lines": 0.1,
    "blur": 0.12,
    "sharpen": 0.35,
    "grain": 0.25,
}
# How the photo is finally stored.
_ENDINGS = {"print_scan": 0.12, "jpeg2000": 0.06, "jpeg": 0.57, "lossless": 0.25}
# A sharpened face, softened surroundings, and both. One of them is enough to hide a blend, so both are rarer.
_UNEVEN_SHARES = (0.4, 0.4, 0.2)


def augment(portrait: Portrait, seed: int) -> Portrait:
    """Return the portrait as it might arrive: retouched, lit otherwise, reduced, printed on, sharpened, compressed."""
    rng = np.random.default_rng(seed)
    chosen = {step for step, chance in _CHANCES.items() if rng.random() < chance}
    image = degrade.smooth_skin(portrait, rng.uniform(6, 25)) if "beauty" in chosen else portrait.image
    if "tone" in chosen:
        # From 30% darker to 30% brighter, with a colour cast.
        whites = np.exp(rng.uniform(-0.35, 0.25)) * rng.uniform(0.94, 1.06, 3)
        saturation = 0 if "grey" in chosen else rng.uniform(0.55, 1.2)
        image = degrade.retone(image, np.exp(rng.uniform(-0.3, 0.35)), rng.uniform(-0.06, 0.12), whites, saturation)
    portrait = replace(portrait, image=image)
    if "small" in chosen:
        portrait = portrait.at_most(rng.uniform(50, 75))
    # Lengths below are in the pixels of a passport photo.
    image, unit = portrait.image, portrait.eye_distance / degrade.PASSPORT_EYE_DISTANCE
    if "lines" in chosen:
        image = degrade.security_lines(image, unit, rng)
    if "blur" in chosen:
        image = degrade.blur(image, unit * rng.uniform(0.4, 1.2))
    if "sharpen" in chosen:
        image = degrade.sharpen(image, unit * rng.uniform(0.7, 2.2), rng.uniform(0.2, 1.5))
    if "grain" in chosen:
        image = degrade.grain(image, unit * rng.uniform(1, 6), np.random.default_rng(rng.integers(2**32)))
    return replace(portrait, image=_stored(image, unit, rng))


def unevenly_sharp(portrait: Portrait, seed: int) -> Portrait:
    """Return the portrait with its face sharpened, its surroundings softened, or both.

    A blended face is smoother than the hair and neck around it, and this is how a forger would hide that.
    """
    rng = np.random.default_rng(seed)
    image, unit = portrait.image, portrait.eye_distance / degrade.PASSPORT_EYE_DISTANCE
    sharper = degrade.sharpen(image, unit * rng.uniform(0.7, 2.2), rng.uniform(0.3, 1.5))
    softer = degrade.blur(image, unit * rng.uniform(0.5, 1.5))
    face, surroundings = [(sharper, image), (image, softer), (sharper, softer)][rng.choice(3, p=_UNEVEN_SHARES)]
    mask = face_mask(portrait.points, image.size, rng.uniform(0.85, 1.1), rng.uniform(0.03, 0.12))
    return replace(portrait, image=Image.fromarray(mix(np.asarray(face), np.asarray(surroundings), mask)))


def _stored(image: Image.Image, unit: float, rng: np.random.Generator) -> Image.Image:
    ending = rng.choice(list(_ENDINGS), p=list(_ENDINGS.values()))
    if ending == "print_scan":
        return degrade.print_scan(image, rng)
    if ending == "jpeg2000":
        # A smaller face needs more bytes a pixel to stay usable.
        size = degrade.CHIP_BYTES_PER_PIXEL * image.width * image.height * rng.uniform(1, 2) / min(1, unit)
        return degrade.jpeg2000_within(image, size)
    if ending == "jpeg":
        return degrade.jpeg(image, quality=int(rng.integers(40, 96)))
    return image
