"""Read a long or wide panel, and a list of crises."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rocpaper._arrays import Array
from rocpaper._docstrings import document
from rocpaper._files import FRAME_NAME, is_path
from rocpaper._formatting import join_names
from rocpaper._parameters import parse_assignments, to_names
from rocpaper._rounding import remove_rounding_error
from rocpaper.errors import InputError, Param, check_choice, format_suggestion, format_values
from rocpaper.io import _grid
from rocpaper.io._formats import check_encoding, open_sheets
from rocpaper.io._grid import Column, Grid, Header, Table, find_header, match_cells, require_header
from rocpaper.io._rows import apply_filters, check_rows, match_rows, read_grid, read_rows
from rocpaper.io._values import parse_categories, parse_floats
from rocpaper.io.names import normalize_category, normalize_name, normalize_whitespace
from rocpaper.io.options import ReadOptions
from rocpaper.io.periods import Period, guess_period, parse_period_cells

UNIT_COLUMNS = ("country", "unit", "iso", "iso2", "iso3", "code", "country code", "страна")
START_COLUMNS = ("start", "start date", "start_date", "начало", "дата начала")
END_COLUMNS: tuple = ("end", "end date", "end_date", "end of crisis management date")
END_COLUMNS += ("конец", "окончание", "дата окончания")
ONGOING_STRINGS = ("", "ongoing")
# As in "1994 7/", "1994*" and "1994⁷", and in "1980, 1989 and 1995".
_DATE_FOOTNOTE = re.compile(r"(,?\s+|(?<=\d{4}))\d\d?/(?=[\s,;]|$)|[*†‡¹²³⁰⁴-⁹]")
_DATE_SEPARATOR = re.compile(r"(?:\s*(?:[,;\n]|\band\b)\s*)+|(?<=\d{4})\s+(?=\d{4})")
FREQUENCY_MONTHS = {"monthly": 1, "quarterly": 3, "annual": 12}
MIN_PERIOD_COLUMNS = 4
UNNAMED_SERIES = "value"  # selects a file's only series


@document("early-warning.md#The panel", keywords=[ReadOptions])
def read_panel(
    file: Any,
    columns: Any,
    *,
    period: Any = "period",
    unit: str | None = None,
    frequency: str | None = None,
    crisis_column: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Read a panel into the long form that `rank_indicators` takes.

    Parameters
    ----------
    columns : list of str
        The series. In a wide file, each is named by a descriptor's value, or as "COLUMN=VALUE".
    period : str or list of str, default="period"
        A column, or the columns of the year and of the quarter or month. For a wide file, it is the
        name of the new column.
    frequency : {"monthly", "quarterly", "annual"}, optional
        Average higher-frequency data to this frequency.
    crisis_column : str, optional
        A 0/1 column to read too. It is aggregated by its maximum.

    Returns
    -------
    DataFrame
        One row for each unit and period.

    Examples
    --------
    >>> read_panel("example:us_macro", ["unemployment"], period="quarter").iloc[0].to_dict()
    {'quarter': '1959Q1', 'unemployment': 5.8}
    """
    layout = (to_names(period), unit, frequency, crisis_column)
    reading = ReadOptions(**options)
    reading.check_missing_columns(to_names(columns) + to_names(crisis_column))
    check_encoding(reading, file)
    table = load_panel(file, to_names(columns), *layout, reading)
    return table.to_frame(to_names(period)[0])


def load_panel(
    file: Any,
    columns: list[str],
    period: list[str],
    unit: str | None,
    frequency: str | None,
    crisis_column: str | None,
    options: ReadOptions,
) -> Table:
    series = list(dict.fromkeys([*columns, *to_names(crisis_column)]))
    names = [*period, *to_names(unit), *series]
    if not series or len(set(names)) < len(names) or len(period) not in (1, 2):
        raise InputError(t"{Param('period')} must name one or two columns, apart from the series.")
    sheets = open_sheets(file, options)
    is_long = find_header(sheets, names)
    if not is_long and (wide := _read_wide(sheets, unit, period[0], series, options)):
        table, spellings = wide
    else:
        header = require_header(sheets, [*names, *options.filters])
        indices = {name: header.get_index(name) for name in names}
        grid = read_rows(header, list(indices.values()), options, indices[period[0]])
        dates = _join_period_columns([grid.get_column(indices[x]) for x in period], period[-1])
        values = {} if unit is None else {unit: _parse_units(grid, indices[unit])}
        values[period[0]] = parse_period_cells(dates)
        values |= {name: parse_floats(grid.get_column(indices[name])) for name in series}
        table = grid.build_table(values)
        spellings = dates.text.to_numpy(zero_copy_only=False)
    if frequency is None:
        return table
    keys = [*to_names(unit), period[0]]
    return _aggregate_periods(table, spellings, keys, frequency, crisis_column)


