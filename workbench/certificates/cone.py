"""Residuals of a cone program's optimality conditions, recomputed from its data.

They are residuals, not a bound: small values say that the answer solves a nearby program. Each is
a ratio of two quantities in the same units, so no absolute tolerance can hide an error.
"""

import math
from dataclasses import dataclass

import numpy as np

from problems.cone_program import ConeAnswer, ConeProgram
from problems.inputs import Array
from workbench.certificates.cone_geometry import Blocks, move_into, ratio

# At a tolerance of 1e-6, an objective counts as zero below 1e-8 of the values it could take.
_VANISHING = 1e-2
_ROUNDING = 2 * np.finfo(float).eps


@dataclass(frozen=True)
class ConeResiduals:
    primal: float  # the worst constraint's violation, over the size of its terms
    dual: float  # the worst entry of the Lagrangian's gradient, over the size of its terms
    gap: float  # primal minus dual objective, with no cancellation, over the objective
    # The answer cannot tell the optimum from zero, so the gap is over the objective's range.
    at_zero: bool = False

    @property
    def worst(self) -> float:
        return max(self.primal, self.dual, self.gap)


def cone_residuals(answer: ConeAnswer) -> ConeResiduals:
    """The three residuals. One that the answer has too little to compute is infinite."""
    if np.isfinite(answer.x).all():
        with np.errstate(all="ignore"):
            residuals = _residuals(answer.program, answer.x, answer.y)
        if not math.isnan(residuals.primal + residuals.dual + residuals.gap):
            return residuals
    return ConeResiduals(math.inf, math.inf, math.inf)


def _residuals(program: ConeProgram, x: Array, y: Array) -> ConeResiduals:
    P, c, A, cones = program.P, program.c, program.A, program.cones
    blocks, magnitudes = Blocks(cones), abs(A)
    absent = np.isposinf(program.b)  # an inequality against infinity
    b = np.where(absent, 0, program.b)
    size = _variable_sizes(program, b, x, blocks)

    slack = np.where(absent, 0, b - A @ x)
    violation = blocks.largest(move_into(cones, slack, dual=False))
    outside = np.abs(x - np.clip(x, program.lower, program.upper))
    by_row = ratio(violation, blocks.largest(magnitudes @ size + np.abs(b)))
    primal = float(np.concatenate([by_row, ratio(outside, size)]).max())
    if not (c.any() or P.count_nonzero()):  # with no objective, every feasible point is optimal
        return ConeResiduals(primal, 0.0, 0.0)
    if not np.isfinite(y).all():
        return ConeResiduals(primal, math.inf, math.inf)

    y = np.where(absent, 0, y + move_into(cones, y, dual=True))
    gradient = P @ x + c + A.T @ y
    # A bound takes up the gradient that pushes against it, if it is nearer than x is large.
    room = np.abs(x - np.where(gradient > 0, program.lower, program.upper))
    held = room <= size
    gap = (
        np.abs(blocks.total(y * slack)).sum()
        + blocks.largest(y) @ violation
        + np.abs(gradient) @ np.where(held, room, np.abs(x))
    )
    scale = abs(x @ (P @ x) / 2 + c @ x)
    reach = _VANISHING * (size @ (abs(P) @ size) / 2 + np.abs(c) @ size)
    at_zero = bool(scale <= 2 * gap < reach)
    if at_zero:
        scale = reach
    gap = max(gap - _ROUNDING * np.abs(y) @ (magnitudes @ np.abs(x)), 0.0)

    # An entry may also be judged by what it could cost, for when all of its terms vanish.
    unbalanced = np.where(held, 0, np.abs(gradient))
    terms = abs(P) @ np.abs(x) + np.abs(c) + magnitudes.T @ np.abs(y)
    dual = np.minimum(ratio(unbalanced, terms), ratio(unbalanced * size, scale)).max()
    return ConeResiduals(primal, float(dual), float(ratio(gap, scale)), at_zero)


def _variable_sizes(program: ConeProgram, b: Array, x: Array, blocks: Blocks) -> Array:
    """How large each variable would be if it mattered in the rows where it appears.

    A variable that is zero at the optimum cannot be measured against itself. Constants are left
    out of a row's size, since a loose bound or the 1 in CVXPY's cone for a square says nothing.
    """
    level = _common_level(program, b)
    b, x = b - program.A @ level, x - level
    A = abs(program.A)
    row_norms = np.sqrt(A.power(2).sum(axis=1))
    in_use = blocks.largest(A @ np.abs(x))
    # Far from a cone's tip, a move of m across it costs only m^2 over the distance.
    constants = np.where(blocks.sizes > 1, blocks.largest(b), 0)
    in_use *= ratio(in_use, np.maximum(in_use, constants))
    weights = ratio(np.ones(1), blocks.largest(row_norms) ** 2)
    weights[np.isinf(weights)] = 0
    fitted = ratio(A.T @ blocks.spread(weights * in_use), A.power(2).T @ blocks.spread(weights))

    # Where everything is zero, the smallest length that the data mention sets the scale.
    lengths = np.abs(
        np.concatenate(
            [b / row_norms, program.c / program.P.diagonal(), program.lower, program.upper]
        )
    )
    lengths = lengths[np.isfinite(lengths) & (lengths > 0)]
    least = lengths.min() if lengths.size else 1.0
    curved = blocks.spread(constants) > 0
    least *= min(1.0, least / (np.abs(b) / row_norms)[curved & (row_norms > 0)].max(initial=least))
    return np.maximum(np.maximum(np.abs(x), fitted), least)


def _common_level(program: ConeProgram, b: Array) -> Array:
    """A shift of one costless variable that takes up nearly all of b, as an intercept may.

    A response of 1e9 plus noise is as large as its noise, and must be fitted to that accuracy.
    """
    A, level = program.A, np.zeros(program.c.size)
    used = np.flatnonzero(np.diff(A.indptr))
    wanted = b[A.indices] / np.where(A.data == 0, np.nan, A.data)
    low, high = (extreme.reduceat(wanted, A.indptr[used]) for extreme in (np.fmin, np.fmax))
    costless = ((program.c == 0) & (program.P.diagonal() == 0))[used]
    spread = np.where(costless & (high > low), (high - low) / np.abs(high + low), np.inf)
    if spread.min(initial=np.inf) < 0.1:
        best = spread.argmin()
        level[used[best]] = (low[best] + high[best]) / 2
    return level
