"""A few rows that couple the coefficients: the method of multipliers, finished on faces.

The method is that of Hestenes (1969) and Powell (1969).
Each row gets a variable of its own, v = coupling @ theta, and the mismatch joins the loss as extra
data. That problem is separable, so the working-set method finds its face. Newton's method on that
face then removes the mismatch exactly. With no rows this is the slow but careful way to solve.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from problems.data.inputs import EPS, Array
from problems.form import Form
from workbench.backends.candidate import Deadline
from workbench.backends.native.calibration import Solution
from workbench.backends.native.faces import Lifted, descend_faces, released, tidied
from workbench.backends.native.hinged import Rows
from workbench.backends.native.hinged.solver import HingedSolver
from workbench.backends.native.least_squares import RESOLUTION, LeastSquares
from workbench.backends.native.penalised import PenalisedSolver
from workbench.backends.native.plan import Use, starts_by_descent
from workbench.backends.native.restricted import Restricted
from workbench.backends.native.separable import SeparableSolver

STIFFNESS = 1e4  # the weight of a row of unit size, beside the data's total of one
# It stays at one where it would slow coordinate descent.
MOST_ROUNDS = 100
MOST_RELEASES = 300


def row_solver(
    form: Form,
    loss: LeastSquares,
    start: Array | None,
    precision: float,
    deadline: Deadline,
    rows: Rows,
) -> "CoupledSolver | HingedSolver":
    """For least squares with the form's penalty, bounds and coupling."""
    if rows is not Rows.MULTIPLIERS:
        return HingedSolver(form, loss, start, deadline, rows)
    return CoupledSolver(form, loss, start, precision, deadline)


