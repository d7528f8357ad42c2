"""The protocols: what is done to each side before it is scored."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median, mode
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageEnhance, JpegImagePlugin

from morphscan.datasets.manifest import Entry
from morphscan.datasets.tables import plain_name
from morphscan.errors import MorphscanError
from morphscan.faces.locate import Portrait
from morphscan.synthesis import degrade

PUBLISHED = "published"
ORIGINAL = "original"
MATCHED = "matched"
# In eye distances. Wide enough that the face finder still sees head and shoulders.
_SURROUNDINGS = 8
# Eye distances in pixels: a passport photo's, and the least that the default model assesses.
_PASSPORT, _SMALL = 110, 60


class JpegSettings(NamedTuple):
    """How a JPEG was compressed: its quantisation tables, and its chroma subsampling as Pillow numbers it."""

    tables: tuple[tuple[int, ...], ...]
    subsampling: int


class Look(NamedTuple):
    """What the matched protocols copy from a morph's file. `jpeg` is None for another format."""

    eye_distance: float
    jpeg: JpegSettings | None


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


def protocol_name(cell: str) -> str:
    """The protocol that a table's cell names: ours however it is spelt, a user's own as it stands, or `published`."""
    return plain_name(cell) if plain_name(cell) in PROTOCOLS else cell or PUBLISHED


def treatment_of(protocol: str, is_morph: bool) -> str:
    """What a protocol does to one side. A protocol that only a score file knows is its own treatment."""
    known = PROTOCOLS.get(protocol)
    if known is None:
        return protocol
    return (known.morph if is_morph else known.bona_fide) or protocol


def _at(portrait: Portrait, eye_distance: float) -> Image.Image:
    return portrait.trimmed(_SURROUNDINGS).scaled(eye_distance).image


# Their figures are part of each protocol's definition, which `PROTOCOLS` and the manual state.
TREATMENTS: dict[str, Callable[[Portrait, np.random.Generator], Image.Image]] = {
    "sharpened": lambda portrait, _: degrade.sharpen(_at(portrait, _PASSPORT), 1.5, 1.0),
    "brightened": lambda portrait, _: ImageEnhance.Brightness(_at(portrait, _PASSPORT)).enhance(1.2),
    "grain": lambda portrait, rng: degrade.grain(_at(portrait, _PASSPORT), 4, rng),
    "chip": lambda portrait, _: degrade.jpeg2000_within(degrade.passport_framed(portrait), degrade.CHIP_BYTES),
    "print_scan": lambda portrait, rng: degrade.print_scan(degrade.passport_framed(portrait), rng),
    "small": lambda portrait, _: degrade.jpeg(_at(portrait, _SMALL), quality=85),
}


@dataclass(frozen=True)
class Match:
    """The eye distance and JPEG settings that a genuine photo is given. None leaves that as it is."""

    eye_distance: float | None
    jpeg: JpegSettings | None

    @classmethod
    def of(cls, morphs: Sequence[Look]) -> "Match":
        """The median eye distance and the commonest JPEG settings of one tool's morphs."""
        if not morphs:
            return cls(None, None)
        return cls(median(morph.eye_distance for morph in morphs), mode(morph.jpeg for morph in morphs))

    def apply(self, portrait: Portrait) -> Image.Image:
        """A genuine photo, scaled and compressed as this tool's morphs are."""
        image = _at(portrait, self.eye_distance or portrait.eye_distance)
        if self.jpeg is None:
            return image
        return degrade.jpeg(image, qtables=list(map(list, self.jpeg.tables)), subsampling=self.jpeg.subsampling)


def jpeg_settings(image: Image.Image) -> JpegSettings | None:
    """The settings of an opened JPEG; None for another format."""
    if not isinstance(image, JpegImagePlugin.JpegImageFile):
        return None
    return JpegSettings(tuple(map(tuple, image.quantization.values())), JpegImagePlugin.get_sampling(image))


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
    choices = f"Choose from all, {', '.join(PROTOCOLS)}."
    if not listed:
        raise MorphscanError(f"No protocol named. {choices}")
    if unknown := set(listed) - {"all", *PROTOCOLS}:
        raise MorphscanError(f"Unknown protocol '{min(unknown)}'. {choices}")
    return [name for name in PROTOCOLS if name in listed or "all" in listed]
