import numpy as np
import pytest

import rocpaper as rp


def test_probit_matches_proc(published):
    # smooth(roc(labels, marker), method="binormal")
    table, labels, reference = published
    for name, marker in reference["markers"].items():
        curve = rp.roc(labels, table[name], direction=marker["way"], method="probit")
        estimates = {"a": curve.mu / curve.sigma, "b": 1 / curve.sigma, "auc": curve.auc}
        assert estimates == pytest.approx(
            {key: marker["binormal_smooth"][key] for key in estimates}, abs=1e-9
        )


def test_binormal_ml_matches_reference_on_hanley_mcneil_table():
    # Hanley and McNeil (1982), table 1. The expected values are from an independent fit.
    counts = [33, 6, 6, 11, 2, 3, 2, 2, 11, 33]
    labels = np.repeat([0, 1], 5).repeat(counts)
    ratings = np.tile(range(5), 2).repeat(counts)
    curve = rp.roc(labels, ratings, method="binormal_ml")
    assert (curve.a, curve.b) == pytest.approx((1.656782, 0.713002), abs=2e-6)


@pytest.mark.parametrize("method", ["probit", "binormal_ml"])
def test_binormal_fit_fails_on_separated_classes(draw, method):
    with pytest.raises(rp.EstimationError):
        rp.roc(*draw(15, 15, shift=50), method=method)
