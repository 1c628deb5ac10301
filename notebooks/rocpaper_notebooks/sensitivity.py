"""Halve and double each constant of our two curve estimators, on the same samples."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import pandas as pd

import rocpaper as rp
from rocpaper.estimators.adaptive import CORRECTION, PRIOR, estimate_adaptive
from rocpaper.estimators.ensemble import CONSTANTS, estimate_ensemble
from rocpaper.study import Scenario
from rocpaper.study.runner import Cell, run_experiment

# The dictionary is rebuilt for each variant of the prior, so it has a quarter of its usual size.
SMALL_PRIOR = replace(PRIOR, size=PRIOR.size // 4)
GROUPS: dict[str, Any] = {"prior": SMALL_PRIOR, "correction": CORRECTION, "constants": CONSTANTS}
FACTORS = {"halved": 0.5, "doubled": 2}


def vary_constants(
    scenarios: list[Scenario], size: int, replicates: int, seed: int, **execution: Any
) -> pd.DataFrame:
    """Return the change in the mean Levy distance in per cent, with its standard error."""
    trials = [
        (scenario.name, scenario.truth, scenario.sample((size, size), seed, replicate))
        for scenario in scenarios
        for replicate in range(replicates)
    ]
    cells = [Cell({"group": group}, lambda _, group=group: group) for group in GROUPS]  # type: ignore[misc]
    rows = run_experiment(cells, {"changes": partial(_vary_group, trials)}, 1, **execution)
    return rows.drop(columns=["group", "replicate", "method"])


def _vary_group(trials: list[Any], group: str) -> list[dict[str, Any]]:
    estimator: Any = estimate_ensemble if group == "constants" else estimate_adaptive

    def compute_errors(**changes: Any) -> pd.Series:
        fit = partial(estimator, **{group: replace(GROUPS[group], **changes)})
        errors = [rp.levy_distance(fit(*sample), truth) for _, truth, sample in trials]
        return pd.Series(errors).groupby([name for name, _, _ in trials]).mean()

    baseline = compute_errors()
    rows = []
    for name, value in asdict(GROUPS[group]).items():
        row = {"estimator": estimator.__name__.removeprefix("estimate_"), "constant": name}
        row["value"] = f"{value:g}"
        for title, factor in FACTORS.items():
            errors = compute_errors(**{name: type(value)(value * factor)})
            change = 100 * (errors - baseline) / baseline.mean()
            row |= {title: change.mean(), f"{title}_se": change.sem()}
        rows.append(row)
    return rows
