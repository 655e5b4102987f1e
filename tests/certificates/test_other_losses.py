"""No answer is passed wrongly or has its error understated, and no right one is refused."""

from fractions import Fraction

import numpy as np
import pytest

import workbench as wb

LOSSES = {"logistic": "logistic", "huber": wb.Huber(0.5), "quantile": wb.Quantile(0.3)}
CASES = {
    "plain": {},
    "no penalty": {"penalty": 0.0},
    "tiny penalty": {"penalty": 1e-13},
    "free columns": {"penalty_factors": np.array([0, 1, 1, 0, 1.0])},
    "free twins": {"penalty_factors": np.array([0, 1, 1, 1, 0.0]), "twins": 0.0},
    "near twins": {"penalty": 0.0, "twins": 1e-5},
    "rare column": {"penalty": 1e-9, "rare": True},
    "huge offset": {"offset": 1e6},
    "wild offsets": {"spread": 30.0},
    "one wild row": {"wild": 1e12},
    "no intercept": {"intercept": False},
}


def problem_of(name, penalty=0.02, twins=None, rare=False, offset=0, spread=0, wild=0, **options):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(50, 5))
    y = X[:, 0] - X[:, 1] + rng.standard_t(3, 50)
    y = np.round(y * 2**20) / 2**20  # so that taking off a whole offset is exact
    if twins is not None:
        X[:, 4] = X[:, 0] + twins * X[:, 4]
    if rare:
        X[:, 3] = np.isin(np.arange(50), y.argsort()[-2:])
    wild = wild ** (0.25 if name == "logistic" else 1)  # log odds have no units
    offsets = offset + spread * rng.normal(size=50) - wild * (np.arange(50) == y.argmax())
    y = (y > 0) * 1.0 if name == "logistic" else y
    problem = wb.Lasso(X, y, penalty, loss=LOSSES[name], offset=offsets, **options)
    weights = penalty * options.get("penalty_factors", np.ones(5))
    exact = np.vectorize(Fraction, otypes=[object])
    rows, responses, offsets = exact(X), exact(y), exact(offsets)

    def objective(coef, intercept):
        """In fractions, but for the logarithm of a number between one and two."""
        eta = rows @ exact(coef) + Fraction(intercept) + offsets
        r = responses - eta
        if name == "logistic":
            margins = (2 * responses - 1) * eta
            terms = exact(np.log1p(np.exp(-abs(margins.astype(float))))) - np.minimum(margins, 0)
        elif name == "huber":
            terms = np.where(2 * abs(r) <= 1, r * r / 2, abs(r) / 2 - Fraction(1, 8))
        else:
            terms = np.maximum(Fraction(0.3) * r, (Fraction(0.3) - 1) * r)
        return terms.sum() / 50 + exact(weights) @ abs(exact(coef))

    return problem, objective


def wrong_answers(coef, intercept, has_intercept):
    rng, apart = np.random.default_rng(0), np.array([1.0, 0, 0, 0, -1])
    for size in (1e-7, 1e-3, 1.0):
        yield coef + size * rng.normal(size=5), intercept
        yield coef * (1 + size), intercept
        yield coef, intercept + size * has_intercept
    for size in (1e2, 1e14, 1e17):
        yield coef + size * apart, intercept
        yield coef + size * np.eye(5)[3], intercept
    yield 0 * coef, intercept
    yield coef, 1e30 * has_intercept


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("name", LOSSES)
def test_the_gap_is_never_less_than_the_error(name, case):
    problem, objective = problem_of(name, **CASES[case])
    fit = wb.solve(problem)
    assert wb.certify(problem, fit.coef, fit.intercept).optimal
    best = objective(fit.coef, fit.intercept)
    for coef, intercept in wrong_answers(fit.coef, fit.intercept, problem.intercept):
        found, error = wb.certify(problem, coef, intercept), objective(coef, intercept) - best
        assert found.gap >= float(error) * (1 - 1e-9) - 1e-15, (coef, intercept)
        assert not found.optimal or error <= 1e-8 * min(best, 100), (coef, intercept)


@pytest.mark.parametrize("kind, loss", [(wb.SqrtLasso, None), (wb.Lasso, "quantile")])
def test_huge_coefficients_that_cancel_excuse_nothing(kind, loss):
    x = np.arange(9.0)
    assert not wb.certify(kind(np.c_[x, x], x + x % 2, 0, loss=loss), [1e16, -1e16]).optimal


@pytest.mark.parametrize("name", LOSSES)
def test_what_is_not_a_number_is_never_passed(name):
    problem, _ = problem_of(name)
    coef = wb.solve(problem).coef
    for answer in ([coef * np.nan], [coef, np.nan], [coef, np.inf]):
        with pytest.raises(wb.InputError):
            wb.certify(problem, *answer)
    assert not wb.certify(problem, np.full(5, 1e308)).optimal
    assert not wb.certify(problem, coef, -1e308).optimal
