"""Brackets against exact values, on every backend."""

import json
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from eigenvalue_truth import exact, gaussian
from scipy import sparse
from sklearn.datasets import load_diabetes

import workbench as wb
from workbench.backends import conic
from workbench.eigenvalue.cone import Relaxation

BACKENDS = ["native", "scs", "clarabel", "ecos", "osqp"]
ORACLE_ERROR = 1e-12


@pytest.fixture(params=BACKENDS)
def backend(request):
    if request.param not in wb.available_backends():
        pytest.skip(f"{request.param} is not installed")
    return request.param


def assert_brackets(result, kappa, phi2):
    assert result.lower <= kappa <= result.upper * (1 + ORACLE_ERROR)
    assert result.compatibility.lower <= phi2 <= result.compatibility.upper * (1 + ORACLE_ERROR)
    D, inside = result.witness, np.isin(np.arange(len(result.witness)), result.support)
    Sigma = result.problem.Sigma
    assert np.abs(D[~inside]).sum() <= result.problem.alpha * np.abs(D[inside]).sum()
    assert D @ Sigma @ D / (D @ D) == pytest.approx(result.upper, abs=1e-11 * np.trace(Sigma))


def test_reference_cases_however_they_are_presented(reference, backend):
    random = np.random.default_rng(0)
    cases = json.loads((reference / "eigenvalue_cases.json").read_text())["cases"]
    for case, scale in zip(cases, np.resize([1e-6, 1e6, 1], len(cases)), strict=True):
        d = len(case["Sigma"])
        order, flips = random.permutation(d), random.choice([-1, 1], d)
        Sigma = scale * np.array(case["Sigma"])[np.ix_(order, order)] * np.outer(flips, flips)
        support = np.argsort(order)[case["S"]]
        result = wb.solve(wb.RestrictedEigenvalue.from_gram(Sigma, support, case["alpha"]), backend)
        assert_brackets(result, scale * case["re"], scale * case["compatibility"])
        assert result.verdict == ("holds" if case["re"] else "fails")
        if case["re"]:
            assert result.ratio > (0.5 if backend in ("ecos", "osqp") else 0.999)


@pytest.mark.parametrize("scale", [1e-50, 1, 1e50])
def test_two_columns_in_closed_form(backend, scale):
    # The minimiser is (1, -alpha), on the boundary of the cone.
    r, alpha = 0.8, 0.25
    Sigma = scale * np.array([[1, r], [r, 1]])
    result = wb.solve(wb.RestrictedEigenvalue.from_gram(Sigma, [0], alpha), backend)
    phi2 = scale * (1 - 2 * r * alpha + alpha**2)
    assert_brackets(result, phi2 / (1 + alpha**2), phi2)
    assert result.ratio > 1 - 1e-6


def test_more_columns_than_rows(backend):
    problem = wb.RestrictedEigenvalue(gaussian(5, 6, seed=3), [1, 4], 1)
    result = wb.solve(problem, backend.upper())
    assert_brackets(result, *exact(problem.Sigma, [1, 4], 1))
    assert (result.verdict, result.backend) == ("holds", backend)
    assert result.compatibility.ratio > 0.999
    if backend in ("ecos", "osqp"):
        assert result.relaxation == "sign-pattern QP with the shift"
        assert result.lower > 1.2 * result.certificate.bounds[Relaxation.QP]
    else:
        assert "SDP" in result.relaxation
        assert result.ratio > 0.999


def test_lower_is_exactly_zero_when_columns_cancel(backend):
    X = pd.DataFrame(gaussian(30, 5) * [1, 1e3, 1e-2, 1, 1], columns=list("abcde"))
    X["sum"] = X["a"] - 2 * X["d"]
    result = wb.solve(wb.RestrictedEigenvalue(X, ["sum", "b"]), backend)
    assert (result.verdict, result.lower, result.compatibility.lower) == ("fails", 0, 0)
    assert set(result.witness_columns) == {"sum", "d", "a"}
    assert "The condition fails: the columns sum, d, a cancel" in str(result)


