"""The estimators of docs/own-estimator.md, taken from the page itself."""

import re
from dataclasses import replace
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from regression_truth import CONIC, draw
from scipy import optimize, sparse, special

import workbench as wb

X, y = draw(0)
y[:4] += 15
both_classes = pytest.mark.parametrize("name", ["HuberLasso", "CertifiedHuberLasso"])


@pytest.fixture(scope="module")
def page():
    text = (Path(__file__).parents[2] / "docs/own-estimator.md").read_text()
    namespace = {"__name__": "tutorial"}
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), namespace)
    return namespace


def objective(coef, intercept, penalty, X=X, y=y, weights=None):
    losses = special.huber(1.0, y - intercept - X @ coef)
    return np.average(losses, weights=weights) + penalty * np.abs(coef).sum()


def by_lbfgs(penalty, X=X, y=y, weights=None, nonnegative=False):
    """(coef, intercept). With coef = plus - minus the problem is smooth."""
    w = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    A, costs = np.c_[X, -X, np.ones(len(y))], np.r_[np.full(16, penalty), 0]

    def value_and_slope(z):
        r = y - A @ z
        return w @ special.huber(1.0, r) + costs @ z, costs - A.T @ (w * r.clip(-1, 1))

    bounds = [(0, None)] * 8 + [(0, 0 if nonnegative else None)] * 8 + [(None, None)]
    tight = {"ftol": 0, "gtol": 1e-12}
    z = optimize.minimize(value_and_slope, np.zeros(17), jac=True, bounds=bounds, options=tight).x
    return z[:8] - z[8:16], z[16]


@both_classes
@pytest.mark.parametrize("backend", ["auto", *CONIC])
def test_every_conic_backend_finds_the_solution_with_its_zeros(page, name, backend):
    fit, (coef, intercept) = wb.solve(page[name](X, y, 0.15), backend), by_lbfgs(0.15)
    assert_allclose([*fit.coef, fit.intercept], [*coef, intercept], atol=1e-5)
    assert_array_equal(fit.support, np.flatnonzero(coef))
    assert fit.objective == pytest.approx(objective(coef, intercept, 0.15), rel=1e-8)
    assert fit.certificate.is_bound
    assert "Certified optimal" in str(fit)


@both_classes
def test_weights_and_sparse_input_are_inherited(page, name):
    weights = 1.0 + np.arange(40) % 3
    fit = wb.solve(page[name](sparse.csr_array(X), y, 0.15, weights=weights))
    assert_allclose(fit.coef, by_lbfgs(0.15, weights=weights)[0], atol=1e-5)


def test_bounds_are_inherited_and_a_loose_lower_bound_certifies_nothing(page):
    fit = wb.solve(page["HuberLasso"](X, y, 0.15, lower=0))
    assert_allclose(fit.coef, by_lbfgs(0.15, nonnegative=True)[0], atol=1e-5)
    assert fit.coef.min() >= 0
    with pytest.raises(wb.NotCertified):
        wb.solve(page["CertifiedHuberLasso"](X, y, 0.15, lower=0), "clarabel")


@both_classes
@pytest.mark.usefixtures("either_route")
def test_a_path_from_the_empty_model_on(page, name):
    path = wb.path(page[name](X, y), 6)
    assert not path.coefs[0].any()
    assert_allclose(path.coefs, [by_lbfgs(penalty)[0] for penalty in path.penalties], atol=1e-4)


@both_classes
def test_cross_validation(page, name):
    labels, grid = np.arange(40) % 2, [0.5, 0.1]
    cv = wb.cross_validate(page[name](X, y), grid, labels)
    for fold, errors in enumerate(cv.fold_errors):
        held = labels == fold
        fits = [by_lbfgs(penalty, X[~held], y[~held]) for penalty in grid]
        assert_allclose(errors, [objective(c, b, 0, X[held], y[held]) for c, b in fits], 1e-5)


def test_the_gap_never_understates_the_error(page):
    problem, rng = page["CertifiedHuberLasso"](X, y, 0.15), np.random.default_rng(0)
    best = np.append(*by_lbfgs(0.15))
    for size in np.geomspace(1e-3, 10, 40):
        *coef, intercept = best + size * rng.normal(size=9) * (rng.uniform(size=9) < 0.8)
        certificate, value = wb.certify(problem, coef, intercept), objective(coef, intercept, 0.15)
        assert certificate.objective == pytest.approx(value, rel=1e-12)
        assert certificate.gap >= value - objective(best[:8], best[8], 0.15) > 0
        assert not certificate.optimal


def test_a_lower_bound_above_the_objective_is_reported(page):
    class Boastful(page["CertifiedHuberLasso"]):
        def optimality(self, coef, intercept):
            found = super().optimality(coef, intercept)
            return replace(found, lower_bound=found.objective + 1)

    with pytest.raises(wb.InputError, match="lower bound"):
        wb.solve(Boastful(X, y, 0.15))


class Quartic(wb.Estimator):
    def declare(self, theta, residual, penalty):
        return cp.Problem(cp.Minimize(self.weights @ residual**4 + penalty * self.l1(theta)))


