"""Other tools' answers on public data: R's lasso2, lars and glmnet, and a textbook's table."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from regression_truth import BACKENDS

import workbench as wb

GLMNET_DATA = {"hitters": "hitters_design.csv", "prostate": "prostate_esl2.csv"}


@cache
def data(file):
    if file.suffix == ".npz":
        with np.load(file) as arrays:
            return arrays["X"], arrays["y"]
    values = pd.read_csv(file).drop(columns="train", errors="ignore").to_numpy(float)
    return values[:, :-1], values[:, -1]


@cache
def answers(file):
    return json.loads(file.read_text())


def unit_columns(X):
    return (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)


def least_squares_norm(X, y):
    return np.abs(np.linalg.lstsq(X, y - y.mean())[0]).sum()


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_fit_printed_in_the_lasso2_manual(reference, backend):
    printed = answers(reference / "prostate_published.json")["lasso2_manual_s044"]
    X, y = data(reference / "prostate_1996.csv")
    X = unit_columns(X)
    fit = wb.solve(wb.ConstrainedLasso(X, y, 0.44 * least_squares_norm(X, y)), backend)
    assert_allclose(fit.coef, printed["coef"], rtol=1e-6)
    assert_allclose(
        [fit.radius, len(y) * fit.penalty, fit.intercept],
        [printed["radius"], printed["multiplier"], printed["intercept"]],
        rtol=1e-6,
    )


def test_the_radius_to_multiplier_table_of_lasso2(reference):
    table = answers(reference / "prostate_published.json")["lasso2_radius_multiplier_table"]
    X, y = data(reference / "prostate_1996.csv")
    radii = np.array(table["s"]) * least_squares_norm(unit_columns(X), y)
    assert_allclose(radii, table["radius"], rtol=1e-6)
    problem = wb.ConstrainedLasso(X, y, penalty_factors=X.std(axis=0, ddof=1))
    fits = [wb.solve(problem.at(radius)) for radius in radii]
    assert_allclose([fit.coef for fit in fits], table["coef"], rtol=1e-6, atol=1e-8)
    assert_allclose([fit.intercept for fit in fits], table["intercept"], rtol=1e-6)
    for penalties in (
        [fit.penalty for fit in fits],
        wb.path(problem, radii).penalties,
        list(map(wb.exact_path(problem).penalty_at, radii)),
    ):
        assert_allclose(len(y) * np.array(penalties), table["multiplier"], rtol=1e-6, atol=1e-9)


def test_table_3_3_of_the_elements_of_statistical_learning(reference):
    table = answers(reference / "prostate_published.json")["esl2_table_3_3"]
    X, y = data(reference / "prostate_esl2.csv")
    X, train = unit_columns(X), pd.read_csv(reference / "prostate_esl2.csv")["train"] == 1
    plain = wb.solve(wb.Lasso(X[train], y[train], 0))
    # The book does not print its bound. Three eighths of least squares' norm matches it.
    again = unit_columns(X[train])
    radius, spreads = 0.375 * least_squares_norm(again, y[train]), X[train].std(axis=0, ddof=1)
    lasso = wb.solve(wb.ConstrainedLasso(X[train], y[train], radius, penalty_factors=spreads))
    for fit, printed in ((plain, table["ls"]), (lasso, table["lasso"])):
        error = np.mean((y[~train] - fit.predict(X[~train])) ** 2)
        assert_allclose(
            [fit.intercept, *fit.coef, error],
            [printed["intercept"], *printed["coef"], printed["test_error"]],
            atol=1e-3,
        )


def from_glmnet(X, y, penalty, arguments):
    factors = np.array(arguments.get("penalty.factor", np.ones(X.shape[1])))
    options = {
        "standardize": arguments["standardize"],
        "intercept": arguments.get("intercept", True),
        "weights": arguments.get("weights"),
        "penalty_factors": factors / factors.mean(),
        "lower": arguments.get("lower.limits"),
        "upper": arguments.get("upper.limits"),
    }
    if "alpha" not in arguments:
        return wb.Lasso(X, y, penalty, **options)
    l1, l2 = arguments["alpha"], (1 - arguments["alpha"]) / y.std()  # glmnet rescales y
    return wb.ElasticNet(X, y, penalty * (l1 + l2), l1 / (l1 + l2), **options)


@pytest.mark.parametrize(("is_elastic_net", "count"), [(False, 120), (True, 12)])
def test_every_glmnet_fit(reference, is_elastic_net, count):
    pairs = [
        (case, theirs)
        for case in answers(reference / "glmnet_reference.json")["cases"]
        for theirs in case["fits"]
        if ("alpha" in case["args"]) == is_elastic_net
    ]
    assert len(pairs) == count
    for case, theirs in pairs:
        X, y = data(reference / GLMNET_DATA.get(case["dataset"], "eyedata.npz"))
        fit = wb.solve(from_glmnet(X, y, theirs["lambda"], case["args"]))
        label = f"{case['dataset']} {case['name']} {theirs['lambda']}"
        effects = X.std(axis=0) * theirs["coef_thresh_1e-24"]
        assert_allclose(
            X.std(axis=0) * fit.coef, effects, 0, 1e-6 * np.abs(effects).max(), err_msg=label
        )
        assert_array_equal(fit.support, np.flatnonzero(effects), label)
        assert fit.intercept == pytest.approx(theirs["intercept_thresh_1e-24"], rel=1e-6), label


@pytest.mark.parametrize("name", ["diabetes10", "eyedata", "gasoline"])
def test_every_knot_of_lars(reference, name):
    lars = answers(reference / f"lars_path_{name}.json")
    X, y = data(reference / lars["data"])
    path, coefs = wb.exact_path(wb.Lasso(X, y)), np.array(lars["coef"])
    assert_allclose(len(y) * path.penalties, lars["lambda"], 1e-7, 1e-13 * lars["lambda"][0])
    assert (np.abs(path.coefs - coefs).max(axis=1) <= 1e-7 * np.abs(coefs).max(axis=1)).all()
    assert_allclose(path.intercepts, lars["intercept"], rtol=1e-7)
    assert_allclose(path.radii, lars["l1_norm"], rtol=1e-7)
    actions = [[j + 1 for j in e.entering] + [-j - 1 for j in e.leaving] for e in path.events]
    assert actions == lars["actions"]


def test_the_cross_validation_of_glmnet(reference):
    glmnet = answers(reference / "glmnet_cv_hitters.json")
    X, y = data(reference / glmnet["data"])
    cv = wb.cross_validate(
        wb.Lasso(X, y, standardize=True), glmnet["lambda"], folds=np.arange(len(y)) % 10
    )
    assert_allclose(cv.mean, glmnet["cvm"], rtol=1e-6)
    assert_allclose(cv.standard_error, glmnet["cvsd"], rtol=1e-6)
    assert cv.best.penalty == pytest.approx(glmnet["lambda_min"], rel=1e-6)
    assert cv.one_se.penalty == pytest.approx(glmnet["lambda_1se"], rel=1e-6)
    assert len(cv.best.support) == glmnet["nzero"][cv.best_index]
