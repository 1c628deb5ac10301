"""The report model, a list of blocks, and its writers for plain text and for notebook outputs."""

from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from html import escape
from itertools import groupby
from typing import Any

import pandas as pd

from rocpaper._formatting import align_rows, wrap_text
from rocpaper.report import tables

SCREEN_DPI = 170
PRINT_DPI = 300
MAX_DISPLAYED_ROWS = 300
MAX_TYPESET_ROWS = 2000
_NO_MATH = 'class="tex2jax_ignore mathjax_ignore"'  # or Jupyter typesets text between dollar signs
_PARAGRAPH = f"<p {_NO_MATH}>{{}}</p>"
HTML_STYLES = {
    "paragraph": _PARAGRAPH,
    "callout": f"<blockquote>{_PARAGRAPH}</blockquote>",
    "caption": f'<div class="caption"><small>{_PARAGRAPH}</small></div>',
    "verbatim": f"<pre {_NO_MATH}>{{}}</pre>",
}


@dataclass(frozen=True)
class Text:
    text: str
    style: str = "paragraph"


@dataclass(frozen=True)
class Table:
    """The CSV file keeps the numbers. The other forms are text, which `layout` may rearrange."""

    frame: pd.DataFrame
    name: str
    caption: str
    digits: tables.Digits = 3
    layout: Callable[[pd.DataFrame], pd.DataFrame] | None = None
    is_displayed: bool = True
    is_for_paper: bool = False  # also written to the report's Word document
    confidence_level: float | None = None  # of its intervals, for a journal's style
    headers: Mapping[str, str] = field(default_factory=dict)  # displayed in place of column names
    hidden: list[str] = field(
        default_factory=list
    )  # the columns that only the CSV and XLSX files have

    def format_cells(self) -> pd.DataFrame:
        frame = self.frame.head(MAX_TYPESET_ROWS).drop(columns=self.hidden, errors="ignore")
        text = tables.format_table(
            frame.rename(columns=self.headers), self.digits, self.confidence_level
        )
        return self.layout(text) if self.layout else text


@dataclass(frozen=True)
class Figure:
    draw: Callable[[], Any]  # returns a matplotlib figure
    name: str
    caption: str


type Block = Text | Table | Figure
type Output = dict[str, Any]  # the data and metadata of a notebook's display output


def write_text(blocks: Iterable[Any]) -> str:
    parts = []
    for kind, group in groupby(blocks, type):
        if kind is Text:
            parts.append("\n".join(wrap_text(block.text) for block in group))
        for block in group if kind is Table else ():
            text = block.format_cells()
            rows = align_rows([text.columns, *text.to_numpy()])
            parts.append(f"{wrap_text(block.caption)}\n{rows}")
    return "\n\n".join(parts)


def write_html(outputs: Iterable[Output]) -> str:
    def convert_output(data: dict[str, str], metadata: dict[str, Any]) -> str:
        if "text/html" in data:
            return data["text/html"]
        attributes = f'alt="{escape(data["text/plain"])}" width="{metadata["image/png"]["width"]}"'
        return f'<img {attributes} src="data:image/png;base64,{data["image/png"]}">'

    return "".join(convert_output(**output) for output in outputs)


@dataclass
class Renderer:
    """Number the exhibits, convert blocks to outputs, and collect the exhibits' `files`.

    With `for_print`, figures have a journal's resolution and tables are also written as XLSX.
    """

    for_print: bool = False
    number_prefix: str = ""
    file_prefix: str = ""
    files: dict[str, bytes] = field(default_factory=dict)
    paper_tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # keyed by caption
    counts: Counter[str] = field(default_factory=Counter)

    def render(self, blocks: Iterable[Block]) -> list[Output]:
        outputs = []
        table_count = len(self.paper_tables)
        for block in blocks:
            if isinstance(block, Text):
                outputs.append(_build_output(block.text, block.style))
            elif isinstance(block, Table):
                outputs += self._render_table(block)
            else:
                outputs += self._render_figure(block)
        if len(self.paper_tables) > table_count:
            self.files[f"{self.file_prefix}summary.docx"] = tables.to_docx(self.paper_tables)
        return outputs

    def _render_figure(self, block: Figure) -> list[Output]:
        from rocpaper.plots.style import apply_paper_style, export_figure

        with apply_paper_style():
            figure = block.draw()
            contents = export_figure(figure, PRINT_DPI if self.for_print else SCREEN_DPI)
        caption = self._number_caption(block)
        image = {"image/png": b64encode(contents["png"]).decode(), "text/plain": caption}
        metadata = {"image/png": {"width": round(figure.get_figwidth() * 108)}}
        record = self._record_exhibit(block.name, caption, contents)
        return [{"data": image, "metadata": metadata}, _build_output(caption, "caption", record)]

    def _render_table(self, block: Table) -> list[Output]:
        text = block.format_cells()
        contents = {"csv": tables.to_csv(block.frame), "tex": tables.to_latex(text)}
        caption = self._number_caption(block) if block.is_displayed else block.caption
        if self.for_print:
            contents["xlsx"] = tables.to_xlsx(block.frame, block.digits)
            self.paper_tables |= {caption: text} if block.is_for_paper else {}
        record = self._record_exhibit(block.name, caption, contents)
        if not block.is_displayed:
            caption += f" That table is saved as {record['files'][0]}."
            return [_build_output(caption, "caption", record)]
        if len(text) > MAX_DISPLAYED_ROWS:
            caption += f" The first {MAX_DISPLAYED_ROWS} rows are shown."
        html = tables.to_html(text.head(MAX_DISPLAYED_ROWS))
        html = f'<div {_NO_MATH} style="overflow:auto;max-height:54em">{html}</div>'
        return [_build_output(caption, "caption", record, html)]

    def _number_caption(self, block: Table | Figure) -> str:
        self.counts[kind := type(block).__name__] += 1
        return f"{kind} {self.number_prefix}{self.counts[kind]}. {block.caption}"

    def _record_exhibit(self, name: str, caption: str, contents: dict[str, bytes]) -> dict:
        files = {f"{self.file_prefix}{name}.{suffix}": data for suffix, data in contents.items()}
        self.files |= files
        return {"exhibit": name, "caption": caption, "files": list(files)}


def _build_output(text: str, style: str, record: dict | None = None, html: str = "") -> Output:
    data = {"text/html": html + HTML_STYLES[style].format(escape(text)), "text/plain": text}
    return {"data": data, "metadata": {"rocpaper": record} if record else {}}
