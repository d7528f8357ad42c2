"""What the benchmarks share: inputs of any size, commands timed from outside, and Markdown tables."""

import csv
import os
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import httpx
import psutil

from morphscan import Screener
from morphscan.photos.decode import decode
from morphscan.synthesis.degrade import passport_framed

COMMAND = [sys.executable, "-m", "morphscan"]
EXAMPLE = Path(__file__).parent.parent / "examples/hopper.jpg"
# Seconds between looks at a command's memory.
_MEMORY_INTERVAL = 0.25


@dataclass(frozen=True)
class Cost:
    """A command's time, and the peak resident megabytes of its main process and of its largest child."""

    seconds: float
    megabytes: int
    worker_megabytes: int


def run(*arguments: object, checkout: Path | None = None) -> Cost:
    """Run a morphscan command, from another `checkout` if one is named, and stop the benchmark if it fails."""
    environment = dict(os.environ)
    if checkout:
        environment["PYTHONPATH"] = str(checkout.absolute() / "src")
    command = [*COMMAND, *map(str, arguments)]
    start, main_peak, worker_peak = time.perf_counter(), 0, 0
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=environment) as process,
        ThreadPoolExecutor(1) as waiter,
    ):
        ended = waiter.submit(lambda: (process.communicate()[1], time.perf_counter()))
        while not ended.done():
            main, worker = memory(process.pid)
            main_peak, worker_peak = max(main_peak, main), max(worker_peak, worker)
            with suppress(TimeoutError):
                ended.result(_MEMORY_INTERVAL)
    errors, end = ended.result()
    if process.returncode not in (0, 1, 3) or b"Traceback" in errors:
        raise SystemExit(f"{' '.join(command)} failed:\n{errors.decode()}")
    return Cost(end - start, main_peak, worker_peak)


def memory(pid: int) -> tuple[int, int]:
    """Return the resident megabytes of a process, and of its largest child."""
    try:
        main = psutil.Process(pid)
        workers = [child.memory_info().rss for child in main.children()]
        return main.memory_info().rss // 10**6, max(workers, default=0) // 10**6
    except psutil.Error:
        return 0, 0


def seconds_of(work: Callable[[], object]) -> float:
    """Return the time of one call."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_ms(work: Callable[[], object], repeats: int) -> float:
    """Return the median time of some calls, after one that warms the caches."""
    work()
    return 1000 * median(seconds_of(work) for _ in range(repeats))


def print_table(header: list[str], rows: Iterable[list[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def passport_photo(scratch: Path) -> Path:
    """Save the example photo in passport framing."""
    passport_framed(Screener().locator(decode(EXAMPLE))).save(scratch / "passport.jpg", quality=92)
    return scratch / "passport.jpg"


def _numbered(photos: list[Path], count: int) -> Iterator[tuple[str, Path]]:
    """`count` names for the same few photos, a thousand to a subfolder."""
    for number in range(count):
        photo = photos[number % len(photos)]
        yield f"{number // 1000:03}/{number:06}{photo.suffix}", photo


def linked_folder(folder: Path, photos: list[Path], count: int) -> Path:
    """Fill a folder with `count` links to the photos."""
    for name, photo in _numbered(photos, count):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        os.symlink(photo.resolve(), folder / name)
    return folder


def listed(folder: Path, photos: list[Path], count: int, reference: Path | None = None) -> Path:
    """Write a list of `count` photos with ids, and with one reference for all if it is named. Returns the list."""
    linked_folder(folder, photos, count)
    with (folder / "list.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "id", "reference"])
        writer.writerows([name, f"A-{Path(name).stem}", reference] for name, _ in _numbered(photos, count))
    return folder / "list.csv"


def zipped(path: Path, photos: list[Path], count: int) -> Path:
    """Write a ZIP archive with `count` copies of the photos."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, photo in _numbered(photos, count):
            archive.writestr(name, photo.read_bytes())
    return path


@contextmanager
def serving(*arguments: object) -> Iterator[tuple[int, httpx.Client]]:
    """Run `serve` or `review` on a free loopback port. Yields its process id and a client."""
    command = [*COMMAND, *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            first_line = process.stderr.readline()
            if "http://" not in first_line:
                raise SystemExit(f"{' '.join(command)} failed:\n{first_line}{process.stderr.read()}")
            address, _, key = first_line.split()[-1].partition("/#key=")  # `review` prints its key there.
            headers = {"authorization": f"Bearer {key}"} if key else {}
            with httpx.Client(base_url=address, headers=headers, timeout=120) as client:
                client.get("/healthz")
                yield process.pid, client
        finally:
            process.terminate()


def post_all(client: httpx.Client, forms: list[dict[str, object]], clients: int) -> list[httpx.Response]:
    """Post each form to `/v1/check`, from several clients at once."""
    with ThreadPoolExecutor(clients) as threads:
        return list(threads.map(lambda form: client.post("/v1/check", files=form), forms))
