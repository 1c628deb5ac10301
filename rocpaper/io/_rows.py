"""Select the data rows below a header. A row that could be an observation is never dropped."""

import operator
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rocpaper._arrays import Array
from rocpaper._formatting import join_names
from rocpaper._parameters import to_names
from rocpaper.errors import InputError, Param, check_choice, format_suggestion
from rocpaper.io._grid import Column, Grid, Header, factorize_text, match_cells, to_mask
from rocpaper.io._values import CASED_CODE, find_category, parse_categories, parse_scores
from rocpaper.io.names import normalize_category, normalize_name, normalize_whitespace
from rocpaper.io.options import Condition, ReadOptions, parse_threshold
from rocpaper.io.periods import guess_period

MAX_FOOTER_ROWS = 50
MAX_FOOTER_COLUMNS = 1000
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_EMPTY = pa.scalar("")
_QUALIFIER = r"( ?[:(±+/].*| (for|of|по) .*| values?| значение| qiymat)?"
_STATISTIC = (
    r"((grand |sub-?)?totals?|(geometric |arithmetic )?mean|median|average|variance|cut-?off"
    r"|st(d|andard)?\.? ?(dev|err)\w*\.?|\d+(st|nd|rd|th|%) (percentile|quartile|ci)"
    r"|итого|всего|сумма|среднее|медиана|ст\S* ?(откл|ошиб)\S*|o.?rtacha|ўртача|жами)"
)
# These can also be names or codes, so they are ambiguous only at the end of a table.
_NAMELIKE = r"(sum|min(imum)?|max(imum)?|sd|std|sem|iqr|count|n|jami|мин(имум)?|макс(имум)?)"
_NUMERIC = re.compile(r"[-+−<>≤≥]?\s?[.,]?\d")
_NOTE = re.compile(r"^[*©#]|:|(\S+\s+){3}|^(sources?|notes?|источник|примечани[ея])\b", re.I)


def read_rows(header: Header, indices: list[int], options: ReadOptions, key: int | None) -> Grid:
    """Read some columns of the data rows that pass the filters.

    Every observation has a value in the `key` column, which distinguishes it from a summary row.
    """
    filters = {header.get_index(name): values for name, values in options.filters.items()}
    # The first column is read too, because footers and summary rows are labelled there.
    first = next(index for index, cell in enumerate(header.cells) if cell.strip())
    grid = read_grid(header, sorted({0, first, *indices, *filters}), options)
    grid = _drop_rows(grid, _find_footer(grid, first != key or len(indices) == 1), "a footer")
    grid = _drop_rows(grid, _find_summaries(grid, first, key), "a summary")
    if not grid.rows.size:
        raise InputError(f"{grid.source} has no rows below its header.")
    return apply_filters(check_rows(grid), filters)


def read_grid(header: Header, indices: list[int], options: ReadOptions) -> Grid:
    """Read some columns, drop the empty and the skipped rows, and apply the replacements."""
    titles = list(map(normalize_whitespace, header.cells))
    grid = replace(header.sheet.read(header.row, indices), titles=titles, options=options)
    skipped = list(map(int, to_names(options.skip_row)))
    if absent := [row for row in skipped if not 0 < row <= grid.rows.max(initial=1)]:
        raise InputError(t"{grid.source} has no row {absent[0]} for {Param('skip_row')}.")
    is_filled = [to_mask(pc.not_equal(cells.text, _EMPTY)) for cells in grid.columns.values()]
    grid = grid.select_rows(np.logical_or.reduce(is_filled))
    grid = _drop_rows(grid, np.isin(grid.rows, skipped), "asked")
    for index, cells in grid.columns.items():
        grid.columns[index] = _apply_replacements(cells, options.select_column(titles[index]))
    return grid


