"""Scoring the calibration split, and morphs made of its people, with every candidate of every detector."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, product

import numpy as np
import torch
from torch import nn

from morphscan.detectors.diffusion import Diffusion
from morphscan.detectors.probe import Probe
from morphscan.display import progress_bar
from morphscan.faces.locate import Locator, Portrait
from morphscan.models.card import DiffusionSpec, Spec
from morphscan.models.torch_backend import reading_of
from morphscan.photos.decode import decode
from morphscan.screening.repeats import fingerprint
from morphscan.synthesis.morphs import METHODS
from morphscan.synthesis.wear import worn
from morphscan.training.config import Part, Preset
from morphscan.training.portraits import Portraits


@dataclass(frozen=True)
class Candidate:
    """One way to ship a detector: a snapshot of its weights, and the settings to read it with."""

    spec: Spec
    module: nn.Module
    step: int

    def ready(self) -> nn.Module:
        """Candidates share their weights, so each sets its own reading before use."""
        if isinstance(self.module, Diffusion) and isinstance(self.spec, DiffusionSpec):
            self.module.reading = reading_of(self.spec)
        return self.module


@dataclass(frozen=True)
class Validation:
    """`raw[detector]` is photos x candidates. `fingerprints` are those of the clean genuine photos."""

    raw: dict[str, np.ndarray]
    is_morph: np.ndarray
    is_worn: np.ndarray
    fingerprints: np.ndarray


def candidates_of(part: Part, snapshots: dict[int, nn.Module]) -> list[Candidate]:
    options = {name: values for name, values in part.choose if values}
    specs = [
        part.spec.model_copy(update=dict(zip(options, values, strict=True))) for values in product(*options.values())
    ]
    return [Candidate(spec, module, step) for step, module in snapshots.items() for spec in specs]


def validate(
    candidates: dict[str, list[Candidate]], portraits: Portraits, locator: Locator, preset: Preset
) -> Validation:
    for candidate in chain(*candidates.values()):
        if isinstance(candidate.module, Probe):
            crops = (portraits[item].crop(preset.crop)[None] for item in range(len(portraits)))
            candidate.module.fit_scales(map(torch.tensor, crops))
    raw: dict[str, list[list[float]]] = {name: [] for name in candidates}
    kinds, fingerprints = [], []
    for portrait, is_morph, is_worn in _photos(portraits, locator, preset):
        crop = torch.tensor(portrait.crop(preset.crop)[None])
        for name, options in candidates.items():
            raw[name].append([_score(candidate, crop) for candidate in options])
        kinds.append((is_morph, is_worn))
        if not is_morph and not is_worn:
            fingerprints.append(fingerprint(portrait))
    morphs, worn_ones = np.array(kinds).T
    return Validation({name: np.array(rows) for name, rows in raw.items()}, morphs, worn_ones, np.array(fingerprints))


def _photos(portraits: Portraits, locator: Locator, preset: Preset) -> Iterator[tuple[Portrait, bool, bool]]:
    morphed = set(np.linspace(0, len(portraits) - 1, preset.validation_morphs).astype(int).tolist())
    with progress_bar() as bar:
        for item in bar.track(range(len(portraits)), description="Validating"):
            # From the file itself, since thresholds must come from exactly what screening would see.
            photos = [(locator(decode(portraits.entries[item].path)), False)]
            if item in morphed:
                method = METHODS[preset.validation_methods[item % len(preset.validation_methods)]]
                partner = portraits[portraits.partners[item][0]]
                photos.append((method(portraits[item], partner, 0.5, np.random.default_rng(item)).portrait, True))
            for portrait, is_morph in photos:
                yield portrait, is_morph, False
                if preset.fusion == "raising" and item in morphed:
                    yield worn(portrait if is_morph else portraits[item], item), is_morph, True


@torch.no_grad()
def _score(candidate: Candidate, crop: torch.Tensor) -> float:
    module = candidate.ready()
    return float(module(crop.to(next(module.parameters()).device))[0])
