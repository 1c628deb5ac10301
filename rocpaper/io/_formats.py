"""Open a data frame, or a file according to its suffix, as sheets of text cells."""

import csv
import gzip
import io
import re
from base64 import b64decode
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from charset_normalizer import from_bytes
from pyarrow import csv as arrow_csv

from rocpaper._files import FRAME_NAME, is_path, locate_file
from rocpaper._validation import to_ordered_categorical
from rocpaper.errors import InputError, Param
from rocpaper.io import _grid
from rocpaper.io._grid import MAX_TITLE_ROWS, Column, Grid, Sheet, check_file_size, to_mask
from rocpaper.io._workbook import open_workbook, read_archive
from rocpaper.io.names import PADDING, normalize_whitespace
from rocpaper.io.options import ReadOptions
from rocpaper.io.periods import Period, parse_period

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
ENCODINGS = ["utf_8", "utf_16", "cp1251", "cp1252"]
DELIMITERS = ",;\t| "
MAX_HEAD_BYTES = 2**21
FORMAT_HINT = "Other formats require a suffix: .xlsx, .xls, .ods, .parquet, .dta, .sav, .zip, .gz."
_BINARY = re.compile(rb"^%PDF|(?:[\x00-\x08].{0,40}?){8}", re.DOTALL)
_DECIMAL_COMMA = re.compile(r"-?[\d.\s]*\d,\d+ ?%?")
_SENTINEL = "\x1e"  # appended as the last row, which an unclosed quote would absorb
STATA_EPOCH = np.datetime64("1960-01-01")
STATA_MONTHS = {"m": 1, "q": 3, "h": 6}
_STATA_DATE = re.compile(r"%[-~]?(?:t([cCdwmqhb])|d)")  # %ty is the year itself


def is_workbook(file: Any) -> bool:
    return is_path(file) and str(file).lower().endswith(WORKBOOK_SUFFIXES)


def check_encoding(options: ReadOptions, *files: Any) -> None:
    """Reject an encoding that applies to none of the files."""
    paths = (str(file).lower() for file in files if is_path(file))
    if options.encoding and all(x.endswith(WORKBOOK_SUFFIXES + PARQUET_SUFFIXES) for x in paths):
        raise InputError(t"{Param('encoding')} applies only to text, Stata and SPSS files.")


def open_sheets(file: Any, options: ReadOptions) -> list[Sheet]:
    path = locate_file(file) if is_path(file) else None
    source = path.name if path else FRAME_NAME
    if options.sheet is not None and not is_workbook(file):
        raise InputError(t"{source} is not a workbook, so {Param('sheet')} does not apply.")
    with _report_failure(source):
        if path is None:
            return [_open_frame(file)]
        check_file_size(source, path.stat().st_size)
        suffix = path.suffix.lower()
        if suffix in WORKBOOK_SUFFIXES:
            return open_workbook(path, options.sheet)
        if suffix in PARQUET_SUFFIXES:
            return [_open_parquet(path)]
        if suffix in (".dta", ".sav", ".zsav"):
            return [_open_labelled(path, options.encoding)]
        return _open_delimited(source, _read_content(path), options.encoding)


@contextmanager
def _report_failure(source: str) -> Iterator[None]:
    """The readers' exceptions for a corrupt file have no narrower common base class."""
    try:
        yield
    except InputError, MemoryError, Warning:
        raise
    except Exception as error:
        raise InputError(f"{source} cannot be read: {error}") from error


def _read_content(path: Path) -> bytes:
    if path.suffix.lower() == ".gz":
        with gzip.open(path) as stream:
            check_file_size(f"{path.name}, unpacked,", stream.seek(_grid.MAX_BYTES + 1))
        return gzip.decompress(path.read_bytes())
    if path.suffix.lower() != ".zip":
        return path.read_bytes()
    if len(members := read_archive(path)) != 1:
        raise InputError(f"{path.name} contains {len(members)} files. Extract one of them.")
    return members.popitem()[1]


def _open_delimited(source: str, content: bytes, encoding: str | None) -> list[Sheet]:
    """Return a sheet for each possible delimiter."""
    text = _decode_text(source, content, encoding).removeprefix("\ufeff")
    content = f"{text}\n{_SENTINEL}\n".encode()
    start = content[:MAX_HEAD_BYTES].decode(errors="ignore").removesuffix(f"{_SENTINEL}\n")
    sheets = []
    for delimiter in DELIMITERS:
        head: list[list[str]] = []
        with suppress(csv.Error):  # with the wrong delimiter, one field can exceed the size limit
            head.extend(islice(_parse_records(start, delimiter), MAX_TITLE_ROWS + 1))
        # Between commas, an additional unquoted field is more often due to a decimal comma.
        if _has_row_names(head) and (delimiter != "," or '\n"' in start):
            head[0].insert(0, "")
        sheets.append(
            Sheet(source, head, partial(_read_delimited, source, content, delimiter, head))
        )
    # Names and titles contain spaces too, so a space must yield the most fields to be a delimiter.
    widths = [np.median([*map(len, filter(None, sheet.head))] or [0]) for sheet in sheets]
    return sheets if widths[-1] >= max(2, *widths) else sheets[:-1]


