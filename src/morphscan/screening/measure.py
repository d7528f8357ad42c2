"""From a photo, and perhaps its reference, to raw measurements. No scale or threshold is applied here."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from morphscan.errors import MorphscanError, NotAssessed
from morphscan.faces.locate import Locator, Portrait
from morphscan.faces.quality import require_quality, require_reference_quality
from morphscan.matching.copies import is_same_photo, thumbnail
from morphscan.matching.file import NO_MATCHER
from morphscan.matching.matchers import Matcher, distance
from morphscan.models.model import Evidence
from morphscan.photos.decode import decode
from morphscan.photos.resolution import advice_for_small_face
from morphscan.photos.sources import Source

# A matcher reads a face's shape, not its fine texture, so a reference may be about half the size of a photo.
MIN_REFERENCE_EYE_DISTANCE = 30


class SizeLimit(Protocol):
    """A model's card, or the preset of a model that is still in training."""

    @property
    def min_eye_distance(self) -> float:
        """The smallest face that the model assesses."""


class Measurer(Protocol):
    """What `measure` needs of a model: a loaded `Model`, or detectors that are still in training."""

    @property
    def card(self) -> SizeLimit:
        """The model's settings."""

    @property
    def locator(self) -> Locator:
        """Called only for photos that are not yet a `Portrait`."""

    def detect(self, portrait: Portrait) -> dict[str, Evidence]:
        """Return each detector's raw score and map."""


@dataclass(frozen=True)
class FaceDescription:
    """All that a comparison needs of one photo: the matcher's embedding, and the thumbnail that tells copies."""

    embedding: np.ndarray
    thumbnail: np.ndarray


class ReferenceNotAssessed(NotAssessed):
    """A refusal that is about the reference, not about the photo in question."""


@dataclass(frozen=True)
class Case:
    """One thing to check.

    Attributes:
        photo: The photo in question: a path, bytes, a binary stream, a PIL image or an RGB array.
        reference: A photo that is trusted to show the applicant, in any of the same forms.
        id: The caller's own text, which comes back unchanged in the result.
    """

    photo: Source | Portrait
    reference: Source | Portrait | FaceDescription | None = None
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

    def without_maps(self) -> "Measurements":
        """Return a copy that is small enough to keep for thousands of photos. It scores the same."""
        return replace(self, evidence={name: (raw, np.empty((0, 0))) for name, raw in self.raw.items()})


def measure(case: Case, model: Measurer, matcher: Matcher | None = None) -> Measurements:
    """Run the detectors on a case's photo, and the matcher on both photos if there is a reference.

    Args:
        case: A photo that is already a `Portrait`, or a reference that is a `FaceDescription`, is not read again.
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
    require_quality(portrait)
    if case.reference is None or matcher is None:
        return Measurements(model.detect(portrait))
    reference = measure_reference(case.reference, model, matcher)
    return with_reference(Measurements(model.detect(portrait)), describe(portrait, matcher), reference)


def describe(portrait: Portrait, matcher: Matcher) -> FaceDescription:
    """Return what a comparison needs of a located face, so that it can stand in several pairs."""
    return FaceDescription(matcher.embed(portrait), thumbnail(portrait))


def with_reference(alone: Measurements, photo: FaceDescription, reference: FaceDescription) -> Measurements:
    """Add the distance between a photo and its reference to the measurements of that photo alone.

    Raises:
        ReferenceNotAssessed: The reference is a copy of the photo.
    """
    if is_same_photo(photo.thumbnail, reference.thumbnail):
        raise ReferenceNotAssessed(
            "poor_quality",
            "It is a copy of the photo, and so proves nothing. Send a live capture, or an earlier document's photo.",
        )
    return replace(alone, distance=distance(photo.embedding, reference.embedding))


def measure_reference(
    reference: Source | Portrait | FaceDescription, model: Measurer, matcher: Matcher
) -> FaceDescription:
    """Read and describe a reference, which may be smaller and worse than a photo. The arguments are as for `measure`.

    Raises:
        ReferenceNotAssessed: The reference is unfit.
    """
    if isinstance(reference, FaceDescription):
        return reference
    with about_the_reference():
        portrait = locate(reference, model)
        _require_size(portrait, MIN_REFERENCE_EYE_DISTANCE, "a comparison")
        require_reference_quality(portrait)
    return describe(portrait, matcher)


@contextmanager
def about_the_reference() -> Iterator[None]:
    """Turn a `NotAssessed` from the block into a `ReferenceNotAssessed`."""
    try:
        yield
    except NotAssessed as refusal:
        raise ReferenceNotAssessed(refusal.reason, refusal.message) from None


def locate(photo: Source | Portrait, model: Measurer) -> Portrait:
    """Decode `photo` and find its face with the model's locator, unless that is done. Raises `NotAssessed`."""
    return photo if isinstance(photo, Portrait) else model.locator(decode(photo))


def _require_size(portrait: Portrait, least: float, needed_by: str) -> None:
    if portrait.eye_distance < least:
        raise NotAssessed(
            "face_too_small",
            f"The eyes are {int(portrait.eye_distance)} px apart, and {needed_by} needs {least:.0f}. "
            + advice_for_small_face(portrait.image, portrait.eye_distance, least),
        )