def check_rows(grid: Grid) -> Grid:
    """Reject a row with too many cells, and add notes on short rows and hidden rows."""
    ragged = grid.rows[np.isin(grid.rows, list(grid.widths))].tolist()
    if overlong := [row for row in ragged if grid.widths[row] > len(grid.titles)]:
        raise InputError(
            f"{grid.source}, row {overlong[0]}: there are more cells than in the header. Quote any "
            "value that contains the delimiter, such as a decimal comma."
        )
    if ragged:
        grid.notes.append(
            f"Row {join_names(ragged)} of {grid.source} has fewer cells than the header. Its last "
            "ones are taken as empty; check that none is left out of the middle."
        )
    if (hidden := grid.rows[np.isin(grid.rows, grid.hidden_rows)]).size:
        grid.notes.append(f"These hidden rows of {grid.source} are used too: {join_names(hidden)}.")
    return grid


def apply_filters(grid: Grid, filters: dict[int, list[Condition]]) -> Grid:
    if not filters:
        return grid
    is_kept = np.logical_and.reduce([match_rows(grid, *item) for item in filters.items()])
    if not is_kept.any():
        raise InputError(t"No row of {grid.source} satisfies every {Param('where')}.")
    grid.notes.append(f"The filter keeps {is_kept.sum():,} of {is_kept.size:,} rows.")
    return grid.select_rows(is_kept)


def match_rows(grid: Grid, index: int, conditions: list[Condition]) -> Array:
    """Match the non-missing cells that equal any of the values and meet the other conditions."""
    column = grid.get_column(index)
    masks = [_compare_cells(column, *item) for item in conditions if item[0] in COMPARISONS]
    for sign in {"=", "!="} & dict(conditions).keys():
        cells = parse_categories(column, "filter")
        values = [value for other, value in conditions if other == sign]
        location = f"{grid.source}, column {grid.titles[index]!r}"
        is_listed = match_categories(cells.codes, list(cells.categories), values, location)
        masks.append(is_listed if sign == "=" else ~is_listed & ~cells.isna())
    return np.logical_and.reduce(masks)


def _compare_cells(column: Column, sign: str, bound: str) -> Array:
    """Compare numbers, ordered categories, or ISO dates and quarters, which sort as text."""
    if match_cells(column.text[:1000], r"\d{4}(-\d\d|-?Q\d).*").any():
        has_value = ~parse_categories(column).isna()
        has_format = match_cells(column.text, re.sub(r"\d", r"\\d", re.escape(bound)) + r"(\D.*)?")
        column.reject_first(has_value & ~has_format, f"does not have the format of {bound!r}")
        prefixes = pc.utf8_upper(pc.utf8_slice_codeunits(column.text, 0, len(bound)))
        return has_value & COMPARISONS[sign](np.asarray(prefixes), bound.upper())
    if column.is_ordered:
        check_choice("category", bound, column.codes)
        bound = column.codes[bound]
    number = parse_threshold("where", bound, column.has_percent_format)
    scores, censoring = parse_scores(column)
    for side, (_, limit) in censoring.items():
        if number < limit if side == "below" else number > limit:
            column.raise_at(0, f"values censored {side} {limit:g} cannot be compared with {bound}")
    return COMPARISONS[sign](np.asarray(scores, float), number)


def match_categories(codes: Array, names: Sequence[str], values: list[str], location: str) -> Array:
    indices: list = [find_category(names, value) for value in values]
    if None in indices:
        absent = values[indices.index(None)]
        suggestion = format_suggestion(absent, names)
        raise InputError(f"{location}, never contains {absent!r}. {suggestion}")
    return np.isin(codes, indices)


def _apply_replacements(cells: Column, options: ReadOptions) -> Column:
    """Match a cell by its text, or by the code of its label.

    Letter case matters only for a spelling that is in the column and is a code or has a digit.
    """
    exact = options.replacements
    if not exact and not cells.codes:
        return cells
    codes, spellings = factorize_text(cells.text)
    cased = re.compile(rf".*\d.*|{CASED_CODE.pattern}")
    ids = {old for old in exact if old in spellings and cased.fullmatch(old)}
    caseless = dict.fromkeys(options.missing_codes if cells.codes else (), "")
    caseless |= {normalize_name(old): new for old, new in exact.items() if old not in ids}

    def replace_text(text: str) -> str:
        code = cells.codes.get(text, text) if text[:1].isalpha() else text
        return exact.get(text, caseless.get(normalize_name(text), caseless.get(code, text)))

    return replace(cells, text=pa.array(map(replace_text, spellings), pa.string()).take(codes))


