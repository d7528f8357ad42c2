"""What the calibration split decides: each detector's reading and direction, the fusion, and the thresholds."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from morphscan.display import say
from morphscan.metrics.bound import lowest_rate, photos_needed
from morphscan.metrics.rates import curve
from morphscan.models.calibrated import Scale, Thresholds
from morphscan.models.card import Detector, DiffusionSpec, Learned, Spec
from morphscan.screening.calibration import fit_thresholds
from morphscan.screening.fusion import scaled, total
from morphscan.screening.repeats import first_copies
from morphscan.training.validation import Validation

_WEIGHTS = (0.1, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0)
# Under `raising`, only unusual suspicion counts. With a lower floor, ordinary photos would gain from the
# pixel branch too, and a sharpened morph would look better than they do.
# Past the ceiling lie mostly small or retouched genuine photos, which would set the thresholds.
_RAISING = {"floor": 1.0, "ceiling": 2.0}


def error(scores: np.ndarray, validation: Validation, worn: bool = True) -> float:
    """1 - AUC, which is steadier than the EER on a few hundred photos."""
    used = worn | ~validation.is_worn
    return 1 - curve(bona_fide=scores[used & ~validation.is_morph], morph=scores[used & validation.is_morph]).auc


def fit_scale(scores: np.ndarray, validation: Validation, may_reverse: bool = True, logarithmic: bool = False) -> Scale:
    genuine = scaled(scores[~validation.is_morph & ~validation.is_worn], Scale(logarithmic=logarithmic))
    reverse = may_reverse and error(scores, validation, worn=False) > 0.5
    return Scale(
        logarithmic=logarithmic,
        direction=-1 if reverse else 1,
        centre=genuine.mean(),
        spread=genuine.std() or 1.0,
    )


def best_candidate(name: str, specs: list[Spec], validation: Validation) -> int:
    """A classifier is judged on worn photos too. The others cannot learn to bear wear, so clean ones decide."""
    columns = validation.raw[name].T
    if isinstance(specs[0], Learned):
        return int(np.argmin([error(scores, validation) for scores in columns]))
    return int(np.argmax([abs(error(scores, validation, worn=False) - 0.5) for scores in columns]))


def fit_fusion(
    kind: str, specs: dict[str, Spec], raw: dict[str, np.ndarray], validation: Validation
) -> tuple[dict[str, Detector], Scale]:
    detectors = {}
    for name, spec in specs.items():
        # Reconstruction errors may point either way, and are skewed until their logarithm is taken.
        is_error = not isinstance(spec, Learned)
        detectors[name] = Detector(
            spec=spec, scale=fit_scale(raw[name], validation, is_error, is_error and kind != "sum")
        )
    if kind == "sum":
        # The paper adds raw errors: one direction for all, and weights that undo the scaling.
        direction = fit_scale(np.sum(list(raw.values()), axis=0), validation).direction
        detectors = {
            name: Detector(
                spec=d.spec, scale=d.scale.model_copy(update={"direction": direction}), weight=d.scale.spread
            )
            for name, d in detectors.items()
        }
    else:
        detectors = _chosen(list(_fusions(detectors, kind)), raw, validation)
    return detectors, fit_scale(total(raw, detectors), validation, may_reverse=False)


def _chosen(
    options: list[dict[str, Detector]], raw: dict[str, np.ndarray], validation: Validation
) -> dict[str, Detector]:
    """Of the fusions within one standard error of the best, the one that leans most on the pixel branch.

    The validation morphs are our own, and flatter a detector that sees more than texture. The pixel
    branch knows no morph, so it carries over to other tools best.
    """
    errors = np.array([error(total(raw, option), validation) for option in options])
    morphs = (validation.is_morph & ~validation.is_worn).sum()
    limit = errors.min() + np.sqrt(errors.min() * (1 - errors.min()) / morphs)
    return options[max(np.flatnonzero(errors <= limit), key=lambda n: (_pixel_share(options[n]), -errors[n]))]


def _pixel_share(detectors: dict[str, Detector]) -> float:
    pixels = [d.weight for d in detectors.values() if isinstance(d.spec, DiffusionSpec) and not d.spec.features]
    return sum(pixels) / sum(d.weight for d in detectors.values())


def _fusions(detectors: dict[str, Detector], kind: str) -> Iterator[dict[str, Detector]]:
    """The first detector leads. Under `raising`, the others can only add to its score."""
    leader, *others = detectors
    limits = _RAISING if kind == "raising" else {}
    for weights in product(_WEIGHTS, repeat=len(others)):
        yield {leader: detectors[leader]} | {
            name: detectors[name].model_copy(update={"weight": weight, **limits})
            for name, weight in zip(others, weights, strict=True)
        }


def vouched_thresholds(scores: np.ndarray, validation: Validation, false_alarms: float) -> Thresholds:
    """Too few photos do not waste a training run: the card then states the rate that they can vouch for."""
    genuine = scores[~validation.is_morph & ~validation.is_worn][first_copies(validation.fingerprints)]
    if len(genuine) < photos_needed(false_alarms):
        wanted, false_alarms = false_alarms, lowest_rate(len(genuine))
        say(
            f"{len(genuine)} calibration photos vouch only for {false_alarms:.1%} false alarms. For {wanted:.1%}, "
            f"run `morphscan calibrate` on {photos_needed(wanted)} or more genuine photos."
        )
    return fit_thresholds(genuine, false_alarms)
