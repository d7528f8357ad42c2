"""Running tasks in worker processes, so that a photo that crashes or stalls its worker fails alone.

Workers never import the caller's script, so it needs no `if __name__ == "__main__"` guard.
"""

import math
import os
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from itertools import chain, islice
from queue import LifoQueue
from typing import Any, Self, TypeVar

from morphscan.errors import MorphscanError, NotAssessed

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Seconds that a photo gets by default. The largest ordinary photos need a few.
TIME_LIMIT = 20.0
# One photo's networks gain little from more threads than this.
_MOST_THREADS = 4
# Windows cannot wait on more than 63 handles at once, and Python keeps two for itself.
_MOST_WINDOWS_WORKERS = 61
# Below this many items a worker, starting one more takes longer than the work that it would do.
WORTH_A_WORKER = 12
# Items handed out ahead for each worker: enough to keep it busy while an earlier, slower item holds up the order.
_ITEMS_AHEAD = 8

_thread_share: int | None = None


@cache
def usable_cores() -> int:
    """Return the number of cores that this process may use, given its affinity and its container's CPU quota."""
    from loky import cpu_count

    return int(cpu_count())


def thread_count() -> int:
    """Return the number of threads for one photo: a worker's share of the cores, or a few in any other process."""
    return _thread_share or min(_MOST_THREADS, usable_cores())


def keep_to_threads(count: int) -> None:
    """Limit this process, which is one worker among others, to `count` threads for each photo."""
    global _thread_share
    _thread_share = count
    os.environ["OMP_NUM_THREADS"] = str(count)
    import cv2

    cv2.setNumThreads(count)


def silence_size_warning() -> None:
    """Stop Pillow's warning about large pictures, whose size we check ourselves. Only for a process that is ours."""
    warnings.filterwarnings("ignore", "Image size .* exceeds limit")


