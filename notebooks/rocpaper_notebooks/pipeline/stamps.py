"""Stamps decide whether a task is up to date, because doit accepts any target that exists.

A stamp holds the digests of a task's inputs and outputs. It is deleted first and written last.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from doit.dependency import FileChangedChecker
from doit.exceptions import TaskFailed

from rocpaper._files import hash_file, write_atomically


class StampChecker(FileChangedChecker):
    """Disable doit's own comparison of `file_dep`. Its database then serves only `doit forget`."""

    def check_modified(self, *_: object) -> bool:
        return False

    def get_state(self, *_: object) -> bool:
        return True


@dataclass
class Step:
    root: Path
    stamp: Path
    hash_inputs: Callable[[], str]
    build: Callable[[], list[Path]]  # returns the files that it wrote

    def is_up_to_date(self) -> bool:
        try:
            record = json.loads(self.stamp.read_bytes())
            outputs = dict(record["outputs"]).items()
            is_intact = all(hash_file(self.root / name) == digest for name, digest in outputs)
            return is_intact and record["inputs"] == self.hash_inputs()
        except OSError, ValueError, KeyError, TypeError:  # the stamp is absent or corrupt
            return False

    def run(self) -> object:
        from filelock import FileLock

        try:
            self.stamp.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self.stamp.with_suffix(".lock")):
                self.stamp.unlink(missing_ok=True)
                inputs = self.hash_inputs()
                outputs = {
                    str(path.relative_to(self.root)): hash_file(path) for path in self.build()
                }
                write_atomically(self.stamp, json.dumps({"inputs": inputs, "outputs": outputs}))
        except (ValueError, OSError) as error:
            return TaskFailed(str(error))
        return True
