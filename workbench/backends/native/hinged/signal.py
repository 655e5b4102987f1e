"""The problems that are chains: no row of X has two entries, and each hinge joins neighbours."""

from dataclasses import dataclass

import numpy as np

from problems.data.inputs import EPS, Array, Matrix
from problems.data.matrices import diagonal_of
from problems.derived import cached_property
from workbench.backends.native.hinged.chain import fused
from workbench.backends.native.hinged.hessian import sparse_matrix
from workbench.backends.native.hinged.links import Links
from workbench.backends.native.least_squares import LeastSquares

TINY_LENGTH = 5_000  # which plain Python solves in a tenth of the time that numba takes to load


@dataclass
class Signal:
    loss: LeastSquares
    matrix: Matrix
    diagonal: Array | None
    links: Links

    @classmethod
    def of(cls, loss: LeastSquares, links: Links) -> "Signal | None":
        """None if a row of X has two entries."""
        if (matrix := sparse_matrix(loss)) is None:
            return None
        diagonal = diagonal_of(matrix) if loss.design is None else loss.design.diagonal
        if diagonal is None and np.bincount(matrix.indices).max(initial=0) > 1:
            return None
        return cls(loss, matrix, diagonal, links)

    def solve(self, lam: float, start: Array | None) -> tuple[Array, Array] | None:
        """x and the rows' multipliers, if this lambda leaves the coefficients themselves alone."""
        links, penalty = self.links, self.links.penalty
        has_ridge = penalty.has_ridge and penalty.ridge.any()
        if lam and (has_ridge or links.thresholds.any()):
            return None
        return links.lifted(*self._with_best_intercept(*links.ranges(lam)))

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
            shifted = targets - intercept * shifts if intercept else targets
            return fused(curvature, shifted, low, high, len(targets) <= TINY_LENGTH)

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
