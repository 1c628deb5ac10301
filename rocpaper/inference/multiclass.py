"""The AUC for more than two classes (Hand and Till 2001)."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from rocpaper import _validation
from rocpaper._docstrings import document
from rocpaper._formatting import align_rows
from rocpaper._ranking import rank_classes
from rocpaper._validation import DIRECTIONS, drop_incomplete_rows, orient_scores, to_named_columns
from rocpaper.errors import InputError, check_choice, format_values

MAX_CLASSES = 100


@dataclass(frozen=True, repr=False)
class MulticlassAuc:
    """`estimate` is the mean of the AUCs in `pairs`, and `sizes` are the class sizes."""

    estimate: float
    pairs: dict[tuple[Any, Any], float]
    sizes: dict[Any, int]
    n_dropped: int = 0

    def __repr__(self) -> str:
        rows = [[f"{second} against {first}", auc] for (first, second), auc in self.pairs.items()]
        return f"Multi-class AUC {self.estimate:.3f}, the mean of these:\n{align_rows(rows)}"


@document("Hand and Till 2001")
def multiclass_auc(
    y_true: Any,
    y_score: Any,
    *,
    classes: Any = None,
    direction: str = "higher",
    nan_policy: str = "raise",
) -> MulticlassAuc:
    """Return the mean AUC over all pairs of classes.

    Parameters
    ----------
    y_score : array_like, dict or DataFrame
        One marker that increases with the class, or a column of scores for each class.
    classes : list, optional
        The classes in increasing order, or in the order of the columns. It is not required for
        numbers, ordered categories, or columns that are named after the classes.
    direction : {"higher", "lower"}, default="higher"
        Which scores indicate the later class.

    Returns
    -------
    MulticlassAuc
        With the `estimate`, and the AUC of each of the `pairs`.

    Examples
    --------
    >>> result = multiclass_auc([*"aabbcc"], [1, 3, 2, 4, 5, 6], classes=["a", "b", "c"])
    >>> round(result.estimate, 3), result.pairs["a", "b"]
    (0.917, 0.75)
    """
    check_choice("direction", direction, DIRECTIONS)
    is_table = isinstance(y_score, dict) or np.shape(y_score)[1:] > (1,)
    columns = to_named_columns("y_score", y_score) if is_table else {"": y_score}
    names = [f"y_score[{name!r}]" if is_table else "y_score" for name in columns]
    inputs = {"y_true": y_true} | dict(zip(names, columns.values(), strict=True))
    arrays, n_dropped = drop_incomplete_rows(inputs, names, nan_policy)
    labels = set(arrays["y_true"].tolist())
    if classes is None:
        classes = columns if is_table else _infer_order(y_true, labels)
    order = list(classes)
    if not 2 <= len(order) == len(labels) <= MAX_CLASSES or labels != set(order):
        raise InputError(
            f"classes must list each label of y_true once, from 2 to {MAX_CLASSES} in all; got "
            f"{format_values(order)} for the labels {format_values(sorted(labels, key=str))}."
        )
    if is_table and len(names) != len(order):
        raise InputError(f"y_score has {len(names)} columns for {len(order)} classes.")
    is_unnamed = hasattr(getattr(y_score, "columns", range(0)), "step")  # a range or RangeIndex
    if (isinstance(y_score, dict) or not is_unnamed) and labels == set(columns):
        names = [names[list(columns).index(name)] for name in order]
    masks = {name: arrays["y_true"] == name for name in order}

    def compute_auc(negative: Any, positive: Any) -> float:
        scores = orient_scores(arrays[names[order.index(positive) if is_table else 0]], direction)
        return rank_classes(scores[masks[negative]], scores[masks[positive]]).auc

    pairs = {(a, b): compute_auc(a, b) for a, b in combinations(order, 2)}
    if is_table:
        pairs = {(a, b): (auc + compute_auc(b, a)) / 2 for (a, b), auc in pairs.items()}
    sizes = {name: int(mask.sum()) for name, mask in masks.items()}
    return MulticlassAuc(float(np.mean(list(pairs.values()))), pairs, sizes, n_dropped)


def _infer_order(y_true: Any, labels: set[Any]) -> list[Any]:
    if (categorical := _validation.to_ordered_categorical(y_true)) is not None:
        return [name for name in categorical.categories if name in labels]
    if any(isinstance(name, str) for name in labels):
        raise InputError("Pass classes, in the order in which the marker is expected to increase.")
    return sorted(labels)
