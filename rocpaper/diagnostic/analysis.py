"""The analyses of a diagnostic study, from each marker's AUC on. Each returns plain records."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from rocpaper import errors
from rocpaper._arrays import Array, map_threads
from rocpaper._formatting import format_count
from rocpaper._parameters import convert_value
from rocpaper._validation import orient_scores
from rocpaper.combination import cross_validation as cv
from rocpaper.curve import RocCurve, standardize_partial_auc
from rocpaper.diagnostic.cohort import MarkerStudy
from rocpaper.errors import InfeasibleCriterionError, InputError, Param, check_fraction
from rocpaper.inference import comparison, multiplicity
from rocpaper.inference.accuracy import SAMPLE_PREVALENCE, SUFFIXES, accuracy_at
from rocpaper.inference.adjusted import compute_adjusted_auc
from rocpaper.inference.auc import auc_interval, compute_auc_interval
from rocpaper.inference.difference_tests import WaldTest
from rocpaper.inference.fiducial import CurveRegion
from rocpaper.inference.limits import Confidence
from rocpaper.inference.multiclass import multiclass_auc
from rocpaper.inference.multiplicity import adjust_holm
from rocpaper.inference.partial import draw_regions, estimate_region
from rocpaper.inference.planning import MAX_RATIO, plan_auc
from rocpaper.inference.score_test import AucScoreTest
from rocpaper.inference.thresholds import best_threshold
from rocpaper.inference.venkatraman import compare_curves

MAX_CORRECTED_SIZE = 10_000  # with larger classes, the selection bias of an AUC is below 0.01
# With more markers than the first, only the second number of the best get a threshold.
MAX_THRESHOLDED_MARKERS = 1000
THRESHOLDED_SUBSET_SIZE = 100
OUT_OF_BAG_FIELDS = ("out_of_bag_sensitivity", "out_of_bag_specificity")
SELECTION_FIELDS = ("threshold_low", "threshold_high", *OUT_OF_BAG_FIELDS)

type Curves = dict[str, RocCurve]
type Record = dict[str, Any]
SIZE_FIELDS = ("n_positive", "n_negative")


def get_fields(result: Any, *names: str) -> Record:
    return {name: getattr(result, name) for name in names}


def drop_unusable_markers(study: MarkerStudy) -> MarkerStudy:
    """A marker that lacks a class is an error, except in a screen."""
    minimum = 1 if study.options.method == "auto" and study.cohort.clusters is None else 2
    dropped: dict[str, None] = {}
    for cohort in study.cohorts[::-1]:
        is_large_enough = min(cohort.count_patients(cohort.is_usable)) >= minimum
        for name, marker in cohort.markers.items():
            if name in dropped or (is_large_enough and (marker.rows == cohort.is_usable).all()):
                continue
            if min(counts := cohort.count_patients(marker.rows)) >= minimum:
                continue
            dropped[name] = None
            if not (study.is_screen and is_large_enough) or len(dropped) == len(cohort.markers):
                raise InputError(
                    f"{cohort.source}, column {name!r}: each class requires a value from at least "
                    f"{format_count(minimum, 'patient')}, but {study.classes[0]!r} has "
                    f"{counts[0]:,} and {study.classes[1]!r} has {counts[1]:,}."
                )
    kept = ({k: x for k, x in c.markers.items() if k not in dropped} for c in study.cohorts)
    return replace(study.replace_markers(*kept), dropped_markers=(*study.dropped_markers, *dropped))


def select_directions(study: MarkerStudy) -> MarkerStudy:
    cohort = study.cohorts[0]
    names = [name for name in cohort.markers if cohort.get_sample(name).rank().auc < 0.5]
    return study.reverse_markers(names)


def rank_markers(results: dict[str, Record]) -> list[str]:
    return sorted(results, key=lambda name: -results[name]["auc"])


def select_best(results: dict[str, Record]) -> str:
    """Return the marker with the highest AUC, in the training cohort if there is one."""
    key = "training_auc" if "training_auc" in next(iter(results.values())) else "auc"
    return max(results, key=lambda name: results[name][key])


def analyse_markers(study: MarkerStudy) -> dict[str, Record]:
    """Return each marker's AUC, p-values, threshold and accuracy."""
    level = study.options.level
    estimates = [_estimate_auc(study, name, level) for name in study.cohort.markers]
    records, pvalues = zip(*estimates, strict=True)
    tests = multiplicity.compute_chance_pvalues(np.array(pvalues), level)
    tests["fdr"] = multiplicity.adjust_benjamini_hochberg(tests["pvalue"])
    results = {}
    for record, *values in zip(records, *(x.tolist() for x in tests.values()), strict=True):
        results[name := record["name"]] = record | dict(zip(tests, values, strict=True))
        if study.training is not None:
            results[name]["training_auc"] = study.training.get_sample(name).rank().auc
    ranked = rank_markers(results)
    results = {name: results[name] for name in ranked} if study.is_screen else results
    ranked = ranked[:THRESHOLDED_SUBSET_SIZE] if len(ranked) > MAX_THRESHOLDED_MARKERS else ranked
    names = [select_best(results), *ranked, *filter(results.__contains__, study.fixed_thresholds)]
    names = list(dict.fromkeys(names))
    cutoffs = map_threads(partial(_analyse_threshold, study), names, study.cohort.is_usable.size)
    defaults: Record = {key: np.nan for cutoff in cutoffs for key in cutoff or ("threshold",)}
    defaults |= {"threshold_fixed": False, "tied_thresholds": []}
    for name, cutoff in zip(names, cutoffs, strict=True):
        results[name] |= cutoff | {key: defaults[key] for key in defaults if key not in cutoff}
    return results


