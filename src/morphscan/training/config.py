"""Presets: what to train, and for how long."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from morphscan.faces.crop import Crop
from morphscan.models.card import FinderName
from morphscan.models.kinds import AnySpec, Region
from morphscan.models.kinds.spec import Name
from morphscan.settings import Settings
from morphscan.synthesis.morphs import Method
from morphscan.synthesis.tricks import Trick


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
    """Inference settings to try on the validation morphs."""

    sigma: tuple[PositiveFloat, ...] = ()
    steps: tuple[PositiveInt, ...] = ()
    region: tuple[Region, ...] = ()


class Stock(Settings):
    """Pairs of a parent and its morph, made once for the `heads` that they teach.

    Photos must meet `sources`, `closed_mouth` and `min_eye_distance`, unless that leaves fewer than ten people.
    """

    heads: tuple[Name, ...] = Field(min_length=1)
    pairs: int = Field(gt=0)
    morphs: dict[Method, PositiveFloat] = Field({"relit": 1}, min_length=1, description="methods, with their shares")
    around_face: bool = Field(False, description="keep the blend only outside the face, in the hair and ears")
    uneven: bool = Field(False, description="make the face sharper than the hair and neck, in parent and morph")
    sources: tuple[str, ...] = Field((), description="values of the manifest's `source` column; by default, any")
    closed_mouth: bool = False
    min_eye_distance: float = Field(0, ge=0)
    best_matched: float = Field(1, gt=0, le=1, description="the share of photos used: those with the best partners")
    partners: int = Field(3, gt=0, description="how many of a photo's best partners it is morphed with")
    plain_backdrop: float = Field(
        0, ge=0, le=1, description="the share of pairs put before a light backdrop, where their own can be keyed out"
    )


class DetectorConfig(Settings):
    """One detector of a preset. `choose` lists values of its spec for the validation morphs to pick from."""

    spec: AnySpec
    schedule: Schedule
    choose: Choices = Choices()
    morphs: dict[Method, PositiveFloat] = Field(
        {},
        description="the methods that make a classifier's morphs, with their shares; with none, it needs labelled ones",
    )
    redrawn_stock: int = Field(400, gt=0, description="how many `redrawn` morphs are made, before training")
    stocks: dict[Name, Stock] = Field({}, description="for a kind that trains on cached features")

    @property
    def needs_labelled_morphs(self) -> bool:
        """Whether it learns from morphs, and makes none of its own."""
        return self.spec.trains_on == "morphs" and not self.morphs

    @property
    def uses_labelled_morphs(self) -> bool:
        """Whether it would learn from morphs that the user labelled."""
        return self.spec.takes_labelled_morphs and not self.morphs

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        kind = self.spec.kind
        for name, values in self.choose:
            if values and (self.spec.learns_from_morphs or name not in self.spec.inference_fields):
                raise ValueError(f"a {kind} has no `{name}` to choose")
        if self.needs_labelled_morphs and not self.spec.takes_labelled_morphs:
            raise ValueError(f"a {kind} makes its own morphs, so `morphs` must name a method")
        if self.spec.trains_on != "morph_features":
            if self.stocks:
                raise ValueError(f"a {kind} has no stocks")
            return self
        if self.morphs or any("redrawn" in stock.morphs for stock in self.stocks.values()):
            raise ValueError("name methods in each stock's `morphs`; `redrawn` cannot be one")
        heads = set(getattr(self.spec, "heads", ()))
        if unmatched := heads ^ {head for stock in self.stocks.values() for head in stock.heads}:
            raise ValueError(f"head '{min(unmatched)}' must be both in the spec's heads and in a stock's")
        return self


class Fusion(Settings):
    """How the detectors' scores are joined. The first detector leads, with a weight of 1.

    For each of the others, the validation morphs choose one of `weights`, and one of `limits` if there are any.
    """

    raw_sum: bool = Field(False, description="add the raw scores, as the paper does, and choose nothing")
    weights: tuple[PositiveFloat, ...] = Field((0.1, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0), min_length=1)
    limits: tuple[tuple[float, float], ...] = Field(
        (), description="a floor and a ceiling, in deviations. With them, a detector can raise the score, not lower it"
    )
    augmented: bool = Field(False, description="also validate on augmented copies of both sides")
    tricks: tuple[Trick, ...] = Field((), description="also validate on morphs that a forger has treated so")
    tolerance: float = Field(
        1,
        ge=0,
        description="of the fusions within this many standard errors of the best, take the one that leans most on the "
        "pixel branch. Our own morphs flatter a leader that was trained on their like",
    )


# A preset may give one of these names in place of a table.
_NAMED_FUSIONS = {
    "sum": Fusion(raw_sum=True),
    "weighted": Fusion(),
    # Under the floor, ordinary photos would gain too. Past the ceiling lie mostly small or retouched genuine photos.
    "raising": Fusion(limits=((1, 2),), augmented=True),
}


def _named_fusion(value: Any) -> Any:
    if isinstance(value, str) and value not in _NAMED_FUSIONS:
        raise ValueError(f"give a table, or one of {', '.join(_NAMED_FUSIONS)}")
    return _NAMED_FUSIONS[value] if isinstance(value, str) else value


class Preset(Settings):
    """Everything that decides a model, apart from its photos."""

    name: str
    finder: FinderName = "dlib"
    crop: Crop = Crop()
    min_eye_distance: float = Field(50, gt=0)
    min_training_eye_distance: float = Field(58, gt=0)
    fusion: Annotated[Fusion, BeforeValidator(_named_fusion)] = Fusion()
    false_alarms: float = Field(0.01, gt=0, lt=0.5)
    max_training_photos: int | None = Field(None, ge=2)
    max_calibration_photos: int = Field(3000, ge=2)
    validation_morphs: int = Field(300, gt=0)
    validation_methods: tuple[Method, ...] = Field(("whole_frame", "spliced"), min_length=1)
    detectors: dict[Name, DetectorConfig] = Field(min_length=1)

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        if "redrawn" in self.validation_methods:
            raise ValueError("`redrawn` cannot be one of validation_methods")
        own_crops = [config.spec.crop for config in self.detectors.values() if config.spec.crop]
        if own_crops and any(crop.kind != "eyes" for crop in (self.crop, *own_crops)):
            raise ValueError("where a detector has a crop of its own, every crop's kind must be `eyes`")
        return self

    def scheduled(self, **changes: int | None) -> "Preset":
        """Return a copy with the same change to every detector's schedule; None leaves a value as it is."""
        values = self.model_dump()
        for config in values["detectors"].values():
            config["schedule"] |= {name: value for name, value in changes.items() if value is not None}
        return Preset.parse(values, f"Preset {self.name}")

    @property
    def labelled(self) -> bool:
        """Whether it cannot train without labelled morphs."""
        return any(config.needs_labelled_morphs for config in self.detectors.values())

    @property
    def crops(self) -> dict[str, Crop]:
        """What each detector sees."""
        return {name: config.spec.crop or self.crop for name, config in self.detectors.items()}
