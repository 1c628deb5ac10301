"""Filters, missing-value codes, letter case, and options that cannot apply."""

import pandas as pd
import pytest

import rocpaper as rp

TABLE = pd.DataFrame(
    {
        "x": [1, 2, 3, 4],
        "age": ["64", "65", ">89", ""],
        "site": ["A", "B", "C", None],
        "age>65": ["no", "no", ">=1", "no"],
        "visit": ["2021-03-01", "2021-03-15", "2022-01-01", ""],
        "genotype": ["aa", "Aa", "AA", "aa"],
    }
)


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("age>=65", [2, 3]),
        (["age > 64", "age<=65"], [2]),
        ("age<65", [1]),
        ("site!=a", [2, 3]),
        (["site!=A", "site!=B"], [3]),
        ({"site": ["A", "C"]}, [1, 3]),
        ("age>65=>=1", [3]),
        ("visit>2021-03-01", [2, 3]),
        ("visit<=2021", [1, 2]),
        ("genotype=aa", [1, 4]),
        ("genotype!=AA", [1, 2, 4]),
    ],
)
def test_where_selects_rows(where, expected):
    assert rp.read_table(TABLE, numbers="x", where=where)["x"].tolist() == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(where="age>=95"), "censored above 89"),
        (dict(where="age>old"), "must be a number"),
        (dict(where="age"), "not a condition"),
        (dict(where="genotype=aA"), "never contains 'aA'"),
        (dict(missing="y=0"), "missing names 'y'"),
        (dict(sheet="data"), "not a workbook"),
        (dict(encoding="cp1251"), "encoding applies only"),
        (dict(date_format="%Y"), "date_format applies only"),
        (dict(positive="a"), "positive requires label"),
        (dict(skip_row="²"), "must be a row number"),
        (dict(weight="age"), "not a number"),
    ],
)
def test_inapplicable_option_is_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        rp.read_table(TABLE, numbers="x", **options)


@pytest.mark.parametrize("missing", ["gene_1=0", "GENE_?=0.0", {"gene_1": 0}, ["gene_1=0", -999]])
def test_missing_code_applies_to_one_column(missing):
    frame = pd.DataFrame({"gene_1": [0, 1.5], "x": [0, 1]})
    assert rp.read_table(frame, numbers="*", missing=missing).count().tolist() == [1, 2]


def test_missing_code_applies_to_cases_column_and_wide_series():
    frame = pd.DataFrame({"ill": [0, 3], "well": [0, 1]})
    assert rp.read_table(frame, cases="ill", controls="well", missing="ill=0")["score"].count() == 3
    wide = pd.DataFrame([["a", 0, 1, 2, 3], ["b", 0, 1, 2, 3]], columns=["s", *range(2001, 2005)])
    assert rp.read_panel(wide, ["a", "b"], missing="a=0").count().tolist() == [4, 3, 4]


def test_read_crises_applies_or_rejects_each_option():
    crises = pd.DataFrame({"start": [2001, 2005], "end": [2002, 9999]})
    assert rp.read_crises(crises, missing="end=9999")["end"].isna().tolist() == [False, True]
    with pytest.raises(ValueError, match="missing names 'finish'"):
        rp.read_crises(crises, missing=["finish=0", 9999])
    with pytest.raises(ValueError, match="encoding applies only"):
        rp.read_crises(crises, missing=9999, encoding="cp1251")


def test_repeated_unit_in_wide_file_reports_differing_descriptor():
    rows = [["AT", "A", 1, 2, 3, 4], ["AT", "Q", 5, 6, 7, 8]]
    wide = pd.DataFrame(rows, columns=["country", "freq", *range(2001, 2005)])
    with pytest.raises(ValueError, match=r"differ in 'freq' \('A', 'Q'\)\. Select"):
        rp.read_panel(wide, "value", unit="country")
    assert rp.read_panel(wide, "value", unit="country", where="freq=Q")["value"].sum() == 26


def test_signals_applies_options_to_file_with_column(rocpaper, crisis_panel, tmp_path):
    panel, crises, _ = crisis_panel
    panel.drop(columns="noise").assign(size=range(720)).to_csv(tmp_path / "a.csv", index=False)
    panel.drop(columns="gap").assign(noise=-999).mask(panel["gap"] < 2, panel).to_csv(
        tmp_path / "b.csv", index=False
    )
    crises.to_csv(tmp_path / "c.csv", index=False)
    command = ["signals", tmp_path / "a.csv", tmp_path / "b.csv", "--crises", tmp_path / "c.csv"]
    command += ["--unit=country", "--period=quarter", "--indicator=gap", "--indicator=noise"]
    command += ["--covered", "1990", "2019", "--window", "5", "12", "--where=size>=20"]
    status, output, errors = rocpaper(*command, "--missing=noise=-999")
    assert status == 0 and "keeps 700 of 720 rows" in " ".join(output.split()), errors
    assert "--missing names 'nose'" in rocpaper(*command, "--missing=nose=-999")[2]


@pytest.mark.parametrize(
    ("cells", "count"),
    [("aa Aa AA other", 4), ("A/a a/a A/A", 3), ("D d", 2), ("Ill ill ILL", 1), ("M m F f", 2)],
)
def test_letter_case_distinguishes_only_codes(cells, count):
    assert rp.read_table({"g": cells.split()}, labels="g")["g"].nunique() == count


def test_ambiguous_letter_case_requires_replace_except_in_two_classes():
    table = {"g": ["A", "A", "a", "B"]}
    with pytest.raises(ValueError, match="'a' differs from 'A' only in letter case"):
        rp.read_table(table, labels="g")
    assert rp.read_table(table, labels="g", replace="a=C")["g"].tolist() == [*"AACB"]
    assert rp.read_table(table, label="g", positive="a")["g"].tolist() == [True] * 3 + [False]


@pytest.mark.parametrize(
    "text",
    [
        '"y","x"\n"1",0,1.5\n"2",1,2\n',
        '"y" "x"\n"1" 0 1.5\n"2" 1 2\n',
        "y x\na 0 1,5\nb 1 2\n",
        "  y    x\n  0  1.5\n  1    2\n",
        "y\tx\n0\t1.5\t\n1\t2\t\n",
    ],
)
def test_r_table_equals_clean_file(tmp_path, text):
    (tmp_path / "t.txt").write_text(text)
    table = rp.read_table(tmp_path / "t.txt", label="y", numbers="x")
    assert table.to_numpy().tolist() == [[False, 1.5], [True, 2]]
