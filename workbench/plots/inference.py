"""Plots of how sure a finding is."""

from typing import TYPE_CHECKING

import numpy as np

from problems.data.inputs import require_kind
from workbench.inference.intervals import Intervals
from workbench.inference.stability import Stability
from workbench.plots import style
from workbench.plots.fits import MOST_BARS

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_intervals(intervals: Intervals, ax: "Axes | None" = None) -> "Axes":
    """The intervals with the least p-values, per standard deviation so that they compare."""
    require_kind(intervals, Intervals, "plot_intervals")
    design, ax = intervals.problem.design, style.axes(ax)
    count = design.d - len(intervals.unidentified)
    shown = intervals.order[: min(count, MOST_BARS)]
    scales = np.where(design.spreads > 0, design.spreads, design.norms)[shown]
    coef, lower, upper = (
        np.array([intervals.coef, intervals.lower, intervals.upper])[:, shown] * scales
    )
    edge = 1.1 * np.abs(np.nan_to_num([lower, upper, coef], posinf=0, neginf=0)).max(initial=0)
    lower, upper = np.clip([lower, upper], -edge, edge)
    for ends, marker in (lower, "<"), (upper, ">"):  # arrows for the sides that have no end
        endless = np.flatnonzero(np.abs(ends) == edge)
        ax.plot(ends[endless], endless, marker, color=style.GREY, ms=4)
    is_significant = np.isin(shown, intervals.significant)
    for label, chosen, colour, marker in (
        ("significant", is_significant, style.RED, "D"),
        ("not significant after Holm's adjustment", ~is_significant, style.GREY, "o"),
    ):
        if len(places := np.flatnonzero(chosen)):
            ax.hlines(places, lower[chosen], upper[chosen], color=colour)
            ax.plot(coef[chosen], places, marker, color=colour, ms=4, label=label)
    ax.axvline(0, color=style.GREY, lw=0.6)
    ax.set_xlabel(
        f"coefficient per standard deviation, with its {100 * intervals.level:g}% interval"
    )
    return _named(ax, intervals.problem.names(shown), f"least p-values of {count:,}", count)


def plot_stability(stability: Stability, ax: "Axes | None" = None) -> "Axes":
    """The highest frequencies as bars, against the threshold."""
    require_kind(stability, Stability, "plot_stability")
    order, ax = stability.order, style.axes(ax)
    shown = order[:MOST_BARS]
    colours = [style.RED if j in stability.selected else style.PALE for j in shown]
    ax.barh(range(len(shown)), stability.frequency[shown], color=colours, height=0.6)
    label = (
        f"threshold {stability.threshold:g}, with at most {stability.bound:.3g} false on average"
    )
    ax.axvline(stability.threshold, color=style.BLACK, lw=0.8, ls="--", label=label)
    ax.set(xlim=(0, 1), xlabel=f"share of the {stability.draws:,} halves that select the column")
    names = stability.problem.names(shown)
    return _named(ax, names, f"most frequent of {len(order):,}", len(order))


def _named(ax: "Axes", names: list[str], which: str, total: int) -> "Axes":
    """A name for each line from the top down, and the legend above them."""
    ax.set_yticks(range(len(names)), [style.short(name) for name in names], **style.VERBATIM)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", labelsize="small")
    if total > len(names):
        ax.set_ylabel(f"the {len(names)} {which}")
    if names:
        ax.legend(frameon=False, fontsize="small", ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return ax
