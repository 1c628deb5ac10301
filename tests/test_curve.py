import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm

import rocpaper as rp

STEP_CURVE = rp.RocCurve([0, 0, 0.5, 0.5, 1], [0, 0.2, 0.4, 0.8, 1])


def test_curve_is_right_continuous_at_vertical_step():
    assert STEP_CURVE([0, 0.25, 0.5, 1]) == pytest.approx([0.2, 0.3, 0.8, 1])


@pytest.mark.parametrize("axis", ["fpr", "tpr"])
@pytest.mark.parametrize("boundary", [0.1, 0.4, 0.5, 0.9])
def test_partial_aucs_sum_to_auc(axis, boundary):
    partial_aucs = [
        STEP_CURVE.partial_auc(**{axis: span}) for span in ((0, boundary), (boundary, 1))
    ]
    assert sum(partial_aucs) == pytest.approx(STEP_CURVE.auc)


@pytest.mark.parametrize(("mu", "sigma"), [(0, 1), (1, 1), (2, 0.1), (-1, 5), (6, 1)])
def test_binormal_curve_matches_closed_form(mu, sigma):
    curve = rp.binormal_curve(mu, sigma)
    t = np.array([1e-200, 1e-12, 0.3, 1 - 1e-12])
    np.testing.assert_allclose(curve(t), norm.cdf((mu + norm.ppf(t)) / sigma), rtol=1e-12)
    assert curve.auc == pytest.approx(norm.cdf(mu / np.hypot(1, sigma)), abs=1e-8)
    assert curve.partial_auc((0.1, 0.3)) == pytest.approx(quad(curve, 0.1, 0.3)[0], abs=1e-8)


@pytest.mark.parametrize(
    "invalid_call",
    [
        lambda: rp.RocCurve([0, 0.6, 0.5, 1], [0, 0.1, 0.2, 1]),
        lambda: rp.RocCurve([0, 1], [0.1, 1]),
        lambda: STEP_CURVE(1.5),
        lambda: STEP_CURVE(np.nan),
        lambda: STEP_CURVE.partial_auc((0.3, 0.1)),
        lambda: STEP_CURVE.partial_auc((0, 0.1), tpr=(0, 0.1)),
        lambda: rp.binormal_curve(1, 0),
    ],
)
def test_invalid_curve_arguments_raise_value_error(invalid_call):
    with pytest.raises(ValueError, match=r"fpr|tpr|t must|sigma"):
        invalid_call()
