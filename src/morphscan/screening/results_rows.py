"""The rows of a results file, as CSV or JSON lines.

A row is a result, with the `file_id` and `file_state` that resuming needs. Format 1 ends a result at `model`.
Format 2 adds `id`, `comparison`, `sha256`, `checked_at` and `version`, and `file_base`: the folder where the row's
relative paths start, from the results file's own.

Rows are read by name. Columns or keys that we do not know are the user's, and are kept.
"""

import csv
import json
import os
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, cast, get_args

from morphscan.datasets.tables import csv_line, from_text, quoted, safe_cell
from morphscan.errors import MorphscanError
from morphscan.screening.result import Decision, ResultDict
from morphscan.screening.result_columns import COLUMNS, from_cells, to_cells
from morphscan.text import printable

_FILE_KEYS = ("file_id", "file_state", "file_base")
_HEADER = [*COLUMNS, *_FILE_KEYS]
_FORMAT_1_HEADER = [
    *("path", "decision", "reason", "message", "score", "threshold_review", "threshold_morph", "detectors"),
    *("face_box", "eye_distance", "model_name", "model_hash", "file_id", "file_state"),
]
_NEW_IN_FORMAT_2 = ("id", "comparison", "sha256", "checked_at", "version", "file_base")
_NEEDED = ("path", "decision", "model_hash", "file_id", "file_state")
_DECISIONS = get_args(Decision)
_JSON_KEYS = (*ResultDict.__annotations__, *_FILE_KEYS)
_JSON_START = b'{"file_id": "'
_JSON_DECISION = b'"decision":'
# Put before the name of a column that the user added to a format 1 file, if format 2 needs that name.
_YOURS = "your_"


@dataclass(slots=True)
class StoredRow:
    """One row of a results file.

    Attributes:
        line: Its number in the file.
        values: What it holds, by the names of our columns (CSV) or by key (JSON lines).
        notes: What the user has added to it, by position (CSV) or by key (JSON lines).
        ended: False for a last row with no line end, which may have been cut short.
        rows: The file's rows, which know how to read it.
    """

    line: int
    values: dict[str, Any]
    notes: dict[Any, Any]
    ended: bool
    rows: "Rows"

    @property
    def decision(self) -> Decision:
        """The result's decision."""
        return cast(Decision, self.values["decision"])

    @property
    def file_id(self) -> str:
        """Names the case that this row is about. No other row of the file has it."""
        return cast(str, self.values["file_id"])

    @property
    def file_state(self) -> str:
        """Changes whenever the case's files do."""
        return cast(str, self.values["file_state"])

    @property
    def base(self) -> str:
        """The folder where the row's relative paths start. For format 1, which does not say, the results file's."""
        return os.path.normpath(os.path.join(self.rows.folder, self.rows.base(self.values)))

    def text(self, column: str) -> str:
        """Return a text column's value with its control characters spelt out, or an empty text if it is null."""
        return self.rows.text(self.values, column)

    def result(self) -> ResultDict:
        """Return the row's result, with None for fields that it lacks. Raises `MorphscanError` if it is malformed."""
        try:
            return self.rows.result(self.values)
        except ValueError:
            raise MorphscanError(f"{self.rows.path}, line {self.line}: a number in this row was changed.") from None


