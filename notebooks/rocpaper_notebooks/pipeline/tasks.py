"""Create the doit tasks that execute a chapter, and that write the report and the gallery."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from importlib.util import find_spec
from inspect import signature
from pathlib import Path
from typing import Any
from uuid import uuid4

from rocpaper._files import BUNDLE, NOTEBOOKS, hash_file, hash_values, write_atomically
from rocpaper._parameters import to_list
from rocpaper.errors import InputError, check_choice
from rocpaper_notebooks import records
from rocpaper_notebooks.directories import BuildDirectory
from rocpaper_notebooks.parameters import find_declared_parameters
from rocpaper_notebooks.pipeline.dependencies import find_dependencies
from rocpaper_notebooks.pipeline.parameters import write_parameters_cell
from rocpaper_notebooks.pipeline.stamps import Step
from rocpaper_notebooks.records import EXECUTION_PARAMETERS, TITLE, read_notebook

type Task = dict[str, Any]

CHAPTER_PATHS = sorted(NOTEBOOKS.glob("[0-9][0-9]*.ipynb"))
LIBRARIES = ("numpy", "scipy", "pandas", "matplotlib", "seaborn", "cvxpy", "clarabel")
INTERVAL_CHAPTER = "10_coverage"
METHOD_PARAMETERS = ("methods", "rivals")


@dataclass(frozen=True)
class Chapter:
    stem: str  # of its notebook
    description: str
    upstream: Sequence[str] = ()  # the tasks whose results it reads
    data_files: Sequence[Path] = ()
    result_files: Sequence[str] = ()  # that it writes in addition to its exhibits

    @property
    def name(self) -> str:
        return self.stem.partition("_")[2]

    @property
    def path(self) -> Path:
        return NOTEBOOKS / f"{self.stem}.ipynb"


@dataclass
class Build:
    """A build under `root`. If a parameter is overridden, all of it goes under build/."""

    root: Path
    overrides: dict[str, str]

    @classmethod
    def from_arguments(cls, argv: Iterable[str]) -> Build:
        """Reject a misspelt NAME=VALUE, which doit would accept."""
        overrides = dict(item.split("=", 1) for item in argv if "=" in item and item[0] != "-")
        root = Path(overrides.pop("out", BUNDLE)).resolve()
        notebooks = map(read_notebook, CHAPTER_PATHS if overrides else ())
        declared = {name for notebook in notebooks for name in find_declared_parameters(notebook)}
        for name in overrides:
            check_choice("parameter", name, sorted(declared - {"output_dir", "changed"}))
        if root == BUNDLE and not find_spec("cvxpy"):  # the committed chapters must keep SFE
            overrides.setdefault("methods", "paper")
        return cls(root, overrides)

    @property
    def study_overrides(self) -> dict[str, str]:
        names = sorted(self.overrides.keys() - EXECUTION_PARAMETERS)
        return {name: self.overrides[name] for name in names}

    @property
    def is_in_place(self) -> bool:
        """Whether this build refreshes the committed chapters."""
        return self.root == BUNDLE and not self.study_overrides

    @property
    def work_directory(self) -> Path:
        text = "_".join(f"{name}-{value}" for name, value in self.study_overrides.items())
        name = re.sub(r"[^\w-]+", "-", text)[:60]
        return self.root / "build" / (name if name == text else f"{name}_{hash_values(text)[:8]}")

    @property
    def figure_directory(self) -> Path:
        return (self.work_directory if self.study_overrides else self.root) / "figures"

    def create_chapter_task(self, chapter: Chapter) -> Task:
        file_dep = [*find_dependencies(chapter.path), *chapter.data_files]
        targets = [self._get_copy(chapter.path)]
        targets += [self.work_directory / name for name in chapter.result_files]
        # Other parameters may give other exhibits than the committed ones.
        names = (
            [] if self.study_overrides else records.list_exhibit_files(read_notebook(chapter.path))
        )
        hash_inputs = partial(self._hash_chapter_inputs, chapter, file_dep)
        task = self._create_task(
            chapter.name, hash_inputs, partial(self._run_chapter, chapter.path, targets)
        )
        targets = targets + [self.figure_directory / name for name in names]
        return task | {
            "doc": chapter.description,
            "task_dep": list(chapter.upstream),
            "file_dep": file_dep,
            "targets": targets,
        }

    def create_report_task(self) -> Task:
        file_dep = find_dependencies(Path(__file__).with_name("pages.py"))
        targets = [self.work_directory / "report.html", self.figure_directory / "README.md"]
        hash_inputs = partial(self._hash_report_inputs, file_dep)
        task = self._create_task("report", hash_inputs, partial(self._write_pages, *targets))
        return task | {"file_dep": file_dep, "targets": targets}

    def create_templates_task(self) -> Task:
        file_dep = find_dependencies(Path(__file__).with_name("parameters.py"))
        task = self._create_task(
            "templates", partial(_hash_sources, file_dep), self._write_templates
        )
        return task | {"file_dep": file_dep}

    def _create_task(self, name: str, hash_inputs: Callable, build: Callable) -> Task:
        step = Step(self.root, self._get_stamp(name), hash_inputs, build)
        return {
            "basename": name,
            "actions": [step.run],
            "uptodate": [step.is_up_to_date],
            "clean": [self._clean_targets],
        }

    def check_outputs(self, notebooks: Iterable[Path]) -> None:
        """Raise an error if building these chapters, or the report, would replace a user's file."""
        paths = [self.work_directory / "report.html", self.figure_directory / "README.md"]
        for notebook in notebooks:
            names = records.list_exhibit_files(read_notebook(notebook))
            paths += [self._get_copy(notebook), *(self.figure_directory / name for name in names)]
        for directory, names in self._group_by_directory(paths):
            directory.check(names)

    def _group_by_directory(self, paths: Iterable[Path]) -> list[tuple[BuildDirectory, list[str]]]:
        groups: dict[Path, list[str]] = {}
        for path in paths:
            root = self.work_directory if path.is_relative_to(self.work_directory) else self.root
            groups.setdefault(root, []).append(path.relative_to(root).as_posix())
        return [(BuildDirectory.open(root), names) for root, names in groups.items()]

    def _write_files(self, files: dict[Path, bytes]) -> None:
        for directory, names in self._group_by_directory(files):
            directory.write({name: files[directory.path / name] for name in names})

    def _remove_files(self, paths: Iterable[Path]) -> None:
        for directory, names in self._group_by_directory(paths):
            directory.remove(names)

    def _clean_targets(self, task: Any, dryrun: bool) -> None:
        """Unlike doit's own action, this keeps a target that the user has edited."""
        self._remove_files(map(Path, () if dryrun else task.targets))

    def _get_stamp(self, name: str) -> Path:
        return self.work_directory / "stamps" / f"{name}.json"

    def _get_copy(self, notebook: Path) -> Path:
        return self.work_directory / "notebooks" / notebook.name

    def _select_parameters(self, notebook: Path) -> dict[str, str]:
        declared = find_declared_parameters(read_notebook(notebook))
        # A chapter that only summarises the others is told which parameters they ran with.
        values = self.overrides | {"changed": json.dumps(list(self.study_overrides))}
        if "methods" in values and "methods" in declared:
            methods = _select_methods(values.pop("methods"), notebook.stem == INTERVAL_CHAPTER)
            values |= {"methods": ",".join(methods)} if methods else {}
        return {name: value for name, value in values.items() if name in declared}

    def _hash_chapter_inputs(self, chapter: Chapter, file_dep: list[Path]) -> str:
        parameters = self._select_parameters(chapter.path)
        # A user's module:function may have been edited. The cache of cells detects that quickly.
        has_user_code = any(":" in parameters.get(name, "") for name in METHOD_PARAMETERS)
        return hash_values(
            _hash_sources([*file_dep, *map(self._get_stamp, chapter.upstream)]),
            {name: value for name, value in parameters.items() if name not in EXECUTION_PARAMETERS},
            _get_library_versions(),
            uuid4() if has_user_code else None,
        )

    def _run_chapter(self, path: Path, targets: list[Path]) -> list[Path]:
        import nbformat

        from rocpaper_notebooks.pipeline.execution import execute_notebook

        self.check_outputs([path])
        original = path.read_bytes()
        source = nbformat.reads(original.decode(), as_version=4)
        parameters = self._select_parameters(path) | {
            "output_dir": _shorten_path(self.work_directory)
        }
        executed = execute_notebook(path, parameters)
        if path.read_bytes() != original:
            raise InputError(f"{path.name} was edited while it ran, and is left as it is.")
        previous = source if self.is_in_place else read_notebook(self._get_copy(path))
        obsolete = set(records.list_exhibit_files(previous))
        if self.is_in_place:
            executed = records.copy_outputs(source, executed)
        content = f"{nbformat.writes(nbformat.from_dict(executed))}\n".encode()
        if self.is_in_place and content != original:
            write_atomically(path, content)
        names = records.list_exhibit_files(executed)
        files = {self._get_copy(path): content}
        for name in names:
            exhibit = self.work_directory / "figures" / name
            files[self.figure_directory / name] = exhibit.read_bytes()
        self._write_files(files)
        self._remove_files(self.figure_directory / name for name in obsolete - set(names))
        in_place = [path] if self.is_in_place else []
        return [*in_place, *targets, *(self.figure_directory / name for name in names)]

    def _list_executed_chapters(self) -> list[Path]:
        copies = filter(Path.exists, map(self._get_copy, CHAPTER_PATHS))
        return CHAPTER_PATHS if self.is_in_place else list(copies)

    def _hash_report_inputs(self, file_dep: list[Path]) -> str:
        return hash_values([hash_file(path) for path in self._list_executed_chapters() + file_dep])

    def _write_pages(self, report: Path, gallery: Path) -> list[Path]:
        import nbformat

        from rocpaper_notebooks.pipeline.pages import render_gallery, render_page

        chapters = {path.name: nbformat.read(path, 4) for path in self._list_executed_chapters()}
        page = render_page(list(chapters.values()), TITLE)
        self._write_files({report: page.encode(), gallery: render_gallery(chapters).encode()})
        figures = _shorten_path(self.figure_directory)
        print(f"The report is {_shorten_path(report)}, and the figures are in {figures}.")
        return [report, gallery]

    def _write_templates(self) -> list[Path]:
        paths = (
            [NOTEBOOKS / "evaluate.ipynb", NOTEBOOKS / "signals.ipynb"] if self.is_in_place else []
        )
        for path in paths:
            write_parameters_cell(path)
        return paths


def _select_methods(text: str, for_intervals: bool) -> list[str]:
    """One list may name estimators and intervals. An interval has a third required argument."""
    from rocpaper.inference.auc import INTERVAL_METHODS
    from rocpaper.study.design import parse_methods

    def is_interval(name: str) -> bool:
        if ":" not in name:
            return name in (*INTERVAL_METHODS, "all")
        parameters = signature(parse_methods([name])[name]).parameters.values()
        return sum(x.default is x.empty and x.kind < x.VAR_POSITIONAL for x in parameters) == 3

    return [name for name in to_list("methods", text, True) if is_interval(name) == for_intervals]


def _hash_sources(paths: list[Path]) -> str:
    """Ignore a notebook's outputs, which its own task rewrites."""
    notebooks = [read_notebook(path) for path in paths if path.suffix == ".ipynb"]
    cells = [
        ("".join(x["source"]), x["metadata"]) for notebook in notebooks for x in notebook["cells"]
    ]
    return hash_values(cells, [hash_file(path) for path in paths if path.suffix != ".ipynb"])


def _shorten_path(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


@cache
def _get_library_versions() -> list[str]:
    return [version(library) for library in LIBRARIES if find_spec(library)]
