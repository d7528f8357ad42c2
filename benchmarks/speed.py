"""Time each kind of input through the command line, the library and the service, beside the peers."""

import argparse
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx
import pillow_heif
from measuring import linked_folder, listed, median_ms, memory, post_all, print_table, run, seconds_of, serving, zipped
from PIL import Image, ImageOps

from morphscan import Screener
from morphscan.datasets.layouts import read_genuine
from morphscan.photos.decode import decode
from morphscan.screening.results_rows import read_rows, rows_for
from morphscan.synthesis.degrade import passport_framed
from morphscan.workers import usable_cores

PASSPORT = "413×531 JPEG"
CLIENTS = 4
SAVING = {
    "jpg": {"quality": 92},
    "jp2": {"quality_layers": [44], "irreversible": True},
    "heic": {"quality": 50, "enc_params": {"preset": "ultrafast"}},
    "pdf": {"quality": 92, "resolution": 300},
}


@dataclass(frozen=True)
class Input:
    """One row of the table: `count` photos in a batch, made from `distinct` different ones.

    `delivery` is `folder`, `list`, `pairs` (a list with references) or `zip`.
    """

    name: str
    count: int
    suffix: str = "jpg"
    size: tuple[int, int] | None = None
    distinct: int = 12
    delivery: str = "folder"

    @property
    def in_release_0_2(self) -> bool:
        """Whether release 0.2 reads such a batch."""
        return self.delivery == "folder" and self.suffix != "pdf"


INPUTS = [
    Input(PASSPORT, 400),
    Input("413×531 JPEG 2000", 48, "jp2"),
    Input("1350×1350 JPEG", 48, size=(1350, 1350), distinct=3),
    Input("12-megapixel JPEG", 24, size=(3000, 4000), distinct=3),
    Input("12-megapixel HEIC", 24, "heic", (3000, 4000), distinct=1),
    Input("413×531 JPEG, in a list", 120, delivery="list"),
    Input("413×531 JPEG, with a reference", 120, delivery="pairs"),
    Input("413×531 JPEG, in a ZIP", 120, delivery="zip"),
    Input("413×531 JPEG, in a PDF", 48, "pdf"),
]


