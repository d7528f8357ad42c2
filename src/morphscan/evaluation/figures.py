"""From one model's scores under one protocol to its figures."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from morphscan.datasets.scores import Scores
from morphscan.metrics.intervals import interval, person_weights
from morphscan.metrics.rates import Curve, Ranking, curve

Figures = dict[str, Any]

_NOT_GROUPS = {"model", "protocol", "path", "method", "matched_to", "reason", "subject"}
_MOST_GROUPS = 50


@dataclass(frozen=True)
class Trial:
    """One model under one protocol. `thresholds` is empty for a detector that has none."""

    scores: Scores
    thresholds: dict[str, float]

    @property
    def ranked(self) -> np.ndarray:
        """A photo that was not assessed is an error at every threshold, so refusing photos cannot flatter."""
        return np.where(np.isnan(self.scores.score), np.where(self.scores.is_morph, -np.inf, np.inf), self.scores.score)

    def sides(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """For each morph tool, the row numbers of its genuine photos and of its morphs."""
        matched = self.scores.groups("matched_to")
        none = np.array([], int)
        shared = matched.get("", none)
        shared = shared[~self.scores.is_morph[shared]]
        return {
            method: (np.concatenate([shared, matched.get(method, none)]), rows)
            for method, rows in self.scores.groups("method").items()
            if method
        }

    def curves(self) -> dict[str, Curve]:
        ranked = self.ranked
        return {method: curve(bona_fide=ranked[g], morph=ranked[m]) for method, (g, m) in self.sides().items()}


def figures_of(trial: Trial, draws: int) -> Figures:
    ranked, assessed = trial.ranked, ~np.isnan(trial.scores.score)
    sides = trial.sides()
    rankings = {method: Ranking(bona_fide=ranked[g], morph=ranked[m]) for method, (g, m) in sides.items()}
    rates = {}
    for method, (genuine, morphs) in sides.items():
        rates[method] = rankings[method].curve().summary() | _at_thresholds(trial, ranked[genuine], ranked[morphs])
    mean: Figures = _mean(list(rates.values())) if rates else _at_thresholds(trial, ranked, None)
    methods: dict[str, Figures] = {}
    for method, (genuine, morphs) in sides.items():
        counts = {"bona_fide": len(genuine), "morph": len(morphs)}
        missing = {"bona_fide": int((~assessed[genuine]).sum()), "morph": int((~assessed[morphs]).sum())}
        methods[method] = {**rates[method], "photos": counts, "not_assessed": missing}
        kept, kept_morphs = genuine[assessed[genuine]], morphs[assessed[morphs]]
        if any(missing.values()) and kept.size and kept_morphs.size:
            methods[method]["eer_of_assessed"] = curve(bona_fide=ranked[kept], morph=ranked[kept_morphs]).eer
    for method, intervals in _intervals(trial, sides, rankings, draws).items():
        (methods[method] if method else mean)["intervals"] = intervals
    return {
        "methods": methods,
        "mean": mean,
        "thresholds": trial.thresholds,
        "photos": len(ranked),
        "not_assessed": dict(Counter(reason or "no_score" for reason in trial.scores.column("reason")[~assessed])),
        "groups": _by_group(trial),
    }


def _at_thresholds(trial: Trial, genuine: np.ndarray, morphs: np.ndarray | None) -> dict[str, float]:
    rates = {}
    for name, threshold in trial.thresholds.items():
        rates[f"bscer_at_{name}"] = float((genuine >= threshold).mean())
        if morphs is not None:
            rates[f"macer_at_{name}"] = float((morphs < threshold).mean())
    return rates


def _mean(rows: list[dict[str, float]]) -> dict[str, float]:
    return {name: sum(row[name] for row in rows) / len(rows) for name in rows[0]}


def _intervals(
    trial: Trial, sides: dict[str, tuple[np.ndarray, np.ndarray]], rankings: dict[str, Ranking], draws: int
) -> dict[str, dict[str, list[float]]]:
    """By tool, with the mean over tools under the empty name."""
    if not draws or not sides:
        return {}
    named = zip(trial.scores.column("subject"), trial.scores.column("path"), strict=True)
    subjects = [subject or f"/{path.replace('+', '/') or row}" for row, (subject, path) in enumerate(named)]
    samples = defaultdict(list)
    for weights in person_weights(subjects, draws):
        drawn = {
            method: rankings[method].curve(weights[genuine], weights[morphs]).summary()
            for method, (genuine, morphs) in sides.items()
            if weights[genuine].any() and weights[morphs].any()
        }
        if len(drawn) == len(sides):
            drawn[""] = _mean(list(drawn.values()))
        for method, summary in drawn.items():
            samples[method].append(summary)
    return {
        method: {name: interval([row[name] for row in rows]) for name in rows[0]} for method, rows in samples.items()
    }


def _by_group(trial: Trial) -> Figures:
    """Errors by each column's values: at the `morph` threshold or, with none, at 5% false alarms."""
    scores, ranked = trial.scores, trial.ranked
    threshold = trial.thresholds.get("morph")
    if threshold is None:
        threshold = np.nextafter(np.quantile(ranked[~scores.is_morph], 0.95, method="inverted_cdf"), np.inf)
    wrong = (ranked >= threshold) != scores.is_morph
    columns = [name for name in scores.text if name not in _NOT_GROUPS and len(set(scores.text[name])) <= _MOST_GROUPS]
    return {
        column: {
            value: _errors(wrong[rows], scores.is_morph[rows])
            for value, rows in sorted(scores.groups(column, any_case=True).items())
        }
        for column in columns
    }


def _errors(wrong: np.ndarray, is_morph: np.ndarray) -> dict[str, int]:
    return {
        "bona_fide": int((~is_morph).sum()),
        "flagged": int((wrong & ~is_morph).sum()),
        "morph": int(is_morph.sum()),
        "missed": int((wrong & is_morph).sum()),
    }
