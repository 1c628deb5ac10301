"""Convert `y_true` and `y_score` to arrays without rounding, validate them, and split by class."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from rocpaper._arrays import Array, Floats, factorize, map_threads, sort_with_order
from rocpaper._ranking import Ranking, rank_sorted
from rocpaper.errors import InputError, check_choice, format_values

MAX_EXACT_INTEGER = 2.0**53
DIRECTIONS = ("higher", "lower")


def to_column(name: str, values: Any) -> tuple[Array, Array | None]:
    """Return a one-dimensional array, and the mask of its missing values if it has any."""
    try:
        column = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must have one value for each row: {error}") from None
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        hint = "Pass a single column, such as probabilities[:, 1]."
        raise InputError(f"{name} must be one-dimensional; got shape {column.shape}. {hint}")
    if not isinstance(values, np.ndarray) and _is_lossy_conversion(values, column):
        column = np.array(list(values), dtype=object).ravel()
    missing = np.isnan(column) if column.dtype.kind in "fmM" else None
    if column.dtype.kind == "O":
        import pandas as pd

        missing = pd.isna(column)
    if hasattr(values, "recordmask"):
        masked = np.ma.getmaskarray(values).ravel()
        missing = masked if missing is None else missing | masked
    return column, missing if missing is not None and np.count_nonzero(missing) else None


def to_numeric(name: str, values: Any) -> tuple[Array, Array | None]:
    """Like `to_column`, for ordered values. Dates and ordered categories become integers."""
    if (categorical := to_ordered_categorical(values)) is not None:
        is_missing = categorical.codes < 0
        return categorical.codes, is_missing if is_missing.any() else None
    column, missing = to_column(name, values)
    column, _ = _convert_times(column)
    kind = column.dtype.kind
    if kind == "b":
        return column.view(np.uint8), missing
    if kind in "mM":
        return column.view(np.int64), missing
    if kind in "iuf":
        return column, missing
    items = (column if missing is None else np.where(missing, 0, column.astype(object))).tolist()
    items = [item.item() if isinstance(item, np.generic) else item for item in items]
    for index, item in enumerate(items):
        if not isinstance(item, float | int | Decimal | Real):
            raise InputError(
                f"{name} must contain real numbers; got {item!r} at position {index}. "
                "Convert it to numbers, or to an ordered pandas categorical."
            )
    numbers = np.array(items)
    return numbers if numbers.tolist() == items else np.array(items, dtype=object), missing


def to_floats(name: str, values: Any) -> Floats:
    """Like `to_numeric`, with NaN for a missing value."""
    numbers, missing = to_numeric(name, values)
    # A single-precision 0.7 must reach the threshold 0.7, so convert it through its decimal form.
    floats = (numbers.astype(str) if numbers.dtype == np.float32 else numbers).astype(float)
    return floats if missing is None else np.where(missing, np.nan, floats)


def decode_scores(scores: Array, y_score: Any) -> Array:
    """Invert `to_numeric` for some `scores`, restoring the categories or dates of `y_score`."""
    if (categorical := to_ordered_categorical(y_score)) is not None:
        return np.asarray(categorical.categories[scores])
    times, zone = _convert_times(y_score)
    if zone:
        import pandas as pd

        return pd.to_datetime(scores.view(times.dtype), utc=True).tz_convert(zone).to_numpy()
    return scores.view(times.dtype) if times.dtype.kind in "mM" else scores


def encode_threshold(threshold: Any, y_score: Any) -> Any:
    """Convert `threshold` to the scale on which `to_numeric` represents `y_score`."""
    if (categorical := to_ordered_categorical(y_score)) is not None:
        if threshold not in categorical.categories:
            categories = list(categorical.categories)
            raise InputError(f"threshold must be one of {categories}; got {threshold!r}.")
        return categorical.categories.get_loc(threshold)
    times, zone = _convert_times(y_score)
    if times.dtype.kind in "mM":
        return _encode_time(threshold, times.dtype, zone)
    check_threshold(threshold)
    return threshold


def _encode_time(threshold: Any, dtype: np.dtype, zone: Any) -> Any:
    """A threshold without a time zone is in that of the scores."""
    import pandas as pd

    parse = pd.to_datetime if dtype.kind == "M" else pd.to_timedelta
    is_number = isinstance(threshold, Real) and not isinstance(threshold, np.timedelta64)
    time = pd.NaT if is_number else parse(threshold, errors="coerce")  # a number has no unit
    has_zone = bool(getattr(time, "tz", None))
    if pd.isna(time) or (has_zone and not zone):
        raise InputError(f"threshold must be a time, in y_score's time zone; got {threshold!r}.")
    exact = (time.tz_localize(zone) if zone and not has_zone else time).to_numpy()
    floor = exact.astype(dtype)
    return floor.view(np.int64) if floor == exact else floor.view(np.int64) + 0.5


def _convert_times(values: Any) -> tuple[Array, Any]:
    """Return an array in which date and time objects have NumPy's types, and any time zone."""
    column = np.asarray(values).ravel()
    if column.dtype.kind not in "OM":
        return column, None
    import pandas as pd

    if column.dtype.kind == "M":  # Polars and Arrow convert to UTC
        dtype = getattr(values, "dtype", getattr(values, "type", None))
        return column, getattr(dtype, "time_zone", None) or getattr(dtype, "tz", None)
    items = column[pd.notna(column)]
    if (kind := pd.api.types.infer_dtype(items)) not in ("date", "datetime", "timedelta"):
        return column, None
    zones = [getattr(item, "tzinfo", None) for item in items]
    if any(zones) and not all(zones):
        raise InputError("The scores mix times with and without a time zone. Give each one a zone.")
    if kind == "timedelta":
        return pd.to_timedelta(column).to_numpy(), None
    times = pd.to_datetime(column, utc=True).tz_localize(None).to_numpy()
    return times.astype("M8[D]") if set(map(type, items)) == {date} else times, zones[0]


