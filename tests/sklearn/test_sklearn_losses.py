"""The classifiers, the multi-task lasso, and quantile and Poisson regression."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import KFold, LeaveOneOut, StratifiedGroupKFold
from sklearn.utils.estimator_checks import check_estimator

import workbench as wb
import workbench.sklearn as ours

# scikit-learn announces changes to its own defaults.
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning:sklearn")

rng = np.random.default_rng(0)
X = rng.normal(size=(61, 5)) + 0.3
TASKS = X[:, :2] @ rng.normal(size=(2, 3)) + 1 + rng.normal(size=(61, 3))
WEIGHTS, COUNTS = rng.uniform(0.2, 3, 61), rng.poisson(np.exp(X[:, 0] / 2))
LABELS = {2: np.where(TASKS[:, 0] > 1.5, "yes", "no"), 3: np.array(list("cab"))[TASKS.argmax(1)]}
NEWTON, SAGA = {"solver": "newton-cg"}, {"solver": "saga", "random_state": 0}
CONVERGED = {"tol": 1e-11, "max_iter": 100_000}
SMALL = {
    "LogisticRegression": ({}, LABELS[2]),
    "LogisticRegressionCV": ({"Cs": [0.1, 1.0], "cv": 2}, LABELS[3]),
    "MultiTaskLasso": ({}, TASKS),
    "MultiTaskLassoCV": ({"alphas": 3, "cv": 2}, TASKS),
    "PoissonRegressor": ({}, COUNTS),
    "QuantileRegressor": ({}, TASKS[:, 0]),
}
each_class = pytest.mark.parametrize("name", SMALL)
with_weights = pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["even", "weighted"])


def assert_same(name, y, weights=None, **parameters):
    """Every fitted attribute and every method agrees with scikit-learn's."""
    mine, theirs = (
        getattr(module, name)(**parameters).fit(X, y, weights) for module in (ours, linear_model)
    )

    def compare(found, expected, what):
        if isinstance(expected, dict):
            assert list(found) == list(expected)
            found, expected = list(found.values()), list(expected.values())
        assert np.shape(found) == np.shape(expected), what
        if np.asarray(expected).dtype.kind == "f":
            assert_allclose(found, expected, 1e-6, 1e-7, err_msg=what)
        elif what not in ("n_iter_", "l1_ratio_"):  # ours is a number where theirs is None
            assert_array_equal(found, expected, what)

    for attribute in (each for each in vars(theirs) if each.endswith("_")):
        compare(getattr(mine, attribute), getattr(theirs, attribute), attribute)
    for method in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        if hasattr(theirs, method):
            compare(getattr(mine, method)(X), getattr(theirs, method)(X), method)
    compare(mine.score(X, y), theirs.score(X, y), "score")
    assert mine.certificate_.optimal if parameters.get("refit", True) else not mine.certificate_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@each_class
def test_check_estimator(name):
    results = check_estimator(getattr(ours, name)(**SMALL[name][0]), on_fail=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@each_class
def test_every_parameter_of_scikit_learn_is_taken(name):
    small, y = SMALL[name]
    mine = getattr(ours, name)(**getattr(linear_model, name)(**small).get_params()).fit(X, y)
    assert_array_equal(mine.coef_, getattr(ours, name)(**small).fit(X, y).coef_)


@each_class
def test_frames_sparse_input_and_pickles(name):
    small, y = SMALL[name]
    expected = getattr(ours, name)(**small).fit(X, y).coef_
    for stored in (pd.DataFrame(X, columns=list("abcde")), sparse.csr_array(X)):
        saved = pickle.dumps(getattr(ours, name)(**small).fit(stored, y))
        assert X[0, 0].tobytes() not in saved
        assert_allclose(pickle.loads(saved).coef_, expected, atol=1e-7)


@each_class
def test_masked_entries_are_not_scored(name):
    small, y = SMALL[name]
    with pytest.raises(wb.InputError, match="mask"):
        getattr(ours, name)(**small).fit(X, y).score(X, np.ma.array(y, mask=y == y[0]))


@with_weights
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "parameters",
    [
        NEWTON,
        NEWTON | {"C": np.inf},
        NEWTON | {"C": 0.1, "class_weight": "balanced", "fit_intercept": False},
        SAGA | {"C": 0.2, "l1_ratio": 0.4},
        SAGA | {"C": 0.2, "l1_ratio": 1},
    ],
    ids=["ridge", "unpenalised", "balanced", "elastic net", "lasso"],
)
def test_logistic_regression(classes, parameters, weights):
    assert_same("LogisticRegression", LABELS[classes], weights, **parameters, **CONVERGED)


