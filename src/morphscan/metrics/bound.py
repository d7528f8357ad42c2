"""A threshold whose false-alarm rate holds on future photos, whatever the scores' distribution."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr

CONFIDENCE = 0.95


def photos_needed(false_alarms: float) -> int:
    return math.ceil(math.log(1 - CONFIDENCE) / math.log1p(-false_alarms) - 1e-9)


def lowest_rate(photos: int) -> float:
    """The lowest false-alarm rate that this many photos can vouch for."""
    return 1 - (1 - CONFIDENCE) ** (1 / photos)


def bounded_threshold(bona_fide: ArrayLike, false_alarms: float) -> float:
    """Just above the (k+1)th highest score, for the largest k with P(Binomial(n, rate) <= k) <= 5%.

    The true rate there exceeds `false_alarms` only if at most k of n draws fell in the top
    `false_alarms` of the distribution, which is that binomial event.
    """
    scores = np.sort(np.asarray(bona_fide, float))
    count = len(scores)
    if count < photos_needed(false_alarms):
        raise ValueError(f"{photos_needed(false_alarms)} scores are needed")
    allowed = int(np.sum(bdtr(np.arange(1, count), count, false_alarms) <= 1 - CONFIDENCE))
    return float(np.nextafter(scores[count - 1 - allowed], np.inf))
