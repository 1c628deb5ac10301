"""The public functions that evaluate the indicators in a data frame."""

from collections.abc import Iterable, Mapping
from typing import Any, Unpack

import pandas as pd

from rocpaper._docstrings import document
from rocpaper._parameters import to_names
from rocpaper.curve import Range
from rocpaper.early_warning import ranking
from rocpaper.early_warning.combination import CombinationSpec, add_combinations
from rocpaper.early_warning.indicators import IndicatorDesign, prepare_indicators
from rocpaper.early_warning.thresholds import LossRule, evaluate_real_time
from rocpaper.errors import InputError, Param


@document(
    "Makhammadiev",
    "Drehmann and Juselius 2014",
    "Chapter 10d",
    keywords=[prepare_indicators],
)
def rank_indicators(
    panel: Any,
    crises: Any,
    *,
    indicators: Iterable[str],
    lower: Iterable[str] = (),
    combine: Iterable[str] | str = (),
    validation: str | None = None,
    loss: str = "alessi_detken",
    miss_weight: float = 0.5,
    min_predicted: float = 2 / 3,
    fpr: Range = (0, 0.2),
    confidence_level: float = 0.95,
    **design: Unpack[IndicatorDesign],
) -> pd.DataFrame:
    """Rank indicators by AUROC, on the rows in which all of them have a value.

    Parameters
    ----------
    combine : list of {"logit", "index", "both"}
        Also rank these combinations of all the indicators.
    fpr : (low, high), default=(0, 0.2)
        Range of false positive rates of the standardised partial AUROC.

    Returns
    -------
    DataFrame
        One row for each indicator, with the best first. docs/early-warning.md explains the columns.
        Its ``attrs`` hold a "headline" and "notes".

    Examples
    --------
    {panel_example}
    >>> rank_indicators(panel, crises, indicators=["cpi", "bill_rate"], **design).index[0]
    'bill_rate'
    """
    from rocpaper.report.early_warning import describe_ranking

    if validation and not combine:
        raise InputError(t"{Param('validation')} requires {Param('combine')}.")
    rule = LossRule(loss, miss_weight, min_predicted)
    data = prepare_indicators(panel, crises, indicators, lower, **design)
    specs = {name: CombinationSpec([*data.scores], name, validation) for name in to_names(combine)}
    data = add_combinations(data, specs, rule)
    table = ranking.compute_ranking(data, rule, confidence_level, fpr)
    table.attrs |= describe_ranking(table, data, confidence_level)
    return table


@document("Zou and Donner 2008", "Chapter 10d", keywords=[prepare_indicators])
def compare_indicators(
    panel: Any,
    crises: Any,
    *,
    indicators: Iterable[str],
    lower: Iterable[str] = (),
    confidence_level: float = 0.95,
    **design: Unpack[IndicatorDesign],
) -> pd.DataFrame:
    """Return the difference in AUROC of each pair of indicators, with its confidence interval.

    Returns
    -------
    DataFrame
        One row for each pair, with `difference`, `low`, `high`, `pvalue` and `pvalue_adjusted`.

    Examples
    --------
    {panel_example}
    >>> len(compare_indicators(panel, crises, indicators=["cpi", "bill_rate"], **design))
    1
    """
    data = prepare_indicators(panel, crises, indicators, lower, **design)
    return ranking.compute_pair_table(data, confidence_level)


