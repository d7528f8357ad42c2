"""Measuring a user's genuine photos or pairs, and choosing one for each person. Calibration fits on what is chosen."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from morphscan.datasets.manifest import Entry
from morphscan.display import progress_bar
from morphscan.errors import OUT_OF_MEMORY, NotAssessed, is_out_of_memory
from morphscan.matching.matchers import Matcher
from morphscan.models.calibrated import MatcherScaling
from morphscan.screening.measure import (
    Case,
    FaceDescription,
    Measurements,
    describe,
    locate,
    measure,
    measure_reference,
    with_reference,
)
from morphscan.screening.model_reference import ModelReference, load_matcher_file, load_model
from morphscan.screening.repeats import fingerprint, first_copies, one_per_person
from morphscan.synthesis.pairing import looks
from morphscan.workers import TIME_LIMIT, Pool

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Instruments:
    """The model, and for pairs its matcher, which need not have thresholds yet. Cheap to send to a worker."""

    model: ModelReference
    scaling: MatcherScaling | None = None

    def matcher(self) -> Matcher | None:
        """Return the matcher, loaded once in each process, or None when single photos are calibrated."""
        if self.model.matcher is None:
            return None
        return load_matcher_file(self.model.matcher, self.scaling, self.model.device)

    def load(self) -> None:
        """Load both in this process. Raises `MorphscanError` if either is unfit."""
        load_model(self.model)
        self.matcher()

    def pool(self, workers: int) -> Pool:
        """Return up to `workers` processes, each of which loads both."""
        return Pool(workers, self.load, TIME_LIMIT)


@dataclass(frozen=True)
class Sample:
    """One genuine photo or pair. `looks` finds its look-alikes; `face` and `reference` are None for a single photo."""

    path: str
    person: str
    measurements: Measurements
    fingerprint: np.ndarray
    looks: np.ndarray
    face: FaceDescription | None = None
    reference: FaceDescription | None = None


@dataclass(frozen=True)
class Selection:
    """The samples that count, one for each person, and how many rows were left out for each cause."""

    samples: list[Sample]
    repeats: int
    same_people: int
    unpaired: int
    not_assessed: Counter[str]

    @property
    def refused_share(self) -> float:
        """The share of the measured rows that could not be assessed."""
        refused = self.not_assessed.total()
        return refused / (refused + len(self.samples) + self.repeats + self.same_people)


def select_photos(entries: Sequence[Entry], instruments: Instruments, pool: Pool) -> Selection:
    """Measure the entries in `pool`, each with its reference if it has one, and keep each person's first.

    With a matcher, entries that have no reference are left out.
    """
    rows = [entry for entry in entries if entry.reference or instruments.model.matcher is None]
    outcomes = run_all(pool, partial(_measure_entry, instruments), rows, "Scoring")
    return _select(outcomes, unpaired=len(entries) - len(rows))


def by_subject(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Return each person's entries, in the order of the list."""
    people = defaultdict(list)
    for entry in entries:
        people[entry.subject].append(entry)
    return list(people.values())


def select_pairs_by_subject(people: Sequence[Sequence[Entry]], instruments: Instruments, pool: Pool) -> Selection:
    """Make one pair of each person's photos: the first that can be assessed, with the first other that can serve."""
    with_several = [photos for photos in people if len(photos) > 1]
    outcomes = run_all(pool, partial(_first_pair, instruments), with_several, "Scoring")
    paired = [outcome for outcome in outcomes if outcome is not None]
    return _select(paired, unpaired=len(people) - len(paired))


def run_all(
    pool: Pool, function: Callable[[Item], Outcome], items: Sequence[Item], title: str
) -> list[Outcome | NotAssessed]:
    """Return `function(item)` for each item, or the refusal that stopped it, and show progress under `title`."""
    outcomes = pool.map(partial(_within_memory, function), items, lambda _, refusal: refusal)
    with progress_bar() as bar:
        return list(bar.track(outcomes, len(items), description=title))


def _within_memory(function: Callable[[Item], Outcome], item: Item) -> Outcome | NotAssessed:
    try:
        return function(item)
    except Exception as error:
        if is_out_of_memory(error):
            return OUT_OF_MEMORY
        raise


def _measure_entry(instruments: Instruments, entry: Entry) -> Sample:
    model, matcher = load_model(instruments.model), instruments.matcher()
    portrait = locate(entry.path, model)
    measurements = measure(Case(portrait), model).without_maps()
    sample = Sample(entry.path, entry.subject, measurements, fingerprint(portrait), looks(portrait))
    if matcher is None:
        return sample
    sample = replace(sample, face=describe(portrait, matcher))
    return sample if entry.reference is None else _paired(sample, measure_reference(entry.reference, model, matcher))


def _paired(sample: Sample, reference: FaceDescription) -> Sample:
    assert sample.face is not None
    measurements = with_reference(sample.measurements, sample.face, reference)
    return replace(sample, measurements=measurements, reference=reference)


def _first_pair(instruments: Instruments, photos: Sequence[Entry]) -> Sample | None:
    """None if the person's other photos are all copies or unfit. Raises the last refusal if none can be assessed."""
    model, matcher = load_model(instruments.model), instruments.matcher()
    assert matcher is not None
    sample = _first_assessed(instruments, photos)
    for other in photos:
        if other.path != sample.path:
            with suppress(NotAssessed):
                return _paired(sample, measure_reference(other.path, model, matcher))
    return None


def _first_assessed(instruments: Instruments, photos: Sequence[Entry]) -> Sample:
    for entry in photos[:-1]:
        with suppress(NotAssessed):
            return _measure_entry(instruments, entry)
    return _measure_entry(instruments, photos[-1])


def _select(outcomes: Sequence[Sample | NotAssessed], unpaired: int) -> Selection:
    samples = [outcome for outcome in outcomes if isinstance(outcome, Sample)]
    not_assessed = Counter[str](outcome.reason for outcome in outcomes if isinstance(outcome, NotAssessed))
    fingerprints = np.array([sample.fingerprint for sample in samples])
    different = len(first_copies(fingerprints))
    kept = [samples[index] for index in one_per_person([sample.person for sample in samples], fingerprints)]
    kept = _one_per_reference(kept)
    return Selection(kept, len(samples) - different, different - len(kept), unpaired, not_assessed)


def _one_per_reference(samples: list[Sample]) -> list[Sample]:
    """Two photos with one reference are of one person, whatever the list says."""
    firsts: dict[bytes | str, Sample] = {}
    for sample in samples:
        firsts.setdefault(sample.reference.embedding.tobytes() if sample.reference else sample.path, sample)
    return list(firsts.values())
