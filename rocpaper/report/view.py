"""Build a report from its template, and write it as text, HTML and a notebook."""

import json
import platform
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined

from rocpaper import __version__, _formatting
from rocpaper._docstrings import find_references
from rocpaper._files import NOTEBOOKS, hash_file, locate_file, resolve_path
from rocpaper._parameters import INJECTED_HEADER
from rocpaper.report.document import Block, Figure, Renderer, Table, Text, write_html, write_text
from rocpaper.report.output_directory import REPORT_PAGE, OutputDirectory

# The cache saves a tenth of a second in each run. Text is escaped when a block is rendered.
TEMPLATES = Environment(
    loader=PackageLoader("rocpaper.report"),
    bytecode_cache=FileSystemBytecodeCache(),
    undefined=StrictUndefined,
    extensions=["jinja2.ext.do"],
)
TEMPLATES.filters |= {"fixed": format, "commas": "{:,}".format, "names": _formatting.join_names}
TEMPLATES.filters |= {"counted": _formatting.format_count, "pvalue": _formatting.format_pvalue}
TEMPLATES.filters |= {"percent": _formatting.format_percent, "score": _formatting.format_score}
TEMPLATES.globals |= {"formatting": _formatting, "np": np, "version": __version__}


@dataclass(frozen=True)
class View:
    """The context of a template, whose macros add blocks with `emit`, `table` and `figure`."""

    command: ClassVar[str]  # the name of the template and of the notebook
    report: Any

    def build(self, macro: str, *arguments: Any) -> list[Block]:
        blocks: list[Block] = []

        def add_text(*texts: str, style: str = "paragraph", caller: Any = None) -> str:
            texts = (_collapse_whitespace(caller()),) if caller else texts
            blocks.extend(Text(text, style) for text in texts if text)
            return ""

        def add_table(name: str, frame: pd.DataFrame, caller: Any, **options: Any) -> str:
            if len(frame):
                options.setdefault("confidence_level", self.report.study.options.level)
                blocks.append(Table(frame, name, _collapse_whitespace(caller()), **options))
            return ""

        def add_figure(name: str, *arguments: Any, caller: Any) -> str:
            from rocpaper.report import figures

            draw = partial(getattr(figures, f"draw_{name}"), self, *arguments)
            blocks.append(Figure(draw, name, _collapse_whitespace(caller())))
            return ""

        template = self._load_template(emit=add_text, table=add_table, figure=add_figure)
        getattr(template, macro)(*arguments)
        return blocks

    def _load_template(self, **context: Any) -> Any:
        context = {"view": self, "report": self.report, "tabulate": tabulate_records} | context
        return TEMPLATES.get_template(f"{self.command}.j2").make_module(context)

    def render_lines(self, macro: str, *arguments: Any) -> list[str]:
        return [block.text for block in self.build(macro, *arguments) if isinstance(block, Text)]

    def list_references(self, text: str = "") -> list[str]:
        return find_references(" ".join([*self.render_lines("methods"), text]))

    def describe_provenance(self) -> str:
        paths = map(locate_file, self.report.study.options.files)
        digests = [f"SHA-256 of {path.name}: {hash_file(path)}" for path in paths]
        versions = [f"{name} {version(name)}" for name in ("numpy", "scipy", "pandas", "pyarrow")]
        software = [f"rocpaper {__version__}", f"Python {platform.python_version()}", *versions]
        call = self.report.call or "Run this notebook with the parameters at its top."
        return "\n".join([call, "", *digests, ", ".join(software)])

    def to_text(self) -> str:
        return write_text(self.build("terminal"))

    def to_html(self) -> str:
        return write_html(Renderer().render(self.build("overview")))

    def save(self, path: Path) -> Path:
        options = self.report.study.options
        directory = OutputDirectory(path, options.files)
        directory.check([REPORT_PAGE, f"{self.command}.ipynb"])
        template = self._load_template()
        renderer = Renderer(for_print=True)
        sections = {name: renderer.render(self.build(name)) for name in template.sections}
        contents = [(template.sections[name], write_html(x)) for name, x in sections.items() if x]
        page = TEMPLATES.get_template("report.html.j2").render(report=template, sections=contents)
        # The notebook must find its input from any directory. The page does not show full paths.
        parameters = vars(options.map_paths(resolve_path)) | {"command": self.report.call}
        notebook = _fill_notebook(NOTEBOOKS / f"{self.command}.ipynb", parameters, sections)
        files = {REPORT_PAGE: page.encode(), f"{self.command}.ipynb": notebook}
        for name, content in renderer.files.items():
            files[f"{'figures' if name.endswith(('.png', '.pdf')) else 'tables'}/{name}"] = content
        directory.write(files)
        return path / REPORT_PAGE


def tabulate_records(records: Iterable[Any], *groups: dict[str, str | Callable]) -> pd.DataFrame:
    """Return a column for each title in `groups`, which maps it to a key or a function."""
    records = list(records)
    columns = {
        title: [source(x) if callable(source) else x.get(source, np.nan) for x in records]
        for group in groups
        for title, source in group.items()
    }
    return pd.DataFrame(columns)


def _collapse_whitespace(text: str) -> str:
    return re.sub("[ \n]+", " ", text).strip()


def _fill_notebook(template: Path, parameters: dict[str, Any], sections: dict[str, list]) -> bytes:
    """Inject `parameters` as papermill would, and give each section's cell its outputs."""
    notebook = json.loads(template.read_bytes())
    # A round trip through JSON leaves only literals. A classifier is reduced to its description.
    literals = json.loads(json.dumps(parameters, default=lambda x: getattr(x, "item", x.__str__)()))
    literals = {name: value for name, value in literals.items() if value is not None}
    source = INJECTED_HEADER + "\n".join(f"{name} = {value!r}" for name, value in literals.items())
    injected = {"source": source, "id": "injected", "metadata": {"tags": ["injected-parameters"]}}
    notebook["cells"].insert(2, notebook["cells"][1] | injected)
    for count, cell in enumerate((x for x in notebook["cells"] if x["cell_type"] == "code"), 1):
        cell["execution_count"] = count
        outputs = sections.get(cell["id"], ())
        cell["outputs"] = [output | {"output_type": "display_data"} for output in outputs]
    return json.dumps(notebook, indent=1).encode()
