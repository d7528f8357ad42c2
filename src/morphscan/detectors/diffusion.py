"""MAD-DDPM's two branches: add noise, remove it, and measure how far the result is from the start."""

from dataclasses import dataclass
from typing import cast

import torch
from torch import nn
from torch.nn import functional as F

from morphscan.detectors.base import Batch, DetectorNetwork
from morphscan.detectors.denoiser import Denoiser
from morphscan.detectors.features import Extractor, Reduction, join_scales
from morphscan.detectors.hub import Normalise
from morphscan.detectors.solver import noise_levels, solve

Window = tuple[float, float, float, float]
# The side of a spot, in pixels: about a pupil's, and wide enough that noise and sharpening do not darken it.
_SPOT = 5


@dataclass(frozen=True)
class InferenceSettings:
    """How a trained branch is read: the noise added, the solver's steps, and the part of the crop that counts.

    With `detail`, only the error's finest band counts. The broad bands are mostly our own noise, which no
    denoiser can tell from shading.
    """

    sigma: float
    steps: int
    window: Window
    detail: bool = False


def within(x: torch.Tensor, window: Window) -> torch.Tensor:
    left, top, right, bottom = (round(edge * x.shape[-1]) for edge in window)
    return x[..., top:bottom, left:right]


class Pixels(nn.Module):
    """The pixel branch's space: crops from -1 to 1, or with `levelled` at one exposure and contrast."""

    sigma_data = 0.5

    def __init__(self, size: int, levelled: bool = False) -> None:
        super().__init__()
        self.shape = (3, size, size)
        self.levelled = levelled
        self.normalise = Normalise()

    def forward(self, crops: torch.Tensor) -> torch.Tensor:
        pixels = self.normalise(crops)
        return level(pixels) if self.levelled else pixels

    def of_batch(self, batch: Batch) -> torch.Tensor:
        return self(batch["crops"].flatten(0, 1))


def level(pixels: torch.Tensor) -> torch.Tensor:
    """Put each picture's mean at 0, and its darkest spot at -1, so that a * pixels + b gives the same for any a > 0.

    In a face the darkest spot is a pupil or a nostril. Unlike the standard deviation, morphing barely changes it.
    """
    grey = pixels.mean(1, keepdim=True)
    mean = grey.mean((2, 3), keepdim=True)
    darkest = F.avg_pool2d(grey, _SPOT, 1).amin((2, 3), keepdim=True)
    return (pixels - mean) / (mean - darkest).clamp_min(1e-3)


class FeatureMaps(nn.Module):
    sigma_data = 1.0

    def __init__(self, extractor: Extractor, scales: tuple[int, ...], kept: int, size: int) -> None:
        super().__init__()
        side = size // extractor.stride * max(scales)
        self.shape = (kept * len(scales), side, side)
        self.extractor = extractor
        self.reductions = nn.ModuleDict({str(scale): Reduction(extractor.channels, kept) for scale in scales})

    def reduction(self, scale: str) -> Reduction:
        return cast(Reduction, self.reductions[scale])

    def forward(self, crops: torch.Tensor) -> torch.Tensor:
        return join_scales([self.reduction(scale)(self.extractor(crops, int(scale))) for scale in self.reductions])

    def of_batch(self, batch: Batch) -> torch.Tensor:
        return join_scales([batch[scale] for scale in self.reductions])


class Diffusion(DetectorNetwork):
    """A `local` network denoises only the window; any other sees the whole crop."""

    def __init__(
        self,
        space: Pixels | FeatureMaps,
        network: nn.Module,
        sigmas: tuple[float, float],
        inference: InferenceSettings,
        local: bool,
    ) -> None:
        super().__init__()
        self.space = space
        self.denoiser = Denoiser(network, space.sigma_data)
        self.sigmas = sigmas
        self.inference = inference
        self.local = local
        # Drawn once and stored, so that a photo scores the same on every run and in every batch.
        noise = torch.randn(1, *space.shape, generator=torch.Generator().manual_seed(0))
        self.noise = nn.Buffer(noise.half().float())

    def forward(self, crops: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        errors = self.errors(self.space(crops), self.inference)
        return errors.mean((1, 2)), errors

    def errors(self, clean: torch.Tensor, inference: InferenceSettings) -> torch.Tensor:
        noisy = clean + inference.sigma * self.noise
        if self.local:
            clean, noisy = within(clean, inference.window), within(noisy, inference.window)
        levels = noise_levels(inference.sigma, min(self.sigmas[0], inference.sigma / 2), inference.steps)
        restored = solve(lambda x, sigma: self.denoiser(x, x.new_full((len(x),), sigma)), noisy, levels)
        missed = restored - clean
        if inference.detail:
            missed = missed - F.avg_pool2d(missed, 3, 1, 1, count_include_pad=False)
        errors = missed.square().mean(1)
        return errors if self.local else within(errors, inference.window)

    def loss(self, batch: Batch) -> torch.Tensor:
        return self.denoiser.loss(self.space.of_batch(batch), *self.sigmas)
