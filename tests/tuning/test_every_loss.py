"""The verbs that solve, sweep and compare, on every loss, with offsets and with d by K answers."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse

import workbench as wb
from problems.losses import LOSSES
from workbench.tuning import storage
from workbench.tuning.mapping import compare_forms

N, D = 48, 5
rng = np.random.default_rng(0)
X = rng.normal(size=(N, D)) + np.array([0, 3, 0, -1, 0])
ETA, OFFSET = X[:, 0] - 0.6 * (X[:, 1] - 3), 0.3 * rng.normal(size=N)
NOISY = ETA + rng.normal(size=N)
CASES = {
    "squares": ("squares", NOISY),
    "responses": ("squares", np.c_[NOISY, X[:, 2] + rng.normal(size=N)]),
    "logistic": ("logistic", np.where(NOISY > 0, "yes", "no")),
    "multinomial": ("multinomial", np.array(["a", "b", "c"])[np.digitize(NOISY, [-0.6, 0.6])]),
    "poisson": ("poisson", rng.poisson(np.exp(ETA / 2))),
    "cox": ("cox", np.c_[np.ceil(4 * rng.exponential(np.exp(-ETA))), rng.random(N) < 0.8]),
    "huber": (wb.Huber(0.5), NOISY),
    "quantile": (wb.Quantile(0.3), NOISY),
}
every_loss = pytest.mark.parametrize("case", CASES)


def declare(case, kind=wb.Lasso, value=None, offset=OFFSET, **options):
    loss, y = CASES[case]
    return kind(X, y, value, loss=loss, offset=offset, **options)


def top_of(problem):
    return wb.path(problem, 1).grid[0]


def test_no_loss_is_left_out():
    assert set(LOSSES) <= set(CASES)


@every_loss
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (wb.Lasso, {}),
        (wb.Lasso, {"penalty_factors": [0, 1, 2, 1, 1], "weights": 1 + np.arange(N) % 3}),
        (wb.ElasticNet, {"intercept": False, "lower": 0}),
        (wb.GroupLasso, {"groups": [0, 1, 0, 2, 2], "standardize": True}),
    ],
    ids=["plain", "free column", "net", "groups"],
)
def test_the_default_grid_starts_where_the_model_empties(case, kind, options):
    problem = declare(case, kind, **options)
    top, penalised = top_of(problem), problem.l1_weights > 0
    at_top, below = (wb.solve(problem.at(share * top)).theta[penalised] for share in (1, 0.99))
    assert np.abs(at_top).max() < 1e-9
    assert np.abs(below).max() > 1e-5


def test_the_top_of_a_quantile_grid_with_ties_is_that_of_a_linear_program():
    y = np.round(NOISY)
    r = y - np.median(y)
    slopes = [(-0.5, 0.5) if each == 0 else (np.sign(each) / 2,) * 2 for each in r]
    within = np.c_[np.r_[X.T, -X.T] / N, -np.ones(2 * D)]
    balance = [[1] * N + [0]]
    found = optimize.linprog([0] * N + [1], within, [0] * 2 * D, balance, [0], [*slopes, (0, None)])
    assert top_of(wb.Lasso(X, y, loss=wb.Quantile())) == pytest.approx(found.fun, rel=1e-5)


@pytest.mark.parametrize("unit", [1.0, 1e6])
def test_a_ridge_grid_follows_the_size_of_the_counts(unit):
    problem = wb.ElasticNet(X, unit * CASES["poisson"][1], l1_ratio=0, loss="poisson")
    first, last = np.abs(wb.path(problem, 2).coefs).max(axis=1)
    assert first < 0.002 < 0.3 < last


@every_loss
@pytest.mark.parametrize("kind", [wb.Lasso, wb.ConstrainedLasso])
def test_a_path_is_its_fits(case, kind):
    problem = declare(case, kind)
    path = pickle.loads(pickle.dumps(wb.path(problem, 6)))
    fit = wb.solve(problem.at(path.grid[3]), "clarabel")
    assert path.coefs.shape == (6, *fit.coef.shape)
    assert_array_equal(path.coefs[3], path.coef(3))
    assert_allclose(path.coef(3), fit.coef, atol=1e-4)
    assert_allclose(path.intercepts[3], fit.intercept, atol=1e-3)
    assert wb.certify(fit.problem, path.coef(3), path.intercepts[3]).optimal
    assert not wb.certify(fit.problem, path.coef(1)).optimal
    assert path.support_sizes[0] == 0 < path.support_sizes[3] == len(fit.support)
    for how in ("mean", "link"):
        found = path.predict(X[:7], how, offset=OFFSET[:7])
        assert_allclose(found[..., 3], fit.predict(X[:7], how, offset=OFFSET[:7]), atol=1e-3)
    with pytest.raises(wb.InputError, match="offset"):
        path.predict(X)
    assert_array_equal(path.to_frame().iloc[3], path.coef(3).T.ravel())
    assert all(line in str(path) for line in ["with an offset", "+x0", *problem.loss.describe()])


@pytest.mark.parametrize("case", ["logistic", "multinomial"])
def test_a_wide_path_is_stored_sparsely_and_reads_the_same(case, monkeypatch):
    problem = declare(case, offset=None)
    usual = wb.path(problem, 4)
    monkeypatch.setattr(storage, "MOST_DENSE_COLUMNS", 0)
    wide = wb.path(problem, 4)
    assert sparse.issparse(wide.coefs)
    assert_allclose(wide.coef(2), usual.coef(2))
    assert_allclose(wide.predict(X), usual.predict(X))
    assert_array_equal(wide.predict(X, "class")[:, 2], usual.predict(X, "class")[:, 2])
    assert set(wide.predict(X, "class")[:, 3]) == set(CASES[case][1])
    assert list(wide.to_frame()) == list(usual.to_frame())
    assert str(wide) == str(usual)


@every_loss
@pytest.mark.parametrize("backend", ["auto", "clarabel"])
def test_the_mapping_holds_both_ways(case, backend):
    problem = declare(case)
    forward = wb.check_mapping(problem.at(0.3 * top_of(problem)), backend)
    backward = wb.check_mapping(declare(case, wb.ConstrainedLasso, 0.7), backend)
    assert forward.holds
    assert backward.holds
    assert forward.norm_difference < 1e-6
    if problem.loss.is_smooth:
        assert forward.one_to_one
        assert backward.one_to_one
        assert max(forward.fitted_difference, backward.fitted_difference) < 1e-4


@every_loss
@pytest.mark.parametrize("factor", [0.5, 0.999, 1.001])
def test_the_mapping_fails_for_fits_that_do_not_match(case, factor):
    problem = declare(case)
    penalised = wb.solve(problem.at(0.3 * top_of(problem)))
    constrained = wb.solve(declare(case, wb.ConstrainedLasso, factor * penalised.radius))
    assert not compare_forms(penalised, constrained).holds


@pytest.mark.parametrize("loss", [wb.Quantile(), wb.Huber(1e-3)], ids=repr)
def test_where_the_loss_is_linear_many_radii_share_a_penalty(loss):
    """With one column of ones the loss is linear between the responses 1 and 3."""
    ones, y = np.ones((4, 1)), [1.0, 3.0, 4.0, 5.0]
    near, far = (
        wb.solve(wb.ConstrainedLasso(ones, y, radius, loss=loss, intercept=False))
        for radius in (1.5, 2.5)
    )
    assert near.penalty == pytest.approx(far.penalty)
    assert wb.check_mapping(near.problem).holds
    penalised = wb.solve(wb.Lasso(ones, y, near.penalty, loss=loss, intercept=False))
    mappings = [compare_forms(each, penalised) for each in (near, far)]
    assert all(mapping.holds for mapping in mappings)
    assert any("linear" in str(mapping) for mapping in mappings)


def test_a_quantile_mapping_holds_in_uneven_units():
    uneven = X * 10.0 ** np.arange(-3, 2) + 100
    assert wb.check_mapping(wb.ConstrainedLasso(uneven, 1e5 * NOISY, 1e7, loss="quantile")).holds


@every_loss
def test_compare_scores_those_that_take_the_loss_and_says_why_others_do_not(case):
    problem = declare(case, value=0.03)
    found = wb.compare(problem, ["native", "clarabel", "osqp", "fista"], time_limit=600)
    assert all(row.certified or "Use " in row.message for row in found)
    assert found["clarabel"].given.error < 1e-5
    assert found["clarabel"].refined.false_nonzeros == 0
    assert found["fista"].is_supported == (case == "squares")
    assert found["native"].is_supported
    assert all(line in str(found) for line in problem.loss.describe())


@pytest.mark.parametrize("case", ["logistic", "multinomial", "poisson", "cox"])
@pytest.mark.parametrize("backend", ["osqp", "highs"])
@pytest.mark.parametrize("verb", [wb.solve, wb.path, wb.cross_validate, wb.check_mapping])
def test_a_backend_without_the_exponential_cone_says_what_to_use(case, backend, verb):
    with pytest.raises(wb.Unsupported, match=rf"{backend} lacks the exponential cone.*clarabel"):
        verb(declare(case, value=0.03), backend=backend)


@every_loss
def test_the_exact_path_is_for_least_squares_with_one_response(case):
    problem = declare(case)
    if case == "squares":
        shifted = wb.solve(wb.Lasso(X, NOISY - OFFSET, 0.1))
        assert_allclose(wb.exact_path(problem).coef_at(0.1), shifted.coef, atol=1e-9)
        assert wb.exact_path(problem).intercept_at(0.1) == pytest.approx(shifted.intercept)
    else:
        with pytest.raises(wb.Unsupported, match="Use path"):
            wb.exact_path(problem)


def test_audit_refuses_several_responses():
    with pytest.raises(wb.Unsupported, match="certify"):
        wb.audit(X, CASES["responses"][1], np.ones((D, 2)))
