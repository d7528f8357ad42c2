"""The preconditioning and loss of Karras et al. 2022 (EDM), around any network."""

import math
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F


class Denoiser(nn.Module):
    def __init__(self, network: Any, sigma_data: float) -> None:
        super().__init__()
        self.network = network
        self.sigma_data = sigma_data

    def forward(self, noisy: torch.Tensor, sigma: torch.Tensor) -> torch.Tensor:
        """Equation 7, with the coefficients of table 1. `sigma` holds one level an image."""
        level = sigma.view(-1, 1, 1, 1)
        total = (level**2 + self.sigma_data**2).sqrt()
        height, width = noisy.shape[-2:]
        padded = F.pad(noisy / total, (0, -width % self.network.multiple, 0, -height % self.network.multiple))
        predicted = self.network(padded, sigma.log() / 4)[..., :height, :width].float()
        return (self.sigma_data / total) ** 2 * noisy + level * self.sigma_data / total * predicted

    def loss(self, clean: torch.Tensor, lowest: float, highest: float) -> torch.Tensor:
        """Equation 8, with noise levels spread evenly in their logarithm."""
        sigma = torch.empty(len(clean), device=clean.device).uniform_(math.log(lowest), math.log(highest)).exp()
        restored = self(clean + sigma.view(-1, 1, 1, 1) * torch.randn_like(clean), sigma)
        weight = (sigma**2 + self.sigma_data**2) / (sigma * self.sigma_data) ** 2
        return (weight * (restored - clean).square().mean((1, 2, 3))).mean()
