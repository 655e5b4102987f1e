"""A Newton step for an elastic net whose support outnumbers the rows."""

import numpy as np

from problems.data.inputs import Array
from workbench.backends.native.penalty import BoundedPenalty
from workbench.backends.native.working_set import WorkingSet

LEAST_RIDGE = 1e-9  # of a column's squared norm: an unpenalised column has none of its own


def step_in_row_space(columns: WorkingSet, penalty: BoundedPenalty, x: Array, lam: float) -> Array:
    """Towards the minimum with x's signs. By Woodbury's identity the system is only n by n."""
    free = penalty.free(x, lam).nonzero()[0]
    A, r, on_free = columns.dense[free], columns.residuals(x), penalty.take(free)
    slopes = on_free.weights * np.sign(x[free]) + on_free.ridge * x[free]
    roots = np.sqrt(np.maximum(lam * on_free.ridge, LEAST_RIDGE * np.vecdot(A, A)))
    A /= roots[:, None]
    reduced = A @ r - lam * slopes / roots
    step = (reduced - A @ np.linalg.solve(np.eye(len(r)) + A.T @ A, reduced @ A)) / roots

    def objective(x: Array, r: Array) -> float:
        return float(r @ r / 2 + lam * (penalty.weights @ np.abs(x) + penalty.ridge @ x**2 / 2))

    before = objective(x, r)
    for halvings in range(12):
        moved, trial = x[free] + step / 2**halvings, x.copy()
        moved[moved * x[free] * on_free.weights < 0] = 0.0
        trial[free] = moved.clip(on_free.lower, on_free.upper)
        if objective(trial, columns.residuals(trial)) <= before * (1 + 1e-14):
            return trial
    return x
