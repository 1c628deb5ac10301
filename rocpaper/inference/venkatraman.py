"""Permutation tests that two ROC curves are equal (Venkatraman and Begg 1996, Venkatraman 2000)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rocpaper._arrays import (
    Array,
    Floats,
    flatten_indices,
    interpolate_rows,
    map_threads,
    sort_with_order,
)
from rocpaper._docstrings import document
from rocpaper._formatting import format_pvalue
from rocpaper._validation import BinarySample, validate_pair
from rocpaper.errors import InputError, check_choice, check_count
from rocpaper.inference.auc import build_size_fields
from rocpaper.inference.limits import Result

PERMUTATION_BATCH_SIZE = 100_000  # observations times permutations


@dataclass(frozen=True, repr=False)
class CurveComparison(Result):
    """`statistic` sums the absolute differences in the number of errors over all thresholds."""

    statistic: float
    pvalue: float
    n_resamples: int

    def __repr__(self) -> str:
        test = f"E = {self.statistic:.4g}, {format_pvalue(self.pvalue)}"
        test += f" from {self.n_resamples:,} permutations"
        return f"Venkatraman's test of equal curves: {test}\n{self.format_sizes()}"


@document("Venkatraman and Begg 1996", "Venkatraman 2000")
def compare_curves(
    y_true: Any,
    y_score: Any,
    y_score_2: Any,
    *,
    pos_label: Any = None,
    direction: str | Sequence[str] = "higher",
    nan_policy: str = "raise",
    cluster: Any = None,
    y_true_2: Any = None,
    ties: str = "random",
    n_resamples: int = 2000,
    rng: Any = 0,
) -> CurveComparison:
    """Test whether two ROC curves are equal. This detects crossing curves with equal AUCs.

    Parameters
    ----------
    ties : {"random", "first"}, default="random"
        "first" breaks ties by row order, as pROC does, so the result depends on that order.

    Returns
    -------
    CurveComparison
        With `statistic` and `pvalue`.

    Examples
    --------
    >>> compare_curves([0, 0, 1, 1], [1, 2, 3, 4], [1, 3, 2, 4]).statistic
    2.0
    """
    check_choice("ties", ties, ("random", "first"))
    check_count("n_resamples", n_resamples, minimum=1, maximum=10**6)
    if cluster is not None and y_true_2 is not None:
        raise InputError("Venkatraman's unpaired test (y_true_2) does not support cluster.")
    inputs = ((y_true, y_true_2), (y_score, y_score_2), pos_label, direction, nan_policy)
    samples = validate_pair(*inputs, (cluster, None))
    markers = [_RankSampler(scores, ties) for sample in samples for scores in sample.scores]
    permute = _permute_paired if len(samples) == 1 else _permute_unpaired

    def run_batch(job: tuple[int, np.random.Generator]) -> Floats:
        ranks = [marker.draw(*job) for marker in markers]
        return np.array(np.broadcast_arrays(*permute(samples, ranks, *job)), float)

    size = sum(sample.is_positive.size for sample in samples)
    batch = max(PERMUTATION_BATCH_SIZE // size, 1)
    counts = [min(batch, n_resamples - start) for start in range(0, n_resamples, batch)]
    jobs = list(zip(counts, np.random.default_rng(rng).spawn(len(counts)), strict=True))
    observed, permuted = np.concatenate(map_threads(run_batch, jobs, size * n_resamples), axis=1)
    pvalue = (1 + np.count_nonzero(permuted >= observed - 1e-12)) / (1 + n_resamples)
    fields = build_size_fields(*(sample.class_sizes for sample in samples))
    fields["n_dropped"] = sum(sample.n_dropped for sample in samples)
    return CurveComparison(float(observed.mean()), float(pvalue), n_resamples, **fields)


class _RankSampler:
    """A marker's ranks from 0. Each permutation breaks the ties independently."""

    def __init__(self, scores: Array, ties: str) -> None:
        _, dense_ranks, counts = np.unique(scores, return_inverse=True, return_counts=True)
        dtype = np.min_scalar_type(-4 * scores.size - 128)  # as small as the sort keys allow
        self.ordinal_ranks = scores.argsort(kind="stable").argsort()[None].astype(dtype)
        self.tied = np.flatnonzero((counts[dense_ranks] > 1) & (ties == "random"))
        self.dense_ranks = dense_ranks[self.tied]

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        if not self.tied.size:
            return self.ordinal_ranks
        ranks = self.ordinal_ranks.repeat(count, axis=0)
        noise = rng.random((count, ranks.shape[1])).take(self.tied, axis=1)
        _, order = sort_with_order(self.dense_ranks + noise)
        indices = flatten_indices(self.tied.take(order), ranks.shape[1])
        ranks.ravel()[indices] = np.sort(self.ordinal_ranks[0, self.tied])
        return ranks


