"""Small networks that read frozen features patch by patch, and the score that they give together."""

from collections.abc import Iterable, Mapping

import torch
from torch import nn
from torch.nn import functional as F

from morphscan.detectors.base import Batch, Trainable

# The features' mean and spread are those of the first crops that training sees.
_SETTLING_CROPS = 512
_DROPOUT = 0.25
# A patch counts as a spot only well past this logit. Genuine photos have many doubtful ones.
_SURE = 3
# Training pulls a face's mean logit towards minus this if genuine, and towards plus this if morphed. Cross-entropy
# alone lets genuine people scatter, and another tool's fainter morphs then hide among them.
_MARGIN = 2
_PULL_ON_GENUINE, _PULL_ON_MORPHS = 0.5, 0.3
# A head's unit is set at this quantile of genuine photos, near which the review threshold lies. A normal
# distribution has it this many standard deviations above the median.
_TAIL, _TAIL_DEVIATIONS = 0.975, 1.96
# What the map shows, in deviations, where a head has no say.
_NO_EVIDENCE = -6.0


class Heads(Trainable):
    """One logit a patch from each head, pooled, put on the head's own scale, and joined by a soft maximum.

    Args:
        channels: The features of one patch.
        width: Each head's hidden channels.
        pooling: Each head's name, with `face` or `spots`.
        seen: A square grid, true at the patches that have features.
        face: The same grid, true on the face.
    """

    def __init__(
        self, channels: int, width: int, pooling: Mapping[str, str], seen: torch.Tensor, face: torch.Tensor
    ) -> None:
        super().__init__()
        self.names = list(pooling)
        count, hidden, patches = len(pooling), len(pooling) * width, int(seen.sum())
        self.crops_seen = nn.Buffer(torch.tensor(0))
        self.moments = nn.Buffer(torch.stack([torch.zeros(channels), torch.ones(channels)]))
        self.enter = nn.Linear(channels, hidden)
        self.neighbours = nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden)
        self.mix = nn.Conv2d(hidden, hidden, 1, groups=count)
        self.leave = nn.Conv2d(hidden, count, 1, groups=count)
        self.centres = nn.Buffer(torch.zeros(count))
        self.spreads = nn.Buffer(torch.ones(count))
        # Where each cell of the grid finds its patch. The others find a row of zeros after the last patch.
        self.places = nn.Buffer(
            torch.where(seen, seen.flatten().cumsum(0).view_as(seen) - 1, patches), persistent=False
        )
        self.pools_spots = nn.Buffer(torch.tensor([kind == "spots" for kind in pooling.values()]), persistent=False)
        areas = torch.stack([seen & ~face if kind == "spots" else seen & face for kind in pooling.values()])
        self.areas = nn.Buffer(areas.float(), persistent=False)

    def forward(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Take batch x patches x channels to scores (batch) and maps (batch x side x side), in deviations.

        With each head's pooled value x, z = (x - centre) / spread, and the score is log(sum(exp(z))).
        """
        logits = self.logits(features)
        score = ((self.pooled(logits) - self.centres) / self.spreads).logsumexp(1)
        by_patch = torch.where(self.pools_spots[:, None, None], F.softplus(logits - _SURE).sqrt(), logits)
        deviations = (by_patch - self.centres[:, None, None]) / self.spreads[:, None, None]
        return score, torch.where(self.areas > 0, deviations, _NO_EVIDENCE).logsumexp(1)

    def logits(self, features: torch.Tensor) -> torch.Tensor:
        """Return batch x heads x side x side."""
        hidden = F.pad(self.enter(self._standardised(features.float())), (0, 0, 0, 1))
        hidden = hidden[:, self.places].permute(0, 3, 1, 2)
        hidden = F.gelu(hidden + self.neighbours(hidden))
        return self.leave(hidden + F.gelu(self.mix(hidden))).float()

    def pooled(self, logits: torch.Tensor) -> torch.Tensor:
        """Return batch x heads: the mean logit, or for `spots` the root of the mean of softplus(logit - 3)."""
        spots = self._mean(F.softplus(logits - _SURE)).sqrt()
        return torch.where(self.pools_spots, spots, self._mean(logits))

    def fit_scales(self, genuine: Iterable[torch.Tensor]) -> None:
        """Put each head on the scale of its own genuine tail, so that no heavy tail drowns the other heads."""
        pooled = torch.cat([self.pooled(self.logits(features)) for features in genuine])
        self.centres.copy_(pooled.quantile(0.5, dim=0))
        self.spreads.copy_(((pooled.quantile(_TAIL, dim=0) - self.centres) / _TAIL_DEVIATIONS).clamp_min(1e-6))

    def loss(self, batch: Batch) -> torch.Tensor:
        """The sum of the heads' losses, each over the examples that it is taught.

        `features` is batch x 2 x patches x channels: a parent and its morph. `taught` is batch x heads, 1 or 0.
        `ghosting` is batch x h x w, from 0 to 1, and is what a `spots` head should find on the morph.
        """
        parent, morph = self.logits(batch["features"].flatten(0, 1)).unflatten(0, (-1, 2)).unbind(1)
        taught = batch["taught"].float()
        by_face = (self._face_loss(parent, morph) * taught).sum(0) / taught.sum(0).clamp_min(1)
        return torch.where(self.pools_spots, self._spots_loss(parent, morph, batch["ghosting"], taught), by_face).sum()

    def _face_loss(self, parent: torch.Tensor, morph: torch.Tensor) -> torch.Tensor:
        """Cross-entropy by patch and of the face's mean, plus the pull towards the margins. Batch x heads."""
        by_patch = self._mean(F.softplus(parent) + F.softplus(-morph))
        genuine, morphed = self._mean(parent), self._mean(morph)
        pull = _PULL_ON_GENUINE * (genuine + _MARGIN).square() + _PULL_ON_MORPHS * (morphed - _MARGIN).square()
        return by_patch + F.softplus(genuine) + F.softplus(-morphed) + pull

    def _spots_loss(
        self, parent: torch.Tensor, morph: torch.Tensor, ghosting: torch.Tensor, taught: torch.Tensor
    ) -> torch.Tensor:
        """Cross-entropy where the morph shows ghosting, and everywhere on every parent. One value a head."""
        # Squared, so that a patch with a sliver of ghosting, which it may not show, counts for little.
        wanted = (
            F.adaptive_avg_pool2d(ghosting[:, None], len(self.places)).square() * self.areas * taught[..., None, None]
        )
        paired = ((F.softplus(parent) / 2 + F.softplus(-morph)) * wanted).sum((0, 2, 3)) / (wanted.sum((0, 2, 3)) + 1)
        return paired + self._mean(F.softplus(parent)).mean(0)

    def _mean(self, values: torch.Tensor) -> torch.Tensor:
        return (values * self.areas).sum((2, 3)) / self.areas.sum((1, 2))

    def _standardised(self, features: torch.Tensor) -> torch.Tensor:
        if self.training and self.crops_seen < _SETTLING_CROPS:
            self.crops_seen.add_(len(features))
            moments = torch.stack([features.mean((0, 1)), features.square().mean((0, 1))])
            self.moments.lerp_(moments, len(features) / self.crops_seen)
        mean, square = self.moments
        gain = (square - mean * mean + 1e-6).rsqrt()
        if self.training:  # A parent and its morph lose the same channels.
            gain = F.dropout(gain.expand(len(features) // 2, 1, -1), _DROPOUT).repeat_interleave(2, 0)
        return (features - mean) * gain
