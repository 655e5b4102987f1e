"""Plots over a range of tuning values."""

from typing import TYPE_CHECKING, Literal

import numpy as np

from problems.data.inputs import as_count, require_kind
from problems.data.matrices import dense
from problems.errors import InputError
from workbench.plots import style
from workbench.plots.fits import coefficient_label, coefficient_names
from workbench.tuning.exact import ExactPath
from workbench.tuning.path import Path
from workbench.tuning.validated import CrossValidation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LINES = 500
MOST_MARKED_KNOTS = 60


def plot_path(
    path: Path,
    ax: "Axes | None" = None,
    *,
    against: Literal["penalty", "radius"] | None = None,
    labels: int = 12,
) -> "Axes":
    """Each coefficient against the penalty or the radius, with the emptiest model on the left.

    The `labels` coefficients with the largest effect on the fit are coloured and named.
    """
    require_kind(path, Path, "plot_path")
    problem, labels = path.problem, as_count(labels, "labels", 0)
    axis = problem.tuning_name if against is None else against
    if axis not in tuple(path.tunings):
        raise InputError(f"against must be 'penalty' or 'radius', not {against!r}.")
    values = path.tunings[axis]
    order = np.argsort(values if axis == "radius" else -values, kind="stable")
    largest = np.ravel(dense(abs(path.thetas).max(axis=0)))
    effects = largest * problem.coefficient_norms
    used = np.count_nonzero(effects)
    places = np.argsort(-effects, kind="stable")[: min(used, max(MOST_LINES, labels))]
    x, lines = values[order], dense(path.thetas[:, places])[order] * problem.scales[places]

    ax = style.axes(ax)
    ax.axhline(0, color=style.GREY, lw=0.6)
    marker = "o" if len(x) == 1 else ""
    ax.plot(x, lines[:, labels:], color=style.PALE, lw=0.7, marker=marker)
    named = [style.line_style(k) for k in range(min(labels, len(places)))]
    for k, line_style in enumerate(named):
        ax.plot(x, lines[:, k], lw=1.6, marker=marker, **line_style)
    if axis != "radius":
        # An exact path is piecewise linear, which only a linear axis shows.
        is_logarithmic = x.min() > 0 and not isinstance(path, ExactPath)
        ax.set_xscale("log" if is_logarithmic else "linear")
        ax.xaxis.set_inverted(True)
    ax.margins(x=0)
    ax.set(xlabel=axis, ylabel=coefficient_label(problem))
    if used > len(places):
        ax.set_title(f"the {len(places):,} largest of {used:,} in use", fontsize="small")
    ends = [(x[-1], height) for height in lines[-1, :labels]]
    names = coefficient_names(path.names, problem.loss.outputs, places[:labels])
    style.label_ends(ax, ends, names, [s["color"] for s in named])
    return ax


def plot_mapping(path: Path, ax: "Axes | None" = None) -> "Axes":
    """The radius that each penalty gives. An exact path adds its knots and both flat ends."""
    require_kind(path, Path, "plot_mapping")
    order = np.lexsort((-path.radii, path.penalties))
    penalties, radii = path.penalties[order], path.radii[order]
    ax = style.axes(ax)
    is_exact = isinstance(path, ExactPath)
    marker = "o" if len(path) <= MOST_MARKED_KNOTS else ""
    label = "one to one" if is_exact else None
    ax.plot(penalties, radii, color=style.BLUE, marker=marker, ms=3.5, label=label)
    if is_exact:
        top, widest = penalties[-1], radii[0]
        label = f"every penalty from {top:.4g} up gives radius {radii[-1]:.4g}"
        ax.plot([top, 1.3 * top], [radii[-1]] * 2, "--", color=style.RED, lw=2.5, label=label)
        label = f"every radius from {widest:.4g} up gives penalty 0"
        ax.plot([0, 0], [widest, 1.3 * widest], ":", color=style.GREEN, lw=2.5, label=label)
        ax.legend(frameon=False, fontsize="small", loc="upper right")
    ax.set(xlabel="penalty", ylabel="radius (the solution's l1 norm)")
    return ax


def plot_cross_validation(validation: CrossValidation, ax: "Axes | None" = None) -> "Axes":
    """The held-out score with one standard error on each side, and the two choices."""
    require_kind(validation, CrossValidation, "plot_cross_validation")
    name, order = validation.best.problem.tuning_name, np.argsort(validation.grid)
    grid = validation.grid[order]
    mean, spread = validation.mean[order], validation.standard_error[order]
    spread = np.where(np.isfinite(mean), spread, np.nan)  # a support with no refit has no score
    ax = style.axes(ax)
    ax.fill_between(grid, mean - spread, mean + spread, color=style.SKY, alpha=0.3, lw=0)
    label = "mean over folds ± one standard error"
    others = [curve for curve in validation.curves if curve.tuned != validation.tuned]
    if others:
        label += f", {next(curve for curve in validation.curves if curve not in others)}"
    ax.plot(grid, mean, color=style.BLUE, label=label)
    if others:  # an unpenalised refit can err without limit
        ax.set_ylim(ax.get_ylim())
    for k, curve in enumerate(others):
        label = f"at other values of {' and '.join(curve.tuned)}" * (k == 0)
        along = np.argsort(curve.grid)
        ax.plot(curve.grid[along], curve.mean[along], color=style.GREY, lw=0.6, label=label)
    best = validation.best_index
    margin = validation.standard_error[best] * (-1 if validation.larger_is_better else 1)
    ax.axhline(validation.mean[best] + margin, color=style.GREY, lw=0.6)
    looks = (style.RED, "o"), (style.BLACK, "s")
    for (choice, k, fit), (colour, marker) in zip(validation.choices, looks, strict=True):
        label = f"{choice}: {name} {validation.grid[k]:.4g}, {len(fit.support):,} not zero"
        ax.plot(validation.grid[k], validation.mean[k], marker, color=colour, label=label)
    if validation.best.problem.role.loosening < 0:
        ax.set_xscale("log" if grid[0] > 0 else "linear")
        ax.xaxis.set_inverted(True)
    ax.set_xlabel(name)
    ax.set_ylabel(f"held-out {validation.score_label}", **style.VERBATIM)
    ax.legend(frameon=False, fontsize="small")
    return ax
