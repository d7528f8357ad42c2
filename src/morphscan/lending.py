"""Sharing, among threads, objects that only one thread may use at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

Lent = TypeVar("Lent")


class Lender(Generic[Lent]):
    """Lends each caller an object of its own, and calls `make` only when all are in use.

    It holds no lock, since a process forked while a lock is held would wait for it for ever.
    """

    def __init__(self, make: Callable[[], Lent]) -> None:
        self._make = make
        self._idle = [make()]

    @contextmanager
    def borrow(self) -> Iterator[Lent]:
        """Yield an object that nobody else uses until the block ends."""
        try:
            lent = self._idle.pop()
        except IndexError:
            lent = self._make()
        try:
            yield lent
        finally:
            self._idle.append(lent)
