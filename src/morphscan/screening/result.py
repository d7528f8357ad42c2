"""The one result, for the library, the command line and the service. JSON, OpenAPI and CSV follow `ResultDict`."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Literal, cast

import numpy as np
from pydantic import Field
from typing_extensions import TypedDict  # pydantic cannot read the standard library's before Python 3.12.

from morphscan import __version__
from morphscan.errors import Reason
from morphscan.faces.crop import Frame

Decision = Literal["bona_fide", "review", "morph", "not_assessed"]


class Face(TypedDict):
    """The face that was assessed, in the upright photo's pixels."""

    box: Annotated[list[int], Field(description="Left, top, right and bottom.")]
    eye_distance: float


class Identity(TypedDict):
    """Which model or matcher gave a result."""

    name: str
    hash: str


class ScoreThresholds(TypedDict):
    """The scores from which a photo is decided `review`, and `morph`."""

    review: float
    morph: float


class Comparison(TypedDict):
    """What the matcher made of the photo and its reference."""

    reference: Annotated[str | None, Field(description="The reference's path or file name, if it has one.")]
    distance: Annotated[float | None, Field(description="Lower is more alike. Null if not assessed.")]
    same_person: Annotated[bool | None, Field(description="Null if not assessed.")]
    matcher: Identity
    sha256: Annotated[str | None, Field(description="Of the reference's bytes.")]


class ResultDict(TypedDict):
    """A result as plain values."""

    path: Annotated[str | None, Field(description="The photo's path or file name, if it has one.")]
    decision: Annotated[Decision, Field(description="A photo that was not assessed has not passed.")]
    reason: Annotated[Reason | None, Field(description="Why the photo was not assessed.")]
    message: Annotated[str | None, Field(description="What to do about the reason, or a remark on the photo.")]
    score: Annotated[float | None, Field(description="0 to 1, higher is more like a morph. Not a probability.")]
    thresholds: ScoreThresholds
    detectors: Annotated[dict[str, float], Field(description="Each detector's own score for the photo.")]
    face: Face | None
    model: Identity
    id: Annotated[str | None, Field(description="The caller's own text, unchanged.")]
    comparison: Annotated[Comparison | None, Field(description="Null without a reference.")]
    sha256: Annotated[str | None, Field(description="Of the bytes that were screened.")]
    checked_at: Annotated[str, Field(description="UTC time, in ISO 8601.")]
    version: Annotated[str, Field(description="morphscan's version.")]


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass(frozen=True)
class Result:
    """What screening made of one photo. `ResultDict` describes the fields up to `version`.

    With a reference, `score`, `thresholds` and `decision` are those of the comparison and the photo together.
    Two results are equal whenever they were made: `checked_at` is not compared.

    Attributes:
        heatmap: Where the photo's own evidence lies: 64 x 64 values from 0 to 1, over the face crop.
        frame: That crop's place on the upright photo.
        photo_score: The score of the photo alone. Without a reference, it is `score`.
        photo_thresholds: The thresholds that go with `photo_score` and `heatmap`.
    """

    path: str | None
    decision: Decision
    reason: Reason | None
    message: str | None
    score: float | None
    thresholds: ScoreThresholds
    detectors: dict[str, float]
    face: Face | None
    model: Identity
    id: str | None = None
    comparison: Comparison | None = None
    sha256: str | None = None
    checked_at: str = field(default_factory=_now, compare=False)
    version: str = __version__
    heatmap: np.ndarray | None = field(default=None, repr=False, compare=False)
    frame: Frame | None = field(default=None, repr=False, compare=False)
    photo_score: float | None = field(default=None, repr=False, compare=False)
    photo_thresholds: ScoreThresholds | None = field(default=None, repr=False, compare=False)

    def to_dict(self) -> ResultDict:
        """Return what `check --json` prints: the fields up to `version`."""
        return cast(ResultDict, {name: getattr(self, name) for name in ResultDict.__annotations__})
