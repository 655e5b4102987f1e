"""The pages for a fit, a cross-validation and a path."""

from itertools import pairwise

import numpy as np

import problems
from problems.errors import Unsupported
from problems.estimator import Estimator
from workbench import plots
from workbench.display import Grid, listed
from workbench.fit import Fit
from workbench.paths.exact import ExactPath
from workbench.paths.result import Path
from workbench.reports.blocks import (
    Blocks,
    bar_axes,
    formula,
    heading,
    new_axes,
    picture,
    prose,
    verdict,
)
from workbench.validation import CrossValidation

MOST_ROWS = 500
MOST_CHANGES = 8  # named in one row of a path's table

_RESIDUAL = r"\|y - b_0 - X\theta\|_2"
_LOSS = rf"\frac{{1}}{{2n}}{_RESIDUAL}^2"
_OBJECTIVES: dict[type, str] = {
    problems.Lasso: rf"{_LOSS} + \lambda\|\theta\|_1",
    problems.ConstrainedLasso: rf"{_LOSS} \quad\text{{subject to}}\quad \|\theta\|_1 \le R",
    problems.ElasticNet: (
        rf"{_LOSS} + \lambda\rho\|\theta\|_1 + \frac{{\lambda(1-\rho)}}{{2}}\|\theta\|_2^2"
    ),
    problems.GroupLasso: rf"{_LOSS} + \lambda\sum_g \sqrt{{|g|}}\,\|\theta_g\|_2",
    problems.SqrtLasso: rf"\frac{{1}}{{\sqrt{{n}}}}{_RESIDUAL} + \lambda\|\theta\|_1",
    problems.GeneralizedLasso: rf"{_LOSS} + \lambda\|D\theta\|_1",
    problems.DantzigSelector: (
        r"\|\theta\|_1 \quad\text{subject to}\quad "
        r"\frac{1}{n}\|X^\top(y - b_0 - X\theta)\|_\infty \le \lambda"
    ),
}


def problem_blocks(problem: Estimator) -> Blocks:
    """What was minimised, with every option that changes its meaning."""
    if objective := _OBJECTIVES.get(type(problem)):
        objective = objective if problem.intercept else objective.replace(" - b_0", "")
        yield formula(rf"\text{{minimise}}\quad {objective}")
    remarks = {
        "The norm counts each coefficient times its column's standard deviation.": (
            problem.standardize
        ),
        "Rows are weighted.": problem.data.is_weighted,
        "Columns have their own penalty factors.": (problem.penalty_factors != 1).any(),
        "Coefficients have bounds.": problem.constraints.has_bounds,
        "Coefficients meet linear constraints.": problem.constraints.rows is not None,
    }
    yield " ".join(
        [
            f"{type(problem).__name__} on {problem.n:,} rows and {problem.d:,} columns:",
            f"{problem.describe()}.",
            *(remark for remark, applies in remarks.items() if applies),
        ]
    )


def fit_page(fit: Fit) -> Blocks:
    yield verdict(fit.certificate.verdict(), fit.certificate.optimal)
    yield from problem_blocks(fit.problem)
    yield from _fit_blocks(fit)


def validation_page(validation: CrossValidation) -> Blocks:
    best, name = validation.best, validation.best.problem.tuning_name
    yield verdict(best.certificate.verdict(), best.certificate.optimal)
    yield from problem_blocks(best.problem)
    yield heading(f"Choosing the {name}")
    yield picture(
        plots.plot_cross_validation(validation, new_axes()),
        f"Held-out error in {len(validation.fold_errors)} folds. The square is the most "
        "regularised fit under the grey line, which lies one standard error above the minimum.",
    )
    choices = (
        ("minimum", validation.best_index, best),
        ("one standard error", validation.one_se_index, validation.one_se),
    )
    numbers = validation.grid, validation.mean, validation.standard_error
    yield Grid(
        ("choice", name, "mean squared error", "standard error", "not zero"),
        [
            (choice, *(f"{column[k]:.6g}" for column in numbers), f"{len(fit.support):,}")
            for choice, k, fit in choices
        ],
    )
    yield from validation.notes
    yield "The rest of this page describes the fit at the minimum, on all rows."
    yield from _fit_blocks(best)


