"""Writing the log from a thread of its own, so that a pipe that nobody reads cannot stall the service."""

import json
import os
from contextlib import suppress
from queue import Full, Queue
from threading import Thread
from typing import Any, Self

# About 2 MB, and minutes of a busy service's requests.
MOST_WAITING_LINES = 10_000
# How long a service that is stopping waits for its last lines to be read.
_CLOSING_SECONDS = 1


class LogWriter:
    """Writes JSON lines to the open file `descriptor`, for the length of a `with` block."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._waiting: Queue[bytes | None] = Queue(MOST_WAITING_LINES)
        self._dropped = 0
        self._thread = Thread(target=self._write_lines, daemon=True)

    def write(self, line: dict[str, Any]) -> None:
        """Queue `line`, and return at once. If too many are waiting it is dropped, and the next one says so."""
        if self._dropped:
            line = line | {"dropped_before": self._dropped}
        try:
            self._waiting.put_nowait(json.dumps(line).encode() + b"\n")
            self._dropped = 0
        except Full:
            self._dropped += 1

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(Full):
            self._waiting.put_nowait(None)
        self._thread.join(_CLOSING_SECONDS)

    def _write_lines(self) -> None:
        # Not through `sys.stdout`: a write that is stuck there holds a lock that Python needs to exit.
        while line := self._waiting.get():
            with suppress(OSError):  # The reader has gone, or the disk is full. Screening goes on.
                os.write(self._descriptor, line)
