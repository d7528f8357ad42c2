"""Where a photo's bytes come from: a path, a path through a ZIP archive, memory or a stream."""

import errno
import os
import stat
from pathlib import PurePath
from typing import TYPE_CHECKING, BinaryIO, Union

from morphscan.errors import NotAssessed
from morphscan.photos.archive import open_archive
from morphscan.photos.kinds import URL_ADVICE, is_url, kind_of
from morphscan.photos.limits import MAX_BYTES, check_bytes

if TYPE_CHECKING:  # Searching a folder needs neither, and starts sooner without them.
    import numpy as np
    from PIL import Image

# A member of a ZIP archive is named by a path through the archive, such as `day.zip/scans/a.jpg`.
FileSource = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO
Source = Union[FileSource, "Image.Image", "np.ndarray"]

_READ_BYTES = 1 << 20


def source_name(source: object) -> str | None:
    """What a result's `path` says of a source: its path, or None for one that has none."""
    return os.fsdecode(source) if isinstance(source, str | os.PathLike) else None


def file_on_disk(path: str | os.PathLike[str]) -> str:
    """The file that holds a path's bytes: the archive for a member of a ZIP, and otherwise the path itself."""
    if not os.path.lexists(path):
        for parent in PurePath(path).parents:
            if os.path.isfile(parent) and is_archive(parent):
                return os.fspath(parent)
    return os.fspath(path)


def is_archive(path: str | os.PathLike[str]) -> bool:
    """Whether a regular file starts as a ZIP archive does. False if it cannot be read."""
    try:
        with open(path, "rb", buffering=0) as file:
            return kind_of(file.read(4)) == "ZIP"
    except OSError:
        return False


def read_bytes(source: FileSource) -> bytes:
    """The bytes of a file, of a member of a ZIP archive, or of a stream.

    Raises `NotAssessed` if they cannot be read or are over `MAX_BYTES`, and `MemoryError` if memory runs out.
    """
    try:
        if isinstance(source, str | os.PathLike):
            data = _read_path(os.fsdecode(source))
        elif isinstance(source, bytes | bytearray | memoryview):
            data = bytes(source)
        else:
            data = _read_stream(source)
    except OSError as error:
        if error.errno == errno.ENOMEM:
            raise MemoryError from None
        raise NotAssessed("unreadable", f"The file cannot be opened: {error.strerror or error}.") from None
    check_bytes(len(data))
    return data


def _read_path(path: str) -> bytes:
    holder = file_on_disk(path)
    if holder != path:
        return open_archive(holder).read(PurePath(path).relative_to(holder).as_posix())
    if not os.path.exists(path):
        if is_url(path):
            raise NotAssessed("unreadable", URL_ADVICE)
        if os.path.islink(path):
            raise OSError("it is a link that leads nowhere. If it points to a share, mount that")
    try:
        status = os.stat(path)
    except ValueError:
        raise NotAssessed("unreadable", "The path holds a character that no file name can, such as NUL.") from None
    if stat.S_ISDIR(status.st_mode):
        os.scandir(path).close()  # A folder that could not be searched gets the system's reason.
    if not stat.S_ISREG(status.st_mode):
        raise NotAssessed("unreadable", "This is not a regular file. Name a photo.")
    if status.st_size > MAX_BYTES and is_archive(path):
        return open_archive(path).only_photo()
    check_bytes(status.st_size)
    with open(path, "rb") as file:
        return file.read()


def _read_stream(stream: BinaryIO) -> bytes:
    data = bytearray()
    try:
        # A pipe or a socket may answer a read with less than it has.
        while len(data) <= MAX_BYTES and (part := stream.read(_READ_BYTES)):
            data += part
    except (AttributeError, TypeError, ValueError):  # It is no stream, or gives text, or is closed.
        raise NotAssessed(
            "unreadable",
            f"This {type(stream).__name__} cannot be read as a photo. "
            "Pass a path, bytes, a stream that is open in binary mode, a PIL image or an RGB array.",
        ) from None
    if not data:
        raise NotAssessed("unreadable", "The stream is empty, or is at its end. Rewind it with seek(0).")
    return bytes(data)
