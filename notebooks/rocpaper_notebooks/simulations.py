"""Select the estimators of a chapter's simulation, and load the results of Chapter 1."""

from collections.abc import Iterable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from rocpaper._files import BUNDLE, NOTEBOOKS
from rocpaper.errors import InputError
from rocpaper.estimators import Estimator, get_method, load_estimator
from rocpaper.study import load_results, simulate
from rocpaper.study.design import parse_methods
from rocpaper_notebooks.parameters import read_parameters
from rocpaper_notebooks.records import RESULTS_FILE


def build_variants(method: str, option: str, values: Iterable[Any]) -> dict[str, Estimator]:
    """Return the method at each value of one option, under names such as "WRE, q=3"."""
    estimator = load_estimator(method)
    label = get_method(method).label
    return {f"{label}, {option}={value}": partial(estimator, **{option: value}) for value in values}


def select_available(methods: Any) -> dict[str, Estimator]:
    """Omit SFE and its variants if cvxpy is not installed."""
    unavailable = None if find_spec("cvxpy") else load_estimator("sparse_functional")
    estimators = parse_methods(methods).items()
    return {name: fit for name, fit in estimators if getattr(fit, "func", fit) is not unavailable}


def extend_results(results: pd.DataFrame, methods: Any, **execution: Any) -> pd.DataFrame:
    """Add more methods, on the first tenth of the samples of the binormal models."""
    models = results[["mu", "sigma"]].dropna().drop_duplicates().to_numpy().tolist()
    if not models:
        return results
    sizes = results[["n_negative", "n_positive"]].drop_duplicates().to_numpy().tolist()
    total = results["replicate"].max() + 1
    settings = execution | {
        "replicates": max(total // 10, min(total, 3)),
        "seed": results["seed"][0],
    }
    return pd.concat(
        [results, simulate(models, sizes, select_available(methods), **settings)], ignore_index=True
    )


def load_simulation(namespace: dict[str, Any]) -> pd.DataFrame:
    """Read a notebook's parameters, and load the simulation results in its `output_dir`.

    A parameter of the simulation itself must have the value with which the results were computed.
    """
    parameters = read_parameters(namespace, upstream=NOTEBOOKS / "01_simulation.ipynb")
    directory = namespace["output_dir"]
    path = Path(directory, RESULTS_FILE)
    if not path.exists() and not parameters:
        path = BUNDLE / "build" / RESULTS_FILE
    if not path.exists():
        raise InputError(f"There is no {RESULTS_FILE} in {directory}. Run 01_simulation first.")
    results = load_results(path)
    for name, saved in results.attrs.items():
        if name != "changed" and repr(parameters.get(name)) not in (saved, "None"):
            raise InputError(f"{path} has {name}={saved}. Run 01_simulation with the new value.")
    results.attrs.setdefault("changed", ["the simulation"])
    return results
