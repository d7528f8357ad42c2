"""Intervals for each detector's rates, and for the differences between detectors, from one resampling of people."""

import numpy as np

from morphscan.evaluation.trials import Trial
from morphscan.metrics.intervals import interval, person_weights
from morphscan.metrics.rates import Ranking

# Stands for the mean over tools, where results go by tool.
MEAN = ""

Rates = dict[str, float]
# For each draw, the rates by tool. A tool is absent from a draw that left one of its sides empty.
Draws = list[dict[str, Rates]]


def mean_rates(by_tool: dict[str, Rates]) -> Rates:
    """Each rate's plain mean over some tools."""
    # In order of name, so that a score file's order of rows cannot change a sum's last digit.
    rows = [by_tool[tool] for tool in sorted(by_tool)]
    return {name: sum(row[name] for row in rows) / len(rows) for name in rows[0]}


def resample(trials: dict[str, Trial], draws: int) -> dict[str, Draws]:
    """The rates of detectors that scored the same photos, each under the very same `draws` of people."""
    results: dict[str, Draws] = {name: [] for name in trials}
    if not draws or not all(trial.sides for trial in trials.values()):
        return results
    rankings = {name: _rankings(trial) for name, trial in trials.items()}
    subjects = [subject for trial in trials.values() for subject in trial.subjects()]
    ends = np.cumsum([len(trial.scores) for trial in trials.values()])
    for all_weights in person_weights(subjects, draws):
        for (name, trial), weights in zip(trials.items(), np.split(all_weights, ends[:-1]), strict=True):
            results[name].append(_weighted_rates(trial, rankings[name], weights))
    return results


def rate_intervals(draws: Draws, method: str) -> dict[str, list[float]]:
    """The 95% interval of each rate, for one tool or `MEAN`; empty if no draw has it."""
    rows = [draw[method] for draw in draws if method in draw]
    return {name: interval([row[name] for row in rows]) for name in rows[0]} if rows else {}


def difference_interval(first: Draws, second: Draws, method: str) -> list[float] | None:
    """The 95% interval of the first detector's EER minus the second's; None if no draw has both."""
    differences = [
        ours[method]["eer"] - theirs[method]["eer"]
        for ours, theirs in zip(first, second, strict=True)
        if method in ours and method in theirs
    ]
    return interval(differences) if differences else None


def _rankings(trial: Trial) -> dict[str, Ranking]:
    return {
        method: Ranking(bona_fide=trial.ranked[genuine], morph=trial.ranked[morphs])
        for method, (genuine, morphs) in trial.sides.items()
    }


def _weighted_rates(trial: Trial, rankings: dict[str, Ranking], weights: np.ndarray) -> dict[str, Rates]:
    rates = {
        method: rankings[method].curve(weights[genuine], weights[morphs]).summary()
        for method, (genuine, morphs) in trial.sides.items()
        if weights[genuine].any() and weights[morphs].any()
    }
    if len(rates) == len(trial.sides):
        rates[MEAN] = mean_rates(rates)
    return rates
