"""What the calibration split decides: each detector's candidate and direction, the fusion, and the thresholds."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from morphscan.display import say
from morphscan.metrics.bound import lowest_rate, photos_needed
from morphscan.metrics.rates import curve
from morphscan.models.calibrated import Scale, Thresholds
from morphscan.models.card import Detector
from morphscan.models.kinds import Spec
from morphscan.screening.fusion import scaled, total
from morphscan.screening.thresholds import fit_thresholds
from morphscan.training.config import Fusion
from morphscan.training.validation import Validation

Detectors = dict[str, Detector]


def error(scores: np.ndarray, validation: Validation, with_treated: bool = True) -> float:
    """Return 1 - AUC of one score for each validation photo. It is steadier than the EER on a few hundred photos."""
    used = with_treated | ~validation.is_treated
    return 1 - curve(bona_fide=scores[used & ~validation.is_morph], morph=scores[used & validation.is_morph]).auc


def fit_scale(scores: np.ndarray, validation: Validation, may_reverse: bool = True, logarithmic: bool = False) -> Scale:
    """Return the scale that gives untreated genuine photos a mean of 0 and a standard deviation of 1.

    With `may_reverse`, its direction is the one in which untreated morphs score higher.
    """
    genuine = scaled(scores[~validation.is_morph & ~validation.is_treated], Scale(logarithmic=logarithmic))
    reverse = may_reverse and error(scores, validation, with_treated=False) > 0.5
    return Scale(
        logarithmic=logarithmic,
        direction=-1 if reverse else 1,
        centre=genuine.mean(),
        spread=genuine.std() or 1.0,
    )


def best_candidate(name: str, spec: Spec, validation: Validation) -> int:
    """Return the number of the detector's best candidate.

    A detector that learned from augmented morphs is judged on all photos. One that learned from genuine photos alone
    is judged on the untreated ones, in whichever direction suits it, since treatment can reverse its error.
    """
    columns = validation.raw[name].T
    if spec.learns_from_morphs:
        return int(np.argmin([error(scores, validation) for scores in columns]))
    return int(np.argmax([abs(error(scores, validation, with_treated=False) - 0.5) for scores in columns]))


def fit_fusion(
    fusion: Fusion, specs: dict[str, Spec], raw: dict[str, np.ndarray], validation: Validation
) -> tuple[Detectors, Scale]:
    """Return each detector's scale, weight and limits, and the scale of their sum. `raw` has one score a photo."""
    detectors = {}
    for name, spec in specs.items():
        # Reconstruction errors may point either way, and are skewed until their logarithm is taken.
        is_error = not spec.learns_from_morphs
        scale = fit_scale(raw[name], validation, may_reverse=is_error, logarithmic=is_error and not fusion.raw_sum)
        detectors[name] = Detector(spec=spec, scale=scale)
    if fusion.raw_sum:
        # One direction for all, and weights that undo the scaling.
        direction = fit_scale(np.sum(list(raw.values()), axis=0), validation).direction
        detectors = {
            name: Detector(
                spec=d.spec, scale=d.scale.model_copy(update={"direction": direction}), weight=d.scale.spread
            )
            for name, d in detectors.items()
        }
    else:
        detectors = _chosen(list(_options(detectors, fusion)), raw, validation, fusion.tolerance)
    return detectors, fit_scale(total(raw, detectors), validation, may_reverse=False)


def _options(detectors: Detectors, fusion: Fusion) -> Iterator[Detectors]:
    leader, *others = detectors
    settings = [
        {"weight": weight, "floor": floor, "ceiling": ceiling}
        for weight in fusion.weights
        for floor, ceiling in fusion.limits or [(None, None)]
    ]
    for chosen in product(settings, repeat=len(others)):
        followers = {name: detectors[name].model_copy(update=own) for name, own in zip(others, chosen, strict=True)}
        yield {leader: detectors[leader]} | followers


def _chosen(
    options: list[Detectors], raw: dict[str, np.ndarray], validation: Validation, tolerance: float
) -> Detectors:
    """Of the options within `tolerance` standard errors of the best, the one that leans most on the pixel branch."""
    errors = np.array([error(total(raw, option), validation) for option in options])
    morphs = (validation.is_morph & ~validation.is_treated).sum()
    limit = errors.min() + tolerance * np.sqrt(errors.min() * (1 - errors.min()) / morphs)
    return options[max(np.flatnonzero(errors <= limit), key=lambda n: (_pixel_share(options[n]), -errors[n]))]


def _pixel_share(detectors: Detectors) -> float:
    """The weight of the detectors that see only genuine pixels. They know no morph, so they suit other tools' best."""
    pixels = [d.weight for d in detectors.values() if d.spec.trains_on in ("crops", "patches")]
    return sum(pixels) / sum(d.weight for d in detectors.values())


def vouched_thresholds(scores: np.ndarray, validation: Validation, false_alarms: float) -> Thresholds:
    """Return thresholds for `false_alarms`, or with too few people, for the lowest rate that they can vouch for."""
    genuine = scores[validation.independent]
    if len(genuine) < photos_needed(false_alarms):
        wanted, false_alarms = false_alarms, lowest_rate(len(genuine))
        say(
            f"{len(genuine)} calibration people vouch only for {false_alarms:.1%} false alarms. For {wanted:.1%}, "
            f"run `morphscan calibrate` on genuine photos of {photos_needed(wanted)} or more."
        )
    return fit_thresholds(genuine, false_alarms)