def _estimate_auc(study: MarkerStudy, name: str, confidence_level: float) -> tuple[Record, float]:
    """Return the AUC with its intervals, and the one-sided p-value against 0.5."""
    influence, (index,) = study.cohort.get_aucs(name)
    confidence = Confidence(confidence_level)
    interval = compute_auc_interval(influence, index, study.options.method, confidence)
    auc = interval.estimate
    half_width = confidence.critical_z * interval.standard_error
    record = {"name": name, "auc": auc} | get_fields(interval, "low", "high", "standard_error")
    record |= {"delong_low": max(auc - half_width, 0.0), "delong_high": min(auc + half_width, 1.0)}
    record |= get_fields(interval, "n_positive", "n_negative")
    record |= study.cohort.count_clusters(study.cohort.markers[name].rows)
    record["n_dropped"] = study.cohort.is_usable.size - interval.n_positive - interval.n_negative
    record["direction"] = study.cohort.markers[name].direction
    if study.options.method == "auto":
        return record, AucScoreTest.from_influence(influence, index).compute_pvalue(0.5)
    return record, WaldTest(max(auc - 0.5, 0), interval.standard_error**2).one_sided_pvalue


def correct_selection_bias(study: MarkerStudy, results: dict[str, Record]) -> Record | None:
    cohort = study.cohort
    size = min(cohort.count_patients(cohort.is_usable))
    is_applicable = len(results) > 1 and cv.MIN_CLASS_UNITS <= size <= MAX_CORRECTED_SIZE
    if study.training or study.options.family == "published" or not is_applicable:
        return None
    markers = cohort.markers.values()
    scores = [np.where(x.rows, orient_scores(x.scores, x.direction), np.nan) for x in markers]
    sample = cohort.get_sample(rows=cohort.is_usable)
    table = np.array(scores)[:, cohort.is_usable]
    corrected = cv.cross_validate_selection(sample, table, study.options.any_direction)
    best = results[select_best(results)]
    # Bonferroni's lower limit holds for all markers simultaneously, and so for the selected one.
    level = 1 - (1 - study.options.level) / len(results)
    simultaneous, _ = _estimate_auc(study, best["name"], level)
    record = dict(name=best["name"], auc=best["auc"], corrected_auc=min(corrected, best["auc"]))
    return record | {"low": simultaneous["low"], "high": best["high"]}


def measure_accuracy(study: MarkerStudy, name: str, threshold: Any, rows: Any = None) -> Record:
    arguments = study.cohort.get_arguments(name, rows) | _get_accuracy_options(study)
    table = accuracy_at(**arguments, threshold=threshold)
    return get_fields(table, "threshold", "tp", "fp", "fn", "tn") | table.measures


def _get_accuracy_options(study: MarkerStudy) -> Record:
    prevalence = SAMPLE_PREVALENCE if study.options.cohort else study.options.prevalence
    return dict(
        prevalence=prevalence, method=study.options.family, confidence_level=study.options.level
    )


