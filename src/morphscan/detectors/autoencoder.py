"""SPL-MAD (Fang et al. 2022): a convolutional autoencoder, trained with self-paced weights."""

from itertools import pairwise

import torch
from torch import nn

from morphscan.detectors.base import Batch, DetectorNetwork
from morphscan.detectors.diffusion import Window, within
from morphscan.detectors.hub import Normalise


class Autoencoder(DetectorNetwork):
    def __init__(self, widths: tuple[int, ...], window: Window, warmup: int) -> None:
        super().__init__()
        steps = list(pairwise((3, *widths)))
        layers: list[nn.Module] = []
        for a, b in steps:
            layers += [nn.Conv2d(a, b, 4, 2, 1), nn.BatchNorm2d(b), nn.ReLU()]
        for a, b in reversed(steps):
            layers += [nn.ConvTranspose2d(b, a, 4, 2, 1), nn.BatchNorm2d(a), nn.ReLU()]
        self.body = nn.Sequential(*layers[:-2])
        self.normalise = Normalise()
        self.window = window
        self.warmup = warmup
        self.seen = nn.Buffer(torch.zeros((), dtype=torch.long))

    def forward(self, crops: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        errors = within(self._errors(crops), self.window)
        return errors.mean((1, 2)), errors

    def loss(self, batch: Batch) -> torch.Tensor:
        losses = self._errors(batch["crops"].flatten(0, 1)).mean((1, 2))
        self.seen.add_(1)
        paced = int(self.seen) - self.warmup
        return losses.mean() if paced <= 0 else (self_paced_weights(losses.detach(), paced) * losses).mean()

    def _errors(self, crops: torch.Tensor) -> torch.Tensor:
        x = self.normalise(crops)
        return (self.body(x).float() - x).square().mean(1)


def self_paced_weights(losses: torch.Tensor, step: int) -> torch.Tensor:
    """Morphs hidden among the photos are the easiest to rebuild, so the lowest losses count least.

    The cut-off rises from four deviations under the batch's mean to one.
    """
    cutoff = (losses.mean() - max(4 - 0.005 * step, 1) * losses.std(correction=0)).clamp_min(0)
    return (1 - cutoff / losses).clamp_min(0)
