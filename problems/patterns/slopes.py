"""A linear term, written as a multiple of each row of a loss. It is then part of the response."""

from collections.abc import Callable

import numpy as np

from problems.data.inputs import EPS, Array
from problems.data.matrices import dense
from problems.patterns.affine import MOST_CELLS, Affine

ROUNDING = 256 * EPS  # of the terms of a long sum
JITTER = 1e-13  # of a Gram matrix's diagonal: above its rounding, so that it is never singular
AT_AN_END = 1e-9  # of a range: what is left of a label of 0 or 1 after a solve
MOST_STEPS = 25  # of Newton's method, which takes about six


def slopes_giving(
    gradient: Array, f: Affine, weights: Array, low: Array, high: Array, sums: Array | None
) -> Array:
    """Slopes from `low` to `high` with which (weights * slopes) @ f has this gradient, or zeros.

    Where each entry of f has one variable, they give as much of the gradient as they can.
    With `sums`, the entries come in as many equal runs, whose slopes add up to them.
    """
    slopes, rows = np.zeros(len(f)), np.flatnonzero(weights)
    if part := f.entrywise:
        squares = np.bincount(part.rows, weights * part.scale**2, f.width)
        shares = gradient / np.where(squares > 0, squares, np.inf)
        slopes[rows] = part.scale[rows] * shares[part.rows[rows]]
    elif 0 < len(rows) * (f.width + (0 if sums is None else len(sums))) <= MOST_CELLS:
        A, roots = dense(f.explicit())[rows], np.sqrt(weights[rows])
        A *= roots[:, None]
        is_wide = len(rows) <= f.width
        if sums is not None:
            runs = rows * len(sums) // len(f)
            A = np.c_[A, (runs[:, None] == np.unique(runs)) / roots[:, None]]
            gradient = np.r_[gradient, sums[np.unique(runs)]]
        u = _least_norm(A, gradient, roots * low[rows], roots * high[rows], is_wide)
        slopes[rows] = u / roots
        if sums is not None and u.any():  # the largest of each run takes up its rounding
            by_run = slopes.reshape(len(sums), -1)
            largest = runs, np.abs(by_run).argmax(axis=1)[runs]
            by_run[largest] += (sums - by_run.sum(axis=1))[runs]
    return slopes


def _least_norm(A: Array, target: Array, low: Array, high: Array, is_wide: bool) -> Array:
    """A small u within the bounds for which A'u is the target but for rounding, or zeros."""
    norms = np.sqrt(np.einsum("ij,ij->j", A, A))
    norms[norms == 0] = 1.0
    A /= norms
    target, magnitudes = target / norms, np.abs(A)
    free = np.where(np.isfinite(high - low), (low + high) / 2, 0.0)
    solve = _solver(A @ A.T if is_wide else A.T @ A)
    for _ in range(MOST_STEPS):
        u = free.clip(low, high)
        for end in (low, high) if is_wide else ():
            u = np.where(np.abs(u - end) <= AT_AN_END * np.abs(u).max(), end, u)
        if (np.abs(target - u @ A) <= ROUNDING / 4 * (np.abs(u) @ magnitudes)).all():
            return u
        if is_wide:  # there is only one solution, which iterative refinement nears
            free += solve(A @ (target - free @ A))
            continue
        if (u != free).any():  # Newton's method on the dual of the projection
            inside = A[u == free]
            solve = _solver(inside.T @ inside)
        free += A @ solve(target - u @ A)
    return np.zeros(len(A))


def _solver(gram: Array) -> Callable[[Array], Array]:
    from scipy.linalg import cho_factor, cho_solve

    diagonal = gram.diagonal()
    np.fill_diagonal(gram, np.where(diagonal > 0, diagonal * (1 + JITTER), 1.0))
    factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
    return lambda right: cho_solve(factor, right, check_finite=False)
