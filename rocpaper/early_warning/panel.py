"""A validated long table, and its grid of units by calendar periods."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rocpaper._arrays import Array, Floats
from rocpaper._formatting import format_count
from rocpaper._validation import to_floats
from rocpaper.early_warning.units import check_distinct_units
from rocpaper.errors import InputError, Param, check_count, format_suggestion, format_values
from rocpaper.io.periods import Period, parse_period_series

MAX_PANEL_CELLS = 2 * 10**7
MAX_DURATION = 12_000


@dataclass(frozen=True)
class Frequency:
    """Periods of 1, 3, 6 or 12 months, which are numbered from the start of year 0."""

    months: int
    offset: int = 0  # the months by which a fiscal period starts after the calendar's

    @property
    def noun(self) -> str:
        return {1: "month", 3: "quarter", 6: "half-year", 12: "year"}[self.months]

    def count_periods(self, name: str, duration: Any, minimum: int = 0) -> int:
        """Convert a number of periods, or a duration such as "5q", "12m" or "2y"."""
        if isinstance(duration, str):
            match = re.fullmatch(r"(-?\d{1,6}) ?([mqy]?)", duration.strip().casefold())
            months = match and int(match[1]) * {"m": 1, "q": 3, "y": 12}.get(match[2], self.months)
            if months is None or months % self.months:
                raise InputError(
                    t'{Param(name)} must be an integer number of {self.noun}s, written as 5, "5q", '
                    t'"12m" or "2y"; got {duration!r}.'
                )
            duration = months // self.months
        check_count(name, duration, minimum, MAX_DURATION)
        return int(duration)

    def format_duration(self, count: int) -> str:
        return format_count(count, self.noun)


@dataclass(frozen=True)
class Panel:
    """Row i of `frame` belongs to the unit `units[unit[i]]` and the period `origin + time[i]`."""

    frame: pd.DataFrame
    units: list[Any]
    unit: Array
    time: Array
    origin: int
    frequency: Frequency

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.units), int(self.time.max()) + 1

    def get_values(self, name: str) -> Floats:
        column = get_column(self.frame, name)
        values = to_floats(f"The column {name!r}", column)
        if str(column.dtype).casefold() in ("float32", "float[pyarrow]"):  # 4.1, not 4.0999999
            return values.astype(np.float32).astype(str).astype(float)
        return values

    def to_grid(self, values: Array, fill_value: Any = np.nan) -> Array:
        grid = np.full(self.shape, fill_value, np.result_type(values, fill_value))
        grid[self.unit, self.time] = values
        return grid

    def from_grid(self, grid: Array) -> Array:
        return grid[self.unit, self.time]

    def to_series(self, values: Any, name: str) -> pd.Series:
        return pd.Series(values, self.frame.index, name=name)

    def find_times(self, first_month: Array, month_count: Array) -> tuple[Array, Array]:
        """Return the times that contain the first and the last month of each period."""
        months = np.array([first_month, first_month + month_count - 1])
        times = (months - self.frequency.offset) // self.frequency.months
        return times[0] - self.origin, times[1] - self.origin

    def format_time(self, time: int) -> str:
        first_month = int(self.origin + time) * self.frequency.months + self.frequency.offset
        return str(Period(first_month, self.frequency.months))

    def describe_row(self, row: int) -> str:
        return f"{self.units[self.unit[row]]} {self.format_time(self.time[row])}".strip()


def get_column(frame: pd.DataFrame, name: Any, title: str = "The panel") -> pd.Series:
    if name not in frame.columns:
        raise InputError(f"{title} has no column {name!r}. {format_suggestion(name, frame)}")
    if frame[name].ndim > 1:
        raise InputError(f"{title} has more than one column named {name!r}. Rename one.")
    return frame[name]


def to_frame(name: str, table: Any) -> pd.DataFrame:
    table = table.to_pandas() if hasattr(table, "to_pandas") else table
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"{name} must be a DataFrame; got {type(table).__name__}.")
    return table


def validate_panel(table: Any, unit: str | None, period: str) -> Panel:
    if isinstance(table, Panel):
        return table
    frame = to_frame("panel", table)
    first, months = parse_period_series(f"The panel's {period!r}", get_column(frame, period))
    if frame.empty:
        raise InputError("The panel has no rows.")
    names = pd.Series("", frame.index) if unit is None else get_column(frame, unit)
    codes, units = pd.factorize(names)
    if (codes < 0).any():
        raise InputError(
            f"The panel's {unit!r} is missing in rows {format_values(frame.index[codes < 0])}. "
            "If that is Namibia's NA, read the file with keep_default_na=False."
        )
    check_distinct_units(units)
    frequency = _infer_frequency(frame[period], codes, first, months)
    periods = first // frequency.months
    origin = int(periods.min())
    panel = Panel(frame, units.tolist(), codes, periods - origin, origin, frequency)
    check_panel_size(*panel.shape)
    cells = codes * panel.shape[1] + panel.time
    if (is_duplicate := np.bincount(cells)[cells] > 1).any():
        key = panel.describe_row(row := int(is_duplicate.argmax()))
        suggestion = "Keep one row for each unit and period" if unit else t"Set {Param('unit')}"
        rows = format_values(frame.index[cells == cells[row]])
        hint = t"To average daily or weekly data, read them with {Param('frequency')}."
        raise InputError(t"The panel has duplicate rows for {key}: {rows}. {suggestion}. {hint}")
    return panel


def check_panel_size(n_units: int, n_periods: int) -> None:
    if n_units * n_periods > MAX_PANEL_CELLS:
        raise InputError(f"{n_units:,} units × {n_periods:,} periods exceed {MAX_PANEL_CELLS:,}.")


def _infer_frequency(periods: pd.Series, unit: Array, first: Array, months: Array) -> Frequency:
    """Years and quarters state their frequency. That of months and dates is their spacing."""
    if np.ptp(offsets := first % months) and not np.ptp(months):
        raise InputError("The panel mixes periods of different fiscal years. Convert them to one.")
    if (months == 1).all():
        reference, spacing = np.zeros((2, unit.max() + 1), np.int64)
        reference[unit] = first
        np.gcd.at(spacing, unit, first - reference[unit])
        by_unit = np.where(spacing % 12 == 0, 12, np.where(spacing % 3 == 0, 3, 1))
        # A few rows can be a year apart by chance, so a short series follows the others.
        is_informative = (np.bincount(unit) > 3) & (spacing > 0)
        shortest = by_unit[spacing > 0].min() if spacing.any() else 1
        months = np.where(is_informative, by_unit, shortest)[unit]
    if (months != months[0]).any():
        rows = (0, int((months != months[0]).argmax()))
        texts = [(periods.index[i], periods.iloc[i], Frequency(months[i]).noun) for i in rows]
        examples = " but ".join("row {} ({}) is in {}s".format(*text) for text in texts)
        raise InputError(f"The panel mixes frequencies: {examples}. Keep one.")
    return Frequency(int(months[0]), int(offsets[0]))
