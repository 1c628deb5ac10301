"""The joint ranking of two classes, from which every rank statistic is computed."""

from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np

from rocpaper._arrays import (
    THREAD_COUNT,
    Array,
    Floats,
    find_run_starts,
    flatten_indices,
    map_threads,
    search_rows,
    sum_prefixes,
    sum_products,
    take_rows,
    to_builtin,
)

# Sorted positives are searched in blocks, each among the few negatives that it spans.
BLOCK_SIZE = 8192


@dataclass
class Ranking:
    """Both classes in sorted order. In every pair, the negatives' entry comes first.

    Each array may have a leading batch axis, with one sample in each row.
    """

    negatives: Array
    positives: Array
    n_below: Array  # for each positive, the number of negatives that are less
    n_at_most: Array  # and that are less or equal: the same object if there is no tie
    orders: tuple[Array, Array] | None = None  # the index of each sorted score within its class
    weights: tuple[Floats, Floats] | None = None

    @property
    def classes(self) -> tuple[Array, Array]:
        return self.negatives, self.positives

    @property
    def sizes(self) -> tuple[Any, Any]:
        """The number of observations, or the total weight, of each class."""
        if self.weights is None:
            return self.negatives.shape[-1], self.positives.shape[-1]
        return self.weights[0].sum(axis=-1), self.weights[1].sum(axis=-1)

    @property
    def _bounds(self) -> list[Array]:
        return [self.n_below] if self.n_at_most is self.n_below else [self.n_below, self.n_at_most]

    @property
    def auc(self) -> Any:
        """The proportion of concordant pairs, with a tie counted as one half."""
        bounds = self._bounds
        if self.weights is None:
            concordant = sum([to_builtin(np.add.reduce(x, -1, np.int64)) for x in bounds])
            return concordant / (len(bounds) * self.negatives.shape[-1] * self.positives.shape[-1])
        cumulative = sum_prefixes(self.weights[0])
        total = sum(sum_products(take_rows(cumulative, x), self.weights[1]) for x in bounds)
        auc = np.minimum(
            total / (len(bounds) * cumulative[..., -1] * self.weights[1].sum(axis=-1)), 1.0
        )
        return to_builtin(auc)

    def compute_positive_placements(self) -> Floats:
        """Return the proportion of negatives below each sorted positive."""
        if self.weights is None:
            return (self.n_below + self.n_at_most) / (2 * self.sizes[0])
        cumulative = sum_prefixes(self.weights[0])
        total = take_rows(cumulative, self.n_below) + take_rows(cumulative, self.n_at_most)
        return total / (2 * cumulative[..., -1:])

    def compute_negative_placements(self) -> Floats:
        """Return the proportion of positives above each sorted negative."""
        weights = None if self.weights is None else self.weights[1].ravel()
        length = self.negatives.shape[-1] + 1
        size = self.negatives.size // (length - 1) * length
        bounds = [flatten_indices(counts, length).ravel() for counts in self._bounds]
        counts = reduce(iadd, (np.bincount(indices, weights, size) for indices in bounds))
        cumulative = counts.reshape(*self.negatives.shape[:-1], length).cumsum(axis=-1)
        return (cumulative[..., -1:] - cumulative[..., :-1]) / cumulative[..., -1:]

    def count_above_thresholds(self, dtype: type = np.int64) -> tuple[Array, Array]:
        """Return the false and true positives at each distinct threshold, from none to all.

        The rows of a batch have equal lengths, so there a tied score repeats the previous counts.
        """
        *batch, m = self.negatives.shape
        n = self.positives.shape[-1]
        # The extra last element is the threshold above every score.
        is_positive = np.zeros((*batch, m + n + 1), bool)
        indices = flatten_indices(self.n_below + np.arange(n, dtype=self.n_below.dtype), m + n + 1)
        is_positive.ravel()[indices] = True
        tp: Array = is_positive[..., ::-1].astype(dtype)
        tp.cumsum(axis=-1, out=tp)
        fp: Array = np.arange(m + n + 1, dtype=dtype) - tp
        is_repeat = [scores[..., 1:] == scores[..., :-1] for scores in self.classes]
        is_shared = self.n_below < self.n_at_most
        if not (is_repeat[0].any() or is_repeat[1].any() or is_shared.any()):
            return fp, tp
        # No threshold separates tied scores.
        is_threshold = np.ones(is_positive.size, bool)
        negative_indices = np.flatnonzero(~is_positive).reshape(*batch, m + 1)
        is_threshold[negative_indices[..., 1:-1][is_repeat[0]]] = False
        is_threshold[indices[..., 1:][is_repeat[1]]] = False
        is_threshold[indices[is_shared] + 1] = False
        mask = is_threshold.reshape(is_positive.shape)[..., ::-1]
        if batch:
            return np.maximum.accumulate(fp * mask, 1), np.maximum.accumulate(tp * mask, 1)
        return fp[mask], tp[mask]

    def compute_operating_points(self) -> tuple[Array, Array, Array]:
        """Return each distinct score in decreasing order, with its false and true positives."""
        fp, tp = self.count_above_thresholds()
        lowest_negative = self.negatives[::-1].take(fp[1:] - 1)
        lowest_positive = self.positives[::-1].take(tp[1:] - 1)
        return np.where(tp[1:] > tp[:-1], lowest_positive, lowest_negative), fp[1:], tp[1:]


def rank_classes(negatives: Array, positives: Array) -> Ranking:
    parallel_size = min(negatives.size, positives.size)
    return rank_sorted(*map_threads(np.sort, (negatives, positives), parallel_size))


def rank_sorted(negatives: Array, positives: Array) -> Ranking:
    if positives.ndim > 1 or positives.size <= BLOCK_SIZE:
        return Ranking(negatives, positives, *_search_sorted(negatives, positives))
    # 32-bit counts halve the memory, provided that the sum of two fits.
    dtype = np.int32 if negatives.size + positives.size < 2**30 else np.int64
    n_below = np.empty(positives.size, dtype)
    n_at_most = np.empty(positives.size, dtype)

    def search_blocks(starts: range) -> bool:
        has_ties = False
        for start in starts:
            block = slice(start, start + BLOCK_SIZE)
            first = negatives.searchsorted(positives[block][0])
            last = negatives.searchsorted(positives[block][-1], "right")
            left, right = _search_sorted(negatives[first : last + 1], positives[block])
            n_below[block] = left + first
            n_at_most[block] = right + first
            has_ties |= right is not left
        return has_ties

    starts = range(0, positives.size, BLOCK_SIZE)
    by_thread = [starts[index::THREAD_COUNT] for index in range(THREAD_COUNT)]
    has_ties = any(map_threads(search_blocks, by_thread, positives.size))
    return Ranking(negatives, positives, n_below, n_at_most if has_ties else n_below)


def _search_sorted(ordered: Array, keys: Array) -> tuple[Array, Array]:
    """Return the left and right insertion indices of the sorted `keys` in `ordered`."""
    if keys.ndim == 1 and keys.size > 2 and keys[keys.size // 2] == keys[keys.size // 2 + 1]:
        # A tie at the median suggests many ties, so search each distinct key once.
        lengths = keys.searchsorted(keys[find_run_starts(keys)], "right")
        distinct = keys.take(lengths - 1)
        lengths[1:] -= lengths[:-1].copy()
        left = ordered.searchsorted(distinct).repeat(lengths)
        return left, ordered.searchsorted(distinct, "right").repeat(lengths)
    left = search_rows(ordered, keys)
    has_ties = ordered.size and np.count_nonzero(take_rows(ordered, left) == keys)
    return left, search_rows(ordered, keys, "right") if has_ties else left
