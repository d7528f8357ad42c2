"""A threshold whose false-alarm rate holds on future photos, whatever the scores' distribution."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr

CONFIDENCE = 0.95
# Keeps a count that is whole on paper from being rounded up for an error in its last digit.
_ROUNDING = 1e-9


def photos_needed(false_alarms: float) -> int:
    """Return the fewest photos that can vouch for this rate: the least n with (1 - rate)^n <= 5%."""
    return math.ceil(math.log(1 - CONFIDENCE) / math.log1p(-false_alarms) - _ROUNDING)


def lowest_rate(photos: int) -> float:
    """Return the lowest false-alarm rate that this many photos can vouch for."""
    return 1 - (1 - CONFIDENCE) ** (1 / photos)


def bounded_threshold(bona_fide: ArrayLike, false_alarms: float) -> float:
    """Set a threshold just above the (k+1)th highest score, for the largest k with P(Binomial(n, rate) <= k) <= 5%.

    The true rate there exceeds `false_alarms` only if at most k of n draws fell in the top
    `false_alarms` of the distribution, which is that binomial event.

    Args:
        bona_fide: The scores of n independent genuine photos.
        false_alarms: The share of future genuine photos that may reach the threshold.

    Returns:
        The threshold. With 95% confidence, no more than that share reaches it.

    Raises:
        ValueError: There are fewer scores than `photos_needed`.
    """
    scores = np.sort(np.asarray(bona_fide, float))
    count = len(scores)
    if count < photos_needed(false_alarms):
        raise ValueError(f"{photos_needed(false_alarms)} scores are needed")
    chance_of_at_most = bdtr(np.arange(1, count), count, false_alarms)
    allowed = int(np.sum(chance_of_at_most <= 1 - CONFIDENCE))
    return float(np.nextafter(scores[count - 1 - allowed], np.inf))
