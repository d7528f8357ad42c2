"""Time the longer jobs: evaluating, calibrating, morphing, and screening with the paper's detectors."""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measuring import median_ms, passport_photo, print_table, run, seconds_of

from morphscan import Screener
from morphscan.datasets.layouts import read_genuine, read_photos
from morphscan.models.torch_backend import Runner
from morphscan.training.preset_files import load_preset

CROP_SIZE = 224


def paper_seconds() -> float:
    """Return one photo's time in the `paper` preset's detectors. Their weights are random, which costs the same."""
    detectors = [Runner(config.spec.build(CROP_SIZE)) for config in load_preset("paper").detectors.values()]
    crop = np.zeros((1, CROP_SIZE, CROP_SIZE, 3), np.uint8)
    return sum(seconds_of(partial(detector, crop)) for detector in detectors)


def measure(genuine: Path, labelled: Path, scratch: Path) -> Iterator[list[object]]:
    """Yield each job's name and time."""
    check = partial(Screener("mad-ddpm").check, passport_photo(scratch))
    yield ["`mad-ddpm`, a photo", f"{median_ms(check, 5) / 1000:.2f} s"]
    calibration = read_genuine(genuine, "calibration")
    cost = run("morph", calibration[0].path, calibration[-1].path, "--output", scratch / "morph.png")
    yield ["`morph`, a pair", f"{cost.seconds:.1f} s"]
    cost = run("calibrate", genuine, "--split", "calibration", "--output", scratch / "model")
    yield [f"`calibrate`, {len(calibration)} photos", f"{cost.seconds:.0f} s"]
    cost = run("evaluate", labelled, "--output", scratch / "report")
    yield [f"`evaluate`, {len(read_photos(labelled))} photos", f"{cost.seconds:.0f} s"]
    yield ["The `paper` preset at 20 steps, a photo", f"{paper_seconds():.0f} s"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("genuine", type=Path, help="a manifest's folder with a calibration split")
    parser.add_argument("labelled", type=Path, help="a set for evaluate")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        print_table(["Job", "Time"], measure(options.genuine, options.labelled, Path(folder)))
