"""Cross-validation of a classifier, and of the selection of the best marker."""

from copy import deepcopy
from typing import Any

import numpy as np

from rocpaper._arrays import Array, Floats, factorize, sum_prefixes
from rocpaper._validation import BinarySample
from rocpaper.combination.logistic import PenalisedLogit
from rocpaper.errors import InputError, Param
from rocpaper.inference.adjusted import PairCounts
from rocpaper.inference.bootstrap import stratify_units
from rocpaper.inference.variance import AucInfluence

MAX_FOLDS = 10
INNER_FOLDS = 5
MIN_CLASS_UNITS = 4
# Cross-validation of a small sample is repeated until about this many units have been held out.
TARGET_HELD_OUT_UNITS = 400
MAX_REPEATS = 10


def draw_folds(sample: BinarySample, rng: np.random.Generator, max_folds: int = MAX_FOLDS) -> Array:
    """Return stratified fold numbers, with one row for each repeat."""
    if (min_units := min(sample.unit_counts)) < MIN_CLASS_UNITS:
        raise InputError(
            f"Cross-validation requires at least {MIN_CLASS_UNITS} patients with every marker in "
            f"each class; one class has {min_units}."
        )
    units, strata = stratify_units(sample)
    n_folds = min(max_folds, min_units if sample.clusters is None else min_units // 2)
    n_repeats = min(-(-TARGET_HELD_OUT_UNITS // int(units.max() + 1)), MAX_REPEATS)
    ranks = (strata + rng.random((n_repeats, strata.size))).argsort(axis=1).argsort(axis=1)
    return (ranks % n_folds)[:, units]


def estimate_held_out_aucs(sample: BinarySample, folds: Array, *markers: Floats) -> AucInfluence:
    """Compare only scores from the same fold, because pooling folds biases the AUC downwards.

    Pairs within one cluster, and missing scores, are excluded.
    """
    is_positive = np.broadcast_to(sample.is_positive, folds.shape)
    strata = folds + MAX_FOLDS * np.arange(len(folds))[:, None]
    aucs = []
    influences = []
    for scores in markers:
        rows = ~np.isnan(scores)
        n_pairs, u_statistics = np.zeros((2, *folds.shape))
        pairs = PairCounts.from_strata(strata[rows], is_positive[rows], scores[rows])
        n_pairs[rows] = pairs.total
        u_statistics[rows] = pairs.u_statistics
        if sample.clusters is not None:
            cells = factorize((strata * folds.shape[1] + sample.clusters)[rows])
            pairs = PairCounts.from_strata(cells, is_positive[rows], scores[rows])
            n_pairs[rows] -= pairs.total
            u_statistics[rows] -= pairs.u_statistics
        total = n_pairs[is_positive].sum() or np.nan
        aucs.append(float(u_statistics[is_positive].sum() / total))
        residuals = (u_statistics - aucs[-1] * n_pairs).sum(axis=0)
        influences.append(sample.split_by_class(residuals / total))
    by_class = [list(values) for values in zip(*influences, strict=True)]
    influence = AucInfluence(aucs, by_class, sample.class_sizes, [[0.0] * len(markers)] * 2)
    return influence.aggregate_clusters(sample)


def check_classifier(model: Any) -> None:
    has_scores = hasattr(model, "predict_proba") or hasattr(model, "decision_function")
    if isinstance(model, type) or not (hasattr(model, "fit") and has_scores):
        raise InputError(
            t"{Param('model')} must be a classifier with fit, and predict_proba or "
            t"decision_function, such as scikit-learn's RandomForestClassifier(); got {model!r}."
        )


def fit_clone(model: Any, table: Floats, names: list[Any], sample: BinarySample, seed: int) -> Any:
    clone = model.__sklearn_clone__() if hasattr(model, "__sklearn_clone__") else deepcopy(model)
    for name, value in (clone.get_params() if hasattr(clone, "get_params") else {}).items():
        parameter = name.rpartition("__")[2]
        if parameter == "random_state" and value is None:
            clone.set_params(**{name: seed})
        # The model's own cross-validation must keep each cluster in one fold too.
        if parameter == "cv" and sample.clusters is not None and isinstance(value, int | None):
            folds = draw_folds(sample, np.random.default_rng(seed), value or INNER_FOLDS)[0]
            splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in set(folds)]
            clone.set_params(**{name: splits})
    clone.fit(_to_model_input(clone, table, names), sample.is_positive.astype(int))
    return clone


def predict_scores(model: Any, table: Floats, names: list[Any]) -> Floats:
    inputs = _to_model_input(model, table, names)
    if hasattr(model, "decision_function"):  # probabilities near 1 would round to ties
        return np.asarray(model.decision_function(inputs), float)
    return np.asarray(model.predict_proba(inputs), float)[:, 1]


def _to_model_input(model: Any, table: Floats, names: list[Any]) -> Any:
    if isinstance(model, PenalisedLogit) or not all(isinstance(name, str) for name in names):
        return table
    import pandas as pd

    return pd.DataFrame(table, columns=names)  # a pipeline may select columns by name


class MarkerSelector:
    """Select the marker with the highest AUC on any subset, after sorting once. NaN is missing."""

    def __init__(self, scores: Floats, is_positive: Array, any_direction: bool) -> None:
        self.any_direction = any_direction
        self.order = scores.argsort(axis=1)
        ordered = np.take_along_axis(scores, self.order, axis=1)
        positives = is_positive[self.order] & ~np.isnan(ordered)
        self.negatives = ~is_positive[self.order] & ~np.isnan(ordered)
        is_run_start = np.ones(scores.shape, bool)
        is_run_start[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
        # The bounds of each positive's run of ties, as indices into the flattened prefix sums.
        starts = np.flatnonzero(is_run_start)
        ends = np.append(starts[1:], scores.size)
        self.runs = [bounds.repeat(ends - starts)[positives.ravel()] for bounds in (starts, ends)]
        self.marker_starts = sum_prefixes(positives.sum(axis=1))
        self.positive_rows = self.order[positives]

    def compute_aucs(self, rows: Array) -> Floats:
        n_below = sum_prefixes((self.negatives & rows.take(self.order)).ravel())
        offsets = n_below[:: self.order.shape[1]]  # the negatives of the preceding markers
        is_used = rows.take(self.positive_rows)
        ranks = (n_below.take(self.runs[0]) + n_below.take(self.runs[1])) * is_used
        n_positive = np.diff(sum_prefixes(is_used)[self.marker_starts])
        rank_sums = np.diff(sum_prefixes(ranks)[self.marker_starts]) / 2
        u_statistics = rank_sums - n_positive * offsets[:-1]
        n_pairs = np.diff(offsets) * n_positive
        return np.divide(u_statistics, n_pairs, out=np.full(n_pairs.size, 0.5), where=n_pairs > 0)

    def select_best(self, rows: Array) -> tuple[int, int]:
        """Return the index of the best marker on `rows`, and its sign."""
        excess = self.compute_aucs(rows) - 0.5
        marker = int((np.abs(excess) if self.any_direction else excess).argmax())
        return marker, -1 if self.any_direction and excess[marker] < 0 else 1


def cross_validate_selection(sample: BinarySample, scores: Floats, any_direction: bool) -> float:
    """Return the AUC of the apparently best marker, corrected for selection bias."""
    selector = MarkerSelector(scores, sample.is_positive, any_direction)
    folds = draw_folds(sample, np.random.default_rng(0))
    held_out = np.empty(folds.shape)
    for repeat, assignment in enumerate(folds):
        for fold in range(assignment.max() + 1):
            marker, sign = selector.select_best(assignment != fold)
            held_out[repeat, assignment == fold] = sign * scores[marker, assignment == fold]
    return estimate_held_out_aucs(sample, folds, held_out).aucs[0]