def _analyse_threshold(study: MarkerStudy, name: str) -> Record:
    """Return an empty record if no threshold satisfies the criterion."""
    if name in study.fixed_thresholds:
        record: Record = {"threshold": study.fixed_thresholds[name][0], "threshold_fixed": True}
        record |= {"tied_thresholds": []} | dict.fromkeys(SELECTION_FIELDS, np.nan)
    else:
        record = _select_threshold(study, name)
        if study.training is None or not record:
            return record
        rates = {f"training_{key}": record[key] for key in ("sensitivity", "specificity")}
        record = {key: value for key, value in record.items() if "threshold" in key} | rates
    return record | _apply_threshold(study, name, record["threshold"])


def analyse_fixed_thresholds(study: MarkerStudy) -> Iterator[Record]:
    for name in study.cohort.markers:
        for threshold in study.fixed_thresholds.get(name, ()):
            yield {"name": name} | _apply_threshold(study, name, threshold)


def _apply_threshold(study: MarkerStudy, name: str, threshold: float) -> Record:
    marker = study.cohort.markers[name]
    for side, (_, limit) in marker.censoring.items():  # >1000 may be on either side of 2000
        is_positive = limit <= threshold if marker.direction == "lower" else limit >= threshold
        is_positive_side = (marker.direction == "lower") == (side == "below")
        if is_positive != is_positive_side and np.isfinite(threshold):
            raise InputError(
                t"{name} has values that are censored {side} {limit:.10g}, so they could be on "
                t"either side of {threshold:g}. Pass a {Param('threshold')} in the measured range."
            )
    return measure_accuracy(study, name, threshold)


def _select_threshold(study: MarkerStudy, name: str) -> Record:
    options = study.options.select_fields("criterion", "at_least", "cost_ratio")
    options |= _get_accuracy_options(study)
    options["n_resamples"] = 0 if study.training or options["method"] == "published" else None
    try:
        best = best_threshold(**study.cohorts[0].get_arguments(name), **options)
    except InfeasibleCriterionError:
        return {}
    tp = round(best.sensitivity * best.n_positive)
    tn = round(best.specificity * best.n_negative)
    record = {"threshold": best.threshold, "threshold_fixed": False}
    record |= get_fields(best, *SELECTION_FIELDS)
    record |= {"tp": tp, "fp": best.n_negative - tn, "fn": best.n_positive - tp, "tn": tn}
    record |= {"tied_thresholds": list(best.ties[1:100])} | best.measures
    if point := best.at_bound:
        record |= dict(at_bound=point.estimate, at_bound_low=point.low, at_bound_high=point.high)
    return record


def _describe_pair(pair: tuple[Any, Any], test: comparison.Comparison) -> Record:
    fields = get_fields(test, "difference", "low", "high", "statistic", "pvalue", *SIZE_FIELDS)
    return {"first": pair[0], "second": pair[1]} | fields


def adjust_pvalues(records: list[Record], key: str = "pvalue") -> list[Record]:
    adjusted = adjust_holm(np.array([record[key] for record in records])).tolist()
    return [record | {f"{key}_adjusted": p} for record, p in zip(records, adjusted, strict=True)]


def compare_pairs(study: MarkerStudy, pairs: list[tuple[str, str]]) -> list[Record]:
    confidence = Confidence(study.options.level)
    records = []
    for pair in pairs:
        influence, (i, j) = study.cohort.get_aucs(*pair)
        test = comparison.compare_paired(influence, i, j, study.options.method, confidence)
        delong = comparison.compare_paired(influence, i, j, "delong", confidence)
        record = _describe_pair(pair, test)
        record |= study.cohort.count_clusters(study.cohort.find_common_rows(*pair))
        record |= {f"delong_{name}": getattr(delong, name) for name in ("low", "high", "pvalue")}
        if study.options.venkatraman:
            sample = study.cohort.get_sample(*pair)
            ties = "random" if study.options.family == "auto" else "first"
            curves = compare_curves(
                sample.is_positive, *sample.scores, cluster=sample.clusters, ties=ties
            )
            record["venkatraman_pvalue"] = curves.pvalue
        records.append(record)
    records = adjust_pvalues(adjust_pvalues(records), "delong_pvalue")
    return adjust_pvalues(records, "venkatraman_pvalue") if study.options.venkatraman else records