class Benchmark:
    """Holds the photos and the loaded model. Each `*_rows` method measures one table."""

    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.scratch = scratch
        self.screener = Screener(matcher=options.matcher)
        paths = (entry.path for entry in read_genuine(options.genuine, "calibration"))
        framed = (passport_framed(self.screener.locator(decode(path))) for path in paths if self._assessed(path))
        *self.passports, reference = islice(filter(self._assessed, framed), 13)
        self.reference = scratch / "reference.jpg"
        reference.save(self.reference, **SAVING["jpg"])
        self.batch_ms: dict[str, float] = {}
        self.release_ms: dict[str, float] = {}

    def input_rows(self) -> Iterator[list[object]]:
        """Each input alone from a cold process, in a batch, through the library, and through the service."""
        with serving("serve", "--matcher", self.options.matcher) as (_, client):
            for number, kind in enumerate(INPUTS):
                folder = self.scratch / str(number)
                photos = self._save(kind, folder)
                count = max(1, round(kind.count * self.options.scale))
                one = self._arguments(kind, folder / "one", photos, 1)
                cold = median(run("check", *one).seconds for _ in range(3 if kind.name == PASSPORT else 1))
                batch = self._arguments(kind, folder / "batch", photos, count)
                cost = run("check", *batch, "--output", folder / "results.csv")
                _require_all_assessed(folder / "results.csv", count)
                self.batch_ms[kind.name] = 1000 * cost.seconds / count
                release = "–"
                if self.options.release and kind.in_release_0_2:
                    old = run("check", *batch, "--output", folder / "release.csv", checkout=self.options.release)
                    _require_all_assessed(folder / "release.csv", count)
                    self.release_ms[kind.name] = 1000 * old.seconds / count
                    release = f"{self.release_ms[kind.name]:.0f}"
                if kind.delivery == "zip":
                    photos = [zipped(photo.with_suffix(".zip"), [photo], 1) for photo in photos]
                library, service = self._library_ms(kind, photos), self._service_ms(kind, photos, count, client)
                in_batch = f"{self.batch_ms[kind.name]:.0f} ({count})"
                times = [f"{cold:.1f} s", in_batch, release, f"{library:.0f}", f"{service:.0f}"]
                yield [kind.name, *times, cost.worker_megabytes]

    def peer_rows(self) -> Iterator[list[object]]:
        """What a batch of passport photos is compared with."""
        peers = {"One forward pass of HRNet-W18 at 384 px (SelfMAD's network), in torch": _hrnet_ms()}
        if self.options.release:
            peers["Release 0.2, on the same folder"] = self.release_ms[PASSPORT]
        for name, milliseconds in peers.items():
            yield [name, f"{milliseconds:.0f} ms", f"{milliseconds / self.batch_ms[PASSPORT]:.1f} times"]

    def other_rows(self) -> Iterator[list[object]]:
        """Start-up, and the library's own workers."""
        yield ["`--help`", f"{median_ms(partial(run, '--help'), 3) / 1000:.1f} s"]
        count = max(1, round(120 * self.options.scale))
        photos = list(islice(sorted((self.scratch / "0/batch").rglob("*.jpg")), count))
        seconds = seconds_of(lambda: list(self.screener.check_many(photos, workers=usable_cores())))
        yield [f"`check_many`, {count} passport photos, one worker a core", f"{1000 * seconds / count:.0f} ms a photo"]

    def review_rows(self) -> Iterator[list[object]]:
        """`review` on a small and a large results file, one row in twenty of which is flagged."""
        photo = self._save(INPUTS[0], self.scratch / "review")[0]
        result = self.screener.check(photo).to_dict()
        for count in (1_000, max(1_000, round(100_000 * self.options.scale))):
            path = self.scratch / "review/results.csv"
            rows = rows_for(path)
            with path.open("wb") as file:
                file.write(rows.header)
                for number in range(count):
                    row = result | {"id": f"A-{number}", "decision": "bona_fide" if number % 20 else "morph"}
                    file.write(rows.line(rows.values(row, f"f{number}", "unchanged", "."), {}))
            start = time.perf_counter()
            with serving("review", path) as (pid, client):
                cases = client.get("/v1/page").json()["review"]["cases"]
                opened = time.perf_counter() - start
                view = partial(client.get, f"/v1/review/{cases[0]['key']}/view")
                view().raise_for_status()
                yield [
                    f"{count:,}",
                    f"{len(cases):,}",
                    f"{opened:.1f} s",
                    f"{median_ms(view, 3):.0f} ms",
                    memory(pid)[0],
                ]

    def _assessed(self, photo: str | Image.Image) -> bool:
        return self.screener.check(photo).score is not None

    def _save(self, kind: Input, folder: Path) -> list[Path]:
        folder.mkdir()
        paths = [folder / f"{number}.{kind.suffix}" for number in range(kind.distinct)]
        for path, image in zip(paths, self.passports, strict=False):
            sized = ImageOps.pad(image, kind.size, color="white") if kind.size else image
            sized.save(path, **SAVING[kind.suffix])
        return paths

    def _arguments(self, kind: Input, place: Path, photos: list[Path], count: int) -> list[object]:
        if kind.delivery == "list":
            return ["--list", listed(place, photos, count)]
        if kind.delivery == "pairs":
            return ["--list", listed(place, photos, count, self.reference), "--matcher", self.options.matcher]
        if kind.delivery == "zip":
            return [zipped(place.with_suffix(".zip"), photos, count)]
        return [linked_folder(place, photos, count)]

    def _library_ms(self, kind: Input, photos: list[Path]) -> float:
        reference = self.reference if kind.delivery == "pairs" else None
        return median(median_ms(partial(self.screener.check, photo, reference), 2) for photo in photos[:3])

    def _service_ms(self, kind: Input, photos: list[Path], count: int, client: httpx.Client) -> float:
        fields: dict[str, object] = {}
        if kind.delivery == "list":
            fields["id"] = (None, "A-17")
        if kind.delivery == "pairs":
            fields["reference"] = self.reference.read_bytes()
        requests = max(CLIENTS, min(count // 2, 48))
        forms = [{"photo": photos[number % len(photos)].read_bytes()} | fields for number in range(requests)]
        start = time.perf_counter()
        answers = post_all(client, forms, CLIENTS)
        milliseconds = 1000 * (time.perf_counter() - start) / requests
        if not all(answer.json().get("score") for answer in answers):
            raise SystemExit(f"The service did not assess every photo of '{kind.name}'.")
        return milliseconds


def _require_all_assessed(results: Path, count: int) -> None:
    """A refusal is quicker than a score, and would flatter the time."""
    assessed = sum(row.decision != "not_assessed" for row in read_rows(results))
    if assessed != count:
        raise SystemExit(f"Only {assessed} of {count} photos were assessed in {results}.")


def _hrnet_ms() -> float:
    """With random weights, which cost the same time, and on every core."""
    import timm
    import torch

    torch.set_num_threads(usable_cores())
    network, photo = timm.create_model("hrnet_w18").eval(), torch.randn(1, 3, 384, 384)
    with torch.no_grad():
        return median_ms(lambda: network(photo), 9)


def main() -> None:
    """Print the tables of docs/performance.md."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("genuine", type=Path, help="a manifest's folder with a calibration split")
    matcher = os.environ.get("MORPHSCAN_MATCHER")
    parser.add_argument("--matcher", default=matcher, required=not matcher, help="dlib's descriptor")
    parser.add_argument("--release", type=Path, help="a checkout of release 0.2, to time in the same run")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of every batch")
    pillow_heif.register_heif_opener()
    with TemporaryDirectory() as scratch:
        benchmark = Benchmark(parser.parse_args(), Path(scratch))
        columns = ["Input", "One, from a cold start", "Batch (photos)", "Release 0.2's batch", "Library, one at a time"]
        print_table([*columns, f"Service, {CLIENTS} clients", "MB a worker"], benchmark.input_rows())
        print_table(["Peer", "Its time", "A batch of passport photos is faster by"], benchmark.peer_rows())
        print_table(["Job", "Time"], benchmark.other_rows())
        columns = ["`review`: rows", "Flagged", "From the command to the list", "A case's pictures", "MB"]
        print_table(columns, benchmark.review_rows())


if __name__ == "__main__":
    main()
