"""One file's work in a batch, here or on a cluster."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from morphscan.errors import NotAssessed
from morphscan.files import content_key, replacing
from morphscan.screening.heatmap import overlay
from morphscan.screening.results_file import Row
from morphscan.screening.screener import Ticket
from morphscan.workers import map_in_order


@dataclass(frozen=True)
class CheckJob:
    """Relative paths start from `base`, since a cluster's workers have working folders of their own."""

    ticket: Ticket
    heatmaps: Path | None = None
    base: Path = field(default_factory=Path.cwd)

    def __call__(self, path: str) -> Row:
        file = self.base / path
        result, image = self.ticket.screener.examine(file)
        if self.heatmaps and image and result.heatmap is not None and result.frame:
            # The folder's hash keeps photos of one name apart.
            stem = os.fsencode(file.name)[:180].decode(errors="ignore")
            with replacing(
                self.base / self.heatmaps / f"{stem}-{content_key(os.path.normpath(file))[:12]}.png"
            ) as scratch:
                overlay(image, result.heatmap, result.frame, result.thresholds["review"]).save(
                    scratch, compress_level=1
                )
        return result.to_dict() | {"path": path}

    def run(self, paths: Iterable[str], workers: int) -> Iterator[Row]:
        return map_in_order(self, paths, workers, self._crashed)

    def apart(self, path: str) -> Row:
        """For a file that may kill its process."""
        return next(self.run([path], 1))

    def _crashed(self, path: str, refusal: NotAssessed) -> Row:
        return self.ticket.refuse(path, refusal).to_dict()
