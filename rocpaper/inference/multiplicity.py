"""Adjustment of p-values for multiple comparisons."""

import numpy as np

from rocpaper._arrays import Array, Floats


def adjust_holm(pvalues: Floats) -> Floats:
    """Apply Holm's (1979) adjustment, which is valid under any dependence."""
    order = pvalues.argsort()
    adjusted = np.empty_like(pvalues)
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(pvalues.size, 0, -1))
    return adjusted.clip(max=1)


def adjust_benjamini_hochberg(pvalues: Floats) -> Floats:
    order = pvalues.argsort()[::-1]
    adjusted = np.empty_like(pvalues)
    scaled = pvalues[order] * pvalues.size / np.arange(pvalues.size, 0, -1)
    adjusted[order] = np.minimum.accumulate(scaled)
    return adjusted


def compute_chance_pvalues(one_sided_pvalues: Floats, confidence_level: float) -> dict[str, Array]:
    """Double each p-value against an AUC of 0.5, so that it agrees with the two-sided interval."""
    pvalues = (2 * one_sided_pvalues).clip(max=1)
    adjusted = adjust_holm(pvalues)
    is_significant = adjusted < 1 - confidence_level
    return {"pvalue": pvalues, "pvalue_adjusted": adjusted, "beats_chance": is_significant}
