"""A problem's loss on the columns that it selected, without the penalty."""

import numpy as np

from problems.data.inputs import Array
from problems.errors import InputError, Unsupported
from problems.estimator import Estimator
from problems.lasso import Lasso
from problems.losses import Squares


def require_relaxable(problem: Estimator) -> None:
    _require_selection(problem, "cannot be relaxed")


def require_adaptable(problem: Estimator) -> None:
    _require_selection(problem, "has no adaptive form")


def _require_selection(problem: Estimator, fault: str) -> None:
    if not problem.selects_columns:
        raise Unsupported(
            f"{type(problem).__name__} {fault}. That takes one of the library's estimators that "
            "selects columns, such as Lasso, ElasticNet or GroupLasso."
        )


def unpenalised(problem: Estimator, support: Array) -> Lasso:
    """The problem's loss and constraints on these columns. Refuses one with no clear minimiser."""
    if len(support) + problem.intercept > (rows := np.count_nonzero(problem.weights)):
        raise InputError(
            f"The support has {len(support):,} columns, which {rows:,} rows cannot fit without "
            "a penalty. Raise the penalty."
        )
    part, loss = problem.on_columns(refit_columns(support)), problem.loss
    if problem.own_loss is not None:  # those estimators all stand in for least squares
        offset = None if loss.offset is None else loss.offset.T
        loss = Squares().on(problem.y, problem.weights, offset, problem.intercept)
    constraints = part.constraints.excluding(np.full(len(part.scales), not len(support)))
    refit = part.changed(Lasso, loss=loss, constraints=constraints, tuning=0.0)
    refit.require_minimiser(0.0, "The unpenalised refit on the support has")
    return refit


def refit_columns(support: Array) -> Array:
    """A design needs a column, so an empty support has one that is held at zero."""
    return support if len(support) else np.zeros(1, int)
