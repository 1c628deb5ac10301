"""The panel interval and p-value, reimplemented naively from Chapter 10d in its notation."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

import rocpaper as rp


def h(theta):
    return ((1 - theta) / (2 - theta) + theta / (1 + theta)) / 2


def compute_spectrum(sequence):
    return np.fft.fft([*sequence, 0, *sequence[:0:-1]]).real.clip(0)


def sum_over_lags(sequence):
    return sequence[0] + 2 * sequence[1:].sum()


def compute_ranks_and_weights(labels, scores):
    r, w = np.empty((2, len(labels)))
    for rows, sign in [(labels == 0, -1), (labels == 1, 1)]:
        ranks = stats.rankdata(scores[rows])
        r[rows] = (ranks - ranks.mean()) / rows.sum()
        w[rows] = sign / rows.sum()
    r = r if r.any() else w
    return r / np.sqrt(12 * np.mean(r**2)), w


def aggregate_by_lag(values, pairs, time_differences, lags):
    """Return the sum and the mean of the products over the rows in `pairs`, at each lag."""
    products = np.outer(values, values)[pairs]
    time_differences = time_differences[pairs]
    products_by_lag = [products[time_differences == lag] for lag in lags]
    sums = np.array([lag_products.sum() for lag_products in products_by_lag])
    return sums, sums / [max(lag_products.size, 1) for lag_products in products_by_lag]


def compute_panel_interval(labels, scores, unit, time, alpha=0.025):
    """Return the confidence limits of the AUC, and its two-sided p-value."""
    auc = (np.sign(np.subtract.outer(scores[labels == 1], scores[labels == 0])).mean() + 1) / 2
    r, w = compute_ranks_and_weights(labels, scores)
    n_units = len(set(unit))
    span = np.ptp(time) + 1
    lags = np.arange(span / 2)
    taper = np.cos(np.pi * lags / span) ** 2
    time_differences = np.subtract.outer(time, time)
    is_same_unit = np.equal.outer(unit, unit)
    gamma, chi = (
        aggregate_by_lag(r, pairs, time_differences, lags)[1] * taper
        for pairs in (is_same_unit, ~is_same_unit)
    )
    within, across = (
        aggregate_by_lag(w, pairs, time_differences, lags)[0]
        for pairs in (is_same_unit, ~is_same_unit)
    )
    common = chi + (gamma - chi) / n_units
    p1 = within + across
    p2 = within - (within + across) / n_units
    v1 = max(0, sum_over_lags(common * p1))
    v2 = max(0, sum_over_lags((gamma - chi) * p2))
    variance = max(v1 + v2, gamma[0] * np.sum(w**2))

    phi = np.clip(gamma[1] / gamma[0], 0, 0.99)

    def compute_df(sequence):
        p = compute_spectrum(sequence) * compute_spectrum(phi**lags * taper)
        return max(1, span / (2 * len(lags)) * p.sum() ** 2 / np.sum(p**2)) if p.any() else 1

    f = (v1 + v2) ** 2 / (v1**2 / compute_df(p1) + v2**2 / (compute_df(p2) * max(n_units - 1, 1)))
    t = stats.t.isf(alpha, f)

    psi = min(0.99, phi + 2.5 * (1 + 3 * phi) / span)
    steps = np.arange(1, span)
    s = min(0.99, (1 + 2 * np.sum((1 - steps / span) * psi**steps)) / span)
    unobserved_variance = s / (1 - s) * max(0, common[0]) / gamma[0]

    def compute_lower_limit(auc):
        def compute_excess(theta):
            return (auc - theta) ** 2 - t**2 * 12 * variance * theta * (1 - theta) * h(theta)

        theta = brentq(compute_excess, 0, auc - 1e-12) if auc else 0
        return min(theta, ndtr(ndtri(theta) / np.sqrt(1 + unobserved_variance)))

    pvalue = min(1, 2 * stats.t.sf((auc - 0.5) / np.sqrt(variance), f))
    return compute_lower_limit(auc), 1 - compute_lower_limit(1 - auc), pvalue


def assert_matches_reference(panel, crises, design, name):
    rows = panel.assign(label=rp.label_periods(panel, crises, **design))
    rows = rows.dropna(subset=["label", name])
    time = pd.PeriodIndex(rows.quarter, freq="Q").asi8
    unit = pd.factorize(rows.country)[0]
    expected = compute_panel_interval(rows.label.to_numpy(), rows[name].to_numpy(), unit, time)
    result = rp.rank_indicators(panel, crises, indicators=[name], **design).iloc[0]
    assert (result.low, result.high, result.pvalue) == pytest.approx(expected, abs=1e-6)


def add_indicators(panel, crises, design, rng):
    labels = rp.label_periods(panel, crises, **design).fillna(0)
    random_walk = panel.groupby("country").noise.cumsum() / 4
    cycle = rng.normal(size=120).cumsum()[pd.factorize(panel.quarter, sort=True)[0]]
    return panel.assign(
        reverse=-panel.gap,
        tied=panel.gap.round(),
        persistent=random_walk + 2 * labels,
        shared=cycle + panel.gap + 4 * labels,
        separating=random_walk + 50 * labels,
        equal_to_label=labels,
    )


INDICATORS = [
    "gap",
    "noise",
    "reverse",
    "tied",
    "persistent",
    "shared",
    "separating",
    "equal_to_label",
]


@pytest.mark.parametrize("name", INDICATORS)
def test_interval_matches_reference_with_several_units(rng, crisis_panel, name):
    _, crises, design = crisis_panel
    assert_matches_reference(add_indicators(*crisis_panel, rng), crises, design, name)


@pytest.mark.parametrize("name", INDICATORS)
def test_interval_matches_reference_with_unbalanced_panel(rng, crisis_panel, name):
    _, crises, design = crisis_panel
    panel = add_indicators(*crisis_panel, rng)
    # One country starts late, some rows are absent and some values are missing.
    panel = panel[(panel.country != "DK") | (panel.quarter >= "2000")]
    panel = panel[panel.quarter != "1990Q1"].sample(frac=0.8, random_state=rng)
    panel[name] = panel[name].mask(rng.random(len(panel)) < 0.1)
    assert_matches_reference(panel, crises, design, name)


@pytest.mark.parametrize("name", INDICATORS)
def test_interval_matches_reference_with_one_unit(rng, crisis_panel, name):
    panel, crises, design = crisis_panel
    panel = panel[panel.country == "AT"]
    crises = crises[crises.country.isin(["AT", "DK", "NA"])].assign(country="AT")
    assert_matches_reference(add_indicators(panel, crises, design, rng), crises, design, name)
