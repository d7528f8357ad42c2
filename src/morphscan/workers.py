"""Spreading one job over processes, with results in order and memory that does not grow."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from itertools import chain, islice
from multiprocessing import get_context, parent_process
from typing import Any, TypeVar

import cv2

from morphscan.errors import MorphscanError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Below this many items a worker, starting processes takes longer than the work.
_WORTH_A_WORKER = 12
_in_worker = False


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    """A worker process keeps to one core; a lone process may use a few."""
    return 1 if _in_worker else min(4, usable_cores())


def start_pool(workers: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(workers, get_context("spawn"), _start_worker)


def map_in_order(
    job: Callable[[Item], Outcome],
    items: Iterable[Item],
    workers: int,
    crashed: Callable[[Item], Outcome] | None = None,
) -> Iterator[Outcome]:
    """`crashed` gives the outcome of an item that kills its process, as a hostile file might."""
    items = iter(items)
    first = list(islice(items, _WORTH_A_WORKER * workers))
    workers = min(workers, len(first) // _WORTH_A_WORKER)
    items = chain(first, items)
    if workers <= 1:
        yield from map(job, items)
        return
    waiting: deque[Item] = deque()
    while True:
        try:
            yield from _run(job, items, waiting, workers)
            return
        except BrokenProcessPool:
            while waiting:
                yield alone(job, waiting.popleft(), crashed)


def _run(
    job: Callable[[Item], Outcome], items: Iterator[Item], waiting: deque[Item], workers: int
) -> Iterator[Outcome]:
    futures: deque[Future[Outcome]] = deque()
    pool = start_pool(workers)
    try:
        while True:
            for item in islice(items, 4 * workers - len(waiting)):
                waiting.append(item)
                with _interrupts_held():
                    futures.append(pool.submit(job, item))
            if not futures:
                return
            outcome = futures.popleft().result()
            waiting.popleft()
            yield outcome
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A submission may spawn a worker, which inherits this mask. Ctrl-C would otherwise hit it mid-import."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def alone(job: Callable[[Item], Outcome], item: Item, crashed: Callable[[Item], Outcome] | None) -> Outcome:
    """Run one item in a process of its own."""
    try:
        with start_pool(1) as pool:
            # A pool that cannot even start is a fault of the set-up, not of the item.
            if pool.submit(int).exception():
                raise MorphscanError("Worker processes cannot start. Call from under `if __name__ == '__main__':`.")
            return pool.submit(job, item).result()
    except BrokenProcessPool:
        if crashed is None:
            raise MorphscanError("A worker process died, perhaps for lack of memory. Try fewer --workers.") from None
        return crashed(item)


def keep_to_one_core() -> None:
    global _in_worker
    _in_worker = True
    os.environ["OMP_NUM_THREADS"] = "1"
    cv2.setNumThreads(1)


def _start_worker() -> None:
    keep_to_one_core()
    # The parent decides how to stop; a worker only makes sure that it does not outlive it.
    # In a session of its own, it does not get the signals that a terminal or a shell sends to the whole group.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "setsid"):
        os.setsid()
    threading.Thread(target=_exit_with, args=(parent_process(),), daemon=True).start()


def _exit_with(parent: Any) -> None:
    parent.join()
    os._exit(1)
