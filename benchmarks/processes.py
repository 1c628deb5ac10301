"""Time processes from a cold start: the commands, and doit on a copy of the project."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.measure import ROOT, format_duration, measure_process, publish_table
from rocpaper.cli import EXAMPLES

PYTHON = sys.executable
MARKERS = list("abcde")
ROCPAPER = [PYTHON, "-m", "rocpaper"]
PEER_SCRIPT = f"""import itertools, pandas, pauc
table = pandas.read_csv("large.csv")
curves = [pauc.ROC(table["y"], table[name]) for name in {MARKERS}]
print([pauc.ci_auc(curve) for curve in curves])
print([pauc.compare(*pair) for pair in itertools.combinations(curves, 2)])"""


def write_large_csv(path: Path) -> None:
    rng = np.random.default_rng()
    labels = rng.integers(2, size=10**6)
    scores = {name: rng.normal(labels * rng.random()).round(6) for name in MARKERS}
    pd.DataFrame({"y": labels, **scores}).to_csv(path, index=False)


def write_wide_csv(path: Path) -> None:
    genes = pd.DataFrame(np.random.default_rng().normal(8, size=(100, 20_000)).round(4))
    genes.add_prefix("gene_").assign(y=np.arange(100) % 2).to_csv(path, index=False)


def main() -> None:
    rows = []
    with TemporaryDirectory() as temporary:
        directory = Path(temporary)

        def measure_command(title: str, command: list[Any], run_count: int = 1) -> float:
            elapsed, peak_megabytes = min(
                measure_process(command, directory) for _ in range(run_count)
            )
            rows.append([title, format_duration(elapsed), f"{peak_megabytes:.0f}"])
            return elapsed

        import_script = "import rocpaper; rocpaper.auc([0, 1], [1, 2])"
        measure_command("Import rocpaper and compute a small AUC", [PYTHON, "-c", import_script], 5)
        for name in ("evaluate", "signals"):
            example = [*ROCPAPER, *shlex.split(EXAMPLES[name])[1:]]
            measure_command(f"`rocpaper {name}`, the example in its help", example, 5)
            measure_command("… with `--out`", [*example, "--out", name], 2)
        write_large_csv(directory / "large.csv")
        large_command = [
            *ROCPAPER,
            "evaluate",
            "large.csv",
            "--label=y",
            *(f"--score={marker}" for marker in MARKERS),
        ]
        rocpaper_time = measure_command(
            "`rocpaper evaluate`, 1,000,000 rows and five markers", large_command, 3
        )
        measure_command("… with `--out`", [*large_command, "--out", "large"])
        rows[-1][0] += (
            f" (a page of {(directory / 'large/report.html').stat().st_size / 1e6:.1f} MB)"
        )
        peer_time = measure_command(
            "The same intervals and tests with pandas and pauc", [PYTHON, "-c", PEER_SCRIPT], 3
        )
        rows[-1][1] += f", {peer_time / rocpaper_time:.1f} times rocpaper's"
        write_wide_csv(directory / "wide.csv")
        screening_command = [*ROCPAPER, "evaluate", "wide.csv", "--label=y", "--score=gene_*"]
        measure_command("`rocpaper evaluate`, 100 rows and 20,000 markers", screening_command)
        if reference_directory := os.environ.get("ROCPAPER_REFERENCE_DATA"):
            shutil.copytree(Path(reference_directory, "macro"), directory / "downloads")
            settings = shutil.copy(ROOT / "data" / "bis.toml", directory / "downloads")
            measure_command(
                "`rocpaper signals bis.toml --out`", [*ROCPAPER, "signals", settings, "--out=bis"]
            )
        for name in ("rocpaper", "notebooks", "data"):
            shutil.copytree(ROOT / name, directory / name)
        shutil.copy(ROOT / "dodo.py", directory)
        # Without PYTHONPATH, rocpaper_notebooks would be imported from the installed project.
        doit = ["env", f"PYTHONPATH={directory}:{directory / 'notebooks'}", PYTHON, "-m", "doit"]
        measure_command("`doit`, from clean", doit)
        measure_command("`doit`, when up to date", doit, 3)
        measure_command("`doit replicates=20`", [*doit, "replicates=20"])
    publish_table(
        "speed.md", "processes", pd.DataFrame(rows, columns=["Process", "Time", "Peak MB"])
    )
