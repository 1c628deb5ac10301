import numpy as np
import pytest

import rocpaper as rp
from rocpaper.estimators.adaptive import BIN_EDGES, PRIOR, build_dictionary, estimate_adaptive
from rocpaper.study import error_ratio, simulate
from rocpaper.study.catalogue import SCENARIOS


@pytest.mark.parametrize("name", SCENARIOS)
def test_adaptive_curve_converges_in_every_scenario(name):
    scenario = SCENARIOS[name]
    curve = estimate_adaptive(*scenario.sample((30_000, 30_000), 1, 0))
    assert rp.levy_distance(curve, scenario.truth) < 0.01


def test_adaptive_levy_error_is_below_empirical_on_small_samples():
    results = simulate(
        ["lognormal", "Cauchy"], [15], ["empirical", "adaptive"], replicates=100, n_jobs=1
    )
    assert (error_ratio(results, "adaptive", "empirical", "levy")["ratio"] < 0.8).all()


@pytest.mark.parametrize(
    ("scores", "low", "high"),
    [([1, 1, 1, 1], 0.5, 0.5), ([1, 2, 3, 4], 0.7, 1), ([np.inf, 2, 1, -np.inf], 0, 0.3)],
)
def test_adaptive_curve_is_defined_with_two_scores_per_class(scores, low, high):
    assert low - 1e-4 <= rp.roc([0, 0, 1, 1], scores, method="adaptive").auc <= high + 1e-4


def test_reversed_direction_gives_complementary_auc(draw):
    sample = draw(16, 16)
    aucs = [
        rp.roc(*sample, method="adaptive", direction=direction).auc
        for direction in ("higher", "lower")
    ]
    assert sum(aucs) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("sizes", [(40, 40), (60, 25)])
def test_posterior_weights_are_proportional_to_rank_likelihoods(sizes):
    negatives, positives = SCENARIOS["exponential"].sample(sizes, 3, 0)
    weights = estimate_adaptive(negatives, positives).weights
    fpr, tpr = build_dictionary(PRIOR)
    n_negative, n_positive = sizes
    is_positive = np.argsort(-np.concatenate([negatives, positives])) >= n_negative
    cumulative_positives = np.append(0, is_positive.cumsum())
    positive_counts = np.diff(
        np.interp(BIN_EDGES, np.linspace(0, 1, n_negative + n_positive + 1), cumulative_positives)
    )
    bin_sizes = (n_negative + n_positive) * np.diff(BIN_EDGES)

    def compute_log_likelihood(index):
        expected = np.diff(
            np.interp(
                (n_negative + n_positive) * BIN_EDGES,
                n_negative * fpr[index] + n_positive * tpr[index],
                n_positive * tpr[index],
            )
        )
        probability = (expected / bin_sizes).clip(1e-6, 1 - 1e-6)
        return (
            positive_counts * np.log(probability)
            + (bin_sizes - positive_counts) * np.log(1 - probability)
        ).sum()

    top_indices = weights.argsort()[-200:]
    log_ratios = np.log(weights[top_indices]) - [
        compute_log_likelihood(index) for index in top_indices
    ]
    assert np.ptp(log_ratios) < 1e-2


def test_adaptive_mise_is_below_empirical_for_uniform_classes():
    results = simulate(
        ["uniform, nearly separated"], [200], ["empirical", "adaptive"], replicates=100, n_jobs=1
    )
    assert (error_ratio(results, "adaptive", "empirical", "squared_error")["ratio"] < 1).all()
