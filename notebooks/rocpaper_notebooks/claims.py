"""Express a claim as ranges for simulated quantities, and count the cells that support it."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import beta

from rocpaper.study import Scenario
from rocpaper.study.summaries import CELL, error_ratio, summarise

CRITICAL_VALUE = 1.96
BELOW_ONE = (0.0, 1.0)
ABOVE_ONE = (1.0, np.inf)


@dataclass(frozen=True)
class Check:
    """One testable part of a claim: in each row of `evidence`, the value lies in `allowed`."""

    statement: str
    evidence: pd.DataFrame  # "value", and its 95% Monte Carlo limits "low" and "high"
    allowed: tuple[float, float]

    def count_cells(self) -> dict[str, object]:
        low, high, values = (self.evidence[name] for name in ("low", "high", "value"))
        n_inside = int(((low >= self.allowed[0]) & (high <= self.allowed[1])).sum())
        n_outside = int(((high < self.allowed[0]) | (low > self.allowed[1])).sum())
        return {
            "statement": self.statement,
            "for": n_inside,
            "against": n_outside,
            "undecided": len(values) - n_inside - n_outside,
            "lowest value": values.min(),
            "highest value": values.max(),
        }


def check_ratios(
    results: pd.DataFrame,
    statement: str,
    methods: Iterable[str],
    others: Iterable[str],
    allowed: tuple[float, float],
    of: str = "mean",
    where: str = "",
) -> Check:
    """Check the paired ratio of each of `methods` to each of `others`, in the selected cells."""
    results = results.query(where) if where else results
    ratios = pd.concat([error_ratio(results, *pair, of=of) for pair in product(methods, others)])
    ratios = ratios[ratios["pairs"] > 2].astype({"ratio": float, "ratio_se": float})
    return Check(statement, _add_limits(ratios, ratios["ratio"], ratios["ratio_se"]), allowed)


def check_failure_rate(
    statement: str, results: pd.DataFrame, method: str, allowed: tuple[float, float]
) -> Check:
    """Check a method's failure rate in every cell, by its Clopper-Pearson interval."""
    return Check(statement, _estimate_failure_rates(results, method), allowed)


def check_failure_trend(statement: str, results: pd.DataFrame, method: str, along: str) -> Check:
    """Check that the failure rate does not increase as "mu" falls or "n_negative" grows."""
    models = results[[*CELL, "mu", "sigma"]].drop_duplicates()
    rates = _estimate_failure_rates(results, method).merge(models)
    fixed = ["sigma", "mu"] if along == "n_negative" else ["sigma", "n_negative", "n_positive"]
    rates = rates.sort_values(along, ascending=along != "mu").astype({"value": float})
    rates["variance"] = rates["value"] * (1 - rates["value"]) / rates["replicates"].astype(float)
    previous = rates.groupby(fixed)[["value", "variance"]].shift()
    standard_error = np.sqrt(rates["variance"] + previous["variance"])
    changes = _add_limits(rates, rates["value"] - previous["value"], standard_error)
    return Check(statement, changes[standard_error > 0], (-1.0, 0.0))


def summarise_claims(claims: dict[str, list[Check]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the verdict on each claim, and the counts of cells for each of its statements."""
    verdicts = []
    tables = []
    for number, (claim, checks) in enumerate(claims.items(), 1):
        counts = pd.DataFrame({"claim": number} | check.count_cells() for check in checks)
        tables.append(counts.assign(allowed=["{:g} to {:g}".format(*x.allowed) for x in checks]))
        verdict = "holds" if counts["for"].any() else "undecided"
        if counts["against"].any():
            holds = (counts["for"] > 0) & (counts["against"] == 0)
            verdict = "holds in part" if holds.any() else "does not hold"
        extremes = dict.fromkeys(
            f"{x:.2f}" for x in counts.iloc[0][["lowest value", "highest value"]]
        )
        finding = f"{checks[0].statement} is {' to '.join(extremes).replace('nan', 'not known')}."
        verdicts.append(
            {"the paper says": f"{number}. {claim}", "we find": finding, "verdict": verdict}
        )
    return pd.DataFrame(verdicts), pd.concat(tables, ignore_index=True)


def count_overlaps(fits: pd.DataFrame) -> pd.DataFrame:
    """Count one cell's failures by the number of positives below the highest negative, up to 6."""
    cell = fits.iloc[0]
    size = int(cell["n_negative"]), int(cell["n_positive"])
    scenario = Scenario.binormal(cell["mu"], cell["sigma"])
    negatives, positives = scenario.sample_block(size, cell["seed"], fits["replicate"])
    overlaps = (positives < negatives.max(axis=1, keepdims=True)).sum(axis=1).clip(max=6)
    counts = pd.crosstab(overlaps, fits["failure"].notna().to_numpy())
    return counts.reindex(index=range(7), columns=[False, True], fill_value=0)


def _add_limits(table: pd.DataFrame, value: pd.Series, standard_error: pd.Series) -> pd.DataFrame:
    half_width = CRITICAL_VALUE * standard_error
    return table.assign(value=value, low=value - half_width, high=value + half_width)


def _estimate_failure_rates(results: pd.DataFrame, method: str) -> pd.DataFrame:
    summary = summarise(results[results["method"] == method])
    failures = summary["failures"].to_numpy(float)
    total = summary["replicates"].to_numpy(float)
    return summary.assign(
        value=failures / total,
        low=np.nan_to_num(beta.ppf(0.025, failures, total - failures + 1), nan=0),
        high=np.nan_to_num(beta.ppf(0.975, failures + 1, total - failures), nan=1),
    )
