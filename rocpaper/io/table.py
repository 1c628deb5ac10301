"""Read named columns of a file into a data frame."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from rocpaper._arrays import Array, map_threads
from rocpaper._docstrings import document
from rocpaper._formatting import format_count, join_names
from rocpaper._parameters import to_names
from rocpaper.errors import InputError, Param, check_count
from rocpaper.io import _grid, _values
from rocpaper.io._formats import check_encoding, open_sheets
from rocpaper.io._grid import Column, Grid, Pattern, Table, match_cells, require_header
from rocpaper.io._rows import read_rows
from rocpaper.io._values import parse_categories, parse_floats, parse_scores
from rocpaper.io.options import ReadOptions

MAX_MARKERS = 100_000
MAX_TOTAL_WEIGHT = 10**7
MAX_SUMMARY_ROWS = 4
MIN_SUMMARISED_VALUES = 4
STACKED_LABEL = "group"  # the label column when `cases` and `controls` are stacked
CLASS_RANK_COLUMN = "{} (place in order)"


@document("your-data.md#Files", keywords=[ReadOptions])
def read_table(
    file: Any,
    *,
    numbers: Any = (),
    labels: Any = (),
    label: str | None = None,
    positive: Any = (),
    negative: Any = (),
    class_order: Any = (),
    cluster: str | None = None,
    covariates: Any = (),
    weight: str | None = None,
    cases: str | None = None,
    controls: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Read a CSV, TSV, workbook, Parquet, Stata or SPSS file, as the command line does.

    Parameters
    ----------
    numbers : list of str
        Numeric columns. A pattern such as "gene_*" selects every other column that matches.
    labels : list of str
        Categorical columns, in which extra spaces and the letter case of words are ignored.
    label : str, optional
        A column to read as booleans.
    positive : list of str
        Classes of `label` that are True.
    negative : list of str
        Classes of `label` that are False.
    class_order : list of str
        Add a column with the index of each row's class in this order.
    cluster : str, optional
        A column of patient identifiers, which is returned as integer codes.
    covariates : list of str
        Columns to read as numbers or, if most cells are not numeric, as categories.
    weight : str, optional
        A column of counts, by which each row is repeated. An SPSS file may declare one.
    cases : str, optional
        A column of the cases' scores, in place of all the above.
    controls : str, optional
        A column of the controls' scores. The result has "group" (True for a case) and "score".

    Returns
    -------
    DataFrame
        Indexed by the file's row numbers. ``attrs["notes"]`` lists what was dropped.

    Examples
    --------
    >>> read_table("example:wisconsin", labels="diagnosis", numbers="mean_radius").shape
    (569, 2)
    """
    columns = dict(numbers=numbers, labels=labels, label=label, cases=cases, controls=controls)
    classes = dict(positive=positive, negative=negative, class_order=class_order)
    roles = columns | classes | dict(cluster=cluster, covariates=covariates, weight=weight)
    check_encoding(ReadOptions(**options), file)
    return load_table(file, ReadOptions(**options), **roles).to_frame()


def load_table(file: Any, options: ReadOptions, **arguments: Any) -> Table:
    """Read the columns that `arguments` name, as in `read_table`."""
    roles = defaultdict(list, {role: to_names(names) for role, names in arguments.items()})
    names = roles["label"] + roles["labels"] + roles["cluster"] + roles["covariates"]
    for name in ("positive", "negative", "class_order"):
        if roles[name] and not roles["label"]:
            raise InputError(t"{Param(name)} requires {Param('label')}.")
    if options.date_format:
        raise InputError(t"{Param('date_format')} applies only to panels and crisis lists.")
    if stacked := roles["cases"] + roles["controls"]:
        if len(stacked) != 2 or names or roles["numbers"]:
            raise InputError(t"Pass both {Param('cases')} and {Param('controls')}, and no others.")
        return _stack_classes(*_read_columns(file, stacked, roles, options))
    grid, indices = _read_columns(file, names, roles, options)
    values: dict[str, Any] = {}
    classes = {}
    for label in roles["label"]:
        sides = (roles["positive"], roles["negative"], roles["class_order"])
        codes, ranks, titles = _values.parse_classes(grid.get_column(indices[label]), *sides)
        if not (is_kept := codes != _values.OTHER_CLASS).all():
            grid.notes.append(f"{(~is_kept).sum():,} rows of other classes are left out.")
        grid = grid.select_rows(is_kept)
        values[label] = pd.arrays.BooleanArray(codes[is_kept] == 1, codes[is_kept] < 0)
        values |= {CLASS_RANK_COLUMN.format(label): ranks[is_kept]} if roles["class_order"] else {}
        classes = {"positive": titles[1], "negative": titles[0]}
    columns = {x: grid.get_column(i) for x, i in indices.items() if x not in roles["label"]}
    values |= {name: _parse_covariate(columns.pop(name)) for name in roles["covariates"]}
    values |= {name: np.asarray(parse_categories(columns.pop(name))) for name in roles["labels"]}
    for name in roles["cluster"]:
        codes = parse_categories(columns.pop(name), "id").codes.astype(int)
        values[name] = pd.arrays.IntegerArray(codes, codes < 0)

    def parse_marker(name: str) -> Any:
        try:
            return parse_scores(columns[name])
        except InputError:
            if name in roles["numbers"] or _values.match_numbers(columns[name]).any():
                raise

    parsed = map_threads(parse_marker, list(columns), grid.rows.size)
    markers = {name: marker for name, marker in zip(columns, parsed, strict=True) if marker}
    if skipped := [name for name in columns if name not in markers]:
        check_count("The number of numeric scores", len(markers), 1)
        grid.notes.append(f"Left out for containing no numbers: {join_names(skipped, 20)}.")
    levels = {name: list(column.codes) for name, column in columns.items() if column.is_ordered}
    percent = {name for name, column in columns.items() if column.has_percent_format}
    return _build_table(grid, values, markers, levels=levels, percent=percent, **classes)


