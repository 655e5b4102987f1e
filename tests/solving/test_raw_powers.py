"""Raw powers, whose Gram matrix has no digits left, against exact rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import workbench as wb
from workbench.backends.candidate import Deadline
from workbench.backends.native.solver import _along_the_path

RANGES = {"year": (70, 83), "weight": (1600, 5200), "power": (46, 230), "seconds": (14, 23)}
both_scalings = pytest.mark.parametrize("standardize", [False, True])


def powers(names=tuple(RANGES), n=120, seed=0):
    rng = np.random.default_rng(seed)
    raw = np.column_stack([rng.integers(*RANGES[name], n) for name in names]).astype(float)
    y = 20 + np.sin(3 * (raw - raw.mean(axis=0)) / raw.std(axis=0)).sum(axis=1) + rng.normal(size=n)
    return np.hstack([raw**power for power in range(1, 6)]), y


def least_squares_loss(columns, y):
    """The last pivot of the Gram matrix of (columns, y) is the residual sum of squares."""
    rows = np.vectorize(Fraction, otypes=[object])(np.c_[columns, y])
    gram = rows.T @ rows
    while len(gram) > 1:
        gram = gram[1:, 1:] - np.outer(gram[1:, 0], gram[0, 1:]) / gram[0, 0]
    return float(gram[0, 0] / (2 * len(y)))


@both_scalings
@pytest.mark.parametrize("intercept", [True, False])
def test_both_forms_and_the_exact_path_reach_least_squares(standardize, intercept):
    X, y = powers()
    options = {"standardize": standardize, "intercept": intercept}
    truth = least_squares_loss(np.c_[X, np.ones(len(y))] if intercept else X, y)
    for problem in (
        wb.Lasso(X, y, 0, **options),
        wb.ConstrainedLasso(X, y, 1e12, **options),
        wb.ElasticNet(X, y, 0, **options),
        wb.GroupLasso(X, y, 0, groups=np.arange(20) % 4, **options),
    ):
        assert wb.solve(problem, "native").objective == pytest.approx(truth, rel=2e-8)
    exact = wb.exact_path(wb.Lasso(X, y, **options))
    assert exact.certificates[-1].objective == pytest.approx(truth, rel=2e-8)
    assert not exact.notes


@both_scalings
@pytest.mark.parametrize("n", [18, 120])
def test_the_exact_path_is_certified_between_its_knots(standardize, n):
    problem = wb.Lasso(*powers(n=n), standardize=standardize)
    exact = wb.exact_path(problem)
    for penalty in ((exact.penalties[1:] + exact.penalties[:-1]) / 2)[::-4]:
        assert wb.certify(problem.at(penalty), exact.coef_at(penalty)).optimal


@both_scalings
def test_the_other_verbs(standardize):
    X, y = powers(("year", "power"))
    problem = wb.Lasso(X, y, standardize=standardize)
    path = wb.path(problem, np.geomspace(1e-2, 1e-10, 5), "native")
    for k, penalty in enumerate(path.grid):
        assert wb.check_mapping(problem.at(penalty)).holds
        ball = wb.ConstrainedLasso(X, y, path.radii[k], standardize=standardize)
        assert wb.check_mapping(ball).holds
        assert wb.audit(X, y, path.coefs[k], path.intercepts[k]).optimal
    assert all(row.certified for row in wb.compare(problem.at(1e-8), "native", time_limit=1e6))
    assert "no further" not in str(wb.cross_validate(problem, 20, 3))


@pytest.mark.parametrize("stored", [np.array, sparse.csc_array])
@pytest.mark.parametrize("kind", [wb.Lasso, wb.ConstrainedLasso])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lower": 0},
        {"lower": [0.2, -1, -1, -1, -1, -1], "upper": 0.8},
        {"penalty_factors": [0, 1, 2, 0, 1, 1], "upper": 0.5},
        {"weights": np.arange(30) % 3, "intercept": False},
    ],
)
def test_the_last_resort_agrees_with_a_conic_solver(stored, kind, options):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(30, 4))
    X = np.c_[X, np.zeros(30), rng.normal(size=30)]
    y = X @ [1, -2, 0.3, 0, 0, 1] + rng.normal(size=30)
    for value in (0.25, 1.0, 50.0):
        problem = kind(stored(X), y, value, **options)
        (found,) = _along_the_path(problem, value, 1e-8, Deadline(None))
        assert_allclose(found.coefs[0], wb.solve(problem, "clarabel").coef, atol=1e-7)


@pytest.mark.parametrize("seed", [0, 1])
def test_groups_of_one_columns_raw_powers_are_certified_along_a_path(seed):
    X, y = powers(("weight", "power"), seed=seed)
    path = wb.path(
        wb.GroupLasso(X, y, groups=np.arange(10) % 2), np.geomspace(1e12, 1e6, 7), "native"
    )
    # The first powers move the fit by less than rounding, yet point along their correlations.
    coef, centred = path.coef(6), X - X.mean(axis=0)
    correlations = centred.T @ (y - y.mean() - centred @ coef) / len(y)
    lengths = np.sqrt(np.bincount(np.arange(10) % 2, coef**2))
    assert_allclose(correlations[:2], 1e6 * 5**0.5 * coef[:2] / lengths, rtol=1e-3)
