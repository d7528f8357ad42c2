"""Examples for classifiers: a fresh morph beside its parent, or a photo with its given label."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from morphscan.faces.crop import Crop, Frame, cut
from morphscan.faces.locate import Portrait
from morphscan.synthesis.backdrop import before_backdrop
from morphscan.synthesis.masks import blotches, face_mask
from morphscan.synthesis.morphs import METHODS, Method
from morphscan.synthesis.wear import worn
from morphscan.training.portraits import Portraits
from morphscan.training.stream import Example

_MASK = 28


@dataclass(frozen=True)
class FreshMorphs:
    """The two crops of an example differ only in the blend, so nothing else can be learned from them."""

    portraits: Portraits
    partners: list[np.ndarray]
    crop: Crop
    methods: dict[Method, float]

    def __call__(self, item: int, rng: np.random.Generator) -> Example:
        partners = self.partners[item]
        parents = [item, partners[int(len(partners) * rng.random() ** 1.5)]]
        a, b = (self.portraits[parent] for parent in parents)
        if rng.random() < 0.5:
            colour = (rng.uniform(170, 250) + rng.normal(0, 6, 3)).clip(0, 255)
            a, b = (
                before_backdrop(p, self.portraits.silhouette(n), colour) for p, n in zip((a, b), parents, strict=True)
            )
        a = _reframed(a, self.crop.width, rng)
        if rng.random() < 0.5:
            a, b = a.mirrored(), b.mirrored()
        weights = np.array(list(self.methods.values()))
        method = list(self.methods)[rng.choice(len(weights), p=weights / weights.sum())]
        share = rng.uniform(0.35, 0.6)
        morph = METHODS[method](a, b, share, rng)
        # Hiding part of the blend makes the network learn every trace, not only the plainest.
        hiding = rng.random()
        if method == "whole_frame" and hiding < 0.35:
            morph = morph.only(1 - face_mask(morph.portrait.points, a.image.size))
        elif hiding > 0.7:
            morph = morph.only(blotches(a.image.size, rng))
        # The genuine side is always warped too. Otherwise a photo that shows no resampling would be cleared,
        # and a morph that was made large and then reduced shows none.
        a = replace(morph.portrait, image=Image.fromarray(morph.unblended))
        seeds = rng.integers(2**32, size=2)
        if rng.random() < 0.6:
            seeds[1] = seeds[0]
        jitter = rng.normal(0, 1, 4)
        crops = []
        for portrait, seed in zip((a, morph.portrait), seeds, strict=True):
            portrait = worn(portrait, int(seed))
            crops.append(cut(portrait.image, _jittered(self.crop, portrait, jitter), self.crop.size))
        painted = Image.fromarray((255 * morph.mask).astype(np.uint8))
        mask = cut(painted, _jittered(self.crop, morph.portrait, jitter), _MASK) / np.float32(255)
        return {"crops": np.stack(crops), "masks": np.stack([np.zeros_like(mask), mask])}


@dataclass(frozen=True)
class LabelledPhotos:
    """A genuine photo and a morph in every example, however unequal their numbers."""

    genuine: Portraits
    morphs: Portraits
    crop: Crop

    def __call__(self, item: int, rng: np.random.Generator) -> Example:
        crops = []
        for portrait in (self.genuine[item], self.morphs[int(rng.integers(len(self.morphs)))]):
            portrait = portrait.mirrored() if rng.random() < 0.5 else portrait
            crops.append(cut(portrait.image, _jittered(self.crop, portrait, rng.normal(0, 1, 4)), self.crop.size))
        return {"crops": np.stack(crops), "masks": np.array([[[0]], [[1]]], np.float32)}


def _reframed(portrait: Portrait, width: float, rng: np.random.Generator) -> Portrait:
    """Often cut tighter than the crop, so that a repeated edge is no sign of either class."""
    return portrait.trimmed(width * (rng.uniform(0.92, 1.1) if rng.random() < 0.3 else 1.15))


def _jittered(crop: Crop, portrait: Portrait, jitter: np.ndarray) -> Frame:
    frame = crop.frame(portrait.points, portrait.box)
    dx, dy, zoom, turn = jitter * [0.015, 0.015, 0.04, 0.03]
    width, height = frame.width * np.exp(zoom), frame.height * np.exp(zoom)
    return Frame(frame.x + dx * width, frame.y + dy * height, width, height, frame.angle + turn)
