import numpy as np
import pytest
from numpy.testing import assert_allclose
from regression_truth import BACKENDS, Case, case_of, draw, largest_penalty, option_sets

import workbench as wb
from workbench.tuning.mapping import compare_forms

X, y = draw(0)
TOP = largest_penalty(X, y)
LEAST_SQUARES = np.linalg.lstsq(X - X.mean(axis=0), y)[0]


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_penalty_gives_its_solutions_norm_and_comes_back(backend):
    expected = Case("lasso", X, y, 0.2).solution().coef
    mapping = wb.check_mapping(wb.Lasso(X, y, 0.2), backend)
    assert mapping.holds
    assert mapping.one_to_one
    assert isinstance(mapping.twin, wb.ConstrainedLasso)
    assert mapping.twin.radius == pytest.approx(np.abs(expected).sum(), rel=1e-8)
    assert mapping.round_trip == pytest.approx(0.2, rel=1e-7)
    assert mapping.fit.backend == mapping.twin_fit.backend == backend
    assert_allclose(mapping.twin_fit.coef, expected, atol=1e-8)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_radius_gives_the_largest_correlation_and_comes_back(backend):
    expected = Case("constrained-lasso", X, y, 3.0).solution()
    residual = y - expected.intercept - X @ expected.coef
    mapping = wb.check_mapping(wb.ConstrainedLasso(X, y, 3.0), backend)
    assert mapping.holds
    assert mapping.one_to_one
    assert isinstance(mapping.twin, wb.Lasso)
    assert mapping.twin.penalty == pytest.approx(np.abs(X.T @ residual).max() / 40, rel=1e-7)
    assert mapping.round_trip == pytest.approx(3.0, rel=1e-7)


@pytest.mark.parametrize("options", option_sets(40, 8))
@pytest.mark.parametrize("name", ["lasso", "constrained-lasso"])
def test_the_twin_keeps_every_option(name, options):
    case = case_of(name, options)
    mapping = wb.check_mapping(case.problem())
    assert mapping.holds
    assert_allclose(mapping.twin_fit.coef, case.solution().coef, atol=1e-7)


def test_every_large_penalty_gives_radius_zero():
    mapping = wb.check_mapping(wb.Lasso(X, y, 5 * TOP))
    assert (mapping.holds, mapping.one_to_one, mapping.twin.radius) == (True, False, 0)
    assert mapping.round_trip == pytest.approx(TOP)
    assert "flat" in str(mapping)


def test_radius_zero_gives_the_least_penalty_that_empties_the_model():
    mapping = wb.check_mapping(wb.ConstrainedLasso(X, y, 0))
    assert (mapping.holds, mapping.one_to_one) == (True, False)
    assert mapping.twin.penalty == pytest.approx(TOP)


def test_every_large_radius_gives_penalty_zero():
    mapping = wb.check_mapping(wb.ConstrainedLasso(X, y, 100))
    assert (mapping.holds, mapping.one_to_one, mapping.twin.penalty) == (True, False, 0)
    assert mapping.round_trip == pytest.approx(np.abs(LEAST_SQUARES).sum())
    assert "flat" in str(mapping)


@pytest.mark.parametrize("kind", [wb.Lasso, wb.ConstrainedLasso])
def test_interpolating_fits_share_their_fitted_values(kind):
    wide, short = draw(1, 10, 30)
    mapping = wb.check_mapping(kind(wide, short, 0 if kind is wb.Lasso else 1e3))
    assert mapping.holds
    assert not mapping.one_to_one
    assert_allclose(mapping.twin_fit.predict(wide), short, atol=1e-7)


def test_it_says_when_the_coefficients_are_not_unique():
    mapping = wb.check_mapping(wb.Lasso(np.c_[X, X[:, 0]], y, 0.2))
    assert mapping.holds
    assert "not unique" in str(mapping)
    assert "not unique" not in str(wb.check_mapping(wb.Lasso(X, y, 0.2)))


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_it_holds_in_any_units(unit):
    assert wb.check_mapping(wb.Lasso(X, y * unit, 0.2 * unit)).holds
    assert wb.check_mapping(wb.ConstrainedLasso(X * unit, y, 3 / unit)).holds


@pytest.mark.parametrize("factor", [0.5, 0.9999, 1.0001])
def test_fits_that_do_not_match_fail(factor):
    penalised = wb.solve(wb.Lasso(X, y, 0.2))
    constrained = wb.solve(wb.ConstrainedLasso(X, y, factor * penalised.radius))
    for mapping in compare_forms(penalised, constrained), compare_forms(constrained, penalised):
        assert not mapping.holds
        assert "FAILS" in str(mapping)


def test_an_estimator_without_a_twin_is_refused():
    with pytest.raises(wb.Unsupported, match="ConstrainedLasso"):
        wb.check_mapping(wb.ElasticNet(X, y, 0.2))
