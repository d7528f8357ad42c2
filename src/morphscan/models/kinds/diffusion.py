"""The `diffusion` kind: MAD-DDPM's pixel branch, or with `features` its feature branch."""

from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from morphscan.models.kinds.spec import REGIONS, ExampleKind, Spec
from morphscan.settings import Settings

if TYPE_CHECKING:
    from morphscan.detectors.diffusion import Diffusion, InferenceSettings


class Network(Settings):
    """A `local` denoiser is convolutional and trains on patches; a `unet` is the paper's."""

    kind: Literal["local", "unet"] = "local"
    widths: tuple[int, ...] = (32, 64)
    blocks: tuple[int, ...] = (2, 2)
    attention: int = Field(0, ge=0, description="how many of the lowest levels have attention")
    patch: int = Field(2, ge=1)
    dropout: float = Field(0, ge=0, lt=1)


class Features(Settings):
    """The pretrained network whose feature maps a feature branch denoises."""

    backbone: str = "wide_resnet50_2.tv_in1k"
    stage: int = 3
    scales: tuple[Literal[1, 2], ...] = Field((1, 2), min_length=1)
    channels: int = Field(64, gt=0, description="kept from each scale")


class DiffusionSpec(Spec):
    """A denoiser that is trained between `sigma_min` and `sigma_max`, and read with `steps` steps from `sigma`."""

    inference_fields: ClassVar[frozenset[str]] = frozenset({"sigma", "steps", "detail", "region"})

    kind: Literal["diffusion"]
    network: Network = Network()
    features: Features | None = None
    sigma_min: float = Field(0.01, gt=0)
    sigma_max: float = Field(1.0, gt=0)
    sigma: float = Field(0.1, gt=0)
    steps: int = Field(1, ge=1)
    detail: bool = False
    levelled: bool = Field(
        False, exclude_if=lambda levelled: not levelled, description="give every crop one exposure and contrast first"
    )

    def build(self, size: int, pretrained: bool = False) -> "Diffusion":
        from morphscan.detectors.diffusion import Diffusion, FeatureMaps, Pixels
        from morphscan.detectors.features import shared_extractor
        from morphscan.detectors.networks import LocalNet, UNet

        space: Pixels | FeatureMaps = Pixels(size, self.levelled)
        if features := self.features:
            extractor = shared_extractor(features.backbone, features.stage)
            space = FeatureMaps(extractor, features.scales, features.channels, size)
        net, channels = self.network, space.shape[0]
        local = net.kind == "local"
        network = (
            LocalNet(channels, net.widths, net.blocks, net.patch)
            if local
            else UNet(channels, net.widths, net.blocks, net.patch, net.attention, net.dropout)
        )
        return Diffusion(space, network, (self.sigma_min, self.sigma_max), self._inference(), local)

    def configure(self, network: "Diffusion") -> None:
        network.inference = self._inference()

    @property
    def trains_on(self) -> ExampleKind:
        if self.features:
            return "feature_maps"
        # Levelling needs the whole crop.
        return "patches" if self.network.kind == "local" and not self.levelled else "crops"

    @property
    def has_graph(self) -> bool:
        """A feature branch needs a hub network that we do not ship, and a U-Net belongs on a GPU: both run in torch."""
        return self.features is None and self.network.kind == "local"

    def _inference(self) -> "InferenceSettings":
        from morphscan.detectors.diffusion import InferenceSettings

        return InferenceSettings(self.sigma, self.steps, REGIONS[self.region], self.detail)
