"""`read_table` parses each variant of a file like the clean one, or raises a specific error."""

import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import rocpaper as rp
from rocpaper.io._values import MISSING_VALUE_SENTINELS

CLEAN_CSV = "class,marker\nill,1234.5\nwell,0.25\nill,\nwell,-3\n"
EXPECTED_TABLE = pd.DataFrame({"class": ["ill", "well"] * 2, "marker": [1234.5, 0.25, np.nan, -3]})
RUSSIAN_CSV = "Класс;Маркер\r\nболен;1\u00a0234,5\r\nздоров;0,25\r\nболен;#Н/Д\r\nздоров;-3\r\n"
fuzz_settings = settings(
    max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


@pytest.fixture
def read_content(tmp_path):
    def write_and_read(content, names=("class", "marker"), **options):
        path = tmp_path / "study.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return rp.read_table(path, labels=names[0], numbers=names[1], **options)

    return write_and_read


def assert_expected_table(table):
    assert table["class"].tolist() == EXPECTED_TABLE["class"].tolist()
    np.testing.assert_array_equal(table["marker"], EXPECTED_TABLE["marker"])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN_CSV,
        CLEAN_CSV.rstrip(),
        CLEAN_CSV.encode("utf-8-sig"),
        CLEAN_CSV.replace(",", "\t").encode("utf-16"),
        CLEAN_CSV.replace("\n", "\r\n"),
        CLEAN_CSV.replace("\n", "\r"),
        CLEAN_CSV.replace("\n", "\n\n"),
        CLEAN_CSV.replace("\n", ",,\n"),
        CLEAN_CSV.replace(",", " , "),
        CLEAN_CSV.replace(",", ";").replace(".", ","),
        CLEAN_CSV.replace("ill,\n", "ill\n"),
        CLEAN_CSV.replace("1234.5", '"1,234.5"').replace("-3", "−3"),
        CLEAN_CSV.replace("class,marker", " Class ,MARKER").replace("ill,\n", "ILL,\n"),
        "sep=,\n" + CLEAN_CSV,
        "Study 7, second visit, final\n\n" + CLEAN_CSV + "\nSource: our clinic\n",
        CLEAN_CSV + "Total,1231.75\n",
        ("Données, été\n" + CLEAN_CSV).encode("cp1252"),
        *(
            CLEAN_CSV.replace("ill,\n", f"ill,{missing_code}\n")
            for missing_code in ("NA", "n/a", ".", "..", ":", "#N/A")
        ),
    ],
)
def test_text_variant_equals_clean_file(read_content, content):
    assert_expected_table(read_content(content))


@pytest.mark.parametrize("encoding", ["cp1251", "utf-8", "utf-16"])
def test_russian_excel_csv_in_each_encoding(read_content, encoding):
    table = read_content(RUSSIAN_CSV.encode(encoding), ("Класс", "маркер"))
    assert table["Класс"].tolist() == ["болен", "здоров"] * 2
    np.testing.assert_array_equal(table["маркер"], EXPECTED_TABLE["marker"])


def test_percentages_keep_displayed_value(read_content):
    assert read_content("class;marker\na;12,5%\nb;7 %\n")["marker"].tolist() == [12.5, 7]


@pytest.mark.parametrize(
    ("name", "write_table"),
    [
        ("t.parquet", lambda path: EXPECTED_TABLE.to_parquet(path)),
        ("t.dta", lambda path: EXPECTED_TABLE.set_axis(["kind", "marker"], axis=1).to_stata(path)),
        ("t.xlsx", lambda path: EXPECTED_TABLE.to_excel(path, startrow=3, startcol=2)),
    ],
)
def test_binary_format_equals_clean_file(tmp_path, name, write_table):
    write_table(tmp_path / name)
    label = "kind" if name == "t.dta" else "class"
    table = rp.read_table(tmp_path / name, labels=label, numbers="marker")
    assert_expected_table(table.rename(columns={label: "class"}))


