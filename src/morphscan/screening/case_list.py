"""What a batch is asked to check: files by name, and the CSV lists that name them."""

import os
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from morphscan.datasets.manifest import listed_path
from morphscan.datasets.tables import Table
from morphscan.errors import MorphscanError
from morphscan.photos.find import PhotoWalk

_COLUMNS = ("path", "id", "reference")
# A column named like one of these was meant as `reference`. To ignore it would pass photos that nobody compared.
_MEANT_AS_REFERENCE = ("reference", "ref", "reference_path", "reference_photo", "reference_file", "reference_image")
# How alike two names must be, from 0 to 1: enough for a slip of a letter or two, but not for `reference_no`.
_SIMILARITY = 0.87


class FileCase(NamedTuple):
    """A photo's path, with its reference's path and the caller's id if it has them."""

    path: str
    reference: str | None = None
    id: str | None = None


class NamedPhotos:
    """The photos in some files, folders and archives. Iterating gives each one's `FileCase`.

    Args:
        paths: What the user named.
        reference: A photo to compare every one of them with.
        leave_out: A folder not to search, because this run writes pictures into it.

    Attributes:
        walk: The search, which afterwards knows what it skipped.
        has_references: Whether there is a reference.

    Raises:
        MorphscanError: None of `paths` exists, or `reference` does not.
    """

    def __init__(self, paths: list[str], reference: str | None = None, leave_out: Path | None = None) -> None:
        self.walk = PhotoWalk(paths, leave_out)
        self.walk.require_any_path()
        self.has_references = reference is not None
        self._reference = reference
        if reference is not None:
            PhotoWalk([reference]).require_any_path()
            if os.path.isdir(reference):
                raise MorphscanError(f"The reference {reference} is a folder. To pair many photos, use --list.")

    def __iter__(self) -> Iterator[FileCase]:
        return (FileCase(path, self._reference) for path in self.walk)


class CaseList:
    """A CSV file with the column `path`, and optionally `id` and `reference`. Iterating gives each row's `FileCase`.

    Paths start from the list's folder. The whole list is read once at the start, so that a faulty row is reported
    before any photo is checked. No row is held in memory.

    Attributes:
        path: The list's file.
        has_references: Whether any row names a reference.
        unread_columns: The names of the list's other columns.

    Raises:
        MorphscanError: The file is not such a list, has no rows, or has a malformed one.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._table = Table(path, ("path",))
        self._folder = os.path.dirname(path)
        self.unread_columns = [name for name in self._table.columns if name and name not in _COLUMNS]
        if "reference" not in self._table.columns:
            self._refuse_a_misnamed_reference()
        rows = references = 0
        for case in self:
            rows += 1
            references += case.reference is not None
        if not rows:
            raise MorphscanError(f"{path} lists no photos.")
        self.has_references = references > 0

    def __iter__(self) -> Iterator[FileCase]:
        for line, row in self._table:
            if not row["path"]:
                raise self._table.error(line, "it has no path; name its photo, or remove the row")
            reference = self._located(row["reference"]) if row.get("reference") else None
            yield FileCase(self._located(row["path"]), reference, row.get("id") or None)

    def _located(self, cell: str) -> str:
        if "://" in cell:  # A URL stays whole, so that its result can say what to do instead.
            return cell
        # Through bytes, so that a name with accents also opens under an ASCII locale, as in some scheduled jobs.
        return os.path.join(self._folder, os.fsdecode(listed_path(cell).encode()))

    def _refuse_a_misnamed_reference(self) -> None:
        for name in self.unread_columns:
            if get_close_matches(name, _MEANT_AS_REFERENCE, cutoff=_SIMILARITY):
                raise MorphscanError(
                    f"{self.path}: column '{name}' would not be read. "
                    "If it holds the reference photos, name it 'reference'; if not, give it another name."
                )
