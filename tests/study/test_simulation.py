import os
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from distributed import LocalCluster
from scipy import stats

from rocpaper.estimators.empirical import estimate_empirical
from rocpaper.study import Scenario, load_results, save_results, simulate, summarise
from rocpaper.study.catalogue import SCENARIOS

SMALL_DESIGN = dict(models=[(1, 1)], sample_sizes=[12], methods=["normal"], replicates=5, n_jobs=1)


def test_mean_errors_match_independent_implementation():
    # At mu = 2 and n = 15, where WRE failed in 46% of the reference's samples.
    expected = [0.0674, 0.1330, 0.1277, 0.1084, 0.0705, 0.0863, 0.094, 0.094]
    summary = summarise(simulate([(2, 1)], [15], replicates=300, n_jobs=1))
    assert ((summary["mean"] - expected).abs() < 3.5 * summary["mean_se"]).all()
    assert summary["failures"].sum() == summary["failures"][5] == pytest.approx(0.46 * 300, abs=30)


def test_rows_do_not_depend_on_sweep_size_or_worker_count():
    results = simulate([(2, 1), (1, 1)], [9, 12], ["empirical", "normal"], replicates=130, n_jobs=2)
    subset = results.query("mu == 1 and n_positive == 12 and method == 'normal' and replicate < 5")
    pd.testing.assert_frame_equal(
        subset.reset_index(drop=True), simulate(**SMALL_DESIGN), check_exact=True
    )


def test_dask_cluster_matches_local_run():
    design = [["outliers", (1, 2)], ["20+10"], ["adaptive", "sparse_functional"]]
    with LocalCluster(n_workers=2, threads_per_worker=2, dashboard_address=None) as cluster:
        remote = simulate(*design, replicates=6, scheduler=cluster.scheduler_address)
    pd.testing.assert_frame_equal(
        remote, simulate(*design, replicates=6, n_jobs=1), check_exact=True
    )


def test_numpy_and_python_integers_seed_same_sample():
    scenario = Scenario.binormal(1)
    integer = np.int64
    sample = scenario.sample((integer(3), integer(2)), integer(0), integer(0))
    np.testing.assert_array_equal(sample[0], scenario.sample((3, 2), 0, 0)[0])


def test_samples_match_first_release():
    stored = load_results(Path(__file__).with_name("format_1.parquet")).query("method == 'normal'")
    first = stored.iloc[0]
    model = (first["mu"], first["sigma"])
    size = (first["n_negative"], first["n_positive"])
    results = simulate([model], [size], ["normal"], replicates=6, seed=first["seed"], n_jobs=1)
    np.testing.assert_allclose(results["levy"], stored["levy"][:6])


def test_scenario_accepts_unfrozen_distributions():
    discrete = stats.rv_discrete(values=([1, 2], [0.5, 0.5]))
    assert set(Scenario("", discrete, stats.norm).sample((50, 3), 1, 0)[0]) == {1, 2}


def test_estimator_that_mutates_input_does_not_affect_others():
    def estimate_and_mutate(negatives, positives):
        curve = estimate_empirical(negatives, positives)
        negatives += 1
        return curve

    results = simulate(**SMALL_DESIGN | {"methods": [estimate_and_mutate, "empirical"]})
    np.testing.assert_array_equal(*results["levy"].to_numpy().reshape(2, -1))


def test_string_arguments_match_list_arguments():
    string_design = SMALL_DESIGN | {
        "models": "[[1, 1]]",
        "sample_sizes": "12+12",
        "methods": "normal",
    }
    pd.testing.assert_frame_equal(simulate(**string_design), simulate(**SMALL_DESIGN))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"methods": ["norml"]}, "Did you mean 'normal'"),
        ({"models": [(1, 0)]}, "sigma > 0"),
        ({"sample_sizes": [2.5]}, "must be an integer"),
        ({"replicates": 10**8}, "rows"),
        ({"methods": [lambda x, y: 0.5]}, "must return a RocCurve"),
    ],
)
def test_invalid_design_is_rejected(overrides, message):
    with pytest.raises(ValueError, match=message):
        simulate(**SMALL_DESIGN | overrides)