def test_zipped_csv_equals_clean_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", CLEAN_CSV)
    assert_expected_table(rp.read_table(tmp_path / "t.zip", labels="class", numbers="marker"))


def test_two_matching_sheets_require_sheet_option(tmp_path):
    path = tmp_path / "t.xlsx"
    with pd.ExcelWriter(path) as workbook:
        EXPECTED_TABLE[:2].to_excel(workbook, sheet_name="pilot")
        EXPECTED_TABLE.to_excel(workbook, sheet_name="main")
    with pytest.raises(ValueError, match="Select one with sheet"):
        rp.read_table(path, numbers="marker")
    assert_expected_table(rp.read_table(path, labels="class", numbers="marker", sheet="Main"))


def test_stray_cell_beyond_size_limit_is_rejected(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "marker")
        sheet.write("XFD1048576", 1)
    with pytest.raises(ValueError, match=r"XFD1048576.*limit"):
        rp.read_table(tmp_path / "t.xlsx", numbers="marker")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('class,marker\na,"1,234"\nb,7\n', "study.csv, row 2, column 'marker'.*Add decimal="),
        ("class,marker\na,1\nb,<2\n", "row 3, column 'marker': '<2' is censored"),
        ("class,marker\na,1\nb,high\na,2\n", "row 3.*not a number"),
        ("class;marker\na;1,5\nb;2.5\n", "row 3.*has a point"),
        ("class;marker\na;5%\nb;0,2\n", "row 3.*no per cent sign"),
        ("class,marker\na,1,5\nb,2\n", "row 2: there are more cells"),
        ('class,marker\na,1\n"b,2\na,3\n', "row 3: a quote is never closed"),
        (
            'class,marker,note\na,1,"\nb,2,"\na,3,\n',
            "row 2: a quotation mark merges the following rows",
        ),
        ("class\tmarker\na\t950\nb\t1.234\n", "row 3.*Add decimal="),
        ("class;marker\na;7\nb;1.234\n", "row 3.*Add decimal="),
        ("class,markers\na,1\n", "no column 'marker'. Did you mean 'markers'"),
        ("class,marker,marker\na,1,2\n", "2 columns are named"),
        ("class,marker\n", "no rows"),
        ("", "empty"),
    ],
)
def test_ambiguous_input_error_names_location(read_content, content, message):
    with pytest.raises(ValueError, match=message):
        read_content(content)


PATIENTS_CSV = "id,class,marker\n" + "".join(f"P{n},{n % 2},{n}.5\n" for n in range(6))


@pytest.mark.parametrize(
    "last_rows",
    ["Min,,1\nMax,,6", "\nMean,0.5,2", "Median,,4\nSD,,2\n\nSource: us", "Итого:,3,18"],
)
def test_trailing_summary_rows_are_dropped_with_note(read_content, last_rows):
    table = read_content(PATIENTS_CSV + last_rows)
    assert len(table) == 6 and last_rows.strip().split(",")[0] in " ".join(table.attrs["notes"])


def test_subtotal_row_is_dropped(read_content):
    assert len(read_content(PATIENTS_CSV.replace("P3", "Mean (controls),,2\nP3"))) == 6


@pytest.mark.parametrize("row", ["Max,1,6", "Mean,0,2\nP8,1,3"])
def test_ambiguous_summary_row_requires_skip_row_or_replace(read_content, row):
    with pytest.raises(ValueError, match=r"row 8.*skip_row=8"):
        read_content(PATIENTS_CSV + row)
    name = row.partition(",")[0]
    row_count = 7 + row.count("\n")
    assert len(read_content(PATIENTS_CSV + row, skip_row=8)) == row_count - 1
    assert len(read_content(PATIENTS_CSV + row, replace={name: "P7"})) == row_count


@pytest.mark.parametrize(
    "last_rows", ["*P7,1,0.1", "Mary Smith,1,", "Note A.,1,2", "P7,,", "\nP7,1,"]
)
def test_last_data_row_is_not_dropped_as_footer(read_content, last_rows):
    assert len(read_content(PATIENTS_CSV + last_rows)) == 7


