"""No evidence, however it was come by, proves more than the truth."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from eigenvalue_truth import exact, gaussian
from scipy.optimize import minimize

import workbench as wb
from workbench.eigenvalue.backends.clock import Clock
from workbench.eigenvalue.backends.declared import Declared
from workbench.eigenvalue.certificates.certificate import Checker
from workbench.eigenvalue.cone import Cone, Dual, Evidence, Piece, Relaxation, Shift

SUPPORT, ALPHA = (0, 2, 3), 0.5


@pytest.fixture(scope="module")
def problem():
    return wb.RestrictedEigenvalue(gaussian(5, 6, seed=3), SUPPORT, ALPHA)


@pytest.fixture(scope="module")
def truth(problem):
    return exact(problem.Sigma, SUPPORT, ALPHA)


@pytest.fixture(scope="module")
def evidence(problem):
    """Every kind at once, and tight, so that any slack in the checker would show."""
    shift = wb.solve(problem, "osqp").certificate.evidence.shift
    return replace(wb.solve(problem, "clarabel").certificate.evidence, shift=shift)


def certify(problem, evidence):
    return Checker(problem.Sigma, problem.cone).certify(evidence)


def assert_valid(certificate, truth):
    kappa, phi2 = truth
    assert certificate.lower <= kappa <= certificate.upper
    assert certificate.compatibility.lower <= phi2 <= certificate.compatibility.upper
    assert certificate.verdict != "fails"


def altered(evidence, change):
    return Evidence(
        tuple(map(change, evidence.witnesses)),
        {piece: change(point) for piece, point in evidence.points.items()},
        {
            piece: Dual(change(dual.G), change(dual.H), change(dual.weights))
            for piece, dual in evidence.duals.items()
        },
        Shift(change(evidence.shift.matrix), evidence.shift.weight),
    )


def test_the_evidence_is_tight(problem, evidence, truth):
    certificate = certify(problem, evidence)
    assert_valid(certificate, truth)
    assert min(certificate.eigenvalue.ratio, certificate.compatibility.ratio) > 0.9999


def test_random_tampering(problem, evidence, truth):
    random = np.random.default_rng(0)

    def change(array):
        size = 10 ** random.uniform(-7, 2)
        return [
            array,
            array + size * random.standard_normal(array.shape),
            array * (1 + size * random.standard_normal()),
            array + size * np.eye(6) if array.ndim == 2 else array - size,
        ][random.integers(4)]

    for _ in range(300):
        assert_valid(certify(problem, altered(evidence, change)), truth)


@pytest.mark.parametrize("part", ["G", "H"])
def test_lifting_every_matrix_proves_no_more(problem, evidence, truth, part):
    for lift in (np.eye(6), np.ones((6, 6)), problem.Sigma):
        duals = {
            piece: replace(dual, **{part: getattr(dual, part) + 1e-3 * lift})
            for piece, dual in evidence.duals.items()
        }
        assert_valid(certify(problem, replace(evidence, duals=duals)), truth)


@pytest.mark.parametrize("piece", [Piece(), Piece((0,), (1,))])
def test_an_optimiser_cannot_find_a_dual_that_proves_too_much(piece):
    Sigma = np.array([[1, 0.8], [0.8, 1]])
    checker = Checker(Sigma, Cone(2, 1, 0.25, piece.support or None))

    def loss(x):
        weights = x[8:] if piece.support else x[9:]
        return -checker.dual_bound(piece, Dual(x[:4].reshape(2, 2), x[4:8].reshape(2, 2), weights))

    best = -minimize(loss, np.zeros(10), method="Powell", options={"maxfev": 3000}).fun
    assert 0.2 <= best + 1e-9 <= exact(Sigma, [0], 0.25)[0] + 1e-9


@pytest.mark.parametrize(
    "change",
    [
        lambda array: array * np.nan,
        lambda array: np.full_like(array, np.inf),
        lambda array: array * 1e300,
        lambda array: array * 1e130,
        lambda array: array * 1e-320,
        lambda array: array * 0,
        lambda array: array[:-1],
        lambda array: array * 1j,
    ],
)
@pytest.mark.filterwarnings("error")
def test_nonsense_is_harmless(problem, evidence, truth, change):
    assert_valid(certify(problem, altered(evidence, change)), truth)


def test_negative_multipliers_are_not_believed():
    # At face value this one would leave room for H = 2, and so prove that 1 is at least 3.
    lone = Dual(np.zeros((1, 1)), np.array([[2.0]]), np.array([-1.0]))
    assert Checker(np.eye(1), Cone(1, 1, 1, (0,))).dual_bound(Piece((0,), (1,)), lone) <= 1


def test_a_missing_pattern_proves_nothing(problem, evidence):
    assert len(evidence.duals) == len(evidence.points) == 4
    for missing in evidence.duals:
        duals = {piece: dual for piece, dual in evidence.duals.items() if piece != missing}
        points = {piece: point for piece, point in evidence.points.items() if piece != missing}
        certificate = certify(problem, replace(evidence, duals=duals, points=points))
        assert (certificate.lower, certificate.compatibility.lower) == (0, 0)
        assert certificate.verdict == "undecided"


def test_one_pattern_cannot_stand_in_for_others(problem, evidence, truth):
    for piece, dual in evidence.duals.items():
        points = dict.fromkeys(evidence.points, evidence.points[piece])
        for pieces in (evidence.duals, [Piece(SUPPORT, (1,))], [Piece(SUPPORT, ())]):
            forged = replace(evidence, duals=dict.fromkeys(pieces, dual), points=points)
            assert_valid(certify(problem, forged), truth)


def test_a_missing_support_proves_nothing():
    problem = wb.RestrictedEigenvalue(gaussian(4, 5, seed=5), sparsity=2, alpha=0.3)
    duals = wb.solve(problem).certificate.evidence.duals
    assert certify(problem, Evidence(duals=duals)).lower > 0
    others = {piece: dual for piece, dual in duals.items() if piece.support != (1, 4)}
    assert certify(problem, Evidence(duals=others)).lower == 0


def test_a_null_vector_outside_the_cone_is_no_witness(problem, truth):
    null = np.linalg.eigh(problem.Sigma)[1][:, 0]
    assert_valid(certify(problem, Evidence(witnesses=(null,))), truth)


def test_evidence_for_another_matrix(problem, evidence):
    certificate = certify(problem, evidence)
    X = gaussian(5, 6, seed=3)
    X[:, 2] = X[:, 0]
    assert certificate.check(X.T @ X / 5).lower == 0
    assert certificate.check(problem.Sigma / 2).lower <= certificate.upper / 2
    assert certificate.check(problem.Sigma - certificate.upper * np.eye(6)).lower == 0
    assert replace(certificate, bounds={Relaxation.QP: 9.0}).check(problem.Sigma).lower < 1
    with pytest.raises(wb.InputError, match="6 rows and columns"):
        certificate.check(np.eye(5))


@pytest.mark.parametrize("seed", range(4))
def test_a_loose_solver_cannot_make_zero_positive(seed):
    X = gaussian(6, 12, seed)
    X[:, 1] = X[:, 2:4].sum(axis=1)
    problem = wb.RestrictedEigenvalue(X, [1])
    piece = Piece((1,), (1,))
    dual = Declared(problem.Sigma, problem.cone, "scs").dual(piece, 1e-2, Clock(1e12))
    assert certify(problem, Evidence(duals={piece: dual})).lower == 0


def test_checking_needs_no_solver(problem, tmp_path):
    result = wb.solve(problem)
    (tmp_path / "saved").write_bytes(pickle.dumps((result.certificate, problem.Sigma)))
    program = (
        "import pickle, sys\n"
        "for name in ('cvxpy', 'numba', 'workbench.backends'): sys.modules[name] = None\n"
        "certificate, Sigma = pickle.load(open('saved', 'rb'))\n"
        "print(certificate.check(Sigma).lower)"
    )
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)
    assert float(output) == pytest.approx(result.lower, rel=1e-12)
