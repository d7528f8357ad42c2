"""From the trials of one protocol to its part of metrics.json."""

from collections import Counter
from collections.abc import Hashable
from itertools import combinations
from typing import Any

import numpy as np

from morphscan.evaluation.attacks import Attack
from morphscan.evaluation.groups import errors_by_group
from morphscan.evaluation.resampling import (
    MEAN,
    Draws,
    Rates,
    difference_interval,
    mean_rates,
    rate_intervals,
    resample,
)
from morphscan.evaluation.trials import Trial
from morphscan.metrics.rates import curve

Metrics = dict[str, Any]

_WORST_OF = ("eer", "macer_at_review", "macer_at_morph")


def protocol_metrics(trials: dict[str, Trial], draws: int, attack: Attack | None = None) -> Metrics:
    """Measure every detector under one protocol.

    Args:
        trials: By detector. The first one's metrics stand at the top level, and the rest under `others`.
        draws: How many resamplings of people the intervals rest on; 0 gives none.
        attack: How the morphs fared against face matchers, if that is known.

    Returns:
        The protocol's part of metrics.json, whose keys the manual lists.
    """
    comparable = _by_coverage(trials)
    drawn: dict[str, Draws] = {}
    for names in comparable:
        drawn |= resample({name: trials[name] for name in names}, draws)
    measured = {name: _detector_metrics(trial, drawn[name], attack) for name, trial in trials.items()}
    first, *others = measured
    metrics = {"model": first, **measured[first], "others": {name: measured[name] for name in others}}
    metrics["differences"] = [
        _difference(one, other, measured, drawn)
        for names in comparable
        for one, other in combinations(names, 2)
        if trials[one].sides
    ]
    metrics["warnings"] = [_coverage_warning(comparable, measured)] if len(comparable) > 1 else []
    if attack:
        metrics["attack"] = {"matchers": attack.matchers, "potential": attack.potential}
        metrics["warnings"] += attack.warnings
    return metrics


def by_detector(metrics: Metrics) -> dict[str, Metrics]:
    """One protocol's metrics by detector's name, the first detector among them."""
    return {metrics["model"]: metrics, **metrics["others"]}


def _by_coverage(trials: dict[str, Trial]) -> list[list[str]]:
    """The detectors' names, grouped by the photos that they scored."""
    if len(trials) == 1:
        return [list(trials)]
    groups: dict[Hashable, list[str]] = {}
    for name, trial in trials.items():
        groups.setdefault(trial.coverage(), []).append(name)
    return list(groups.values())


def _coverage_warning(comparable: list[list[str]], measured: dict[str, Metrics]) -> str:
    groups = [f"{', '.join(names)} ({measured[names[0]]['photos']} photos)" for names in comparable]
    return f"These detectors cover different photos, so their rates cannot be compared: {' against '.join(groups)}."


def _detector_metrics(trial: Trial, draws: Draws, attack: Attack | None) -> Metrics:
    rates = {method: _rates(trial, *rows) for method, rows in trial.sides.items()}
    methods: dict[str, Metrics] = {
        method: {**rates[method], **_counts(trial, *rows)} for method, rows in trial.sides.items()
    }
    mean: Metrics = {}
    if rates:
        mean |= mean_rates(rates)
    else:  # A protocol with no morphs has false alarms only.
        mean |= {f"bscer_at_{name}": float((trial.ranked >= at).mean()) for name, at in trial.thresholds.items()}
    for method, row in {**methods, MEAN: mean}.items():
        if intervals := rate_intervals(draws, method):
            row["intervals"] = intervals
    if attack:
        _add_attack(trial, attack, methods, mean)
    _, cases = np.unique(trial.cases, return_index=True)  # One row of each.
    return {
        "methods": methods,
        "mean": mean,
        "worst": _worst_tools(rates),
        "thresholds": trial.thresholds,
        "photos": _photo_count(trial, cases),
        **({"pairs": len(cases)} if trial.has_references else {}),
        "not_assessed": _refusals(trial),
        "groups": errors_by_group(trial),
    }


