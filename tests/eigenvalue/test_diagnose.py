"""Each condition against closed forms, rational arithmetic, and what it promises of the lasso."""

from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from eigenvalue_truth import gaussian
from scipy import sparse
from scipy.optimize import linprog

import workbench as wb
from workbench.eigenvalue.gram import WideGram


def verdicts(diagnosis):
    return [str(condition.verdict) for condition in diagnosis.conditions]


def imitated(r):
    """Two orthogonal columns, and a third whose cosine with each is r."""
    Sigma = np.array([[1, 0, r], [0, 1, r], [r, r, 1]])
    return pd.DataFrame(np.sqrt(3) * np.linalg.cholesky(Sigma).T, columns=["a", "b", "mimic"])


def test_closed_form():
    diagnosis = wb.diagnose(imitated(0.6), ["a", "b"])
    assert verdicts(diagnosis) == ["fails", "fails", "holds", "holds"]
    assert diagnosis.coherence.value == pytest.approx(0.6)
    assert "nothing against the lasso" in diagnosis.coherence.implies
    assert diagnosis.irrepresentable.value == pytest.approx(1.2)
    assert diagnosis.irrepresentable.columns == ("mimic",)
    assert diagnosis.restricted_eigenvalue.value == pytest.approx(1 - 0.6 * np.sqrt(2))
    assert list(diagnosis.to_frame()["verdict"]) == verdicts(diagnosis)
    assert verdicts(wb.diagnose(imitated(0.3), ["a", "b"])) == ["holds"] * 4
    assert wb.diagnose(imitated(0.5), ["a", "b"]).irrepresentable.verdict == "undecided"


def test_signs_follow_the_support_as_given_or_its_names():
    X = pd.DataFrame(gaussian(20, 6), columns=list("abcdef"))
    slopes = np.linalg.lstsq(X[["e", "a", "c"]], X[["b", "d", "f"]])[0]
    named = {"a": 1, "c": 2.5, "e": -1}
    for signs in ([-1, 1, 1], named, pd.Series(named)):
        diagnosis = wb.diagnose(X, ["e", "a", "c"], signs)
        assert diagnosis.irrepresentable.value == pytest.approx(np.abs([-1, 1, 1] @ slopes).max())
        assert "e (-), a (+), c (+)" in str(diagnosis)


@pytest.mark.parametrize(
    ("support", "signs", "message"),
    [
        ([0, 1], [1], "one value per column of the support"),
        ([0, 1], [1, 0], "0 for 'x1'"),
        ([0, 1], [1, np.nan], "NaN"),
        ({0, 1}, [1, -1], "no order"),
        (None, None, "list of columns"),
    ],
)
def test_bad_input(support, signs, message):
    with pytest.raises(wb.InputError, match=message):
        wb.diagnose(gaussian(5, 3), support, signs)


@pytest.mark.parametrize("seed", range(12))
def test_the_irrepresentable_bracket_holds_the_rational_value(seed):
    X = gaussian(4, 3 + seed % 3, seed) * 10.0 ** (seed % 4 * gaussian(1, 3 + seed % 3, seed))
    X[:, 1] = X[:, 0] + 10.0 ** -(seed // 2) * X[:, 1]
    exact = np.vectorize(Fraction)(X)
    (a, b, *first), (_, c, *second) = exact[:, :2].T @ exact
    value = max(
        (abs(c * p - b * q) + abs(a * q - b * p)) / (a * c - b * b)
        for p, q in zip(first, second, strict=True)
    )
    condition = wb.diagnose(X, [0, 1], time_limit=1e-9).irrepresentable
    assert condition.lower <= value <= condition.upper
    assert condition.verdict != ("holds" if value >= 1 else "fails") or condition.value == np.inf


@pytest.mark.parametrize("seed", range(8))
def test_the_verdicts_say_what_the_lasso_and_basis_pursuit_do(seed):
    X, signs = gaussian(7 + seed, 20, seed), np.array([1, -1, 1])
    diagnosis = wb.diagnose(X, range(3), signs, tol=0.9)
    fit = wb.solve(wb.Lasso(X, X[:, :3] @ signs, 1e-3, intercept=False, standardize=False))
    selects = list(np.sign(fit.coef)) == [*signs, *[0] * 17]
    assert diagnosis.irrepresentable.verdict == ("holds" if selects else "fails")
    least = min(
        linprog(np.ones(40), A_eq=np.hstack([X, -X]), b_eq=X[:, :3] @ pattern).fun
        for pattern in product([1], [1, -1], [1, -1])
    )
    assert diagnosis.nullspace.verdict == ("holds" if least > 3 - 1e-7 else "fails")


def test_coherence_allows_for_long_columns_off_the_support():
    diagnosis = wb.diagnose(imitated(0.1) * [1, 1, 6], ["a", "b"])
    assert verdicts(diagnosis)[:2] == ["fails", "fails"]


@pytest.mark.parametrize("rows", [12, 40])
def test_duplicate_and_zero_columns(rows):
    X = pd.DataFrame(gaussian(rows, 14)).add_prefix("g").assign(zero=0.0)
    X["copy"] = -X["g0"]
    copied = wb.diagnose(X, ["g0"])
    assert verdicts(copied) == ["fails"] * 4
    assert "copy" in copied.irrepresentable.columns
    assert set(copied.nullspace.columns) == {"g0", "copy"}
    assert verdicts(wb.diagnose(X, ["g1"]))[2] == "holds"
    for support, culprits in [(["g0", "g1", "copy"], ("g0", "copy")), (["g1", "zero"], ("zero",))]:
        singular = wb.diagnose(X, support)
        assert verdicts(singular) == ["fails"] * 4
        assert (singular.irrepresentable.value, singular.irrepresentable.columns) == (
            np.inf,
            culprits,
        )
        assert "own columns cancel" in str(singular)


def test_one_column():
    assert verdicts(wb.diagnose([[2.0]], [0])) == ["holds"] * 4


def test_a_wide_design_never_forms_sigma(monkeypatch):
    monkeypatch.delattr(WideGram, "_matrix")
    X = gaussian(40, 2100)
    diagnosis = wb.diagnose(sparse.csr_array(X), [5], alpha=1)
    assert verdicts(diagnosis)[2:] == ["holds", "holds"]
    unit = X / np.linalg.norm(X, axis=0)
    assert diagnosis.coherence.value == pytest.approx(np.abs(np.triu(unit.T @ unit, 1)).max())


@pytest.mark.parametrize("size", [1e-5, 1e-7, 1e-12])
def test_a_short_column_does_not_fail_for_two_copies_that_are_off_the_support(size):
    a, b = np.random.default_rng(0).normal(size=(2, 30))
    beside = wb.diagnose(np.c_[size * a, b, b], [0])
    too_dear = wb.diagnose(np.c_[size * a, b, b / 8], [0, 1])  # the copy costs more than alpha
    for found in (beside, too_dear):
        assert "fails" not in (found.nullspace.verdict, found.restricted_eigenvalue.verdict)
    assert wb.diagnose(np.c_[size * a, b, a], [0]).nullspace.columns in (("x0", "x2"), ("x2", "x0"))


def test_indicators_that_add_up_to_a_constant_cancel_however_many_rows_there_are():
    is_in = np.arange(100_000) % 3 == 0
    X = sparse.csc_array(0.3 * np.c_[is_in, ~is_in, np.ones(len(is_in))])
    found = wb.diagnose(X, [0]).restricted_eigenvalue
    assert (found.verdict, found.lower) == ("fails", 0)
