"""The rows that `debias` works on, and their unpenalised fits with each coefficient's variance."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from problems.data.inputs import Array, Matrix
from problems.data.matrices import dense, spans
from problems.errors import InputError
from problems.estimator import Estimator
from problems.losses import Loss
from workbench.costs import BATCH_CELLS

DEPENDENT = 1e-12  # with less of its square new, a column's variance has under three digits
LEAST_NOISE = 1e-10  # of the response: below it, rounding would pass for a significant effect
SETTLED = 0.01  # standard errors, for the last of Firth's steps
LONGEST_STEP = 4.0  # in a row's log odds, beyond which its curvature says nothing
MOST_STEPS = 200


class Refit(NamedTuple):
    """A column that the others reproduce has an infinite variance."""

    coef: Array
    variance: Array
    freedom: Array  # of Student's t


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that have weight. The columns have unit norm, and any intercept is the last."""

    matrix: Matrix
    loss: Loss

    @classmethod
    def of(cls, problem: Estimator, stays_sparse: bool) -> "Sample":
        design, rows = problem.design, np.flatnonzero(problem.weights)
        weights, ones = problem.weights[rows], np.ones((len(rows), int(problem.intercept)))
        scales = (design.norms > 0) / design.units
        if design.is_sparse and stays_sparse:
            matrix = sparse.hstack([design.matrix[rows] * scales, ones], format="csr")
        else:
            matrix = np.ones((len(rows), design.d + ones.shape[1]), order="F")
            matrix[:, : design.d] = (dense(design.matrix[rows]) - design.centres) * scales
        return cls(matrix, problem.loss.on_rows(rows, weights, problem.intercept))

    @property
    def n(self) -> int:
        return len(self.loss.weights)

    @property
    def effective_rows(self) -> float:
        """As many rows of equal weight would give a mean of the same variance (Kish 1965)."""
        return float(1 / (self.loss.weights @ self.loss.weights))

    def with_intercept(self, columns: Array) -> Array:
        return np.append(columns, self.matrix.shape[1] - 1) if self.loss.intercept else columns

    def refit(self, columns: Array, start: Array | None = None) -> Refit:
        """Least squares, or logistic regression from the `start` that is given for each column."""
        loss, B = self.loss, self.matrix[:, columns]
        basis, inverse, is_reproduced = independent(gram(B, loss.weights))
        B, left = B if len(basis) == len(columns) else B[:, basis], self.n - len(basis)
        if loss.is_log_odds:
            x, inverse = self._firth(B, np.zeros(len(basis)) if start is None else start[basis])
        else:
            x = inverse @ (B.T @ (loss.weights * loss.null_residual))
        eta = loss.plus_offset(B @ x)
        freedom: float | Array
        if loss.is_log_odds:
            noise, freedom = 1 / self.effective_rows, np.inf
        else:
            noise = max(float(loss.deviance(eta)), (LEAST_NOISE * loss.unit) ** 2) / left
            freedom = max(left * self.effective_rows / self.n, 1.0)
        variance = noise * inverse.diagonal()
        if not loss.is_log_odds or np.ptp(loss.weights):  # or the model states each row's variance
            sandwich, rows = self._sandwich(B, inverse, eta)
            # Any excess is known only from the rows that bear on the coefficient, which may be few.
            excess = 1 - variance / np.maximum(variance, sandwich)
            with np.errstate(divide="ignore"):  # the logistic loss may keep all its freedom
                freedom = 1 / ((1 - excess) / freedom + excess / np.minimum(rows, freedom))
            variance = np.maximum(variance, sandwich)
        found = Refit(*np.tile([[0.0], [np.inf], [np.inf]], len(columns)))
        found.coef[basis], found.variance[basis], found.freedom[basis] = x, variance, freedom
        found.variance[is_reproduced] = np.inf
        return found

    def fitted(self, columns: Array) -> Array:
        """The refit's eta, without the offset."""
        return self.matrix[:, columns] @ self.refit(columns).coef

    def _firth(self, B: Matrix, x: Array) -> tuple[Array, Array]:
        """The fit of Firth (1993), and the inverse Hessian there.

        It lacks the leading bias of maximum likelihood, which exaggerates every coefficient.
        """
        loss, rows = self.loss, self.effective_rows
        for _ in range(MOST_STEPS):
            eta = loss.plus_offset(B @ x)
            curvature = loss.weights * loss.curvature(eta)
            inverse = inverted(gram(B, curvature))
            leverage = curvature * np.concatenate([each for _, _, each in _influences(B, inverse)])
            towards_even = leverage * (0.5 - loss.mean(eta)) / rows
            score = B.T @ (loss.weights * loss.residual(eta) + towards_even)
            if rows * (score @ inverse @ score) <= SETTLED**2:
                return x + inverse @ score, inverse
            # Each row counts as if its leverage were a further row, which damps the steps.
            step = inverted(gram(B, curvature + leverage * loss.curvature(eta) / rows)) @ score
            x = x + step * min(1.0, LONGEST_STEP / np.abs(B @ step).max())
        raise InputError(
            "The logistic refit does not settle, so the classes are all but separated and there "
            "are no intervals. Look for extreme rows or offsets, or use stability instead."
        )

    def _sandwich(self, B: Matrix, inverse: Array, eta: Array) -> tuple[Array, Array]:
        """The variances HC2 of MacKinnon and White (1985), from each row's own residual.

        With them, how many rows of equal influence each is worth (Satterthwaite 1946).
        """
        weights, (total, second, fourth) = self.loss.weights, np.zeros((3, len(inverse)))
        squares, curvature = self.loss.residual(eta) ** 2, self.loss.curvature(eta)
        for span, influence, reach in _influences(B, inverse):
            unexplained = 1 - weights[span] * curvature[span] * reach
            shares = (weights[span, None] * influence) ** 2
            total += squares[span] / np.maximum(unexplained, DEPENDENT**0.5) @ shares
            second += shares.sum(axis=0)
            fourth += (shares**2).sum(axis=0)
        return total, second**2 / fourth


