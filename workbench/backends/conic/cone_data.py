"""CVXPY's compiled program and a solver's answer, copied out into one solver-neutral layout."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from problems.cone_program import ConeAnswer, ConeProgram, Cones
from problems.data.inputs import Array
from workbench.backends.conic.job import Outcome


def cone_program(compiled: Any, solver: Any) -> ConeProgram:
    """`compiled` at its parameters' present values."""
    if compiled.has_quad_obj:
        P, c, constant, A, b = compiled.apply_parameters(quad_obj=True)
    else:
        c, constant, A, b = compiled.apply_parameters()
        P = sparse.csc_array((c.size, c.size))
    cones = _cones(compiled.cone_dims, solver)
    A, b = -sparse.csc_array(A), np.array(b, dtype=float, ndmin=1)
    if not compiled.formatted:  # QP solvers take equalities with the opposite sign
        A.data[A.indices < cones.zero] *= -1
        b[: cones.zero] *= -1
    if cones.exponential:
        end = b.size - sum(len(exponents) + 1 for exponents in cones.power)
        rows = np.arange(b.size)
        triples = rows[end - 3 * cones.exponential : end].reshape(-1, 3)
        triples[:] = triples[:, solver.EXP_CONE_ORDER]
        A, b = A[rows], b[rows]
    c = np.array(c, dtype=float, ndmin=1)
    return ConeProgram(sparse.csc_array(P), c, A, b, cones, np.asarray(constant).item())


def _cones(dims: Any, solver: Any) -> Cones:
    triangle = solver.PSD_TRIANGLE_KIND
    return Cones(
        zero=dims.zero,
        nonnegative=dims.nonneg,
        second_order=tuple(dims.soc),
        semidefinite=tuple(dims.psd),
        exponential=dims.exp,
        power=(*((a, 1 - a) for a in dims.p3d), *map(tuple, dims.pnd)),
        stored="full" if triangle is None else triangle.name.lower(),
    )


def cone_answer(program: ConeProgram, compiled: Any, outcome: Outcome) -> ConeAnswer:
    duals = outcome.solution.dual_vars or {}
    x = next(iter(outcome.solution.primal_vars.values()), outcome.ray)
    y = [_flat(duals.get(row.id), row.size) for row in compiled.constraints]
    return ConeAnswer(program, _flat(x, program.c.size), np.concatenate([np.empty(0), *y]))


def as_solution(answer: ConeAnswer, compiled: Any, status: str) -> Any:
    """The way back: `answer` as CVXPY's solution of `compiled`."""
    from cvxpy.reductions.solution import Solution

    ends = np.cumsum([row.size for row in compiled.constraints], dtype=int)
    duals = {
        row.id: dual.item() if dual.size == 1 else dual
        for row, dual in zip(compiled.constraints, np.split(answer.y, ends), strict=False)
    }
    return Solution(status, math.nan, {compiled.x.id: answer.x}, duals, {})


def _flat(values: Any, size: int) -> Array:
    if values is None or np.size(values) != size:
        return np.full(size, np.nan)
    return np.array(values, dtype=float).ravel(order="F")
