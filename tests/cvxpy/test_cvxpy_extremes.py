"""Outliers, huge constants and awkward atoms give the right answer on either route, or none."""

from contextlib import suppress

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import workbench as wb
import workbench.cvxpy

pytestmark = pytest.mark.usefixtures("either_route")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 5))
Y = 3 * X[:, 0] - 2 * X[:, 1] + RNG.normal(size=60)
LOSSES = {"absolute": cp.norm1, "huber": lambda r: cp.sum(cp.huber(r)), "squares": cp.sum_squares}


def solved(objective, *constraints):
    problem = cp.Problem(cp.Minimize(objective), constraints)
    problem.solve(method="workbench")
    assert problem.status == "optimal"
    return problem.value


def with_outlier(loss, response, theta, weight=10):
    """The outlier's row is at the columns' means, so its size does not move the coefficients."""
    residual = np.r_[Y, response] - np.r_[X, X.mean(0)[None]] @ theta - cp.Variable()
    return LOSSES[loss](residual) + weight * (cp.tv(theta) + cp.norm1(theta))


def coefficients(loss):
    theta = cp.Variable(5)
    cp.Problem(cp.Minimize(with_outlier(loss, 50, theta))).solve(cp.CLARABEL)
    return theta.value


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("response", [9_999_999, 999_999_999, 1e12])
def test_one_huge_response_does_not_loosen_the_verdict(loss, response):
    theta = cp.Variable(5)
    with suppress(*[wb.NotCertified] * (response > 1e7)):
        solved(with_outlier(loss, response, theta))
        assert_allclose(theta.value, coefficients(loss), atol=1e-3)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_empty_model_passes_beside_a_huge_response(loss):
    theta = cp.Variable(5)
    solved(with_outlier(loss, 9_999_999, theta, weight=1000))
    assert_allclose(theta.value, 0, atol=1e-4)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("constant", [5, 1e9])
def test_an_exact_fit_passes_beside_a_constant(loss, constant):
    theta = cp.Variable(5)
    solved(LOSSES[loss](X @ theta - X.sum(1)) + cp.tv(theta) + constant)
    assert_allclose(theta.value, 1, atol=1e-6)


@pytest.mark.parametrize("cost", [1e9, 1e12, 1e15])
def test_a_costly_slack_does_not_make_the_optimum_count_as_zero(cost):
    x, slack = cp.Variable(3, nonneg=True), cp.Variable(nonneg=True)
    with suppress(*[wb.NotCertified] * (cost > 1e12)):
        value = solved(cost * slack - np.array([0.1, 0.2, 0.3]) @ x, cp.sum(x) <= 1 + slack)
        assert value == pytest.approx(-0.3)


@pytest.mark.parametrize("unit", [1e-10, 1e8, 1e10])
def test_a_bound_on_a_sum_of_squares_holds_in_any_units(unit):
    theta = cp.Variable(5)
    plain = cp.Problem(cp.Minimize(cp.norm1(theta)), [cp.norm(Y - X @ theta) <= 10])
    value = solved(cp.norm1(theta), cp.sum_squares(unit * Y - X @ theta) <= (10 * unit) ** 2)
    assert value / unit == pytest.approx(plain.solve(cp.CLARABEL))


def test_a_heavy_trend_filter_meets_its_optimality_conditions():
    y = 7 + np.cumsum(np.random.default_rng(0).normal(size=500)) * 0.012
    x = cp.Variable(500)
    solved(cp.sum_squares(y - x) / 2 + 1e4 * cp.norm1(cp.diff(x, 4)))
    multipliers = (y - x.value).cumsum().cumsum().cumsum().cumsum()
    assert np.abs(multipliers[:-4]).max() == pytest.approx(1e4, rel=1e-2)


def test_an_indicator_is_a_constraint():
    x = cp.Variable(60)
    value = solved(cp.norm1(x - Y) + cp.transforms.indicator([x >= 0]))
    assert value == pytest.approx(-Y[Y < 0].sum())


def test_an_atom_that_has_no_value_at_the_origin():
    x, s = cp.Variable(), cp.Variable(nonneg=True)
    value = solved(cp.perspective(cp.square(x), s) + s, x == 3)
    assert value == pytest.approx(6)


@pytest.mark.parametrize("seed", range(3))
def test_an_inverse_at_a_singular_optimum(seed):
    c, W = np.random.default_rng(seed).normal(size=45)[40:], cp.Variable((5, 5), PSD=True)
    assert solved(cp.matrix_frac(c, W) + cp.trace(W)) == pytest.approx(2 * np.linalg.norm(c))
