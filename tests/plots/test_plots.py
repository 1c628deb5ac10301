import matplotlib
import numpy as np
import pandas as pd
from matplotlib import font_manager
from matplotlib.figure import Figure

import rocpaper as rp
from rocpaper.plots import style
from rocpaper.plots.signals import draw_heat_map, draw_history
from rocpaper.plots.style import create_figure, export_figure
from rocpaper_notebooks.styles import get_method_style


def test_curve_is_drawn_on_given_axes_with_literal_label(draw):
    curve = rp.roc(*draw(9, 9))
    ax = Figure().subplots()
    assert curve.plot(ax, label="_$\\frac$") is ax
    np.testing.assert_array_equal(ax.lines[-1].get_data(), [curve.fpr, curve.tpr])
    assert len(ax.legend().get_texts()) == 1
    ax.figure.draw_without_rendering()  # raises if the label is parsed as mathtext


def test_large_curve_is_thinned_within_tolerance(draw):
    curve = rp.roc(*draw(50_000, 50_000))
    thinned = rp.RocCurve(*curve.plot(Figure().subplots()).lines[-1].get_data())
    assert thinned.fpr.size <= 4000 and rp.levy_distance(curve, thinned) < 1e-3


def test_method_styles_are_distinct():
    for key in ("label", "color", "marker"):
        assert len({get_method_style(method)[key] for method in rp.METHODS}) == len(rp.METHODS)


def test_heat_map_and_history_extend_to_latest_period(crisis_panel):
    panel, crises, design = crisis_panel
    data = rp.prepare_indicators(panel, crises, ["gap"], **design)
    heat_map = draw_heat_map(data, {"gap": 1.0}, Figure().subplots())
    signals = (panel["gap"] >= 1).to_numpy().reshape(6, 120)
    np.testing.assert_array_equal(heat_map.images[0].get_array(), signals)
    assert heat_map.get_xlim() == (1990, 2020)
    assert len(draw_history(data, "gap", 1.0, "BE", Figure().subplots()).patches) == 2


def test_empirical_curves_get_unique_labels(draw):
    y_true, y_score = draw(15, 15)
    ax = rp.roc(y_true, y_score).plot(
        rp.roc(y_true, y_score).plot(rp.roc(y_true, pd.Series(y_score, name="CRP")).plot())
    )
    labels = ax.get_legend_handles_labels()[1]
    assert len(set(labels)) == 3 and labels[0].startswith("CRP")


def test_export_uses_fallback_font_for_missing_glyph(monkeypatch):
    # Of the fonts bundled with matplotlib, only STIX has this bold script A.
    fallback_path = font_manager.findfont("STIXGeneral:italic:bold")
    monkeypatch.setattr(style, "_list_system_fonts", lambda: [fallback_path])
    # Bypass the cache, so that the result neither depends on other tests nor affects them.
    monkeypatch.setattr(style, "_find_fallback_font", style._find_fallback_font.__wrapped__)
    figure, ax = create_figure()
    ax.set_title("\N{MATHEMATICAL BOLD SCRIPT CAPITAL A}")
    with style.apply_paper_style():
        pdf = export_figure(figure, dpi=50)["pdf"]
    assert "STIXGeneral" in ax.title.get_fontfamily() and b"/Subtype /Type3" in pdf


def test_drawing_and_saving_leave_rcparams_unchanged(draw, tmp_path):
    y_true, y_score = draw(15, 15)
    report = rp.evaluate(pd.DataFrame({"y": y_true, "x": y_score}), label="y", score="x")
    # These values differ from both the defaults and the report's style.
    with matplotlib.rc_context({"font.size": 13, "lines.linewidth": 4, "axes.grid": True}):
        matplotlib.get_backend()  # resolves the lazy "backend" entry
        expected = dict(matplotlib.rcParams)
        rp.roc(y_true, y_score).plot().figure.draw_without_rendering()
        assert dict(matplotlib.rcParams) == expected
        assert "<img" in report._repr_html_()
        assert dict(matplotlib.rcParams) == expected
        report.save(tmp_path)
        assert dict(matplotlib.rcParams) == expected
