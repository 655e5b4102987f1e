"""The two projections of ADMM: on the cuts, and on semidefinite matrices of trace one."""

import numpy as np
from scipy import linalg

from problems.eigenvalue_cone import Cone, Piece
from problems.inputs import Array

NEWTON_STEPS = 8
HALVINGS = 6


def spectraplex(M: Array) -> Array:
    """The semidefinite matrix of trace one that is nearest to M."""
    # LAPACK directly, because NumPy would work in double precision whatever M is.
    values, vectors, _ = linalg.get_lapack_funcs("syevd", (M,))(M)
    totals = np.cumsum(values[::-1], dtype=np.float64)
    level = float(((totals - 1) / np.arange(1, len(M) + 1)).max())
    first = np.searchsorted(values, level)
    factor = vectors[:, first:] * np.sqrt(np.maximum(values[first:] - level, 0))
    return factor @ factor.T


class Ball:
    """The one cut that holds for every support: the entries' l1 norm is at most the spread."""

    def __init__(self, cone: Cone) -> None:
        self.radius = cone.spread
        self.weights = np.zeros(cone.columns)

    def excess(self, V: Array) -> Array:
        """V minus its projection."""
        sizes, threshold = np.abs(V).ravel(), 0.0
        while (total := sizes.sum(dtype=np.float64)) > self.radius:
            threshold = float(total - self.radius) / len(sizes)
            if sizes.min() >= threshold:
                break
            sizes = np.compress(sizes >= threshold, sizes)
        return np.clip(V, -threshold, threshold)


class Cuts:
    """The cuts of a piece that has a support, which comes first.

    With n the cone's normal, V minus its projection is V clipped to the limits -(n w' + w n'),
    for the weights w that leave least behind. What is left is piecewise quadratic in w, so a step
    or two of Newton's method from the last weights is enough.

    The limits off the support's block must not be negative. That is a plain bound in the variables
    z >= 0, where w = h |n| + z on the support, w = h - z off it, and h is the last entry of z.
    """

    def __init__(self, cone: Cone, piece: Piece) -> None:
        self.k, self.signed = cone.size, bool(piece.signs)
        self.normal = cone.normal
        self.directions = np.where(np.arange(cone.columns) < cone.size, 1.0, -1.0)
        self.z = np.zeros(cone.columns + 1)

    @property
    def weights(self) -> Array:
        return self._weights(self.z)

    def excess(self, V: Array) -> Array:
        """V minus its projection."""
        k, sizes = self.k, np.abs(V)
        sizes[:k, :k] = V[:k, :k]
        limits, W, left = self._clip(sizes, self.z)
        for _ in range(NEWTON_STEPS):
            step, before = self._newton_step(W), left
            for _ in range(HALVINGS):
                z = np.maximum(self.z + step, 0)
                z[k:-1] = np.minimum(z[k:-1], z[-1])
                limits, W, left = self._clip(sizes, z)
                if left <= before * (1 + 1e-5):
                    break
                step /= 3
            self.z, moved = z, np.abs(z - self.z).max()
            if moved <= 0.02 * z[-1]:
                break
        U = np.maximum(np.minimum(V, limits), -limits)
        corner = limits[:k, :k]
        U[:k, :k] = np.minimum(V[:k, :k], corner) if self.signed else np.diag(corner.sum(axis=1))
        return U

    def _weights(self, z: Array) -> Array:
        return self.directions * z[:-1] + z[-1] * np.abs(self.normal)

    def _clip(self, sizes: Array, z: Array) -> tuple[Array, Array, float]:
        """The limits, the W of the declaration that they leave, and the projection's size."""
        k, pair = self.k, np.array([self.normal, -self._weights(z)], dtype=sizes.dtype)
        limits = pair.T @ pair[::-1]
        W = np.maximum(sizes - limits, 0)
        if self.signed:
            return limits, W, float(np.vdot(W, W))
        diagonal = sizes.diagonal()[:k] - limits[:k, :k].sum(axis=1)
        W[:k, :k] = 0
        left = float(np.vdot(W, W) + diagonal @ diagonal)
        W[:k, :k] = np.add.outer(diagonal, diagonal) / 2
        return limits, W, left

    def _newton_step(self, W: Array) -> Array:
        k, n, size = self.k, self.normal, np.abs(self.normal)
        active = (W > 0).astype(np.float64)
        if not self.signed:
            active[:k, :k] = 0
        # The Hessian in w is diag(active n^2) + active * nn'; these are its images in z.
        hessian = np.empty((len(n) + 1,) * 2)
        inner = hessian[:-1, :-1]
        np.multiply(active * size, size[:, None], out=inner)
        inner[np.diag_indices(len(n))] += active @ n**2
        if not self.signed:
            inner[:k, :k] += n[0] ** 2 * (k**2 * np.eye(k) + 3 * k) / 2
        hessian[-1, :-1] = hessian[:-1, -1] = inner @ n
        hessian[-1, -1] = n @ hessian[-1, :-1]
        slack = W @ n
        gradient = np.append(self.directions * slack, size @ slack)
        free = np.flatnonzero((self.z > 0) | (gradient < 0))
        step = np.zeros(len(gradient))
        # The ridge stands for an entry about to become active, and for the freedom in h.
        system = hessian[free][:, free] + 0.5 * np.eye(len(free))
        step[free] = np.linalg.solve(system, -gradient[free])
        return step
