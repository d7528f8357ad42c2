"""Three small heads on a frozen vision transformer, each looking for one trace of morphing.

Tuning the backbone, even by a low-rank term, fits our own morphs and the training faces, and then finds
other tools' morphs far less well.
"""

from collections.abc import Iterable

import torch
from torch import nn
from torch.nn import functional as F

from morphscan.detectors.base import Batch, DetectorNetwork
from morphscan.detectors.hub import Normalise, backbone

# In this order: skin averaged with another's, ghosting, and generator artefacts.
HEADS = 3
# The features' mean and spread are those of the first crops that training sees.
_SETTLING_CROPS = 1024
_DROPOUT = 0.25
# A place counts as ghosting only well past this logit. Genuine faces have many doubtful ones.
_SURE = 3


class Probe(DetectorNetwork):
    """The score is a soft maximum of the heads' deviations from genuine photos: one alone can flag a photo."""

    def __init__(self, name: str, blocks: tuple[int, ...], width: int, size: int, pretrained: bool) -> None:
        super().__init__()
        self.body = backbone(name, pretrained, out_indices=blocks, img_size=size).requires_grad_(False)
        self.normalise = Normalise.of(self.body)
        channels, hidden = sum(self.body.feature_info.channels()), HEADS * width
        self.seen = nn.Buffer(torch.tensor(0))
        self.moments = nn.Buffer(torch.stack([torch.zeros(channels), torch.ones(channels)]))
        self.enter = nn.Linear(channels, hidden)
        self.neighbours = nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden)
        self.mix = nn.Conv2d(hidden, hidden, 1, groups=HEADS)
        self.leave = nn.Conv2d(hidden, HEADS, 1, groups=HEADS)
        self.centres = nn.Buffer(torch.zeros(HEADS))
        self.spreads = nn.Buffer(torch.ones(HEADS))
        self.face = nn.Buffer(_oval(size // self.body.feature_info.reduction()[0]), persistent=False)

    def forward(self, crops: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        logits = self._logits(crops)
        score = ((self._pooled(logits) - self.centres) / self.spreads).logsumexp(1)
        blended, ghosting, generated = logits.unbind(1)
        # What each head would say if the whole crop were like this place. The first has no say beyond the face.
        places = torch.stack([blended, F.softplus(ghosting - _SURE).sqrt(), generated], -1)
        first, *others = ((places - self.centres) / self.spreads).unbind(-1)
        return score, torch.stack([first + self.face.log(), *others], -1).logsumexp(-1)

    @torch.no_grad()
    def fit_scales(self, genuine: Iterable[torch.Tensor]) -> None:
        """From batches of genuine crops that the weights were not fitted on."""
        pooled = torch.cat([self._pooled(self._logits(crops.to(self.face.device))) for crops in genuine])
        self.centres.copy_(pooled.mean(0))
        self.spreads.copy_(pooled.std(0).clamp_min(1e-6))

    def loss(self, batch: Batch) -> torch.Tensor:
        """Cross-entropy by place for each head, and over the whole face for the first.

        `crops` is batch x 2 x size x size x 3: a parent and its morph. `target_maps` is batch x heads x h x w, and
        says where each head should find something. With logits p of the parent, m of the morph, and targets t,
        a head's loss by place is sum(softplus(p) * (t + mean(t)) / 2 + softplus(-m) * t) / (sum(t) + 1).
        """
        parent, morph = self._logits(batch["crops"].flatten(0, 1)).unflatten(0, (-1, 2)).unbind(1)
        wanted = F.adaptive_avg_pool2d(batch["target_maps"], parent.shape[-2:])
        # Half of a parent's weight lies where its morph's does, and half is spread over the crop.
        clean = (wanted + wanted.mean((2, 3), keepdim=True)) / 2
        by_place = (F.softplus(parent) * clean + F.softplus(-morph) * wanted).sum((0, 2, 3))
        by_place = by_place / (wanted.sum((0, 2, 3)) + 1)
        # Averaging is faint in any one place, so the first head also answers for the face as a whole.
        share = wanted[:, 0] * self.face / self.face.sum()
        covered = share.sum((1, 2))
        means = [(side[:, 0] * share).sum((1, 2)) / (covered + 1e-6) for side in (parent, morph)]
        by_face = ((F.softplus(means[0]) + F.softplus(-means[1])) * covered).sum() / (covered.sum() + 0.1)
        return (by_place.sum() + by_face) / 2

    def _pooled(self, logits: torch.Tensor) -> torch.Tensor:
        """Ghosting may be small, so its evidence adds up. The other traces are faint and wide, and are averaged."""
        blended, ghosting, generated = logits.unbind(1)
        over_face = (blended * self.face).sum((1, 2)) / self.face.sum()
        return torch.stack([over_face, F.softplus(ghosting - _SURE).mean((1, 2)).sqrt(), generated.mean((1, 2))], 1)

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
