"""The build: one task for each chapter, and one for the report.

`doit` rebuilds the compendium, `doit list` names the tasks, and `doit NAME=VALUE` overrides a
parameter of the notebooks. Each task's dependencies are derived from its notebook's imports.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from rocpaper._files import DATA
from rocpaper_notebooks.pipeline.interruption import InterruptibleReporter
from rocpaper_notebooks.pipeline.stamps import StampChecker
from rocpaper_notebooks.pipeline.tasks import Build, Chapter, Task
from rocpaper_notebooks.records import RESULTS_FILE

try:
    BUILD = Build.from_arguments(sys.argv[1:])
except (ValueError, OSError) as error:
    sys.exit(f"ERROR: {error}")

# A full build runs two chapters at once, so each takes half of the cores.
if all("=" in argument for argument in sys.argv[1:]):
    BUILD.overrides.setdefault("n_jobs", str(max((os.process_cpu_count() or 1) // 2, 1)))

DOIT_CONFIG = {
    "default_tasks": ["report"],
    "sort": "definition",
    "verbosity": 2,
    # One chapter can simulate while another draws.
    "num_process": 2,
    "par_type": "thread",
    "reporter": InterruptibleReporter,
    "check_file_uptodate": StampChecker,
    "backend": "sqlite3",
    "dep_file": str(BUILD.root / ".doit.sqlite3"),
}

DATA_DIR = BUILD.overrides.get("data_dir")
DOWNLOADS = sorted(Path(DATA_DIR).expanduser().glob("*.*")) if DATA_DIR else []
WISCONSIN = [DATA / "wisconsin.csv"]
CHAPTERS = [
    Chapter(
        "00_abstract",
        "Sum up the report in one paragraph and one figure",
        upstream=["simulation", "robustness", "real_data", "coverage"],
    ),
    Chapter(
        "01_simulation",
        "Repeat the paper's experiment, and save one row for each fit",
        result_files=[RESULTS_FILE],
    ),
    Chapter("02_estimators", "Draw how each of the eight estimators works"),
    Chapter("03_figures", "Draw the paper's six figures", upstream=["simulation"]),
    Chapter("04_claims", "Test the paper's seven claims", upstream=["simulation"]),
    Chapter("05_choices", "Vary the settings that the paper leaves open"),
    Chapter("06_robustness", "Compare the estimators on scores that are not normal"),
    Chapter(
        "07_real_data",
        "Compare them on samples of real data",
        data_files=[*WISCONSIN, DATA / "diabetes.csv", DATA / "penguins.csv"],
    ),
    Chapter(
        "08_early_warning",
        "Rank indicators of recessions in the United States",
        data_files=sorted(DATA.glob("us_*.csv")),
    ),
    Chapter(
        "09_credit_gap",
        "Rank indicators of European crises (requires data_dir=DIRECTORY)",
        data_files=[DATA / "bis.toml", *DOWNLOADS],
    ),
    Chapter("10_coverage", "Compare confidence intervals for the AUC on random designs"),
    Chapter("10b_comparisons", "Evaluate the tests of two AUCs on random designs"),
    Chapter("10c_operating_points", "Evaluate the other intervals, and the confidence band"),
    Chapter("10d_panels", "Evaluate the intervals and tests for panels"),
    Chapter("11_diagnostic_study", "Plan and analyse one diagnostic study", data_files=WISCONSIN),
    Chapter("12_sweep", "Sweep the scale of the positives through papermill"),
    Chapter("13_conclusions", "Recommend methods, and list the references"),
]
# These start first, so that the two workers finish together.
SLOWEST = ["simulation", "robustness", "operating_points", "coverage", "panels", "real_data"]
SLOWEST += ["choices", "sweep", "claims", "comparisons"]


def task_chapters() -> Iterator[Task]:
    for chapter in CHAPTERS:
        task = BUILD.create_chapter_task(chapter)
        # Without the downloads, nothing could restore that chapter's exhibits.
        yield task | ({"clean": []} if chapter.name == "credit_gap" and not DATA_DIR else {})


def task_templates() -> Task:
    """Write the commands' options into the parameters of their notebooks"""
    return BUILD.create_templates_task()


def task_report() -> Task:
    """Write the HTML report and the gallery (the default task)"""
    names = [chapter.name for chapter in CHAPTERS if chapter.name != "credit_gap" or DATA_DIR]
    task_dep = list(dict.fromkeys([*SLOWEST, *reversed(names), "templates"]))
    return BUILD.create_report_task() | {"task_dep": task_dep}