def gram(B: Matrix, weights: Array) -> Array:
    weighted = B * np.sqrt(weights)[:, None]
    return dense(weighted.T @ weighted)


def inverted(gram: Array) -> Array:
    """The inverse, but for a hair on the diagonal that keeps vanishing curvature from failing."""
    return np.linalg.inv(gram + np.diag(gram.diagonal() * 1e-14 + 1e-100))


def independent(gram: Array) -> tuple[Array, Array, Array]:
    """A basis among the columns, its Gram matrix's inverse, and the columns that others reproduce.

    No column may be zero.
    """
    norms = np.sqrt(gram.diagonal())
    unit = gram / np.outer(norms, norms)
    _, pivots, rank, _ = lapack.dpstrf(unit, tol=DEPENDENT)
    basis, dependent = np.sort(pivots[:rank] - 1), pivots[rank:] - 1
    inverse, is_reproduced = np.linalg.inv(unit[basis][:, basis]), np.zeros(len(gram), dtype=bool)
    if len(dependent):
        shares = np.linalg.solve(unit[basis][:, basis], unit[basis][:, dependent])
        # What a dependent column would have of its own, were this one taken from the basis.
        freed = (shares**2).max(axis=1) / inverse.diagonal()
        is_reproduced[basis], is_reproduced[dependent] = freed > DEPENDENT, True
    return basis, inverse / np.outer(norms[basis], norms[basis]), is_reproduced


def _influences(B: Matrix, inverse: Array) -> Iterator[tuple[slice, Array, Array]]:
    """For each block of rows b: where it lies, inverse @ b, and b' inverse b."""
    for span in spans(B.shape[0], BATCH_CELLS // max(B.shape[1], 1)):
        influence = B[span] @ inverse
        yield span, influence, (B[span] * influence).sum(axis=1)
