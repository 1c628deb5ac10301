"""The stratified bootstrap. The ranks are fixed, and only the count at each rank is resampled."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rocpaper._arrays import Array, Floats, find_run_starts, map_threads
from rocpaper._ranking import Ranking
from rocpaper._validation import BinarySample
from rocpaper.errors import check_count

BATCH_SIZE = 500_000  # counts per batch, enough to make contention between threads negligible
STREAM_COUNT = 4  # fixed, so that the result does not depend on the number of cores
POISSON_SHORTFALL = 2.5  # in standard deviations below the sample size
TABLE_SIZE = 4096  # slots in the lookup table of each Poisson quantile function
MIN_MULTINOMIAL_GROUP_SIZE = 100  # from this mean group size, NumPy's sampler is faster


class MultinomialSampler:
    """Resample the group `counts` of one class exactly, without visiting each observation.

    Independent Poisson counts are multinomial given their total. They are drawn with an expected
    total just below the sample size, and single observations make up the difference.
    """

    def __init__(self, counts: Array) -> None:
        self.counts = counts
        self.size = int(counts.sum())
        if self.size >= MIN_MULTINOMIAL_GROUP_SIZE * counts.size:
            return
        self.groups = np.arange(counts.size).repeat(counts)
        sizes, size_indices = np.unique(counts, return_inverse=True)
        self.first_slots = size_indices * TABLE_SIZE
        rate = max(1 - POISSON_SHORTFALL / self.size**0.5, 1e-9)
        # The k-th distribution function is offset by k, so that one search inverts them all.
        cdfs = [k + _compute_poisson_cdf(size * rate) for k, size in enumerate(sizes.tolist())]
        self.steps = np.concatenate(cdfs)
        self.first_steps = np.cumsum([0, *map(len, cdfs)])
        n_slots = sizes.size * TABLE_SIZE
        n_steps = np.bincount((self.steps * TABLE_SIZE).astype(np.intp), None, n_slots)[:n_slots]
        quantiles = (n_steps.cumsum() - self.first_steps[:-1].repeat(TABLE_SIZE)).astype(np.int32)
        self.table = np.where(n_steps > 0, np.int32(-1), quantiles)  # -1 requires a search

    def draw(self, n_resamples: int, rng: np.random.Generator) -> Array:
        n_groups = self.counts.size
        if self.size >= MIN_MULTINOMIAL_GROUP_SIZE * n_groups:
            return rng.multinomial(self.size, self.counts / self.size, n_resamples)
        counts = self._draw_poisson(n_resamples, rng)
        shortfall = self.size - counts.sum(axis=1, dtype=np.int32)
        counts[shortfall < 0] = 0
        shortfall[shortfall < 0] = self.size
        indices = self.groups.take(rng.integers(self.size, size=shortfall.sum()))
        indices += np.arange(0, n_resamples * n_groups, n_groups).repeat(shortfall)
        np.add.at(counts.ravel(), indices, np.int32(1))
        return counts

    def _draw_poisson(self, n_resamples: int, rng: np.random.Generator) -> Array:
        size = n_resamples * self.counts.size
        bits = rng.bit_generator.random_raw(size // 4 + 1).view(np.uint16)[:size]
        bits &= TABLE_SIZE - 1
        slots = bits.reshape(n_resamples, -1) + self.first_slots
        counts = self.table.take(slots, mode="wrap")
        unresolved = np.flatnonzero(counts < 0)
        slots = slots.take(unresolved)
        steps = self.steps.searchsorted((slots + rng.random(unresolved.size)) / TABLE_SIZE)
        counts.put(unresolved, steps - self.first_steps[slots // TABLE_SIZE])
        return counts


def _compute_poisson_cdf(mean: float) -> Floats:
    outcomes = np.arange(1, int(mean + 9 * mean**0.5 + 12))
    log_pmf = np.append(0, np.log(mean / outcomes).cumsum())
    cdf = np.exp(log_pmf - log_pmf.max()).cumsum()
    return cdf[:-1] / cdf[-1] * (1 - 1e-12)


def resample_counts(statistic: Callable, counts: list[Array], n_resamples: int, rng: Any) -> Floats:
    """Evaluate `statistic` on each stratum's resampled counts, with one resample in each row."""
    check_count("n_resamples", n_resamples, minimum=1, maximum=10**6)
    samplers = list(map(MultinomialSampler, counts))
    n_groups = sum(stratum.size for stratum in counts)
    batch = max(BATCH_SIZE // n_groups, 1)
    seeds = np.random.default_rng(rng).integers(2**63, size=STREAM_COUNT)

    def run_stream(stream: int) -> list[Floats]:
        generator = np.random.Generator(np.random.SFC64(seeds[stream]))
        total = len(range(stream, n_resamples, STREAM_COUNT))
        sizes = [min(batch, total - start) for start in range(0, total, batch)]
        return [statistic(*(sampler.draw(n, generator) for sampler in samplers)) for n in sizes]

    streams = map_threads(run_stream, range(STREAM_COUNT), n_groups * n_resamples)
    return np.concatenate([values for stream in streams for values in stream])


def bootstrap_auc(ranking: Ranking, n_resamples: int, rng: Any) -> Floats:
    check_count("n_resamples", n_resamples, minimum=2, maximum=10**6)
    # Adjacent scores with equal placement values form one group.
    starts = find_run_starts(ranking.n_below + ranking.n_at_most)
    bounds = (ranking.n_below[starts], ranking.n_at_most[starts])
    edges = np.unique(np.concatenate([[0, ranking.negatives.size], *bounds]))
    first, last = map(edges.searchsorted, bounds)
    weights = ranking.weights or [np.ones(scores.size) for scores in ranking.classes]
    counts = [np.add.reduceat(weights[0], edges[:-1]), np.add.reduceat(weights[1], starts)]
    n_negative, n_positive = ranking.sizes
    tied = np.flatnonzero(first < last)
    skip = int(last[0] == 0)  # only the lowest group of positives can be below every negative

    def compute_aucs(negatives: Array, positives: Array) -> Floats:
        n_at_most = negatives.cumsum(axis=1, dtype=negatives.dtype).take(last[skip:] - 1, axis=1)
        n_tied = _count_pairs(negatives.take(first[tied], axis=1), positives.take(tied, axis=1))
        n_pairs = n_negative * n_positive
        return (2 * _count_pairs(n_at_most, positives[:, skip:]) - n_tied) / (2 * n_pairs)

    return resample_counts(compute_aucs, [x.astype(np.int64) for x in counts], n_resamples, rng)


def _count_pairs(negatives: Array, positives: Array) -> Array:
    return np.einsum("ij,ij->i", negatives, positives, dtype=np.int64)


def stratify_units(sample: BinarySample) -> tuple[Array, Array]:
    """Return each row's unit, and each unit's stratum: negative (0), mixed (1) or positive (2)."""
    units = np.arange(sample.is_positive.size) if sample.clusters is None else sample.clusters
    has_positive = np.bincount(units, sample.is_positive) > 0
    return units, 1 * has_positive + (np.bincount(units, ~sample.is_positive) == 0)
