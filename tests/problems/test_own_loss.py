"""A loss that is added from outside the package, as the manual shows, gets all that ours do."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import GammaRegressor
from sklearn.metrics import mean_gamma_deviance

import workbench as wb
from problems.losses import LOSSES

PAGE = (Path(__file__).parents[2] / "docs/architecture.md").read_text(encoding="utf-8")
rng = np.random.default_rng(1)
X = rng.normal(size=(60, 6))
y = rng.gamma(4, np.exp(1 + X[:, 0] - X[:, 1] / 2) / 4)


@pytest.fixture(scope="module")
def gamma():
    namespace = {"__name__": "manual"}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], namespace)
    return namespace["Gamma"]


@pytest.mark.parametrize("backend", ["native", "clarabel"])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_with_a_ridge_it_is_scikit_learns_gamma_regression(gamma, backend, layout):
    weights = 1.0 + np.arange(60) % 3
    theirs = GammaRegressor(alpha=0.1, solver="newton-cholesky", tol=1e-12).fit(X, y, weights)
    fit = wb.solve(wb.ElasticNet(layout(X), y, 0.1, 0, loss=gamma(), weights=weights), backend)
    assert_allclose(fit.coef, theirs.coef_, atol=1e-7)
    assert_allclose(fit.predict(X), theirs.predict(X), rtol=1e-6)


def test_its_lasso_meets_the_kkt_conditions_and_a_perturbed_one_is_refused(gamma):
    problem = wb.Lasso(X, y, 0.15, loss=gamma())
    fit = wb.solve(problem)
    correlations = X.T @ (y / fit.predict(X) - 1) / 60
    assert 0 < len(fit.support) < 6 and np.abs(correlations).max() < 0.15 + 1e-8
    assert_allclose(correlations[fit.support], 0.15 * np.sign(fit.coef[fit.support]), atol=1e-8)
    worse = wb.certify(problem, 1.01 * fit.coef)
    assert not worse.optimal and worse.gap >= worse.objective - fit.objective > 0
    assert wb.check_mapping(problem).holds


def test_cross_validation_scores_by_its_deviance(gamma):
    folds = np.arange(60) % 2
    found = wb.cross_validate(wb.GroupLasso(X, y, None, np.arange(6) // 2, loss=gamma()), 5, folds)
    k, deviances = found.best_index, []
    for test in (folds == 0, folds == 1):
        part = wb.GroupLasso(X[~test], y[~test], found.grid[k], np.arange(6) // 2, loss=gamma())
        deviances.append(mean_gamma_deviance(y[test], wb.solve(part).predict(X[test])))
    assert found.mean[k] == pytest.approx(np.mean(deviances), rel=1e-6)


@pytest.mark.parametrize("loss", ["gamma", object(), len, 2])
def test_a_loss_that_is_not_known_is_refused(loss):
    with pytest.raises(wb.InputError, match="loss must be"):
        wb.Lasso(X, y, 0.1, loss=loss)


@pytest.mark.parametrize("name", ["squares", "huber", "quantile", "poisson", "logistic"])
def test_a_subclass_of_one_of_ours_is_not_taken_for_it(name):
    with pytest.raises(wb.InputError, match="tangent" if name == "logistic" else "from Loss"):

        class Doubled(LOSSES[name]):
            def value(self, eta):
                return 2 * super().value(eta)

        wb.Lasso(X, y > 2, 0.1, loss=Doubled())


def test_a_response_outside_its_domain_is_refused(gamma):
    with pytest.raises(wb.InputError, match="gamma loss is not finite"):
        wb.Lasso(X, y - 1, 0.1, loss=gamma())


@pytest.mark.parametrize(
    "method, slip, message",
    [
        ("value", lambda right, loss, eta: right(loss, eta) - 1, "negative value"),
        ("value", lambda right, loss, eta: right(loss, eta) - 0.9 * loss.least, "negative value"),
        ("value", lambda right, loss, eta: 2 * right(loss, eta), "below its tangent"),
        ("residual", lambda right, loss, eta: 2 * right(loss, eta), "below its tangent"),
        ("residual", lambda right, loss, eta: -right(loss, eta), "below its tangent"),
    ],
)
def test_a_slip_that_would_make_its_gap_false_is_refused(gamma, method, slip, message):
    members = {
        method: lambda loss, eta: slip(getattr(gamma, method), loss, eta),
        "least": np.log(y.mean()) - np.log(y).mean(),  # that the empty model reaches
    }
    with pytest.raises(wb.InputError, match=message):
        wb.certify(wb.Lasso(X, y, 0.01, loss=type("Slip", (gamma,), members)()), np.eye(6)[0])
