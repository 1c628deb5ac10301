"""The options of each command. Flags, help texts and notebook parameters are derived from them."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from rocpaper._docstrings import document
from rocpaper._files import FRAME_NAME
from rocpaper._parameters import Options, option
from rocpaper.errors import InputError, Param, check_choice
from rocpaper.io.options import ReadOptions

# The groups of flags in the help.
OUTPUT = "output"
THRESHOLD = "threshold"
CRISES = "crises"
SERIES = "indicators"
FURTHER = "further analyses"
MODELS = "combinations, which are evaluated out of sample"
VARIANTS = "robustness"
TRANSFORMS = ("level", "gap", "percent_gap", "growth", "change", "log_change", "sum", "global_mean")


def _require_one(first: str, second: str, has_first: bool, has_second: bool) -> None:
    if has_first == has_second:
        raise InputError(t"Pass either {Param(first)} or {Param(second)}.")


@dataclass(frozen=True, kw_only=True)
class FileOptions(ReadOptions):
    level: float = option("LEVEL", "the confidence level", 0.95, OUTPUT)

    def map_paths(self, function: Callable[[str], str]) -> Self:
        raise NotImplementedError

    @property
    def files(self) -> list[str]:
        paths: dict[str, str] = {}
        self.map_paths(lambda path: paths.setdefault(path, path))
        return [path for path in paths if not path.startswith(FRAME_NAME)]


@dataclass(frozen=True, kw_only=True)
class MarkerOptions(FileOptions):
    file: str = option("FILE", "CSV, TSV, a workbook, Parquet, Stata or SPSS")
    label: str | None = option("COLUMN", "the column with the classes")
    score: list[str] = option("COLUMN", "a marker, or a pattern such as 'gene_*'", ())
    positive: list[str] = option("VALUE", "a positive class, unless it is 1 or TRUE", ())
    negative: list[str] = option("VALUE", "a negative class, if more than one remains", ())
    cases: str | None = option("COLUMN", "the cases' scores, in place of a label and a score")
    controls: str | None = option("COLUMN", "the controls' scores")
    lower: list[str] = option("COLUMN", "a marker whose low values indicate a case", ())
    any_direction: bool = option(None, "select each marker's direction from the data", False)
    cluster: str | None = option("COLUMN", "the patient, if one can have several rows")
    weight: str | None = option("COLUMN", "the number of subjects that each row stands for")
    cohort: bool = option(None, "the sample has the population's prevalence", False)
    name: list[str] = option("COLUMN=TEXT", "the display name of a marker or class", (), OUTPUT)
    method: str = option(
        "NAME", "auto; published, as in pROC and epiR; delong, for AUCs only", "auto"
    )
    criterion: str = option(
        "NAME", "youden, closest, cost, sensitivity or specificity", "youden", THRESHOLD
    )
    at_least: float | None = option("P", "the minimum sensitivity or specificity", None, THRESHOLD)
    prevalence: float | None = option("P", "for predictive values and cost", None, THRESHOLD)
    cost_ratio: float | None = option("N", "false positives per false negative", None, THRESHOLD)
    threshold: list[str] = option("COLUMN=VALUE", "a prespecified cut-off", ())
    train: list[str] = option("COLUMN=VALUE", "the training rows; the rest are for validation", ())
    validation: str | None = option("FILE", "a validation cohort; the first file is for training")
    validation_sheet: str | None = option("NAME", "its sheet, which may be in the first file")
    specificity_range: list[tuple] = option(("LO", "HI"), "a partial AUC", (), FURTHER)
    sensitivity_range: list[tuple] = option(("LO", "HI"), "a partial AUC", (), FURTHER)
    at_specificity: list[float] = option("P", "the sensitivity at this value", (), FURTHER)
    at_sensitivity: list[float] = option("P", "the specificity at this value", (), FURTHER)
    by: list[str] = option("COLUMN", "compare its subgroups, and adjust for it", (), FURTHER)
    adjust: list[str] = option("COLUMN", "adjust for this covariate", (), FURTHER)
    baseline: list[str] = option("COLUMN", "a known predictor, for added value", (), FURTHER)
    combine: bool = option(None, "combine the markers by logistic regression", False, FURTHER)
    model: Any = option("MODULE:CLASS", "combine by this scikit-learn classifier", None, FURTHER)
    venkatraman: bool = option(None, "compare entire curves as well as AUCs", False, FURTHER)
    class_order: list[str] = option("VALUE", "each class for a multi-class AUC", (), FURTHER)
    plan: float | None = option("POWER", "size a new study from these results", None, FURTHER)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.label and self.score) and not (self.cases or self.controls):
            columns = t"{Param('cases')} and {Param('controls')}"
            raise InputError(t"Pass {Param('label')} and {Param('score')}, or {columns}.")
        if self.cohort:
            _require_one("prevalence", "cohort", self.prevalence is not None, True)
        for name in ("validation", "validation_sheet") if self.train else ():
            _require_one("train", name, True, getattr(self, name) is not None)

    @property
    def has_combination(self) -> bool:
        return self.combine or self.model is not None

    @property
    def family(self) -> str:
        """The method of everything but the total AUC."""
        return "published" if self.method == "published" else "auto"

    @property
    def covariates(self) -> list[str]:
        return list(dict.fromkeys(self.by + self.adjust))

    def map_paths(self, function: Callable[[str], str]) -> Self:
        validation = self.validation and function(self.validation)
        return replace(self, file=function(self.file), validation=validation)


@dataclass(frozen=True, kw_only=True)
class SeriesOptions(ReadOptions):
    """One series of a settings file. docs/early-warning.md explains the keys."""

    file: str | None = None
    column: str = ""
    source: str | None = None
    unit: str | None = None
    period: list[str] = option(None, "", ())
    frequency: str | None = None
    subtract: str | None = None
    divide_by: str | None = None
    deflate_by: str | None = None
    transform: str = "level"
    over: str = "1y"
    smoothing: float | None = None
    burn_in: str = "10y"
    lag: str = "0"
    percentile: bool = False
    lower: bool = False
    threshold: list[float] = option(None, "", ())
    weight: float | None = None
    rank: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("transform", self.transform, TRANSFORMS)
        if self.divide_by is not None:
            _require_one("divide_by", "deflate_by", True, self.deflate_by is not None)


type SeriesSpecs = dict[str, SeriesOptions]  # keyed by name


@dataclass(frozen=True, kw_only=True)
class IndicatorOptions(FileOptions):
    panel: list[str] = option("FILE", "one or more tables, or a TOML settings file", ())
    period: list[str] = option("COLUMN", "the dates, or twice: a year and a quarter or month", ())
    frequency: str | None = option("NAME", "average to monthly, quarterly or annual data")
    unit: str | None = option("COLUMN", "the country; omit it for a single one")
    indicator: list[str] = option("COLUMN", "a series without a transform", (), SERIES)
    gap: list[str] = option("COLUMN", "its gap from a one-sided trend", (), SERIES)
    percent_gap: list[str] = option("COLUMN", "that gap in per cent of the trend", (), SERIES)
    growth: list[str] = option("COLUMN", "its growth in per cent", (), SERIES)
    change: list[str] = option("COLUMN", "its change, in its own units", (), SERIES)
    log_change: list[str] = option("COLUMN", "the change in its logarithm", (), SERIES)
    ratio: list[tuple] = option(("NEW", "A", "B"), "a new column: 100 A / B", (), SERIES)
    deflate: list[tuple] = option(("NEW", "A", "PRICES"), "the same, by prices", (), SERIES)
    difference: list[tuple] = option(("NEW", "A", "B"), "a new column: A - B", (), SERIES)
    global_mean: list[tuple] = option(("NEW", "COLUMN"), "its mean in the other units", (), SERIES)
    mask: list[tuple] = option(("FIRST", "LAST"), "make every series missing then", (), SERIES)
    over: str | None = option("N", "the span of growth and changes (default: 1y)", None, SERIES)
    smoothing: float | None = option("N", "of the trend; 400000 for quarters", None, SERIES)
    burn_in: str | None = option("N", "the unused start of a trend (default: 10y)", None, SERIES)
    lower: list[str] = option("COLUMN", "an indicator whose low values signal", (), SERIES)
    lag: list[str] = option("[COLUMN=]N", "the publication lag in periods", (), SERIES)
    percentile: bool = option(None, "use expanding percentiles within each unit", False, SERIES)
    name: list[str] = option("COLUMN=TEXT", "the display name of an indicator", (), SERIES)
    series: dict | None = option(None, "further series, as in a settings file")
    settings: str | None = option(None, "the settings file, for the report")
    combine: list[str] = option("MODEL", "add a logit or an index of them all", (), MODELS)
    both: list[tuple] = option(("A", "B"), "add a rule that requires both to signal", (), MODELS)
    validation: str | None = option("NAME", "unit, crisis or real_time", None, MODELS)
    lags: list[str] = option("N", "add only lag N of each indicator to the logit", (), MODELS)
    unit_effects: bool = option(None, "add country fixed effects to the logit", False, MODELS)
    penalty: float | None = option("N", "a fixed ridge penalty; 0 for none", None, MODELS)
    weight: list[str] = option("COLUMN=W", "a fixed weight in the index", (), MODELS)
    crises: str | None = option("FILE", "a list with the unit, start and end", None, CRISES)
    crisis_column: str | None = option("COLUMN", "a 0/1 column there or in the panel", None, CRISES)
    covered: tuple | None = option(("FIRST", "LAST"), "when the list is complete", None, CRISES)
    unlisted: str | None = option("NAME", "calm or drop, for a unit not listed", None, CRISES)
    crises_sheet: str | None = option("NAME", "the list's sheet", None, CRISES)
    crises_period: list[str] = option("COLUMN", "the dates of the 0/1 column", (), CRISES)
    crises_columns: tuple | None = option(
        ("START", "END"), "the list's columns; START twice if it has no ends", None, CRISES
    )
    exclude: list[tuple] = option(("FIRST", "LAST"), "drop these periods", (), CRISES)
    rename_unit: list[str] = option("OLD=NEW", "in the list, such as Zaire=COD", (), CRISES)
    ignore_unmatched: bool = option(None, "omit crises that match no unit", False, CRISES)
    window: tuple | None = option(("LO", "HI"), "periods before a crisis: 5 12", None, CRISES)
    during: bool = option(None, "take the crisis periods as the positives", False, CRISES)
    post: str | None = option("N", "the post-crisis periods to drop", None, CRISES)
    loss: str = option("NAME", "alessi_detken, sarlin, noise_to_signal", "alessi_detken", THRESHOLD)
    miss_weight: float = option("W", "the weight of type I errors, missed crises", 0.5, THRESHOLD)
    min_predicted: float | None = option("P", "for noise_to_signal (default: 2/3)", None, THRESHOLD)
    threshold: list[str] = option("COLUMN=VALUE", "a stated threshold; needs no crises", ())
    robustness: bool = option(None, "print the robustness table, as --out does", False, VARIANTS)
    try_window: list[tuple] = option(("LO", "HI"), "an alternative window", (), VARIANTS)
    try_smoothing: list[float] = option("N", "an alternative smoothing", (), VARIANTS)
    try_miss_weight: list[float] = option("W", "an alternative weight", (), VARIANTS)

    def __post_init__(self) -> None:
        super().__post_init__()
        tables = self.series or {}
        if not isinstance(tables, dict) or not all(isinstance(x, dict) for x in tables.values()):
            raise InputError('series must map each name to a table, as in [series."Credit gap"].')
        if self.has_crises and self.window != "during":
            _require_one("window", "during", self.window is not None, self.during)

    @property
    def has_crises(self) -> bool:
        return self.crises is not None or self.crisis_column is not None

    @property
    def has_robustness(self) -> bool:
        return any([self.robustness, self.try_window, self.try_smoothing, self.try_miss_weight])

    def map_paths(self, function: Callable[[str], str]) -> Self:
        series = dict(self.series or {})
        for name, table in series.items():
            series[name] = table | ({"file": function(table["file"])} if "file" in table else {})
        crises, settings = (path and function(path) for path in (self.crises, self.settings))
        panel = list(map(function, self.panel))
        return replace(self, panel=panel, series=series, crises=crises, settings=settings)


@dataclass(frozen=True, kw_only=True)
class PlanOptions(Options):
    auc: float | None = option("AUC", "the expected AUC")
    other_auc: float | None = option("AUC", "that of a second marker on the same patients")
    correlation: float | None = option("R", "of the two markers, within a class (default: 0)")
    sensitivity: float | None = option("P", "the expected sensitivity at a prespecified cut-off")
    specificity: float | None = option("P", "the expected specificity, likewise")
    null: float | None = option("VALUE", "the value under the null hypothesis; 0.5 for an AUC")
    power: float = option("P", "the target power", 0.8)
    width: float | None = option("W", "the target width of the interval, in place of the power")
    n_positive: int | None = option("N", "the number of cases, to find the power")
    ratio: float | None = option("N", "the number of controls per case (default: 1)")
    prevalence: float | None = option("P", "the proportion of cases, for the total enrolment")
    alpha: float = option("P", "the significance level", 0.05)
    alternative: str = option("NAME", "two-sided, greater or less", "two-sided")

    def __post_init__(self) -> None:
        if [self.auc, self.sensitivity, self.specificity].count(None) != 2:
            rates = t"{Param('sensitivity')} and {Param('specificity')}"
            raise InputError(t"Pass exactly one of {Param('auc')}, {rates}.")
        if self.auc is None and (self.other_auc, self.correlation) != (None, None):
            raise InputError(
                t"{Param('other_auc')} and {Param('correlation')} require {Param('auc')}."
            )


COMMAND_OPTIONS: dict = dict(evaluate=MarkerOptions, signals=IndicatorOptions, plan=PlanOptions)
POSITIONAL_OPTIONS = ("file", "panel")


def document_options[F: Callable[..., Any]](options: type, *references: str) -> Callable[[F], F]:
    """Show a command's options as the keyword parameters of its function."""
    entries = {}
    for item in fields(options):
        text = item.metadata["help"]
        kind = item.type.__name__ if isinstance(item.type, type) else item.type
        if item.name not in POSITIONAL_OPTIONS:
            entries[item.name] = f"{item.name} : {kind}\n    {text[0].upper()}{text[1:]}.\n"
    return document(*references, keywords=[options], entries=entries)
