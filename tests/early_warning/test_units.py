import subprocess
import sys

import pandas as pd
import pycountry
import pytest

import rocpaper as rp
from rocpaper.early_warning.units import identify_countries, match_units

IMF_LIST = """Table 1. Crisis dates
Country,Systemic Banking Crisis (starting date)
Argentina,"1980, 1989, 1995 7/"
Australia,
"China, Mainland",1998
Kyrgyz Rep 1/,1995 7/ 8/
Slovak Rep,1998*
Zimbabwe,
7/ Borderline cases.,
"""
DESIGN = dict(unit="country", period="year", covered=(1970, 2009), window=(1, 2), post=0)


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("Slovak Rep", "Slovakia"),
        ("Kyrgyz Rep", "KGZ"),
        ("China, P.R.: Mainland", "China (People's Republic of)"),
        ("China, P.R.: Hong Kong", "Hong Kong SAR, China"),
        ("UK", "GB"),
        ("EL", "Greece"),
        ("Korea", "Korea, Rep."),
        ("Congo, Dem. Rep. of", "Congo, D.R."),
        ("Egypt", "Egypt, Arab Rep."),
        ("Iran, I.R. of", "Iran, Islamic Rep."),
        ("Lao People’s Dem. Rep.", "Lao PDR"),
        ("Côte d’Ivoire", "Cote d'Ivoire"),
        ("Turkey", "Turkiye"),
        ("Россия", "Russian Federation"),
        ("Chile 8/", "Chile²"),
        ("Chile1", "CL"),
        ("Borduria (1)", "Borduria"),
    ],
)
def test_names_of_one_country_match(name, unit):
    assert match_units([name], [unit], "country") == {name: unit}


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("Niger", "Nigeria"),
        ("Dominica", "Dominican Rep"),
        ("Guinea", "Guinea-Bissau"),
        ("Congo, D.R.", "Congo, Rep."),
        ("Congo (Kinshasa)", "Congo"),
        ("Korea, D.P.R.", "Korea"),
        ("Republic of China", "China"),
        ("South Sudan", "Sudan"),
        ("Northern Ireland", "Ireland"),
        ("Serbia and Montenegro", "Serbia"),
        ("New Mexico", "Mexico"),
        ("Bank of Ireland", "IE"),
        ("Bank (a)", "Bank (b)"),
        ("Spain 2", "Spain 1"),
    ],
)
def test_different_units_do_not_match(name, unit):
    assert match_units([name], [unit], "country") == {}


def test_codes_of_other_units_are_not_countries():
    assert match_units(["Canada"], ["CA", "DE", "GA"], "state") == {}
    assert match_units(["Canada"], ["CA", "NY", "TX"], "id") == {}


def test_every_iso_name_identifies_its_own_country():
    keys = ("name", "official_name", "alpha_2", "alpha_3")
    expected = {getattr(x, key, x.name): x.alpha_2 for x in pycountry.countries for key in keys}
    assert identify_countries(list(expected)) == expected


def test_exact_names_do_not_import_country_data():
    code = "import sys; from rocpaper.early_warning.units import match_units\n"
    code += "match_units(['A'], ['A'], 'country'); assert 'pycountry' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_imf_list_gives_labels_of_long_list(tmp_path, rng):
    (path := tmp_path / "imf.csv").write_text(IMF_LIST)
    rows = pd.MultiIndex.from_product([["ARG", "AUS", "CHN", "KGZ", "SVK"], range(1970, 2010)])
    panel = rows.to_frame(index=False, name=["country", "year"]).assign(x=rng.normal(size=200))
    starts = [1980, 1989, 1995, 1998, 1995, 1998]
    long_list = pd.DataFrame({"country": ["ARG"] * 3 + ["CHN", "KGZ", "SVK"], "start": starts})
    expected = rp.label_periods(panel, long_list.assign(end=starts), unlisted="calm", **DESIGN)
    columns = ["Systemic Banking Crisis (starting date)"] * 2
    crises = rp.read_crises(path, unit="country", crises_columns=columns)
    pd.testing.assert_series_equal(rp.label_periods(panel, crises, **DESIGN), expected)
    report = rp.evaluate_indicators(panel, path, indicator="x", crises_columns=columns, **DESIGN)
    assert report.results["n_crises"].item() == 6
    assert "Slovak Rep = SVK" in " ".join(report.notes)


def test_starts_and_ends_in_one_cell_are_paired(tmp_path):
    path = tmp_path / "crises.csv"
    path.write_text('start,end\n"1980, 2008","1982 3/, ongoing"\n1990 and 1995,1991;1996\n')
    crises = rp.read_crises(path).fillna("")
    assert crises["start"].tolist() == ["1980", "2008", "1990", "1995"]
    assert crises["end"].tolist() == ["1982", "", "1991", "1996"]
    path.write_text('start,end\n"1980, 1989",1982\n')
    with pytest.raises(ValueError, match=r"row 2.*one end per start"):
        rp.read_crises(path)


@pytest.mark.parametrize(("name", "unlisted"), [("SE", "calm"), ("Austira", "drop")])
def test_unmatched_crisis_beside_unlisted_unit_requires_decision(crisis_panel, name, unlisted):
    panel, crises, design = crisis_panel
    with pytest.raises(ValueError, match=rf"ignore_unmatched.*'AT'.*'{name}'"):
        rp.label_periods(panel, crises.replace({"AT": name}), **design, unlisted=unlisted)


def test_panel_with_two_names_for_one_country_is_rejected(crisis_panel):
    panel, crises, design = crisis_panel
    with pytest.raises(ValueError, match="'Belgium' and 'BE'"):
        rp.label_periods(panel.replace({"AT": "Belgium"}), crises[1:], **design, unlisted="calm")
