"""The `oval_probe` kind: named heads on a frozen vision transformer that sees only an oval around the person's head."""

from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from morphscan.faces.crop import Crop
from morphscan.models.kinds.spec import ExampleKind, Name, Spec

if TYPE_CHECKING:
    from morphscan.detectors.oval_probe import OvalProbe

# `face` is the mean over the face, for faint and wide evidence. `spots` adds up sure places around the face.
Pooling = Literal["face", "spots"]


class OvalProbeSpec(Spec):
    """Its heads train on cached features, which the preset's `stocks` describe."""

    takes_labelled_morphs: ClassVar[bool] = True

    kind: Literal["oval_probe"]
    # 56 px between the eyes. Finer crops were no more accurate, and the hair and neck show what unblended skin is like.
    crop: Crop = Crop(size=224, width=4, drop=0.2)
    region: Literal["crop"] = "crop"
    backbone: str = Field(description="a timm vision transformer")
    blocks: tuple[int, ...] = Field(min_length=1, description="whose outputs are read; later blocks are dropped")
    width: int = Field(64, gt=0, description="of each head")
    heads: dict[Name, Pooling] = Field(min_length=1)

    def build(self, size: int, pretrained: bool = False) -> "OvalProbe":
        from morphscan.detectors.oval_probe import OvalProbe

        return OvalProbe(self.backbone, self.blocks, self.width, self.heads, self.crop, pretrained)

    @property
    def trains_on(self) -> ExampleKind:
        return "morph_features"

    @property
    def has_backbone_file(self) -> bool:
        return True
