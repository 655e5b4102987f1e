"""The native backend: any standard form, taken apart into lassos that the working set solves."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from problems.data.inputs import Array
from problems.errors import BackendError
from problems.estimator import StandardEstimator
from problems.form import Role
from problems.penalties import L1Penalty
from workbench.backends.candidate import Candidates, Deadline
from workbench.backends.native.calibration import Solution, Target, calibrate
from workbench.backends.native.least_squares import LeastSquares
from workbench.backends.native.penalty import BoundedPenalty
from workbench.backends.native.plan import Use, affords_qr
from workbench.backends.native.separable import SeparableSolver

if TYPE_CHECKING:
    from workbench.backends.native.coupled import CoupledSolver

NO_MULTIPLIERS = np.empty(0)
WELL_ABOVE = 1e9  # times the floor: the lambdas at which a Newton step for the radius is trusted


def proposals(
    problem: StandardEstimator, value: float, tol: float, deadline: Deadline, start: Array | None
) -> Iterator[Candidates]:
    """Answers of growing care, each from the one before. `start` may be rough, with no zeros."""
    native, values = Native(problem, tol, deadline, start=start), np.array([value])
    if start is not None and problem.form.coupling is not None and not native.is_calibrated:
        yield from native.from_starting_face(value)
    found = native.propose(values)
    yield found
    start = found.scattered(problem.d)[0]
    yield Native(problem, tol, deadline, start=start, careful=True).propose(values)
    yield from _along_the_path(problem, value, tol, deadline)


def _along_the_path(
    problem: StandardEstimator, value: float, tol: float, deadline: Deadline
) -> Iterator[Candidates]:
    """A plain lasso's answer with no Gram matrix at all, for columns that nearly cancel."""
    from workbench.backends.native.homotopy import orthogonal

    form, loss = problem.form, LeastSquares.of(problem.form)
    penalty = BoundedPenalty.of(form, 0.0)
    is_linear = form.loss.power == 2 and penalty.is_polyhedral and not penalty.has_ridge
    is_least_squares = value == 0 and form.role is Role.PENALTY  # where every penalty's path ends
    if not ((is_linear or is_least_squares) and form.coupling is None and affords_qr(loss)):
        return
    if not is_linear:
        penalty = replace(penalty, unbounded=L1Penalty(loss.norms))
    # The path starts where only the unpenalised columns have moved.
    start, is_penalised = penalty.within_bounds(np.zeros(problem.d)), penalty.weights > 0
    if not is_penalised.all():
        lower, upper = np.where(is_penalised, start, [penalty.lower, penalty.upper])
        held = replace(penalty, lower=lower, upper=upper, is_bounded=True)
        start = SeparableSolver(loss, held, None, tol, deadline, Use.ONCE).solve(1.0)
    correlations = np.abs(loss.correlations_at(start))[is_penalised] / penalty.weights[is_penalised]
    end = {"radius" if form.role is Role.RADIUS else "least": value}
    knots = orthogonal.follow_path_orthogonally(
        loss, penalty, start, correlations.max(initial=0.0) or 1.0, deadline, **end
    )
    yield Candidates(knots.coefs[-1:])


