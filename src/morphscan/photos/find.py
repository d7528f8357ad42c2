"""Photos in files, folders and ZIP archives, in a fixed order."""

import os
import stat
from collections.abc import Iterable, Iterator
from functools import partial

from morphscan.errors import MorphscanError, NotAssessed
from morphscan.photos import kinds
from morphscan.photos.archive import open_archive
from morphscan.photos.sources import file_on_disk, is_archive

# Enough to show what is being skipped, and few enough to print.
NAMES_KEPT = 20


class PhotoWalk:
    """Iterates over the paths of the photos under some paths, holding one folder's names at a time.

    A ZIP archive is searched like a folder, and a member's path leads through it: `day.zip/scans/a.jpg`.
    Only what plainly holds no photo is skipped: text, tables and system files. All else is yielded and so gets a
    result, even a link that leads nowhere, or a folder or archive that cannot be searched. So is every named file.

    `skipped` counts what the latest walk skipped, and `skipped_names` holds the first `NAMES_KEPT` of those paths.
    The folder `leave_out` is not searched. Raises `MorphscanError` if it is one of `paths`.
    """

    def __init__(self, paths: Iterable[str | os.PathLike[str]], leave_out: os.PathLike[str] | None = None) -> None:
        self.paths = list(dict.fromkeys(os.fspath(path) for path in paths))
        self.skipped = 0
        self.skipped_names: list[str] = []
        self._left_out = os.path.realpath(leave_out) if leave_out else None
        if self._left_out and self._left_out in map(os.path.realpath, self.paths):
            raise MorphscanError(f"{leave_out} is being searched for photos. Write pictures to a folder of their own.")

    def require_any_path(self) -> None:
        """Raise `MorphscanError` if no path exists. One that is missing among others gets a result instead."""
        if not any(os.path.lexists(file_on_disk(path)) for path in self.paths):
            first = self.paths[0]
            raise MorphscanError(f"{first}: {kinds.URL_ADVICE if kinds.is_url(first) else 'no such file or folder.'}")

    def __iter__(self) -> Iterator[str]:
        self.skipped, self.skipped_names = 0, []
        visited: set[str] = set()
        for path in self.paths:
            if os.path.isdir(path):
                yield from self._folder(path, visited)
            else:
                yield from self._file(path)

    def _folder(self, folder: str, visited: set[str]) -> Iterator[str]:
        # Folders are known by their real paths, since some network drives give them all one inode number.
        real_path = os.path.realpath(folder)
        if real_path in visited or real_path == self._left_out:
            return
        visited.add(real_path)
        try:
            names = sorted(os.listdir(folder))
        except OSError:
            yield folder
            return
        for name in names:
            path = os.path.join(folder, name)
            if kinds.is_system_name(name):
                self._skip(path)
            elif os.path.isdir(path):
                yield from self._folder(path, visited)
            elif _may_hold_photo(path):
                yield from self._file(path)
            else:
                self._skip(path)

    def _file(self, path: str) -> Iterator[str]:
        if os.path.isfile(path) and is_archive(path):
            yield from self._archive(path)
        else:
            yield path

    def _archive(self, path: str) -> Iterator[str]:
        try:
            archive = open_archive(path)
        except (NotAssessed, OSError):
            yield path
            return
        found_any = False
        for name in archive:
            member = os.path.join(path, name)
            if archive.may_hold_photo(name):
                found_any = True
                yield member
            else:
                self._skip(member)
        if not found_any:
            yield path

    def _skip(self, path: str) -> None:
        if kinds.is_bookkeeping(os.path.basename(path)):
            return
        self.skipped += 1
        if len(self.skipped_names) < NAMES_KEPT:
            self.skipped_names.append(path)


def _may_hold_photo(path: str) -> bool:
    try:
        return kinds.may_hold_photo(os.path.basename(path), partial(_head, path))
    except OSError:
        return True  # Its result will say why it cannot be read.


def _head(path: str) -> bytes:
    # Reading a pipe or a device could wait for ever.
    if not stat.S_ISREG(os.stat(path).st_mode):
        return b""
    with open(path, "rb") as file:
        return file.read(kinds.HEAD_BYTES)