@pytest.mark.filterwarnings("ignore:Inconsistent values")
@pytest.mark.parametrize(
    "parameters",
    [
        NEWTON | {"class_weight": {"yes": 3.0}},
        NEWTON | {"penalty": None},
        {"penalty": "l1", "solver": "liblinear", "C": 0.3, "intercept_scaling": 2.0},
    ],
    ids=["class weights", "no penalty", "liblinear"],
)
def test_older_spellings_and_class_weights(parameters):
    assert_same("LogisticRegression", LABELS[2], **parameters, **CONVERGED, random_state=0)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("parameters", "weights"),
    [
        (NEWTON | {"Cs": 3}, None),
        (NEWTON | {"scoring": "neg_log_loss", "class_weight": "balanced"}, WEIGHTS),
        (NEWTON | {"scoring": "neg_log_loss", "refit": False, "fit_intercept": False}, None),
        (SAGA | {"l1_ratios": [0.2, 0.7], "scoring": "neg_log_loss"}, None),
        (SAGA | {"l1_ratios": [0.2, 0.7], "use_legacy_attributes": False}, None),
    ],
    ids=["defaults", "weighted", "no refit", "ratios", "new attributes"],
)
def test_cross_validated_logistic_regression(classes, parameters, weights):
    parameters = {"Cs": [0.3, 1.0, 3.0], "cv": 3} | CONVERGED | parameters
    assert_same("LogisticRegressionCV", LABELS[classes], weights, **parameters)


def test_log_loss_on_folds_that_lack_a_class():
    rows, y = X[:12], np.arange(12) % 2
    mine, theirs = (
        module.LogisticRegressionCV(
            Cs=[1.0], cv=LeaveOneOut(), scoring="neg_log_loss", **NEWTON, **CONVERGED
        ).fit(rows, y)
        for module in (ours, linear_model)
    )
    assert_allclose(mine.scores_[1], theirs.scores_[1], rtol=1e-6)


def test_a_count_of_folds_keeps_groups_whole():
    groups, y = np.arange(61) % 9, LABELS[2]
    splits = list(StratifiedGroupKFold(3).split(X, y, groups))
    counted = ours.LogisticRegressionCV(Cs=[1.0], cv=3).fit(X, y, groups=groups)
    given = ours.LogisticRegressionCV(Cs=[1.0], cv=splits).fit(X, y)
    assert_array_equal(counted.scores_["yes"], given.scores_["yes"])
    with pytest.raises(wb.InputError, match="parts one of the groups"):
        ours.LogisticRegressionCV(cv=list(KFold(3).split(X))).fit(X, y, groups=groups)


@pytest.mark.parametrize("tasks", [1, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_multi_task_lasso(tasks, fit_intercept):
    parameters = {"fit_intercept": fit_intercept, **CONVERGED}
    assert_same("MultiTaskLasso", TASKS[:, :tasks], alpha=0.2, **parameters)
    assert_same("MultiTaskLassoCV", TASKS[:, :tasks], alphas=8, cv=3, **parameters)


def test_the_multi_task_grid_is_scikit_learns_on_a_wide_design():
    rng = np.random.default_rng(0)
    wide, tasks = rng.normal(size=(9, 12)), rng.normal(size=(9, 2))
    top = np.linalg.norm(wide.T @ (tasks - tasks.mean(axis=0)), axis=1).max() / 9
    model = ours.MultiTaskLassoCV(alphas=4, cv=3).fit(wide, tasks)
    assert_allclose(model.alphas_, top * np.array([1, 0.1, 0.01, 0.001]))


@with_weights
@pytest.mark.parametrize("parameters", [{}, {"alpha": 0}, {"alpha": 0.1, "fit_intercept": False}])
def test_poisson_regression(parameters, weights):
    assert_same(
        "PoissonRegressor", COUNTS, weights, **parameters, solver="newton-cholesky", tol=1e-12
    )


@with_weights
@pytest.mark.parametrize(
    "parameters", [{}, {"alpha": 0, "quantile": 0.9}, {"alpha": 0.05, "fit_intercept": False}]
)
def test_quantile_regression(parameters, weights):
    assert_same("QuantileRegressor", TASKS[:, 0], weights, **parameters)


@pytest.mark.parametrize(
    ("model", "y", "named"),
    [
        (ours.LogisticRegression(C=0), LABELS[2], "C must"),
        (ours.LogisticRegression(l1_ratio=2), LABELS[2], "l1_ratio"),
        (ours.LogisticRegression("l3"), LABELS[2], "penalty"),
        (ours.LogisticRegression(class_weight="even"), LABELS[2], "class_weight"),
        (ours.LogisticRegression(), TASKS[:, 0], "continuous"),
        (ours.LogisticRegression(), np.ones(61), "one class"),
        (ours.LogisticRegression(C=np.inf), X[:, 2] > 0, "x2"),
        (ours.LogisticRegressionCV(Cs=[]), LABELS[2], "Cs"),
        (ours.LogisticRegressionCV(l1_ratios=[]), LABELS[2], "l1_ratios"),
        (ours.LogisticRegressionCV(scoring="nonesuch"), LABELS[2], "scoring"),
        (ours.MultiTaskLassoCV(), COUNTS, "use LassoCV"),
        (ours.PoissonRegressor(), -COUNTS, "negative count"),
        (ours.QuantileRegressor(quantile=1), COUNTS, "quantile"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_input_is_named(model, y, named):
    with pytest.raises(wb.InputError, match=named):
        model.fit(X, y)
