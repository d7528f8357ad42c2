"""`evaluate`: from a data set or a score file to a report."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from morphscan.datasets.layouts import read_photos, select_split
from morphscan.datasets.manifest import Entry
from morphscan.datasets.scores import Scores
from morphscan.display import say
from morphscan.errors import MorphscanError
from morphscan.evaluation.attacks import MatchRule, measure_attack
from morphscan.evaluation.detectors import Detector
from morphscan.evaluation.joining import check_joinable, joined_scores
from morphscan.evaluation.match_scores import open_match_scores, read_match_scores
from morphscan.evaluation.metrics import Metrics, protocol_metrics
from morphscan.evaluation.names import unused_name
from morphscan.evaluation.output import require_ours, write_output
from morphscan.evaluation.protocols import choose_protocols
from morphscan.evaluation.report import build_report, worst_errors
from morphscan.evaluation.sources import ReadAs, Run, from_photos, from_score_file, is_score_file
from morphscan.evaluation.trials import split_into_trials
from morphscan.matching.file import NO_MATCHER, MatcherFile, find_matcher
from morphscan.models.folder import require_vacant
from morphscan.workers import TIME_LIMIT, require_positive

# Resamplings for an interval. Each of its ends then rests on a dozen of them.
DRAWS = 500

File = str | os.PathLike[str]


def evaluate(
    data: File,
    output: File,
    *,
    models: Detector | Sequence[Detector] = (),
    protocols: str | Iterable[str] | None = None,
    split: str | None = None,
    draws: int = DRAWS,
    gallery: int = 0,
    lower_is_morph: bool = False,
    workers: int = 1,
    device: str = "cpu",
    time_limit: float | None = TIME_LIMIT,
    read_as: ReadAs | None = None,
    export: File | None = None,
    scores: File | Sequence[File] = (),
    matcher: File | None = None,
    match_scores: File | Sequence[File] = (),
    match_distance: float | None = None,
    false_match_rate: float | None = None,
) -> dict[str, Metrics]:
    """Measure detectors' error rates, and write report.html, metrics.json, scores.csv, plots/ and tables/.

    Args:
        data: A manifest, a folder in a known layout, or a CSV file of scores.
        output: The folder to write. An earlier report there is replaced.
        models: The detectors: shipped models' names, model folders, or functions from an upright PIL image to a
            score (also as `module:function`). With none, the default model.
        protocols: Names, or `all`. With none, `published` and `matched`.
        split: Use only this split of a manifest.
        draws: How many resamplings of people the intervals rest on; 0 skips them.
        gallery: Show this many of the worst errors of each class. The report then holds faces.
        lower_is_morph: Negate the scores in `scores` or, with none, those in `data`.
        workers: How many processes measure photos.
        device: Where the models run.
        time_limit: Seconds that a file may take for each treatment and model. A slower one is not assessed, as
            `too_slow`. None means no limit.
        read_as: `photos` or `scores`, for a table that could be either.
        export: A new folder for the treated photos and their manifest.
        scores: Other detectors' score files, to join the report.
        matcher: The face matcher's file, for data with references. With None, the one in `MORPHSCAN_MATCHER`.
        match_scores: Other matchers' score files.
        match_distance: The largest distance at which the first matcher accepts a morph.
        false_match_rate: Or set that threshold at this rate on the data's impostor pairs. With neither, 0.001.

    Returns:
        What metrics.json holds.

    Raises:
        MorphscanError: An input or an option is unfit, or a file that is not ours would be overwritten.
            A photo that cannot be assessed is counted, and is no error.
    """
    data, output = Path(data), Path(output)
    detectors = _listed(models)
    score_files = [Path(file) for file in _listed(scores)]
    match_files = [Path(file) for file in _listed(match_scores)]
    rule = MatchRule(match_distance, false_match_rate)
    # A mistake in these should not wait for the photos to be measured.
    require_positive(workers, time_limit)
    require_ours(output, [data, *score_files, *match_files])
    for file in score_files:
        check_joinable(file)
    for file in match_files:
        open_match_scores(file)
    if is_score_file(data, read_as):
        if detectors or protocols or gallery or split or export:
            raise MorphscanError(
                f"{data} holds scores already. Models, protocols, a split, a gallery and an export need photos."
            )
        if rule.is_given and not match_files:
            raise MorphscanError(f"{data} holds scores, not photos, so a match threshold needs --match-scores.")
        run = from_score_file(data, lower_is_morph and not score_files)
    else:
        if lower_is_morph and not score_files:
            raise MorphscanError("--lower-is-morph is for score files. A model's direction is fixed in its card.")
        chosen = choose_protocols(protocols or "published,matched")
        entries = select_split(read_photos(data, labelled=True), split, data)
        if all(entry.is_morph for entry in entries):
            raise MorphscanError(f"{data} has no genuine photos. Error rates need some.")
        matcher_file = _matcher_for(data, entries, matcher, is_needed=rule.is_given and not match_files)
        if export:
            _require_export_folder(Path(export), output)
        output.mkdir(parents=True, exist_ok=True)
        run = from_photos(
            entries,
            detectors or ["default"],
            chosen,
            matcher=matcher_file,
            needs_comparison=not match_files,
            export=Path(export) if export else None,
            workers=workers,
            device=device,
            time_limit=time_limit,
        )
    _join(run, score_files, match_files, lower_is_morph)
    return _report(run, data, output, rule, draws, gallery)


def _matcher_for(data: Path, entries: list[Entry], matcher: File | None, is_needed: bool) -> MatcherFile | None:
    """The matcher to run, if the data has references and there is one."""
    if any(entry.reference for entry in entries):
        file = find_matcher(matcher)
        if is_needed and file is None:
            raise MorphscanError(NO_MATCHER)
        return file
    if is_needed:
        raise MorphscanError(f"{data} needs a column 'reference', for matching.")
    if matcher:
        say(f"{data} has no references, so the matcher is not used.")
    return None


def _listed(items: Any) -> list[Any]:
    """One name, path or function may stand for a list of one."""
    if isinstance(items, str | os.PathLike) or not isinstance(items, Iterable) or callable(items):
        return [items]
    return list(items)


def _require_export_folder(export: Path, output: Path) -> None:
    if export.resolve() == output.resolve():
        raise MorphscanError("Give --export a folder of its own: it holds faces, and a report is made to be shared.")
    try:
        require_vacant(export)
    except MorphscanError:
        raise MorphscanError(f"{export} already exists and is not empty. Choose another --export.") from None


def _join(run: Run, score_files: list[Path], match_files: list[Path], lower_is_morph: bool) -> None:
    for file in score_files:
        theirs = joined_scores(file, run.cases, set(run.scores.column("model")), lower_is_morph)
        run.scores = Scores.stacked([run.scores, theirs])
    for file in match_files:
        for matcher in read_match_scores(file, run.cases):
            matcher.name = unused_name(matcher.name, [other.name for other in run.matchers])
            run.matchers.append(matcher)


def _report(run: Run, data: Path, output: Path, rule: MatchRule, draws: int, gallery: int) -> dict[str, Metrics]:
    trials = split_into_trials(run.scores, run.thresholds, data)
    attacks = {}
    if run.matchers:
        for protocol, rows in run.cases.groups("protocol").items():
            attacks[protocol] = measure_attack(run.cases[rows], run.matchers, rule)
    metrics = {protocol: protocol_metrics(under, draws, attacks.get(protocol)) for protocol, under in trials.items()}
    first_trial = next(trial for under in trials.values() for trial in under.values())
    pictures = worst_errors(first_trial, run.files, gallery) if gallery else []
    # These two names say nothing of the data set, but their folder's does.
    name = data.resolve().parent.name if data.name in ("manifest.csv", "pairs.csv") else data.resolve().name
    write_output(output, metrics, run.scores, build_report(name, trials, metrics, run, pictures))
    return metrics
