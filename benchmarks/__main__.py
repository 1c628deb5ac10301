"""Run the named benchmarks. With no name, run them all."""

import sys
from importlib import import_module

from rocpaper.errors import check_choice

BENCHMARKS = ("peers", "analyses", "functions", "processes", "release")

if __name__ == "__main__":
    names = sys.argv[1:] or BENCHMARKS
    for name in names:
        check_choice("benchmark", name, BENCHMARKS)
    for name in names:
        import_module(f"benchmarks.{name}").main()
