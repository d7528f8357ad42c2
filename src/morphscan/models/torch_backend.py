"""Building a card's detectors as torch modules. Only training and feature branches need this."""

from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from morphscan.detectors.autoencoder import Autoencoder
from morphscan.detectors.classifier import Classifier
from morphscan.detectors.diffusion import Diffusion, FeatureMaps, Pixels, Reading
from morphscan.detectors.features import shared_extractor
from morphscan.detectors.networks import LocalNet, UNet
from morphscan.detectors.probe import Probe
from morphscan.detectors.retinaface import RetinaFace
from morphscan.errors import MorphscanError
from morphscan.models.card import REGIONS, AutoencoderSpec, ClassifierSpec, DiffusionSpec, ProbeSpec, Spec

M = TypeVar("M", bound=nn.Module)


def build(spec: Spec, size: int, pretrained: bool = False) -> nn.Module:
    if isinstance(spec, ClassifierSpec):
        return Classifier(spec.backbone, spec.stages, spec.per_pixel, spec.frozen, size, pretrained and spec.pretrained)
    if isinstance(spec, ProbeSpec):
        return Probe(spec.backbone, spec.blocks, spec.width, size, pretrained)
    if isinstance(spec, AutoencoderSpec):
        return Autoencoder(spec.widths, REGIONS[spec.region], spec.warmup)
    space: Pixels | FeatureMaps = Pixels(size)
    if features := spec.features:
        space = FeatureMaps(
            shared_extractor(features.backbone, features.stage), features.scales, features.channels, size
        )
    net, channels = spec.network, space.shape[0]
    local = net.kind == "local"
    network = (
        LocalNet(channels, net.widths, net.blocks, net.patch)
        if local
        else UNet(channels, net.widths, net.blocks, net.patch, net.attention, net.dropout)
    )
    return Diffusion(space, network, (spec.sigma_min, spec.sigma_max), reading_of(spec), local)


def reading_of(spec: DiffusionSpec) -> Reading:
    return Reading(spec.sigma, spec.steps, REGIONS[spec.region], spec.detail)


def with_weights(module: M, path: Path) -> M:
    try:
        module.load_state_dict(load_file(path))
    except RuntimeError:
        raise MorphscanError(f"{path} holds the weights of another network than these settings describe.") from None
    return module.eval()


def retinaface(path: Path) -> RetinaFace:
    return with_weights(RetinaFace(), path)


def require_device(device: str) -> None:
    present = {"cpu": True, "cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if not present.get(device):
        raise MorphscanError(f"Device '{device}' is not available here. Use --device cpu.")


class Runner:
    """A module, called like an ONNX graph."""

    def __init__(self, module: nn.Module, device: str = "cpu") -> None:
        require_device(device)
        self.module = module.to(device).eval()
        self.device = device

    @torch.no_grad()
    def __call__(self, crops: np.ndarray) -> list[np.ndarray]:
        return [output.cpu().numpy() for output in self.module(torch.tensor(crops, device=self.device))]
