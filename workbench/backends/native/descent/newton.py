"""Newton's method on the face that coordinate descent has found, for when that crawls."""

import numpy as np

from problems.data.inputs import EPS, Array
from workbench.backends.compiled import InPlaceKernel
from workbench.backends.native.active_set.moves import DEPENDENT
from workbench.backends.native.cholesky import LEAST_PIVOT, solve_lower, solve_upper
from workbench.backends.native.penalty import BoundedPenalty
from workbench.backends.native.working_set import WorkingSet

MOST_STEPS = 12  # or halvings of one. A face that needs more is seldom the right one


def steps_by_gram(
    columns: WorkingSet, penalty: BoundedPenalty, x: Array, lam: float, tolerances: Array
) -> Array:
    """Towards the minimum on x's face. A factor is kept while each step gains fourfold."""
    free = penalty.free(x, lam).nonzero()[0]
    if not len(free):
        return x
    part = columns.gram()[free, : len(x)]
    gram, correlations = part.take(free, axis=1), columns.null_correlations()[free] - part @ x
    x, move, factor, error = x.copy(), np.zeros(len(x)), None, np.inf
    for _ in range(MOST_STEPS):
        reduced = correlations - lam * penalty.unbounded.gradient(x)[free]
        last_error, error = error, np.abs(reduced / columns.norms[free]).max()
        if (np.abs(reduced) <= tolerances[free] / 4).all():
            break
        if factor is None or error > last_error / 4:
            hessian = lam * penalty.hessian(x).toarray()[free].take(free, axis=1) + gram
            hessian.flat[:: len(free) + 1] += 10 * LEAST_PIVOT * gram.diagonal()
            try:
                factor = np.linalg.cholesky(hessian, upper=True)
            except np.linalg.LinAlgError:
                break
        _solve_factored(columns.loss.is_tiny, factor, reduced)
        move[free] = reduced
        share = penalty.damping(x, move)
        move = penalty.on_orthant(x, x + share * move) - x
        x += move
        correlations -= gram @ move[free]
        if share < 1 or not penalty.free(x, lam)[free].all():  # descent changes the face
            break
    return x


@InPlaceKernel
def _solve_factored(factor: Array, v: Array) -> None:
    solve_lower(factor, len(v), v)
    solve_upper(factor, len(v), v, v)


def step_by_rows(columns: WorkingSet, penalty: BoundedPenalty, x: Array, lam: float) -> Array:
    """For a ridge whose support outnumbers the rows. By Woodbury, the system is n by n."""
    free = penalty.free(x, lam).nonzero()[0]
    A, r, on_free = columns.dense[free], columns.residuals(x), penalty.take(free)
    # An unpenalised column has no ridge of its own.
    roots = np.sqrt(np.maximum(lam * on_free.ridge, DEPENDENT * np.vecdot(A, A)))
    A /= roots[:, None]
    reduced = A @ r - lam * on_free.unbounded.gradient(x[free]) / roots
    step = (reduced - A @ np.linalg.solve(np.eye(len(r)) + A.T @ A, reduced @ A)) / roots

    def objective(x: Array, r: Array) -> float:
        return float(r @ r / 2 + lam * penalty.unbounded.value(x))

    before = objective(x, r)
    for halvings in range(MOST_STEPS):
        trial = x.copy()
        trial[free] = on_free.on_orthant(x[free], x[free] + step / 2**halvings)
        if objective(trial, columns.residuals(trial)) <= before * (1 + 64 * EPS):
            return trial
    return x
