"""Variants of the irregularities that the files in cases/ contain."""

import gzip
import json
from datetime import date

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlsxwriter

import rocpaper as rp


@pytest.fixture
def write_file(tmp_path):
    def write_content(content, name="t.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write_content


def format_column(name, *cells):
    return f"{name};x\n" + "".join(f"{cell};{index}\n" for index, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "ranks"),
    [
        (["<0,05", "0,05", "< 0,01", "7,5", ">1000"], [1.5, 3, 1.5, 4, 5]),
        (["≤1", "2", ">=9", "3", ">5"], [1, 2, 4.5, 3, 4.5]),
    ],
)
def test_censored_values_rank_as_ties_beyond_measured_values(write_file, cells, ranks):
    table = rp.read_table(write_file(format_column("crp", *cells)), numbers="crp")
    assert table["crp"].rank().tolist() == ranks and "ranked as ties" in table.attrs["notes"][0]


@pytest.mark.parametrize("cells", [["<5", "3", "9"], ["≤3", "3", "9"], [">5", "3", "9"]])
def test_detection_limit_within_measured_range_is_rejected(write_file, cells):
    with pytest.raises(ValueError, match=r"row 2.*rank is unknown"):
        rp.read_table(write_file(format_column("crp", *cells)), numbers="crp")


@pytest.mark.parametrize("text", ["Undetermined", "<LOD", "neg"])
def test_censored_text_error_suggests_replace_and_not_missing(write_file, text):
    path = write_file(format_column("ct", 21, text, text.upper(), 30))
    with pytest.raises(ValueError, match="replace") as error:
        rp.read_table(path, numbers="ct")
    assert "missing" not in str(error.value)
    assert rp.read_table(path, numbers="ct", replace={text: 999})["ct"].tolist() == [
        21,
        999,
        999,
        30,
    ]


@pytest.mark.parametrize("code", [-999, 9999, -99])
def test_outlying_sentinel_requires_missing_or_replace(write_file, code):
    path = write_file(format_column("crp", 3, 40, code, 12))
    with pytest.raises(ValueError, match=f"row 4.*missing='{code}'"):
        rp.read_table(path, numbers="crp")
    assert rp.read_table(path, numbers="crp", missing=code)["crp"].count() == 3
    assert rp.read_table(path, numbers="crp", replace=f"{code}={code}")["crp"][4] == code


def test_sentinel_within_data_range_is_kept(write_file):
    assert (
        rp.read_table(write_file(format_column("crp", 300, 999, 750)), numbers="crp")["crp"].max()
        == 999
    )


def test_cluster_ids_differing_in_case_require_replace(write_file):
    path = write_file(format_column("id", "a1", "a1", "A1", "b2"))
    with pytest.raises(ValueError, match=r"row 4.*'A1' differs from 'a1'"):
        rp.read_table(path, cluster="id")
    for replacement, cluster_count in (("a1", 2), ("c3", 3)):
        assert (
            rp.read_table(path, cluster="id", replace={"A1": replacement})["id"].nunique()
            == cluster_count
        )


def test_positive_classes_are_pooled_and_unlisted_classes_dropped(write_file):
    path = write_file(format_column("stage", "none", "mild", "severe", "other", "none"))
    with pytest.raises(ValueError, match="negative"):
        rp.read_table(path, label="stage", positive=["mild", "severe"])
    table = rp.read_table(path, label="stage", positive=["mild", "severe"], negative="none")
    assert table["stage"].to_dict() == {2: False, 3: True, 4: True, 6: False}


def test_differential_missingness_is_reported_in_notes(rocpaper, write_file):
    rows = "".join(f"{n % 2},{'' if n % 4 == 1 else n}\n" for n in range(20))
    output = rocpaper(
        "evaluate", write_file("ill,crp\n" + rows), "--label=ill", "--score=crp", "--json"
    )
    assert "mostly in one class: 5 of 10 with ill 1" in " ".join(json.loads(output[1])["notes"])


