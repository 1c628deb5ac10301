"""Summaries of simulation results across methods and cells."""

import pandas as pd

from rocpaper.study import error_ratio


def compute_relative_errors(results: pd.DataFrame, reference: str, error: str) -> pd.DataFrame:
    """Return the `error_ratio` of every method to `reference`."""
    methods = [method for method in results["method"].unique() if method != reference]
    tables = [error_ratio(results, method, reference, error) for method in methods]
    return pd.concat(tables, ignore_index=True)


def compute_means(rows: pd.DataFrame, by: list[str], *columns: str) -> pd.DataFrame:
    """Return the mean of each column in each group, with its Monte Carlo error."""
    groups = rows.astype(dict.fromkeys(columns, float)).groupby(by, sort=False)
    tables = [groups[name].agg(**{name: "mean", f"{name}_se": "sem"}) for name in columns]
    return pd.concat(tables, axis=1).reset_index()


def format_sizes(table: pd.DataFrame) -> pd.Series:
    return table["n_negative"].astype(str) + "+" + table["n_positive"].astype(str)