def _list_regions(study: MarkerStudy) -> Iterator[tuple[Record, CurveRegion]]:
    """Yield each requested region, with its `fixed` measure and that one's `start` and `end`."""
    for fixed in ("specificity", "sensitivity"):
        for option in (f"{fixed}_range", f"at_{fixed}"):
            for item in getattr(study.options, option):
                values = sorted(convert_value(option, item, list[float]))
                for value in values:
                    check_fraction(option, value, inclusive=True)
                if option.endswith("range") and not len(values) == len(set(values)) == 2:
                    raise InputError(t"{Param(option)} takes two different values, as in 0.8 1.")
                region = CurveRegion((1 - values[-1], 1 - values[0]), fixed == "sensitivity")
                yield {"fixed": fixed, "start": values[0], "end": values[-1]}, region


def analyse_regions(study: MarkerStudy, names: list[str], pairs: list[tuple[str, str]]) -> Record:
    confidence = Confidence(study.options.level)
    cohort = study.cohort
    method = study.options.family
    alpha = confidence.one_sided_alpha
    estimates = {}

    def get_estimate(region: CurveRegion, name: str, rows: Array) -> Any:
        """A marker is drawn once for all the pairs in which it has the same rows."""
        if (key := (region, name, np.packbits(rows).tobytes())) not in estimates:
            sample = cohort.get_sample(name, rows=rows)
            estimates[key] = estimate_region(region, sample, method, confidence, seed=0)
        return estimates[key]

    records: Record = {"parts": [], "part_comparisons": []}
    for description, region in _list_regions(study):
        for name in names:
            (draws,) = draw_regions([region], cohort.get_sample(name), method, alpha, rng=0)
            values = np.clip([draws.estimate, *draws.compute_limits(alpha)], 0, region.max_value)
            record = dict(zip(("estimate", "low", "high"), values.tolist(), strict=True))
            if description["start"] < description["end"]:
                scaled = standardize_partial_auc(values, region.span, None).tolist()
                record |= {f"standardized{key}": x for key, x in zip(SUFFIXES, scaled, strict=True)}
            records["parts"].append({"name": name} | description | record)
        tests = []
        for pair in pairs:
            a, b = (get_estimate(region, name, cohort.find_common_rows(*pair)) for name in pair)
            test = comparison.compare_regions(a, b, confidence)
            tests.append(description | _describe_pair(pair, test))
        records["part_comparisons"] += adjust_pvalues(tests)
        estimates.clear()
    return records


def split_subgroups(study: MarkerStudy, column: str) -> dict[Any, Array]:
    values = study.cohort.columns[column]
    if not (has_value := pd.notna(values)).any():
        raise InputError(f"{study.cohort.source}, column {column!r}, is empty.")
    names = comparison.split_groups(values[has_value])
    return {name: has_value & (values == name) for name in names}


def analyse_subgroups(study: MarkerStudy, results: dict[str, Record], names: list[str]) -> Record:
    """Return the subgroups with at least two patients per class, and their pairwise comparisons."""
    cohort = study.cohort
    options: Record = {"method": study.options.method, "confidence_level": study.options.level}
    confidence = Confidence(study.options.level)
    subgroups = []
    comparisons = []
    for column in study.options.by:
        pairs = []
        for name in names:
            rows = cohort.markers[name].rows & pd.notna(cohort.columns[column])
            masks = {group: rows & mask for group, mask in split_subgroups(study, column).items()}
            masks = {group: x for group, x in masks.items() if min(cohort.count_patients(x)) > 1}
            keys = {"name": name, "by": column}
            for group, mask in masks.items():
                interval = auc_interval(**cohort.get_arguments(name, mask), **options)
                record = {"group": group, "auc": interval.estimate}
                record |= get_fields(interval, "low", "high", *SIZE_FIELDS)
                record |= cohort.count_clusters(mask)
                selected = results[name].get("threshold", np.nan)
                for threshold in study.fixed_thresholds.get(name, [selected]):
                    if not np.isnan(threshold):
                        record |= measure_accuracy(study, name, threshold, mask)
                    subgroups.append(keys | record)
            if len(masks) > 1:
                sample = cohort.get_sample(name, rows=rows)
                groups = {group: mask[rows] for group, mask in masks.items()}
                tests = comparison.compare_subgroups(sample, groups, options["method"], confidence)
                pairs += [keys | _describe_pair(*item) for item in tests.pairs.items()]
        comparisons += adjust_pvalues(pairs)
    return {"subgroups": subgroups, "subgroup_comparisons": comparisons}


