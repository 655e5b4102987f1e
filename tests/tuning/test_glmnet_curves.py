"""cv.glmnet's curves for every family, with row i in fold i % 5."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import workbench as wb

LOSSES = {"binomial": "logistic"}
SCORINGS = {"class": "error", "C": "concordance"}


def declared(reference, name, loss):
    if name == "srbct":
        with np.load(reference / "srbct.npz") as data:
            return wb.Lasso(data["X"], data["y"], loss=loss, standardize=True)
    frame = pd.read_csv(reference / f"{name}_design.csv")
    y = frame[["time", "event"]] if loss == "cox" else frame["y"]
    X = frame.drop(columns=["time", "event", "y", "offset"], errors="ignore")
    return wb.Lasso(X, y, loss=loss, offset=frame.get("offset"), standardize=True)


@pytest.mark.parametrize("number", range(7))
def test_the_curve_and_both_choices(reference, number):
    case = json.loads((reference / "glmnet_families.json").read_text())["cross_validation"][number]
    problem = declared(reference, case["dataset"], LOSSES.get(case["family"], case["family"]))
    scoring = SCORINGS.get(case["measure"], case["measure"])
    cv = wb.cross_validate(problem, case["lambda"], np.arange(problem.n) % 5, scoring=scoring)
    assert_allclose(cv.mean, case["cvm"], rtol=1e-6)
    assert_allclose(cv.standard_error, case["cvsd"], rtol=1e-6)
    assert_allclose([cv.best.penalty, cv.one_se.penalty], [case["lambda_min"], case["lambda_1se"]])
