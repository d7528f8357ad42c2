"""The one result shape, for the library, the command line and the service."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

import numpy as np

from morphscan.errors import Reason
from morphscan.faces.crop import Frame

Decision = Literal["bona_fide", "review", "morph", "not_assessed"]


@dataclass(frozen=True)
class Result:
    """`heatmap` runs from 0 to 1 over the face crop, and `frame` is that crop's place on the upright photo."""

    path: str | None
    decision: Decision
    reason: Reason | None
    message: str | None
    score: float | None
    thresholds: dict[str, float]
    detectors: dict[str, float]
    face: dict[str, Any] | None
    model: dict[str, str]
    heatmap: np.ndarray | None = field(default=None, repr=False, compare=False)
    frame: Frame | None = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """What `check --json` prints: everything but the heat map."""
        return {item.name: getattr(self, item.name) for item in fields(self) if item.compare}


def decide(score: float, thresholds: dict[str, float]) -> Decision:
    return "morph" if score >= thresholds["morph"] else "review" if score >= thresholds["review"] else "bona_fide"
