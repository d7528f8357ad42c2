"""The landmark network: every cell of a feature map votes for every point."""

import torch
from torch import nn

from morphscan.detectors.hub import Normalise, backbone
from morphscan.faces.landmarks import SIZE
from morphscan.faces.points import COUNT

_STRIDE = 8


class LandmarkNet(nn.Module):
    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.body = backbone("mobilenetv3_large_100.ra_in1k", pretrained, out_indices=(2, 3, 4))
        # The last stage only widens the features for ImageNet's thousand classes.
        self.body.blocks[-1] = nn.Identity()
        self.body.blocks[-2] = self.body.blocks[-2][:2]
        self.normalise = Normalise.of(self.body)
        self.laterals = nn.ModuleList(nn.Conv2d(channels, 96, 1) for channels in (40, 112, 160))
        self.head = nn.Sequential(
            nn.Conv2d(96, 96, 5, padding=2, groups=96),
            nn.Conv2d(96, 96, 1),
            nn.BatchNorm2d(96),
            nn.ReLU(),
            nn.Conv2d(96, 3 * COUNT, 1),
        )
        centres = (torch.arange(SIZE // _STRIDE) + 0.5) * _STRIDE / SIZE
        grid = torch.stack(torch.meshgrid(centres, centres, indexing="xy")).flatten(1)
        self.cells = nn.Buffer(grid, persistent=False)

    def forward(self, crops: torch.Tensor) -> torch.Tensor:
        """Points in the unit square, batch x points x 2."""
        return self._vote(crops)[0]

    def loss(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        points, weights = self._vote(batch["crop"])
        wanted = batch["points"]
        # Telling the nearest cells to vote finds the points far sooner than the distance alone does.
        nearness = (-(self.cells - wanted[..., None]).square().sum(2) * (SIZE / _STRIDE) ** 2).softmax(-1)
        spread = -(nearness * weights).sum(-1).mean()
        return 50 * (points - wanted).norm(dim=-1).mean() + 0.2 * spread

    def _vote(self, crops: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        maps = [lateral(x) for lateral, x in zip(self.laterals, self.body(self.normalise(crops)), strict=True)]
        merged = maps[2]
        for finer in (maps[1], maps[0]):
            merged = finer + nn.functional.interpolate(merged, scale_factor=2.0, mode="bilinear")
        votes = self.head(merged).float().flatten(2).unflatten(1, (COUNT, 3))
        weights = votes[:, :, 0].log_softmax(-1)
        places = self.cells + votes[:, :, 1:] * _STRIDE / SIZE
        return (weights.exp()[:, :, None] * places).sum(-1), weights
