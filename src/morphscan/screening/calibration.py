"""Thresholds from genuine photos alone."""

import os
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from morphscan.datasets.layouts import read_genuine
from morphscan.display import progress_bar
from morphscan.errors import MorphscanError, NotAssessed
from morphscan.metrics.bound import bounded_threshold, photos_needed
from morphscan.models.calibrated import Threshold, Thresholds
from morphscan.models.folder import ModelName, open_folder, require_vacant, write_folder
from morphscan.photos.decode import decode
from morphscan.screening.repeats import fingerprint, first_copies
from morphscan.screening.screener import CRASHED, Ticket
from morphscan.workers import map_in_order

_LISTED = 10


@dataclass(frozen=True)
class Calibration:
    """`highest` holds the top-scoring photos' paths and scores: look at them, in case one is a morph."""

    model: Path
    thresholds: Thresholds
    repeats: int
    not_assessed: dict[str, int]
    highest: list[tuple[str, float]]


def calibrate(
    genuine: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    false_alarms: float = 0.01,
    model: ModelName = "default",
    split: str | None = None,
    workers: int = 1,
    device: str = "cpu",
) -> Calibration:
    """Write a copy of `model` that flags at most `false_alarms` of photos like `genuine`, with 95% confidence."""
    if not 0 < false_alarms < 0.5:
        raise MorphscanError("The false-alarm rate is a fraction between 0 and 0.5: write 0.01 for 1%.")
    output, folder = Path(output), open_folder(model)
    require_vacant(output)
    paths = [entry.path for entry in read_genuine(Path(genuine), split)]
    _require_enough(len(paths), false_alarms, "")
    outcomes = map_in_order(partial(_measure, Ticket(folder, device)), paths, workers, lambda _: CRASHED)
    measured: list[tuple[str, float, np.ndarray]] = []
    refused: Counter[str] = Counter()
    with progress_bar() as bar:
        for path, outcome in zip(paths, bar.track(outcomes, len(paths), description="Scoring"), strict=True):
            if isinstance(outcome, NotAssessed):
                refused[outcome.reason] += 1
            else:
                measured.append((path, *outcome))
    firsts = first_copies(np.array([vector for _, _, vector in measured])) if measured else []
    repeats = len(measured) - len(firsts)
    _require_enough(
        len(firsts), false_alarms, f" ({repeats} more were repeats, and {refused.total()} were not assessed)"
    )
    thresholds = fit_thresholds(np.array([measured[i][1] for i in firsts]), false_alarms)
    card = folder.card.model_copy(update={"name": output.resolve().name, "thresholds": thresholds})
    write_folder(card, folder.path, output)
    highest = sorted((measured[i][:2] for i in firsts), key=lambda pair: -pair[1])[:_LISTED]
    return Calibration(output, thresholds, repeats, dict(refused), highest)


def fit_thresholds(scores: np.ndarray, false_alarms: float) -> Thresholds:
    """`review` allows five times the false alarms of `morph`, up to halfway from there to all photos."""

    def threshold(rate: float) -> Threshold:
        score = bounded_threshold(scores, rate)
        return Threshold(score=score, false_alarms=rate, flagged=int((scores >= score).sum()), photos=len(scores))

    review = round(min(5 * false_alarms, (1 + false_alarms) / 2), 12)
    return Thresholds(review=threshold(review), morph=threshold(false_alarms))


def _measure(ticket: Ticket, path: str) -> tuple[float, np.ndarray] | NotAssessed:
    try:
        portrait = ticket.screener.locator(decode(path))
        score = ticket.screener.assess(portrait).score
    except NotAssessed as refusal:
        return refusal
    assert score is not None
    return score, fingerprint(portrait)


def _require_enough(count: int, false_alarms: float, remark: str) -> None:
    if count < (needed := photos_needed(false_alarms)):
        raise MorphscanError(
            f"A false-alarm rate of {100 * false_alarms:g}% needs at least {needed} different genuine photos, "
            f"and there are {count}{remark}. Add photos, or allow more false alarms."
        )