@pytest.mark.parametrize(
    ("cells", "periods"),
    [
        (["1990Q01", "1990Q02"], ["1990Q1", "1990Q2"]),
        (["1990", "1990,25", "1990,5"], ["1990Q1", "1990Q2", "1990Q3"]),
        (["1990", "1990.083", "1990.917"], ["1990-01", "1990-02", "1990-12"]),
        (["1990.09", "1990.1", "1990.11"], ["1990-09", "1990-10", "1990-11"]),
        ([19901, 19902, 19903, 19904, 19911], ["1990Q1", "1990Q2", "1990Q3", "1990Q4", "1991Q1"]),
        ([39417, 39448], ["2007-12", "2008-01"]),
        (
            ["2015 йил июн", "2015-yil 1-iyul holatiga", "sentyabr 2015"],
            ["2015-06", "2015-07", "2015-09"],
        ),
        (["2015-yil II chorak", "3 кв. 2015 г."], ["2015Q2", "2015Q3"]),
        (["Jan-40", "Dec-39"], ["1940-01", "2039-12"]),
    ],
)
def test_period_format_is_inferred_from_column(write_file, cells, periods):
    assert (
        rp.read_panel(write_file(format_column("period", *cells)), "x")["period"].tolist()
        == periods
    )


@pytest.mark.parametrize(
    ("cells", "periods_by_format"),
    [
        (["2005-06", "2006-07"], {"%Y-%y": ["2005", "2006"], "%Y-%m": ["2005-06", "2006-07"]}),
        ([200503, 200504], {"%Y%q": ["2005Q3", "2005Q4"], "%Y%m": ["2005-03", "2005-04"]}),
    ],
)
def test_ambiguous_periods_require_date_format(write_file, cells, periods_by_format):
    path = write_file(format_column("period", *cells))
    for date_format, periods in periods_by_format.items():
        with pytest.raises(ValueError, match=f"row 2.*{date_format}"):
            rp.read_panel(path, "x")
        assert rp.read_panel(path, "x", date_format=date_format)["period"].tolist() == periods


@pytest.mark.parametrize(
    ("subperiod", "expected"), [("IV", "2001Q4"), ("11", "2001-11"), ("май", "2001-05")]
)
def test_period_is_combined_from_two_columns(write_file, subperiod, expected):
    panel = rp.read_panel(
        write_file(f"part,year,x\n{subperiod},2001,5\n"), "x", period=["year", "part"]
    )
    assert panel["year"].tolist() == [expected]


def test_aggregation_keeps_short_crisis_and_rejects_duplicate_date(write_file):
    text = "day,x,c\n2000-01-05,1,0\n2000-02-09,,1\n2000-03-09,2,0\n2000-04-01,7,0\n"
    options = dict(period="day", frequency="quarterly", crisis_column="c")
    panel = rp.read_panel(write_file(text), "x", **options)
    assert panel.to_numpy().tolist() == [["2000Q1", 1.5, 1], ["2000Q2", 7, 0]]
    with pytest.raises(ValueError, match=r"more than once.*unit"):
        rp.read_panel(write_file(text + "2000-04-01,9,0\n"), "x", **options)


MIXED_FREQUENCY_TSV = (
    "freq,geo\\TIME_PERIOD\t2000 \t2000-Q1 \t2000-Q2 \t2001 \t2001-Q1 \n"
    "A,XA\t1.5 p\t: \t: \t2 \t: \nQ,XA\t: \t3 \t: c\t: \t5.250 be\n"
)


def test_gzipped_file_with_mixed_frequencies(write_file):
    path = write_file(gzip.compress(MIXED_FREQUENCY_TSV.encode()), "t.tsv.gz")
    annual, quarterly = (
        rp.read_panel(path, "value", unit="geo", where={"freq": code}) for code in "AQ"
    )
    assert annual.to_numpy().tolist() == [["XA", "2000", 1.5], ["XA", "2001", 2]]
    np.testing.assert_array_equal(quarterly["value"], [3, np.nan, 5.25])
    with pytest.raises(ValueError, match="no column 'country'"):
        rp.read_panel(path, "A", unit="country")


def test_crisis_list_without_end_column(write_file):
    crises = rp.read_crises(write_file("country,start,note\nAT,2008,banks\n"), unit="country")
    assert crises.iloc[0].tolist() == ["AT", "2008", "2008"] and crises.attrs["notes"]
    with pytest.raises(ValueError, match="'finish' contains dates"):
        rp.read_crises(write_file("start,finish\n2008,2010\n"))


