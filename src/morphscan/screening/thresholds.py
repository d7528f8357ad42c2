"""Fitting thresholds, and a comparison's scales, on the measurements of genuine photos. Nothing here reads a photo."""

import numpy as np
from scipy.spatial.distance import cdist

from morphscan.errors import MorphscanError
from morphscan.metrics.bound import bounded_threshold
from morphscan.models.calibrated import PairScales, Scale, Threshold, Thresholds

# A photo in `review` costs an examiner's glance, not an accusation, so that band may be this many times as wide.
_REVIEW_WIDTH = 5
# The distance under which dlib's author takes two faces for one person.
DLIB_SAME_PERSON = 0.6
# For another matcher, the share of pairs of different people that may be taken for one person.
_FALSE_MATCHES = 0.001
# This many people give a million pairs of different people, which is plenty for that share.
_MOST_PEOPLE = 1000


def fit_thresholds(scores: np.ndarray, false_alarms: float) -> Thresholds:
    """Set both thresholds from the scores of independent genuine photos.

    Args:
        scores: One for each person.
        false_alarms: The share that may be decided `morph`. `review` allows five times as many, but no more than
            halfway from there to all photos.

    Raises:
        ValueError: There are too few scores for that share.
    """

    def threshold(rate: float) -> Threshold:
        score = bounded_threshold(scores, rate)
        return Threshold(score=score, false_alarms=rate, flagged=int((scores >= score).sum()), photos=len(scores))

    halfway_to_all = (1 + false_alarms) / 2
    # Rounded, so that a card says 0.35 and not 0.35000000000000003.
    review = round(min(_REVIEW_WIDTH * false_alarms, halfway_to_all), 12)
    return Thresholds(review=threshold(review), morph=threshold(false_alarms))


def fit_pair_scales(deviations: np.ndarray, distances: np.ndarray, same_person: float) -> PairScales:
    """Standardise both kinds of evidence on genuine pairs.

    Args:
        deviations: Each pair's `photo_deviations`.
        distances: Each pair's distance.
        same_person: The distance from which a pair is two people. Such pairs do not move the scales.

    Raises:
        MorphscanError: Most pairs are of two people, or the distances do not vary.
    """
    matched = distances < same_person
    if matched.mean() <= 0.5:
        raise MorphscanError(
            f"{(~matched).sum()} of the {len(matched)} pairs seem to show two different people. "
            "Check that each reference stands in its own photo's row."
        )
    if not np.ptp(distances[matched]) or not np.ptp(deviations[matched]):
        raise MorphscanError("Every pair gets the same distance or score. Check the matcher and its scaling.")

    def scale(values: np.ndarray) -> Scale:
        return Scale(centre=float(values[matched].mean()), spread=float(values[matched].std(ddof=1)))

    return PairScales(distance=scale(distances), photo=scale(deviations), same_person=same_person)


def impostor_distances(photos: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Return the distances from each person's photo to the other people's references, given both embeddings."""
    distances = cdist(photos[:_MOST_PEOPLE], references[:_MOST_PEOPLE])
    return distances[~np.eye(len(distances), dtype=bool)]


def fit_same_person(genuine: np.ndarray, impostors: np.ndarray, false_alarms: float) -> float:
    """Return the distance from which a matcher's faces are two people, given the distances of both kinds of pair.

    Few impostors lie under it, unless the matcher is so weak that more than `false_alarms` of genuine pairs would then
    lie over it.
    """
    return max(float(np.quantile(impostors, _FALSE_MATCHES)), bounded_threshold(genuine, false_alarms))
