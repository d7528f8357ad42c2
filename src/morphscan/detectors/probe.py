"""Three small experts on a frozen vision transformer, each looking for one trace of morphing.

Tuning the backbone, even by a low-rank term, fits our own morphs and the training faces, and then finds
other tools' morphs far less well.
"""

from collections.abc import Iterable

import torch
from torch import nn
from torch.nn import functional as F

from morphscan.detectors.hub import Normalise, backbone

# In this order: skin averaged with another's, half-transparent ghosts, and a generator's paint.
EXPERTS = 3
# The features' mean and spread are those of the first crops that training sees.
_SETTLING_CROPS = 1024
_DROPOUT = 0.25
# A place counts as a ghost only well past this logit. Genuine faces have many doubtful ones.
_SURE = 3


class Probe(nn.Module):
    """The score is a soft maximum of the experts' deviations from genuine photos: one alone can flag a photo."""

    def __init__(self, name: str, blocks: tuple[int, ...], width: int, size: int, pretrained: bool) -> None:
        super().__init__()
        self.body = backbone(name, pretrained, out_indices=blocks, img_size=size).requires_grad_(False)
        self.normalise = Normalise.of(self.body)
        channels, hidden = sum(self.body.feature_info.channels()), EXPERTS * width
        self.seen = nn.Buffer(torch.tensor(0))
        self.moments = nn.Buffer(torch.stack([torch.zeros(channels), torch.ones(channels)]))
        self.enter = nn.Linear(channels, hidden)
        self.neighbours = nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden)
        self.mix = nn.Conv2d(hidden, hidden, 1, groups=EXPERTS)
        self.leave = nn.Conv2d(hidden, EXPERTS, 1, groups=EXPERTS)
        self.centres = nn.Buffer(torch.zeros(EXPERTS))
        self.spreads = nn.Buffer(torch.ones(EXPERTS))
        self.face = nn.Buffer(_oval(size // self.body.feature_info.reduction()[0]), persistent=False)

    def forward(self, crops: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        logits = self._logits(crops)
        score = ((self._pooled(logits) - self.centres) / self.spreads).logsumexp(1)
        blended, ghosts, painted = logits.unbind(1)
        # What each expert would say if the whole crop were like this place. The first has no say beyond the face.
        places = torch.stack([blended, F.softplus(ghosts - _SURE).sqrt(), painted], -1)
        first, *others = ((places - self.centres) / self.spreads).unbind(-1)
        return score, torch.stack([first + self.face.log(), *others], -1).logsumexp(-1)

    @torch.no_grad()
    def fit_scales(self, genuine: Iterable[torch.Tensor]) -> None:
        """From batches of genuine crops that the weights were not fitted on."""
        pooled = torch.cat([self._pooled(self._logits(crops.to(self.face.device))) for crops in genuine])
        self.centres.copy_(pooled.mean(0))
        self.spreads.copy_(pooled.std(0).clamp_min(1e-6))

    def loss(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        """Each example is a parent and its morph, with a map for each expert of where it should find something."""
        parent, morph = self._logits(batch["crops"].flatten(0, 1)).unflatten(0, (-1, 2)).unbind(1)
        wanted = F.adaptive_avg_pool2d(batch["traces"], parent.shape[-2:])
        # Half of a parent's weight lies where its morph's does, and half is spread over the crop.
        clean = (wanted + wanted.mean((2, 3), keepdim=True)) / 2
        by_place = (F.softplus(parent) * clean + F.softplus(-morph) * wanted).sum((0, 2, 3))
        by_place = by_place / (wanted.sum((0, 2, 3)) + 1)
        # Averaging is faint in any one place, so the first expert also answers for the face as a whole.
        share = wanted[:, 0] * self.face / self.face.sum()
        covered = share.sum((1, 2))
        means = [(side[:, 0] * share).sum((1, 2)) / (covered + 1e-6) for side in (parent, morph)]
        by_face = ((F.softplus(means[0]) + F.softplus(-means[1])) * covered).sum() / (covered.sum() + 0.1)
        return (by_place.sum() + by_face) / 2

    def _pooled(self, logits: torch.Tensor) -> torch.Tensor:
        """A ghost may be small, so its evidence adds up. The other traces are faint and wide, and are averaged."""
        blended, ghosts, painted = logits.unbind(1)
        over_face = (blended * self.face).sum((1, 2)) / self.face.sum()
        return torch.stack([over_face, F.softplus(ghosts - _SURE).mean((1, 2)).sqrt(), painted.mean((1, 2))], 1)

    def _logits(self, crops: torch.Tensor) -> torch.Tensor:
        maps = [x.permute(0, 2, 3, 1).float() for x in self.body(self.normalise(crops))]
        features = torch.cat([F.layer_norm(x, x.shape[-1:]) for x in maps], -1)
        if self.training and self.seen < _SETTLING_CROPS:
            self.seen.add_(len(crops))
            moments = torch.stack([features.mean((0, 1, 2)), features.square().mean((0, 1, 2))])
            self.moments.lerp_(moments, len(crops) / self.seen)
        mean, square = self.moments
        features = (features - mean) * (square - mean * mean + 1e-6).rsqrt()
        if self.training:  # The same channels for a parent and its morph.
            kept = F.dropout(features.new_ones(len(crops) // 2, 1, 1, len(mean)), _DROPOUT)
            features = features * kept.repeat_interleave(2, 0)
        hidden = self.enter(features).permute(0, 3, 1, 2)
        hidden = F.gelu(hidden + self.neighbours(hidden))
        return self.leave(hidden + F.gelu(self.mix(hidden))).float()


def _oval(side: int) -> torch.Tensor:
    """Nearly 1 where the crop holds the face, and nearly 0 around it."""
    places = (torch.arange(side) + 0.5) / side
    return torch.sigmoid(10 * (1 - torch.hypot((places - 0.5) / 0.24, (places[:, None] - 0.57) / 0.33)))
