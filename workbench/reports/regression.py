"""The page for a path, and the technical half of the page for a fit."""

from problems.errors import Unsupported, listed
from problems.estimator import Estimator, StandardEstimator
from workbench import plots
from workbench.display import Grid, rounded, with_and
from workbench.fit import Fit, RelaxedFit, statement
from workbench.reports.blocks import (
    Blocks,
    formula,
    heading,
    new_axes,
    picture,
    prose,
    verdict,
)
from workbench.reports.formulas import Formulas
from workbench.tuning.exact import ExactPath
from workbench.tuning.path import Path
from workbench.tuning.validated import CrossValidation

MOST_ROWS = 500
MOST_CHANGES = 8  # named in one row of a path's table


def problem_blocks(problem: Estimator) -> Blocks:
    """What was minimised, with every option that changes its meaning."""
    size = f"{type(problem).__name__} on {problem.n:,} rows and {problem.d:,} columns:"
    if (whole := Formulas(problem).whole) is None:
        yield f"{size} {', '.join(statement(problem))}."
        return
    yield size
    yield formula(rf"\text{{minimise}}\quad {whole.expression}")
    for words, equations in (("subject to", whole.constraints), ("where", whole.definitions)):
        if equations:
            yield formula(rf"\text{{{words}}}\quad " + r",\quad ".join(equations))
    yield prose(f"Here {'; '.join(whole.meanings)}.")
    if clauses := problem.loss.describe():  # they may hold a user's labels, so are never maths
        yield f"In this fit, {'; '.join(clauses)}."


def choice_blocks(validation: CrossValidation, fit: Fit) -> Blocks:
    """How cross-validation led to `fit`."""
    name, label = fit.problem.tuning_name, validation.score_label
    if len(validation.curves) > 1:
        tuned = with_and(f"{each} {value:g}" for each, value in validation.tuned.items())
        yield heading("Choosing the kind of fit", 3)
        yield f"Of {len(validation.curves)} that were tried, the best held-out {label} has {tuned}."
    if len(validation.grid) > 1:
        yield heading(f"Choosing the {name}", 3)
        yield picture(
            plots.plot_cross_validation(validation, new_axes(3.5)),
            f"Held-out {label} in {len(validation.fold_errors)} folds. The grey line lies one "
            f"standard error from the {validation.extreme}, and the square is the most "
            "regularised fit that reaches it.",
        )
        numbers = validation.grid, validation.mean, validation.standard_error
        yield Grid(
            ("choice", name, label, "standard error", "not zero"),
            [
                (
                    choice + " (this page)" * (each is fit),
                    *(rounded(column[k]) for column in numbers),
                    f"{len(each.support):,}",
                )
                for choice, k, each in validation.choices
            ],
        )
    yield from validation.notes


def path_page(path: Path) -> Blocks:
    certificates, is_exact = path.certificates, isinstance(path, ExactPath)
    passed, points = sum(c.optimal for c in certificates), "knots" if is_exact else "points"
    finding = f"are certified optimal. No gap is above {max(c.gap for c in certificates):.1e}."
    if not all(certificate.is_bound for certificate in certificates):
        finding = "passed the check of residuals, which is not a bound on the error."
    yield verdict(f"{passed:,} of {len(path):,} {points} {finding}", passed == len(path))
    yield from problem_blocks(path.problem)
    yield from (f"Solved by {path.backend}.", *path.notes)
    yield heading("The path")
    yield picture(
        plots.plot_path(path, new_axes(4.5)),
        "Each line is one coefficient, and regularisation weakens from left to right. "
        "Those with the largest effects are named.",
    )
    if path.problem.has_twin:
        yield heading("Penalty and radius")
        l1 = Formulas(path.problem).symbols.l1
        yield prose(
            rf"The solution at a penalty $\lambda$ gives the radius $R = {l1}$, "
            "and the constrained problem with that radius has the same fitted values."
        )
        yield picture(plots.plot_mapping(path, new_axes(3.5)), "The radius at each penalty.")
    yield heading("Where the model changes")
    yield from _changes(path)


def certificate_blocks(fit: Fit) -> Blocks:
    """The problem that was solved, and the whole certificate."""
    relaxed = fit if isinstance(fit, RelaxedFit) else None
    fit = fit.unrelaxed
    problem = fit.problem
    yield heading("The problem", 3)
    yield from problem_blocks(problem)
    tuning = with_and(f"{name} {value:.6g}" for name, value in fit.tunings.items())
    what = "rows of coefficients" if problem.loss.outputs else "coefficients"
    yield f"At {tuning}, {len(fit.support):,} of {problem.d:,} {what} are not zero."
    if problem.adaptation is not None:
        yield "It is adaptive: each penalty factor is divided by the size of a first estimate."

    yield heading("The check in full", 3)
    yield " ".join([f"Solved by {fit.backend}.", *fit.notes, *str(fit.certificate).splitlines()])
    if relaxed:
        yield (
            f"The fit is relaxed: it is {relaxed.gamma:g} times that solution, plus "
            f"{1 - relaxed.gamma:g} times a refit of the same columns with no penalty. The refit "
            f"has its own certificate. {relaxed.certificate.verdict()}"
        )
    try:
        kkt = plots.plot_kkt(fit, new_axes())
    except Unsupported:
        return
    assert isinstance(problem, StandardEstimator)
    if problem.has_twin and (formulas := Formulas(problem)).whole:
        yield prose(formulas.conditions)
    if problem.form.penalty.weights.any():  # a ridge puts no column in a band
        yield picture(kkt, _kkt_caption(problem))


def _kkt_caption(problem: StandardEstimator) -> str:
    form = problem.form
    if form.band is not None:
        return "Correlations, on the scale of the penalty. The constraint keeps them in the band."
    is_grouped = not form.penalty.is_polyhedral
    taken_off = {
        "the ridge term": form.penalty.ridge is not None,
        "the linear constraints": problem.constraints.matrix is not None,
    }
    terms = " and ".join(filter(taken_off.get, taken_off))
    return (
        "The penalised columns' correlations"
        + ", each shown as the norm of its group's" * is_grouped
        + f", less the gradient of {terms}" * bool(terms)
        + f", on the scale of the penalty. At a solution, {'groups' if is_grouped else 'columns'} "
        "in the model lie on the band's edge, and those inside it get zero"
        + ", unless a bound holds them" * problem.constraints.has_bounds
        + "."
        + f" A column's marks are, in order: {listed(form.loss.outputs)}." * bool(form.loss.outputs)
    )


def _changes(path: Path) -> Blocks:
    """One row for each point at which columns enter or leave."""

    def named(columns: list[int]) -> str:
        return listed(path.problem.names(columns), MOST_CHANGES)

    rows = [
        (f"{path.penalties[k]:.6g}", f"{path.radii[k]:.6g}", named(entering), named(leaving))
        for k, (entering, leaving) in enumerate(path.changes(range(len(path))))
        if entering or leaving
    ]
    yield Grid(("penalty", "radius", "enter", "leave"), rows[:MOST_ROWS], words=(2, 3))
    if len(rows) > MOST_ROWS:
        yield f"{len(rows) - MOST_ROWS:,} later changes are not listed."
