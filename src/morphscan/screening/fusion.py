"""Several detectors' raw scores to one score. Everything here works on numbers and on arrays alike."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from morphscan.models.calibrated import Scale
from morphscan.models.card import Card, Detector


def scaled(raw: Any, scale: Scale) -> Any:
    raw = np.log(np.maximum(raw, 1e-30)) if scale.logarithmic else raw
    return scale.direction * (raw - scale.centre) / scale.spread


def contribution(raw: Any, detector: Detector) -> Any:
    deviations = scaled(raw, detector.scale)
    if detector.floor is not None:
        deviations = np.clip(deviations, detector.floor, detector.ceiling) - detector.floor
    return detector.weight * deviations


def total(raw: Mapping[str, Any], detectors: Mapping[str, Detector]) -> Any:
    return sum(contribution(raw[name], detector) for name, detector in detectors.items())


def fuse(raw: Mapping[str, Any], detectors: Mapping[str, Detector], scale: Scale) -> Any:
    return squash(scaled(total(raw, detectors), scale))


def photo_deviations(raw: Mapping[str, float], card: Card) -> float:
    """How far a photo stands from genuine ones, in their standard deviations. `squash` makes it a score."""
    return float(scaled(total(raw, card.detectors), card.scale))


def detector_scores(raw: Mapping[str, float], card: Card) -> dict[str, float]:
    """Each detector's own score, from 0 to 1."""
    return {name: float(squash(scaled(raw[name], detector.scale))) for name, detector in card.detectors.items()}


def squash(deviations: Any) -> Any:
    """Into 0 to 1, a typical genuine photo at 0.25. Unlike a sigmoid, it does not round extremes into ties."""
    return 0.5 + np.arctan(deviations / 3 - 1) / np.pi
