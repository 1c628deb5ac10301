"""Cell formats, date formats, indexes and weights that a file declares."""

import struct
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlsxwriter

import rocpaper as rp

WORKBOOKS = Path(__file__).with_name("workbooks")


@pytest.fixture
def write_workbook(tmp_path):
    def write_rows(rows, formats=()):
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        for address, number_format in dict(formats).items():
            workbook.active[address].number_format = number_format
        workbook.save(tmp_path / "t.xlsx")
        return tmp_path / "t.xlsx"

    return write_rows


@pytest.mark.parametrize(
    ("number_format", "expected"),
    [("0%", 7), ("0.00%", 7), ("[Red]0.0%;-0.0%", 7), ('0.00"%"', 0.07), (r"0.00\%", 0.07)],
)
def test_percent_format_gives_displayed_value(write_workbook, number_format, expected):
    path = write_workbook([["x"], [0.07], [12.5]], {"A2": number_format, "A1": number_format})
    assert rp.read_table(path, numbers="x")["x"].tolist() == [expected, 12.5]


@pytest.mark.parametrize("name", ["percent.xls", "percent.ods"])
def test_percent_format_in_xls_and_ods(name):
    table = rp.read_table(WORKBOOKS / name, numbers="x", decimal=",")
    assert table["x"].tolist() == [7, 12.345, 20]


def test_plain_fraction_beside_percentages_is_rejected(write_workbook):
    path = write_workbook([["x"], [0.07], [0.125]], {"A2": "0%"})
    with pytest.raises(ValueError, match=r"row 3.*could be a fraction"):
        rp.read_table(path, numbers="x")


def test_missing_code_matches_stored_value_of_percentage(write_workbook):
    path = write_workbook([["x"], [0.07], [0.2], [-999]], dict.fromkeys(["A2", "A3", "A4"], "0%"))
    assert rp.read_table(path, numbers="x", missing=-999)["x"].count() == 2
    with pytest.raises(ValueError, match="may be a code"):
        rp.read_table(path, numbers="x")


def test_threshold_below_one_requires_percent_sign(write_workbook):
    rows = [["y", "x"], [0, 0.004], [1, 0.005], [1, 0.6]]
    path = write_workbook(rows, dict.fromkeys(["B2", "B3", "B4"], "0.0%"))
    report = rp.evaluate(path, label="y", score="x", threshold=["x=0.5%", "x=50"])
    assert report.thresholds["tp"].tolist() == [2, 1]
    with pytest.raises(ValueError, match=r"Write 0\.5% or 50%"):
        rp.evaluate(path, label="y", score="x", threshold="x=0.5")


def test_where_bound_below_one_requires_percent_sign(write_workbook):
    path = write_workbook([["x"], [0.004], [0.1], [0.6]], dict.fromkeys(["A2", "A3", "A4"], "0%"))
    assert rp.read_table(path, numbers="x", where="x>=0.5%")["x"].tolist() == [10, 60]
    with pytest.raises(ValueError, match=r"Write 0\.5% or 50%"):
        rp.read_table(path, numbers="x", where="x>=0.5")


def test_wide_header_may_be_merged_over_two_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for column, title in enumerate(["country", "2001", "2002", "2003", "2004"]):
            sheet.merge_range(0, column, 1, column, title)
        sheet.write_row(2, 0, ["AT", 1, 2, 3, 4])
    panel = rp.read_panel(tmp_path / "t.xlsx", "value", unit="country")
    assert panel["value"].tolist() == [1, 2, 3, 4]


def test_formula_without_cached_value_is_rejected_only_if_read(write_workbook):
    rows = [["id", "y", "x", "z"], [1, 0, 1, 1], ["=A2+1", 1, 2, "=C3"], ["Mean", None, "=C2"]]
    path = write_workbook(rows)
    assert rp.read_table(path, label="y", numbers="x")["x"].tolist() == [1, 2]
    with pytest.raises(ValueError, match=r"row 3, column 'z'.*D3.*no cached value"):
        rp.read_table(path, label="y", numbers="z")
    with pytest.raises(ValueError, match=r"row 3, column 'y'.*no cached value"):
        rp.read_table(WORKBOOKS / "percent.ods", numbers="y")


