"""Arrays on disk, keyed by content and settings, so that training streams in flat memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from morphscan.errors import NotAssessed
from morphscan.faces.crop import Crop
from morphscan.faces.locate import Locator, Portrait
from morphscan.files import content_key, replacing
from morphscan.photos.decode import decode, read_bytes

Arrays = dict[str, np.ndarray]

# In eye distances, and pixels between the eyes: room for the usual crops and their jitter, at twice their resolution.
USUAL_WIDTH = 4.6
USUAL_EYE_DISTANCE = 128
# Training shifts and zooms a crop by a few per cent.
_JITTER_ROOM = 1.15


@dataclass(frozen=True)
class Cache:
    """A folder of arrays. A head is kept `width` eye distances wide, and reduced to `eye_distance`."""

    folder: Path
    width: float = USUAL_WIDTH
    eye_distance: float = USUAL_EYE_DISTANCE

    @classmethod
    def for_crops(cls, folder: Path, crops: Sequence[Crop]) -> "Cache":
        """Return a cache that keeps heads wide enough, and in enough detail, for all of `crops`."""
        # A box crop is about 2.3 eye distances wide.
        widths = [crop.width if crop.kind == "eyes" else 2.3 for crop in crops]
        finest = max(crop.size / width for crop, width in zip(crops, widths, strict=True))
        return cls(
            folder, max(USUAL_WIDTH, round(_JITTER_ROOM * max(widths), 2)), max(USUAL_EYE_DISTANCE, round(finest))
        )

    def ensure(self, key: str, make: Callable[[], Arrays]) -> None:
        """Store what `make` returns under `key`, unless something is there."""
        if not self._path(key).exists():
            arrays = make()
            with replacing(self._path(key)) as scratch:
                np.savez(scratch, allow_pickle=False, **arrays)

    def fetch(self, key: str, make: Callable[[], Arrays]) -> Arrays:
        """As `ensure`, and return the arrays."""
        self.ensure(key, make)
        return self.load(key)

    def load(self, key: str) -> Arrays:
        """Return the arrays stored under `key`."""
        with np.load(self._path(key), allow_pickle=False) as file:
            return dict(file)

    def add_portrait(self, path: str, locator: Locator, settings: str) -> str | NotAssessed:
        """Keep the head of a photo, and return its key, or the reason why it has none."""
        # Checkpoints depend on these keys, so the usual size adds nothing to them.
        if (self.width, self.eye_distance) != (USUAL_WIDTH, USUAL_EYE_DISTANCE):
            settings += f" {self.width} {self.eye_distance}"
        try:
            data = read_bytes(path)
            key = content_key("portrait", data, settings)
            self.ensure(key, lambda: as_arrays(locator(decode(data)).trimmed(self.width).at_most(self.eye_distance)))
        except NotAssessed as refusal:
            return refusal
        return key

    def portrait(self, key: str) -> Portrait:
        """Return the head that `add_portrait` stored under `key`."""
        return as_portrait(self.load(key))

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / f"{key}.npz"


def as_arrays(portrait: Portrait) -> Arrays:
    return {"pixels": np.asarray(portrait.image), "points": portrait.points, "box": np.array(portrait.box)}


def as_portrait(arrays: Arrays) -> Portrait:
    return Portrait(Image.fromarray(arrays["pixels"]), arrays["points"], tuple(arrays["box"].tolist()))
