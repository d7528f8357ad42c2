"""An image generator's autoencoder, which redraws a picture with the texture that generators invent."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
import torch

from morphscan.detectors.hub import Normalise, fetching

NAME = "stabilityai/sd-vae-ft-mse"


class Generator:
    """Loads its network when first called. A picture's sides must be multiples of 8."""

    def __init__(self, device: torch.device | str = "cpu") -> None:
        self.device = device

    @torch.no_grad()
    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        code = self._network.encode(Normalise()(torch.tensor(pixels[None])).to(self.device)).latent_dist.mean
        drawn = self._network.decode(code).sample[0].float()
        return (127.5 * (drawn.permute(1, 2, 0) + 1)).round().clamp(0, 255).byte().contiguous().cpu().numpy()

    @cached_property
    def _network(self) -> Any:
        from diffusers import AutoencoderKL  # Seconds to import.

        with fetching(NAME), warnings.catch_warnings(action="ignore"):
            network = AutoencoderKL.from_pretrained(NAME, use_safetensors=True)
        return network.eval().to(self.device, memory_format=torch.channels_last)