def test_only_unmatched_unit_names_are_reported(crisis_panel):
    panel, crises, design = crisis_panel
    crises = crises.replace({"AT": "AT*", "DK": "DK (2)", "FI": "XX"})
    with pytest.raises(ValueError, match=r"in the panel: 'FI'\. Only in the list: 'XX'\."):
        rp.label_periods(panel, crises, **design, unlisted="calm")


def test_excluded_periods_keep_windows_of_their_crises(crisis_panel):
    panel, crises, design = crisis_panel
    spans = [("1997", "1998"), ("2010Q1", "2010Q1")]
    labels = rp.label_periods(panel, crises, **design, exclude=spans)
    is_excluded = panel["quarter"].str.match("1997|1998|2010Q1")
    pd.testing.assert_series_equal(
        labels, rp.label_periods(panel, crises, **design).mask(is_excluded)
    )


def test_spss_and_stata_metadata_are_applied(tmp_path):
    frame = pd.DataFrame(
        {"crp": [1.5, 999, 3], "sign": [0, 1, 1], "grade": [1, 2, 2], "t": [0, 1, 5]}
    )
    labels = {"sign": {0: "no", 1: "yes"}, "grade": {1: "1 = mild", 2: "2 = severe"}}
    spss_path = str(tmp_path / "t.sav")
    stata_path = str(tmp_path / "t.dta")
    pyreadstat.write_sav(
        frame, spss_path, variable_value_labels=labels, missing_ranges={"crp": [999]}
    )
    table = rp.read_table(spss_path, numbers=["crp", "sign", "grade"])
    np.testing.assert_array_equal(table, frame.iloc[:, :3].replace(999, np.nan))
    pyreadstat.write_dta(frame, stata_path, variable_format={"t": "%tq"})
    assert rp.read_panel(stata_path, "sign", period="t")["t"].tolist() == [
        "1960Q1",
        "1960Q2",
        "1961Q2",
    ]
    pd.DataFrame({"t": pd.to_datetime([date(2007, 3, 9)]), "x": 1}).to_stata(
        stata_path, convert_dates={"t": "td"}
    )
    assert rp.read_panel(stata_path, "x", period="t")["t"].tolist() == ["2007-03"]


def test_stray_cell_affects_only_its_own_sheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        workbook.add_worksheet("data").write_column("A1", ["marker", 1, 2])
        notes = workbook.add_worksheet("notes")
        notes.write("A1", "other")
        notes.write("CV900000", "x")
    assert len(rp.read_table(tmp_path / "t.xlsx", numbers="marker")) == 2
    with pytest.raises(ValueError, match=r"CV900000.*limit"):
        rp.read_table(tmp_path / "t.xlsx", numbers="other")


@pytest.mark.parametrize(
    ("build_content", "message"),
    [
        (lambda: b"marker," * 10**6, "first line"),
        (lambda: b"marker,x\n1," + b"a" * 4 * 10**7, "unterminated row"),
        (lambda: np.random.default_rng(0).bytes(10**5), "not text"),
    ],
)
def test_non_tabular_content_is_rejected(write_file, build_content, message):
    with pytest.raises(ValueError, match=message):
        rp.read_table(write_file(build_content()), numbers="marker")


def test_memory_error_exits_with_message(rocpaper, write_file, monkeypatch):
    def raise_memory_error(*arguments):
        raise MemoryError

    monkeypatch.setattr("rocpaper.io.table.open_sheets", raise_memory_error)
    status, _, errors = rocpaper("evaluate", write_file("a,b"), "--label=a", "--score=b")
    assert status == 2 and "not enough memory" in errors


@pytest.mark.parametrize(
    "last_row", ["United Kingdom,Dec 2007,Jun 2009", "Bosnia and Herzegovina Fed,Dec 2007,"]
)
def test_last_crisis_with_text_dates_is_not_footer(write_file, last_row):
    text = f"country,start,end\nItaly,Jan 1992,Feb 1995\n{last_row}\n\nSource: our own dating\n"
    assert rp.read_crises(write_file(text), unit="country")["start"].tolist() == [
        "1992-01",
        "2007-12",
    ]


