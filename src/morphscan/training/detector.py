"""Training one detector of a preset."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from morphscan.detectors.base import DetectorNetwork
from morphscan.errors import MorphscanError
from morphscan.faces.crop import Crop
from morphscan.files import content_key
from morphscan.models.folder import Folder
from morphscan.models.kinds.spec import ExampleKind
from morphscan.models.torch_backend import load_network, with_weights
from morphscan.training.config import DetectorConfig, Schedule
from morphscan.training.crop_examples import Crops, cache_features
from morphscan.training.export import round_to_half
from morphscan.training.loop import Hardware, fit, snapshot_paths
from morphscan.training.morph_examples import GENERATED, FreshMorphs, LabelledPhotos
from morphscan.training.portraits import Portraits
from morphscan.training.redrawn import stock_redrawn
from morphscan.training.stocks import stock_features
from morphscan.training.stream import Examples

# Adapting a trained model: a few passes at a lower rate, so that it does not forget what it knew.
_ADAPTING_PASSES = 10
_ADAPTING_RATE = 0.1


@dataclass(frozen=True)
class Run:
    """What the detectors of one training run share. `morphs` are those that the user labelled."""

    folder: Path
    hardware: Hardware
    crop: Crop
    genuine: Portraits
    morphs: Portraits
    start: Folder | None


def starting_network(name: str, config: DetectorConfig, crop: Crop, start: Folder | None) -> DetectorNetwork:
    """Return a new network, or the one called `name` in `start`. Raises `MorphscanError` if it has none."""
    torch.manual_seed(config.schedule.seed)
    if start is None:
        network = config.spec.build((config.spec.crop or crop).size, pretrained=True)
        if frozen := network.frozen_part():
            round_to_half(frozen)
        return network
    if name not in start.card.detectors or start.card.detectors[name].spec.kind != config.spec.kind:
        raise MorphscanError(
            f"Model '{start.card.name}' has no {config.spec.kind} called '{name}'. Use the preset that it came from."
        )
    return load_network(config.spec, crop, start.path, name)


def train_detector(name: str, config: DetectorConfig, network: DetectorNetwork, run: Run) -> dict[int, DetectorNetwork]:
    """Train or resume, and return the detector's snapshots by step, with the weights that files would hold."""
    examples = _EXAMPLES[config.spec.trains_on](config, network, run)
    schedule = _adapted(config.schedule, examples.count) if run.start else config.schedule
    checkpoint = run.folder / f"{name}.safetensors"
    average = fit(network.trained_part(), examples, schedule, checkpoint, run.hardware)
    network.trained_part().load_state_dict(average.state_dict())
    network.to(run.hardware.accelerator.device).eval().requires_grad_(False)
    snapshots = {}
    for step, path in snapshot_paths(schedule, checkpoint).items():
        snapshots[step] = copy.deepcopy(network)
        with_weights(snapshots[step].trained_part(), path)
    snapshots[schedule.steps] = network
    for snapshot in snapshots.values():
        round_to_half(snapshot)
    return snapshots


def _adapted(schedule: Schedule, items: int) -> Schedule:
    examples = min(schedule.examples, _ADAPTING_PASSES * items)
    return schedule.model_copy(update={"examples": examples, "rate": schedule.rate * _ADAPTING_RATE})


def _key(config: DetectorConfig, run: Run) -> str:
    """Checkpoints store this, so a change to what goes into it stops earlier runs from resuming."""
    return content_key(
        run.genuine.key,
        run.morphs.key,
        run.crop.model_dump_json(),
        config.spec.model_dump_json(exclude=set(config.spec.inference_fields)),
        str(config.morphs),
        run.start.hash if run.start else "",
    )


def _crops(config: DetectorConfig, _network: Any, run: Run) -> Examples:
    crops = Crops(run.genuine, config.spec.crop or run.crop, patches=config.spec.trains_on == "patches")
    return Examples(len(run.genuine), crops, _key(config, run))


def _feature_maps(config: Any, network: Any, run: Run) -> Examples:
    crop, fresh = config.spec.crop or run.crop, run.start is None
    cached = cache_features(network.space, config.spec.features, run.genuine, crop, run.hardware, fit=fresh)
    return Examples(len(run.genuine), cached, _key(config, run))


def _morphs(config: DetectorConfig, _network: Any, run: Run) -> Examples:
    genuine, crop, key = run.genuine, config.spec.crop or run.crop, _key(config, run)
    if not config.morphs:
        return Examples(len(genuine), LabelledPhotos(genuine, run.morphs, crop), key)
    methods = config.morphs
    if run.start and "redrawn" in methods:
        # Adapting needs no download, so the head for generator artefacts stays as it is.
        methods = {name: share for name, share in methods.items() if name not in GENERATED} or methods
    stock = stock_redrawn(genuine, config.redrawn_stock, crop, run.hardware) if "redrawn" in methods else []
    fresh = FreshMorphs(genuine, genuine.partners, crop, methods, stock)
    return Examples(len(genuine), fresh, content_key(key, *stock) if stock else key)


def _morph_features(config: Any, network: Any, run: Run) -> Examples:
    spec = config.spec
    backbone_key = spec.model_dump_json(include={"backbone", "blocks", "crop"})
    stocked = stock_features(
        config.stocks,
        list(spec.heads),
        network.backbone,
        backbone_key,
        spec.crop,
        run.genuine,
        run.morphs,
        run.hardware,
    )
    taught = (f"{key}{heads}" for key, heads in stocked.items)
    return Examples(len(stocked.items), stocked, content_key(_key(config, run), *taught))


_EXAMPLES: dict[ExampleKind, Callable[[DetectorConfig, Any, Run], Examples]] = {
    "crops": _crops,
    "patches": _crops,
    "feature_maps": _feature_maps,
    "morphs": _morphs,
    "morph_features": _morph_features,
}
