"""The proximal Newton method, judged by the KKT conditions."""

import tracemalloc

import numpy as np
import pytest
from newton_truth import LOSSES, assert_lasso_solution, correlations, counted, data, declared
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize

import workbench as wb
from problems.losses import Loss
from workbench.backends.candidate import Deadline
from workbench.backends.native import coupled, solver
from workbench.backends.native.newton import (
    choice,
    hessians,
    predictors,
    reweighted,
    steps,
    subproblem,
    swept,
)
from workbench.backends.native.newton import coupled as coupled_newton
from workbench.backends.native.newton.objective import Objective
from workbench.backends.native.newton.sweeps import minimise_models
from workbench.certificates.checker import Checker
from workbench.coefs import Coefs
from workbench.tuning.largest import largest_penalty


@pytest.fixture
def first_attempt(monkeypatch):
    """Fails the test if `native` is started with care, as it is once an answer was refused."""
    start = solver.Native.__init__

    def only_once(self, *arguments, careful=False, **options):
        assert not careful
        start(self, *arguments, **options)

    monkeypatch.setattr(solver.Native, "__init__", only_once)


@pytest.fixture
def evaluations(monkeypatch):
    calls, points = [], Objective.points
    monkeypatch.setattr(Objective, "points", lambda *given: calls.append(1) or points(*given))
    return calls


@pytest.mark.parametrize("design", ["plain", "scaled", "duplicated", "rare", "separable"])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_path_meets_the_kkt_conditions(loss, design, first_attempt):
    X, y = data(loss, design=design)
    given = sparse.csc_array(X) if design == "rare" else X
    path = wb.path(declared(wb.Lasso, loss, given, y, standardize=True), 12, "native")
    assert path.support_sizes[0] == 0
    for k, lam in enumerate(path.grid):
        assert_lasso_solution(loss, X, y, path.coef(k), path.intercepts[k], lam)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("loss", LOSSES)
def test_groups_meet_the_kkt_conditions(loss, layout, first_attempt):
    X, y = data(loss, n=50, d=72)
    groups = np.arange(72) % 24
    path = wb.path(declared(wb.GroupLasso, loss, layout(X), y, groups=groups), 10, "native")
    for k in range(1, 10):
        coef, threshold = path.coef(k), path.grid[k] * 3**0.5
        q = correlations(loss, X, y, coef, path.intercepts[k]) / threshold
        for members in groups == np.arange(24)[:, None]:
            if length := np.linalg.norm(coef[members]):
                assert_allclose(q[members], coef[members] / length, atol=1e-7)
            assert np.linalg.norm(q[members]) <= 1 + 1e-7


