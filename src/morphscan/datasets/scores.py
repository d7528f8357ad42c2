"""Scores from any detector, held by column so that millions fit."""

import math
import os
import sys
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from morphscan.datasets.manifest import listed_path, method_name, parse_label, write_table
from morphscan.datasets.tables import Table, as_text
from morphscan.errors import MorphscanError
from morphscan.photos.sources import file_on_disk

_NO_SCORE = {"", "nan", "na", "n/a", "#n/a", "null", "none"}
# Enough rows that a few mistyped paths do not hide a manifest.
_ROWS_TRIED = 100


@dataclass(frozen=True)
class Scores:
    """`score` is NaN where a photo was not assessed. `text` holds the other columns."""

    score: np.ndarray
    is_morph: np.ndarray
    text: dict[str, np.ndarray]

    @classmethod
    def of(cls, score: Sequence[float], is_morph: Sequence[int], text: dict[str, list[str]]) -> "Scores":
        """From plain lists, one item a row."""
        columns = {name: np.array(cells, object) for name, cells in text.items()}
        return cls(np.array(score, float), np.array(is_morph, bool), columns)

    @classmethod
    def stacked(cls, parts: Sequence["Scores"]) -> "Scores":
        """The rows of every part, in order. A column that a part lacks is empty there."""
        names = dict.fromkeys(name for part in parts for name in part.text)
        return cls(
            np.concatenate([part.score for part in parts]),
            np.concatenate([part.is_morph for part in parts]),
            {name: np.concatenate([part.column(name) for part in parts]) for name in names},
        )

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, rows: np.ndarray) -> "Scores":
        return Scores(self.score[rows], self.is_morph[rows], {name: cells[rows] for name, cells in self.text.items()})

    def column(self, name: str) -> np.ndarray:
        """A column's cells; empty ones if there is no such column."""
        return self.text[name] if name in self.text else np.full(len(self), "", object)

    def without(self, name: str) -> "Scores":
        """The same rows, less one column, if there is such a column."""
        return Scores(self.score, self.is_morph, {key: cells for key, cells in self.text.items() if key != name})

    def first_rows(self, *names: str) -> np.ndarray:
        """The number of the first row with each combination of these columns' values."""
        firsts: dict[tuple[str, ...], int] = {}
        for row, values in enumerate(zip(*map(self.column, names), strict=True)):
            firsts.setdefault(values, row)
        return np.array(list(firsts.values()), int)

    def groups(self, name: str, any_case: bool = False) -> dict[str, np.ndarray]:
        """The row numbers of each value of a column, in order of first appearance."""
        cells = list(map(str.lower, self.column(name))) if any_case else self.column(name).tolist()
        numbers = {value: number for number, value in enumerate(dict.fromkeys(cells))}
        codes = np.fromiter(map(numbers.__getitem__, cells), int, len(cells))
        # Sorting puts each value's rows side by side, to be cut apart: much quicker than a loop over millions.
        *rows_by_value, _ = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum())
        return dict(zip(numbers, rows_by_value, strict=True))


def has_scores(path: Path) -> bool:
    """Whether `path` is a table with a `score` column. Raises `MorphscanError` for a file that is no table of ours."""
    return path.is_file() and "score" in Table(path, ("score", "path")).columns


def rows_with_photos(path: Path) -> list[dict[str, str]]:
    """Those of a table's first rows whose `path` names a file, as a manifest's would."""
    rows = [row for _, row in islice(Table(path, ("score", "path")), _ROWS_TRIED)]
    return [row for row in rows if os.path.isfile(file_on_disk(path.parent / listed_path(row.get("path", ""))))]


def read_scores(path: Path, labelled: bool = True) -> Scores:
    """Read a score file.

    Args:
        path: A CSV file with a `score` column.
        labelled: Whether it must have a `label` column. Without one, `is_morph` is false throughout.

    Raises:
        MorphscanError: A column is missing, or a label or a score cannot be read without guessing.
    """
    table = Table(path, ("score",))
    if labelled and "label" not in table.columns:
        raise MorphscanError(f"{path}: the header has no column 'label'.")
    scores, labels = array("d"), array("b")
    text: dict[str, list[str]] = defaultdict(list)
    known: dict[str, bool] = {}
    numbers = NumberReader(table, "score")
    for line, row in table:
        label = row.pop("label", "bona_fide")
        if label not in known:
            known[label] = parse_label(table, line, label)
        labels.append(known[label])
        scores.append(numbers.read(line, row.pop("score")))
        for name, value in row.items():
            # Interned, a value that stands in a million rows is held once.
            text[name].append(listed_path(value) if name in ("path", "reference") else sys.intern(value))
    if "matched_to" in text:
        text["matched_to"] = [method_name(tool) if tool else "" for tool in text["matched_to"]]
    methods = text.get("method") or [""] * len(labels)
    names = {method: method_name(method) for method in set(methods)}
    text["method"] = [names[method] if is_morph else "" for method, is_morph in zip(methods, labels, strict=True)]
    return Scores.of(scores, labels, text)


def write_scores(scores: Scores, path: Path) -> None:
    """Write a score file that `read_scores` reads back, and that a spreadsheet opens safely."""
    columns: dict[str, Iterable[object]] = {name: map(as_text, cells) for name, cells in scores.text.items()}
    columns["label"] = ("morph" if is_morph else "bona_fide" for is_morph in scores.is_morph.tolist())
    columns["score"] = ("" if math.isnan(score) else score for score in scores.score.tolist())
    write_table(path, columns, zip(*columns.values(), strict=True))


class NumberReader:
    """Reads one column's numbers, with a decimal point or a decimal comma, but not both."""

    def __init__(self, table: Table, column: str) -> None:
        self._table, self._column = table, column
        self._first_lines: dict[str, int] = {}

    def read(self, line: int, cell: str) -> float:
        """The cell's number, or NaN if it says that there is none. Raises `MorphscanError` for anything else."""
        if cell.lower() in _NO_SCORE:
            return math.nan
        try:
            number = float(cell.replace(",", "."))
        except ValueError:
            number = None
        if number is None or math.isinf(number):
            raise self._table.error(
                line, f"the {self._column} '{cell}' is not a plain number; leave it empty if there is none"
            )
        if "," in cell or "." in cell:
            self._first_lines.setdefault("," if "," in cell else ".", line)
        if len(self._first_lines) > 1:
            raise self._table.error(
                self._first_lines[","],
                f"the {self._column} has a comma, but row {self._first_lines['.']} has a point; use one decimal mark",
            )
        return number
