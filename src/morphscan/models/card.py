"""card.json: everything about a model except its weights."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue, StringConstraints

from morphscan.faces.crop import Crop
from morphscan.models.calibrated import PairCalibration, Scale, Thresholds
from morphscan.models.kinds import AnySpec
from morphscan.models.kinds.spec import Name
from morphscan.settings import Settings

FORMAT = 3

FileName = Annotated[str, StringConstraints(pattern=r"^\w[\w.]*$")]
# `dlib_quick` is `dlib` on roughly resized copies of the photo.
FinderName = Literal["dlib", "dlib_quick", "retinaface"]


class Detector(Settings):
    """With a `floor`, only the scaled score's part from there to `ceiling` counts, so it can never clear a photo."""

    spec: AnySpec
    scale: Scale = Scale()
    weight: float = Field(1, ge=0)
    floor: float | None = None
    ceiling: float | None = None


class Training(Settings):
    """How the model was made. `settings` is the resolved preset, from which `train --from` starts."""

    preset: str
    settings: dict[str, JsonValue] | None = None
    photos: int
    calibration_photos: int
    sources: dict[str, int] = Field(default_factory=dict)
    started_from: str | None = None
    validation_eer: float


class Card(Settings):
    """`crop` is the part of the photo that the heat map covers, and that a detector sees unless it has its own."""

    format: Literal[3] = 3
    name: str
    finder: FinderName = "dlib"
    crop: Crop
    min_eye_distance: float
    detectors: dict[Name, Detector] = Field(min_length=1)
    scale: Scale
    thresholds: Thresholds
    pairs: PairCalibration | None = None
    training: Training
    checksums: dict[FileName, str] = Field(default_factory=dict)