OPTIONS = {
    "weights and offsets": (wb.Lasso, {"weights": np.arange(60) % 3, "offset": np.cos(range(60))}),
    "free columns": (wb.Lasso, {"penalty_factors": [0, 0, 2, 1, 1, 1, 1, 0.5]}),
    "bounds": (wb.Lasso, {"lower": [0.1, *[-0.05] * 7], "upper": 0.2}),
    "no intercept": (wb.ElasticNet, {"l1_ratio": 0.3, "intercept": False}),
    "bounded groups": (wb.GroupLasso, {"groups": np.arange(8) // 2, "lower": 0}),
    "equality": (wb.Lasso, {"equalities": (np.ones((1, 8)), [0.3])}),
    "inequality": (wb.ElasticNet, {"inequalities": (np.eye(8)[:3] - np.eye(8)[1:4], np.zeros(3))}),
}


@pytest.mark.parametrize("name", OPTIONS)
@pytest.mark.parametrize("loss", LOSSES)
def test_options_reach_the_optimum_that_clarabel_finds(loss, name, first_attempt):
    kind, options = OPTIONS[name]
    problem = declared(kind, loss, *data(loss, n=60, d=8), 0.02, **options)
    fit, program = wb.solve(problem, "native"), problem.to_cvxpy()
    assert fit.certificate.objective == pytest.approx(program.solve("CLARABEL"), rel=1e-6)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_radius_gives_the_fit_of_its_penalty(loss, first_attempt):
    X, y = data(loss, d=20)
    fit = wb.solve(declared(wb.Lasso, loss, X, y, 0.02), "native")
    twin = wb.solve(declared(wb.ConstrainedLasso, loss, X, y, np.abs(fit.coef).sum()), "native")
    assert_allclose(twin.coef, fit.coef, atol=1e-6)
    assert twin.certificate.penalty == pytest.approx(0.02, rel=1e-6)


@pytest.mark.parametrize("loss", LOSSES)
def test_no_penalty_leaves_no_gradient(loss, first_attempt):
    X, y = data(loss, n=200, d=6)
    fit = wb.solve(declared(wb.Lasso, loss, X, y, 0.0), "native")
    assert np.abs(correlations(loss, X, y, fit.coef, fit.intercept)).max() < 1e-12


@pytest.mark.parametrize("loss", ["logistic", "poisson", "multinomial", "huber"])
def test_a_conic_answer_gets_exact_zeros_and_ties(loss):
    X, y = data(loss, n=60, d=10)
    lasso = declared(wb.Lasso, loss, X, y, 0.05)
    assert_array_equal(wb.solve(lasso, "clarabel").coef != 0, wb.solve(lasso, "native").coef != 0)
    if loss != "multinomial":
        D = np.diff(np.eye(10), axis=0)
        fit = wb.solve(declared(wb.GeneralizedLasso, loss, X, y, 0.05, D=D), "clarabel")
        jumps = np.abs(D @ fit.coef)
        assert 0 < np.count_nonzero(jumps) == np.count_nonzero(jumps > 1e-5) < 9


class LogCosh(Loss):
    def expression(self, eta):
        raise NotImplementedError

    def value(self, eta):
        return self.average(np.logaddexp(self.y - eta, eta - self.y) - np.log(2))

    def residual(self, eta):
        return np.tanh(self.y - eta)

    def curvature(self, eta):
        return 1 - np.tanh(self.y - eta) ** 2


def test_a_loss_of_ones_own_whose_curvature_vanishes(first_attempt):
    X, y = data("huber", d=5)
    y = 30 * y
    fit = wb.solve(wb.Lasso(X, y, 0.01, loss=LogCosh(), lower=0, intercept=False), "native")
    truth = minimize(
        lambda b: np.logaddexp(y - X @ b, X @ b - y).mean() + 0.01 * b.sum(),
        np.ones(5),
        jac=lambda b: 0.01 - np.tanh(y - X @ b) @ X / len(y),
        bounds=[(0, None)] * 5,
        options={"ftol": 0, "gtol": 1e-11},
    )
    assert_allclose(fit.coef, truth.x, atol=1e-5)


def test_a_step_that_would_overflow_is_shortened(first_attempt):
    """With no intercept, the first step aims at eta = y - 1."""
    rng = np.random.default_rng(0)
    X = np.c_[np.ones(40), rng.normal(size=40)]
    y = rng.poisson(np.exp(X @ [20, 1]))
    fit = wb.solve(wb.Lasso(X, y, 1.0, loss="poisson", intercept=False), "native")
    assert_allclose(fit.coef, [20, 1], atol=1e-4)


def test_a_threshold_far_below_the_noise(first_attempt):
    X, y = data("huber", n=120, d=20)
    assert wb.path(wb.Lasso(X, y, loss=wb.Huber(1e-3)), 6, "native").support_sizes[-1] > 15


@pytest.mark.parametrize("loss", ["logistic", "multinomial", "cox"])
def test_with_no_minimiser_it_stops_soon(loss, evaluations):
    problem = declared(wb.Lasso, loss, *data(loss, n=20, d=30))
    found = solver.Native(problem, 1e-8, Deadline(None)).propose(np.zeros(1))
    assert np.isfinite(found.coefs).all()
    assert len(evaluations) < 3 * steps.MOST_STEPS


@pytest.mark.parametrize("loss", LOSSES)
def test_every_model_of_the_loss_gives_the_same_fit(loss, monkeypatch, first_attempt):
    X, y = data(loss)
    problem = declared(wb.ElasticNet, loss, X, y)
    problem = problem.at(largest_penalty(problem) / 10)
    usual = wb.solve(problem, "native").coef
    for module, name in (choice, "MOST_FOR_HESSIAN"), (swept, "MOST_SWEEPS"):
        monkeypatch.setattr(module, name, 0)
        assert_allclose(wb.solve(problem, "native").coef, usual, atol=1e-7)


@pytest.mark.parametrize("most", [0, reweighted.MOST_FOR_HESSIAN])
@pytest.mark.parametrize("loss", LOSSES)
def test_the_second_attempt_from_a_rough_start(loss, most, monkeypatch):
    monkeypatch.setattr(reweighted, "MOST_FOR_HESSIAN", most)
    problem = declared(wb.ElasticNet, loss, *data(loss, d=6), 0.05)
    theta = wb.solve(problem, "native").theta
    careful = solver.Native(problem, 1e-8, Deadline(None), start=theta + 0.1, careful=True)
    assert_allclose(careful.propose(np.array([0.05])).scattered(len(theta))[0], theta, atol=1e-7)


@pytest.mark.parametrize("unit", [1e-40, 1e40])
@pytest.mark.parametrize("loss", LOSSES)
def test_columns_beyond_single_precision(loss, unit, first_attempt):
    X, y = data(loss, d=10)
    usual, fit = (wb.solve(declared(wb.Lasso, loss, X * u, y, 0.02 * u)) for u in (1, unit))
    assert fit.backend == "native"
    assert_allclose(fit.coef * unit, usual.coef, atol=1e-6)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_grid_from_the_empty_model_to_no_penalty(loss, intercept, layout, first_attempt):
    X, y = data(loss, n=200, d=4)
    problem = declared(wb.Lasso, loss, layout(X), y, intercept=intercept)
    assert list(wb.path(problem, [1e4, 1e3, 1e-4, 0], "native").support_sizes) == [0, 0, 4, 4]
    nothing = declared(wb.Lasso, loss, layout(0 * X), y, 0.1, intercept=intercept)
    assert not wb.solve(nothing, "native").coef.any()


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
def test_a_path_takes_few_steps_and_needs_no_factor(loss, evaluations, monkeypatch):
    monkeypatch.delattr(reweighted.Reweighted, "minimum")
    wb.path(wb.Lasso(*data(loss, n=100, d=400), loss=loss), 100, "native")
    assert len(evaluations) < 100


@pytest.mark.parametrize("kind", [wb.Lasso, wb.GroupLasso])
@pytest.mark.parametrize("most", [0, 100])
@pytest.mark.parametrize(("loss", "lams"), [("multinomial", 1), ("squares", 3)])
def test_the_kernel_means_the_same_as_plain_python(kind, loss, lams, most, monkeypatch):
    monkeypatch.setattr(choice, "MOST_FOR_HESSIAN", most)
    problem = declared(kind, loss, *data(loss, n=12, d=3))
    grid = largest_penalty(problem) * 0.8 ** np.arange(2, 2 + lams)
    fits = []
    for kernel in minimise_models._compiled, np.errstate(all="ignore")(minimise_models._function):
        monkeypatch.setattr(minimise_models, "_compiled", kernel)
        monkeypatch.setattr(minimise_models, "runs_compiled", lambda _: True)
        monkeypatch.setattr(reweighted.Reweighted, "minimum", None)
        fits.append(wb.path(problem, grid, "native").coef(lams - 1))
    assert_allclose(*fits, atol=1e-7)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_x_is_neither_replicated_nor_made_dense(is_sparse):
    rng = np.random.default_rng(0)
    if is_sparse:
        X = sparse.random_array((4000, 3000), density=0.003, format="csc", rng=rng)
    else:
        X = rng.normal(size=(4000, 400))
    y = X @ rng.normal(size=(X.shape[1], 8)) + rng.normal(size=(4000, 8))
    problem = wb.GroupLasso(X, y)
    problem = problem.at(largest_penalty(problem) / 20)
    wb.solve(problem)  # so that loading the kernels is not counted
    tracemalloc.start()
    fit = wb.solve(problem, "native")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(fit.support) > X.shape[1] / 2
    assert peak < (0.25 if is_sparse else 3) * 8 * np.prod(X.shape)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_sparse_fit_needs_less_than_one_more_copy_of_x(loss):
    X, y = data(loss, n=600, d=1500)
    problem = declared(wb.GroupLasso, loss, X, y, groups=np.arange(1500))
    grid = largest_penalty(problem) * np.geomspace(1, 0.2, 10)
    wb.path(problem, grid)  # so that loading the kernels is not counted
    tracemalloc.start()
    path = wb.path(problem, grid, "native")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert path.support_sizes[-1] > 0
    assert peak < X.nbytes


@pytest.mark.parametrize("options", [{}, {"equalities": (np.ones(40), 0.0)}])
def test_a_radius_inside_a_jump_of_the_solution(options, first_attempt):
    X, y = data("huber", n=25, d=40)
    problem = wb.ConstrainedLasso(X, y, loss=wb.Huber(1e-3), **options)
    for radius in 2.0, 5.0:
        fit, program = wb.solve(problem.at(radius), "native"), problem.at(radius).to_cvxpy()
        assert np.abs(fit.coef).sum() == pytest.approx(radius, rel=1e-9)
        truth = program.solve("CLARABEL", tol_gap_abs=1e-12, tol_feas=1e-12)
        assert fit.certificate.objective == pytest.approx(truth, rel=1e-6)


def test_a_tiny_threshold_takes_tens_of_steps(monkeypatch, first_attempt):
    calls = counted(monkeypatch, reweighted.Reweighted, "minimum")
    X, y = data("huber", n=400, d=60)
    fit = wb.solve(wb.Lasso(X, y, 1e-10, loss=wb.Huber(1e-7)), "native")
    median = wb.solve(wb.Lasso(X, y, 1e-3 / 2, loss=wb.Quantile(0.5)), "clarabel")
    assert_allclose(fit.coef, median.coef, atol=1e-4)
    assert len(calls) < 200


def test_a_group_that_an_equality_holds_at_zero(monkeypatch, first_attempt):
    """Near the top one group enters alone, and on that face the multipliers mean nothing."""
    calls = counted(monkeypatch, coupled.CoupledSolver, "_relaxed")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 20))
    y = X[:, :3] @ rng.normal(size=(3, 3)) + rng.normal(size=(80, 3))
    problem = wb.GroupLasso(X, y, groups=np.arange(20) // 2, equalities=(np.ones(20), 0.0))
    assert wb.path(problem, 4, "native").support_sizes[-1] == 20
    assert len(calls) < 200


def test_auto_moves_on_when_the_multipliers_run_out_of_rounds(monkeypatch):
    problem = declared(wb.Lasso, "logistic", *data("logistic", d=8), 0.02, **OPTIONS["equality"][1])
    usual = wb.solve(problem)
    monkeypatch.setattr(coupled_newton, "MOST_ROUNDS", 0)
    fit = wb.solve(problem)
    assert (usual.backend, fit.backend) == ("native", "clarabel")
    assert_allclose(fit.coef, usual.coef, atol=1e-4)


def test_many_responses_in_play_take_one_penalty_at_a_time(monkeypatch, first_attempt):
    widths, points = [], Objective.points

    def recorded(self, lams, x, *rest):
        widths.extend([len(x)] * (x.shape[1] > reweighted.MOST_FOR_HESSIAN))
        return points(self, lams, x, *rest)

    monkeypatch.setattr(Objective, "points", recorded)
    monkeypatch.setattr(subproblem, "model_for", lambda _: (swept.OwnCurvatures, 8))
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 300))
    y = X[:, :80] @ rng.normal(size=(80, 40)) + rng.normal(size=(800, 40))
    problem = wb.GroupLasso(X, y)
    path = wb.path(problem, largest_penalty(problem) * np.geomspace(1, 0.1, 12), "native")
    assert path.support_sizes[-1] == 80
    assert set(widths) == {1}


