"""A CVXPY problem's own objective and constraints, evaluated at its variables' values.

A solver's epigraph variables play no part: they can sit below the terms that they stand for.
"""

import math
from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.constraints import Equality, Inequality, NonNeg, NonPos, Zero

from problems.cone_program import Cones
from problems.data.inputs import Array
from problems.data.matrices import dense
from workbench.certificates.certificate import FEASIBLE
from workbench.certificates.cone.geometry import move_into, ratio
from workbench.certificates.cone.verdict import CONE_TOL, Reading

_ENTRYWISE = (Equality, Inequality, NonNeg, NonPos, Zero)
_CANCELLATION = 1e-13  # of a constraint's terms: what rounding leaves when they cancel


def read(problem: cp.Problem, least_size: float) -> Reading:
    """`least_size` stands in for the size of the variables if all of them vanish."""
    try:
        return _read(problem, least_size)
    except np.linalg.LinAlgError:  # an atom needs the inverse of a singular matrix
        return Reading(math.nan, 0.0, False, 0.0, math.nan, math.nan, False)


def _read(problem: cp.Problem, least_size: float) -> Reading:
    sign = -1.0 if isinstance(problem.objective, cp.Maximize) else 1.0
    expression, variables = problem.objective.expr, problem.variables()
    point = [variable.value for variable in variables]
    largest = max(least_size, *(_size(value).max(initial=0) for value in point))
    with np.errstate(all="ignore"):
        try:
            for variable in [v for v in variables if v.size > 1] or variables:
                variable.save_value(np.zeros(variable.shape))
            at_empty = sign * _at_origin(expression).item()
            for variable in variables:
                variable.save_value(np.zeros(variable.shape))
            at_origin = sign * _at_origin(expression).item()
            constants = [
                np.abs(_at_origin(c.expr)).max(initial=0) if isinstance(c, _ENTRYWISE) else 0.0
                for c in problem.constraints
            ]
        finally:
            for variable, value in zip(variables, point, strict=True):
                variable.save_value(value)
        infeasibility = undercut = 0.0
        for constraint, constant in zip(problem.constraints, constants, strict=True):
            violation = _violation(constraint)
            if violation is not None and violation.any():
                violation = np.nan_to_num(violation, nan=math.inf)
                allowed = _allowed(constraint, constant, largest)
                worst = np.nan_to_num(ratio(violation, allowed), nan=math.inf).max()
                infeasibility = max(infeasibility, CONE_TOL * float(worst))
                undercut += float(np.sum(_price(constraint) * violation))
        is_inside = infeasibility == 0 and _is_inside(problem)
        objective = sign * float(np.real(problem.objective.value))
    if expression.is_constant():  # the multipliers then mean nothing
        undercut = 0.0
    is_nonnegative = expression.is_nonneg() if sign > 0 else expression.is_nonpos()
    return Reading(
        objective, infeasibility, is_inside, undercut, at_origin, at_empty, is_nonnegative
    )


def _is_inside(problem: cp.Problem) -> bool:
    sides = [problem.objective.expr, *(side for c in problem.constraints for side in c.args)]
    try:
        conditions = [*problem.constraints, *(rule for side in sides for rule in side.domain)]
    except TypeError:  # CVXPY cannot list an indicator's domain, so the program's rows must judge
        return False
    return all(found is not None and not found.any() for found in map(_violation, conditions))


def _at_origin(expression: cp.Expression) -> Array:
    try:
        return dense(expression.value).real
    except (ValueError, ZeroDivisionError, AssertionError):  # as for an inverse or a perspective
        return np.array(math.nan)


def _violation(constraint: Any) -> Array | None:
    """Entry by entry, or the worst of a cone. None for the cones left to the program's rows."""
    if isinstance(constraint, _ENTRYWISE):
        return _size(constraint.residual)
    if isinstance(constraint, cp.PSD | cp.SOC):
        return _size(constraint.residual).max(initial=0)
    if isinstance(constraint, cp.ExpCone | cp.PowCone3D):  # CVXPY would call a solver for these
        points = np.stack([np.ravel(argument.value) for argument in constraint.args], axis=1)
        cones = Cones(exponential=len(points))
        if isinstance(constraint, cp.PowCone3D):
            cones = Cones(power=tuple((a, 1 - a) for a in np.ravel(constraint.alpha.value)))
        return np.abs(move_into(cones, points.ravel(), dual=False)).max()
    return None


def _price(constraint: Any) -> Array | float:
    duals = [dual.value for dual in constraint.dual_variables]
    if any(dual is None for dual in duals):
        return 0.0
    if isinstance(constraint, _ENTRYWISE):
        return _size(duals[0]).reshape(constraint.shape)
    if isinstance(constraint, cp.PSD):
        return float(np.trace(_size(duals[0]), axis1=-2, axis2=-1).sum())
    return sum(float(_size(dual).sum()) for dual in duals)


def _allowed(constraint: Any, constant: float, largest: float) -> Array:
    """The violation that passes at the default tolerance: small beside the constraint's terms.

    It must also be small beside its constant, which terms that cancel would otherwise drown.
    """
    sides = constraint.args
    loose = [dense(_terms(side, lambda v: np.full(v.shape, largest))) for side in sides]
    if not isinstance(constraint, _ENTRYWISE):
        return FEASIBLE * max(terms.max() for terms in loose)
    if not constant > 0:
        return FEASIBLE * np.asarray(sum(loose))
    exact = sum(dense(_terms(side, lambda v: _size(v.value))) for side in sides)
    return np.minimum(FEASIBLE * sum(loose), np.maximum(CONE_TOL * constant, _CANCELLATION * exact))


def _terms(expression: Any, size_of: Callable[[cp.Variable], Array]) -> Array:
    """How large `expression` would be if nothing in it cancelled."""
    if isinstance(expression, cp.Variable):
        return size_of(expression)
    if expression.is_constant():
        return abs(expression.value)  # sparse data stay sparse
    if not isinstance(expression, cp.atoms.atom.Atom):
        return _size(expression.value)
    sizes = [_terms(argument, size_of) for argument in expression.args]
    if isinstance(expression, AffAtom):
        return _size(expression.numeric(sizes))
    # A curved atom passes on its arguments' terms through its slope.
    values = [dense(argument.value) for argument in expression.args]
    nudged = [
        value + FEASIBLE * np.where(value.real < 0, -1, 1) * dense(size)
        for value, size in zip(values, sizes, strict=True)
    ]
    here = dense(expression.value)
    slope = np.abs(dense(expression.numeric(nudged)).reshape(here.shape) - here) / FEASIBLE
    return np.abs(here) + np.nan_to_num(slope, posinf=0)


def _size(value: Any) -> Array:
    return np.abs(dense(value))
