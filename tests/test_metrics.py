import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.stats import norm
from sklearn.metrics import roc_auc_score, roc_curve

from morphscan.metrics.bound import bounded_threshold, lowest_rate, photos_needed
from morphscan.metrics.intervals import person_weights
from morphscan.metrics.rates import Ranking, curve


@pytest.mark.parametrize(
    ("bona_fide", "morph", "eer", "auc"),
    [
        ([1, 1, 1], [1, 1], 0.5, 0.5),
        ([1, 2], [3, 4], 0, 1),
        ([3, 4], [1, 2], 1, 0),
        ([1, 2, 3, 5], [4, 6, 7, 8], 0.25, 15 / 16),
        ([1, 2], [2, 3], 0.25, 7 / 8),
        ([1, 2, 4], [3, 5], 1 / 3, 5 / 6),
    ],
)
def test_worked_cases(bona_fide, morph, eer, auc):
    rates = curve(bona_fide=bona_fide, morph=morph)
    assert (rates.eer, rates.auc) == pytest.approx((eer, auc))


def test_the_two_kinds_of_error_are_not_swapped():
    rates = curve(bona_fide=range(100), morph=[49.5, 97.5, *[200] * 8])
    assert (rates.macer_at(0.01), rates.macer_at(0.05)) == pytest.approx((0.2, 0.1))
    assert (rates.bscer_at(0.1), rates.bscer_at(0.05)) == pytest.approx((0.02, 0.5))


SCORES = st.lists(st.integers(0, 12), min_size=1, max_size=40)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(SCORES, SCORES)
def test_agreement_with_scikit_learn(bona_fide, morph):
    labels, scores = [0] * len(bona_fide) + [1] * len(morph), bona_fide + morph
    false, true, _ = roc_curve(labels, scores, drop_intermediate=False)
    place = np.arange(len(false))
    crossing = brentq(lambda t: np.interp(t, place, false + true - 1), 0, place[-1])
    rates = curve(bona_fide=bona_fide, morph=morph)
    assert rates.auc == pytest.approx(roc_auc_score(labels, scores))
    assert rates.eer == pytest.approx(np.interp(crossing, place, false), abs=1e-9)
    assert rates.macer_at(0.05) == pytest.approx(1 - true[false <= 0.05].max())


def test_weights_are_repeats():
    weighted = Ranking(bona_fide=[1, 4, 2], morph=[3, 5]).curve(np.array([2, 3, 0]), np.array([1, 2]))
    assert weighted.summary() == pytest.approx(curve(bona_fide=[1, 1, 4, 4, 4], morph=[3, 5, 5]).summary())


def test_people_are_resampled_whole():
    weights = np.array(list(person_weights(["a", "a", "b", "c", "a+b"], 50)))
    assert (weights[:, 0] == weights[:, 1]).all()
    assert (weights[:, 1:4].sum(axis=1) == 3).all()
    assert (weights[:, 4] == weights[:, 0] * weights[:, 2]).all()
    assert weights[:, 0].std() > 0


def test_how_many_photos_a_bound_needs():
    assert (photos_needed(0.01), photos_needed(0.05)) == (299, 59)
    assert all(photos_needed(lowest_rate(count)) == count for count in range(1, 400))
    with pytest.raises(ValueError, match="299"):
        bounded_threshold(range(298), 0.01)


@pytest.mark.parametrize(("count", "rate"), [(320, 0.01), (1000, 0.01), (100, 0.05)])
def test_the_bound_holds_in_simulation_and_is_not_slack(count, rate):
    rng = np.random.default_rng(0)
    held = np.mean([norm.sf(bounded_threshold(rng.normal(size=count), rate)) <= rate for _ in range(3000)])
    assert 0.95 <= held < 0.985


def test_tied_scores_stay_under_the_threshold():
    assert bounded_threshold([0.5] * 400, 0.01) > 0.5
