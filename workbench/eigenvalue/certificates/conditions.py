"""Coherence and the irrepresentable condition, each with a bound on its rounding error."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from problems.data.inputs import Array
from workbench.eigenvalue.certificates.certificate import Checker, Verdict

BLOCK = 2**21  # entries of Sigma that are held at once, which is 16 MB


@dataclass(frozen=True, eq=False)
class Bounded:
    """A number between `lower` and `upper`, computed as `value`, which must be below `limit`.

    `culprits` are the positions of the columns that break the limit, the worst first.
    """

    value: float
    lower: float
    upper: float
    limit: float
    verdict: Verdict
    culprits: Array


def coherence(checker: Checker, support: list[int], has_time: Callable[[], bool]) -> Bounded:
    """The largest cosine between two columns, against the limit of Tropp (2004).

    That is 1 / (2k - 1) for columns of one length. Longer ones off the support lower it.
    """
    lengths, scales, k = checker.lengths, checker.scales, len(support)
    d = len(lengths)
    largest, error = np.zeros(d), 2 * checker.rounding
    uppers = np.ones(d)
    for rows in np.array_split(np.arange(d), -(-d * d // BLOCK)):
        cosines = np.abs(checker.Sigma[rows]) / scales
        cosines[np.arange(len(rows)), rows] = 0
        largest[rows] = np.minimum(cosines.max(axis=1) / scales[rows], 1)
        uppers[rows] = largest[rows] + error
        if not has_time():
            break
    if not lengths[support].all():
        zero = (lengths == 0) & np.isin(np.arange(d), support)
        return _judge(largest, largest - error, uppers, 0.0, zero)
    stretch = max(1.0, np.delete(lengths, support).max(initial=0) / lengths[support].min())
    limit = float(1 / (k - 1 + k * stretch))
    # A cosine of 1 is two columns that cancel, to within rounding.
    breaks = (largest - error >= limit) | (largest + error >= 1)
    return _judge(largest, largest - error, uppers, limit, breaks)


def irrepresentability(checker: Checker, support: list[int], signs: Array | None) -> Bounded:
    """The largest |Sigma_jS Sigma_SS^-1 signs| off the support (Zhao and Yu 2006), against 1.

    With no signs it is the largest over all of them, which is the l1 norm of that row.
    """
    scales, k = checker.scales, len(support)
    cosines = checker.Sigma[support] / np.outer(scales[support], scales)
    within = cosines[:, support]
    values, vectors = np.linalg.eigh(within)
    if (least := values[0] - k * checker.rounding) <= 0:
        return _singular(checker, support, vectors[:, 0])

    # Each column's regression on the support, whose error is at most its residual over `least`.
    solved = np.linalg.solve(within, cosines)
    residuals = np.linalg.norm(cosines - within @ solved, axis=0)
    residuals += checker.rounding * np.sqrt(k) * (1 + np.abs(solved).sum(axis=0))
    errors = residuals / least * checker.lengths * np.linalg.norm(1 / scales[support])
    slopes = solved * scales / scales[support, None]
    sums = np.abs(slopes).sum(axis=0) if signs is None else np.abs(signs @ slopes)
    sums[support] = errors[support] = 0

    breaks = sums - errors >= 1
    # A copy of a column of the support gives exactly 1. It shows as columns that cancel.
    for j in np.flatnonzero((np.abs(sums - 1) <= errors) & (sums > 0)):
        D = np.zeros(len(scales))
        D[support], D[j] = slopes[:, j], -sums[j]
        breaks[j] = checker.cancels(D)
    return _judge(sums, sums - errors, sums + errors, 1.0, breaks)


def _singular(checker: Checker, support: list[int], direction: Array) -> Bounded:
    """Sigma_SS may have no inverse, since the support's columns nearly cancel in this direction."""
    D = np.zeros(len(checker.scales))
    D[support] = np.where(np.abs(direction) > 1e-7, direction, 0) / checker.scales[support]
    if checker.cancels(D):
        return Bounded(np.inf, 0.0, np.inf, 1.0, Verdict.FAILS, np.flatnonzero(D))
    return Bounded(np.nan, 0.0, np.inf, 1.0, Verdict.UNDECIDED, np.array([], dtype=int))


def _judge(values: Array, lowers: Array, uppers: Array, limit: float, breaks: Array) -> Bounded:
    """The measure that is the largest of `values`, one for each column."""
    lower, upper = float(lowers.max(initial=0)), float(uppers.max())
    verdict = Verdict.HOLDS if upper < limit else Verdict.UNDECIDED
    verdict = Verdict.FAILS if breaks.any() else verdict
    order = np.argsort(-values, kind="stable")
    return Bounded(float(values.max()), lower, upper, limit, verdict, order[breaks[order]])
