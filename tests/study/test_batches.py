"""A batch gives the results of its samples one at a time."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import rocpaper as rp
from rocpaper._validation import BinarySample
from rocpaper.errors import EstimationError, InputError
from rocpaper.estimators import PAPER_METHODS, load_estimator
from rocpaper.inference.auc import INTERVAL_METHODS
from rocpaper.inference.difference_tests import SignFlipTest
from rocpaper.inference.score_test import AucScoreTest
from rocpaper.inference.variance import estimate_aucs
from rocpaper.study import Scenario, simulate, simulate_intervals

MODELS = [(2, 1.5), "Poisson counts"]


@pytest.mark.parametrize("method", [*PAPER_METHODS[:6], "box_cox"])
def test_batched_estimator_matches_a_plain_function(method):
    methods = {"batch": method, "loop": lambda x, y: load_estimator(method)(x, y)}
    results = simulate(MODELS, [2, (25, 9)], methods, replicates=30, n_jobs=1)
    batch, loop = (rows.drop(columns="method") for _, rows in results.groupby("method"))
    pd.testing.assert_frame_equal(*(x.reset_index(drop=True) for x in (batch, loop)), atol=1e-7)


@pytest.mark.parametrize("clusters", [None, np.arange(40) % 9])
def test_batched_tests_match_single_calls(clusters):
    labels = np.arange(40) < 15
    a, b = np.random.default_rng(0).normal(2 * labels, size=(2, 60, 40)).round()
    influence = estimate_aucs(BinarySample(labels, [a, b], clusters=clusters))
    paired = SignFlipTest.from_influence(influence, 0, 1)
    limits = AucScoreTest.from_influence(influence).compute_limits(0.025)
    actual = np.transpose([*limits, *paired.compute_limits(0.025), paired.one_sided_pvalue])
    for row, first, second in zip(actual, a, b, strict=True):
        one = rp.auc_interval(labels, first, cluster=clusters)
        two = rp.compare_auc(labels, first, second, cluster=clusters)
        assert row == pytest.approx([one.low, one.high, two.low, two.high, two.pvalue / 2])


@pytest.mark.parametrize("method", INTERVAL_METHODS)
def test_simulated_intervals_are_those_of_auc_interval(method):
    results = simulate_intervals([(1, 1)], [(9, 6)], [method], 0.9, replicates=4, n_jobs=1)
    assert results["true_auc"].to_numpy() == pytest.approx(0.76025, abs=1e-5)
    for row in results.itertuples():
        scores = np.concatenate(Scenario.binormal(1).sample((9, 6), 2009, row.replicate))
        expected = rp.auc_interval([0] * 9 + [1] * 6, scores, method=method, confidence_level=0.9)
        assert (row.low, row.high) == pytest.approx((expected.low, expected.high))


def test_user_interval_records_its_failures():
    def compute_limits(negatives, positives, confidence_level):
        if negatives[0] > 0.5:
            raise EstimationError("Too high")
        return (np.nan if negatives[0] < -0.5 else 0), confidence_level

    run = partial(simulate_intervals, [(1, 1)], [5], replicates=40, n_jobs=1)
    results = run([compute_limits])
    assert results["failure"].nunique() == 2
    assert (results["high"] == 0.95).equals(results["failure"].isna())
    with pytest.raises(InputError, match=r"must return \(low, high\)"):
        run([lambda *_: 0.5])
