"""A training run's whole state, in one safetensors file that is replaced atomically."""

import json
import os
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from morphscan.errors import MorphscanError
from morphscan.files import replacing

FORMAT = 1


def save_checkpoint(
    path: Path, modules: dict[str, nn.Module], optimiser: torch.optim.Optimizer, step: int, recipe: str
) -> None:
    tensors = dict(nn.ModuleDict(modules).state_dict())
    for number, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser.{number}.{name}": value for name, value in state.items()}
    about = json.dumps({"format": FORMAT, "step": step, "recipe": recipe})
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(save({name: value.cpu().contiguous() for name, value in tensors.items()}, {"run": about}))
        file.flush()
        os.fsync(file.fileno())


def load_checkpoint(path: Path, modules: dict[str, nn.Module], optimiser: torch.optim.Optimizer, recipe: str) -> int:
    """Restore the state, and return the number of steps already taken."""
    try:
        with safe_open(path, "pt") as file:
            about = json.loads(file.metadata()["run"])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError):
        raise MorphscanError(f"{path} is not a whole checkpoint. Delete it to train this part afresh.") from None
    if about["format"] != FORMAT:
        raise MorphscanError(f"{path} was written by a newer morphscan. Upgrade to resume it.")
    if about["recipe"] != recipe:
        raise MorphscanError(
            f"{path} comes from other photos or settings. Resume with the same ones, or choose another output."
        )
    state: dict[int, dict[str, Any]] = {}
    for key in [key for key in tensors if key.startswith("optimiser.")]:
        _, number, name = key.split(".")
        state.setdefault(int(number), {})[name] = tensors.pop(key)
    nn.ModuleDict(modules).load_state_dict(tensors)
    optimiser.load_state_dict({"state": state, "param_groups": optimiser.state_dict()["param_groups"]})
    return int(about["step"])
