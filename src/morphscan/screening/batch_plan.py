"""Which cases of a batch still need work, given the rows of earlier runs.

The plan lives in a temporary SQLite file, so that memory stays flat for a batch of any size.
"""

import json
import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from morphscan.errors import MorphscanError
from morphscan.screening.case_list import FileCase
from morphscan.screening.results_rows import StoredRow
from morphscan.screening.row_keys import RowKeys, has_changed, photo_key_in, split_state
from morphscan.text import printable

# These can come from the moment and not the photo: a permission, a share that was away, a busy or full machine.
_PASSING_REASONS = ("unreadable", "too_large", "too_slow")

_TABLES = """
CREATE TABLE stored (
    file_id TEXT PRIMARY KEY, photo_key TEXT, list_key TEXT, state TEXT, id TEXT, decision TEXT, refusal TEXT,
    has_notes INTEGER, dropped INTEGER DEFAULT 0, replacement TEXT
);
CREATE INDEX stored_photos ON stored (photo_key);
CREATE TABLE cases (
    number INTEGER PRIMARY KEY, file_id TEXT UNIQUE, photo_key TEXT, id TEXT, file_state TEXT, fields TEXT, step TEXT
);
CREATE TABLE repeats (file_id TEXT PRIMARY KEY, count INTEGER);
CREATE TABLE finished (number INTEGER PRIMARY KEY);
"""


class Step(StrEnum):
    """What is to be done about a case."""

    keep = "keep"  # Nothing: its row stands.
    add = "add"  # Check it, and append its row. An outdated row is dropped first.
    update = "update"  # Check it, and put the result in its outdated row, which holds the user's notes.
    retry = "retry"  # Check it, and replace its row unless it is refused as before.
    draw = "draw"  # Check it only to save its picture. Its row stands.


class Planned(NamedTuple):
    """A case's step and keys, with the decision and the refusal of its earlier row, if it has one."""

    step: Step
    file_id: str
    file_state: str
    decision: str | None
    refusal: str | None


def refusal_text(reason: str | None, message: str | None) -> str | None:
    """Return a text by which two refusals can be compared, or None unless the reason may be a passing one."""
    return f"{reason}: {printable(message or '')}" if reason in _PASSING_REASONS else None


