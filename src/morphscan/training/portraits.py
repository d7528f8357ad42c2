"""The photos of a run: located once, cached on disk, and read back one at a time."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from morphscan.datasets.cache import Cache
from morphscan.datasets.manifest import Entry
from morphscan.display import progress_bar, say
from morphscan.errors import MorphscanError, NotAssessed
from morphscan.faces.locate import Locator, Portrait
from morphscan.files import content_key
from morphscan.synthesis.backdrop import silhouette
from morphscan.synthesis.pairing import look_alikes, looks

_PARTNERS = 40


@dataclass(frozen=True)
class Portraits:
    cache: Cache
    entries: list[Entry]
    keys: list[str]

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, item: int) -> Portrait:
        return self.cache.portrait(self.keys[item])

    @property
    def key(self) -> str:
        return content_key(*self.keys)

    @cached_property
    def partners(self) -> list[np.ndarray]:
        """For each photo, its look-alikes, nearest first."""
        vectors = np.stack([looks(self[item]) for item in range(len(self))])
        partners = look_alikes(vectors, [entry.subject for entry in self.entries], _PARTNERS)
        if not all(map(len, partners)):
            raise MorphscanError("Making morphs needs photos of at least two people in each split.")
        return partners

    def silhouette(self, item: int) -> np.ndarray:
        key = content_key("silhouette", self.keys[item])
        return self.cache.fetch(key, lambda: {"mask": silhouette(self[item])})["mask"]

    def where(self, chosen: list[bool]) -> "Portraits":
        items = np.flatnonzero(chosen)
        return Portraits(self.cache, [self.entries[i] for i in items], [self.keys[i] for i in items])


def gather(entries: list[Entry], locator: Locator, settings: str, cache: Cache, min_eye_distance: float) -> Portraits:
    """Keep the photos with one large enough face, and say what became of the rest."""
    kept: dict[str, Entry] = {}
    left_out: Counter[str] = Counter()
    with progress_bar() as bar:
        for entry in bar.track(entries, description="Finding faces"):
            key = cache.add_portrait(entry.path, locator, settings)
            if isinstance(key, NotAssessed):
                left_out[key.reason] += 1
            elif key in kept:
                left_out["repeated"] += 1
            elif cache.portrait(key).eye_distance < min_eye_distance:
                left_out["face_too_small"] += 1
            else:
                kept[key] = entry
    reasons = ", ".join(f"{count} {reason}" for reason, count in left_out.items())
    say(f"Using {len(kept)} of {len(entries)} photos" + (f"; left out: {reasons}." if reasons else "."))
    return Portraits(cache, list(kept.values()), list(kept))
