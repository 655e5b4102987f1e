"""The verdict on a point of a declared problem, given a lower bound from its cone program."""

import math
from dataclasses import dataclass

import numpy as np

from problems.cone_program import ConeAnswer, ConeProgram
from problems.data.inputs import EPS, Array
from workbench.certificates.certificate import DEFAULT_TOL, OBJECTIVE_FLOOR, Certificate
from workbench.certificates.cone.geometry import ratio
from workbench.certificates.cone.residuals import cone_residuals
from workbench.certificates.cone.sizes import variable_sizes

CONE_TOL = 1e-6  # what conic solvers reach on every kind of cone
_ROUNDING = 64 * EPS  # how far rounding b can move the optimum, over |b|'|y|
_LAST_DIGITS = 256 * EPS  # of the objective: four times the margin that a dual point keeps
_STALLED = 4 * EPS  # the solver's own relative gap, once it can get no further
_OUTLYING = 100  # times the median: normal data stay under 10


@dataclass(frozen=True)
class Reading:
    """What the user's own expressions give at a point. The objective is one to minimise."""

    objective: float
    infeasibility: float  # the worst violation of a constraint, over that constraint's size
    is_inside: bool  # whether every constraint and domain holds with no violation at all
    undercut: float  # what the violations are worth in the objective, by their multipliers
    at_origin: float  # the objective with every variable at zero
    at_empty: float  # the same, but for scalars beside other variables, such as an intercept
    is_nonnegative: bool  # whether the objective is so everywhere, as a norm is


class Evidence:
    """What a solver's answer says about its own accuracy, and about the problem's scale."""

    def __init__(self, answer: ConeAnswer) -> None:
        program, x, y = answer.program, answer.x, np.abs(np.nan_to_num(answer.y))
        self.residuals, self.constant = cone_residuals(answer), program.constant
        b = np.abs(program.finite_b)
        with np.errstate(all="ignore"):
            size, _ = variable_sizes(program, x)
        self.least_size = float(size.min())
        self._natural = _reach(program, size)
        self._least = _reach(program, np.full(size.size, self.least_size))
        widest = _reach(program, np.full(size.size, b.max(initial=0)))
        self._dual_terms = min(float(b @ y), widest + abs(self.constant))
        squares, linear = float(x @ (program.P @ x) / 2), float(program.c @ x)
        self._compiled = squares + linear
        # What is left of the dual objective, and so of the objective, without b's outliers.
        share = float(ratio(_cut_back(b) @ y, b @ y)) or 1.0
        self._ordinary = squares * share**2 + abs(linear) * share if share < 1 else math.inf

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
            gap = abs(objective - _known(reading, lower)) + reading.undercut + EPS * abs(objective)
            is_close = is_zero or self._is_close(reading, gap, tol)
        else:  # the residuals are of the compiled objective, which must then be the user's
            gap = residuals.gap * abs(self._compiled)
            apart = abs(objective - self.constant - self._compiled)
            is_close = residuals.worst <= tol and self._is_close(reading, gap + apart, tol)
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
        constant = abs(self.constant)
        if 0 < abs(reading.at_origin) < math.inf:
            zero = max(OBJECTIVE_FLOOR * (self._natural + constant), _ROUNDING * self._dual_terms)
            return min(zero, OBJECTIVE_FLOOR * abs(reading.at_origin))
        return OBJECTIVE_FLOOR * max(self._dual_terms, self._least + constant)

    def _is_close(self, reading: Reading, gap: float, tol: float) -> bool:
        """Neither a constant term nor one huge response may loosen the verdict.

        The gap is judged against what the answer gains on the empty model, or against the
        objective with outlying data cut back, whichever is larger.
        """
        size, compiled = abs(reading.objective), abs(self._compiled)
        varying = max(compiled, CONE_TOL * min(size, self._natural))  # an exact fit leaves none
        gained = abs(reading.at_empty - reading.objective) - 4 * EPS * size
        changeable = math.inf if math.isnan(gained) else max(gained, self._ordinary)
        scale = min(size, varying, changeable)
        if gap <= tol * scale:
            return True
        # The objective has too few digits to show more, so the solver's own gap must.
        own_gap = self.residuals.gap * compiled
        return (
            gap <= min(tol, _LAST_DIGITS) * size
            and own_gap <= max(tol * scale, _STALLED * compiled)
            and EPS * compiled <= math.sqrt(tol) * scale
        )

    def _is_zero(self, reading: Reading, lower: float) -> bool:
        """Whether the objective and the bound are both zero, as far as the data can tell."""
        zero, lower = self.zero(reading), _known(reading, lower)
        # A bound that stands clear of rounding shows an optimum that is small, and not zero.
        return -zero <= lower <= zero / 100 and abs(reading.objective) + reading.undercut <= zero


def _reach(program: ConeProgram, size: Array) -> float:
    """The objective's terms for variables of `size`. Squares get the built-in estimators' floor."""
    squares = DEFAULT_TOL * size @ (abs(program.P) @ size)
    return float(_cut_back(np.abs(program.c)) @ size + squares)


def _cut_back(sizes: Array) -> Array:
    """Without the outliers, such as a missing-value code or the huge cost of a slack."""
    if not (sizes > 0).any():
        return sizes
    return np.minimum(sizes, _OUTLYING * np.quantile(sizes[sizes > 0], 0.5, method="lower"))


def _known(reading: Reading, lower: float) -> float:
    return max(lower, 0.0) if reading.is_nonnegative else lower
