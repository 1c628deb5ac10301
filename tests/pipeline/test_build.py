"""The whole build, at a minimal size, on a copy of the project in a temporary directory."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest

from rocpaper.study import load_results
from rocpaper_notebooks.records import has_current_outputs

ROOT = Path(__file__).parents[2]
MINIMAL = ["replicates=2", "sample_sizes=15,30", "scenario_sizes=15", "subsample_sizes=15"]
MINIMAL += ["coverage_sizes=10", "choice_sizes=15", "designs=2", "n_jobs=1"]
MINIMAL += ["families=2", "spreads=1"]
PRINT_MODULES = """import sys
print(*(x.__file__ for name, x in sys.modules.items() if name.startswith("rocpaper")), sep="\\n")"""
PRINT_TASKS = """import dodo, json
tasks = [*dodo.task_chapters(), dodo.task_report()]
print(json.dumps({task["basename"]: task for task in tasks}, default=str))"""


def run_python(project, *arguments):
    # The copy must take precedence over the installed packages.
    environment = os.environ | {"PYTHONPATH": f"{project}{os.pathsep}{project / 'notebooks'}"}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)


def run_module(project, *arguments):
    return run_python(project, "-m", *arguments)


def run_tasks(project, *arguments):
    """Return the names of the tasks that doit executed."""
    process = run_module(project, "doit", *arguments)
    assert process.returncode == 0, process.stderr
    return re.findall(r"^\.  (\w+)", process.stdout, re.MULTILINE)


def read_files(directory, pattern="**/*.*"):
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.glob(pattern)}


def copy_project(destination):
    for name in ("rocpaper", "notebooks", "data", "figures"):
        shutil.copytree(ROOT / name, destination / name)
    for name in ("dodo.py", ".rocpaper-build.json"):
        shutil.copy(ROOT / name, destination)
    return destination


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A copy in which each chapter ends by printing the modules that it has loaded."""
    copy = copy_project(tmp_path_factory.mktemp("build") / "моя {копия}")
    for path in copy.glob("notebooks/[0-9]*.ipynb"):
        notebook = nbformat.read(path, 4)
        notebook.cells.append(nbformat.v4.new_code_cell(PRINT_MODULES))
        nbformat.write(notebook, path)
    return copy


@pytest.fixture(scope="module")
def tasks(project):
    return json.loads(run_python(project, "-c", PRINT_TASKS).stdout)


@pytest.fixture(scope="module")
def work_directory(project):
    notebooks = read_files(project / "notebooks", "*.ipynb")
    assert len(run_tasks(project, *MINIMAL)) == 18
    assert read_files(project / "notebooks", "*.ipynb") == notebooks
    return next(project.glob("build/*/report.html")).parent


def test_overridden_build_makes_every_exhibit_and_overwrites_none(project, work_directory):
    committed = {name for name in read_files(ROOT / "figures") if "credit" not in name}
    # WRE may fail on the one small sample that is drawn, and then has no figure.
    missing = committed - set(read_files(work_directory / "figures"))
    assert missing <= {"02_estimators/probit_plot.png", "02_estimators/probit_plot.pdf"}
    assert read_files(project / "figures") == read_files(ROOT / "figures")


def test_targets_are_the_committed_exhibits(tasks):
    targets = [Path(target) for task in tasks.values() for target in task["targets"]]
    exhibits = {x.partition("/figures/")[2] for x in map(str, targets) if "/figures/" in x}
    assert exhibits == set(read_files(ROOT / "figures"))


def test_every_module_that_a_chapter_loads_is_a_dependency(tasks, work_directory):
    paths = list(work_directory.glob("notebooks/*.ipynb"))
    assert len(paths) == 16
    for path in paths:
        modules = nbformat.read(path, 4).cells[-1].outputs[0].text.splitlines()
        assert len(modules) > 5
        assert set(modules) <= set(tasks[path.stem.partition("_")[2]]["file_dep"]), path.name


@pytest.mark.parametrize(
    ("task", "dependency"),
    [
        ("claims", "rocpaper/plots/style.py"),
        ("early_warning", "rocpaper/estimators/empirical.py"),
        ("credit_gap", "rocpaper/report/templates/signals.j2"),
        ("sweep", "notebooks/01_simulation.ipynb"),
        ("sweep", "rocpaper/estimators/basis_pursuit.py"),
        ("conclusions", "rocpaper/references.txt"),
        ("report", "rocpaper/report/templates/report.css"),
    ],
)
def test_indirect_dependency_is_derived(project, tasks, task, dependency):
    assert str(project / dependency) in tasks[task]["file_dep"]


def test_loading_the_tasks_creates_no_build_directory(tmp_path):
    assert "early_warning" in run_module(copy_project(tmp_path), "doit", "list").stdout
    assert not (tmp_path / "build").exists()


def test_chapter_is_refreshed_in_place_and_reproducibly(tmp_path):
    chapter = copy_project(tmp_path) / "notebooks" / "08_early_warning.ipynb"
    chapter.write_text(
        chapter.read_text("utf-8").replace("Eight simulated", "Thus simulated"), "utf-8"
    )
    assert run_tasks(tmp_path, "early_warning") == ["early_warning"]
    refreshed = chapter.read_bytes()
    assert has_current_outputs(json.loads(refreshed)) and refreshed.count(b"Thus ") > 1
    assert run_tasks(tmp_path, "early_warning") == []
    run_tasks(tmp_path, "forget", "early_warning")
    assert run_tasks(tmp_path, "early_warning") == ["early_warning"]
    assert chapter.read_bytes() == refreshed


