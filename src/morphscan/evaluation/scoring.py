"""From a run's measurements to each detector's scores, and to the matcher's."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from morphscan.datasets.manifest import Entry, distinct_photos
from morphscan.datasets.scores import Scores
from morphscan.errors import NotAssessed
from morphscan.evaluation import blur_meter
from morphscan.evaluation.collecting import Collection, Row
from morphscan.evaluation.detectors import DISTANCE_ALONE, PHOTO_ALONE, Detectors
from morphscan.evaluation.exported import REFERENCE, file_name
from morphscan.evaluation.functions import Outcome
from morphscan.evaluation.match_scores import MatchScores, reference_owners
from morphscan.evaluation.measuring import finder_of
from morphscan.evaluation.protocols import ORIGINAL, treatment_of
from morphscan.evaluation.trials import ORIGINAL_PATH
from morphscan.matching.matchers import distance
from morphscan.models.calibrated import Thresholds
from morphscan.screening.measure import FaceDescription, Measurements, with_reference
from morphscan.screening.scoring import score

# A manifest's own columns of these names get `manifest_` before them.
_OWN_COLUMNS = ("model", "protocol", "matched_to", "reason", "score", ORIGINAL_PATH)
# Impostor pairs grow with the square of the people. Four million measure a rate of 0.01% well.
_MOST_IMPOSTORS_A_SIDE = 2000


def case_table(rows: list[Row]) -> Scores:
    """The rows' labels and columns, with no detector and no scores yet."""
    text = {
        "protocol": [row.protocol for row in rows],
        "path": [row.entry.name for row in rows],
        "method": [row.entry.method for row in rows],
        "matched_to": [row.matched_to for row in rows],
    }
    for column in dict.fromkeys(column for row in rows for column in row.entry.columns):
        name = f"manifest_{column}" if column in _OWN_COLUMNS else column
        text[name] = [row.entry.columns.get(column, "") for row in rows]
    return Scores.of([math.nan] * len(rows), [row.entry.is_morph for row in rows], text)


def detector_scores(
    run: Collection, cases: Scores, detectors: Detectors, compares: bool
) -> tuple[Scores, dict[str, dict[str, float]]]:
    """Score every row with every detector.

    Args:
        run: The measurements.
        cases: `case_table` of its rows.
        detectors: The user's. The blur meter is added.
        compares: Whether to score pairs too. Detectors of one photo still get each photo once.

    Returns:
        The scores, and by name the thresholds of the detectors that have some.
    """
    photo_rows = cases.first_rows("protocol", "path", "matched_to")
    pair_rows = np.flatnonzero([row.entry.reference is not None for row in run.rows])
    # A detector of one photo has no use for the references' column.
    photos = cases[photo_rows].without(REFERENCE)
    pairs = cases[pair_rows]

    def alone(name: str, outcome_of: Callable[[Row], Outcome]) -> Scores:
        return _scored(photos, name, [outcome_of(run.rows[number]) for number in photo_rows])

    def paired(name: str, outcome_of: Callable[[Row], Outcome]) -> Scores:
        return _scored(pairs, name, [outcome_of(run.rows[number]) for number in pair_rows])

    parts = []
    thresholds = {}
    for name in detectors.names:
        if name in detectors.functions:
            parts.append(alone(name, partial(_function_score, run, name)))
            continue
        model, single_name = detectors.models[name], name
        if compares:
            parts.append(paired(name, partial(_pair_score, run, name)))
            thresholds[name] = _bands(model.require_comparison()[1].thresholds)
            single_name = PHOTO_ALONE.format(name)
        parts.append(alone(single_name, partial(_photo_score, run, name)))
        thresholds[single_name] = _bands(model.folder.card.thresholds)
    if compares:
        parts.append(paired(DISTANCE_ALONE, partial(_distance, run)))
    parts.append(alone(blur_meter.NAME, lambda row: run.photo(row).blur))
    return Scores.stacked(parts), thresholds