def test_xlsxwriter_placeholder_is_not_cached_value(tmp_path):
    for name, values in (("cached", [0, 0.5]), ("placeholder", [0, 0])):
        with xlsxwriter.Workbook(tmp_path / f"{name}.xlsx") as workbook:
            sheet = workbook.add_worksheet()
            sheet.write("A1", "x")
            for row, value in enumerate(values, 1):
                sheet.write_formula(row, 0, "=B1", workbook.add_format({"num_format": 9}), value)
    assert rp.read_table(tmp_path / "cached.xlsx", numbers="x")["x"].tolist() == [0, 50]
    with pytest.raises(ValueError, match=r"A2.*no cached value"):
        rp.read_table(tmp_path / "placeholder.xlsx", numbers="x")


@pytest.mark.parametrize("title", ["A title", ""])
def test_header_is_found_below_at_most_200_rows(write_workbook, tmp_path, title):
    def write_files(count):
        (tmp_path / "t.csv").write_text(f"{title}\n" * count + "y,x\n0,1\n1,2\n")
        return tmp_path / "t.csv", write_workbook([[title]] * count + [["y", "x"], [0, 1], [1, 2]])

    for path in write_files(200):
        assert rp.read_table(path, label="y", numbers="x").index.tolist() == [202, 203]
    for path in write_files(201):
        with pytest.raises(ValueError, match="limit is 200 rows"):
            rp.read_table(path, label="y", numbers="x")


@pytest.mark.parametrize(
    ("formats", "number", "expected"),
    [
        (["%td", "%-td", "%tdCCYY", "%-tdDD/NN/CCYY", "%d", "%-dCY-N-D"], 17501, "2007-12"),
        (["%tc", "%-tc", "%tcHH:MM"], 17501 * 86_400_000, "2007-12"),
        (["%tC", "%-tCCCYY"], 17501 * 86_400_000 + 23_000, "2007-12"),
        (["%tw", "%-tw"], 47 * 52 + 51, "2007-12"),
        (["%tm", "%-tmCCYY!mNN"], 575, "2007-12"),
        (["%tq", "%-tq"], -1, "1959Q4"),
        (["%th", "%-th"], 95, "2007-07/2007-12"),
        (["%ty", "%-ty", "%tg", "%-9.0g"], 2007, "2007"),
    ],
)
def test_stata_date_format_gives_period(tmp_path, formats, number, expected):
    frame = pd.DataFrame({"start": float(number), "end": [number, np.nan]})
    for text in formats:
        pyreadstat.write_dta(frame, tmp_path / "t.dta", variable_format=dict.fromkeys(frame, text))
        crises = rp.read_crises(tmp_path / "t.dta")
        assert crises["start"].tolist() == [expected] * 2 and crises["end"].count() == 1


@pytest.mark.parametrize(
    ("frequency", "expected"),
    [
        ("Q", "2007Q2"),
        ("Q-MAR", "2007Q2"),
        ("Q-JAN", "2007-05/2007-07"),
        ("Y-JUN", "2006-07/2007-06"),
        ("M", "2007-05"),
    ],
)
def test_pandas_period_keeps_its_months(tmp_path, frequency, expected):
    periods = pd.period_range(pd.Period("2007-05-15", "D").asfreq(frequency), periods=5, name="t")
    frame = pd.DataFrame({"x": range(5)}, periods)
    frame.to_parquet(tmp_path / "index.parquet")
    frame.reset_index().to_parquet(tmp_path / "column.parquet")
    for source in (frame, frame.T.reset_index(), *tmp_path.iterdir()):
        assert rp.read_panel(source, "x", period="t")["t"].iloc[0] == expected


@pytest.mark.parametrize("frequency", ["Q-MAR", "Q-JAN", "Y-JUN"])
def test_crisis_falls_in_fiscal_period_that_contains_it(frequency):
    periods = pd.period_range("2000", periods=12, freq=frequency)
    panel = pd.DataFrame({"t": periods, "x": np.arange(12) == 5})
    design = dict(period="t", window=(1, 1), post=1, covered=(periods[0], periods[-1]))
    for start in (periods[6], periods[6].start_time, periods[6].end_time):
        crises = pd.DataFrame({"start": [start], "end": [start]})
        for table in (panel, rp.read_panel(panel, "x", period="t")):
            assert np.flatnonzero(rp.label_periods(table, crises, **design) == 1).tolist() == [5]


