"""Finding, verifying and writing model folders."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from morphscan.errors import MorphscanError
from morphscan.files import content_key, file_hash, replacing
from morphscan.models.card import FORMAT, Card

SHIPPED = Path(__file__).parent / "shipped"
CARD = "card.json"
LANDMARKS = "landmarks.onnx"
RETINAFACE = "retinaface.safetensors"

# By format: today's name for the preset that was called `default`.
_DEFAULT_PRESETS = {1: "tuned", 2: "whole-crop"}

ModelName = str | os.PathLike[str]


@dataclass(frozen=True)
class Folder:
    """A model folder whose files match its card. `hash` covers the card, and through it every weight."""

    path: Path
    card: Card
    hash: str

    @property
    def identity(self) -> dict[str, str]:
        return {"name": self.card.name, "hash": self.hash}

    @property
    def description(self) -> dict[str, Any]:
        return self.identity | self.card.model_dump(mode="json")

    @property
    def reference(self) -> str:
        """What opens this model in another process or on another machine."""
        return self.path.name if self.path.parent == SHIPPED else os.fspath(self.path)


def shipped_names() -> list[str]:
    """Return the names of the models that are installed with the package."""
    return sorted(card.parent.name for card in SHIPPED.glob(f"*/{CARD}"))


def open_folder(model: ModelName) -> Folder:
    """Read a model's card, and check its files against it.

    Args:
        model: A shipped model's name, or a folder. The name wins; write `./default` for a folder of that name.

    Raises:
        MorphscanError: The model is missing, damaged, or from a newer release.
    """
    path = SHIPPED / model if model in shipped_names() else Path(model)
    if not (path / CARD).is_file():
        raise MorphscanError(
            f"No model '{model}': name a folder that holds {CARD}, or one of {', '.join(shipped_names())}."
        )
    try:
        values = json.loads((path / CARD).read_bytes())
        newer = values["format"] > FORMAT
    except (ValueError, KeyError, TypeError):
        raise MorphscanError(f"{path / CARD} is damaged. Restore it from a good copy.") from None
    if newer:
        raise MorphscanError(f"{path} was written by a newer morphscan. Upgrade to use it.")
    card = Card.parse(_upgraded(values), path / CARD)
    for name in _files(card):
        if not (path / name).is_file():
            raise MorphscanError(f"{path / name} is missing. Reinstall morphscan, or restore the model folder.")
        if file_hash(path / name) != card.checksums.get(name):
            raise MorphscanError(f"{path / name} does not match its checksum. Reinstall morphscan, or restore it.")
    return Folder(path.absolute(), card, content_key(json.dumps(values, sort_keys=True)))


def _upgraded(values: dict[str, Any]) -> dict[str, Any]:
    """Later formats only add keys, but the name `default` has passed from one preset to another."""
    training = values.get("training")
    if isinstance(training, dict) and training.get("preset") == "default":
        values = values | {"training": training | {"preset": _DEFAULT_PRESETS.get(values["format"], "default")}}
    return values | {"format": FORMAT}


def require_vacant(output: Path, allowed: str = "") -> None:
    """Raise `MorphscanError` if `output` exists and holds anything but an entry named `allowed`."""
    if output.exists() and (not output.is_dir() or {path.name for path in output.iterdir()} - {allowed}):
        raise MorphscanError(f"{output} already exists and is not empty. Choose another --output.")


def write_folder(card: Card, source: Path, output: Path) -> Folder:
    """Copy the card's files from `source`. The card comes last, so a folder that has one is whole."""
    output.mkdir(parents=True, exist_ok=True)
    for name in _files(card):
        shutil.copyfile(source / name, output / name)
    card = card.model_copy(update={"checksums": {name: file_hash(output / name) for name in _files(card)}})
    (output / "README.md").write_text(_readme(card), encoding="utf-8")
    with replacing(output / CARD) as scratch:
        scratch.write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")
    return open_folder(output)


def _files(card: Card) -> list[str]:
    names = [LANDMARKS]
    if card.finder == "retinaface":
        names.append(RETINAFACE)
    for name, detector in card.detectors.items():
        names += detector.spec.weight_files(name)
        if detector.spec.has_graph:
            names.append(f"{name}.onnx")
    return names


def _readme(card: Card) -> str:
    morph = card.thresholds.morph
    return (
        "# A morphscan model\n\n"
        f"Preset `{card.training.preset}`, trained on {card.training.photos} photos. "
        f"Detectors: {', '.join(card.detectors)}.\n\n"
        f"Its `morph` threshold was set on {morph.photos} genuine photos. On photos like them, it flags at most "
        f"{morph.false_alarms:.2%}, with 95% confidence.\n\n"
        "Use it with `morphscan check --model FOLDER PHOTO`. `card.json` holds its settings and checksums.\n"
    )
