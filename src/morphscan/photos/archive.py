"""ZIP archives, read in place. Nothing is unpacked to disk."""

import os
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO, RawIOBase
from pathlib import PurePosixPath
from typing import IO, Any, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from morphscan.errors import NotAssessed
from morphscan.photos import kinds
from morphscan.photos.limits import MAX_BYTES, check_bytes

# `zipfile` holds the whole directory in every process, at about 0.7 kB a member.
MAX_MEMBERS = 100_000
# A member's entry takes 46 bytes and its name, so this allows long names.
MAX_DIRECTORY_BYTES = 320 * MAX_MEMBERS
# Photos hardly shrink in a ZIP, so one that unpacks to over 1 GB and over 100 times its own size holds something else.
UNPACKED_ALLOWANCE = 10**9
MAX_EXPANSION = 100
# A ZIP ends with a record of its directory's member count and length, and then a comment. A large one (ZIP64) has a
# wider record and a locator before that. The formats skip all but the count and the length.
_END_MARK, _LOCATOR_MARK = b"PK\x05\x06", b"PK\x06\x07"
_END_RECORD, _WIDE_RECORD = struct.Struct("<10xHI6x"), struct.Struct("<32xQQ8x")
_LOCATOR_BYTES, _LONGEST_COMMENT = 20, 65_535
_TAIL_BYTES = _WIDE_RECORD.size + _LOCATOR_BYTES + _END_RECORD.size + _LONGEST_COMMENT
_ENCRYPTED_FLAG = 1
# A list may take its rows from many archives in turn, so a process keeps their directories. It has room for the
# largest archive of photos beside the largest of references, or for some months of small daily ones.
_KEPT_MEMBERS, _KEPT_ARCHIVES = 2 * MAX_MEMBERS, 128


class Archive:
    """A ZIP file's members, by names that are unique and safe to join to a path. Threads may share it.

    Raises `NotAssessed` if the archive is damaged, is past a limit or is an office document, and `OSError` if
    its file cannot be read.
    """

    def __init__(self, file: IO[bytes]) -> None:
        size = file.seek(0, os.SEEK_END)
        with _refusing_damage("The ZIP archive"):
            _check_directory(file, size)
            self._zip = ZipFile(file)
        entries = [entry for entry in self._zip.infolist() if not entry.filename.endswith(("/", "\\"))]
        _check_entries(entries, size)
        self._members = _by_name(entries)
        if "[Content_Types].xml" in self._members or {"mimetype", "content.xml"} <= self._members.keys():
            raise NotAssessed(
                "unreadable",
                f"This is an office document or a spreadsheet. Export a form as PDF. {kinds.TABLE_ADVICE}",
            )

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._members))

    def __len__(self) -> int:
        return len(self._members)

    def may_hold_photo(self, name: str) -> bool:
        """False for the members that would be skipped in a folder: text, tables and system files."""
        if any(map(kinds.is_system_name, name.split("/"))):
            return False
        try:
            return kinds.may_hold_photo(name, partial(self._unpack, self._members[name], kinds.HEAD_BYTES))
        except (NotAssessed, OSError):
            return True  # Its result will say why it cannot be read.

    def read(self, name: str) -> bytes:
        """A member's bytes. Raises `NotAssessed` if it is missing, too large, encrypted, damaged or itself a ZIP."""
        if name not in self._members:
            raise NotAssessed("unreadable", "The ZIP archive has no member of this name.")
        entry = self._members[name]
        check_bytes(entry.file_size)
        data = self._unpack(entry, entry.file_size + 1)
        if kinds.kind_of(data) == "ZIP":
            raise NotAssessed(
                "unreadable",
                "This is a ZIP archive or an office document nested in a ZIP. Unpack the outer archive first.",
            )
        return data

    def only_photo(self) -> bytes:
        """The bytes of the one member that may hold a photo. Raises `NotAssessed` if there is none, or a second."""
        photos = filter(self.may_hold_photo, self)
        name = next(photos, None)
        if name is None:
            raise NotAssessed("unreadable", "The ZIP archive holds no photo.")
        data = self.read(name)
        if next(photos, None) is not None:
            raise NotAssessed(
                "several_faces",
                "The ZIP archive holds several files, and one photo is meant here. Send each photo alone, "
                "or give the archive to `morphscan check` for one result a member.",
            )
        return data

    def _unpack(self, entry: ZipInfo, limit: int) -> bytes:
        if entry.flag_bits & _ENCRYPTED_FLAG:
            raise NotAssessed("unreadable", "The ZIP member is encrypted. Unpack the archive with its password first.")
        # `zipfile` unpacks the other methods with no bound on memory, or not at all.
        if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise NotAssessed(
                "unreadable",
                "The ZIP member's compression is not Deflate. Unpack the archive, or pack it with default settings.",
            )
        with _refusing_damage("The ZIP member"), self._zip.open(entry) as member:
            return member.read(limit)


