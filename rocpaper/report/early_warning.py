"""The values that the early-warning report derives from its results."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from babel import Locale

from rocpaper.early_warning.config import read_settings_text
from rocpaper.early_warning.dependence import MIN_CRISIS_COUNT
from rocpaper.early_warning.indicators import IndicatorSet
from rocpaper.early_warning.ranking import compute_crisis_table, compute_horizon_table
from rocpaper.early_warning.thresholds import get_window_length, measure_signals, tabulate_latest
from rocpaper.early_warning.units import identify_countries
from rocpaper.report.view import View

MAX_LATEST_INDICATORS = 8
MAX_HORIZONS = 36
# The BIS and the European Union use these codes for groups of countries.
AREA_NAMES = {"XM": "Euro area", "EA": "Euro area", "XW": "World"}
AREA_NAMES |= {"4T": "Emerging economies", "5R": "Advanced economies"}


class RankingView(View):
    command = "ranking"
    min_crises = MIN_CRISIS_COUNT

    @staticmethod
    def select_best(ranking: pd.DataFrame) -> pd.Series:
        """A combination is harder to explain, so it leads only if its gain is significant."""
        gains = ranking.reindex(columns=["gain", "gain_low"])
        return ranking[gains["gain"].isna() | (gains["gain_low"] > 0)].iloc[0]


def describe_ranking(ranking: pd.DataFrame, data: IndicatorSet, confidence_level: float) -> dict:
    view = RankingView(None)
    (headline,) = view.render_lines("headline", ranking, data, confidence_level)
    return {"headline": headline, "notes": view.render_lines("ranking_notes", ranking, data)}


def name_units(units: list[Any], column: str | None) -> dict[Any, str]:
    """Replace ISO codes by the countries' names."""
    countries = identify_countries(units, column or "") if units[1:] else {}
    names = {x: Locale("en").territories[code] for x, code in countries.items() if len(str(x)) < 4}
    names |= AREA_NAMES if names else {}
    return {unit: names.get(unit, str(unit)) for unit in units}


class IndicatorView(RankingView):
    command = "signals"

    @cached_property
    def unit_names(self) -> dict[Any, str]:
        return name_units(self.report.data.panel.units, self.report.study.options.unit)

    @cached_property
    def latest(self) -> pd.DataFrame:
        """The latest values of the leading indicators, and of those with a stated threshold."""
        thresholds = self.report.thresholds
        names = [
            *thresholds.index[:MAX_LATEST_INDICATORS],
            *self.report.stated_thresholds["indicator"],
        ]
        return tabulate_latest(self.report.data, thresholds[list(dict.fromkeys(names))])

    @cached_property
    def current(self) -> pd.DataFrame:
        """A signal is `informative` if its AUROC is significant or, untested, is not below 0.5."""
        data, results = self.report.data, self.report.results
        covered = [data.panel.units[code] for code in data.labelled.crises.covered_units]
        is_stated = results.index.isin(self.report.stated_thresholds["indicator"])
        is_untested = (results["low"].isna() | is_stated) & ~(results["auc"] <= 0.5)
        rows = self.latest[self.latest["current"]]
        return rows.assign(
            country=rows["unit"].map(self.unit_names),
            covered=rows["unit"].isin(covered),
            informative=rows["indicator"].map(is_untested | results.get("beats_chance", False)),
        )

    @property
    def window_duration(self) -> str:
        return self.report.data.panel.frequency.format_duration(get_window_length(self.report.data))

    @cached_property
    def threshold_records(self) -> list[dict[str, Any]]:
        """Each indicator's in-sample results at its optimal and stated thresholds."""
        report = self.report
        stated = report.stated_thresholds.assign(stated=True).to_dict("records")
        records = []
        for record in report.results.reset_index().assign(stated=False).to_dict("records"):
            if fit := report.data.combinations.get(name := record["indicator"]):
                signals = fit.in_sample >= fit.threshold
                record |= measure_signals(report.data, signals, report.study.rule)
            rows = [record, *(record | row for row in stated if row["indicator"] == name)]
            in_use = rows[:2][-1]
            records += [row | {"in_use": row is in_use} for row in rows]
        return records

    def format_threshold(self, record: dict[str, Any]) -> str:
        sign = self.report.data.signs[record["indicator"]]
        if sign * (value := record["threshold"]) == np.inf:
            return "never"
        rounded = float(f"{value:.3g}")
        text = f"{value:,.0f}" if 1000 <= abs(rounded) < 1e12 else f"{rounded:g}"
        return f"{'≥' if sign > 0 else '≤'} {f'{value:.10g}' if record['stated'] else text}"

    def tabulate_current(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return units by indicators as text, for the covered units and for the others."""
        cells = {}
        for name, rows in self.current.set_index("unit").groupby("indicator", sort=False):
            # The largest value has three significant digits.
            largest = rows["value"][np.isfinite(rows["value"])].abs().max()
            decimals = int(np.clip(2 - np.floor(np.log10(largest)), 0, 8)) if largest > 0 else 0
            dates = (" (" + rows["period"] + ")").where(rows["period"] != rows["period"].max(), "")
            values = rows["value"].map(f"{{:,.{decimals}f}}".format) + dates
            mark = "● " if rows["informative"].all() else "○ "
            cells[f"{name}, {rows['period'].max()}"] = values.where(~rows["signals"], mark + values)
        summary = {"country": "first", "signals": "sum", "covered": "first"}
        units = self.current.groupby("unit").agg(summary)
        table = units.join(pd.DataFrame(cells)).fillna("–")
        table = table.sort_values(["signals", "country"], ascending=[False, True])
        is_primary = table.pop("covered") | ~units["covered"].any()
        table = table.drop(columns=["country", "signals"] if len(self.unit_names) == 1 else [])
        return table[is_primary], table[~is_primary]

    def list_variants(self, name: str) -> list[dict[str, Any]]:
        """Return one indicator's results, and the significant indicators, under each variant."""
        robustness = self.report.robustness.set_index("indicator")
        return [
            table.loc[name].to_dict() | {"significant": list(table.index[table["beats_chance"]])}
            for _, table in robustness.groupby(["choice", "value"], sort=False)
        ]

    def tabulate_crises(self, name: str) -> pd.DataFrame:
        table = compute_crisis_table(self.report.data, name, self.report.thresholds[name])
        return table.assign(unit=table["unit"].map(self.unit_names)).astype({"lead": "Int64"})

    def tabulate_horizons(self, names: list[str]) -> pd.DataFrame:
        longest = max(self.report.data.labelled.window or [0])
        subset = np.linspace(1, longest, MAX_HORIZONS).round().astype(int)
        horizons = subset if longest > MAX_HORIZONS else None
        level = self.report.study.options.level
        return compute_horizon_table(self.report.data, horizons, level, names)

    def read_settings(self) -> str:
        return read_settings_text(Path(self.report.study.options.settings))

    def to_record(self) -> dict[str, Any]:
        report = self.report
        results = report.results.assign(real_time_usefulness=report.real_time["real_time"])
        frames = {"results": results.rename_axis("name").reset_index()}
        frames |= {"stated_thresholds": report.stated_thresholds, "comparisons": report.comparisons}
        frames["latest"] = self.latest
        frames |= {"robustness": report.robustness} if report.study.options.has_robustness else {}
        record: dict[str, Any] = {name: frame.to_dict("records") for name, frame in frames.items()}
        record["weights"] = {name: fit.weights for name, fit in report.data.combinations.items()}
        record |= report.data.labelled.summary | {"confidence_level": report.study.options.level}
        return record | {"findings": report.findings, "notes": report.notes}
