"""Screening an archive into a results file, so that the same command resumes."""

import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field

from morphscan.display import progress_bar
from morphscan.errors import MorphscanError
from morphscan.screening.results_file import ResultsFile, Row, file_state

# Paths to their rows, in any order.
Engine = Callable[[Iterable[str]], Iterator[Row]]


@dataclass
class Tally:
    """The decisions on this run's photos, of which `resumed` were in the file already."""

    decisions: Counter[str] = field(default_factory=Counter)
    resumed: int = 0


def screen_into(results: ResultsFile, paths: Iterable[str], engine: Engine) -> Tally:
    try:
        # The nameless database lives in a temporary file, so that memory stays flat for any archive.
        with results.locked(), closing(sqlite3.connect("")) as index:
            return _screen(results, paths, engine, index)
    except sqlite3.OperationalError as error:
        raise MorphscanError(f"Cannot index the photos: {error}. Make room in the temporary folder (TMPDIR).") from None


def _screen(results: ResultsFile, paths: Iterable[str], engine: Engine, index: sqlite3.Connection) -> Tally:
    index.execute("CREATE TABLE done (id TEXT PRIMARY KEY, state TEXT, decision TEXT, bytes INTEGER)")
    index.execute("CREATE TABLE photo (id TEXT UNIQUE, state TEXT, path BLOB)")
    index.execute("CREATE TABLE written (id TEXT PRIMARY KEY)")
    stored = ((row.file_id, row.file_state, row.decision, len(line)) for row, line in results.rows())
    try:
        index.executemany("INSERT INTO done VALUES (?, ?, ?, ?)", stored)
    except sqlite3.IntegrityError:
        raise MorphscanError(
            f"{results.path} has two rows for one photo, so it was edited. Choose another --output."
        ) from None
    found = ((results.file_id(path), file_state(path), os.fsencode(path)) for path in paths)
    index.executemany("INSERT OR IGNORE INTO photo VALUES (?, ?, ?)", found)
    if not index.execute("SELECT count(*) FROM photo").fetchone()[0]:
        return Tally()
    if index.execute("DELETE FROM done WHERE state != (SELECT state FROM photo WHERE photo.id = done.id)").rowcount:
        current = "SELECT 1 FROM done WHERE id = ?"
        results.rewrite(line for row, line in results.rows() if index.execute(current, [row.file_id]).fetchone())
    decisions = Counter(
        dict(index.execute("SELECT decision, count(*) FROM done JOIN photo USING (id) GROUP BY decision"))
    )
    tally = Tally(decisions, decisions.total())
    index.execute("DELETE FROM photo WHERE id IN (SELECT id FROM done)")
    kept, left = index.execute("SELECT (SELECT total(bytes) FROM done), (SELECT count(*) FROM photo)").fetchone()
    waiting = (os.fsdecode(path) for (path,) in index.execute("SELECT path FROM photo ORDER BY rowid"))
    with results.appending(int(kept)) as add, progress_bar() as bar:
        task = bar.add_task("Screening", total=tally.resumed + left, completed=tally.resumed)
        for row in engine(waiting):
            key = [results.file_id(row["path"])]
            # A cluster that retries a task may deliver a row twice.
            if index.execute("INSERT OR IGNORE INTO written VALUES (?)", key).rowcount:
                add(row, index.execute("SELECT state FROM photo WHERE id = ?", key).fetchone()[0])
                decisions[row["decision"]] += 1
                bar.advance(task)
    return tally
