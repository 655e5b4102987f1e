"""`assess`: how well a fit predicts rows that it has not seen, beside the empty model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from problems.data.inputs import Array, require_kind
from problems.errors import InputError, WorkbenchError
from problems.estimator import Estimator
from problems.losses import Loss
from workbench.display import Displayed, Grid, with_and, wrapped
from workbench.fit import Fit, RelaxedFit
from workbench.tuning.fold_fits import FoldFits, Trial
from workbench.tuning.measures import Measure, measures_of
from workbench.tuning.scores import HeldOut
from workbench.tuning.validated import CrossValidation
from workbench.tuning.validation import cross_validate

FOLDS = 10  # as in cross_validate and glmnet


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(Displayed):
    """A fit's held-out `measures`, and the predictions that they come from."""

    fit: Fit
    measures: tuple[Measure, ...]
    rows: Array  # those that were tested, fold after fold
    link: Array  # for each of them, by the fit that held it out. It is laid out as a loss's eta
    folds: int
    chosen: tuple[str, ...]  # what was tuned
    folding: str = ""  # how the folds were made, as a sentence
    chosen_on: str = "folds"  # or "rows", if other folds of them did the tuning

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
            words = {"gamma": "amount of relaxing", "l1_ratio": "l1 ratio"}
            chosen = with_and(words.get(name, name) for name in self.chosen)
            tuning = (
                f"; the {chosen} {'were' if self.chosen[1:] else 'was'} chosen on "
                f"the same {self.chosen_on}, which flatters the figures a little"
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
        yield wrapped(self.method())


@dataclass(frozen=True)
class Unassessed:
    """Stands in for the assessment of a fit that can have none."""

    reason: str

    def __str__(self) -> str:
        return f"How well it predicts was not measured. {self.reason}"


def assess(
    result: Fit | CrossValidation, folds: Any = None, seed: int = 0, **options: Any
) -> Assessment:
    """Held-out measures of a fit, or of a cross-validation's best one.

    A fit that was chosen by cross-validation is judged on the same folds, unless you give others.
    Any other is cross-validated at its own tuning value, with the arguments of `cross_validate`.
    """
    fit = result.best if isinstance(result, CrossValidation) else result
    require_kind(fit, Fit, "assess")
    if tuning := {"grid", "scoring", "relax", "l1_ratio"} & options.keys():
        raise InputError(f"assess tunes nothing. Give {min(tuning)} to cross_validate instead.")
    problem = fit.problem.measured_again()  # which refuses an X that was edited since
    gammas = [fit.gamma] if isinstance(fit, RelaxedFit) else []
    trial = fit.trial or fit.unrelaxed.trial
    chosen, groups, folding = trial.chosen if trial else (), options.get("groups"), ""
    if folds is None and trial and not seed and groups is None:
        if fit.trial:
            return _measured(fit, problem, trial)
        folds = trial.splits
    elif folds is None:
        if (rows := int(np.count_nonzero(problem.weights))) < 2:
            raise InputError("With only one row, none can be held out.")
        folds = default_folds(rows)
        folding = at_random(seed) if groups is None else ""
    options |= {"scoring": problem.loss.default_scoring, "relax": gammas or False}
    validation = cross_validate(problem, [problem.required_tuning()], folds, seed, **options)
    assert validation.best.trial is not None
    found = _measured(fit, problem, replace(validation.best.trial, chosen=chosen))
    chosen_on = "folds" if trial and folds is trial.splits else "rows"
    return replace(found, folding=folding, chosen_on=chosen_on)


def at_random(seed: int) -> str:
    return f"The folds were drawn at random, from seed {seed}."


def assess_if_possible(result: Fit | CrossValidation, **options: Any) -> Assessment | Unassessed:
    """A fit is worth showing even if it is too small for folds, or one of them fails."""
    try:
        return assess(result, **options)
    except WorkbenchError as error:
        return Unassessed(str(error))
    except Exception as error:  # an estimator's own code may be written for all of its rows
        return Unassessed(f"A fit to part of the rows raised {type(error).__name__}: {error}")


def default_folds(units: int) -> int:
    """For this many rows, or groups of them."""
    return max(min(FOLDS, units), 2)


def _measured(fit: Fit, problem: Estimator, trial: Trial) -> Assessment:
    if isinstance(fit, RelaxedFit) and fit.gamma < 1 and np.isinf(trial.score):
        raise InputError("In one of the folds, the support has no unpenalised refit.")
    folds = [
        HeldOut(problem, train, test[problem.weights[test] > 0], _with_empty(problem, train, fits))
        for (train, test), fits in zip(trial.splits, trial.fits, strict=True)
    ]
    links = np.concatenate([_links(fold) for fold in folds], axis=-1)
    rows = np.concatenate([fold.test for fold in folds])
    measures = measures_of(problem.loss.among(rows), links, folds)
    return Assessment(fit, measures, rows, links[0], len(folds), trial.chosen)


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
