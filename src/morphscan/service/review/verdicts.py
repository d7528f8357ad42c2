"""The verdicts file: JSON lines, only ever added to. A case's last line holds, and the earlier ones are its history."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, Field

from morphscan.errors import MorphscanError
from morphscan.screening.result import Decision, ResultDict

# A note of this length still fits on the one-page report.
MOST_NOTE_CHARACTERS = 1000
MOST_NAME_CHARACTERS = 100
# Every line that we write begins so.
_LINE_START = b'{"format": 1, "case": "'


class AddedReference(BaseModel):
    """A reference that the examiner chose herself. Its picture is not kept."""

    name: str = Field(max_length=1000)
    sha256: str = Field(pattern="^[0-9a-f]{64}$")


class Entry(BaseModel):
    """What the examiner enters. `verdict` is None while she has only made a note."""

    model_config = ConfigDict(extra="forbid")

    verdict: Literal["accept", "reject", "new_photo"] | None
    note: str = Field("", max_length=MOST_NOTE_CHARACTERS)
    examiner: str = Field("", max_length=MOST_NAME_CHARACTERS)
    added_reference: AddedReference | None = None


class Verdict(Entry):
    """One line of the file: an entry, its UTC time, and enough of the result to join it to an application."""

    model_config = ConfigDict(extra="ignore")

    format: Literal[1]
    case: str
    id: str | None
    path: str | None
    sha256: str | None
    decision: Decision
    decided_at: str


class VerdictsFile:
    """The verdicts in `path`, which need not exist yet. `latest` holds each case's last one, by the case's key.

    Raises:
        MorphscanError: A whole line is not a verdict.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.latest: dict[str, Verdict] = {}
        self._writing = threading.Lock()
        if path.exists():
            self._read()

    def add(self, case: str, result: ResultDict, entry: Entry) -> Verdict:
        """Record `entry` for the result whose key is `case`, and return it once it is on the disk.

        Raises:
            OSError: It could not be written. The file is then as it was.
        """
        verdict = Verdict(
            format=1,
            case=case,
            id=result["id"],
            path=result["path"],
            sha256=result["sha256"],
            decision=result["decision"],
            decided_at=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            **dict(entry),
        )
        # `format` and `case` go first, to give `_LINE_START`.
        line = json.dumps({"format": 1, "case": case} | verdict.model_dump()).encode() + b"\n"
        with self._writing:
            self._append(line)
            self.latest[case] = verdict
        return verdict

    def _append(self, line: bytes) -> None:
        with self.path.open("ab", buffering=0) as file:
            end = file.seek(0, os.SEEK_END)
            try:
                while line:
                    line = line[file.write(line) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(end)
                raise

    def _read(self) -> None:
        content = self.path.read_bytes()
        lines = content.splitlines(keepends=True)
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                verdict = Verdict.model_validate(json.loads(line))
            except ValueError:  # Not JSON, or not a verdict's fields.
                if not _is_half_written(line):
                    raise MorphscanError(
                        f"{self.path}, line {number}: not a verdict that this morphscan can read. "
                        "Mend the line, or name another file with --verdicts."
                    ) from None
                # A power cut left half a line. The examiner was never told that it had been saved.
                os.truncate(self.path, len(content) - len(line))
                return
            self.latest[verdict.case] = verdict
        if content and not content.endswith(b"\n"):
            self._append(b"\n")


def _is_half_written(line: bytes) -> bool:
    """Whether `line` starts as ours do, and breaks off. One that was edited by hand still has its closing brace."""
    starts_as_ours = _LINE_START.startswith(line[: len(_LINE_START)])
    return starts_as_ours and not line.rstrip(b" \t").endswith((b"\n", b"\r", b"}"))


@contextmanager
def open_verdicts(path: Path) -> Iterator[VerdictsFile]:
    """Yield the verdicts in `path`, and keep any other review from writing there until the block ends.

    Raises:
        MorphscanError: Another review has the file, its folder cannot be written to, or it holds something else.
    """
    path = path.resolve()
    lock = FileLock(path.with_name(f".{path.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise MorphscanError(
            f"Another review is writing {path}. Use its page, or name another file with --verdicts."
        ) from None
    except OSError as error:
        raise MorphscanError(f"Cannot write {path}: {error.strerror}. Name another file with --verdicts.") from None
    try:
        yield VerdictsFile(path)
    finally:
        lock.release()
