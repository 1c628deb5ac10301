"""Run estimators on simulated samples, and store the error of each fit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rocpaper._arrays import Array, Floats, join_columns
from rocpaper._docstrings import document
from rocpaper._files import write_atomically
from rocpaper.curve import CurveBatch, RocCurve, build_curve, build_paper_grid
from rocpaper.distances import compute_max_distance, integrated_squared_error, levy_distance
from rocpaper.errors import EstimationError, InputError, check_count
from rocpaper.estimators import PAPER_METHODS, Estimator
from rocpaper.study.design import parse_methods, parse_models, parse_sizes
from rocpaper.study.parquet import encode_parquet, read_parquet
from rocpaper.study.runner import Cell, Method, run_experiment
from rocpaper.study.scenarios import Scenario

FORMAT_VERSION = 1
MAX_RESULT_ROWS = 2 * 10**7
MAX_BLOCK_SIZE = 100
MAX_BLOCK_SCORES = 50_000
MEASURES = ("grid_error", "levy", "squared_error", "repaired", "n_atoms")
GRID = build_paper_grid()


@dataclass(frozen=True)
class Trials:
    """A block of samples, with one in each row, and the curve that is their estimand."""

    negatives: Array
    positives: Array
    truth: RocCurve
    true_auc: float


@document("Comparison of ROC curve estimators")
def simulate(
    models: Any,
    sample_sizes: Any,
    methods: Any = PAPER_METHODS,
    *,
    replicates: int = 1000,
    seed: int = 2009,
    store: str | Path | None = None,
    n_jobs: int = -1,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Simulate every model at every sample size, with the same samples for all methods.

    Parameters
    ----------
    methods : list or dict
        Names of estimators, or functions from (negatives, positives) to a `RocCurve`.

    Returns
    -------
    DataFrame
        One row for each replicate and method. A failed fit has a `failure` and no error.

    Examples
    --------
    >>> len(simulate([(1, 1)], [10], ["normal", "empirical"], replicates=20, n_jobs=1))
    40
    """
    measures = {name: partial(measure_errors, fit) for name, fit in parse_methods(methods).items()}
    return run_study(models, sample_sizes, measures, replicates, seed, store, n_jobs, scheduler)


def run_study(
    models: Any,
    sample_sizes: Any,
    measures: Mapping[str, Method],
    replicates: int,
    seed: int,
    *execution: Any,
) -> pd.DataFrame:
    """Each measure is a function of `Trials`. `execution` is the store, n_jobs and scheduler."""
    scenarios = parse_models(models)
    sizes = parse_sizes(sample_sizes)
    check_count("replicates", replicates, minimum=1)
    check_count("seed", seed, maximum=2**63 - 1)
    if replicates * len(scenarios) * len(sizes) * len(measures) > MAX_RESULT_ROWS:
        raise InputError(f"This sweep would exceed {MAX_RESULT_ROWS:,} rows. Split it by model.")
    cells = [build_cell(scenario, size, int(seed)) for scenario in scenarios for size in sizes]
    results = run_experiment(cells, measures, replicates, *execution)
    return results.astype({"failure": "string"}).assign(format_version=FORMAT_VERSION)


