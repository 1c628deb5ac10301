"""The complete early-warning analysis of `rocpaper signals`, and its robustness checks."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rocpaper._files import FRAME_NAME, is_path
from rocpaper._report import Report, format_call
from rocpaper._validation import check_threshold
from rocpaper.early_warning import config
from rocpaper.early_warning import thresholds as signals
from rocpaper.early_warning.combination import CombinationSpec, add_combinations
from rocpaper.early_warning.config import CRISIS_FLAG, SeriesPipeline, resolve_options
from rocpaper.early_warning.indicators import IndicatorSet
from rocpaper.early_warning.labels import POSITIVE, validate_window
from rocpaper.early_warning.ranking import compute_pair_table, compute_ranking
from rocpaper.early_warning.thresholds import LossRule
from rocpaper.early_warning.transforms import scale_basel_smoothing
from rocpaper.errors import InputError, InsufficientDataError, Param
from rocpaper.io.options import ReadOptions
from rocpaper.io.panel import load_crises
from rocpaper.options import IndicatorOptions, SeriesOptions, document_options

MAX_PAIRED_INDICATORS = 12
SMOOTHING_FACTORS = (1 / 250, 1 / 16, 1)  # of Basel's value: 1,600 and 25,000 suit shorter cycles
MISS_WEIGHTS = (0.3, 0.5, 0.7)


@dataclass(frozen=True)
class IndicatorStudy:
    """The inputs of the analysis. `crises` is a table, or the name of the crisis series."""

    options: IndicatorOptions
    pipeline: SeriesPipeline
    crises: Any
    combinations: dict[str, CombinationSpec]
    rule: LossRule

    def build_indicators(self, smoothing: float | None = None, **overrides: Any) -> IndicatorSet:
        design = self.options.select_fields("unit", "covered", "unlisted", "post", "exclude")
        design |= self.options.select_fields("ignore_unmatched")
        design |= {"period": "", "window": self.options.window or "during"} | overrides
        data = self.pipeline.build_indicators(self.crises, smoothing, **design)
        # A trend's burn-in can consume a short history, or all the periods before the crises.
        is_positive = data.labelled.status == POSITIVE
        rows = is_positive if is_positive.any() else ~is_positive
        for name in self.pipeline.ranked:
            is_empty = np.isnan(data.scores[name][rows]).all()
            if is_empty and "burn_in" in self.pipeline.count_lost_rows(data, name, rows):
                burn_in = Param("burn_in", self.pipeline.specs[name].burn_in)
                raise InsufficientDataError(
                    t"With {burn_in}, the trend leaves {name!r} no value"
                    t"{f' {data.labelled.window_text}' if is_positive.any() else ''}. Shorten it."
                )
        return add_combinations(data, self.combinations, self.rule)


@dataclass(frozen=True, repr=False)
class IndicatorReport(Report):
    """The results of `evaluate_indicators`. A notebook displays them, and `save` writes them.

    Attributes
    ----------
    results : DataFrame
        The ranking, as `rank_indicators` returns it. Without a crisis, each `auc` is NaN, and
        `real_time`, `comparisons` and `robustness` are empty.
    stated_thresholds, real_time, latest : DataFrame
        The performance of each stated threshold, real-time usefulness, and the latest signals.
    comparisons, robustness : DataFrame
        Pairwise differences, and the ranking under alternative specifications.
    findings, notes : list of str
        The results in prose, and what was read and assumed.
    methods : str
        A methods section for a paper.
    """

    study: IndicatorStudy
    data: IndicatorSet
    results: pd.DataFrame
    stated_thresholds: pd.DataFrame
    thresholds: pd.Series  # an indicator's first stated threshold, or else its optimal one

    @property
    def has_auc(self) -> bool:
        return bool(self.results["auc"].notna().any())

    def get_view(self) -> Any:
        from rocpaper.report.early_warning import IndicatorView

        return IndicatorView(self)

    @cached_property
    def latest(self) -> pd.DataFrame:
        return signals.tabulate_latest(self.data, self.thresholds)

    @cached_property
    def real_time(self) -> pd.DataFrame:
        if not self.has_auc:
            return pd.DataFrame(columns=["real_time"])
        return signals.evaluate_real_time(self.data, self.study.rule).loc[self.results.index]

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        arguments = (self.data, self.study.options.level, MAX_PAIRED_INDICATORS)
        return compute_pair_table(*arguments) if self.has_auc else pd.DataFrame()

    @cached_property
    def robustness(self) -> pd.DataFrame:
        """One row for each variant and indicator. A variant that leaves no crisis has NaN."""
        if not self.has_auc:
            return pd.DataFrame()
        columns = ["auc", "low", "high", "pvalue_adjusted", "beats_chance"]
        columns += ["threshold", "usefulness"]
        tables = [self.results[columns].assign(choice="main", value="")]
        for choice, value in dict.fromkeys(self._list_variants()):
            study = self.study
            if choice == "miss_weight":
                study = replace(study, rule=replace(study.rule, miss_weight=value))
            try:
                data = study.build_indicators(**{} if choice == "miss_weight" else {choice: value})
                table = compute_ranking(data, study.rule, study.options.level)[columns]
            except InsufficientDataError:
                table = self.results[[]].reindex(columns=columns).assign(beats_chance=False)
            text = "{} to {}".format(*value) if choice == "window" else f"{value:,.10g}"
            tables.append(table.assign(choice=choice, value=text))
        return pd.concat(tables).reset_index()[["choice", "value", "indicator", *columns]]

    def _list_variants(self) -> list[tuple[str, Any]]:
        """Return the pairs of an option and an alternative value."""
        options = self.study.options
        pipeline = self.study.pipeline
        window = self.data.labelled.window
        windows = [validate_window(bounds, pipeline.panel) for bounds in options.try_window]
        if window and not windows:
            low, high = window
            windows = [(1, high), (1, high - low + 1), (low, high + -(-high // 3))]
        variants: list[tuple[str, Any]] = [("window", x) for x in windows if x != window]
        if not window:  # the end of a crisis is then the uncertain choice
            variants += [("post", self.data.labelled.post + 12 // pipeline.panel.frequency.months)]
        specs = pipeline.specs.items()
        used = {pipeline.get_smoothing(name) for name, spec in specs if "gap" in spec.transform}
        defaults = [factor * scale_basel_smoothing(pipeline.panel) for factor in SMOOTHING_FACTORS]
        smoothings = options.try_smoothing or defaults
        variants += [("smoothing", x) for x in smoothings if used and {x} != used]
        weights = options.try_miss_weight or MISS_WEIGHTS
        return variants + [("miss_weight", x) for x in weights if x != options.miss_weight]


@document_options(IndicatorOptions, "Makhammadiev", "early-warning.md#The settings file")
def evaluate_indicators(panel: Any, crises: Any = None, **options: Any) -> IndicatorReport:
    """Evaluate early-warning indicators. The keywords are the flags of `rocpaper signals`.

    Parameters
    ----------
    panel : DataFrame, str, Path or list of those
        One or more panels, or a settings file.
    crises : DataFrame, str or Path, optional
        The list of crises or, with `crisis_column`, the table that has that column. Without either,
        the stated `threshold` values are monitored.

    Returns
    -------
    IndicatorReport
        With the ranking in `results`, the current signals in `latest`, and `save`.

    Examples
    --------
    {panel_example}
    >>> evaluate_indicators(panel, crises, growth="cpi", **design).results["auc"].round(2).to_dict()
    {'cpi growth': 0.78}
    """
    if "confidence_level" in options:
        options["level"] = options.pop("confidence_level")
    frames: dict[str, Any] = {}

    def name_source(source: Any) -> str:
        if is_path(source):
            return str(source)
        frames[name := f"{FRAME_NAME} no. {len(frames) + 1}"] = source
        return name

    files = list(map(name_source, panel if isinstance(panel, list | tuple) else [panel]))
    columns = [name for frame in frames.values() for name in getattr(frame, "columns", ())]
    if isinstance(crises, str) and crises in columns:
        options["crisis_column"] = crises
    elif crises is not None:
        options["crises"] = name_source(crises)
    if isinstance(options.get("series"), dict):
        options["series"] = options["series"] | {
            name: table | {"file": name_source(table["file"])}
            for name, table in options["series"].items()
            if isinstance(table, dict) and "file" in table
        }
    call = format_call("rp.evaluate_indicators", files[0] if len(files) == 1 else files, options)
    return analyse_indicators(resolve_options(options | {"panel": files}), call, frames)


def analyse_indicators(options: IndicatorOptions, call: str, frames: Any = None) -> IndicatorReport:
    study = _load_study(options, frames or {})
    data = study.build_indicators()
    specs = study.pipeline.specs
    pairs = [(name, value) for name in study.pipeline.ranked for value in specs[name].threshold]
    stated = pd.DataFrame(pairs, columns=["indicator", "threshold"])
    for _, value in pairs:
        check_threshold(value)
    if POSITIVE in data.labelled.status:
        results = compute_ranking(data, study.rule, options.level)
        masks = [data.scores[name] >= data.signs[name] * value for name, value in pairs]
        stated = stated.join(
            pd.DataFrame(signals.measure_signals(data, x, study.rule) for x in masks)
        )
    elif pairs:
        index = pd.Index(study.pipeline.ranked, name="indicator")
        results = pd.DataFrame(np.nan, index, ["auc", "low", "high", "threshold"])
    else:
        raise InsufficientDataError(
            t"There is no crisis to predict in the rows ({data.labelled.format_counts()}). Give "
            t"{Param('crises')} or {Param('crisis_column')}, or monitor a {Param('threshold')}."
        )
    thresholds = results["threshold"].copy()
    thresholds.update(dict(reversed(pairs)))
    return IndicatorReport(call, study, data, results, stated, thresholds)


def _load_study(options: IndicatorOptions, frames: dict[str, Any]) -> IndicatorStudy:
    rule = LossRule(options.loss, options.miss_weight)
    if options.min_predicted is not None:
        rule = replace(rule, min_predicted=options.min_predicted)
    specs, combinations = config.resolve_specs(options)
    # The panel's number format and encoding do not apply to a separate file of crises.
    reading = options.select_fields("date_format", "replace")
    reading["sheet"] = options.crises_sheet
    if options.crisis_column is not None:
        if CRISIS_FLAG in specs:
            raise InputError(f"The name {CRISIS_FLAG!r} is reserved. Rename that indicator.")
        flag = options.select_fields("unit", "frequency")
        flag["period"] = options.period or ["period"]
        if options.crises is None:
            flag |= options.read_keywords
        else:
            flag |= reading | {"file": options.crises}
            flag["replace"] = options.replace + options.rename_unit
            flag["period"] = options.crises_period or flag["period"]
        specs[CRISIS_FLAG] = SeriesOptions(column=options.crisis_column, rank=False, **flag)
    pipeline = config.read_series(specs, options, frames)
    if options.crisis_column is not None or options.crises is None:
        return IndicatorStudy(options, pipeline, CRISIS_FLAG, combinations, rule)
    unit = options.unit or (None if pipeline.panel.units == [""] else "country")
    layout = (unit, pipeline.panel.units, options.crises_columns, options.rename_unit)
    source = frames.get(str(options.crises), options.crises)
    crises = load_crises(source, *layout, ReadOptions(**reading))
    pipeline = replace(pipeline, notes=pipeline.notes + crises.notes)
    return IndicatorStudy(replace(options, unit=unit), pipeline, crises.frame, combinations, rule)
