"""glmnet's fits of its families other than the Gaussian, on public data."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import workbench as wb

LOSSES = {"binomial": "logistic", "mgaussian": "squares"}
CASES = 15


@cache
def data(folder, name):
    """X, y and the offset."""
    if (file := folder / f"{name}.npz").exists():
        with np.load(file) as arrays:
            return arrays["X"], arrays["y"], None
    table = pd.read_csv(
        folder / ("multi_response.csv" if name == "multi" else f"{name}_design.csv")
    )
    offset, y = table.get("offset"), table.filter(regex=r"^(y|y\.\d|time|event)$")
    return table.drop(columns=[*y, "offset"], errors="ignore"), y, offset


def problem_of(folder, case):
    X, y, offset = data(folder, case["dataset"])
    family, given = case["family"], dict(case["args"])
    loss = wb.Cox(given.pop("cox.ties")) if family == "cox" else LOSSES.get(family, family)
    options = {
        "loss": loss,
        "offset": offset,
        "standardize": given.pop("standardize"),
        "weights": given.pop("weights", None),
        "lower": given.pop("lower.limits", None),
    }
    is_grouped = given.pop("type.multinomial", None) == "grouped" or family == "mgaussian"
    if "alpha" in given:
        options["l1_ratio"] = given.pop("alpha")
    assert not given
    kind = wb.GroupLasso if is_grouped else wb.ElasticNet if "l1_ratio" in options else wb.Lasso
    return kind(X, y, **options)


@pytest.mark.parametrize("number", range(CASES))
def test_the_fits_of_glmnet(reference, number):
    cases = json.loads((reference / "glmnet_families.json").read_text())["cases"]
    assert len(cases) == CASES
    problem, fits = problem_of(reference, cases[number]), cases[number]["fits"]
    path = wb.path(problem, [theirs["lambda"] for theirs in fits])
    for k, theirs in enumerate(fits):
        fit = wb.solve(problem.at(theirs["lambda"]))
        for coef, intercept in ((fit.coef, fit.intercept), (path.coef(k), path.intercepts[k])):
            assert_allclose(coef[theirs["support"]], theirs["coef"], rtol=0, atol=1e-6)
            assert_allclose(intercept, theirs["intercept"] or 0.0, rtol=0, atol=1e-6)
        assert_array_equal(fit.support, theirs["support"])
    if not problem.constraints.has_bounds:  # glmnet's largest lambda ignores them
        assert wb.path(problem, 2).grid[0] == pytest.approx(cases[number]["lambda_max"], rel=1e-6)
