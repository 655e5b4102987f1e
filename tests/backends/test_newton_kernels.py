"""The compiled parts of Newton's method, held against plain NumPy and the KKT conditions."""

import numpy as np
import pytest
from newton_truth import LOSSES, assert_lasso_solution, counted, data, declared
from numpy.testing import assert_allclose
from scipy import sparse

import workbench as wb
from workbench.backends import lanes
from workbench.backends.compiled import InPlaceKernel
from workbench.backends.native.newton import factored, hessians, predictors, reweighted, shared
from workbench.backends.native.newton.anderson import Anderson
from workbench.backends.native.newton.objective import Objective
from workbench.backends.native.penalty import BoundedPenalty
from workbench.backends.native.sparse_gram import sparse_gram
from workbench.tuning.largest import largest_penalty
from workbench.tuning.sweep import Points


@InPlaceKernel
def exponentiate(array):
    values = lanes.by_lane(array)
    for i in range(len(values)):
        values[i] = lanes.exp(values[i])


def test_the_exponential_has_all_but_its_last_bits():
    logs = np.r_[np.linspace(-700, 700, 16_000), np.geomspace(1e-300, 1, 1600)]
    found = logs.reshape(-1, *lanes.PAIR).copy()
    exponentiate(False, found)
    assert_allclose(found.ravel(), np.exp(logs.astype(np.longdouble)), rtol=5e-16)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("size", [0.3, 30.0])
@pytest.mark.parametrize("loss", [*LOSSES, wb.Cox(ties="breslow")])
def test_a_trip_gives_the_gradient_of_the_loss_itself(loss, size, layout):
    X, y = data(getattr(loss, "name", loss), n=600, d=7, design="rare")
    if getattr(loss, "name", loss) == "cox":
        y[:, 0] = np.round(y[:, 0], 1)  # for ties
    options = {"weights": np.arange(600) % 3, "offset": np.cos(range(600))}
    form = declared(wb.Lasso, loss, layout(X), y, **options).form
    gradients = Objective(form, np.arange(form.size)[::-2]).gradients
    x = size * np.random.default_rng(0).normal(size=(11, len(gradients.predictors)))
    truth = gradients.by_numpy(x)
    gradients.by_numpy = None  # which must not stand in
    counts = options["weights"] > 0
    found = gradients.by_kernel(x, keeps_eta=True)
    assert_allclose(found.eta, truth.eta, atol=1e-12)
    assert_allclose(found.residuals[..., counts], truth.residuals[..., counts], 1e-11, 1e-12)
    assert_allclose(found.squares, truth.squares, rtol=1e-11)
    scales = np.sqrt(truth.squares)[:, None]
    assert_allclose(found.correlations / scales, truth.correlations / scales, atol=1e-12)


def test_risks_too_far_apart_are_left_to_the_loss():
    time = np.arange(1.0, 41)
    form = wb.Lasso(-time[:, None], np.c_[time, np.ones(40)], loss="cox").form
    gradients, x = Objective(form, np.arange(1)).gradients, np.array([[0, 1.0], [0, 30.0]])
    found = gradients.by_kernel(x, keeps_eta=False).residuals
    eta = -time * x[:, 1:]
    sums = np.logaddexp.accumulate(eta[:, ::-1], axis=1)[:, ::-1]
    assert_allclose(found, 1 - np.exp(eta + np.logaddexp.accumulate(-sums, axis=1)), atol=1e-11)


def test_a_loss_of_ones_own_is_not_taken_for_its_namesake():
    class Doubled(wb.Loss):
        name = "logistic"
        expression = None

        def value(self, eta):
            return 2 * self.average(np.logaddexp(0, eta) - self.y * eta)

        def residual(self, eta):
            return 2 * (self.y - 1 / (1 + np.exp(-eta)))

        def curvature(self, eta):
            return 0.5 / np.cosh(eta / 2) ** 2

    X, y = data("logistic", n=200)
    grid = np.geomspace(0.1, 0.02, 20)
    path = wb.path(wb.Lasso(X, y * 1.0, loss=Doubled(), standardize=True), 2 * grid, "native")
    assert_lasso_solution("logistic", X, y, path.coef(19), path.intercepts[19], grid[19])


@pytest.mark.parametrize("loss", ["logistic", "poisson", "multinomial", "cox"])
def test_nearly_equal_columns_stay_with_their_batch(loss, monkeypatch):
    X, y = data(loss, n=1000, d=70)
    X[:, 3:6] = X[:, :3] + 1e-3 * np.random.default_rng(1).normal(size=(1000, 3))
    finishes = counted(monkeypatch, factored.Factored, "minimise")
    alone = counted(monkeypatch, reweighted.Reweighted, "minimum")
    problem = declared(wb.Lasso, loss, X, y, standardize=True)
    path = wb.path(problem, largest_penalty(problem) * np.geomspace(1, 0.05, 60), "native")
    assert finishes and len(alone) < 5
    for k in 20, 59:
        assert_lasso_solution(loss, X, y, path.coef(k), path.intercepts[k], path.grid[k])


