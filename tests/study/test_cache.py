"""Cached rows are reused only if none of their dependencies has changed."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from scipy import stats

import rocpaper as rp
from rocpaper.study import Scenario, runner, simulate

SMALL_DESIGN = dict(models=[(1, 1)], sample_sizes=[12], methods=["normal"], replicates=5, n_jobs=1)
# Each caps mu only in rare samples, so that the edit does not change the first replicate.
PROJECTS = {
    "helper class": {
        "custom.py": "class Fit:\n  def mu(self, shift): return min(shift, CAP)\n"
        "def fit(x, y): return rp.binormal_curve(Fit().mu(y.mean() - x.mean()))"
    },
    "submodule": {
        "pkg/__init__.py": "",
        "pkg/fit.py": "def mu(shift): return min(shift, CAP)",
        "custom.py": "import pkg.fit\n"
        "def fit(x, y): return rp.binormal_curve(pkg.fit.mu(y.mean() - x.mean()))",
    },
    "lazy import": {
        "lazy_module.py": "def mu(shift): return min(shift, CAP)",
        "custom.py": "def fit(x, y):\n  import lazy_module\n"
        "  return rp.binormal_curve(lazy_module.mu(y.mean() - x.mean()))",
    },
}
SWEEP_SCRIPT = """from rocpaper.study import simulate
models = [(1, 1), "outliers"]
rows = simulate(models, [12], ["normal", "custom:fit"], replicates=60, store="cells", n_jobs=1)
print(rows.query("mu == 1")["levy"].sum())"""


@pytest.mark.parametrize("files", PROJECTS.values(), ids=PROJECTS)
def test_cache_is_reused_across_processes_until_code_changes(tmp_path, files):
    def run_sweep(cap):
        for name, source in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text("import rocpaper as rp\n" + source.replace("CAP", cap))
        total = subprocess.check_output([sys.executable, "-Bc", SWEEP_SCRIPT], cwd=tmp_path)
        return float(total), {path: path.stat().st_mtime_ns for path in tmp_path.glob("cells/*")}

    first = run_sweep("9")
    assert run_sweep("9") == first and len(first[1]) == 4
    assert run_sweep("1.7")[0] < first[0]


def test_interrupted_sweep_resumes_and_computes_only_missing_replicates(tmp_path, monkeypatch):
    compute_frames = runner._compute_frames
    computed = []

    def spy(cell, methods, batch):
        sizes = {name: len(replicates) for name, replicates in batch.items()}
        if set(sizes.values()) == {1}:  # the replicate that enters the cache key
            return compute_frames(cell, methods, batch)
        computed.append((cell.labels["n_negative"], sizes))
        if len(computed) == 2:
            raise KeyboardInterrupt
        return compute_frames(cell, methods, batch)

    extended_design = SMALL_DESIGN | {
        "sample_sizes": [12, 20],
        "methods": ["normal", "empirical"],
        "replicates": 8,
    }
    expected = simulate(**extended_design)
    monkeypatch.setattr(runner, "_compute_frames", spy)
    with pytest.raises(KeyboardInterrupt):
        simulate(**SMALL_DESIGN | {"sample_sizes": [12, 20]}, store=tmp_path)
    pd.testing.assert_frame_equal(
        simulate(**extended_design, store=tmp_path), expected, check_exact=True
    )
    assert computed[2:] == [
        (12, {"normal": 3, "empirical": 8}),
        (20, {"normal": 8, "empirical": 8}),
    ]


def test_cache_is_invalidated_when_global_constant_changes(tmp_path):
    namespace = {"rp": rp}
    exec("def cap(mu): return min(mu, CAP)", namespace)
    exec("def custom(x, y): return rp.binormal_curve(cap(y.mean() - x.mean()))", namespace)
    design = SMALL_DESIGN | {"methods": [namespace["custom"]], "replicates": 30}
    for namespace["CAP"] in (9, 1.4):
        pd.testing.assert_frame_equal(simulate(**design, store=tmp_path), simulate(**design))


def test_cache_is_invalidated_when_scenario_changes_under_same_name(tmp_path):
    for shift in (1, 2):
        design = SMALL_DESIGN | {"models": [Scenario("custom", stats.norm(), stats.norm(shift))]}
        pd.testing.assert_frame_equal(simulate(**design, store=tmp_path), simulate(**design))


@pytest.mark.parametrize(
    "corrupt", [lambda data: b"", lambda data: data[:-9], lambda data: data[:40] + data[41:]]
)
def test_corrupt_cache_file_is_recomputed(tmp_path, corrupt):
    expected = simulate(**SMALL_DESIGN, store=tmp_path)
    (path,) = tmp_path.iterdir()
    path.write_bytes(corrupt(path.read_bytes()))
    pd.testing.assert_frame_equal(simulate(**SMALL_DESIGN, store=tmp_path), expected)


@pytest.mark.skipif(os.name == "nt", reason="requires SIGKILL")
def test_workers_exit_when_parent_is_killed(tmp_path):
    code = "from rocpaper.study import simulate\n"
    code += "simulate([(1, 1)], [9], ['normal'], replicates=250, n_jobs=2)\n"
    code += "print(flush=True); input()"
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=Path(tmp_path))
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as parent:
        parent.stdout.readline()
        workers = psutil.Process(parent.pid).children()
        parent.kill()

    def is_alive(process):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    for _ in range(100):
        if not any(map(is_alive, workers)):
            break
        time.sleep(0.2)
    assert len(workers) >= 2 and not any(map(is_alive, workers))
