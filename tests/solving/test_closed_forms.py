"""The sequence model, where every answer is known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from regression_truth import BACKENDS
from scipy.optimize import brentq

import workbench as wb

D = 30
OBSERVED = np.random.default_rng(0).normal(size=D) * np.linspace(0.1, 3, D)
TOP = np.abs(OBSERVED).max()
# With these rows, RSS / 2n is ||observed - theta||^2 / 2.
X, y = np.sqrt(D) * np.eye(D), np.sqrt(D) * OBSERVED

every_backend = pytest.mark.parametrize("backend", BACKENDS)


def soft(threshold):
    return np.sign(OBSERVED) * np.maximum(np.abs(OBSERVED) - threshold, 0)


def assert_exact(fit, expected):
    assert fit.certificate.optimal
    assert_allclose(fit.coef, expected, rtol=0, atol=1e-9)
    assert_array_equal(fit.support, np.flatnonzero(expected))


@every_backend
@pytest.mark.parametrize("penalty", [0.0, 0.05, 1.0, 0.999 * TOP, 2 * TOP])
def test_the_lasso_is_soft_thresholding(backend, penalty):
    fit = wb.solve(wb.Lasso(X, y, penalty, intercept=False), backend)
    assert_exact(fit, soft(penalty))
    assert (fit.backend, fit.intercept) == (backend, 0)
    assert fit.radius == pytest.approx(np.abs(soft(penalty)).sum())
    assert_allclose(fit.raw.coef, soft(penalty), atol=2e-3)


@every_backend
@pytest.mark.parametrize("share", [0.01, 0.4, 0.99])
def test_the_constrained_lasso_is_projection_on_the_l1_ball(backend, share):
    radius = share * np.abs(OBSERVED).sum()
    threshold = brentq(lambda t: np.abs(soft(t)).sum() - radius, 0, TOP, xtol=1e-15)
    fit = wb.solve(wb.ConstrainedLasso(X, y, radius, intercept=False), backend)
    assert_exact(fit, soft(threshold))
    assert fit.penalty == pytest.approx(threshold, rel=1e-7)


@every_backend
def test_the_ball_at_its_extremes(backend):
    assert_exact(wb.solve(wb.ConstrainedLasso(X, y, 0, intercept=False), backend), np.zeros(D))
    slack = wb.solve(wb.ConstrainedLasso(X, y, D * TOP, intercept=False), backend)
    assert_exact(slack, OBSERVED)
    assert slack.penalty == 0


@every_backend
def test_factors_scale_the_threshold_and_bounds_clip(backend):
    factors = np.arange(D) % 3
    problem = wb.Lasso(X, y, 0.4, intercept=False, penalty_factors=factors, lower=-0.5, upper=1)
    assert_exact(wb.solve(problem, backend), soft(0.4 * factors).clip(-0.5, 1))


@every_backend
@pytest.mark.parametrize("l1_ratio", [0.0, 0.3, 1.0])
def test_the_elastic_net_thresholds_and_then_shrinks(backend, l1_ratio):
    fit = wb.solve(wb.ElasticNet(X, y, 0.8, l1_ratio, intercept=False), backend)
    assert_exact(fit, soft(0.8 * l1_ratio) / (1 + 0.8 * (1 - l1_ratio)))


@pytest.mark.parametrize("backend", [name for name in BACKENDS if name != "osqp"])
def test_the_group_lasso_thresholds_blocks(backend):
    groups = np.arange(D) // 3
    sizes = np.linalg.norm(OBSERVED.reshape(-1, 3), axis=1)[groups]
    fit = wb.solve(wb.GroupLasso(X, y, 0.7, groups, intercept=False), backend)
    assert_exact(fit, OBSERVED * np.maximum(1 - 0.7 * np.sqrt(3) / sizes, 0))


@pytest.mark.parametrize("backend", BACKENDS[1:])
def test_the_dantzig_selector_and_an_identity_D_are_soft_thresholding_too(backend):
    assert_exact(wb.solve(wb.DantzigSelector(X, y, 0.6, intercept=False), backend), soft(0.6))
    general = wb.GeneralizedLasso(X, y, 0.6, np.eye(D), intercept=False)
    assert_exact(wb.solve(general, backend), soft(0.6))
