"""Validate the crises, and label each row as pre-crisis, tranquil or dropped for some reason."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Required, TypedDict, Unpack

import numpy as np
import pandas as pd

from rocpaper._arrays import Array
from rocpaper._docstrings import document
from rocpaper._parameters import to_tuples
from rocpaper.early_warning.panel import Panel, get_column, to_frame, validate_panel
from rocpaper.early_warning.units import check_unlisted_units, match_units
from rocpaper.errors import InputError, Param, check_choice, format_values
from rocpaper.io.panel import ONGOING_STRINGS, UNIT_COLUMNS
from rocpaper.io.periods import parse_period_series

MAX_TIME = 10**6  # the end of an ongoing crisis
LIST_TITLE = "The crisis list"

type Span = tuple[int, int]  # the first and the last time on the panel's grid
# A later status overrides an earlier one.
TRANQUIL, POSITIVE = range(2)
TOO_CLOSE, POST_CRISIS, IN_CRISIS, EXCLUDED, UNKNOWN, OUTSIDE, UNLISTED = range(2, 9)
DROP_REASONS = ["too close to a crisis", "aftermath", "in a crisis", "excluded"]
DROP_REASONS += ["outcome not yet known", "outside the covered periods", "unit not covered"]


@dataclass(frozen=True)
class Crises:
    unit: Array
    start: Array
    end: Array
    covered: list[tuple[int, int, int]]  # (unit, first, last), in which every crisis is known
    absent_units: Sequence[Any] = ()
    ongoing_rows: Sequence[Any] = ()  # of the crisis list
    n_merged: int = 0  # crises that began during another
    matched_units: dict[Any, Any] = field(default_factory=dict)  # by their name in the list
    has_starts_only: bool = False
    excluded: Sequence[Span] = ()

    @property
    def covered_units(self) -> set[int]:
        return {unit for unit, _, _ in self.covered}


def validate_crises(
    crises: Any,
    panel: Panel,
    unit: str | None,
    covered: Any,
    unlisted: str | None,
    ignore_unmatched: bool,
) -> Crises:
    check_choice("unlisted", unlisted or "calm", ("calm", "drop"))
    if (unlisted or ignore_unmatched) and (unit is None or isinstance(crises, str)):
        name = "unlisted" if unlisted else "ignore_unmatched"
        raise InputError(t"{Param(name)} requires a crisis list and a {Param('unit')}.")
    span = None if covered is None else validate_span("covered", covered, panel)
    if isinstance(crises, str):
        return _convert_column(crises, panel, span or (-MAX_TIME, MAX_TIME))
    if span is None:
        raise InputError(
            t"Set {Param('covered')} to the first and last period for which the crisis list is "
            t"complete. It cannot be inferred, and it affects the results."
        )
    table = to_frame("crises", crises)
    # A row without dates lists a unit that had no crisis.
    starts, ends = (get_column(table, name, LIST_TITLE) for name in ("start", "end"))
    has_crisis = (starts.notna() | ends.notna()).to_numpy()
    codes, matches = _encode_units(table, panel, unit)
    covered_units = set(range(len(panel.units)))
    absent = []
    if unit is not None:
        absent = table[unit][has_crisis & (codes < 0)].unique().tolist()
        unlisted_units = [panel.units[code] for code in sorted(covered_units - set(codes))]
        check_unlisted_units(unlisted_units, absent, unlisted, ignore_unmatched)
        covered_units &= set(codes) if unlisted == "drop" else covered_units
    episodes = _convert_list(table[has_crisis], codes[has_crisis], panel, span)
    spans = [(code, *span) for code in covered_units]
    return replace(episodes, covered=spans, absent_units=absent, matched_units=matches)


def validate_span(name: str, span: Any, panel: Panel) -> Span:
    if not isinstance(span, list | tuple) or len(span) != 2:
        raise InputError(t"{Param(name)} must be (first, last); got {span!r}.")
    bounds = pd.Series(span, ["first", "last"], object)
    first, last = panel.find_times(*parse_period_series(t"{Param(name)}", bounds, is_list=True))
    if last[1] < first[0]:
        raise InputError(t"{Param(name)} ends before it starts; got {span[0]} to {span[1]}.")
    return int(first[0]), int(last[1])


def validate_spans(name: str, spans: Any, panel: Panel) -> list[Span]:
    times = [validate_span(name, span, panel) for span in to_tuples(spans)]
    if any(last < 0 or first >= panel.shape[1] for first, last in times):
        raise InputError(t"{Param(name)} has a span outside the panel; got {spans!r}.")
    return times


def _convert_list(table: pd.DataFrame, codes: Array, panel: Panel, covered: Span) -> Crises:
    starts, ends = (table[name].astype(object) for name in ("start", "end"))
    is_ongoing = ends.isna() | ends.astype(str).str.strip().str.casefold().isin(ONGOING_STRINGS)
    has_end = ~is_ongoing.to_numpy()
    # The columns are parsed together, because either may reveal the order of day and month.
    dates = pd.concat([starts.where(starts.notna(), ends), ends[has_end]])
    first, months = parse_period_series(LIST_TITLE, dates, is_list=True)
    size = len(table)
    if (is_reversed := (first + months)[size:] <= first[:size][has_end]).any():
        rows = format_values(table.index[has_end][is_reversed])
        raise InputError(f"{LIST_TITLE} has an end before its start in rows {rows}.")
    first_times, last_times = panel.find_times(first, months)
    end = np.full(size, MAX_TIME)
    end[has_end] = last_times[size:]
    # A start may be missing only if the crisis ended before the covered periods.
    if (is_invalid := starts.isna().to_numpy() & (end >= covered[0])).any():
        rows = format_values(table.index[is_invalid])
        raise InputError(t"{LIST_TITLE} has no start in rows {rows}, within {Param('covered')}.")
    crises = pd.DataFrame({"unit": codes, "start": first_times[:size], "end": end})[codes >= 0]
    # Overlapping crises are one episode. Merging them changes no label.
    crises = crises.sort_values(["unit", "start"])
    previous_end = crises.groupby("unit")["end"].cummax().groupby(crises["unit"]).shift()
    episodes = crises.groupby((~(crises["start"] <= previous_end)).cumsum())
    merged = episodes.agg({"unit": "first", "start": "min", "end": "max"})
    units, start, end = merged.to_numpy(np.int64).T
    ongoing = table.index[~has_end & (codes >= 0)].tolist()
    result = Crises(units, start, end, [], (), ongoing, len(crises) - len(merged))
    # In a quarterly panel, a bare year is a start too, although it spans four periods.
    return replace(result, has_starts_only=starts[codes >= 0].equals(ends[codes >= 0]))


def _encode_units(table: pd.DataFrame, panel: Panel, unit: str | None) -> tuple[Array, dict]:
    if unit is None:
        for name, values in table.items():
            if str(name).strip().casefold() in UNIT_COLUMNS and values.nunique() > 1:
                hint = t"Set {Param('unit')}, or keep only one country's crises."
                raise InputError(t"{LIST_TITLE} has several values of {name!r}. {hint}")
        return np.zeros(len(table), np.intp), {}
    listed = get_column(table, unit, LIST_TITLE)
    if rows := format_values(listed.index[listed.isna()]):
        raise InputError(f"{LIST_TITLE} has no {unit!r} in rows {rows}.")
    matches = match_units(listed.unique().tolist(), panel.units, str(unit))
    codes = pd.Index(panel.units).get_indexer([matches.get(name, name) for name in listed])
    if codes.size and codes.max() < 0:
        raise InputError(
            f"No unit of the crisis list is in the panel. The list has "
            f"{format_values(listed.unique())}, and the panel has {format_values(panel.units)}."
        )
    return codes, matches


def _convert_column(name: str, panel: Panel, covered: Span) -> Crises:
    flags = panel.get_values(name)
    if rows := format_values(panel.frame.index[~(np.isin(flags, (0, 1)) | np.isnan(flags))]):
        raise InputError(f"The crisis column {name!r} must be 0, 1 or empty; see rows {rows}.")
    if not (flags == 0).any():
        hint = "An empty cell means unknown, so enter 0 in each tranquil period."
        raise InputError(f"The crisis column {name!r} has no 0. {hint}")
    absent = 2
    grid = panel.to_grid(flags, absent)
    for unit, first, last in _find_runs(grid == absent):
        # Fill a gap of less than a year between two rows that agree.
        is_interior = first > 0 and last + 1 < grid.shape[1]
        is_short = (last - first + 1) * panel.frequency.months < 12
        if is_interior and is_short and grid[unit, first - 1] == grid[unit, last + 1]:
            grid[unit, first : last + 1] = grid[unit, first - 1]
    known = _find_runs(grid <= 1)
    spans = [(unit, max(first, covered[0]), min(last, covered[1])) for unit, first, last in known]
    units, start, end = _find_runs(grid == 1).T
    return Crises(units, start, end, spans)


def _find_runs(grid: Array) -> Array:
    """Return (unit, first, last) for each run of True."""
    steps = np.diff(grid.astype(np.int8), prepend=0, append=0)
    return np.column_stack([*np.nonzero(steps == 1), np.nonzero(steps == -1)[1] - 1])


class LabelingOptions(TypedDict, total=False):
    period: Required[str]
    window: Required[Any]
    unit: str | None
    post: int | str | None
    covered: Any
    unlisted: str | None
    ignore_unmatched: bool
    exclude: Any


@dataclass(frozen=True)
class LabelledPanel:
    panel: Panel
    crises: Crises
    window: Span | None  # None for "during"
    post: int
    status: Array

    @property
    def is_labelled(self) -> Array:
        return self.status <= POSITIVE

    @property
    def label_delay(self) -> int:
        """The number of periods until a row's label is known."""
        return self.window[1] if self.window else 1

    @property
    def window_text(self) -> str:
        if self.window is None:
            return "during a crisis"
        low, high = self.window
        duration = self.panel.frequency.format_duration(high)
        return f"{duration if low == high else f'{low} to {duration}'} before a crisis"

    @property
    def status_names(self) -> pd.Categorical:
        dropped = [f"dropped: {reason}" for reason in DROP_REASONS]
        names = ["calm", "pre-crisis" if self.window else "crisis", *dropped]
        return pd.Categorical.from_codes(self.status, names)

    @property
    def summary(self) -> dict[str, Any]:
        rows = {name: int(n) for name, n in self.status_names.value_counts().items() if n}
        summary = dict(window=self.window_text, rows=rows, absent_units=[*self.crises.absent_units])
        return summary | {"matched_units": self.crises.matched_units}

    def format_counts(self) -> str:
        text = "; ".join(f"{count:,} {status}" for status, count in self.summary["rows"].items())
        return text.replace("calm", "tranquil")

    def find_window_rows(self, is_usable: Array | bool = True) -> tuple[Array, Array]:
        """Return each pair of a crisis and a usable positive row in its window, as two arrays."""
        is_positive = is_usable & (self.status == POSITIVE)
        grid = self.panel.to_grid(np.where(is_positive, np.arange(is_positive.size), -1), -1)
        episodes = zip(self.crises.unit, self.crises.start, self.crises.end, strict=True)
        windows = [grid[unit, _slice_window(span, self.window)] for unit, *span in episodes]
        crises = np.arange(len(windows)).repeat([window.size for window in windows])
        rows = np.concatenate([np.empty(0, np.intp), *windows])
        return crises[rows >= 0], rows[rows >= 0]


