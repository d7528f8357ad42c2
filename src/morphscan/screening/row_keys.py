"""The two keys by which a run knows the rows of an earlier one.

`file_id` says which case a row is about: `PHOTO` for a photo alone, or `PHOTO-CASE` for one with an id or a reference.
`file_state` says what its files were like, and which list named it: `PHOTO[+REFERENCE][ list=LIST]`.
"""

import os
from functools import lru_cache
from pathlib import Path

from morphscan.files import content_key
from morphscan.photos.sources import file_on_disk
from morphscan.screening.case_list import FileCase

_CASE_MARK = "-"
_REFERENCE_MARK = "+"
_LIST_MARK = " list="
_MISSING = "missing"
# Hex digits that tell apart one photo's cases, or one results file's lists.
_SHORT_KEY = 16
# Folders whose real paths are remembered. A batch goes through its folders one at a time.
_REMEMBERED_FOLDERS = 256


class RowKeys:
    """Makes the keys for one run.

    Args:
        results: The results file. A photo is known by its path from there, so the two may move together.
        listed_in: The list that names this run's cases, or None if the command line does.

    Attributes:
        list_key: Stands for the list, and is empty without one.
        base: The working folder, from the results file's.
    """

    def __init__(self, results: Path, listed_in: Path | None = None) -> None:
        self._folder = os.path.abspath(results.parent)
        self._real_folder = os.path.dirname(os.path.realpath(results))
        self._results_are_linked = os.path.islink(results)
        self._real_path = lru_cache(_REMEMBERED_FOLDERS)(os.path.realpath)
        self.base = _relative(os.getcwd(), self._real_folder).replace(os.sep, "/")
        self.list_key = self.photo_keys(os.fspath(listed_in))[0][:_SHORT_KEY] if listed_in else ""

    def photo_keys(self, path: str) -> list[str]:
        """Return the keys that a photo's rows may have. There are several only when links lead to it or the results.

        The first is for a photo that has no row yet.
        """
        path = os.path.abspath(path)
        folder, name = os.path.split(path)
        as_written = _relative(path, self._folder)
        from_real_folder = as_written if self._folder == self._real_folder else _relative(path, self._real_folder)
        real_path = os.path.join(self._real_path(folder), name)
        without_links = from_real_folder if real_path == path else _relative(real_path, self._real_folder)
        # A photo under the results' folder moves with it, links and all. Any other is best known by its real place.
        if self._results_are_linked or as_written.startswith(os.pardir + os.sep):
            spellings = [without_links, as_written, from_real_folder]
        else:
            spellings = [as_written, without_links, from_real_folder]
        return ["f" + content_key(spelling) for spelling in dict.fromkeys(spellings)]

    def file_id(self, photo_key: str, case: FileCase, repeat: int = 0) -> str:
        """Return the `file_id` of a case. `repeat` counts the rows just like it that came earlier in its list."""
        if case.id is None and case.reference is None and not repeat:
            return photo_key
        reference_key = "" if case.reference is None else self.photo_keys(case.reference)[0]
        case_key = content_key((case.id or "").encode(), reference_key, str(repeat))
        return photo_key + _CASE_MARK + case_key[:_SHORT_KEY]

    def file_state(self, case: FileCase) -> str:
        """Return the `file_state` of a case, as its files are now."""
        state = _REFERENCE_MARK.join(_state_of(path) for path in (case.path, case.reference) if path is not None)
        return state + _LIST_MARK + self.list_key if self.list_key else state


def photo_key_in(file_id: str) -> str:
    """Return the part of a `file_id` that stands for the photo."""
    return file_id.partition(_CASE_MARK)[0]


def split_state(file_state: str) -> tuple[str, str]:
    """Return the state of a row's files, and its list's key."""
    files, _, list_key = file_state.partition(_LIST_MARK)
    return files, list_key


def has_changed(stored_state: str, state: str) -> bool:
    """Return whether a case's files differ from those that its row is about.

    A file that has gone has not changed: a share that is away for a moment must not cost a finished row.
    """
    before = split_state(stored_state)[0].split(_REFERENCE_MARK)
    now = split_state(state)[0].split(_REFERENCE_MARK)
    return len(before) != len(now) or any(new not in (old, _MISSING) for old, new in zip(before, now, strict=True))


def _relative(path: str, folder: str) -> str:
    try:
        return os.path.relpath(path, folder)
    except ValueError:  # On Windows, no relative path leads to another drive.
        return path


def _state_of(path: str) -> str:
    """Changes whenever the file does, even if its size and modification time were put back."""
    try:
        status = os.stat(file_on_disk(path))
    except (OSError, ValueError):
        return _MISSING
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
