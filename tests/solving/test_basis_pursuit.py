"""Basis pursuit: recovery, both ends of the noise, and its place among the lasso's forms."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from regression_truth import draw
from scipy import sparse

import workbench as wb
from workbench.certificates.checker import Checker
from workbench.coefs import Coefs

TALL, WIDE = draw(0, 40, 8), draw(1, 20, 50)
SIZES = pytest.mark.parametrize("data", [TALL, WIDE], ids=["tall", "wide"])


def least_squares(X, y):
    design = np.c_[X, np.ones(len(y))]
    coef = np.linalg.lstsq(design, y)[0]
    return coef[:-1], np.sqrt(np.mean((y - design @ coef) ** 2))


@pytest.mark.parametrize("n", [30, 100])
def test_it_recovers_a_sparse_vector_with_exact_zeros(n):
    rng, coef = np.random.default_rng(0), np.r_[3.0, -1.0, 1e-4, np.zeros(77)]
    X = rng.normal(size=(n, 80))
    fit = wb.solve(wb.BasisPursuit(X, X @ coef + 5))
    assert (fit.backend, fit.penalty, list(fit.support)) == ("native", 0, [0, 1, 2])
    assert_allclose([fit.intercept, *fit.coef], [5, *coef], atol=1e-12)
    assert fit.certificate.unique


def test_an_identity_design_is_soft_thresholding():
    y = np.array([5.0, -3.0, 1.0, 0.5])  # the threshold 2 leaves the residual (2, -2, 1, 0.5)
    fit = wb.solve(wb.BasisPursuit(np.eye(4), y, (9.25 / 4) ** 0.5, intercept=False))
    assert_allclose(fit.coef, [3, -1, 0, 0], atol=1e-12)
    assert (fit.penalty, fit.radius) == pytest.approx((2 / 4, 4))


@pytest.mark.parametrize("times", [1.01, 2, 100])
def test_a_noise_that_the_empty_model_meets_matches_the_least_penalty(times):
    X, y = TALL
    fit = wb.solve(wb.BasisPursuit(X, y, times * y.std()))
    assert fit.penalty == pytest.approx(np.abs(X.T @ (y - y.mean())).max() / len(y))


@pytest.mark.parametrize("noise", [1e-3, 1e-6, 1e-9, 1e-12, 1e-16])
def test_a_tiny_noise_is_near_none(noise):
    exact, fit = (wb.solve(wb.BasisPursuit(*WIDE, each), "native") for each in (0, noise))
    assert_allclose(fit.coef, exact.coef, atol=100 * noise + 1e-10)


@pytest.mark.parametrize("share", [1 - 1e-6, 1 - 1e-12, 1, 1 + 1e-12, 5])
def test_the_noise_of_the_empty_model(share):
    fit = wb.solve(wb.BasisPursuit(*TALL, share * TALL[1].std()), "native")
    assert len(fit.support) == (share < 1)


@pytest.mark.parametrize("backend", ["auto", "clarabel"])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_too_little_noise_names_the_least_which_then_works(backend, noise):
    with pytest.raises(wb.InputError, match="infeasible") as caught:
        wb.solve(wb.BasisPursuit(*TALL, noise), backend)
    named, (coef, least) = (
        float(re.search(r"is (0\.\d+)", str(caught.value))[1]),
        least_squares(*TALL),
    )
    assert named == pytest.approx(least, rel=1e-12)
    assert_allclose(wb.solve(wb.BasisPursuit(*TALL, named)).coef, coef, atol=1e-6)


def test_a_fit_without_the_least_norm_is_refused():
    assert not wb.certify(wb.BasisPursuit(*WIDE), least_squares(*WIDE)[0]).optimal
    (coef, least), X = least_squares(*TALL), np.c_[TALL[0], TALL[0][:, 0]]
    wasteful = np.r_[coef[0] + 1, coef[1:], -1]
    for noise in (least * (1 - 1e-11), least, least * (1 + 1e-15)):
        assert not wb.certify(wb.BasisPursuit(X, TALL[1], noise), wasteful).optimal


def test_the_intercept_counts_in_the_noise():
    fit = wb.solve(wb.BasisPursuit(*TALL, 1.0))
    assert not wb.certify(fit.problem, fit.coef, fit.intercept + 0.01).feasible
    assert wb.certify(fit.problem.at(9.0), 0 * fit.coef, TALL[1].mean() + 1).optimal


@SIZES
@pytest.mark.parametrize("options", [{}, {"equalities": "sum"}])
def test_every_form_maps_to_every_other(data, options):
    options = options and {"equalities": (np.ones(data[0].shape[1]), 1.0)}
    fit = wb.solve(wb.Lasso(*data, 0.2, **options))
    assert fit.noise == pytest.approx(np.sqrt(np.mean((data[1] - fit.predict(data[0])) ** 2)))
    values = {"penalty": 0.2, "radius": fit.radius, "noise": fit.noise}
    for kind in (wb.Lasso, wb.ConstrainedLasso, wb.BasisPursuit):
        for to in sorted(set(values) - {kind.tuning_name}):
            mapping = wb.check_mapping(kind(*data, values[kind.tuning_name], **options), to=to)
            assert mapping.holds
            assert mapping.one_to_one
            assert mapping.twin.tuning == pytest.approx(values[to], rel=1e-6)
    for each in (mapping.penalised, mapping.constrained, mapping.pursuit):
        assert_allclose(each.coef, fit.coef, atol=1e-7)


@SIZES
def test_the_mapping_holds_at_its_flat_ends(data):
    total = {"equalities": (np.ones(data[0].shape[1]), 1.0)}
    ends = [
        (kind(*data, value), "noise")
        for kind in (wb.Lasso, wb.ConstrainedLasso)
        for value in (0, 99)
    ]
    pursuits = [wb.BasisPursuit(*data, 99), wb.BasisPursuit(*data, 99, **total)]
    pursuits += [wb.BasisPursuit(*data)] * (data is WIDE)
    for problem, to in ends + [(each, to) for each in pursuits for to in ("penalty", "radius")]:
        mapping = wb.check_mapping(problem, to=to)
        assert (mapping.holds, mapping.one_to_one) == (True, False), str(mapping)


def test_only_least_squares_has_a_noise():
    with pytest.raises(wb.Unsupported, match="least-squares"):
        wb.check_mapping(wb.Lasso(*TALL, 0.1, loss="huber"), to="noise")
    with pytest.raises(wb.InputError, match="'radius' or 'noise'"):
        wb.check_mapping(wb.Lasso(*TALL, 0.1), to="penalty")


@SIZES
def test_paths_and_cross_validation_need_no_noise(data):
    problem = wb.BasisPursuit(*data)
    path = wb.path(problem, 8)
    assert (path.grid[0], path.radii[0], path.notes) == (pytest.approx(data[1].std()), 0, ())
    assert_allclose(wb.path(wb.Lasso(*data), path.penalties).coefs, path.coefs, atol=1e-7)
    validation = wb.cross_validate(problem, 10, folds=3)
    assert validation.one_se.noise >= validation.best.noise
    assert {0, 1} <= set(validation.best.support)


@pytest.mark.parametrize("store", [np.array, sparse.csc_array])
@pytest.mark.parametrize("first", [1.0, 1e10])
def test_one_huge_column_leaves_the_other_its_closed_form(first, store):
    X, y = store(np.diag([1e10, 1.0])), [first, 1.0]
    for kind, value, second in [
        (wb.BasisPursuit, 0.0, 1.0),
        (wb.BasisPursuit, 0.1, 1 - 0.1 * 2**0.5),
        (wb.DantzigSelector, 0.0, 1.0),
        (wb.DantzigSelector, 0.1, 0.8),
    ]:
        fit = wb.solve(kind(X, y, value, intercept=False), "native")
        assert fit.coef == pytest.approx([first / 1e10, second], rel=1e-8, abs=0)


@pytest.mark.parametrize("kind", [wb.BasisPursuit, wb.DantzigSelector])
def test_a_huge_row_excuses_no_error_in_the_others(kind):
    """The last column is the first one's better twin, by less than the huge row's rounding."""
    X = np.c_[np.diag([1e10, 1.0, 1.0]), [1.000001e10, 0, 0]]
    problem, twin = kind(X, [1e10, 1.0, 1e-5], 0.0, intercept=False), 1 / 1.000001
    checker = Checker(problem, 1e-8)
    z = {wb.BasisPursuit: [3e-10, 3, 3], wb.DantzigSelector: [3e-20, 3, 3, 0]}[kind]

    def passes(coef, z):
        answer = np.zeros(1), Coefs.of(np.array([coef]))
        return checker.judge(*answer, duals=np.array([z], float))[0].optimal

    right = [z[0] * twin, *z[1:]]
    assert passes([0, 1, 1e-5, twin], right)
    assert not passes([1, 1, 1e-5, 0], z)
    assert not passes([0, 1 - 1e-6, 1e-5, twin], right)
    assert not passes([0, 1, 0, twin], [*right[:2], 0, *right[3:]])


@pytest.mark.parametrize("seed", range(6))
def test_the_least_noise_gives_least_squares_on_uneven_columns_far_from_zero(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(25, 5)) * np.geomspace(0.01, 100, 5) + 100, rng.normal(size=25)
    centred = X - X.mean(axis=0)
    coef = np.linalg.lstsq(centred, y)[0]
    fit = wb.solve(wb.BasisPursuit(X, y, np.std(y - centred @ coef)), "native")
    assert np.std(centred @ (fit.coef - coef)) < 1e-4
