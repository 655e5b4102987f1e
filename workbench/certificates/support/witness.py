"""The primal-dual witness (Wainwright 2009), with every rounding error bounded.

Take any matrix T, and write the unknowns of a face as their values plus T z. Suppose that on the
ball |z| <= rho the Hessian's eigenvalues in z lie between 1 / M and M, and that the gradient at its
centre is no longer than rho / M. Then the objective on the face has a minimiser in the ball. If all
over the ball the free coefficients keep their signs and stay within their bounds, and no held one
would gain by moving, that minimiser meets the KKT conditions strictly, and is the only optimum.

T is the inverse of a Cholesky factor. It need not be accurate, since T'HT is compared with the
identity, as in Rump (2010). The loss says how far its Hessian can drift over the ball.
"""

import numpy as np
from numpy.linalg import norm
from scipy.linalg import lapack

from problems.data.inputs import EPS, Array
from problems.derived import cached_property
from workbench.certificates.support.face import Face

# T'HT may be this far from the identity, and the Hessian may drift by this share. Both together
# make a factor of 1.07, and the rest of M covers the rounding in the bounds themselves.
LEEWAY, M = 1 / 32, 1.125


class Witness:
    """The argument at one point, where `lam` is the penalty. Every test fails on a NaN."""

    def __init__(self, face: Face, lam: float) -> None:
        self.face, self.model, self.lam = face, face.model, lam
        self.hessian, self.norms = face.hessian(lam), face.hessian_norms(lam)
        self.rounding = self.model.rounding + face.size * EPS
        self.T = self.hessian
        if face.size:
            factor, failed = lapack.dpotrf(self.hessian)
            self.T = factor * np.nan if failed else lapack.dtrtri(factor)[0]

    @cached_property
    def is_definite(self) -> bool:
        """Whether the exact T'HT is within `LEEWAY` of the identity."""
        face, T = self.face, self.T
        seen = norm(T.T @ self.hessian @ T - np.eye(face.size))
        of_sums = (2 * self.rounding + face.bounds.hessian) * self._most(self.norms) ** 2
        of_ridge = self._most(np.sqrt(self.lam * face.on_unknowns(self.model.ridge_errors))) ** 2
        return bool(seen + of_sums + of_ridge <= LEEWAY)

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        """Of the Hessian of unit columns, flattest first. It shows why one is not definite."""
        scaled = self.hessian / np.outer(self.norms, self.norms)
        return np.linalg.eigh(np.nan_to_num(scaled).clip(-1, 1))

    @property
    def gradient(self) -> float:
        """Its length in z, as computed."""
        return float(norm(self.face.imbalance(self.lam) @ self.T))

    @property
    def gradient_error(self) -> float:
        face, lam = self.face, self.lam
        errors = face.imbalance_errors(lam) + self.rounding * np.abs(face.imbalance(lam))
        return self._most(errors) + M * self._eta_error

    @cached_property
    def ball(self) -> tuple[float, float]:
        """rho, and how far from `lam` the exact penalty can be.

        Under a radius, the argument is made for a whole interval of penalties. Over it the l1 norm
        falls at a rate of at least |T' slopes|^2 / M. So it passes through the radius, unless the
        interval reaches down to zero and the radius is slack.
        """
        face, model = self.face, self.model
        rho = M * (self.gradient + self.gradient_error)
        if model.radius is None or (not face.slopes.any() and model.is_on_radius(face.x)):
            return rho, 0.0
        if self.lam == 0 and sum(self._l1(np.abs(face.x) + self._on_theta(rho))) < model.radius:
            return rho, 0.0
        rate = norm(face.slopes @ self.T)
        error = self._most(face.on_unknowns(model.weight_errors + self.rounding * model.weights))
        least, most = np.maximum(rate - error, 0.0), rate + error
        size, size_error = self._l1(np.abs(face.x))
        width = M * (abs(size - model.radius) + size_error + most * rho) / least**2
        return rho + M * width * most, width

    @cached_property
    def coef_errors(self) -> Array:
        """How far each coefficient can be from the face's minimiser."""
        return self._on_theta(self.ball[0])

    @property
    def is_steady(self) -> bool:
        """Whether the Hessian drifts by no more than `LEEWAY` over the ball."""
        reach = self.face.reach(self.ball[0] * norm(self.T, axis=1))
        return self.model.loss.curvature_drift(self.face.eta, reach) <= LEEWAY

    def doubts(self) -> Array:
        """A mask of the coefficients that may leave the face: none, if the argument holds."""
        face, model, (gains, errors) = self.face, self.model, self.gains
        room = np.minimum(
            face.signs * face.x, np.minimum(face.x - model.lower, model.upper - face.x)
        )
        return ~np.where(face.signs != 0, self.coef_errors < room, gains.max(axis=0) < -errors)

    @cached_property
    def gains(self) -> tuple[Array, Array]:
        """How fast the objective falls as each coefficient rises, and as it falls, in two rows.
        Then how far these can be from their values at the face's minimiser.
        """
        face, model, x, (rho, width) = self.face, self.model, self.face.x, self.ball
        correlations, norms = face.of_all_columns
        q = correlations - self.lam * model.ridge * x
        thresholds = self.lam * model.weights
        rises = np.where(x < model.upper, q - np.where(x >= 0, thresholds, -thresholds), -np.inf)
        falls = np.where(x > model.lower, np.where(x > 0, thresholds, -thresholds) - q, -np.inf)

        # Both by the Cauchy-Schwarz inequality, the first in the Hessian's inner product.
        of_move = norms * M * (rho + self._eta_error)
        of_residual = model.stored_norms() * np.sqrt(model.loss.average(face.residual_errors**2))
        of_penalty = (self.lam + width) * (model.weight_errors + model.ridge_errors * np.abs(x))
        errors = np.tile(of_move + of_residual, len(face.intercepts)) + of_penalty
        return np.array([rises, falls]), M * (errors + width * model.weights)

    @cached_property
    def _eta_error(self) -> float:
        """The length of the rounding in eta, as the Hessian measures it."""
        face = self.face
        return float(np.sqrt(self.model.loss.average(face.bounds.curvature * face.eta_errors**2)))

    def _on_theta(self, rho: float) -> Array:
        """How far each coefficient moves over a ball of this size."""
        moves, free = np.zeros(len(self.face.x)), self.face.free
        moves[free] = rho * norm(self.T[: len(free)], axis=1)
        return moves

    def _most(self, sizes: Array) -> float:
        """The greatest length of T'v, for a v whose entries have at most these sizes."""
        return float(norm(sizes @ np.abs(self.T)))

    def _l1(self, sizes: Array) -> tuple[float, float]:
        """The weighted l1 norm, and its error."""
        size = float(self.model.weights @ sizes)
        return size, float(
            M * self.model.weight_errors @ sizes + np.count_nonzero(sizes) * EPS * size
        )
