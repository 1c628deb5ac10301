"""The patients and markers of a diagnostic study, as read from its files."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from operator import or_
from typing import Any

import numpy as np
import pandas as pd

from rocpaper._arrays import Array, factorize
from rocpaper._formatting import format_count
from rocpaper._parameters import convert_value, parse_assignments
from rocpaper._validation import BinarySample, orient_scores
from rocpaper.errors import InputError, Param, format_values
from rocpaper.inference.variance import AucInfluence, estimate_aucs
from rocpaper.io._formats import check_encoding, is_workbook
from rocpaper.io._rows import match_categories
from rocpaper.io._values import find_category
from rocpaper.io.names import match_names, match_values, normalize_category
from rocpaper.io.table import CLASS_RANK_COLUMN, STACKED_LABEL, load_table
from rocpaper.options import MarkerOptions

MAX_PAIRWISE_MARKERS = 30
COMBINATION = "combination"  # the name of the combined marker


@dataclass(frozen=True)
class Marker:
    scores: Array
    rows: Array  # the mask of the rows that have a score, a label and any cluster
    direction: str = "higher"
    censoring: dict[str, tuple[int, float]] = field(default_factory=dict)
    levels: dict[float, str] = field(default_factory=dict)  # the names of ordered categories
    is_percent: bool = False

    def get_scores(self, rows: Array) -> Array:
        return _compress(self.scores, rows)


@dataclass(frozen=True)
class Cohort:
    source: str
    is_positive: Array
    has_label: Array
    is_usable: Array  # the rows with a label and any cluster
    clusters: Array | None
    markers: dict[str, Marker]
    columns: dict[str, Array]  # covariates, groups and, under the label's name, class ranks
    _aucs: dict[bytes, tuple[AucInfluence, list[str]]] = field(default_factory=dict, init=False)

    def select_rows(self, rows: Array) -> Cohort:
        markers = {}
        for name, marker in self.markers.items():
            markers[name] = replace(marker, scores=marker.scores[rows], rows=marker.rows[rows])
        clusters = None if self.clusters is None else self.clusters[rows]
        columns = {name: values[rows] for name, values in self.columns.items()}
        masks = (self.is_positive[rows], self.has_label[rows], self.is_usable[rows])
        return Cohort(self.source, *masks, clusters, markers, columns)

    def find_common_rows(self, *names: str) -> Array:
        return np.logical_and.reduce([self.markers[name].rows for name in names])

    def get_arguments(self, name: str, rows: Array | None = None) -> dict[str, Any]:
        """Return the keyword arguments for a public function of labels and scores."""
        marker = self.markers[name]
        rows = marker.rows if rows is None else rows
        cluster = None if self.clusters is None else self.clusters[rows]
        arrays = dict(y_true=_compress(self.is_positive, rows), y_score=marker.get_scores(rows))
        return arrays | {"direction": marker.direction, "cluster": cluster}

    def get_sample(self, *names: str, rows: Array | None = None) -> BinarySample:
        """Return some markers on `rows`, which are by default their common rows."""
        rows = self.find_common_rows(*names) if rows is None else rows
        markers = [self.markers[name] for name in names]
        scores = [orient_scores(marker.get_scores(rows), marker.direction) for marker in markers]
        clusters = None if self.clusters is None else factorize(self.clusters[rows])
        return BinarySample(_compress(self.is_positive, rows), scores, None, clusters)

    def get_aucs(self, *names: str) -> tuple[AucInfluence, list[int]]:
        """Return the AUCs on the common rows of some markers, and those markers' indices.

        Every marker that is complete on those rows is included, so that each is ranked only once.
        """
        if len(self.markers) > MAX_PAIRWISE_MARKERS:
            return estimate_aucs(self.get_sample(*names)), list(range(len(names)))
        rows = self.find_common_rows(*names)
        if (key := np.packbits(rows).tobytes()) not in self._aucs:
            complete = [name for name in self.markers if (self.markers[name].rows >= rows).all()]
            self._aucs[key] = (estimate_aucs(self.get_sample(*complete, rows=rows)), complete)
        influence, complete = self._aucs[key]
        return influence, list(map(complete.index, names))

    def count_patients(self, rows: Array) -> tuple[int, int]:
        return self.get_sample(rows=rows).unit_counts

    def count_clusters(self, rows: Array) -> dict[str, int]:
        """Return the record fields for the patients behind clustered measurements."""
        counts = () if self.clusters is None else self.count_patients(rows)
        return dict(zip(("n_negative_patients", "n_positive_patients"), counts, strict=False))


def _compress(values: Array, rows: Array) -> Array:
    return values if rows.all() else values[rows]


@dataclass(frozen=True)
class MarkerStudy:
    """Results describe `cohort`. Any `training` cohort selects thresholds and fits models."""

    options: MarkerOptions
    cohort: Cohort
    training: Cohort | None
    label: str
    classes: tuple[str, str]  # the names of the controls and of the cases
    fixed_thresholds: dict[str, list[float]]
    titles: dict[str, str]
    notes: list[str]
    is_screen: bool
    predictors: list[str]  # the columns that a combination uses besides the markers
    dropped_markers: tuple[str, ...] = ()
    combined_rows: Array | None = None  # of the first cohort

    @property
    def cohorts(self) -> list[Cohort]:
        return [self.cohort] if self.training is None else [self.training, self.cohort]

    def replace_markers(self, *markers: dict[str, Marker]) -> MarkerStudy:
        """Return a copy with new markers for each of the `cohorts`."""
        cohorts = [replace(x, markers=new) for x, new in zip(self.cohorts, markers, strict=True)]
        return replace(self, cohort=cohorts[-1], training=self.training and cohorts[0])

    def reverse_markers(self, names: list[str]) -> MarkerStudy:
        markers = [cohort.markers for cohort in self.cohorts]
        changes = [{name: replace(x[name], direction="lower") for name in names} for x in markers]
        return self.replace_markers(*map(or_, markers, changes, strict=True))


def load_study(options: MarkerOptions, file: Any, validation: Any) -> MarkerStudy:
    check_encoding(options, file, validation)
    categorical = _find_categorical_scores(file, options) if options.has_combination else []
    predictors = [*options.baseline, *categorical]
    scores = [name for name in options.score if name not in categorical]
    reading = replace(options, score=scores or options.score, adjust=options.adjust + predictors)
    cohort, classes, notes = _load_cohort(file, reading)
    training = None
    if validation is not None or options.validation_sheet:
        validation = file if validation is None else validation
        sheet = options.validation_sheet or (options.sheet if is_workbook(validation) else None)
        reading = replace(reading, skip_row=[], sheet=sheet)
        training = cohort
        cohort, other_classes, other_notes = _load_cohort(validation, reading)
        notes += other_notes + _describe_shared_patients((file, options), (validation, reading))
        controls = {normalize_category(classes[0]), normalize_category(other_classes[0])}
        if len(controls) > 1 and not options.negative:
            raise InputError(
                t"The controls are {classes[0]!r} in the training cohort, but {other_classes[0]!r} "
                t"in the validation cohort. Make them equal with {Param('replace')}."
            )
        if unmatched := format_values(training.markers.keys() ^ cohort.markers.keys()):
            raise InputError(f"Both cohorts require the same markers; only one has {unmatched}.")
        cohort = replace(cohort, markers={name: cohort.markers[name] for name in training.markers})
        if all(map(np.array_equal, _sort_scores(training), _sort_scores(cohort), strict=True)):
            raise InputError(
                t"The validation cohort, {cohort.source}, has the same data as the training "
                t"cohort. Name others with {Param('validation')} or {Param('validation_sheet')}."
            )
    elif options.train:
        training, cohort, split_notes = _split_cohort(cohort, options)
        notes += split_notes
    if training is not None:
        training = replace(training, source=f"{training.source} (training cohort)")
        cohort = replace(cohort, source=f"{cohort.source} (validation cohort)")
    names = {name: name for name in cohort.markers}
    combined = {COMBINATION: COMBINATION} if options.has_combination else {}
    fixed = _parse_thresholds(options, cohort, names | combined if training else names)
    displayed = (
        names | combined | {name: name for name in (*classes, *options.covariates, *predictors)}
    )
    titles = match_values("name", options.name, displayed)
    if len({titles.get(name, name) for name in names}) < len(names):
        raise InputError(t"{Param('name')} would give two markers one name.")
    is_screen = not set(scores) <= set(names)
    label = options.label or STACKED_LABEL
    study = MarkerStudy(
        options, cohort, training, label, classes, fixed, titles, notes, is_screen, predictors
    )
    return study.reverse_markers(match_names("lower", options.lower, names))


def _find_categorical_scores(file: Any, options: MarkerOptions) -> list[str]:
    """Return the scores that are unordered text, which have no AUC but can enter a combination."""
    names = [name for name in options.score if not {"*", "?"} & set(name)]
    frame = load_table(file, replace(options, missing=[]), labels=names).frame if names else {}
    categorical = [x for x in frame if not frame[x].astype(str).str.match(r"\W*\d").any()]
    for name in list(categorical):
        with suppress(InputError):  # ordered categories and booleans are markers
            load_table(file, options.select_column(name), numbers=name)
            categorical.remove(name)
    return categorical


def _sort_scores(cohort: Cohort) -> Iterator[Array]:
    for marker, label in product(cohort.markers.values(), (False, True)):
        yield np.sort(marker.scores[marker.rows & (cohort.is_positive == label)])


def _parse_thresholds(options: MarkerOptions, cohort: Cohort, names: dict) -> dict[str, list]:
    fixed: dict[str, list[float]] = {}
    for requested, texts in parse_assignments(options.threshold, split_last=True).items():
        for name, text in product(match_names("threshold", [requested], names), texts):
            marker = cohort.markers.get(name)
            is_percent = marker and marker.is_percent
            value = convert_value("threshold", text.removesuffix("%" if is_percent else ""), float)
            if is_percent and "%" not in text and 0 < value < 1:
                raise InputError(
                    t"{name} is in per cent, so {Param('threshold')} {text} is ambiguous. Write "
                    t"{text}% or {100 * value:g}%."
                )
            fixed[name] = list(dict.fromkeys([*fixed.get(name, ()), value]))
    has_criterion = options.criterion != "youden" or options.at_least or options.cost_ratio
    if has_criterion and len(fixed) == len(names):
        raise InputError(t"{Param('criterion')} has no effect: each {Param('threshold')} is fixed.")
    return fixed


def _load_cohort(file: Any, options: MarkerOptions) -> tuple[Cohort, tuple[str, str], list[str]]:
    groups = list(dict.fromkeys([*options.by, *parse_assignments(options.train)]))
    covariates = [name for name in dict.fromkeys(options.adjust) if name not in groups]
    positive = options.positive or options.class_order[-1:]
    pooled = [find_category(options.class_order, name) for name in positive]
    negative = options.negative or [x for i, x in enumerate(options.class_order) if i not in pooled]
    roles = options.select_fields("label", "cluster", "cases", "controls", "class_order")
    roles |= {"numbers": options.score, "labels": groups, "covariates": covariates}
    roles |= {"positive": positive, "negative": negative, "weight": options.weight}
    table = load_table(file, options, **roles)
    series = dict(table.frame.items())
    label = options.label or STACKED_LABEL
    columns = {name: series.pop(name).to_numpy() for name in groups + covariates}
    if options.class_order:
        columns[label] = series.pop(CLASS_RANK_COLUMN.format(label)).to_numpy()
    is_positive, has_label = _fill_missing(series.pop(label))
    cluster = options.cluster
    clusters, has_cluster = _fill_missing(series.pop(cluster)) if cluster else (None, True)
    is_usable = has_label & has_cluster
    markers = {}
    for name, column in series.items():
        scores, has_score = _fill_missing(column)
        levels: Any = dict(enumerate(table.metadata.get("levels", {}).get(name, ()), 1))
        censoring = table.metadata["limits"].get(name, {})
        is_percent = name in table.metadata.get("percent", ())
        rows = is_usable & has_score
        markers[name] = Marker(scores, rows, "higher", censoring, levels, is_percent)
    cohort = Cohort(table.source, is_positive, has_label, is_usable, clusters, markers, columns)
    return cohort, (table.metadata["negative"], table.metadata["positive"]), table.notes


def _fill_missing(column: pd.Series) -> tuple[Array, Array]:
    """Return the values with 0 for a missing one, and the mask of the others."""
    array = column.array
    return array.to_numpy(getattr(array.dtype, "numpy_dtype", None), na_value=0), ~array.isna()


def _describe_shared_patients(*sources: tuple[Any, MarkerOptions]) -> list[str]:
    """Two files may number their patients independently, so shared identifiers are not an error."""
    if (cluster := sources[0][1].cluster) is None:
        return []
    frames = (load_table(x, y.select_column(cluster), labels=cluster).frame for x, y in sources)
    count = len(set.intersection(*(set(frame[cluster].dropna()) for frame in frames)))
    note = f"Warning: {format_count(count, 'value')} of {cluster} occur in both cohorts. "
    note += "If those are the same patients, the validation is optimistically biased."
    return [note] if count else []


def _split_cohort(cohort: Cohort, options: MarkerOptions) -> tuple[Cohort, Cohort, list[str]]:
    is_training, is_assigned = np.ones((2, cohort.is_usable.size), bool)
    for column, values in parse_assignments(options.train).items():
        codes, names = pd.factorize(cohort.columns[column])
        is_training &= match_categories(codes, names, values, f"{cohort.source}, column {column!r}")
        is_assigned &= codes >= 0
    if not (is_validation := is_assigned & ~is_training).any():
        raise InputError(t"{Param('train')} selects every row, and leaves none for validation.")
    if cohort.clusters is not None:
        first = cohort.clusters[cohort.is_usable & is_training]
        second = cohort.clusters[cohort.is_usable & is_validation]
        if count := np.intersect1d(first, second).size:
            raise InputError(
                f"By {options.cluster}, {format_count(count, 'patient')} would be in both the "
                "training and the validation cohort. Keep each patient in one."
            )
    n_unassigned = int((~is_assigned).sum())
    note = f"Left out for belonging to neither cohort: {format_count(n_unassigned, 'row')}."
    cohorts = (cohort.select_rows(is_training), cohort.select_rows(is_validation))
    return *cohorts, [note] if n_unassigned else []


def list_pairs(names: Any) -> list[tuple[str, str]]:
    return list(combinations(names, 2)) if len(names) <= MAX_PAIRWISE_MARKERS else []