def label_panel(
    panel: Any,
    crises: Any,
    *,
    period: str,
    window: Any,
    unit: str | None = None,
    post: int | str | None = None,
    covered: Any = None,
    unlisted: str | None = None,
    ignore_unmatched: bool = False,
    exclude: Any = (),
) -> LabelledPanel:
    panel = validate_panel(panel, unit, period)
    window = validate_window(window, panel)
    crises = validate_crises(crises, panel, unit, covered, unlisted, ignore_unmatched)
    has_starts_only = crises.has_starts_only or (crises.start == crises.end).all()
    if post is None and window and crises.start.size and has_starts_only:
        raise InputError(
            t"Every crisis lasts one period, so its aftermath would count as tranquil. Set "
            t"{Param('post')} to the number of later periods to drop, which may be 0."
        )
    post = panel.frequency.count_periods("post", 0 if post is None else post)
    excluded = validate_spans("exclude", exclude, panel)
    return assign_labels(panel, replace(crises, excluded=excluded), window, post)


@document(
    "Drehmann and Juselius 2014", "early-warning.md#Crises and labels", keywords=[label_panel]
)
def label_periods(panel: Any, crises: Any, **design: Unpack[LabelingOptions]) -> pd.Series:
    """Label each row 1 (pre-crisis), 0 (tranquil) or NaN (dropped).

    Returns
    -------
    Series
        On the panel's index. Its ``attrs`` hold a description of the window, the number of rows
        with each status, and the crisis list's units that the panel lacks or spells differently.

    Examples
    --------
    >>> panel = pd.DataFrame({"year": range(2000, 2007), "crisis": [0, 0, 0, 1, 0, 0, 0]})
    >>> label_periods(panel, "crisis", period="year", window=(1, 2), post=0).tolist()
    [0.0, 1.0, 1.0, nan, 0.0, nan, nan]
    """
    labelled = label_panel(panel, crises, **design)
    labels = labelled.panel.to_series(labelled.status, "label").astype(float)
    labels = labels.where(labelled.is_labelled)
    labels.attrs = labelled.summary
    return labels


