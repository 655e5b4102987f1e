import numpy as np
import pandas as pd
import pytest
from eigenvalue_truth import gaussian
from scipy import sparse

import workbench as wb

X = gaussian(8, 4)
FRAME = pd.DataFrame(X, columns=["age", "bmi", "bp", "sex"])


@pytest.mark.parametrize(
    ("table", "keywords", "message"),
    [
        (X, {"support": []}, "empty"),
        (X, {"support": [1, 2, 1]}, "Column 1 is repeated"),
        (FRAME, {"support": ["bmi", 1]}, "Column 'bmi' is repeated"),
        (FRAME, {"support": ["bmj"]}, "unknown column 'bmj'. Nearest: 'bmi'"),
        (X, {"support": ["bmi"]}, "only a data frame"),
        (X, {"support": [4]}, "from 0 to 3"),
        (X, {"support": [-1]}, "from 0 to 3"),
        (X, {"support": [0.5]}, "positions or names"),
        (X, {"support": [True, False, True, False]}, "flatnonzero"),
        (X, {"support": np.array([True, False])}, "flatnonzero"),
        (X, {"support": 2}, "sparsity=k"),
        (X, {}, "exactly one"),
        (X, {"support": [0], "sparsity": 1}, "exactly one"),
        (X, {"sparsity": 0}, "1 or more"),
        (X, {"sparsity": 5}, "only 4 columns"),
        (X, {"support": [0], "alpha": -1}, "alpha"),
        (X, {"support": [0], "alpha": np.nan}, "alpha"),
        (X, {"support": [0], "alpha": 1e200}, "alpha is limited"),
        (X * [1, np.nan, 1, 1], {"support": [0]}, "NaN at row 0, column 1"),
        (X * [1, 1, 1e200, 1], {"support": [0]}, "Column 2 of X is too large or too small"),
        (X * [1, 1, 1e-200, 1], {"support": [0]}, "Column 2 of X is too large or too small"),
        (X[0], {"support": [0]}, "rows and columns"),
        (sparse.coo_array((10, 10**9)), {"support": [0]}, "limited to 2,000"),
        (np.broadcast_to(np.int8(1), (10**6, 10**6)), {"support": [0]}, "limited to 2,000"),
    ],
)
def test_bad_designs(table, keywords, message):
    with pytest.raises(wb.InputError, match=message):
        wb.RestrictedEigenvalue(table, **keywords)


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
@pytest.mark.parametrize(
    ("Sigma", "message"),
    [
        (X, "square"),
        ([[1, 0.5], [0.4, 1]], "not symmetric"),
        ([[1, 2], [2, 1]], "not positive semidefinite"),
        ([[1, 0], [0, -1e-12]], "not positive semidefinite"),
        ([[1, 1e-9], [1e-9, 0]], "not positive semidefinite"),
    ],
)
def test_bad_gram_matrices(Sigma, message, scale):
    with pytest.raises(wb.InputError, match=message):
        wb.RestrictedEigenvalue.from_gram(scale * np.array(Sigma), [0])


def test_a_singular_gram_matrix_with_rounded_entries_is_accepted():
    wide = gaussian(5, 6, seed=3)
    rounded = wb.RestrictedEigenvalue.from_gram((wide.T @ wide / 5).round(10), [1, 4], 1)
    expected = wb.solve(wb.RestrictedEigenvalue(wide, [1, 4], 1)).upper
    assert wb.solve(rounded).lower == pytest.approx(expected, rel=1e-3)


def test_the_problem_keeps_its_own_copy():
    Sigma = FRAME.cov()
    problem = wb.RestrictedEigenvalue.from_gram(Sigma, "bp")
    Sigma.iloc[0, 0] = -1
    assert problem.Sigma[0, 0] > 0
    assert problem.support == (2,)


def test_backends_refuse_what_they_cannot_take():
    problem = wb.RestrictedEigenvalue(gaussian(5, 61), [0])
    with pytest.raises(wb.Unsupported, match="limited to 60 columns"):
        wb.solve(problem, "clarabel")
    with pytest.raises(wb.InputError, match="Unknown backend"):
        wb.solve(problem, "simplex")
    with pytest.raises(wb.InputError, match="time_limit"):
        wb.decide_eigenvalue(problem, time_limit=-1)
    with pytest.raises(wb.InputError, match="takes a RestrictedEigenvalue"):
        wb.decide_eigenvalue(X)