def build_cell(scenario: Scenario, size: tuple[int, int], seed: int) -> Cell:
    labels = {"scenario": scenario.name, "mu": scenario.mu, "sigma": scenario.sigma}
    labels |= {"n_negative": size[0], "n_positive": size[1], "seed": seed}
    truth = scenario.truth  # computed once, and not in each worker
    true_auc = truth.auc

    def draw_trials(replicates: range) -> Trials:
        return Trials(*scenario.sample_block(size, seed, replicates), truth, true_auc)

    return Cell(labels, draw_trials, min(MAX_BLOCK_SIZE, MAX_BLOCK_SCORES // sum(size) + 1))


def apply_method(method: Any, trials: Trials, failures: Array, *arguments: Any) -> Iterator[Any]:
    """Yield row indices with the method's result on them, and record the `failures` of the rest."""
    rows = np.arange(len(trials.negatives))
    is_batched = getattr(getattr(method, "func", method), "accepts_batch", False)
    groups: list[Any] = [rows] if is_batched else rows.tolist()[::-1]
    while groups:
        group = groups.pop()
        try:
            # A method that modifies its input must not affect the next one.
            classes = trials.negatives[group].copy(), trials.positives[group].copy()
            yield group, method(*classes, *arguments)
        except EstimationError as error:
            if is_batched and error.failed is not None and not error.failed.all():
                groups.append(group[~error.failed])
                group = group[error.failed]
            failures[group] = error.reason


def fit_curves(
    estimator: Estimator, trials: Trials, failures: Array, grid: Floats
) -> tuple[CurveBatch, Floats, Floats]:
    """Return the curves as a batch, their TPR on `grid`, and the measures from their details."""
    fits = list(apply_method(estimator, trials, failures))
    for _, curves in fits:
        if not isinstance(curves, RocCurve):
            raise InputError(f"An estimator must return a RocCurve; got {type(curves).__name__}.")
    # A shorter curve repeats its last vertex. A failed fit has NaN on the grid.
    vertices = np.ones((2, failures.size, max((x.fpr.shape[-1] for _, x in fits), default=2)))
    heights = np.full((failures.size, grid.size), np.nan)
    details = np.full((2, failures.size), np.nan)
    for rows, curves in fits:
        vertices[0, rows, : curves.fpr.shape[-1]] = curves.fpr
        vertices[1, rows, : curves.fpr.shape[-1]] = curves.tpr
        heights[rows] = curves(grid)
        details[0, rows] = curves.details.get("repaired", np.nan)
        details[1, rows] = len(curves.atoms) if "atoms" in curves.details else np.nan
    return CurveBatch(*vertices), heights, details


def measure_errors(estimator: Estimator, trials: Trials) -> dict[str, Array]:
    failures = np.full(len(trials.negatives), None)
    curves, heights, details = fit_curves(estimator, trials, failures, GRID)
    # The comparison study approximates the Levy distance on its grid.
    true_vertices = RocCurve(np.append(0, GRID), np.append(0, trials.truth(GRID)))
    polylines = build_curve(true_vertices.fpr, join_columns(0.0, heights))
    errors = [compute_max_distance(true_vertices, polylines), levy_distance(curves, trials.truth)]
    errors.append(integrated_squared_error(curves, trials.truth))
    values = [*np.where(pd.isna(failures), errors, np.nan), *details]
    return dict(zip(MEASURES, values, strict=True)) | {"failure": failures}


@document("sweeps.md#Saved results")
def save_results(results: pd.DataFrame, path: str | Path) -> None:
    """Write simulation results to a Parquet file, with their format version.

    Returns
    -------
    None
        Earlier results at `path` are replaced atomically. Any other file there is an error.

    Examples
    --------
    >>> save_results(results, "build/mine.parquet")  # doctest: +SKIP
    """
    path = Path(path).expanduser()
    try:
        if path.exists():
            load_results(path)
    except InputError as error:
        raise InputError(f"Move the existing file, or choose another path. {error}") from None
    write_atomically(path, encode_parquet(results.assign(format_version=FORMAT_VERSION)))


@document("sweeps.md#Saved results")
def load_results(path: str | Path) -> pd.DataFrame:
    """Read simulation results that this or an earlier release saved.

    Returns
    -------
    DataFrame
        The output of `simulate`.

    Examples
    --------
    >>> load_results("build/simulation.parquet")  # doctest: +SKIP
    """
    results = read_parquet(Path(path).expanduser())
    if not {"format_version", "method"} <= set(results):
        raise InputError(f"{path} does not hold rocpaper results: no format_version or method.")
    if (results["format_version"] > FORMAT_VERSION).any():
        raise InputError(f"{path} was saved by a later rocpaper. Upgrade to open it.")
    return results
