"""The photos of a run: located once, cached on disk, and read back one at a time."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from morphscan.datasets.cache import Arrays, Cache
from morphscan.datasets.manifest import Entry
from morphscan.display import progress_bar, say
from morphscan.errors import MorphscanError, NotAssessed
from morphscan.faces.locate import Locator, Portrait
from morphscan.files import content_key
from morphscan.synthesis.backdrop import before_backdrop, cutout, light_colour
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

    def cutout(self, item: int) -> np.ndarray | None:
        """The person without the backdrop, if that is plain enough to key out."""

        def arrays() -> Arrays:
            person = cutout(self[item])
            return {} if person is None else {"person": person}

        return self.cache.fetch(content_key("cutout", self.keys[item]), arrays).get("person")

    def where(self, chosen: list[bool]) -> "Portraits":
        """The photos for which `chosen` is true."""
        items = np.flatnonzero(chosen)
        return Portraits(self.cache, [self.entries[i] for i in items], [self.keys[i] for i in items])


def parents(
    portraits: Portraits, item: int, partners: np.ndarray, rng: np.random.Generator
) -> tuple[Portrait, Portrait, bool]:
    """A photo and a look-alike, and whether both now stand before one plain backdrop, as they often do."""
    choices = partners[(len(partners) * rng.random(8) ** 2).astype(int)]
    if rng.random() < 0.75 and (person := portraits.cutout(item)) is not None:
        colour = light_colour(rng)
        for partner in choices:
            if (other := portraits.cutout(partner)) is not None:
                first = before_backdrop(portraits[item], person, colour)
                return first, before_backdrop(portraits[partner], other, colour), True
    return portraits[item], portraits[choices[0]], False


def gather(entries: list[Entry], locator: Locator, settings: str, cache: Cache, min_eye_distance: float) -> Portraits:
    """Keep the photos with one large enough face, and say what became of the rest. `settings` names the locator."""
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
