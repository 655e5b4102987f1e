"""The active-set method on one Hessian, for what sweeps leave when columns are nearly dependent."""

import numpy as np

from problems.data.inputs import Array
from workbench import costs
from workbench.backends.native.active_set.steps import Progress, new_scratch, solve_lams

PASSES = 6  # over the factor, that a lambda takes when it starts from its neighbour's support
RIDGE = 5e-7  # of the diagonal: in single precision, a singular Hessian can be a little indefinite


def price(count: int, k: int) -> float:
    """Of this many lambdas, on k coordinates."""
    return 3 * costs.cholesky(k) + count * (costs.ROUND / 10 + PASSES * k * k)


class Factored:
    """It keeps its support and its factor from each solution for the next."""

    def __init__(self, hessian: Array, terms: tuple[Array, ...], is_tiny: bool) -> None:
        k, capacity = len(hessian), len(hessian) | 8  # a power of two would thrash the cache
        hessian.flat[:: k + 1] *= 1 + RIDGE
        self._products = hessian, False, np.sqrt(hessian.diagonal())
        self._support = np.empty((capacity, capacity)), np.empty(capacity, np.int64), np.zeros(k)
        self._scratch = new_scratch(self._products, self._support)
        self._terms, self._is_tiny = terms, is_tiny
        self._x = np.zeros(k).clip(*terms[2:])
        self._progress: Progress = 0, 0.0, 0.0, 0.0

    def minimise(self, lams: Array, x: Array, correlations: Array, size: float) -> None:
        """Move each row of x, which has these correlations, unless that takes too long.

        `size` sets the rounding in the correlations, as a residual's norm does.
        """
        for point in range(len(lams)):
            known, own = (x[point], correlations[point], size), slice(point, point + 1)
            task = self._products, known, self._x, self._terms, lams[own], np.inf
            kept = self._support, self._progress, x[own], self._scratch
            self._progress, is_solved = solve_lams(self._is_tiny, *task, *kept)
            if not is_solved:
                return
