import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rocpaper as rp

LABELS = [0, 0, 1, 1]
SCORES = [1, 3, 2, 4]
LARGE_INTEGER = 2**60


@pytest.mark.parametrize(
    "scores",
    [
        *(np.array(SCORES, dtype) for dtype in ("i1", "u1", "u8", "f2", "f4", "g", "O", "M8[D]")),
        *(pd.Series(SCORES, dtype=dtype) for dtype in ("Int64", "Float32", "int64[pyarrow]")),
        pl.Series(SCORES),
        np.array(SCORES)[:, None],
        [Decimal(score) for score in SCORES],
        pd.Categorical(["low", "high", "mid", "top"], ["low", "mid", "high", "top"], ordered=True),
        pd.Categorical([9, 7, 8, 6], [9, 8, 7, 6], ordered=True),
        pl.Series(list("zxyw"), dtype=pl.Enum(list("zyxw"))),
        np.array(SCORES) + LARGE_INTEGER,
        [score + 10**30 for score in SCORES],
        [0.5, LARGE_INTEGER + 2, LARGE_INTEGER + 1, LARGE_INTEGER + 3],
        np.array([-128, 1, 0, 127], "i1"),
    ],
)
def test_auc_accepts_ordered_score_types(scores):
    assert rp.auc(LABELS, scores) == 0.75
    assert rp.auc(LABELS, scores, direction="lower") == 0.25


@pytest.mark.parametrize(
    ("labels", "pos_label"),
    [
        ([False, False, True, True], None),
        ([-1, -1, 1, 1], None),
        ([0.0, 0.0, 1.0, 1.0], None),
        (pd.Series(LABELS, dtype="boolean"), None),
        ([2, 2, 1, 1], 1),
        ([1, 1, 0, 0], 0),
        (pd.Categorical(list("bbaa")), "a"),
        (pl.Series(list("bbaa")), "a"),
    ],
)
def test_auc_accepts_binary_label_types(labels, pos_label):
    assert rp.auc(labels, SCORES, pos_label=pos_label) == 0.75


@pytest.mark.parametrize(
    "scores",
    [
        [*SCORES, None],
        pd.Series([*SCORES, pd.NA], dtype="Int64"),
        pd.Series([*(LARGE_INTEGER + score for score in SCORES), pd.NA], dtype="Int64"),
        pl.Series([*(LARGE_INTEGER + score for score in SCORES), None]),
        np.ma.masked_equal([*SCORES, 0], 0),
    ],
)
def test_missing_scores_follow_nan_policy(scores):
    with pytest.raises(ValueError, match="y_score is missing in 1 of 5"):
        rp.auc([*LABELS, 1], scores)
    assert rp.auc([*LABELS, 1], scores, nan_policy="omit") == 0.75


@pytest.mark.parametrize("missing_value", [None, np.nan, pd.NA])
def test_missing_label_is_not_a_class(missing_value):
    assert rp.auc([*"bbaa", missing_value], [*SCORES, 9], pos_label="a", nan_policy="omit") == 0.75


@pytest.mark.parametrize(
    ("labels", "scores", "options", "message"),
    [
        ([1, 1, 2, 2], SCORES, {}, "pos_label"),
        ([0, 1, 2, 2], SCORES, {"pos_label": 2}, "two classes"),
        (LABELS, SCORES, {"pos_label": "yes"}, "not in y_true"),
        ([], [], {}, "two classes"),
        (LABELS, SCORES[:3], {}, "4 rows but y_score has 3"),
        (LABELS, list("1324"), {}, "real numbers"),
        (LABELS, [1j, 2, 3, 4], {}, "real numbers"),
        (LABELS, np.ones((4, 2)), {}, "one-dimensional"),
        (LABELS, SCORES, {"direction": "auto"}, "direction"),
        (LABELS, SCORES, {"sample_weight": [1, 1, 0, 0]}, "two classes"),
        (pd.Series(LABELS), pd.Series(SCORES)[::-1], {}, "different indexes"),
    ],
)
def test_invalid_input_error_names_the_cause(labels, scores, options, message):
    with pytest.raises(ValueError, match=message):
        rp.auc(labels, scores, **options)


def test_thresholds_preserve_categorical_and_datetime_types():
    grades = pd.Series(
        pd.Categorical(["mild", "mild", "bad", "dire"], ["mild", "bad", "dire"], True)
    )
    assert rp.threshold_table(LABELS, grades)["threshold"].tolist() == ["dire", "bad", "mild"]
    days = pd.Series(pd.date_range("2020", periods=4))
    assert rp.best_threshold(LABELS, days).threshold == days[2]


