"""Scores from any detector, held by column so that millions fit."""

import csv
import math
import sys
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from morphscan.datasets.manifest import method_name, parse_label
from morphscan.datasets.tables import Table, as_text
from morphscan.errors import MorphscanError

_NO_SCORE = {"", "nan", "na", "n/a", "#n/a", "null", "none"}


@dataclass(frozen=True)
class Scores:
    """`score` is NaN where a photo was not assessed. `text` holds the other columns."""

    score: np.ndarray
    is_morph: np.ndarray
    text: dict[str, np.ndarray]

    @classmethod
    def of(cls, score: Sequence[float], is_morph: Sequence[int], text: dict[str, list[str]]) -> "Scores":
        columns = {name: np.array(cells, object) for name, cells in text.items()}
        return cls(np.array(score, float), np.array(is_morph, bool), columns)

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, rows: np.ndarray) -> "Scores":
        return Scores(self.score[rows], self.is_morph[rows], {name: cells[rows] for name, cells in self.text.items()})

    def column(self, name: str) -> np.ndarray:
        return self.text[name] if name in self.text else np.full(len(self), "", object)

    def groups(self, name: str, any_case: bool = False) -> dict[str, np.ndarray]:
        """The row numbers of each value of a column, in order of first appearance."""
        cells = list(map(str.lower, self.column(name))) if any_case else self.column(name).tolist()
        numbers = {value: number for number, value in enumerate(dict.fromkeys(cells))}
        codes = np.fromiter(map(numbers.__getitem__, cells), int, len(cells))
        return dict(zip(numbers, np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()), strict=False))


def is_score_file(path: Path) -> bool:
    return path.is_file() and "score" in Table(path, ("score", "path")).columns


def read_scores(path: Path) -> Scores:
    table = Table(path, ("score",))
    if "label" not in table.columns:
        raise MorphscanError(f"{path}: the header has no column 'label'.")
    scores, labels = array("d"), array("b")
    text: dict[str, list[str]] = defaultdict(list)
    known: dict[str, bool] = {}
    marks: dict[bool, int] = {}
    for line, row in table:
        label, cell = row.pop("label"), row.pop("score")
        if label not in known:
            known[label] = parse_label(table, line, label)
        labels.append(known[label])
        scores.append(_number(table, line, cell))
        if "," in cell or "." in cell:
            marks.setdefault("," in cell, line)
        for name, value in row.items():
            text[name].append(value if name == "path" else sys.intern(value))
    if len(marks) > 1:
        raise table.error(
            marks[True], f"the score has a comma, but row {marks[False]} has a point; use one decimal mark"
        )
    methods = text.get("method") or [""] * len(labels)
    names = {method: method_name(method) for method in set(methods)}
    text["method"] = [names[method] if is_morph else "" for method, is_morph in zip(methods, labels, strict=True)]
    return Scores.of(scores, labels, text)


def write_scores(scores: Scores, path: Path) -> None:
    columns: dict[str, Iterable[object]] = {name: map(as_text, cells) for name, cells in scores.text.items()}
    columns["label"] = ("morph" if is_morph else "bona_fide" for is_morph in scores.is_morph.tolist())
    columns["score"] = ("" if math.isnan(score) else score for score in scores.score.tolist())
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_text, columns))
        writer.writerows(zip(*columns.values(), strict=True))


def _number(table: Table, line: int, cell: str) -> float:
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        if cell.lower() in _NO_SCORE:
            return math.nan
        number = math.inf
    if math.isinf(number):
        raise table.error(line, f"the score '{cell}' is not a plain number; leave it empty if there is none")
    return number
