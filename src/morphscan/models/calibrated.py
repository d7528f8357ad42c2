"""The parts of a card that are fitted on genuine photos: scales and thresholds."""

from typing import Literal

from pydantic import Field

from morphscan.settings import Settings


class Scale(Settings):
    """Turns a raw score into deviations from genuine photos, higher being more like a morph."""

    logarithmic: bool = False
    direction: Literal[-1, 1] = 1
    centre: float = 0
    spread: float = Field(1, gt=0)


class Threshold(Settings):
    """At most `false_alarms` of such genuine photos reach `score`, with 95% confidence."""

    score: float
    false_alarms: float
    flagged: int
    photos: int


class Thresholds(Settings):
    review: Threshold
    morph: Threshold


class PairCalibration(Settings):
    """What scores a photo together with its reference, for one matcher."""

    matcher: str = Field(description="the SHA-256 of the matcher's file")
    thresholds: Thresholds
