"""The values that the report of a diagnostic study derives from its results."""

from decimal import ROUND_FLOOR, Context
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from rocpaper._formatting import has_few_digits
from rocpaper.diagnostic import analysis
from rocpaper.diagnostic.analysis import Record, get_fields
from rocpaper.diagnostic.cohort import MAX_PAIRWISE_MARKERS, Cohort, list_pairs
from rocpaper.inference.multiplicity import adjust_holm
from rocpaper.report.view import View

MAX_MISSINGNESS_RATIO = 3  # between the classes, and the minimum count that triggers a warning


class MarkerView(View):
    command = "evaluate"
    max_pairwise = MAX_PAIRWISE_MARKERS
    max_thresholded = (analysis.MAX_THRESHOLDED_MARKERS, analysis.THRESHOLDED_SUBSET_SIZE)

    def get_title(self, name: str) -> str:
        return self.report.study.titles.get(name, name)

    def get_ranked(self) -> list[Record]:
        return [self.report.markers[name] for name in analysis.rank_markers(self.report.markers)]

    def get_best(self) -> Record:
        return self.report.markers[analysis.select_best(self.report.markers)]

    def list_cutoffs(self, *results: Record) -> list[Record]:
        """Return each result once for each of its thresholds."""
        fixed = self.report.records["thresholds"]
        by_result = ([x | row for row in fixed if row["name"] == x["name"]] or [x] for x in results)
        return [row for rows in by_result for row in rows]

    def list_omitted(self, analysis_name: str) -> list[Any]:
        """Return the requested items that have no record in a further analysis."""
        study = self.report.study
        keys: tuple[str, ...] = ("name",)
        requested: list[Any] = [(name,) for name in self.report.leading]
        if analysis_name == "comparisons":
            keys = ("first", "second")
            requested = list_pairs(self.report.markers)
        elif analysis_name == "plans":
            keys = ("first", "second")
            best, *others = analysis.rank_markers(self.report.markers)[:2]
            requested = [(best, other) for other in ("chance", *others)]
        elif analysis_name == "subgroups":
            keys = ("name", "by", "group")
            groups = {by: analysis.split_subgroups(study, by) for by in study.options.by}
            requested = [(*name, by, x) for by in groups for name in requested for x in groups[by]]
        computed = {tuple(map(record.get, keys)) for record in self.report.records[analysis_name]}
        return [item for item in requested if item not in computed]

    def count_missing(self, cohort: Cohort, is_missing: Any) -> list[tuple[int, int]]:
        """Return the missing and the total count of the controls, and of the cases."""
        masks = (cohort.is_usable & ~cohort.is_positive, cohort.is_usable & cohort.is_positive)
        return [(int((mask & is_missing).sum()), int(mask.sum())) for mask in masks]

    def find_incomplete_markers(self, cohort: Cohort) -> dict[str, list[tuple[int, int]]]:
        size = np.count_nonzero(cohort.is_usable)
        rows = {name: x.rows for name, x in cohort.markers.items() if x.rows.sum() < size}
        return {name: self.count_missing(cohort, ~mask) for name, mask in rows.items()}

    def find_differential_class(self, counts: list[tuple[int, int]]) -> int | None:
        """Return the class that has most of the missing values, if the rates differ markedly."""
        rates = [missing / total for missing, total in counts]
        index = int(np.argmax(rates))
        is_marked = min(counts[index][0], MAX_MISSINGNESS_RATIO) == MAX_MISSINGNESS_RATIO
        is_marked &= rates[index] >= MAX_MISSINGNESS_RATIO * rates[1 - index]
        return index if is_marked else None

    def describe_covariate(self, name: str) -> tuple[int | None, list[tuple[int, int]]]:
        """Return its number of categories, or None if it is numeric, and its missing counts."""
        cohort = self.report.study.cohort
        values = pd.Series(cohort.columns[name])
        n_categories = None if values.dtype.kind == "f" else values[cohort.is_usable].nunique()
        return n_categories, self.count_missing(cohort, values.isna().to_numpy())

    def format_cutoff(self, result: Record) -> str:
        if np.isnan(threshold := result.get("threshold", np.nan)):
            return "–"
        if np.isinf(threshold) and not result["sensitivity"]:
            return "nobody"
        sign, closed, strict = (1, "≥", ">") if result["direction"] == "higher" else (-1, "≤", "<")
        columns = [cohort.markers[result["name"]] for cohort in self.report.study.cohorts]
        if level := columns[0].levels.get(threshold):
            return f"{closed} {level}"
        # A censored value such as >1000 is ranked just beyond its limit, and is quoted as written.
        limit = float(f"{threshold:.12g}")
        if limit != threshold and threshold in dict(columns[0].censoring.values()).values():
            return f"{strict if sign * threshold > sign * limit else closed} {threshold:.12g}"
        if not (result["threshold_fixed"] or has_few_digits(threshold)):
            # Use the fewest digits that classify every patient in the same way.
            scores = sign * np.concatenate([column.scores[column.rows] for column in columns])
            below = scores[scores < sign * threshold].max(initial=-np.inf)
            contexts = (Context(digits, ROUND_FLOOR) for digits in range(4, 16))
            rounded = (float(x.create_decimal(repr(sign * threshold))) for x in contexts)
            threshold = next((sign * value for value in rounded if value > below), threshold)
        return f"{closed} {str(threshold).removesuffix('.0')}"

    def find_delong_conflicts(self) -> list[Record]:
        """Return the tests whose significance differs between the default method and DeLong's."""
        results = self.report.results
        pvalues = 2 * ndtr((0.5 - results["auc"]) / results["standard_error"]).fillna(1).clip(
            0, 0.5
        )
        markers = results.assign(
            name=results.index, delong_pvalue_adjusted=adjust_holm(pvalues.to_numpy())
        )
        records = self.report.records["comparisons"] + markers.dropna(
            subset="standard_error"
        ).to_dict("records")
        alpha = 1 - self.report.study.options.level
        return [
            x
            for x in records
            if (x["pvalue_adjusted"] < alpha) != (x["delong_pvalue_adjusted"] < alpha)
        ]

    def tabulate_curve_limits(self, names: list[str]) -> pd.DataFrame:
        tables = {name: self.report.curve_limits(name) for name in names}
        return pd.concat(tables, names=["name"]).reset_index("name")

    def to_record(self) -> Record:
        report = self.report
        combination = None
        if fit := report.combination:
            combination = get_fields(fit, "auc", "low", "high", "pvalue", "beats_chance")
            combination |= get_fields(fit, "apparent_auc", "best_single", "best_single_auc")
            combination |= get_fields(fit, "beats_best_single", *analysis.SIZE_FIELDS)
            combination["gain"] = fit.gain.difference
            combination |= {f"gain_{x}": getattr(fit.gain, x) for x in ("low", "high", "pvalue")}
        study = report.study
        record = {"results": list(report.markers.values()), **report.records}
        record |= {"winner": report.winner, "combination": combination}
        record |= {"positive": study.classes[1], "negative": study.classes[0]}
        record |= {"n_rows": study.cohort.is_usable.size, "confidence_level": study.options.level}
        return record | {"method": study.options.method} | get_fields(report, "findings", "notes")