def check_threshold(threshold: Any) -> None:
    if not isinstance(threshold, Real | Decimal | np.bool_) or threshold != threshold:
        raise InputError(f"threshold must be a number; got {threshold!r}.")


def to_named_columns(name: str, table: Any, min_count: int = 2) -> dict[Any, Any]:
    """Return the columns of a dict, a data frame or a matrix, keyed by name or index."""
    if hasattr(table, "keys") and not hasattr(table, "dtype"):
        columns = {key: table[key] for key in table.keys()}  # noqa: SIM118
    elif hasattr(table, "columns"):
        columns = {key: table[key] for key in getattr(table, "column_names", table.columns)}
    else:
        columns = dict(enumerate(np.asarray(table).T)) if np.ndim(table) == 2 else {}
    if len(columns) < max(min_count, len(getattr(table, "columns", ()))):
        raise InputError(
            f"{name} must be a dict or a data frame with at least {min_count} columns and no "
            f"duplicate name; got {len(columns)} distinct columns."
        )
    return columns


def to_ordered_categorical(values: Any) -> Any:
    """Return a pandas Categorical if `values` declares an order other than the numeric one."""
    if hasattr(values, "columns") and len(values.columns) == 1:
        (values,) = to_named_columns("The table", values, 1).values()
    dtype = getattr(values, "dtype", getattr(values, "type", None))
    if isinstance(dtype, np.dtype):
        return None
    if type(dtype).__name__ == "Enum":  # Polars
        return values.to_pandas().array
    if not getattr(getattr(dtype, "pyarrow_dtype", dtype), "ordered", False):
        return None
    if not hasattr(dtype, "categories"):  # an Arrow dictionary
        import pyarrow as pa

        array = pa.array(values) if hasattr(values, "dtype") else values
        values = array.to_pandas()
        for chunk in getattr(array, "chunks", ()):
            if (np.diff(values.cat.categories.get_indexer(chunk.dictionary.to_pandas())) < 0).any():
                raise InputError("The chunks of an ordered dictionary have different orders.")
    categorical = getattr(values, "array", values)
    categories = categorical.categories
    is_numeric = categories.dtype.kind in "iuf" and categories.is_monotonic_increasing
    return None if is_numeric else categorical


def _is_lossy_conversion(values: Any, column: Array) -> bool:
    """NumPy rounds large integers mixed with floats or NaN, and converts NaN among strings."""
    if column.dtype.kind == "U":
        return isinstance(values, list | tuple)
    if column.dtype.kind != "f" or "float" in str(getattr(values, "dtype", "")).lower():
        return False
    return not hasattr(values, "columns") and bool((np.abs(column) >= MAX_EXACT_INTEGER).any())


