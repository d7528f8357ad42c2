"""card.json: everything about a model except its weights."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from morphscan.faces.crop import Crop
from morphscan.models.calibrated import PairCalibration, Scale, Thresholds
from morphscan.settings import Settings

FORMAT = 3

Name = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$")]
FileName = Annotated[str, StringConstraints(pattern=r"^\w[\w.]*$")]
FinderName = Literal["dlib", "retinaface"]
Region = Literal["crop", "face", "inner"]

# Left, top, right and bottom, as shares of the crop.
REGIONS: dict[Region, tuple[float, float, float, float]] = {
    "crop": (0, 0, 1, 1),
    "face": (3 / 16, 2 / 16, 13 / 16, 15 / 16),
    "inner": (4 / 16, 4 / 16, 12 / 16, 14 / 16),
}


class Network(Settings):
    """A `local` denoiser is convolutional and trains on patches; a `unet` is the paper's."""

    kind: Literal["local", "unet"] = "local"
    widths: tuple[int, ...] = (32, 64)
    blocks: tuple[int, ...] = (2, 2)
    attention: int = Field(0, ge=0, description="how many of the lowest levels have attention")
    patch: int = Field(2, ge=1)
    dropout: float = Field(0, ge=0, lt=1)


class Features(Settings):
    backbone: str = "wide_resnet50_2.tv_in1k"
    stage: int = 3
    scales: tuple[Literal[1, 2], ...] = Field((1, 2), min_length=1)
    channels: int = Field(64, gt=0, description="kept from each scale")


class DiffusionSpec(Settings):
    kind: Literal["diffusion"]
    network: Network = Network()
    features: Features | None = None
    sigma_min: float = Field(0.01, gt=0)
    sigma_max: float = Field(1.0, gt=0)
    sigma: float = Field(0.1, gt=0)
    steps: int = Field(1, ge=1)
    detail: bool = False
    region: Region = "crop"


class ClassifierSpec(Settings):
    kind: Literal["classifier"]
    backbone: str
    pretrained: bool = True
    stages: tuple[int, ...] = Field((-1,), min_length=1)
    per_pixel: bool = False
    frozen: tuple[str, ...] = Field((), description="prefixes of backbone layers that are not tuned")
    region: Literal["crop"] = "crop"


class ProbeSpec(Settings):
    kind: Literal["probe"]
    backbone: str = Field(description="a timm vision transformer")
    blocks: tuple[int, ...] = Field(min_length=1, description="whose outputs are read; later blocks are dropped")
    width: int = Field(128, gt=0, description="of each expert")
    region: Literal["crop"] = "crop"


class AutoencoderSpec(Settings):
    kind: Literal["autoencoder"]
    widths: tuple[int, ...] = (32, 64, 128, 128)
    warmup: int = Field(50, ge=0, description="steps before self-paced weighting starts")
    region: Region = "crop"


Spec = Annotated[DiffusionSpec | ClassifierSpec | ProbeSpec | AutoencoderSpec, Field(discriminator="kind")]
# The kinds that learn from morphs. The others measure a reconstruction error.
Learned = ClassifierSpec | ProbeSpec


class Detector(Settings):
    """With a `floor`, only the scaled score's part from there to `ceiling` counts, so it can never clear a photo."""

    spec: Spec
    scale: Scale = Scale()
    weight: float = Field(1, ge=0)
    floor: float | None = None
    ceiling: float | None = None


class Training(Settings):
    preset: str
    photos: int
    calibration_photos: int
    sources: dict[str, int] = Field(default_factory=dict)
    started_from: str | None = None
    validation_eer: float


class Card(Settings):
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
