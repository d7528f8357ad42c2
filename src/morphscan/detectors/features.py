"""The feature space of the paper's second branch: a frozen ImageNet network, at one or two scales."""

from functools import cache
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from morphscan.detectors.hub import Normalise, backbone


class Extractor:
    """Not a module, so that the hub's weights stay out of our checkpoints and model folders."""

    def __init__(self, name: str, stage: int) -> None:
        # Built once and shared, so it must not use up random numbers that a seeded run counts on.
        with torch.random.fork_rng(devices=[]):
            self.network: Any = backbone(name, True, out_indices=(stage,)).eval().requires_grad_(False)
        self.network.to(memory_format=torch.channels_last)
        self.normalise = Normalise.of(self.network)
        self.channels: int = self.network.feature_info.channels()[0]
        self.stride: int = self.network.feature_info.reduction()[0]
        self._latest: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def __call__(self, crops: torch.Tensor, scale: int) -> torch.Tensor:
        """Models that are compared see the same crop in turn, so the latest answer is kept."""
        latest = self._latest.get(scale)
        if torch.is_autocast_enabled(crops.device.type):
            return self._extract(crops, scale)
        if latest is None or not torch.equal(latest[0], crops.cpu()):
            latest = self._latest[scale] = (crops.cpu().clone(), self._extract(crops, scale))
        return latest[1].to(crops.device)

    @torch.no_grad()
    def _extract(self, crops: torch.Tensor, scale: int) -> torch.Tensor:
        """At scale 2 the crop is doubled and seen in four tiles, whose maps are stitched back in place."""
        x = self.normalise.to(crops.device)(crops)
        size = x.shape[-1]
        x = F.interpolate(x, size * scale, mode="bilinear")
        network = self.network.to(crops.device)
        rows = [[network(tile)[0] for tile in row.split(size, dim=3)] for row in x.split(size, dim=2)]
        return torch.cat([torch.cat(row, dim=3) for row in rows], dim=2).float()


shared_extractor = cache(Extractor)


class Reduction(nn.Module):
    """The leading principal components of genuine photos' features, each with unit variance."""

    def __init__(self, channels: int, kept: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(channels))
        self.axes = nn.Buffer(torch.zeros(kept, channels))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        reduced = torch.einsum("kc,bchw->bkhw", self.axes, features - self.mean[:, None, None])
        # As the disk cache holds them, so that a cached photo scores like a fresh one.
        return reduced.half()

    def fit(self, features: torch.Tensor) -> None:
        rows = features.movedim(1, -1).flatten(0, 2).cpu()
        variances, axes = torch.linalg.eigh(rows.T.cov().double())
        kept = len(self.axes)
        self.mean.copy_(rows.mean(0))
        self.axes.copy_((axes[:, -kept:] / variances[-kept:].clamp_min(1e-8).sqrt()).T.flip(0))


def join_scales(maps: list[torch.Tensor]) -> torch.Tensor:
    """Side by side along channels, so that a position means the same place in each."""
    size = max(x.shape[-1] for x in maps)
    return torch.cat([F.interpolate(x.float(), size) for x in maps], dim=1)
