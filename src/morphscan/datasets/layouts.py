"""What a user's DATA argument holds: a manifest, a known folder layout, or a plain folder of genuine photos."""

import os
import re
from dataclasses import replace
from pathlib import Path

from morphscan.datasets.manifest import Entry, method_name, read_manifest
from morphscan.datasets.tables import plain_name
from morphscan.errors import MorphscanError
from morphscan.photos.find import PhotoWalk

# A name that starts with a person's number, as 001_03 and 02463d452 do. 100_2345 is a camera's counter, not a person.
_NUMBERED_PERSON = re.compile(r"(?!\d{3}_\d{4}$)(\d{3}|\d{5})(_|d\d)")
# Each person's number in a name: three or five digits between separators, or before FRGC's "d".
_PERSON_NUMBERS = re.compile(r"(?:^|[_-])(\d{5}|\d{3})(?=d\d|[_-]|$)")


def read_photos(data: Path, labelled: bool = False) -> list[Entry]:
    """List the photos of a data set.

    Args:
        data: A manifest, a folder that holds one, a folder in a known layout, or a plain folder or ZIP archive.
        labelled: Whether it must tell genuine photos from morphs. A plain folder's photos count as genuine.

    Raises:
        MorphscanError: It does not exist, holds no photos, lacks the labels asked for, or is a bad manifest.
    """
    PhotoWalk([data]).require_any_path()
    manifest = data / "manifest.csv" if data.is_dir() else data
    if is_zip(data):
        entries = _zipped(data, labelled)
    elif manifest.is_file():
        entries = read_manifest(manifest, labelled)
    elif (data / "raw").is_dir() and (tools := sorted(filter(Path.is_dir, data.glob("morph_*")))):
        entries = _folder(data, data / "raw", "")
        for tool in tools:
            entries += _folder(data, tool, method_name(tool.name))
    elif root := _mad_ddpm_root(data):
        entries = _folder(data, root / "bonafide", "")
        for entry in _folder(data, root / "morphs", "morph"):
            *folders, _ = Path(entry.path).relative_to(root / "morphs").parts
            entries.append(replace(entry, method=method_name(folders[0] if folders else "")))
    elif labelled:
        raise MorphscanError(
            f"{data}: cannot tell genuine photos from morphs. It needs a manifest.csv, or raw/ and morph_*/, "
            "or images/bonafide/ and images/morphs/."
        )
    else:
        entries = [_plain_entry(data, path) for path in PhotoWalk([data])]
    if not entries:
        raise MorphscanError(f"{data}: no photos found.")
    return entries


def read_genuine(data: Path, split: str | None = None) -> list[Entry]:
    """As `read_photos`, for one split or all. Raises `MorphscanError` too if a photo is labelled as a morph."""
    entries = select_split(read_photos(data), split, data)
    if morphs := [entry for entry in entries if entry.is_morph]:
        raise MorphscanError(
            f"{data}: {len(morphs)} photos are labelled as morphs, first '{morphs[0].name}'. Give genuine photos only."
        )
    return entries


def select_split(entries: list[Entry], split: str | None, data: Path) -> list[Entry]:
    """The entries of one split, or all for None. Raises `MorphscanError`, naming `data`, if there are none."""
    chosen = [entry for entry in entries if split is None or entry.columns.get("split") == plain_name(split)]
    if not chosen:
        raise MorphscanError(f"{data}: no photo has the split '{split}'.")
    return chosen


def is_zip(data: Path) -> bool:
    """Whether `data` is a ZIP archive. The name decides, since a spreadsheet's file is one inside too."""
    return data.suffix.lower() == ".zip" and data.is_file()


def _zipped(archive: Path, labelled: bool) -> list[Entry]:
    """No layout is read in an archive, so one with a folder of morphs must not pass for genuine photos."""
    entries = [_plain_entry(archive, path) for path in PhotoWalk([archive])]
    folders = {folder for entry in entries for folder in Path(entry.name).parent.parts}
    if labelled or any(folder == "morphs" or folder.startswith("morph_") for folder in folders):
        raise MorphscanError(f"{archive}: labels are not read from a ZIP archive. Unpack it, and name the folder.")
    return entries


def _mad_ddpm_root(data: Path) -> Path | None:
    for root in (data / "images", data):
        if (root / "bonafide").is_dir() and (root / "morphs").is_dir():
            return root
    return None


def _plain_entry(root: Path, path: str) -> Entry:
    """Numbers in ordinary names such as IMG_001 count photos, so only the public sets' style names a person."""
    person = _NUMBERED_PERSON.match(Path(path).stem)
    return Entry(path, os.path.relpath(path, root), columns={"subject": person[1]} if person else {})


def _folder(root: Path, folder: Path, method: str) -> list[Entry]:
    """The photos under `folder`, named from `root`: the morphs of the tool `method`, or genuine if that is empty."""
    return [
        Entry(path, Path(path).relative_to(root).as_posix(), bool(method), method, _people(path, bool(method)))
        for path in PhotoWalk([folder])
    ]


def _people(path: str, is_morph: bool) -> dict[str, str]:
    """The people in a file name of FRLL (001_03), FERET (00001_930831_fa) or FRGC (02463d452)."""
    ids = _PERSON_NUMBERS.findall(Path(path).stem)
    return {"subject": "+".join(ids)} if len(ids) == (2 if is_morph else 1) else {}
