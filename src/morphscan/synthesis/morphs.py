"""Ways to make one face of two. Each keeps the first photo's frame, and draws its details from `rng`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np
from PIL import Image

from morphscan.faces.crop import Crop, cut
from morphscan.faces.locate import Portrait
from morphscan.faces.points import EYES
from morphscan.synthesis.masks import face_mask, features_mask, guided_filter, mix
from morphscan.synthesis.warp import follow_flow, remap, similarity, source_map, spread, transform, wide_blur

Rng = np.random.Generator
Method = Literal[
    "whole_frame",
    "spliced",
    "relit",
    "seamless",
    "retouched",
    "poisson",
    "skin_only",
    "self_blend",
    "generated",
    "redrawn",
]


@dataclass(frozen=True)
class Morph:
    """`mask` is 1 where the two faces were blended. `unblended` is the first face alone, in the morph's shape."""

    portrait: Portrait
    mask: np.ndarray
    unblended: np.ndarray

    def only(self, where: np.ndarray) -> "Morph":
        """Blended only where `where` is 1 as well."""
        pixels = mix(np.asarray(self.portrait.image), self.unblended, where)
        return Morph(replace(self.portrait, image=Image.fromarray(pixels)), self.mask * where, self.unblended)


Maker = Callable[[Portrait, Portrait, float, Rng], Morph]


@dataclass(frozen=True)
class _Pair:
    """Both faces, warped to one shape."""

    first: np.ndarray
    second: np.ndarray
    points: np.ndarray
    parent: Portrait

    def blend(self, share: float) -> np.ndarray:
        return cv2.addWeighted(self.first, 1 - share, self.second, share, 0)

    def morph(self, pixels: np.ndarray, mask: np.ndarray | None = None) -> Morph:
        whole = np.ones(pixels.shape[:2], np.float32)
        return Morph(
            Portrait(Image.fromarray(pixels), self.points, self.parent.box),
            whole if mask is None else mask,
            self.first,
        )


def whole_frame(a: Portrait, b: Portrait, share: float, rng: Rng) -> Morph:
    """Everything is blended, which leaves ghosting in hair and ears."""
    pair = _align(a, b, share, rng, flow=rng.random() < 0.35)
    if rng.random() < 0.5:
        return pair.morph(pair.blend(share))
    # Passport photos share a plain background, so only the head shows that they were blended.
    mask = face_mask(pair.points, a.image.size, rng.uniform(1.15, 1.6), 0.12)
    return pair.morph(mix(pair.blend(share), pair.first, mask), mask)


def spliced(a: Portrait, b: Portrait, share: float, rng: Rng) -> Morph:
    """The blended face, set into the first photo."""
    pair = _align(a, b, share, rng)
    return _splice(pair, pair.blend(share), rng)


def relit(a: Portrait, b: Portrait, share: float, rng: Rng) -> Morph:
    """As `spliced`, with the second face put under the first one's light, as if both came from one studio."""
    pair = _align(a, b, share, rng, flow=rng.random() < 0.5)
    return _relit(pair, share, rng)


def skin_only(a: Portrait, b: Portrait, share: float, rng: Rng) -> Morph:
    """As `relit`, but the eyes, nostrils and lips stay the first face's, as where a forger has retouched them."""
    morph = _relit(_align(a, b, share, rng, flow=True), share, rng)
    return morph.only(1 - features_mask(morph.portrait.points, a.image.size))


def seamless(a: Portrait, b: Portrait, share: float, rng: Rng) -> Morph:
    """As `spliced`, with edges aligned by optical flow and the texture that averaging costs restored."""
    pair = _align(a, b, share, rng, flow=True)
    blend = pair.blend(share)
    gain = (np.hypot(share, 1 - share) ** -1 - 1) * rng.random()
    soft = cv2.GaussianBlur(blend, (0, 0), a.eye_distance * rng.uniform(0.01, 0.04))
    return _splice(pair, cv2.addWeighted(blend, 1 + gain, soft, -gain, 0), rng)


