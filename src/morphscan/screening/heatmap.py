"""Where on the face the evidence lies."""

from collections.abc import Mapping

import cv2
import numpy as np

from morphscan.faces.crop import Crop
from morphscan.models.card import Card
from morphscan.models.kinds import REGIONS, Spec
from morphscan.models.model import Evidence
from morphscan.screening.fusion import contribution, scaled, squash

SIZE = 64
# In the map's own cells. It hides the blocks of a coarse map, and the noise of a fine one.
_BLUR = 1.5


def heatmap(evidence: Mapping[str, Evidence], card: Card) -> np.ndarray:
    """Return SIZE x SIZE scores over the card's crop: what the photo would get if all of it were like each place."""
    summed = np.zeros((SIZE, SIZE), np.float32)
    for name, (raw, local) in evidence.items():
        detector = card.detectors[name]
        left, top, right, bottom = (round(edge * SIZE) for edge in _place(detector.spec, card.crop))
        local = cv2.resize(local, (right - left, bottom - top), interpolation=cv2.INTER_AREA)
        local = contribution(cv2.GaussianBlur(local, (0, 0), _BLUR), detector)
        if detector.floor is not None:
            # Such a detector shows only as much as it really added to the score.
            local *= contribution(raw, detector) / max(float(local.mean()), 1e-9)
        shift = np.array([[1, 0, left], [0, 1, top]], np.float32)
        summed += cv2.warpAffine(local.astype(np.float32), shift, (SIZE, SIZE))
    return squash(scaled(summed, card.scale)).astype(np.float32)


def _place(spec: Spec, model_crop: Crop) -> tuple[float, float, float, float]:
    """The left, top, right and bottom of a detector's map, as shares of the model's crop."""
    corners = np.reshape(REGIONS[spec.region], (2, 2))
    if spec.crop:
        corners = model_crop.from_eyes(spec.crop.to_eyes(corners))
    left, top, right, bottom = corners.ravel().tolist()
    return left, top, right, bottom
