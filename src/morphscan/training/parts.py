"""Training one detector of a preset."""

import copy
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from morphscan.detectors.diffusion import FeatureMaps
from morphscan.errors import MorphscanError
from morphscan.faces.crop import Crop
from morphscan.files import content_key
from morphscan.models.card import DiffusionSpec, Learned
from morphscan.models.folder import Folder
from morphscan.models.torch_backend import build, with_weights
from morphscan.training.config import Part, Schedule
from morphscan.training.crop_examples import Crops, cache_features
from morphscan.training.export import round_to_half
from morphscan.training.loop import Hardware, fit, snapshot_paths
from morphscan.training.morph_examples import PAINTED, FreshMorphs, LabelledPhotos
from morphscan.training.portraits import Portraits
from morphscan.training.redrawn import stock_redrawn
from morphscan.training.stream import Examples

# Adapting a trained model: a few passes at a lower rate, so that it does not forget what it knew.
_ADAPTING_PASSES = 10
_ADAPTING_RATE = 0.1


@dataclass(frozen=True)
class Run:
    """What the detectors of one training run share."""

    folder: Path
    hardware: Hardware
    crop: Crop
    genuine: Portraits
    morphs: Portraits
    start: Folder | None


def starting_module(name: str, part: Part, crop: Crop, start: Folder | None) -> nn.Module:
    torch.manual_seed(part.schedule.seed)
    if start is None:
        return build(part.spec, crop.size, pretrained=True)
    if name not in start.card.detectors:
        raise MorphscanError(f"Model '{start.card.name}' has no detector '{name}'. Use the preset that it came from.")
    return with_weights(build(part.spec, crop.size), start.path / f"{name}.safetensors")


def train_part(name: str, part: Part, module: nn.Module, run: Run) -> dict[int, nn.Module]:
    """The detector's snapshots by step, with the weights that files would hold."""
    schedule = _adapted(part.schedule, len(run.genuine)) if run.start else part.schedule
    checkpoint = run.folder / f"{name}.safetensors"
    final = fit(module, _examples(part, module, run), schedule, checkpoint, run.hardware)
    snapshots = {
        step: with_weights(copy.deepcopy(final), path) for step, path in snapshot_paths(schedule, checkpoint).items()
    }
    snapshots[schedule.steps] = final
    for snapshot in snapshots.values():
        round_to_half(snapshot)
    return snapshots


def _adapted(schedule: Schedule, photos: int) -> Schedule:
    examples = min(schedule.examples, _ADAPTING_PASSES * photos)
    return schedule.model_copy(update={"examples": examples, "rate": schedule.rate * _ADAPTING_RATE})


def _examples(part: Part, module: nn.Module, run: Run) -> Examples:
    spec, genuine, count = part.spec, run.genuine, len(run.genuine)
    key = content_key(
        genuine.key,
        run.morphs.key,
        run.crop.model_dump_json(),
        # How a detector is read afterwards does not change its training.
        spec.model_dump_json(exclude={"sigma", "steps", "region", "detail"}),
        str(part.morphs),
        run.start.hash if run.start else "",
    )
    if isinstance(spec, Learned):
        if not part.morphs:
            return Examples(count, LabelledPhotos(genuine, run.morphs, run.crop), key)
        if run.start and "redrawn" in part.morphs:
            # Adapting needs no download, so the expert on generated faces stays as it is.
            methods = {name: share for name, share in part.morphs.items() if name not in PAINTED} or part.morphs
        else:
            methods = part.morphs
        stock = stock_redrawn(genuine, part.redrawn_stock, run.crop, run.hardware) if "redrawn" in methods else []
        fresh = FreshMorphs(genuine, genuine.partners, run.crop, methods, stock)
        return Examples(count, fresh, content_key(key, *stock) if stock else key)
    if isinstance(spec, DiffusionSpec) and spec.features:
        assert isinstance(module.space, FeatureMaps)
        cached = cache_features(module.space, spec.features, genuine, run.crop, run.hardware, fit=run.start is None)
        return Examples(count, cached, key)
    return Examples(
        count, Crops(genuine, run.crop, isinstance(spec, DiffusionSpec) and spec.network.kind == "local"), key
    )