def test_true_curve_matches_closed_form_for_exponential_classes():
    t = np.linspace(0.01, 1, 50)
    true_curve = Scenario("", stats.expon(), stats.expon(scale=3)).truth
    np.testing.assert_allclose(true_curve(t), t ** (1 / 3), atol=2e-5)


@pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)
def test_scenario_samples_are_unchanged_by_pickling(scenario):
    copy = pickle.loads(pickle.dumps(scenario))
    np.testing.assert_array_equal(copy.sample((9, 9), 1, 0), scenario.sample((9, 9), 1, 0))


def test_format_1_results_load_completely():
    stored = load_results(Path(__file__).with_name("format_1.parquet"))
    assert list(stored) == list(simulate(**SMALL_DESIGN))
    assert summarise(stored)["replicates"].tolist() == [6] * 8
    assert stored["failure"].notna().equals(stored["levy"].isna())


def test_saved_results_round_trip_and_later_format_is_rejected(tmp_path):
    path = tmp_path / "results.parquet"
    results = simulate(**SMALL_DESIGN)
    save_results(results, path)
    pd.testing.assert_frame_equal(load_results(path), results)
    results.assign(format_version=99).to_parquet(path)
    with pytest.raises(ValueError, match="later rocpaper"):
        load_results(path)


def test_flipped_bit_never_loads_as_other_values(tmp_path):
    path = tmp_path / "results.parquet"
    results = simulate(**SMALL_DESIGN)
    results.attrs = {"seed": "2009", "changed": []}
    save_results(results, path)
    content = path.read_bytes()
    for index in range(len(content)):
        corrupt = bytearray(content)
        corrupt[index] ^= 1 << index % 8
        path.write_bytes(corrupt)
        try:
            loaded = load_results(path)
        except ValueError as error:
            assert "corrupt" in str(error)
        else:  # the bit is in the digest's own label
            pd.testing.assert_frame_equal(loaded, results, check_exact=True)
            assert loaded.attrs == results.attrs


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda path: pd.read_parquet(path).head(2).to_parquet(path),
        lambda path: pq.write_table(pq.read_table(path).slice(0, 2), path),
    ],
)
def test_results_rewritten_by_other_software_load(tmp_path, rewrite):
    save_results(simulate(**SMALL_DESIGN), path := tmp_path / "results.parquet")
    rewrite(path)
    assert len(load_results(path)) == 2


def test_save_results_replaces_only_earlier_results(tmp_path):
    results = simulate(**SMALL_DESIGN)
    path = tmp_path / "results.parquet"
    for content in (b"notes", pd.DataFrame({"format_version": [1]}).to_parquet()):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="Move the existing file"):
            save_results(results, path)
        assert path.read_bytes() == content
    path.write_bytes(Path(__file__).with_name("format_1.parquet").read_bytes())
    save_results(results, path)
    assert len(load_results(path)) == len(results)


USER_MODULE = """import os, threading
import rocpaper as rp
LOCK = threading.Lock()
def fit(x, y): return rp.binormal_curve(y.mean() - x.mean())
def report_process(x, y): raise rp.EstimationError(str(os.getpid()))
def fit_with_lock(x, y):
    with LOCK: return fit(x, y)
def fit_with_import(x, y):
    import client_only
    return client_only.fit(x, y)
"""


def test_single_thread_cluster_runs_module_that_only_the_client_can_import(tmp_path, monkeypatch):
    (tmp_path / "client_only.py").write_text(USER_MODULE)
    with LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address=None) as cluster:
        monkeypatch.syspath_prepend(tmp_path)  # after the worker has copied sys.path

        def run_method(name, scheduler=cluster.scheduler_address):
            design = SMALL_DESIGN | {"methods": [f"client_only:{name}"]}
            return simulate(**design, scheduler=scheduler)

        pd.testing.assert_frame_equal(run_method("fit"), run_method("fit", None), check_exact=True)
        assert int(run_method("report_process")["failure"][0]) != os.getpid()
        for name in ("fit_with_lock", "fit_with_import"):
            with pytest.raises(ValueError, match="No module named 'client_only'"):
                run_method(name)
    del sys.modules["client_only"]