def _has_row_names(head: list[list[str]]) -> bool:
    """R's write.table starts each row with a unique name, for which the header has no field."""
    rows = list(filter(None, head[1:-1]))  # the last may be truncated
    has_extra_field = all(len(row) == len(head[0]) + 1 for row in rows)
    return has_extra_field and len({x[0] for x in rows}) == len(rows) and any(x[-1] for x in rows)


def _decode_text(source: str, content: bytes, encoding: str | None) -> str:
    head = content[:MAX_HEAD_BYTES].rstrip(b"\0")
    if not (encoding or head.startswith((BOM_UTF16_LE, BOM_UTF16_BE))) and _BINARY.search(head):
        raise InputError(f"{source} is not text. {FORMAT_HINT}")
    if len(head) == MAX_HEAD_BYTES and not re.search(b"[\r\n]", head):
        raise InputError(f"{source} is not a table: its first line exceeds {len(head):,} bytes.")
    if encoding:
        try:
            return content.decode(encoding)
        except (LookupError, UnicodeError) as error:
            parameter = Param("encoding", encoding)
            raise InputError(t"{source} cannot be read with {parameter}: {error}.") from None
    # The default threshold rejects text that is mostly punctuation, as a table is.
    if not (matches := from_bytes(content, cp_isolation=ENCODINGS, threshold=10)):
        problem = f"{source} is not text in UTF-8, UTF-16, Windows-1251 or 1252."
        raise InputError(t"{problem} Set {Param('encoding')}. {FORMAT_HINT}")
    return str(min(matches, key=lambda match: match.encoding != "utf_8"))  # prefer valid UTF-8


def _parse_records(text: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)


def _read_delimited(
    source: str, content: bytes, delimiter: str, head: list[list], header: int, indices: list[int]
) -> Grid:
    width = len(head[header])
    ragged = {}

    def record_ragged(row: Any) -> str:
        ragged[row.number] = row.text
        return "skip"

    names = list(map(str, range(width)))
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(content),
            # Arrow reports the numbers of invalid rows only on a single thread.
            arrow_csv.ReadOptions(use_threads=False, column_names=names, block_size=2**24),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=record_ragged,
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                include_columns=[names[index] for index in indices],
            ),
        )
        has_sentinel = ragged.pop(len(table) + len(ragged), None) == _SENTINEL
        if width == 1:  # the sentinel is then a valid row
            has_sentinel = table[0][-1].as_py() == _SENTINEL
            table = table[:-1]
        rows = np.delete(np.arange(len(table) + len(ragged) + 1), [0, *ragged])
        records = {row: next(_parse_records(text, delimiter), []) for row, text in ragged.items()}
    except pa.ArrowInvalid, csv.Error:
        raise InputError(f"{source} has an unterminated row, or an unclosed quote.") from None
    if not has_sentinel:
        raise InputError(f"{source}, row {rows.size + len(records) + 1}: a quote is never closed.")
    rows = np.append(rows, np.array(list(records), int))
    if rows.size + 1 < content.count(b"\n"):
        _check_quotes(source, content, delimiter, width)
    order = rows.argsort(kind="stable")[header + 1 :]
    no_cells = pa.array([], pa.string())
    columns = {}
    for index, regular in zip(indices, table.columns, strict=True):
        padded = [cells[index] if index < len(cells) else "" for cells in records.values()]
        text = pa.concat_arrays(regular.chunks + ([pa.array(padded)] if padded else [no_cells]))
        text = text.take(order) if records else text[header + 1 :]
        columns[index] = Column(pc.utf8_trim(text, PADDING + '"'), np.zeros(len(text), bool))
    extra = {row: "".join(cells[width:]).strip(PADDING) for row, cells in records.items()}
    widths = {row: len(cells) for row, cells in records.items() if len(cells) < width or extra[row]}
    has_comma = any(_DECIMAL_COMMA.fullmatch(cell) for row in head for cell in row)
    decimal_hint = "." if delimiter == "," else "," if has_comma else None
    return Grid(source, columns, rows[order], decimal_hint, widths)


