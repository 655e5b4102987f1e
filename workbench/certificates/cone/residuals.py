"""Residuals of a cone program's optimality conditions, recomputed from its data.

They are residuals, not a bound: small values say that the answer solves a nearby program. Each is
a ratio of two quantities in the same units, so no absolute tolerance can hide an error.
"""

import math
from dataclasses import dataclass

import numpy as np

from problems.cone_program import ConeAnswer, ConeProgram
from problems.data.inputs import EPS, Array
from workbench.certificates.cone.geometry import Blocks, move_into, ratio, squares_excess
from workbench.certificates.cone.sizes import variable_sizes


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
    if np.isfinite(answer.x).all():
        with np.errstate(all="ignore"):
            residuals = _residuals(answer.program, answer.x, answer.y)
        if not math.isnan(residuals.primal + residuals.dual + residuals.gap):
            return residuals
    return ConeResiduals(math.inf, math.inf, math.inf)


def _residuals(program: ConeProgram, x: Array, y: Array) -> ConeResiduals:
    P, c, A, b, cones = program.P, program.c, program.A, program.finite_b, program.cones
    blocks, magnitudes, basis = Blocks(cones), abs(A), program.squares.basis
    size, size_in_data = variable_sizes(program, x)

    slack = np.where(program.absent, 0, b - A @ x)
    violation = blocks.largest(move_into(cones, slack, dual=False))
    by_row = ratio(violation, blocks.largest(magnitudes @ size + np.abs(b)))
    primal = float(np.r_[by_row, _square_violations(program, b, x, size)].max(initial=0))
    if not program.has_objective:  # every feasible point is optimal
        return ConeResiduals(primal, 0.0, 0.0)
    if not np.isfinite(y).all():
        return ConeResiduals(primal, math.inf, math.inf)

    y = np.where(program.absent, 0, y + move_into(cones, y, dual=True))
    gradient = P @ x + c + A.T @ y
    gap = (
        np.abs(blocks.total(y * slack)).sum()
        + blocks.largest(y) @ violation
        + np.abs(gradient) @ np.abs(x)
    )
    scale = abs(x @ (P @ x) / 2 + c @ x)
    gap = max(gap - 2 * EPS * np.abs(y) @ (magnitudes @ np.abs(x)), 0.0)

    # An entry may also be judged by what it could cost, for when all of its terms vanish.
    unbalanced = np.abs(gradient)
    terms = abs(P) @ np.abs(x) + np.abs(c) + abs(basis @ A).T @ np.abs(basis @ y)
    dual = np.minimum(ratio(unbalanced, terms), ratio(unbalanced * size_in_data, scale)).max()
    return ConeResiduals(primal, float(dual), float(ratio(gap, scale)))


def _square_violations(program: ConeProgram, b: Array, x: Array, size: Array) -> Array:
    """Of l2(v)^2 <= t, beside v's terms, since the cone's own terms hide them if t is far from 1.

    A small t that is part of the objective is left to the gap, which knows what it costs.
    """
    squares = program.squares
    A, constant, moving = squares.basis @ program.A, squares.heads, squares.heads + 1
    slack = squares.basis @ b - A @ x
    terms = squares.tail_norms(abs(A) @ size + np.abs(b))
    left_to_gap = (slack[moving] < slack[constant]) & (abs(A[moving]) @ np.abs(program.c) > 0)
    return ratio(squares_excess(squares, slack), terms**2)[~left_to_gap]