def test_last_score_in_text_is_not_footer(write_file):
    with pytest.raises(ValueError, match=r"row 4, column 'ill': 'not detected'"):
        rp.read_table(
            write_file("ill,well\n3,1\n4,2\nnot detected,\n"), cases="ill", controls="well"
        )


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ("0,<14 0,<14 0,<14 0,20 1,15 1,30 1,40 1,200", ["--threshold=x=14"]),
        ("0,>60 0,>60 0,>60 0,50 1,20 1,30 1,40 1,55", ["--threshold=x=60", "--lower=x"]),
    ],
)
def test_threshold_at_detection_limit_classifies_censored_values(
    rocpaper, write_file, rows, options
):
    command = "evaluate", write_file("y,x\n" + rows.replace(" ", "\n")), "--label=y", "--score=x"
    result = json.loads(rocpaper(*command, *options, "--json")[1])["results"][0]
    assert (result["sensitivity"], result["specificity"]) == (1, 0.75)
    censored_threshold = "--threshold=x=70" if "--lower=x" in options else "--threshold=x=10"
    status, _, errors = rocpaper(*command, censored_threshold, *options[1:])
    assert status == 2 and "either side" in errors


@pytest.mark.parametrize("codes", [[-999, -888], [999, 998], [-99, -98, -97], [999.9]])
def test_multiple_sentinels_are_detected(write_file, codes):
    with pytest.raises(ValueError, match="may be a code"):
        rp.read_table(write_file(format_column("crp", 1.5, 2, 7, *codes)), numbers="crp")


@pytest.mark.parametrize(
    "last_rows",
    [
        *(
            f"{name},4.4,2.5"
            for name in ("Mean value", "St.dev", "Std. Error of Mean", "Ст. откл.")
        ),
        ",4.5,2.56\n,1.3,1.17",
        ",22.5,12.8",
    ],
)
def test_summary_under_case_and_control_columns_requires_skip_row(write_file, last_rows):
    text = f"n,ill,well\n1,2.8,1.1\n2,3.9,2.0\n3,4.6,2.4\n4,5.0,3.1\n5,6.2,4.2\n{last_rows}\n"
    with pytest.raises(ValueError, match="skip_row"):
        rp.read_table(write_file(text), cases="ill", controls="well")


def test_wide_file_keeps_provisional_periods(write_file):
    path = write_file("country,2001,2002,2003,2004,2005*,2006 (p),2007 plan\nA,1,2,3,4,5,6,7\n")
    panel = rp.read_panel(path, "value", unit="country")
    assert panel["period"].iloc[-1] == "2006" and "2007 plan" in " ".join(panel.attrs["notes"])
    assert len(rp.read_panel(path, "value", unit="country", replace={"2007 plan": "2007"})) == 7


@pytest.mark.parametrize(
    ("cells", "date_format", "first_period"),
    [
        (["1Q50", "2Q50"], "%qQ%y", "1950Q1"),
        (["1990:3", "1990:4"], "%Y:%q", "1990Q3"),
        (["1990Q1", "1990Q2"], "%Y-%y", "1990Q1"),
        (["32963", "32993"], "%d/%m/%Y", "1990-03"),
    ],
)
def test_date_format_applies_only_to_matching_values(write_file, cells, date_format, first_period):
    panel = rp.read_panel(write_file(format_column("period", *cells)), "x", date_format=date_format)
    assert panel["period"].iloc[0] == first_period


def test_date_format_disambiguates_crisis_list(rocpaper, write_file):
    crises = write_file("start\n2001-02\n2003-04\n2008-09\n")
    command = [
        "signals",
        "example:us_macro",
        "--period",
        "quarter",
        "--indicator",
        "cpi",
        "--window",
        "1",
        "4",
    ]
    command += ["--crises", crises, "--covered", "1959Q1", "2009Q3", "--post", "0"]
    assert rocpaper(*command)[0] == 2 and rocpaper(*command, "--date-format=%Y-%m")[0] == 0