def list_head_names(file: Any, options: ReadOptions) -> set[str]:
    """Return the normalised cells of a file's first rows, which include the names of its series."""
    cells = {cell for sheet in open_sheets(file, options) for row in sheet.head for cell in row}
    return {normalize_name(cell) for cell in cells if len(cell) < 300}


@document("Lo Duca et al. 2017", "early-warning.md#Crises and labels", keywords=[ReadOptions])
def read_crises(
    file: Any,
    *,
    unit: str | None = None,
    panel_units: Any = (),
    crises_columns: Any = None,
    **options: Any,
) -> pd.DataFrame:
    """Read a list of crises, such as the ESRB's workbook.

    Parameters
    ----------
    unit : str, optional
        Column of the unit, which the file may also call "country".
    panel_units : list
        Names of the panel's units, whose letter case the result adopts.
    crises_columns : (start, end), optional
        The two columns, if they have other names. Without an end, a crisis lasts one period.

    Returns
    -------
    DataFrame
        With any unit, "start" and "end". The end of an ongoing crisis is empty, and both are
        empty for a unit that is listed without a crisis.

    Examples
    --------
    >>> read_crises("example:us_recessions").iloc[-1].tolist()
    ['2007Q4', '2009Q2']
    """
    reading = ReadOptions(**options)
    check_encoding(reading, file)
    table = load_crises(file, unit, panel_units, crises_columns, (), reading)
    reading.check_missing_columns(table.metadata.pop("titles"))
    return table.to_frame("start", "end")


def load_crises(
    file: Any, unit: str | None, panel_units: Any, columns: Any, renames: Any, options: ReadOptions
) -> Table:
    unit_names = (*to_names(unit), *UNIT_COLUMNS)
    required = [unit_names] if unit else []
    sheets = open_sheets(file, options)
    bounds: list[Any] = [*to_names(columns)] or [START_COLUMNS, END_COLUMNS]
    header = find_header(sheets, bounds + required)
    if header is None and not columns and not find_header(sheets, [START_COLUMNS]):
        raise InputError(
            t"{Path(file).name if is_path(file) else FRAME_NAME} has no column 'start'. Name the "
            t"start and end with {Param('crises_columns')}, or the start twice for starts only."
        )
    if header is None:
        bounds = bounds if columns else bounds[:1]
        header = require_header(sheets, bounds + required)
        _reject_other_dates(header, header.get_index(bounds[0]))
    indices = [header.get_index(bounds[0]), header.get_index(bounds[-1])]
    # The unit is read even if it was not requested, to detect a list of several countries.
    unit_indices = [header.get_index(unit_names)] if unit_names in header else []
    grid = _split_dates(read_rows(header, indices + unit_indices, options, indices[0]), indices)
    dates = grid.get_column(*indices)  # either column may reveal the order of day and month
    start, end = parse_period_cells(dates, is_list=True).reshape(2, -1)
    if indices[0] == indices[1]:
        grid.notes.append(f"{grid.source} has starts only, so a crisis ends in its first period.")
    spellings = {normalize_category(name): name for name in panel_units}
    listed = _parse_units(grid, *unit_indices) if unit_indices else ()
    units = np.array([spellings.get(normalize_category(name), name) for name in listed], object)
    for old, (new, *others) in parse_assignments(renames).items():
        if others:
            raise InputError(t"{Param('rename_unit')} is given twice for {old!r}.")
        if not any(rows := [normalize_name(name) == normalize_name(old) for name in units]):
            raise InputError(t"{Param('rename_unit')} names {old!r}, which is not in the list.")
        units[rows] = new.strip()
    unit_column = {unit or "country": units} if unit_indices else {}
    titles = [grid.titles[index] for index in indices + unit_indices]
    return grid.build_table(unit_column | {"start": start, "end": end}, titles=titles)


