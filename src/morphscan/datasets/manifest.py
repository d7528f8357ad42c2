"""Lists of photos with what is known about them."""

import csv
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from morphscan.datasets.tables import Table, as_text, plain_name
from morphscan.display import say
from morphscan.errors import MorphscanError
from morphscan.files import replacing
from morphscan.photos.sources import file_on_disk

_IS_MORPH = {"bonafide": False, "genuine": False, "morph": True, "morphed": True, "attack": True}
# A column named like one of these was meant as `reference`.
_MEANT_AS_REFERENCE = ("reference", "ref", "reference_path", "reference_photo", "reference_file", "reference_image")
# How alike two names must be, from 0 to 1: enough for a slip of a letter or two, but not for `reference_no`.
_SIMILARITY = 0.87


@dataclass(frozen=True, slots=True)
class Entry:
    """One row of a manifest.

    Attributes:
        path: The photo's file, ready to open.
        name: Its path as listed.
        is_morph: Its label.
        method: The tool that made a morph; empty for a genuine photo.
        columns: The rest of the row, as listed: subject, split, reference, gender and so on.
        reference: The file of a trusted photo to compare it with, ready to open.
    """

    path: str
    name: str
    is_morph: bool = False
    method: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    reference: str | None = None

    @property
    def subject(self) -> str:
        """Who is shown; a morph's is `A+B`. With nothing known, each photo is its own person."""
        return self.columns.get("subject") or self.name


def parse_label(table: Table, line: int, label: str) -> bool:
    """Whether `label` means a morph. Raises `MorphscanError`, naming the table's line, if it is unknown."""
    key = plain_name(label).replace("_", "")
    if key not in _IS_MORPH:
        raise table.error(line, f"unknown label '{label}'; write bona_fide or morph")
    return _IS_MORPH[key]


def method_name(text: str) -> str:
    """A morph tool's name in its plain form: `morph_OpenCV` is `opencv`, and an unnamed tool is `morph`."""
    return plain_name(text).removeprefix("morph_") or "morph"


def listed_path(cell: str) -> str:
    """A path from a table, with the forward slashes that work on every system."""
    return cell.replace("\\", "/")


def misnamed_reference(columns: Collection[str]) -> str | None:
    """The column that seems to be meant as `reference`, in a table that has none of that name."""
    if "reference" in columns:
        return None
    return next((name for name in columns if get_close_matches(name, _MEANT_AS_REFERENCE, cutoff=_SIMILARITY)), None)


def read_manifest(path: Path, labelled: bool) -> list[Entry]:
    """Read a CSV list of photos. A photo may stand in several rows, each with another reference.

    Args:
        path: The manifest. The paths in it start from its folder.
        labelled: Whether it must have a `label` column. Without one, every photo is genuine.

    Returns:
        One entry for each row, in order.

    Raises:
        MorphscanError: A row is malformed, repeats or contradicts another, or names a missing file.
    """
    table = Table(path, ("path",))
    if labelled and "label" not in table.columns:
        raise MorphscanError(f"{path}: the header has no column 'label'.")
    if misnamed := misnamed_reference(table.columns):  # No error, since a manifest may have any columns of its own.
        say(f"{path}: column '{misnamed}' is not read as references. If it holds them, name it 'reference'.")
    entries: dict[tuple[str, str | None], Entry] = {}
    first_rows: dict[str, Entry] = {}
    for line, row in table:
        name = listed_path(row.pop("path"))
        is_morph = parse_label(table, line, row.pop("label", "bona_fide"))
        method = method_name(row.pop("method", ""))
        file = _existing_file(table, line, name)
        reference = None
        if row.get("reference"):
            row["reference"] = listed_path(row["reference"])
            reference = _existing_file(table, line, row["reference"])
        if (file, reference) in entries:
            raise table.error(line, f"'{name}' is listed twice")
        if "split" in row:
            row["split"] = plain_name(row["split"])
        if file in first_rows:
            name = first_rows[file].name  # One photo keeps one name, however its later rows spell the path.
        entry = Entry(file, name, is_morph, method if is_morph else "", row, reference)
        first = first_rows.setdefault(file, entry)
        # Only a genuine photo has no method, so this compares the labels too.
        if (first.method, first.subject) != (entry.method, entry.subject):
            raise table.error(line, f"an earlier row gives '{name}' another label, method or subject")
        entries[file, reference] = entry
    return list(entries.values())


def distinct_photos(entries: list[Entry]) -> list[Entry]:
    """The first entry of each photo: a manifest of pairs lists a photo once for each of its references."""
    firsts: dict[str, Entry] = {}
    for entry in entries:
        firsts.setdefault(entry.path, entry)
    return list(firsts.values())


def write_table(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a CSV file. The caller passes users' text in the rows through `as_text`."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_text, header))
        writer.writerows(rows)


def write_manifest(path: Path, rows: list[dict[str, str]]) -> None:
    """Write rows that share their columns as a manifest, whole or not at all."""
    with replacing(path) as scratch:
        write_table(scratch, rows[0], (map(as_text, row.values()) for row in rows))


def _existing_file(table: Table, line: int, name: str) -> str:
    file = os.path.normpath(table.path.parent / name)
    if not os.path.isfile(file_on_disk(file)):
        raise table.error(line, f"there is no file '{name}' (paths start from the manifest's folder)")
    return file