def _check_quotes(source: str, content: bytes, delimiter: str, width: int) -> None:
    """Two stray quotes, such as ditto marks, merge the rows between them into one cell."""
    delimited_number = re.compile(rf"{re.escape(delimiter)} ?-?\d|\d{re.escape(delimiter)}")

    def contains_rows(cell: str) -> bool:
        has_row_shape = cell.count(delimiter) == cell.count("\n") * (width - 1) > 1
        return has_row_shape and bool(delimited_number.search(cell))

    with suppress(csv.Error):
        for row, cells in enumerate(_parse_records(content.decode(), delimiter), 1):
            if any(map(contains_rows, cells)):
                problem = "a quotation mark merges the following rows into one cell"
                raise InputError(f"{source}, row {row}: {problem}. Remove it.")


def _open_frame(table: Any) -> Sheet:
    """Open a pandas or Polars frame, or a dict of columns. A named index becomes columns."""
    frame = pd.DataFrame(table.to_pandas() if hasattr(table, "to_pandas") else table)
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)

    def load_columns(indices: list[int]) -> list[Column]:
        return [_convert_series(values) for _, values in frame.iloc[:, indices].items()]

    return _build_sheet(FRAME_NAME, list(map(_to_text, frame.columns)), len(frame), load_columns)


def _to_text(value: Any) -> str:
    if isinstance(value, pd.Period) and value.freqstr.startswith("W"):
        return str(value.end_time.date())
    is_fiscal = isinstance(value, pd.Period) and value.freqstr.startswith(("Q", "Y"))
    return str(parse_period(value) if is_fiscal else value)


def _convert_series(values: pd.Series) -> Column:
    if (categorical := to_ordered_categorical(values)) is not None:
        values = pd.Series(categorical)
    dtype = values.dtype
    if dtype.kind == "M" and values.dt.normalize().equals(values):
        values = values.dt.date
    elif dtype.kind not in "biufM" and dtype != "str":
        to_text = cache(_to_text) if isinstance(dtype, pd.PeriodDtype) else _to_text
        values = values.astype(object).map(to_text, na_action="ignore")
    cells = _convert_array(pa.array(values, from_pandas=True))
    if categorical is None:  # numeric categories are numbers as a marker, but not as a covariate
        return replace(cells, is_nominal=isinstance(dtype, pd.CategoricalDtype))
    names = (normalize_whitespace(_to_text(name)) for name in dtype.categories)
    return replace(cells, codes={x: str(rank) for rank, x in enumerate(names, 1)}, is_ordered=True)


def _open_parquet(path: Path) -> Sheet:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(pa.BufferReader(path.read_bytes()), page_checksum_verification=True)
    schema = file.schema_arrow
    stored = (file.metadata.metadata or {}).get(b"ARROW:schema")
    declared = pa.ipc.read_schema(pa.py_buffer(b64decode(stored))) if stored else schema
    metadata = schema.pandas_metadata or {}
    # pandas stores an index last or, if it is evenly spaced, only in the metadata.
    levels = metadata.get("index_columns", ())
    ranges = {str(x["name"]): x for x in levels if isinstance(x, dict) and x["name"] is not None}
    names = [name for name in ranges if name not in schema.names] + schema.names
    names.sort(key=lambda name: name.startswith("__index") or name not in (*levels, *ranges))
    titles = names
    if match := re.search(r"period\[([QY]-\w+)\]", str(metadata.get("column_indexes"))):
        titles = [_to_text(pd.Period(x, match[1])) if x[:4].isdigit() else x for x in names]

    def convert_column(name: str, table: pa.Table) -> Column:
        if name not in schema.names:
            bounds = (ranges[name][key] for key in ("start", "stop", "step"))
            return _convert_array(pa.array(range(*bounds)))
        field = declared.field(declared.get_all_field_indices(name)[0])
        values = table.column(table.schema.get_all_field_indices(name)[0])
        if "pandas.period" in f"{field}{field.metadata}":
            no_index = {"ignore_metadata": True}
            frame = pd.read_parquet(path, columns=[name], to_pandas_kwargs=no_index)
            return _convert_series(frame[name])
        if not getattr(field.type, "ordered", False):
            return replace(_convert_array(values), is_nominal=pa.types.is_dictionary(field.type))
        # Only a dictionary page of text keeps the order of the categories.
        index = [column.path for column in file.schema].index(name)
        has_page = file.metadata.row_group(0).column(index).has_dictionary_page
        if has_page and pa.types.is_dictionary(values.type):
            return _convert_series(values.to_pandas())
        return replace(_convert_array(values), is_nominal=True, is_order_lost=True)

    def load_columns(indices: list[int]) -> list[Column]:
        table = file.read([names[index] for index in indices])
        return [convert_column(names[index], table) for index in indices]

    return _build_sheet(path.name, titles, file.metadata.num_rows, load_columns)