def _split_dates(grid: Grid, indices: list[int]) -> Grid:
    """Remove footnote marks, and repeat a row for each date in its start and end columns."""

    def split_cell(text: str, missing_codes: tuple[str, ...]) -> list[str]:
        text = _DATE_FOOTNOTE.sub("", text).strip(" ,;")
        parts = _DATE_SEPARATOR.split(text)
        is_list = all(re.search(r"\d{4}|ongoing", part) for part in parts)  # unlike "Dec 1, 2007"
        blanks = (*missing_codes, *ONGOING_STRINGS)
        return ["" if normalize_name(x) in blanks else x for x in (parts if is_list else [text])]

    dates = {}
    for index in indices:
        codes = grid.options.select_column(grid.titles[index]).missing_codes
        dates[index] = [split_cell(text, codes) for text in grid.columns[index].text.to_pylist()]
    counts, end_counts = (np.array(list(map(len, dates[index]))) for index in indices)
    grid.get_column(indices[1]).reject_first(counts != end_counts, "must have one end per start")
    grid = grid.select_rows(np.arange(counts.size).repeat(counts))
    for index, cells in dates.items():
        grid.columns[index] = replace(grid.columns[index], text=pa.array(cells).flatten())
    return grid


def _reject_other_dates(header: Header, start_index: int) -> None:
    """A list has only starts if no other column could contain the ends."""
    rows = header.sheet.head[header.row + 1 : header.row + 6]
    start = header.cells[start_index]
    for index, title in enumerate(header.cells):
        if index != start_index and any(guess_period(x[index]) for x in rows if index < len(x)):
            raise InputError(
                t"{header.sheet.source} has no column 'end', but {title!r} contains dates. Pass "
                t"{Param('crises_columns', (start, title))}, or {start!r} twice for starts only."
            )


def _join_period_columns(columns: list[Column], last_title: str) -> Column:
    """Join a year and its quarter or month, which may be in either order."""
    if len(columns) == 1:
        return columns[0]
    year, part = columns if match_cells(columns[0].text, r"\d{4}").any() else columns[::-1]
    if (is_blank := match_cells(year.text, "")).any():
        year.raise_at(is_blank.argmax(), "the year is missing. Fill it in on every row")
    is_month = match_cells(part.text, r"0?[5-9]|1[012]").any() or "month" in last_title.casefold()
    infixes = np.where(match_cells(part.text, r"\d+|i{1,3}|iv"), "M" if is_month else "Q", " ")
    rows = zip(year.text.to_pylist(), infixes, part.text.to_pylist(), strict=True)
    return replace(part, text=pa.array([f"{a}{infix}{b}" if b else "" for a, infix, b in rows]))


def _aggregate_periods(
    table: Table, spellings: Array, keys: list[str], frequency: str, crisis_column: str | None
) -> Table:
    check_choice("frequency", frequency, FREQUENCY_MONTHS)
    months = FREQUENCY_MONTHS[frequency]
    frame = table.frame
    if (is_duplicate := frame.assign(**{keys[-1]: spellings}).duplicated(keys).to_numpy()).any():
        raise InputError(
            t"{table.source} has {spellings[is_duplicate.argmax()]!r} more than once, in rows "
            t"{format_values(frame.index[is_duplicate])}. Set {Param('unit')}, or keep one row "
            t"for each date."
        )
    if longer := [period for period in set(frame[keys[-1]]) if period.months > months]:
        raise InputError(f"{table.source} has periods such as {longer[0]}, not {frequency} ones.")
    periods = frame[keys[-1]].map(lambda period: period.extend_to(months))
    starts = np.unique([period.first for period in set(periods)])
    if starts.size > 3 and np.gcd.reduce(np.diff(starts)) > months:  # such as one date a year
        raise InputError(f"The dates of {table.source} are too far apart to be {frequency}.")
    names = frame.columns.drop(keys)
    groups = [*(frame[key] for key in keys[:-1]), periods]
    grouped = frame[names].groupby(groups, sort=False)
    averages = grouped.mean()
    scales = frame[names].abs().groupby(groups, sort=False).mean()
    columns = {name: remove_rounding_error(averages[name], scales[name].values) for name in names}
    columns |= {name: grouped[name].max().to_numpy() for name in to_names(crisis_column)}
    labels = {key: averages.index.get_level_values(key) for key in keys}
    means = pd.DataFrame(labels | columns, grouped.head(1).index)
    note = f"The {len(frame):,} rows of {table.source} are averaged into {len(means):,} "
    note += f"{frequency} ones."
    return Table(means, table.source, [*table.notes, note])


def _parse_units(grid: Grid, index: int) -> Array:
    column = grid.get_column(index)
    units = parse_categories(column, "unit")
    if (is_missing := units.isna()).any():
        column.raise_at(is_missing.argmax(), "the unit is missing. Fill it in on every row")
    return np.asarray(units)


