"""The networks inside a denoiser: `(image, noise code) -> image`, for sides that `multiple` divides."""

from itertools import pairwise
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

_CODE = 32


class LocalNet(nn.Module):
    """A small U-Net with no normalisation, so that what it learns on patches holds on a whole face."""

    def __init__(self, channels: int, widths: tuple[int, ...], blocks: tuple[int, ...], patch: int) -> None:
        super().__init__()
        self.multiple = patch * 2 ** (len(widths) - 1)
        self.code = nn.Sequential(nn.Linear(1, _CODE), nn.SiLU(), nn.Linear(_CODE, _CODE), nn.SiLU())
        self.enter = nn.Sequential(nn.PixelUnshuffle(patch), nn.Conv2d(channels * patch**2, widths[0], 3, padding=1))
        self.levels = nn.ModuleList(
            nn.ModuleList(_Block(width) for _ in range(count)) for width, count in zip(widths, blocks, strict=True)
        )
        self.downs = nn.ModuleList(nn.Conv2d(a, b, 2, stride=2) for a, b in pairwise(widths))
        self.ups = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.last = _Block(widths[0])
        self.leave = nn.Sequential(nn.Conv2d(widths[0], channels * patch**2, 3, padding=1), nn.PixelShuffle(patch))

    def forward(self, x: torch.Tensor, noise_code: torch.Tensor) -> torch.Tensor:
        code = self.code(4 * noise_code[:, None] + 2)
        x = self.enter(x)
        skips = []
        for depth, level in enumerate(self.levels):
            if depth:
                skips.append(x)
                x = self.downs[depth - 1](x)
            for block in level.children():
                x = block(x, code)
        for up in reversed(self.ups):
            x = skips.pop() + F.interpolate(up(x), scale_factor=2.0)
        return self.leave(self.last(x, code))


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.modulate = nn.Linear(_CODE, 2 * width)
        self.second = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, x: torch.Tensor, code: torch.Tensor) -> torch.Tensor:
        gain, bias = self.modulate(code)[..., None, None].chunk(2, dim=1)
        return x + self.second(F.relu(self.first(x) * (1 + gain) + bias))


class UNet(nn.Module):
    """The U-Net of Ho et al. 2020, on patches, with attention at its lowest levels."""

    def __init__(
        self,
        channels: int,
        widths: tuple[int, ...],
        blocks: tuple[int, ...],
        patch: int,
        attention: int,
        dropout: float,
    ) -> None:
        from diffusers import UNet2DConditionModel  # Seconds to import, and most models have no use for it.

        super().__init__()
        attends = ["Attn" * (level >= len(widths) - attention) for level in range(len(widths))]
        self.patch = patch
        self.multiple = patch * 2 ** (len(widths) - 1)
        # Of the library's two U-Nets, only this one lets the levels differ in their number of blocks.
        self.body: Any = UNet2DConditionModel(
            in_channels=channels * patch**2,
            out_channels=channels * patch**2,
            block_out_channels=widths,
            layers_per_block=blocks,
            down_block_types=tuple(f"{kind}DownBlock2D" for kind in attends),
            up_block_types=tuple(f"{kind}UpBlock2D" for kind in reversed(attends)),
            mid_block_type=None,
            attention_head_dim=min(64, widths[0]),
            norm_num_groups=min(32, widths[0] // 4),
            dropout=dropout,
        )

    def forward(self, x: torch.Tensor, noise_code: torch.Tensor) -> torch.Tensor:
        return F.pixel_shuffle(self.body(F.pixel_unshuffle(x, self.patch), 250 * noise_code, None).sample, self.patch)
