"""Do these morphs attack anything? A morph succeeds when a face matcher accepts it as each of its people."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from morphscan.datasets.scores import Scores
from morphscan.errors import MorphscanError
from morphscan.evaluation.exported import file_names
from morphscan.evaluation.match_scores import MatchScores
from morphscan.metrics.attack import attack_potential, fewest_matches, match_threshold, mmpmr
from morphscan.metrics.intervals import people_in

# The rate at which morphing studies usually report, since border gates are set to it.
FALSE_MATCH_RATE = 0.001

# One morph's distances to the references of each of its people.
_Distances = list[list[float]]


class _Outcome(NamedTuple):
    """How one morph fared under one matcher: the fewest `matches`, and `references`, that any of its people has."""

    matches: int
    references: int


# By the morph's row.
_Outcomes = dict[int, _Outcome]


@dataclass
class Attack:
    """How one protocol's morphs fared.

    Attributes:
        matchers: For each matcher, its threshold and its MMPMR by tool, as metrics.json holds them.
        potential: The attack potential matrix by tool, where there are several references or matchers.
        mmpmr: The first matcher's, by tool.
        successful: The paths of the morphs that fooled the first matcher.
        warnings: What a reader must know of these figures.
    """

    matchers: dict[str, dict[str, Any]] = field(default_factory=dict)
    potential: dict[str, list[list[float]]] = field(default_factory=dict)
    mmpmr: dict[str, float] = field(default_factory=dict)
    successful: set[str] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class MatchRule:
    """How the user wants matchers' thresholds set. With neither value, `FALSE_MATCH_RATE` holds.

    Raises:
        MorphscanError: Both are given, or one is out of range.
    """

    distance: float | None = None
    false_match_rate: float | None = None

    def __post_init__(self) -> None:
        if self.distance is not None and self.false_match_rate is not None:
            raise MorphscanError("Give --match-distance or --false-match-rate, not both.")
        if self.distance is not None and not 0 <= self.distance < math.inf:
            raise MorphscanError("--match-distance must be a number of at least 0, such as 0.55.")
        if self.false_match_rate is not None and not 0 < self.false_match_rate < 1:
            raise MorphscanError("--false-match-rate must be a fraction between 0 and 1: write 0.001 for 0.1%.")

    @property
    def is_given(self) -> bool:
        """Whether the user set either value."""
        return self.distance is not None or self.false_match_rate is not None

    def threshold(self, matcher: MatchScores, is_first: bool) -> tuple[float | None, str | None]:
        """A matcher's threshold, or None if it can have none, and perhaps a warning.

        Each matcher has a scale of its own, so `distance` is for the first one only.
        """
        if is_first and self.distance is not None and not matcher.is_similarity:
            return self.distance, None
        if matcher.threshold is not None:
            return matcher.threshold, None
        rate, pairs = self.false_match_rate or FALSE_MATCH_RATE, len(matcher.impostors)
        if not pairs:
            return None, (
                f"{matcher.name} has no MMPMR: it has no threshold, and no impostor pairs to set one on. "
                "Give --match-distance for the first matcher's distances, or a `threshold` column in a matcher's file."
            )
        warning = None
        if pairs * rate < 1:
            warning = (
                f"{matcher.name} has {pairs} impostor pairs, too few to measure a false-match rate of "
                f"{100 * rate:g}%. Its threshold lies just short of the closest one, and may be too lax."
            )
        return match_threshold(matcher.impostors, rate), warning


def measure_attack(rows: Scores, matchers: list[MatchScores], rule: MatchRule) -> Attack | None:
    """Measure the morphs among one protocol's `rows`. Gives None if no matcher compared any of them."""
    morphs = rows[rows.is_morph]
    files = dict(zip(file_names(morphs), range(len(morphs)), strict=True))
    paths, methods, subjects = map(morphs.column, ("path", "method", "subject"))
    attack = Attack()
    outcomes: list[_Outcomes] = []  # One for each matcher that has a threshold.
    if rule.distance is not None and matchers[0].is_similarity:
        attack.warnings.append(
            f"--match-distance is not used: {matchers[0].name} gives similarities. Give its file a `threshold` column."
        )
    for matcher in matchers:
        if files.keys().isdisjoint(matcher.distances):
            continue
        threshold, warning = rule.threshold(matcher, matcher is matchers[0])
        if warning:
            attack.warnings.append(warning)
        if threshold is None:
            continue
        outcome = {}
        for file, row in files.items():
            if distances := _by_person(matcher.distances.get(file, {}), subjects[row], matcher.owners):
                outcome[row] = _Outcome(fewest_matches(distances, threshold), min(map(len, distances)))
        if len(outcome) < len(files):
            attack.warnings.append(
                f"The MMPMR of {matcher.name} leaves out {len(files) - len(outcome)} of {len(files)} morphs: each "
                "needs a reference of each of its people. A `reference_subject` column says whose a reference is."
            )
        attack.matchers[matcher.name] = _matcher_metrics(matcher, threshold, outcome, methods)
        if not outcomes:
            attack.mmpmr = attack.matchers[matcher.name]["mmpmr"]
            attack.successful = {paths[row] for row, fared in outcome.items() if fared.matches}
        outcomes.append(outcome)
    if outcomes:
        attack.potential = _potential(outcomes, methods)
    return attack if attack.matchers or attack.warnings else None


