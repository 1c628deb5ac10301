"""Reference values: the BIS credit gaps, and an independent analysis of them on ESRB crises."""

import pandas as pd
import pytest

import rocpaper as rp

KEY_COLUMNS = {"unit": "country", "period": "quarter"}


def read_downloads(directory):
    series = ["CG_DTYPE=A", "CG_DTYPE=C"]
    panel = rp.read_panel(directory / "WS_CREDIT_GAP_csv_col.csv", series, unit="BORROWERS_CTY")
    panel.columns = ["country", "quarter", "credit", "official gap"]
    workbook = directory / "esrb.fcdb20220120.en.xlsx"
    crises = rp.read_crises(workbook, unit="country", sheet="Systemic crises")
    return panel, crises.replace({"country": {"UK": "GB"}})


DESIGN = dict(KEY_COLUMNS, window=(5, 12), covered=("1970Q1", "2016Q4"), unlisted="drop")


@pytest.fixture(scope="module")
def downloads(reference_data):
    return read_downloads(reference_data / "macro")


def test_trend_gap_matches_every_bis_gap(downloads):
    panel = downloads[0]
    gaps = rp.trend_gap(panel, "credit", **KEY_COLUMNS)
    assert gaps.notna().equals(panel["official gap"].notna())
    assert gaps.count() == 7576 and (gaps - panel["official gap"]).abs().max() < 1e-4


def test_esrb_workbook_and_csv_give_equal_labels(downloads, reference_data):
    csv_crises = pd.read_csv(reference_data / "macro" / "esrb_crises.csv")
    labels = [
        rp.label_periods(downloads[0], crises, **DESIGN) for crises in (downloads[1], csv_crises)
    ]
    pd.testing.assert_series_equal(*labels)


def test_ranking_matches_reference(downloads):
    best = rp.rank_indicators(*downloads, indicators=["official gap"], **DESIGN).iloc[0]
    assert (best["n_positive"], best["n_negative"], best["n_crises"]) == (216, 1984 - 216, 27)
    assert (best["auc"], best["threshold"]) == (pytest.approx(0.668900, abs=5e-7), 3.3726)


@pytest.mark.parametrize(
    ("threshold", "counts", "noise_to_signal", "usefulness"),
    [
        (2, (149, 803, 67, 965), 0.6584, 0.2356),
        (10, (83, 308, 133, 1460), 0.4534, 0.2101),
        (3.3726, (143, 686, 73, 1082), 0.5861, 0.2740),
    ],
)
def test_signal_table_matches_reference(downloads, threshold, counts, noise_to_signal, usefulness):
    labels = rp.label_periods(*downloads, **DESIGN)
    gap = downloads[0]["official gap"]
    table = rp.signal_table(labels, gap, nan_policy="omit", threshold=threshold)
    assert (table.a, table.b, table.c, table.d) == counts
    assert (table.noise_to_signal, table.usefulness()) == pytest.approx(
        (noise_to_signal, usefulness), abs=5e-5
    )
