"""The worker processes, as the event loop sees them."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from morphscan.errors import MorphscanError, NotAssessed
from morphscan.screening.model_reference import ModelReference
from morphscan.service.answers import load
from morphscan.service.capacity import busy
from morphscan.workers import Pool

Outcome = TypeVar("Outcome")

# Workers under a full load finish several ordinary photos in this time, so load alone does not fail a probe.
READY_SECONDS = 3


class Workers:
    """`count` processes that hold `model` in memory, and give each task `time_limit` seconds."""

    def __init__(self, model: ModelReference, count: int, time_limit: float) -> None:
        self.model = model
        self.pool = Pool(count, partial(load, model), time_limit)
        self._answered = asyncio.Event()
        self._probe: asyncio.Task[None] | None = None

    async def run(self, function: Callable[..., Outcome], *arguments: Any) -> Outcome:
        """Return `function(model, *arguments)` from the next free worker.

        Raises:
            NotAssessed: The task ran out of time.
            HTTPException: 503, if the worker died or none can start.
        """
        try:
            outcome = await asyncio.wrap_future(self.pool.submit(function, self.model, *arguments))
        except NotAssessed as refusal:
            if refusal.reason == "too_slow":
                raise
            raise busy("A worker stopped and was replaced. If this photo fails again, it may be damaged.") from None
        except MorphscanError as error:
            raise busy(f"No worker can screen photos. {error}") from None
        self._answered.set()
        return outcome

    async def can_answer(self) -> bool:
        """Return whether any worker finishes a task within `READY_SECONDS`. An empty task is queued to make sure."""
        self._answered.clear()
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(self._run_empty_task())
        try:
            await asyncio.wait_for(self._answered.wait(), READY_SECONDS)
        except TimeoutError:
            return False
        return True

    async def _run_empty_task(self) -> None:
        with suppress(Exception):  # Whatever the cause, the probe then fails for want of an answer.
            await self.run(load)