def _rates(trial: Trial, genuine_rows: np.ndarray, morph_rows: np.ndarray) -> Rates:
    genuine, morphs = trial.ranked[genuine_rows], trial.ranked[morph_rows]
    rates = curve(bona_fide=genuine, morph=morphs).summary()
    for name, threshold in trial.thresholds.items():
        rates[f"bscer_at_{name}"] = float((genuine >= threshold).mean())
        rates[f"macer_at_{name}"] = float((morphs < threshold).mean())
    return rates


def _counts(trial: Trial, genuine: np.ndarray, morphs: np.ndarray) -> Metrics:
    """How many rows one tool's rates rest on, and its EER without those that were not assessed."""
    sides = {"bona_fide": genuine, "morph": morphs}
    assessed = {side: rows[~np.isnan(trial.scores.score[rows])] for side, rows in sides.items()}
    counts: Metrics = {
        "photos": {side: _photo_count(trial, rows) for side, rows in sides.items()},
        "not_assessed": {side: len(rows) - len(assessed[side]) for side, rows in sides.items()},
    }
    if trial.has_references:
        counts["pairs"] = {side: len(rows) for side, rows in sides.items()}
    if any(counts["not_assessed"].values()) and all(len(rows) for rows in assessed.values()):
        counts["eer_of_assessed"] = _rates(trial, assessed["bona_fide"], assessed["morph"])["eer"]
    return counts


def _photo_count(trial: Trial, rows: np.ndarray) -> int:
    """Pairs may share a photo; otherwise each row is one."""
    if trial.has_references and all(trial.photos[rows]):
        return len(set(trial.photos[rows]))
    return len(rows)


def _refusals(trial: Trial) -> dict[str, int]:
    """How many cases were not assessed, by reason. A photo counts once, however many of its copies were refused."""
    refused = np.isnan(trial.scores.score)
    reasons = dict(zip(trial.cases[refused], trial.scores.column("reason")[refused], strict=True))
    return dict(Counter(reason or "no_score" for reason in reasons.values()))


def _worst_tools(rates: dict[str, Rates]) -> Metrics:
    worst = {}
    for key in _WORST_OF:
        values = {method: row[key] for method, row in rates.items() if key in row}
        if values:
            method = max(values, key=values.__getitem__)
            worst[key] = {"method": method, "value": values[method]}
    return worst


def _add_attack(trial: Trial, attack: Attack, methods: dict[str, Metrics], mean: Metrics) -> None:
    """Give each tool its MMPMR, and the detector's rates on only the morphs that fooled the matcher."""
    paths = trial.scores.column("path")
    rates_on_successful = {}
    for method, (genuine, morphs) in trial.sides.items():
        if method in attack.mmpmr:
            methods[method]["mmpmr"] = attack.mmpmr[method]
        successful = morphs[[path in attack.successful for path in paths[morphs]]]
        if len(successful):
            rates_on_successful[method] = _rates(trial, genuine, successful)
            methods[method]["successful"] = rates_on_successful[method] | {"morphs": _photo_count(trial, successful)}
    if attack.mmpmr:
        mean["mmpmr"] = sum(attack.mmpmr.values()) / len(attack.mmpmr)
    if rates_on_successful:
        mean["successful"] = mean_rates(rates_on_successful)


def _difference(first: str, second: str, measured: dict[str, Metrics], drawn: dict[str, Draws]) -> Metrics:
    """The first detector's EER minus the second's, by tool and in the mean."""

    def between(ours: Metrics, theirs: Metrics, method: str) -> Metrics:
        row: Metrics = {"eer": ours["eer"] - theirs["eer"]}
        if interval := difference_interval(drawn[first], drawn[second], method):
            row["intervals"] = {"eer": interval}
        return row

    ours, theirs = measured[first], measured[second]
    return {
        "first": first,
        "second": second,
        "methods": {method: between(row, theirs["methods"][method], method) for method, row in ours["methods"].items()},
        "mean": between(ours["mean"], theirs["mean"], MEAN),
    }
