"""Convert executed chapters to one self-contained HTML page, and to the gallery in figures/."""

import re
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import nbformat
from jinja2 import DictLoader
from latex2mathml.converter import convert
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell
from pygments.formatters import HtmlFormatter

from rocpaper.report.view import TEMPLATES
from rocpaper_notebooks.records import Notebook, find_records, get_title

GALLERY_HEADER = """# Figures and tables

`doit` writes this directory, this page included. Each figure is a PNG and a PDF, and each table a
CSV and a LaTeX `tabular` for the booktabs package.
"""
CELL_TEMPLATE = """{% extends 'classic/base.html.j2' %}
{% block input_group %}
<details><summary>
{{ 'parameters of this run' if 'injected-parameters' in cell.metadata.get('tags', []) else 'code' }}
</summary>{{ super() }}</details>
{% endblock input_group %}
{% block data_png %}
<img alt="{{ output.data.get('text/plain', '') | e }}"
 width="{{ output.metadata.get('image/png', {}).get('width', '') | e }}"
 src="data:image/png;base64,{{ output.data['image/png'] | e }}">
{% endblock data_png %}
"""


class _MarkdownRenderer(IPythonRenderer):
    """Write mathematics as MathML, which needs no script, and collect the headings."""

    def __init__(self) -> None:
        super().__init__(escape=False)
        self.contents: list[str] = []

    def heading(self, text: str, level: int, **attrs: Any) -> str:
        anchor = f"section-{len(self.contents)}"
        self.contents.append(f'<a class="level-{level}" href="#{anchor}">{text}</a>')
        return f'<h{level} id="{anchor}">{text}</h{level}>\n'

    def link(self, text: str, url: str, title: str | None = None) -> str:
        if not url.startswith("../"):
            return super().link(text, url, title)
        # The page is distributed without the repository, so it names the file.
        return f"{text} (<code>{escape(url.removeprefix('../').partition('#')[0])}</code>)"

    def inline_math(self, body: str) -> str:
        return convert(body)

    def block_math(self, body: str) -> str:
        return convert(body, display="block")


class _Exporter(HTMLExporter):
    renderer: _MarkdownRenderer

    def markdown2html(self, source: str) -> str:
        return MarkdownWithMath(renderer=self.renderer).render(source)


def render_page(notebooks: Sequence[NotebookNode], title: str) -> str:
    """Cells that are tagged "appendix" move to the end."""
    exporter = _Exporter(
        template_name="basic",
        template_file="report",
        extra_loaders=[DictLoader({"report": CELL_TEMPLATE})],
        exclude_input_prompt=True,
        exclude_output_prompt=True,
    )
    exporter.renderer = _MarkdownRenderer()
    cells = [cell for notebook in notebooks for cell in notebook["cells"]]
    appendices = [cell for cell in cells if "appendix" in cell["metadata"].get("tags", ())]
    cells = [cell for cell in cells if "appendix" not in cell["metadata"].get("tags", ())]
    cells += [new_markdown_cell("# Appendices"), *appendices] if appendices else []
    numbered = [cell | {"id": f"cell-{index}"} for index, cell in enumerate(cells)]
    body = exporter.from_notebook_node(nbformat.from_dict(notebooks[0] | {"cells": numbered}))[0]
    return TEMPLATES.get_template("page.html.j2").render(
        title=title,
        contents="".join(exporter.renderer.contents),
        body=body,
        extra_style=HtmlFormatter().get_style_defs(".highlight"),
    )


def render_gallery(chapters: Mapping[str, Notebook]) -> str:
    """Return Markdown with every exhibit of `chapters`, whose keys are their file names."""
    parts = [GALLERY_HEADER]
    for file_name, chapter in chapters.items():
        parts.append(f"## {get_title(chapter)}\n\nFrom `notebooks/{file_name}`.\n")
        for exhibit in find_records(chapter, "exhibit"):
            name = exhibit["files"][0].rpartition(".")[0]
            caption = re.sub(r"([\\`*_\[\]<>$&|])", r"\\\1", exhibit["caption"])
            links = ", ".join(f"[{file}]({file})" for file in exhibit["files"])
            image = f"![{name}]({name}.png)\n\n" if f"{name}.png" in exhibit["files"] else ""
            parts.append(f"{image}{caption} ({links})\n")
    return "\n".join(parts)
