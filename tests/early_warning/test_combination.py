from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier
from statsmodels.discrete.discrete_model import Logit

import rocpaper as rp
from rocpaper.combination.logistic import PenalisedLogit
from rocpaper.early_warning.combination import CombinationSpec, add_combinations
from rocpaper.early_warning.ranking import compute_auc_table
from rocpaper.early_warning.thresholds import LossRule
from rocpaper_notebooks.random_panels import PanelDesign

BOTH_INDICATORS = dict(indicators=["gap", "noise"])


@pytest.mark.parametrize("unit_effects", [False, True])
def test_unpenalised_logit_matches_statsmodels(crisis_panel, unit_effects):
    panel, crises, design = crisis_panel
    options = dict(BOTH_INDICATORS, penalty=0, lags=[2], unit_effects=unit_effects, lower=["noise"])
    weights = rp.combine_indicators(panel, crises, **options, **design).attrs["weights"]
    columns = panel[["gap", "noise"]]
    table = pd.concat([columns, columns.groupby(panel["country"]).shift(2)], axis=1)
    intercepts = (
        pd.get_dummies(panel["country"], dtype=float) if unit_effects else np.ones(len(panel))
    )
    labels = rp.label_periods(panel, crises, **design)
    expected = Logit(labels.to_numpy(), np.c_[table, intercepts], missing="drop").fit(disp=0).params
    weight_count = 4 if unit_effects else 5
    assert list(weights.values())[:weight_count] == pytest.approx(expected[:weight_count], abs=1e-6)


@settings(max_examples=25)
@given(
    st.integers(30, 75),
    st.sampled_from([(2, 6), "during"]),
    st.sampled_from(
        [{}, dict(lags=[1], unit_effects=True), dict(model="index"), dict(model="both")]
    ),
)
def test_real_time_scores_do_not_depend_on_future_data(cutoff_index, window, model_options):
    rng = np.random.default_rng(cutoff_index)
    panel = pd.DataFrame(
        {"unit": np.repeat([*"ABC"], 80), "year": np.tile(np.arange(1900, 1980), 3)}
    )
    is_future = panel["year"] > 1900 + cutoff_index
    scores = []
    panel[["gap", "noise", "crisis"]] = np.c_[rng.normal(size=(240, 2)), np.arange(240) % 19 > 15]
    for _ in range(2):
        design = dict(unit="unit", period="year", window=window, validation="real_time")
        scores.append(
            rp.combine_indicators(panel, "crisis", **BOTH_INDICATORS, **design, **model_options)
        )
        panel.loc[is_future, ["gap", "noise"]] = rng.normal(5, 9, size=(is_future.sum(), 2))
        panel.loc[is_future, "crisis"] = 1.0 * (rng.random(is_future.sum()) < 0.2)
    assert scores[0][~is_future].notna().any() and not scores[0].equals(scores[1])
    pd.testing.assert_series_equal(scores[0][~is_future], scores[1][~is_future], check_exact=True)


@pytest.mark.parametrize("model", ["logit", "index", "both", DecisionTreeClassifier(max_depth=2)])
def test_unit_scores_do_not_depend_on_own_crises(crisis_panel, model):
    panel, crises, design = crisis_panel
    moved_crises = crises.copy()
    moved_crises.loc[0, ["start", "end"]] = "2012Q1", "2013Q1"
    scores, moved_scores = (
        rp.combine_indicators(panel, crisis_list, **BOTH_INDICATORS, model=model, **design)
        for crisis_list in (crises, moved_crises)
    )
    is_moved_unit = panel["country"] == crises["country"][0]
    assert scores[is_moved_unit].equals(moved_scores[is_moved_unit]) and not scores.equals(
        moved_scores
    )


def test_window_scores_do_not_depend_on_their_crisis(crisis_panel):
    panel, crises, design = crisis_panel
    design = design | {"post": 0}
    options = dict(BOTH_INDICATORS, validation="crisis", **design)
    crisis_lists = crises.assign(end=crises["start"]), crises.assign(end=crises["start"]).drop(1)
    with_crisis, without_crisis = (
        rp.combine_indicators(panel, crisis_list, **options) for crisis_list in crisis_lists
    )
    labels = [rp.label_periods(panel, crisis_list, **design) for crisis_list in crisis_lists]
    in_window = (labels[0] == 1) & (labels[1] == 0)
    assert in_window.sum() == 8 and with_crisis[in_window].equals(without_crisis[in_window])