def adjust_for_covariates(study: MarkerStudy, names: list[str]) -> tuple[list[Record], Curves]:
    cohort = study.cohort
    if not (covariates := study.options.covariates):
        return [], {}
    table = pd.DataFrame({name: cohort.columns[name] for name in covariates})
    numeric = [name for name in covariates if table[name].dtype.kind == "f"]
    categorical = [name for name in covariates if name not in numeric]
    strata = table.groupby(categorical).ngroup().to_numpy() if categorical else np.zeros(len(table))
    records = []
    curves = {}
    for name in names:
        rows = cohort.markers[name].rows & table.notna().all(axis=1).to_numpy()
        sample = cohort.get_sample(name, rows=rows)
        scores = sample.scores + [cohort.columns[column][rows] for column in numeric]
        with suppress(errors.InsufficientDataError):
            stratified = replace(sample, scores=scores, groups=strata[rows])
            result = compute_adjusted_auc(
                stratified, covariates, study.options.family, Confidence(study.options.level)
            )
            record = {"name": name, "auc": result.estimate}
            record |= get_fields(result, "low", "high", *SIZE_FIELDS, "n_unmatched")
            records.append(record | {"unadjusted_auc": sample.rank().auc})
            curves[name] = result.curve
    return records, curves


def estimate_multiclass(study: MarkerStudy, names: list[str]) -> Iterator[Record]:
    order = study.options.class_order
    for name in names if order else ():
        ranks = study.cohort.columns[study.label]
        marker = study.cohort.markers[name]
        rows = marker.rows & (ranks >= 0)
        if np.unique(ranks[rows]).size == len(order):
            result = multiclass_auc(ranks[rows], marker.scores[rows], direction=marker.direction)
            aucs = result.pairs.items()
            pairs = [dict(milder=order[a], worse=order[b], auc=auc) for (a, b), auc in aucs]
            yield {"name": name, "auc": result.estimate, "pairs": pairs}


def plan_studies(study: MarkerStudy, results: Record, winner: Record | None) -> Iterator[Record]:
    """Size a new study of the best marker against 0.5, and against the second best."""
    if (power := study.options.plan) is None:
        return
    best, *others = rank_markers(results)[:2]
    auc = results[best]["auc"]
    ratio = results[best]["n_negative"] / results[best]["n_positive"]
    ratio = min(max(ratio, 1 / MAX_RATIO), MAX_RATIO)
    designs = {"chance": {"auc": max(winner["corrected_auc"] if winner else auc, 0.5)}}
    designs |= {other: {"auc": auc, "other_auc": results[other]["auc"]} for other in others}
    for second, aucs in designs.items():
        design: Record = {key: min(max(auc, 0.001), 0.999) for key, auc in aucs.items()}
        if len(design) == 2:
            design["correlation"] = _correlate_normal_scores(study, best, second)
        with suppress(errors.InfeasibleDesignError):
            plan = plan_auc(**design, power=power, ratio=ratio, alpha=1 - study.options.level)
            record = {"first": best, "other_auc": 0.5, "second": second} | design
            record |= get_fields(plan, *SIZE_FIELDS, "power") | {"power_se": plan.standard_error}
            formula = {key: plan.formula[key] for key in (*SIZE_FIELDS, "power")}
            record |= {f"formula_{key}": formula[key] for key in SIZE_FIELDS}
            yield (
                record
                if study.options.family == "auto"
                else record | formula | {"power_se": np.nan}
            )


def _correlate_normal_scores(study: MarkerStudy, *names: str) -> float:
    sample = study.cohort.get_sample(*names)
    ranks = pd.DataFrame(np.transpose(sample.scores)).groupby(sample.is_positive).rank().to_numpy()
    sizes = np.take(sample.class_sizes, sample.is_positive.astype(int))
    first, second = ndtri(ranks.T / (sizes + 1))
    squares = float((first**2).sum() * (second**2).sum())
    return float(np.clip(first @ second / squares**0.5, -0.99, 0.99)) if squares else 0.0
