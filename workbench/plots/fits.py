"""Plots of one fit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from problems import Lasso
from problems.data.inputs import Array, require_kind
from problems.errors import Unsupported
from problems.estimator import Estimator, StandardEstimator
from workbench.certificates.bound.gap import Dual
from workbench.certificates.checker import Checker
from workbench.certificates.search.duals import best_dual
from workbench.coefs import Coefs
from workbench.fit import Fit
from workbench.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_BARS = 25
MOST_NAMED_TICKS = 40
MOST_VECTOR_POINTS = 2_000  # more are drawn as pixels, to keep an SVG file small


def plot_coefficients(fit: Fit, ax: "Axes | None" = None) -> "Axes":
    """The non-zero coefficients as bars, the largest first."""
    require_kind(fit, Fit, "plot_coefficients")
    problem = fit.problem
    ax = plot_bars(fit.theta * problem.scales, fit.names, ax, problem.loss.outputs)
    ax.set_xlabel(coefficient_label(problem))
    return ax


def plot_bars(
    values: Array, names: Sequence[str], ax: "Axes | None", outputs: Sequence[str] = ()
) -> "Axes":
    """With `outputs`, the values are laid out like theta, and each output has a colour."""
    used = np.count_nonzero(values)
    shown = np.argsort(-np.abs(values), kind="stable")[: min(used, MOST_BARS)]
    ax = style.axes(ax)
    colours = [style.line_style(place // len(names))["color"] for place in shown]
    ax.barh(range(len(shown)), values[shown], color=colours, height=0.6)
    ax.set_yticks(range(len(shown)), coefficient_names(names, outputs, shown), **style.VERBATIM)
    ax.axvline(0, color=style.GREY, lw=0.6)
    ax.yaxis.set_inverted(True)
    if used > len(shown):
        ax.set_title(f"the {len(shown)} largest of {used:,}", fontsize="small")
    return ax


def coefficient_names(names: Sequence[str], outputs: Sequence[str], places: Array) -> list[str]:
    """Labels for these places in theta."""
    prefixes = [f"{style.short(output)}: " for output in outputs] or [""]
    return [prefixes[p // len(names)] + style.short(names[p % len(names)]) for p in places]


def coefficient_label(problem: Estimator) -> str:
    return "coefficient" + " per standard deviation" * problem.standardize


def plot_kkt(fit: Fit, ax: "Axes | None" = None) -> "Axes":
    """Each penalised column's correlation with the residual, against the band of the penalty.

    At a solution, columns in the model lie on the band's edge and the others inside it. Only a
    coefficient that is held at a bound may lie outside.
    """
    require_kind(fit, Fit, "plot_kkt")
    places, correlations = _correlations(fit)
    problem, coef, penalty = fit.problem, fit.theta[places], fit.penalty
    lower, upper = problem.constraints.lower[places], problem.constraints.upper[places]
    at_bound = (coef == lower) | (coef == upper)
    ax = style.axes(ax)
    ax.axhspan(-penalty, penalty, color=style.SKY, alpha=0.2, lw=0, label=f"± {penalty:.4g}")
    for edge in (-penalty, penalty):
        ax.axhline(edge, color=style.BLUE, lw=0.8)
    columns, ticks = np.unique(places % problem.d, return_inverse=True)
    is_named = len(columns) <= MOST_NAMED_TICKS
    x = ticks if is_named else columns[ticks]
    if (outputs := len(problem.loss.outputs)) > 1:  # side by side, in their order
        x = x + 0.5 * (places // problem.d / (outputs - 1) - 0.5)
    for label, chosen, colour, marker in (
        ("zero", (coef == 0) & ~at_bound, style.GREY, "."),
        ("at a bound", at_bound, style.BLACK, "x"),
        ("not zero", (coef != 0) & ~at_bound, style.RED, "D"),
    ):
        if count := np.count_nonzero(chosen):
            ax.plot(
                x[chosen],
                correlations[chosen],
                marker,
                color=colour,
                ms=6 if len(places) <= MOST_NAMED_TICKS else 3.5,
                label=f"{label} ({count:,})",
                rasterized=count > MOST_VECTOR_POINTS,
            )
    if is_named:
        names = [style.short(name) for name in problem.names(columns)]
        ax.set_xticks(range(len(columns)), names, rotation=90, **style.VERBATIM)
    ax.set(xlabel="" if is_named else "column", ylabel="correlation with the residual")
    ax.legend(frameon=False, fontsize="small", ncols=4, loc="lower left", bbox_to_anchor=(0, 1))
    return ax


def _correlations(fit: Fit) -> tuple[Array, Array]:
    """The penalised places in theta, and their correlations on the scale of the penalty."""
    problem, d = fit.problem, len(fit.theta)
    if not (isinstance(problem, StandardEstimator) and problem.selects_columns):
        raise Unsupported(
            f"{type(problem).__name__} has no band for each column, so it has no KKT picture. "
            "Read fit.certificate."
        )
    form, checker = problem.form, Checker(problem, fit.certificate.tol)
    points = checker.points(np.array([problem.required_tuning()]), Coefs.of(fit.theta[None]))
    if form.band is not None:
        residual = form.loss.residual(points.fitted.eta) * checker.A.root_weights
        places = np.flatnonzero(form.band)
        return places, checker.A.correlations(residual)[0, places] / form.band[places]
    if form.limits_residual:  # its picture is that of the lasso with the same answer
        if not fit.penalty:
            raise Unsupported("The residual is zero, so it has no correlations. Raise the noise.")
        hints = None if fit.multipliers is None else fit.multipliers * fit.penalty
        lasso = problem.changed(Lasso, tuning=fit.penalty)
        return _correlations(replace(fit, problem=lasso, multipliers=hints))
    if not form.loss.is_smooth and points.fitted.losses[0] <= 1e-8 * form.loss.null_value:
        raise Unsupported("The residual is zero, so it has no correlations. Raise the penalty.")
    if form.coupling is not None and fit.multipliers is None and form.loss.is_smooth:
        raise Unsupported("This fit has no multipliers for its constraints. Use refine=True.")
    multipliers = None if fit.multipliers is None else fit.multipliers[None]
    if form.loss.is_smooth:
        dual = Dual.at(points, None, multipliers)
    else:  # at a kink, the conditions hold for the subgradient that proves the gap
        dual = best_dual(points, multipliers, checker.tol)[1]
    correlations, norm = dual.q[0, :d], form.penalty.take(np.arange(d))
    if norm.ridge is not None:
        correlations = correlations - fit.penalty * norm.ridge * fit.theta
    places = np.flatnonzero(norm.weights)
    signs = np.sign(correlations) if norm.is_polyhedral else 1.0
    return places, (signs * norm.dual_norms(correlations))[places]
