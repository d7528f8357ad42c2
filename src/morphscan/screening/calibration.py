"""A copy of a model with thresholds from the user's own genuine photos, or genuine pairs."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np

from morphscan.datasets.layouts import read_genuine
from morphscan.datasets.manifest import Entry
from morphscan.errors import MorphscanError
from morphscan.matching.file import NO_MATCHER, VARIABLE, MatcherFile, MatcherName, find_matcher
from morphscan.metrics.bound import lowest_rate, photos_needed
from morphscan.models.calibrated import MatcherScaling, PairCalibration, Thresholds
from morphscan.models.card import Card
from morphscan.models.folder import Folder, ModelName, open_folder, require_vacant, write_folder
from morphscan.screening.cost import Cost, estimate_cost, measure_morphs
from morphscan.screening.fusion import photo_deviations
from morphscan.screening.genuine import (
    Instruments,
    Sample,
    Selection,
    by_subject,
    select_pairs_by_subject,
    select_photos,
)
from morphscan.screening.model_reference import ModelReference
from morphscan.screening.scoring import pair_score, score
from morphscan.screening.thresholds import (
    DLIB_SAME_PERSON,
    fit_pair_scales,
    fit_same_person,
    fit_thresholds,
    impostor_distances,
)

# The highest-scoring photos that the user is asked to look at: a minute's work.
_LISTED = 10
# Above this, the `morph` band would hold most genuine photos: the user has surely written a percentage.
_HIGHEST_RATE = 0.5


@dataclass(frozen=True)
class Calibration:
    """What `calibrate` did. For pairs, the counts are of pairs.

    Attributes:
        model: The folder that was written.
        thresholds: The new thresholds.
        repeats: Photos left out as copies of earlier ones.
        not_assessed: How many were left out for each reason.
        highest: The top-scoring photos' paths and scores. Look at them, in case one is a morph.
        same_people: Photos left out because their person had been counted.
        unpaired: Rows with no reference, or people with no second photo, when pairs were calibrated.
        pairs: Whether the thresholds are those of a comparison.
        false_matches: For pairs, the share of pairs of different people that get `same_person`.
        before: The cost of the old thresholds, or None if the model had none for this matcher.
        after: The cost of the new ones.
    """

    model: Path
    thresholds: Thresholds
    repeats: int
    not_assessed: dict[str, int]
    highest: list[tuple[str, float]]
    same_people: int
    unpaired: int
    pairs: bool
    false_matches: float | None
    before: Cost | None
    after: Cost


def calibrate(
    genuine: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    false_alarms: float = 0.01,
    model: ModelName = "default",
    split: str | None = None,
    workers: int = 1,
    device: str = "cpu",
    matcher: MatcherName | None = None,
    matcher_scaling: MatcherScaling | None = None,
    pairs_by_subject: bool = False,
    morphs: int = 50,
) -> Calibration:
    """Write a copy of `model` that decides `morph` for at most `false_alarms` of photos like `genuine`.

    Pairs set the thresholds of a comparison, and keep those of a single photo. Single photos do the reverse.

    Args:
        genuine: A folder or a manifest of genuine photos. A manifest with references is one of pairs.
        output: The model folder to write. It must be absent or empty.
        false_alarms: A fraction, which holds with 95% confidence.
        model: The shipped model or model folder to copy.
        split: Use only the manifest's rows of this split.
        workers: The most processes to run.
        device: Where the networks run.
        matcher: The matcher's file, for pairs. With None, the one that `MORPHSCAN_MATCHER` names.
        matcher_scaling: How an ONNX matcher wants its pixels, unless `model` has been calibrated for it.
        pairs_by_subject: Make the pairs from the photos that share a `subject`, one pair for each person.
        morphs: How many of the photos to morph, to measure what the thresholds catch.

    Returns:
        The thresholds, what was left out, and what the old and the new thresholds cost.

    Raises:
        MorphscanError: There are too few people for this rate, a photo is labelled as a morph, or the set-up is wrong.
    """
    _require_options(false_alarms, matcher_scaling, morphs)
    output, folder = Path(output), open_folder(model)
    require_vacant(output)
    entries = read_genuine(Path(genuine), split)
    pairs = pairs_by_subject or any(entry.reference for entry in entries)
    noun = "pairs" if pairs else "photos"
    if pairs:
        instruments = _for_pairs(folder, device, matcher, matcher_scaling)
    else:
        _require_no_matcher(matcher, matcher_scaling, genuine)
        instruments = Instruments(ModelReference(folder, device))
    with instruments.pool(workers) as pool:
        # Too few people are refused before any photo is read, and again once the unfit ones are known.
        if pairs_by_subject:
            _require_subjects(entries, genuine)
            people = by_subject(entries)
            _require_enough(sum(len(photos) > 1 for photos in people), false_alarms, noun)
            selection = select_pairs_by_subject(people, instruments, pool)
        else:
            listed = {entry.subject for entry in entries if entry.reference or not pairs}
            _require_enough(len(listed), false_alarms, noun)
            selection = select_photos(entries, instruments, pool)
        samples = selection.samples
        _require_enough(len(samples), false_alarms, noun, _left_out(selection))
        file, false_matches = instruments.model.matcher, None
        if file:
            fitted, false_matches = _fit_pairs(samples, folder.card, file, instruments.scaling, false_alarms)
            thresholds, card = fitted.thresholds, folder.card.model_copy(update={"pairs": fitted})
        else:
            thresholds = fit_thresholds(_scores(samples, folder.card), false_alarms)
            card = folder.card.model_copy(update={"thresholds": thresholds})
        made = measure_morphs(samples, morphs, instruments, pool)
    write_folder(card.model_copy(update={"name": output.resolve().name}), folder.path, output)
    had_thresholds = file is None or _is_calibrated_for(folder.card, file, instruments.scaling)
    scored = zip((sample.path for sample in samples), _scores(samples, card).tolist(), strict=True)
    return Calibration(
        model=output,
        thresholds=thresholds,
        repeats=selection.repeats,
        not_assessed=dict(selection.not_assessed),
        highest=sorted(scored, key=lambda photo: -photo[1])[:_LISTED],
        same_people=selection.same_people,
        unpaired=selection.unpaired,
        pairs=pairs,
        false_matches=false_matches,
        before=estimate_cost(folder.card, selection, made, fitted=False) if had_thresholds else None,
        after=estimate_cost(card, selection, made, fitted=True),
    )


def _scores(samples: list[Sample], card: Card) -> np.ndarray:
    return np.array([score(sample.measurements, card).score for sample in samples])


def _fit_pairs(
    samples: list[Sample], card: Card, matcher: MatcherFile, scaling: MatcherScaling | None, false_alarms: float
) -> tuple[PairCalibration, float]:
    """The calibration, and the share of pairs of different people that it takes for one person."""
    deviations = np.array([photo_deviations(sample.measurements.raw, card) for sample in samples])
    distances = np.array([sample.measurements.distance for sample in samples])
    impostors = impostor_distances(
        np.array([sample.face.embedding for sample in samples if sample.face]),
        np.array([sample.reference.embedding for sample in samples if sample.reference]),
    )
    same_person = DLIB_SAME_PERSON if matcher.is_dlib else fit_same_person(distances, impostors, false_alarms)
    scales = fit_pair_scales(deviations, distances, same_person)
    scores = np.array([pair_score(*pair, scales) for pair in zip(deviations, distances, strict=True)])
    thresholds = fit_thresholds(scores, false_alarms)
    fitted = PairCalibration(**dict(scales), matcher=matcher.hash, scaling=scaling, thresholds=thresholds)
    return fitted, float(np.mean(impostors < same_person))


def _for_pairs(folder: Folder, device: str, matcher: MatcherName | None, scaling: MatcherScaling | None) -> Instruments:
    file, known = find_matcher(matcher), folder.card.pairs
    if file is None:
        raise MorphscanError(NO_MATCHER)
    if file.is_dlib and scaling:
        raise MorphscanError("--matcher-scaling is for an ONNX matcher. Leave it out for dlib's descriptor.")
    if scaling is None and known and known.matcher == file.hash:
        scaling = known.scaling
    return Instruments(ModelReference(folder, device, file), scaling)


def _is_calibrated_for(card: Card, matcher: MatcherFile, scaling: MatcherScaling | None) -> bool:
    return card.pairs is not None and (card.pairs.matcher, card.pairs.scaling) == (matcher.hash, scaling)


def _require_no_matcher(matcher: MatcherName | None, scaling: MatcherScaling | None, origin: object) -> None:
    # The command passes on the environment's matcher too, which says nothing of what the user meant.
    was_named = matcher and Path(matcher) != Path(os.environ.get(VARIABLE, ""))
    if was_named or scaling:
        raise MorphscanError(
            f"{origin} lists no references, so the matcher would not be used. "
            "Give a manifest with a column 'reference', or add --pairs-by-subject, or leave the matcher out."
        )


def _require_subjects(entries: list[Entry], origin: object) -> None:
    if any(entry.reference for entry in entries):
        raise MorphscanError(f"{origin} names its references already. Leave out --pairs-by-subject.")
    if not any(entry.columns.get("subject") for entry in entries):
        raise MorphscanError(f"{origin}: --pairs-by-subject needs a manifest with a column 'subject'.")


def _require_options(false_alarms: float, scaling: str | None, morphs: int) -> None:
    if not 0 < false_alarms < _HIGHEST_RATE:
        raise MorphscanError("The false-alarm rate is a fraction between 0 and 0.5: write 0.01 for 1%.")
    if scaling not in (None, *get_args(MatcherScaling)):
        raise MorphscanError(f"Unknown scaling '{scaling}'. Choose from {', '.join(get_args(MatcherScaling))}.")
    if morphs < 0:
        raise MorphscanError("The number of photos to morph cannot be negative.")


def _left_out(selection: Selection) -> str:
    return (
        f" ({selection.repeats} more were repeats, {selection.same_people} were of people already counted, "
        f"and {selection.not_assessed.total()} were not assessed)"
    )


def _require_enough(count: int, false_alarms: float, noun: str, remark: str = "") -> None:
    needed = photos_needed(false_alarms)
    if count >= needed:
        return
    advice = f"Add {noun}"
    # Rounded up to three decimals, so that the advice works as it is printed.
    possible = math.ceil(1000 * lowest_rate(count)) / 1000 if count else 1
    if possible < _HIGHEST_RATE:
        advice += f", or allow more false alarms: {count} can vouch for --false-alarms {possible:g}"
    raise MorphscanError(
        f"A false-alarm rate of {100 * false_alarms:g}% needs at least {needed} genuine {noun} of different people, "
        f"and there are {count}{remark}. {advice}."
    )
