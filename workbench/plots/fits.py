"""Plots of one fit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from problems.data.inputs import Array
from problems.errors import Unsupported
from problems.estimator import Estimator, StandardEstimator
from workbench.certificates.checker import Checker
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
    style.require(fit, Fit, "plot_coefficients")
    ax = plot_bars(fit.coef * fit.problem.scales, fit.names, ax)
    ax.set_xlabel(coefficient_label(fit.problem))
    return ax


def plot_bars(values: Array, names: Sequence[str], ax: "Axes | None") -> "Axes":
    used = np.count_nonzero(values)
    shown = np.argsort(-np.abs(values), kind="stable")[: min(used, MOST_BARS)]
    ax = style.axes(ax)
    ax.barh(range(len(shown)), values[shown], color=style.BLUE, height=0.6)
    ax.set_yticks(range(len(shown)), [style.short(names[j]) for j in shown], **style.VERBATIM)
    ax.axvline(0, color=style.GREY, lw=0.6)
    ax.yaxis.set_inverted(True)
    if used > len(shown):
        ax.set_title(f"the {len(shown)} largest of {used:,}", fontsize="small")
    return ax


def coefficient_label(problem: Estimator) -> str:
    return "coefficient" + " per standard deviation" * problem.standardize


def plot_kkt(fit: Fit, ax: "Axes | None" = None) -> "Axes":
    """Each penalised column's correlation with the residual, against the band of the penalty.

    At a solution, columns in the model lie on the band's edge and the others inside it. Only a
    coefficient that is held at a bound may lie outside.
    """
    style.require(fit, Fit, "plot_kkt")
    columns, correlations = _correlations(fit)
    problem, coef, penalty = fit.problem, fit.coef[columns], fit.penalty
    at_bound = (coef == problem.constraints.lower[columns]) | (
        coef == problem.constraints.upper[columns]
    )
    ax = style.axes(ax)
    ax.axhspan(-penalty, penalty, color=style.SKY, alpha=0.2, lw=0, label=f"± {penalty:.4g}")
    for edge in (-penalty, penalty):
        ax.axhline(edge, color=style.BLUE, lw=0.8)
    is_named = len(columns) <= MOST_NAMED_TICKS
    places = np.arange(len(columns)) if is_named else columns
    for label, chosen, colour, marker in (
        ("zero", (coef == 0) & ~at_bound, style.GREY, "."),
        ("at a bound", at_bound, style.BLACK, "x"),
        ("not zero", (coef != 0) & ~at_bound, style.RED, "D"),
    ):
        if count := np.count_nonzero(chosen):
            ax.plot(
                places[chosen],
                correlations[chosen],
                marker,
                color=colour,
                ms=6 if is_named else 3.5,
                label=f"{label} ({count:,})",
                rasterized=count > MOST_VECTOR_POINTS,
            )
    if is_named:
        names = [style.short(name) for name in problem.names(columns)]
        ax.set_xticks(places, names, rotation=90, **style.VERBATIM)
    ax.set(xlabel="" if is_named else "column", ylabel="correlation with the residual")
    ax.legend(frameon=False, fontsize="small", ncols=4, loc="lower left", bbox_to_anchor=(0, 1))
    return ax


def _correlations(fit: Fit) -> tuple[Array, Array]:
    """The penalised columns, and their correlations on the scale of the penalty."""
    problem, d = fit.problem, len(fit.theta)
    if not isinstance(problem, StandardEstimator) or problem.form.penalty.weights[d:].any():
        raise Unsupported(
            f"{type(problem).__name__} has no band for each column, so it has no KKT picture. "
            "Read fit.certificate."
        )
    form, checker = problem.form, Checker(problem, fit.certificate.tol)
    points = checker.points(np.array([fit.penalty]), Coefs.of(fit.theta[None]))
    pull = points.correlations[0]
    if form.band is not None:
        pull = checker.A.correlations(
            form.loss.residual(points.fitted.eta) * checker.A.root_weights
        )[0]
        columns = np.flatnonzero(form.band[d : 2 * d])
        return columns, pull[columns] / form.band[d + columns]
    if not form.loss.is_smooth and points.fitted.values[0] <= 1e-8 * form.loss.null_value:
        raise Unsupported("The residual is zero, so it has no correlations. Raise the penalty.")
    if form.penalty.ridge is not None:
        pull -= fit.penalty * form.penalty.ridge[:d] * fit.theta
    if form.coupling is not None:
        if fit.multipliers is None:
            raise Unsupported("This fit has no multipliers for its constraints. Use refine=True.")
        pull -= form.coupling.T @ fit.multipliers
    norm = form.penalty.take(np.arange(d))
    columns = np.flatnonzero(norm.weights)
    signs = np.sign(pull) if norm.is_polyhedral else 1.0
    return columns, (signs * norm.dual_norms(pull))[columns]
