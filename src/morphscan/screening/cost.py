"""What a set of thresholds costs: the morphs that it catches, and the genuine applications that it flags."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from morphscan.errors import NotAssessed
from morphscan.models.card import Card
from morphscan.screening.genuine import Instruments, Sample, Selection, run_all
from morphscan.screening.measure import Case, Measurements, describe, locate, measure, with_reference
from morphscan.screening.model_reference import load_model
from morphscan.screening.scoring import score
from morphscan.synthesis import degrade
from morphscan.synthesis.morphs import METHODS, Method
from morphscan.synthesis.pairing import look_alikes
from morphscan.workers import Pool

# The cost is given for this many applications, so that a rate of 0.1% is still a whole number.
APPLICATIONS = 10_000
# A careful morph is a blended face set into one person's head. A sloppy one is blended whole, and has ghosting.
_METHODS: dict[str, tuple[Method, ...]] = {"careful": ("relit", "poisson"), "sloppy": ("whole_frame",)}
# A morph is made of the head and shoulders, this many eye distances wide, with at most this many pixels between the
# eyes, and is saved as an applicant would save it.
_SURROUNDINGS = 8
_LARGEST_EYE_DISTANCE = 200
_JPEG_QUALITY = 90
# Both people are to pass as the morph, so each gives half.
_EQUAL_SHARES = 0.5

# Each kind's morphs. With references, a morph is measured against each of its two people.
Morphs = dict[str, list[Measurements]]


@dataclass(frozen=True)
class Caught:
    """Of `attempts` with morphs of one kind, the shares that are flagged (`review` or `morph`) and decided `morph`."""

    attempts: int
    flagged: float
    morph: float


@dataclass(frozen=True)
class Cost:
    """What to expect at one model's thresholds.

    Attributes:
        bands: How many of 10,000 genuine applications get each decision.
        caught: For `careful` and `sloppy` morphs. They are morphscan's own, so these shares are optimistic.
    """

    bands: dict[str, int]
    caught: dict[str, Caught]


def measure_morphs(samples: Sequence[Sample], count: int, instruments: Instruments, pool: Pool) -> Morphs:
    """Morph up to `count` of the samples, spread over the list, each with its look-alike. No morph is kept on disk."""
    morphs: Morphs = {kind: [] for kind in _METHODS}
    if not count:
        return morphs
    partners = look_alikes(np.stack([sample.looks for sample in samples]), [sample.person for sample in samples], 1)
    chosen = np.linspace(0, len(samples) - 1, min(count, len(samples))).astype(int).tolist()
    couples = [(index, samples[index], samples[partner]) for index in chosen for partner in partners[index]]
    for outcome in run_all(pool, partial(_morph_couple, instruments), couples, "Morphing"):
        if not isinstance(outcome, NotAssessed):
            for kind, measured in outcome.items():
                morphs[kind] += measured
    return morphs


def estimate_cost(card: Card, selection: Selection, morphs: Morphs, fitted: bool) -> Cost:
    """Work out what to expect at the thresholds of `card`.

    Args:
        card: The model before or after calibration.
        selection: The user's genuine photos or pairs.
        morphs: From `measure_morphs`.
        fitted: Whether the thresholds were set on `selection`. A threshold that k of these n reach is then reached by
            (k + 1) / (n + 1) of future photos, on average, rather than by k / n.
    """
    genuine = selection.samples
    not_assessed = round(APPLICATIONS * selection.refused_share)
    assessed = APPLICATIONS - not_assessed

    def expected(count: int) -> int:
        share = (count + 1) / (len(genuine) + 1) if fitted else count / len(genuine)
        return round(assessed * share)

    flagged, morph = map(expected, _flagged_and_morph(card, [sample.measurements for sample in genuine]))
    bands = {"bona_fide": assessed - flagged, "review": flagged - morph, "morph": morph, "not_assessed": not_assessed}
    caught = {}
    for kind, attempts in morphs.items():
        if attempts:
            flagged, morph = _flagged_and_morph(card, attempts)
            caught[kind] = Caught(len(attempts), flagged / len(attempts), morph / len(attempts))
    return Cost(bands, caught)


def _flagged_and_morph(card: Card, cases: Sequence[Measurements]) -> tuple[int, int]:
    decisions = [score(case, card).decision for case in cases]
    return len(decisions) - decisions.count("bona_fide"), decisions.count("morph")


def _morph_couple(instruments: Instruments, couple: tuple[int, Sample, Sample]) -> Morphs:
    model, matcher = load_model(instruments.model), instruments.matcher()
    seed, one, other = couple
    people = (one, other)
    first, second = (
        locate(sample.path, model).trimmed(_SURROUNDINGS).at_most(_LARGEST_EYE_DISTANCE) for sample in people
    )
    rng = np.random.default_rng(seed)
    morphs: Morphs = {}
    for kind, methods in _METHODS.items():
        method = methods[rng.integers(len(methods))]
        made = METHODS[method](first, second, _EQUAL_SHARES, rng)
        portrait = locate(degrade.jpeg(made.portrait.image, quality=_JPEG_QUALITY), model)
        alone = measure(Case(portrait), model).without_maps()
        if matcher is None:
            morphs[kind] = [alone]
        else:
            face = describe(portrait, matcher)
            morphs[kind] = [with_reference(alone, face, person.reference) for person in people if person.reference]
    return morphs
