"""Newton's method on one face of the standard form, from the columns rather than their Gram matrix.

On a face every coordinate of x = (theta, rows @ theta) is either pinned, at a kink or a bound, or
free with a smooth penalty. The minimum there is one saddle-point system. It is regularised, so that
dependent columns and rows leave the answer near where it started, and then refined.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from problems.constraints import row_sizes
from problems.form import Form, Loss
from problems.inputs import Array, Matrix
from workbench.backends.candidate import Deadline
from workbench.backends.native.least_squares import LeastSquares, Penalty

REGULARISATIONS = (1e-10, 1e-19)  # the second only if the first leaves refinement crawling
REFINEMENTS = 12
NEWTON_STEPS = 30
MOST_DROPS = 50


@dataclass(frozen=True)
class Lifted:
    """loss(theta) + level * penalty(theta, rows @ theta). Without `has_loss`, only the penalty."""

    loss: LeastSquares
    has_loss: bool
    rows: Matrix
    penalty: Penalty

    @classmethod
    def of(cls, form: Form, loss: LeastSquares, value: float) -> "Lifted":
        rows = sparse.csr_array((0, len(loss.norms))) if form.rows is None else form.rows
        return cls(loss, form.loss is not Loss.NONE, rows, Penalty.of(form, value))

    def mismatch(self, x: Array) -> tuple[Array, Array]:
        """rows @ theta less the rows' own variables, and the size of its terms."""
        theta, values = x[: self.d], x[self.d :]
        return self.rows @ theta - values, abs(self.rows) @ np.abs(theta) + np.abs(values)

    @property
    def d(self) -> int:
        return self.rows.shape[1]

    @cached_property
    def units(self) -> Array:
        """For each coordinate of x, how much one unit of it moves the fit."""
        norms = self.loss.norms
        norms = np.where(norms > 0, norms, np.median(norms[norms > 0]) if norms.any() else 1.0)
        return np.r_[norms, 1 / row_sizes(self.rows @ sparse.diags_array(1 / norms))]


def descend_faces(
    problem: Lifted, level: float, x: Array, z: Array, deadline: Deadline
) -> tuple[Array, Array]:
    """The minimum on x's face, moving to a smaller face whenever a kink or bound is in the way."""
    penalty = problem.penalty
    for _ in range(MOST_DROPS):
        goal, goal_z = _minimise_on_face(problem, level, x, z)
        step = goal - x
        ends = np.where(step > 0, penalty.upper, penalty.lower)
        if penalty.groups is None:
            ends[(level * penalty.weights > 0) & (x * step < 0) & (np.sign(x) != np.sign(ends))] = (
                0.0
            )
        lengths = np.divide(ends - x, step, out=np.full(len(x), np.inf), where=step != 0)
        length = lengths.min()
        if length > 1:
            vanished = penalty.block_norms(goal) < 1e-5 * penalty.block_norms(x)
            vanished &= (penalty.weights > 0) & (penalty.groups is not None)
            if not vanished.any():
                return goal, goal_z
            x, z = np.where(vanished, 0.0, goal).clip(penalty.lower, penalty.upper), goal_z
            continue
        blocked = lengths <= length * (1 + 1e-9)
        x, z = np.where(blocked, ends, x + length * step), z + length * (goal_z - z)
        if deadline.passed:
            break
    return x, z


def released(problem: Lifted, level: float, x: Array, z: Array) -> Array | None:
    """x with its most strongly pulled pinned coordinate set free, or None if x is optimal."""
    penalty, loss = problem.penalty, problem.loss
    pull = loss.correlations(loss.residual(x[: problem.d])) * problem.has_loss - z @ problem.rows
    pull, kinks = np.r_[pull, z], level * penalty.weights
    rise = (pull - np.where(x >= 0, kinks, -kinks)) * (x < penalty.upper)
    fall = (np.where(x > 0, kinks, -kinks) - pull) * (x > penalty.lower)
    excess = (np.maximum(rise, fall) - 1e-10 * kinks) / problem.units * ~penalty.free(x, level)
    j = excess.argmax()
    if excess[j] <= 1e-13 * np.abs(pull / problem.units).max():
        return None
    x = x.copy()
    x[j] += np.copysign(max(2 * np.spacing(abs(x[j])), 1e-100), rise[j] - fall[j])
    return x