def _read_wide(
    sheets: list[_grid.Sheet],
    unit: str | None,
    period: str,
    series: list[str],
    options: ReadOptions,
) -> tuple[Table, Array] | None:
    """Read a column for each period, as the BIS, World Bank, OECD and Eurostat export a panel.

    Return the long table and each row's period as written, or None if no sheet is wide.
    """
    if not (header := _grid.search_header(sheets, lambda row: _find_periods(row, options))):
        return None
    # Between periods, an unnamed column holds flags and a named one must be a period.
    guesses = _find_periods(header, options)
    titles = _get_titles(header, options)
    period_columns = [i for i in range(min(guesses), max(guesses) + 1) if titles[i]]
    grid, descriptors = _read_wide_grid(header, period_columns, unit, options)
    filters = {_find_descriptor(grid, descriptors, name): x for name, x in options.filters.items()}
    grid = apply_filters(grid, filters)
    unit_index = None if unit is None else _find_descriptor(grid, descriptors, unit)
    others = [index for index in descriptors if index != unit_index]
    dates = pa.array(titles).take(period_columns)
    title_cells = Column(dates, np.zeros(0), locate=lambda _: header.location, options=options)
    periods = parse_period_cells(title_cells)
    columns = {}
    for name in series:
        rows = grid.select_rows(_match_series(grid, others, name, len(series)))
        units = _get_units(rows, descriptors, unit_index, name)
        cells = replace(rows.get_column(*period_columns), options=options.select_column(name))
        values = parse_floats(cells).reshape(periods.size, -1).T
        index = pd.MultiIndex.from_product([units, range(periods.size)], names=[unit, period])
        columns[name] = pd.Series(values.ravel(), index)
    # The copy consolidates the columns, without which pandas warns about a fragmented frame.
    frame = pd.concat(columns, axis=1).copy().reset_index(level=period)
    # In a file with several frequencies, the selected rows are empty at the other frequencies.
    months = np.array([item.months for item in periods])[frame[period]]
    frame = frame[np.isin(months, months[frame[series].notna().any(axis=1)])]
    frame = frame.reset_index(drop=unit is None)
    spellings = dates.take(frame[period].to_numpy()).to_numpy(zero_copy_only=False)
    frame[period] = periods[frame[period]]
    frame = frame.sort_values([unit, period] if unit else period)
    notes = [f"{grid.source} has its periods across.", *grid.notes]
    return Table(frame.reset_index(drop=True), grid.source, notes), spellings[frame.index]


def _get_titles(header: Header, options: ReadOptions) -> list[str]:
    return [options.replacements.get(x, x) for x in map(normalize_whitespace, header.cells)]


def _find_periods(header: Header, options: ReadOptions) -> dict[int, Period]:
    """Return the periods by column. Unlike data near 2000, they are mostly in sequence."""
    guesses = (guess_period(title, options.date_format) for title in _get_titles(header, options))
    periods = {index: period for index, period in enumerate(guesses) if period}
    if len(set(periods.values())) < MIN_PERIOD_COLUMNS or 0 in periods:
        return {}
    steps = np.diff([period.first for period in periods.values()])
    is_sequence = any(((sign * steps >= 0) & (sign * steps <= 12)).mean() > 0.5 for sign in (1, -1))
    return periods if is_sequence else {}


