"""The empirical AUC and its confidence intervals."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rocpaper._docstrings import document
from rocpaper._validation import BinarySample, validate_sample
from rocpaper.errors import InputError, check_choice
from rocpaper.inference import limits
from rocpaper.inference.bootstrap import bootstrap_auc
from rocpaper.inference.limits import Confidence, IntervalResult
from rocpaper.inference.variance import AucInfluence, estimate_aucs

RESAMPLING_METHODS = ("bootstrap", "bca", "permutation")
INTERVAL_METHODS = ("auto", "delong", "newcombe", "logit", "c2", *RESAMPLING_METHODS)
MAX_TOTAL_WEIGHT = 2e9  # twice the number of pairs must fit in a 64-bit integer


@dataclass(frozen=True, repr=False)
class AucInterval(IntervalResult):
    """An AUC and its confidence interval.

    `standard_error` is DeLong's, or the standard deviation of the draws for a resampling method.
    The `span` of a partial AUC is "fpr" or "tpr", and the two bounds.
    """

    estimate: float
    standard_error: float
    method: str
    span: tuple[str, float, float] | None = None
    standardized: bool = False
    under_diagonal: bool = False

    def __repr__(self) -> str:
        name = "AUC"
        if self.span:
            name = "Standardised partial" if self.standardized else "Partial"
            name += " AUC ({} {:g} to {:g})".format(*self.span)
        notes = self.format_sizes()
        if self.under_diagonal:
            notes += " The curve is under the diagonal here."
        if self.method in ("bootstrap", "bca") and self.standard_error < 1e-12:
            notes += " Every resample gave the same AUC, which is not certainty."
        details = f"{self.method}; standard error {self.standard_error:.3f}"
        return f"{name} {self.estimate:.3f}, {self.format_interval()} ({details})\n{notes}"


@document("Hanley and McNeil 1982")
def auc(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    direction: str = "higher",
    nan_policy: str = "raise",
    sample_weight: Any = None,
) -> float:
    """Return the area under the empirical ROC curve.

    Parameters
    ----------
    sample_weight : array_like of shape (n_samples,), optional
        The weight of a pair is the product of the weights of its two observations.

    Returns
    -------
    float
        The probability that a positive outranks a negative, with a tie counted as one half.

    Examples
    --------
    >>> auc(["control", "control", "case", "case"], [1, 3, 2, 4], pos_label="case")
    0.75
    """
    inputs = (y_true, y_score, pos_label, direction, nan_policy)
    return validate_sample(*inputs, sample_weight=sample_weight).rank().auc


@document(
    "DeLong et al. 1988",
    "Obuchowski 1997",
    "Newcombe 2006",
    "Pohar Perme and Manevski 2019",
    "Schüürhuis et al. 2025",
    "Pauly et al. 2016",
    "Efron 1987",
    "Chapter 10",
)
def auc_interval(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    direction: str = "higher",
    nan_policy: str = "raise",
    method: str = "auto",
    confidence_level: float = 0.95,
    alternative: str = "two-sided",
    cluster: Any = None,
    sample_weight: Any = None,
    n_resamples: int = 2000,
    rng: Any = 0,
) -> AucInterval:
    """Return the empirical AUC with a confidence interval.

    Parameters
    ----------
    method : str, default="auto"
        "auto" attains nominal coverage on small, unbalanced and separated samples. The published
        "delong", "logit", "newcombe", "c2", "permutation", "bootstrap" and "bca" do not.
        "published" is "delong".
    sample_weight : array_like of shape (n_samples,), optional
        Integer frequency weights.

    Returns
    -------
    AucInterval
        With `estimate`, `low`, `high` and DeLong's `standard_error`.

    Examples
    --------
    >>> auc_interval([0] * 5 + [1] * 5, range(10))
    AUC 1.000, 95% CI 0.622 to 1.000 (auto; standard error 0.000)
    5 positives and 5 negatives.
    """
    check_choice("method", method, (*INTERVAL_METHODS, "published"))
    if cluster is not None and method not in ("auto", "published", "delong", "logit"):
        raise InputError(f'method={method!r} does not support cluster. Use "auto" or "delong".')
    if sample_weight is not None and method in ("c2", "permutation"):
        raise InputError(f"method={method!r} does not support sample_weight. Repeat the rows.")
    confidence = Confidence(confidence_level, alternative)
    inputs = (y_true, y_score, pos_label, direction, nan_policy)
    sample = validate_sample(*inputs, sample_weight=sample_weight, cluster=cluster)
    weights = sample.weights
    if weights is not None and ((weights % 1).any() or weights.sum() > MAX_TOTAL_WEIGHT):
        raise InputError(
            f"sample_weight must be integer counts with a sum of at most {MAX_TOTAL_WEIGHT:,.0f}. "
            "Sampling weights require another variance; rp.auc accepts them for the estimate."
        )
    interval = estimate_interval(sample, method, confidence, n_resamples, rng)
    return replace(interval, n_dropped=sample.n_dropped) if sample.n_dropped else interval


def estimate_interval(
    sample: BinarySample, method: str, confidence: Confidence, n_resamples: int, rng: Any
) -> AucInterval:
    """The sample may be a batch, unless the method resamples."""
    influence = estimate_aucs(sample)
    if method not in ("auto", "newcombe", "bootstrap") or sample.clusters is not None:
        influence.require_variance()
    if method in ("auto", "published", "delong", "newcombe"):
        return compute_auc_interval(influence, 0, method, confidence)
    from rocpaper.inference import published  # loads SciPy

    standard_error = influence.compute_variance(0) ** 0.5
    alpha = confidence.one_sided_alpha
    bounds: Any
    if method == "logit":
        bounds = published.compute_logit_limits(influence, confidence.critical_z)
    elif method == "c2":
        bounds = published.compute_c2_limits(influence, sample.rank(), confidence.critical_z)
    elif method == "permutation":
        bounds = published.compute_permutation_limits(
            influence, sample.rank(), alpha, n_resamples, rng
        )
    else:
        aucs = bootstrap_auc(sample.rank(), n_resamples, rng)
        standard_error = float(aucs.std(ddof=1))
        bounds = np.quantile(
            aucs,
            published.adjust_levels(influence, aucs, alpha)
            if method == "bca"
            else [alpha, 1 - alpha],
        )
    fields = confidence.build_fields(bounds) | build_size_fields(influence.sizes)
    return AucInterval(influence.aucs[0], standard_error, method, **fields)


def compute_auc_interval(
    influence: AucInfluence, marker: int, method: str, confidence: Confidence
) -> AucInterval:
    estimate = influence.aucs[marker]
    standard_error = influence.compute_variance(marker) ** 0.5
    if method == "auto":
        from rocpaper.inference.score_test import AucScoreTest  # only this method needs SciPy

        test = AucScoreTest.from_influence(influence, marker)
        bounds = test.compute_limits(confidence.one_sided_alpha)
    elif method in ("published", "delong"):
        half_width = confidence.critical_z * standard_error
        bounds = (estimate - half_width, estimate + half_width)
    else:
        compute_size = partial(limits.compute_binomial_size, *influence.kish_sizes)
        bounds = limits.compute_score_limits(estimate, confidence.critical_z, compute_size)
    fields = confidence.build_fields(bounds) | build_size_fields(influence.sizes)
    return AucInterval(estimate, standard_error, method, **fields)


def build_size_fields(*class_sizes: tuple[float, float]) -> dict[str, Any]:
    """Return a result's sample-size fields, summed over independent samples."""
    negatives, positives = zip(*class_sizes, strict=True)
    return {"n_negative": int(sum(negatives)), "n_positive": int(sum(positives))}
