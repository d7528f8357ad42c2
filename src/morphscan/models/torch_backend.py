"""Loading and running a card's detectors in torch. Only training, and detectors with no graph, need this."""

import re
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from morphscan.detectors.base import DetectorNetwork
from morphscan.detectors.retinaface import RetinaFace
from morphscan.errors import MorphscanError
from morphscan.faces.crop import Crop
from morphscan.models.kinds import Spec

M = TypeVar("M", bound=nn.Module)


def load_network(spec: Spec, model_crop: Crop, folder: Path, name: str) -> DetectorNetwork:
    """Build a detector, and give it the weights that `folder` holds under `name`. Raises as `with_weights` does."""
    network = spec.build((spec.crop or model_crop).size)
    for file, part in stored_parts(spec, network, name).items():
        with_weights(part, folder / file)
    return network.eval()


def stored_parts(spec: Spec, network: DetectorNetwork, name: str) -> dict[str, nn.Module]:
    """Return each weights file of the detector `name`, with the part of its network that the file holds."""
    parts = [part for part in (network.trained_part(), network.frozen_part()) if part is not None]
    return dict(zip(spec.weight_files(name), parts, strict=True))


def with_weights(module: M, path: Path) -> M:
    """Load a safetensors file into `module`, and return it. Raises `MorphscanError` if the shapes differ."""
    try:
        module.load_state_dict(load_file(path))
    except RuntimeError:
        raise MorphscanError(f"{path} holds the weights of another network than these settings describe.") from None
    return module.eval()


def retinaface(path: Path) -> RetinaFace:
    """Return the face finder whose weights a model folder holds at `path`."""
    return with_weights(RetinaFace(), path)


def require_device(device: str) -> None:
    """Raise `MorphscanError` unless torch can use `device` here: `cpu`, `mps`, `cuda` or `cuda:N`."""
    if cuda := re.fullmatch(r"cuda(?::(\d+))?", device):
        present = int(cuda[1] or 0) < torch.cuda.device_count()
    else:
        present = device == "cpu" or (device == "mps" and torch.backends.mps.is_available())
    if not present:
        raise MorphscanError(f"Device '{device}' is not available here. Use the device cpu.")


class Runner:
    """A module, called like an ONNX graph."""

    def __init__(self, module: nn.Module, device: str = "cpu") -> None:
        require_device(device)
        self.module = module.to(device).eval()
        self.device = device

    @torch.no_grad()
    def __call__(self, crops: np.ndarray) -> list[np.ndarray]:
        return [output.cpu().numpy() for output in self.module(torch.tensor(crops, device=self.device))]
