"""Treated photos as files, for detectors and matchers that run elsewhere, and the names that bring their scores back.

A file's name follows from its photo and treatment alone. So a score that names the file finds its rows in any run
on the same data, and nothing needs to be remembered between the two runs.
"""

from pathlib import Path
from unicodedata import normalize

from PIL import Image

from morphscan.datasets.manifest import write_manifest
from morphscan.datasets.scores import Scores
from morphscan.display import say
from morphscan.errors import MorphscanError
from morphscan.evaluation.protocols import protocol_name, treatment_of
from morphscan.evaluation.trials import ORIGINAL_PATH
from morphscan.files import content_key, replacing

REFERENCE = "reference"
# 80 bits: two names in a million photos are the same less than once in a million million runs.
_NAME_LENGTH = 20


def file_name(treatment: str, photo: str, matched_to: str = "") -> str:
    """The file name of one photo after one treatment. `photo` is its path as the data set lists it."""
    return content_key(treatment, photo, matched_to)[:_NAME_LENGTH] + ".png"


def file_names(scores: Scores) -> list[str]:
    """`file_name` for each row."""
    columns = (scores.column("protocol"), scores.is_morph, scores.column("path"), scores.column("matched_to"))
    return [
        file_name(treatment_of(protocol, is_morph), path, matched_to)
        for protocol, is_morph, path, matched_to in zip(*columns, strict=True)
    ]


class Export:
    """A folder of treated photos. PNG keeps the very pixels that our detectors are given."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def save(self, image: Image.Image, treatment: str, photo: str, matched_to: str = "") -> None:
        """Write one picture under its `file_name`."""
        with replacing(self.folder / treatment / file_name(treatment, photo, matched_to)) as scratch:
            image.save(scratch, compress_level=1)

    def finish(self, cases: Scores) -> int:
        """Write manifest.csv, with a row for each of `cases` whose files were saved, and return how many that is.

        Raises:
            MorphscanError: No photo could be saved.
        """
        rows = []
        for number, name in enumerate(file_names(cases)):
            cells = {column: values[number] for column, values in cases.text.items()}
            is_morph = cases.is_morph[number]
            files = {"path": f"{treatment_of(cells['protocol'], is_morph)}/{name}"}
            if cells.get(REFERENCE):
                files[REFERENCE] = f"{REFERENCE}/{file_name(REFERENCE, cells[REFERENCE])}"
            if all((self.folder / file).is_file() for file in files.values()):
                label = "morph" if is_morph else "bona_fide"
                # The empty path only puts that column first.
                rows.append({"path": "", "label": label, **cells, **files, ORIGINAL_PATH: cells["path"]})
        if not rows:
            raise MorphscanError("No photo could be read and treated, so there is nothing to export.")
        write_manifest(self.folder / "manifest.csv", rows)
        return len(rows)


class Names:
    """Tells which of a run's photos another file speaks of: by an exported name, or by the data set's own path."""

    def __init__(self, scores: Scores) -> None:
        self._files = set(file_names(scores))
        self._is_morph = dict(zip(scores.column("path"), scores.is_morph, strict=True))
        self._paths = {_composed(path): path for path in self._is_morph}
        self._references = {file_name(REFERENCE, name): name for name in set(scores.column(REFERENCE))}

    def photo(self, path: str, protocol: str = "", matched_to: str = "") -> str | None:
        """The `file_name` of the treated photo that is meant, or None if the run has no such photo."""
        name = _last_part(path)
        if name not in self._files and _composed(path) in self._paths:
            path = self._paths[_composed(path)]
            name = file_name(treatment_of(protocol_name(protocol), self._is_morph[path]), path, matched_to)
        return name if name in self._files else None

    def reference(self, path: str) -> str:
        """A reference's path as the data set lists it."""
        return self._references.get(_last_part(path), path)


def report_strangers(file: Path, paths: list[str]) -> None:
    """Say that the rows of `file` with these `paths`, if there are any, were not used."""
    if paths:
        say(f"{file}: {len(paths)} rows are of photos or protocols that this run lacks, first '{paths[0]}'.")


def _composed(path: str) -> str:
    """macOS spells an accented letter as two characters, and other systems as one."""
    return normalize("NFC", path)


def _last_part(path: str) -> str:
    return path.rpartition("/")[2]
