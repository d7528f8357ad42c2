"""Several detectors' raw scores to one score. Everything here works on numbers and on arrays alike."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from morphscan.models.calibrated import Scale
from morphscan.models.card import Card, Detector


def scaled(raw: Any, scale: Scale) -> Any:
    """Return direction * (raw - centre) / spread, with log(raw) in place of raw on a logarithmic scale."""
    raw = np.log(np.maximum(raw, 1e-30)) if scale.logarithmic else raw
    return scale.direction * (raw - scale.centre) / scale.spread


def contribution(raw: Any, detector: Detector) -> Any:
    """Return weight * z for the scaled score z, or with a floor, weight * (clip(z, floor, ceiling) - floor)."""
    deviations = scaled(raw, detector.scale)
    if detector.floor is not None:
        deviations = np.clip(deviations, detector.floor, detector.ceiling) - detector.floor
    return detector.weight * deviations


def total(raw: Mapping[str, Any], detectors: Mapping[str, Detector]) -> Any:
    """Return the sum of the detectors' contributions. Each raw score is a number, or an array with one a photo."""
    return sum(contribution(raw[name], detector) for name, detector in detectors.items())


def fuse(raw: Mapping[str, Any], detectors: Mapping[str, Detector], scale: Scale) -> Any:
    """Return the score from 0 to 1: the `total`, put on the model's `scale` and squashed."""
    return squash(scaled(total(raw, detectors), scale))


def photo_deviations(raw: Mapping[str, float], card: Card) -> float:
    """How far a photo stands from genuine ones, in their standard deviations. `squash` makes it a score."""
    return float(scaled(total(raw, card.detectors), card.scale))


def detector_scores(raw: Mapping[str, float], card: Card) -> dict[str, float]:
    """Each detector's own score, from 0 to 1."""
    return {name: float(squash(scaled(raw[name], detector.scale))) for name, detector in card.detectors.items()}


def squash(deviations: Any) -> Any:
    """Return 1/2 + arctan(deviations / 3 - 1) / pi: 0.25 for a typical genuine photo, and 0.5 at three deviations.

    Unlike a sigmoid, it does not round extremes into ties.
    """
    return 0.5 + np.arctan(deviations / 3 - 1) / np.pi
