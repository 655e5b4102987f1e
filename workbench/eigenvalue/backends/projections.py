"""The two projections of ADMM: on the semidefinite constraints, and on the linear ones."""

import numpy as np
from scipy import linalg

from problems.data.inputs import Array
from workbench.eigenvalue.cone import Cone, Piece

NEWTON_STEPS = 12  # at most: one or two is usual
STEP_LENGTHS = 0.3 ** np.arange(10)  # of the backtracking line search
RIDGE = 0.02  # keeps a step finite where a weight moves no entry


def semidefinite(M: Array, trace: float = np.inf, least: float = 0.0) -> tuple[Array, float]:
    """The semidefinite matrix nearest to M - shift I, and that shift. M is overwritten.

    The shift is `least`, or more if that is needed to bring the trace down to `trace`, as in the
    projection on a simplex (Held, Wolfe and Crowder 1974).
    """
    # LAPACK directly, because NumPy would work in double precision whatever M is.
    values, vectors, _ = linalg.get_lapack_funcs("syevd", (M,))(M.T, overwrite_a=True)
    totals = np.cumsum(values[::-1], dtype=np.float64)
    shift = float(((totals - trace) / np.arange(1, len(M) + 1)).max(initial=least))
    first = np.searchsorted(values, shift)
    factor = vectors[:, first:] * np.sqrt(np.maximum(values[first:] - shift, 0))
    return factor @ factor.T, shift


class Polyhedron:
    """The linear constraints of `lifted_cone` on (Z, W), with rows and columns divided by `scales`.

    Given a multiplier for each cut, the projection separates into one for each pair of entries.
    Its squared norm is piecewise quadratic in the multipliers and least at the right ones, so a
    step or two of Newton's method from the last ones is enough.
    """

    def __init__(self, cone: Cone, piece: Piece, scales: Array, balance: float) -> None:
        """`balance` is the weight of W against Z in the norm of the projection."""
        self.cuts = ColumnCuts(cone.normal * scales) if piece.support else SpreadCut(cone)
        self.weights, self.balance = np.zeros(self.cuts.count), balance
        self.fixed = len(piece.signs)

    def project(self, V: Array, accuracy: float) -> Array:
        """The nearest stacked (Z, W) to V, to about `accuracy`."""
        A, B = V
        sizes = np.abs(A)
        self._where_equal(sizes, A)
        share = self.balance / (1 + self.balance)  # of W in its weighted mean with |Z|
        sizes *= 1 - share
        Z, W = Y = np.empty_like(V)

        def entrywise(weights: Array) -> tuple[Array, float]:
            """Set Z and W for these multipliers. Returns where W is free, and the squared norm."""
            free = self.cuts.lift(weights, V.dtype)
            free += B
            # Where W would fall below |Z|, the two meet at their weighted mean.
            met = np.multiply(free, share, out=Z)
            met += sizes
            np.maximum(met, 0, out=met)
            self._where_equal(free, met)
            is_free = free > met
            np.maximum(free, met, out=W)
            np.maximum(A, np.negative(W, out=free), out=Z)
            np.minimum(Z, W, out=Z)
            self._where_equal(Z, W)
            return is_free, float(np.vdot(Z, Z) + self.balance * np.vdot(W, W))

        is_free, norm = entrywise(self.weights)
        for _ in range(NEWTON_STEPS):
            slopes = (W > 0) * V.dtype.type(share)
            np.maximum(slopes, is_free, out=slopes)
            step, decrement = _newton_step(*self.cuts.derivatives(W, slopes), self.weights)
            before = norm
            for length in STEP_LENGTHS:
                weights = np.maximum(self.weights + length * step, 0)
                is_free, norm = entrywise(weights)
                if norm <= before * (1 + 10 * np.finfo(V.dtype).eps):
                    break
            self.weights = weights
            if decrement <= max(accuracy**2, np.finfo(V.dtype).eps ** 1.5 * norm):
                break
        return Y

    def _where_equal(self, target: Array, source: Array) -> None:
        """Copy the entries where Z = W: the diagonal, and the block whose signs are fixed."""
        np.fill_diagonal(target, source.diagonal())
        target[: self.fixed, : self.fixed] = source[: self.fixed, : self.fixed]


class ColumnCuts:
    """W n >= 0, where n is the cone's normal."""

    def __init__(self, normal: Array) -> None:
        self.n, self.count = normal, len(normal)

    def lift(self, weights: Array, dtype: np.dtype) -> Array:
        """What the multipliers add to W, which is n w' + w n'."""
        pair = np.array([self.n, weights], dtype=dtype)
        return pair.T @ pair[::-1].copy()

    def derivatives(self, W: Array, slopes: Array) -> tuple[Array, Array]:
        """The cuts' slack, and its derivative in the multipliers, which overwrites `slopes`."""
        n = self.n.astype(W.dtype)
        diagonal = slopes @ n**2
        slopes *= n
        slopes *= n[:, None]
        slopes.flat[:: self.count + 1] += diagonal
        return W @ n, slopes


class SpreadCut:
    """sum(W) <= spread trace(W)."""

    count = 1

    def __init__(self, cone: Cone) -> None:
        self.normal = cone.spread * np.eye(cone.columns) - 1

    def lift(self, weights: Array, dtype: np.dtype) -> Array:
        return (weights * self.normal).astype(dtype)

    def derivatives(self, W: Array, slopes: Array) -> tuple[Array, Array]:
        return np.array([np.vdot(self.normal, W)]), np.array([[np.vdot(self.normal**2, slopes)]])


def _newton_step(slack: Array, jacobian: Array, weights: Array) -> tuple[Array, float]:
    """A step that takes no multiplier at zero below it, and its squared Newton decrement."""
    jacobian.flat[:: len(slack) + 1] += RIDGE
    moving = (weights > 0) | (slack < 0)
    while True:
        step = _conjugate_gradients(jacobian, -slack, moving)
        blocked = (weights == 0) & (step < 0)
        if not blocked.any():
            return step, float(-slack @ step)
        moving &= ~blocked


def _conjugate_gradients(matrix: Array, residual: Array, moving: Array) -> Array:
    """Solves the equations that are `moving`. In all but a few directions the diagonal rules."""
    inverse = moving / matrix.diagonal()
    solution, direction = np.zeros_like(residual), inverse * residual
    size = first = residual @ direction
    for _ in range(len(residual)):
        if size <= 1e-4 * first:
            break
        image = matrix @ direction
        if (curvature := direction @ image) <= 0:
            break
        solution += size / curvature * direction
        residual = residual - size / curvature * image
        size, before = residual @ (inverse * residual), size
        direction = inverse * residual + size / before * direction
    return solution
