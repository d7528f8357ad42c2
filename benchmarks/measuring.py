"""What the benchmarks share: test photos, and commands timed from outside."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import httpx
import psutil

COMMAND = [sys.executable, "-m", "morphscan"]
EXAMPLE = Path(__file__).parent.parent / "examples/hopper.jpg"


@dataclass(frozen=True)
class Cost:
    """Peak resident megabytes of the main process, and of the largest of its children."""

    seconds: float
    megabytes: float
    worker_megabytes: float


def run(*arguments: object) -> Cost:
    start, peaks = time.perf_counter(), [0, 0]
    with subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        with ThreadPoolExecutor(1) as waiter:
            ended = waiter.submit(lambda: (process.wait(), time.perf_counter()))
            while not ended.done():
                peaks = [max(pair) for pair in zip(peaks, memory(process.pid), strict=True)]
                with suppress(TimeoutError):
                    ended.result(0.25)
        code, end = ended.result()
    if code not in (0, 1, 3):
        raise SystemExit(f"failed: morphscan {' '.join(map(str, arguments))}")
    return Cost(end - start, *peaks)


def memory(pid: int) -> tuple[int, int]:
    try:
        main = psutil.Process(pid)
        workers = [child.memory_info().rss for child in main.children()]
        return main.memory_info().rss // 10**6, max(workers, default=0) // 10**6
    except psutil.Error:
        return 0, 0


def median_ms(work: Callable[[], object], repeats: int) -> float:
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * median(times)


def linked_folder(folder: Path, photos: list[Path], count: int) -> Path:
    """`count` names for the same few photos, a thousand to a subfolder."""
    for number in range(count):
        photo = photos[number % len(photos)]
        link = folder / f"{number // 1000:03}" / f"{number}{photo.suffix}"
        link.parent.mkdir(parents=True, exist_ok=True)
        os.symlink(photo.resolve(), link)
    return folder


@contextmanager
def service() -> Iterator[tuple[int, Callable[[list[Path], int], list[httpx.Response]]]]:
    """A service on loopback: its process id, and a function that posts photos from several clients at once."""
    with subprocess.Popen([*COMMAND, "serve", "--port", "0"], stderr=subprocess.PIPE, text=True) as process:
        try:
            with httpx.Client(base_url=process.stderr.readline().split()[-1], timeout=60) as client:

                def post(photos: list[Path], clients: int) -> list[httpx.Response]:
                    with ThreadPoolExecutor(clients) as threads:
                        return list(
                            threads.map(lambda p: client.post("/v1/check", files={"photo": p.read_bytes()}), photos)
                        )

                client.get("/healthz")
                yield process.pid, post
        finally:
            process.terminate()
