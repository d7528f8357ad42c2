"""Screening in worker processes, away from the event loop."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import asynccontextmanager
from typing import Any

from morphscan.photos.encode import data_url
from morphscan.screening.heatmap import layer, preview
from morphscan.screening.screener import Ticket
from morphscan.service.capacity import busy
from morphscan.workers import start_pool


class Pool:
    def __init__(self, ticket: Ticket, workers: int) -> None:
        self._ticket = ticket
        self._workers = workers
        self._executor: ProcessPoolExecutor = start_pool(workers)

    @asynccontextmanager
    async def running(self, _app: object) -> AsyncIterator[None]:
        """Every worker loads the model before the first request, so that a bad model stops the start."""
        loop = asyncio.get_running_loop()
        await asyncio.gather(*(loop.run_in_executor(self._executor, _load, self._ticket) for _ in range(self._workers)))
        try:
            yield
        finally:
            self._executor.shutdown()

    async def check(self, photo: bytearray, pictures: bool) -> dict[str, Any]:
        executor = self._executor
        try:
            return await asyncio.get_running_loop().run_in_executor(executor, _check, self._ticket, photo, pictures)
        except BrokenProcessPool:
            if executor is self._executor:
                self._executor = start_pool(self._workers)
            raise busy(
                "A worker stopped and has been replaced. If this photo fails again, it may be damaged."
            ) from None


def _load(ticket: Ticket) -> None:
    ticket.screener  # noqa: B018


def _check(ticket: Ticket, photo: bytearray, pictures: bool) -> dict[str, Any]:
    result, image = ticket.screener.examine(photo)
    row = result.to_dict()
    if pictures:
        row["photo"] = image and {
            "url": data_url(preview(image), "jpeg"),
            "width": image.width,
            "height": image.height,
        }
        row["heatmap"] = None
        if image and result.heatmap is not None and result.frame:
            row["heatmap"] = data_url(
                layer(result.heatmap, result.frame, image.size, result.thresholds["review"]), "png"
            )
    return row
