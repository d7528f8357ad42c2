import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from morphscan.models.kinds.classifier import ClassifierSpec
from morphscan.models.kinds.diffusion import DiffusionSpec
from morphscan.screening.fusion import total
from morphscan.training.config import Fusion
from morphscan.training.fitting import best_candidate, error, fit_fusion, fit_scale, vouched_thresholds
from morphscan.training.validation import Validation

SPECS = {"learned": ClassifierSpec(kind="classifier", backbone="any"), "pixels": DiffusionSpec(kind="diffusion")}


def validation(is_morph, is_treated=None, independent=(), **raw):
    is_morph = np.array(is_morph, bool)
    is_treated = np.zeros_like(is_morph) if is_treated is None else np.array(is_treated, bool)
    return Validation({k: np.array(v) for k, v in raw.items()}, is_morph, is_treated, np.array(independent, int))


def test_the_error_is_one_minus_the_auc():
    rng = np.random.default_rng(0)
    labels = rng.random(200) < 0.4
    scores = rng.normal(labels)
    assert error(scores, validation(labels)) == pytest.approx(1 - roc_auc_score(labels, scores))


def test_a_scale_comes_from_untreated_genuine_photos_and_points_at_the_morphs():
    photos = validation([0, 0, 0, 1], [0, 0, 1, 0])
    scale = fit_scale(np.array([4.0, 8, 100, 1]), photos)
    assert (scale.centre, scale.spread, scale.direction) == (6, 2, -1)
    assert fit_scale(np.array([4.0, 8, 100, 1]), photos, may_reverse=False).direction == 1


def test_only_a_learned_detector_is_judged_on_treated_photos():
    # The first candidate is perfect until the morphs are treated. The second always makes one mistake.
    columns = np.array([[0, 1, 2, 3, -1, -2], [0, 2, 1, 3, 4, 5]]).T
    photos = validation([0, 0, 1, 1, 1, 1], [0, 0, 0, 0, 1, 1], x=columns)
    assert best_candidate("x", SPECS["learned"], photos) == 1
    assert best_candidate("x", SPECS["pixels"], photos) == 0


@pytest.mark.parametrize(("shift", "weight"), [(0.5, 0.5), (2, 2)])
def test_the_weight_is_the_closed_forms_for_independent_normal_evidence(shift, weight):
    rng = np.random.default_rng(0)
    labels = np.arange(20_000) % 2
    raw = {"learned": rng.normal(labels), "pixels": np.exp(-rng.normal(shift * labels))}
    detectors, _ = fit_fusion(Fusion(weights=(0.1, 0.5, 1, 2, 5), tolerance=0), SPECS, raw, validation(labels))
    assert (detectors["pixels"].weight, detectors["pixels"].scale.direction) == (weight, -1)


def test_with_limits_the_pixel_branch_cannot_clear_a_photo():
    raw = {"learned": np.array([-1.0, 1, 3, 3]), "pixels": np.exp([-1.0, 1, -9, -9])}
    detectors, _ = fit_fusion(Fusion(weights=(2,), limits=((1, 2),)), SPECS, raw, validation([0, 0, 1, 1]))
    probes = {"learned": np.full(3, 3.0), "pixels": np.exp([50, -1.5, -50])}
    assert total(probes, detectors).tolist() == pytest.approx([3, 4, 5])


def test_the_papers_fusion_is_the_sum_of_raw_errors():
    raw = {"a": np.array([1.0, 3, 9]), "b": np.array([10.0, 50, 70])}
    detectors, _ = fit_fusion(Fusion(raw_sum=True), dict.fromkeys(raw, SPECS["pixels"]), raw, validation([0, 0, 1]))
    assert np.diff(total(raw, detectors)).tolist() == pytest.approx([42, 26])


def test_thresholds_count_each_person_once():
    photos = validation([0] * 8, independent=[0, 2, 4, 6])
    threshold = vouched_thresholds(np.linspace(0.1, 0.8, 8), photos, 0.01).morph
    assert (threshold.photos, threshold.false_alarms) == (4, pytest.approx(1 - 0.05**0.25, abs=1e-3))
    assert threshold.score == pytest.approx(0.7)
