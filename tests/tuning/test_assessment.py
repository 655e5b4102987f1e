"""Held-out measures against scikit-learn's, and the adaptive lasso's folds."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn import metrics
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.model_selection import KFold, cross_val_predict

import workbench as wb
from workbench.tuning.folds import forward_splits

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 5))
y = X[:, :2] @ [2.0, -1.0] + rng.normal(size=60)
FOLDS = list(KFold(3).split(X))


def figures(found):
    return {(m.name, m.output) if m.output else m.name: (m.model, m.empty) for m in found.measures}


def test_a_fixed_penalty_with_weights_and_a_huge_mean():
    w, far = np.arange(60) % 4, y + 1e6
    found = figures(wb.assess(wb.solve(wb.Lasso(X, far, 0.2, weights=w)), FOLDS))
    for k, model in enumerate([Lasso(0.2, tol=1e-12), DummyRegressor()]):
        guess = cross_val_predict(model, X, far, cv=FOLDS, params={"sample_weight": w})
        for name, metric in [
            ("rmse", metrics.root_mean_squared_error),
            ("r2", metrics.r2_score),
            ("mae", metrics.mean_absolute_error),
        ]:
            assert found[name][k] == pytest.approx(metric(far, guess, sample_weight=w), rel=1e-6)


def test_a_relaxed_fit_is_refitted_in_each_fold():
    found, guess = wb.assess(wb.relax(wb.solve(wb.Lasso(X, y, 0.4))), FOLDS), []
    for train, test in FOLDS:
        used = Lasso(0.4).fit(X[train], y[train]).coef_ != 0
        guess += [*LinearRegression().fit(X[train][:, used], y[train]).predict(X[test][:, used])]
    np.testing.assert_allclose(found.link, guess, atol=1e-7)


def test_a_classifier_on_the_folds_that_tuned_it():
    validation = wb.cross_validate(wb.Lasso(X, y > 1, loss="logistic"), [0.1, 0.03], FOLDS)
    found, chance = wb.assess(validation), validation.predictions[:, validation.best_index]
    auc = np.mean([metrics.roc_auc_score(y[test] > 1, chance[test]) for _, test in FOLDS])
    assert figures(found)["auc"] == pytest.approx((auc, 0.5))
    assert figures(found)["error"] == pytest.approx(
        (np.mean((chance > 0.5) != (y > 1)), np.mean(y > 1))
    )
    assert "penalty was chosen on the same folds" in found.method()


def test_a_tuned_fit_keeps_its_folds():
    validation = wb.cross_validate(wb.Lasso(X, y), 8, 3, groups=np.arange(60) // 10)
    found, k = wb.assess(validation.one_se), validation.one_se_index
    assert figures(found)["rmse"][0] ** 2 == pytest.approx(validation.mean[k])
    relaxed = wb.assess(wb.relax(validation.one_se))
    assert list(relaxed.rows) == list(found.rows) and relaxed.chosen == ("penalty",)


def test_the_empty_model_keeps_the_offset_and_sees_no_test_row():
    years, counts = 1.0 + np.arange(60) % 3, np.random.default_rng(1).poisson(3, 60)
    fit = wb.solve(wb.Lasso(X, counts, 0.1, loss="poisson", offset=np.log(years)))
    guess = np.concatenate([years[b] * counts[a].sum() / years[a].sum() for a, b in FOLDS])
    expected = metrics.mean_poisson_deviance(counts, guess)
    assert figures(wb.assess(fit, FOLDS))["deviance"][1] == pytest.approx(expected)


def test_each_response_has_its_own_measures():
    both = figures(wb.assess(wb.solve(wb.Lasso(X, np.c_[y, 9 * X[:, 3] + y], 0.0)), FOLDS))
    alone = figures(wb.assess(wb.solve(wb.Lasso(X, y, 0.0)), FOLDS))
    assert len(both) == 6
    assert next(iter(both.values())) == pytest.approx(alone["rmse"])


def test_adaptive_factors_come_from_the_training_rows():
    problem = wb.adapt(wb.solve(wb.Lasso(X, y, 0.1)))
    found, guess = wb.assess(wb.solve(problem.at(0.2)), FOLDS), []
    for train, test in FOLDS:
        sizes = abs(Lasso(0.1, tol=1e-12).fit(X[train], y[train]).coef_)
        guess += [*Lasso(0.2, tol=1e-12).fit(X[train] * sizes, y[train]).predict(X[test] * sizes)]
    np.testing.assert_allclose(found.link, guess, atol=1e-6)


def test_factors_that_were_given_are_flagged():
    fit = wb.solve(wb.Lasso(X, y, 0.1, penalty_factors=[1, 2, 3, 4, 5]))
    assert "too hopeful" in wb.assess(fit, 3).method()


@pytest.mark.parametrize("seed", range(20))
def test_folds_in_time_order_train_only_on_the_past(seed):
    draws = np.random.default_rng(seed)
    times, weights = draws.geometric(0.3, 80), draws.integers(0, 4, 80)
    count = draws.integers(2, len(set(times[weights > 0])))
    splits = forward_splits(times, weights, count)
    assert len(splits) == count
    for train, test in splits:
        assert set(train) == set(np.flatnonzero((times < times[test].min()) & (weights > 0)))
    assert len(splits[0][0]) + sum(len(test) for _, test in splits) == np.count_nonzero(weights)


def test_survival_by_risk_is_kaplan_and_meiers():
    time, event = np.ceil(5 * np.exp(-y / 3)), np.arange(60) % 4 > 0
    found = wb.assess(wb.solve(wb.Lasso(X, np.c_[time, event], 0.1, loss="cox")), FOLDS)
    highest = wb.plot_predictions(found, Figure().add_subplot()).lines[-1]
    rows = found.rows[np.argsort(found.link)[40:]]
    expected = stats.ecdf(stats.CensoredData.right_censored(time[rows], ~event[rows])).sf
    np.testing.assert_allclose(highest.get_ydata(), expected.evaluate(highest.get_xdata()))
