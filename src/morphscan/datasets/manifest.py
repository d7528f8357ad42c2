"""Lists of photos with what is known about them."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from morphscan.datasets.tables import Table, plain_name
from morphscan.errors import MorphscanError

_IS_MORPH = {"bonafide": False, "genuine": False, "morph": True, "morphed": True, "attack": True}


@dataclass(frozen=True, slots=True)
class Entry:
    """`name` is the path as listed. `columns` holds the rest of the row: subject, split, gender and so on."""

    path: str
    name: str
    is_morph: bool = False
    method: str = ""
    columns: dict[str, str] = field(default_factory=dict)

    @property
    def subject(self) -> str:
        """Who is shown; a morph's is `A+B`. With nothing known, each photo is its own person."""
        return self.columns.get("subject") or self.name


def parse_label(table: Table, line: int, label: str) -> bool:
    key = plain_name(label).replace("_", "")
    if key not in _IS_MORPH:
        raise table.error(line, f"unknown label '{label}'; write bona_fide or morph")
    return _IS_MORPH[key]


def method_name(text: str) -> str:
    return plain_name(text).removeprefix("morph_") or "morph"


def read_manifest(path: Path, labelled: bool) -> list[Entry]:
    """Paths are relative to the manifest. Without a `label` column, every photo is genuine."""
    table = Table(path, ("path",))
    if labelled and "label" not in table.columns:
        raise MorphscanError(f"{path}: the header has no column 'label'.")
    entries: dict[str, Entry] = {}
    for line, row in table:
        name = row.pop("path").replace("\\", "/")
        is_morph = parse_label(table, line, row.pop("label", "bona_fide"))
        method = method_name(row.pop("method", ""))
        file = os.path.normpath(path.parent / name)
        if not os.path.isfile(file):
            raise table.error(line, f"there is no file '{name}' (paths start from the manifest's folder)")
        if file in entries:
            raise table.error(line, f"'{name}' is listed twice")
        if "split" in row:
            row["split"] = plain_name(row["split"])
        entries[file] = Entry(file, name, is_morph, method if is_morph else "", row)
    return list(entries.values())
