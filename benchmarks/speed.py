"""Time every interface beside the peers: python benchmarks/speed.py GENUINE LABELLED

GENUINE is a manifest's folder with a `calibration` split, and LABELLED is a set for `evaluate`.
"""

import sys
import time
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import timm
import torch
from measuring import linked_folder, median_ms, run, service
from PIL import Image, ImageOps

from morphscan import Screener
from morphscan.datasets.layouts import read_genuine, read_photos
from morphscan.models.torch_backend import Runner, build
from morphscan.photos.decode import decode
from morphscan.synthesis.degrade import passport_framed
from morphscan.training.config import load_preset

# Name, file type, size, and photos in a folder run.
KINDS = [
    ("413x531 JPEG", "jpg", None, 1000),
    ("413x531 JPEG 2000", "jp2", None, 200),
    ("1350x1350 JPEG", "jpg", (1350, 1350), 200),
    ("12 MP JPEG", "jpg", (3000, 4000), 60),
    ("12 MP HEIC", "heic", (3000, 4000), 24),
]


def make_photos(genuine: Path, scratch: Path, screener: Screener) -> dict[str, list[Path]]:
    large = (entry for entry in read_genuine(genuine, "calibration") if screener.check(entry.path).score is not None)
    passports = [passport_framed(screener.locator(decode(entry.path))) for entry in islice(large, 12)]
    photos = {}
    for name, suffix, size, _ in KINDS:
        photos[name] = [scratch / f"{name} {n}.{suffix}" for n in range(1 if suffix == "heic" else 3 if size else 12)]
        for path, image in zip(photos[name], passports, strict=False):
            options = {"jpg": {"quality": 92}, "jp2": {"quality_layers": [44], "irreversible": True}}
            fast = {"quality": 50, "enc_params": {"preset": "ultrafast"}}
            (ImageOps.pad(image, size, color="white") if size else image).save(path, **options.get(suffix, fast))
    return photos


@torch.no_grad()
def peers() -> tuple[float, float]:
    """Both with random weights, which cost the same time."""
    hrnet, x = timm.create_model("hrnet_w18").eval(), torch.randn(1, 3, 384, 384)
    hrnet_ms = median_ms(lambda: hrnet(x), 9)
    branches = [Runner(build(part.spec, 224)) for part in load_preset("paper").detectors.values()]
    start = time.perf_counter()
    for branch in branches:
        branch(np.zeros((1, 224, 224, 3), np.uint8))
    return hrnet_ms, 1000 * (time.perf_counter() - start)


def training_steps() -> None:
    for name, part in load_preset("default").detectors.items():
        module, side, views = build(part.spec, 224), *((224, 2) if name == "classifier" else (48, 4))
        crops = torch.randint(255, (part.schedule.batch, views, side, side, 3), dtype=torch.uint8)
        batch = {"crops": crops, "traces": torch.rand(part.schedule.batch, 3, 32, 32)}
        milliseconds = median_ms(lambda module=module, batch=batch: module.loss(batch).backward(), 3)
        print(f"training step, {name}, forward and backward: {milliseconds:.0f} ms")


def screening(photos: dict[str, list[Path]], scratch: Path, screener: Screener, hrnet: float, paper: float) -> None:
    print("ms a photo: decoding, library, folder (start-up included), service; MB a worker; folder against the peers")
    for name, _, _, count in KINDS:
        paths = photos[name]
        decoding = np.mean([median_ms(lambda path=path: Image.open(path).load(), 2) for path in paths])
        library = np.mean([median_ms(partial(screener.check, path), 3) for path in paths])
        cost = run("check", linked_folder(scratch / name, paths, count), "--output", scratch / f"{name}.csv")
        folder = 1000 * cost.seconds / count
        with service() as (_, post):
            start = time.perf_counter()
            answers = post((paths * count)[: count // 2], 4)
            served = 1000 * (time.perf_counter() - start) / len(answers)
        assert all(answer.json()["score"] for answer in answers)
        print(
            f"{name:18} {decoding:6.1f} {library:6.1f} {folder:6.1f} {served:6.1f} {cost.worker_megabytes:5} MB"
            f"  {hrnet / folder:.1f}x HRNet, {paper / folder:.0f}x paper"
        )


def main(genuine: Path, labelled: Path, scratch: Path) -> None:
    screener = Screener()
    photos = make_photos(genuine, scratch, screener)
    passports = photos["413x531 JPEG"]
    hrnet, paper = peers()
    print(f"HRNet-W18 at 384 px: {hrnet:.0f} ms. The paper preset at 20 steps: {paper / 1000:.1f} s")
    print(f"--help: {median_ms(lambda: run('--help'), 3):.0f} ms")
    print(f"cold check: {median_ms(lambda: run('check', passports[0]), 3):.0f} ms")
    screening(photos, scratch, screener, hrnet, paper)
    two_branches, turns = Screener("mad-ddpm"), iter(passports)
    print(f"mad-ddpm: {median_ms(lambda: two_branches.check(next(turns)), 5):.0f} ms a photo")
    cost = run("evaluate", labelled, "--output", scratch / "report")
    print(f"evaluate, {len(read_photos(labelled))} photos: {cost.seconds:.1f} s")
    cost = run("calibrate", genuine, "--split", "calibration", "--output", scratch / "model")
    print(f"calibrate, {len(read_genuine(genuine, 'calibration'))} photos: {cost.seconds:.1f} s")
    print(f"morph, a pair: {run('morph', *passports[:2], '--output', scratch / 'm.png').seconds:.1f} s")
    cost = run("morph", linked_folder(scratch / "parents", passports, 100), "--output", scratch / "morphs")
    print(f"morph, 100 from a folder: {cost.seconds:.1f} s")
    training_steps()


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(sys.argv[2]), Path(folder))
