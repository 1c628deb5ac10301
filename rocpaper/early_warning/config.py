"""Turn the flags and the settings file of `signals` into series on one panel, and into models."""

import tomllib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rocpaper._arrays import Array, Floats
from rocpaper._files import resolve_path
from rocpaper._formatting import join_names
from rocpaper._parameters import convert_value, parse_assignments
from rocpaper._rounding import remove_rounding_error
from rocpaper.early_warning import transforms
from rocpaper.early_warning.combination import CombinationSpec
from rocpaper.early_warning.indicators import IndicatorSet, prepare_indicators
from rocpaper.early_warning.labels import validate_spans
from rocpaper.early_warning.panel import Panel, check_panel_size, validate_panel
from rocpaper.early_warning.units import check_distinct_units, identify_countries
from rocpaper.errors import InputError, MissingColumnError, Param, check_choice, format_values
from rocpaper.io._formats import check_encoding
from rocpaper.io._grid import Table
from rocpaper.io.names import match_names, match_values, normalize_category, normalize_name
from rocpaper.io.panel import list_head_names, load_panel
from rocpaper.options import IndicatorOptions, SeriesOptions, SeriesSpecs

MAX_SETTINGS_BYTES = 10**6
TRANSFORM_FLAGS = ("gap", "percent_gap", "growth", "change", "log_change")
# The keys of a series that the arguments of each flag set, after NEW.
DERIVATION_FLAGS = {"ratio": ["column", "divide_by"], "deflate": ["column", "divide_by"]}
DERIVATION_FLAGS |= {"difference": ["column", "subtract"], "global_mean": ["column"]}
OPERAND_KEYS = ("source", "subtract", "divide_by")
INHERITED_OPTIONS = ("unit", "period", "frequency", "over", "smoothing", "burn_in", "percentile")
PANEL_ONLY_OPTIONS = ("where", "sheet", "skip_row")  # not inherited by a series with its own file
COMBINATION_TITLES = {"logit": "Logit of all", "index": "Index of all"}
CRISIS_FLAG = "crisis flag"  # the name of the series that holds a crisis column
GAP_TRANSFORMS = ("gap", "percent_gap")
SPAN_TRANSFORMS = ("growth", "change", "log_change", "sum")
TRANSFORM_OPTIONS = dict(smoothing=GAP_TRANSFORMS, burn_in=GAP_TRANSFORMS, over=SPAN_TRANSFORMS)
CRISIS_OPTIONS = ["window", "during", "covered", "post", "exclude", "unlisted", "ignore_unmatched"]
CRISIS_OPTIONS += ["combine", "both", "loss", "miss_weight"]
CRISIS_OPTIONS += ["robustness", "try_window", "try_smoothing", "try_miss_weight"]
INDICATOR_KEYS = ("lower", "threshold", "weight", "percentile")


def resolve_options(arguments: Mapping[str, Any]) -> IndicatorOptions:
    """If the panel is a settings file, it supplies each option that `arguments` lacks."""
    files = convert_value("panel", arguments.get("panel"), list[str])
    if not any(file.lower().endswith(".toml") for file in files):
        return IndicatorOptions.from_mapping(arguments)
    if len(files) > 1:
        raise InputError("A settings file must be the only input. Name the other files inside it.")
    path = Path(files[0]).expanduser()
    overrides = {name: value for name, value in arguments.items() if name != "panel"}
    settings = _load_settings(path) | {"settings": str(path)}
    if "window" in overrides or "during" in overrides:
        settings |= {"window": None, "during": False}
    try:
        return IndicatorOptions.from_mapping(settings | overrides)
    except (ValueError, TypeError) as error:
        raise InputError(f"{path.name}: {error}") from None


def read_settings_text(path: Path) -> str:
    if not path.is_file() or path.stat().st_size > MAX_SETTINGS_BYTES:
        raise InputError(f"There is no settings file {str(path)!r} of at most 1 MB.")
    return path.read_text(encoding="utf-8-sig")


