"""Array types and primitives, and the thread pool for large arrays."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.float64]

THREAD_COUNT = min(os.process_cpu_count() or 1, 4)
# Below these numbers of elements, threads and bit-packed sorting cost more than they save.
MIN_THREADED_SIZE = 100_000
MIN_PACKED_SIZE = 2000


def map_threads[T, R](function: Callable[[T], R], items: Sequence[T], size: int) -> list[R]:
    """Apply `function` to each item. `size` is the total number of array elements processed."""
    if size < MIN_THREADED_SIZE or len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(THREAD_COUNT) as pool:
        return list(pool.map(function, items))


def sort_with_order(values: Array) -> tuple[Array, Array]:
    """Return the sorted values and their original indices.

    NumPy's sort is three times as fast as its argsort. Each index is therefore packed into the low
    bits of its value, and the few values that this misorders are sorted again.
    """
    if values.size < MIN_PACKED_SIZE or values.dtype.kind == "O":
        order = values.argsort()
        return take_rows(values, order), order
    index_mask = (1 << values.shape[-1].bit_length()) - 1
    keys = values.astype(float, copy=False).clip(-1e300, 1e300, order="C")
    order = keys.view(np.int64)
    order &= ~index_mask
    order |= np.arange(values.shape[-1])
    keys.sort()
    order &= index_mask
    ordered = take_rows(values, order)
    if (ordered[..., 1:] < ordered[..., :-1]).any():
        correction = ordered.argsort(kind="stable")  # fast on nearly sorted input
        return take_rows(ordered, correction), take_rows(order, correction)
    return ordered, order


def select(condition: Any, x: Any, y: Any) -> Any:
    """Like `numpy.where`, but a scalar stays a scalar, whose arithmetic is ten times as fast."""
    if type(condition) is np.ndarray:
        return np.where(condition, x, y)
    return x if condition else y


def maximum(first: Any, *others: Any) -> Any:
    for other in others:
        first = select(other > first, other, first)
    return first


def minimum(first: Any, second: Any) -> Any:
    return select(second < first, second, first)


def divide(numerator: Any, denominator: Any, default: Any = 0.0) -> Any:
    """Return `default` where the denominator is not positive."""
    return select(denominator > 0, numerator / select(denominator > 0, denominator, 1), default)


def find_root(function: Callable[[Any], Any], low: Any, high: Any) -> Any:
    """Find where each element of a function turns positive, by the Illinois method.

    The result is `low` if the function is not negative there, or `high` if it is not positive
    there. Importing scipy.optimize would add a third of a second to every command.
    """
    low_value = function(low)
    high_value = function(high)
    root = select(high_value <= 0, high, low)
    is_active = (low_value < 0) & (high_value > 0)
    previous: Any = 0  # the sign of the last value
    for _ in range(200):
        if not np.count_nonzero(is_active):
            break
        secant = low - low_value * (high - low) / select(is_active, high_value - low_value, 1.0)
        root = select(is_active, secant, root)
        value = function(root)
        is_active &= (abs(value) > 1e-13) & (high - low > 1e-13 * abs(root))
        is_above = value > 0
        factor = select(value * previous > 0, 0.5, 1.0)
        low = select(is_above, low, root)
        low_value = select(is_above, low_value * factor, value)
        high = select(is_above, root, high)
        high_value = select(is_above, value, high_value * factor)
        previous = 2 * is_above - 1
    return root


def sum_products(*factors: Array) -> Any:
    """Sum over the last axis. BLAS would spend longer on starting its threads."""
    return to_builtin(np.einsum("...i," * (len(factors) - 1) + "...i->...", *factors))


def search_rows(ordered: Array, keys: Array, side: Any = "left") -> Array:
    """Like `numpy.searchsorted`, where `ordered` may be a batch."""
    if ordered.ndim == 1:
        return ordered.searchsorted(keys, side)
    rows = zip(ordered, np.broadcast_to(keys, (len(ordered), keys.shape[-1])), strict=True)
    return np.array([row.searchsorted(row_keys, side) for row, row_keys in rows])


def flatten_indices(indices: Array, row_length: int) -> Array:
    """Convert indices within each row of a batch to indices into the flattened batch."""
    return indices if indices.ndim == 1 else indices + row_length * np.arange(len(indices))[:, None]


def take_rows(values: Array, indices: Array) -> Array:
    """Like `numpy.take_along_axis` on the last axis, which is several times as slow."""
    flat = indices if values.ndim == 1 else flatten_indices(indices, values.shape[1])
    return values.take(flat, mode="clip")


def sum_prefixes(values: Array) -> Array:
    return np.cumulative_sum(values, axis=-1, include_initial=True)


def find_run_starts(ordered: Array) -> Array:
    """Return the index at which each run of equal values begins."""
    is_start = np.ones(ordered.size, dtype=bool)
    is_start[1:] = ordered[1:] != ordered[:-1]
    return is_start.nonzero()[0]


def interpolate_rows(points: Floats, x: Floats, y: Floats) -> Floats:
    """Like `numpy.interp`, where each argument may be a batch."""
    if x.ndim == y.ndim == 1:
        return np.interp(points, x, y)
    count = len(x if x.ndim > 1 else y)
    rows = [array if array.ndim > 1 else [array] * count for array in (points, x, y)]
    return np.array(list(map(np.interp, *rows, strict=True)))


def join_columns(*parts: Any) -> Floats:
    """Concatenate on the last axis. A scalar or a vector is repeated in each row of a batch."""
    blocks = [np.array(part, copy=None, ndmin=1) for part in parts]
    batch = max(block.shape[:-1] for block in blocks)
    blocks = [x if x.shape[:-1] == batch else np.full((*batch, x.size), x) for x in blocks]
    return np.concatenate(blocks, axis=-1)


def add_last_axis(values: Any) -> Any:
    """Let one value for each sample broadcast against that sample's row."""
    return values[..., None] if getattr(values, "ndim", 0) else values


def sum_groups(codes: Array, values: Floats, group_count: int) -> Floats:
    """Sum each row of `values` within the groups that `codes` number."""
    indices = flatten_indices(np.broadcast_to(codes, values.shape), group_count).ravel()
    sums = np.bincount(indices, values.ravel(), values.size // codes.size * group_count)
    return sums.reshape(*values.shape[:-1], group_count)


def to_builtin(values: Any) -> Any:
    """Convert a NumPy scalar to a Python one, and return a batch unchanged."""
    if isinstance(values, float):  # several times as fast as item()
        return float(values)
    return values.item() if isinstance(values, np.generic) else values


def factorize(values: Array) -> Array:
    """Number the distinct values from 0."""
    if values.dtype.kind != "O":
        return np.unique(values, return_inverse=True)[1]
    import pandas as pd

    return pd.factorize(values)[0]
