"""Stop every kernel and worker on Ctrl-C, with a one-line message."""

import logging
import signal
import sys
from contextlib import suppress
from multiprocessing import parent_process
from typing import Any

from doit.reporter import ConsoleReporter


class InterruptibleReporter(ConsoleReporter):
    """Actions run on threads, so this is where the main thread can install a signal handler."""

    def initialize(self, tasks: Any, selected_tasks: Any) -> None:
        signal.signal(signal.SIGINT, _terminate_build)


def _terminate_build(*_: object) -> None:
    import psutil

    logging.disable()
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()
    sys.exit(None if parent_process() else "Interrupted. Run it again to go on from here.")
