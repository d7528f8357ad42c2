"""The protocols: what is done to each side before it is scored."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, JpegImagePlugin

from morphscan.datasets.manifest import Entry
from morphscan.errors import MorphscanError
from morphscan.faces.locate import Portrait
from morphscan.synthesis import degrade

PUBLISHED = "published"
ORIGINAL = "original"
MATCHED = "matched"
# Wide enough that the face finder still sees head and shoulders.
_SURROUNDINGS = 8

Tables = tuple[tuple[tuple[int, ...], ...], int]


@dataclass(frozen=True)
class Protocol:
    """The treatment of each side, by name. With no morph side, it measures false alarms only."""

    bona_fide: str
    morph: str | None
    about: str


PROTOCOLS = {
    PUBLISHED: Protocol(ORIGINAL, ORIGINAL, "Both sides as distributed."),
    "matched": Protocol(MATCHED, ORIGINAL, "Genuine photos take each tool's eye distance and JPEG tables."),
    "sharpened": Protocol(MATCHED, "sharpened", "As matched; morphs at 110 px get an unsharp mask (σ 1.5, 100%)."),
    "brightened": Protocol(MATCHED, "brightened", "As matched; morphs at 110 px have their pixel values ×1.2."),
    "grain": Protocol(MATCHED, "grain", "As matched; morphs at 110 px get grey noise (σ 4)."),
    "chip": Protocol("chip", "chip", "Both sides as 413×531 JPEG 2000 of 15 kB."),
    "print_scan": Protocol("print_scan", "print_scan", "Both sides through a simulated print and scan."),
    "small": Protocol("small", None, "Genuine photos at 60 px between the eyes, JPEG 85: false alarms only."),
}


def treatment_of(protocol: str, is_morph: bool) -> str:
    """What a protocol does to one side. A protocol that only a score file knows is its own treatment."""
    known = PROTOCOLS.get(protocol or PUBLISHED)
    if known is None:
        return protocol
    return (known.morph if is_morph else known.bona_fide) or protocol


def _at(portrait: Portrait, eye_distance: float) -> Image.Image:
    return portrait.trimmed(_SURROUNDINGS).scaled(eye_distance).image


TREATMENTS: dict[str, Callable[[Portrait, np.random.Generator], Image.Image]] = {
    "sharpened": lambda p, _: degrade.sharpen(_at(p, 110), 1.5, 1.0),
    "brightened": lambda p, _: ImageEnhance.Brightness(_at(p, 110)).enhance(1.2),
    "grain": lambda p, rng: degrade.grain(_at(p, 110), 4, rng),
    "chip": lambda p, _: degrade.jpeg2000_within(degrade.passport_framed(p), degrade.CHIP_BYTES),
    "print_scan": lambda p, rng: degrade.print_scan(degrade.passport_framed(p), rng),
    "small": lambda p, _: degrade.jpeg(_at(p, 60), quality=85),
}


@dataclass(frozen=True)
class Match:
    """One tool's usual eye distance and JPEG tables; None where its files show none."""

    eye_distance: float | None
    tables: Tables | None

    @classmethod
    def of(cls, eye_distances: list[float], tables: list[Tables | None]) -> "Match":
        """The median of one tool's eye distances, and the commonest of its JPEG tables."""
        return cls(float(np.median(eye_distances)) if eye_distances else None, Counter(tables).most_common(1)[0][0])

    def apply(self, portrait: Portrait) -> Image.Image:
        """A genuine photo, scaled and compressed as this tool's morphs are."""
        image = _at(portrait, self.eye_distance or portrait.eye_distance)
        if self.tables is None:
            return image
        return degrade.jpeg(image, qtables=[list(table) for table in self.tables[0]], subsampling=self.tables[1])


def jpeg_tables(image: Image.Image) -> Tables | None:
    """An opened JPEG's quantisation tables and chroma subsampling; None for another format."""
    if not isinstance(image, JpegImagePlugin.JpegImageFile):
        return None
    return tuple(map(tuple, image.quantization.values())), JpegImagePlugin.get_sampling(image)


def neutral_ones(genuine: list[Entry]) -> list[Entry]:
    """Morphs are made of neutral faces, so a smile would give a genuine photo away.

    A set marks them in an `expression` column, or as FRLL does: 001_03 is neutral and 001_08 smiles.
    """
    if "expression" in genuine[0].columns:
        return [entry for entry in genuine if entry.columns["expression"].lower() == "neutral"] or genuine
    stems = [Path(entry.name).stem for entry in genuine]
    if all(re.fullmatch(r"\d{3}_0[38]", stem) for stem in stems):
        return [entry for entry, stem in zip(genuine, stems, strict=True) if stem.endswith("3")] or genuine
    return genuine


def choose_protocols(names: str | Iterable[str]) -> list[str]:
    """The named protocols in their usual order. Raises `MorphscanError` for an unknown name, or none."""
    listed = [name.strip() for name in (names.split(",") if isinstance(names, str) else names)]
    if not listed or (unknown := set(listed) - {"all", *PROTOCOLS}):
        cause = f"Unknown protocol '{min(unknown)}'" if listed else "No protocol named"
        raise MorphscanError(f"{cause}. Choose from all, {', '.join(PROTOCOLS)}.")
    return [name for name in PROTOCOLS if name in listed or "all" in listed]
