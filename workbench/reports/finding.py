"""The page for a fit, as a client reads it: what was asked, how well it predicts, and from what."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from problems.errors import InputError, listed
from workbench import plots
from workbench.display import Grid, counted
from workbench.fit import Fit, RelaxedFit
from workbench.inference.intervals import Intervals
from workbench.inference.stability import Stability
from workbench.plots import style
from workbench.plots.fits import plot_bars
from workbench.reports import opening, regression
from workbench.reports.blocks import (
    Blocks,
    bar_axes,
    bullets,
    folded,
    heading,
    lead,
    new_figure,
    picture,
    small,
    verdict,
    wide,
)
from workbench.tables.encoding import Column
from workbench.tables.importance import Coefficients
from workbench.tables.table import Table
from workbench.tuning.assessment import Assessment, Unassessed, assess_if_possible
from workbench.tuning.measures import KINDS
from workbench.tuning.validated import CrossValidation

MOST_VARIABLES, MOST_LEVELS = 15, 4  # in the table that is open
MOST_RESPONSES = 4  # that get pictures


def page(result: Fit | CrossValidation, parts: Sequence[Any], table: Table | None) -> Blocks:
    given: dict[type, Any] = {type(part): part for part in (*parts, result)}
    fit = result.best if isinstance(result, CrossValidation) else result
    _require_same_data(fit, parts, table)
    found = given.get(Assessment) or given.get(Unassessed) or assess_if_possible(fit)
    columns = table.encoding.predictors if table else [Column(name) for name in fit.names]
    coefficients = Coefficients(fit, columns, given.get(Intervals), given.get(Stability))

    yield lead(opening.question(fit, table, len(columns)))
    if not fit.certificate.optimal:
        yield verdict(fit.certificate.verdict(), False)
    yield verdict(opening.answer(found, coefficients), True)
    yield heading("How well it predicts")
    yield from _predictions(found) if isinstance(found, Assessment) else [str(found)]
    yield heading("What the predictions rest on")
    yield from _coefficients(coefficients)
    if table and table.notes:
        yield heading("The data")
        yield bullets(table.notes)
    yield heading("The certificate")
    yield verdict(_plain_certificate(fit), fit.certificate.optimal)
    yield from regression.certificate_blocks(fit)
    if validation := given.get(CrossValidation):
        yield from regression.choice_blocks(validation, fit)


def is_part(other: Any, result: Fit | CrossValidation) -> bool:
    """Whether `other` belongs on the page of `result`, and not after it."""
    if isinstance(other, CrossValidation):
        return any(fit is result for *_, fit in other.choices)
    return isinstance(other, Assessment | Unassessed | Intervals | Stability)


def _require_same_data(fit: Fit, parts: Sequence[Any], table: Table | None) -> None:
    problem = fit.problem
    for part in parts:
        other = getattr(part, "problem", problem)
        if other.names() != fit.names or not np.array_equal(other.y, problem.y):
            raise InputError(f"The {type(part).__name__} is of other data than the fit.")
        if isinstance(part, Assessment) and not np.array_equal(part.fit.coef, fit.coef):
            raise InputError("The Assessment is of another fit.")
    if table is not None and not (
        isinstance(table, Table)
        and table.X.shape == (problem.n, problem.d)
        and problem.design.names in (None, tuple(table.encoding.features))
    ):
        raise InputError("table must be the result of read_table that the fit was made from.")


def _predictions(found: Assessment) -> Blocks:
    loss, kinds = found.loss, {each.name: KINDS[each.name] for each in found.measures}.values()
    yield found.grid()
    meanings = [f"{kind.label[0].upper()}{kind.label[1:]} is {kind.meaning}." for kind in kinds]
    yield small(" ".join(meanings))
    yield small(found.method())
    if loss.takes == "times":
        caption = (
            "Left: what happened to the rows, in thirds by their held-out risk. The further apart "
            "the curves, the better. Right: the martingale residuals, which should average zero."
        )
    elif loss.classes is not None:
        caption = (
            "Left: rows with a similar held-out chance, and how often they had the class. On the "
            "dashed line, chances can be taken at face value. Right: the chance that each row's "
            "true class was given. What it lacks of 100% is the row's residual."
        )
    elif loss.predicted_quantile is not None:
        caption = (
            "Left: each row against its held-out prediction. Right: the residuals. In both, about "
            f"{100 * loss.predicted_quantile:g}% of the rows should lie below the dashed line, "
            "all along it."
        )
    else:
        caption = (
            "Left: each row against its held-out prediction, with perfect ones on the dashed line. "
            "Right: the residuals. A bend shows where the model is off on average, and a wider "
            "spread where single rows are harder to predict."
        )
    responses = loss.outputs if loss.classes is None else ()
    for output, name in enumerate(responses[:MOST_RESPONSES] or [""]):
        left, right = (figure := new_figure(3.9)).subplots(1, 2)
        plots.plot_predictions(found, left, output)
        plots.plot_residuals(found, right, output)
        yield picture(figure, f"The response {name}. {caption}" if name else caption)
    if len(responses) > MOST_RESPONSES:
        yield small(f"Only the first {MOST_RESPONSES} responses are drawn.")


def _coefficients(coefficients: Coefficients) -> Blocks:
    fit, used, shown = coefficients.fit, coefficients.used, coefficients.listed
    loss, intervals, stability = fit.problem.loss, coefficients.intervals, coefficients.stability
    scale = (
        f"the log of the {loss.ratio.removesuffix(' ratio')}" if loss.ratio else "the prediction"
    )
    if loss.classes is not None and loss.outputs:
        scale = "a class's score (two classes' scores differ by their log odds)"
    if sizes := [variable.importance for variable in used[:MOST_VARIABLES]]:
        names = [variable.column.name for variable in used]
        bars = plot_bars(np.array(sizes), names, bar_axes(np.array(sizes)))
        bars.set_xlabel("importance")
        style.separate_thousands(bars.xaxis)
        yield picture(
            bars,
            f"Importance is how far a predictor typically moves {scale}: the standard deviation "
            "of its contribution over the rows. Predictors that go together can offset each other."
            + f" These are the first {len(sizes)} of {len(used):,}."
            * (len(used) > len(sizes)),
        )
    has_factors = any(variable.column.levels for variable in shown)
    yield (
        f"A coefficient is the change in {scale} for one unit more"
        + ", or for a level against its factor's reference level" * has_factors
        + ", with the other predictors held still. It shows an association, not a cause."
        + f" The {loss.ratio} is the same change as a multiple." * bool(loss.ratio)
    )
    yield wide(coefficients.grid(shown[:MOST_VARIABLES], MOST_LEVELS))
    if len(shown) > MOST_VARIABLES or any(len(each.places) > MOST_LEVELS + 1 for each in shown):
        yield from _longer_table(coefficients)
    if unused := [v.column.name for v in coefficients.variables if not fit.coef[v.places].any()]:
        yield small(f"Not used by the model: {listed(unused, MOST_VARIABLES)}.")
    if intervals:
        yield small(
            "The penalty shrinks coefficients towards zero. The intervals are around the unshrunk "
            "estimates, which allow for the predictors that the model leaves out, so a coefficient "
            "can lie outside its interval. The p-values are adjusted for the number of tests, and "
            f"{len(intervals.significant):,} of {fit.problem.d:,} are at most "
            f"{1 - intervals.level:g}. The intervals are not adjusted, so one can leave out zero "
            "beside a large p-value. " + " ".join([*intervals.assumptions, *intervals.notes])
        )
    if stability:
        chosen = listed(fit.problem.names(stability.order[: len(stability.selected)]), 12)
        yield small(
            f"Stability is how often a coefficient was among the first {stability.size:,} to "
            f"enter the model, on {stability.draws:,} random halves of the rows. Those that reach "
            f"{stability.threshold:.0%} are stable: {chosen or 'none'}. On average no more than "
            f"{stability.bound:.2g} of the stable ones would be there by chance. "
            + " ".join([*stability.assumptions, *stability.notes])
        )


def _longer_table(coefficients: Coefficients) -> Blocks:
    shown = coefficients.listed
    factors = sum(len(each.places) > 1 for each in shown) or 1
    grid = coefficients.grid(shown, max(regression.MOST_ROWS // (2 * factors), MOST_LEVELS), False)
    rows, rest = grid.rows[: regression.MOST_ROWS], len(grid.rows) - regression.MOST_ROWS
    summary = f"A longer table, of the {counted(len(shown), 'predictor')} and more of their levels"
    if rest > 0:
        summary = f"A longer table, which leaves out only {counted(rest, 'line')} at its end"
    yield folded(summary, wide(Grid(grid.header, rows)))


def _plain_certificate(fit: Fit) -> str:
    certificate = fit.certificate
    if not (certificate.optimal and certificate.is_bound):
        return certificate.verdict()
    parts = [fit.penalised, fit.refit] if isinstance(fit, RelaxedFit) else [fit]
    what = "both parts of this relaxed fit" if parts[1:] else "these coefficients"
    share = np.format_float_positional(100 * certificate.tol, 3, fractional=False, trim="-")
    first = (
        f"A check that is independent of the solver proves that {what} solve the stated problem, "
        f"to within {share}% of its optimum"
        + ", rounding aside" * (certificate.gap > certificate.tol * certificate.objective)
        + "."
    )
    try:
        verdicts = [part.certificate.unique for part in parts]
        tied = dict.fromkeys(name for part in parts for name in part.certificate.tied_columns)
    except InputError:  # X has been edited since
        verdicts, tied = [None], {}
    if False in verdicts:
        return (
            f"{first} The solution is not unique: the data cannot tell apart the effects of "
            f"{listed(tied, 12)}, so other values for them are as good."
        )
    if None in verdicts:
        return f"{first} Whether other coefficients do equally well is undecided."
    return f"{first} No other coefficients do as well, so the answer does not depend on the solver."
