"""The two projections of ADMM: on the semidefinite constraints, and on the linear ones."""

import numpy as np
from numpy.typing import DTypeLike
from scipy import linalg

from problems.data.inputs import Array
from workbench.eigenvalue.cone import Cone, Piece

MAGNITUDE_WEIGHT = 0.2  # of W against Z in the norm of the projection
NEWTON_STEPS = 12  # at most: one or two is usual
STEP_LENGTHS = 0.3 ** np.arange(10)  # of the backtracking line search
RIDGE = 0.02  # keeps a step finite where a weight moves no entry


def spectraplex(M: Array) -> Array:
    """The semidefinite matrix of trace one that is nearest to M: its eigenvalues are projected
    on the simplex (Held, Wolfe and Crowder 1974).
    """
    # LAPACK directly, because NumPy would work in double precision whatever M is.
    values, vectors, _ = linalg.get_lapack_funcs("syevd", (M,))(M)
    totals = np.cumsum(values[::-1], dtype=np.float64)
    threshold = float(((totals - 1) / np.arange(1, len(M) + 1)).max())
    first = np.searchsorted(values, threshold)
    factor = vectors[:, first:] * np.sqrt(np.maximum(values[first:] - threshold, 0))
    return factor @ factor.T


class Polyhedron:
    """The linear constraints on (Z, W) for one piece, as `lifted_cone` declares them.

    Given a multiplier for each cut, the projection separates into one for each pair of entries.
    Its squared norm is piecewise quadratic in the multipliers and least at the right ones, so a
    step or two of Newton's method from the last ones is enough.
    """

    def __init__(self, cone: Cone, piece: Piece, weights: Array | None = None) -> None:
        self.cuts = ColumnCuts(cone) if piece.support else SpreadCut(cone)
        self.weights = np.zeros(self.cuts.count) if weights is None else weights
        self.fixed = len(piece.signs)

    def project(self, V: Array, accuracy: float) -> Array:
        """The nearest stacked (Z, W) to V, to about `accuracy`."""
        A, B = V
        sizes = np.abs(A)
        self._where_equal(sizes, A)
        # Where W would fall below |Z|, the two meet at their weighted mean.
        meeting = (sizes + MAGNITUDE_WEIGHT * B) / (1 + MAGNITUDE_WEIGHT)
        free = B.copy()
        self._where_equal(free, np.broadcast_to(-np.inf, B.shape))

        def entrywise(weights: Array) -> tuple[Array, Array, float]:
            """W and |Z| for these multipliers, and their squared norm."""
            lift = self.cuts.lift(weights, V.dtype)
            met = np.maximum(meeting + MAGNITUDE_WEIGHT / (1 + MAGNITUDE_WEIGHT) * lift, 0)
            W = np.maximum(free + lift, met)
            Z = np.minimum(sizes, W)
            self._where_equal(Z, W)
            return Z, W, float(np.vdot(Z, Z) + MAGNITUDE_WEIGHT * np.vdot(W, W))

        Z, W, norm = entrywise(self.weights)
        for _ in range(NEWTON_STEPS):
            slopes = (W > 0) * np.float32(MAGNITUDE_WEIGHT / (1 + MAGNITUDE_WEIGHT))
            np.maximum(slopes, W > Z, out=slopes)
            step, decrement = _newton_step(*self.cuts.derivatives(W, slopes), self.weights)
            before = norm
            for length in STEP_LENGTHS:
                weights = np.maximum(self.weights + length * step, 0)
                Z, W, norm = entrywise(weights)
                if norm <= before * (1 + 10 * np.finfo(V.dtype).eps):
                    break
            self.weights = weights
            if decrement <= accuracy**2:
                break
        Z = np.copysign(Z, A)
        self._where_equal(Z, W)
        return np.array([Z, W])

    def _where_equal(self, target: Array, source: Array) -> None:
        """Copy the entries where Z = W: the diagonal, and the block whose signs are fixed."""
        np.fill_diagonal(target, source.diagonal())
        target[: self.fixed, : self.fixed] = source[: self.fixed, : self.fixed]


class ColumnCuts:
    """W n >= 0, where n is the cone's normal."""

    def __init__(self, cone: Cone) -> None:
        self.n, self.count = cone.normal, cone.columns

    def lift(self, weights: Array, dtype: DTypeLike) -> Array:
        """What the multipliers add to W, which is n w' + w n'."""
        pair = np.array([self.n, weights], dtype=dtype)
        return pair.T @ pair[::-1]

    def derivatives(self, W: Array, slopes: Array) -> tuple[Array, Array]:
        """The cuts' slack, and its derivative in the multipliers."""
        jacobian = slopes * np.outer(self.n, self.n)
        jacobian.flat[:: self.count + 1] += slopes @ self.n**2
        return W @ self.n, jacobian


class SpreadCut:
    """sum(W) <= spread trace(W)."""

    count = 1

    def __init__(self, cone: Cone) -> None:
        self.normal = cone.spread * np.eye(cone.columns) - 1

    def lift(self, weights: Array, dtype: DTypeLike) -> Array:
        return (weights * self.normal).astype(dtype)

    def derivatives(self, W: Array, slopes: Array) -> tuple[Array, Array]:
        return np.array([np.vdot(self.normal, W)]), np.array([[np.vdot(self.normal**2, slopes)]])


def _newton_step(slack: Array, jacobian: Array, weights: Array) -> tuple[Array, float]:
    """A step that takes no multiplier at zero below it, and its squared Newton decrement."""
    jacobian.flat[:: len(slack) + 1] += RIDGE
    moving = (weights > 0) | (slack < 0)
    while True:
        step = np.zeros(len(slack))
        if moving.any():
            step[moving] = linalg.lapack.dposv(jacobian[moving][:, moving], -slack[moving])[1]
        blocked = (weights == 0) & (step < 0)
        if not blocked.any():
            return step, float(-slack @ step)
        moving &= ~blocked
