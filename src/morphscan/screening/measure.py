"""From a photo, and perhaps its reference, to raw measurements. No scale or threshold is applied here."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from morphscan.errors import MorphscanError, NotAssessed
from morphscan.faces.locate import Locator, Portrait
from morphscan.matching.file import NO_MATCHER
from morphscan.matching.matchers import Matcher, distance
from morphscan.models.card import Card
from morphscan.models.model import Evidence
from morphscan.photos.decode import Source, decode
from morphscan.screening.repeats import fingerprint, is_copy

# A matcher reads a face's shape, not its fine texture, so a reference may be about half the size of a photo.
MIN_REFERENCE_EYE_DISTANCE = 30


class Measurer(Protocol):
    """What `measure` needs of a model: a loaded `Model`, or detectors that are still in training."""

    @property
    def card(self) -> Card:
        """Only its `min_eye_distance` is read."""

    @property
    def locator(self) -> Locator:
        """Called only for photos that are not yet a `Portrait`."""

    def detect(self, portrait: Portrait) -> dict[str, Evidence]:
        """Return each detector's raw score and map."""


@dataclass(frozen=True)
class ReferenceFace:
    """All that a comparison needs of a reference. It holds no pixels."""

    embedding: np.ndarray
    fingerprint: np.ndarray


@dataclass(frozen=True)
class Case:
    """One thing to check.

    Attributes:
        photo: The photo in question: a path, bytes, a binary stream, a PIL image or an RGB array.
        reference: A photo that is trusted to show the applicant, in any of the same forms.
        id: The caller's own text, which comes back unchanged in the result.
    """

    photo: Source | Portrait
    reference: Source | Portrait | ReferenceFace | None = None
    id: str | None = None


@dataclass(frozen=True)
class Measurements:
    """`evidence` is each detector's raw score and map. `distance` is the matcher's, or None without a reference."""

    evidence: dict[str, Evidence]
    distance: float | None = None

    @property
    def raw(self) -> dict[str, float]:
        """Each detector's raw score."""
        return {name: raw for name, (raw, _) in self.evidence.items()}


def measure(case: Case, model: Measurer, matcher: Matcher | None = None) -> Measurements:
    """Run the detectors on a case's photo, and the matcher on both photos if there is a reference.

    Args:
        case: A photo that is already a `Portrait`, or a reference that is a `ReferenceFace`, is not read again.
        model: Supplies the face finder and the detectors.
        matcher: Needed only for a case with a reference.

    Returns:
        What `score` turns into a decision.

    Raises:
        NotAssessed: A photo is unfit, or the reference is a copy of the photo. The message says which.
        MorphscanError: There is a reference but no matcher.
    """
    if case.reference is not None and matcher is None:
        raise MorphscanError(NO_MATCHER)
    portrait = locate(case.photo, model)
    _require_size(portrait, model.card.min_eye_distance, "this model")
    if case.reference is None or matcher is None:
        return Measurements(model.detect(portrait))
    reference = measure_reference(case.reference, model, matcher)
    if is_copy(fingerprint(portrait), reference.fingerprint):
        raise ReferenceNotAssessed(
            "poor_quality",
            "It is a copy of the photo, and so proves nothing. Send a live capture, or an earlier document's photo.",
        )
    return Measurements(model.detect(portrait), distance(matcher.embed(portrait), reference.embedding))


class ReferenceNotAssessed(NotAssessed):
    """A refusal that is about the reference, not about the photo in question."""


def measure_reference(reference: Source | Portrait | ReferenceFace, model: Measurer, matcher: Matcher) -> ReferenceFace:
    """Read a reference, so that it can stand in several cases. The arguments are as for `measure`.

    Raises:
        ReferenceNotAssessed: The reference is unfit.
    """
    if isinstance(reference, ReferenceFace):
        return reference
    try:
        portrait = locate(reference, model)
        _require_size(portrait, MIN_REFERENCE_EYE_DISTANCE, "a comparison")
    except NotAssessed as refusal:
        raise ReferenceNotAssessed(refusal.reason, refusal.message) from None
    return ReferenceFace(matcher.embed(portrait), fingerprint(portrait))


def locate(photo: Source | Portrait, model: Measurer) -> Portrait:
    """Decode `photo` and find its face with the model's locator, unless that is done. Raises `NotAssessed`."""
    return photo if isinstance(photo, Portrait) else model.locator(decode(photo))


def _require_size(portrait: Portrait, least: float, user: str) -> None:
    if portrait.eye_distance < least:
        raise NotAssessed(
            "face_too_small",
            f"The eyes are {int(portrait.eye_distance)} px apart, and {user} needs {least:.0f}. "
            "Send the photo at its original size.",
        )
