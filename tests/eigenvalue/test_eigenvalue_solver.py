"""The native solver's parts, each against the same subproblem in CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
from eigenvalue_truth import gaussian

from problems.restricted_eigenvalue import lifted_cone, quadratic_program
from workbench.eigenvalue.backends.clock import Clock
from workbench.eigenvalue.backends.projections import MAGNITUDE_WEIGHT, Polyhedron, spectraplex
from workbench.eigenvalue.backends.quadratic import QuadraticSolver
from workbench.eigenvalue.backends.witness import project
from workbench.eigenvalue.cone import Cone, Piece

TIGHT = {"solver": "CLARABEL", "tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11}


def symmetric(seed):
    return (gaussian(7, 7, seed) + gaussian(7, 7, seed).T) / 2


def test_spectraplex():
    Z = cp.Variable((7, 7), PSD=True)
    cp.Problem(cp.Minimize(cp.sum_squares(Z - symmetric(0) / 4)), [cp.trace(Z) == 1]).solve(**TIGHT)
    np.testing.assert_allclose(spectraplex(symmetric(0) / 4), Z.value, atol=1e-5)


@pytest.mark.parametrize("alpha", [0.3, 2])
@pytest.mark.parametrize("piece", [Piece(), Piece((0, 1, 2), (1,)), Piece((0, 1, 2), (1, 1, 1))])
def test_polyhedron_is_the_declared_one(piece, alpha):
    cone, V = Cone(7, 3, alpha, piece.support or None), np.array([symmetric(1), symmetric(2)])
    Z = cp.Variable((7, 7), symmetric=True)
    _, on_W, *linear = lifted_cone(Z, len(piece.signs), cone.normal, cone.spread)
    (W,) = on_W.variables()
    distance = cp.sum_squares(Z - V[0]) + MAGNITUDE_WEIGHT * cp.sum_squares(W - V[1])
    cp.Problem(cp.Minimize(distance), linear).solve(**TIGHT)
    nearest = Polyhedron(cone, piece).project(V, accuracy=0)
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
