"""A results file that one run is writing: its lock, and writes that leave only whole rows."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

from morphscan.errors import MorphscanError
from morphscan.files import replacing
from morphscan.screening.results_rows import StoredRow, rows_for


class ResultsFile:
    """A .csv or .jsonl file of one model's results. Read and write it inside `with results.locked():`.

    Args:
        path: The file, which need not exist yet.
        model_hash: The model that this run uses.
        matcher_hash: The matcher that this run compares with, or None if it makes no comparison.

    Raises:
        MorphscanError: The name has another ending.
    """

    def __init__(self, path: Path, model_hash: str, matcher_hash: str | None = None) -> None:
        self.path = path
        self.format = rows_for(path)
        self._model_hash = model_hash
        self._matcher_hash = matcher_hash
        self._target = Path(os.path.realpath(path))
        self._file: FileIO | None = None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out, under whatever name they reach the file. Raises `MorphscanError` if one is in."""
        from filelock import FileLock, Timeout  # A run that only prints its results starts sooner without it.

        self._target.parent.mkdir(parents=True, exist_ok=True)
        # A file beside the results holds the lock, since `rewrite` puts a new file in their place.
        lock = self._target.with_name(f".{self._target.name}.lock")
        try:
            with FileLock(lock, blocking=False):
                try:
                    if self._target.exists():
                        self._open()
                    yield
                    if self._file is not None:
                        os.fsync(self._file.fileno())
                finally:
                    self._close()
                    with suppress(OSError):
                        lock.unlink()
        except Timeout:
            raise self._in_use() from None

    def rows(self) -> Iterator[StoredRow]:
        """Yield every row. Raises `MorphscanError` if the file is not ours, or is another model's or matcher's."""
        if self._file is None:
            return
        with open(self._file.fileno(), "rb", closefd=False) as file:
            file.seek(0)
            for row in self.format.read(file):
                self._require_our_model(row)
                yield row

    @property
    def needs_rewriting(self) -> bool:
        """After `rows`: whether the file is absent, lacks a column or ends in half a row, so that `append` cannot."""
        return self._file is None or self.format.needs_rewriting

    def rewrite(self, lines: Iterable[bytes]) -> None:
        """Replace the file in one step by its header and `lines`, which may be drawn from `rows`.

        Raises:
            MorphscanError: The new file cannot be written. The old one is unchanged.
        """
        with self._explaining_write_errors(), replacing(self._target) as scratch, scratch.open("wb") as file:
            if self._file is not None:
                scratch.chmod(self._target.stat().st_mode)
            file.write(self.format.header)
            file.writelines(lines)
            file.flush()
            os.fsync(file.fileno())
            self._close()  # Windows cannot replace a file that is open.
        self._open()

    def append(self, line: bytes) -> None:
        """Add one row. Raises `MorphscanError` if it cannot be written whole, and then leaves none of it."""
        assert self._file is not None
        end = self._file.seek(0, os.SEEK_END)
        with self._explaining_write_errors():
            try:
                while line:
                    written = self._file.write(line)
                    line = line[written:]
            except OSError:
                self._file.truncate(end)
                raise

    def _open(self) -> None:
        self._file = FileIO(self._target, "a+")
        if sys.platform != "win32":
            import fcntl

            # A run that came through a hard link has a lock file of its own, but it meets this lock.
            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise self._in_use() from None

    def _close(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None

    def _require_our_model(self, row: StoredRow) -> None:
        if row.text("model_hash") != self._model_hash:
            raise MorphscanError(f"{self.path} holds another model's results. Use that model, or another --output.")
        # A row with no line end may be cut inside this cell.
        if self._matcher_hash and row.ended and row.text("matcher_hash") not in ("", self._matcher_hash):
            raise MorphscanError(f"{self.path} holds another matcher's results. Use that matcher, or another --output.")

    def _in_use(self) -> MorphscanError:
        return MorphscanError(f"Another run is writing {self.path}. Wait for it, or choose another --output.")

    @contextmanager
    def _explaining_write_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise MorphscanError(
                f"Cannot write {self.path}: {error.strerror}. "
                "Its rows are kept: put that right, then run the same command."
            ) from None
