import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rocpaper as rp

YEARS = pd.DataFrame({"year": range(2000, 2030)})


def compute_reference_label(year, crises, min_lead, max_lead, post, first_year, last_year):
    if (
        year < first_year
        or year > last_year - max_lead
        or any(start - min_lead < year <= end + post for start, end in crises)
    ):
        return np.nan
    return float(any(min_lead <= start - year <= max_lead for start, _ in crises))


@given(
    st.lists(st.tuples(st.integers(1995, 2035), st.integers(0, 5)), max_size=4),
    st.tuples(st.integers(1, 3), st.integers(0, 4), st.integers(0, 3)),
    st.tuples(st.integers(1995, 2010), st.integers(2015, 2035)),
    st.lists(st.integers(2000, 2029), min_size=1, unique=True),
)
def test_labels_match_row_by_row_definition(starts_and_lengths, lengths, covered, years):
    crises = [(start, start + length) for start, length in starts_and_lengths]
    min_lead, extra_lead, post = lengths
    labels = rp.label_periods(
        pd.DataFrame({"year": years}),
        pd.DataFrame(crises, columns=["start", "end"]),
        period="year",
        window=(min_lead, min_lead + extra_lead),
        post=post,
        covered=covered,
    )
    expected = [
        compute_reference_label(year, crises, min_lead, min_lead + extra_lead, post, *covered)
        for year in years
    ]
    np.testing.assert_array_equal(labels, expected)
    assert sum(labels.attrs["rows"].values()) == len(years)


def test_during_window_with_post_crisis_period_and_open_end():
    crises = pd.DataFrame({"start": [2002, 2008], "end": [2003, None]})
    design = dict(period="year", window="during", post=1, covered=(2000, 2009))
    labels = rp.label_periods(YEARS[:11], crises, **design)
    np.testing.assert_array_equal(labels, [0, 0, 1, 1, np.nan, 0, 0, 0, 1, 1, np.nan])
    assert rp.explain_periods(YEARS[:11], crises, **design)[4] == "dropped: aftermath"


def test_crisis_column_matches_crisis_list():
    panel = YEARS.assign(crisis=YEARS["year"].isin([2010, 2011, 2020]))
    crises = pd.DataFrame({"start": [2010, 2020], "end": [2011, 2020]})
    design = dict(period="year", window=(2, 3))
    expected = rp.label_periods(panel, crises, covered=(2000, 2029), **design)
    pd.testing.assert_series_equal(rp.label_periods(panel, "crisis", **design), expected)


@pytest.mark.parametrize(
    "convert_periods",
    [
        lambda quarters: quarters,
        lambda quarters: quarters.to_timestamp(),
        lambda quarters: quarters.to_timestamp(how="end").strftime("%d.%m.%Y"),
        lambda quarters: quarters.strftime("Q%q %Y"),
    ],
)
def test_labels_are_independent_of_period_and_window_format(crisis_panel, convert_periods):
    panel, crises, design = crisis_panel
    converted = panel.assign(quarter=convert_periods(pd.PeriodIndex(panel["quarter"], freq="Q")))
    labels = rp.label_periods(converted, crises, **design | {"window": ("15m", "3y")})
    pd.testing.assert_series_equal(labels, rp.label_periods(panel, crises, **design))
    assert labels.attrs["window"] == "5 to 12 quarters before a crisis"


def test_unlisted_units_are_rejected_tranquil_or_dropped(crisis_panel):
    panel, crises, design = crisis_panel
    crises = crises.replace({"AT": "SE"})
    is_austria = panel["country"] == "AT"
    with pytest.raises(ValueError, match=r"Only in the panel: 'AT'. Only in the list: 'SE'"):
        rp.label_periods(panel, crises, **design)
    tranquil, dropped = (
        rp.label_periods(
            panel, crises, **design, unlisted=policy, ignore_unmatched=policy == "calm"
        )
        for policy in ("calm", "drop")
    )
    assert tranquil[is_austria].max() == 0 and dropped[is_austria].isna().all()
    assert tranquil.attrs["absent_units"] == ["SE"]


@pytest.mark.parametrize(
    ("corrupt_inputs", "message"),
    [
        (
            lambda panel, crises: (pd.concat([panel, panel[3:4]], ignore_index=True), crises),
            "duplicate rows for AT 1990Q4: '3', '720'",
        ),
        (
            lambda panel, crises: (panel.replace({"1991Q1": "1991"}), crises),
            "mixes frequencies: row 0.*row 4",
        ),
        (
            lambda panel, crises: (panel, crises.assign(end="1990Q1")),
            "end before its start in rows '0'",
        ),
        (lambda panel, crises: (panel.replace({"NA": None}), crises), "Namibia"),
        (
            lambda panel, crises: (panel.replace({"1991Q1": "1991Q5"}), crises),
            "row 4: '1991Q5' is not a period",
        ),
    ],
)
def test_invalid_input_error_names_rows(crisis_panel, corrupt_inputs, message):
    panel, crises, design = crisis_panel
    with pytest.raises(ValueError, match=message):
        rp.label_periods(*corrupt_inputs(panel, crises), **design, unlisted="drop")


def test_crisis_list_requires_covered(crisis_panel):
    panel, crises, design = crisis_panel
    with pytest.raises(ValueError, match="Set covered"):
        rp.label_periods(panel, crises, **design | {"covered": None})


@pytest.mark.parametrize("start", ["2005Q2", "2005"])
def test_window_requires_post_if_crises_have_starts_only(start):
    quarters = pd.period_range("2000Q1", "2009Q4", freq="Q").astype(str)
    panel = pd.DataFrame({"quarter": quarters, "onset": quarters == "2005Q2"})
    design = dict(period="quarter", covered=(2000, 2009))
    for crises in (pd.DataFrame({"start": [start], "end": [start]}), "onset"):
        with pytest.raises(ValueError, match="Set post"):
            rp.label_periods(panel, crises, window=(1, 4), **design)
        assert rp.label_periods(panel, crises, window=(1, 4), post=0, **design).sum() == 4
        assert rp.label_periods(panel, crises, window="during", **design).sum() > 0
