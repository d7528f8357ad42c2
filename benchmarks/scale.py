"""How time and memory grow with the size of a job."""

import argparse
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from measuring import (
    EXAMPLE,
    linked_folder,
    listed,
    memory,
    passport_photo,
    post_all,
    print_table,
    run,
    serving,
    zipped,
)
from PIL import Image

from morphscan import Screener
from morphscan.photos.decode import decode
from morphscan.screening.results_rows import read_rows

Rows = Iterator[list[object]]

# One photo in this many is a passport photo. The others are blank strips, which are quickly refused, so that growth
# in the time for listing, indexing and writing is not hidden by the time for screening.
ONE_FACE_IN = 200


def batch(delivery: str, scratch: Path, scale: float) -> Rows:
    """`check --output` on a folder, a list or a ZIP archive; then the same command again, with nothing left to do."""
    Image.new("RGB", (200, 4), "grey").save(scratch / "blank.jpg")
    photos = [passport_photo(scratch)] + [scratch / "blank.jpg"] * (ONE_FACE_IN - 1)
    for count in (round(2_000 * scale), round(20_000 * scale)):
        place, output = scratch / str(count), scratch / f"{count}.csv"
        if delivery == "list":
            arguments = ["--list", listed(place, photos, count)]
        elif delivery == "ZIP":
            arguments = [zipped(place.with_suffix(".zip"), photos, count)]
        else:
            arguments = [linked_folder(place, photos, count)]
        cost = run("check", *arguments, "--output", output)
        resumed = run("check", *arguments, "--output", output)
        if sum(1 for _ in read_rows(output)) != count:
            raise SystemExit(f"{output} does not have {count} rows.")
        yield [
            f"A {delivery} of {count:,} photos",
            f"{cost.seconds:.1f} s; {resumed.seconds:.1f} s to resume",
            f"{cost.megabytes} MB, and {cost.worker_megabytes} MB a worker",
        ]


def service(scratch: Path, scale: float) -> Rows:
    """Thousands of requests to one service, and then more clients than its queue holds."""
    form, count = {"photo": passport_photo(scratch).read_bytes()}, round(1_000 * scale)
    with serving("serve") as (pid, client):
        for round_number, clients in enumerate([4, 4, 4, 4, 64], 1):
            start = perf_counter()
            statuses = Counter(answer.status_code for answer in post_all(client, [form] * count, clients))
            yield [
                f"The service, up to request {round_number * count:,}, {clients} clients",
                f"{1000 * (perf_counter() - start) / count:.0f} ms each; statuses {dict(statuses)}",
                "{} MB, and {} MB a worker".format(*memory(pid)),
            ]


def scores(scratch: Path, scale: float) -> Rows:
    """`evaluate` on a score file."""
    count = round(1_000_000 * scale)
    with (scratch / "scores.csv").open("w") as file:
        file.write("path,label,method,score\n")
        for n, value in enumerate(np.random.default_rng(0).normal(size=count)):
            file.write(f"{n}.jpg,morph,tool{n % 5},{value + 2}\n" if n % 2 else f"{n}.jpg,bona_fide,,{value}\n")
    cost = run("evaluate", scratch / "scores.csv", "--no-intervals", "--output", scratch / "report")
    yield [f"`evaluate --no-intervals`, {count:,} scores", f"{cost.seconds:.1f} s", f"{cost.megabytes} MB"]


def training(scratch: Path, scale: float) -> Rows:
    """Each photo differs by a few bytes after its end, so each is found, cached and read on its own."""
    Screener().locator(decode(EXAMPLE)).trimmed(4).scaled(64).image.save(scratch / "head.jpg")
    for count in (round(1_000 * scale), round(10_000 * scale)):
        folder = scratch / f"photos{count}"
        folder.mkdir()
        for number in range(count):
            (folder / f"{number}.jpg").write_bytes((scratch / "head.jpg").read_bytes() + b"%d" % number)
        options = ["--preset", "pixel", "--examples", count, "--set", "max_calibration_photos=20"]
        cost = run("train", folder, *options, "--output", scratch / f"model{count}")
        yield [f"`train --preset pixel`, {count:,} photos", f"{cost.seconds:.0f} s", f"{cost.megabytes} MB"]


PARTS = {
    "list": partial(batch, "list"),
    "zip": partial(batch, "ZIP"),
    "folder": partial(batch, "folder"),
    "service": service,
    "scores": scores,
    "training": training,
}


def measure(names: list[str], scale: float) -> Rows:
    """Run the named parts, each in a folder of its own."""
    for name in names:
        with TemporaryDirectory() as scratch:
            yield from PARTS[name](Path(scratch), scale)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["list", "zip"], help=f"of {', '.join(PARTS)} (default: list zip)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of every job")
    chosen = parser.parse_args()
    if not PARTS.keys() >= set(chosen.parts):
        parser.error(f"the parts are {', '.join(PARTS)}")
    print_table(["Job", "Time", "Peak memory"], measure(chosen.parts, chosen.scale))
