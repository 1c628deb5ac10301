"""Run a notebook through papermill, in this interpreter and without the user's settings."""

import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbformat import NotebookNode
from papermill.engines import NBClientEngine, papermill_engines

from rocpaper import errors

# These errors describe the user's input, and are reported without a traceback.
INPUT_ERROR_NAMES = {"ValueError", "OSError", *(name for name in vars(errors) if "Error" in name)}


class NotebookError(ValueError):
    """A cell of a notebook raised an exception."""


class _PinnedKernelManager(AsyncKernelManager):
    """Start this environment's kernel over an encrypted connection, without start-up files."""

    def __init__(self, **options: Any) -> None:
        # With no directories to search, a user's own "python3" cannot shadow this environment's.
        specs = KernelSpecManager(kernel_dirs=[])
        super().__init__(kernel_spec_manager=specs, transport_encryption="required", **options)

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONSTARTUP"}
        await super().start_kernel(**options | {"env": environment})

    async def shutdown_kernel(self, *_: Any, **__: Any) -> None:  # type: ignore[override]
        """Omit the initial interrupt, for which an idle kernel prints a traceback."""
        await self.request_shutdown()
        await self.finish_shutdown()
        await self.cleanup_resources()


class _PinnedEngine(NBClientEngine):
    @classmethod
    def execute_managed_notebook(cls, nb_man: Any, kernel_name: str, **options: Any) -> Any:
        with TemporaryDirectory() as profile:
            arguments = [f"--ipython-dir={profile}", "--HistoryManager.enabled=False"]
            options |= {"kernel_manager_class": _PinnedKernelManager, "extra_arguments": arguments}
            return super().execute_managed_notebook(nb_man, kernel_name, **options)


papermill_engines.register("rocpaper", _PinnedEngine)


def execute_notebook(path: Path, parameters: dict[str, Any]) -> NotebookNode:
    """Return the executed notebook. Warnings are passed on to standard error."""
    # papermill would read braces in an input or output path as a template.
    arguments = nbformat.read(path, as_version=4), None, parameters
    options = {"engine_name": "rocpaper", "progress_bar": False, "stderr_file": sys.stderr}
    try:
        # On the main thread, papermill would handle SIGINT and report it as a crash.
        with ThreadPoolExecutor(1) as executor:
            return executor.submit(papermill.execute_notebook, *arguments, **options).result()
    except papermill.PapermillExecutionError as error:
        traceback = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error.traceback))
        cause = error.evalue if error.ename in INPUT_ERROR_NAMES else traceback
        raise NotebookError(f"{path.name}: {cause}") from None
