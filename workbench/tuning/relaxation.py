"""The relaxed lasso: a fit's shrinkage undone, wholly or in part (Meinshausen 2007)."""

import numpy as np

from problems.data.inputs import Array, as_share, require_kind
from problems.errors import InputError
from problems.estimator import Estimator
from problems.refit import refit_columns, require_relaxable, unpenalised
from workbench.backends.candidate import Deadline
from workbench.certificates.certificate import DEFAULT_TOL
from workbench.fit import Fit, RelaxedFit, as_intercept
from workbench.solving.regression import Solver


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
    fit = fit.unrelaxed
    gamma, problem = as_share(gamma, "gamma"), fit.problem.measured_again()
    require_relaxable(problem)
    columns = refit_columns(fit.support)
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
        refit.certificate.without_proof("a relaxed fit is a blend, whose two parts have proofs"),
        fit.problem,
        refit.backend,
        refit.raw,
        (*fit.notes, note),
        gamma=gamma,
        penalised=fit,
        refit=refit,
    )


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
