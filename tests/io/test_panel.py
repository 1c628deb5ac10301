from datetime import date

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

import rocpaper as rp

KEY_COLUMNS = {"unit": "country", "period": "quarter"}


def test_wide_and_long_layouts_agree_and_keep_unit_na(crisis_panel, tmp_path):
    panel = crisis_panel[0]
    panel.to_csv(tmp_path / "long.csv", index=False)
    wide = panel.melt(list(KEY_COLUMNS.values())).pivot(
        index=["country", "variable"], columns="quarter"
    )
    wide["value"].to_csv(tmp_path / "wide.csv")
    for name in ("long.csv", "wide.csv"):
        actual = rp.read_panel(tmp_path / name, ["gap", "noise"], **KEY_COLUMNS).reset_index(
            drop=True
        )
        pd.testing.assert_frame_equal(actual, panel, check_dtype=False)


def test_date_cells_and_russian_dates_become_months(tmp_path):
    months = [date(2015, month, 1) for month in (1, 2, 3)]
    frame = pd.DataFrame({"Дата": months, "Ставка": [1.5, 2, 3]})
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    frame.assign(Дата=pd.PeriodIndex(months, freq="M")).to_parquet(tmp_path / "t.parquet")
    text = "Дата;Ставка\n01.01.2015;1,5%\n01.02.2015;2%\n01.03.2015;3%\n"
    (tmp_path / "t.csv").write_bytes(text.encode("cp1251"))
    for name in ("t.xlsx", "t.csv", "t.parquet"):
        panel = rp.read_panel(tmp_path / name, "Ставка", period="Дата")
        assert panel.to_numpy().tolist() == [["2015-01", 1.5], ["2015-02", 2], ["2015-03", 3]]


def test_ambiguous_date_error_names_cell_and_date_format(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("period,x\n03/04/2007,1\n03/05/2007,2\n")
    with pytest.raises(ValueError, match=r"t.csv, row 2, column 'period'.*date_format"):
        rp.read_panel(path, "x")
    assert rp.read_panel(path, "x", date_format="%d/%m/%Y")["period"].tolist() == [
        "2007-04",
        "2007-05",
    ]


def test_crisis_list_with_open_ends(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("Country;Start;End\nna;2007M12;ongoing\nat;Q4 2007;\nAT;1990;1991\n")
    crises = rp.read_crises(path, unit="iso", panel_units=["NA", "AT"])
    assert crises["iso"].tolist() == ["NA", "AT", "AT"]
    assert crises["start"].tolist() == ["2007-12", "2007Q4", "1990"]
    assert crises["end"].isna().tolist() == [True, True, False]


def test_world_bank_export_matches_pandas(reference_data):
    path = reference_data / "exports" / "gfd.csv"
    raw = pd.read_csv(path, encoding="cp1252", na_values="..").dropna(subset="Country Code")
    code = raw["Series Code"].iloc[0]
    expected = raw[raw["Series Code"] == code].set_index("Country Code").filter(like="[YR")
    panel = rp.read_panel(path, code, unit="Country Code")
    panel = panel.pivot(index="Country Code", columns="period", values=code)
    np.testing.assert_allclose(panel, expected.loc[panel.index])
    assert len(panel) == expected.notna().any(axis=1).sum()


@pytest.mark.parametrize(
    ("name", "unit"), [("str_eurostat.xlsx", "GEO (Labels)"), ("pp_oecd.xlsx", "Reference area")]
)
def test_statistical_office_workbook_keeps_every_value_of_row(reference_data, name, unit):
    path = reference_data / "exports" / name
    panel = rp.read_panel(path, "value", unit=unit).rename(columns={unit: "country"})
    with CalamineWorkbook.from_path(path) as workbook:
        sheets = [
            workbook.get_sheet_by_name(sheet_name, load_merged_cells=False).to_python()
            for sheet_name in workbook.sheet_names
        ]
    row = next(cells for sheet in sheets for cells in sheet if "Belgium" in cells)
    numbers = [cell for cell in row if isinstance(cell, int | float)]
    assert panel.query("country == 'Belgium'")["value"].dropna().tolist() == numbers != []
