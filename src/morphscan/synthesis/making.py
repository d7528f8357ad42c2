"""Morph files, for a pair of photos or for a folder."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import cast, get_args

import numpy as np

from morphscan.datasets.manifest import Entry
from morphscan.datasets.tables import as_text
from morphscan.display import progress_bar, say
from morphscan.errors import MorphscanError, NotAssessed
from morphscan.faces.locate import Locator, Portrait
from morphscan.files import replacing
from morphscan.photos.decode import decode
from morphscan.synthesis.morphs import METHODS, Maker, Method
from morphscan.synthesis.pairing import look_alikes, looks

# A larger photo is reduced to this first: memory grows with it, and no passport keeps more.
_LARGEST_EYE_DISTANCE = 300
_SURROUNDINGS = 10


def known_methods(names: Sequence[str]) -> list[Method]:
    """`all` stands for the methods that need no generator."""
    if unknown := set(names) - {"all", *get_args(Method)}:
        raise MorphscanError(f"Unknown method '{min(unknown)}'. Choose from all, {', '.join(get_args(Method))}.")
    named = cast(list[Method], [name for name in names if name != "all"])
    return list(dict.fromkeys([*METHODS, *named])) if "all" in names else named


def morph_pair(
    first: Path, second: Path, output: Path, locator: Locator, method: Maker, share: float, seed: int
) -> None:
    if output.exists():
        raise MorphscanError(f"{output} already exists. Choose another --output.")
    if output.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise MorphscanError(f"{output}: the name must end in .png or .jpg.")
    parents = []
    for path in (first, second):
        try:
            parents.append(_parent(path, locator))
        except NotAssessed as refusal:
            raise MorphscanError(f"{path}: {refusal.message}") from None
    with replacing(output) as scratch:
        method(parents[0], parents[1], share, np.random.default_rng(seed)).portrait.image.save(scratch, quality=95)


def morph_folder(
    entries: list[Entry],
    output: Path,
    locator: Locator,
    methods: Sequence[tuple[Method, Maker]],
    share: float,
    seed: int,
    count: int | None,
) -> int:
    """Morph each photo with a look-alike of its own split, and write a manifest. Returns the number made."""
    pairs = _pairs(entries, locator)
    if not pairs:
        raise MorphscanError("Morphing needs usable photos of at least two people.")
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(pairs))[:count]
    output.mkdir(parents=True, exist_ok=True)
    with (
        (output / "manifest.csv").open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
        progress_bar() as bar,
    ):
        writer = csv.writer(file)
        writer.writerow(["path", "label", "method", "subject", "split", "first", "second"])
        for number, pair in enumerate(bar.track(order, description="Morphing")):
            (a, b), (method, make) = pairs[pair], methods[number % len(methods)]
            morph = make(_parent(Path(a.path), locator), _parent(Path(b.path), locator), share, rng)
            name = f"morph_{method}/{number:06}.png"
            with replacing(output / name) as scratch:
                morph.portrait.image.save(scratch, compress_level=1)
            row = [
                name,
                "morph",
                method,
                f"{a.subject}+{b.subject}",
                a.columns.get("split", "train"),
                a.name,
                b.name,
            ]
            writer.writerow(map(as_text, row))
    return len(order)


def _pairs(entries: list[Entry], locator: Locator) -> list[tuple[Entry, Entry]]:
    splits: dict[str, list[tuple[Entry, np.ndarray]]] = {}
    with progress_bar() as bar:
        for entry in bar.track(entries, description="Finding faces"):
            try:
                vector = looks(locator(decode(entry.path)))
            except NotAssessed as refusal:
                say(f"Left out {entry.name}: {refusal.reason}")
                continue
            splits.setdefault(entry.columns.get("split", ""), []).append((entry, vector))
    pairs = []
    for group in splits.values():
        partners = look_alikes(np.stack([vector for _, vector in group]), [entry.subject for entry, _ in group], 1)
        pairs += [
            (entry, group[partner][0])
            for (entry, _), nearest in zip(group, partners, strict=True)
            for partner in nearest
        ]
    return pairs


def _parent(path: Path, locator: Locator) -> Portrait:
    return locator(decode(path)).trimmed(_SURROUNDINGS).at_most(_LARGEST_EYE_DISTANCE)