def test_edit_during_the_build_is_preserved(tmp_path):
    chapter = copy_project(tmp_path) / "notebooks" / "02_estimators.ipynb"
    notebook = json.loads(chapter.read_bytes())
    edit = "with open('notebooks/02_estimators.ipynb', 'a') as file: file.write('   ')"
    notebook["cells"] = [*notebook["cells"][:2], notebook["cells"][2] | {"source": edit}]
    chapter.write_text(json.dumps(notebook))
    process = run_module(tmp_path, "doit", "estimators")
    assert process.returncode and "was edited while it ran" in process.stdout + process.stderr
    assert chapter.read_text() == json.dumps(notebook) + "   "


def test_report_is_self_contained(project, work_directory):
    page = (work_directory / "report.html").read_text(encoding="utf-8")
    assert "<math" in page and "<nav" in page and "Appendices" in page
    assert "describes the default parameters" in page
    assert not re.search(r'<script|<link|(src|href)="(?!data:|#)', page)
    # Only the cells that this file adds print a path.
    assert str(project) not in re.sub(rf"{re.escape(str(project))}\S+\.py\n", "", page)


def test_only_stale_tasks_rerun_and_give_the_same_bytes(project, work_directory):
    assert run_tasks(project, *MINIMAL) == []
    exhibits = read_files(work_directory / "figures")
    with (project / "notebooks" / "rocpaper_notebooks" / "claims.py").open("a") as module:
        module.write("# changed\n")
    assert run_tasks(project, *MINIMAL) == ["claims", "report"]
    assert read_files(work_directory / "figures") == exhibits


def test_misspelt_parameter_is_an_error(project):
    doit = run_module(project, "doit", "replicate=5")
    assert doit.returncode and "Did you mean 'replicates'" in doit.stderr
    notebook = "notebooks/01_simulation.ipynb"
    papermill = run_module(project, "papermill", notebook, "-", "-p", "sed", "1")
    assert papermill.returncode and "Did you mean 'seed'" in papermill.stderr


def test_credit_gap_without_downloads_keeps_its_figures(project):
    process = run_module(project, "doit", "credit_gap")
    assert process.returncode and "data_dir" in process.stdout + process.stderr
    assert read_files(project / "figures") == read_files(ROOT / "figures")


def test_credit_gap_reproduces_the_committed_table(project, reference_data):
    overrides = ["miss_weight=0.5", f"data_dir={reference_data}/macro"]
    assert run_tasks(project, "credit_gap", *overrides) == ["credit_gap"]
    table = next(project.glob("build/miss*/figures/09_credit_gap/credit_areas.tex"))
    assert table.read_bytes() == (ROOT / "figures" / "09_credit_gap" / table.name).read_bytes()


def test_edit_to_a_user_defined_estimator_reruns_the_simulation(project):
    design = ["methods=mine:fixed", "models=1,1", "replicates=1", "sample_sizes=5", "n_jobs=1"]
    errors = []
    for mu in ("1", "3.0"):
        source = f"import rocpaper\ndef fixed(x, y): return rocpaper.binormal_curve({mu})"
        (project / "mine.py").write_text(source)
        assert run_tasks(project, "simulation", *design) == ["simulation"]
        errors.append(load_results(next(project.glob("build/meth*/simulation.parquet")))["levy"][0])
    assert errors[0] < 1e-4 and errors[1] > 0.1


def test_user_defined_interval_enters_only_the_coverage_chapter(project):
    (project / "rival.py").write_text("def wide(x, y, level): return 0, 1")
    design = ["methods=empirical,delong,rival:wide", "replicates=2", "designs=2", "n_jobs=1"]
    run_tasks(project, "coverage", "simulation", *design, "coverage_sizes=9", "sample_sizes=9")
    (table,) = project.glob("build/*designs-2_methods*/figures/10_coverage/interval_summary.csv")
    assert set(pd.read_csv(table)["method"]) == {"delong", "rival:wide"}
    assert set(load_results(table.parents[2] / "simulation.parquet")["method"]) == {"empirical"}


def test_sweep_runs_under_plain_papermill(project):
    def run_papermill(notebook, replicates):
        arguments = ["-p", "replicates", replicates, "-p", "output_dir", "sweep"]
        arguments += ["-p", "models", "[[1, 2]]", "-p", "sample_sizes", "[[20, 10]]"]
        return run_module(project, "papermill", f"notebooks/{notebook}", "out.ipynb", *arguments)

    simulation = run_papermill("01_simulation.ipynb", "3")
    assert simulation.returncode == 0, simulation.stderr
    results = load_results(project / "sweep" / "simulation.parquet")
    assert len(results.query("sigma == 2 and n_negative == 20 and n_positive == 10")) == 3 * 8
    assert run_papermill("03_figures.ipynb", "3").returncode == 0
    assert (project / "sweep" / "figures" / "03_figures" / "figure_2.pdf").exists()
    stale = run_papermill("03_figures.ipynb", "4")
    assert stale.returncode and "has replicates=3" in stale.stderr
