"""User-supplied text is escaped in every table format."""

import csv
import io
import shutil
import subprocess
import zipfile

import pandas as pd
import pytest

from rocpaper.report import tables

UNSAFE_STRINGS = ["=1+1", "{=SUM(A1)}", "@x", "-2+3", "<script>", r"\input{x}", "50% & $_#"]
TABLE = pd.DataFrame({"=name": UNSAFE_STRINGS, "value": -1.5})
FORMATTED_TABLE = tables.format_table(TABLE)


def test_html_escapes_markup():
    assert "<script>" not in tables.to_html(FORMATTED_TABLE) and "&lt;script&gt;" in tables.to_html(
        FORMATTED_TABLE
    )


def test_csv_escapes_formulas_and_keeps_numbers():
    rows = list(csv.reader(io.StringIO(tables.to_csv(TABLE).decode("utf-8-sig"))))
    assert not any(name.startswith(tuple("=@+-")) for name, _ in rows)
    assert rows[1] == ["'=1+1", "-1.5"]


def test_xlsx_contains_no_formula():
    content = io.BytesIO(tables.to_xlsx(TABLE))
    assert b"<f" not in zipfile.ZipFile(content).read("xl/worksheets/sheet1.xml")
    pd.testing.assert_frame_equal(pd.read_excel(content, engine="openpyxl"), TABLE)


def test_latex_escapes_special_characters():
    text = tables.to_latex(FORMATTED_TABLE).decode()
    assert r"\input" not in text and r"50\% \& \$\_\#" in text


def test_standard_errors_and_intervals_are_merged_in_text_but_not_in_csv():
    table = pd.DataFrame({"a": [0.08], "a_se": 0.01, "b": 2.0, "b_low": 1.0, "b_high": 3.0})
    assert tables.format_table(table, 2).to_numpy().tolist() == [
        ["0.08 ± 0.01", "2.00 (1.00 to 3.00)"]
    ]
    assert tables.to_csv(table).decode("utf-8-sig").split() == [",".join(table), "0.08,0.01,2,1,3"]


def test_journal_style_merges_limits_and_names_the_confidence_level():
    table = pd.DataFrame({"AUC": [0.731], "low": 0.62, "high": 0.82, "adjusted p": 2e-5})
    text = tables.format_table(table, 2, confidence_level=0.9)
    assert text.to_dict("records") == [
        {"AUC (90% CI)": "0.73 (0.62 to 0.82)", "adjusted p": "<0.001"}
    ]
    assert '<td style="white-space:nowrap">0.73 (0.62 to 0.82)</td>' in tables.to_html(text)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_with_symbols_and_special_characters(tmp_path):
    names = [
        *UNSAFE_STRINGS,
        "● 1.5",
        "○ 2",
        "≥ 3",
        "TNF-α (µg/L)",
        "a − b",
        "[x]",
        "*y",
        "Türkiye",
    ]
    tabular = tables.to_latex(tables.format_table(pd.DataFrame({"LR−": names})))
    preamble = rb"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "table.tex").write_bytes(preamble + tabular + rb"\end{document}")
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "table.tex"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
    assert process.returncode == 0, process.stdout
