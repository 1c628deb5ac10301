"""Measure time and memory, and write the result tables to docs/."""

import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rocpaper._files import write_atomically
from rocpaper._formatting import format_cell

ROOT = Path(__file__).resolve().parents[1]


def time_call(call: Callable[[], Any], budget: float = 0.6) -> float:
    """Return the minimum time of repeated calls, in seconds.

    Calls repeat for `budget` seconds, or for up to 5 * `budget` seconds to reach three calls.
    """
    times: list[float] = []
    while sum(times) < budget or (len(times) < 3 and sum(times) < 5 * budget):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def measure_process(command: Sequence[Any], cwd: Path | None = None) -> tuple[float, float]:
    """Return the wall time in seconds, and the peak RSS in MB of the largest single process."""
    start = time.perf_counter()
    # Use a small launcher, because a direct child would inherit the peak RSS of this process.
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    wrapped = [sys.executable, "-S", "-c", script, *map(str, command)]
    output = subprocess.check_output(wrapped, cwd=cwd, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start, int(output.split()[-1]) / 1024


def format_duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def publish_table(page: str, name: str, table: pd.DataFrame) -> None:
    """Print a table, and write it between the `name` marker comments in docs/`page`."""
    rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    text = "".join("| " + " | ".join(map(format_cell, row)) + " |\n" for row in rows)
    print(f"{name}\n{text}", flush=True)
    path = ROOT / "docs" / page
    start = f"<!-- {name} -->\n"
    end = f"<!-- end {name} -->"
    content = path.read_text(encoding="utf-8")
    if start not in content:
        raise ValueError(f"{page} does not contain the marker comment {start.strip()}")
    pattern = re.compile(f"{re.escape(start)}.*?{re.escape(end)}", re.DOTALL)
    write_atomically(path, pattern.sub(lambda _: start + text + end, content))