@dataclass
class BinarySample:
    """Validated observations. In each array of `scores`, higher indicates the positive class.

    Those arrays may have a leading batch axis, for samples that share labels and clusters.
    """

    is_positive: Array
    scores: list[Array]
    weights: Floats | None = None
    clusters: Array | None = None
    n_dropped: int = 0
    groups: Array | None = None

    @property
    def class_sizes(self) -> tuple[int, int]:
        n_positive = int(np.count_nonzero(self.is_positive))
        return self.is_positive.size - n_positive, n_positive

    @property
    def counts(self) -> dict[str, Any]:
        """The sample-size fields of a result."""
        n_negative, n_positive = self.class_sizes
        return {"n_negative": n_negative, "n_positive": n_positive, "n_dropped": self.n_dropped}

    @property
    def unit_counts(self) -> tuple[int, int]:
        """The number of independent units (observations or clusters) in each class."""
        if self.clusters is None:
            return self.class_sizes
        negatives, positives = map(np.bincount, self.split_by_class(self.clusters))
        return int(np.count_nonzero(negatives)), int(np.count_nonzero(positives))

    def split_by_class(self, column: Array) -> tuple[Array, Array]:
        return column.compress(~self.is_positive), column.compress(self.is_positive)

    def rank(self, marker: int = 0, *, keep_order: bool = False) -> Ranking:
        """Rank one marker. With `keep_order`, the ranking records the sorting permutations."""
        scores = self.scores[marker]
        masks = (~self.is_positive, self.is_positive)

        def sort_class(mask: Array) -> Array:
            values = scores.compress(mask, axis=-1)
            values.sort()
            return values

        def argsort_class(mask: Array) -> tuple[Array, Array, Any]:
            rows = mask.nonzero()[0]
            ordered, order = sort_with_order(scores.take(rows, axis=-1))
            return ordered, order, None if self.weights is None else self.weights[rows][order]

        if not keep_order and self.weights is None:
            return rank_sorted(*map_threads(sort_class, masks, masks[0].size))
        by_class = map_threads(argsort_class, masks, masks[0].size)
        classes, orders, weights = zip(*by_class, strict=True)
        ranking = rank_sorted(*classes)
        ranking.orders = orders
        ranking.weights = None if self.weights is None else weights
        return ranking

    def get_sorted_rows(self, ranking: Ranking) -> tuple[Array, ...]:
        """Return each class's row indices by increasing score, if `ranking` has its `orders`."""
        if ranking.orders is None:
            return ()
        negatives, positives = self.split_by_class(np.arange(self.is_positive.size))
        return negatives[ranking.orders[0]], positives[ranking.orders[1]]

    def select_marker(self, marker: int) -> BinarySample:
        return replace(self, scores=[self.scores[marker]])

    def select_rows(self, rows: Array) -> BinarySample:
        clusters = None if self.clusters is None else factorize(self.clusters[rows])
        weights = None if self.weights is None else self.weights[rows]
        scores = [marker[rows] for marker in self.scores]
        return BinarySample(self.is_positive[rows], scores, weights, clusters, self.n_dropped)


def orient_scores(scores: Array, direction: str) -> Array:
    """Reverse the order if `direction` is "lower". Unlike -, ~ cannot overflow."""
    if direction == "higher":
        return scores
    return ~scores if scores.dtype.kind in "iu" else -scores


def validate_sample(
    y_true: Any, y_score: Any, pos_label: Any, direction: Any, nan_policy: str, **columns: Any
) -> BinarySample:
    """Like `validate_markers`, for one marker."""
    markers = {"y_score": y_score}
    return validate_markers(y_true, markers, pos_label, direction, nan_policy, **columns)


def validate_markers(
    y_true: Any, markers: dict, pos_label: Any, direction: Any, nan_policy: str, **columns: Any
) -> BinarySample:
    """Validate labels and `markers`, whose keys are the names for error messages.

    `columns` may hold `sample_weight`, `cluster` and `by`.
    """
    directions = check_directions(direction, len(markers))
    inputs = {"y_true": y_true, **markers}
    inputs |= {name: values for name, values in columns.items() if values is not None}
    arrays, n_dropped = drop_incomplete_rows(inputs, {*markers, "sample_weight"}, nan_policy)
    if "sample_weight" in arrays:
        arrays = _drop_zero_weights(arrays)
    return BinarySample(
        _find_positives(arrays["y_true"], pos_label),
        list(map(orient_scores, map(arrays.__getitem__, markers), directions, strict=True)),
        arrays.get("sample_weight"),
        factorize(arrays["cluster"]) if "cluster" in arrays else None,
        n_dropped,
        arrays.get("by"),
    )


