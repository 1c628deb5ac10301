"""A grid of text cells, which every format yields, and the detection of its header.

The header is the first row with the named columns. It also determines the delimiter.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from heapq import nlargest
from itertools import groupby, islice
from string.templatelib import Template
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rocpaper._arrays import Array
from rocpaper._parameters import to_names
from rocpaper.errors import InputError, MissingColumnError, Param, format_suggestion, format_values
from rocpaper.io.names import compile_pattern, normalize_name, normalize_whitespace
from rocpaper.io.options import ReadOptions

MAX_TITLE_ROWS = 200
UNCALCULATED = "[formula]"  # the text of a cell with no cached value, before its address
MAX_BYTES = 10**9
MAX_FILE_CELLS = 10**8
type Name = str | tuple[str, ...]  # a tuple holds alternatives, in order of preference


@dataclass(frozen=True)
class Column:
    """One column's trimmed text. A value that Stata or SPSS labels is represented by its label."""

    text: pa.Array
    is_numeric: Array  # the cells that the file stores as numbers
    codes: dict[str, str] = field(default_factory=dict)  # keyed by label
    is_ordered: bool = False  # whether the codes are a declared order of categories
    is_nominal: bool = False  # whether its numbers are declared to be categories
    is_order_lost: bool = False  # whether the file declares an order that it does not store
    locate: Callable[[int], str] = str  # describes the location of an index
    options: ReadOptions = field(default_factory=ReadOptions)
    decimal_hint: str | None = "."

    @cached_property
    def special_characters(self) -> set[str]:
        content = bytes(self.text.buffers()[2] or b"")
        return set(content.translate(None, b"0123456789.-").decode(errors="ignore"))

    @property
    def has_percent_format(self) -> bool:
        return "%" in self.special_characters and bool(self.is_numeric.any())

    def raise_at(self, index: Any, reason: str | Template | Exception) -> NoReturn:
        raise InputError(t"{self.locate(int(index))}: {reason}.") from None

    def reject_first(self, is_invalid: Array, reason: str | Template) -> None:
        """Raise an error that quotes the first invalid cell, if there is one."""
        if is_invalid.any():
            index = int(is_invalid.argmax())
            self.raise_at(index, t"{self.text[index].as_py()[:60]!r} {reason}")


@dataclass(frozen=True)
class Table:
    """A frame that is indexed by the file's row numbers, with notes on what was read."""

    frame: pd.DataFrame
    source: str
    notes: list[str]
    metadata: dict[str, Any] = field(default_factory=dict)

    def to_frame(self, *period_columns: str) -> pd.DataFrame:
        """Return the public form, with periods as text and the metadata in `attrs`."""
        periods = {name: self.frame[name].map(str, na_action="ignore") for name in period_columns}
        frame = self.frame.assign(**periods)
        frame.attrs = {"source": self.source, "notes": self.notes, **self.metadata}
        return frame


@dataclass(frozen=True)
class Grid:
    """Some columns of a sheet, keyed by index, with the file's number for each row."""

    source: str
    columns: dict[int, Column]
    rows: Array
    decimal_hint: str | None = "."  # None if a point may be a thousands separator
    widths: dict[int, int] = field(default_factory=dict)  # of the rows that differ from the header
    hidden_rows: Sequence[int] = ()
    titles: Sequence[str] = ()
    options: ReadOptions = field(default_factory=ReadOptions)
    notes: list[str] = field(default_factory=list)  # shared with the grids derived from this one
    has_formulas: bool = False

    def select_rows(self, rows: Array) -> Grid:
        """Select by a mask, or by indices that may repeat."""
        if rows.dtype == bool:
            return self if rows.all() else self.select_rows(np.flatnonzero(rows))
        columns = {
            index: replace(cells, text=cells.text.take(rows), is_numeric=cells.is_numeric[rows])
            for index, cells in self.columns.items()
        }
        return replace(self, columns=columns, rows=self.rows[rows])

    def get_column(self, *indices: int) -> Column:
        """Return one column, or several concatenated so that they are parsed by one convention."""
        parts = [self.columns[index] for index in indices]
        text = pa.concat_arrays([part.text for part in parts])
        is_numeric = np.concatenate([part.is_numeric for part in parts])

        def locate(cell_index: int) -> str:
            part, row = divmod(cell_index, self.rows.size)
            return f"{self.source}, row {self.rows[row]}, column {self.titles[indices[part]]!r}"

        options = self.options.select_column("" if indices[1:] else self.titles[indices[0]])
        context: Any = dict(locate=locate, options=options, decimal_hint=self.decimal_hint)
        column = replace(parts[0], text=text, is_numeric=is_numeric, **context)
        if self.has_formulas:
            reason = "has no cached value. Recalculate the workbook in a spreadsheet, and save it"
            column.reject_first(to_mask(pc.starts_with(text, UNCALCULATED)), reason)
        return column

    def build_table(self, columns: dict[str, Any], **metadata: Any) -> Table:
        frame = pd.DataFrame(columns, pd.Index(self.rows, name="row"), copy=False)
        return Table(frame, self.source, self.notes, metadata)


@dataclass(frozen=True)
class Sheet:
    """A worksheet, or text that is split by one delimiter.

    `head` holds its first rows. `read` takes the header's index in those, and column indices.
    """

    source: str
    head: list[list[str]]
    read: Callable[[int, list[int]], Grid]
    name: str | None = None  # of a worksheet
    is_hidden: bool = False
    load_error: str = ""
    weight: str | None = None  # the column that the file declares as its frequency weight

    @property
    def headers(self) -> list[Header]:
        return [Header(self, row, cells) for row, cells in enumerate(self.head)]