def test_what_needs_more_than_a_declaration_is_refused():
    problem = Quartic(X, y, 0.15)
    with pytest.raises(wb.Unsupported, match="optimality"):
        wb.certify(problem, np.zeros(8), 0.0)
    with pytest.raises(wb.Unsupported, match="native"):
        wb.solve(problem, "native")
    with pytest.raises(wb.Unsupported):
        wb.exact_path(problem)


@pytest.mark.parametrize(
    "declare",
    [
        lambda theta, residual: cp.sum_squares(residual),
        lambda theta, residual: cp.Problem(cp.Maximize(-cp.sum_squares(residual))),
        lambda theta, residual: cp.Problem(cp.Minimize(cp.sum(cp.sqrt(cp.abs(residual))))),
    ],
    ids=["no problem", "maximising", "not convex"],
)
def test_a_wrong_declaration_is_reported(declare):
    class Wrong(wb.Estimator):
        def declare(self, theta, residual, penalty):
            return declare(theta, residual)

    with pytest.raises(wb.InputError, match=r"declare|convex"):
        wb.solve(Wrong(X, y, 0.15))


def test_a_new_declaration_cannot_borrow_the_lassos_certificate(page):
    with pytest.raises(wb.InputError, match="Estimator"):
        type("Impostor", (wb.Lasso,), {"declare": page["HuberLasso"].declare})


class Pursuit(wb.Estimator):
    def declare(self, theta, residual, penalty):
        return cp.Problem(cp.Minimize(penalty * self.l1(theta)), [residual == 0])


class Absolute(wb.Estimator):
    def declare(self, theta, residual, penalty):
        return cp.Problem(cp.Minimize(self.weights @ cp.abs(residual) + penalty * self.l1(theta)))


class Squares(wb.Estimator):
    def declare(self, theta, residual, penalty):
        return cp.Problem(cp.Minimize(self.mean_square(residual) / 2 + penalty * self.l1(theta)))


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize("backend", ["auto", "clarabel", "scs"])
def test_an_equality_leaves_no_dust_and_keeps_a_small_coefficient(backend, unit):
    wide, truth = np.random.default_rng(3).normal(size=(30, 60)), np.zeros(60)
    truth[[4, 9, 31]] = unit, -2 * unit, 1e-4 * unit
    fit = wb.solve(Pursuit(wide, wide @ truth + unit, 1e-3), backend)
    assert_allclose(fit.coef, truth, rtol=1e-3, atol=0)
    assert (fit.certificate.optimal, fit.certificate.is_bound) == (True, True)


def test_every_verb_gives_the_lassos_support_to_an_own_lasso():
    grid = [3.0, 0.9, 0.4, 0.1, 0.0]
    truth, path = wb.path(wb.Lasso(X, y), grid), wb.path(Squares(X, y), grid, "clarabel")
    assert_allclose(path.coefs, truth.coefs, rtol=1e-4, atol=0)
    for own, exact in zip(path.certificates, truth.certificates, strict=True):
        assert own.is_bound
        assert own.objective - own.gap <= exact.objective * (1 + 1e-14)
    own, exact = (wb.cross_validate(kind(X, y), grid, 3).best for kind in (Squares, wb.Lasso))
    assert_array_equal(own.support, exact.support)
    found = wb.compare(Squares(X, y, 0.4), ["clarabel", "scs"]).reference
    assert found.certificate.is_bound
    assert_array_equal(found.support, np.flatnonzero(truth.coefs[2]))


def test_a_column_of_timestamps_gives_the_centred_optimum():
    ticks = np.c_[np.arange(40.0), X]
    centred = wb.solve(Absolute(ticks, y + ticks[:, 0] / 4, 0.1))
    stamped = wb.solve(Absolute(ticks + 1e8 * np.eye(9)[0], y + ticks[:, 0] / 4, 0.1), "clarabel")
    assert stamped.objective == pytest.approx(centred.objective, rel=1e-6)
    assert_array_equal(stamped.support, centred.support)


def test_a_tolerance_that_is_asked_for_is_kept():
    assert wb.solve(Absolute(X, y, 0.1), "clarabel", 1e-10).certificate.relative_gap <= 1e-10
    with pytest.raises(wb.NotCertified):
        wb.solve(Absolute(X, y, 0.1), "clarabel", tol=1e-30)


def test_without_a_bound_the_fit_says_so(monkeypatch):
    monkeypatch.setattr("workbench.solving.own_estimator.proven_bound", lambda _: -np.inf)
    fit = wb.solve(Squares(X, y, 0.4), "clarabel")
    assert "not a bound" in str(fit)
    assert_allclose(fit.coef, wb.solve(wb.Lasso(X, y, 0.4)).coef, rtol=1e-4, atol=0)


@both_classes
@pytest.mark.parametrize("code", [9_999_999, 999_999_999])
def test_one_huge_response_changes_neither_the_fit_nor_its_zeros(page, name, code):
    coef, _ = by_lbfgs(0.15, y=np.r_[100, y[1:]])
    fit = wb.solve(page[name](X, np.r_[code, y[1:]], 0.15))
    assert_allclose(fit.coef, coef, atol=1e-3)
    assert_array_equal(fit.support, np.flatnonzero(coef))


