"""Covariance of AUCs (DeLong et al. 1988, Obuchowski 1997), and effective sample sizes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rocpaper import _arrays as arrays
from rocpaper._arrays import Array, Floats, add_last_axis, divide, maximum, select, sum_products
from rocpaper._ranking import Ranking
from rocpaper._validation import BinarySample
from rocpaper.errors import InputError

TIE_PROBE_COUNT = 16  # evenly spaced ranks, which detect every large run of ties


@dataclass
class AucInfluence:
    """The markers' AUCs and influence values. Pairs are indexed by class, with negatives first.

    A unit is an observation or a cluster. Its influence is the sum of its centred placement values
    divided by the class size, so the error of an AUC is approximately the sum of the influences.
    For a batch of samples, each value has a leading batch axis.
    """

    aucs: list[Any]
    influences: list[list[Floats]]  # by class, then by marker
    sizes: tuple[float, float]  # numbers of observations
    max_ties: list[list[Any]]  # by class, then by marker: the largest proportion of tied scores
    weights: tuple[Array, Array] | None = None  # frequency weights of independent observations
    cluster_shares: list[Floats] | None = None  # each cluster's proportion of each class
    sums_of_squares: Sequence[list[float]] = ()  # with clusters: of the observations' influences
    _moments: dict[int, Any] = field(default_factory=dict, init=False)

    @cached_property
    def kish_sizes(self) -> tuple[float, float]:
        """The class sizes or, with clusters, Kish's equivalent numbers of equal clusters."""
        if (shares := self.cluster_shares) is None:
            return self.sizes
        return 1 / float((shares[0] ** 2).sum()), 1 / float((shares[1] ** 2).sum())

    @cached_property
    def unit_counts(self) -> tuple[float, float]:
        if (shares := self.cluster_shares) is None:
            return self.sizes
        return int(np.count_nonzero(shares[0])), int(np.count_nonzero(shares[1]))

    def get_influence(self, first: int, second: int | None = None) -> list[Floats]:
        """Return each class's influences on one AUC, or on the difference of two."""
        if second is None:
            return [markers[first] for markers in self.influences]
        return [markers[first] - markers[second] for markers in self.influences]

    def compute_covariance(self, a: list[Floats], b: list[Floats]) -> Any:
        """Return the covariance of two results of `get_influence`."""
        factors = map(_compute_bessel_factor, self.unit_counts)
        within = sum(self.sum_class(c, a[c], b[c]) * factor for c, factor in enumerate(factors))
        if self.cluster_shares is None:
            return within
        between = sum_products(a[0], b[1]) + sum_products(a[1], b[0])
        return within + between * _compute_bessel_factor(a[0].shape[-1])

    def compute_variance(self, first: int, second: int | None = None) -> Any:
        influence = self.get_influence(first, second)
        return maximum(self.compute_covariance(influence, influence), 0.0)

    def get_moments(self, marker: int) -> tuple[tuple[Any, Any], list[Any], Any]:
        """Return each class's effective sample size and variance, and the third moment."""
        if marker not in self._moments:
            self._moments[marker] = self._compute_moments(marker)
        return self._moments[marker]

    def _compute_moments(self, marker: int) -> tuple[tuple[Any, Any], list[Any], Any]:
        influence = self.get_influence(marker)
        variances = [self.sum_class(c, x, x) for c, x in enumerate(influence)]
        if self.cluster_shares is None:
            third_moment = sum(self.sum_class(c, x, x, x) for c, x in enumerate(influence))
            return self.sizes, variances, third_moment
        # A cluster's influences on the two classes may cancel or reinforce each other.
        total = influence[0] + influence[1]
        factor = divide(sum_products(total, total), sum(variances), 1.0)
        sizes = []
        for c, size in enumerate(self.sizes):
            squares = self.sums_of_squares[c][marker]
            sizes.append(_shrink_sample_size(influence[c], self.cluster_shares[c], squares, size))
            variances[c] = maximum(squares * size / sizes[c], variances[c]) * factor
        return (sizes[0], sizes[1]), variances, sum_products(total, total, total)

    def sum_class(self, class_index: int, *factors: Floats) -> Any:
        """Return the weighted sum of a product over the units of one class."""
        if self.weights is not None:
            factors += (self.weights[class_index],)
        return sum_products(*factors)

    def aggregate_clusters(self, sample: BinarySample) -> AucInfluence:
        """Sum the observations' influences within the clusters of `sample`, if it has any."""
        if sample.clusters is None:
            return self
        n_clusters = int(sample.clusters.max()) + 1
        sums: list[list[Array]] = []
        shares = []
        for c, codes in enumerate(sample.split_by_class(sample.clusters)):
            weights = np.ones(codes.size) if self.weights is None else self.weights[c]
            sums.append(
                [arrays.sum_groups(codes, x * weights, n_clusters) for x in self.influences[c]]
            )
            shares.append(np.bincount(codes, weights, n_clusters) / self.sizes[c])
        squares = [[self.sum_class(c, x, x) for x in self.influences[c]] for c in (0, 1)]
        return AucInfluence(self.aucs, sums, self.sizes, self.max_ties, None, shares, squares)

    def require_variance(self) -> AucInfluence:
        n_negative, n_positive = self.unit_counts
        if min(n_negative, n_positive) < 2:
            units = "observations" if self.cluster_shares is None else "clusters"
            raise InputError(
                f"Variance estimation requires at least 2 {units} per class in y_true; got "
                f"n_negative={n_negative:g}, n_positive={n_positive:g}."
            )
        return self


