"""The relaxed lasso: a fit's shrinkage undone, wholly or in part (Meinshausen 2007)."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from problems.data.inputs import Array, as_share, require_kind
from problems.errors import InputError, Unsupported
from problems.estimator import Estimator, StandardEstimator
from problems.lasso import Lasso
from problems.losses import Squares
from workbench.backends.candidate import Deadline
from workbench.certificates.certificate import DEFAULT_TOL
from workbench.fit import Fit, as_intercept
from workbench.solving.regression import Solver


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RelaxedFit(Fit):
    """`gamma` times the fit `penalised`, plus the rest of the unpenalised `refit` on its support.

    A blend minimises nothing, so `certificate` is that of the refit, whose X has only the support.
    """

    gamma: float
    penalised: Fit = field(repr=False)
    refit: Fit = field(repr=False)

    @property
    def penalty(self) -> float:
        return self.penalised.penalty

    @property
    def radius(self) -> float:
        return self.penalised.radius

    @cached_property
    def objective(self) -> float:
        """The refit's loss, at these coefficients."""
        problem = self.refit.problem.measured_again()
        loss, coef = problem.loss, self.coef[_columns(self.penalised.support)]
        fitted = problem.X @ coef + (self.intercept - loss.location)
        return float(loss.value(loss.plus_offset(fitted.T)))


def relax(
    fit: Fit,
    gamma: float = 0.0,
    backend: str = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
) -> RelaxedFit:
    """`gamma` times the fit, plus the rest of the unpenalised refit on its support.

    The refit keeps the loss, weights, offset, bounds and constraints, and is certified.
    """
    require_kind(fit, Fit, "relax")
    fit = fit.penalised if isinstance(fit, RelaxedFit) else fit
    gamma, problem = as_share(gamma, "gamma"), fit.problem.measured_again()
    require_relaxable(problem)
    columns = _columns(fit.support)
    solver = Solver.checked(unpenalised(problem, fit.support), backend, tol, time_limit)
    refit, coef = solver.fit(0.0, fit.coef[columns].T.ravel()), gamma * fit.coef
    coef[columns] += (1 - gamma) * refit.coef
    if problem.constraints.has_bounds:  # a blend of two points on a bound can round past it
        coef = coef.clip(
            *map(problem.coef_of, (problem.constraints.lower, problem.constraints.upper))
        )
    note = (
        f"Relaxed: {gamma:g} times the penalised fit, plus {1 - gamma:g} times the unpenalised "
        "refit on its support. Both are certified, and the certificate above is the refit's."
    )
    return RelaxedFit(
        coef,
        as_intercept(gamma * fit.intercept + (1 - gamma) * refit.intercept),
        refit.certificate,
        fit.problem,
        refit.backend,
        refit.raw,
        (*fit.notes, note),
        gamma=gamma,
        penalised=fit,
        refit=refit,
    )


def require_relaxable(problem: Estimator) -> None:
    form = problem.form if isinstance(problem, StandardEstimator) else None
    if form is None or form.penalty.weights[form.size :].any():
        raise Unsupported(
            f"{type(problem).__name__} cannot be relaxed. That takes one of the library's "
            "estimators that selects columns, such as Lasso, ElasticNet or GroupLasso."
        )


def unpenalised(problem: Estimator, support: Array) -> Lasso:
    """The problem's loss and constraints on these columns. Refuses one with no clear minimiser."""
    if len(support) + problem.intercept > (rows := np.count_nonzero(problem.weights)):
        raise InputError(
            f"The support has {len(support):,} columns, which {rows:,} rows cannot fit without "
            "a penalty. Raise the penalty."
        )
    part, loss = problem.on_columns(_columns(support)), problem.loss
    if problem.own_loss is not None:  # those estimators all stand in for least squares
        offset = None if loss.offset is None else loss.offset.T
        loss = Squares().on(problem.y, problem.weights, offset, problem.intercept)
    constraints = part.constraints.excluding(np.full(len(part.scales), not len(support)))
    refit = part.changed(Lasso, loss=loss, constraints=constraints, tuning=0.0)
    refit.require_minimiser(0.0, "The unpenalised refit on the support has")
    return refit


def _columns(support: Array) -> Array:
    """A design needs a column, so an empty support has one that is held at zero."""
    return support if len(support) else np.zeros(1, int)


def refits(
    problem: Estimator, columns: Array, coefs: Array, settings: tuple[str, float, Deadline]
) -> list[tuple[Array, Array] | None]:
    """For each point's coefficients on `columns`, its refit's there and the refit's intercept.

    `coefs` runs over points, predictors and columns. The smallest support that has no refit gives
    None, and so do all after it in size, which nearly always share its fault.
    """
    supports, latest, known = np.count_nonzero(coefs, axis=1) > 0, np.zeros(coefs.shape[1:]), {}
    for point in supports.sum(axis=1).argsort(kind="stable"):
        if (is_used := supports[point]).tobytes() in known:
            continue
        try:
            solver = Solver(unpenalised(problem, columns[is_used]), *settings)
        except InputError:
            break
        start = np.where(latest != 0, latest, coefs[point])[:, is_used].ravel()
        fit, latest = solver.point(0.0, start if len(start) else None), np.zeros(latest.shape)
        latest[:, is_used] = fit.theta.reshape(len(latest), -1)[:, : is_used.sum()]
        known[is_used.tobytes()] = latest, np.asarray(fit.intercept)
    return [known.get(is_used.tobytes()) for is_used in supports]
