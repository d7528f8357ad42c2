"""Photo to result."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

from morphscan.errors import MorphscanError, NotAssessed
from morphscan.faces.locate import Portrait
from morphscan.models.folder import Folder, ModelName, open_folder
from morphscan.models.model import Model
from morphscan.photos.decode import Source, decode
from morphscan.screening.fusion import detector_scores, photo_deviations, squash
from morphscan.screening.heatmap import heatmap
from morphscan.screening.result import Result, decide
from morphscan.workers import map_in_order

CRASHED = NotAssessed("unreadable", "Reading this file ended the worker process. It may be damaged; get a fresh copy.")
_OUT_OF_MEMORY = NotAssessed("too_large", "There was not enough memory for this photo. Send a smaller copy.")


class Screener:
    """Screens photos with one model: a shipped one's name, or a folder. Raises `MorphscanError` if it is unfit."""

    def __init__(self, model: ModelName = "default", device: str = "cpu") -> None:
        self._model = Model(open_folder(model), device)
        self.card = self._model.card
        self.locator = self._model.locator
        self.ticket = Ticket(self._model.folder, device)

    def check(self, photo: Source) -> Result:
        """Takes a path, bytes, a binary stream, a PIL image or an RGB array. A bad photo gives a result too."""
        return self.examine(photo)[0]

    def check_many(self, photos: Iterable[Source], workers: int = 1) -> Iterator[Result]:
        """Results in the order of `photos`. With several workers, pass paths or bytes."""
        if workers == 1:
            return map(self.check, photos)
        return map_in_order(self.ticket.check, photos, workers, self.ticket.crashed)

    def examine(self, photo: Source) -> tuple[Result, Image.Image | None]:
        """As `check`, with the upright picture that the result speaks of."""
        image = None
        try:
            pages = decode(photo)
            image = pages[0]
            portrait = self.locator(pages)
            return self.assess(portrait, _path_of(photo)), portrait.image
        except NotAssessed as refusal:
            return self.ticket.refuse(photo, refusal), image
        except MemoryError:
            return self.ticket.refuse(photo, _OUT_OF_MEMORY), None

    def assess(self, portrait: Portrait, path: str | None = None) -> Result:
        """Score a face that has been located. Raises `NotAssessed` if it is too small."""
        card = self.card
        if portrait.eye_distance < card.min_eye_distance:
            raise NotAssessed(
                "face_too_small",
                f"The eyes are {int(portrait.eye_distance)} px apart, and this model needs "
                f"{card.min_eye_distance:.0f}. Send the photo at its original size.",
            )
        evidence = self._model.detect(portrait)
        raw = {name: score for name, (score, _) in evidence.items()}
        score = float(squash(photo_deviations(raw, card)))
        if not math.isfinite(score):
            raise MorphscanError(f"Model '{card.name}' gave a score that is not a number. Train it again.")
        box = np.clip(portrait.box, 0, portrait.image.size * 2).round().astype(int).tolist()
        return Result(
            path=path,
            decision=decide(score, self.ticket.thresholds),
            reason=None,
            message=portrait.note,
            score=score,
            thresholds=self.ticket.thresholds,
            detectors=detector_scores(raw, card),
            face={"box": box, "eye_distance": round(portrait.eye_distance, 1)},
            model=self.ticket.folder.identity,
            heatmap=heatmap(evidence, card),
            frame=card.crop.frame(portrait.points, portrait.box),
        )


@dataclass(frozen=True)
class Ticket:
    """A model by reference: cheap to send to another process, which loads it once."""

    folder: Folder
    device: str = "cpu"

    @property
    def thresholds(self) -> dict[str, float]:
        return {name: threshold.score for name, threshold in self.folder.card.thresholds}

    @property
    def screener(self) -> Screener:
        return _loaded(self.folder.reference, self.folder.hash, self.device)

    def check(self, photo: Source) -> Result:
        return self.screener.check(photo)

    def crashed(self, photo: Source) -> Result:
        return self.refuse(photo, CRASHED)

    def refuse(self, photo: Source, refusal: NotAssessed) -> Result:
        return Result(
            _path_of(photo),
            "not_assessed",
            refusal.reason,
            refusal.message,
            None,
            self.thresholds,
            {},
            None,
            self.folder.identity,
        )


@lru_cache(maxsize=16)
def _loaded(path: str, expected: str, device: str) -> Screener:
    screener = Screener(path, device)
    if screener.ticket.folder.hash != expected:
        raise MorphscanError(f"The model in {path} changed during the run. Start again.")
    return screener


def _path_of(photo: Any) -> str | None:
    return os.fspath(photo) if isinstance(photo, str | os.PathLike) else None
