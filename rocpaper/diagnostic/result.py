"""`evaluate`, which runs every requested analysis of a diagnostic study, and its result."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rocpaper._files import FRAME_NAME, is_path
from rocpaper._report import Report, format_call
from rocpaper.combination.markers import Combination
from rocpaper.curve import RocCurve
from rocpaper.diagnostic import analysis, models
from rocpaper.diagnostic.analysis import Record
from rocpaper.diagnostic.cohort import (
    COMBINATION,
    MAX_PAIRWISE_MARKERS,
    MarkerStudy,
    list_pairs,
    load_study,
)
from rocpaper.errors import InputError, Param, check_choice, check_fraction
from rocpaper.inference.comparison import TEST_METHODS
from rocpaper.inference.partial import sensitivity_interval
from rocpaper.options import MarkerOptions, document_options


@dataclass(frozen=True, repr=False)
class MarkerReport(Report):
    """The results of `evaluate`. A notebook displays them, and `save` writes them.

    Attributes
    ----------
    results : DataFrame
        One row for each marker.
    comparisons, parts, part_comparisons, subgroups, subgroup_comparisons : DataFrame
        The further analyses. One that was not requested is empty.
    adjusted, multiclass, plans : DataFrame
        Likewise.
    added_value, odds_ratios : DataFrame
        What each marker adds to the `baseline` model, and every term of the extended models.
    thresholds : DataFrame
        The accuracy at each prespecified threshold. `results` has a marker's first.
    winner : dict or None
        The best marker, with its AUC corrected for selection bias.
    combination : Combination or None
        As `combine_markers` returns it.
    findings, notes : list of str
        The results in prose, and what was read and assumed.
    methods : str
        A methods section for a paper.
    """

    study: MarkerStudy
    markers: dict[str, Record]
    leading: list[str]  # the markers that get the further analyses
    records: dict[str, list[Record]]  # of each further analysis
    adjusted_curves: dict[str, RocCurve]
    risks: dict[str, pd.DataFrame]  # out of sample, with and without each marker
    winner: Record | None
    combination: Combination | None

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in self.__dict__.get("records", ()):
            raise AttributeError(f"MarkerReport has no attribute {name!r}.")
        table = pd.DataFrame(self.records[name])
        is_by_marker = name == "added_value" and len(table)
        return table.set_index("name").rename_axis("marker") if is_by_marker else table

    def get_view(self) -> Any:
        from rocpaper.report.diagnostic import MarkerView

        return MarkerView(self)

    @cached_property
    def results(self) -> pd.DataFrame:
        table = pd.DataFrame(self.markers.values()).set_index("name")
        del table["tied_thresholds"]
        if self.winner:
            table.loc[self.winner["name"], "corrected_auc"] = self.winner["corrected_auc"]
        return table.rename_axis("marker")

    def curve_limits(self, marker: str) -> pd.DataFrame:
        """Return a marker's sensitivity at specificities 0.05 apart, with pointwise intervals."""
        check_choice("marker", marker, self.markers)
        arguments = self.study.cohort.get_arguments(marker)
        arguments["specificity"] = np.arange(19, 0, -1) / 20
        arguments["method"] = self.study.options.family
        points = sensitivity_interval(**arguments, confidence_level=self.study.options.level)
        table = pd.DataFrame({"specificity": points.at, "sensitivity": points.estimate})
        return table.assign(sensitivity_low=points.low, sensitivity_high=points.high)


@document_options(MarkerOptions, "Bossuyt et al. 2015", "your-data.md#Further analyses")
def evaluate(data: Any, **options: Any) -> MarkerReport:
    """Evaluate the markers in a data frame or a file, as `rocpaper evaluate` does.

    The keywords are the command's flags. A repeatable one takes a list, and one that is written
    COLUMN=VALUE takes a dict.

    Parameters
    ----------
    data : DataFrame, str or Path
        One row for each patient, or for each measurement.

    Returns
    -------
    MarkerReport
        With `results` by marker, the further analyses, and `save`.

    Examples
    --------
    >>> study = dict(label="diagnosis", positive="malignant", score=["mean_radius", "mean_texture"])
    >>> evaluate("example:wisconsin", **study).results["auc"].round(2).to_dict()
    {'mean_radius': 0.94, 'mean_texture': 0.78}
    """
    if "confidence_level" in options:
        options["level"] = options.pop("confidence_level")
    file = str(data) if is_path(data) else FRAME_NAME
    if (validation := options.get("validation")) is not None and not is_path(validation):
        options["validation"] = FRAME_NAME
    call = format_call("rp.evaluate", file, options)
    parsed = MarkerOptions.from_mapping(options | {"file": file})
    return analyse_study(parsed, call, (data, validation))


def analyse_study(options: MarkerOptions, call: str, sources: tuple | None = None) -> MarkerReport:
    """`sources` replace the file and the validation file that `options` name."""
    check_choice("method", options.method, TEST_METHODS)
    check_fraction("level", options.level)
    if options.plan is not None and not 0.5 <= options.plan <= 0.99:
        raise InputError(t"{Param('plan')} must be a power from 0.5 to 0.99; got {options.plan:g}.")
    if options.plan is not None and options.cluster:
        raise InputError(t"{Param('plan')} assumes one row per patient, not {Param('cluster')}.")
    study = load_study(options, *sources or (options.file, options.validation))
    study = analysis.drop_unusable_markers(study)
    if options.venkatraman and not list_pairs(study.cohort.markers):
        raise InputError(t"{Param('venkatraman')} requires 2 to {MAX_PAIRWISE_MARKERS} markers.")
    study = analysis.select_directions(study) if options.any_direction else study
    study, combination = models.combine_study(study) if options.has_combination else (study, None)
    results = analysis.analyse_markers(study)
    winner = analysis.correct_selection_bias(study, results)
    leading = list(results)
    if len(results) > MAX_PAIRWISE_MARKERS:
        ranked = dict.fromkeys([analysis.select_best(results), *analysis.rank_markers(results)])
        leading = list(ranked)[:MAX_PAIRWISE_MARKERS]
    common_rows = {x: study.cohort.find_common_rows(*x) for x in list_pairs(results)}
    pairs = [x for x, rows in common_rows.items() if min(study.cohort.count_patients(rows)) > 1]
    records = {"comparisons": analysis.compare_pairs(study, pairs)}
    records["thresholds"] = list(analysis.analyse_fixed_thresholds(study))
    records |= analysis.analyse_regions(study, leading, pairs)
    records |= analysis.analyse_subgroups(study, results, leading)
    records["adjusted"], curves = analysis.adjust_for_covariates(study, leading)
    records["multiclass"] = list(analysis.estimate_multiclass(study, leading))
    records["plans"] = list(analysis.plan_studies(study, results, winner))
    names = [
        name for name in leading if options.baseline and not (combination and name == COMBINATION)
    ]
    added = [models.estimate_added_value(study, name) for name in names]
    risks = {record["name"]: record.pop("risks") for record in added}
    records["odds_ratios"] = [row for record in added for row in record.pop("odds_ratios")]
    records["added_value"] = analysis.adjust_pvalues(added, "lr_pvalue")
    return MarkerReport(call, study, results, leading, records, curves, risks, winner, combination)
