"""A worker's part: treat one file in every way asked for, and measure each result afresh, face finding included."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256

import numpy as np
from PIL import Image

from morphscan.errors import OUT_OF_MEMORY, NotAssessed, is_out_of_memory
from morphscan.evaluation.blur_meter import blur_score
from morphscan.evaluation.functions import Outcome
from morphscan.evaluation.protocols import ORIGINAL, TREATMENTS, Look, Match, jpeg_settings
from morphscan.faces.locate import Portrait
from morphscan.matching.matchers import Matcher
from morphscan.models.folder import LANDMARKS, RETINAFACE
from morphscan.photos.decode import decode, open_images
from morphscan.photos.sources import read_bytes
from morphscan.screening.measure import Case, FaceDescription, Measurements, describe, measure, measure_reference
from morphscan.screening.model_reference import ModelReference, load_matcher_file, load_model

Treatment = str | Match
Job = tuple[str, Collection[Treatment]]
# Where a value could not be had, the reason stands in its place, as text.
Faces = dict[str, FaceDescription | str]


@contextmanager
def _refusing_without_memory() -> Iterator[None]:
    """One huge photo must not end a long run."""
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            raise OUT_OF_MEMORY from None
        raise


@dataclass
class TreatedPhoto:
    """What was measured of one photo after one treatment.

    Attributes:
        measurements: By model.
        faces: The matcher's description, by `finder_of`. Empty with no matcher.
        blur: The blur meter's score.
        picture: The pixels, if they were asked for, until they have been used.
    """

    measurements: dict[str, Measurements | str]
    faces: Faces
    blur: Outcome
    picture: Image.Image | str = "not_kept"


@dataclass(frozen=True)
class MeasuredFile:
    """One file under each treatment, and its `look` if it shows a face."""

    treated: dict[Treatment, TreatedPhoto]
    look: Look | None = None


@dataclass(frozen=True)
class Instruments:
    """All that a worker needs, by reference.

    Attributes:
        first: The model that finds the face for treatments and the blur meter. Its matcher, if any, compares.
        models: Those to measure with, by name.
        keeps_pictures: Whether the caller wants the treated pixels.
    """

    first: ModelReference
    models: dict[str, ModelReference] = field(default_factory=dict)
    keeps_pictures: bool = False

    def load(self) -> None:
        """Load every network, so that a set-up error is not blamed on a photo."""
        for model in (self.first, *self.models.values()):
            load_model(model)
        self._matcher()

    @_refusing_without_memory()
    def measure_file(self, job: Job) -> MeasuredFile:
        """Measure one file under the job's treatments. Raises `NotAssessed` if it cannot be read."""
        path, treatments = job
        data = read_bytes(path)
        pages = decode(data)
        portraits = self._locate(pages)
        original = portraits[finder_of(self.first)]
        treated: dict[Treatment, TreatedPhoto] = {}
        for treatment in treatments:
            if treatment == ORIGINAL:
                treated[treatment] = self._measure(pages, portraits)
            elif isinstance(original, str):
                treated[treatment] = self._nothing(original)
            else:
                treated_pages = [_treat(original, treatment, data)]
                treated[treatment] = self._measure(treated_pages, self._locate(treated_pages))
        if isinstance(original, str):
            return MeasuredFile(treated)
        return MeasuredFile(treated, Look(original.eye_distance, jpeg_settings(open_images(data)[0])))

    def file_failed(self, job: Job, refusal: NotAssessed) -> MeasuredFile:
        """What stands for a file that could not be read, or that ended its worker."""
        return MeasuredFile({treatment: self._nothing(refusal.reason) for treatment in job[1]})

    @_refusing_without_memory()
    def measure_reference(self, path: str) -> Faces:
        """Describe a reference, which gets no treatment. Raises `NotAssessed` if it is unfit."""
        matcher = self._matcher()
        assert matcher is not None
        return {key: measure_reference(path, load_model(model), matcher) for key, model in self._finders().items()}

    def reference_failed(self, _path: str, refusal: NotAssessed) -> Faces:
        """What stands for a reference that is unfit."""
        return dict.fromkeys(self._finders(), f"reference_{refusal.reason}")

    @_refusing_without_memory()
    def reference_picture(self, path: str) -> Image.Image | str:
        """A reference's pixels, for an export. Raises `NotAssessed` if it cannot be read."""
        pages = decode(path)
        return _picture(pages, self._locate(pages)[finder_of(self.first)])

    def _matcher(self) -> Matcher | None:
        file, pairs = self.first.matcher, self.first.folder.card.pairs
        if file is None:
            return None
        scaling = pairs.scaling if pairs and pairs.matcher == file.hash else None
        return load_matcher_file(file, scaling, self.first.device)

    def _finders(self) -> dict[str, ModelReference]:
        return {finder_of(model): model for model in (self.first, *self.models.values())}

    def _locate(self, pages: list[Image.Image]) -> dict[str, Portrait | str]:
        portraits: dict[str, Portrait | str] = {}
        for key, model in self._finders().items():
            try:
                portraits[key] = load_model(model).locator(pages)
            except NotAssessed as refusal:
                portraits[key] = refusal.reason
        return portraits

    def _measure(self, pages: list[Image.Image], portraits: dict[str, Portrait | str]) -> TreatedPhoto:
        measurements = {name: _measured(portraits[finder_of(model)], model) for name, model in self.models.items()}
        faces: Faces = {}
        if matcher := self._matcher():
            faces = {key: face if isinstance(face, str) else describe(face, matcher) for key, face in portraits.items()}
        portrait = portraits[finder_of(self.first)]
        photo = TreatedPhoto(measurements, faces, portrait if isinstance(portrait, str) else blur_score(portrait))
        if self.keeps_pictures:
            photo.picture = _picture(pages, portrait)
        return photo

    def _nothing(self, reason: str) -> TreatedPhoto:
        return TreatedPhoto(
            measurements=dict.fromkeys(self.models, reason),
            faces=dict.fromkeys(self._finders(), reason),
            blur=reason,
            picture=reason,
        )


def finder_of(model: ModelReference) -> str:
    """Equal for models with the same finder and landmarks, which share one search for the face."""
    card = model.folder.card
    return card.finder + card.checksums[LANDMARKS] + card.checksums.get(RETINAFACE, "")


def _pixels_only(image: Image.Image) -> Image.Image:
    """A copy with no metadata, which could give a photo's label away."""
    return Image.fromarray(np.asarray(image))


def _treat(portrait: Portrait, treatment: Treatment, data: bytes) -> Image.Image:
    if isinstance(treatment, Match):
        return treatment.apply(portrait)
    # Seeded by content, so that a photo's noise does not depend on its name or its place in the set.
    return TREATMENTS[treatment](portrait, np.random.default_rng(list(sha256(data).digest())))


def _measured(portrait: Portrait | str, model: ModelReference) -> Measurements | str:
    if isinstance(portrait, str):
        return portrait
    try:
        return measure(Case(portrait), load_model(model)).without_maps()
    except NotAssessed as refusal:
        return refusal.reason


def _picture(pages: list[Image.Image], portrait: Portrait | str) -> Image.Image | str:
    """Another detector has its own face finder, so it gets a one-page photo even where ours found no face."""
    if isinstance(portrait, Portrait):
        return _pixels_only(portrait.image)
    return _pixels_only(pages[0]) if len(pages) == 1 else portrait
