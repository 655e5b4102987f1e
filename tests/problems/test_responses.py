"""Least squares with several responses."""

import numpy as np
import pandas as pd
import pytest
from loss_truth import case_of
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import MultiTaskLasso

import workbench as wb

CASE = case_of("responses", "lasso")
X, Y = CASE.X, CASE.y


def test_the_group_lasso_is_scikit_learns_multi_task_lasso():
    fit, theirs = wb.solve(wb.GroupLasso(X, Y, 0.2)), MultiTaskLasso(0.2, tol=1e-14).fit(X, Y)
    assert_allclose(fit.coef, theirs.coef_.T, atol=1e-8)
    assert_allclose(fit.predict(X), theirs.predict(X), atol=1e-8)
    assert_array_equal(fit.support, np.flatnonzero(theirs.coef_[0]))
    assert 0 < len(fit.support) < 6


@pytest.mark.parametrize("origin", [0, 1e9])
def test_the_lasso_fits_each_response_as_it_would_alone(origin):
    y = np.c_[Y + np.array([0, origin]), np.ones(32)]
    fit = wb.solve(wb.Lasso(X, y, 0.1))
    for k in range(3):
        alone = wb.solve(wb.Lasso(X, y[:, [k]], 0.1))
        assert alone.coef.shape == (6,)
        assert_allclose(fit.coef[:, k], alone.coef, atol=1e-8)
        assert fit.intercept[k] == pytest.approx(alone.intercept)


def test_a_data_frame_names_the_responses_and_matches_an_offset_by_name():
    y = pd.DataFrame(Y, columns=["height", "weight"])
    offset = pd.DataFrame({"weight": X[:, 0], "height": -X[:, 1]})
    fit = wb.solve(wb.Lasso(X, y, 0.1, offset=offset))
    assert list(fit.to_frame()) == ["height", "weight"]
    assert_allclose(fit.coef, wb.solve(wb.Lasso(X, (y - offset)[list(y)], 0.1)).coef, atol=1e-9)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (Y[1:], "one value per row"),
        (np.where(Y[4, 1] == Y, np.nan, Y), "NaN at row 4, column 1"),
        (pd.DataFrame({"a": Y[:, 0], "b": "text"}), "Column 'b' of y"),
        (pd.DataFrame(Y, columns=["a", "a"]), "y has several columns named 'a'"),
        (sparse.csr_array(Y), "y must"),
    ],
)
def test_bad_input_is_named(y, message):
    with pytest.raises(wb.InputError, match=message):
        wb.Lasso(X, y, 0.1)
