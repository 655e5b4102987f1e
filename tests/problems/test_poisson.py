"""The Poisson loss, on a published table and on counts of any size."""

from decimal import Decimal

import numpy as np
import pytest
from loss_truth import case_of
from numpy.testing import assert_allclose

import workbench as wb

# Coronary deaths among British doctors (Doll and Hill 1966): smokers, then the others, by age.
DEATHS = np.array([32, 104, 206, 186, 102, 2, 12, 28, 28, 31])
YEARS = np.array([52407, 43248, 28612, 12663, 5317, 18790, 10673, 5710, 2585, 1462])
AGE, SMOKES = np.tile(np.arange(1, 6), 2), np.repeat([1, 0], 5)
DOCTORS = np.c_[AGE, AGE**2, SMOKES, SMOKES * AGE]


def test_the_published_deviance_of_the_british_doctors():
    fit = wb.solve(wb.Lasso(DOCTORS, DEATHS, 0, loss="poisson", offset=np.log(YEARS)))
    expected = fit.predict(DOCTORS, offset=np.log(YEARS))
    assert 2 * 10 * fit.objective == pytest.approx(1.64, abs=0.005)
    assert ((DEATHS - expected) ** 2 / expected).sum() == pytest.approx(1.55, abs=0.005)
    with pytest.raises(wb.InputError, match="new rows need one"):
        fit.predict(DOCTORS)


def test_an_offset_is_the_same_as_rates_weighted_by_their_exposure():
    counts = wb.Lasso(DOCTORS, DEATHS, 0.5, loss="poisson", offset=np.log(YEARS))
    rates = wb.Lasso(DOCTORS, DEATHS / YEARS, 0.5 / YEARS.mean(), loss="poisson", weights=YEARS)
    assert_allclose(wb.solve(counts).coef, wb.solve(rates).coef, atol=1e-7)


@pytest.mark.parametrize("backend", ["native", "clarabel"])
@pytest.mark.parametrize("unit", [1e-60, 1e-9, 1e12, 1e60])
def test_the_size_of_the_counts_moves_only_the_intercept(unit, backend):
    case = case_of("poisson", "lasso")
    usual = wb.solve(case.problem())
    fit = wb.solve(wb.Lasso(case.X, case.y * unit, case.value * unit, loss="poisson"), backend)
    assert_allclose(fit.coef, usual.coef, atol=1e-7)
    assert fit.intercept == pytest.approx(usual.intercept + np.log(unit), abs=1e-7)


def test_huge_counts_with_their_own_small_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 3))
    y = rng.poisson(np.exp(32 + X @ [0.5, -0.2, 0]))
    fit = wb.solve(wb.Lasso(X, y, 1e6, loss="poisson"))
    assert_allclose([fit.intercept, *fit.coef], [32, 0.5, -0.2, 0], atol=1e-7)
    eta = fit.predict(X, "link")
    rows = zip(map(Decimal, eta), map(Decimal, y.tolist()), strict=True)
    truth = sum(e.exp() - count - count * (e - count.ln()) for e, count in rows) / 30
    assert fit.problem.loss.value(eta) == pytest.approx(float(truth), rel=1e-7)


@pytest.mark.parametrize("offset", [20, 50, 100, 400])
def test_an_empty_model_that_is_far_off_lowers_no_standard(offset):
    case = case_of("poisson", "lasso")
    options = {"offset": np.full(32, offset), "penalty_factors": np.r_[0, np.ones(6)]}
    X = np.c_[np.ones(32), case.X]
    problem = wb.Lasso(X, case.y, case.value, loss="poisson", intercept=False, **options)
    fit = wb.solve(problem)
    assert_allclose(fit.coef[1:], wb.solve(case.problem()).coef, atol=1e-7)
    assert not wb.certify(problem, fit.coef * np.r_[1, np.full(6, 1.001)]).optimal


def test_a_mean_that_no_double_holds_is_refused():
    fit = wb.solve(case_of("poisson", "lasso").problem())
    far = 1e4 * np.sign(fit.coef)[None]
    with pytest.raises(wb.InputError, match='kind "link"'):
        fit.predict(far)
    assert np.isfinite(fit.predict(far, "link")).all()


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.r_[DEATHS[:9], -1], {}, "negative count -1 at position 9"),
        (0 * DEATHS, {}, "All the counts in y are zero"),
        (DEATHS * SMOKES, {"weights": 1 - SMOKES}, "All the counts in y are zero"),
        (np.r_[np.nan, DEATHS[1:]], {}, "NaN at position 0"),
        (DEATHS * 1e200, {}, "Change its units"),
        (np.c_[DEATHS, DEATHS], {}, "one value per row"),
        (DEATHS, {"offset": np.r_[-np.inf, AGE[1:]]}, "offset has infinity at position 0"),
    ],
)
def test_bad_input_is_named(y, options, message):
    with pytest.raises(wb.InputError, match=message):
        wb.Lasso(DOCTORS, y, 0.1, loss="poisson", **options)
