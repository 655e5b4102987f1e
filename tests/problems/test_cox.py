"""The Cox loss: published fits, the forms of its response, wild risks and survival curves."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from loss_truth import LOSS_ARGUMENTS, case_of, cox_terms, loss_value
from numpy.testing import assert_allclose, assert_array_equal

import workbench as wb
from workbench.tuning.scores import SCORES, HeldOut

# Weeks of remission from leukaemia (Freireich et al. 1963), on 6-MP and on a placebo.
TREATED = [6, 6, 6, 6, 7, 9, 10, 10, 11, 13, 16, 17, 19, 20, 22, 23, 25, 32, 32, 34, 35]
PLACEBO = [1, 1, 2, 2, 3, 4, 4, 5, 5, 8, 8, 8, 8, 11, 11, 12, 12, 15, 17, 22, 23]
TIME = np.r_[TREATED, PLACEBO]
EVENT = np.r_[[1, 1, 1, 0, 1, 0, 1, 0, 0, 1, 1, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0], [1] * 21]
X, Y = np.repeat([[0.0], [1.0]], 21, axis=0), np.c_[TIME, EVENT]

both_ties = pytest.mark.parametrize("name", ["cox", "breslow"])


@pytest.mark.parametrize(
    ("ties", "unevenness", "coef", "curve", "concordance"),
    [
        ("efron", 0, 1.572125149, [0.922669541, 0.379408903, 0.058021300], 0.690042076),
        ("efron", 1, 1.674927687, [0.935431085, 0.352141692, 0.042258049], 0.708973901),
        ("breslow", 0, 1.509191413, [0.924969594, 0.400871294, 0.069733381], 0.690042076),
        ("breslow", 1, 1.615703857, [0.936967469, 0.370397792, 0.051388839], 0.708973901),
    ],
)
def test_coxph_and_survfit_of_r(ties, unevenness, coef, curve, concordance):
    """The figures are from survival 3.8."""
    rows = np.arange(42)
    weights, offset = 1 + unevenness * (rows % 3), unevenness * (rows % 4) / 4
    fit = wb.solve(wb.Lasso(X, Y, 0, loss=wb.Cox(ties), weights=weights, offset=offset))
    assert_allclose(fit.coef, coef, atol=1e-7)
    assert_allclose(fit.survival([[1]], [1, 8, 22.5], offset=[unevenness / 2]), [curve], atol=1e-7)
    whole = HeldOut(fit.problem, rows, rows, lambda X: (X @ fit.coef)[None])
    assert SCORES["concordance"].of(whole) == pytest.approx(concordance, abs=1e-9)


@pytest.mark.parametrize(
    "y",
    [
        Y.tolist(),
        list(zip(TIME, EVENT == 1, strict=True)),
        pd.DataFrame({"weeks": TIME, "relapsed": EVENT == 1}),
        pd.DataFrame({"weeks": TIME, "relapsed": EVENT == 1}).convert_dtypes(),
        pl.DataFrame({"weeks": TIME, "relapsed": EVENT == 1}),
        np.rec.fromarrays([TIME, EVENT], names="time,event"),
        np.rec.fromarrays([EVENT == 1, TIME], names="event,time"),
    ],
)
def test_every_form_of_the_response(y):
    assert_array_equal(wb.Lasso(X, y, loss="cox").y, Y)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (TIME, {}, r"two columns \(time, event\)"),
        (Y[:, ::-1], {}, "Put the time first"),
        (np.c_[TIME, EVENT + 1], {}, "has 2 at row 0"),
        (np.c_[TIME - 2, EVENT], {}, "negative time -1 at row 21"),
        (np.c_[TIME, 0 * EVENT], {}, "no events"),
        (Y, {"weights": 1 - EVENT}, "no events"),
        (np.where(Y == 35, np.nan, Y), {}, "NaN at row 20"),
        (
            pd.DataFrame({"time": TIME, "event": [None, *EVENT[1:]]}, dtype="Int64"),
            {},
            "NaN at row 0",
        ),
        (pd.DataFrame({"time": TIME, "event": "dead"}), {}, "only numbers"),
        (pd.DataFrame({"time": pd.to_timedelta(TIME, "D"), "event": EVENT}), {}, "only numbers"),
    ],
)
def test_bad_input_is_named(y, options, message):
    with pytest.raises(wb.InputError, match=message):
        wb.Lasso(X, y, 0.1, loss="cox", **options)


def test_an_unknown_rule_for_ties_is_refused():
    with pytest.raises(wb.InputError, match="efron"):
        wb.Cox(ties="exact")


@both_ties
@pytest.mark.parametrize("direction", [-1, 1])
@pytest.mark.parametrize("n", [7, 32, 45])
def test_predictors_that_span_thousands(name, direction, n):
    case, rng = case_of(name, "lasso", "weighted", n=n), np.random.default_rng(n)
    loss, move = case.problem().loss, rng.normal(size=n)
    eta = direction * 900 * (case.y[:, 0] // 2) + rng.normal(size=n)
    assert loss.value(eta) == pytest.approx(loss_value(name, case.y, case.weights, eta), rel=1e-11)
    gradient, product = np.zeros((2, n))
    for row, weight, shares, _ in cox_terms(case.y, case.weights, name == "cox"):
        p = shares * np.exp(np.minimum(eta - eta[shares > 0].max(), 0))
        p /= p.sum()
        gradient += weight * p - case.weights * (np.arange(n) == row)
        product += weight * p * (move - p @ move)
    assert_allclose(-loss.residual(eta) * case.weights, gradient, atol=1e-14)
    assert_allclose(loss.hessian_times(eta, move) * case.weights, product, atol=1e-14)


def test_breslows_weights_are_repeated_rows():
    case, counts = case_of("breslow", "lasso"), np.arange(32) % 3
    loss = LOSS_ARGUMENTS["breslow"]
    weighted = wb.solve(wb.Lasso(case.X, case.y, 0.03, loss=loss, weights=counts))
    repeated = wb.solve(
        wb.Lasso(case.X.repeat(counts, 0), case.y.repeat(counts, 0), 0.03, loss=loss)
    )
    assert_allclose(weighted.coef, repeated.coef, atol=1e-8)
    assert_allclose(weighted.survival(case.X), repeated.survival(case.X), atol=1e-8)


def test_an_empty_model_has_the_curve_of_nelson_and_aalen():
    fit = wb.solve(wb.Lasso(X[21:], Y[21:], 1, loss=wb.Cox("breslow")))
    hazards = np.cumsum([0, 0, 2 / 21, 2 / 19, 0, 1 / 17])
    assert_allclose(fit.survival(X[:1], [0, 0.9, 1, 2, 2.5, 3])[0], np.exp(-hazards))
    assert_array_equal(fit.baseline.times, np.unique(PLACEBO))
    assert fit.survival(X, 23) == pytest.approx(fit.survival(X, np.inf))


@both_ties
@pytest.mark.parametrize("origin", [-1e6, 1e6])
def test_the_origin_of_a_column_changes_no_curve(name, origin):
    case = case_of(name, "lasso", "weighted")
    usual, offset = wb.solve(case.problem()), case.options["offset"]
    fit = wb.solve(
        wb.Lasso(case.X + origin, case.y, case.value, loss=LOSS_ARGUMENTS[name], **case.options)
    )
    assert fit.intercept == 0
    assert_allclose(fit.coef, usual.coef, atol=1e-7)
    assert_allclose(
        fit.survival(case.X + origin, offset=offset),
        usual.survival(case.X, offset=offset),
        atol=1e-7,
    )


def test_a_relative_hazard_that_no_double_holds_is_refused():
    fit = wb.solve(wb.Lasso(X + 2000, Y, 0.1, loss="cox"))
    assert_allclose(fit.predict(X), np.exp(X @ fit.coef))
    with pytest.raises(wb.InputError, match='kind "link"'):
        fit.predict(X + 2000)


def test_survival_refuses_what_has_no_curve():
    fit = wb.solve(wb.Lasso(X, Y, 0.1, loss="cox"))
    for times in ([-1], [np.nan], [[1, 2]]):
        with pytest.raises(wb.InputError, match="times must"):
            fit.survival(X, times)
    with pytest.raises(wb.InputError, match='loss="cox"'):
        wb.solve(wb.Lasso(X, TIME, 0.1)).survival(X)


def test_many_rows_are_for_native_alone():
    problem = case_of("cox", "lasso", n=20_000).problem()
    assert wb.solve(problem).backend == "native"
    with pytest.raises(wb.Unsupported, match=r"at most [\d,]+ rows.*native"):
        wb.solve(problem, "clarabel")


def test_the_two_columns_may_come_as_a_pair():
    assert_array_equal(wb.Lasso(X, (TIME, EVENT), loss="cox").y, wb.Lasso(X, Y, loss="cox").y)


def test_held_out_hazards_that_overflow_are_refused_as_predict_refuses_them():
    validation = wb.cross_validate(wb.Lasso(X + 2000, Y, loss="cox"), [0.01], folds=3)
    with pytest.raises(wb.InputError, match="no double holds"):
        _ = validation.predictions


@pytest.mark.parametrize("sign", [1, -1])
def test_a_calendar_year_neither_overflows_nor_underflows_silently(sign):
    rng = np.random.default_rng(0)
    years = 2000 + rng.normal(size=(60, 1))
    times = rng.exponential(np.exp(sign * (2000 - years[:, 0])))
    fit = wb.solve(wb.Lasso(years, np.c_[times, np.ones(60)], 0.01, loss="cox"))
    assert np.ptp(fit.predict(years, "link")) > 1
    with pytest.raises(wb.InputError, match="no double holds"):
        fit.predict(years)
