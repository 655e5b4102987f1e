"""`debias` against the classical formulas, under harmless changes, and in simulation."""

import pickle
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import optimize, sparse, stats
from scipy.special import expit

import workbench as wb
from workbench.backends.native import nodewise


def data(n, d, seed=0, correlation=0.0):
    rng = np.random.default_rng(seed)
    X = (1 - correlation) ** 0.5 * rng.normal(size=(n, d))
    X += correlation**0.5 * rng.normal(size=(n, 1))
    theta = np.r_[2, -1.5, 1, np.zeros(d - 3)]
    return X, X @ theta + rng.normal(size=n), theta


def least_squares(X, y, w):
    """Estimates, classical standard errors, those of HC2, and the rows that each rests on."""
    inverse = np.linalg.pinv(X * w[:, None] ** 0.5)
    coef, leverage = inverse @ (y * w**0.5), np.diag(X * w[:, None] ** 0.5 @ inverse)
    squares = w * (y - X @ coef) ** 2
    classical = squares.sum() / (len(y) - X.shape[1]) * (inverse**2).sum(axis=1)
    rows = (inverse**2 @ w) ** 2 / (inverse**4 @ w**2)
    return coef, classical**0.5, (inverse**2 @ (squares / (1 - leverage))) ** 0.5, rows


@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("intercept", [True, False])
def test_few_columns_give_the_classical_intervals_or_wider(layout, intercept):
    X, y, _ = data(40, 6, correlation=0.5)
    X, offset = X + 3, np.linspace(0, 5, 40)
    found = wb.debias(wb.Lasso(layout(X), y + offset, offset=offset, intercept=intercept), 0.9)
    B, left = np.c_[X, np.ones((40, int(intercept)))], 34 - intercept
    coef, classical, sandwich, rows = np.array(least_squares(B, y, np.ones(40)))[:, :6]
    assert found.is_classical
    error = np.maximum(classical, sandwich)
    share = (classical / error) ** 2
    t = stats.t(1 / (share / left + (1 - share) / rows))
    np.testing.assert_allclose(found.lower, coef - t.ppf(0.95) * error, rtol=1e-9)
    np.testing.assert_allclose(found.upper, coef + t.ppf(0.95) * error, rtol=1e-9)
    np.testing.assert_allclose(found.p_values, 2 * t.sf(abs(coef) / error), rtol=1e-8)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("is_weighted", [True, False])
def test_uneven_noise_takes_the_larger_standard_error(layout, is_weighted):
    X, y, _ = data(80, 6)
    y += 3 * X[:, 0] * np.random.default_rng(1).normal(size=80)
    w = np.linspace(1, 9, 80) if is_weighted else np.ones(80)
    found = wb.debias(wb.Lasso(layout(X), y, weights=w))
    coef, classical, sandwich, _ = least_squares(np.c_[X, np.ones(80)], y, w)
    assert sandwich[0] > classical[0] and (sandwich < classical).any()
    np.testing.assert_allclose(found.coef, coef[:6])
    np.testing.assert_allclose(found.standard_error, np.maximum(classical, sandwich)[:6])


@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
def test_logistic_maximises_firths_likelihood(layout):
    X, y, _ = data(150, 4)
    B, classes, offset = np.c_[X, np.ones(150)], y + 2 * np.sin(np.arange(150)) > 0, X[:, 3] + 1

    def information(b):
        return (B.T * expit(B @ b + offset) * expit(-B @ b - offset)) @ B

    def objective(b):
        eta = B @ b + offset
        return np.logaddexp(0, eta).sum() - eta @ classes - np.linalg.slogdet(information(b))[1] / 2

    best = optimize.minimize(objective, np.zeros(5)).x
    error = np.linalg.inv(information(best)).diagonal()[:4] ** 0.5
    found = wb.debias(wb.Lasso(layout(X), classes, loss="logistic", offset=offset))
    assert (abs(found.coef - best[:4]) < 0.01 * error).all()
    np.testing.assert_allclose(found.upper - found.lower, 2 * 1.96 * error, rtol=0.005)


def test_holm_by_its_definition():
    found = wb.debias(wb.Lasso(*data(14, 7)[:2]))
    p = found.p_values
    expected = [min(max(q * (p >= q).sum() for q in p[p <= own]), 1) for own in p]
    np.testing.assert_allclose(found.adjusted_p_values, expected)
    assert list(found.significant) == [j for j in range(7) if expected[j] <= 0.05]


