"""Format numbers, lists and tables as plain text."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

LINE_WIDTH = 96
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def strip_control_characters(text: str) -> str:
    """Prevent user-supplied text from moving a terminal's cursor."""
    return _CONTROL_CHARACTERS.sub(" ", text)


def wrap_text(text: str) -> str:
    return textwrap.fill(strip_control_characters(text), LINE_WIDTH, break_on_hyphens=False)


def format_count(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def join_names(names: Iterable[Any], max_count: int = 6) -> str:
    """Join names as "a, b and c", and abbreviate the list after `max_count`."""
    texts = [str(name) for name in names]
    if len(texts) > max_count + 1:
        texts[max_count:] = [f"{len(texts) - max_count} others"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def format_cell(cell: Any, digits: int = 3) -> str:
    if isinstance(cell, bool | np.bool_):
        return "yes" if cell else "no"
    if isinstance(cell, float | np.floating):
        if np.isnan(cell):
            return "–"
        # More than three digits means that the column is compared digit by digit.
        is_fixed_point = cell == 0 or digits > 3 or 1e-3 <= abs(float(cell)) < 1e9
        return f"{cell:.{digits}f}" if is_fixed_point else f"{cell:.2g}"
    return "–" if cell is None or str(cell) in ("<NA>", "NaT") else str(cell)


def align_rows(rows: Iterable[Sequence[Any]]) -> str:
    """Align the first column to the left, and the others to the right."""
    cells = [[strip_control_characters(format_cell(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    template = "  ".join(f"{{:{'>' if i else '<'}{width}}}" for i, width in enumerate(widths))
    return "\n".join(template.format(*row).rstrip() for row in cells)


def format_percent(proportion: float) -> str:
    return f"{100 * proportion:g}%"


def format_interval(low: float, high: float, confidence_level: float) -> str:
    return f"{format_percent(confidence_level)} CI {low:.3f} to {high:.3f}"


def format_pvalue(pvalue: float) -> str:
    return "p < 0.001" if pvalue < 0.001 else f"p = {pvalue:.3f}"


def has_few_digits(score: Any) -> bool:
    """Return whether a score has at most eight significant digits, as a measured one does."""
    return not isinstance(score, float) or float(f"{score:.8g}") == score


def format_score(score: Any) -> str:
    return str(score).removesuffix(".0") if has_few_digits(score) else f"{score:.5g}"


def format_threshold_range(low: Any, high: Any) -> str:
    text = f"{format_score(low)} to {format_score(high)}"
    return {"nan to nan": "not estimated", "-inf to inf": "unbounded"}.get(text, text)