@document("early-warning.md#Crises and labels", keywords=[label_panel])
def explain_periods(panel: Any, crises: Any, **design: Unpack[LabelingOptions]) -> pd.Series:
    """Return the reason for the label that `label_periods` gives each row.

    Returns
    -------
    Series
        Categorical, on the panel's index.

    Examples
    --------
    >>> panel = pd.DataFrame({"year": range(2000, 2007), "crisis": [0, 0, 0, 1, 0, 0, 0]})
    >>> explain_periods(panel, "crisis", period="year", window=(1, 2), post=0)[3]
    'dropped: in a crisis'
    """
    labelled = label_panel(panel, crises, **design)
    return labelled.panel.to_series(labelled.status_names, "status")


def assign_labels(panel: Panel, crises: Crises, window: Span | None, post: int) -> LabelledPanel:
    coverage = np.full(panel.shape, UNLISTED, np.int8)
    coverage[list(crises.covered_units)] = OUTSIDE
    for unit, first, last in crises.covered:
        coverage[unit, _slice_times(first, last)] = UNKNOWN
        coverage[unit, _slice_times(first, last - (window[1] if window else 0))] = TRANQUIL
    status = np.zeros_like(coverage)
    episodes = list(zip(crises.unit, crises.start, crises.end, strict=True))
    for unit, start, end in episodes:
        spans = {POSITIVE: _slice_window((start, end), window)}
        spans[POST_CRISIS] = _slice_times(end + 1, end + post)
        if window:
            spans[TOO_CLOSE] = _slice_times(start - window[0] + 1, start - 1)
            spans[IN_CRISIS] = _slice_times(start, end)
        for code, times in spans.items():
            status[unit, times] = np.maximum(status[unit, times], code)
    if not window:  # a crisis that begins in another's post-crisis period is still positive
        for unit, start, end in episodes:
            status[unit, _slice_times(start, end)] = POSITIVE
    for first, last in crises.excluded:
        status[:, _slice_times(first, last)] = EXCLUDED
    return LabelledPanel(panel, crises, window, post, panel.from_grid(np.maximum(status, coverage)))


def _slice_window(crisis: Sequence[int], window: Span | None) -> slice:
    start, end = crisis
    first, last = (start - window[1], start - window[0]) if window else (start, end)
    return _slice_times(first, last)


def _slice_times(first: int, last: int) -> slice:
    return slice(max(first, 0), max(last + 1, 0))


def validate_window(window: Any, panel: Panel) -> Span | None:
    if isinstance(window, str) and window == "during":
        return None
    if np.shape(window) != (2,):
        raise InputError(t'{Param("window")} must be (low, high) or "during"; got {window!r}.')
    low, high = (panel.frequency.count_periods("window", bound, minimum=1) for bound in window)
    if high < low:
        raise InputError(t"{Param('window', window)} must have its nearer end first, as in 5 12.")
    return low, high