def estimate_aucs(sample: BinarySample) -> AucInfluence:
    # The order of observations matters only to match them across markers or with clusters.
    keep_order = len(sample.scores) > 1 or sample.clusters is not None

    def estimate_marker(marker: int) -> tuple[Any, ...]:
        ranking = sample.rank(marker, keep_order=keep_order)
        auc = ranking.auc
        ties = map(compute_max_tie, ranking.classes)
        return auc, ranking.sizes, *_compute_influences(ranking, auc), *ties

    markers = arrays.map_threads(
        estimate_marker, range(len(sample.scores)), sample.is_positive.size
    )
    aucs, sizes, negatives, positives, *max_ties = map(list, zip(*markers, strict=True))
    weights = None if sample.weights is None else sample.split_by_class(sample.weights)
    influence = AucInfluence(aucs, [negatives, positives], sizes[0], max_ties, weights)
    return influence.aggregate_clusters(sample)


def _compute_influences(ranking: Ranking, auc: float) -> list[Floats]:
    influences = [ranking.compute_negative_placements(), ranking.compute_positive_placements()]
    for c, placements in enumerate(influences):
        placements -= add_last_axis(auc)
        placements *= 1 / ranking.sizes[c]
        if ranking.orders is not None:
            influences[c] = np.empty(placements.shape)
            order = arrays.flatten_indices(ranking.orders[c], placements.shape[-1])
            influences[c].ravel()[order] = placements
    return influences


def _compute_bessel_factor(count: float) -> float:
    return count / (count - 1) if count > 1 else np.nan


def compute_max_tie(ordered: Array) -> Any:
    size = ordered.shape[-1]
    if not np.count_nonzero(ordered[..., 1:] == ordered[..., :-1]):
        return 1 / size
    probes = ordered[..., :: size // TIE_PROBE_COUNT + 1]
    lengths = arrays.search_rows(ordered, probes, "right") - arrays.search_rows(ordered, probes)
    return arrays.to_builtin(lengths.max(axis=-1) / size)


def compute_effective_sample_size(values: Array, clusters: Array | None) -> float:
    """Return the size of an independent sample whose mean is as precise as that of `values`."""
    if clusters is None or not values.size:
        return values.size
    centred = values - values.mean()
    shares = np.bincount(clusters) / values.size
    squares = float((centred**2).sum())
    return _shrink_sample_size(np.bincount(clusters, centred), shares, squares, values.size)


def _shrink_sample_size(sums: Array, shares: Floats, sum_of_squares: Any, size: float) -> Any:
    """Estimate the effective sample size from each cluster's `sums` of centred values.

    Few clusters give a poor estimate of the intracluster correlation, so the result is shrunk
    towards the worst case, in which each cluster counts as one observation.
    """
    worst_case = 1 / float((shares**2).sum())
    if worst_case < 1 + 1e-9:
        return worst_case
    # Dividing by 1 - shares corrects for each cluster's leverage on the mean.
    between = sum_products(sums, sums, 1 / (1 - shares)) * (1 - 1 / size)
    observed = divide(size * sum_of_squares, maximum(between, sum_of_squares))
    weight = min(1 / (worst_case - 1), 1)
    shrunk = maximum(observed, worst_case) ** (1 - weight) * worst_case**weight
    return select(sum_of_squares < 1e-24, worst_case, shrunk)
