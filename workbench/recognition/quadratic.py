"""A quadratic form as a sum of squares."""

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dpotrf, dpstrf

from problems.data.inputs import EPS, Array, Matrix
from problems.data.matrices import dense
from problems.patterns import Affine, NoMatch

MOST_FILLED = 500  # the order up to which a sparse matrix is worth a dense factor
LEAST_PIVOT = 1e-3  # in the factor of a matrix that is clearly definite


def as_squares(weight: float, P: Matrix, f: Affine) -> tuple[Array, Affine]:
    """Weights and g for which weights @ g^2 is weight * f'Pf, if that is convex.

    Cholesky's method with pivots (Higham 1990) gives g as many entries as P has rank.
    """
    diagonal, d = weight * P.diagonal(), P.shape[0]
    stored = P.count_nonzero() if sparse.issparse(P) else np.count_nonzero(P)
    if len(f) != d:
        raise NoMatch
    if not weight or stored == np.count_nonzero(diagonal):
        return diagonal, f
    if not (diagonal >= 0).all() or (sparse.issparse(P) and d * d > 6 * stored + MOST_FILLED**2):
        raise NoMatch
    units, P = np.sqrt(np.where(diagonal > 0, diagonal, 1.0)), dense(P)
    rounding, scaled = max(d, 16) * EPS, P + P.T
    scaled *= weight / 2 / units
    scaled /= units[:, None]  # which leaves ones on the diagonal
    if (factor := _definite_factor(scaled)) is not None:
        factor *= units
        return np.ones(d), f.after(factor)
    factor, pivots, rank, _ = dpstrf(scaled.T, tol=rounding)
    L, left = np.tril(factor.T[:, :rank]), pivots[rank:] - 1
    # The method stops at a small diagonal, which an indefinite remainder can have too.
    remainder = scaled[left].take(left, axis=1)
    remainder -= L[rank:] @ L[rank:].T
    largest = np.abs(remainder, out=remainder).max(initial=0.0)
    if not (rank and np.isfinite(L.sum()) and largest <= 4 * rounding):
        raise NoMatch
    L = L[np.argsort(pivots)]
    L *= units[:, None]
    return np.ones(rank), f.after(L.T)


def _definite_factor(P: Array) -> Array | None:
    """Without pivots, which is twice as fast. A low rank shows in half of P, at little cost."""
    for order in (len(P) // 2 + 1, len(P)):
        factor, failed = dpotrf(P[:order, :order].T)
        if failed or not factor.diagonal().min() > LEAST_PIVOT:
            return None
    return factor
