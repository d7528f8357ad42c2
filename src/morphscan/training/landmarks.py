"""Training the landmark model from MediaPipe Face Mesh labels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from morphscan.datasets.layouts import read_genuine
from morphscan.detectors.landmark_net import LandmarkNet
from morphscan.errors import MorphscanError, NotAssessed
from morphscan.faces.landmarks import SIZE
from morphscan.faces.locate import Locator
from morphscan.faces.points import MESH_NUMBERS, eye_distance
from morphscan.files import content_key
from morphscan.models.folder import LANDMARKS
from morphscan.models.model import load_locator
from morphscan.photos.decode import decode
from morphscan.training.config import Schedule
from morphscan.training.export import round_to_half, write_graph
from morphscan.training.landmark_examples import LandmarkExamples
from morphscan.training.loop import Hardware, fit
from morphscan.training.stream import Examples


@dataclass(frozen=True)
class LandmarkQuality:
    """`error` is the mean distance from the labels, as a share of the eye distance, over the faces found."""

    photos: int
    found: int
    error: float


def train_landmarks(data: Path, labels: Path, output: Path, examples: int, hardware: Hardware) -> LandmarkQuality:
    """Fit on the `train` split, write `output/landmarks.onnx`, and measure on `calibration`."""
    train, calibration = (read_labelled(data, labels, split) for split in ("train", "calibration"))
    torch.manual_seed(0)
    source = Examples(len(train.paths), train, content_key(train.points.tobytes()))
    network = fit(
        LandmarkNet(True),
        source,
        Schedule(examples=examples, rate=2e-3),
        output / "checkpoint.safetensors",
        hardware,
    )
    round_to_half(network)
    write_graph(network, SIZE, ["points"], output / LANDMARKS)
    return measure(load_locator(output), calibration)


def read_labelled(data: Path, labels: Path, split: str) -> LandmarkExamples:
    entries = read_genuine(data, split)
    try:
        with np.load(labels, allow_pickle=False) as file:
            points = dict(zip(file["path"].tolist(), file["points"][:, MESH_NUMBERS], strict=True))
        return LandmarkExamples([entry.path for entry in entries], np.stack([points[entry.name] for entry in entries]))
    except (KeyError, ValueError, IndexError, TypeError):
        raise MorphscanError(f"{labels} must hold `path` and `points` (photos x 478 x 2) for every photo.") from None


def measure(locator: Locator, labelled: LandmarkExamples) -> LandmarkQuality:
    errors = []
    for path, wanted in zip(labelled.paths, labelled.points, strict=True):
        try:
            found = locator(decode(path)).points
        except NotAssessed:
            continue
        errors.append(np.linalg.norm(found - wanted, axis=1).mean() / eye_distance(wanted))
    return LandmarkQuality(len(labelled.paths), len(errors), float(np.mean(errors)))