class Plan:
    """Give it the stored rows, then the cases; then work through `waiting`.

    Args:
        database: An empty database.
        keys: This run's keys.
    """

    def __init__(self, database: sqlite3.Connection, keys: RowKeys) -> None:
        database.executescript(_TABLES)
        self._database = database
        self._keys = keys

    def add_rows(self, rows: Iterable[StoredRow]) -> None:
        """Take in the results file's rows. Raises `MorphscanError` if two are about one case."""
        for row in rows:
            values = {
                "file_id": row.file_id,
                "photo_key": photo_key_in(row.file_id),
                "list_key": split_state(row.file_state)[1],
                "state": row.file_state if row.ended else None,
                "id": row.text("id"),
                "decision": row.decision,
                "refusal": refusal_text(row.text("reason"), row.text("message")),
                "has_notes": bool(row.notes),
            }
            try:
                self._insert("stored", values)
            except sqlite3.IntegrityError:
                raise MorphscanError(
                    f"{row.rows.path}, line {row.line}: it repeats an earlier row. Remove one of the two to go on."
                ) from None

    def add_cases(self, cases: Iterable[FileCase], lacks_picture: Callable[[FileCase], bool]) -> None:
        """Choose each case's step. A list's rows all count; a photo that the command line names twice counts once."""
        has_refusals = self._one("SELECT 1 FROM stored WHERE refusal IS NOT NULL")
        last_folder = None
        for case in cases:
            folder = os.path.dirname(case.path)
            if has_refusals and folder != last_folder:
                self._drop_refusals_of_folders(folder)
                last_folder = folder
            photo_key = self._photo_key(case.path)
            file_id = self._file_id(photo_key, case)
            if self._one("SELECT 1 FROM cases WHERE file_id = ?", file_id):
                continue
            state = self._keys.file_state(case)
            values = {
                "file_id": file_id,
                "photo_key": photo_key,
                "id": printable(case.id or ""),
                "file_state": state,
                "fields": json.dumps(case),  # JSON can hold a file name that is not valid Unicode.
                "step": self._step(case, file_id, state, lacks_picture),
            }
            self._insert("cases", values)

    def drop_outdated_rows(self) -> int:
        """Mark the rows that this run makes obsolete, and return their number. A row with notes is never dropped.

        Besides the rows of changed files, these are rows from the same list that it has since corrected: their photo
        or their id is still listed, but no longer with the same path, id and reference.
        """
        self._database.execute(
            "UPDATE stored SET dropped = file_id IN (SELECT file_id FROM cases WHERE step = 'add') "
            "WHERE file_id IN (SELECT file_id FROM cases)"
        )
        self._database.execute(
            "UPDATE stored SET dropped = 1 WHERE list_key = ? AND NOT has_notes "
            "AND file_id NOT IN (SELECT file_id FROM cases) "
            "AND (photo_key IN (SELECT photo_key FROM cases) OR id IN (SELECT id FROM cases WHERE id != ''))",
            [self._keys.list_key],
        )
        return int(self._one("SELECT count(*) FROM stored WHERE dropped")[0])

    def sizes(self) -> tuple[int, int]:
        """Return the number of stored rows, and of cases."""
        stored, cases = self._one("SELECT (SELECT count(*) FROM stored), (SELECT count(*) FROM cases)")
        return stored, cases

    def has_rows_to_add(self) -> bool:
        """Return whether any case's row is to be appended."""
        return self._one("SELECT 1 FROM cases WHERE step = 'add'") is not None

    def kept_decisions(self) -> Counter[str]:
        """Count the decisions on the cases that need no work."""
        query = "SELECT decision, count(*) FROM cases JOIN stored USING (file_id) WHERE step = 'keep' GROUP BY decision"
        return Counter(dict(self._database.execute(query)))

    def waiting(self) -> Iterator[tuple[int, FileCase]]:
        """Yield the cases that need work, each with its number."""
        for number, fields in self._database.execute("SELECT number, fields FROM cases WHERE step != 'keep'"):
            yield number, FileCase(*json.loads(fields))

    def finish(self, number: int) -> Planned | None:
        """Return what was planned for a case, or None if it is finished already: a cluster may deliver one twice."""
        if not self._database.execute("INSERT OR IGNORE INTO finished VALUES (?)", [number]).rowcount:
            return None
        step, *rest = self._one(
            "SELECT step, file_id, file_state, decision, refusal FROM cases LEFT JOIN stored USING (file_id) "
            "WHERE number = ?",
            number,
        )
        return Planned(Step(step), *rest)

    def set_replacement(self, file_id: str, values: dict[str, Any]) -> None:
        """Remember the new values of a stored row, for the next rewrite."""
        self._database.execute("UPDATE stored SET replacement = ? WHERE file_id = ?", [json.dumps(values), file_id])

    def values_after_rewrite(self, row: StoredRow) -> dict[str, Any] | None:
        """Return what a row is to hold from now on, or None if it is dropped."""
        planned = self._one("SELECT dropped, replacement FROM stored WHERE file_id = ?", row.file_id)
        dropped, replacement = planned or (False, None)
        if dropped:
            return None
        return json.loads(replacement) if replacement else row.values

    def forget_rewritten_rows(self) -> None:
        """Call after a rewrite, so that the next does not drop the new row of a case whose old row is gone."""
        self._database.execute("DELETE FROM stored WHERE dropped OR replacement IS NOT NULL")

    def _step(self, case: FileCase, file_id: str, state: str, lacks_picture: Callable[[FileCase], bool]) -> Step:
        stored = self._one("SELECT state, id, decision, refusal, has_notes FROM stored WHERE file_id = ?", file_id)
        if stored is None:
            return Step.add
        stored_state, stored_id, decision, refusal, has_notes = stored
        may_be_cut_short = stored_state is None
        # A spreadsheet that saves the file may take `00417` for a number.
        id_was_altered = case.id is not None and stored_id != printable(case.id)
        if may_be_cut_short or id_was_altered or has_changed(stored_state, state):
            return Step.update if has_notes else Step.add
        if refusal is not None:
            return Step.retry
        if decision != "not_assessed" and lacks_picture(case):
            return Step.draw
        return Step.keep

    def _photo_key(self, path: str) -> str:
        first, *others = self._keys.photo_keys(path)
        if others:
            for key in (first, *others):
                if self._one("SELECT 1 FROM stored WHERE photo_key = ?", key):
                    return key
        return first

    def _file_id(self, photo_key: str, case: FileCase) -> str:
        file_id = self._keys.file_id(photo_key, case)
        if not self._keys.list_key:
            return file_id
        (earlier,) = self._one("SELECT count FROM repeats WHERE file_id = ?", file_id) or (0,)
        self._database.execute("INSERT OR REPLACE INTO repeats VALUES (?, ?)", [file_id, earlier + 1])
        return self._keys.file_id(photo_key, case, earlier) if earlier else file_id

    def _drop_refusals_of_folders(self, folder: str) -> None:
        """A folder or an archive that could not be opened has a row. Now that we are inside, that row is obsolete."""
        while os.path.basename(folder):
            self._database.execute(
                "UPDATE stored SET dropped = 1 WHERE photo_key = ? AND refusal IS NOT NULL AND NOT has_notes",
                [self._photo_key(folder)],
            )
            folder = os.path.dirname(folder)

    def _insert(self, table: str, values: dict[str, Any]) -> None:
        places = ", ".join("?" * len(values))
        self._database.execute(f"INSERT INTO {table} ({', '.join(values)}) VALUES ({places})", list(values.values()))

    def _one(self, query: str, *values: object) -> Any:
        return self._database.execute(query, values).fetchone()