def test_parquet_keeps_named_range_index_and_category_order(tmp_path):
    grade = pd.Categorical(["high", "low", "mid"], ["low", "mid", "high"], ordered=True)
    frame = pd.DataFrame({"grade": grade}, pd.RangeIndex(2001, 2004, name="year"))
    frame.to_parquet(tmp_path / "t.parquet")
    table = rp.read_table(tmp_path / "t.parquet", numbers=["year", "grade"], where="grade>=mid")
    assert table.to_numpy().tolist() == [[2001, 3], [2003, 2]]
    assert len(rp.read_table(tmp_path / "t.parquet", numbers="year")) == 3


@pytest.mark.parametrize(("categories", "use_dictionary"), [([3, 2, 1], True), ([*"cba"], False)])
def test_parquet_without_stored_order_is_rejected_as_score(tmp_path, categories, use_dictionary):
    frame = pd.DataFrame({"x": pd.Categorical(categories[::-1], categories, ordered=True)})
    frame.to_parquet(path := tmp_path / "t.parquet", use_dictionary=use_dictionary)
    with pytest.raises(ValueError, match=r"column 'x'.*does not store the order"):
        rp.read_table(path, numbers="x")
    assert rp.read_table(frame, numbers="x")["x"].tolist() == [3, 2, 1]
    assert rp.read_table(path, labels="x")["x"].tolist() == list(map(str, categories[::-1]))


def test_numeric_categories_in_parquet_are_nominal_covariate(tmp_path):
    pd.DataFrame({"site": pd.Categorical([7, 2, 9])}).to_parquet(tmp_path / "t.parquet")
    assert rp.read_table(tmp_path / "t.parquet", covariates="site")["site"].tolist() == [*"729"]


def test_wide_parquet_keeps_named_index_and_fiscal_periods(tmp_path):
    periods = pd.period_range("2001Q1", periods=4, freq="Q-MAR")
    frame = pd.DataFrame([[1, 2, 3, 4]], pd.Index(["AT"], name="country"), periods)
    frame.to_parquet(tmp_path / "t.parquet")
    panel = rp.read_panel(tmp_path / "t.parquet", "value", unit="country")
    assert panel.iloc[0].tolist() == ["AT", "2000Q2", 1]


def test_parquet_may_repeat_name_of_unused_column(tmp_path):
    pq.write_table(pa.table([[1], [2], [3]], names=["a", "a", "x"]), tmp_path / "t.parquet")
    assert rp.read_table(tmp_path / "t.parquet", numbers="x")["x"].tolist() == [3]


def test_parquet_page_checksum_is_verified(tmp_path):
    settings = dict(compression=None, use_dictionary=False, write_statistics=False)
    path = tmp_path / "t.parquet"
    pd.DataFrame({"x": [1.5, 2.5]}).to_parquet(path, write_page_checksum=True, **settings)
    path.write_bytes(path.read_bytes().replace(struct.pack("<d", 2.5), struct.pack("<d", 3.5)))
    with pytest.raises(ValueError, match=r"t\.parquet cannot be read.*checksum"):
        rp.read_table(path, numbers="x")


def test_weekly_period_belongs_to_month_of_its_last_day():
    frame = pd.DataFrame({"t": pd.period_range("2001-01-22", periods=3, freq="W"), "x": [1, 2, 4]})
    assert rp.read_panel(frame, "x", period="t", frequency="monthly")["x"].tolist() == [1, 3]


@pytest.mark.parametrize(("width", "position"), [(3, 3), (20, 5), (255, 34), (300, 40), (600, 78)])
def test_spss_weight_is_found_after_string_variable(tmp_path, width, position):
    frame = pd.DataFrame({"note": "a" * width, "x": [1, 2, 3], "n": [2, np.nan, 1], "z": 5})
    pyreadstat.write_sav(frame, path := tmp_path / "t.sav")
    content = bytearray(path.read_bytes())
    assert content.index(b"N       ") == 176 + 32 * (position - 1) + 24
    struct.pack_into("<i", content, 76, position)
    path.write_bytes(content)
    assert rp.read_table(path, numbers="x")["x"].tolist() == [1, 1, 3]
