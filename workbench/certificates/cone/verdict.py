"""The verdict on a point of a declared problem, given a lower bound from its cone program."""

import math
from dataclasses import dataclass

import numpy as np

from problems.cone_program import ConeAnswer, ConeProgram
from problems.data.inputs import Array
from workbench.certificates.certificate import DEFAULT_TOL, OBJECTIVE_FLOOR, Certificate
from workbench.certificates.cone.geometry import Blocks
from workbench.certificates.cone.residuals import cone_residuals
from workbench.certificates.cone.sizes import variable_sizes

CONE_TOL = 1e-6  # what conic solvers reach on every kind of cone
_ROUNDING = 64 * np.finfo(float).eps  # how far rounding b can move the optimum, over |b|'|y|


@dataclass(frozen=True)
class Reading:
    """What the user's own expressions give at a point. The objective is one to minimise."""

    objective: float
    infeasibility: float  # the worst violation of a constraint, over that constraint's size
    is_inside: bool  # whether every constraint and domain holds with no violation at all
    undercut: float  # what the violations are worth in the objective, by their multipliers
    at_origin: float  # the objective with every variable at zero
    is_nonnegative: bool  # whether the objective is so everywhere, as a norm is


class Evidence:
    """What a solver's answer says about its own accuracy, and about the problem's scale."""

    def __init__(self, answer: ConeAnswer) -> None:
        program = answer.program
        self.residuals, self.constant = cone_residuals(answer), program.constant
        b = np.where(np.isposinf(program.b), 0, program.b)
        with np.errstate(all="ignore"):
            size, _ = variable_sizes(program, b, answer.x, Blocks(program.cones))
        self.least_size = float(size.min())
        self._natural = _reach(program, size)
        self._least = _reach(program, np.full(size.size, self.least_size))
        widest = _reach(program, np.full(size.size, np.abs(b).max(initial=0)))
        self._dual_terms = min(float(np.abs(b) @ np.abs(np.nan_to_num(answer.y))), widest)

    def certificate(self, reading: Reading, lower: float, tol: float) -> Certificate:
        """`lower` bounds the optimum. If it is minus infinity, only residuals can be judged."""
        residuals, objective = self.residuals, reading.objective
        # The program's rows also hold the solver's epigraph variables, which need not be right.
        feasibility = 0.0 if reading.is_inside else max(residuals.primal, reading.infeasibility)
        is_zero = self._is_zero(reading, lower)
        is_bound = is_zero or lower > -math.inf or not math.isfinite(objective)
        if not math.isfinite(objective):  # the point is outside the objective's domain
            gap, is_close = math.inf, False
        elif is_bound:
            gap = abs(objective - _known(reading, lower)) + reading.undercut
            is_close = is_zero or gap <= tol * self._scale(objective)
        else:
            gap, is_close = residuals.gap * abs(objective), residuals.worst <= tol
        return Certificate(
            optimal=bool(is_close and feasibility <= tol),
            gap=gap,
            objective=objective,
            tol=tol,
            stationarity=residuals.dual,
            feasibility=feasibility,
            complementarity=residuals.gap,
            worst_column=None,
            penalty=math.nan,
            radius=math.nan,
            is_bound=is_bound,
        )

    def zero(self, reading: Reading) -> float:
        """The objective that counts as zero, since no relative gap can be proved at that optimum.

        A huge penalty or a shifted column inflates the program's terms, but not the objective at
        the origin. A response's large mean does the opposite. So the smaller of the two counts.
        """
        if 0 < abs(reading.at_origin) < math.inf:
            zero = max(OBJECTIVE_FLOOR * self._natural, _ROUNDING * self._dual_terms)
            return min(zero, OBJECTIVE_FLOOR * abs(reading.at_origin))
        return OBJECTIVE_FLOOR * max(self._dual_terms, self._least)

    def _scale(self, objective: float) -> float:
        """A large constant term does not loosen the verdict, short of what rounding demands."""
        varying = max(abs(objective - self.constant), CONE_TOL * abs(objective))
        return min(abs(objective), varying)

    def _is_zero(self, reading: Reading, lower: float) -> bool:
        """Whether the objective and the bound are both zero, as far as the data can tell."""
        zero, lower = self.zero(reading), _known(reading, lower)
        # A bound that stands clear of rounding shows an optimum that is small, and not zero.
        return -zero <= lower <= zero / 100 and abs(reading.objective) + reading.undercut <= zero


def _reach(program: ConeProgram, size: Array) -> float:
    """The objective's terms for variables of `size`. Squares get the built-in estimators' floor."""
    squares = DEFAULT_TOL * size @ (abs(program.P) @ size)
    return float(np.abs(program.c) @ size + squares + abs(program.constant))


def _known(reading: Reading, lower: float) -> float:
    return max(lower, 0.0) if reading.is_nonnegative else lower
