"""The active-set method on a working set, with the factor that it keeps between calls."""

import numpy as np

from problems.data.inputs import Array
from workbench import costs
from workbench.backends.candidate import Deadline
from workbench.backends.native.active_set.products import Products
from workbench.backends.native.active_set.steps import Progress, new_scratch, solve_lams
from workbench.backends.native.penalty import BoundedPenalty
from workbench.backends.native.working_set import WorkingSet, enlarged

# A typical threshold, per unit of the column and the response. Below it, the rounding in a Gram
# matrix is over a hundredth of the default tolerance.
DELICATE = 1e-6


class ActiveSet:
    is_exact = True

    def __init__(self, columns: WorkingSet, deadline: Deadline, is_brief: bool = False) -> None:
        """If it `is_brief`, it reads the columns and forms no Gram matrix until work drags on."""
        self.columns, self.deadline = columns, deadline
        self._brief_calls = costs.ROUNDS * is_brief
        self._support = np.empty((0, 0)), np.empty(0, np.int64), np.zeros(len(columns.loss.norms))
        self._progress: Progress = 0, 0.0, 0.0, 0.0

    @property
    def lam(self) -> float:
        """The lambda of the latest solution."""
        return self._progress[1]

    def solve(
        self,
        penalty: BoundedPenalty,
        x: Array,
        lams: Array,
        precision: float,
        radius: float = np.inf,
    ) -> Array:
        """The solution at each lambda, a row each. A `radius` raises lambda to stay within it."""
        columns, k, size = self.columns, len(x), self.columns.loss.scale
        self._reserve(k if penalty.has_ridge else min(k, len(columns.loss.response) + 2))
        x, out = x.copy(), np.empty((len(lams), k))
        # A correlation from the Gram matrix is good to EPS times the response, and one from the
        # residual to EPS times the residual. Only a tiny penalty can tell the difference.
        weights = penalty.weights
        delicate = DELICATE * size * columns.norms.dot(weights) / (weights.dot(weights) or np.inf)
        coarse = int(np.count_nonzero(lams > delicate)) if delicate else 0
        self._run(
            penalty, x, lams[:coarse], radius, (np.zeros(k), columns.null_correlations(), size), out
        )
        for point in range(coarse, len(lams)):
            if point and self.deadline.passed:
                out[point:] = x
                break
            for _ in range(3):
                known = columns.exactly_at(x)
                self._run(penalty, x, lams[point : point + 1], radius, known, out[point:])
        return out

    def _run(
        self,
        penalty: BoundedPenalty,
        x: Array,
        lams: Array,
        radius: float,
        known: tuple[Array, Array, float],
        out: Array,
    ) -> None:
        """Call the kernel until it has done every lambda, moving `x` along."""
        done = stalls = 0
        while done < len(lams):
            products = self._products()
            setting = products, known, x, penalty.terms, lams[done:], radius, self._support
            self._progress, finished = solve_lams(
                self.columns.loss.is_tiny,
                *setting,
                self._progress,
                out[done:],
                new_scratch(products, self._support),
            )
            done, stalls = done + finished, 0 if finished else stalls + 1
            self._brief_calls = max(self._brief_calls - 1, 0) * (done == len(lams))
            # A lambda that outlasts a thousand factorisations is cycling.
            is_cycling = stalls > costs.ROUNDS + 1000 * costs.cholesky(len(x)) / costs.TURN
            if done < len(lams) and (is_cycling or self.deadline.passed):
                out[done:] = x
                return

    def _products(self) -> Products:
        columns = self.columns
        if self._brief_calls and not columns.reads_data_gram:
            return columns.dense, True, columns.norms
        return columns.gram(), False, columns.norms

    def _reserve(self, most: int) -> None:
        (factor, order, signs), m = self._support, self._progress[0]
        if most > len(factor):
            capacity = (most + most // 2) | 8  # a power of two would thrash the cache
            order = np.concatenate([order[:m], np.empty(capacity - m, np.int64)])
            self._support = enlarged(factor[:m, :m], capacity, capacity), order, signs
