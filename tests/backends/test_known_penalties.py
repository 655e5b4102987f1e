"""`native` takes only the penalties whose proximal maps its kernels have."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import workbench as wb
from problems.penalties import GroupPenalty, L1Penalty

rng = np.random.default_rng(0)
X, y, GROUPS = rng.normal(size=(30, 6)), rng.normal(size=30), np.array([7, 2, 7, 4, 2, 7])


class OwnPenalty(L1Penalty):
    pass


@pytest.mark.parametrize(
    "penalty", [OwnPenalty(np.ones(6)), GroupPenalty(np.ones(6), GROUPS, ridge=np.ones(6))]
)
def test_a_penalty_that_the_kernels_do_not_know_is_refused(penalty):
    class Own(wb.Lasso):
        def regulariser(self):
            return replace(penalty)

    with pytest.raises(wb.Unsupported, match=type(penalty).__name__):
        wb.solve(Own(X, y, 0.1), "native")


def test_the_group_hessian_is_the_derivative_of_the_gradient():
    penalty, x = GroupPenalty(rng.uniform(0.5, 2, 6), GROUPS), rng.normal(size=6)
    steps = 1e-6 * np.eye(6)
    differences = (penalty.gradient(x + steps) - penalty.gradient(x - steps)) / 2e-6
    assert_allclose(penalty.norm_hessian(x).toarray(), differences, atol=1e-7)
