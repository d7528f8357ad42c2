"""What every detector's network can do."""

from collections.abc import Iterable

import torch
from torch import nn

Batch = dict[str, torch.Tensor]


class Trainable(nn.Module):
    """What the training loop fits."""

    def loss(self, batch: Batch) -> torch.Tensor:
        """Return the mean loss of a batch of examples."""
        raise NotImplementedError


class DetectorNetwork(Trainable):
    """Its `forward` takes crops (batch x size x size x RGB, bytes) to raw scores (batch) and maps (batch x h x w).

    A map gives the raw score that the crop would get if all of it were like each place.
    """

    def trained_part(self) -> Trainable:
        """Return the part that training changes, and that the detector's own weights file holds."""
        return self

    def frozen_part(self) -> nn.Module | None:
        """Return the pretrained part that has a file of its own, if there is one."""
        return None

    def fit_scales(self, genuine: Iterable[torch.Tensor]) -> None:
        """Set any inner scales, from batches of genuine crops that the weights were not fitted on."""