class CoupledSolver(PenalisedSolver):
    """Holds a point x with multipliers z, which each solve starts from and moves."""

    def __init__(
        self,
        form: Form,
        loss: LeastSquares,
        start: Array | None,
        precision: float,
        deadline: Deadline,
    ) -> None:
        self.form, self.precision, self.deadline = form, precision, deadline
        self.problem = problem = Lifted.of(form, loss)
        theta = np.zeros(problem.d) if start is None else start
        self.x, self.z = np.r_[theta, problem.coupling @ theta], np.zeros(problem.coupling.shape[0])
        descends = not problem.penalty.is_polyhedral or starts_by_descent(loss, Use.REPEATEDLY)
        self._stiffness = (1.0 if descends else STIFFNESS) * problem.units[problem.d :] ** 2
        # A row must at least be felt through its weakest entry, and a Gram matrix has 16 digits.
        reach = abs(problem.coupling).multiply(1 / problem.units[: problem.d]).tocsr()
        reach.data = 1 / reach.data.clip(1e-150) ** 2
        weakest = reach.max(axis=1).toarray().ravel() if reach.shape[0] else self._stiffness
        self._stiffest = np.clip(1e4 * weakest, 1e4 * self._stiffness, 1e12 * self._stiffness)
        self._inner: SeparableSolver | None = None
        self.rounds = 0  # so far

    def solve(self, lam: float, check: bool = True) -> Solution:
        self._method_of_multipliers(lam)
        return self._solution(lam)

    def from_starting_face(self, lam: float) -> Iterator[Solution]:
        """The second is by active sets, which cope with rows on which `solve` crawls."""
        problem = self.problem
        x = problem.penalty.rounded(self.x, problem.units, problem.loss.scale)
        self.x, self.z = descend_faces(problem, lam, x, self.z, self.deadline)
        yield self._solution(lam)
        if not (problem.penalty.is_polyhedral and np.isfinite(self.x).all()):
            return
        for _ in range(MOST_RELEASES):
            freed = released(problem, lam, self.x, self.z)
            if freed is None or self.deadline.passed:
                break
            self.x, self.z = descend_faces(problem, lam, freed, self.z, self.deadline)
        yield self._solution(lam)

    def _solution(self, lam: float) -> Solution:
        x = tidied(self.problem, self.x)
        return Solution(lam, x, self.z, self.problem.penalty.face(x))

    def _method_of_multipliers(self, lam: float) -> None:
        problem, face, last_mismatch = self.problem, np.empty(0), np.full(len(self.z), np.inf)
        is_polished, steady_rounds, patience, unpolished = False, 0, 0, None
        for _ in range(MOST_ROUNDS if len(self.z) else 5):
            x = self._relaxed(lam)
            if is_polished and self._confirms(x, self.x):
                return
            if unpolished is not None:  # a group that vanished on its face has spoilt z
                (self.x, self.z), unpolished = unpolished, None
                is_polished, patience = False, 2 * patience + 2
                x = self._relaxed(lam)
            mismatch, sizes = problem.mismatch(x)
            self.x, self.z = x, self.z + self._stiffness * mismatch
            is_open = np.abs(mismatch) > 16 * EPS * sizes
            if (len(mismatch) and not is_open.any()) or self.deadline.passed:
                return
            last_face, face = face, problem.penalty.face(x)
            steady_rounds = steady_rounds + 1 if np.array_equal(face, last_face) else 0
            ratios = is_open * np.abs(mismatch) / np.maximum(last_mismatch, 1e-100)
            is_soft = (
                (ratios > 1 / 3)
                & (np.abs(mismatch) > 1e-7 * sizes)
                & (self._stiffness < self._stiffest)
            )
            is_slow = steady_rounds > patience + 3 * is_soft.any() and (ratios > 1 / 30).any()
            is_polished, last_mismatch = is_slow or not len(mismatch), np.abs(mismatch)
            if is_polished:
                z = self.z
                self.x, self.z = descend_faces(problem, lam, x, z, self.deadline)
                is_curved = len(z) and not problem.penalty.is_polyhedral
                if is_curved and not np.array_equal(face, problem.penalty.face(self.x)):
                    unpolished = x, z
                self._inner, last_mismatch, steady_rounds = None, last_mismatch + np.inf, 0
            elif is_soft.any():
                self._inner, self._stiffness = None, self._stiffness * 10.0**is_soft

    def _confirms(self, x: Array, polished: Array) -> bool:
        """Whether the separable problem leaves the polished point on its face, or all but."""
        problem = self.problem
        changed = problem.penalty.face(x) != problem.penalty.face(polished)
        moves = np.abs(x - polished) * problem.units
        size = problem.loss.scale + np.abs(polished * problem.units).max()
        mismatch, sizes = problem.mismatch(polished)
        allowed = 1e-12 * sizes + RESOLUTION * size / problem.units[problem.d :]
        is_feasible = (np.abs(mismatch) <= allowed).all()
        return bool(is_feasible and moves[changed].max(initial=0.0) <= 1e-13 * size)

    def _relaxed(self, lam: float) -> Array:
        """The minimum of the augmented Lagrangian."""
        self.rounds += 1
        if self._inner is None:
            loss = _stacked(self.problem, self._stiffness)
            inside = Restricted(loss, self.problem.penalty, self.x, self.deadline, Use.REPEATEDLY)
            self._inner = SeparableSolver(inside, self.precision)
        if len(self.z):
            self._inner.loss.response[-len(self.z) :] = -self.z / np.sqrt(self._stiffness)
        return self._inner.solve(lam).x


def _stacked(problem: Lifted, stiffness: Array) -> LeastSquares:
    """The loss with a row of the given weight for each of coupling @ theta - v."""
    loss, m = problem.loss, len(stiffness)
    if not m:
        return replace(loss, design=None)
    n = len(loss.response)
    links = sparse.hstack([problem.coupling, -sparse.eye_array(m)], format="csr")
    if loss.is_sparse:
        top = sparse.hstack([loss.matrix, sparse.csc_array((n, m))])
        matrix = sparse.vstack([top, links], format="csc")
    else:
        matrix = np.zeros((n + m, problem.d + m), order="F")
        matrix[n:] = links.toarray()
        matrix[:n, : problem.d] = loss.matrix
    zeros = np.zeros(m)
    stacked = LeastSquares(
        matrix,
        np.r_[loss.root_weights, np.sqrt(stiffness)],
        np.r_[loss.ones, zeros],
        np.r_[loss.centres, zeros],
        np.sqrt(np.r_[loss.norms**2, zeros] + stiffness @ links.power(2)),
        np.r_[loss.response, zeros],
        added_rows=m,
        rounding=loss.rounding,
    )
    stacked.scale = loss.scale
    return stacked
