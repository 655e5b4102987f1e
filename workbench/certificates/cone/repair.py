"""The search for a dual point that proves a bound, starting from a solver's answer.

A solver misses Pw + c + A'y = 0 by about 1e-8 of its terms, and wrong answers hide in that miss.
Each round moves (w, y) by the least amount that restores the equation, and draws y back into its
cone. A mistake here can lose a bound but cannot forge one, since `Dual` judges every point.
"""

import math

import numpy as np
import qdldl
from scipy import sparse

from problems.cone_program import ConeAnswer
from problems.data.inputs import Array
from workbench.certificates.cone.bound import Dual, Wide
from workbench.certificates.cone.geometry import ratio
from workbench.certificates.cone.moves import Moves, drawn_inside
from workbench.certificates.cone.rays import without_noise

_ROUNDS = 20  # a good answer takes two or three
_STEPS = 200  # of conjugate gradients in a round, which takes a few without semidefinite cones
_ACCURACY = 1e-9  # of one round's move
_CANCELLED = 1e-6  # a move that leaves less than this share of an entry was meant to remove it
_LOST = 1e-8  # of a sum: a term this small has under half of its digits left
_SETTLED = np.finfo(Wide).eps  # of an equation's terms
_NEGLIGIBLE = 1e-13  # of the objective
# Columns that are dependent but for rounding leave a residual that only a huge move could remove.
_DAMPING = 1e-22
_REGULARISATION = 1e-12  # beside a unit diagonal: enough to factorise without pivoting


def proven_bound(answer: ConeAnswer) -> float:
    """A lower bound on the optimum, or minus infinity if none is found near `answer`."""
    program, x = answer.program, answer.x
    if not program.has_objective:
        return program.constant
    return _search(Dual(program), answer, abs(x @ (program.P @ x) / 2 + program.c @ x))


def proves_infeasible(answer: ConeAnswer) -> bool:
    """With no objective, a bound above zero shows that there is no feasible point."""
    program = answer.program.without_objective()
    dual, origin = Dual(program), np.zeros(program.c.size)
    rays = without_noise(answer.y)
    return any(_search(dual, ConeAnswer(program, origin, ray), 0.0) > 0 for ray in rays)


def _search(dual: Dual, answer: ConeAnswer, objective: float) -> float:
    program, x = answer.program, answer.x
    if not (np.isfinite(x).all() and np.isfinite(answer.y).all()):
        return -math.inf
    w, y, bounds = x.astype(Wide), (program.squares.basis @ answer.y).astype(Wide), []
    with np.errstate(all="ignore"):
        for rows in dual.squares:  # a far smaller edge was lost in its sum with the other
            constant, squared = y[rows[:, 0]], (y[rows[:, 2:]] ** 2).sum(axis=1)
            is_lost = np.abs(y[rows[:, 1]]) < _LOST * constant
            y[rows[is_lost, 1]] = (squared / (2 * constant))[is_lost]
        y = drawn_inside(dual, y, y)
        for _ in range(_ROUNDS):
            bound = dual.lower_bound(w, y, x)
            if bound > -math.inf:
                bounds.append(bound)
                # One more round leaves less rounding to pay for, which matters if terms cancel.
                charge = np.abs(dual.residual(w, y)[0]) @ np.abs(x)
                if len(bounds) == 2 or charge <= _NEGLIGIBLE * objective:
                    break
            dw, dy = _least_move(dual, w, y, objective / max(y.size, 1))
            if not np.isfinite((y + dy).astype(float)).all():
                break
            w, y = _moved(w, dw), drawn_inside(dual, _moved(y, dy), y)
            y = drawn_inside(dual, _without_unopposed(dual, w, y), y)
    return max(bounds, default=-math.inf)


def _moved(point: Array, move: Array) -> Array:
    return np.where(np.abs(point + move) > _CANCELLED * np.abs(point), point + move, 0)


def _without_unopposed(dual: Dual, w: Array, y: Array) -> Array:
    """Multipliers that nothing balances must vanish, as under a penalty of zero."""
    residual, terms = dual.residual(w, y)
    unopposed = (dual.c == 0) & (np.abs(residual) > (1 - _CANCELLED) * terms)
    return np.where(dual.magnitudes @ unopposed > 0, 0, y)


def _least_move(dual: Dual, w: Array, y: Array, softness: float) -> tuple[Array, Array]:
    """The move (softness * z, W A z), where (softness * P + A'WA) z = -residual.

    A move of w costs the bound dw'P dw / 2, and `softness` weighs that against a move of y.
    """
    residual, terms = dual.residual(w, y)
    # Chasing rounding in large equations would keep on disturbing the small ones.
    residual[np.abs(residual) <= _SETTLED * terms] = 0
    A, P = dual.A, softness * dual.P
    moves = Moves(dual, y.astype(float), _free_sizes(dual, terms + np.sqrt(P.diagonal())))
    B = moves.rough.T @ A
    diagonal = B.power(2).sum(axis=0) + P.diagonal()
    units = np.nan_to_num(1 / np.sqrt(diagonal), posinf=0)
    scaling = sparse.diags_array(units)
    B, curvature = B @ scaling, scaling @ P @ scaling
    # The augmented system stays sparse where A'WA would not.
    corner = sparse.triu(curvature) + _REGULARISATION * sparse.eye_array(w.size)
    system = sparse.block_array([[-sparse.eye_array(B.shape[0]), B], [None, corner]], format="csc")
    try:
        factor = qdldl.Solver(system, upper=True)
    except RuntimeError:  # a pivot was zero
        return w, np.full(y.size, np.nan)

    def preconditioned(vector: Array) -> Array:
        return units * factor.solve(np.r_[np.zeros(B.shape[0]), units * vector])[B.shape[0] :]

    left, dw, dy = -residual.astype(float), np.zeros(w.size), np.zeros(y.size)
    damping = _DAMPING * diagonal
    first = np.linalg.norm(units * left)
    best, direction, before = (math.inf, dw, dy), np.zeros(w.size), math.inf
    for _ in range(_STEPS):
        z = preconditioned(left)
        now = left @ z
        direction = z + now / before * direction
        gradient, curvature = A @ direction, P @ direction + damping * direction
        move = moves(gradient)
        step, before = now / (gradient @ move + direction @ curvature), now
        if not np.isfinite(step):
            break
        dw, dy = dw + step * softness * direction, dy + step * move
        left = left - step * (A.T @ move + curvature)
        size = float(np.linalg.norm(units * left))
        if size < best[0]:
            best = size, dw, dy
        if size <= _ACCURACY * first:
            break
    return best[1:]


def _free_sizes(dual: Dual, terms: Array) -> Array:
    """An equality's multiplier may move by as much as the equations that it is in can bear."""
    shares = dual.magnitudes[dual.free]
    shares.data = ratio(shares.data, terms[shares.indices])
    return np.nan_to_num(1 / shares.sum(axis=1), posinf=0)
