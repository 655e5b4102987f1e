"""For every loss, on designs that are hard, a gap is never less than the error that it bounds."""

from dataclasses import replace

import numpy as np
import pytest
from loss_truth import LOSS_ARGUMENTS, PENALTIES, case_of, response
from scipy import sparse

import workbench as wb

DESIGNS = ["badly scaled", "duplicated", "rare columns", "nearly separable"]
OPTIONS = ["plain", "weighted", "bounded", "no intercept"]


def hard_case(loss, design, seed):
    rng = np.random.default_rng(seed)
    case = case_of(loss, PENALTIES[seed % 5], OPTIONS[seed % 4], seed)
    X, y, options = case.X.copy(), case.y, case.options
    share = 10 ** rng.uniform(-3, 0)
    match design:
        case "badly scaled":  # and not standardised, so that the penalty is uneven too
            X = (X + 300 * (np.arange(6) == 2)) * 10.0 ** np.r_[rng.integers(-6, 7, 4), 0, 6]
            options = options | {"standardize": False}
        case "duplicated":
            X[:, 4], X[:, 5] = X[:, 0], X[:, 1] + 1e-7 * rng.normal(size=32)
        case "rare columns":
            X[:, [2, 4, 5]] = np.eye(32)[:, [5, 6, 7]] * [1, 1, 1e3]
        case "nearly separable":
            y = response(loss, X[:, :2], rng, noise=0.02)
    value = case.value * (share**-0.5 if case.penalty == "constrained" else share)
    return replace(case, X=X, y=y, value=value, options=options)


def rivals(case, fit, rng):
    """Answers near the fit and far from it, with its zeros and without them."""
    coef = fit.coef.reshape(6, -1)
    for size in (1e-6, 1e-3, 1.0):
        yield coef * (1 + size * rng.normal(size=coef.shape))
        yield coef + size * rng.normal(size=coef.shape) / case.X.std(axis=0)[:, None]
    yield coef * (np.abs(coef) < np.abs(coef).max())


def check(case, rng):
    problem = case.problem(is_sparse=rng.random() < 0.3)
    fit = wb.solve(problem)
    best, theirs = case.objective(fit.coef, fit.intercept), case.solution()
    if case.violation(theirs[0]) == 0:
        best = min(best, case.objective(*theirs))
    assert case.objective(fit.coef, fit.intercept) - best <= fit.certificate.gap + 1e-14 * best
    for coef in rivals(case, fit, rng):
        intercept = fit.intercept - case.weights @ case.X @ (coef - fit.coef.reshape(6, -1))
        intercept = intercept * problem.intercept
        certificate = wb.certify(problem, coef.reshape(fit.coef.shape), intercept)
        error = case.objective(coef, intercept) - best
        assert error <= certificate.gap * (1 + 1e-12) + 1e-14 * best
        assert not certificate.optimal or error <= 1e-8 * max(best, problem.loss.null_value)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("loss", LOSS_ARGUMENTS)
@pytest.mark.parametrize("draw", range(3))
def test_the_gap_never_understates_the_error(loss, design, draw):
    seed = 3 * DESIGNS.index(design) + 7 * list(LOSS_ARGUMENTS).index(loss) + draw
    check(hard_case(loss, design, seed), np.random.default_rng(seed))


@pytest.mark.parametrize("count", [1e12, 1e16])
@pytest.mark.parametrize("factors", [[1, 1, 1], [0, 1, 1]])
def test_one_huge_count_does_not_excuse_errors_on_the_other_rows(count, factors):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 3))
    y = np.r_[count, rng.poisson(np.exp(X[1:, 0] / 2))]
    offset = np.r_[np.log(count), np.zeros(99)]
    problem = wb.Lasso(X, y, 0.05, loss="poisson", offset=offset, penalty_factors=factors)
    fit = wb.solve(problem)
    for size in (1e-3, 0.1):
        worse = wb.certify(problem, fit.coef + size * np.eye(3)[0])
        assert not worse.optimal and worse.gap >= 0.999 * (worse.objective - fit.objective) > 0


@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("entry", [1e14, 1e16, 1e20])
@pytest.mark.parametrize("loss", ["logistic", "multinomial", "poisson", "cox"])
def test_one_huge_entry_on_a_row_that_is_fitted_does_not_hide_its_column(loss, entry, layout):
    rng = np.random.default_rng(0)
    x = np.r_[-entry, rng.normal(size=59)]
    y = x + rng.normal(size=60) > 0
    y = np.c_[np.argsort(np.argsort(-x - rng.normal(size=60))), np.ones(60)] if loss == "cox" else y
    rest = wb.solve(wb.Lasso(x[1:, None], y[1:], 0.02, loss=loss))
    problem = wb.Lasso(layout(x[:, None]), y, 0.02, loss=loss)
    best = rest.objective  # the first row adds no loss to this fit
    for size in 10.0 ** np.arange(1, 13):
        found = wb.certify(problem, rest.coef * size / entry)
        assert not found.optimal and found.gap >= found.objective - best > 0
