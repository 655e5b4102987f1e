"""Random expression trees, models and look-alikes, against Clarabel on the problem as written."""

import cvxpy as cp
import numpy as np
import pytest
from random_problems import Writer

import workbench.cvxpy  # noqa: F401
from workbench.recognition.recognise import recognise


def dual_bound(problem, sign):
    """The least value of the Lagrangian, which is the optimum only if the duals are right."""
    lagrangian = sign * problem.objective.expr
    for constraint in problem.constraints:
        dual, side = constraint.dual_value, constraint.expr
        assert np.shape(dual) == constraint.shape
        assert isinstance(constraint, cp.constraints.Equality) or np.min(dual) >= 0
        lagrangian += cp.sum(cp.multiply(dual, -side if type(constraint) is cp.NonNeg else side))
    box = [cp.abs(variable) <= 100 for variable in problem.variables()]
    return sign * cp.Problem(cp.Minimize(lagrangian), box).solve(cp.CLARABEL, ignore_dpp=True)


def check(seed):
    writer = Writer(seed)
    problem = writer.problem()
    recognised = recognise(problem) is not None
    assert recognised or not writer.plain
    expected = problem.solve(cp.CLARABEL, ignore_dpp=True)
    value = problem.solve(method="workbench")
    assert value == pytest.approx(expected, rel=2e-6, abs=2e-6)
    if np.isfinite(expected):
        assert problem.status == "optimal"
        assert problem.solver_stats.extra_stats.is_bound
        assert recognised or problem.solver_stats.solver_name != "native"
        certificate = problem.solver_stats.extra_stats
        assert certificate.gap <= (1e-7 if writer.plain else 1e-5) * (abs(value) + 4)
        assert problem.objective.value == pytest.approx(value, rel=1e-10, abs=1e-10)
        assert all(np.max(c.violation()) < 1e-7 for c in problem.constraints)
        if recognised and problem.constraints:
            sign = 1 if isinstance(problem.objective, cp.Minimize) else -1
            assert dual_bound(problem, sign) == pytest.approx(value, rel=2e-6, abs=2e-6)
    return problem.solver_stats.solver_name == "native"


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate", "ignore:The problem includes")
@pytest.mark.parametrize("first", range(0, 200, 40))
def test_random_problems_agree_with_clarabel(first):
    is_native = [check(seed) for seed in range(first, first + 40)]
    assert len(is_native) / 2 < sum(is_native) < len(is_native)