def own_match_scores(run: Collection, cases: Scores, entries: list[Entry], name: str) -> MatchScores:
    """The distances that the run's own matcher, called `name`, found for its morphs and for impostor pairs."""
    matcher = MatchScores(name, owners=reference_owners(cases))
    finder = finder_of(run.instruments.first)
    for row in run.rows:
        if not (row.entry.is_morph and row.entry.reference):
            continue
        photo, reference = run.photo(row).faces[finder], run.references[row.entry.reference][finder]
        # An unfit reference says nothing of the morph, whereas a morph with no face to find has failed.
        if isinstance(reference, str):
            continue
        found = math.nan if isinstance(photo, str) else distance(photo.embedding, reference.embedding)
        morph = file_name(treatment_of(row.protocol, is_morph=True), row.entry.name)
        matcher.distances.setdefault(morph, {})[row.entry.columns[REFERENCE]] = found
    genuine = distinct_photos([entry for entry in entries if not entry.is_morph])
    photos = [(entry.subject, run.files[entry.path].treated[ORIGINAL].faces[finder]) for entry in genuine]
    files = {entry.columns[REFERENCE]: entry.reference for entry in entries if entry.reference}
    references = [(matcher.owners[key], run.references[files[key]][finder]) for key in files if key in matcher.owners]
    matcher.impostors = _impostor_distances(photos, references)
    return matcher


def _bands(thresholds: Thresholds) -> dict[str, float]:
    return {"review": thresholds.review.score, "morph": thresholds.morph.score}


def _scored(cases: Scores, name: str, outcomes: list[Outcome]) -> Scores:
    """`cases` as the rows of the detector `name`, which gave each of them a score, or a reason for none."""
    values = [math.nan if isinstance(outcome, str) else outcome for outcome in outcomes]
    reasons = [outcome if isinstance(outcome, str) else "" for outcome in outcomes]
    text = {"model": np.full(len(cases), name, object), **cases.text, "reason": np.array(reasons, object)}
    return Scores(np.array(values, float), cases.is_morph, text)


def _function_score(run: Collection, name: str, row: Row) -> Outcome:
    return run.function_scores[name, row.entry.path, row.treatment]


def _photo_score(run: Collection, name: str, row: Row) -> Outcome:
    return _score(run, name, run.photo(row).measurements[name])


def _pair_score(run: Collection, name: str, row: Row) -> Outcome:
    finder = finder_of(run.instruments.models[name])
    return _score(run, name, _compared(run, row, finder, run.photo(row).measurements[name]))


def _score(run: Collection, name: str, measurements: Measurements | str) -> Outcome:
    if isinstance(measurements, str):
        return measurements
    return score(measurements, run.instruments.models[name].folder.card).score


def _distance(run: Collection, row: Row) -> Outcome:
    compared = _compared(run, row, finder_of(run.instruments.first), Measurements({}))
    if isinstance(compared, str):
        return compared
    assert compared.distance is not None
    return compared.distance


def _compared(run: Collection, row: Row, finder: str, alone: Measurements | str) -> Measurements | str:
    """A photo's measurements with its distance from the row's reference, or the first reason why there are none."""
    assert row.entry.reference is not None
    photo, reference = run.photo(row).faces[finder], run.references[row.entry.reference][finder]
    if isinstance(alone, str):
        return alone
    if isinstance(photo, str):
        return photo
    if isinstance(reference, str):
        return reference
    try:
        return with_reference(alone, photo, reference)
    except NotAssessed:
        return "reference_is_a_copy"


def _impostor_distances(
    photos: list[tuple[str, FaceDescription | str]], references: list[tuple[str, FaceDescription | str]]
) -> list[float]:
    """Each side lists a person and a face. Every photo meets every other person's reference."""
    people, embeddings = [], []
    for side in (photos, references):
        found = [(person, face.embedding) for person, face in side if isinstance(face, FaceDescription)]
        if not found:
            return []
        step = math.ceil(len(found) / _MOST_IMPOSTORS_A_SIDE)
        found = found[::step]
        people.append(np.array([person for person, _ in found]))
        embeddings.append(np.array([embedding for _, embedding in found]))
    are_two_people = people[0][:, None] != people[1]  # Photos x references, as the distances are.
    return cdist(*embeddings)[are_two_people].tolist()
