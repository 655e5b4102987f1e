"""`assess`: how well a fit predicts rows that it has not seen, beside the empty model."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from problems.data.inputs import Array, require_kind
from problems.errors import InputError, WorkbenchError
from problems.estimator import Estimator
from problems.losses import Loss
from workbench.display import LINE, Displayed, Grid, with_and
from workbench.fit import Fit, RelaxedFit
from workbench.tuning.curves import FoldFits
from workbench.tuning.measures import Measure, measures_of
from workbench.tuning.scores import HeldOut
from workbench.tuning.validation import CrossValidation, cross_validate

FOLDS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(Displayed):
    """A fit's held-out `measures`, and the predictions that they come from."""

    fit: Fit
    measures: tuple[Measure, ...]
    rows: Array  # those that were tested, fold after fold
    link: Array  # for each of them, by the fit that held it out. It is laid out as a loss's eta
    folds: int
    chosen: tuple[str, ...]  # what was tuned on these same folds
    folding: str = ""  # how the folds were made, as a sentence

    @property
    def loss(self) -> Loss:
        """The loss on the tested rows, with their responses and weights."""
        return self.fit.problem.loss.among(self.rows)

    def grid(self) -> Grid:
        rows = [(each.label, *each.figures(), each.better) for each in self.measures]
        return Grid(("on held-out rows", "this model", "empty model", "better is"), rows, (0, 3))

    def method(self) -> str:
        """Where the figures come from, and what could flatter them."""
        problem, tested = self.fit.problem, len(np.unique(self.rows))
        has = ["an intercept"] * problem.intercept
        has += ["the offset"] * (problem.loss.offset is not None)
        tuning = f", at the given {problem.tuning_name}"
        if self.chosen:
            tuning = (
                f"; the {with_and(self.chosen)} {'were' if self.chosen[1:] else 'was'} chosen on "
                "the same folds, which flatters the figures a little"
            )
        sentences = [
            f"Each of {tested:,} rows was predicted by a fit made without it, in {self.folds} "
            f"folds{tuning}.",
            self.folding,
            f"The empty model has {f'only {with_and(has)}' if has else 'no predictors'}, and was "
            "tested in the same way.",
        ]
        if problem.adaptation is not None:
            sentences.append("Each fold's penalty factors come from its own training rows alone.")
        elif len(np.setdiff1d(problem.penalty_factors, 0)) > 1 or problem.excluded.any():
            sentences.append(
                "The penalty factors were taken as given. If they were estimated from these rows, "
                "the figures are too hopeful: use adapt."
            )
        return " ".join(filter(None, sentences))

    def blocks(self) -> Iterator[str | Grid]:
        yield "How well it predicts"
        yield self.grid()
        yield textwrap.fill(self.method(), LINE)


@dataclass(frozen=True)
class Unassessed:
    """Stands in for the assessment of a fit that can have none."""

    reason: str

    def __str__(self) -> str:
        return f"How well it predicts was not measured. {self.reason}"


def assess(
    result: Fit | CrossValidation, folds: Any = None, seed: int = 0, **options: Any
) -> Assessment:
    """A cross-validation's best fit on its own folds, or any fit at its own tuning value.

    For a fit, `folds`, `seed` and the `options` are those of `cross_validate`.
    """
    if isinstance(result, CrossValidation):
        if folds is not None or seed or options:
            raise InputError("A cross-validation is assessed on its own folds, so give no others.")
        return assess_choice(result, result.best_index, result.best)
    require_kind(result, Fit, "assess")
    if tuning := {"grid", "scoring", "relax", "l1_ratio"} & options.keys():
        raise InputError(f"assess tunes nothing. Give {min(tuning)} to cross_validate instead.")
    problem = result.problem.measured_again()  # which refuses an X that was edited since
    validation = cross_validate(
        problem,
        [problem.required_tuning()],
        default_folds(np.count_nonzero(problem.weights)) if folds is None else folds,
        seed,
        scoring=problem.loss.default_scoring,
        relax=[result.gamma] if isinstance(result, RelaxedFit) else False,
        **options,
    )
    found = assess_choice(validation, 0, result)
    if folds is None and options.get("groups") is None:
        return replace(found, folding=at_random(seed))
    return found


def at_random(seed: int) -> str:
    return f"The folds were drawn at random, from seed {seed}."


def assess_if_possible(result: Fit | CrossValidation, **options: Any) -> Assessment | Unassessed:
    """A fit is worth showing even if it is too small for folds, or one of them fails."""
    try:
        return assess(result, **options)
    except WorkbenchError as error:
        return Unassessed(str(error))


def default_folds(units: int) -> int:
    """For this many rows, or groups of them."""
    return max(min(FOLDS, units), 2)


def assess_choice(validation: CrossValidation, index: int, fit: Fit) -> Assessment:
    """The assessment of `fit`, which is the fit on all rows at this place in the grid."""
    problem = fit.problem.measured_again()
    if validation.gamma < 1 and np.isinf(validation.mean[index]):
        raise InputError("In one of the folds, the support has no unpenalised refit.")
    folds = [
        HeldOut(problem, train, test[problem.weights[test] > 0], _with_empty(problem, train, fits))
        for train, test, fits in validation.folds_at(index)
    ]
    links = np.concatenate([_links(fold) for fold in folds], axis=-1)
    rows = np.concatenate([fold.test for fold in folds])
    chosen = [problem.tuning_name] * (len(validation.grid) > 1)
    chosen += [n for n in validation.tuned if len({c.tuned[n] for c in validation.curves}) > 1]
    measures = measures_of(problem.loss.among(rows), links, folds)
    return Assessment(fit, measures, rows, links[0], len(folds), tuple(chosen))


def _with_empty(problem: Estimator, train: Array, fits: FoldFits) -> FoldFits:
    """The fold's one fit, and after it the empty model of the same training rows."""
    weights = problem.weights[train]
    loss = problem.loss.on_rows(train, weights / weights.sum(), problem.intercept)
    intercepts = np.array([fits.intercepts[0], loss.null_intercept + loss.location])
    return FoldFits(fits.columns, np.vstack([fits.coefs, 0 * fits.coefs]), intercepts)


def _links(fold: HeldOut) -> Array:
    link, problem = fold.tested()[1], fold.problem
    if problem.loss.has_intercept:
        return link
    # Only differences in eta have a meaning, so folds compare once each has its own origin.
    trained = fold.fitted(fold.train)
    return link - np.average(trained, -1, problem.weights[fold.train], keepdims=True)
