"""Along a path the checker skips most products with X, and must still miss no violator."""

import pickle

import numpy as np
import pytest
from scipy import sparse

import workbench as wb
from problems.data import matrices
from workbench.backends.candidate import Candidates
from workbench.certificates.bound import screening
from workbench.certificates.bound.linear_map import LinearMap
from workbench.certificates.checker import Checker
from workbench.coefs import Coefs
from workbench.solving.regression import Solver
from workbench.tuning.path import Path
from workbench.tuning.sweep import Points

N, D = 120, 3_000
LAYOUTS = {
    "by column": np.asfortranarray,
    "by row": np.ascontiguousarray,
    "sparse": sparse.csc_array,
}
rng = np.random.default_rng(0)
X = (1 + rng.normal(size=(N, D))) * (rng.uniform(size=(N, D)) < 0.2)
y = X[:, :5].sum(axis=1) + rng.normal(size=N)
WEIGHTS = np.r_[0.0, rng.uniform(0.5, 2, N - 1)]
PENALTIES = np.geomspace(0.25, 0.05, 40)

# Each takes any number of columns. A further one is a group of its own.
KINDS = {
    "lasso": (lambda X: wb.Lasso(X, y), PENALTIES),
    "no intercept": (lambda X: wb.Lasso(X, y, intercept=False), PENALTIES),
    "weighted": (lambda X: wb.Lasso(X, y, weights=WEIGHTS), PENALTIES),
    "unpenalised": (
        lambda X: wb.Lasso(X, y, penalty_factors=np.arange(X.shape[1]) != 9),
        PENALTIES,
    ),
    "not negative": (lambda X: wb.Lasso(X, y, lower=0, upper=0.5), PENALTIES),
    "elastic net": (lambda X: wb.ElasticNet(X, y, l1_ratio=0.9), PENALTIES),
    "root": (lambda X: wb.SqrtLasso(X, y), np.geomspace(0.2, 0.12, 40)),
    "radius": (lambda X: wb.ConstrainedLasso(X, y), np.linspace(2, 8, 40)),
    "groups": (lambda X: wb.GroupLasso(X, y, groups=np.arange(X.shape[1]) // 2), PENALTIES),
}


@pytest.fixture
def screenings(monkeypatch):
    """Records each use of the bound."""
    calls, bound = [], screening.bound_on_correlations
    monkeypatch.setattr(
        screening, "bound_on_correlations", lambda *given: calls.append(None) or bound(*given)
    )
    return calls


def judged(problem, values, coefs):
    verdicts = Checker(problem, 1e-8).judge(values, Coefs.of(coefs), None)
    return [verdict.certificate() for verdict in verdicts]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("roughness", [0, 1e-3, 1])
def test_the_bound_holds_for_any_vectors(layout, intercept, roughness, monkeypatch):
    monkeypatch.setattr(matrices, "SPARSE_BLOCK", 10_000)
    rng, w = np.random.default_rng(1), WEIGHTS / WEIGHTS.sum()
    u = np.linspace(*rng.normal(size=(2, N)), 37) + roughness * rng.normal(size=(37, N))
    A = np.sqrt(w)[:, None] * (X - intercept * w @ X)
    design = LinearMap(
        wb.Lasso(LAYOUTS[layout](X), y, weights=WEIGHTS, intercept=intercept).design, 1
    )
    assert (screening.bound_on_correlations(design, u) >= np.abs(u @ A).max(axis=0)).all()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_bound_is_tight_where_the_vectors_are_close(layout):
    rng = np.random.default_rng(2)
    u = rng.normal(size=N) + 1e-6 * rng.normal(size=(20, N))
    bound = screening.bound_on_correlations(
        LinearMap(wb.Lasso(LAYOUTS[layout](X), y, intercept=False).design, 1), u
    )
    np.testing.assert_allclose(bound, np.abs(u[0] @ X) / N**0.5, atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_a_column_that_violates_at_one_point_alone_is_found(kind, screenings):
    declare, values = KINDS[kind]
    path = wb.path(declare(X), values)
    w, r = path.problem.weights, y - path.predict(X).T
    pulls = w * r / path.penalties[:, None]
    if kind == "root":
        pulls /= np.sqrt(r**2 @ w)[:, None]
    coefs = np.c_[path.coefs, np.zeros(len(values))]
    for point, layout in zip((31, 32, 33), LAYOUTS.values(), strict=True):
        planted = np.linalg.lstsq(pulls, np.eye(len(values))[point], rcond=1e-8)[0]
        planted *= 3 / (pulls[point] @ planted)
        assert np.flatnonzero(np.abs(pulls @ planted) > 0.9).tolist() == [point]
        screenings.clear()
        certificates = judged(declare(layout(np.c_[X, planted])), values, coefs)
        assert screenings
        assert [k for k, each in enumerate(certificates) if not each.optimal] == [point]
        assert certificates[point].worst_column == f"x{D}"


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("unit", [1, 1e-60])
def test_a_column_that_was_left_out_fails_from_where_it_enters(layout, unit, screenings):
    whole = wb.path(wb.Lasso(X, y), PENALTIES).coefs
    late = np.flatnonzero((whole[-1] != 0) & (whole[-10] == 0))[0]
    coefs = wb.path(wb.Lasso(X * (np.arange(D) != late), y), PENALTIES).coefs
    r = y - coefs @ X.T
    violates = np.abs((r - r.mean(axis=1, keepdims=True)) @ X[:, late]) / N > PENALTIES
    problem, values = wb.Lasso(LAYOUTS[layout](X * unit), y * unit), PENALTIES * unit**2
    screenings.clear()
    certificates = judged(problem, values, coefs)
    assert screenings and violates.any()
    assert [not each.optimal for each in certificates] == violates.tolist()
    assert certificates[violates.argmax()].worst_column == f"x{late}"


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("value", "coef"), [(0.1, np.nan), (0.1, 1e300), (0.0, 0.0)])
def test_one_absurd_point_does_not_vouch_for_the_others(layout, value, coef):
    values, coefs = PENALTIES.copy() / 2, np.zeros((40, D))
    values[7], coefs[7, 0] = value, coef
    coefs[:, 1] = 1e-300
    with np.errstate(all="ignore"):
        certificates = judged(
            wb.Lasso(LAYOUTS[layout](np.c_[X, X]), y), values, np.c_[coefs, 0 * coefs]
        )
    assert not any(each.optimal for each in certificates)


def test_a_zero_outside_its_bounds_is_infeasible_however_weak_its_column():
    lower = np.where(np.arange(D) == 77, 0.1, -np.inf)
    certificate = wb.certify(wb.Lasso(X, y, 100, lower=lower), np.zeros(D))
    assert not certificate.optimal and not certificate.feasible


@pytest.mark.parametrize("empty_columns", [0, 10_000])
def test_candidates_name_their_columns_and_wrong_ones_are_solved_again(empty_columns):
    truth = wb.path(wb.Lasso(X, y), PENALTIES)
    columns = np.random.default_rng(3).permutation(np.flatnonzero(truth.coefs.any(axis=0)))
    coefs = truth.coefs[:, columns]
    coefs[[0, 17, 18, 39]] *= 0.9
    problem = wb.Lasso(np.c_[X, np.zeros((N, empty_columns))], y)
    points = Points(Solver.checked(problem, "native", 1e-8, None))
    assert not points.add(PENALTIES, Candidates(coefs, columns=columns))
    path = pickle.loads(pickle.dumps(points.as_path(Path, PENALTIES[::-1], np.arange(40)[::-1])))
    assert sparse.issparse(path.coefs) == bool(empty_columns)
    np.testing.assert_allclose([path.coef(39 - k)[:D] for k in range(40)], truth.coefs, atol=1e-6)
    np.testing.assert_allclose(path.intercepts[::-1], truth.intercepts, atol=1e-6)
    assert path.penalties.tolist() == PENALTIES[::-1].tolist()
    assert all(each.optimal for each in path.certificates) and path.certificates[5].unique