@pytest.mark.parametrize("seed", range(24))
def test_awkward_designs_against_enumeration(seed):
    random = np.random.default_rng(seed)
    d = random.integers(1, 6)
    X = gaussian(random.integers(1, 9), d, seed) * 10 ** random.uniform(-1, 1, d) + seed % 3
    if seed % 4 == 0:
        X[:, 0] = X[:, -1] * (seed % 8 == 0)
    support = random.permutation(d)[: random.integers(1, d + 1)]
    alpha = [0, 0.3, 1, 3, 20][seed % 5]
    problem = wb.RestrictedEigenvalue(X, support, alpha)
    kappa, phi2 = exact(problem.Sigma, support, alpha)
    result, quick = wb.solve(problem), wb.decide_eigenvalue(problem)
    if kappa < 1e-13 * np.trace(problem.Sigma) or kappa == 0:
        assert result.verdict == quick.verdict == "fails"
        assert result.lower == quick.lower == 0
    else:
        assert_brackets(result, kappa, phi2)
        assert_brackets(quick, kappa, phi2)
        assert result.verdict == quick.verdict == "holds"
        assert result.upper == pytest.approx(kappa, rel=1e-6)
        assert result.ratio > 0.9


def test_sparsity_is_the_least_over_all_supports(backend):
    problem = wb.RestrictedEigenvalue(gaussian(4, 5, seed=5), sparsity=2, alpha=0.3)
    truths = {S: exact(problem.Sigma, S, 0.3) for S in combinations(range(5), 2)}
    result = wb.solve(problem, backend)
    assert_brackets(result, *np.min(list(truths.values()), axis=0))
    assert result.verdict == "holds"
    assert result.support == min(truths, key=truths.get)


@pytest.mark.parametrize("backend", ["native", "scs"])
def test_too_many_supports_get_one_program(backend):
    problem = wb.RestrictedEigenvalue(gaussian(24, 26), sparsity=4, alpha=0.1)
    result = wb.solve(problem, backend)
    assert result.relaxation == "single SDP for all supports"
    worst = wb.solve(wb.RestrictedEigenvalue.from_gram(problem.Sigma, result.support, 0.1))
    assert 0.5 * worst.upper < result.lower <= worst.upper


def test_a_large_support_starts_from_the_single_program():
    problem = wb.RestrictedEigenvalue(gaussian(38, 40), range(20), 0.2)
    result = wb.solve(problem, tol=0.5)
    assert result.relaxation == "single SDP"
    assert result.ratio >= 0.5
    assert result.compatibility.lower == result.lower
    with pytest.raises(wb.Unsupported, match="every sign pattern"):
        wb.solve(problem, "osqp")


def test_the_compatibility_constant_among_thousands_of_patterns():
    # With alpha 0 it is k over the largest s' Sigma_SS^-1 s.
    X = gaussian(20, 30)
    inverse = np.linalg.inv(X[:, :12].T @ X[:, :12] / 20)
    signs = np.array(list(product((1, -1), repeat=12)))
    phi2 = 12 / np.vecdot(signs @ inverse, signs).max()
    bracket = wb.solve(wb.RestrictedEigenvalue(X, range(12), 0), tol=0.9).compatibility
    assert (1 - 1e-6) * phi2 < bracket.lower <= phi2 <= bracket.upper < (1 + 1e-6) * phi2


def test_riboflavin_gets_a_verdict_on_all_its_columns(reference):
    data = np.load(reference / "riboflavin.npz")
    X = (data["X"] - data["X"].mean(0)) / data["X"].std(0)
    result = wb.decide_eigenvalue(wb.RestrictedEigenvalue(X, [623, 2563, 4002]))
    assert result.verdict == "fails"
    assert np.abs(X @ result.witness).max() < 1e-6


def test_a_large_support_that_fails():
    X = gaussian(30, 60)
    result = wb.decide_eigenvalue(wb.RestrictedEigenvalue(X, range(20)))
    assert result.verdict == "fails"
    assert np.abs(X @ result.witness).max() < 1e-6


def test_the_hardest_of_many_gaussian_designs_is_tight():
    # Without the semidefinite constraint on |D||D|' this one stops at 0.94.
    result = wb.solve(wb.RestrictedEigenvalue(gaussian(60, 80, seed=12), range(3)), tol=0.02)
    assert result.ratio >= 0.98