def _open_labelled(path: Path, encoding: str | None) -> Sheet:
    """Open a Stata or SPSS file. pyreadstat reads declared missing values as empty."""
    import pyreadstat

    is_stata = path.suffix.lower() == ".dta"
    reader: Any = pyreadstat.read_dta if is_stata else pyreadstat.read_sav
    read = partial(reader, str(path), encoding=encoding, disable_datetime_conversion=is_stata)
    metadata = read(metadataonly=True)[1]

    def load_columns(indices: list[int]) -> list[Column]:
        names = [metadata.column_names[index] for index in indices]
        formats = {metadata.original_variable_types[name] or "" for name in names}
        dates = [text for text in formats if text.startswith(("QYR", "MOYR"))]
        frame = read(usecols=names, extra_date_formats=dates)[0]
        return [_convert_labelled(frame[name], metadata) for name in names]

    sheet = _build_sheet(path.name, metadata.column_names, metadata.number_rows or 0, load_columns)
    return sheet if is_stata else replace(sheet, weight=_find_spss_weight(path, metadata))


def _find_spss_weight(path: Path, metadata: Any) -> str | None:
    """The header locates the WEIGHT BY variable in units of 8 bytes. pyreadstat omits it."""
    layout, _, _, position = fields = np.fromfile(path, "<i4", count=4, offset=64)
    position = position if layout in (2, 3) else fields.byteswap()[3]
    widths = np.array([metadata.variable_storage_width[x] for x in metadata.column_names])
    widths += 4 * (widths > 256) * ((widths - 1) // 252)  # a long string has 252 bytes in 256
    ends = np.cumsum(-(-widths // 8))
    return metadata.column_names[ends.searchsorted(position)] if 0 < position <= ends[-1] else None


def _convert_stata_dates(values: pd.Series, unit: str) -> pd.Series:
    """Stata counts each unit from the start of 1960. The leap seconds of %tC are ignored."""
    if months := STATA_MONTHS.get(unit):
        return values.map(cache(lambda x: Period(12 * 1960 + months * int(x), months)), "ignore")
    if unit == "b":  # its dates are in a separate file
        return values.map("business day {:g}".format, "ignore")
    numbers = values.to_numpy(float)
    if unit == "w":  # every year has 52 weeks
        years = STATA_EPOCH.astype("M8[Y]") + (numbers // 52).astype("m8[Y]")
        return pd.Series(years + (7 * (numbers % 52)).astype("m8[D]"))
    return pd.Series(STATA_EPOCH + numbers.astype("m8[D]" if unit == "d" else "m8[ms]"))


def _convert_labelled(values: pd.Series, metadata: Any) -> Column:
    name = values.name
    if match := _STATA_DATE.match(metadata.original_variable_types[name] or ""):
        return _convert_series(_convert_stata_dates(values, match[1] or "d"))
    if metadata.readstat_variable_types[name] == "float":
        values = values.astype(np.float32)  # so that a single-precision 0.1 is formatted as 0.1
    cells = _convert_array(pa.array(values, from_pandas=True))
    pairs = metadata.variable_value_labels.get(name, {}).items()
    labels = {re.sub(r"\.0$", "", str(code)): normalize_whitespace(label) for code, label in pairs}
    if not labels:
        return replace(cells, is_nominal=metadata.variable_measure[name] == "nominal")
    text = pa.array([labels.get(code) or code for code in cells.text.to_pylist()], pa.string())
    is_numeric = cells.is_numeric & to_mask(pc.equal(text, cells.text))
    return Column(text, is_numeric, {label: code for code, label in labels.items()})


def _build_sheet(
    source: str, names: list[str], n_rows: int, load_columns: Callable[[list[int]], list[Column]]
) -> Sheet:
    def read_grid(_: int, indices: list[int]) -> Grid:
        check_file_size(source, n_rows * len(indices), _grid.MAX_FILE_CELLS, "cells")
        with _report_failure(source):
            columns = dict(zip(indices, load_columns(indices), strict=True))
        return Grid(source, columns, np.arange(len(columns[indices[0]].text)) + 1)

    return Sheet(source, [names], read_grid)


def _convert_array(values: pa.Array) -> Column:
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    is_numeric = pa.types.is_floating(values.type) or pa.types.is_decimal(values.type)
    try:
        text = pc.utf8_trim(values.cast(pa.string()).fill_null(""), PADDING)
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        # The first column is always read, and may hold bytes or lists.
        text = pa.array(map(str, values.to_pylist()), pa.string())
    return Column(text, np.full(len(values), is_numeric))
