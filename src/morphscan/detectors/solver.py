"""Removing noise with DPM-Solver++(2M) (Lu et al. 2022), in the variables of Karras et al. 2022."""

import math
from collections.abc import Callable

import numpy as np
import torch

_RHO = 7


def noise_levels(highest: float, lowest: float, steps: int) -> list[float]:
    """Karras et al., equation 5."""
    return (np.linspace(highest ** (1 / _RHO), lowest ** (1 / _RHO), steps) ** _RHO).tolist()


def solve(denoise: Callable[[torch.Tensor, float], torch.Tensor], x: torch.Tensor, levels: list[float]) -> torch.Tensor:
    """Take `x` from the first noise level to none, with one call of `denoise` a level."""
    clean = earlier = denoise(x, levels[0])
    for step in range(1, len(levels)):
        before, sigma = levels[step - 1], levels[step]
        aim = clean
        if step > 1:
            ratio = math.log(levels[step - 2] / before) / math.log(before / sigma)
            aim = clean + (clean - earlier) / (2 * ratio)
        x = sigma / before * x + (1 - sigma / before) * aim
        earlier, clean = clean, denoise(x, sigma)
    return clean
