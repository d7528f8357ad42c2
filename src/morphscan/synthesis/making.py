"""Morph files, for a pair of photos or for a folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast, get_args

import numpy as np
from PIL import Image

from morphscan.datasets.manifest import Entry, distinct_photos, write_manifest
from morphscan.display import progress_bar, say
from morphscan.errors import OUT_OF_MEMORY, MorphscanError, NotAssessed
from morphscan.faces.locate import Locator, Portrait
from morphscan.files import replacing
from morphscan.photos.decode import decode
from morphscan.synthesis.morphs import METHODS, Maker, Method
from morphscan.synthesis.parents import Parent, choose_pairs, find_parents, with_references
from morphscan.workers import TIME_LIMIT, map_in_order, usable_cores

# A larger photo is reduced to this first: memory grows with it, and no passport keeps more.
_LARGEST_EYE_DISTANCE = 300
# The width that is kept around the face, in eye distances: head and shoulders, with room to spare.
_SURROUNDINGS = 10
# So high that the file adds little of its own to the morph.
_JPEG_QUALITY = 95
# A comparison accepts a reference of this share of the size that it asks of a photo.
_REFERENCE_SIZE = 0.5


def known_methods(names: Sequence[str]) -> list[Method]:
    """Each named method once; `all` is those that need no generator. Raises `MorphscanError` for an unknown name."""
    if unknown := set(names) - {"all", *get_args(Method)}:
        raise MorphscanError(f"Unknown method '{min(unknown)}'. Choose from all, {', '.join(get_args(Method))}.")
    named = cast(list[Method], [name for name in names if name != "all"])
    return list(dict.fromkeys([*METHODS, *named] if "all" in names else named))


def morph_pair(
    first: Path,
    second: Path,
    output: Path,
    locator: Locator,
    method: Maker,
    share: float,
    seed: int,
    time_limit: float = TIME_LIMIT,
) -> None:
    """Morph two photos into `output`, in the first one's frame. The other arguments are as for `morph_folder`.

    Raises:
        MorphscanError: `output` exists or is not named as a picture, or a photo has no usable face.
    """
    if output.exists():
        raise MorphscanError(f"{output} already exists. Choose another --output.")
    if output.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise MorphscanError(f"{output}: the name must end in .png or .jpg.")
    refusals = _undecodable([str(first), str(second)], time_limit)
    parents = []
    for path in (first, second):
        if str(path) in refusals:
            raise MorphscanError(f"{path}: {refusals[str(path)].message}")
        try:
            parents.append(_parent(path, locator))
        except NotAssessed as refusal:
            raise MorphscanError(f"{path}: {refusal.message}") from None
    morph = method(parents[0], parents[1], share, np.random.default_rng(seed))
    _save(morph.portrait, output, quality=_JPEG_QUALITY)


def morph_folder(
    entries: list[Entry],
    output: Path,
    locator: Locator,
    methods: Sequence[tuple[Method, Maker]],
    share: float,
    seed: int,
    count: int | None,
    *,
    references: bool = False,
    min_eye_distance: float = 0,
    time_limit: float = TIME_LIMIT,
) -> int:
    """Write a labelled set: each photo morphed with a look-alike by every method, the parents, and manifest.csv.

    Args:
        entries: Genuine photos.
        output: The folder to write.
        locator: Finds the faces.
        methods: Each method's name and function. All get the same pairs.
        share: How much of the second face goes in.
        seed: Varies the details, and which pairs are taken.
        count: The most morphs to make, of all methods together.
        references: Use only people with several photos: morph one, and list the others as references in pairs.csv.
        min_eye_distance: Do not morph a face with fewer pixels between the eyes. A reference needs half as many.
        time_limit: Seconds that a photo may take to decode. A slower one is named, and left out.

    Returns:
        The number of morphs made.

    Raises:
        MorphscanError: There are not two usable people, or `count` is less than the number of methods.
    """
    if count is not None and count < len(methods):
        raise MorphscanError(f"Every method gets the same pairs, so --count must be at least {len(methods)}.")
    entries = distinct_photos(entries)
    refusals = _undecodable([entry.path for entry in entries], time_limit)
    for entry in entries:
        if entry.path in refusals:
            say(f"Left out {entry.name}: {refusals[entry.path].reason}")
    parents = find_parents([entry for entry in entries if entry.path not in refusals], locator)
    if references:
        parents = with_references([p for p in parents if p.eye_distance >= _REFERENCE_SIZE * min_eye_distance])
    pairs = choose_pairs([parent for parent in parents if parent.eye_distance >= min_eye_distance])
    if not pairs:
        raise MorphscanError(
            "--references needs at least two people with two different photos each, named in a `subject` column."
            if references
            else "Morphing needs usable photos of at least two people. If look-alikes were taken for one person, "
            "name the people in a manifest's `subject` column."
        )
    most_pairs = len(pairs) if count is None else count // len(methods)
    order = np.random.default_rng(seed).permutation(len(pairs))[:most_pairs]
    written = _SetWriter(output, locator)
    with progress_bar() as bar:
        for number, place in enumerate(bar.track(order, description="Morphing")):
            first, second = pairs[place]
            portraits = written.add_parent(first), written.add_parent(second)
            for method, make in methods:
                # Seeded apart, so that a morph does not depend on which other methods were asked for.
                morph = make(*portraits, share, np.random.default_rng([seed, number]))
                written.add_morph(morph.portrait, number, method, share, first, second)
    written.finish()
    return len(order) * len(methods)


class _SetWriter:
    """Parents are cut and saved as morphs are, so that neither size nor format tells the two apart."""

    def __init__(self, output: Path, locator: Locator) -> None:
        self._output, self._locator = output, locator
        self._files: dict[str, str] = {}  # Each parent's and reference's name in the set, by its own path.
        # Each manifest row, with the parents whose references go with it.
        self._rows: list[tuple[dict[str, str], list[Parent]]] = []

    def add_parent(self, parent: Parent) -> Portrait:
        entry = parent.entry
        portrait = _parent(Path(entry.path), self._locator)
        if entry.path not in self._files:
            self._files[entry.path] = self._save(portrait, f"raw/{len(self._files):06}.png")
            self._rows.append((self._row(self._files[entry.path], "", "", [parent]), [parent]))
            for reference in parent.references:
                name = f"references/{len(self._files):06}.png"
                self._files[reference.path] = self._save(_parent(Path(reference.path), self._locator), name)
        return portrait

    def add_morph(self, morph: Portrait, number: int, method: str, share: float, first: Parent, second: Parent) -> None:
        parents = [first] if method == "self_blend" else [first, second]
        name = self._save(morph, f"morph_{method}/{number:06}.png")
        self._rows.append((self._row(name, method, f"{share:g}", parents), parents))

    def finish(self) -> None:
        rows = sorted(self._rows, key=lambda item: item[0]["method"])
        write_manifest(self._output / "manifest.csv", [row for row, _ in rows])
        pairs = [
            row | {"reference": self._files[reference.path], "reference_subject": _person(parent)}
            for row, parents in rows
            for parent in parents
            for reference in parent.references
        ]
        if pairs:
            write_manifest(self._output / "pairs.csv", pairs)

    def _row(self, name: str, method: str, share: str, parents: list[Parent]) -> dict[str, str]:
        files = [self._files[parent.entry.path] for parent in parents]
        return {
            "path": name,
            "label": "morph" if method else "bona_fide",
            "method": method,
            "subject": "+".join(map(_person, parents)),
            "split": parents[0].entry.columns.get("split", "train"),
            "share": share,
            "first": files[0] if method else "",
            "second": files[1] if len(files) > 1 else "",
            "made_from": "+".join(parent.entry.name for parent in parents),
        }

    def _save(self, portrait: Portrait, name: str) -> str:
        _save(portrait, self._output / name, compress_level=1)
        return name


def _save(portrait: Portrait, path: Path, **options: Any) -> None:
    with replacing(path) as scratch:
        # From the bare pixels, so that no metadata of a parent comes along.
        Image.fromarray(np.asarray(portrait.image)).save(scratch, **options)


def _undecodable(paths: list[str], time_limit: float) -> dict[str, NotAssessed]:
    """Try each file in a worker first: in this process, one that stalls or crashes its decoder would end the run."""
    outcomes = map_in_order(_try_decoding, paths, usable_cores(), lambda _, refusal: refusal, time_limit)
    with progress_bar() as bar:
        refusals = list(bar.track(outcomes, len(paths), description="Reading"))
    return {path: refusal for path, refusal in zip(paths, refusals, strict=True) if refusal}


def _try_decoding(path: str) -> NotAssessed | None:
    try:
        decode(path)
    except MemoryError:
        return OUT_OF_MEMORY
    return None


def _person(parent: Parent) -> str:
    """A plus sign in a subject would read as two people."""
    return parent.entry.subject.replace("+", " ")


def _parent(path: Path, locator: Locator) -> Portrait:
    return locator(decode(path)).trimmed(_SURROUNDINGS).at_most(_LARGEST_EYE_DISTANCE)