@document(
    "Bussière and Fratzscher 2006", "methods.md#Indicators combined", keywords=[prepare_indicators]
)
def combine_indicators(
    panel: Any,
    crises: Any,
    *,
    indicators: Iterable[str],
    lower: Iterable[str] = (),
    model: Any = "logit",
    validation: str | None = None,
    lags: Iterable[int | str] = (),
    unit_effects: bool = False,
    penalty: float | None = None,
    weights: Mapping[str, float] | None = None,
    thresholds: Mapping[str, float] | None = None,
    loss: str = "alessi_detken",
    miss_weight: float = 0.5,
    min_predicted: float = 2 / 3,
    **design: Unpack[IndicatorDesign],
) -> pd.Series:
    """Combine indicators into one score, which is out of sample in every row.

    Parameters
    ----------
    model : {"logit", "index", "both"} or classifier, default="logit"
        A pooled logit, a weighted mean of percentiles, a rule that requires every indicator to
        signal, or a scikit-learn classifier.
    lags : list of int or str
        Lags of each indicator to add to the logit.
    unit_effects : bool, default=False
        Add a fixed effect for each unit to the logit.
    penalty : float, optional
        Ridge penalty of the logit, with 0 for none. By default it is selected within each fit.
    weights : dict, optional
        Fixed weights of the index, by name.
    thresholds : dict, optional
        Fixed thresholds of the rule, by name.

    Returns
    -------
    Series
        On the panel's index, with NaN where no fit was possible. A logit gives standardised log
        odds. The ``attrs`` hold the "weights", "threshold" and "auc_in_sample" of the full fit.

    Examples
    --------
    {panel_example}
    >>> combine_indicators(panel, crises, indicators=["cpi", "bill_rate"], **design).name
    'logit'
    """
    data = prepare_indicators(panel, crises, indicators, lower, **design)
    settings = (to_names(lags), unit_effects, penalty, weights or {}, thresholds or {})
    spec = CombinationSpec([*data.scores], model, validation, *settings)
    data = add_combinations(data, {"": spec}, LossRule(loss, miss_weight, min_predicted), False)
    fit = data.combinations[""]
    name = model if isinstance(model, str) else type(model).__name__
    scores = data.panel.to_series(data.scores[""], name)
    scores.attrs = {"weights": fit.weights, "threshold": fit.score_threshold}
    scores.attrs["auc_in_sample"] = ranking.compute_panel_auc(data, fit.in_sample)
    return scores


@document("Drehmann and Juselius 2014", keywords=[prepare_indicators])
def auc_by_horizon(
    panel: Any,
    crises: Any,
    *,
    indicators: Iterable[str],
    lower: Iterable[str] = (),
    horizons: Iterable[int | str] | None = None,
    confidence_level: float = 0.95,
    **design: Unpack[IndicatorDesign],
) -> pd.DataFrame:
    """Return each indicator's AUROC at each horizon, against one set of tranquil rows.

    Parameters
    ----------
    horizons : list of int or str, optional
        By default, every period up to the end of the window, or up to two years for "during". The
        tranquil rows are those beyond the longest horizon.

    Returns
    -------
    DataFrame
        One row for each indicator and horizon, with `auc`, `low` and `high`.

    Examples
    --------
    {panel_example}
    >>> auc_by_horizon(panel, crises, indicators=["bill_rate"], **design)["horizon"].tolist()
    [1, 2, 3, 4]
    """
    data = prepare_indicators(panel, crises, indicators, lower, **design)
    return ranking.compute_horizon_table(data, horizons, confidence_level)


@document("Alessi and Detken 2011", keywords=[prepare_indicators])
def real_time_usefulness(
    panel: Any,
    crises: Any,
    *,
    indicators: Iterable[str],
    lower: Iterable[str] = (),
    loss: str = "alessi_detken",
    miss_weight: float = 0.5,
    min_predicted: float = 2 / 3,
    min_crises: int = 1,
    **design: Unpack[IndicatorDesign],
) -> pd.DataFrame:
    """Return each indicator's relative usefulness in sample and in real time.

    Parameters
    ----------
    min_crises : int, default=1
        Number of known crises from which to signal. A label is known once its window has passed.

    Returns
    -------
    DataFrame
        With `in_sample`, `real_time`, and `same_rows`, which applies the in-sample threshold to the
        rows of the real-time evaluation.

    Examples
    --------
    {panel_example}
    >>> table = real_time_usefulness(panel, crises, indicators=["bill_rate"], **design)
    >>> table["real_time"].item() < table["in_sample"].item()
    True
    """
    data = prepare_indicators(panel, crises, indicators, lower, **design)
    table = evaluate_real_time(data, LossRule(loss, miss_weight, min_predicted), min_crises)
    table.attrs["window"] = data.labelled.window_text
    return table


@document("Kaminsky and Reinhart 1999", keywords=[prepare_indicators])
def crisis_record(
    panel: Any,
    crises: Any,
    *,
    indicator: str,
    threshold: float,
    lower: Iterable[str] | str = (),
    **design: Unpack[IndicatorDesign],
) -> pd.DataFrame:
    """Return whether each crisis with data in its window was predicted, and the lead time.

    Parameters
    ----------
    indicator : str
        Column of the panel.

    Returns
    -------
    DataFrame
        One row for each crisis. `auc_without` is the AUROC without that crisis.

    Examples
    --------
    {panel_example}
    >>> crisis_record(panel, crises, indicator="bill_rate", threshold=6, **design)["start"][0]
    '1960Q2'
    """
    data = prepare_indicators(panel, crises, indicator, lower, **design)
    table = ranking.compute_crisis_table(data, indicator, threshold)
    table.attrs["window"] = data.labelled.window_text
    return table