class CsvRows:
    """Reads and writes CSV rows. Rows are written under the header that was last read, plus any columns it lacks."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.folder = os.path.dirname(os.path.realpath(path))
        self.needs_rewriting = False
        self._names = _HEADER
        self._mark = b""

    @property
    def header(self) -> bytes:
        """The first line of the file, as it is to be written."""
        return self._mark + csv_line([quoted(name) for name in self._names])

    def read(self, file: BinaryIO, leave_out: Decision | None = None) -> Iterator[StoredRow]:
        """Yield every row but a half-written last one. Afterwards, `needs_rewriting` says if rows can be appended.

        Rows with the decision `leave_out` are passed over, which is quicker than to read them.

        Raises:
            MorphscanError: The file, or one of its rows, is not ours.
        """
        self.needs_rewriting = True
        first = file.readline()
        if not first.endswith(b"\n") and any(csv_line(h).startswith(first) for h in (_HEADER, _FORMAT_1_HEADER)):
            return
        names = self._read_header(first)
        ours = [(place, name) for place, name in enumerate(names) if name in _HEADER]
        theirs = [place for place, name in enumerate(names) if name not in _HEADER]
        decision_place = names.index("decision")
        tidy = first.endswith(b"\n") and names == self._names
        for line, cells, ended in self._records(file):
            tidy = tidy and ended
            if not any(cells) or (len(cells) > decision_place and cells[decision_place] == leave_out):
                continue
            if any(cells[len(names) :]):
                raise MorphscanError(f"{self.path}, line {line}: it has more cells than the header. Name every column.")
            cells += [""] * (len(names) - len(cells))
            values = {name: cells[place] for place, name in ours}
            if values["decision"] in _DECISIONS and all(values[name] for name in _NEEDED):
                yield StoredRow(line, values, {place: cells[place] for place in theirs if cells[place]}, ended, self)
            elif ended:
                raise _foreign_row(self.path, line)
        self.needs_rewriting = not tidy

    def values(self, result: ResultDict, file_id: str, file_state: str, file_base: str) -> dict[str, Any]:
        """Return a new row's values, as `StoredRow.values` holds them."""
        cells = {name: safe_cell(cell) for name, cell in to_cells(result).items()}
        return cells | {"file_id": file_id, "file_state": file_state, "file_base": safe_cell(file_base)}

    def line(self, values: dict[str, Any], notes: dict[Any, Any]) -> bytes:
        """Return a row as it is to be written. An id is always quoted, which marks `00417` as text."""
        cells = []
        for place, name in enumerate(self._names):
            cell = values.get(name) or notes.get(place, "")
            cells.append(quoted(cell, always=name == "id" and cell != ""))
        return csv_line(cells)

    def text(self, values: dict[str, Any], column: str) -> str:
        """See `StoredRow.text`."""
        return from_text(values.get(column, ""))

    def base(self, values: dict[str, Any]) -> str:
        """Return a row's `file_base`."""
        return self.text(values, "file_base")

    def result(self, values: dict[str, Any]) -> ResultDict:
        """See `StoredRow.result`."""
        return from_cells({name: from_text(cell) for name, cell in values.items()})

    def _read_header(self, line: bytes) -> list[str]:
        self._mark = BOM_UTF8 if line.startswith(BOM_UTF8) else b""
        try:
            names = next(csv.reader([line.decode("utf-8-sig")]), [])
        except (UnicodeDecodeError, csv.Error):
            names = []
        if any(names.count(name) != 1 for name in _NEEDED):
            if b"file_state" in line.replace(b"\0", b""):  # UTF-16 puts a zero byte beside each letter.
                raise MorphscanError(
                    f"{self.path} has been saved in another form. "
                    f"It must be 'CSV UTF-8', with commas, and have each of these columns once: {', '.join(_NEEDED)}."
                )
            raise _foreign_file(self.path)
        if "checked_at" not in names and "matcher_hash" not in names:
            names = [_YOURS + name if name in _HEADER and name not in _FORMAT_1_HEADER else name for name in names]
        for name in _HEADER:
            if names.count(name) > 1:
                raise MorphscanError(f"{self.path}: column '{name}' appears twice. Rename the one that you added.")
        self._names = names + [name for name in _HEADER if name not in names]
        return names

    def _records(self, file: BinaryIO) -> Iterator[tuple[int, list[str], bool]]:
        """Each record's first line number, its cells, and whether a line end follows it. A note may span lines."""
        last_line = b""

        def lines() -> Iterator[str]:
            nonlocal last_line
            for last_line in file:
                yield last_line.decode()

        reader = csv.reader(lines(), strict=True)
        number = 2
        try:
            for cells in reader:
                yield number, cells, last_line.endswith(b"\n")
                number = reader.line_num + 2
        except (csv.Error, UnicodeDecodeError) as error:
            # Our own rows are one line each, so only a last line with no end can be half of one.
            lines_taken = reader.line_num + isinstance(error, UnicodeDecodeError)
            if not last_line.endswith(b"\n") and lines_taken + 1 == number:
                yield number, [], False
            elif isinstance(error, UnicodeDecodeError):
                raise MorphscanError(f"{self.path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
            else:
                raise MorphscanError(f"{self.path}, line {number}: {error}. Look for an unclosed quote.") from None


class JsonRows:
    """Reads and writes JSON lines, with the methods of `CsvRows`."""

    header = b""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.folder = os.path.dirname(os.path.realpath(path))
        self.needs_rewriting = False

    def read(self, file: BinaryIO, leave_out: Decision | None = None) -> Iterator[StoredRow]:
        """See `CsvRows.read`."""
        self.needs_rewriting = False
        left_out = _JSON_DECISION + b" " + json.dumps(leave_out).encode()
        for number, line in enumerate(file, 1):
            ended = line.endswith(b"\n")
            self.needs_rewriting = not ended
            # Quotes within a JSON text are escaped, so no path or id can look like this key.
            if line.isspace() or (leave_out and left_out in line and line.count(_JSON_DECISION) == 1):
                continue
            if row := self._parse(line, number, ended):
                if row.decision != leave_out:
                    yield row
            elif ended or not _JSON_START.startswith(line[: len(_JSON_START)]):
                raise _foreign_file(self.path) if number == 1 else _foreign_row(self.path, number)

    def values(self, result: ResultDict, file_id: str, file_state: str, file_base: str) -> dict[str, Any]:
        """See `CsvRows.values`."""
        return {"file_id": file_id, "file_state": file_state, "file_base": file_base, **result}

    def line(self, values: dict[str, Any], notes: dict[Any, Any]) -> bytes:
        """Return a row as it is to be written."""
        notes = {_YOURS + key if key in values else key: note for key, note in notes.items()}
        return json.dumps(values | notes).encode() + b"\n"

    def text(self, values: dict[str, Any], column: str) -> str:
        """See `StoredRow.text`."""
        value = COLUMNS[column].value_in(values)
        return "" if value is None else printable(str(value))

    def base(self, values: dict[str, Any]) -> str:
        """Return a row's `file_base`."""
        return str(values.get("file_base") or "")

    def result(self, values: dict[str, Any]) -> ResultDict:
        """See `StoredRow.result`."""
        return cast(ResultDict, {key: values.get(key) for key in ResultDict.__annotations__})

    def _parse(self, line: bytes, number: int, ended: bool) -> StoredRow | None:
        try:
            values = json.loads(line)
            needed = [values["path"], values["model"]["hash"], values["file_id"], values["file_state"]]
            if values["decision"] not in _DECISIONS or not all(isinstance(value, str) for value in needed):
                return None
        except (ValueError, KeyError, TypeError):
            return None
        theirs = values.keys() - _JSON_KEYS
        if "checked_at" not in values:
            theirs |= values.keys() & _NEW_IN_FORMAT_2
        notes = {key: values.pop(key) for key in list(values) if key in theirs} if theirs else {}
        return StoredRow(number, values, notes, ended, self)


Rows = CsvRows | JsonRows


def rows_for(path: Path) -> Rows:
    """Return the reader and writer for a results file. Raises `MorphscanError` if its name gives no format."""
    if path.suffix.lower() == ".csv":
        return CsvRows(path)
    if path.suffix.lower() == ".jsonl":
        return JsonRows(path)
    raise MorphscanError(f"{path}: a results file's name ends in .csv or .jsonl.")


def read_rows(path: Path, leave_out: Decision | None = None) -> Iterator[StoredRow]:
    """Yield the rows of a results file of any format, even while a run is adding to it.

    Args:
        path: The file.
        leave_out: A decision whose rows are not wanted.

    Raises:
        MorphscanError: The file, or one of its rows, is not ours.
        OSError: It cannot be read.
    """
    rows = rows_for(path)
    with path.open("rb") as file:
        yield from rows.read(file, leave_out)


def _foreign_file(path: Path) -> MorphscanError:
    return MorphscanError(f"{path} is not a morphscan results file, which `check --output` writes. Name another file.")


def _foreign_row(path: Path, line: int) -> MorphscanError:
    return MorphscanError(f"{path}, line {line}: not a row that morphscan wrote. Remove it to go on.")
