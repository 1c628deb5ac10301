import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, norm

import rocpaper as rp


@pytest.mark.parametrize("direction", ["higher", "lower"])
@pytest.mark.parametrize(
    ("options", "loss"),
    [
        ({}, lambda sensitivity, specificity: -sensitivity - specificity),
        (
            {"criterion": "closest"},
            lambda sensitivity, specificity: np.hypot(1 - sensitivity, 1 - specificity),
        ),
        (
            {"criterion": "cost", "prevalence": 0.2, "cost_ratio": 6},
            lambda sensitivity, specificity: 6 * 0.2 * (1 - sensitivity) + 0.8 * (1 - specificity),
        ),
        (
            {"criterion": "sensitivity", "at_least": 0.9},
            lambda sensitivity, specificity: 9 * (sensitivity < 0.9) - specificity,
        ),
        (
            {"criterion": "specificity", "at_least": 0.8},
            lambda sensitivity, specificity: 9 * (specificity < 0.8) - sensitivity,
        ),
    ],
)
def test_best_threshold_minimizes_loss_over_observed_scores(draw, direction, options, loss):
    sign = 1 if direction == "higher" else -1
    for _ in range(10):
        labels, scores = draw(30, 20, shift=sign, digits=1)

        def compute_rates(threshold, labels=labels, scores=scores):
            predicted = sign * scores >= sign * threshold
            return predicted[labels == 1].mean(), (~predicted)[labels == 0].mean()

        result = rp.best_threshold(labels, scores, direction=direction, n_resamples=0, **options)
        assert (result.sensitivity, result.specificity) == pytest.approx(
            compute_rates(result.threshold)
        )
        assert loss(*compute_rates(result.threshold)) == pytest.approx(
            min(loss(*compute_rates(score)) for score in scores)
        )


def test_threshold_table_matches_wilson_interval_and_bayes_rule(draw):
    table = rp.threshold_table(*draw(30, 20), prevalence=0.1, method="wilson")
    for row in table.iloc[[5, 20, 40]].itertuples():
        wilson = binomtest(row.tp, 20).proportion_ci(method="wilson")
        assert (row.sensitivity_low, row.sensitivity_high) == pytest.approx(tuple(wilson))
        tp_probability = 0.1 * row.sensitivity
        fp_probability = 0.9 * (1 - row.specificity)
        assert row.ppv == pytest.approx(tp_probability / (tp_probability + fp_probability))
        assert row.npv == pytest.approx(
            (0.9 - fp_probability) / (1 - tp_probability - fp_probability)
        )
        assert row.lr_negative == pytest.approx((1 - row.sensitivity) / row.specificity)
        if row.fp:  # Simel's interval is undefined at a zero cell
            assert row.ppv_low <= row.ppv <= row.ppv_high


def test_likelihood_ratio_interval_includes_uncertainty_of_perfect_sensitivity():
    labels = np.repeat([1, 0, 0], [3, 500, 500])
    scores = np.repeat([1, 1, 0], [3, 500, 500])
    row = rp.threshold_table(labels, scores).iloc[0]
    # The specificity is nearly known, so the limit is that of three successes in three trials.
    assert row.sensitivity_low / 0.5 < row.lr_positive_low < 3 / (3 + 1.96**2) / 0.5


def test_out_of_bag_youden_corrects_selection_bias(draw):
    results = [rp.best_threshold(*draw(15, 15), n_resamples=100) for _ in range(400)]
    true_youden = np.mean(
        [norm.cdf(result.threshold) - norm.cdf(result.threshold - 1) for result in results]
    )
    assert np.mean([result.youden for result in results]) > true_youden + 0.12
    assert np.mean([result.out_of_bag_youden for result in results]) == pytest.approx(
        true_youden, abs=0.06
    )


@pytest.mark.parametrize("shift", [0, 1])
def test_intervals_attain_coverage_at_selected_threshold(draw, shift):
    results = [rp.best_threshold(*draw(300, 30, shift), n_resamples=0) for _ in range(400)]
    limits = np.array(
        [
            [result.measures[f"sensitivity_{bound}"] for bound in ("low", "high")]
            for result in results
        ]
    )
    true_sensitivity = norm.sf([result.threshold - shift for result in results])
    assert np.mean((limits[:, 0] <= true_sensitivity) & (true_sensitivity <= limits[:, 1])) > 0.93
    if shift:
        assert (
            np.mean([result.threshold_low <= 0.5 <= result.threshold_high for result in results])
            > 0.93
        )


def test_constrained_threshold_reports_interval_at_constraint(draw):
    sample = draw(20, 40)
    result = rp.best_threshold(*sample, criterion="specificity", at_least=0.9)
    assert result.at_bound == rp.sensitivity_interval(*sample, specificity=0.9)


@pytest.mark.parametrize("options", [{}, {"criterion": "sensitivity", "at_least": 0.8}])
def test_threshold_interval_is_reflected_with_direction(draw, options):
    labels, scores = draw(60, 50, shift=1.5)
    result = rp.best_threshold(labels, scores, **options)
    reflected = rp.best_threshold(labels, -scores, direction="lower", **options)
    assert result.threshold_low < result.threshold < result.threshold_high
    assert (-reflected.threshold_high, -reflected.threshold_low) == (
        result.threshold_low,
        result.threshold_high,
    )


def test_repr_shows_ties_and_out_of_bag_estimates():
    text = repr(rp.best_threshold([0, 0, 0, 1, 1, 1], [1, 3, 5, 2, 4, 6], rng=1))
    assert "score >= 6" in text and "tied with 4, 2" in text and "out of bag" in text


def test_constrained_threshold_has_clopper_pearson_interval(reference_data):
    table = pd.read_csv(reference_data / "diagnostic" / "asah.csv")
    options = dict(pos_label="Poor", criterion="specificity", at_least=0.9)
    measures = rp.best_threshold(table["outcome"], table["wfns"], **options).measures
    interval = measures["sensitivity_low"], measures["sensitivity_high"]
    assert measures["sensitivity"] == pytest.approx(18 / 41)
    assert interval == pytest.approx(tuple(binomtest(18, 41).proportion_ci()))


def test_selected_threshold_interval_contains_that_of_a_fixed_threshold(draw):
    for size in (3, 8, 40, 300):
        labels, scores = draw(size, 12, digits=0)
        best = rp.best_threshold(labels, scores, n_resamples=0)
        fixed = rp.accuracy_at(labels, scores, threshold=best.threshold).measures
        for name in ("sensitivity", "specificity"):
            assert best.measures[f"{name}_low"] <= fixed[f"{name}_low"] + 1e-12
            assert best.measures[f"{name}_high"] >= fixed[f"{name}_high"] - 1e-12
