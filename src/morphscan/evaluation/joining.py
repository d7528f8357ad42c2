"""Adding another detector's score file to a run."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from morphscan.datasets.scores import Scores, read_scores
from morphscan.datasets.tables import Table
from morphscan.errors import MorphscanError
from morphscan.evaluation.exported import Names, file_names, report_strangers
from morphscan.evaluation.names import unused_name

# A treated photo's file name, and its reference or "".
_Case = tuple[str, str]


def check_joinable(file: Path) -> None:
    """Raise `MorphscanError` unless the header of `file` names what a join needs."""
    if not {"path", "score"} <= set(Table(file, ("score", "path")).columns):
        raise MorphscanError(f"{file}: it needs columns 'path' and 'score', to say which photo each score is of.")


def joined_scores(file: Path, run: Scores, taken: Collection[str], lower_is_morph: bool) -> Scores:
    """The detectors of one score file, as rows of a run. Labels, tools and people are the run's.

    A detector joins each protocol for whose sides it has scores. There, a photo that it lacks is not assessed.

    Args:
        file: A table with `path` and `score`, and perhaps `model`, `protocol`, `matched_to` and `reference`.
        run: Rows that cover the run's photos and pairs.
        taken: The names that other detectors have.
        lower_is_morph: Whether to negate the file's scores.

    Raises:
        MorphscanError: The file is malformed, contradicts itself, or has no protocol's photos.
    """
    theirs = read_scores(file, labelled=False)
    if not len(theirs):
        raise MorphscanError(f"{file} has no rows.")
    if lower_is_morph:
        theirs = replace(theirs, score=-theirs.score)
    names = Names(run)
    parts: dict[str, Scores] = {}
    for model, rows in theirs.groups("model").items():
        name = unused_name(model or file.stem, [*taken, *parts])
        parts[name] = _rows_of(name, run, theirs[rows], names, file)
    return Scores.stacked(list(parts.values()))


def _rows_of(name: str, run: Scores, theirs: Scores, names: Names, file: Path) -> Scores:
    in_pairs = any(theirs.column("reference")) and any(run.column("reference"))
    given = _scores_by_case(theirs, names, in_pairs, file)
    cases = _distinct_cases(run, in_pairs)
    keys = list(zip(file_names(cases), cases.column("reference"), strict=True))
    score = np.full(len(cases), np.nan)
    for row, (key, protocol) in enumerate(zip(keys, cases.column("protocol"), strict=True)):
        if by_protocol := given.get(key):
            # Protocols share some treated photos, so one score may serve several.
            score[row] = by_protocol.get(protocol, next(iter(by_protocol.values())))
    own = {"model": np.full(len(cases), name, object), "reason": np.full(len(cases), "", object)}
    rows = _covered_rows(cases, keys, given)
    if not rows:
        raise MorphscanError(
            f"{file}: '{name}' has no scores for both sides of any protocol in this run. Its paths must be those "
            f"of the exported manifest, or of the data set, such as '{run.column('path')[0]}'."
        )
    return Scores(score, cases.is_morph, cases.text | own)[np.array(rows)]


def _scores_by_case(theirs: Scores, names: Names, in_pairs: bool, file: Path) -> dict[_Case, dict[str, float]]:
    """Each case's score, by the protocol that its row states."""
    given: dict[_Case, dict[str, float]] = {}
    strangers = []
    columns = map(theirs.column, ("path", "protocol", "matched_to", "reference"))
    for score, path, protocol, matched_to, reference in zip(theirs.score, *columns, strict=True):
        photo = names.photo(path, protocol, matched_to)
        if photo is None:
            strangers.append(path)
            continue
        by_protocol = given.setdefault((photo, names.reference(reference) if in_pairs else ""), {})
        if not np.isclose(by_protocol.setdefault(protocol, score), score, equal_nan=True):
            raise MorphscanError(f"{file}: '{path}' has two scores. Tell them apart in a `model` or `protocol` column.")
    if given:
        report_strangers(file, strangers)
    return given


def _distinct_cases(run: Scores, in_pairs: bool) -> Scores:
    """One row for each photo under each protocol, or for each pair."""
    cases = run[run.column("reference") != ""] if in_pairs else run.without("reference")
    return cases[cases.first_rows("protocol", "path", "matched_to", "reference")]


def _covered_rows(cases: Scores, keys: list[_Case], given: Collection[_Case]) -> list[int]:
    """The rows of the protocols for each of whose sides the detector has some score."""
    covered: list[int] = []
    for rows in cases.groups("protocol").values():
        sides_given = {cases.is_morph[row] for row in rows if keys[row] in given}
        if sides_given == set(cases.is_morph[rows]):
            covered += rows.tolist()
    return covered
