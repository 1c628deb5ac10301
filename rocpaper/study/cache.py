"""The cache of simulated rows. A job whose key cannot be computed is not cached.

The key is a digest of everything that could change the rows:
- the job, with all the user code and data that it refers to, by value;
- the files of the user's modules that are loaded once the job has run one replicate;
- the result of that replicate, which reveals a change in a file that the job reads;
- this library's source, and the versions of all installed packages.
"""

import io
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle
import pandas as pd
from scipy import stats

from rocpaper._files import PACKAGE, hash_file, hash_values
from rocpaper.study.parquet import read_parquet

# Only these cannot affect a number. If one is renamed, the cache is merely invalidated more often.
_PRESENTATION = {PACKAGE / "plots", PACKAGE / "report", PACKAGE / "cli.py"}
# Read at import, so that it describes the running code and not a later edit.
_SOURCES = [path for path in PACKAGE.rglob("*.py") if not _PRESENTATION & {path, *path.parents}]
_LIBRARY_DIGESTS = list(map(hash_file, sorted(_SOURCES)))
_LIBRARY_PREFIXES = (str(PACKAGE / "_")[:-1], sysconfig.get_path("stdlib"))
_RUNTIME_ATTRIBUTES = {"__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl"}


def compute_cache_paths(store: Path, jobs: list[Any]) -> list[Path | None]:
    with pickle_user_modules_by_value() as modules:
        files = sorted(str(hash_file(Path(str(module.__file__)))) for module in modules)
        # Many jobs share a cell or a method, which is slow to pickle.
        parts = {id(part): part for job in jobs for part in job}
        digests = {key: _hash_object(part) for key, part in parts.items()}
    environment = hash_values(_LIBRARY_DIGESTS, _list_installed_packages(), files)
    keys = [[digests[id(part)] for part in job] for job in jobs]
    return [store / f"{hash_values(environment, x)[:24]}.parquet" if all(x) else None for x in keys]


@contextmanager
def pickle_user_modules_by_value() -> Iterator[list[ModuleType]]:
    modules = [x for name, x in sys.modules.copy().items() if _is_user_module(name, x)]
    with ExitStack() as stack:
        for module in modules:
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield modules


def load_rows(path: Path | None) -> list[pd.DataFrame]:
    """Return an empty list if the file is absent or corrupt."""
    try:
        return [read_parquet(path)] if path else []
    except OSError, ValueError:
        return []


class _KeyPickler(cloudpickle.Pickler):
    """Omit what differs between two processes that compute the same. The output is never loaded."""

    def persistent_id(self, item: Any) -> Any:
        if isinstance(item, CodeType):
            return item.co_code, item.co_consts, item.co_names, item.co_varnames
        if isinstance(item, set | frozenset):
            return "set", *sorted(item, key=repr)
        # Every SciPy distribution refers to NumPy's global generator, which is never drawn from.
        return "global generator" if item is stats.norm.random_state else None

    def reducer_override(self, item: Any) -> Any:
        reduction = super().reducer_override(item)
        if reduction is NotImplemented or not isinstance(item, type):
            return reduction
        # cloudpickle would give the class a random identifier.
        state = {name: x for name, x in vars(item).items() if name not in _RUNTIME_ATTRIBUTES}
        return tuple, ([item.__qualname__, item.__bases__],), state


def _hash_object(item: Any) -> str | None:
    try:
        _KeyPickler(stream := io.BytesIO()).dump(item)
    except Exception:  # an unpicklable object may raise any type
        return None
    return hash_values(stream.getvalue())


def _is_user_module(name: str, module: Any) -> bool:
    if type(module) is not ModuleType or module.__name__ != name or name == "__main__":
        return False
    file = vars(module).get("__file__")
    return file is not None and not file.startswith(_LIBRARY_PREFIXES) and "-packages" not in file


@cache
def _list_installed_packages() -> list[str]:
    directories = [Path(entry) for entry in sys.path if entry.endswith("-packages")]
    return sorted(path.name for directory in directories for path in directory.glob("*.*-info"))
