"""Residuals of a cone program's optimality conditions, recomputed from its data.

They are residuals, not a bound: small values say that the answer solves a nearby program. Each is
a ratio of two quantities in the same units, so no absolute tolerance can hide an error.
"""

import math
from dataclasses import dataclass

import numpy as np

from problems.cone_program import ConeAnswer, ConeProgram
from problems.inputs import Array
from workbench.certificates.cone_geometry import block_sizes, move_into


@dataclass(frozen=True)
class ConeResiduals:
    primal: float  # the worst constraint's violation, over the size of its terms
    dual: float  # the worst entry of the Lagrangian's gradient, over the size of its terms
    gap: float  # primal minus dual objective, with no cancellation, over the objective

    @property
    def worst(self) -> float:
        return max(self.primal, self.dual, self.gap)


def cone_residuals(answer: ConeAnswer) -> ConeResiduals:
    """The three residuals. One that the answer has too little to compute is infinite."""
    if not np.isfinite(answer.x).all():
        return ConeResiduals(math.inf, math.inf, math.inf)
    with np.errstate(all="ignore"):
        residuals = _residuals(answer.program, answer.x, answer.y)
    return ConeResiduals(*(math.inf if math.isnan(value) else value for value in residuals))


def _residuals(program: ConeProgram, x: Array, y: Array) -> tuple[float, float, float]:
    P, c, A, cones = program.P, program.c, program.A, program.cones
    blocks = _Blocks(program)
    absent = np.isposinf(program.b)  # an inequality against infinity
    b = np.where(absent, 0, program.b)
    size = _variable_sizes(program, b, x, blocks)

    slack = np.where(absent, 0, b - A @ x)
    violation = blocks.largest(move_into(cones, slack, dual=False))
    outside = np.abs(x - np.clip(x, program.lower, program.upper))
    primal = max(
        _ratio(violation, blocks.largest(abs(A) @ size + np.abs(b))).max(initial=0),
        _ratio(outside, size).max(),
    )
    if not (c.any() or P.count_nonzero()):  # with no objective, every feasible point is optimal
        return float(primal), 0.0, 0.0
    if not np.isfinite(y).all():
        return float(primal), math.inf, math.inf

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
    objective = abs(x @ (P @ x) / 2 + c @ x)
    reach = size @ (abs(P) @ size) / 2 + np.abs(c) @ size

    def relative(error: Array) -> Array:
        """Over the objective, unless both vanish beside the values that it could take."""
        return np.minimum(
            _ratio(error, objective), _ratio(np.maximum(error, objective), _VANISHING * reach)
        )

    unbalanced = np.where(held, 0, np.abs(gradient))
    terms = abs(P) @ np.abs(x) + np.abs(c) + abs(A).T @ np.abs(y)
    dual = np.minimum(_ratio(unbalanced, terms), relative(unbalanced * size)).max()
    return float(primal), float(dual), float(relative(gap))


# At a tolerance of 1e-6, an objective counts as zero below 1e-8 of its reach.
_VANISHING = 1e-2


class _Blocks:
    """Reductions over the rows of each cone."""

    def __init__(self, program: ConeProgram) -> None:
        self.sizes = block_sizes(program.cones)
        self.starts = np.cumsum(self.sizes) - self.sizes

    def total(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts)

    def largest(self, values: Array) -> Array:
        return np.maximum.reduceat(np.abs(values), self.starts)

    def spread(self, values: Array) -> Array:
        return np.repeat(values, self.sizes)


def _variable_sizes(program: ConeProgram, b: Array, x: Array, blocks: _Blocks) -> Array:
    """How large each variable would be if it mattered in the rows where it appears.

    A variable that is zero at the optimum cannot be measured against itself. Constants are left
    out of a row's size, since a loose bound or the 1 in CVXPY's cone for a square says nothing.
    """
    A = abs(program.A)
    row_norms = np.sqrt(A.power(2).sum(axis=1))
    in_use = blocks.largest(A @ np.abs(x))
    # Far from a cone's tip, a move of m across it costs only m^2 over the distance.
    constants = np.where(blocks.sizes > 1, blocks.largest(b), 0)
    in_use *= _ratio(in_use, np.maximum(in_use, constants))
    weights = _ratio(np.ones(1), blocks.largest(row_norms) ** 2)
    weights[np.isinf(weights)] = 0
    fitted = _ratio(A.T @ blocks.spread(weights * in_use), A.power(2).T @ blocks.spread(weights))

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


def _ratio(top: Array, bottom: Array | float) -> Array:
    """top / bottom, with 0 / 0 = 0."""
    return np.where(top == 0, 0.0, top / bottom)
