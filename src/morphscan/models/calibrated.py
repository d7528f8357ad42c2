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
    """Where the `review` and `morph` decisions start."""

    review: Threshold
    morph: Threshold


# How an ONNX matcher wants its pixels: the channels' order, then -1 to 1 (signed), 0 to 1 (unit) or 0 to 255.
MatcherScaling = Literal["rgb-signed", "rgb-unit", "rgb-255", "bgr-signed", "bgr-unit", "bgr-255"]


class PairScales(Settings):
    """What puts a pair's two kinds of evidence on one scale."""

    distance: Scale
    photo: Scale
    same_person: float = Field(gt=0, description="faces at this distance or more are taken for two people")


class PairCalibration(PairScales):
    """What scores a photo together with its reference, for one matcher. Its thresholds count pairs as `photos`."""

    matcher: str = Field(description="the SHA-256 of the matcher's file")
    scaling: MatcherScaling | None = None
    thresholds: Thresholds