def test_a_jump_that_changes_no_sign(first_attempt):
    rng = np.random.default_rng(0)
    X = np.round(rng.normal(size=(120, 10)))
    y = X[:, :3] @ [2, -1, 0.5] + rng.standard_t(2, 120)
    radii = np.linspace(0.5, 3, 6)
    path = wb.path(wb.ConstrainedLasso(X, y, loss=wb.Huber(2e-3)), radii, "native")
    assert_allclose([np.abs(path.coef(k)).sum() for k in range(6)], radii, rtol=1e-9)


@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.parametrize("huge", [1e9, -1e9])
def test_one_huge_entry_among_classes(huge, seed):
    X, y = data("multinomial", n=200, d=8, seed=seed)
    X[5, 0] = huge
    fit = wb.solve(wb.Lasso(X, y, 0.02, loss="multinomial"), "native")
    assert wb.certify(fit.problem, fit.coef).optimal  # with no hint of the intercepts
    q = correlations("multinomial", X, y, fit.coef, fit.intercept)[1:] / 0.02
    assert_allclose(q[fit.coef[1:] != 0], np.sign(fit.coef[1:][fit.coef[1:] != 0]), atol=1e-6)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("loss", ["logistic", "multinomial", "cox"])
def test_the_rough_hessian_is_the_exact_one_to_single_precision(loss, layout, monkeypatch):
    monkeypatch.setattr(predictors.costs, "INDEXED", 0)  # sparse columns stay sparse
    X, y = data(loss, d=6)
    form = declared(wb.Lasso, loss, layout(X), y, weights=np.arange(90) % 3).form
    on = Objective(form, np.arange(form.size)[::-2]).predictors
    eta = on.eta(np.cos(np.arange(len(on)))[None])[0]
    exact = hessians.exact_hessian(on, eta, 0 * eta)
    assert_allclose(hessians.rough_hessian(on, eta, 0 * eta), exact, atol=1e-5 * exact.max())


