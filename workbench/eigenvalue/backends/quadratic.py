"""Exact minimisation of D' Sigma D on a slice of one sign pattern's cone."""

from contextlib import suppress

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import nnls

from problems.data.inputs import Array
from workbench.eigenvalue.backends.clock import Clock
from workbench.eigenvalue.cone import Piece
from workbench.eigenvalue.gram import Gram, WideGram

BATCH = 48  # in one round the working set may double, and gain this many columns more
MAX_ADMISSIONS = 8
STIFFNESS = 1e4  # the weight of the cone's row, which then holds to about its inverse square


class QuadraticSolver:
    """Non-negative least squares (Lawson and Hanson 1974) on a working set of (u, v+, v-)."""

    def __init__(self, Sigma: Gram, alpha: float) -> None:
        self.Sigma, self.alpha = Sigma, alpha
        self.lengths = np.sqrt(Sigma.diagonal())
        self.lengths[self.lengths == 0] = 1
        if isinstance(Sigma, WideGram):
            self.root = Sigma.root
        else:
            self.root = _square_root(Sigma / np.outer(self.lengths, self.lengths)) * self.lengths

    def minimise(self, piece: Piece, clock: Clock, towards: Array | None = None) -> Array:
        """The minimiser, up to scale, subject to l1(u) = 1 or else to towards'D = 1."""
        support = list(piece.support)
        signs = np.zeros(len(self.Sigma))
        signs[support] = piece.signs
        normal = D = signs if towards is None else towards
        outside = np.flatnonzero(signs == 0)
        working = outside[D[outside] != 0]
        correlations, multiplier = -D @ self.Sigma, 0.0
        # Columns that cancel can trade places for ever, so the admissions of each are counted.
        admissions = np.zeros(len(D), dtype=int)
        for attempt in range(len(D)):
            violation = np.abs(correlations) - multiplier
            working = working[D[working] != 0]
            violation[admissions > MAX_ADMISSIONS] = -np.inf
            violation[support] = violation[working] = -np.inf
            entering = np.argsort(-violation)[: BATCH + len(working)]
            entering = entering[violation[entering] >= 0]
            if attempt and not len(entering):
                break
            admissions[entering] += 1
            working = np.concatenate([working, entering])
            D = self._on_columns(piece, working, normal)
            Q = D @ self.Sigma @ D
            cancels = 1e-15 * (self.lengths @ np.abs(D)) ** 2 >= Q
            if cancels or len(working) == len(outside) or clock.expired:
                break
            correlations = Q / (normal @ D) * normal - D @ self.Sigma
            multiplier = np.abs(correlations[working]).max(initial=0) * (1 + 1e-9)
        return D

    def _on_columns(self, piece: Piece, working: Array, normal: Array) -> Array:
        k, m = len(piece.support), len(working)
        columns = np.concatenate([piece.support, working, working]).astype(int)
        signs = np.concatenate([piece.signs, np.ones(m), -np.ones(m)])
        length = self.lengths[list(piece.support)].min()
        # All rows but the last are homogeneous, so its weight changes only the scale of D.
        A = np.zeros((len(self.root) + 2, len(columns) + 1), order="F")
        A[:-2, :-1] = self.root[:, columns] * signs / length
        A[-2] = STIFFNESS / max(1, self.alpha) * np.r_[np.full(k, -self.alpha), np.ones(2 * m + 1)]
        A[-1, :-1] = normal[columns] * signs / np.abs(normal).max()
        target = np.zeros(len(A))
        target[-1] = 1
        amounts = np.zeros(len(columns) + 1)
        with suppress(RuntimeError):  # out of iterations
            amounts = nnls(A, target, maxiter=10 * A.shape[1])[0]
        if not amounts[:k].any():
            amounts[:k] = 1
        return np.bincount(columns, signs * amounts[:-1], len(normal))


def _square_root(matrix: Array) -> Array:
    """R with R'R = matrix and as few rows as its rank, by Cholesky's method with pivoting."""
    factor, pivots, rank, _ = lapack.dpstrf(matrix)
    return np.triu(factor[:rank])[:, np.argsort(pivots)]