def test_category_named_total_is_kept(read_content):
    rows = "".join(f"{kind},a,1\n" for kind in ["Partial", "Partial", "Total"] * 3)
    assert len(read_content("resection,class,marker\n" + rows)) == 9


def test_short_row_is_reported_in_notes(read_content):
    assert "Row 4" in read_content(PATIENTS_CSV.replace("P2,0,", "P2,")).attrs["notes"][0]


def test_missing_code_matches_any_number_format(read_content):
    table = read_content("class;marker\na;-999,00\nb;-999\na;1,5\n", missing="-999")
    assert table["marker"].count() == 1


def test_merged_cell_fills_each_of_its_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for cells, text in (
            ("A1:A2", "class"),
            ("B1:B2", "marker"),
            ("A3:A4", "a"),
            ("A5:A6", "b"),
        ):
            sheet.merge_range(cells, text)
        sheet.write_column("B3", [1, 2, 3, 4])
    table = rp.read_table(tmp_path / "t.xlsx", labels="class", numbers="marker")
    assert table["class"].tolist() == list("aabb")


def test_ambiguous_text_number_in_workbook_requires_decimal(tmp_path):
    pd.DataFrame({"marker": [950, 1.5, "3.456"]}).to_excel(tmp_path / "t.xlsx")
    with pytest.raises(ValueError, match=r"row 4.*Add decimal="):
        rp.read_table(tmp_path / "t.xlsx", numbers="marker")


def test_stata_encoded_numbers_use_their_labels(tmp_path):
    pd.DataFrame({"marker": pd.Categorical(["10", "2", None])}).to_stata(tmp_path / "t.dta")
    np.testing.assert_array_equal(
        rp.read_table(tmp_path / "t.dta", numbers="marker"), [[10], [2], [np.nan]]
    )


def test_decimal_and_missing_options_resolve_ambiguity(read_content):
    content = 'class,marker\na,"1,234"\nb,-999\n'
    assert read_content(content, decimal=",", replace="-999=-999")["marker"].tolist() == [
        1.234,
        -999,
    ]
    assert read_content(content, decimal=".", missing=["-999"])["marker"].dropna().tolist() == [
        1234
    ]


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls", "t.parquet", "t.dta", "t.zip"])
def test_corrupt_file_error_names_file(tmp_path, name):
    (tmp_path / name).write_bytes(b"PK\x03\x04 and no more")
    with pytest.raises(ValueError, match=name):
        rp.read_table(tmp_path / name, numbers="marker")


@fuzz_settings
@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=5),
    st.integers(0, 4),
    st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), ("\u00a0", ","), (" ", ".")]),
)
def test_numbers_in_any_locale_are_exact_or_rejected(read_content, integers, decimals, separators):
    numbers = [integer / 10**decimals for integer in integers]
    cells = [
        f"{number:,.{decimals}f}".translate({ord(","): separators[0], ord("."): separators[1]})
        for number in numbers
    ]
    content = "class;marker\n" + "".join(f"a;{cell}\n" for cell in cells)
    assume(not set(numbers) & set(MISSING_VALUE_SENTINELS))
    assert read_content(content, decimal=separators[1])["marker"].tolist() == numbers
    if separators[0] != ".":  # if all cells look like 1.234, "." is the decimal separator
        with suppress(ValueError):
            assert read_content(content)["marker"].tolist() == numbers


@fuzz_settings
@given(
    st.lists(st.sampled_from([*',;"\n\r\t .-%1a\x00\x1eé', "class", "marker", "NA"]), max_size=14)
)
def test_arbitrary_text_gives_table_or_error_naming_file(read_content, tokens):
    try:
        table = read_content("class,marker\n" + "".join(tokens))
    except ValueError as error:
        assert "study.csv" in str(error)
    else:
        assert len(table) and table["marker"].dtype.kind in "if"