# By each file's path and state, oldest first. A refusal is kept too, since a list may name thousands of members of an
# archive that is refused.
_kept: dict[tuple[object, ...], Archive | NotAssessed] = {}


def open_archive(path: str) -> Archive:
    """The archive at `path`. Its directory is parsed once a process, until the file changes. Raises as `Archive`."""
    path, status = os.path.abspath(path), os.stat(path)
    key = (path, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
    opened = _kept.get(key)
    if opened is None:
        opened = _kept[key] = _open_or_refuse(path, status.st_size)
        _forget_the_oldest()
    if isinstance(opened, NotAssessed):
        raise NotAssessed(opened.reason, opened.message)
    return opened


def only_photo(data: bytes) -> bytes:
    """As `Archive.only_photo`, for an archive in memory."""
    return Archive(BytesIO(data)).only_photo()


def _open_or_refuse(path: str, size: int) -> Archive | NotAssessed:
    try:
        return Archive(cast(IO[bytes], _UnheldFile(path, size)))
    except NotAssessed as refusal:
        return NotAssessed(refusal.reason, refusal.message)


def _forget_the_oldest() -> None:
    members = 0
    # A copy, since another thread may be adding an archive.
    for count, (key, opened) in enumerate(reversed(_kept.copy().items()), 1):
        if isinstance(opened, Archive):
            members += len(opened)
        if members > _KEPT_MEMBERS or count > _KEPT_ARCHIVES:
            _kept.pop(key, None)


class _UnheldFile(RawIOBase):
    """Opens its file for each read. A cached archive then locks no file, and shares no offset with a forked process."""

    def __init__(self, path: str, size: int) -> None:
        self._path, self._size, self._position = path, size, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        start = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        self._position = max(0, start + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        with open(self._path, "rb") as file:
            file.seek(self._position)
            count = file.readinto(buffer)
        self._position += count
        return count


@contextmanager
def _refusing_damage(what: str) -> Iterator[None]:
    try:
        yield
    except (BadZipFile, zlib.error, struct.error, EOFError, ValueError, NotImplementedError, OverflowError):
        raise NotAssessed("unreadable", f"{what} is damaged or cut short. Get a fresh copy of the archive.") from None


def _check_directory(file: IO[bytes], size: int) -> None:
    """Apply the limits to what the archive's last record states, since `zipfile` parses a directory of any size."""
    file.seek(max(0, size - _TAIL_BYTES))
    tail = file.read(_TAIL_BYTES)
    end = tail.rindex(_END_MARK)
    locator = end - _LOCATOR_BYTES
    if tail.startswith(_LOCATOR_MARK, locator):
        count, length = _WIDE_RECORD.unpack_from(tail, locator - _WIDE_RECORD.size)
    else:
        count, length = _END_RECORD.unpack_from(tail, end)
    if count > MAX_MEMBERS or length > MAX_DIRECTORY_BYTES:
        raise _too_many_members()


def _check_entries(entries: list[ZipInfo], size: int) -> None:
    if len(entries) > MAX_MEMBERS:
        raise _too_many_members()
    # A member that is too large by itself is never unpacked, and must not cost the others their results.
    unpacked = sum(entry.file_size for entry in entries if entry.file_size <= MAX_BYTES)
    if unpacked > max(UNPACKED_ALLOWANCE, MAX_EXPANSION * size):
        raise NotAssessed(
            "too_large",
            f"The ZIP archive unpacks to over {UNPACKED_ALLOWANCE // 10**9} GB and over {MAX_EXPANSION} times "
            "its own size. Pack the photos alone.",
        )


def _too_many_members() -> NotAssessed:
    return NotAssessed("too_large", f"The ZIP archive has over {MAX_MEMBERS:,} members. Split it.")


def _by_name(entries: list[ZipInfo]) -> dict[str, ZipInfo]:
    """No name leads out of the archive, and a second `a.jpg` is `a (2).jpg`."""
    members: dict[str, ZipInfo] = {}
    repeats: dict[str, int] = {}
    for entry in entries:
        parts = [part for part in re.split(r"[/\\]", entry.filename) if part not in ("", ".", "..")]
        name = plain = "/".join(parts) or "unnamed"
        while name in members:
            repeats[plain] = repeats.get(plain, 1) + 1
            suffix = PurePosixPath(plain).suffix
            name = f"{plain.removesuffix(suffix)} ({repeats[plain]}){suffix}"
        # Keep one copy of a name that has not changed.
        members[entry.filename if name == entry.filename else name] = entry
    return members
