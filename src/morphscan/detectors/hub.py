"""Pretrained networks from the model hub."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import timm
import torch
from torch import nn

from morphscan.errors import MorphscanError

# The hub logs every retry and timm every unused layer; our one line says what matters.
for _name in ("timm", "huggingface_hub"):
    logging.getLogger(_name).setLevel(logging.ERROR)


def backbone(name: str, pretrained: bool, **options: Any) -> Any:
    """A timm network that returns the feature maps of its stages."""
    with fetching(name):
        return timm.create_model(name, pretrained=pretrained, features_only=True, **options)


def transformer(name: str, pretrained: bool, size: int, depth: int) -> Any:
    """The first `depth` blocks of a timm vision transformer, for pictures of `size` pixels."""
    with fetching(name):
        network: Any = timm.create_model(name, pretrained=pretrained, img_size=size, num_classes=0)
        network.prune_intermediate_layers([depth - 1], prune_norm=True)
    return network


@contextmanager
def fetching(name: str) -> Iterator[None]:
    """Turn any failure of the block into a `MorphscanError` about the hub's model `name`."""
    try:
        yield
    except Exception as error:  # The hub's HTTP clients share no base class.
        raise MorphscanError(
            f"Cannot load '{name}' from the model hub ({type(error).__name__}). Check the name and the "
            "connection to huggingface.co, or point HF_HOME at a cache that holds it."
        ) from None


class Normalise(nn.Module):
    """Crops (batch x height x width x RGB, bytes) to what a network expects."""

    def __init__(self, mean: tuple[float, ...] = (0.5,) * 3, std: tuple[float, ...] = (0.5,) * 3) -> None:
        super().__init__()
        self.mean = nn.Buffer(255 * torch.tensor(mean).view(1, 3, 1, 1), persistent=False)
        self.std = nn.Buffer(255 * torch.tensor(std).view(1, 3, 1, 1), persistent=False)

    @classmethod
    def of(cls, network: Any) -> "Normalise":
        return cls(network.pretrained_cfg["mean"], network.pretrained_cfg["std"])

    def forward(self, crops: torch.Tensor) -> torch.Tensor:
        return (crops.permute(0, 3, 1, 2).float() - self.mean) / self.std
