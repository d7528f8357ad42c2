"""Measuring the calibration split, and morphs made of its people, with every candidate of every detector."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch

from morphscan.detectors.base import DetectorNetwork
from morphscan.display import progress_bar
from morphscan.errors import MorphscanError, NotAssessed
from morphscan.faces.locate import Locator, Portrait
from morphscan.models.kinds import Spec
from morphscan.models.model import Evidence, run_detectors
from morphscan.screening.measure import Case, locate, measure
from morphscan.screening.repeats import fingerprint, one_per_person
from morphscan.synthesis.augment import augment
from morphscan.synthesis.morphs import METHODS
from morphscan.synthesis.tricks import play
from morphscan.training.config import DetectorConfig, Preset
from morphscan.training.portraits import Portraits


@dataclass(frozen=True)
class Candidate:
    """One way to ship a detector: a snapshot of its weights, and the settings to read it with."""

    spec: Spec
    network: DetectorNetwork
    step: int

    def ready(self) -> DetectorNetwork:
        """Return the network with this candidate's inference settings. Candidates may share one network."""
        self.spec.configure(self.network)
        return self.network

    @torch.no_grad()
    def __call__(self, crops: np.ndarray) -> list[np.ndarray]:
        device = next(self.network.parameters()).device
        return [output.cpu().numpy() for output in self.ready()(torch.tensor(crops, device=device))]


@dataclass(frozen=True)
class Validation:
    """`raw[detector]` is photos x candidates. A treated photo was augmented, or had a trick played on it.

    `independent` holds the rows of untreated genuine photos, one for each person: those that may set thresholds.
    """

    raw: dict[str, np.ndarray]
    is_morph: np.ndarray
    is_treated: np.ndarray
    independent: np.ndarray


@dataclass(frozen=True)
class _AllCandidates:
    """Stands in for a model in `measure`. Its detectors are called `name/number`."""

    card: Preset
    locator: Locator
    candidates: dict[str, list[Candidate]]

    def detect(self, portrait: Portrait) -> dict[str, Evidence]:
        detectors = {
            f"{name}/{number}": (self.card.crops[name], candidate)
            for name, options in self.candidates.items()
            for number, candidate in enumerate(options)
        }
        return run_detectors(detectors, portrait)


def candidates_of(config: DetectorConfig, snapshots: dict[int, DetectorNetwork]) -> list[Candidate]:
    """Return every snapshot with every combination of the values in `config.choose`."""
    options = {name: values for name, values in config.choose if values}
    specs = [
        config.spec.model_copy(update=dict(zip(options, values, strict=True))) for values in product(*options.values())
    ]
    return [Candidate(spec, network, step) for step, network in snapshots.items() for spec in specs]


def validate(
    candidates: dict[str, list[Candidate]], portraits: Portraits, locator: Locator, preset: Preset
) -> Validation:
    """Measure the calibration photos and their morphs as screening would, leaving out those that it refuses.

    Raises:
        MorphscanError: It refuses all the photos, or all the morphs.
    """
    model = _AllCandidates(preset, locator, candidates)
    rows: list[dict[str, float]] = []
    kinds, genuine_rows, people, fingerprints = [], [], [], []
    with progress_bar() as bar:
        for item in bar.track(range(len(portraits)), description="Validating"):
            for portrait, is_morph, is_treated in _versions(item, portraits, model):
                try:
                    rows.append(measure(Case(portrait), model).raw)
                except NotAssessed:
                    continue
                kinds.append((is_morph, is_treated))
                if not is_morph and not is_treated:
                    genuine_rows.append(len(rows) - 1)
                    people.append(portraits.entries[item].subject)
                    fingerprints.append(fingerprint(portrait))
    if not people or (True, False) not in kinds:
        raise MorphscanError("Screening refuses the calibration photos, or their morphs. Check them with `check`.")
    raw = {
        name: np.array([[row[f"{name}/{number}"] for number in range(len(options))] for row in rows])
        for name, options in candidates.items()
    }
    morphs, treated = np.array(kinds).T
    return Validation(raw, morphs, treated, np.array(genuine_rows)[one_per_person(people, np.array(fingerprints))])


def _versions(item: int, portraits: Portraits, model: _AllCandidates) -> Iterator[tuple[Portrait, bool, bool]]:
    """A photo and what is made of it, each with whether it is a morph and whether it is treated."""
    preset = model.card
    # From the file itself, since thresholds must come from exactly what screening would see.
    yield locate(portraits.entries[item].path, model), False, False
    morphed = np.unique(np.linspace(0, len(portraits) - 1, preset.validation_morphs).astype(int))
    if item not in morphed:
        return
    rng = np.random.default_rng(item)
    method = METHODS[preset.validation_methods[item % len(preset.validation_methods)]]
    morph = method(portraits[item], portraits[portraits.partners[item][0]], 0.5, rng).portrait
    yield morph, True, False
    if preset.fusion.augmented:
        yield augment(portraits[item], item), False, True
        yield augment(morph, item), True, True
    if tricks := preset.fusion.tricks:
        yield play(tricks[rng.integers(len(tricks))], morph, rng), True, True