# The page's own bound would need eleven digits of SCS at the larger code, and gets them by chance.
@pytest.mark.parametrize(
    ("name", "code"),
    [("HuberLasso", 9_999_999), ("HuberLasso", 999_999_999), ("CertifiedHuberLasso", 9_999_999)],
)
@pytest.mark.usefixtures("unrecognised")
def test_one_huge_response_changes_nothing_on_the_conic_route(page, name, code):
    test_one_huge_response_changes_neither_the_fit_nor_its_zeros(page, name, code)


@pytest.mark.parametrize("seed", range(6))
def test_native_goes_on_until_a_written_bound_that_magnifies_its_error_passes(page, seed):
    X, y = draw(seed)
    y[:4] += 15
    fit = wb.solve(page["CertifiedHuberLasso"](X, np.r_[999_999_999, y[1:]], 0.15), "native")
    assert_allclose(fit.coef, by_lbfgs(0.15, X, np.r_[100, y[1:]])[0], atol=1e-5)


def test_one_huge_response_does_not_let_a_written_bound_pass_anything():
    class Exact(Squares):
        def optimality(self, coef, intercept):
            loss = np.mean((self.y - self.X @ coef) ** 2) / 2
            return wb.Optimality(loss + self.penalty * np.abs(coef).sum(), best.objective)

    data = np.r_[X, 0 * X[:1]], np.r_[y, 9_999_999], 0.4
    best, problem = wb.solve(wb.Lasso(*data, intercept=False)), Exact(*data, intercept=False)
    assert wb.certify(problem, best.coef).optimal
    assert not wb.certify(problem, -best.coef).optimal


def test_a_declared_huber_lasso_is_the_built_in_one_in_every_verb(page):
    options = {"weights": np.arange(40) % 3, "standardize": True, "offset": X[:, 3], "upper": 1.0}
    options["penalty_factors"] = np.r_[0, np.linspace(0.5, 2, 7)]
    own, grid = page["HuberLasso"](X, y, 0.15, **options), [0.5, 0.1, 0.02]
    built_in = wb.Lasso(X, y, 0.15, loss=wb.Huber(1.0), **options)
    fit, truth = wb.solve(own), wb.solve(built_in)
    assert (fit.backend, fit.problem, fit.certificate.tol) == ("native", own, 1e-8)
    assert_allclose(
        [*fit.coef, fit.intercept, fit.objective, fit.penalty, fit.radius],
        [*truth.coef, truth.intercept, truth.objective, 0.15, truth.radius],
        rtol=1e-6,
    )
    assert wb.certify(own, truth.coef).optimal
    assert not wb.certify(own, 0.99 * truth.coef).optimal
    path = wb.path(own, grid)
    assert (path.backend, path.notes, list(path.penalties)) == ("native", (), grid)
    assert_allclose(path.coefs, wb.path(built_in, grid).coefs, rtol=1e-6)
    scores = [wb.cross_validate(each, grid, 3, scoring="mae") for each in (own, built_in)]
    assert scores[0].best.backend == "native"
    assert_allclose(scores[0].mean, scores[1].mean, rtol=1e-6)


@pytest.mark.parametrize(
    "write",
    [
        lambda t, r, lam: (7 * cp.sum_squares(r) + 90 * lam * cp.norm1(t) + 3,),
        lambda t, r, lam: (cp.mean(cp.huber(r)) + lam * cp.norm1(t) + cp.sum_squares(t) / 9,),
        lambda t, r, lam: (cp.mean(cp.square(r)) + lam * (cp.norm(t) + cp.sum_squares(t)),),
        lambda t, r, lam: ((1 + lam) * cp.mean(cp.square(r)) + lam * cp.norm1(t),),
        lambda t, r, lam: (cp.mean(cp.huber(r + lam * X[:, 0])) + lam * cp.norm1(t),),
        lambda t, r, lam: (cp.mean(cp.square(r)) + lam * (cp.norm1(t) + 5),),
        lambda t, r, lam: (cp.mean(cp.square(r)) + lam * cp.tv(t), [cp.sum(t) <= lam]),
        lambda t, r, lam: (cp.mean(cp.square(r)), [lam * cp.norm1(t) <= 1]),
    ],
)
def test_a_native_path_follows_the_penalty_wherever_it_stands(write):
    class Own(wb.Estimator):
        def declare(self, theta, residual, penalty):
            objective, *constraints = write(theta, residual, penalty)
            return cp.Problem(cp.Minimize(objective), *constraints)

    path = wb.path(Own(X, y), [0.7, 0.2])
    for coef, certificate in zip(path.coefs, path.certificates, strict=True):
        fit = wb.solve(Own(X, y, certificate.penalty), "clarabel")
        assert certificate.objective == pytest.approx(fit.objective, rel=1e-6)
        assert_allclose(coef, fit.coef, atol=1e-4)
