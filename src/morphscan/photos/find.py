"""Photos in files and folders, in a fixed order."""

import os
from collections.abc import Iterable, Iterator

from morphscan.errors import MorphscanError
from morphscan.photos.chip import is_chip_file

# A PDF is listed so that it gets a result, with advice, and is not passed over in silence.
_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".pdf"),
    *(".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx", ".heic", ".heif", ".hif", ".avif", ".dg2"),
)
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"II*\0", b"MM\0*", b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  ")
_BRANDS = (b"WEBP", b"heic", b"heix", b"mif1", b"avif")


class PhotoWalk:
    """Iterates over the photos under some paths, holding one folder's names at a time.

    A named file is always yielded, and so is a folder that cannot be listed: each then gets a result.
    `skipped` counts the files of the latest walk that were neither hidden nor photos.
    """

    def __init__(self, paths: Iterable[str | os.PathLike[str]], leave_out: os.PathLike[str] | None = None) -> None:
        self.paths = list(dict.fromkeys(os.fspath(path) for path in paths))
        self.skipped = 0
        self._left_out = os.path.realpath(leave_out) if leave_out else None
        if self._left_out and self._left_out in map(os.path.realpath, self.paths):
            raise MorphscanError(f"{leave_out} is being searched for photos. Write pictures to a folder of their own.")

    def require_any_path(self) -> None:
        """A missing file among others gets a result; when nothing exists, the command was mistyped."""
        if not any(map(os.path.lexists, self.paths)):
            raise MorphscanError(f"{self.paths[0]}: no such file or folder.")

    def __iter__(self) -> Iterator[str]:
        self.skipped = 0
        visited: set[tuple[int, int]] = set()
        for path in self.paths:
            if os.path.isdir(path):
                yield from self._walk(path, visited)
            else:
                yield path

    def _walk(self, folder: str, visited: set[tuple[int, int]]) -> Iterator[str]:
        try:
            status = os.stat(folder)
            if (status.st_dev, status.st_ino) in visited:
                return
            visited.add((status.st_dev, status.st_ino))
            names = sorted(os.listdir(folder))
        except OSError:
            yield folder
            return
        for name in names:
            path = os.path.join(folder, name)
            if name.startswith("."):
                continue
            if os.path.isdir(path):
                if not self._left_out or os.path.realpath(path) != self._left_out:
                    yield from self._walk(path, visited)
            elif name.lower().endswith(_SUFFIXES) or _starts_like_a_photo(path):
                yield path
            else:
                self.skipped += 1


def _starts_like_a_photo(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            head = file.read(16)
    except OSError:
        return True
    bitmap = head[:2] == b"BM" and head[6:10] == bytes(4)
    return head.startswith(_SIGNATURES) or head[8:12] in _BRANDS or bitmap or is_chip_file(head)
