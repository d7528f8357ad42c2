"""The two things that `evaluate` can be given, photos or a score file, brought to one shape."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from morphscan.datasets.layouts import is_zip
from morphscan.datasets.manifest import Entry
from morphscan.datasets.scores import Scores, has_scores, read_scores, rows_with_photos
from morphscan.display import say
from morphscan.errors import MorphscanError
from morphscan.evaluation.collecting import Collection
from morphscan.evaluation.detectors import Detector, open_detectors
from morphscan.evaluation.exported import Export
from morphscan.evaluation.match_scores import MatchScores
from morphscan.evaluation.measuring import Instruments
from morphscan.evaluation.protocols import PROTOCOLS, protocol_name
from morphscan.evaluation.scoring import case_table, detector_scores, own_match_scores
from morphscan.matching.file import MatcherFile
from morphscan.models.folder import open_folder
from morphscan.screening.model_reference import ModelReference

ReadAs = Literal["photos", "scores"]


@dataclass
class Run:
    """Everything that a report is made from.

    Attributes:
        scores: Every detector's rows.
        cases: Rows that cover every photo and pair under every protocol. Their scores mean nothing.
        thresholds: By detector, for those that have some.
        matchers: What face matchers made of the morphs.
        hashes: Of the models and the matcher that ran, by name.
        files: The photos' files, by their paths as listed; empty for a score file.
    """

    scores: Scores
    cases: Scores
    thresholds: dict[str, dict[str, float]] = field(default_factory=dict)
    matchers: list[MatchScores] = field(default_factory=list)
    hashes: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)


def is_score_file(data: Path, read_as: ReadAs | None) -> bool:
    """Whether to read `data` as scores. Raises `MorphscanError` if it could as well be a manifest of photos."""
    if read_as not in (None, "photos", "scores"):
        raise MorphscanError(f"Cannot read {data} as '{read_as}'. Choose photos or scores.")
    if read_as is not None:
        return read_as == "scores"
    if is_zip(data) or not has_scores(data):
        return False
    # Rows that name our protocols come from a report or an export, whose photos were treated already.
    if any(not _names_our_protocol(row) for row in rows_with_photos(data)):
        raise MorphscanError(
            f"{data} lists photos that exist, and has a column 'score'. Add `--read-as photos` to run detectors on "
            "the photos, or `--read-as scores` to evaluate that column."
        )
    return True


def _names_our_protocol(row: dict[str, str]) -> bool:
    return bool(row.get("protocol")) and protocol_name(row["protocol"]) in PROTOCOLS


def from_score_file(data: Path, lower_is_morph: bool) -> Run:
    """Read a score file. Raises `MorphscanError` if it is malformed, or lacks one of the classes."""
    scores = read_scores(data)
    if scores.is_morph.all() or not scores.is_morph.any():
        raise MorphscanError(f"{data} needs scores of both genuine photos and morphs.")
    protocols = scores.column("protocol").copy()
    for name, rows in scores.groups("protocol").items():
        protocols[rows] = protocol_name(name)
    scores = replace(scores, text=scores.text | {"protocol": protocols})
    if lower_is_morph:
        scores = replace(scores, score=-scores.score)
    return Run(scores, scores)


def from_photos(
    entries: list[Entry],
    models: Sequence[Detector],
    protocols: list[str],
    *,
    matcher: MatcherFile | None,
    needs_comparison: bool,
    export: Path | None,
    workers: int,
    device: str,
    time_limit: float | None,
) -> Run:
    """Run detectors on photos.

    Args:
        entries: Labelled photos, perhaps with references.
        models: The detectors.
        protocols: Their names.
        matcher: Compares photos with their references.
        needs_comparison: Whether it is an error for a model to have references and no matcher.
        export: An empty folder for the treated photos.
        workers: How many processes measure.
        device: Where the models run.
        time_limit: Seconds that a file may take for each treatment and model, or None for no limit.

    Raises:
        MorphscanError: A detector or the matcher cannot run.
    """
    detectors = open_detectors(models, device, matcher)
    classes = {entry.is_morph for entry in entries}
    pairs_of_each_class = {entry.is_morph for entry in entries if entry.reference} == classes
    if pairs_of_each_class and (matcher or needs_comparison):
        for model in detectors.models.values():
            model.require_comparison()
    # With only functions to measure, the default model still finds the faces to treat.
    first = next(iter(detectors.models.values()), None) or ModelReference(open_folder("default"), device, matcher)
    instruments = Instruments(first, detectors.models, keeps_pictures=bool(detectors.functions or export))
    collection = Collection(instruments, detectors.functions, Export(export) if export else None, workers, time_limit)
    collection.collect(entries, protocols)
    cases = case_table(collection.rows)
    scores, thresholds = detector_scores(collection, cases, detectors, bool(matcher) and pairs_of_each_class)
    hashes = {name: model.folder.hash for name, model in detectors.models.items()}
    run = Run(scores, cases, thresholds, hashes=hashes, files={entry.name: entry.path for entry in entries})
    if matcher:
        run.matchers.append(own_match_scores(collection, cases, entries, matcher.name))
        run.hashes[f"matcher {matcher.name}"] = matcher.hash
    if collection.export:
        written = collection.export.finish(cases)
        say(f"Exported {written} of {len(cases)} rows to {export}, listed in manifest.csv. The folder holds faces.")
    return run
