"""Newton's method on one face of the standard form, from the columns rather than their Gram matrix.

On a face each entry of x = (theta, coupling @ theta) is either pinned, at a kink or a bound, or
free with a smooth penalty. The minimum there is one saddle-point system. It is regularised, so that
dependent columns and rows leave the answer near where it started, and then refined.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from problems.data.constraints import row_sizes
from problems.data.inputs import EPS, Array, Matrix
from problems.derived import cached_property
from problems.form import Form
from workbench.backends.candidate import Deadline
from workbench.backends.native.least_squares import RESOLUTION, LeastSquares
from workbench.backends.native.penalty import BoundedPenalty

# Of unit columns: well clear of a Gram matrix's rounding, then of the columns' own if that crawls.
REGULARISATIONS = (1e-10, 1e-19)
REFINEMENTS = 12  # of a linear solve: any that gain under a digit each are crawling
ENOUGH = 64  # units of rounding left in the equations
MOST_STEPS = 50  # on one face, and from face to face: a guard, as both end sooner by themselves


@dataclass(frozen=True)
class Lifted:
    """loss(theta) + lam * penalty(theta, coupling @ theta)."""

    loss: LeastSquares
    coupling: Matrix
    penalty: BoundedPenalty

    @classmethod
    def of(cls, form: Form, loss: LeastSquares) -> "Lifted":
        coupling = (
            sparse.csr_array((0, len(loss.norms))) if form.coupling is None else form.coupling
        )
        return cls(loss, coupling, BoundedPenalty.of(form))

    def mismatch(self, x: Array) -> tuple[Array, Array]:
        """coupling @ theta less the rows' own variables, and the size of its terms."""
        theta, values = x[: self.d], x[self.d :]
        return self.coupling @ theta - values, abs(self.coupling) @ np.abs(theta) + np.abs(values)

    @property
    def d(self) -> int:
        return self.coupling.shape[1]

    @cached_property
    def units(self) -> Array:
        """For each coordinate of x, how much one unit of it moves the fit."""
        norms = self.loss.norms
        norms = np.where(norms > 0, norms, np.median(norms[norms > 0]) if norms.any() else 1.0)
        rows = self.coupling.copy()
        rows.data *= (1 / norms)[rows.indices]
        return np.r_[norms, 1 / row_sizes(rows)]


def descend_faces(
    problem: Lifted, lam: float, x: Array, z: Array, deadline: Deadline
) -> tuple[Array, Array]:
    """The minimum on x's face, moving to a smaller face whenever a kink or bound is in the way."""
    penalty = problem.penalty
    for _ in range(MOST_STEPS):
        goal, goal_z = _minimise_on_face(problem, lam, x, z)
        step = goal - x
        ends = np.where(step > 0, penalty.upper, penalty.lower)
        if penalty.is_polyhedral:
            ends[(lam * penalty.weights > 0) & (x * step < 0) & (np.sign(x) != np.sign(ends))] = 0.0
        with np.errstate(over="ignore"):  # a step of mere dust is blocked nowhere
            lengths = np.divide(ends - x, step, out=np.full(len(x), np.inf), where=step != 0)
        length = lengths.min()
        if length > 1:
            if not (vanished := _vanished(penalty, x, goal)).any():
                return goal, goal_z
            # Beside a block's kink its curvature has no limit, and `goal_z` means nothing.
            x = np.where(vanished, 0.0, goal).clip(penalty.lower, penalty.upper)
            continue
        blocked = lengths <= length * (1 + 1e-9)
        x, z = np.where(blocked, ends, x + length * step), z + length * (goal_z - z)
        if deadline.passed:
            break
    return x, z


def _vanished(penalty: BoundedPenalty, before: Array, after: Array) -> Array:
    """The coordinates of the curved blocks that Newton's steps are taking to zero."""
    has_shrunk = penalty.block_norms(after) < 1e-5 * penalty.block_norms(before)
    return has_shrunk & (penalty.weights > 0) & (not penalty.is_polyhedral)


def released(problem: Lifted, lam: float, x: Array, z: Array) -> Array | None:
    """x with its worst pinned coordinate set free, or None if x is optimal."""
    penalty, loss = problem.penalty, problem.loss
    correlations = loss.correlations(loss.residual(x[: problem.d])) - z @ problem.coupling
    correlations, thresholds = np.r_[correlations, z], lam * penalty.weights
    rise = (correlations - np.where(x >= 0, thresholds, -thresholds)) * (x < penalty.upper)
    fall = (np.where(x > 0, thresholds, -thresholds) - correlations) * (x > penalty.lower)
    excess = (np.maximum(rise, fall) - 1e-10 * thresholds) / problem.units * ~penalty.free(x, lam)
    j = excess.argmax()
    if excess[j] <= 1e-13 * np.abs(correlations / problem.units).max():
        return None
    x = x.copy()
    x[j] += np.copysign(max(2 * np.spacing(abs(x[j])), 1e-100), rise[j] - fall[j])
    return x


