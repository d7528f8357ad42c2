"""Finding a run's preset: a shipped one, a TOML file, or the one that a model was trained with."""

import json
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from morphscan.errors import MorphscanError
from morphscan.models.folder import Folder
from morphscan.training.config import Preset

_PRESETS = Path(__file__).parent / "presets"
# Within a run's output: the folder of its checkpoints, and its resolved preset.
WORK = "training"
RESOLVED = Path(WORK, "preset.json")


def preset_names() -> list[str]:
    """Return the names of the shipped presets."""
    return sorted(path.stem for path in _PRESETS.glob("*.toml"))


def load_preset(name: str, changes: Sequence[str] = ()) -> Preset:
    """Read a preset.

    Args:
        name: A shipped preset, or a TOML file.
        changes: Lines of TOML, such as `crop.size = 256`.

    Raises:
        MorphscanError: There is no such preset, or a key or a value is wrong.
    """
    path = _PRESETS / f"{name}.toml" if name in preset_names() else Path(name)
    if not path.is_file():
        raise MorphscanError(f"No preset '{name}': name a TOML file, or one of {', '.join(preset_names())}.")
    values = _parse(path.read_text(encoding="utf-8-sig", errors="replace"), name)
    if base := values.pop("extends", None):
        if base not in preset_names():
            raise MorphscanError(f"{name}: 'extends' must be one of {', '.join(preset_names())}.")
        values = _merged(load_preset(base).model_dump(), values)
    return _changed(values | {"name": path.stem}, changes, name)


def choose_preset(name: str | None, changes: Sequence[str], start: Folder | None, output: Path) -> Preset:
    """Return the preset of `morphscan train`: the one named, or else that of `start`, or else the default.

    The arguments and errors are as for `load_preset`. `output` is the run's folder, which may hold an earlier attempt.
    """
    if name is None and start is not None:
        return _changed(_settings_of(start), changes, start.card.training.preset)
    if name in (None, "default") and _began_as_whole_crop(output):
        name = "whole-crop"
    return load_preset(name or "default", changes)


def _settings_of(model: Folder) -> dict[str, Any]:
    card = model.card
    if card.training.settings:
        return dict(card.training.settings)
    # Before format 3 a card held no preset. Its run's folder may, and the card itself has the settings of screening.
    if (model.path / RESOLVED).is_file():
        values = _read_resolved(model.path).model_dump()
    else:
        values = load_preset(card.training.preset).model_dump()
    specs = {name: {"spec": detector.spec.model_dump()} for name, detector in card.detectors.items()}
    own = card.model_dump(include={"finder", "crop", "min_eye_distance"})
    return _merged(values, own | {"detectors": specs, "name": card.training.preset})


def _began_as_whole_crop(output: Path) -> bool:
    """Release 0.2 called that preset `default`, and the command that began such a run must resume it."""
    if not (output / RESOLVED).is_file():
        return False
    begun = _read_resolved(output)
    has_probe = any(config.spec.kind == "probe" for config in begun.detectors.values())
    return has_probe and begun.name in ("default", "whole-crop")


def _read_resolved(output: Path) -> Preset:
    try:
        return Preset.parse(json.loads((output / RESOLVED).read_bytes()), output / RESOLVED)
    except ValueError:
        raise MorphscanError(f"{output / RESOLVED} is damaged. Delete it, and run the command again.") from None


def _changed(values: dict[str, Any], changes: Sequence[str], name: str) -> Preset:
    for change in changes:
        values = _merged(values, _parse(change, f"--set {change}"))
    return Preset.parse(values, f"Preset {name}")


def _parse(text: str, origin: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise MorphscanError(f"{origin}: not valid TOML (text needs quotes): {error}") from None


def _merged(base: Any, changes: Any) -> Any:
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
    return changes
