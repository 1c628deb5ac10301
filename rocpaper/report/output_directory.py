"""An output directory, whose manifest lists the only files that rocpaper may replace."""

import hashlib
import json
import shutil
import signal
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import current_thread, main_thread
from typing import ClassVar

from rocpaper._files import hash_file, locate_file, write_atomically
from rocpaper.errors import InputError, Param

MANIFEST = ".rocpaper.json"
BUILD_MANIFEST = ".rocpaper-build.json"  # of the files that notebooks and doit write
LOCK = ".rocpaper.lock"
STAGING = ".rocpaper.partial"
TERMINATION_SIGNALS = (signal.SIGINT, signal.SIGTERM)
REPORT_PAGE = "report.html"


@dataclass(frozen=True)
class OutputDirectory:
    path: Path
    input_files: Iterable[str] = ()
    manifest_name: ClassVar[str] = MANIFEST
    option_name: ClassVar[str] = "out"
    is_incremental: ClassVar[bool] = False  # whether a write keeps the files of earlier writes

    def check(self, names: Iterable[str]) -> None:
        """Raise an error if writing one of these files would destroy a user's file."""
        manifest = self._read_manifests()
        for name in names:
            target = self.path / name
            if blocking := next((parent for parent in target.parents if parent.is_file()), None):
                problem = f"{blocking} is a file and not a directory"
            elif self._is_input(target):
                problem = f"{target} is the input"
            elif target.exists(follow_symlinks=False) and not self._is_replaceable(name, manifest):
                problem = f"{target} was not written by rocpaper, or has been edited since"
            else:
                continue
            raise InputError(t"{problem}. Move it, or choose another {Param(self.option_name)}.")

    def write(self, files: Mapping[str, bytes]) -> None:
        """Stage every file first, so that a full disk leaves the previous contents intact."""
        from filelock import FileLock

        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / LOCK), ExitStack() as stack:
            self.check(files)
            stack.callback(shutil.rmtree, self.path / STAGING, ignore_errors=True)
            try:
                for name, content in files.items():
                    write_atomically(self.path / STAGING / name, content)
                # The final moves take an instant, and should not be interrupted.
                for number in TERMINATION_SIGNALS if current_thread() is main_thread() else ():
                    stack.callback(signal.signal, number, signal.signal(number, signal.SIG_IGN))
                self._commit({name: [hashlib.sha256(files[name]).hexdigest()] for name in files})
            except OSError as error:
                raise OSError(f"Cannot write the report in {self.path}: {error}") from None

    def _commit(self, new: dict[str, list[str]]) -> None:
        staging = self.path / STAGING
        old = self._read_manifest(self.manifest_name)
        kept = {name: old[name] for name in old if self.is_incremental and name not in new}
        manifest = json.dumps(kept | new, indent=1, sort_keys=True)
        write_atomically(staging / self.manifest_name, manifest)
        # Until the last move, both versions are replaceable, so that a killed run can be repeated.
        both = {name: old.get(name, []) + new.get(name, []) for name in old | new}
        write_atomically(self.path / self.manifest_name, json.dumps(both))
        obsolete = [name for name in old if name not in kept and name not in new]
        replaced = [*new, *(name for name in obsolete if self._is_replaceable(name, old))]
        moves = [(self.path / name, staging / "previous" / name) for name in replaced]
        moves += [(staging / name, self.path / name) for name in [*new, self.manifest_name]]
        with ExitStack() as rollback:  # Windows cannot move a file that is open in Excel
            for source, target in moves:
                if source.exists():
                    target.parent.mkdir(parents=True, exist_ok=True)
                    source.replace(target)
                    rollback.callback(target.replace, source)
            rollback.pop_all()

    def _read_manifests(self) -> dict[str, list[str]]:
        report, build = map(self._read_manifest, (MANIFEST, BUILD_MANIFEST))
        return {name: report.get(name, []) + build.get(name, []) for name in report | build}

    def _read_manifest(self, file_name: str) -> dict[str, list[str]]:
        path = self.path / file_name
        with suppress(ValueError, AttributeError, RecursionError, IsADirectoryError):
            manifest = json.loads(path.read_bytes()) if path.exists() else {}
            if all(name.isprintable() and type(x) is list for name, x in manifest.items()):
                return manifest
        raise InputError(t"{path} is damaged. Choose another {Param(self.option_name)}.")

    def _is_input(self, target: Path) -> bool:
        return any(target.resolve() == locate_file(file).resolve() for file in self.input_files)

    def _is_replaceable(self, name: str, manifest: dict[str, list[str]]) -> bool:
        target = self.path / name
        is_inside = target.resolve().is_relative_to(self.path.resolve()) and not target.is_symlink()
        is_unchanged = (
            is_inside and target.is_file() and hash_file(target) in manifest.get(name, ())
        )
        return is_unchanged and not self._is_input(target)