class Pool:
    """Worker processes that any thread may give tasks to. A worker that is lost is replaced, and fails only its task.

    Use it in a `with` block, or call `close`. A worker starts when it is first needed, unless `start` is called.

    Args:
        workers: The most processes to run. On Windows it is cut to 61.
        prepare: Called once in each new worker before its first task, to load a model for example.
        time_limit: Seconds that each task may run, or None for no limit. Waiting for a worker, starting it and
            `prepare` do not count.
        threads: Threads for each worker. By default, the workers share the cores equally.

    Raises:
        MorphscanError: If `workers` or `time_limit` is not a positive number.
    """

    def __init__(
        self,
        workers: int,
        prepare: Callable[[], object] | None = None,
        time_limit: float | None = None,
        threads: int | None = None,
    ) -> None:
        from morphscan.worker_process import Worker

        require_positive(workers, time_limit)
        if sys.platform == "win32":
            workers = min(workers, _MOST_WINDOWS_WORKERS)
        if threads is None:
            threads = max(1, min(_MOST_THREADS, usable_cores() // workers))
        self.size = workers
        self._time_limit = time_limit
        self._closed: Future[None] = Future()
        set_up = partial(_set_up_worker, threads, prepare)
        self._workers = [Worker(set_up, self._closed) for _ in range(workers)]
        # Last in, first out: a worker that has just finished is used again before a new one is started.
        self._idle: LifoQueue[Worker] = LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._waiters = ThreadPoolExecutor(workers, "morphscan-worker")

    def start(self) -> None:
        """Start every worker, and wait until each is prepared. Call it before the first `submit`, or not at all.

        Raises:
            MorphscanError: If a worker cannot start. Whatever `prepare` raises is raised here too.
        """
        for started in [self._waiters.submit(worker.start) for worker in self._workers]:
            started.result()

    def start_one(self) -> None:
        """Begin to start one worker, without waiting. If it cannot start, the first task tries again and says why."""
        self.submit(_do_nothing)

    def submit(self, function: Callable[..., Outcome], *arguments: Any) -> Future[Outcome]:
        """Run `function(*arguments)` in the next free worker.

        Returns:
            A future for the function's value or error; `asyncio.wrap_future` makes it awaitable. The error is
            `NotAssessed` if the task ran out of time or its worker died, and `MorphscanError` if no worker can start.
        """
        return self._waiters.submit(self._run, partial(function, *arguments))

    def map(
        self,
        function: Callable[[Item], Outcome],
        items: Iterable[Item],
        failed: Callable[[Item, NotAssessed], Outcome] | None = None,
    ) -> Iterator[Outcome]:
        """Yield `function(item)` for each item, in order, as `map_in_order` describes."""
        items = iter(items)
        running: deque[tuple[Item, Future[Outcome]]] = deque()
        while True:
            for item in islice(items, _ITEMS_AHEAD * self.size - len(running)):
                running.append((item, self.submit(function, item)))
            if not running:
                return
            item, future = running.popleft()
            try:
                outcome = future.result()
            except NotAssessed as refusal:
                if failed is None:
                    raise MorphscanError(refusal.message) from None
                outcome = failed(item, refusal)
            yield outcome

    def close(self, exiting: bool = False) -> None:
        """End the workers now. Tasks that have not finished are cancelled.

        A program that is `exiting` saves a tenth of a second: its workers are then ended as Python exits.
        """
        # When Python is exiting, the workers are gone already, and threads can no longer be waited for.
        if self._closed.done() or sys.is_finalizing():
            return
        self._closed.set_result(None)
        self._waiters.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.ask_to_stop()
        if not exiting:
            for worker in self._workers:
                worker.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, task: Callable[[], Outcome]) -> Outcome:
        worker = self._idle.get()
        try:
            return worker.run(task, self._time_limit)
        finally:
            self._idle.put(worker)


def map_in_order(
    function: Callable[[Item], Outcome],
    items: Iterable[Item],
    workers: int,
    failed: Callable[[Item, NotAssessed], Outcome] | None = None,
    time_limit: float | None = None,
    prepare: Callable[[], object] | None = None,
) -> Iterator[Outcome]:
    """Apply a function to each item in worker processes, even if there is only one item or one worker.

    Args:
        function: What to run. It and each item are copied to a worker, so they cannot hold open files.
        items: Read only a little ahead of the outcomes, so that memory stays flat.
        workers: The most processes to run. Fewer are started for a few items.
        failed: Given an item and a `NotAssessed`, returns the outcome of an item that ran out of time, killed its
            worker or raised `NotAssessed`. It runs in this process.
        time_limit: Seconds that each item may take, or None for no limit.
        prepare: Called once in each new worker, outside the time limit. Load models here.

    Returns:
        The outcomes, in the order of `items`. The workers end when the iterator is finished, closed or dropped.

    Raises:
        MorphscanError: If `workers` or `time_limit` is not positive, if no worker can start, or if an item fails and
            there is no `failed`. Any other error of `function` or `prepare` is raised as it is.
    """
    require_positive(workers, time_limit)

    def outcomes() -> Iterator[Outcome]:
        rest = iter(items)
        first = deque(islice(rest, WORTH_A_WORKER * workers))
        size = workers_worth_starting(len(first))
        # Taken out one by one, so that the first photos are not held for the whole run.
        all_items = chain((first.popleft() for _ in range(len(first))), rest)
        with Pool(size, prepare, time_limit) as pool:
            yield from pool.map(function, all_items, failed)

    return outcomes()


def workers_worth_starting(item_count: int) -> int:
    """Return the number of workers that `item_count` items repay the starting of."""
    return max(1, item_count // WORTH_A_WORKER)


def _do_nothing() -> None:
    pass


def _set_up_worker(threads: int, prepare: Callable[[], object] | None) -> None:
    keep_to_threads(threads)
    silence_size_warning()
    if prepare is not None:
        prepare()


def require_positive(workers: int, time_limit: float | None) -> None:
    """Raise `MorphscanError` unless `workers` is positive, and `time_limit` is positive or None."""
    if workers < 1:
        raise MorphscanError(f"The number of workers must be 1 or more, not {workers}.")
    if time_limit is not None and (math.isnan(time_limit) or time_limit <= 0):
        raise MorphscanError(f"The time limit must be more than 0 seconds, not {time_limit:g}.")
