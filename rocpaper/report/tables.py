"""Write a table as text, HTML, CSV, LaTeX, XLSX and DOCX. User-supplied text is never executed."""

import io
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rocpaper._formatting import format_cell, format_percent, strip_control_characters

type Digits = int | Mapping[str, int]  # decimals for all columns, or by column

_MATH = {"−": "-", "±": r"\pm", "≥": r"\geq", "≤": r"\leq", "●": r"\bullet", "○": r"\circ"}
_GREEK = "alpha beta gamma delta epsilon kappa lambda mu pi rho sigma tau chi omega Delta"
_MATH |= {x: rf"\{name}" for x, name in zip("αβγδεκλμπρστχωΔ", _GREEK.split(), strict=True)}
_LATEX = str.maketrans(
    {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "–": "--"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"[": "{[}", "*": "{*}"}  # after a line break, these would be its options
    | {symbol: rf"\{symbol}" for symbol in "&%$#_{}"}
    | {symbol: f"${command}$" for symbol, command in _MATH.items()}
)
_PVALUE_COLUMN = re.compile(r"(.* )?p|(.*_)?pvalue.*|fdr", re.IGNORECASE)
_NUMBER = re.compile(r"[-<]?\d|–|-?inf$")
_NUMERIC_CELL = re.compile(r"<td>(?=([≥≤●○] )?-?(\d|inf)[^<]{0,40}<)")
_FORMULA = re.compile(r"[\t\r]|\s*[=+@-]")


def format_table(
    table: pd.DataFrame, digits: Digits = 3, confidence_level: float | None = None
) -> pd.DataFrame:
    """Convert to text, and merge the columns "x_se", or "x_low" and "x_high", into "x".

    With a `confidence_level`, the style is a journal's: "low" and "high" join the preceding column,
    a header ends in "(95% CI)", and a small p-value is "<0.001".
    """
    if confidence_level and "low" in table:
        estimate = table.columns[list(table).index("low") - 1]
        table = table.rename(columns={"low": f"{estimate}_low", "high": f"{estimate}_high"})
    text = {}
    for name, column in table.items():
        decimals = _get_decimals(digits, name)
        is_journal = confidence_level and column.dtype.kind == "f"
        if is_journal and name.startswith(("gain", "difference")):
            column = column.round(decimals) + 0  # a negligible one is 0.000, and not -2e-05
        text[name] = np.array([format_cell(cell, decimals) for cell in column], object)
        if is_journal and _PVALUE_COLUMN.fullmatch(name):
            text[name] = np.where(column < 0.001, "<0.001", [format_cell(p) for p in column])
    titles = {}
    for name in list(text):
        if f"{name}_se" in text:
            error = text.pop(f"{name}_se")
            text[name] += np.where(error != "–", " ± " + error, "")
        if f"{name}_low" in text:
            low, high = text.pop(f"{name}_low"), text.pop(f"{name}_high")
            text[name] += np.where(low != "–", " (" + low + " to " + high + ")", "")
            titles[name] = f"{name} ({format_percent(confidence_level or 0)} CI)"
    return pd.DataFrame(text, table.index).rename(columns=titles if confidence_level else {})


def to_html(text: pd.DataFrame) -> str:
    return _NUMERIC_CELL.sub('<td style="white-space:nowrap">', text.to_html(index=False, border=0))


def to_latex(text: pd.DataFrame) -> bytes:
    """Return a tabular for the booktabs package."""
    sides = "".join("r" if all(map(_NUMBER.match, text[name])) else "l" for name in text)
    header, *rows = (
        " & ".join(strip_control_characters(str(cell)).translate(_LATEX) for cell in row) + r" \\"
        for row in [text.columns, *text.to_numpy()]
    )
    lines = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", header, r"\midrule", *rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""]).encode()


def to_csv(table: pd.DataFrame) -> bytes:
    """Return UTF-8 with a byte-order mark, which Excel requires."""
    table = table.rename(columns=_escape_formula)
    names = [name for name in table if table[name].dtype.kind == "O"]
    table[names] = table[names].map(_escape_formula)
    text = table.to_csv(index=False, float_format="%.15g", lineterminator="\r\n")
    return text.encode("utf-8-sig")


def to_xlsx(table: pd.DataFrame, digits: Digits = 3) -> bytes:
    """Cells store their full value, and display `digits` decimals."""
    with pd.ExcelWriter(stream := io.BytesIO(), engine="xlsxwriter") as writer:
        sheet = writer.book.add_worksheet("table")
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))  # no formulas
        table.to_excel(writer, sheet_name="table", index=False, freeze_panes=(1, 0))
        for index, (name, column) in enumerate(table.items()):
            style = "General"
            if column.dtype.kind == "f" and "threshold" not in name:
                decimals = "0." + "0" * _get_decimals(digits, name)
                style = "[<0.001]0.0E+00;0.000" if _PVALUE_COLUMN.fullmatch(name) else decimals
            is_text = column.dtype.kind == "O"
            length = column.head(1000).astype(str).str.len().max() if is_text else 0
            width = min(max(len(name), length, 8) + 2, 60)
            sheet.set_column(index, index, width, writer.book.add_format({"num_format": style}))
    return stream.getvalue()


def to_docx(texts: Mapping[str, pd.DataFrame]) -> bytes:
    """Return a Word document of tables, keyed by caption, with horizontal rules as in a journal."""
    from docx import Document, oxml
    from docx.enum.section import WD_ORIENT
    from docx.shared import Cm, Pt

    document = Document()
    document.core_properties.author = document.core_properties.comments = ""
    page = document.sections[0]
    page.orientation = WD_ORIENT.LANDSCAPE
    page.page_width, page.page_height = map(Cm, (29.7, 21))
    page.left_margin = page.right_margin = Cm(2)
    style = document.styles["Normal"]
    style.font.name = "Times New Roman"
    style.font.size = Pt(9)
    style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(2)
    for caption, text in texts.items():
        paragraph = document.add_paragraph(strip_control_characters(caption)).paragraph_format
        paragraph.space_before = Pt(14)
        paragraph.keep_with_next = True
        header = [name[:1].upper() + name[1:] for name in text]
        columns = text.map(strip_control_characters).to_numpy().T.tolist()
        table = document.add_table(len(text) + 1, len(header))
        table.autofit = False
        # Only a header may wrap.
        lengths = [
            max(map(len, x + name.split())) + 3 for name, x in zip(header, columns, strict=True)
        ]
        for index, column in enumerate(table.columns):
            column.width = Cm(25.7 * lengths[index] / sum(lengths))
            for row, cell in enumerate(column.cells):
                cell.width = column.width
                value = columns[index][row - 1] if row else header[index]
                cell.paragraphs[0].add_run(value).bold = row == 0
    for position, sides in ((1, ["top", "bottom"]), ("last()", ["bottom"])):
        rules = "".join(f'<w:{side} w:val="single" w:sz="8"/>' for side in sides)
        for properties in document.element.xpath(f"//w:tr[{position}]//w:tcPr"):
            borders = f"<w:tcBorders {oxml.ns.nsdecls('w')}>{rules}</w:tcBorders>"
            properties.append(oxml.parse_xml(borders))
    document.save(stream := io.BytesIO())
    return stream.getvalue()


def _get_decimals(digits: Digits, column: Any) -> int:
    return digits if isinstance(digits, int) else digits.get(column, 3)


def _escape_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
