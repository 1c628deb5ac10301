import numpy as np
import pandas as pd
import pytest

import rocpaper as rp
from rocpaper.early_warning.dependence import DependenceModel
from rocpaper.early_warning.ranking import compute_auc_table
from rocpaper_notebooks.random_panels import PanelDesign, compute_pooled_auc

INDICATORS = ["noise", "gap"]


def test_ranking_matches_auc_and_best_threshold(crisis_panel):
    panel, crises, design = crisis_panel
    labels = rp.label_periods(panel, crises, **design)
    table = rp.rank_indicators(panel, crises, indicators=INDICATORS, **design)
    assert table["beats_chance"].to_dict() == {"gap": True, "noise": False}
    assert table["tied_with_best"].tolist() == [True, False]
    best = table.iloc[0]
    sample = dict(y_true=labels, y_score=panel["gap"], nan_policy="omit")
    assert best["low"] < best["auc"] == rp.auc(**sample) < best["high"]
    assert best["threshold"] == rp.best_threshold(**sample).threshold
    assert best["usefulness"] == pytest.approx(rp.best_threshold(**sample).youden)
    assert (best["n_positive"], best["n_crises"]) == (64, 8)


@pytest.mark.parametrize("loss", ["alessi_detken", "sarlin"])
def test_threshold_minimises_loss(crisis_panel, loss):
    panel, crises, design = crisis_panel
    labels = rp.label_periods(panel, crises, **design)
    gap = panel["gap"]
    prevalence = labels.mean()
    costs = (0.8, 0.2) if loss == "alessi_detken" else (0.8 * prevalence, 0.2 * (1 - prevalence))
    losses = [
        costs[0] * (gap[labels == 1] < threshold).mean()
        + costs[1] * (gap[labels == 0] >= threshold).mean()
        for threshold in gap
    ]
    table = rp.rank_indicators(
        panel, crises, indicators=["gap"], loss=loss, miss_weight=0.8, **design
    )
    assert table.loc["gap", "usefulness"] == pytest.approx(1 - min(losses) / min(costs))


def test_threshold_minimises_noise_to_signal_subject_to_min_predicted(crisis_panel):
    panel, crises, design = crisis_panel
    labels = rp.label_periods(panel, crises, **design)
    ratios = []
    for threshold in panel["noise"][labels == 1]:
        record = rp.crisis_record(panel, crises, indicator="noise", threshold=threshold, **design)
        if record["predicted"].mean() >= 2 / 3:
            table = rp.signal_table(labels, panel["noise"], nan_policy="omit", threshold=threshold)
            ratios.append(table.noise_to_signal)
    ranking = rp.rank_indicators(
        panel, crises, indicators=["noise"], loss="noise_to_signal", **design
    )
    assert ranking.loc["noise", "noise_to_signal"] == pytest.approx(min(ratios))


def test_lower_direction_negates_threshold(crisis_panel):
    panel, crises, design = crisis_panel
    panel["minus"] = -panel["gap"]
    table = rp.rank_indicators(
        panel, crises, indicators=["gap", "minus"], lower=["minus"], **design
    )
    assert table["auc"].nunique() == 1 and table["threshold"].sum() == 0


def test_short_series_reduces_common_rows_and_is_noted(crisis_panel):
    panel, crises, design = crisis_panel
    full_sample = rp.rank_indicators(panel, crises, indicators=["gap"], **design).iloc[0]
    panel["noise"] = panel["noise"].where(panel["quarter"] > "2000")
    table = rp.rank_indicators(panel, crises, indicators=INDICATORS, **design)
    assert table.loc["gap", "auc_own_rows"] == full_sample["auc"] != table.loc["gap", "auc"]
    assert "shortest series is noise" in table.attrs["notes"][0]


def test_two_crises_give_no_interval(crisis_panel):
    panel, crises, design = crisis_panel
    table = rp.rank_indicators(panel, crises[:2], indicators=["noise"], unlisted="drop", **design)
    assert table[["low", "high"]].isna().all(axis=None)
    assert "fewer than three crises" in table.attrs["notes"][0]
    assert table.attrs["headline"].endswith("the sample has only 2 crises.")
    assert table["pvalue"].isna().all() and not table["beats_chance"].any()


def test_overlapping_crises_are_merged(crisis_panel):
    panel, _, design = crisis_panel
    crises = pd.DataFrame({"country": "AT", "start": ["2002Q1", "2002Q2", "2009Q1"], "end": None})
    table = rp.rank_indicators(panel, crises, indicators=["gap"], unlisted="drop", **design)
    assert table.loc["gap", "n_crises"] == 1 and "ongoing" in " ".join(table.attrs["notes"])


def test_constant_indicator_never_signals(crisis_panel):
    panel, crises, design = crisis_panel
    table = rp.rank_indicators(panel.assign(flat=1), crises, indicators=["flat"], **design)
    assert table.loc["flat", ["auc", "threshold", "usefulness"]].tolist() == [0.5, np.inf, 0]