def test_many_correlated_columns_are_covered():
    """The refit on the lasso's whole support covers about 0.8 here."""
    covered, lengths = [], []
    for seed in range(30):
        X, y, theta = data(60, 80, seed, correlation=0.8)
        found = wb.debias(wb.Lasso(X, y))
        covered.append((found.lower <= theta) & (theta <= found.upper))
        lengths.append(np.median(found.upper - found.lower))
    assert np.mean(covered, axis=0)[:3].mean() > 0.9
    assert 0.93 < np.mean(covered) < 0.97
    assert np.mean(lengths) < 1.5 * 2 * 1.96 / (0.2 * 60) ** 0.5  # against an oracle's


def test_a_small_noisy_group_is_covered():
    """The classical interval covers about 0.6 here."""
    rng, X = np.random.default_rng(0), np.c_[np.arange(100) < 10, data(100, 3)[0]]
    draws = [wb.debias(wb.Lasso(X, rng.normal(0, 1 + 2 * X[:, 0]))) for _ in range(200)]
    assert np.mean([found.p_values[0] > 0.05 for found in draws]) > 0.9


def test_effects_that_the_search_can_barely_find_are_covered():
    """Counting only the controls' degrees of freedom covers about 0.9 here."""
    covered, theta = [], 1.0 * (np.arange(64) < 17)
    for seed in range(25):
        X, y, first = data(60, 64, seed)
        with suppress(wb.InputError):
            found = wb.debias(wb.Lasso(X, y + X @ (theta - first)))
            covered.append(((found.lower <= 1) & (found.upper >= 1))[:17])
    assert len(covered) > 15 and np.mean(covered) > 0.92


@pytest.mark.parametrize("loss", ["squares", "logistic"])
def test_what_must_not_matter(loss):
    X, y, _ = data(70, 75)
    y = y if loss == "squares" else y + 2 * np.sin(np.arange(70)) > 0
    expected, units = wb.debias(wb.Lasso(X, y, loss=loss)), np.geomspace(1e-8, 1e8, 75)
    assert not expected.is_classical and 1 in expected.controls
    padded = np.r_[X, 100 * X[:5]], np.r_[y, y[5:10]]
    for problem, scale, n_jobs in [
        (wb.Lasso((X + 1e5) * units, y, loss=loss), units, None),
        (wb.Lasso(sparse.csc_array(X), y, 1e-9, loss=loss, standardize=True), 1, 2),
        (wb.ElasticNet(*padded, 1e9, loss=loss, weights=np.arange(75) < 70), 1, None),
    ]:
        found = wb.debias(problem, n_jobs=n_jobs)
        np.testing.assert_allclose(found.lower * scale, expected.lower, atol=1e-6)
        np.testing.assert_allclose(found.upper * scale, expected.upper, atol=1e-6)
    assert "penalty plays no part" in str(found)


def test_logistic_intervals_reach_outwards_and_agree_with_the_p_values():
    X, y, _ = data(100, 80)
    found = wb.debias(wb.Lasso(X, y + X[:, 3:9].sum(axis=1) / 2 > 0, loss="logistic"))
    assert found.attenuation > 1 and "times as far" in " ".join(found.assumptions)
    assert ((found.lower * found.upper > 0) == (found.p_values < 0.05)).all()
    assert found.upper[0] - found.coef[0] > found.coef[0] - found.lower[0]


def test_a_rare_column_of_one_class_has_one_end():
    X, y, _ = data(80, 30)
    classes = y + 3 * np.sin(np.arange(80)) > 0
    rare = [np.isin(np.arange(80), np.flatnonzero(rows)[:2]) for rows in (classes, ~classes)]
    found = wb.debias(wb.Lasso(np.c_[X, *rare], classes, loss="logistic"))
    assert list(np.flatnonzero(np.isinf(found.upper))) == [30]
    assert list(np.flatnonzero(np.isinf(found.lower))) == [31]
    assert (found.p_values[30:] > 0.05).all() and "classes: 'x30', 'x31'" in str(found)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
def test_columns_that_separate_some_rows_leave_the_other_intervals(layout):
    X, y, _ = data(300, 3)
    classes, rows = y + 4 * np.sin(np.arange(300)) > 0, np.arange(300)
    classes[:5], classes[5:9] = False, True
    levels = (rows >= 5) & (rows < 150), rows >= 150  # so the reference has a single class
    X = np.c_[X, *levels, (rows >= 5) & (rows < 9)]
    found = wb.debias(wb.Lasso(layout(X), classes, loss="logistic"))
    assert list(found.separation) == [0, 0, 0, 1, 1, 1] and np.isinf(found.upper[3:]).all()
    others = wb.debias(wb.Lasso(X[9:, :4], classes[9:], loss="logistic"))
    np.testing.assert_allclose(found.lower[:3], others.lower[:3], atol=0.05)
    np.testing.assert_allclose(found.upper[:3], others.upper[:3], atol=0.05)


