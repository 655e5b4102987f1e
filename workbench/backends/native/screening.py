"""The check of the columns outside the working set, where a wide fit spends most of its time."""

import numpy as np

from problems.data.inputs import ALL, EPS, Array
from problems.derived import cached_property
from workbench import costs
from workbench.backends.native.least_squares import LeastSquares
from workbench.backends.native.penalty import BoundedPenalty
from workbench.backends.native.suspects import Pass, most_expected

NEAR = 0.98  # of lambda: a column expected to reach this is a suspect. Tuned on the benchmark
WORTH_A_PASS = 0.5  # of its cost: unlike a look at the suspects, a pass informs later checks


class Screen:
    """A column's dual norm is the lambda at which it would enter, and zero once it is admitted."""

    def __init__(self, loss: LeastSquares, penalty: BoundedPenalty) -> None:
        self.loss, self.penalty = loss, penalty
        self._per_weight = (loss.norms > 0) / np.where(penalty.weights > 0, penalty.weights, np.inf)
        self._rounding = 4 * EPS * loss.scale * loss.norms

    @cached_property
    def _passes(self) -> tuple[Pass, ...]:
        """The latest two."""
        return ((self.loss.response.copy(), self.loss.null_correlations),) * 2

    def admit(self, columns: Array) -> None:
        self._per_weight[columns] = 0.0

    def dual_norms(self, correlations: Array, among: Array | slice = ALL) -> Array:
        """Of what is more than rounding in these columns' correlations."""
        penalty, sizes = self.penalty, np.abs(correlations)
        if penalty.forbids_a_sign:
            sizes *= np.where(correlations > 0, penalty.upper[among], penalty.lower[among]) != 0
        sizes -= self._rounding[among]
        sizes *= self._per_weight[among]
        if penalty.is_polyhedral:
            return sizes
        blocks = penalty.unbounded if among is ALL else penalty.unbounded.take(among)
        return blocks.dual_norms(sizes.clip(0) * blocks.weights) * np.sign(self._per_weight[among])

    def check(self, residual: Array, lam: float, is_far: bool = False) -> Array:
        """Every column's dual norm, which is right wherever it is near lambda or above.

        While the answer `is_far` off, earlier passes say too little to be worth asking.
        """
        loss = self.loss
        if loss.price(1) < costs.ROUND or not lam:
            return self.dual_norms(loss.correlations(residual))
        suspects = None if is_far else self._suspects(residual[None], np.array([lam]))
        if suspects is None or loss.price(1, suspects) > WORTH_A_PASS * loss.price(1):
            return self.dual_norms(self._pass(residual))
        dual_norms = np.zeros(len(loss.norms))
        dual_norms[suspects] = self.dual_norms(loss.correlations(residual, suspects), suspects)
        return dual_norms

    def check_each(self, residuals: Array, lams: Array) -> tuple[Array, Array]:
        """Dual norms as shares of their lambdas: the largest at each lambda, and of each column."""
        loss, count, chosen = self.loss, len(lams), None
        if loss.price(count) >= costs.ROUND:
            suspects = self._suspects(residuals, lams)
            if loss.price(count, suspects) > loss.price(1):
                # With the pass nearer the first lambda, the two then span the whole batch.
                earlier, latest = (np.square(r - residuals[0]).sum() for r, _ in self._passes)
                self._passes = self._passes[:: -1 if earlier < latest else 1]
                self._pass(residuals[-1])
                suspects = self._suspects(residuals, lams)
            if not len(suspects):
                return np.zeros(count), np.zeros(len(loss.norms))
            chosen = suspects if loss.price(count, suspects) < loss.price(count) else None
        among, worst = ALL if chosen is None else chosen, np.zeros(len(loss.norms))
        dual_norms = self.dual_norms(loss.correlations(residuals, chosen), among)
        dual_norms /= lams[:, None]
        worst[among] = dual_norms.max(axis=0)
        return dual_norms.max(axis=1, initial=0.0), worst

    def _pass(self, residual: Array) -> Array:
        correlations = self.loss.correlations(residual)
        self._passes = self._passes[1], (np.ascontiguousarray(residual), correlations)
        return correlations

    def _suspects(self, residuals: Array, lams: Array) -> Array:
        # The residuals change smoothly, so the ends and the middle stand for every lambda.
        loss, some = self.loss, [0, len(lams) // 2, -1]
        residuals, lams = np.ascontiguousarray(residuals[some]), lams[some]
        most = most_expected(False, *self._passes, residuals, lams, loss.norms, self._per_weight)
        # The guess errs most for strong columns, so those that it only just clears count too.
        return (self.penalty.block_norms(most) > NEAR).nonzero()[0]