def tidied(problem: Lifted, x: Array) -> Array:
    """x with rounding taken out of what pinned rows say: a zero is zero, and a tie is a tie."""
    d, coupling, penalty = problem.d, problem.coupling, problem.penalty
    x, units = x.copy(), problem.units[:d]
    theta = x[:d]
    least = RESOLUTION * min(problem.loss.scale, np.abs(theta * units).max())
    theta[~penalty.take(slice(d)).unbounded.is_active(np.abs(theta) * units > least)] = 0.0
    pinned, counts = ~penalty.free(x, 1.0)[d:], np.diff(coupling.indptr)
    starts, columns, entries = coupling.indptr[:-1], coupling.indices, coupling.data
    alone, pairs = pinned & (counts == 1), starts[pinned & (counts == 2) & (x[d:] == 0)]
    theta[columns[starts[alone]]] = x[d:][alone] / entries[starts[alone]]
    if len(pairs := pairs[entries[pairs] == -entries[pairs + 1]]):
        ties = sparse.coo_array((np.ones(len(pairs)), (columns[pairs], columns[pairs + 1])), (d, d))
        count, labels = connected_components(ties, directed=False)
        leaders = np.empty(count, dtype=int)
        by_size = np.argsort(-np.abs(theta))
        leaders[labels[by_size]] = by_size  # the last write wins: each tie's entry nearest zero
        theta[:] = theta[leaders[labels]]
    return x.clip(penalty.lower, penalty.upper)


def _minimise_on_face(problem: Lifted, lam: float, x: Array, z: Array) -> tuple[Array, Array]:
    d, penalty, loss, units = problem.d, problem.penalty, problem.loss, problem.units
    free = penalty.free(x, lam)
    columns, pinned = free[:d].nonzero()[0], ~free[d:]
    slopes, scale = penalty.unbounded.norm_gradient(x), 1 / units[columns]
    start, x, z = x, x.copy(), np.where(pinned, z, lam * slopes[d:])
    if not len(columns):
        return x, z
    held = problem.coupling[pinned]
    binding = held[:, columns] @ sparse.diags_array(scale)
    sizes = row_sizes(binding)
    binding = sparse.diags_array(1 / sizes) @ binding
    factor = _design_factor(problem, columns, scale)
    is_curved = not penalty.is_polyhedral and lam > 0

    def gradient() -> Array:
        """The penalty's. Where its norm is linear, that is continued beyond the face."""
        return penalty.unbounded.gradient(x) if is_curved else slopes + penalty.ridge * x

    def residuals() -> tuple[Array, Array, float]:
        """What is left of the face's equations, and the worst of it in units of rounding."""
        correlations = -(z @ problem.coupling) - lam * gradient()[:d]
        correlations += loss.correlations(loss.residual(x[:d]))
        terms = (np.abs(z) @ abs(problem.coupling))[columns] * scale + loss.scale
        mismatch, spans = problem.mismatch(x)
        errors = np.r_[correlations[columns] * scale, mismatch[pinned]]
        with np.errstate(over="ignore"):  # an equation with no terms has no rounding either
            worst = np.abs(errors) / (EPS * np.r_[terms, spans[pinned]] + 1e-300)
        return errors[: len(columns)], -mismatch[pinned] / sizes, float(worst.max())

    best = np.inf, x.copy(), z.copy()
    for regularisation in REGULARISATIONS:
        solve, last_length, (correlations, gaps, error) = None, np.inf, residuals()
        for _ in range(MOST_STEPS if is_curved else REFINEMENTS):
            if solve is None or is_curved:
                curvature = penalty.hessian(x)[columns][:, columns]
                hessian = lam * curvature.multiply(scale).multiply(scale[:, None])
                solve = _saddle_solver(factor, hessian, binding, regularisation)
            step, dual_step = solve(correlations, gaps)
            length, size = np.abs(step).max(), np.abs(x[columns] / scale).max() + loss.scale
            move = np.zeros(len(x))
            move[columns] = step * scale
            share = penalty.damping(x, move) if is_curved else 1.0
            x += share * move
            z[pinned] += share * dual_step / sizes
            x[d:][~pinned] = (problem.coupling @ x[:d])[~pinned]
            is_outside = ((x < penalty.lower) | (x > penalty.upper)).any()
            if share < 1e-6 or (is_curved and (is_outside or _vanished(penalty, start, x).any())):
                return x, z
            correlations, gaps, error = residuals()
            if error <= 4 or (length <= 1e-5 * size and length > last_length / 1.5):
                break
            last_length = length if share == 1 else np.inf
        # With little regularisation, rounding alone moves x far along what nothing resists.
        if error < best[0] / 10:
            best = error, x.copy(), z.copy()
        if error <= ENOUGH:
            break
    return best[1], best[2]


def _design_factor(problem: Lifted, columns: Array, scale: Array) -> Matrix:
    """F with F'F the Gram matrix. A sparse one has the intercept's column in place of centring."""
    loss = problem.loss
    if loss.is_sparse:
        block = loss.sparse_columns(columns).T.multiply(scale)
        ones = [sparse.csr_array(loss.ones[:, None])] if loss.ones.any() else []
        return sparse.hstack([block, *ones], format="csr")
    block = loss.write_columns(columns, np.empty((len(columns), len(loss.response)))).T * scale
    return sparse.csr_array(np.linalg.qr(block, mode="r"))


def _saddle_solver(
    factor: Matrix, hessian: Matrix, binding: Matrix, regularisation: float
) -> Callable[[Array, Array], tuple[Array, Array]]:
    """Solves (F'F + H) step + B' dual = correlations and B step = residuals, with no F'F."""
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
        return lambda correlations, residuals: (np.zeros(k), np.zeros(m))

    def solve(correlations: Array, residuals: Array) -> tuple[Array, Array]:
        solution = factors.solve(
            np.r_[correlations / balance, np.zeros(width - k + height), residuals]
        )
        return solution[:k], balance * solution[width + height :]

    return solve
