"""The paper's tables II to IV: its ablation and its rivals, trained alike and measured side by side."""

import shutil
from pathlib import Path
from typing import Any

from morphscan.datasets.layouts import read_genuine, read_photos
from morphscan.display import say
from morphscan.errors import MorphscanError
from morphscan.evaluation.run import evaluate
from morphscan.models.folder import CARD, open_folder
from morphscan.models.model import load_locator
from morphscan.synthesis.making import morph_folder
from morphscan.synthesis.morphs import spliced, whole_frame
from morphscan.training.config import DetectorConfig, Preset
from morphscan.training.loop import Hardware
from morphscan.training.pipeline import train
from morphscan.training.preset_files import RESOLVED, WORK, load_preset
from morphscan.training.splits import split, spread_sample

RIVALS = ("spl-mad", "mixnet", "pw-mad", "inception")


def study_rows(base: Preset, examples: int | None) -> dict[str, Preset]:
    """The rivals take the base's crop, finder and photos, so that only the detector differs."""
    branches = {
        config.spec.trains_on == "feature_maps": (name, config)
        for name, config in base.detectors.items()
        if config.spec.kind == "diffusion"
    }
    if len(branches) != 2 or len(base.detectors) != 2:
        raise MorphscanError(
            f"Preset '{base.name}' must have one pixel branch and one feature branch, as mad-ddpm has."
        )
    (pixel_name, pixels), (feature_name, features) = branches[False], branches[True]
    detectors = {
        "I+S1+S2": base.detectors,
        "I": {pixel_name: pixels},
        "S1": {feature_name: _at_scales(features, 1)},
        "S2": {feature_name: _at_scales(features, 2)},
        "S1+S2": {feature_name: features},
        **{rival: load_preset(rival).detectors for rival in RIVALS},
    }
    return {
        row: base.model_copy(update={"detectors": configs}).scheduled(examples=examples)
        for row, configs in detectors.items()
    }


def run_study(
    genuine: Path,
    tests: list[Path],
    output: Path,
    base: Preset,
    hardware: Hardware,
    examples: int | None,
    *,
    cache: Path | None = None,
    retinaface: Path | None = None,
    morphs: Path | None = None,
) -> dict[Path, dict[str, Any]]:
    """Returns each report's folder with its metrics."""
    rows = study_rows(base, examples)
    for test in tests:
        read_photos(test, labelled=True)  # A mistake here should not wait for the training to end.
    accelerator, scratch = hardware.accelerator, output / ".scratch"
    for row, preset in rows.items():
        folder = output / "models" / row
        if (folder / CARD).exists():
            if Preset.model_validate_json((folder / RESOLVED).read_bytes()) != preset:
                raise MorphscanError(f"{folder} was trained with other settings. Choose another --output.")
            continue
        say(f"Training {row}")
        with accelerator.main_process_first():
            _reuse_branches(output / "models" / "I+S1+S2", folder, preset, rows["I+S1+S2"])
            labelled = (morphs or _own_morphs(genuine, base, scratch / "morphs")) if preset.labelled else None
        train(
            genuine,
            folder,
            preset,
            hardware,
            cache=cache or scratch / "cache",
            retinaface=retinaface,
            morphs=labelled,
        )
        accelerator.wait_for_everyone()
    if not accelerator.is_main_process:
        return {}
    shutil.rmtree(scratch, ignore_errors=True)
    models = [output / "models" / row for row in rows]
    reports = {output / f"report-{number}-{test.resolve().stem}": test for number, test in enumerate(tests, 1)}
    device = accelerator.device.type
    return {
        folder: evaluate(test, folder, models=models, protocols="published", device=device)
        for folder, test in reports.items()
    }


def _at_scales(config: DetectorConfig, *scales: int) -> DetectorConfig:
    values = config.model_dump()
    values["spec"]["features"]["scales"] = scales
    return DetectorConfig.model_validate(values)


def _reuse_branches(full: Path, folder: Path, preset: Preset, full_preset: Preset) -> None:
    """The branches train independently, so a row that is one branch of the full model needs no training."""
    for name, config in preset.detectors.items():
        checkpoint = Path(WORK, f"{name}.safetensors")
        if folder != full and full_preset.detectors.get(name) == config and not (folder / checkpoint).exists():
            (folder / WORK).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(full / checkpoint, folder / checkpoint)


def _own_morphs(genuine: Path, base: Preset, folder: Path) -> Path:
    if not (folder / "done").exists():
        entries = split(read_genuine(genuine), base.max_calibration_photos, genuine)[0]
        entries = [
            e for e, kept in zip(entries, spread_sample(len(entries), base.max_training_photos), strict=True) if kept
        ]
        locator = load_locator(open_folder("default").path)
        morph_folder(entries, folder, locator, [("whole_frame", whole_frame), ("spliced", spliced)], 0.5, 0, None)
        (folder / "done").touch()
    return folder
