"""A results file, CSV or JSON lines. Each row is one line, and names the state of the file that it is about."""

import csv
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from morphscan.datasets.tables import as_text
from morphscan.display import printable
from morphscan.errors import MorphscanError
from morphscan.files import content_key, replacing

Row = dict[str, Any]

_COLUMNS = [
    *("path", "decision", "reason", "message", "score", "threshold_review", "threshold_morph", "detectors"),
    *("face_box", "eye_distance", "model_name", "model_hash", "file_id", "file_state"),
]
_JSON_START = b'{"file_id": "'


@dataclass(frozen=True)
class Stored:
    file_id: str
    file_state: str
    decision: str
    model_hash: str


def file_state(path: str) -> str:
    """Changes whenever the file does, even if its size and modification time were put back."""
    try:
        status = os.stat(path)
    except OSError:
        return "missing"
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


class ResultsFile:
    def __init__(self, path: Path, model_hash: str) -> None:
        if path.suffix.lower() not in (".csv", ".jsonl"):
            raise MorphscanError(f"{path}: a results file's name ends in .csv or .jsonl.")
        self.path = path
        self._model_hash = model_hash
        self._is_csv = path.suffix.lower() == ".csv"
        self._header = _csv_line(_COLUMNS) if self._is_csv else b""

    def file_id(self, photo: str) -> str:
        """The same however the photo's path was spelt, and after photos and results have moved together."""
        return "f" + content_key(os.path.relpath(photo, self.path.parent))

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        lock = self.path.with_name(f".{self.path.name}.lock")
        try:
            with FileLock(lock, blocking=False):
                try:
                    yield
                finally:
                    with suppress(OSError):
                        lock.unlink()
        except Timeout:
            raise MorphscanError(
                f"Another run is writing {self.path}. Wait for it, or choose another --output."
            ) from None

    def rows(self) -> Iterator[tuple[Stored, bytes]]:
        """Every whole row. Raises if the file is not ours, or is another model's."""
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            start = self._header or _JSON_START
            if not start.startswith(file.read(len(start))):
                raise MorphscanError(
                    f"{self.path} exists and is not a morphscan results file. Choose another --output."
                )
            file.seek(len(self._header))
            for number, line in enumerate(file, 1 + self._is_csv):
                if line.endswith(b"\n"):
                    yield self._parse(line, number), line

    def rewrite(self, lines: Iterable[bytes]) -> None:
        with replacing(self.path.resolve()) as scratch, scratch.open("wb") as file:
            if self.path.exists():
                scratch.chmod(self.path.stat().st_mode)
            file.write(self._header)
            file.writelines(lines)
            file.flush()
            os.fsync(file.fileno())

    @contextmanager
    def appending(self, kept: int) -> Iterator[Callable[[Row, str], None]]:
        """Yield `add(row, file_state)`. Whatever follows `kept` bytes of rows is half a row, and is cut off."""
        with self.path.open("ab", buffering=0) as file:

            def write(line: bytes) -> None:
                end, rest = file.seek(0, os.SEEK_END), line
                try:
                    while rest:
                        rest = rest[file.write(rest) :]
                except OSError as error:
                    file.truncate(end)
                    raise MorphscanError(
                        f"Cannot write {self.path}: {error.strerror}. "
                        "Its rows are kept: make room, then run the same command."
                    ) from None

            file.truncate(kept and len(self._header) + kept)
            write(b"" if kept else self._header)
            yield lambda row, state: write(self._format(row, state))
            os.fsync(file.fileno())

    def _format(self, row: Row, state: str) -> bytes:
        file_id = self.file_id(row["path"])
        if not self._is_csv:
            return json.dumps({"file_id": file_id, "file_state": state, **row}).encode() + b"\n"
        face = row["face"] or {"box": [], "eye_distance": None}
        detectors = " ".join(f"{name}={score}" for name, score in row["detectors"].items())
        cells = [row[name] for name in _COLUMNS[:5]] + [
            row["thresholds"]["review"],
            row["thresholds"]["morph"],
            detectors,
        ]
        cells += [
            " ".join(map(str, face["box"])),
            face["eye_distance"],
            row["model"]["name"],
            row["model"]["hash"],
        ]
        return _csv_line([*cells, file_id, state])

    def _parse(self, line: bytes, number: int) -> Stored:
        try:
            if self._is_csv:
                row = dict(zip(_COLUMNS, next(csv.reader([line.decode()])), strict=True))
            else:
                row = json.loads(line)
                row["model_hash"] = row["model"]["hash"]
            stored = Stored(row["file_id"], row["file_state"], row["decision"], row["model_hash"])
        except (ValueError, KeyError, TypeError, csv.Error):
            raise MorphscanError(
                f"{self.path}, line {number}: not a row that morphscan wrote. Remove it to resume."
            ) from None
        if stored.model_hash != self._model_hash:
            raise MorphscanError(f"{self.path} holds another model's results. Use that model, or another --output.")
        return stored


def _csv_line(cells: list[Any]) -> bytes:
    text = StringIO()
    csv.writer(text).writerow(as_text(printable(cell)) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue().encode()