def _sort_labels(ranks: Array, is_positive: Array, rng: Any = None) -> Array:
    """Return the labels by increasing rank, in each row. `rng` breaks ties."""
    # The sort key's bits are the rank, a random bit and the class.
    keys = 4 * ranks + is_positive
    if rng is not None:
        keys += 2 * rng.integers(2, size=keys.shape, dtype=np.int8)
    keys = keys.astype(np.promote_types(keys.dtype, np.int32))  # narrower types sort more slowly
    keys.sort(axis=1)
    return keys.astype(np.int8) & 1


def _permute_paired(samples: list[BinarySample], ranks: list[Array], count: int, rng: Any) -> tuple:
    """Return the observed and permuted statistics. Each unit swaps its two ranks at random."""
    (sample,) = samples

    def compute_statistic(a: Array, b: Array, rng: Any = None) -> Array:
        first, second = (_sort_labels(x, sample.is_positive, rng) for x in (a, b))
        differences = (first - second).astype(a.dtype).cumsum(axis=1, dtype=a.dtype)
        return 2 * np.abs(differences).sum(axis=1)

    units = np.arange(sample.is_positive.size) if sample.clusters is None else sample.clusters
    a, b = np.broadcast_arrays(*ranks)
    shift = rng.integers(2, size=(count, units.max() + 1), dtype=bool).take(units, axis=1) * (b - a)
    return compute_statistic(a, b), compute_statistic(a + shift, b - shift, rng)


def _permute_unpaired(
    samples: list[BinarySample], ranks: list[Array], count: int, rng: Any
) -> tuple:
    """Return the observed and permuted statistics. Each class is permuted between the samples."""
    labels = [sample.is_positive for sample in samples]
    is_positive = np.concatenate(labels)
    prevalence = float(is_positive.mean())

    def compute_error_curve(fn: Array) -> tuple[Floats, Floats]:
        """Return the mixture's distribution function and the error rate at each rank."""
        tn = np.arange(1, fn.shape[1] + 1) - fn
        fn_mass = prevalence * fn / fn[:, -1:]
        tn_mass = (1 - prevalence) * tn / tn[:, -1:]
        return fn_mass + tn_mass, fn_mass + 1 - prevalence - tn_mass

    def compute_statistic(counts: list[Array]) -> Floats:
        n_rows = max(map(len, counts))
        curves = [compute_error_curve(np.broadcast_to(fn, (n_rows, fn.shape[1]))) for fn in counts]
        start = np.maximum(curves[0][0][:, :1], curves[1][0][:, :1])
        knots = np.sort(np.hstack([curves[0][0], curves[1][0]]), axis=1).clip(start)
        first, second = (interpolate_rows(knots, x, y) for x, y in curves)
        return np.trapezoid(np.abs(first - second), knots, axis=1)

    observed = [x.cumsum(axis=1) for x in map(_sort_labels, ranks, labels, strict=True)]
    # Subjects are exchangeable by their quantile in the mixture that both samples share.
    quantiles = [
        np.take_along_axis(compute_error_curve(fn)[0], indices, axis=1)
        for fn, indices in zip(observed, ranks, strict=True)
    ]
    pooled = np.hstack([np.broadcast_to(x, (count, x.shape[1])) for x in quantiles])
    pooled += rng.random(pooled.shape) * 1e-12
    for mask in (is_positive, ~is_positive):
        pooled[:, mask] = rng.permuted(pooled[:, mask], axis=1)
    groups = zip(np.split(pooled, [labels[0].size], axis=1), labels, strict=True)
    permuted = [y[x.argsort(axis=1)].cumsum(axis=1) for x, y in groups]
    return compute_statistic(observed), compute_statistic(permuted)
