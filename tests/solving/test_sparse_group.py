"""The sparse-group lasso, against its proximal map and against a CVXPY model written here."""

import cvxpy as cp
import numpy as np
import pytest
from regression_truth import draw, option_sets, solved
from scipy import sparse

import workbench as wb
from problems.penalties import SparseGroupPenalty

GROUPS = np.array([0, 1, 0, 2, 2, 2, 1, 0, 3, 2, 4, 4])


def model_penalty(theta, ratio, weights=1.0):
    scaled = cp.multiply(weights, theta)
    members = [np.flatnonzero(g == GROUPS) for g in set(GROUPS)]
    groups = sum(len(m) ** 0.5 * cp.norm2(cp.vec(scaled[m], order="F")) for m in members)
    return ratio * cp.sum(cp.abs(scaled)) + (1 - ratio) * groups


@pytest.mark.parametrize("ratio", [0.0, 0.3, 0.9, 0.999, 1.0])
def test_on_an_orthogonal_design_it_thresholds_entries_and_then_groups(ratio):
    z, lam = np.random.default_rng(0).normal(size=12), 0.55
    soft = np.sign(z) * np.maximum(np.abs(z) - ratio * lam, 0)
    lengths = np.sqrt(np.bincount(GROUPS, soft**2))[GROUPS]
    threshold = (1 - ratio) * lam * np.sqrt(np.bincount(GROUPS))[GROUPS]
    expected = soft * np.maximum(1 - threshold / np.maximum(lengths, 1e-300), 0)
    X, y = 12**0.5 * np.eye(12), 12**0.5 * z
    fit = wb.solve(wb.GroupLasso(X, y, lam, GROUPS, l1_ratio=ratio, intercept=False))
    np.testing.assert_allclose(fit.coef, expected, atol=1e-8)
    assert list(fit.support) == list(expected.nonzero()[0]) and fit.certificate.unique


@pytest.mark.parametrize("backend", ["native", "clarabel"])
@pytest.mark.parametrize("options", ["plain", "weighted", "bounded", "linear"])
def test_it_agrees_with_a_model_written_by_hand(options, backend):
    X, y = draw(1, 30, 12, correlation=0.5)
    given = option_sets(30, 12)[options]
    given = given | {"penalty_factors": np.linspace(0.5, 2, 12)} if "weights" in given else given
    w = given.get("weights", np.ones(30)) / given.get("weights", np.ones(30)).sum()
    scales = np.sqrt(w @ (X - w @ X) ** 2) * given["penalty_factors"] if "weights" in given else 1.0
    theta, b = cp.Variable(12), cp.Variable()
    constraints = [theta >= given["lower"], theta <= given["upper"]] if "lower" in given else []
    if "equalities" in given:
        (A, a), (G, h) = given["equalities"], given["inequalities"]
        constraints = [A @ theta == a, G @ theta <= h]
    objective = w @ cp.square(y - b - X @ theta) / 2 + 0.15 * model_penalty(theta, 0.6, scales)
    truth = solved(cp.Problem(cp.Minimize(objective), constraints))
    problem = wb.GroupLasso(X, y, 0.15, GROUPS, l1_ratio=0.6, **given)
    fit = wb.solve(problem, backend)
    assert fit.objective == pytest.approx(truth.value, rel=1e-8)
    assert list(fit.support) == list(np.flatnonzero(np.abs(theta.value) > 1e-7))
    assert wb.certify(problem, fit.coef, fit.intercept).optimal
    nudged = fit.coef + 0.02 * (np.eye(12)[1] - np.eye(12)[2])
    verdict = wb.certify(problem, nudged, fit.intercept)
    assert not verdict.optimal
    if verdict.feasible:
        assert verdict.gap >= verdict.objective - truth.value > 0


@pytest.mark.parametrize("loss", ["squares", "logistic", "multinomial", "quantile"])
def test_a_path_starts_where_the_first_group_enters_and_has_zeros_inside_groups(loss):
    X, signal = draw(2, 60, 12)
    y = {
        "logistic": signal + np.sin(np.arange(60)) * 3 > 3,
        "multinomial": np.digitize(signal + np.sin(np.arange(60)) * 3, [2, 4]),
    }.get(loss, signal)
    problem = wb.GroupLasso(sparse.csc_array(X), y, None, GROUPS, l1_ratio=0.7, loss=loss)
    path = wb.path(problem, 4 if loss == "quantile" else 12)
    assert path.support_sizes[0] == 0 and len(wb.solve(problem.at(0.99 * path.grid[0])).support)
    fit = wb.solve(problem.at(path.grid[0] / 3))
    assert fit.objective == pytest.approx(solved(fit.problem.to_cvxpy()).value, rel=1e-8)
    in_active_group = np.isin(GROUPS, GROUPS[fit.support])
    assert (fit.coef[in_active_group] == 0).any()


def test_the_dual_norm_is_the_least_lambda_at_which_thresholding_leaves_nothing():
    rng = np.random.default_rng(3)
    shares = np.array([1e-9, 0.2, 0.5, 0.9, 1 - 1e-9])[GROUPS]
    penalty = SparseGroupPenalty(rng.uniform(0.1, 5, 12), GROUPS, shares)
    q = rng.normal(size=(200, 12)) * 10.0 ** rng.integers(-8, 8, (200, 1))
    q[::3] = np.sign(q[::3]) * penalty.weights  # ties

    def excess(lam):
        beyond = np.maximum(np.abs(q) / penalty.weights - shares * lam, 0)
        return np.sqrt(beyond**2 @ (GROUPS[:, None] == GROUPS)) - (1 - shares) * lam

    found = penalty.dual_norms(q)
    assert (excess(found * (1 + 1e-14)) <= 0).all() and (excess(found * (1 - 1e-13)) > 0).all()


@pytest.mark.parametrize("ratio", [-0.1, 1.5, "half", [0.1, 0.5]])
def test_a_ratio_must_be_one_share(ratio):
    with pytest.raises(wb.InputError, match="l1_ratio"):
        wb.GroupLasso(*draw(0, 20, 12), 0.1, GROUPS, l1_ratio=ratio)