def test_an_unpenalised_column_is_always_allowed_for():
    X, y, _ = data(50, 60)
    assert 9 not in wb.debias(wb.Lasso(X, y)).controls
    assert 9 in wb.debias(wb.Lasso(X, y, penalty_factors=np.arange(60) != 9)).controls


@pytest.mark.parametrize("d", [8, 52, 90])
def test_columns_that_the_data_cannot_tell_apart_have_no_interval(d):
    X, y, _ = data(60, d)
    X = np.c_[X, 3 * X[:, 0] + 1, np.full(60, 7.0), X[:, 4] - X[:, 5]]
    found, missing = wb.debias(wb.Lasso(X, y)), [0, 4, 5, d, d + 1, d + 2]
    assert list(found.unidentified) == missing and list(found.significant) == [1, 2]
    assert np.isinf([found.lower[missing], found.upper[missing]]).all()
    assert (found.p_values[missing] == 1).all()
    assert f"constant column: 'x{d + 1}'" in str(found) and "exactly: 'x0'" in str(found)


@pytest.mark.parametrize("d", [8, 90])
def test_rounding_is_not_significant(d):
    X, _, theta = data(60, d)
    assert list(wb.debias(wb.Lasso(X, X @ theta)).significant) == [0, 1, 2]


def test_a_dense_model_is_exact_if_the_rows_allow_and_else_refused():
    X, y, _ = data(60, 64)
    assert wb.debias(wb.Lasso(X[:, :50], y + X[:, :50].sum(axis=1))).is_classical
    with pytest.raises(wb.InputError, match="degrees of freedom"):
        wb.debias(wb.Lasso(X, y + X[:, :40].sum(axis=1)))


def test_refusals_name_the_cause():
    X, y, _ = data(60, 70)
    for problem, cause in [
        (wb.Lasso(X, X[:, 1] > 0, loss="logistic"), "separated.*'x1'"),
        (wb.Lasso(X[:, :3], X[:, 1] > 0, loss="logistic"), "separated.*'x1'"),
        (wb.Lasso(X, y, penalty_factors=np.arange(70) > 40), "unpenalised columns use 42"),
        (wb.Lasso(X, y, lower=0), "bounds"),
        (wb.Lasso(X, y, penalty_factors=np.r_[np.inf, np.ones(69)]), "infinite.*'x0'"),
        (wb.Lasso(X, y, loss=wb.Huber(1.0)), "huber loss"),
        (wb.Lasso(X, np.c_[y, y]), "matrix of coefficients"),
        (wb.GeneralizedLasso(X, y, D=wb.differences(70)), "GeneralizedLasso"),
        (wb.Lasso(X, np.ones(60)), "y does not vary"),
        (wb.Lasso(X[:2], y[:2]), "three rows"),
    ]:
        with pytest.raises(wb.WorkbenchError, match=cause):
            wb.debias(problem)
    with pytest.raises(wb.InputError, match="level"):
        wb.debias(wb.Lasso(X, y), 95)


def test_frame_and_plot():
    X, y, _ = data(60, 4)
    found = wb.debias(wb.Lasso(pd.DataFrame(X, columns=["$a$", "<b>", "c", "d"]), y + X[:, 0]))
    assert found.to_frame().loc["c", "upper"] == found.upper[2]
    assert "&lt;b&gt;" in found._repr_html_()
    ax = wb.plot_intervals(found, Figure().add_subplot())
    assert ax.get_yticklabels()[0].get_text() == "$a$"
    ends = ax.collections[0].get_segments()[0][:, 0]
    np.testing.assert_allclose(ends / X[:, 0].std(), [found.lower[0], found.upper[0]])


@pytest.mark.parametrize("widest", [0, 1000])
def test_nodewise_supports_are_those_of_the_square_root_lasso(monkeypatch, widest):
    monkeypatch.setattr(nodewise, "WIDEST_GRAM", widest)
    monkeypatch.setattr(nodewise, "SETTLED", 1.0)
    X = data(30, 70, correlation=0.5)[0]
    X /= np.linalg.norm(X, axis=0)
    lassos = pickle.loads(pickle.dumps(nodewise.Nodewise(X.T.copy())))
    fit = wb.solve(wb.SqrtLasso(X[:, 1:], X[:, 0], 0.45 / 30**0.5, intercept=False))
    assert list(lassos.support(0, 0.45, 30)) == list(fit.support + 1) != []
    assert len(lassos.support(0, 0.1, 3)) == 3
