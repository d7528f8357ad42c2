"""From a user's photos to a finished model folder."""

import shutil
from collections import Counter
from pathlib import Path

from morphscan.datasets.cache import Cache
from morphscan.datasets.layouts import read_genuine, read_photos
from morphscan.detectors.retinaface import RetinaFace
from morphscan.display import say
from morphscan.errors import MorphscanError
from morphscan.faces.locate import Locator
from morphscan.files import file_hash, replacing
from morphscan.metrics.rates import curve
from morphscan.models.card import Card, Training
from morphscan.models.folder import (
    CARD,
    LANDMARKS,
    RETINAFACE,
    SHIPPED,
    Folder,
    has_graph,
    require_vacant,
    write_folder,
)
from morphscan.models.model import load_locator
from morphscan.screening.fusion import fuse
from morphscan.training.config import Preset
from morphscan.training.export import write_graph, write_weights
from morphscan.training.fitting import best_candidate, fit_fusion, vouched_thresholds
from morphscan.training.loop import Hardware
from morphscan.training.parts import Run, starting_module, train_part
from morphscan.training.portraits import Portraits, gather
from morphscan.training.splits import split, spread_sample
from morphscan.training.validation import Candidate, candidates_of, validate

WORK = "training"


def train(
    data: Path,
    output: Path,
    preset: Preset,
    hardware: Hardware,
    *,
    start: Folder | None = None,
    cache: Path | None = None,
    retinaface: Path | None = None,
    landmarks: Path | None = None,
    morphs: Path | None = None,
) -> None:
    """Resumes from `output/training`. Unless `cache` names a place for them, cached faces are deleted at the end."""
    accelerator = hardware.accelerator
    work, staged = output / WORK, output / WORK / "staged"
    if (output / CARD).exists() or not (work / "preset.json").exists():
        require_vacant(output, WORK)
    entries = read_photos(data) if preset.labelled else read_genuine(data)
    if morphs:
        entries += [entry for entry in read_photos(morphs, labelled=True) if entry.is_morph]
    if preset.labelled != any(entry.is_morph for entry in entries):
        raise MorphscanError(
            f"Preset '{preset.name}' trains on labelled morphs. Make some with `morphscan morph`, and pass --morphs."
            if preset.labelled
            else f"Preset '{preset.name}' trains on genuine photos only. Leave out --morphs."
        )
    for_weights, for_calibration = split(entries, preset.max_calibration_photos, data)
    modules = {name: starting_module(name, part, preset.crop, start) for name, part in preset.detectors.items()}
    store = Cache(cache or work / "cache")
    with accelerator.main_process_first():
        if accelerator.is_main_process:
            _stage_locator(staged, preset, start, retinaface, landmarks)
            (work / "preset.json").write_text(preset.model_dump_json(indent=2), encoding="utf-8")
        locator = load_locator(staged, preset.finder)
        settings = preset.finder + file_hash(staged / LANDMARKS)
        training = gather(for_weights, locator, settings, store, preset.min_training_eye_distance)
        calibration = gather(for_calibration, locator, settings, store, preset.min_eye_distance)
    calibration = calibration.where(spread_sample(len(calibration), preset.max_calibration_photos))
    held_out = set(calibration.keys)
    genuine = training.where(
        [not e.is_morph and key not in held_out for e, key in zip(training.entries, training.keys, strict=True)]
    )
    genuine = genuine.where(spread_sample(len(genuine), preset.max_training_photos))
    labelled = training.where([entry.is_morph for entry in training.entries])
    if min(len(genuine), len({e.subject for e in calibration.entries})) < 2 or (preset.labelled and not labelled):
        shutil.rmtree(work / "cache", ignore_errors=True)
        raise MorphscanError(
            f"Too few usable photos: {len(genuine)} genuine and {len(labelled)} morphs to train on, "
            f"{len(calibration)} to calibrate on. Each split needs two people with "
            f"{preset.min_training_eye_distance:.0f} px between the eyes."
        )
    run = Run(work, hardware, preset.crop, genuine, labelled, start)
    candidates = {
        name: candidates_of(part, train_part(name, part, modules[name], run)) for name, part in preset.detectors.items()
    }
    if accelerator.is_main_process:
        write_folder(_finish(candidates, calibration, locator, preset, run, staged), staged, output)
        shutil.rmtree(staged)
        shutil.rmtree(work / "cache", ignore_errors=True)


def _stage_locator(
    staged: Path, preset: Preset, start: Folder | None, retinaface: Path | None, landmarks: Path | None
) -> None:
    if preset.finder == "retinaface" and not retinaface and not (start and start.card.finder == "retinaface"):
        raise MorphscanError(
            f"Preset '{preset.name}' finds faces with RetinaFace. Name its weights with --retinaface FILE."
        )
    finder = RetinaFace.from_published(retinaface) if retinaface else None
    staged.mkdir(parents=True, exist_ok=True)
    # A resumed run keeps the landmark model that it began with, even if an upgrade has replaced the shipped one.
    if landmarks or start or not (staged / LANDMARKS).exists():
        with replacing(staged / LANDMARKS) as scratch:
            shutil.copyfile(landmarks or (start.path if start else SHIPPED / "default") / LANDMARKS, scratch)
    if finder:
        write_weights(finder, staged / RETINAFACE)
    elif start and preset.finder == "retinaface":
        shutil.copyfile(start.path / RETINAFACE, staged / RETINAFACE)


def _finish(
    candidates: dict[str, list[Candidate]],
    calibration: Portraits,
    locator: Locator,
    preset: Preset,
    run: Run,
    staged: Path,
) -> Card:
    """Choose among the candidates, write their weights to `staged`, and return the card."""
    validation = validate(candidates, calibration, locator, preset)
    specs, raw = {}, {}
    for name, options in candidates.items():
        best = best_candidate(name, [option.spec for option in options], validation)
        specs[name], raw[name] = options[best].spec, validation.raw[name][:, best]
        say(f"{name}: kept step {options[best].step}")
        _export(name, options[best], preset.crop.size, staged)
    detectors, scale = fit_fusion(preset.fusion, specs, raw, validation)
    scores = fuse(raw, detectors, scale)
    clean = ~validation.is_worn
    eer = curve(bona_fide=scores[clean & ~validation.is_morph], morph=scores[clean & validation.is_morph]).eer
    say(f"EER on the validation morphs: {eer:.1%}")
    return Card(
        name=run.folder.parent.resolve().name,
        finder=preset.finder,
        crop=preset.crop,
        min_eye_distance=preset.min_eye_distance,
        detectors=detectors,
        scale=scale,
        thresholds=vouched_thresholds(scores, validation, preset.false_alarms),
        training=Training(
            preset=preset.name,
            photos=len(run.genuine) + len(run.morphs),
            calibration_photos=len(calibration),
            sources=Counter(e.columns["source"] for e in run.genuine.entries if e.columns.get("source")),
            started_from=run.start.hash if run.start else None,
            validation_eer=eer,
        ),
    )


def _export(name: str, candidate: Candidate, size: int, staged: Path) -> None:
    module = candidate.ready()
    weights = staged / f"{name}.safetensors"
    write_weights(module, weights)
    if has_graph(candidate.spec):
        write_graph(module, size, ["score", "map"], staged / f"{name}.onnx", weights)
