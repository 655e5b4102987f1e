"""A smooth loss with a coupling: each Newton step is a least-squares problem with that coupling."""

from collections.abc import Callable, Iterator

import numpy as np

from problems.data.inputs import Array
from problems.form import Form
from workbench.backends.candidate import Deadline
from workbench.backends.native.calibration import Solution
from workbench.backends.native.coupled import row_solver
from workbench.backends.native.faces import tidied
from workbench.backends.native.hinged import Rows
from workbench.backends.native.least_squares import LeastSquares
from workbench.backends.native.newton.objective import Objective, Points
from workbench.backends.native.newton.reweighted import Reweighted
from workbench.backends.native.newton.steps import minimise
from workbench.backends.native.penalised import PenalisedSolver

CAUTIOUS = 100.0  # a damping with which a step does little more than meet the constraints
MOST_ROUNDS = 600  # of multipliers at one lambda: 1.5 times what badly scaled groups have needed
MOST_REFINING_STEPS = 20  # from a start that is nearly right, where a few should do
DUST = 1e-10  # of the largest coordinate: a row this near zero may be only the steps' error


class CoupledNewton(PenalisedSolver):
    """Holds a point and its multipliers, which each solve starts from and moves."""

    def __init__(
        self, form: Form, start: Array | None, precision: float, deadline: Deadline, rows: Rows
    ) -> None:
        assert form.coupling is not None
        self.objective = Objective(form, np.arange(form.size))
        self.precision, self.deadline, self.rows = precision, deadline, rows
        theta = np.zeros(form.size) if start is None else start
        self.x = np.r_[self.objective.best_intercepts(theta), theta, form.coupling @ theta]
        self.multipliers, self._is_feasible = np.zeros(form.coupling.shape[0]), False

    def solve(self, lam: float, check: bool = True) -> Solution:
        return self._minimise(lam, lambda solver: solver.solve(lam))

    def from_starting_face(self, lam: float) -> Iterator[Solution]:
        yield self._minimise(lam, lambda solver: [*solver.from_starting_face(lam)][-1])

    def _minimise(self, lam: float, method: Callable[[PenalisedSolver], Solution]) -> Solution:
        def solve(loss: LeastSquares, lam: float, x: Array) -> Solution:
            solver = row_solver(objective.form, loss, x, self.precision, self.deadline, self.rows)
            solver.z = model.multipliers
            solution = method(solver)
            self._latest = solver.problem
            rounds.append(solver.rounds)
            self.has_used_pieces |= solver.has_used_pieces
            is_astray = not any(rounds) and len(rounds) > MOST_REFINING_STEPS  # on faces alone
            model.has_given_up = is_astray or sum(rounds) > MOST_ROUNDS
            return solution

        rounds: list[int] = []
        objective, lams, x = self.objective, np.array([lam]), self.x[None]
        model = Reweighted(objective, self.precision / 100, self.deadline, solve)
        model.multipliers = self.multipliers
        if not self._is_feasible:  # a whole step meets the constraints, and later ones keep them
            x = model.minimum(model.points(lams, x), np.array([CAUTIOUS]))
        at = self._tied(model, minimise(model, lams, x))
        self.x, self.multipliers = at.x[0], model.multipliers
        self._is_feasible, own = True, slice(objective.predictors.intercepts, None)
        face, value = objective.penalty.face(self.x)[own], objective.loss.value(at.eta).item()
        return Solution(lam, self.x[own], self.multipliers, face, value)

    def _tied(self, model: Reweighted, at: Points) -> Points:
        """A row whose multiplier is just at its limit only nears zero, so it is put there."""
        values = np.abs(at.x[0]) * (np.arange(at.x.size) >= len(self.objective.predictors))
        is_dust = (values > 0) & (values < DUST * np.abs(at.x).max())
        if not is_dust.any():
            return at
        new = model.points(at.lams, tidied(self._latest, at.x[0] * ~is_dust)[None])
        allowed = max(self.precision / model.precision, 2 * at.errors.item())
        return new if new.errors.item() <= allowed else at
