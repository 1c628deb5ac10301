"""The style of every figure, and its export as PNG and PDF."""

import io
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

# Okabe and Ito's palette, which colour-blind readers can distinguish.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000")
BLUE, RED, GREEN, ORANGE, PINK, SKY, BLACK = COLORS
GREY = "#8C8C8C"
INDIGO = "#332288"
LINE_STYLES = ("-", "--", "-.", ":")
REFERENCE_LINE: dict[str, Any] = {"color": GREY, "linewidth": 0.6, "linestyle": ":"}
PAPER_STYLE = Path(__file__).with_name("paper.mplstyle")


def apply_paper_style() -> AbstractContextManager[None]:
    return matplotlib.style.context(PAPER_STYLE, after_reset=True)


def create_figure(
    rows: int = 1, columns: int = 1, *, height: float = 3.2, width: float = 6.8, **grid: Any
) -> tuple[Figure, Any]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, **grid)


def ensure_axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def escape_label(text: object, max_length: int = 48) -> str:
    """Keep user-supplied text literal: matplotlib typesets $...$ and hides a leading underscore."""
    line = " ".join(str(text).split())
    if len(line) > max_length:
        line = f"{line[: max_length // 2]}…{line[1 - max_length // 2 :]}"
    return ("\u200b" if line.startswith("_") else "") + line.replace("$", r"\$")


def get_series_style(index: int) -> dict[str, Any]:
    return {"color": COLORS[index % 7], "linestyle": LINE_STYLES[index % 4]}


def add_legend(figure: Figure, columns: int = 8, title: str | None = None) -> Figure:
    """Replace the panels' legends by one below them, which the layout keeps clear of the labels."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        if legend := ax.get_legend():
            legend.remove()
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if entries:
        options: dict[str, Any] = {"ncols": columns, "title": title, "borderpad": 0.8}
        figure.legend(entries.values(), entries, loc="outside lower center", **options)
    return figure


def export_figure(figure: Figure, dpi: int) -> dict[str, bytes]:
    """Return the PNG and the PDF, with fallback fonts for any script that the default lacks."""
    settings: Any = {}
    for text in figure.findobj(Text):
        characters = [character for character in text.get_text() if not character.isascii()]
        if families := dict.fromkeys(filter(None, map(_find_fallback_font, characters))):
            text.set_fontfamily([*text.get_fontfamily(), *families])
            settings["pdf.fonttype"] = 3  # many such fonts cannot be embedded as TrueType
    figure.set_dpi(dpi)
    if engine := figure.get_layout_engine():  # once, without the extra draw that savefig would make
        engine.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(png := io.BytesIO(), format="png", dpi=dpi, metadata={"Software": None})
    with rc_context(settings):
        figure.savefig(pdf := io.BytesIO(), format="pdf", dpi=300, metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


@cache
def _find_fallback_font(character: str) -> str | None:
    if font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_char_index(ord(character)):
        return None
    for path in _list_system_fonts():
        with suppress(OSError, RuntimeError):  # not every file is a usable font
            if (font := FT2Font(path)).scalable and font.get_char_index(ord(character)):
                font_manager.fontManager.addfont(path)
                return font.family_name
    return None


@cache
def _list_system_fonts() -> list[str]:
    """List regular sans-serif fonts first. matplotlib's cache omits recently installed fonts."""
    paths = [path for path in font_manager.findSystemFonts() if "lastresort" not in path.lower()]
    return sorted(paths, key=lambda path: ("Sans" not in path, "Regular" not in path, path))
