"""One worker process: pebble times its tasks and notices its death, and loky starts it.

Each worker has a pebble pool to itself. Workers in one pool would share a pipe and its lock, and one that was killed
while it held the lock would stall all the others.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from multiprocessing import Pipe, current_process, resource_tracker
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import cloudpickle
from loky.backend.context import LokyContext
from loky.backend.process import LokyProcess
from pebble import ProcessExpired, ProcessPool

from morphscan.errors import MorphscanError, NotAssessed

Outcome = TypeVar("Outcome")

# The exit code of a process that got SIGKILL, which is how Linux ends one when memory runs out.
_KILLED = -9
# A worker that is lost outside a task gets one replacement. If that is lost too, the fault is not a passing one.
_ATTEMPTS = 2
_WORKER_ENVIRONMENT = {
    # Small matrices gain nothing from threads, which would only compete with the networks.
    "OPENBLAS_NUM_THREADS": "1",
    # A Python file in the working folder must not take the place of a module that the worker starts with.
    "PYTHONSAFEPATH": "1",
}

_starting = threading.Lock()


class Worker:
    """A process that runs one task at a time, for one thread at a time, and starts again after it was lost.

    Args:
        set_up: Called in each new process before its first task, with no time limit.
        closed: When this future is done, any wait for the process ends with `CancelledError`.
    """

    def __init__(self, set_up: Callable[[], None], closed: Future[None]) -> None:
        self._set_up = set_up
        self._closed = closed
        self._pool: ProcessPool | None = None
        self._lifeline: tuple[Connection, ...] = ()

    def start(self) -> None:
        """Start the process and set it up, unless it is running.

        Raises:
            MorphscanError: If the process cannot start. An error of `set_up` is raised as it is.
        """
        if self._pool is not None and self._pool.active:
            return
        for _ in range(_ATTEMPTS):
            self.stop()
            self._lifeline = Pipe(duplex=False)
            self._pool = ProcessPool(1, initializer=_detach, initargs=self._lifeline[:1], context=_Context())
            try:
                self._call(self._set_up, None)
                return
            except (ProcessExpired, BrokenProcessPool):
                self.stop()
            except BaseException:
                self.stop()
                raise
        raise MorphscanError("A worker process could not start, perhaps for lack of memory. Try fewer workers.")

    def run(self, task: Callable[[], Outcome], time_limit: float | None) -> Outcome:
        """Return the value of `task()`, which may run for `time_limit` seconds, or without limit if that is None.

        Raises:
            NotAssessed: If the task ran out of time, or the process died during it.
            MorphscanError: If the process cannot start. An error of `task` is raised as it is.
        """
        for _ in range(_ATTEMPTS):
            self.start()
            try:
                return self._call(task, time_limit)  # type: ignore[no-any-return]
            except BrokenProcessPool:
                # The process died before it took the task, so the task is not to blame.
                self.stop()
            except ProcessExpired as death:
                self.stop()
                raise _died(death.exitcode) from None
            except TimeoutError:
                if time_limit is None:
                    raise
                self.stop()
                raise _too_slow(time_limit) from None
        raise _died(None)

    def ask_to_stop(self) -> None:
        """Begin to stop without waiting, so that many workers can stop at once. `stop` or an exit follows."""
        if self._pool is not None:
            self._pool.stop()

    def stop(self) -> None:
        """End the process, if there is one, and wait until it has gone."""
        if self._pool is not None:
            self._pool.stop()
            self._pool.join()
            self._pool = None
        for end in self._lifeline:
            end.close()

    def _call(self, task: Callable[[], object], time_limit: float | None) -> Any:
        assert self._pool is not None
        # cloudpickle also copies a function that was defined in a script or a notebook, which a worker cannot import.
        packed = cloudpickle.dumps(task)
        try:
            future = self._pool.schedule(_unpack_and_call, (packed, time_limit), timeout=time_limit)
        except RuntimeError as error:  # pebble's word for a pool whose process died while it was idle.
            raise BrokenProcessPool from error
        wait([future, self._closed], return_when=FIRST_COMPLETED)
        if not future.done():
            raise CancelledError
        return future.result()


def _too_slow(time_limit: float) -> NotAssessed:
    return NotAssessed(
        "too_slow", f"This photo took more than {time_limit:g} s. Send a smaller copy, or raise the time limit."
    )


def _died(exit_code: int | None) -> NotAssessed:
    if exit_code == _KILLED:
        return NotAssessed(
            "too_large",
            "The worker process was killed, most likely for lack of memory. "
            "Try again with fewer workers, or send a smaller copy.",
        )
    return NotAssessed(
        "unreadable", "The worker process crashed on this file. Try again; if it crashes again, get a fresh copy."
    )


class _Process(LokyProcess):
    """A fresh interpreter, which does not import the parent's script and is safe to start from any thread."""

    def start(self) -> None:
        self.env = _WORKER_ENVIRONMENT
        self.daemon = True
        with _starting, _children_allowed(), _interrupts_held():
            super().start()


class _Context(LokyContext):
    Process = _Process


@contextmanager
def _children_allowed() -> Iterator[None]:
    """Python forbids children to a daemon, such as a task queue's worker, for fear of orphans. Ours leave none."""
    process = current_process()
    was_daemon = process.daemon
    process.daemon = False
    try:
        yield
    finally:
        process.daemon = was_daemon


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A new process inherits this signal mask. Without it, Ctrl-C during its imports would print a traceback."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # Its first start would clear the mask.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _detach(lifeline: Connection) -> None:
    """Leave it to the parent alone to stop this worker, and do not outlive the parent."""
    # pebble's own handler is Python code, which cannot run while a decoder is stuck in C.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform != "win32":
        # In a group of its own, it misses the signals that a terminal or a shell sends to the parent's whole group.
        # It stays in the session: Linux shares the cores equally among sessions, which would undo `nice`.
        os.setpgid(0, 0)
    threading.Thread(target=_exit_with_parent, args=(lifeline,), daemon=True).start()


def _exit_with_parent(lifeline: Connection) -> None:
    # Nothing is ever sent: the read ends when the parent's end of the pipe closes.
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(1)


def _unpack_and_call(packed: bytes, time_limit: float | None) -> Any:
    task = cloudpickle.loads(packed)
    start = time.monotonic()
    outcome = task()
    # pebble looks at the clock only ten times a second, so a task may finish unseen just past its limit.
    if time_limit is not None and time.monotonic() - start > time_limit:
        raise _too_slow(time_limit)
    return outcome
