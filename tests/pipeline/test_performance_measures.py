"""The chapters' performance measures, rounding and styles."""

import numpy as np
import pandas as pd
import pytest

import rocpaper as rp
from rocpaper.study import error_ratio, simulate
from rocpaper_notebooks.curve_study import compare_estimators, summarise_cells
from rocpaper_notebooks.output import round_table
from rocpaper_notebooks.scenarios import TEST_FAMILIES, TUNING_FAMILIES
from rocpaper_notebooks.styles import get_method_styles


def test_constant_estimator_has_only_bias_and_the_ratios_match_the_library():
    methods = {"diagonal": lambda x, y: rp.binormal_curve(0), "wre": "weighted_regression"}
    cells = compare_estimators([(2, 1)], [15], methods, 40, 1, n_jobs=1).set_index("method")
    assert cells.loc["diagonal", "squared_bias"] == pytest.approx(
        cells.loc["diagonal", "mise"], rel=0.01
    )
    results = simulate(
        [(2, 1)], [15], ["empirical", "weighted_regression"], replicates=40, seed=1, n_jobs=1
    )
    expected = error_ratio(results, "weighted_regression", "empirical", "levy").iloc[0]
    actual = cells.loc["wre", ["levy", "levy_se", "failures"]].tolist()
    assert actual == pytest.approx(expected[["ratio", "ratio_se", "failures"]].tolist())


def test_standard_error_of_a_mean_includes_the_variance_between_scenarios():
    cells = pd.DataFrame(
        {"scenario": [*"ab"], "method": "m", "levy": np.exp([-1, 1]), "levy_se": 0}
    )
    cells = cells.assign(mise=1, squared_bias=0, variance=1, failures=0)
    assert summarise_cells(cells)[["levy", "levy_se"]].iloc[0].tolist() == pytest.approx([1, 1])


def test_tuning_and_test_families_are_disjoint():
    tuning, test = (
        {family(0.5)().dist.name for family in x.values()} for x in (TUNING_FAMILIES, TEST_FAMILIES)
    )
    assert len(tuning) == len(test) == 10 and not tuning & test


def test_table_is_rounded_to_its_standard_errors():
    table = pd.DataFrame(
        {"x": [0.123456, 1 / 3], "x_se": [0.01234, np.nan], "y": [0.1 + 0.2, 1e-17]}
    )
    expected = pd.DataFrame({"x": [0.123, 0.333333], "x_se": [0.012, np.nan], "y": [0.3, 0]})
    pd.testing.assert_frame_equal(round_table(table), expected, check_exact=True)


def test_any_number_of_methods_have_distinct_colours():
    styles = get_method_styles([*rp.METHODS, *map(str, range(40))])
    assert len({style["color"] for style in styles.values()}) == len(styles)
