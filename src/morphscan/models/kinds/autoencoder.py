"""The `autoencoder` kind: SPL-MAD."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from morphscan.models.kinds.spec import REGIONS, Spec

if TYPE_CHECKING:
    from morphscan.detectors.autoencoder import Autoencoder


class AutoencoderSpec(Spec):
    """A convolutional autoencoder, trained on genuine crops."""

    kind: Literal["autoencoder"]
    widths: tuple[int, ...] = (32, 64, 128, 128)
    warmup: int = Field(50, ge=0, description="steps before self-paced weighting starts")

    def build(self, size: int, pretrained: bool = False) -> "Autoencoder":
        from morphscan.detectors.autoencoder import Autoencoder

        return Autoencoder(self.widths, REGIONS[self.region], self.warmup)

    def configure(self, network: "Autoencoder") -> None:
        network.window = REGIONS[self.region]
