"""A timm backbone that says, place by place, whether a face was blended."""

import torch
from torch import nn
from torch.nn import functional as F

from morphscan.detectors.base import Batch, DetectorNetwork
from morphscan.detectors.hub import Normalise, backbone

_WIDTH = 64


class Classifier(DetectorNetwork):
    """The score is the map's mean or, with `per_pixel`, its root mean square: the map is its real evidence."""

    def __init__(
        self,
        name: str,
        stages: tuple[int, ...],
        per_pixel: bool,
        frozen: tuple[str, ...],
        size: int,
        pretrained: bool,
    ) -> None:
        super().__init__()
        sized = {"img_size": size} if name.startswith("vit") else {}
        self.body = backbone(name, pretrained, out_indices=stages, **sized)
        self.normalise = Normalise.of(self.body)
        self.per_pixel = per_pixel
        self.laterals = nn.ModuleList(nn.Conv2d(c, _WIDTH, 1) for c in self.body.feature_info.channels())
        self.head = nn.Sequential(nn.BatchNorm2d(_WIDTH), nn.SiLU(), nn.Conv2d(_WIDTH, 1, 1))
        self.verdict = nn.Parameter(torch.tensor([1.0, 2.0 * per_pixel]))
        for path, parameter in self.body.named_parameters():
            parameter.requires_grad = not path.startswith(frozen)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, crops: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        logits = self._logits(crops)
        if not self.per_pixel:
            return logits.mean((1, 2)), logits
        # Evidence adds up over places and grows with certainty, so a small sure splice counts like a large blend.
        evidence = F.softplus(logits)
        return evidence.mean((1, 2)).sqrt(), evidence.sqrt()

    def _logits(self, crops: torch.Tensor) -> torch.Tensor:
        maps = [lateral(x) for lateral, x in zip(self.laterals, self.body(self.normalise(crops)), strict=True)]
        merged = maps[0]
        for coarser in maps[1:]:
            merged = merged + F.interpolate(coarser, merged.shape[-2:], mode="bilinear")
        return self.head(merged).float()[:, 0]

    def loss(self, batch: Batch) -> torch.Tensor:
        """Each example holds one or more crops, each with the mask of what was blended in it."""
        logits = self._logits(batch["crops"].flatten(0, 1))
        scores = logits.mean((1, 2))
        if self.per_pixel:  # The log-odds of the share that looks blended.
            scores = logits.sigmoid().mean((1, 2)).log() - (-logits).sigmoid().mean((1, 2)).log()
        masks = batch["masks"].flatten(0, 1)
        labels = (masks.amax((1, 2)) > 0).float()
        # Softened labels keep the scores of easy photos apart, which thresholds and fusion need.
        loss = F.binary_cross_entropy_with_logits(self.verdict[0] * scores + self.verdict[1], 0.01 + 0.98 * labels)
        if self.per_pixel:
            wanted = F.interpolate(masks[:, None], logits.shape[-2:], mode="area")[:, 0]
            loss = loss + 2 * F.binary_cross_entropy_with_logits(logits, wanted)
        return loss
