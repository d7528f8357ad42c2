"""How time and memory grow: python benchmarks/scale.py [gallery] [service] [scores] [training]"""

import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measuring import EXAMPLE, linked_folder, memory, run, service

from morphscan import Screener
from morphscan.photos.decode import decode
from morphscan.synthesis.degrade import passport_framed


def passport(scratch: Path) -> Path:
    passport_framed(Screener().locator(decode(EXAMPLE))).save(scratch / "passport.jpg", quality=92)
    return scratch / "passport.jpg"


def gallery(scratch: Path) -> None:
    """With the tests' small model, which leaves more of the time to the part that could grow."""
    check = partial(run, "check", "--model", Path(__file__).parent.parent / "tests/fixtures/format-1/model")
    for count in (2_000, 20_000):
        folder, output = linked_folder(scratch / str(count), [passport(scratch)], count), scratch / f"{count}.csv"
        print(f"{count} photos: {check(folder, '--output', output)}")
        print(f"  {output.stat().st_size // count} bytes a row; resuming: {check(folder, '--output', output)}")


def serving(scratch: Path) -> None:
    photo = passport(scratch)
    with service() as (pid, post):
        for done in range(1000, 5001, 1000):
            start = time.perf_counter()
            statuses = Counter(answer.status_code for answer in post([photo] * 1000, 4))
            print(f"{done} requests: {statuses}, {time.perf_counter() - start:.1f} ms each, MB {memory(pid)}")
        print("64 clients:", Counter((a.status_code, a.json().get("score")) for a in post([photo] * 640, 64)))


def scores(scratch: Path) -> None:
    values = np.random.default_rng(0).normal(size=1_000_000)
    with (scratch / "scores.csv").open("w") as file:
        file.write("path,label,method,score\n")
        for n, value in enumerate(values):
            file.write(f"{n}.jpg,morph,tool{n % 5},{value + 2}\n" if n % 2 else f"{n}.jpg,bona_fide,,{value}\n")
    print("a million scores:", run("evaluate", scratch / "scores.csv", "--no-intervals", "--output", scratch / "out"))


def training(scratch: Path) -> None:
    """Each photo differs by a few bytes after its end, so each is found, cached and read on its own."""
    Screener().locator(decode(EXAMPLE)).trimmed(4).scaled(64).image.save(scratch / "head.jpg")
    for count in (1_000, 10_000):
        (folder := scratch / f"photos{count}").mkdir()
        for number in range(count):
            (folder / f"{number}.jpg").write_bytes((scratch / "head.jpg").read_bytes() + b"%d" % number)
        options = ["--preset", "pixel", "--examples", count, "--set", "max_calibration_photos=20"]
        print(f"training on {count} photos:", run("train", folder, *options, "--output", scratch / f"model{count}"))


if __name__ == "__main__":
    parts = {"gallery": gallery, "service": serving, "scores": scores, "training": training}
    for name in sys.argv[1:] or parts:
        with TemporaryDirectory() as temporary:
            parts[name](Path(temporary))
