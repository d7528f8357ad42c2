"""Small heads on a frozen vision transformer that sees only an oval around the person's head.

Leaving out the other patches hides most of the background, and nearly halves the work. The backbone stays frozen,
because tuning it fits our own morphs and the training faces, and then finds other tools' morphs far less well.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from morphscan.detectors.base import DetectorNetwork
from morphscan.detectors.heads import Heads
from morphscan.detectors.hub import Normalise, transformer
from morphscan.faces.crop import Crop

# Ovals, in eye distances: half the width, half the height, and how far the centre lies below the eyes.
_HEAD_AND_NECK = (1.5, 1.85, 0.2)
_FACE = (1.05, 1.35, 0.45)


class OvalProbe(DetectorNetwork):
    """`heads` gives each head's name and pooling. With `pretrained`, the backbone comes from the model hub."""

    def __init__(
        self, name: str, blocks: tuple[int, ...], width: int, heads: Mapping[str, str], crop: Crop, pretrained: bool
    ) -> None:
        super().__init__()
        network = transformer(name, pretrained, crop.size, max(blocks) + 1)
        side = network.patch_embed.grid_size[0]
        seen, face = (_inside(oval, crop, side) for oval in (_HEAD_AND_NECK, _FACE))
        self.backbone = Backbone(network, blocks, seen)
        self.heads = Heads(len(blocks) * network.embed_dim, width, heads, seen, face)

    def forward(self, crops: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.heads(self.backbone(crops))

    def trained_part(self) -> Heads:
        return self.heads

    def frozen_part(self) -> "Backbone":
        return self.backbone

    @torch.no_grad()
    def fit_scales(self, genuine: Iterable[torch.Tensor]) -> None:
        device = self.heads.centres.device
        self.heads.fit_scales(self.backbone(crops.to(device)) for crops in genuine)


class Backbone(nn.Module):
    """Takes crops to features, batch x patches x channels, for the patches where the grid `seen` is true."""

    def __init__(self, network: Any, blocks: tuple[int, ...], seen: torch.Tensor) -> None:
        super().__init__()
        self.network = network.requires_grad_(False)
        self.normalise = Normalise.of(network)
        self.blocks = blocks
        self.prefix: int = network.num_prefix_tokens
        tokens = torch.cat([torch.ones(self.prefix, dtype=torch.bool), seen.flatten()])
        self.kept = nn.Buffer(tokens.nonzero()[:, 0], persistent=False)

    def forward(self, crops: torch.Tensor) -> torch.Tensor:
        network = self.network
        tokens = network.norm_pre(network._pos_embed(network.patch_embed(self.normalise(crops))))[:, self.kept]
        features = []
        for number, block in enumerate(network.blocks):
            tokens = block(tokens)
            if number in self.blocks:
                features.append(F.layer_norm(tokens[:, self.prefix :], tokens.shape[-1:]))
        return torch.cat(features, -1)


def _inside(oval: tuple[float, float, float], crop: Crop, side: int) -> torch.Tensor:
    """Which of the crop's side x side patches have their centre in the oval."""
    half_width, half_height, drop = oval
    centres = (np.arange(side) + 0.5) / side
    places = crop.to_eyes(np.dstack(np.meshgrid(centres, centres)))
    return torch.tensor(np.hypot(places[..., 0] / half_width, (places[..., 1] - drop) / half_height) <= 1)
