"""The `probe` kind: three fixed heads on a frozen vision transformer that sees the whole crop."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from morphscan.models.kinds.spec import ExampleKind, Spec

if TYPE_CHECKING:
    from morphscan.detectors.probe import Probe


class ProbeSpec(Spec):
    """Heads for averaged skin, ghosting and generator artefacts, trained on fresh morphs."""

    kind: Literal["probe"]
    backbone: str = Field(description="a timm vision transformer")
    blocks: tuple[int, ...] = Field(min_length=1, description="whose outputs are read; later blocks are dropped")
    width: int = Field(128, gt=0, description="of each head")
    region: Literal["crop"] = "crop"

    def build(self, size: int, pretrained: bool = False) -> "Probe":
        from morphscan.detectors.probe import Probe

        return Probe(self.backbone, self.blocks, self.width, size, pretrained)

    @property
    def trains_on(self) -> ExampleKind:
        return "morphs"
