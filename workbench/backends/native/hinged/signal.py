"""The problems that are chains: no row of X has two entries, and each hinge joins neighbours."""

from dataclasses import dataclass

import numpy as np

from problems.data.inputs import EPS, Array, Matrix
from problems.data.matrices import diagonal_of
from problems.derived import cached_property
from problems.form import Form
from workbench.backends.native.hinged.chain import fused
from workbench.backends.native.hinged.hessian import sparse_matrix
from workbench.backends.native.least_squares import LeastSquares
from workbench.backends.native.penalty import BoundedPenalty


@dataclass
class Signal:
    """The row that starts at `places[k]` is `steps[k]` times the next coefficient less that one."""

    loss: LeastSquares
    matrix: Matrix
    diagonal: Array | None
    penalty: BoundedPenalty
    places: Array | slice
    steps: Array

    @classmethod
    def of(cls, form: Form, loss: LeastSquares) -> "Signal | None":
        """None if the problem is no chain."""
        rows, penalty, d = form.coupling, BoundedPenalty.of(form), len(loss.norms)
        assert rows is not None
        if rows.nnz != 2 * rows.shape[0] or (np.diff(rows.indptr) != 2).any():
            return None
        rows = rows if rows.has_sorted_indices else rows.sorted_indices()
        places, steps = rows.indices[::2], rows.data[1::2].copy()
        is_chain = (rows.indices[1::2] - places == 1).all() and (places[1:] > places[:-1]).all()
        if not (is_chain and steps.all() and np.array_equal(rows.data[::2], -steps)):
            return None
        if penalty.is_bounded:
            bounds = np.array([penalty.lower, penalty.upper])
            is_limit = np.isfinite(bounds)
            if is_limit[:, :d].any() or bounds[is_limit].any():
                return None
        if (matrix := sparse_matrix(loss)) is None:
            return None
        diagonal = diagonal_of(matrix) if loss.design is None else loss.design.diagonal
        if diagonal is None and np.bincount(matrix.indices).max(initial=0) > 1:
            return None
        chosen = slice(d - 1) if len(steps) == d - 1 else places
        return cls(loss, matrix, diagonal, penalty, chosen, steps)

    def takes(self, lam: float) -> bool:
        """Whether this lambda leaves the coefficients themselves alone."""
        own = slice(self.matrix.shape[1])
        has_ridge = self.penalty.has_ridge and self.penalty.ridge.any()
        return not (lam and (has_ridge or self.penalty.weights[own].any()))

    def solve(self, lam: float) -> tuple[Array, Array]:
        """x, and the rows' multipliers."""
        (_, d), penalty = self.matrix.shape, self.penalty
        high = np.zeros(d)
        high[self.places] = self._reach
        high *= lam
        low = -high
        if penalty.is_bounded:
            capped, floored = penalty.upper[d:] == 0, penalty.lower[d:] == 0
            high[self.places] += np.where(np.where(self.steps > 0, capped, floored), np.inf, 0.0)
            low[self.places] -= np.where(np.where(self.steps > 0, floored, capped), np.inf, 0.0)
        theta, z = self._with_best_intercept(low, high)
        x, z = np.empty(d + len(self.steps)), z[self.places]
        x[:d] = theta
        np.subtract(theta[1:][self.places], theta[self.places], out=x[d:])
        x[d:] *= self.steps
        return x, np.divide(z, self.steps, out=z)

    @cached_property
    def _reach(self) -> Array:
        """Of each row's z, at lambda 1."""
        reach = np.abs(self.steps)
        reach *= self.penalty.weights[self.matrix.shape[1] :]
        return reach

    @cached_property
    def _points(self) -> tuple[Array, Array, Array]:
        """Each coefficient's curvature, its best value alone, and that per unit of intercept."""
        loss, matrix = self.loss, self.matrix
        if self.diagonal is not None:
            sums = self.diagonal * loss.root_weights
            curvature = sums * sums
            sums *= loss.response
        else:
            curvature = loss.root_weights**2 @ matrix.power(2)
            sums = (loss.root_weights * loss.response) @ matrix
        divisors = curvature if curvature.all() else np.where(curvature > 0, curvature, np.inf)
        shifts = loss.centres / divisors if loss.centres.any() else loss.centres
        return curvature, np.divide(sums, divisors, out=sums), shifts

    def _with_best_intercept(self, low: Array, high: Array) -> tuple[Array, Array]:
        loss, (curvature, targets, shifts) = self.loss, self._points

        def solve(intercept: float) -> tuple[Array, Array]:
            return fused(
                curvature, targets - intercept * shifts if intercept else targets, low, high
            )

        def excess(intercept: float) -> float:
            """Over the best intercept for its own solution. It rises, by at most as much."""
            return float(intercept + loss.centres @ solve(intercept)[0])

        theta, z = solve(0.0)
        first, rounding = float(loss.centres @ theta), loss.rounding * loss.scale
        if abs(first) <= rounding:  # as for an identity, where any intercept is as good
            return theta, z
        from scipy.optimize import brentq

        far = -first
        while (left := excess(far) * np.sign(first)) > rounding and abs(far) < abs(first) / EPS:
            far *= 4
        return solve(
            far if left >= 0 else brentq(excess, 0, far, xtol=EPS * loss.scale, disp=False)
        )
