"""What face matchers made of the photos: our own matcher's distances, or another's from a file."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from morphscan.datasets.manifest import listed_path
from morphscan.datasets.scores import NumberReader, Scores
from morphscan.datasets.tables import Table
from morphscan.errors import MorphscanError
from morphscan.evaluation.exported import Names, file_name, file_names, report_strangers
from morphscan.evaluation.protocols import ORIGINAL


@dataclass
class MatchScores:
    """One matcher's comparisons. Similarities are held negated, so that low always means alike.

    Attributes:
        name: The matcher's.
        distances: By a treated photo's `file_name`, then by reference. NaN is a comparison that failed.
        impostors: Distances between untreated genuine photos and other people's references.
        owners: Whose each reference is, where that is known.
        threshold: The largest distance that is a match, if the matcher's file states it.
        is_similarity: Whether the user's figures were similarities.
    """

    name: str
    distances: dict[str, dict[str, float]] = field(default_factory=dict)
    impostors: list[float] = field(default_factory=list)
    owners: dict[str, str] = field(default_factory=dict)
    threshold: float | None = None
    is_similarity: bool = False


def reference_owners(run: Scores) -> dict[str, str]:
    """Whose each reference is: its `reference_subject`, or the person of a genuine row that lists it or is it."""
    inferred, stated = {}, {}
    columns = map(run.column, ("path", "subject", "reference", "reference_subject"))
    for is_morph, path, subject, reference, owner in zip(run.is_morph, *columns, strict=True):
        if not is_morph:
            inferred[path] = inferred[reference] = subject or path
        if owner:
            stated[reference] = owner
    return {reference: owner for reference, owner in (inferred | stated).items() if reference}


def open_match_scores(file: Path) -> tuple[Table, str]:
    """A matcher's table, and whether it holds `distance` or `similarity`. Raises `MorphscanError` for a bad header."""
    table = Table(file, ("path",))
    measures = [name for name in ("distance", "similarity") if name in table.columns]
    if len(measures) != 1 or "reference" not in table.columns:
        raise MorphscanError(f"{file}: it needs columns 'path', 'reference', and either 'distance' or 'similarity'.")
    return table, measures[0]


def read_match_scores(file: Path, run: Scores) -> list[MatchScores]:
    """Read the comparisons that other matchers made of a run's photos.

    Args:
        file: A table with `path`, `reference`, and `distance` or `similarity`. It may have `matcher`, `threshold`,
            `protocol` and `reference_subject`.
        run: The rows whose photos it speaks of.

    Raises:
        MorphscanError: The file is malformed, contradicts itself, or names none of the run's morphs.
    """
    table, measure = open_match_scores(file)
    is_similarity = measure == "similarity"
    sign = -1 if is_similarity else 1
    values, thresholds = NumberReader(table, measure), NumberReader(table, "threshold")
    names, owners = Names(run), reference_owners(run)
    matchers: dict[str, MatchScores] = {}
    strangers = []
    for line, row in table:
        if not row["path"] or not row["reference"]:
            raise table.error(line, "it needs a path and a reference")
        name = row.get("matcher") or file.stem
        matcher = matchers.setdefault(name, MatchScores(name, owners=owners, is_similarity=is_similarity))
        distance = sign * values.read(line, row[measure])
        threshold = sign * thresholds.read(line, row.get("threshold", ""))
        if not math.isnan(threshold):
            if matcher.threshold not in (None, threshold):
                raise table.error(line, f"an earlier row gives '{name}' another threshold")
            matcher.threshold = threshold
        reference = names.reference(listed_path(row["reference"]))
        if row.get("reference_subject"):
            owners[reference] = row["reference_subject"]
        if photo := names.photo(listed_path(row["path"]), row.get("protocol", "")):
            earlier = matcher.distances.setdefault(photo, {}).setdefault(reference, distance)
            if not math.isnan(earlier) and not math.isclose(earlier, distance, rel_tol=1e-5):
                raise table.error(line, "an earlier row gives this pair another value")
        else:
            strangers.append(row["path"])
    morphs = set(file_names(run[run.is_morph]))
    if not matchers or any(morphs.isdisjoint(matcher.distances) for matcher in matchers.values()):
        raise MorphscanError(
            f"{file}: a matcher has no score for any morph in this run. Its paths must be those of the exported "
            f"manifest, or of the data set, such as '{run.column('path')[-1]}'."
        )
    report_strangers(file, strangers)
    for matcher in matchers.values():
        matcher.impostors = _impostors(matcher, run[~run.is_morph])
    return list(matchers.values())


def _impostors(matcher: MatchScores, genuine: Scores) -> list[float]:
    """Its distances between untreated genuine photos and references that are known to be other people's."""
    people = dict(zip(genuine.column("path"), genuine.column("subject"), strict=True))
    impostors = []
    for path, subject in people.items():
        person = subject or path
        for reference, distance in matcher.distances.get(file_name(ORIGINAL, path), {}).items():
            if matcher.owners.get(reference, person) != person and not math.isnan(distance):
                impostors.append(distance)
    return impostors
