"""The paper's tables II to IV: its ablation and its rivals, trained alike and measured side by side."""

import shutil
from itertools import compress
from pathlib import Path
from typing import Any

from morphscan.datasets.layouts import read_genuine, read_photos
from morphscan.display import say
from morphscan.errors import MorphscanError
from morphscan.evaluation.run import evaluate
from morphscan.models.folder import CARD, open_folder
from morphscan.models.model import load_locator
from morphscan.synthesis.making import morph_folder
from morphscan.synthesis.morphs import Maker, Method, spliced, whole_frame
from morphscan.training.config import DetectorConfig, Preset
from morphscan.training.loop import Hardware
from morphscan.training.pipeline import train
from morphscan.training.preset_files import RESOLVED, WORK, load_preset
from morphscan.training.splits import split, spread_sample

RIVALS = ("spl-mad", "mixnet", "pw-mad", "inception")
_BOTH_BRANCHES = "I+S1+S2"
# Seconds for each model's score of a test photo. At the published size, a detector is very slow on a CPU.
_TIME_LIMIT = 600


def study_rows(base: Preset, examples: int | None) -> dict[str, Preset]:
    """Return the preset of each row of the tables, by the paper's name for it.

    I is the pixel branch, and S1 and S2 are the feature branch at each of its two scales. The rivals take the base's
    crop, finder and photos, so that only the detector differs.

    Args:
        base: The two-branch preset to take apart.
        examples: How many every detector trains on; None leaves each its own number.

    Raises:
        MorphscanError: `base` is not one pixel branch and one feature branch.
    """
    diffusion = [(name, config) for name, config in base.detectors.items() if config.spec.kind == "diffusion"]
    on_features = [(name, config) for name, config in diffusion if config.spec.trains_on == "feature_maps"]
    on_pixels = [branch for branch in diffusion if branch not in on_features]
    if (len(on_pixels), len(on_features), len(base.detectors)) != (1, 1, 2):
        raise MorphscanError(
            f"Preset '{base.name}' must have one pixel branch and one feature branch, as mad-ddpm has."
        )
    pixel_name, pixels = on_pixels[0]
    feature_name, features = on_features[0]
    detectors = {
        _BOTH_BRANCHES: base.detectors,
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
    """Train each row that `output` does not hold yet, and measure all of them on each test set.

    Args:
        genuine: The photos to train on.
        tests: Labelled data sets.
        output: The folder for the models and the reports.
        base: As for `study_rows`.
        hardware: Where to train and measure.
        examples: As for `study_rows`.
        cache: Where located faces are kept. With None, they are deleted at the end.
        retinaface: The weights of the `paper` preset's face finder.
        morphs: What the supervised rivals train on. With None, morphs are made from `genuine`.

    Returns:
        Each report's metrics, by its folder. Of several processes, only the main one gets any.

    Raises:
        MorphscanError: An input is unfit, or `output` holds a row that was trained with other settings.
    """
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
            _reuse_branches(output / "models" / _BOTH_BRANCHES, folder, preset, rows[_BOTH_BRANCHES])
            labelled = None
            if preset.labelled:
                labelled = morphs or _own_morphs(genuine, base, scratch / "morphs")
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
        folder: evaluate(test, folder, models=models, protocols="published", device=device, time_limit=_TIME_LIMIT)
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
    """Make the rivals' morphs from the training split, unless an earlier run did. The manifest is written last."""
    if not (folder / "manifest.csv").exists():
        training, _ = split(read_genuine(genuine), base.max_calibration_photos, genuine)
        entries = list(compress(training, spread_sample(len(training), base.max_training_photos)))
        locator = load_locator(open_folder("default").path)
        methods: list[tuple[Method, Maker]] = [("whole_frame", whole_frame), ("spliced", spliced)]
        morph_folder(entries, folder, locator, methods, share=0.5, seed=0, count=None)
    return folder
