"""The figures that show how each estimator treats one sample, in Chapters 2, 6 and 7."""

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtr, ndtri

import rocpaper as rp
from rocpaper._arrays import Floats
from rocpaper.distances import rotate_curve
from rocpaper.estimators import PAPER_METHODS, get_method, nonparametric
from rocpaper.estimators.adaptive import PRIOR, build_dictionary
from rocpaper.estimators.functional import Projection
from rocpaper.estimators.parametric import compute_unbiased_cdf
from rocpaper.plots.style import (
    INDIGO,
    RED,
    REFERENCE_LINE,
    add_legend,
    create_figure,
    escape_label,
)
from rocpaper.study import Scenario
from rocpaper.study.catalogue import SCENARIOS
from rocpaper_notebooks.exhibits import LIGHT_GREY, draw_estimate, draw_truth
from rocpaper_notebooks.styles import get_method_style


def draw_distribution_estimates(scores: Floats) -> Figure:
    ordered = np.sort(scores)
    z = np.linspace(-3, 3, 200)
    x = ordered.mean() + ordered.std(ddof=1) * z
    steps = nonparametric.build_step_cdf(ordered)
    # Each estimate is a polyline of scores against the expected count at or below them.
    estimates = {
        "normal": (x, ndtr(z) * scores.size),
        "empirical": steps,
        "piecewise_constant": nonparametric.build_interpolated_cdf(ordered),
        "piecewise_linear": nonparametric.build_midpoint_cdf(ordered),
        "kolmogorov": (x, compute_unbiased_cdf(z, scores.size) * scores.size),
    }
    figure, axes = create_figure(1, 5, height=1.9, sharex=True, sharey=True)
    for (method, (knots, counts)), ax in zip(estimates.items(), axes, strict=True):
        ax.plot(steps[0], steps[1] / scores.size, color=LIGHT_GREY, linewidth=0.8)
        ax.plot(knots, counts / scores.size, color=get_method_style(method)["color"])
        ax.plot(ordered, np.full(scores.size, -0.05), "|", color="black")
        ax.set(title=get_method(method).title.replace(", ", "\n"), xlabel="Score")
    axes[0].set_ylabel("Distribution function")
    return figure


def draw_probit_plot(curve: rp.RocCurve) -> Figure:
    figure, ax = create_figure(height=2.6, width=3.8)
    probits = ndtri(curve.grid)
    x_limits = np.array([probits.min() - 0.4, probits.max() + 0.4])
    ax.plot(x_limits, curve.mu + curve.sigma * x_limits, color=RED, label="weighted fit")
    ax.plot(probits, ndtri(curve.dominance), "^", color="black", label="grid points")
    ax.set(xlabel="Probit of u", ylabel="Probit of b(u)")
    ax.legend()
    return figure


def draw_dictionary(projection: Projection, sparse: rp.RocCurve) -> Figure:
    figure, (left, right) = create_figure(1, 2, height=3.2)
    color = get_method_style("sparse_functional")["color"]
    for atom in projection.parameters[::7]:
        curve = rp.binormal_curve(*atom)
        left.plot(curve.fpr, curve.tpr, color=LIGHT_GREY, linewidth=0.4)
    right.plot(*projection.parameters.T, ".", color=LIGHT_GREY, markersize=2)
    # Adjacent atoms are often selected together, so the labels alternate above and below.
    for rank, index in enumerate(np.lexsort(sparse.atoms.T)):
        atom = sparse.atoms[index]
        rp.binormal_curve(*atom).plot(left, color=color)
        right.plot(*atom, "*", color=color, markersize=10)
        offset = (0, -13 if rank % 2 else 6)
        right.annotate(
            f"{sparse.weights[index]:.2f}", atom, offset, textcoords="offset points", ha="center"
        )
    left.set_title("Dictionary and selected atoms")
    right.set(
        xlabel="μ", ylabel="σ", title="Their weights", box_aspect=1, xmargin=0.14, ymargin=0.14
    )
    return figure


def draw_rotated_distance(estimate: rp.RocCurve, truth: rp.RocCurve) -> Figure:
    rotated = [rotate_curve(curve.fpr, curve.tpr) for curve in (estimate, truth)]
    u = np.union1d(rotated[0][0], rotated[1][0])
    heights = np.array([np.interp(u, *curve) for curve in rotated])
    index = np.abs(heights[0] - heights[1]).argmax()
    figure, (left, right) = create_figure(1, 2, height=2.7, width_ratios=[1, 1.7])
    draw_truth(truth, left)
    draw_estimate(estimate, left, marker="")
    right.axhline(0, **REFERENCE_LINE)
    right.plot(*rotated[1], color="#BBBBBB", linewidth=3.2)
    right.plot(*rotated[0], color="black")
    right.plot(
        u[[index, index]], heights[:, index], color=RED, linewidth=2.2, label="Lévy distance"
    )
    right.set(xlabel="u, along the diagonal", ylabel="v, above it", aspect="equal")
    return add_legend(figure)


def draw_eight_estimates(curves: dict[str, rp.RocCurve], truth: rp.RocCurve) -> Figure:
    figure, axes = create_figure(2, 4, height=4.3, sharex=True, sharey=True)
    for method, ax in zip(PAPER_METHODS, axes.flat, strict=True):
        draw_truth(truth, ax)
        error = "no estimate"
        if method in curves:
            draw_estimate(curves[method], ax, marker="")
            error = f"error {rp.levy_distance(curves[method], truth):.3f}"
        ax.set_title(f"{get_method(method).title}\n{error}", fontsize=8)
        ax.label_outer()
    return figure


def draw_posterior(seed: int) -> Figure:
    scenario = SCENARIOS["half the cases respond"]
    sample = np.repeat([0, 1], 60), np.concatenate(scenario.sample((60, 60), seed, 0))
    fpr, tpr = build_dictionary(PRIOR)
    figure, (left, right) = create_figure(1, 2, height=3.7)
    left.plot(fpr[:120].T, tpr[:120].T, color=LIGHT_GREY, linewidth=0.4, label=["prior"] * 120)
    for index in rp.roc(*sample, method="adaptive").weights.argsort()[-12:]:
        curve = rp.RocCurve.from_points(fpr[index], tpr[index])
        curve.plot(left, color=INDIGO, linewidth=0.6, label="highest posterior probability")
    draw_truth(scenario.truth, right)
    for method in ("empirical", "box_cox", "adaptive", "ensemble"):
        draw_estimate(rp.roc(*sample, method=method), right, markevery=0.3)
    return add_legend(figure, columns=4)


def draw_samples(scenarios: list[Scenario], seed: int) -> Figure:
    figure, axes = create_figure(1, len(scenarios), height=2.8, sharey=True)
    for scenario, ax in zip(scenarios, axes, strict=True):
        sample = np.repeat([0, 1], 15), np.concatenate(scenario.sample((15, 15), seed, 0))
        rp.roc_band(*sample).plot(ax)
        draw_truth(scenario.truth, ax, "population")
        for method in ("empirical", "ensemble"):
            draw_estimate(rp.roc(*sample, method=method), ax, marker="")
        ax.set_title(escape_label(scenario.name), size=8)
        ax.label_outer()
    return add_legend(figure)
