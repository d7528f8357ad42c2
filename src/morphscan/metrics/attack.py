"""How often morphs fool a face matcher. A photo matches a reference when their distance is at most a threshold."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike


def fewest_matches(distances_by_person: Iterable[ArrayLike], threshold: float) -> int:
    """How many references a morph matches, for the one of its people whom it matches least.

    Args:
        distances_by_person: For each person in the morph, its distances to that person's references.
            NaN is a comparison that failed, which is no match.
        threshold: The largest distance that is a match.
    """
    return min(int((np.asarray(distances) <= threshold).sum()) for distances in distances_by_person)


def mmpmr(matches: ArrayLike) -> float:
    """The mated morph presentation match rate: the share of morphs that match every one of their people.

    This is the MinMax form, in which one matching reference for each person is enough.

    Args:
        matches: `fewest_matches` of each morph.
    """
    return float((np.asarray(matches) >= 1).mean())


def attack_potential(matches: ArrayLike, attempts: int) -> np.ndarray:
    """The morphing attack potential matrix of ISO/IEC 20059.

    Args:
        matches: `fewest_matches` of each morph under each matcher, as morphs x matchers.
        attempts: The number of rows to give: how many references each person has.

    Returns:
        Attempts x matchers. Row r and column c, counted from 1, hold the share of morphs that match at least
        r references of each of their people, under at least c matchers.
    """
    counts = np.asarray(matches)
    matrix = np.zeros((attempts, counts.shape[1]))
    for row in range(attempts):
        matchers_fooled = (counts > row).sum(axis=1)
        matrix[row] = [(matchers_fooled > column).mean() for column in range(counts.shape[1])]
    return matrix


def match_threshold(impostors: ArrayLike, false_match_rate: float) -> float:
    """The largest threshold at which at most `false_match_rate` of the impostor distances match.

    Args:
        impostors: Distances between photos of different people; at least one.
        false_match_rate: A fraction below 1.
    """
    distances = np.sort(np.asarray(impostors, float))
    # Rounded first, since 0.29 * 100 is just under 29 in floating point.
    allowed = math.floor(round(false_match_rate * len(distances), 9))
    return float(np.nextafter(distances[min(allowed, len(distances) - 1)], -np.inf))
