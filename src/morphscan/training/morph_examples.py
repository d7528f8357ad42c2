"""Examples for classifiers: a fresh morph beside its parent, or a photo with its given label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from PIL import Image

from morphscan.faces.crop import Crop, Frame, cut
from morphscan.faces.locate import Portrait
from morphscan.synthesis.augment import augment, unevenly_sharp
from morphscan.synthesis.masks import blotches, face_mask
from morphscan.synthesis.morphs import METHODS, Method, Morph
from morphscan.training.portraits import Portraits, parents
from morphscan.training.redrawn import load_redrawn
from morphscan.training.stream import Example

GENERATED = ("generated", "redrawn")
MAP_SIZE = 32
# Which of the `target_maps` shows ghosting.
GHOSTING_MAP = 1
# Changes from the parent, in levels of 255: the least that survives a JPEG, and one that anybody would see.
_FAINTEST_CHANGE, _PLAIN_GHOSTING = 2, 25
# Most pairs differ only in the blend. The rest teach that a difference in treatment is no evidence.
_AUGMENTED_ALIKE = 0.7


@dataclass(frozen=True)
class FreshMorphs:
    """The two crops of an example differ only in the blend, so nothing else can be learned from them.

    `redrawn` names cached morphs: a generator is too slow to run for every example.
    """

    portraits: Portraits
    partners: list[np.ndarray]
    crop: Crop
    methods: dict[Method, float]
    redrawn: Sequence[str] = ()

    def __call__(self, item: int, rng: np.random.Generator) -> Example:
        return morph_example(*self._morph(item, rng), self.crop, rng)

    def _morph(self, item: int, rng: np.random.Generator) -> tuple[Method, Morph]:
        a, b, plain = parents(self.portraits, item, self.partners[item], rng)
        # Before busy backgrounds, a whole frame's ghosting is too plain to teach much.
        weights = np.array([w * (2 if plain else 0.5) if m == "whole_frame" else w for m, w in self.methods.items()])
        method = list(self.methods)[rng.choice(len(weights), p=weights / weights.sum())]
        if method == "redrawn":
            return method, load_redrawn(self.portraits.cache, rng.choice(self.redrawn), rng)
        a = _reframed(a, self.crop, rng)
        if rng.random() < 0.5:
            a, b = a.mirrored(), b.mirrored()
        morph = METHODS[method](a, b, rng.uniform(0.38, 0.6), rng)
        # Hiding part of the blend makes a network learn every artefact, not only the plainest.
        if method == "whole_frame" and rng.random() < 0.5:
            morph = morph.only(1 - face_mask(morph.portrait.points, a.image.size, rng.uniform(1, 1.15)))
        elif rng.random() < 0.15:
            morph = morph.only(blotches(a.image.size, rng))
        return method, morph


def morph_example(method: Method, morph: Morph, crop: Crop, rng: np.random.Generator, uneven: bool = False) -> Example:
    """Return the augmented `crops` of a parent and its morph, their `masks` of the blend, and the `target_maps`.

    With `uneven`, both faces are first made sharper than their surroundings.
    """
    # The genuine side is always warped too. Otherwise a photo that shows no resampling would be cleared,
    # and a morph that was made large and then reduced shows none.
    parent = replace(morph.portrait, image=Image.fromarray(morph.unblended))
    seeds = rng.integers(2**32, size=2)
    if rng.random() < _AUGMENTED_ALIKE:
        seeds[1] = seeds[0]
    jitter = rng.normal(0, 1, 4)
    crops = []
    for portrait, seed in zip((parent, morph.portrait), seeds, strict=True):
        if uneven:
            # Another seed, so that this step's draws do not repeat those of `augment`.
            portrait = unevenly_sharp(portrait, int(seed) + 1)
        portrait = augment(portrait, int(seed))
        crops.append(cut(portrait.image, _jittered(crop, portrait, jitter), crop.size))
    frame = _jittered(crop, morph.portrait, jitter)
    changed = cv2.cvtColor(cv2.absdiff(np.asarray(morph.portrait.image), morph.unblended), cv2.COLOR_RGB2GRAY)
    change = cut(Image.fromarray(changed), frame, MAP_SIZE).astype(np.float32)
    blended = cut(Image.fromarray((255 * morph.mask).astype(np.uint8)), frame, MAP_SIZE) / np.float32(255)
    return {
        "crops": np.stack(crops),
        "masks": np.stack([np.zeros_like(blended), blended]),
        "target_maps": target_maps(method, blended, change),
    }


def target_maps(method: Method, blended: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Return where a morph shows averaged skin, ghosting and generator artefacts. `change` is in levels of 255."""
    touched, nowhere = blended * (change / _FAINTEST_CHANGE).clip(0, 1), np.zeros_like(blended)
    if method in GENERATED:
        return np.stack([nowhere, nowhere, touched])
    ghosting = touched * (change / _PLAIN_GHOSTING).clip(0, 1) ** 2 if method == "whole_frame" else nowhere
    return np.stack([touched, ghosting, nowhere])


@dataclass(frozen=True)
class LabelledPhotos:
    """A genuine photo and a morph in every example, however unequal their numbers."""

    genuine: Portraits
    morphs: Portraits
    crop: Crop
    augmented: bool = False

    def __call__(self, item: int, rng: np.random.Generator) -> Example:
        crops = []
        for portrait in (self.genuine[item], self.morphs[int(rng.integers(len(self.morphs)))]):
            portrait = portrait.mirrored() if rng.random() < 0.5 else portrait
            if self.augmented:
                portrait = augment(portrait, int(rng.integers(2**32)))
            crops.append(cut(portrait.image, _jittered(self.crop, portrait, rng.normal(0, 1, 4)), self.crop.size))
        return {"crops": np.stack(crops), "masks": np.array([[[0]], [[1]]], np.float32)}


def _reframed(portrait: Portrait, crop: Crop, rng: np.random.Generator) -> Portrait:
    """Often cut tighter than the crop, so that a repeated edge is no sign of either class."""
    frame = crop.frame(portrait.points, portrait.box)
    reach = (
        frame.width / 2 * (rng.uniform([[0.8, 0.7], [0.8, 1]], 1.1) if rng.random() < 0.35 else np.full((2, 2), 1.1))
    )
    return portrait.within([frame.x, frame.y] - reach[0], [frame.x, frame.y] + reach[1])


def _jittered(crop: Crop, portrait: Portrait, jitter: np.ndarray) -> Frame:
    frame = crop.frame(portrait.points, portrait.box)
    dx, dy, zoom, turn = jitter * [0.015, 0.015, 0.04, 0.03]
    width, height = frame.width * np.exp(zoom), frame.height * np.exp(zoom)
    return Frame(frame.x + dx * width, frame.y + dy * height, width, height, frame.angle + turn)
