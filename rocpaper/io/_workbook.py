"""Spreadsheet workbooks, read by calamine.

Calamine reports neither percent formats nor uncalculated formulas, so these become text first.
"""

import io
import re
from datetime import date
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile, is_zipfile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from rocpaper.errors import InputError, format_suggestion
from rocpaper.io import _grid
from rocpaper.io._grid import UNCALCULATED, Column, Grid, Sheet, check_file_size, to_mask
from rocpaper.io.names import PADDING, normalize_name

# Calamine allocates the entire bounding rectangle, so its size is limited relative to the values.
MAX_EMPTY_CELLS = 2 * 10**6
MAX_CELLS_PER_VALUE = 20
PERCENT_SUFFIX = "%\u200b"  # the zero-width space distinguishes a number from typed text
BUILTIN_FORMATS = {"9": "0%", "10": "0.00%"}
_PERCENT_FORMAT = re.compile(r'(?:"[^"]*"|[\\_*].|[^"\\_*%])*%')  # not a quoted or escaped sign
_NAMESPACE = rb"(?:\w+:)?"
_FORMULA = rb"\s*<%bf\b(?:[^>]*/>|[^<]*<[^>]*>)\s*" % _NAMESPACE
_NUMBER = rb"([-+]?\d*\.?\d+(?:[eE][-+]?\d+)?)"
_ODS_PERCENTAGE = rb'(<table:table-cell (?=[^>]*"percentage")[^>]*?office:)value="%b"' % _NUMBER
_ODS_FORMULA = rb"<table:table-cell (?=[^>]*table:formula=)(?![^>]*office:value-type=)"
_VALUE = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</)')
_HIDDEN_ROW = re.compile(rb'<(?:\w+:)?row (?=[^>]*\bhidden="(?:1|true)")[^>]*?\br="(\d+)"')


def open_workbook(path: Path, sheet_name: str | int | None) -> list[Sheet]:
    parts = read_archive(path) if is_zipfile(path) else {}
    sheet_xml = _find_sheet_xml(parts)
    with CalamineWorkbook.from_object(_rewrite_archive(parts) or path) as book:
        sheets = [x for x in book.sheets_metadata if x.typ == SheetTypeEnum.WorkSheet]
        if sheet_name is not None:
            sheets = [book.sheets_metadata[_find_sheet(path, sheet_name, book.sheet_names)]]
        return [_load_sheet(path, book, x, sheet_xml.get(x.name, b"")) for x in sheets]


def _load_sheet(path: Path, book: CalamineWorkbook, metadata: Any, xml: bytes) -> Sheet:
    """A sheet that fails to load is empty, so its error is raised only if it is needed."""
    source = f"{path.name}, sheet {metadata.name!r}"
    rows: list[list[Any]] = []
    hidden_rows = []
    load_error = ""
    try:
        hidden_rows = _inspect_xml(xml)
        has_merges = path.suffix.lower() != ".ods"
        sheet = book.get_sheet_by_name(metadata.name, load_merged_cells=has_merges)
        rows = sheet.to_python(skip_empty_area=False)
        if path.suffix.lower() == ".xls" and not xml:
            _apply_xls_formats(path, metadata.name, rows)
        # A cell that is merged over several rows, such as a country, applies to each of them.
        for (top, left), (bottom, _) in (sheet.merged_cell_ranges or ()) if has_merges else ():
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
    except (ValueError, CalamineError) as error:
        load_error = f"{source} cannot be read: {error}."
    head = [list(map(_to_text, row)) for row in rows[: _grid.MAX_TITLE_ROWS + 1]]
    read = partial(_read_grid, source, rows, hidden_rows)
    is_hidden = metadata.visible != SheetVisibleEnum.Visible
    return Sheet(source, head, read, metadata.name, is_hidden, load_error)


def read_archive(path: Path) -> dict[str, bytes]:
    with ZipFile(path) as archive:
        check_file_size(f"{path.name}, unpacked,", sum(x.file_size for x in archive.infolist()))
        return {name: archive.read(name) for name in archive.namelist()}


def _find_sheet_xml(parts: dict[str, bytes]) -> dict[str, bytes]:
    """Return the XML of each sheet of an XLSX file."""
    if "xl/workbook.xml" not in parts:
        return {}
    links = fromstring(parts["xl/_rels/workbook.xml.rels"])
    sheets = fromstring(parts["xl/workbook.xml"]).findall(".//{*}sheet")
    targets = {link.get("Id"): link.attrib["Target"].removeprefix("/xl/") for link in links}
    return {
        sheet.attrib["name"]: parts.get(f"xl/{targets[value]}", b"")
        for sheet in sheets
        for attribute, value in sheet.items()
        if attribute.endswith("}id") and value in targets
    }


def _inspect_xml(xml: bytes) -> list[int]:
    """Reject a sheet whose bounding rectangle is too sparse, and return its hidden rows."""
    if cells := _VALUE.findall(xml):
        right = max({letters for letters, _ in cells}, key=lambda letters: (len(letters), letters))
        width = sum((code - 64) * 26**power for power, code in enumerate(right[::-1]))
        bottom = int(cells[-1][1])
        limit = min(MAX_EMPTY_CELLS + MAX_CELLS_PER_VALUE * len(cells), _grid.MAX_FILE_CELLS)
        if width * bottom > limit:
            raise InputError(
                f"it extends to cell {right.decode()}{bottom}, which exceeds the limit for "
                f"a sheet with {len(cells):,} values. Delete any value far from the table"
            )
    return list(map(int, _HIDDEN_ROW.findall(xml))) if b"hidden=" in xml else []