@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("intercept", [True, False])
def test_tall_responses_are_solved_without_the_rows(layout, intercept, evaluations):
    X, y = data("squares", n=300, d=12, design="duplicated")
    X, y, weights = X + 3, y + 5, np.arange(300) % 3
    problem = wb.Lasso(layout(X), y, weights=weights, intercept=intercept, offset=X[:, 5])
    path = wb.path(problem, largest_penalty(problem) * np.geomspace(1, 0.01, 12), "native")
    assert len(evaluations) <= 1  # for the empty model
    for k, lam in enumerate(path.grid):
        coef = path.coef(k)
        r = y - X[:, 5:6] - X @ coef - path.intercepts[k]
        q = X.T * weights @ r / weights.sum() / lam
        assert np.abs(q).max() <= 1 + 1e-7
        assert_allclose(q[coef != 0], np.sign(coef[coef != 0]), atol=1e-7)
        objective = (weights @ r**2).sum() / weights.sum() / 2 + lam * np.abs(coef).sum()
        assert path.certificates[k].objective == pytest.approx(objective, rel=1e-11)


def test_the_shared_gram_matrix_passes_no_wrong_response():
    problem = wb.GroupLasso(*data("squares", n=300, d=12))
    path = wb.path(problem, largest_penalty(problem) * np.geomspace(0.9, 0.01, 9), "native")
    thetas = np.array([path.coef(k).T.ravel() for k in range(9)])
    thetas[4, -12:] *= 1.001
    assert problem.design.has_gram
    findings = Checker(problem, 1e-8).judge(path.grid, Coefs.of(thetas))
    assert [each.optimal for each in findings] == [k != 4 for k in range(9)]


@pytest.mark.parametrize("guess", [np.nan, -40.0, 1e6])
@pytest.mark.parametrize("loss", ["logistic", "poisson", "multinomial"])
def test_a_wrong_guess_at_the_intercepts_changes_no_finding(loss, guess):
    fit = wb.solve(declared(wb.Lasso, loss, *data(loss, d=8), 0.03))
    guesses = guess * np.cos(np.arange(np.size(fit.intercept))).reshape(1, *np.shape(fit.intercept))
    coefs = Coefs.of(fit.coef.T.reshape(1, -1), None, guesses)
    (finding,) = Checker(fit.problem, 1e-8).judge(np.array([0.03]), coefs)
    assert finding.optimal
    assert_allclose(finding.intercept, fit.intercept, atol=1e-10)
