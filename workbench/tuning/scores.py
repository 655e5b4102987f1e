"""What cross-validation measures on the rows that a fold holds out."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from problems.data.inputs import Array, Matrix
from problems.data.matrices import rows_of
from problems.errors import InputError
from problems.estimator import Estimator, StandardEstimator
from problems.losses import Loss
from workbench.tuning.concordance import concordance


@dataclass(frozen=True)
class HeldOut:
    """One fold's rows, and its fits' intercept + X theta as a function of X."""

    problem: Estimator
    train: Array
    test: Array
    fits: Callable[[Matrix], Array]

    def fitted(self, rows: Array) -> Array:
        return self.fits(rows_of(self.problem.X, rows))

    def tested(self) -> tuple[Loss, Array]:
        """The loss on the test rows, and their links: eta with the offset, whatever the loss."""
        loss, link = self.problem.loss.among(self.test), self.fitted(self.test)
        return loss, link if loss.offset is None else link + loss.offset


@dataclass(frozen=True)
class Score:
    name: str
    label: str
    of: Callable[[HeldOut], Array]  # one number for each point
    larger_is_better: bool = False


def _deviance(fold: HeldOut) -> Array:
    return fold.problem.loss.fold_deviance(fold.fitted, fold.train, fold.test)


def _mean_error(size: np.ufunc, fold: HeldOut) -> Array:
    loss, link = fold.tested()
    errors = loss.mean(link)
    errors -= loss.y
    return loss.average(size(errors, out=errors))


def error_rate(loss: Loss, link: Array) -> Array:
    assert loss.classes is not None
    return (loss.classify(link) != loss.classes[loss.codes]) @ loss.weights


def _misclassified(fold: HeldOut) -> Array:
    return error_rate(*fold.tested())


def _auc(fold: HeldOut) -> Array:
    loss, link = fold.tested()
    for kind, rows in loss.strata().items():
        if not rows.any():
            raise InputError(
                f"Its test rows have none with {kind}, so they have no AUC. Use fewer folds, or "
                'scoring="deviance".'
            )
    return concordance(link, 1 - loss.codes, loss.y, loss.weights)


def _concordance(fold: HeldOut) -> Array:
    loss, link = fold.tested()
    time, event = loss.y
    # A row censored at the time of an event outlived it.
    places = 2 * np.unique(time, return_inverse=True)[1] + (event == 0)
    if not (places[event > 0] < places.max()).any():
        raise InputError(
            "Its test rows have no event that another of them outlives, so they have no "
            'concordance. Use fewer folds, or scoring="deviance".'
        )
    return concordance(link, places, event, loss.weights)


def _declared_loss(fold: HeldOut) -> Array:
    from workbench.tuning.declared_loss import declared_loss

    held = fold.problem.on_rows(fold.test)
    return declared_loss(held)(fold.fitted(fold.test))


def _called(function: Callable[..., Any], fold: HeldOut) -> Array:
    loss, link = fold.tested()
    weights = {"sample_weight": loss.weights} if fold.problem.design.is_weighted else {}
    found = [function(loss.y.T.copy(), mean.T, **weights) for mean in loss.mean(link)]
    if wrong := [
        each for each in found if np.ndim(each) or np.asarray(each).dtype.kind not in "fiu"
    ]:
        raise InputError(f"scoring must return one number, but it returned {wrong[0]!r}.")
    return np.array(found, dtype=float)


SCORES = {
    score.name: score
    for score in (
        Score("deviance", "deviance", _deviance),
        Score("mse", "mean squared error", partial(_mean_error, np.square)),
        Score("mae", "mean absolute error", partial(_mean_error, np.abs)),
        Score("error", "share misclassified", _misclassified),
        Score("auc", "AUC", _auc, larger_is_better=True),
        Score("concordance", "concordance", _concordance, larger_is_better=True),
    )
}


def score_for(problem: Estimator, scoring: Any) -> Score:
    """The user's `scoring`, if it makes sense for this problem."""
    loss, is_own = problem.loss, not isinstance(problem, StandardEstimator)
    if callable(scoring):
        return _from_function(scoring, problem.design.is_weighted)
    if scoring is None and is_own:
        from workbench.tuning.declared_loss import declared_loss

        declared_loss(problem)  # or it asks for a score, before any fold is solved
        return Score("loss", "declared loss", _declared_loss)
    name = loss.default_scoring if scoring is None else scoring
    offered = [each for each in loss.scorings if not (is_own and each == "deviance")]
    if not isinstance(name, str) or name.lower() not in offered:
        subject = type(problem).__name__ if is_own else f"the {loss.name} loss"
        raise InputError(
            f"scoring cannot be {scoring!r} for {subject}. Use {', '.join(map(repr, offered))} "
            "or a function of (y, predicted), or leave it out to score by the loss itself."
        )
    return SCORES[name.lower()]


def _from_function(function: Callable[..., Any], is_weighted: bool) -> Score:
    try:
        inspect.signature(function).bind(0, 0, **{"sample_weight": 0} if is_weighted else {})
    except TypeError as error:
        arguments = "y, predicted" + ", sample_weight=..." * is_weighted
        raise InputError(f"scoring is called as scoring({arguments}): {error}.") from error
    plain = function.func if isinstance(function, partial) else function
    name = getattr(plain, "__name__", "<>")
    # By scikit-learn's convention, its metrics that end in _score are to be maximised.
    is_gain = name.endswith("_score") and plain.__module__.startswith("sklearn.metrics")
    name = name if name.isidentifier() else "score"
    return Score(name, name, partial(_called, function), is_gain)
