"""The `classifier` kind: a pretrained network, tuned on morphs."""

from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from morphscan.models.kinds.spec import ExampleKind, Spec

if TYPE_CHECKING:
    from morphscan.detectors.classifier import Classifier


class ClassifierSpec(Spec):
    """Any timm network that returns feature maps, with a head on its `stages`."""

    takes_labelled_morphs: ClassVar[bool] = True

    kind: Literal["classifier"]
    backbone: str
    pretrained: bool = True
    stages: tuple[int, ...] = Field((-1,), min_length=1)
    per_pixel: bool = False
    frozen: tuple[str, ...] = Field((), description="prefixes of backbone layers that are not tuned")
    region: Literal["crop"] = "crop"

    def build(self, size: int, pretrained: bool = False) -> "Classifier":
        from morphscan.detectors.classifier import Classifier

        return Classifier(self.backbone, self.stages, self.per_pixel, self.frozen, size, pretrained and self.pretrained)

    @property
    def trains_on(self) -> ExampleKind:
        return "morphs"