def test_weighted_index_approximates_mean_of_percentiles(crisis_panel):
    panel, crises, design = crisis_panel
    options = dict(BOTH_INDICATORS, model="index", weights={"gap": 3, "noise": 1})
    scores = rp.combine_indicators(panel, crises, **options, **design)
    expected = 100 * panel[["gap", "noise"]].rank(pct=True) @ [0.75, 0.25]
    assert (scores - expected).abs().max() < 5


def test_joint_rule_signals_when_both_indicators_signal(crisis_panel):
    panel, crises, design = crisis_panel
    options = dict(
        BOTH_INDICATORS, model="both", lower=["noise"], thresholds={"gap": 1, "noise": 0.5}
    )
    scores = rp.combine_indicators(panel, crises, **options, **design)
    assert (scores >= 0).equals((panel["gap"] >= 1) & (panel["noise"] <= 0.5))


def test_logit_auc_is_unbiased_and_improves_on_single_indicators_with_crisis_waves(rng):
    design = PanelDesign("boom", 8, common=0.5, waves=3)

    def evaluate_logit(design, n_indicators):
        data = design.sample(rng, n_indicators)
        table = compute_auc_table(
            add_combinations(data, {"logit": CombinationSpec(list(data.scores))}, LossRule()), 0.95
        )
        return table.loc["logit", "auc"], table.loc["logit", "low"] > 0.5, table["auc"][:2].mean()

    mean_auc, rejection_rate, _ = np.mean([evaluate_logit(design, 8) for _ in range(60)], axis=0)
    assert mean_auc < 0.54 and rejection_rate < 0.09
    mean_auc, _, mean_single_auc = np.mean(
        [evaluate_logit(replace(design, strength=1.4), 2) for _ in range(25)], axis=0
    )
    assert mean_auc > mean_single_auc + 0.03


def test_pairwise_difference_matches_ranking(crisis_panel):
    panel, crises, design = crisis_panel
    ranking = rp.rank_indicators(panel, crises, **BOTH_INDICATORS, **design)
    pair = rp.compare_indicators(panel, crises, **BOTH_INDICATORS, **design).iloc[0]
    assert pair["difference"] == pytest.approx(ranking["auc"]["gap"] - ranking["auc"]["noise"])
    assert pair["low"] > 0 and pair["pvalue"] < 0.05 and not ranking["tied_with_best"]["noise"]


@pytest.mark.parametrize("model", ["logit", "index", "both"])
@pytest.mark.parametrize("validation", ["unit", "crisis", "real_time"])
def test_single_crisis_has_no_out_of_sample_score(crisis_panel, model, validation):
    panel, crises, design = crisis_panel
    options = dict(BOTH_INDICATORS, model=model, validation=validation, unlisted="calm")
    with pytest.raises(ValueError, match="no out-of-sample score"):
        rp.combine_indicators(panel, crises[3:4], **options, **design)


def test_rows_whose_training_set_has_no_crisis_are_omitted_and_noted(crisis_panel):
    panel, crises, design = crisis_panel
    options = BOTH_INDICATORS | design | {"unlisted": "calm"}
    crises = crises[crises["country"].isin(["AT", "NA"])]
    scores = rp.combine_indicators(panel, crises, **options)
    # This row's fit excludes its own unit, and the years of the other unit's crisis.
    assert scores[(panel["country"] == "AT") & (panel["quarter"] == "2013Q1")].isna().all()
    assert scores[panel["country"] == "BE"].notna().all()
    ranking = rp.rank_indicators(panel, crises, combine="logit", **options)
    assert "no out-of-sample score" in " ".join(ranking.attrs["notes"])


@pytest.mark.parametrize("penalty", [None, 0, 2])
@pytest.mark.parametrize("has_units", [False, True])
def test_warm_start_gives_the_fit_of_a_cold_start(rng, penalty, has_units):
    table = rng.normal(size=(600, 4))
    labels = rng.logistic(size=600) < table @ [1, -0.5, 0, 0] - 2
    units = np.arange(600) % 3 if has_units else None
    warm = PenalisedLogit(penalty, False, aligned=True, warm_start=True)
    for size in range(150, 600, 15):
        rows = table[:size], labels[:size], units[:size] if has_units else None
        cold = PenalisedLogit(penalty, False, aligned=True).fit(*rows)
        np.testing.assert_allclose(warm.fit(*rows).log_odds_, cold.log_odds_, atol=1e-7)
        assert warm.penalty_ == cold.penalty_