def _minimise_on_face(problem: Lifted, level: float, x: Array, z: Array) -> tuple[Array, Array]:
    d, penalty, loss, units = problem.d, problem.penalty, problem.loss, problem.units
    free = penalty.free(x, level)
    columns, pinned = free[:d].nonzero()[0], ~free[d:]
    signs, scale = np.sign(x), 1 / units[columns]
    x, z = x.copy(), np.where(pinned, z, level * (penalty.weights * signs)[d:])
    if not len(columns):
        return x, z
    held = problem.rows[pinned]
    binding = held[:, columns] @ sparse.diags_array(scale)
    sizes = row_sizes(binding)
    binding = sparse.diags_array(1 / sizes) @ binding
    factor = _design_factor(problem, columns, scale)
    is_curved = penalty.groups is not None and level > 0
    for regularisation in REGULARISATIONS:
        solve, last_length = None, np.inf
        for _ in range(NEWTON_STEPS if is_curved else REFINEMENTS):
            slopes, curvature = _derivatives(penalty, x, signs, columns)
            if solve is None or is_curved:
                hessian = level * curvature.multiply(scale).multiply(scale[:, None])
                solve = _saddle_solver(factor, hessian, binding, regularisation)
            pull = -(z @ problem.rows)
            if problem.has_loss:
                pull += loss.correlations(loss.residual(x[:d]))
            unmet = (x[d:][pinned] - held @ x[:d]) / sizes
            step, dual_step = solve((pull[columns] - level * slopes) * scale, unmet)
            length, size = np.abs(step).max(), np.abs(x[columns] / scale).max() + loss.size
            move = np.zeros(len(x))
            move[columns] = step * scale
            share = penalty.share_before_a_kink(x, move) if is_curved else 1.0
            x += share * move
            z[pinned] += share * dual_step / sizes
            x[d:][~pinned] = (problem.rows @ x[:d])[~pinned]
            is_outside = ((x < penalty.lower) | (x > penalty.upper)).any()
            if share < 1e-6 or (is_curved and is_outside):
                return x, z
            if length <= 1e-15 * size or (length <= 1e-5 * size and length > last_length / 1.5):
                break
            last_length = length if share == 1 else np.inf
        if length <= 1e-12 * size or _is_noise(factor, binding, step):
            break
    return x, z


def _is_noise(factor: Matrix, binding: Matrix, step: Array) -> bool:
    """Whether a step only wanders along directions that nothing resists."""
    felt = np.r_[factor[:, : len(step)] @ step, binding @ step]
    return bool(np.linalg.norm(felt) <= 1e-11 * np.linalg.norm(step))


def _derivatives(penalty: Penalty, x: Array, signs: Array, columns: Array) -> tuple[Array, Matrix]:
    """The penalty's gradient and Hessian on the free columns."""
    weights, ridge = penalty.weights[columns], penalty.ridge[columns]
    if penalty.groups is None:
        return weights * signs[columns] + ridge * x[columns], sparse.diags_array(ridge).tocsr()
    lengths = penalty.block_norms(penalty.weights * x)[columns]
    lengths[lengths == 0] = np.inf
    slopes = weights**2 * x[columns] / lengths
    radial = sparse.csr_array(
        (slopes / lengths**0.5, (penalty.groups[columns], np.arange(len(columns))))
    )
    return slopes, sparse.diags_array(weights**2 / lengths) - radial.T @ radial


def _design_factor(problem: Lifted, columns: Array, scale: Array) -> Matrix:
    """F with F'F the Gram matrix. A sparse one has the intercept's column in place of centring."""
    loss = problem.loss
    if not problem.has_loss:
        return sparse.csr_array((0, len(columns)))
    if loss.is_sparse:
        block = loss.sparse_columns(columns).T.multiply(scale)
        ones = [sparse.csr_array(loss.ones[:, None])] if loss.ones.any() else []
        return sparse.hstack([block, *ones], format="csr")
    block = loss.write_columns(columns, np.empty((len(columns), len(loss.response)))).T * scale
    return sparse.csr_array(np.linalg.qr(block, mode="r"))


def _saddle_solver(
    factor: Matrix, hessian: Matrix, binding: Matrix, regularisation: float
) -> Callable[[Array, Array], tuple[Array, Array]]:
    """Solves (F'F + H) step + B' dual = pull and B step = unmet, without forming F'F."""
    (height, width), k, m = factor.shape, hessian.shape[0], binding.shape[0]
    hessian, binding = sparse.csr_array(hessian), sparse.csr_array(binding)
    hessian.resize((width, width))
    binding.resize((m, width))
    balance = regularisation**0.25  # between the blocks, so that pivoting does not form F'F
    system = sparse.block_array(
        [
            [(hessian + regularisation * sparse.eye_array(width)) / balance, factor.T, binding.T],
            [factor, -balance * sparse.eye_array(height), None],
            [binding, None, -regularisation * balance * sparse.eye_array(m)],
        ],
        format="csc",
    )
    try:
        factors = splu(system)
    except RuntimeError:  # singular to the last bit
        return lambda pull, unmet: (np.zeros(k), np.zeros(m))

    def solve(pull: Array, unmet: Array) -> tuple[Array, Array]:
        solution = factors.solve(np.r_[pull / balance, np.zeros(width - k + height), unmet])
        return solution[:k], balance * solution[width + height :]

    return solve
