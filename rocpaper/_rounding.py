"""Remove the rounding error of arithmetic on decimal data, which would break ties."""

from typing import Any

import numpy as np

from rocpaper._arrays import Floats

RELATIVE_TOLERANCE = 4 * np.finfo(float).eps
MAX_CHANCE_MATCH = 1e-3  # roughly the probability that an arbitrary value matches some fraction


def remove_rounding_error(values: Any, scale: Any = 0.0) -> Floats:
    """Replace each value by a simple fraction, or else a short decimal, within its error bound.

    `scale` is the magnitude of any operands that cancelled. Each value is treated separately, so
    no result depends on later data. 4.1 - 3.6 becomes 0.5, and 100 * (3.3 - 3) / 3 becomes 10.
    """
    values = np.asarray(values, float)
    magnitude = np.maximum(np.abs(values), scale)
    tolerance = RELATIVE_TOLERANCE * magnitude
    with np.errstate(all="ignore"):
        power = 10.0 ** (12 - np.floor(np.log10(magnitude))).clip(0, 22)
        decimal = np.rint(values * power) / power
        result = np.where(np.abs(decimal - values) <= tolerance, decimal, values)
        # The denominators of the convergents of each value's continued fraction.
        rows = np.flatnonzero(np.isfinite(values) & (tolerance < MAX_CHANCE_MATCH))
        remainder = values[rows]
        previous = np.zeros(rows.size)
        denominator = np.ones(rows.size)
        while rows.size:
            fraction = np.rint(values[rows] * denominator) / denominator
            is_match = np.abs(fraction - values[rows]) <= tolerance[rows]
            result[rows[is_match]] = fraction[is_match]
            remainder = 1 / (remainder - np.rint(remainder))
            following = np.rint(remainder) * denominator + previous
            is_active = ~is_match & (following**2 * tolerance[rows] < MAX_CHANCE_MATCH)
            rows = rows[is_active]
            remainder = remainder[is_active]
            previous = denominator[is_active]
            denominator = following[is_active]
    return result + 0.0  # turns -0.0 into 0.0
