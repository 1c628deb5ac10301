import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from rocpaper.study import error_ratio, summarise
from rocpaper_notebooks.claims import (
    ABOVE_ONE,
    BELOW_ONE,
    check_failure_rate,
    check_failure_trend,
    check_ratios,
)
from rocpaper_notebooks.coverage import count_misses, exceeds_miss_rate
from rocpaper_notebooks.curve_study import summarise_cells


def build_results(**errors):
    """Build results with one cell per row of each method's errors, and one replicate per column."""
    frames = [
        pd.DataFrame(values).rename_axis(index="scenario", columns="replicate").stack()
        for values in errors.values()
    ]
    stacked = pd.concat(frames, keys=list(errors), names=["method"]).rename("grid_error")
    return stacked.reset_index().assign(n_negative=9, n_positive=9)


def test_monte_carlo_errors_match_standard_deviation_across_runs(rng):
    first = rng.gamma(5, size=(300, 200))
    rows = build_results(a=first, b=first + rng.gamma(2, size=first.shape))
    summary = summarise(rows).query("method == 'a'")
    ratios = error_ratio(rows, "a", "b")
    for table, name in ((summary, "mean"), (summary, "sd"), (ratios, "ratio")):
        assert table[name].std() == pytest.approx(table[f"{name}_se"].mean(), rel=0.15)


def test_error_ratio_uses_replicates_where_both_methods_succeeded():
    rows = build_results(a=[[1, 2, 3, 90]], b=[[2, 4, 6, np.nan]])
    assert summarise(rows)["failures"].tolist() == [0, 1]
    assert error_ratio(rows, "a", "b").loc[0, ["ratio", "pairs", "failures"]].tolist() == [
        0.5,
        3,
        1,
    ]


def test_ratio_check_counts_supporting_and_contradicting_cells(rng):
    errors = rng.gamma(5, size=(2, 50))
    rows = build_results(a=errors, b=errors + rng.random((2, 50)))
    supported, contradicted = (
        check_ratios(rows, "", "a", "b", allowed).count_cells()
        for allowed in (BELOW_ONE, ABOVE_ONE)
    )
    assert (
        supported["for"],
        supported["against"],
        contradicted["for"],
        contradicted["against"],
    ) == (2, 0, 0, 2)


def test_failure_checks_use_exact_intervals_and_sample_size_order():
    rows = build_results(a=np.where(np.arange(200) < [[92], [20]], np.nan, 1.0))
    rows = rows.assign(n_negative=10 + 10 * rows["scenario"], mu=2.0, sigma=1.0)
    check = check_failure_rate("", rows, "a", (0.21, 0.40))
    exact = binomtest(92, 200).proportion_ci()
    assert check.evidence.loc[0, ["low", "high"]].tolist() == pytest.approx(list(exact))
    assert [check.count_cells()[outcome] for outcome in ("for", "against", "undecided")] == [
        0,
        1,
        1,
    ]
    assert check_failure_trend("", rows, "a", "n_negative").count_cells()["for"] == 1
    rows["n_negative"] *= -1
    assert check_failure_trend("", rows, "a", "n_negative").count_cells()["against"] == 1


def test_method_ranking_matches_known_values():
    cells = pd.DataFrame({"method": [*"aabb"], "scenario": [*"xyxy"], "levy": [0.5, 2, 0.5, 0.5]})
    cells = cells.assign(levy_se=0, mise=1, squared_bias=0, variance=1, failures=[0, 1, 0, 0])
    table = summarise_cells(cells).set_index("method")[["levy", "worst_levy", "failures"]]
    assert table.T.to_dict("list") == {"a": [1, 2, 1], "b": [0.5, 0.5, 0]}


def test_count_misses_separates_misses_from_failures():
    counts = count_misses("a", [0, 0.6, np.nan, 0.5], [1, 0.8, np.nan, np.inf], 0.5)
    assert counts == pytest.approx(
        {"procedure": "a", "samples": 3, "misses": 1, "failures": 1, "width": 0.6}
    )


def test_exceeds_miss_rate_rarely_rejects_nominal_rate_and_rejects_doubled_rate(rng):
    nominal, doubled = (
        exceeds_miss_rate(rng.binomial(1000, rate, 4000), 1000, 0.07) for rate in (0.07, 0.14)
    )
    assert nominal.mean() < 0.03 and doubled.all()
