"""Derive the files that a notebook or a module depends on from its imports."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from rocpaper._files import NOTEBOOKS, PACKAGE
from rocpaper_notebooks import records

PACKAGES = {"rocpaper": PACKAGE, "rocpaper_notebooks": Path(records.__file__).resolve().parent}
RESOURCE_PATTERNS = ("*.txt", "*.pyi", "*.mplstyle", "templates/*")
# Matching is ten times as fast as parsing. A match in a string only adds a dependency.
_FROM_IMPORT = re.compile(r"^ *from (rocpaper[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_IMPORT = re.compile(r"^ *import (rocpaper[\w.]*)(?: as (\w+))?", re.MULTILINE)
_CHAPTER = re.compile(r"\d\d_\w+\.ipynb")
_DYNAMIC_IMPORT = re.compile(r"import_module|__import__|resolve_name|getattr\(rp\b|import \*")
_STUB = (PACKAGE / "__init__.pyi").read_text(encoding="utf-8")
_PUBLIC_MODULES = {name: module for module, name in re.findall(r"from (\S+) import (\w+)", _STUB)}


def find_dependencies(*paths: Path) -> list[Path]:
    """Return `paths`, and every notebook, module and resource file that they can load."""
    closure = set()
    pending = set(paths)
    while pending:
        closure.add(path := pending.pop())
        if path.suffix in (".py", ".ipynb"):
            pending |= _find_direct_dependencies(path) - closure
    return sorted(closure)


@cache
def _find_direct_dependencies(path: Path) -> set[Path]:
    if path.suffix == ".ipynb":
        source = records.get_code(records.read_notebook(path))
        files = set(_list_modules(PACKAGES.values()) if _DYNAMIC_IMPORT.search(source) else ())
    else:
        source = path.read_text(encoding="utf-8")
        files = set(_list_resources(path.parent))
        if path.name == "__init__.py" and _DYNAMIC_IMPORT.search(source):
            files.update(_list_modules([path.parent]))
    names = []
    for module, members in _FROM_IMPORT.findall(source):
        names += [f"{module}.{member}" for member in re.findall(r"\w+", members)]
    for module, alias in _IMPORT.findall(source):
        attributes = re.findall(rf"\b{alias or module}(\.[\w.]+)", source)
        names += [module + attribute for attribute in ["", *attributes]]
    files.update(file for name in names for file in _resolve_name(name))
    return files | {NOTEBOOKS / name for name in _CHAPTER.findall(source)}


def _resolve_name(name: str) -> Iterator[Path]:
    """Yield each module on a dotted path. A public name stands for the module that defines it."""
    package, *parts = name.split(".")
    if package == "rocpaper" and parts and parts[0] in _PUBLIC_MODULES:
        parts = _PUBLIC_MODULES[parts[0]].split(".")
    for count in range(len(parts) + 1):
        path = PACKAGES[package].joinpath(*parts[:count])
        yield from filter(Path.is_file, [path / "__init__.py", path.with_suffix(".py")])


def _list_modules(directories: Iterable[Path]) -> list[Path]:
    paths = [path for directory in directories for path in directory.rglob("*.py")]
    return [path for path in paths if path.with_name("__init__.py").exists()]


@cache
def _list_resources(directory: Path) -> list[Path]:
    return [path for pattern in RESOURCE_PATTERNS for path in directory.glob(pattern)]
