"""A notebook's output: numbered exhibits, which are also saved, and checks of its prose."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from importlib.util import find_spec
from math import floor, inf, log10
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
from IPython.display import display

from rocpaper._formatting import join_names
from rocpaper.errors import InputError
from rocpaper.plots.style import PAPER_STYLE
from rocpaper.report.document import Block, Figure, Renderer, Table, Text
from rocpaper_notebooks.directories import (
    BuildDirectory,
    find_chapter,
    list_chapter_files,
    list_report_files,
)
from rocpaper_notebooks.records import EXECUTION_PARAMETERS, RESULTS_FILE


def is_near(value: Any, expected: Any, tolerance: float = 0.006) -> bool:
    """Return whether a result rounds to what the prose states, by default at two decimals."""
    return bool(np.all(np.abs(np.asarray(value, float) - expected) <= tolerance))


def round_table(table: pd.DataFrame) -> pd.DataFrame:
    """Round each "x" to the second significant digit of "x_se", and other values to six digits."""
    rounded = table.copy()
    for name, column in table.select_dtypes(float).items():
        errors = table.get(name if str(name).endswith("_se") else f"{name}_se", column * np.nan)
        values = [float(f"{value:.6g}") for value in column]
        rounded[name] = [
            round(value, 1 - floor(log10(error))) if 1e-12 < error < inf else round(value, 12)
            for value, error in zip(values, errors, strict=True)
        ]
    return rounded


class NotebookOutput:
    """Display a notebook's exhibits, and save them in `output_dir`/figures.

    A `chapter` has its own numbering and subdirectory, and each file name starts with `prefix`.
    `changed` names the overridden parameters. A chapter that `uses_cvxpy` says if it is missing.
    A user's file with the name of an exhibit is an error, before anything is computed.
    """

    def __init__(
        self,
        output_dir: str | Path,
        *,
        chapter: int | str | None = None,
        changed: Iterable[str] = (),
        prefix: str = "",
        for_print: bool = False,
        uses_cvxpy: bool = False,
    ) -> None:
        self.directory = Path(output_dir)
        if (self.directory / "dodo.py").exists():
            raise InputError("This output_dir holds the committed figures. Use one under build/.")
        self.files = BuildDirectory.open(self.directory)
        self.files.check(list_report_files() if for_print else ())
        self.files.check(list_chapter_files(chapter) if chapter is not None else ())
        self.store = self.directory / "cells"
        self.is_chapter = chapter is not None
        directory = "" if chapter is None else f"{find_chapter(chapter).stem}/"
        self.renderer = Renderer(for_print, f"{chapter}." if chapter else "", directory + prefix)
        matplotlib.style.use(["default", PAPER_STYLE])
        self.changed = [
            name for name in changed if name not in {*EXECUTION_PARAMETERS, "output_dir"}
        ]
        if uses_cvxpy and not find_spec("cvxpy"):
            self.changed = list(dict.fromkeys([*self.changed, "methods"]))
            self.show_callout(
                "SFE is left out of this run. It requires cvxpy, whose solvers have no wheels for "
                "Python 3.15. Install rocpaper on Python 3.14 to include it."
            )
        if self.changed:
            self.show_callout(
                "The prose of this chapter describes the default parameters. This run changed "
                f"{join_names(self.changed)}, and its results are in the tables and figures."
            )

    def check_facts(self, get_facts: Callable[[], list[Any]]) -> None:
        """Each fact is one that the adjacent prose states for the default parameters."""
        if self.changed:  # the rows that the facts refer to may not exist in this run
            return
        for number, fact in enumerate(get_facts(), 1):
            if not np.all(fact):
                text = (
                    f"Statement {number} of this cell does not hold in this run. Rely on the "
                    "tables."
                )
                (output,) = self.renderer.render([Text(text, "callout")])
                display(output["data"], raw=True, metadata={"rocpaper": {"failed_check": text}})

    def show(self, blocks: Iterable[Block]) -> None:
        if self.is_chapter:  # so that the committed files are the same on every machine
            blocks = [
                replace(x, frame=round_table(x.frame)) if isinstance(x, Table) else x
                for x in blocks
            ]
        outputs = self.renderer.render(blocks)
        files = {f"figures/{name}": content for name, content in self.renderer.files.items()}
        self.renderer.files.clear()
        if files:
            self.files.write(files)
        for output in outputs:
            display(output["data"], raw=True, metadata=output["metadata"])

    def show_report(self, report: Any, *exhibits: str) -> None:
        """Display some exhibits of a result of `evaluate`, by their names in its template."""
        self.show(block for name in exhibits for block in report.get_view().build(name))

    def show_figure(self, figure: Any, name: str, caption: str) -> None:
        self.show([Figure(lambda: figure, name, caption)])

    def show_table(self, table: pd.DataFrame, name: str, caption: str, **options: Any) -> None:
        self.show([Table(table, name, caption, **options)])

    def save_table(self, table: pd.DataFrame, name: str, caption: str) -> None:
        """Save a reference table, and display only its caption and file name."""
        self.show_table(table, name, caption, is_displayed=False)

    def load_table(self, chapter: int | str, name: str) -> pd.DataFrame:
        """Read a table that another chapter saved."""
        return pd.read_csv(self.directory / "figures" / find_chapter(chapter).stem / f"{name}.csv")

    def save_results(self, results: pd.DataFrame) -> None:
        """Save the output of `simulate` for the later chapters."""
        from rocpaper.study.parquet import encode_parquet

        self.files.write({RESULTS_FILE: encode_parquet(results)})

    def show_text(self, *paragraphs: str, style: str = "paragraph") -> None:
        self.show(Text(text, style) for text in paragraphs)

    def show_callout(self, text: str) -> None:
        self.show_text(text, style="callout")