def test_estimators_accept_read_only_input(draw):
    labels, scores = draw(20, 20)
    labels.flags.writeable = False
    scores.flags.writeable = False
    assert all(rp.roc(labels, scores, method=method).auc > 0.5 for method in rp.METHODS)


def test_auc_interval_does_not_import_large_dependencies():
    script = "import sys, rocpaper; rocpaper.auc_interval([0, 1], [1, 2]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pandas", "scipy.stats", "scipy.optimize", "matplotlib", "cvxpy"}.intersection(
        modules
    )


@pytest.mark.parametrize("categories", [[3, 2, 1], ["low", "mid", "high"]])
def test_ordered_arrow_dictionary_keeps_its_order(categories):
    array = pa.array(pd.Categorical.from_codes([0, 0, 1, 2], categories, ordered=True))
    series = pd.Series(array, dtype=pd.ArrowDtype(array.type))
    for scores in (array, pa.chunked_array([array[:1], array[1:]]), series):
        assert rp.auc([0, 0, 1, 1], scores) == 1
        assert rp.best_threshold([0, 0, 1, 1], scores).threshold == categories[1]
        assert rp.multiclass_auc(scores, [1, 2, 3, 4]).estimate == 1
    table = pd.DataFrame({"y": [0, 0, 1, 1], "x": series})
    assert rp.evaluate(table, label="y", score="x").results["auc"].item() == 1


def test_arrow_chunks_with_different_orders_are_rejected():
    chunks = [pa.array(pd.Categorical([*text], ordered=True)) for text in ("bc", "abc")]
    with pytest.raises(ValueError, match="different orders"):
        rp.auc([1, 1, 0, 1, 1], pa.chunked_array(chunks))


NAIVE_TIMES = pd.Series(pd.date_range("2020-01-01", periods=4))
AWARE_TIMES = NAIVE_TIMES.dt.tz_localize("Asia/Tashkent")


@pytest.mark.parametrize(
    "scores",
    [
        NAIVE_TIMES.dt.date.tolist(),
        NAIVE_TIMES.dt.to_pydatetime().tolist(),
        AWARE_TIMES,
        AWARE_TIMES.tolist(),
        pl.from_pandas(AWARE_TIMES),
        (NAIVE_TIMES - NAIVE_TIMES[0]).tolist(),
    ],
)
def test_times_are_scores_and_thresholds(scores):
    labels = [0, 0, 1, 1]
    assert rp.auc(labels, scores) == 1 and rp.best_threshold(labels, scores).threshold == scores[2]
    assert rp.auc([1, *labels], [None, *scores], nan_policy="omit") == 1
    result = rp.accuracy_at(labels, scores, threshold=scores[2])
    assert (result.tp, result.fp) == (2, 0) and len(rp.threshold_table(labels, scores)) >= 4


def test_time_threshold_is_exact_and_in_zone_of_scores():
    labels = [0, 0, 1, 1]
    assert rp.accuracy_at(labels, AWARE_TIMES, threshold="2020-01-03").tp == 2
    assert rp.accuracy_at(labels, NAIVE_TIMES.dt.date, threshold="2020-01-03 12:00").tp == 1
    with pytest.raises(ValueError, match="time zone"):
        rp.accuracy_at(labels, NAIVE_TIMES, threshold=AWARE_TIMES[2])
    with pytest.raises(ValueError, match="time zone"):
        rp.auc([0, 1], [NAIVE_TIMES[0], AWARE_TIMES[1]])


def test_multiclass_auc_follows_stated_order_of_unnamed_columns():
    labels = [0, 1, 2] * 2
    matrix = np.eye(3)[labels][:, ::-1]
    for scores in (matrix, pd.DataFrame(matrix), pd.DataFrame(matrix, columns=[2, 1, 0])):
        assert rp.multiclass_auc(labels, scores, classes=[2, 1, 0]).estimate == 1


@pytest.mark.parametrize("convert", [pd.DataFrame, lambda x: pa.table(pd.DataFrame(x))])
def test_single_column_table_keeps_category_order(convert):
    scores = convert({"x": pd.Categorical([3, 3, 2, 1], [3, 2, 1], ordered=True)})
    assert rp.auc([0, 0, 1, 1], scores) == 1


@pytest.mark.parametrize("threshold", [3, "soon"])
def test_threshold_for_dates_must_be_time(threshold):
    with pytest.raises(ValueError, match="threshold must be a time"):
        rp.accuracy_at([0, 0, 1, 1], pd.date_range("2000", periods=4), threshold=threshold)
