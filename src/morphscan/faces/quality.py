"""Refusing a face that cannot be judged: too dark, washed out, blue, or turned aside.

The limits were set on the calibration portraits. `benchmarks/quality.py` prints the figures that their reasons quote.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from morphscan.errors import NotAssessed
from morphscan.faces.crop import eye_frame, rough_cut
from morphscan.faces.locate import Portrait
from morphscan.faces.points import MESH_NUMBERS


def _landmarks(*mesh_numbers: int) -> list[int]:
    return [MESH_NUMBERS.index(number) for number in mesh_numbers]


_LEFT_EDGE = _landmarks(162, 234, 132)
_RIGHT_EDGE = _landmarks(389, 454, 361)
_NOSE_RIDGE = _landmarks(168, 195, 4)
_BROWS_AND_MOUTH = _landmarks(70, 105, 334, 300, 61, 17, 291)
_JAW_CORNERS = _landmarks(132, 361)
_NOSE_WINGS = _landmarks(129, 358)

# Tones are read in a small copy of the face, in which the whites of the eyes still fill a few dozen pixels.
# Its side in pixels; then its width and its centre's drop below the eyes, in eye distances.
_SIZE, _WIDTH, _DROP = 64, 2.0, 0.45
# The pupils and nostrils fill more than the darkest 1%, and the eyes' whites more than the brightest 0.5%.
_SHADOW_PERCENTILE, _HIGHLIGHT_PERCENTILE = 1, 99.5
# From this grey level up, skin shows no texture. It is below 255 because JPEG's errors scatter pure white.
_WHITE = 245


@dataclass(frozen=True)
class Quality:
    """What is measured on a face. Tones are grey levels from 0 to 255."""

    highlights: float
    """The brightest places: the whites of the eyes, teeth and shine. Any skin has them when it is well exposed."""
    shadows: float
    """The darkest places: pupils, lashes and nostrils."""
    white_share: float
    """The share of the face that is burnt out to white."""
    blueness: float
    """The median of (blue - red) / (blue + red): negative for any skin, and 0 in a grey photo."""
    turn: float
    """Where the nose lies between the face's edges: 0 in the middle, and 1 on an edge."""

    @property
    def contrast(self) -> float:
        """The grey levels from the shadows to the highlights."""
        return self.highlights - self.shadows


@dataclass(frozen=True)
class Limits:
    """The worst `Quality` that is accepted."""

    min_highlights: float
    max_shadows: float
    min_contrast: float
    max_white_share: float
    max_blueness: float
    max_turn: float


PHOTO_LIMITS = Limits(
    # The dimmest calibration face has about 125, or 100 if darkened by 0.8. The rest is room for darker skin.
    min_highlights=75,
    # The palest has about 100, or 120 if brightened by 1.2.
    max_shadows=140,
    # The flattest has about 90, or 70 if darkened by 0.8 or printed and scanned.
    min_contrast=55,
    # Brightening by 1.2 burns out up to half of the brightest faces.
    max_white_share=0.5,
    # A grey photo has 0, and 0.05 with a tenth more blue than red. Swapped skin nearly always has more.
    max_blueness=0.05,
    # The far cheek is then a quarter as wide as the near one. Official studio portraits stay just below it.
    max_turn=0.6,
)

# A face matcher needs less than the detectors do. At these limits of tone and colour, the fault alone moves dlib's
# descriptor by about 0.2 to 0.3, which is a third or more of the distance at which two photos stop matching.
REFERENCE_LIMITS = Limits(
    min_highlights=40,
    max_shadows=190,
    min_contrast=30,
    # Burning out moves the descriptor fastest, so there is little to give.
    max_white_share=0.6,
    # Room for a counter camera's white balance.
    max_blueness=0.08,
    # The nose hides the far cheek.
    max_turn=1.0,
)

MESSAGES = {
    "too_dark": "The face is too dark to assess. Send a better lit photo.",
    "overexposed": "The face is washed out: most of it is pure white. Send a photo that is not overexposed.",
    "faded": "The face is washed out: it has too little contrast. Send a clearer photo or scan.",
    "blue": (
        "The face is blue: red and blue look swapped, or the photo has a strong blue cast. "
        "Send it in natural colours; an array from OpenCV must be converted from BGR to RGB."
    ),
    "turned": "The head is turned too far to one side, towards a profile. Send a frontal photo.",
}


def require_quality(portrait: Portrait) -> None:
    """Raise `NotAssessed`, with the reason `poor_quality` and the cause, if the detectors cannot judge this face."""
    _require(portrait, PHOTO_LIMITS)


def require_reference_quality(portrait: Portrait) -> None:
    """As `require_quality`, with the wider limits of a reference photo, which is only matched."""
    _require(portrait, REFERENCE_LIMITS)


def measure_quality(portrait: Portrait) -> Quality:
    """Measure a located face's exposure, colour and pose. The background and the hair play no part."""
    pixels = face_pixels(portrait)
    grey = cv2.cvtColor(pixels[None], cv2.COLOR_RGB2GRAY)
    shadows, highlights = np.percentile(grey, [_SHADOW_PERCENTILE, _HIGHLIGHT_PERCENTILE])
    red, _, blue = pixels.T.astype(np.float32)
    return Quality(
        highlights=float(highlights),
        shadows=float(shadows),
        white_share=float(np.mean(grey >= _WHITE)),
        blueness=float(np.median((blue - red) / np.maximum(blue + red, 1))),
        turn=_turn(portrait.points),
    )


def find_fault(quality: Quality, limits: Limits) -> str | None:
    """The key in `MESSAGES` of the first limit that is broken, or None.

    Exposure comes first, since neither the colour nor the landmarks of a badly exposed face can be trusted.
    """
    if quality.highlights < limits.min_highlights:
        return "too_dark"
    if quality.white_share > limits.max_white_share:
        return "overexposed"
    if quality.shadows > limits.max_shadows or quality.contrast < limits.min_contrast:
        return "faded"
    if quality.blueness > limits.max_blueness:
        return "blue"
    if quality.turn > limits.max_turn:
        return "turned"
    return None


def face_pixels(portrait: Portrait) -> np.ndarray:
    """A sample of the RGB pixels from the brows to the lower lip and out to mid-cheek, with shape (count, 3)."""
    points = portrait.points
    cheeks = (points[_JAW_CORNERS] + points[_NOSE_WINGS]) / 2
    frame = eye_frame(points, _WIDTH, _DROP)
    corners = frame.to_unit(np.vstack([points[_BROWS_AND_MOUTH], cheeks])) * _SIZE
    # Kept within the copy, so that even wild landmarks select some pixels.
    corners = corners.clip(0, _SIZE - 1).astype(np.int32)
    inside = np.zeros((_SIZE, _SIZE), np.uint8)
    cv2.fillConvexPoly(inside, cv2.convexHull(corners), (1,))
    return rough_cut(portrait.image, frame, _SIZE)[inside > 0]


def _turn(points: np.ndarray) -> float:
    # Measured along the line of the eyes, so that a tilted head does not count as turned.
    across = eye_frame(points, 1, 0).to_unit(points)[:, 0]
    nose = across[_NOSE_RIDGE].mean()
    left_cheek = nose - across[_LEFT_EDGE].mean()
    right_cheek = across[_RIGHT_EDGE].mean() - nose
    return float(abs((left_cheek - right_cheek) / (left_cheek + right_cheek)))


def _require(portrait: Portrait, limits: Limits) -> None:
    if fault := find_fault(measure_quality(portrait), limits):
        raise NotAssessed("poor_quality", MESSAGES[fault])
