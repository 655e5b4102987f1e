import numpy as np
import pytest
from eigenvalue_truth import gaussian
from sklearn.linear_model import Lasso

import workbench as wb


def identity(alpha):
    return wb.solve(wb.RestrictedEigenvalue.from_gram(4 * np.eye(10), [0, 1], alpha))


def test_constants_on_an_orthogonal_design():
    # kappa = phi2 = 4, k = 2, and the columns have root mean square 2.
    nu = 0.5 * 2 * np.sqrt(2 * np.log(20 / 0.1) / 100)
    shared = {"confidence": 0.9, "rows": 100, "radius": 7}
    bounds = identity(3).error_bounds(0.5, penalty=1, **shared)
    assert bounds.noise_correlation == pytest.approx(nu)
    found = bounds.prediction, bounds.l2, bounds.l1, bounds.slow_rate
    assert found == pytest.approx((2.25 * 2 / 4, 1.5 * np.sqrt(2) / 4, 2 * 2 / 4, 10.5))
    assert identity(3).error_bounds(0.5, **shared).penalty == pytest.approx(2 * nu)

    bounds = identity(1).error_bounds(0.5, **shared)
    found = bounds.prediction, bounds.l2, bounds.l1, bounds.slow_rate
    assert found == pytest.approx((2 * nu**2, nu * np.sqrt(2) / 2, 2 * nu, 14 * nu))
    assert "the radius is exactly l1(theta*)" in str(bounds)


def test_the_bounds_hold_for_another_tools_lasso():
    X, random = gaussian(60, 70), np.random.default_rng(1)
    bounds = wb.solve(wb.RestrictedEigenvalue(X, [0, 1]), tol=0.1).error_bounds(0.2)
    truth = np.r_[3, -2, np.zeros(68)]
    met = 0
    for noise in 0.2 * random.standard_normal((100, 60)):
        if np.abs(X.T @ noise / 60).max() <= bounds.noise_correlation:
            met += 1
            fit = Lasso(bounds.penalty, fit_intercept=False, tol=1e-10).fit(X, X @ truth + noise)
            D = fit.coef_ - truth
            assert np.mean((X @ D) ** 2) <= bounds.prediction < np.inf
            assert np.linalg.norm(D) <= bounds.l2
            assert np.abs(D).sum() <= bounds.l1
    assert met >= 95


def test_without_the_condition_only_the_slow_rate_is_left():
    bounds = wb.solve(wb.RestrictedEigenvalue(np.ones((5, 3)), [0])).error_bounds(1, radius=2)
    assert bounds.prediction == bounds.l2 == bounds.l1 == np.inf
    assert bounds.slow_rate == pytest.approx(3 * bounds.penalty)
    assert str(bounds).count("no proven bound") == 3


@pytest.mark.parametrize(
    ("alpha", "keywords", "message"),
    [
        (3, {"noise": -1}, "noise"),
        (3, {"rows": None}, "rows=n"),
        (3, {"confidence": 95}, "below 1"),
        (3, {"penalty": 0.01}, "a penalty of at least"),
        (3, {"estimator": "ridge"}, "'penalised' or 'constrained'"),
        (3, {"estimator": "constrained", "penalty": 9}, "no penalty"),
        (1, {"estimator": "penalised"}, "alpha=3"),
        (1, {"penalty": 9}, "alpha=3"),
        (0.5, {}, "alpha=1"),
    ],
)
def test_unmet_hypotheses_are_refused(alpha, keywords, message):
    with pytest.raises(wb.InputError, match=message):
        identity(alpha).error_bounds(**{"noise": 1, "rows": 100, **keywords})


def test_the_l2_bound_is_never_above_the_l1_bound():
    # Off the support lies a column of tiny variance, so kappa is far below phi2 = 1.
    result = wb.solve(wb.RestrictedEigenvalue.from_gram(np.diag([1, 1e-4]), [0]))
    bounds = result.error_bounds(1, rows=100, penalty=1)
    assert 1.5 / np.sqrt(result.lower) > 4
    assert bounds.l2 == bounds.l1 == pytest.approx(2)