def test_crisis_record_and_horizon_auc_match_direct_computation(crisis_panel):
    panel, crises, design = crisis_panel
    labels = rp.label_periods(panel, crises, **design)
    gap = panel["gap"]
    austria = rp.crisis_record(panel, crises, indicator="gap", threshold=2, **design).iloc[0]
    window = gap[18:26]  # Austria's crisis starts in row 30
    assert (austria["peak"], austria["lead"]) == (window.max(), 30 - (window >= 2).idxmax())
    auc_without = rp.auc(labels.drop(window.index), gap.drop(window.index), nan_policy="omit")
    assert austria["auc_without"] == pytest.approx(auc_without)
    horizons = rp.auc_by_horizon(panel, crises, indicators=["gap"], **design).set_index("horizon")
    starts = panel.reset_index().merge(crises.rename(columns={"start": "quarter"}))["index"]
    gap_at_horizon = gap[starts - 6].to_numpy()[:, None]
    concordance = (np.sign(gap_at_horizon - gap[labels == 0].to_numpy()) + 1) / 2
    assert horizons.loc[6, "auc"] == pytest.approx(concordance.mean())


def test_variance_equals_sum_over_row_pairs(rng):
    data = PanelDesign("box", units=3, periods=60, common=0.5).sample(rng)
    model = DependenceModel(data)
    ranks = model.compute_residuals(data.rank("x0", data.common_rows, keep_order=True))
    unit, time = model.weights.nonzero()
    pair_class = np.abs(time - time[:, None]) + 1000 * (unit != unit[:, None])
    products = pd.Series(np.outer(ranks[unit, time], ranks[unit, time]).ravel())
    covariance = (
        products.groupby(pair_class.ravel()).transform("mean").to_numpy().reshape(pair_class.shape)
    )
    taper = np.cos(np.pi * np.minimum(pair_class % 1000 / ranks.shape[1], 0.5)) ** 2
    weights = model.weights[unit, time]
    assert model.estimate_variance(ranks)[0] == pytest.approx(
        weights @ (covariance * taper) @ weights
    )


WAVE_OPTIONS = dict(units=20, common=0.5, waves=3)


@pytest.mark.parametrize(
    "design",
    [
        PanelDesign("box", **WAVE_OPTIONS, strength=0.8),
        PanelDesign("short", periods=120, strength=1),
    ],
)
def test_interval_attains_coverage_and_agrees_with_test(rng, design):
    panels = [design.sample(rng) for _ in range(300)]
    table = pd.concat(compute_auc_table(panel, 0.95) for panel in panels)
    true_auc = compute_pooled_auc(panels)
    assert ((table["low"] <= true_auc) & (true_auc <= table["high"])).mean() > 0.91
    assert table["beats_chance"].equals(table["low"] > 0.5)
    assert table["beats_chance"].equals(table["pvalue"] < 0.05)


@pytest.mark.parametrize(("strength", "min_power"), [(1.7, 0.7), (8, 0.99)])
def test_power_increases_with_boom_strength(rng, strength, min_power):
    design = PanelDesign("boom", **WAVE_OPTIONS, strength=strength)
    table = pd.concat(compute_auc_table(design.sample(rng), 0.95) for _ in range(100))
    assert table["beats_chance"].mean() > min_power


def test_familywise_error_rate_is_controlled_for_null_indicators(rng):
    tables = [compute_auc_table(PanelDesign("box").sample(rng, 20), 0.95) for _ in range(100)]
    assert np.mean([table["auc"].max() for table in tables]) > 0.75
    assert np.mean([table["beats_chance"].any() for table in tables]) < 0.08


def test_tied_with_best_holds_for_equal_but_not_opposite_indicators(rng):
    design = PanelDesign("box", **WAVE_OPTIONS, strength=0.8)
    tables = [compute_auc_table(design.sample(rng, 2), 0.95) for _ in range(200)]
    assert np.mean([table["tied_with_best"].all() for table in tables]) > 0.92
    data = PanelDesign("short", periods=120, strength=4).sample(rng, 2)
    data.scores["x1"] -= 4.8 * (data.labelled.status == 1)
    assert compute_auc_table(data, 0.95)["tied_with_best"].tolist() == [True, False]


def test_indicator_with_interval_below_that_of_leader_is_not_tied(rng):
    disjoint_count = 0
    for _ in range(30):
        data = PanelDesign("boom", 3, strength=1.6).sample(rng, 10)
        data.scores["x0"] *= -1
        table = compute_auc_table(data, 0.95)
        is_disjoint = table["high"] < table["low"][table["auc"].idxmax()]
        assert not table["tied_with_best"][is_disjoint].any()
        disjoint_count += is_disjoint.sum()
    assert disjoint_count > 0
