"""From a user's photos to a finished model folder."""

import shutil
from collections import Counter
from pathlib import Path

import torch

from morphscan.datasets.cache import Cache
from morphscan.datasets.layouts import read_genuine, read_photos
from morphscan.datasets.manifest import Entry
from morphscan.detectors.retinaface import RetinaFace
from morphscan.display import say
from morphscan.errors import MorphscanError
from morphscan.faces.crop import Crop
from morphscan.faces.locate import Locator
from morphscan.faces.quality import PHOTO_LIMITS, find_fault, measure_quality
from morphscan.files import file_hash, replacing
from morphscan.metrics.rates import curve
from morphscan.models.card import Card, Training
from morphscan.models.folder import (
    CARD,
    LANDMARKS,
    RETINAFACE,
    SHIPPED,
    Folder,
    require_vacant,
    write_folder,
)
from morphscan.models.model import load_locator
from morphscan.models.torch_backend import stored_parts
from morphscan.screening.fusion import fuse
from morphscan.training.config import Preset
from morphscan.training.detector import Run, starting_network, train_detector
from morphscan.training.export import write_graph, write_weights
from morphscan.training.fitting import best_candidate, fit_fusion, vouched_thresholds
from morphscan.training.loop import Hardware
from morphscan.training.portraits import Portraits, gather
from morphscan.training.preset_files import RESOLVED, WORK
from morphscan.training.splits import split, spread_sample
from morphscan.training.validation import Candidate, candidates_of, validate

# Fewer calibration photos than this cannot place a tail, so an adapted detector keeps its inner scales.
_FEWEST_FOR_SCALES = 100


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
    """Train a model, or resume from `output/training`.

    Args:
        data: A folder or manifest of genuine photos.
        output: The model folder to write.
        preset: What to train.
        hardware: Where to train it.
        start: A model to adapt.
        cache: Where to keep cached faces and features. By default they are deleted at the end.
        retinaface: The face finder's published weights, for a preset that uses it.
        landmarks: A landmark model to use in place of the shipped one.
        morphs: Labelled morphs, for a preset that can learn from them.

    Raises:
        MorphscanError: The photos do not suit the preset, or `output` holds another run.
    """
    accelerator = hardware.accelerator
    work, staged = output / WORK, output / WORK / "staged"
    if (output / CARD).exists() or not (output / RESOLVED).exists():
        require_vacant(output, WORK)
    entries = _read_entries(data, morphs, preset)
    for_weights, for_calibration = split(entries, preset.max_calibration_photos, data)
    networks = {name: starting_network(name, config, preset.crop, start) for name, config in preset.detectors.items()}
    store = Cache.for_crops(cache or work / "cache", list(preset.crops.values()))
    with accelerator.main_process_first():
        if accelerator.is_main_process:
            _stage_locator(staged, preset, start, retinaface, landmarks)
            (output / RESOLVED).write_text(preset.model_dump_json(indent=2), encoding="utf-8")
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
    calibration = calibration.where([_is_assessable(calibration, item) for item in range(len(calibration))])
    labelled = training.where([entry.is_morph for entry in training.entries])
    if min(len(genuine), len({e.subject for e in calibration.entries})) < 2 or (
        (preset.labelled or morphs) and not labelled
    ):
        shutil.rmtree(work / "cache", ignore_errors=True)
        raise MorphscanError(
            f"Too few usable photos: {len(genuine)} genuine and {len(labelled)} morphs to train on, "
            f"{len(calibration)} to calibrate on. Each split needs two people with "
            f"{preset.min_training_eye_distance:.0f} px between the eyes."
        )
    run = Run(work, hardware, preset.crop, genuine, labelled, start)
    candidates = {
        name: candidates_of(config, train_detector(name, config, networks[name], run))
        for name, config in preset.detectors.items()
    }
    if accelerator.is_main_process:
        write_folder(_finish(candidates, calibration, locator, preset, run, staged), staged, output)
        shutil.rmtree(staged)
        shutil.rmtree(work / "cache", ignore_errors=True)


def _read_entries(data: Path, morphs: Path | None, preset: Preset) -> list[Entry]:
    entries = read_photos(data) if preset.labelled else read_genuine(data)
    if morphs:
        if not any(config.uses_labelled_morphs for config in preset.detectors.values()):
            raise MorphscanError(f"Preset '{preset.name}' trains on genuine photos only. Leave out --morphs.")
        entries += [entry for entry in read_photos(morphs, labelled=True) if entry.is_morph]
    if preset.labelled and not any(entry.is_morph for entry in entries):
        raise MorphscanError(
            f"Preset '{preset.name}' trains on labelled morphs. Make some with `morphscan morph`, and pass --morphs."
        )
    return entries


def _is_assessable(portraits: Portraits, item: int) -> bool:
    return find_fault(measure_quality(portraits[item]), PHOTO_LIMITS) is None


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
    if run.start is None or len(calibration) >= _FEWEST_FOR_SCALES:
        for name, options in candidates.items():
            for network in {option.step: option.network for option in options}.values():
                crops = (calibration[item].crop(preset.crops[name])[None] for item in range(len(calibration)))
                network.fit_scales(map(torch.tensor, crops))
    validation = validate(candidates, calibration, locator, preset)
    specs, raw = {}, {}
    for name, options in candidates.items():
        best = best_candidate(name, options[0].spec, validation)
        specs[name], raw[name] = options[best].spec, validation.raw[name][:, best]
        say(f"{name}: kept step {options[best].step}")
        _export(name, options[best], preset.crops[name], staged)
    detectors, scale = fit_fusion(preset.fusion, specs, raw, validation)
    scores = fuse(raw, detectors, scale)
    clean = ~validation.is_treated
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
            settings=preset.model_dump(mode="json"),
            photos=len(run.genuine) + len(run.morphs),
            calibration_photos=len(calibration),
            sources=Counter(e.columns["source"] for e in run.genuine.entries if e.columns.get("source")),
            started_from=run.start.hash if run.start else None,
            validation_eer=eer,
        ),
    )


def _export(name: str, candidate: Candidate, crop: Crop, staged: Path) -> None:
    network = candidate.ready()
    parts = stored_parts(candidate.spec, network, name)
    for file, part in parts.items():
        write_weights(part, staged / file)
    if candidate.spec.has_graph:
        write_graph(network, crop.size, ["score", "map"], staged / f"{name}.onnx", [staged / file for file in parts])