def validate_pair(
    labels: tuple, scores: tuple, pos_label: Any, direction: Any, nan_policy: str, clusters: tuple
) -> list[BinarySample]:
    """Return one sample with two markers or, if `labels[1]` is given, two samples with one."""
    markers = dict(zip(("y_score", "y_score_2"), scores, strict=True))
    if labels[1] is not None:
        groups = zip(labels, markers, check_directions(direction, 2), clusters, strict=True)
        return [
            validate_markers(y, {name: markers[name]}, pos_label, side, nan_policy, cluster=cluster)
            for y, name, side, cluster in groups
        ]
    if clusters[1] is not None:
        raise InputError("cluster_2 applies to an unpaired test, which requires y_true_2.")
    cluster = clusters[0]
    return [validate_markers(labels[0], markers, pos_label, direction, nan_policy, cluster=cluster)]


def check_directions(direction: Any, marker_count: int) -> list[str]:
    is_sequence = isinstance(direction, list | tuple)
    directions = list(direction) if is_sequence else [direction] * marker_count
    if len(directions) != marker_count:
        raise InputError(f"direction must be a string or {marker_count} strings; got {direction}.")
    for value in directions:
        check_choice("direction", value, DIRECTIONS)
    return directions


def drop_incomplete_rows(
    inputs: dict[str, Any], numeric_names: Collection[str], nan_policy: str
) -> tuple[dict[str, Array], int]:
    """Return the `inputs` as arrays without the incomplete rows, and the number of those rows."""
    check_choice("nan_policy", nan_policy, ("raise", "omit"))
    arrays: dict[str, Array] = {}
    dropped = None
    for name, values in inputs.items():
        arrays[name], missing = (to_numeric if name in numeric_names else to_column)(name, values)
        if arrays[name].size != arrays["y_true"].size:
            sizes = f"{arrays['y_true'].size:,} rows but {name} has {arrays[name].size:,}"
            raise InputError(f"y_true has {sizes}. Pass one value for each row.")
        if missing is None:
            continue
        if nan_policy == "raise":
            raise InputError(
                f"{name} is missing in {missing.sum():,} of {missing.size:,} rows, first at "
                f'position {missing.argmax()}. Pass nan_policy="omit" to drop those rows.'
            )
        dropped = missing if dropped is None else dropped | missing
    _check_indexes(inputs)
    if dropped is None:
        return arrays, 0
    return {name: array[~dropped] for name, array in arrays.items()}, int(dropped.sum())


def _check_indexes(inputs: dict[str, Any]) -> None:
    """Reject Series with different indexes, which could be paired by position or by label."""
    indexes = [(name, values.index) for name, values in inputs.items() if hasattr(values, "iloc")]
    for name, index in indexes[1:]:
        if not index.equals(indexes[0][1]):
            hint = "Align them with .reindex(), or pass .to_numpy() to pair them by position."
            raise InputError(f"{indexes[0][0]} and {name} have different indexes. {hint}")


def _find_positives(labels: Array, pos_label: Any) -> Array:
    """Return the mask of the positive class, and require exactly one other class."""
    if pos_label is not None and np.ndim(pos_label):
        raise InputError(f"pos_label must be a single label; got {pos_label!r}.")
    is_mask = pos_label is None and labels.dtype.kind == "b"
    is_positive = labels if is_mask else labels == (1 if pos_label is None else pos_label)
    n_positive = np.count_nonzero(is_positive)
    if 0 < n_positive < labels.size:
        if is_mask:
            return is_positive
        neg_label = labels[is_positive.argmin()]
        is_unambiguous = pos_label is not None or neg_label == 0 or neg_label == -1
        if is_unambiguous and n_positive + np.count_nonzero(labels == neg_label) == labels.size:
            return is_positive
    classes = list(dict.fromkeys(labels.tolist()))
    if len(classes) != 2:
        raise InputError(
            f"y_true must contain two classes; got {len(classes):,} in the complete rows "
            f"({format_values(classes)}). Pass the rows of one positive and one negative class."
        )
    if pos_label is None:
        raise InputError(f"y_true contains {format_values(classes)}. Set pos_label to one of them.")
    raise InputError(f"pos_label={pos_label!r} is not in y_true, which contains {classes}.")


def _drop_zero_weights(arrays: dict[str, Array]) -> dict[str, Array]:
    weights = arrays["sample_weight"].astype(float, copy=False)
    arrays = arrays | {"sample_weight": weights}
    min_weight = weights.min(initial=1)
    if min_weight < 0 or weights.max(initial=1) == np.inf:
        raise InputError("sample_weight must be finite and non-negative.")
    if min_weight > 0:
        return arrays
    return {name: array[weights > 0] for name, array in arrays.items()}