@pytest.mark.parametrize("loss", ["logistic", "poisson", "huber", "squares"])
def test_crossed_factors_keep_their_hessian_sparse(loss, monkeypatch):
    rng, n = np.random.default_rng(0), 6000
    levels = np.c_[rng.integers(0, 400, n), rng.integers(400, 410, n)]
    X = sparse.csr_array((np.ones(2 * n), levels.ravel(), 2 * np.arange(n + 1))).tocsc()
    eta = X @ rng.normal(size=(410, 3))
    y = {
        "logistic": eta[:, 0] + rng.logistic(size=n) > 0,
        "poisson": rng.poisson(np.exp(eta[:, 0] / 2)),
        "huber": eta[:, 0] + rng.normal(size=n) / 3,
        "squares": eta + rng.normal(size=(n, 3)),
    }[loss]
    formed = counted(monkeypatch, predictors.Predictors, "sparse_gram")
    problem = declared(wb.Lasso, loss, X, y, standardize=True)
    path = wb.path(problem, largest_penalty(problem) * np.geomspace(0.2, 0.02, 24), "native")
    assert formed
    with np.errstate(invalid="ignore"):
        assert_lasso_solution(
            loss, X.toarray(), y, path.coef(23), path.intercepts[23], path.grid[23]
        )


def test_a_sparse_gram_matrix_outgrows_its_room():
    X = sparse.random_array((60, 30), density=0.2, format="csc", rng=0)
    weights = np.arange(60.0) % 4
    gram = sparse_gram(X, X.tocsr(), weights, 0)
    assert_allclose(gram.toarray(), X.toarray().T * weights @ X.toarray(), atol=1e-14)


def test_sparse_hessians_of_classes_need_one_kernel(monkeypatch):
    kinds = set()

    def recorded(_, by_row, *rest):
        kinds.add(tuple(each.dtype for each in by_row))

    monkeypatch.setattr(hessians, "_add_pairs", recorded)
    X, y = data("multinomial", n=600, d=20, design="rare")
    form = wb.Lasso(sparse.csc_array(X), y, loss="multinomial").form
    on = Objective(form, np.arange(form.size)).predictors
    hessians.rough_hessian(on, np.zeros((3, 600)), np.zeros((3, 600)))
    assert len(kinds) == 1


def test_lambdas_share_their_hessians_and_their_steps(monkeypatch):
    formed = counted(monkeypatch, shared.BlendedHessians, "_hessian")
    steps = counted(monkeypatch, Objective, "points")
    wb.path(wb.Lasso(*data("logistic", n=2000, d=70), loss="logistic"), 96, "native")
    assert 0 < len(formed) < 96 / 3 and len(steps) < 96


@pytest.mark.parametrize("is_tiny", [False, True])
def test_mixing_ends_a_linear_iteration_in_as_many_steps_as_it_has_dimensions(is_tiny):
    penalty = BoundedPenalty.of(wb.Lasso(np.eye(3), np.ones(3)).form)
    anderson, x, solution = Anderson(penalty, np.ones(3)), np.full((2, 3), 5.0), np.r_[4.0, 6, 7]
    for _ in range(4):
        goal = solution + [0.9, -0.5, 0.3] * (x - solution)
        x = anderson.mixed(x, goal, np.array([True, False]), is_tiny)
    assert_allclose(x[0], solution, atol=1e-9)
    assert_allclose(x[1], solution + np.array([0.9, -0.5, 0.3]) ** 4 * (5 - solution))


@pytest.mark.parametrize("loss", ["logistic", "poisson", "multinomial", "cox"])
def test_a_tie_leaves_no_dust(loss):
    """The first penalty ties a column with it, and a duplicate ties two columns at every one."""
    for seed in range(3):
        X, y = data(loss, n=400, seed=seed)
        free = declared(wb.Lasso, loss, X, y, penalty_factors=np.arange(70) > 1)
        assert wb.path(free, 20, "native").support_sizes[0] == 2
        X[:, 10], X[:, 11] = X[:, 0], -X[:, 1]
        path = wb.path(declared(wb.Lasso, loss, X, y), 20, "native")
        sizes = np.abs([path.coef(k) for k in range(20)])
        assert sizes[sizes > 0].min() > 1e-9


def test_a_singular_hessian_in_single_precision_throws_no_coefficient_far():
    rng = np.random.default_rng(0)
    A = rng.normal(size=(20, 11))
    A = np.c_[A, -A.sum(axis=1)]  # so that a constant changes nothing, as for classes' intercepts
    hessian = (A.T @ A - 1e-7 * np.ones((12, 12))).astype(np.float32).astype(float)
    assert np.linalg.eigvalsh(hessian)[0] < 0
    terms = np.zeros(12), np.zeros(12), np.full(12, -np.inf), np.full(12, np.inf)
    x, correlations = np.zeros((1, 12)), rng.normal(size=(1, 20)) @ A
    factored.Factored(hessian, terms, False).minimise(np.ones(1), x, correlations, 1.0)
    assert_allclose(x @ A.T @ A, correlations, atol=1e-3)
    assert np.abs(x).max() < 10


@pytest.mark.parametrize("loss", ["logistic", "squares"])
def test_sweeps_alone_solve_groups_within_bounds(loss, monkeypatch):
    options = {"groups": np.arange(70) // 5, "lower": -0.1, "upper": 0.05}
    problem = declared(wb.GroupLasso, loss, *data(loss, n=200), **options)
    grid = largest_penalty(problem) * np.geomspace(0.5, 0.05, 8)
    truth = problem.at(grid[-1]).to_cvxpy().solve("CLARABEL")
    monkeypatch.delattr(reweighted.Reweighted, "minimum")
    monkeypatch.delattr(Points, "solve")
    path = wb.path(problem, grid, "native")
    assert (path.coef(7) == 0.05).any()
    assert path.certificates[7].objective == pytest.approx(truth, rel=1e-6)