def retouched(a: Portrait, b: Portrait, share: float, rng: Rng) -> Morph:
    """A careful forger's morph: wherever the two faces disagree enough to leave ghosting, the first one wins."""
    pair = _align(a, b, share, rng, flow=True)
    mask = face_mask(pair.points, a.image.size, rng.uniform(0.85, 1.25), 0.06)
    return pair.morph(mix(_without_ghosting(pair, share, rng), pair.first, mask), mask)


def poisson(a: Portrait, b: Portrait, share: float, rng: Rng) -> Morph:
    """The blended face, cloned into the first photo by its gradients."""
    pair = _align(a, b, share, rng)
    inside = (face_mask(pair.points, a.image.size, 0.9, 0.01) > 0.5).astype(np.uint8)
    inside[[0, 1, -2, -1]] = inside[:, [0, 1, -2, -1]] = 0
    x, y, width, height = cv2.boundingRect(inside)
    centre = (x + width // 2, y + height // 2)
    cloned = cv2.seamlessClone(pair.blend(share), pair.first, 255 * inside, centre, cv2.NORMAL_CLONE)
    mask = inside.astype(np.float32)
    return pair.morph(mix(cloned, pair.first, mask), mask)


def self_blend(a: Portrait, _b: Portrait, share: float, rng: Rng) -> Morph:
    """The first face blended with its own mirror image or zoomed copy: a morph's artefacts, with one person."""
    if rng.random() < 0.7:
        pair = _align(a, a.mirrored(), share, rng, flow=rng.random() < 0.5)
    else:
        centre = a.points.mean(axis=0)
        zoomed = centre + (a.points - centre) * (1 + rng.choice([-1, 1], 2) * rng.uniform(0.02, 0.05, 2))
        pair = _Pair(_reshaped(a, a.points + 0.3), _reshaped(a, zoomed), a.points, a)
    return _splice(pair, pair.blend(share), rng)


def generated(a: Portrait, b: Portrait, share: float, rng: Rng) -> Morph:
    """The look of a face generator: clean edges with no ghosting, even skin and hair, and invented grain."""
    pair = _align(a, b, share, rng, flow=True)
    pixels = _without_ghosting(pair, share * rng.random(), rng)
    # A generator keeps each face's edges, and fills everything between them evenly.
    smooth = guided_filter(pixels, round(a.eye_distance * rng.uniform(0.025, 0.07)), rng.uniform(4, 13))
    mask = face_mask(pair.points, a.image.size, rng.uniform(1.1, 1.8))
    gain = rng.uniform(0, 0.7)
    crisp = cv2.addWeighted(smooth, 1 + gain, cv2.GaussianBlur(smooth, (0, 0), a.eye_distance / 50), -gain, 0)
    grain = cv2.GaussianBlur(rng.standard_normal(pixels.shape[:2], np.float32), (0, 0), rng.uniform(0.5, 1.0))
    textured = (crisp + (rng.uniform(0, 5) * grain)[..., None]).clip(0, 255).astype(np.uint8)
    return pair.morph(mix(textured, pair.first, mask), mask)


def redrawn(redraw: Callable[[np.ndarray], np.ndarray], crop: Crop) -> Maker:
    """A method that cuts `crop` from a `relit` morph, and has a generator draw every pixel of it anew."""

    def method(a: Portrait, b: Portrait, share: float, rng: Rng) -> Morph:
        morph = relit(a, b, share, rng)
        frame = crop.frame(morph.portrait.points, morph.portrait.box)
        points = frame.to_unit(morph.portrait.points) * crop.size
        left, top, right, bottom = (frame.to_unit(np.reshape(a.box, (2, 2))) * crop.size).ravel().tolist()
        drawn = Portrait(Image.fromarray(redraw(morph.portrait.crop(crop))), points, (left, top, right, bottom))
        unblended = cut(Image.fromarray(morph.unblended), frame, crop.size)
        return Morph(drawn, np.ones(unblended.shape[:2], np.float32), unblended)

    return method


# The methods that need no generator.
METHODS: dict[Method, Maker] = {
    "whole_frame": whole_frame,
    "spliced": spliced,
    "relit": relit,
    "seamless": seamless,
    "retouched": retouched,
    "poisson": poisson,
    "skin_only": skin_only,
    "self_blend": self_blend,
    "generated": generated,
}


def _reshaped(portrait: Portrait, points: np.ndarray, smooth: bool = False) -> np.ndarray:
    """One face warped to another shape, with nothing blended."""
    return remap(np.asarray(portrait.image), source_map(portrait.points, points, portrait.image.size), smooth)


def _shape_between(a: Portrait, b: Portrait, share: float) -> np.ndarray:
    return (1 - share) * a.points + share * transform(b.points, *similarity(b.points, a.points))


def _align(a: Portrait, b: Portrait, share: float, rng: Rng, flow: bool = False) -> _Pair:
    if b.eye_distance > 1.25 * a.eye_distance:
        b = b.scaled(a.eye_distance)
    points = _shape_between(a, b, share)
    # Morphing tools differ in how they interpolate, and in how well they place their landmarks.
    smooth = rng.random() < 0.3
    slips = rng.normal(0, a.eye_distance * rng.uniform(0, 0.012), b.points.shape)
    first = _reshaped(a, points, smooth)
    where = source_map(b.points + slips, points, a.image.size, similarity(a.points[EYES], b.points[EYES]))
    second = remap(np.asarray(b.image), where, smooth)
    if flow:
        second = remap(np.asarray(b.image), follow_flow(where, second, first, a.eye_distance), smooth)
    return _Pair(first, second, points, a)


def _without_ghosting(pair: _Pair, share: float, rng: Rng) -> np.ndarray:
    unit = pair.parent.eye_distance
    difference = cv2.subtract(pair.second, pair.first, dtype=cv2.CV_32F)
    # Broad differences are lighting, which the photos of a good pair would share.
    difference -= wide_blur(difference, unit * rng.uniform(0.06, 0.25))
    clash = wide_blur(np.square(cv2.cvtColor(difference, cv2.COLOR_RGB2GRAY)), unit * 0.04)
    weight = share / (1 + np.square(clash / np.float32(rng.uniform(10, 30) ** 2)))
    return cv2.add(pair.first, difference * cv2.merge([weight.astype(np.float32)] * 3), dtype=cv2.CV_8U)


def _relit(pair: _Pair, share: float, rng: Rng) -> Morph:
    mask = face_mask(pair.points, pair.parent.image.size, rng.uniform(0.85, 1.05))
    difference = cv2.subtract(pair.first, pair.second, dtype=cv2.CV_32F)
    light = spread(difference, mask, pair.parent.eye_distance * rng.uniform(0.12, 0.3))
    pair = replace(pair, second=cv2.add(pair.second, light, dtype=cv2.CV_8U))
    return pair.morph(mix(pair.blend(share), pair.first, mask), mask)


def _splice(pair: _Pair, face: np.ndarray, rng: Rng) -> Morph:
    mask = face_mask(pair.points, pair.parent.image.size, rng.uniform(0.78, 1.0, 2), rng.uniform(0.02, 0.1))
    if rng.random() < 0.85:
        # Take the broad tones from the first photo, so that no seam gives the morph away.
        difference = cv2.subtract(pair.first, face, dtype=cv2.CV_32F)
        tones = wide_blur(difference, pair.parent.eye_distance * rng.uniform(0.15, 0.5))
        face = cv2.add(face, tones, dtype=cv2.CV_8U)
    return pair.morph(mix(face, pair.first, mask), mask)
