"""Properties of every estimator in `METHODS`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rocpaper as rp

pytestmark = pytest.mark.parametrize("method", rp.METHODS)
RANK_METHODS = ("empirical", "weighted_regression", "probit", "binormal_ml", "adaptive")
RANK_METHODS += ("bernstein", "bayesian_bootstrap", "proper_binormal", "concave_hull")
score_lists = st.lists(
    st.integers(1, 5).map(float) | st.floats(allow_nan=False), min_size=2, max_size=14
)


@settings(max_examples=60)
@given(score_lists, score_lists)
def test_estimator_returns_valid_curve_or_raises_estimation_error(method, negatives, positives):
    labels = [0] * len(negatives) + [1] * len(positives)
    try:
        curve = rp.roc(labels, negatives + positives, method=method)
    except rp.EstimationError as error:
        assert method not in ("empirical", "adaptive")
        assert 'method="empirical"' in str(error)
        return
    tpr = curve(np.linspace(0, 1, 50))
    assert (np.diff(tpr) >= -1e-12).all() and tpr[0] >= 0 and tpr[-1] == 1
    assert (curve.fpr[0], curve.tpr[0], curve.fpr[-1], curve.tpr[-1]) == (0, 0, 1, 1)
    assert 0 <= curve.auc <= 1


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_curve_is_invariant_to_location_and_scale(method, draw, scale):
    labels, values = draw(40, 25)
    # A Box-Cox transformation depends on the origin of scores that have one sign.
    shift = 1 if method in ("box_cox", "ensemble") else 3
    markers = (values, (values + shift) * scale)
    curves = (rp.roc(labels, marker, method=method) for marker in markers)
    assert rp.levy_distance(*curves) < 1e-3


def test_identical_class_distributions_give_auc_of_one_half(method):
    ratings = np.repeat([1, 2, 3, 4, 5], [8, 14, 20, 11, 7])
    curve = rp.roc(np.repeat([0, 1], 60), np.tile(ratings, 2), method=method)
    assert curve.auc == pytest.approx(0.5, abs=0.015)


@pytest.mark.parametrize("shift", [1.0, -0.7])
def test_curve_converges_on_binormal_scores(method, draw, shift):
    curve = rp.roc(*draw(20_000, 8_000, shift), method=method)
    is_concave = method in ("proper_binormal", "concave_hull")
    expected = rp.binormal_curve(max(shift, 0) if is_concave else shift)
    assert rp.levy_distance(curve, expected) < 0.015


def test_only_rank_methods_are_invariant_to_monotone_transformation(method, draw):
    labels, values = draw(40, 30)
    curves = (rp.roc(labels, marker, method=method) for marker in (values, np.exp(2 * values)))
    assert (rp.levy_distance(*curves) < 1e-12) == (method in RANK_METHODS)


def test_unknown_option_is_rejected(method, draw):
    with pytest.raises(ValueError, match="no option 'smoothnes'"):
        rp.roc(*draw(10, 10), method=method, smoothnes=1)
