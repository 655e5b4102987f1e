"""Plots of a solver comparison. The dash tells the method, and colour and marker the solver."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from workbench.backends.backend import Method
from workbench.comparison.experiments import Convergence, Scaling
from workbench.comparison.result import WRONG, Comparison, Row
from workbench.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FLOOR = 1e-15  # smaller errors are rounding, and zero has no logarithm
BROWN = "#8C510A"  # the palette is one colour short
_DASHES = {
    Method.INTERIOR_POINT: "-",
    Method.SPLITTING: "--",
    Method.ACTIVE_SET: "-.",
    Method.FIRST_ORDER: ":",
}
_SOLVERS = {
    "native": (style.BLACK, "*"),
    "highs": (BROWN, "X"),
    "clarabel": (style.BLUE, "o"),
    "ecos": (style.SKY, "s"),
    "scs": (style.RED, "D"),
    "osqp": (style.ORANGE, "P"),
    "proximal gradient": (style.GREEN, "v"),
    "projected gradient": (style.GREEN, "v"),
    "fista": (style.PURPLE, "^"),
    "coordinate descent": (style.GREY, "d"),
}


def plot_convergence(
    curves: Sequence[Convergence],
    ax: "Axes | None" = None,
    *,
    against: Literal["iterations", "seconds"] = "iterations",
) -> "Axes":
    """Each solver's true gap, or its violation of a constraint if that is larger."""
    ax = style.axes(ax)
    for curve in curves:
        ax.loglog(getattr(curve, against), np.maximum(curve.errors, FLOOR), **_look(curve.row))
    ax.tick_params("x", which="minor", labelbottom=False)  # they collide over a short range
    ax.set(xlabel=against, ylabel="error, as a share of the optimum")
    return ax


def plot_scaling(curves: Sequence[Scaling], ax: "Axes | None" = None) -> "Axes":
    """Time against the size of the problem."""
    ax = style.axes(ax)
    for curve in curves:
        ax.loglog(curve.columns, curve.seconds, **_look(curve.row))
    style.log_ticks(ax, sorted({d for curve in curves for d in curve.columns}))
    ax.set(xlabel="columns (with half as many rows)", ylabel="seconds to compile and solve")
    return ax


def plot_units(
    comparisons: Mapping[float, Comparison],
    ax: "Axes | None" = None,
    *,
    stage: Literal["given", "refined"] = "given",
) -> "Axes":
    """Each solver's error against the response's unit. A ring marks a false claim of success."""
    ax, units = style.axes(ax), np.array(list(comparisons))
    rings = []
    for rows in zip(*comparisons.values(), strict=True):
        scores = [getattr(row, stage) for row in rows]
        errors = np.maximum(np.array([s and s.error for s in scores], dtype=float), FLOOR)
        ax.loglog(units, errors, **_look(rows[0]))
        rings += [(units[k], errors[k]) for k, row in enumerate(rows) if row.misleads]
    if rings and stage == "given":
        look: dict[str, Any] = {"mfc": "none", "mec": style.BLACK, "ms": 13, "mew": 1.0}
        ax.plot(*zip(*rings, strict=True), "o", label="claims success, and is wrong", **look)
    ax.axhline(WRONG, color=style.GREY, lw=0.6)
    ax.set(xlabel="unit of the response", ylabel="error, as a share of the optimum")
    return ax


def _look(row: Row) -> dict[str, Any]:
    colour, marker = _SOLVERS.get(row.backend, (style.BLACK, "."))
    return {
        "label": f"{row.backend} ({row.method})",
        "color": colour,
        "linestyle": _DASHES.get(row.method, "-"),
        "linewidth": 1.3,
        "marker": marker,
        "markersize": 11 if row.backend == "native" else 4.5,
    }
