"""The rows of a results file that need an examiner, and the files that they name."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from morphscan.errors import MorphscanError, NotAssessed
from morphscan.files import content_key
from morphscan.photos.sources import read_bytes
from morphscan.screening.model_reference import ModelReference
from morphscan.screening.result import ResultDict
from morphscan.screening.results_rows import read_rows
from morphscan.service.views import View, build_view


@dataclass(frozen=True)
class StoredCase:
    """A row's result, and the folders that its relative paths may start from, in the order to try them."""

    result: ResultDict
    folders: tuple[str, ...]


def read_cases(results: Path, photos: Path | None = None) -> dict[str, StoredCase]:
    """Return every row of `results` that is not `bona_fide`, by its key.

    A key stays the same when the file is resumed or sorted. It changes with the bytes of either photo, so that a
    verdict never carries over to a photo that the examiner has not seen.

    Args:
        results: A results file of any format.
        photos: Where relative paths start. By default, where each row says, and then the working folder: rows of
            format 1 do not say.

    Raises:
        MorphscanError: This is not a results file, or it has no rows.
    """
    # "Nothing to review" would be taken to mean that every photo passed.
    if next(read_rows(results), None) is None:
        raise MorphscanError(f"{results} holds no results. Run `morphscan check --output` on it first.")
    cases = {}
    for row in read_rows(results, leave_out="bona_fide"):
        result = row.result()
        reference_hash = result["comparison"]["sha256"] if result["comparison"] else None
        key = content_key(json.dumps([row.file_id, result["sha256"], reference_hash]))
        cases[key] = StoredCase(result, (os.path.abspath(photos),) if photos else (row.base, os.getcwd()))
    return cases


def view_case(model: ModelReference, case: StoredCase, added_reference: bytes | None) -> View:
    """Return the pictures of a stored result. This runs in a worker.

    Args:
        model: Finds the faces. It gives the heat map only if it is the model that gave the result.
        case: Names the only files that are read.
        added_reference: A file to show in place of the result's own reference.

    Returns:
        The view. A file that is missing, or is not the one that was screened, is left out, with a notice.
    """
    result, folders = case.result, case.folders
    photo, notices = _read_screened("photo", result["path"], result["sha256"], folders)
    if photo is None:
        return View(notices=notices)
    reference, comparison = added_reference, result["comparison"]
    if reference is None and comparison:
        reference, more = _read_screened("reference", comparison["reference"], comparison["sha256"], folders)
        notices += more
    was_assessed = result["score"] is not None
    same_model = result["model"]["hash"] == model.folder.hash
    if was_assessed and not same_model:
        name, model_hash = result["model"]["name"], result["model"]["hash"][:12]
        notices.append(f"There is no heat map: another model gave this result ({name}, {model_hash}). Use --model.")
    view = build_view(model, photo, reference, screen=same_model and (was_assessed or added_reference is not None))
    view["notices"] = notices + view["notices"]
    return view


def _read_screened(
    role: str, name: str | None, sha256: str | None, folders: Sequence[str]
) -> tuple[bytes | None, list[str]]:
    """Return the bytes that were screened, if they can be had, and what the examiner must be told of them."""
    problem = None
    changed = False
    for path in dict.fromkeys(Path(folder, name or "") for folder in folders):
        try:
            data = read_bytes(path)
        except NotAssessed as refusal:
            problem = problem or f"The {role} cannot be read from {path}. {refusal.message}"
            continue
        if sha256 is None:
            return data, [f"The row has no sha256 for the {role}, so {path} may have changed since it was screened."]
        if hashlib.sha256(data).hexdigest() == sha256:
            return data, []
        changed = True
    if changed:
        return None, [
            f"The {role} has changed since it was screened: it no longer matches its sha256, and is not shown. "
            "The result is not about the file that is there now. Screen it again."
        ]
    return None, [f"{problem} If it is elsewhere, start review with --photos FOLDER."]