def _parse_covariate(column: Column) -> Array:
    categories = parse_categories(column)
    is_numeric = 2 * _values.match_numbers(column).sum() > (~categories.isna()).sum()
    is_categorical = column.codes or column.is_nominal or not is_numeric
    return np.asarray(categories) if is_categorical else parse_floats(column)


def _build_table(grid: Grid, values: dict[str, Any], markers: dict, **metadata: Any) -> Table:
    limits = {name: censoring for name, (_, censoring) in markers.items() if censoring}
    for name, censoring in limits.items():
        counts = [f"{format_count(x[0], 'value')} {side} a limit" for side, x in censoring.items()]
        grid.notes.append(
            f"In {name}, results given only as a limit are ranked as ties beyond the measured "
            f"values. It has {' and '.join(counts)}."
        )
    scores = {name: numbers for name, (numbers, _) in markers.items()}
    return grid.build_table(values | scores, limits=limits, **metadata)


def _read_columns(
    file: Any, names: list[str], roles: dict[str, list[str]], options: ReadOptions
) -> tuple[Grid, dict[str, int]]:
    """Return the grid, and the index of each name and of each column that matches a pattern."""
    patterns = roles["numbers"]
    weight = roles["weight"]
    counts = Counter(names + patterns + weight)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"The column {repeated[0]!r} is named twice. Give each column one role.")
    if not names + patterns:
        raise InputError("Name the columns to read.")
    check_count("The number of scores", len(patterns), maximum=MAX_MARKERS)
    required = [*names, *map(Pattern, patterns), *options.filters, *weight]
    header = require_header(open_sheets(file, options), required)
    indices = {name: header.get_index(name) for name in names}
    weights = [header.get_index(name) for name in weight or to_names(header.sheet.weight)]
    reserved = {*weights, *(header.get_index(name) for name in required if str(name) in header)}
    for pattern in patterns:
        matches = {name: header.get_index(name) for name in header.expand_pattern(pattern)}
        indices |= {name: i for name, i in matches.items() if name == pattern or i not in reserved}
    check_count("The number of scores", len(indices) - len(names), int(bool(patterns)), MAX_MARKERS)
    key = indices[names[0]] if roles["label"] or roles["labels"] else None
    options.check_missing_columns([*indices, *weight])
    grid = read_rows(header, [*indices.values(), *weights], options, key)
    return _repeat_rows(grid, weights[0], is_declared=not weight) if weights else grid, indices


def _repeat_rows(grid: Grid, index: int, is_declared: bool) -> Grid:
    column = grid.get_column(index)
    counts = parse_floats(column)
    counts = np.nan_to_num(counts) if is_declared else counts  # as SPSS does
    is_count = (counts >= 0) & (counts == counts.round())
    column.reject_first(~is_count, "is not a frequency weight, which is a non-negative integer")
    limit = min(MAX_TOTAL_WEIGHT, _grid.MAX_FILE_CELLS // len(grid.columns))
    if not 0 < (total := counts.sum()) <= limit:
        column.raise_at(0, f"the weights total {total:,.0f}, and the limit is 1 to {limit:,}")
    rows = f"{counts.size:,} rows count as {total:,.0f}"
    grid.notes.append(f"By the weight {grid.titles[index]}, {rows}.")
    return grid.select_rows(np.arange(counts.size).repeat(counts.astype(int)))


def _stack_classes(grid: Grid, indices: dict[str, int]) -> Table:
    cases, controls = indices
    for index in indices.values() if any(grid.options.codes_by_column) else ():
        cells = grid.get_column(index)
        is_missing = parse_categories(cells).isna()
        grid.columns[index] = replace(cells, text=pc.if_else(is_missing, "NA", cells.text))
    column = grid.get_column(*indices.values())
    marker = parse_scores(column)
    _reject_summaries(grid, pd.Series(marker[0]).to_numpy(float, na_value=np.nan).reshape(2, -1))
    labels = {STACKED_LABEL: pd.array(np.repeat([True, False], grid.rows.size), "boolean")}
    grid = replace(grid, rows=np.tile(grid.rows, 2))
    table = _build_table(grid, labels, {"score": marker}, positive=cases, negative=controls)
    return replace(table, frame=table.frame[~match_cells(column.text, "")])  # one column is shorter


def _reject_summaries(grid: Grid, columns: Array) -> None:
    """Without a label, a spreadsheet's =AVERAGE() or =SUM() is recognisable only by its value."""
    summary_rows = []
    for scores in columns:
        values = scores[np.isfinite(scores)]
        for index in range(max(values.size - MAX_SUMMARY_ROWS, MIN_SUMMARISED_VALUES), values.size):
            above = values[:index]
            errors = np.abs(np.array([above.mean(), above.sum()]) - values[index])
            # On a rating scale, the mean may equal an ordinary value.
            if values[index] not in above and (errors < above.std() / 500).any():
                summary_rows.append(grid.rows[np.isfinite(scores)][index])
                break
    if len(summary_rows) == 2:
        raise InputError(
            t"{grid.source}, row {max(summary_rows)}: each column ends in the mean or the sum of "
            t"the values above. Skip every summary row with {Param('skip_row')}. If these are "
            t"patients, move them to the top."
        )
