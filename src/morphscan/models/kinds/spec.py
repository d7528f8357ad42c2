"""What a kind of detector must say about itself: how it is built, what it trains on, and how it is exported."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, get_args

from pydantic import BeforeValidator, Field, SerializeAsAny, StringConstraints

from morphscan.faces.crop import Crop
from morphscan.settings import Settings

if TYPE_CHECKING:
    from morphscan.detectors.base import DetectorNetwork

Name = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$")]
Region = Literal["crop", "face", "inner"]
# Genuine crops, patches of them, their feature maps, genuine and morphed crops, or the frozen features of those.
ExampleKind = Literal["crops", "patches", "feature_maps", "morphs", "morph_features"]

# Left, top, right and bottom, as shares of the crop.
REGIONS: dict[Region, tuple[float, float, float, float]] = {
    "crop": (0, 0, 1, 1),
    "face": (3 / 16, 2 / 16, 13 / 16, 15 / 16),
    "inner": (4 / 16, 4 / 16, 12 / 16, 14 / 16),
}

_KINDS: dict[str, type["Spec"]] = {}


class Spec(Settings):
    """One detector's settings. A subclass names its kind with `kind: Literal["name"]`, and defines `build`."""

    # Fields that say how trained weights are read, and so do not change the training.
    inference_fields: ClassVar[frozenset[str]] = frozenset({"region"})
    # Whether it can train on morphs that the user labelled, in place of those that training makes.
    takes_labelled_morphs: ClassVar[bool] = False

    kind: str
    crop: Crop | None = Field(None, exclude_if=lambda crop: crop is None, description="by default, the model's")
    region: Region = Field("crop", description="the part of the crop that the map covers")

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        for kind in get_args(cls.model_fields["kind"].annotation):
            _KINDS[kind] = cls

    def build(self, size: int, pretrained: bool = False) -> "DetectorNetwork":
        """Return the network for crops of `size` pixels; with `pretrained`, its backbone comes from the model hub.

        Import torch inside this method: screening reads every spec, and has no torch.
        """
        raise NotImplementedError

    def configure(self, network: Any) -> None:
        """Give a network that `build` made this spec's values of the `inference_fields`."""

    @property
    def trains_on(self) -> ExampleKind:
        """What each training example holds."""
        return "crops"

    @property
    def learns_from_morphs(self) -> bool:
        """If so, a higher raw score means morph. Otherwise it is a reconstruction error, which may point either way."""
        return self.trains_on in ("morphs", "morph_features")

    @property
    def has_graph(self) -> bool:
        """Whether it is exported to ONNX, and so screens without torch."""
        return True

    @property
    def has_backbone_file(self) -> bool:
        """Whether its network has a `frozen_part`."""
        return False

    def weight_files(self, name: str) -> list[str]:
        """Return the files of a detector called `name`: its trained weights, then any frozen backbone."""
        if self.has_backbone_file:
            return [f"{name}.safetensors", f"{name}.backbone.safetensors"]
        return [f"{name}.safetensors"]


def _of_its_kind(values: Any) -> Any:
    if not isinstance(values, dict):
        return values
    kind = str(values.get("kind"))
    if kind not in _KINDS:
        raise ValueError(f"kind must be one of {', '.join(_KINDS)}")
    return _KINDS[kind].model_validate(values)


# A spec of any kind, as a field of a card or a preset.
AnySpec = Annotated[SerializeAsAny[Spec], BeforeValidator(_of_its_kind)]