class Native:
    """Proposes answers to one problem at any tuning values, each time from its last answer."""

    def __init__(
        self,
        problem: StandardEstimator,
        tol: float,
        deadline: Deadline,
        *,
        start: Array | None = None,
        sweeping: bool = False,
        careful: bool = False,
    ) -> None:
        self.form, self.d = problem.form, problem.d
        self.loss, self.penalty = LeastSquares.of(problem.form), BoundedPenalty.of(self.form, 0.0)
        self.deadline, self._start = deadline, start
        self.is_calibrated = self.form.role is Role.RADIUS or self.form.loss.power == 1
        self._latest: Solution | None = None
        precision = min(tol, 1e-8) / (400 if careful else 4)
        self._solver: SeparableSolver | CoupledSolver
        if careful or self.form.coupling is not None:
            from workbench.backends.native import coupled  # SciPy's sparse solvers are slow to load

            self._solver = coupled.CoupledSolver(self.form, self.loss, start, precision, deadline)
        else:
            if start is not None:
                start = self.penalty.rounded(start, self.loss.norms, self.loss.scale)
            use = Use.ONCE if start is None and not self.is_calibrated else Use.REPEATEDLY
            use = Use.PATH if sweeping else use
            self._solver = SeparableSolver(self.loss, self.penalty, start, precision, deadline, use)

    @property
    def width(self) -> int:
        """About how many columns its answers will list: a lasso's, only its working set."""
        is_lasso = self.form.coupling is None and not (self.is_calibrated or self.penalty.has_ridge)
        return min(self.d, 2 * len(self.loss.response)) if is_lasso else self.d

    def propose(self, values: Array) -> Candidates:
        """Finite answers, or a `BackendError`, which lets `auto` move on."""
        with suppress(np.linalg.LinAlgError, ArithmeticError):
            if isinstance(self._solver, SeparableSolver) and not self.is_calibrated:
                found = self._solver.sweep(values)
            else:
                found = self._candidates([self._solve(value) for value in values.tolist()])
            if np.isfinite(found.coefs).all():
                return found
        raise BackendError("native lost all precision. Try clarabel.")

    def from_starting_face(self, value: float) -> Iterator[Candidates]:
        """The best point with the zeros and active constraints of the start, then a better one."""
        assert not isinstance(self._solver, SeparableSolver)
        lam, solver = self._lam_for(value), self._solver
        for step in (solver.descend_from_start, solver.change_faces):
            step(lam)
            found = self._candidates([self._in_own_scale(solver.solution(lam), value)])
            if not np.isfinite(found.coefs).all():
                return
            yield found
            if not self.penalty.is_polyhedral:
                return

    def _solve(self, value: float) -> Solution:
        weights = self.penalty.weights[: self.d]
        is_least_squares = self.form.loss.power == 1 and value == 0
        if not self.is_calibrated or is_least_squares or not weights.any():
            return self._in_own_scale(self._lasso(self._lam_for(value), True), value)
        reach = self.loss.norms[weights > 0] / weights[weights > 0]
        resolution = 1e-13 if self.form.coupling is None else 1e-9  # stiff rows cost digits
        floor = resolution * (self.loss.scale or 1.0) * reach[reach > 0].min(initial=1.0)
        if self.form.role is Role.RADIUS:
            target = Target(lambda at: weights @ np.abs(at.x[: self.d]) - value, 1, value, floor)
        else:
            target = Target(lambda at: (value * self._r_norm(at.x)) ** 2 - at.lam**2, 2, 0, floor)
        start = self._approach(value, floor) or self._latest
        start = start or self._lasso(self._first_lam(value), True)
        self._latest = calibrate(self._lasso, target, start, self.deadline)
        return self._in_own_scale(self._latest, value)

    def _approach(self, value: float, floor: float) -> Solution | None:
        """A start for `calibrate` that usually meets the radius already."""
        if self.form.role is not Role.RADIUS or not isinstance(self._solver, SeparableSolver):
            return None
        found = self._solver.approach(value, WELL_ABOVE * floor) if value else None
        return found and Solution(*found, NO_MULTIPLIERS, self.penalty.face(found[1]))

    def _lasso(self, lam: float, check: bool) -> Solution:
        if not isinstance(self._solver, SeparableSolver):
            self._solver.solve(lam)
            return self._solver.solution(lam)
        x = self._solver.solve(lam, check=check)
        return Solution(lam, x, NO_MULTIPLIERS, self.penalty.face(x))

    def _lam_for(self, value: float) -> float:
        if isinstance(self._solver, SeparableSolver) or self.form.role is not Role.BAND:
            return value
        self._solver.widen_band(value)
        # With no loss every lambda has the same solution, so take one that suits the data's units.
        weights, norms = self.penalty.weights[: self.d], self.loss.norms
        counted = weights * norms > 0
        if not (counted.any() and self.loss.scale):
            return 1.0
        return 1e-4 * self.loss.scale * float(np.median(norms[counted] / weights[counted]))

    def _first_lam(self, value: float) -> float:
        """A guess at the lambda that `calibrate` will find."""
        theta = np.zeros(self.d) if self._start is None else self._start
        if self.form.loss.power == 1:
            return value * max(self._r_norm(theta), 1e-4 * self.loss.scale)
        weights = self.penalty.weights[: self.d]
        correlations = self.loss.correlations_at(theta)
        norm = weights @ np.abs(theta)
        if norm > 0 and value > 0 and correlations @ theta > 0:
            return float(correlations @ theta / norm)
        largest = (np.abs(correlations)[weights > 0] / weights[weights > 0]).max()
        return float(largest * (0.25 if value else 2.0)) or 1.0

    def _r_norm(self, x: Array) -> float:
        return float(np.linalg.norm(self.loss.residual(x[: self.d])))

    def _in_own_scale(self, solution: Solution, value: float) -> Solution:
        """A lasso's multipliers as those of the problem that it stood in for."""
        if not solution.lam or self.form.loss.power == 2:
            return solution
        own_lam = value if self.form.loss.power == 1 else 1.0
        return replace(solution, multipliers=solution.multipliers * own_lam / solution.lam)

    def _candidates(self, solutions: list[Solution]) -> Candidates:
        coefs = np.array([solution.x[: self.d] for solution in solutions])
        if self.form.coupling is None:
            return Candidates(coefs)
        return Candidates(coefs, np.array([solution.multipliers for solution in solutions]))
