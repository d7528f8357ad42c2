"""From measurements and a card to a score and a decision. Nothing here reads a photo or runs a network."""

import math
from dataclasses import dataclass

from morphscan.errors import MorphscanError
from morphscan.models.calibrated import PairScales, Thresholds
from morphscan.models.card import Card
from morphscan.screening.fusion import detector_scores, photo_deviations, scaled, squash
from morphscan.screening.measure import Measurements
from morphscan.screening.result import Decision, ScoreThresholds

# How far, in standard deviations, one kind of evidence may offset the other.
# A forger can make a photo look as clean as he likes, so that must not excuse a distance.
_CREDIT_FOR_A_CLEAN_PHOTO = 0.0
# A close reference speaks for a photo that is merely soft or retouched. But a morph may favour its applicant's face,
# so closeness must not clear a photo that plainly shows morphing.
_CREDIT_FOR_A_CLOSE_REFERENCE = 1.0


@dataclass(frozen=True)
class Scored:
    """A case's score and decision.

    Attributes:
        score: Of the photo, or of the comparison and the photo together. `thresholds` go with it.
        photo_score: Of the photo alone. The card's single-photo thresholds go with it.
        same_person: None without a reference.
    """

    score: float
    decision: Decision
    thresholds: ScoreThresholds
    detectors: dict[str, float]
    photo_score: float
    same_person: bool | None = None


def score(measurements: Measurements, card: Card) -> Scored:
    """Score a case.

    Args:
        measurements: From `measure`, with this card's detectors, and the matcher that its `pairs` names.
        card: Supplies the scales and thresholds.

    Raises:
        MorphscanError: The score is not a number, or there is a distance and the card has no pair thresholds.
    """
    deviations = photo_deviations(measurements.raw, card)
    if not math.isfinite(deviations):
        raise MorphscanError(f"Model '{card.name}' gave a score that is not a number. Train it again.")
    alone = float(squash(deviations))
    detectors = detector_scores(measurements.raw, card)
    if measurements.distance is None:
        thresholds = score_thresholds(card.thresholds)
        return Scored(alone, decide(alone, thresholds), thresholds, detectors, alone)
    if card.pairs is None:
        raise MorphscanError(f"Model '{card.name}' has no thresholds for a comparison.")
    thresholds = score_thresholds(card.pairs.thresholds)
    together = pair_score(deviations, measurements.distance, card.pairs)
    same_person = measurements.distance < card.pairs.same_person
    if not same_person:
        together = max(together, thresholds["review"])
    return Scored(together, decide(together, thresholds), thresholds, detectors, alone, same_person)


def pair_score(photo: float, distance: float, scales: PairScales) -> float:
    """Join a photo's own evidence with its distance from the reference, so that a forger must beat both.

    With p and d in standard deviations of genuine pairs, the score is squash((max(p, 0) + max(d, -1)) / sqrt(2)).

    Args:
        photo: The photo's `photo_deviations`.
        distance: The matcher's distance between the photo and its reference.
        scales: The mean and spread of each among genuine pairs.

    Returns:
        A score from 0 to 1.
    """
    photo_evidence = max(scaled(photo, scales.photo), -_CREDIT_FOR_A_CLEAN_PHOTO)
    distance_evidence = max(scaled(distance, scales.distance), -_CREDIT_FOR_A_CLOSE_REFERENCE)
    return float(squash((photo_evidence + distance_evidence) / math.sqrt(2)))


def decide(score: float, thresholds: ScoreThresholds) -> Decision:
    """Return the highest band whose threshold `score` reaches."""
    if score >= thresholds["morph"]:
        return "morph"
    if score >= thresholds["review"]:
        return "review"
    return "bona_fide"


def score_thresholds(thresholds: Thresholds) -> ScoreThresholds:
    """Return a card's thresholds as a result shows them."""
    return {"review": thresholds.review.score, "morph": thresholds.morph.score}