def _by_person(distances: dict[str, float], subject: str, owners: dict[str, str]) -> _Distances | None:
    """Sort one morph's distances by person. Gives None unless it has two or more people, each with a reference."""
    people = people_in(subject) if subject else []
    owned: dict[str, list[float]] = defaultdict(list)
    unowned = []
    for reference, distance in distances.items():
        if reference in owners:
            owned[owners[reference]].append(distance)
        else:
            unowned.append([distance])
    by_person = [owned[person] for person in people or list(owned) if person in owned]
    # A morph whose people are not named has at least two.
    wanted = len(people) or max(2, len(by_person))
    # As many references of unknown people as there are people left, can only be meant as one each.
    if len(by_person) + len(unowned) == wanted:
        by_person += unowned
    return by_person if wanted >= 2 and len(by_person) == wanted else None


def _rows_by_tool(rows: list[int], methods: np.ndarray) -> dict[str, list[int]]:
    by_tool = defaultdict(list)
    for row in rows:
        by_tool[methods[row]].append(row)
    return by_tool


def _matcher_metrics(matcher: MatchScores, threshold: float, outcome: _Outcomes, methods: np.ndarray) -> dict[str, Any]:
    by_tool = _rows_by_tool(list(outcome), methods)
    return {
        "measure": "similarity" if matcher.is_similarity else "distance",
        "threshold": -threshold if matcher.is_similarity else threshold,
        "impostor_pairs": len(matcher.impostors),
        "false_match_rate": float(np.mean(np.array(matcher.impostors) <= threshold)) if matcher.impostors else None,
        "mmpmr": {method: mmpmr([outcome[row].matches for row in rows]) for method, rows in by_tool.items()},
        "morphs": {method: len(rows) for method, rows in by_tool.items()},
    }


def _potential(outcomes: list[_Outcomes], methods: np.ndarray) -> dict[str, list[list[float]]]:
    """Each tool's matrix, on the morphs that every matcher compared, with as many rows as all of them can fill."""
    shared = [row for row in outcomes[0] if all(row in outcome for outcome in outcomes)]
    matrices = {}
    for method, rows in _rows_by_tool(shared, methods).items():
        matches = [[outcome[row].matches for outcome in outcomes] for row in rows]
        attempts = min(outcome[row].references for outcome in outcomes for row in rows)
        if attempts > 1 or len(outcomes) > 1:
            matrices[method] = attack_potential(matches, attempts).tolist()
    return matrices
