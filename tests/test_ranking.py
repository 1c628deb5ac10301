"""Rank statistics, compared with a brute-force comparison of all pairs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu

import rocpaper as rp
from rocpaper._arrays import sort_with_order
from rocpaper._ranking import rank_classes

score_lists = st.lists(st.integers(0, 4) | st.floats(allow_nan=False), min_size=1, max_size=12)


@given(score_lists, score_lists)
def test_placements_and_operating_points_match_brute_force(negatives, positives):
    x = np.sort(np.array(negatives, float))
    y = np.sort(np.array(positives, float))
    concordance = (y > x[:, None]) + (y == x[:, None]) / 2
    ranking = rank_classes(x[::-1], y[::-1])
    assert ranking.auc == pytest.approx(concordance.mean())
    np.testing.assert_allclose(ranking.compute_positive_placements(), concordance.mean(axis=0))
    np.testing.assert_allclose(ranking.compute_negative_placements(), concordance.mean(axis=1))
    for threshold, false_positives, true_positives in zip(
        *ranking.compute_operating_points(), strict=True
    ):
        assert (false_positives, true_positives) == ((x >= threshold).sum(), (y >= threshold).sum())


@pytest.mark.parametrize("digits", [0, 3, 12])
def test_auc_matches_mann_whitney_with_blocks_and_threads(draw, digits):
    labels, values = draw(130_000, 110_000, digits=digits)
    u_statistic = mannwhitneyu(values[labels == 1], values[labels == 0]).statistic
    assert rp.auc(labels, values) == pytest.approx(u_statistic / 130_000 / 110_000, abs=1e-14)


def test_weighted_auc_weights_pairs_by_product(draw, rng):
    labels, values = draw(20, 15, digits=0)
    weights = rng.random(35)
    is_negative = labels == 0
    is_positive = labels == 1
    concordance = (np.sign(values[is_positive] - values[is_negative][:, None]) + 1) / 2
    expected = np.average(concordance, weights=np.outer(weights[is_negative], weights[is_positive]))
    assert rp.auc(labels, values, sample_weight=weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    "draw_values",
    [
        lambda rng: rng.normal(size=5000),
        lambda rng: rng.normal(size=5000).round(1).astype(np.float32),
        lambda rng: 1 + rng.integers(999, size=5000) * 2.0**-52,
        lambda rng: rng.integers(2**62, 2**62 + 999, size=5000),
        lambda rng: rng.choice([-np.inf, -1e308, -0.0, 0.0, 5e-324, 1e308, np.inf], 5000),
    ],
)
def test_packed_sort_matches_numpy_sort(rng, draw_values):
    values = draw_values(rng)
    ordered, order = sort_with_order(values)
    np.testing.assert_array_equal(ordered, np.sort(values))
    np.testing.assert_array_equal(ordered, values[order])
    assert np.unique(order).size == values.size
