"""The native solver's parts, each against the same subproblem in CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
from eigenvalue_truth import gaussian

from problems.restricted_eigenvalue import lifted_cone, quadratic_program
from workbench.eigenvalue.backends.clock import Clock
from workbench.eigenvalue.backends.patterns import Patterns
from workbench.eigenvalue.backends.projections import Polyhedron, semidefinite
from workbench.eigenvalue.backends.quadratic import QuadraticSolver
from workbench.eigenvalue.backends.witness import project
from workbench.eigenvalue.cone import Cone, Piece

TIGHT = {"solver": "CLARABEL", "tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11}


def symmetric(seed):
    return (gaussian(7, 7, seed) + gaussian(7, 7, seed).T) / 2


@pytest.mark.parametrize("trace", [1, 100])
def test_semidefinite_with_a_limit_on_the_trace(trace):
    Z = cp.Variable((7, 7), PSD=True)
    distance = cp.sum_squares(Z - symmetric(0))
    cp.Problem(cp.Minimize(distance), [cp.trace(Z) <= trace]).solve(**TIGHT)
    np.testing.assert_allclose(semidefinite(symmetric(0), trace)[0], Z.value, atol=1e-5)


@pytest.mark.parametrize("alpha", [0.3, 2])
@pytest.mark.parametrize("piece", [Piece(), Piece((0, 1, 2), (1,)), Piece((0, 1, 2), (1, 1, 1))])
def test_polyhedron_is_the_declared_one(piece, alpha):
    cone, V = Cone(7, 3, alpha, piece.support or None), np.array([symmetric(1), symmetric(2)])
    Z = cp.Variable((7, 7), symmetric=True)
    scales = np.linspace(2, 1, 7)
    _, on_W, *linear = lifted_cone(Z, len(piece.signs), cone.normal * scales, cone.spread)
    (W,) = on_W.variables()
    distance = cp.sum_squares(Z - V[0]) + 0.2 * cp.sum_squares(W - V[1])
    cp.Problem(cp.Minimize(distance), linear).solve(**TIGHT)
    nearest = Polyhedron(cone, piece, scales, balance=0.2).project(V, accuracy=0)
    np.testing.assert_allclose(nearest, [Z.value, W.value], atol=1e-5)


@pytest.mark.parametrize("alpha", [0, 0.4, 50])
def test_projection_on_the_cone(alpha):
    x, D = gaussian(1, 9), cp.Variable(9)
    inside = cp.norm1(D[2:]) <= alpha * np.sign(x[0, :2]) @ D[:2]
    cp.Problem(cp.Minimize(cp.sum_squares(D - x[0])), [inside]).solve(**TIGHT)
    expected = D.value / np.linalg.norm(D.value)
    np.testing.assert_allclose(project(x, Cone(9, 2, alpha, (0, 1)))[0], expected, atol=1e-6)


def test_quadratic_program_with_several_rounds_of_columns():
    X, piece = gaussian(90, 150), Piece((4, 70), (1, -1))
    Sigma = X.T @ X / 90
    D = QuadraticSolver(Sigma, 3).minimise(piece, Clock(np.inf))
    expected = quadratic_program(piece.arrange(Sigma), 2, 3).solve(**TIGHT)
    assert 2 * D @ Sigma @ D / (D[4] - D[70]) ** 2 == pytest.approx(expected, rel=1e-6)


def test_rough_points_approach_each_pattern_s_minimiser():
    Sigma = gaussian(30, 12).T @ gaussian(30, 12) / 30
    rough = Patterns(Sigma, Cone(12, 3, 0.5, (1, 4, 7)), 1 / np.linalg.eigvalsh(Sigma)[-1])
    for _ in range(5):
        points = rough.advance(Clock(np.inf))
    for piece, D in zip(rough.pieces, points, strict=True):
        expected = quadratic_program(piece.arrange(Sigma), 3, 0.5).solve(**TIGHT)
        assert 3 * D @ Sigma @ D / (D[[1, 4, 7]] @ piece.signs) ** 2 == pytest.approx(
            expected, 1e-4
        )
