"""Any polyhedral penalty, bounds and rows: an interior-point method, finished on a face."""

from collections.abc import Iterator

import numpy as np

from problems.data.inputs import EPS, Array
from problems.form import Form
from workbench.backends.candidate import Deadline
from workbench.backends.native.calibration import Solution
from workbench.backends.native.faces import Lifted, tidied
from workbench.backends.native.hinged import Rows
from workbench.backends.native.hinged.finish import finished
from workbench.backends.native.hinged.hessian import Hessian
from workbench.backends.native.hinged.hinges import Hinges
from workbench.backends.native.hinged.interior import guesses
from workbench.backends.native.hinged.links import Links
from workbench.backends.native.hinged.pieces import Pieces
from workbench.backends.native.hinged.program import Guess, QuadraticProgram
from workbench.backends.native.hinged.signal import Signal
from workbench.backends.native.hinged.system import System
from workbench.backends.native.least_squares import LeastSquares
from workbench.backends.native.penalised import PenalisedSolver
from workbench.parallel import one_blas_thread


class HingedSolver(PenalisedSolver):
    """Holds a point x with multipliers z. From these it first tries active-set steps alone."""

    def __init__(
        self, form: Form, loss: LeastSquares, start: Array | None, deadline: Deadline, rows: Rows
    ) -> None:
        self.problem, self.deadline = Lifted.of(form, loss), deadline
        links = Links.of(self.problem.coupling, self.problem.penalty)
        self._chain: Signal | Pieces | None = Signal.of(loss, links) if links else None
        if links and not self._chain and rows is Rows.PIECES:
            self._chain = Pieces.of(loss, links, deadline)
        self.x, self.z = start, np.zeros(self.problem.coupling.shape[0])
        self._structures: dict[bool, tuple[Hinges, System]] = {}  # with lambda, and without
        self._may_be_calibrated = form.is_penalised_fit  # only `calibrate` reads a face
        self.rounds = 0  # so far

    @one_blas_thread()
    @np.errstate(all="ignore")  # what is not finite is refused afterwards
    def solve(self, lam: float, check: bool = True) -> Solution:
        self.rounds += 1
        found = self._chain.solve(lam, self.x) if self._chain else None
        self.has_used_pieces |= bool(found) and isinstance(self._chain, Pieces)
        self.x, self.z = found or self._solve(lam)
        face = self.problem.penalty.face(self.x) if self._may_be_calibrated else np.empty(0)
        return Solution(lam, self.x, self.z, face)

    def _solve(self, lam: float) -> tuple[Array, Array]:
        program, problem = self._program(lam), self.problem
        best, fewest = None, np.inf
        for guess in self._guesses(program, lam):
            found, wrong = finished(program, guess)
            if wrong < np.inf or fewest == np.inf:  # a later guess is a nearer one
                best, fewest = found, wrong
            if not wrong:
                break
        assert best is not None
        hinges, units, d = program.hinges, problem.units, problem.d
        theta, pinned = best.theta / units[:d], hinges.owners[best.sides == 0]
        x = np.r_[theta, problem.coupling @ theta]
        x[pinned] = hinges.given_kinks[best.sides == 0]
        # Beside a column of zeros, even this much rounding would spoil a dual point.
        z = best.z * (np.abs(best.z) > EPS * np.linalg.norm(problem.loss.residual(theta)))
        return tidied(problem, x), (np.bincount(hinges.owners, z, len(x)) * units)[d:]

    def _guesses(self, program: QuadraticProgram, lam: float) -> Iterator[Guess]:
        if self.x is not None and self.z.any():
            yield self._as_guess(program, self.x)
        yield from guesses(program, self.deadline)
        if not (program.system.is_banded or self.deadline.passed):
            program.pivots = True
            yield from guesses(program, self.deadline)

    def _program(self, lam: float) -> QuadraticProgram:
        problem, units = self.problem, self.problem.units[: self.problem.d]
        if (lam > 0) not in self._structures:
            hinges = Hinges.of(problem, lam > 0)
            self._structures[lam > 0] = hinges, System(Hessian.of(problem.loss, units), hinges.rows)
        hinges, system = self._structures[lam > 0]
        ridge = lam * problem.penalty.ridge[: problem.d] / units**2
        return QuadraticProgram(
            problem.loss, units, ridge, hinges, hinges.ends * (lam or 1.0), system
        )

    def _as_guess(self, program: QuadraticProgram, x: Array) -> Guess:
        problem, hinges = self.problem, program.hinges
        theta, z = x[: problem.d] * program.units, self.z
        q = np.r_[program.smooth_part(theta)[1] * program.units - z @ problem.coupling, z]
        values = program.hinges.values(theta)
        sides = np.sign(values) * (np.abs(values) > 1e-14 * (hinges.sizes @ np.abs(theta)))
        sides *= np.isfinite(np.where(sides > 0, *program.ends))
        return Guess(theta, hinges.shares(q / problem.units, program.ends), sides)
