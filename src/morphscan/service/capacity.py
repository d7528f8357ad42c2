"""The queue's bounds. Only the event loop touches them, so they need no lock."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from fastapi import HTTPException


def busy(detail: str = "The service is busy. Try again in a moment.") -> HTTPException:
    """Return a 503 with the message `detail`, which invites the caller to try again."""
    return HTTPException(503, detail, {"Retry-After": "1"})


@dataclass
class Capacity:
    """How many requests and uploaded bytes may be held at once, and how many are."""

    most_requests: int
    most_bytes: int
    requests: int = 0
    bytes: int = 0

    @contextmanager
    def admit(self) -> Iterator[Callable[[int], None]]:
        """Hold a place, and yield a function that claims bytes as they arrive. Either raises 503 when full."""
        claimed = 0

        def claim(size: int) -> None:
            nonlocal claimed
            if self.bytes + size > self.most_bytes:
                raise busy()
            self.bytes += size
            claimed += size

        if self.requests >= self.most_requests:
            raise busy()
        self.requests += 1
        try:
            yield claim
        finally:
            self.requests -= 1
            self.bytes -= claimed