def _load_settings(path: Path) -> dict[str, Any]:
    def resolve_value(key: str, value: Any) -> Any:
        """A key may be spelt as its flag, and a path is relative to the settings file."""
        if key == "series" and isinstance(value, dict):
            return {name: resolve_table(table) for name, table in value.items()}
        is_file = key in ("panel", "crises", "file")
        if is_file and isinstance(value, list):
            return [resolve_value(key, item) for item in value]
        return resolve_path(value, path.parent) if is_file and isinstance(value, str) else value

    def resolve_table(table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        return {key.replace("-", "_"): resolve_value(key, value) for key, value in table.items()}

    try:
        return resolve_table(tomllib.loads(read_settings_text(path)))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        hint = "Put text in quotes, and a Windows path in single quotes."
        raise InputError(f"{path.name} is not TOML in UTF-8: {error}. {hint}") from None


def resolve_specs(options: IndicatorOptions) -> tuple[SeriesSpecs, dict[str, CombinationSpec]]:
    """Return the series and the combinations, keyed by their display names."""
    tables = _list_series(options).items()
    series = _add_operands({name: _inherit_options(name, table, options) for name, table in tables})
    for name, table in (options.series or {}).items():
        _reject_unused_keys(name, table, series[name])
    # An indicator can also be referred to by the column in its flag, and by its display name.
    new_columns = {item[0] for flag in DERIVATION_FLAGS for item in getattr(options, flag)}
    aliases = {x: x if x in new_columns else spec.column for x, spec in series.items() if spec.rank}
    if not aliases:
        raise InputError(t"Name an indicator, such as with {Param('indicator')} or {Param('gap')}.")
    titles = {name: name for name in series} | match_values("name", options.name, aliases)
    if len(set(titles.values())) < len(series):
        raise InputError(t"{Param('name')} gives two indicators one name. Write 'cpi growth=TEXT'.")
    originals = {title: name for name, title in titles.items() if title != name}

    def find_series(option: str, *requested: str) -> list[str]:
        names = match_names(option, requested, aliases | originals)
        return list(dict.fromkeys(originals.get(name, name) for name in names))

    for name in find_series("lower", *options.lower):
        series[name] = replace(series[name], lower=True)
    for option, annotation in (("lag", str), ("threshold", list[float]), ("weight", float)):
        texts = [text for text in getattr(options, option) if "=" in text or option != "lag"]
        for requested, values in parse_assignments(texts, split_last=True).items():
            names = find_series(option, requested)
            if option == "threshold" and len(names) > 1:
                raise InputError(f"Several indicators use {requested!r}. Name one: {names[0]!r}.")
            if option != "threshold" and len(values) > 1:
                raise InputError(t"{Param(option)} is given twice for {requested!r}.")
            value = convert_value(option, values[0] if len(values) < 2 else values, annotation)
            series |= {name: replace(series[name], **{option: value}) for name in names}
    rules = [[titles[name] for name in find_series("both", *pair)] for pair in options.both]
    for name, spec in series.items():
        operands: Any = {key: titles[operand] for key, operand in _get_operands(spec).items()}
        series[name] = replace(spec, **operands)
    series = {titles[name]: spec for name, spec in series.items()}
    _reject_unused_options(options, list(series.values()))
    return series, _build_combinations(options, series, rules)


def _list_series(options: IndicatorOptions) -> dict[str, dict[str, Any]]:
    """Return each series' own keys, by name. A flag's operand can be another flag's result."""
    tables: list[tuple[str, dict[str, Any]]] = []
    for flag in TRANSFORM_FLAGS:
        for column in getattr(options, flag):
            table = {"column": column, "transform": flag, "rank": True}
            tables.append((f"{column} {flag.replace('_', ' ')}", table))
    for flag, keys in DERIVATION_FLAGS.items():
        for name, *operands in getattr(options, flag):
            if len(operands) != len(keys):
                raise InputError(t"{Param(flag)} takes {len(keys) + 1} names, with NEW first.")
            table = dict(zip(keys, operands, strict=True))
            tables.append((name, table | ({"transform": flag} if flag == "global_mean" else {})))
    derived = dict(tables)
    for name, table in tables:
        table |= {"source": table["column"]} if table["column"] in derived.keys() - {name} else {}
    tables[:0] = [(name, {}) for name in options.indicator if name not in derived]
    tables += (options.series or {}).items()
    if repeated := [name for name, count in Counter(x for x, _ in tables).items() if count > 1]:
        raise InputError(f"Two indicators would be named {repeated[0]!r}. Request each once.")
    return {x: table | ({"rank": True} if x in options.indicator else {}) for x, table in tables}


def _inherit_options(name: str, table: dict[str, Any], options: IndicatorOptions) -> SeriesOptions:
    if len(lags := [text for text in options.lag if "=" not in text]) > 1:
        raise InputError(t"{Param('lag')} is given twice for all series. Write NAME=N for one.")
    inherited = options.read_keywords | options.select_fields(*INHERITED_OPTIONS)
    inherited = {key: value for key, value in inherited.items() if value is not None}
    inherited |= dict(column=name, lag=lags[0] if lags else "0", period=options.period or "period")
    inherited |= dict.fromkeys(PANEL_ONLY_OPTIONS if "file" in table else ())
    inherited |= {"over": "1y"} if table.get("transform") == "sum" else {}
    try:
        series = SeriesOptions.from_mapping(inherited | table)
    except (ValueError, TypeError) as error:
        raise InputError(f"The series {name!r}: {error}") from None
    return replace(series, divide_by=series.divide_by or series.deflate_by, deflate_by=None)


def _get_operands(spec: SeriesOptions) -> dict[str, Any]:
    return {key: name for key, name in spec.select_fields(*OPERAND_KEYS).items() if name}


def _add_operands(series: SeriesSpecs) -> SeriesSpecs:
    """An operand is another series, or else a column of the same file."""
    result: dict[str, Any] = dict(series)
    for name, spec in series.items():
        level = replace(spec, source=None, subtract=None, divide_by=None, transform="level")
        for key, operand in _get_operands(spec).items():
            if operand == name or operand not in series:
                result[name] = replace(result[name], **{key: f"{operand} (operand of {name})"})
                result[f"{operand} (operand of {name})"] = replace(
                    level, column=operand, rank=False
                )
    graph = {name: _get_operands(spec).values() for name, spec in result.items()}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        names = format_values(error.args[1][:-1])
        raise InputError(f"These series are derived from each other: {names}.") from None
    operands = set().union(*graph.values())
    undecided = [name for name, spec in result.items() if spec.rank is None]
    return result | {name: replace(result[name], rank=name not in operands) for name in undecided}


def _reject_unused_keys(name: str, table: dict[str, Any], spec: SeriesOptions) -> None:
    if spec.source and "column" in table:
        raise InputError(f"The series {name!r} takes either a column or a source.")
    for key in table:
        if spec.transform not in TRANSFORM_OPTIONS.get(key, [spec.transform]):
            raise InputError(f"The series {name!r}: {key} has no effect on a {spec.transform}.")
        if key in INDICATOR_KEYS and table[key] and not spec.rank:
            raise InputError(f"The series {name!r}: {key} requires rank = true.")


def _reject_unused_options(options: IndicatorOptions, series: list[SeriesOptions]) -> None:
    has_gap = any(spec.transform in GAP_TRANSFORMS for spec in series)
    has_span = any(spec.transform in SPAN_TRANSFORMS[:3] for spec in series)
    has_column = options.crisis_column is not None
    logit = (Param("combine", "logit"), "logit" in options.combine)
    panel = ("a panel, or belongs in a series' table", options.panel)
    crises = (t"{Param('crises')} or {Param('crisis_column')}", False)
    requirements = {
        **dict.fromkeys(("smoothing", "try_smoothing", "burn_in"), (Param("gap"), has_gap)),
        **dict.fromkeys(() if options.has_crises else CRISIS_OPTIONS, crises),
        "over": (t"{Param('growth')}, {Param('change')} or {Param('log_change')}", has_span),
        "min_predicted": (Param("loss", "noise_to_signal"), options.loss == "noise_to_signal"),
        "validation": (t"{Param('combine')} or {Param('both')}", options.combine or options.both),
        "crises_period": (
            t"{Param('crises')} and {Param('crisis_column')}",
            has_column and options.crises,
        ),
        "crises_columns": (t"a crisis list, without {Param('crisis_column')}", not has_column),
        **dict.fromkeys(("crises_sheet", "rename_unit"), (Param("crises"), options.crises)),
        **dict.fromkeys(PANEL_ONLY_OPTIONS, panel),
        **dict.fromkeys(("lags", "unit_effects", "penalty"), logit),
        "weight": (Param("combine", "index"), "index" in options.combine),
    }
    values = vars(options) | {"weight": [x.weight for x in series if x.weight is not None]}
    for option, (requirement, is_met) in requirements.items():
        if values[option] not in (getattr(IndicatorOptions, option), []) and not is_met:
            raise InputError(t"{Param(option)} requires {requirement}.")


def _build_combinations(
    options: IndicatorOptions, series: SeriesSpecs, rules: list[list[str]]
) -> dict[str, CombinationSpec]:
    names = [name for name, spec in series.items() if spec.rank]
    weights = {name: series[name].weight for name in names if series[name].weight is not None}
    settings = {"logit": options.select_fields("lags", "unit_effects", "penalty")}
    settings["index"] = {"weights": weights}
    build_spec = partial(CombinationSpec, validation=options.validation)
    specs = {}
    for model in options.combine:
        check_choice("combine", model, COMBINATION_TITLES)
        specs[COMBINATION_TITLES[model]] = build_spec(names, model, **settings[model])
    for parts in rules:
        stated = {name: series[name].threshold[0] for name in parts if series[name].threshold}
        specs[" & ".join(parts)] = build_spec(parts, "both", thresholds=stated)
    return specs


@dataclass(frozen=True)
class SeriesPipeline:
    """The `raw` values of each series on the rows of one panel, and the files' row counts."""

    panel: Panel
    specs: SeriesSpecs
    raw: dict[str, Floats]
    row_counts: dict[str, int]
    notes: list[str]

    @property
    def ranked(self) -> list[str]:
        return [name for name, spec in self.specs.items() if spec.rank]

    def compute_level(self, name: str, smoothing: float | None = None) -> Floats:
        """Return the series before its transform, after any subtraction and then any division."""
        operands = _get_operands(self.specs[name]).items()
        values = {key: self.compute_values(operand, smoothing) for key, operand in operands}
        level = values["source"] if "source" in values else self.raw[name]
        if "subtract" in values:
            level = transforms.subtract(level, values["subtract"])
        if "divide_by" in values:
            level = remove_rounding_error(transforms.divide(100 * level, values["divide_by"]))
        return level

    def compute_values(self, name: str, smoothing: float | None = None) -> Floats:
        panel, spec = self.panel, self.specs[name]
        level = self.compute_level(name, smoothing)
        if spec.transform == "level":
            return level
        transforms.check_finite(panel, name, level)
        if spec.transform == "global_mean":
            return transforms.compute_global_mean(panel, level)
        if spec.transform in GAP_TRANSFORMS:
            trend = (smoothing or spec.smoothing, spec.burn_in)
            return transforms.compute_gap(panel, level, *trend, spec.transform == "percent_gap")
        span = panel.frequency.count_periods("over", spec.over, minimum=1)
        if spec.transform == "sum":
            terms = np.array([transforms.shift_values(panel, level, lag) for lag in range(span)])
            return remove_rounding_error(terms.sum(axis=0), np.abs(terms).sum(axis=0))
        base = transforms.shift_values(panel, level, span)
        if spec.transform == "log_change":  # equal ratios must give equal logarithms
            ratio = remove_rounding_error(transforms.divide(level, base))
            return np.log(np.where(ratio > 0, ratio, np.nan))
        return transforms.subtract(level, base, spec.transform == "growth")

    def get_smoothing(self, name: str) -> float:
        stated = self.specs[name].smoothing
        return transforms.scale_basel_smoothing(self.panel) if stated is None else stated

    def get_lag(self, name: str) -> int:
        """A derived series is published when all of its operands are."""
        spec = self.specs[name]
        lag = self.panel.frequency.count_periods(f"The lag of {name}", spec.lag)
        return max([lag, *map(self.get_lag, _get_operands(spec).values())])

    def build_indicators(self, crises: Any, smoothing: float | None, **design: Any) -> IndicatorSet:
        names = self.ranked
        columns = {name: self.compute_values(name, smoothing) for name in names}
        # Without a crisis column or list, every period is tranquil.
        columns[CRISIS_FLAG] = self.raw.get(CRISIS_FLAG, np.zeros(self.panel.time.size))
        panel = replace(self.panel, frame=pd.DataFrame(columns, self.panel.frame.index))
        design["lag"] = {name: self.get_lag(name) for name in names}
        design["percentile"] = [name for name in names if self.specs[name].percentile]
        lower = [name for name in names if self.specs[name].lower]
        return prepare_indicators(panel, crises, names, lower, **design)

    def count_lost_rows(self, data: IndicatorSet, name: str, rows: Array) -> dict[str, int]:
        """Count, by cause, the `rows` that have a raw value but no indicator value."""
        spec = self.specs[name]
        level = self.compute_level(name)
        # Each row is attributed to the first step after which it is missing.
        steps = {"operand": level}
        if spec.transform in ("growth", "log_change"):
            n_periods = self.panel.frequency.count_periods("over", spec.over)
            is_invalid = transforms.shift_values(self.panel, level, n_periods) <= 0
            is_invalid |= (level <= 0) & (spec.transform == "log_change")
            steps["base"] = np.where(is_invalid, np.nan, level)
        steps["burn_in" if "gap" in spec.transform else "history"] = data.panel.get_values(name)
        steps["percentile" if spec.percentile else "lag"] = data.scores[name]
        root = name
        while source := self.specs[root].source:
            root = source
        is_missing = np.isnan(np.array([self.raw[root], *steps.values()]))[:, rows]
        counts = np.diff(np.logical_or.accumulate(is_missing).sum(axis=1)).tolist()
        return {cause: count for cause, count in zip(steps, counts, strict=True) if count}


def read_series(specs: SeriesSpecs, options: IndicatorOptions, frames: dict) -> SeriesPipeline:
    """A series with no file is found in the panel. `frames` replace the files of those names."""
    columns = {name: spec for name, spec in specs.items() if not spec.source}
    read = _assign_files(columns, options.panel, frames)
    sources = [frames.get(str(spec.file), spec.file) for spec in read.values()]
    by_layout: dict[str, SeriesSpecs] = {}
    for name, spec in read.items():
        spec.check_missing_columns(other.column for other in read.values())
        check_encoding(spec, *sources)
        layout = (spec.file, spec.unit, spec.period, spec.frequency, spec.read_keywords)
        by_layout.setdefault(repr(layout), {})[name] = spec
    tables, panels = zip(*(_read_file(group, frames) for group in by_layout.values()), strict=True)
    notes = list(dict.fromkeys(note for table in tables for note in table.notes))
    joined = panels[0]
    if len(panels) > 1:
        joined, join_notes = _join_panels(panels, [table.source for table in tables])
        notes += join_notes
    masked = validate_spans("mask", options.mask, joined)
    raw = {}
    for panel, group in zip(panels, by_layout.values(), strict=True):
        cells = _encode_units(panel, joined.units), panel.time + panel.origin - joined.origin
        for name, spec in group.items():
            grid = np.full(joined.shape, np.nan)
            grid[cells] = panel.get_values(spec.column)
            for first, last in masked if name != CRISIS_FLAG else ():
                grid[:, max(first, 0) : last + 1] = np.nan
            raw[name] = joined.from_grid(grid)
    return SeriesPipeline(joined, specs, raw, {x.source: len(x.frame) for x in tables}, notes)


def _assign_files(specs: SeriesSpecs, files: list[str], frames: dict[str, Any]) -> SeriesSpecs:
    """Find the file of each series. A filter applies only to the files that have its column."""
    if not (unassigned := {name: spec for name, spec in specs.items() if not spec.file}):
        return specs
    if not files:
        raise InputError(f"The series {next(iter(unassigned))!r} requires a file or a panel.")
    if len(files) == 1:
        return specs | {name: replace(spec, file=files[0]) for name, spec in unassigned.items()}
    options = next(iter(unassigned.values()))
    heads = {file: list_head_names(frames.get(file, file), options) for file in files}

    @cache
    def find_files(text: str) -> list[str]:
        keys = {normalize_name(text), normalize_name(text.partition("=")[0])}
        return [file for file in files if keys & heads[file]]

    for name, spec in unassigned.items():
        if len(matches := find_files(spec.column)) != 1:
            raise InputError(
                f"{spec.column!r} is in {len(matches) or 'none'} of {format_values(files)}, and "
                "must be in one. A settings file can name the file of each series."
            )
        if absent := [column for column in spec.filters if not find_files(column)]:
            raise InputError(t"{Param('where')} names {absent[0]!r}, which none of the files has.")
        conditions = [(x, "".join(item)) for x, items in spec.filters.items() for item in items]
        where = [column + text for column, text in conditions if matches[0] in find_files(column)]
        unassigned[name] = replace(spec, file=matches[0], where=where)
    return specs | unassigned


def _read_file(group: SeriesSpecs, frames: dict[str, Any]) -> tuple[Table, Panel]:
    spec = next(iter(group.values()))
    flag = group.get(CRISIS_FLAG)
    columns = [other.column for other in group.values() if other is not flag]
    layout = (spec.period, spec.unit or None, spec.frequency, flag.column if flag else None)
    try:
        table = load_panel(frames.get(str(spec.file), spec.file), columns, *layout, spec)
    except MissingColumnError as error:
        if flag is spec and error.column == spec.period[0]:
            raise InputError(t"{error} Name the dates with {Param('crises_period')}.") from None
        raise
    return table, validate_panel(table.frame, spec.unit or None, spec.period[0])


def _join_panels(panels: tuple[Panel, ...], sources: list[str]) -> tuple[Panel, list[str]]:
    """Return the outer join, and notes on absent units. A file without units applies to all."""
    named = list(zip(sources, panels, strict=True))
    if len({panel.frequency for panel in panels}) > 1:
        listing = ", ".join(dict.fromkeys(f"{name} has {x.frequency.noun}s" for name, x in named))
        raise InputError(t"The files differ in frequency: {listing}. Set {Param('frequency')}.")
    named = [(source, panel) for source, panel in named if panel.units != [""]] or named
    keys = [{normalize_category(unit): unit for unit in panel.units} for _, panel in named]
    by_key = {key: next(x[key] for x in keys if key in x) for file in keys for key in file}
    units = list(by_key.values())
    is_aligned = all(len(file) == len(units) for file in keys)
    check_distinct_units(units, None if is_aligned else identify_countries(units))
    if not set.intersection(*map(set, keys)):
        examples = "; ".join(format_values(panel.units, 3) for _, panel in named)
        raise InputError(f"No unit is in every file. They have units such as these: {examples}.")
    notes = []
    for (source, _), present in zip(named, keys, strict=True):
        if absent := sorted((by_key[key] for key in by_key.keys() - present), key=str):
            notes.append(f"{source} lacks {join_names(absent, 12)}.")
    origin = min(panel.origin for panel in panels)
    length = max(panel.origin + panel.shape[1] for panel in panels) - origin
    check_panel_size(len(units), length)
    cells = [_encode_units(x, units) * length + x.time + x.origin - origin for x in panels]
    unit, time = np.divmod(np.unique(np.concatenate(cells, axis=None)), length)
    frame = pd.DataFrame(index=range(unit.size))
    return Panel(frame, units, unit, time, origin, panels[0].frequency), notes


def _encode_units(panel: Panel, units: list[Any]) -> Array:
    """Return each row's index in `units` or, for a panel without units, a column of all indices."""
    if panel.units == [""]:
        return np.arange(len(units))[:, None]
    codes = {normalize_category(unit): code for code, unit in enumerate(units)}
    return np.array([codes[normalize_category(unit)] for unit in panel.units])[panel.unit]
