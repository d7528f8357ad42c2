"""From a case to its result, in this process. Whatever is wrong with a photo becomes a result too."""

import hashlib
from typing import Any

import numpy as np
from PIL import Image

from morphscan.errors import OUT_OF_MEMORY, NotAssessed, is_out_of_memory
from morphscan.faces.locate import Portrait
from morphscan.models.model import Model
from morphscan.photos.decode import decode
from morphscan.photos.sources import read_bytes, source_name
from morphscan.screening.heatmap import heatmap
from morphscan.screening.measure import Case, FaceDescription, ReferenceNotAssessed, about_the_reference, measure
from morphscan.screening.model_reference import ModelReference, load_matcher, load_model
from morphscan.screening.result import Comparison, Identity, Result
from morphscan.screening.scoring import score, score_thresholds

_NOT_THE_SAME_PERSON = "The photo and the reference do not seem to show the same person."


def check_case(model: ModelReference, case: Case) -> Result:
    """Screen `case` with `model`, which is loaded once in each process.

    Returns:
        The result. A bad photo gives one that is `not_assessed`.

    Raises:
        MorphscanError: The model cannot be loaded, or cannot compare and the case has a reference.
    """
    return examine_case(model, case)[0]


def examine_case(model: ModelReference, case: Case, loaded: Model | None = None) -> tuple[Result, Image.Image | None]:
    """As `check_case`, and also return the upright photo that the result speaks of, if it could be decoded.

    A caller that holds the model in memory passes it as `loaded`.
    """
    loaded = loaded or load_model(model)
    matcher = None if case.reference is None else load_matcher(model)
    image, sha256, reference_sha256 = None, None, None
    try:
        portrait, sha256 = _read(case.photo)
        if not isinstance(portrait, Portrait):
            pages = decode(portrait)
            image = pages[0]
            portrait = loaded.locator(pages)
        image = portrait.image
        with about_the_reference():
            reference, reference_sha256 = _read(case.reference)
        measurements = measure(Case(portrait, reference), loaded, matcher)
    except NotAssessed as refusal:
        return refused(model, case, naming_the_photo(refusal, case), sha256, reference_sha256), image
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        return refused(model, case, OUT_OF_MEMORY, sha256, reference_sha256), None
    card = model.folder.card
    scored = score(measurements, card)
    remarks = [_NOT_THE_SAME_PERSON if scored.same_person is False else None, portrait.note]
    box = np.clip(portrait.box, 0, (*image.size, *image.size)).round().astype(int).tolist()
    result = Result(
        path=source_name(case.photo),
        decision=scored.decision,
        reason=None,
        message=" ".join(filter(None, remarks)) or None,
        score=scored.score,
        thresholds=scored.thresholds,
        detectors=scored.detectors,
        face={"box": box, "eye_distance": round(portrait.eye_distance, 1)},
        model=_identity(model),
        id=case.id,
        comparison=_comparison(model, case, reference_sha256, measurements.distance, scored.same_person),
        sha256=sha256,
        heatmap=heatmap(measurements.evidence, card),
        frame=card.crop.frame(portrait.points, portrait.box),
        photo_score=scored.photo_score,
        photo_thresholds=score_thresholds(card.thresholds),
    )
    return result, image


def refused(
    model: ModelReference,
    case: Case,
    refusal: NotAssessed,
    sha256: str | None = None,
    reference_sha256: str | None = None,
) -> Result:
    """Return the result of a case that was not assessed. It loads nothing, and reads no photo.

    Raises:
        MorphscanError: The case has a reference, and the model cannot compare.
    """
    alone = model.folder.card.thresholds
    thresholds = alone if case.reference is None else model.require_comparison()[1].thresholds
    return Result(
        path=source_name(case.photo),
        decision="not_assessed",
        reason=refusal.reason,
        message=refusal.message,
        score=None,
        thresholds=score_thresholds(thresholds),
        detectors={},
        face=None,
        model=_identity(model),
        id=case.id,
        comparison=_comparison(model, case, reference_sha256),
        sha256=sha256,
        photo_thresholds=score_thresholds(alone),
    )


def _read(photo: Any) -> tuple[Any, str | None]:
    """A file's bytes and their hash, from one read, so the hash is of what is screened. Pixels are left alone."""
    if photo is None or isinstance(photo, Image.Image | np.ndarray | Portrait | FaceDescription):
        return photo, None
    data = read_bytes(photo)
    return data, hashlib.sha256(data).hexdigest()


def naming_the_photo(refusal: NotAssessed, case: Case) -> NotAssessed:
    """Return `refusal` with a message that says which of the case's two photos it is about, if it has two."""
    if case.reference is None:
        return refusal
    which = "The reference" if isinstance(refusal, ReferenceNotAssessed) else "The document photo"
    return NotAssessed(refusal.reason, f"{which} cannot be used. {refusal.message}")


def _comparison(
    model: ModelReference,
    case: Case,
    sha256: str | None,
    distance: float | None = None,
    same_person: bool | None = None,
) -> Comparison | None:
    if case.reference is None:
        return None
    matcher, _ = model.require_comparison()
    return {
        "reference": source_name(case.reference),
        "distance": distance,
        "same_person": same_person,
        "matcher": {"name": matcher.name, "hash": matcher.hash},
        "sha256": sha256,
    }


def _identity(model: ModelReference) -> Identity:
    return {"name": model.folder.card.name, "hash": model.folder.hash}