@pytest.mark.parametrize("time_limit", [1e-9, 0.003, 0.03, 0.1])
def test_stopping_early_leaves_a_valid_bracket(time_limit):
    problem = wb.RestrictedEigenvalue(gaussian(30, 40, seed=1), range(3), 1)
    early, late = wb.solve(problem, time_limit=time_limit), wb.solve(problem, tol=0.01)
    assert 0 <= early.lower <= late.upper
    assert late.lower <= early.upper < np.inf
    assert early.verdict == ("holds" if early.lower else "undecided")
    if time_limit == 1e-9:
        assert "undecided" in str(early)


def test_units_that_differ_hugely_are_not_mistaken_for_failure():
    Sigma = np.diag([1e-12, 1e12, 1.0])
    result = wb.solve(wb.RestrictedEigenvalue.from_gram(Sigma, [0]))
    assert result.lower == pytest.approx(1e-12, rel=1e-9, abs=0)


def test_rounding_in_a_long_sum_is_not_mistaken_for_success():
    X = gaussian(500_000, 2) + 10
    X = np.column_stack([X, X @ [0.3, 0.7]])
    assert wb.solve(wb.RestrictedEigenvalue(X, [2])).verdict == "fails"


def test_a_zero_column_is_named():
    result = wb.solve(wb.RestrictedEigenvalue(gaussian(9, 3) * [1, 0, 1], [0, 1]))
    assert "the column x1 is zero" in str(result)


def test_dense_sparse_and_named_inputs_agree():
    X = gaussian(12, 5) * (gaussian(12, 5, seed=1) > 0)
    frame = pd.DataFrame(X, columns=list("abcde"))
    for table, support in [(X, [3, 0]), (sparse.csr_array(X), {0, 3}), (frame, ["d", 0])]:
        problem = wb.RestrictedEigenvalue(table, support)
        np.testing.assert_allclose(problem.Sigma, X.T @ X / 12)
        assert (problem.support, problem.alpha) == ((0, 3), 3)
    table = wb.solve(problem).to_frame()
    assert list(table.index[table["in_support"]]) == ["a", "d"]


@pytest.mark.parametrize(("support", "sparsity"), [([0, 2], None), (None, 1)])
def test_the_declaration_is_the_relaxation_that_native_solves(support, sparsity):
    problem = wb.RestrictedEigenvalue(gaussian(5, 6, seed=3), support, 1, sparsity=sparsity)
    value = problem.to_cvxpy().solve("CLARABEL")
    assert wb.solve(problem).lower == pytest.approx(value, rel=2e-3)


def test_a_backend_that_gives_no_point_raises(monkeypatch):
    def no_point(*arguments, **keywords):
        raise wb.BackendError("scs gave no point")

    monkeypatch.setattr(conic, "run", no_point)
    with pytest.raises(wb.BackendError, match="no point"):
        wb.solve(wb.RestrictedEigenvalue(gaussian(5, 6, seed=3), [1, 4], 1), "scs")


def test_diabetes():
    X = load_diabetes(as_frame=True).data * np.sqrt(442)
    result = wb.solve(wb.RestrictedEigenvalue(X, ["bmi", "bp", "s5"]))
    assert result.lower > 2 * np.linalg.eigvalsh(X.corr())[0]
    assert result.ratio > 0.999
    assert "support bmi, bp, s5" in str(result)
    lower, upper = (float(word) for word in str(result).splitlines()[2].split()[-3::2])
    assert lower <= result.lower <= result.upper <= upper


def test_eyedata(reference):
    X = np.load(reference / "eyedata.npz")["X"]
    result = wb.solve(wb.RestrictedEigenvalue((X - X.mean(0)) / X.std(0), [86, 152, 179]), tol=0.1)
    assert result.ratio >= 0.9


def test_columns_in_very_different_units(backend):
    problem = wb.RestrictedEigenvalue(gaussian(7, 5) * [0.02, 0.01, 15, 30, 0.04], [0, 1, 2], 1)
    result = wb.solve(problem, backend)
    assert_brackets(result, *exact(problem.Sigma, [0, 1, 2], 1))
    assert result.ratio > 0.5