def path_page(path: Path) -> Blocks:
    certificates, is_exact = path.certificates, isinstance(path, ExactPath)
    passed, points = sum(c.optimal for c in certificates), "knots" if is_exact else "points"
    finding = f"are certified optimal. No gap is above {max(c.gap for c in certificates):.1e}."
    if not certificates[0].is_bound:
        finding = "passed the check of residuals, which is not a bound on the error."
    yield verdict(f"{passed:,} of {len(path):,} {points} {finding}", passed == len(path))
    yield from problem_blocks(path.problem)
    yield from (f"Solved by {path.backend}.", *path.notes)
    yield heading("The path")
    yield picture(
        plots.plot_path(path, new_axes(4.5)),
        "Each line is one coefficient, and regularisation weakens from left to right. "
        "The columns with the largest effects are named.",
    )
    if path.problem.has_twin:
        yield heading("Penalty and radius")
        yield prose(
            r"A penalty $\lambda$ gives the radius $R = \|\hat\theta\|_1$, and the constrained "
            "problem with that radius has the same fitted values."
        )
        yield picture(plots.plot_mapping(path, new_axes(3.5)), "The radius at each penalty.")
    yield heading("Where the model changes")
    yield from _changes(path)


def _fit_blocks(fit: Fit) -> Blocks:
    problem, support, certificate = fit.problem, fit.support, fit.certificate
    yield heading("Coefficients")
    tuning = f"{problem.tuning_name} {problem.required_tuning():.6g}"
    if problem.has_twin:
        tuning = f"penalty {fit.penalty:.6g} and radius {fit.radius:.6g}"
    yield f"At {tuning}, {len(support):,} of {problem.d:,} coefficients are not zero."
    if len(support):
        bars = bar_axes(fit.coef)
        yield picture(plots.plot_coefficients(fit, bars), "The non-zero coefficients, by size.")
    effects = np.abs(fit.coef) * problem.data.norms
    shown = np.sort(support[np.argsort(-effects[support])[:MOST_ROWS]])
    rows = [(problem.data.name(j), f"{fit.coef[j]:.6g}") for j in shown]
    intercept = [("(intercept)", f"{fit.intercept:.6g}")] * problem.intercept
    yield Grid(("column", "coefficient, in the data's units"), intercept + rows)
    if len(shown) < len(support):
        yield f"{len(support) - len(shown):,} coefficients with smaller effects are not listed."

    yield heading("The certificate")
    yield " ".join([f"Solved by {fit.backend}.", *fit.notes, *str(certificate).splitlines()])
    try:
        kkt = plots.plot_kkt(fit, new_axes())
    except Unsupported:
        return
    caption = "Columns in the model lie on the band's edge, and columns inside it get zero."
    if problem.has_twin:
        yield prose(
            r"With the residual $r$, the correlations $g = X^\top r / n$ at a solution satisfy "
            r"$g_j = \lambda\,\mathrm{sign}(\theta_j)$ where $\theta_j \ne 0$, and "
            r"$|g_j| \le \lambda$ elsewhere, unless a bound holds a coefficient back."
        )
    elif isinstance(problem, problems.DantzigSelector):
        caption = "The constraint keeps every column inside the band."
    yield picture(kkt, f"Correlations, on the scale of the penalty. {caption}")


def _changes(path: Path) -> Blocks:
    """One row for each point at which columns enter or leave."""
    if isinstance(path, ExactPath):
        changes = [(event.entering, event.leaving) for event in path.events]
    else:
        supports = [set(), *(set(path.coef(k).nonzero()[0].tolist()) for k in range(len(path)))]
        changes = [
            (tuple(sorted(now - before)), tuple(sorted(before - now)))
            for before, now in pairwise(supports)
        ]

    def named(columns: tuple[int, ...]) -> str:
        return listed(path.problem.names(columns), MOST_CHANGES)

    rows = [
        (f"{path.penalties[k]:.6g}", f"{path.radii[k]:.6g}", named(entering), named(leaving))
        for k, (entering, leaving) in enumerate(changes)
        if entering or leaving
    ]
    yield Grid(("penalty", "radius", "enter", "leave"), rows[:MOST_ROWS], words=(2, 3))
    if len(rows) > MOST_ROWS:
        yield f"{len(rows) - MOST_ROWS:,} later changes are not listed."
