"""Arrays on disk, keyed by content and settings, so that training streams in flat memory."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from morphscan.errors import NotAssessed
from morphscan.faces.locate import Locator, Portrait
from morphscan.files import content_key, replacing
from morphscan.photos.decode import decode, read_bytes

Arrays = dict[str, np.ndarray]

# Room for any crop and its jitter, at nearly twice the resolution that a crop keeps.
_WIDTH = 4.6
_EYE_DISTANCE = 128


@dataclass(frozen=True)
class Cache:
    folder: Path

    def fetch(self, key: str, make: Callable[[], Arrays]) -> Arrays:
        if self._path(key).exists():
            return self.load(key)
        arrays = make()
        with replacing(self._path(key)) as scratch:
            np.savez(scratch, allow_pickle=False, **arrays)
        return arrays

    def load(self, key: str) -> Arrays:
        with np.load(self._path(key), allow_pickle=False) as file:
            return dict(file)

    def add_portrait(self, path: str, locator: Locator, settings: str) -> str | NotAssessed:
        """Keep the head of a photo, and return its key, or the reason why it has none."""
        try:
            data = read_bytes(path)
            key = content_key("portrait", data, settings)
            self.fetch(key, lambda: as_arrays(locator(decode(data)).trimmed(_WIDTH).at_most(_EYE_DISTANCE)))
        except NotAssessed as refusal:
            return refusal
        return key

    def portrait(self, key: str) -> Portrait:
        return as_portrait(self.load(key))

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / f"{key}.npz"


def as_arrays(portrait: Portrait) -> Arrays:
    return {"pixels": np.asarray(portrait.image), "points": portrait.points, "box": np.array(portrait.box)}


def as_portrait(arrays: Arrays) -> Portrait:
    return Portrait(Image.fromarray(arrays["pixels"]), arrays["points"], tuple(arrays["box"].tolist()))