def check_file_size(source: str, size: int, limit: int = MAX_BYTES, unit: str = "bytes") -> None:
    if size > limit:
        hint = "Save only the required rows and columns, or pass arrays to the library."
        raise InputError(f"{source} has {size:,} {unit}, and the limit is {limit:,}. {hint}")


def factorize_text(text: pa.Array) -> tuple[Array, list[str]]:
    encoded = text.dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()


def match_cells(text: pa.Array, pattern: str) -> Array:
    """Return the mask of the cells that fully match a case-insensitive regular expression."""
    return to_mask(pc.match_substring_regex(text, f"(?is)^(?:{pattern})$"))


def to_mask(flags: pa.Array) -> Array:
    return (flags.fill_null(False) if flags.null_count else flags).to_numpy(zero_copy_only=False)


class Pattern(str):
    """A name in which * matches any text and ? any character."""


@dataclass
class Header:
    sheet: Sheet
    row: int
    cells: list[str]

    @property
    def location(self) -> str:
        return f"{self.sheet.source}, row {self.row + 1}"

    @cached_property
    def indices(self) -> dict[str, list[int]]:
        by_name: dict[str, list[int]] = {}
        for index, cell in enumerate(self.cells):
            by_name.setdefault(normalize_name(cell), []).append(index)
        return by_name

    def __contains__(self, name: Name) -> bool:
        if isinstance(name, Pattern):
            return bool(self.expand_pattern(name))
        return any(normalize_name(text) in self.indices for text in to_names(name))

    def expand_pattern(self, pattern: str) -> list[str]:
        """Return the names that match. A column with exactly that name is the only match."""
        if str(pattern) in self:
            return [str(pattern)]
        matches = compile_pattern(pattern)
        indices = [i for name in self.indices if name and matches(name) for i in self.indices[name]]
        return [normalize_whitespace(self.cells[index]) for index in sorted(indices)]

    def get_index(self, name: Name) -> int:
        """Return the index of a name in the header, preferring a case-sensitive match."""
        text = next(text for text in to_names(name) if text in self)
        indices = self.indices[normalize_name(text)]
        if len(indices) > 1:
            exact = normalize_whitespace(text)
            matches = [i for i in indices if normalize_whitespace(self.cells[i]) == exact]
            indices = matches or indices
        if len(indices) > 1:
            raise InputError(f"{self.location}: {len(indices)} columns are named {text!r}.")
        return indices[0]


def find_header(sheets: list[Sheet], names: Sequence[Name]) -> Header | None:
    return search_header(sheets, lambda header: all(name in header for name in names))


def search_header(sheets: list[Sheet], match: Callable[[Header], Any]) -> Header | None:
    """Return the first row that matches or, if it is merged over several rows, the last of them."""
    headers = []
    for sheet in sheets:
        runs = (list(rows) for is_match, rows in groupby(sheet.headers, match) if is_match)
        headers += next(runs, [])[-1:]
    headers = [header for header in headers if not header.sheet.is_hidden] or headers
    if len(headers) > 1 and headers[0].sheet.name is not None:
        others = format_values(header.sheet.name for header in headers[1:])
        raise InputError(
            t"{headers[0].sheet.source} has these columns, and so does {others}. Select one with "
            t"{Param('sheet')} (or {Param('crises_sheet')}, for a crisis list)."
        )
    return headers[0] if headers else None


def require_header(sheets: list[Sheet], names: Sequence[Name]) -> Header:
    """Find the header, or else report a column that the most similar row lacks."""
    if header := find_header(sheets, names):
        return header
    if errors := [sheet.load_error for sheet in sheets if sheet.load_error]:
        raise InputError(errors[0])
    required = [normalize_name(to_names(name)[0]) for name in names]

    def count_matches(header: Header) -> int:
        return len(header.indices.keys() & required)

    def measure_similarity(header: Header) -> tuple[int, int, int]:
        texts = [x[:80] for x in islice(header.indices, 500) if any(map(str.isalpha, x))]
        n_close = sum(bool(get_close_matches(name, texts, 1, 0.75)) for name in required[:5])
        return count_matches(header), n_close, len(texts)

    filled = ([header for header in sheet.headers if any(header.indices)] for sheet in sheets)
    headers = [header for rows in filled for header in nlargest(30, rows, count_matches)]
    is_truncated = any(len(sheet.head) > MAX_TITLE_ROWS for sheet in sheets)
    limit = f" The limit is {MAX_TITLE_ROWS} rows above the header." if is_truncated else ""
    if not headers:
        source = sheets[0].source if sheets else "The workbook"
        raise InputError(f"{source} {'has no header' if limit else 'is empty'}.{limit}")
    best = max(headers, key=measure_similarity)
    absent = next(to_names(name)[0] for name in names if name not in best)
    titles = list(filter(None, (normalize_whitespace(cell[:80]) for cell in best.cells[:5000])))
    message = t"{best.sheet.source} has no column {absent!r}. {format_suggestion(absent, titles)}"
    if best.sheet.name is None and not (absent + "".join(titles)).isascii():
        message += t" If the names are garbled, set {Param('encoding')}."
    raise MissingColumnError(message if count_matches(best) else t"{message}{limit}", absent)