def _find_footer(grid: Grid, single_word_is_data: bool) -> Array:
    """Find the last rows that look like notes, with no number, period or repeated value."""
    is_footer = np.zeros(grid.rows.size, bool)
    columns = list(grid.columns.values())[:MAX_FOOTER_COLUMNS]
    tails = [cells.text[-20 * MAX_FOOTER_ROWS :].to_pylist() for cells in columns]
    for row in range(-1, -min(MAX_FOOTER_ROWS, grid.rows.size) - 1, -1):
        texts = [tail[row] for tail in tails if tail[row]]
        if not texts:  # every cell was replaced by an empty string
            break
        is_note = _NOTE.search(texts[0]) or grid.widths.get(grid.rows[row], 0) > len(grid.titles)
        has_number = any(map(_NUMERIC.match, texts[1:] if is_note and " " in texts[0] else texts))
        is_repeated = any(tail[row] and tail.count(tail[row]) > 1 for tail in tails)
        if has_number or is_repeated or any(map(guess_period, texts)):
            break
        if not is_note and (len(texts) > 1 or single_word_is_data):
            break
        is_footer[row] = True
    return is_footer


def _find_summaries(grid: Grid, first: int, key: int | None) -> Array:
    """Find the rows that are named after a statistic. One that could be a case is an error."""
    names = grid.columns[first].text
    pattern = f"({_STATISTIC}|{_NAMELIKE}){_QUALIFIER}"
    if len(names[:1000].unique()) > min(len(names), 1000) / 2:
        is_statistic = match_cells(names, pattern)
    else:  # in a categorical column, a "Total" that recurs is a category
        codes, spellings = factorize_text(names)
        is_unique = np.bincount(codes) == 1
        is_statistic = (match_cells(pa.array(spellings, pa.string()), pattern) & is_unique)[codes]
    if not is_statistic.any():
        return is_statistic
    has_valid_key = np.ones_like(is_statistic)
    if key is not None:
        codes, spellings = factorize_text(grid.columns[key].text)
        keys = np.array(list(map(normalize_category, spellings)))
        is_known = np.isin(keys, keys[np.unique(codes[~is_statistic])])
        has_valid_key = (is_known & ~np.isin(keys, grid.options.missing_codes))[codes]
    is_trailing = np.logical_and.accumulate(is_statistic[::-1])[::-1]
    is_ambiguous = is_trailing | match_cells(names, _STATISTIC + _QUALIFIER)
    if (is_ambiguous := is_ambiguous & is_statistic & has_valid_key).any():
        name = names[int(is_ambiguous.argmax())].as_py()
        rows = grid.rows[is_ambiguous][:8].tolist()
        skips = sum((t" {Param('skip_row', row)}" for row in rows), t"")
        grid.get_column(first).reject_first(
            is_ambiguous,
            t"could be a case or a summary. Skip a summary with{skips}, or rename a case, as in "
            t"{Param('replace', f'{name}={name}_1')}",
        )
    return is_statistic & ~has_valid_key


def _drop_rows(grid: Grid, mask: Array, reason: str) -> Grid:
    quoted = []
    for row in np.flatnonzero(mask).tolist():
        texts = (cells.text[row].as_py() for cells in grid.columns.values())
        quoted.append(f"{grid.rows[row]} ({next(filter(None, texts), '')[:30]!r})")
    if quoted:
        grid.notes.append(f"Left out of {grid.source} as {reason}: row {join_names(quoted)}.")
    return grid.select_rows(~mask)