def _find_sheet(path: Path, requested: str | int, names: list[str]) -> int:
    indices = {str(index + 1): index for index in range(len(names))}
    indices |= {normalize_name(name): index for index, name in enumerate(names)}
    if normalize_name(requested) not in indices:
        suggestion = format_suggestion(requested, names)
        raise InputError(f"{path.name} has no sheet {requested!r}. {suggestion}")
    return indices[normalize_name(requested)]


def _read_grid(
    source: str, rows: list[list[Any]], hidden_rows: list[int], header: int, indices: list[int]
) -> Grid:
    columns = {}
    for index in indices:
        cells = [row[index] for row in rows[header + 1 :]]
        text = pa.array(map(_to_text, cells), pa.string())
        is_numeric = np.array([isinstance(cell, float) for cell in cells], bool)
        is_numeric |= to_mask(pc.ends_with(text, PERCENT_SUFFIX))
        columns[index] = Column(pc.utf8_trim(text, PADDING), is_numeric)
    numbers = np.arange(header + 1, len(rows)) + 1
    return Grid(source, columns, numbers, None, hidden_rows=hidden_rows, has_formulas=True)


def _to_text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def _rewrite_archive(parts: dict[str, bytes]) -> io.BytesIO | None:
    """Return an XLSX or ODS file in which such cells are text, or None if it has none."""
    rewritten = {name: _rewrite_ods(parts[name]) for name in parts.keys() & {"content.xml"}}
    styles = _find_percent_styles(parts.get("xl/styles.xml", b"<none/>"))
    is_stale = b'fullCalcOnLoad="1"' in parts.get("xl/workbook.xml", b"")
    for name in filter(re.compile(r"xl/worksheets/.*\.xml$").match, parts):
        rewritten[name] = _rewrite_percentages(_rewrite_formulas(parts[name], is_stale), styles)
    if rewritten.items() <= parts.items():
        return None
    with ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in (parts | rewritten).items():
            archive.writestr(name, content)
    return io.BytesIO(stream.getvalue())


def _format_percentage(number: bytes | float) -> bytes:
    return f"{Decimal(repr(float(number))).scaleb(2):f}{PERCENT_SUFFIX}".encode()


def _find_percent_styles(xml: bytes) -> bytes:
    """Return a regular expression for the indices of the cell styles with a percent format."""
    root = fromstring(xml)
    custom = root.iterfind("{*}numFmts/*")
    formats = BUILTIN_FORMATS | {x.get("numFmtId"): x.get("formatCode", "") for x in custom}
    codes = (formats.get(style.get("numFmtId"), "") for style in root.iterfind("{*}cellXfs/*"))
    return b"|".join(b"%d" % i for i, code in enumerate(codes) if _PERCENT_FORMAT.match(code))


def _rewrite_percentages(xml: bytes, styles: bytes) -> bytes:
    def replace_cell(match: re.Match[bytes]) -> bytes:
        tag = match[1].replace(b' t="n"', b"")
        return b'%b t="str">%b%b' % (tag, match[2], _format_percentage(match[3]))

    tag = rb'(<%bc (?=[^>]*\bs="(?:%b)")(?![^>]*\bt="[^n])[^>]*)>' % (_NAMESPACE, styles)
    pattern = tag + rb"((?:%b)?\s*<%bv>)%b(?=<)" % (_FORMULA, _NAMESPACE, _NUMBER)
    return re.sub(pattern, replace_cell, xml) if styles else xml


def _rewrite_formulas(xml: bytes, is_stale: bool) -> bytes:
    # XlsxWriter stores 0 as the value of every formula, and requests a recalculation.
    is_placeholder = is_stale and not re.search(rb"f>\s*<%bv>(?!0<)[^<]" % _NAMESPACE, xml)
    if not re.search(rb"f>" if is_placeholder else rb"f>\s*+<(?!%bv>[^<])" % _NAMESPACE, xml):
        return xml
    no_value = rb"(?:<\1v ?/>|<\1v>%b</\1v>)?" % (b"0?" if is_placeholder else b"")
    tag = rb'<(%b)c (?![^>]*\bt="str")[^>]*?\br="(\w+)"[^>]*>' % _NAMESPACE  # "" is a valid string
    cell = rb'<\1c r="\2" t="str"><\1v>%b \2</\1v></\1c>' % UNCALCULATED.encode()
    return re.sub(tag + _FORMULA + no_value + rb"\s*</\1c>", cell, xml)


def _rewrite_ods(xml: bytes) -> bytes:
    def replace_cell(match: re.Match[bytes]) -> bytes:
        return b'%bstring-value="%b"' % (match[1], _format_percentage(match[2]))

    xml = re.sub(_ODS_FORMULA, rb'\g<0>office:string-value="%b" ' % UNCALCULATED.encode(), xml)
    return re.sub(_ODS_PERCENTAGE, replace_cell, xml)


def _apply_xls_formats(path: Path, sheet_name: str, rows: list[list[Any]]) -> None:
    import xlrd

    with xlrd.open_workbook(path, io.StringIO(), formatting_info=True, on_demand=True) as book:
        formats = book.format_map
        keys = [key for key in formats if _PERCENT_FORMAT.match(formats[key].format_str or "")]
        styles = {x.xf_index for x in book.xf_list if x.format_key in keys and not x.is_style}
        for row, cells in enumerate(book.sheet_by_name(sheet_name).get_rows() if styles else ()):
            for column, cell in enumerate(cells):
                if cell.ctype == xlrd.XL_CELL_NUMBER and cell.xf_index in styles:
                    rows[row][column] = _format_percentage(cell.value).decode()
