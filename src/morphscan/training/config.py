"""Presets: what to train, and for how long."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from morphscan.errors import MorphscanError
from morphscan.faces.crop import Crop
from morphscan.models.card import FinderName, Name, Region, Spec
from morphscan.settings import Settings
from morphscan.synthesis.morphs import Method

_PRESETS = Path(__file__).parent / "presets"


class Schedule(Settings):
    """Length is counted in examples, and `batch` is a whole step's, over all processes and parts."""

    examples: int = Field(gt=0)
    batch: int = Field(32, gt=0)
    accumulate: int = Field(1, gt=0)
    rate: float = Field(1e-3, gt=0)
    warmup: float = Field(0.03, ge=0, le=1)
    decay: Literal["cosine", "none"] = "cosine"
    betas: tuple[float, float] = (0.9, 0.99)
    weight_decay: float = Field(1e-2, ge=0)
    ema: float = Field(0.995, ge=0, lt=1)
    seed: int = Field(0, ge=0)
    snapshots: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = Field(
        (), description="shares of the run at which to keep the weights, as further candidates"
    )

    @property
    def steps(self) -> int:
        return -(-self.examples // self.batch)


class Choices(Settings):
    sigma: tuple[PositiveFloat, ...] = ()
    steps: tuple[PositiveInt, ...] = ()
    region: tuple[Region, ...] = ()


class Part(Settings):
    """One detector of a preset. `choose` lists values of its spec for the validation morphs to pick from."""

    spec: Spec
    schedule: Schedule
    choose: Choices = Choices()
    morphs: dict[Method, PositiveFloat] = Field(
        {},
        description="the methods that make a classifier's morphs, with their shares; with none, it needs labelled ones",
    )
    redrawn_stock: int = Field(400, gt=0, description="how many `redrawn` morphs are made, before training")

    @model_validator(mode="after")
    def _choices_apply(self) -> Self:
        if self.spec.kind != "diffusion" and self.choose != Choices():
            raise ValueError("only a diffusion detector has settings to choose")
        if self.spec.kind == "probe" and not self.morphs:
            raise ValueError("a probe makes its own morphs, so `morphs` must name a method")
        return self


class Preset(Settings):
    name: str
    finder: FinderName = "dlib"
    crop: Crop = Crop()
    min_eye_distance: float = Field(50, gt=0)
    min_training_eye_distance: float = Field(58, gt=0)
    fusion: Literal["sum", "weighted", "raising"] = "weighted"
    false_alarms: float = Field(0.01, gt=0, lt=0.5)
    max_training_photos: int | None = Field(None, ge=2)
    max_calibration_photos: int = Field(3000, ge=2)
    validation_morphs: int = Field(300, gt=0)
    validation_methods: tuple[Method, ...] = Field(("whole_frame", "spliced"), min_length=1)
    detectors: dict[Name, Part] = Field(min_length=1)

    @model_validator(mode="after")
    def _validates_without_a_generator(self) -> Self:
        if "redrawn" in self.validation_methods:
            raise ValueError("`redrawn` cannot be one of validation_methods")
        return self

    def scheduled(self, **changes: int | None) -> "Preset":
        """The same change to every detector's schedule; None leaves a value as it is."""
        values = self.model_dump()
        for part in values["detectors"].values():
            part["schedule"] |= {name: value for name, value in changes.items() if value is not None}
        return Preset.parse(values, f"Preset {self.name}")

    @property
    def labelled(self) -> bool:
        return any(part.spec.kind == "classifier" and not part.morphs for part in self.detectors.values())


def preset_names() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.toml"))


def load_preset(name: str, changes: Sequence[str] = ()) -> Preset:
    """`name` is a shipped preset or a TOML file. Each change is one line of TOML, such as `crop.size = 256`."""
    path = _PRESETS / f"{name}.toml" if name in preset_names() else Path(name)
    if not path.is_file():
        raise MorphscanError(f"No preset '{name}': name a TOML file, or one of {', '.join(preset_names())}.")
    values = _parse(path.read_text(encoding="utf-8-sig", errors="replace"), name)
    if base := values.pop("extends", None):
        if base not in preset_names():
            raise MorphscanError(f"{name}: 'extends' must be one of {', '.join(preset_names())}.")
        values = _merged(load_preset(base).model_dump(), values)
    for change in changes:
        values = _merged(values, _parse(change, f"--set {change}"))
    return Preset.parse(values | {"name": path.stem}, f"Preset {name}")


def _parse(text: str, origin: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise MorphscanError(f"{origin}: not valid TOML (text needs quotes): {error}") from None


def _merged(base: Any, changes: Any) -> Any:
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
    return changes
