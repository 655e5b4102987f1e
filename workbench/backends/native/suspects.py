"""Which columns could be violators, judged by the last two passes over all of them.

A residual is a mixture of those two passes' residuals, whose correlations are known, and a rest.
No column is expected to be much better aligned with the rest than the best one was with the move
between the passes. That is no proof: the certificate looks at every column, and has the last word.
"""

import numpy as np

from problems.data.inputs import Array
from workbench.backends.compiled import Kernel, helper
from workbench.backends.native.cholesky import LEAST_PIVOT
from workbench.backends.native.vectors import add_multiple, copy, dot

CAUTION = 2.0  # times the best alignment that was seen: with it, the benchmark misses no violator

Pass = tuple[Array, Array]  # a residual, and its correlation with every column


@helper
def _best_correlation(
    earlier: Array, latest: Array, shared: float, norms: Array, outside: Array
) -> float:
    """The largest correlation of the move with a left-out column of unit norm."""
    best = 0.0
    for j in range(len(norms)):
        correlation = abs(earlier[j] - shared * latest[j])
        if correlation > best * norms[j] and outside[j]:
            best = correlation / norms[j]
    return best


@Kernel
def most_expected(
    earlier: Pass, latest: Pass, residuals: Array, lams: Array, norms: Array, per_weight: Array
) -> Array:
    """For each column, the most that |A'r| * per_weight / lam is expected to be at three r."""
    (before, old), (last, new) = earlier, latest
    last_square, move = max(dot(last, last), 1e-300), np.empty(len(last))
    shared = dot(before, last) / last_square
    copy(move, before)
    add_multiple(move, -shared, last)
    move_square, alignment = dot(move, move), 1.0
    if move_square > LEAST_PIVOT * dot(before, before):
        seen = _best_correlation(old, new, shared, norms, per_weight) / np.sqrt(move_square)
        alignment = min(CAUTION * max(seen, len(move) ** -0.5), 1.0)  # chance alone gives that
    else:
        move_square = np.inf

    shares, error_bound = np.empty((len(lams), 2)), 0.0
    for point, lam in enumerate(lams):
        r = residuals[point]
        along, across, square = dot(r, last), dot(r, move), max(dot(r, r), 1e-300)
        rest = square - along * (along / last_square) - across * (across / move_square)
        rest = max(rest, LEAST_PIVOT * square)
        # The more of the residual is new, the less the old moves say about it.
        error_bound = max(
            error_bound, max(alignment, np.sqrt(rest / square) / 2) * np.sqrt(rest) / lam
        )
        shares[point, 0] = across / move_square / lam
        shares[point, 1] = along / last_square / lam - shared * shares[point, 0]

    (a, b), (c, d), (e, f) = shares[0], shares[1], shares[2]
    most = np.empty(len(norms))
    for j in range(len(norms)):
        guesses = a * old[j] + b * new[j], c * old[j] + d * new[j], e * old[j] + f * new[j]
        guess = max(abs(guesses[0]), abs(guesses[1]), abs(guesses[2]))
        most[j] = (guess + error_bound * norms[j]) * per_weight[j]
    return most