def _read_wide_grid(header: Header, periods: list, unit: Any, options: ReadOptions) -> tuple:
    """Return the grid of the rows that have numbers, and the indices of its descriptor columns."""
    descriptors = list(range(periods[0]))
    grid = read_grid(header, descriptors + periods, options)
    if ignored := [title for title in grid.titles[periods[-1] + 1 :] if re.search(r"\d{4}", title)]:
        grid.notes.append(
            f"The last columns of {grid.source} are left out, since they are not named like "
            f"periods: {join_names(ignored)}. If one is a period, rename it with --replace."
        )
    number = rf"(\D{{0,2}}\d|{re.escape(_grid.UNCALCULATED)}).*"
    has_data = np.any([match_cells(grid.columns[i].text, number) for i in periods], axis=0)
    if not has_data.any():
        raise InputError(f"{grid.source} has no numbers below its periods.")
    second_row = [cells.text[0].as_py() for cells in grid.columns.values()]
    required = set(map(normalize_name, [*to_names(unit), *options.filters]))
    has_names = (required - header.indices.keys()) & set(map(normalize_name, second_row))
    if (has_names or sum(map(bool, second_row)) == 1) and not has_data[0]:
        # Eurostat's and the OECD's workbooks name the unit column in a second header row.
        titles = [second_row[index] or grid.titles[index] for index in descriptors]
        grid = replace(grid, titles=[*titles, *grid.titles[periods[0] :]])
    grid = check_rows(grid.select_rows(has_data))  # footers and group headings have no numbers
    if len(descriptors) > 1 or "\\" not in grid.titles[0]:
        return grid, descriptors
    # Eurostat's TSV joins the descriptors, as in "freq,geo\TIME_PERIOD", and appends flags.
    names = grid.titles[0].partition("\\")[0].split(",")
    keys = pc.split_pattern(grid.columns[0].text, ",").to_pylist()
    if any(len(key) != len(names) for key in keys):
        raise InputError(f"{grid.source}: the first cell of a row lacks {format_values(names)}.")
    by_index = enumerate(zip(*keys, strict=True), len(grid.titles))
    columns = {i: Column(pa.array(values), np.zeros(len(keys), bool)) for i, values in by_index}
    descriptors = list(columns)
    for index in periods:
        text = pc.replace_substring_regex(grid.columns[index].text, r"\s+[a-zA-Z@]+$", "")
        columns[index] = replace(grid.columns[index], text=text)
    grid = replace(grid, columns=columns, titles=[*grid.titles, *names], decimal_hint=".")
    return grid, descriptors


def _find_descriptor(grid: Grid, descriptors: list[int], name: str) -> int:
    indices = {normalize_name(grid.titles[index]): index for index in reversed(descriptors)}
    if normalize_name(name) not in indices:
        titles = [grid.titles[index] for index in descriptors if grid.titles[index]]
        suggestion = format_suggestion(name, titles) if titles else "Write it above the units."
        raise InputError(f"{grid.source} has no column {name!r}. {suggestion}")
    return indices[normalize_name(name)]


def _match_series(grid: Grid, descriptors: list[int], name: str, series_count: int) -> Array:
    """Match the rows of a series that is named by any descriptor's value, or as COLUMN=VALUE."""
    title, _, value = name.partition("=")
    if value and normalize_name(title) in [normalize_name(grid.titles[i]) for i in descriptors]:
        return match_rows(grid, _find_descriptor(grid, descriptors, title), [("=", value)])
    values = {i: list(parse_categories(grid.get_column(i), "unit").categories) for i in descriptors}
    key = normalize_category(name)
    matching = [i for i in values if key in map(normalize_category, values[i])]
    masks = {i: match_rows(grid, i, [("=", name)]) for i in matching}
    selective = [index for index, mask in masks.items() if not mask.all()]
    if any((masks[index] != masks[selective[0]]).any() for index in selective):
        forms = format_values(f"{grid.titles[index]}={name}" for index in selective)
        raise InputError(f"{grid.source} has {name!r} in several columns: write {forms}.")
    if masks or (name == UNNAMED_SERIES and series_count == 1):
        return masks[selective[0]] if selective else np.ones(grid.rows.size, bool)
    # Series are named in the columns with the fewest distinct values, and countries in others.
    by_size = sorted((x for x in values.values() if len(x) > 1), key=len) or list(values.values())
    choices = [item for column in by_size if len(column) <= 2 * len(by_size[0]) for item in column]
    suggestion = format_suggestion(name, choices) if choices else f"Call it {UNNAMED_SERIES!r}."
    raise InputError(f"{grid.source} has no series {name!r}. {suggestion}")


def _get_units(grid: Grid, descriptors: list[int], unit_index: int | None, name: str) -> Array:
    units = np.full(grid.rows.size, "") if unit_index is None else _parse_units(grid, unit_index)
    if (is_duplicate := pd.Index(units).duplicated()).any():
        rows = units == units[is_duplicate.argmax()]
        cells = {i: parse_categories(grid.get_column(i), "unit")[rows] for i in descriptors}
        varying = {grid.titles[i]: x.unique() for i, x in cells.items() if np.ptp(x.codes)}
        differences = [f"{title!r} ({format_values(x, 4)})" for title, x in varying.items()]
        hint = t"They differ in {'; '.join(differences[:4])}. Select one with {Param('where')}"
        location = f"{grid.source}, rows {format_values(grid.rows[rows])}"
        hint = hint if differences else t"Keep one"
        raise InputError(t"{location}, all have {name!r} for one unit. {hint}.")
    return units
