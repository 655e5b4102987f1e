"""The native backend: any standard form, taken apart into lassos that the working set solves."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from problems.data.inputs import EPS, Array
from problems.errors import BackendError
from problems.estimator import StandardEstimator
from problems.form import Role
from problems.penalties import L1Penalty
from workbench.backends.candidate import Candidates, Deadline
from workbench.backends.native.calibration import Solution, Target, calibrate
from workbench.backends.native.hinged import Rows, suits
from workbench.backends.native.least_squares import LeastSquares
from workbench.backends.native.newton.subproblem import NewtonSubproblem
from workbench.backends.native.penalised import PenalisedSolver
from workbench.backends.native.penalty import BoundedPenalty
from workbench.backends.native.plan import Use, affords_qr
from workbench.backends.native.restricted import Restricted
from workbench.backends.native.separable import SeparableSolver

WELL_ABOVE = 1e9  # times the floor: the lambdas at which a Newton step for the radius is trusted
# What a further Newton step gains at least. A user's own bound may magnify the error that is left.
ONE_MORE_STEP = 1e-3


def proposals(
    problem: StandardEstimator, value: float, tol: float, deadline: Deadline, start: Array | None
) -> Iterator[Candidates]:
    """Answers of growing care, each from the one before. `start` may be rough, with no zeros."""
    values, size = np.array([value]), problem.form.size
    if suits(problem.form):
        native = Native(problem, tol, deadline, start=start)
        yield (found := native.propose(values))
        if native.solver.has_used_pieces:  # or that was the interior-point method's answer already
            native = Native(problem, tol, deadline, start=start, rows=Rows.INTERIOR)
            yield (found := native.propose(values))
        start = found.scattered(size)[0] if start is None else start
    native = Native(problem, tol, deadline, start=start, rows=Rows.MULTIPLIERS)
    if start is not None and not native.is_calibrated:
        yield from native.from_starting_face(value)
    found = native.propose(values)
    yield found
    start = found.scattered(size)[0]
    yield Native(problem, tol, deadline, start=start, careful=True).propose(values)
    if problem.form.is_least_squares:
        yield from _along_the_path(problem, value, tol, deadline)


def _along_the_path(
    problem: StandardEstimator, value: float, tol: float, deadline: Deadline
) -> Iterator[Candidates]:
    """A plain lasso's answer with no Gram matrix at all, for columns that nearly cancel."""
    from workbench.backends.native.homotopy import orthogonal

    form, loss = problem.form, LeastSquares.of(problem.form)
    penalty = BoundedPenalty.of(form)
    is_linear = form.loss.power == 2 and form.penalty.is_piecewise_linear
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
        start = SeparableSolver(Restricted(loss, held, None, deadline, Use.ONCE), tol).solve(1.0).x
    correlations = np.abs(loss.correlations_at(start))[is_penalised] / penalty.weights[is_penalised]
    end = {"radius" if form.role is Role.RADIUS else "least": value}
    _, knots = orthogonal.follow_path_orthogonally(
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
        rows: Rows = Rows.PIECES,  # if they are many
    ) -> None:
        self.form, self.d = problem.form, problem.form.size
        self.loss, self.penalty = LeastSquares.of(problem.form), BoundedPenalty.of(self.form)
        if careful:  # beside one huge response, a real coefficient can pass for rounding
            self.loss.rounding = 4 * EPS
        self.deadline, self._start = deadline, start
        self._is_root_lasso = self.form.loss.power == 1 and self.form.role is Role.PENALTY
        self._rows = rows if not careful and suits(self.form) else Rows.MULTIPLIERS
        self._latest: Solution | None = None
        precision = min(tol, 1e-8) / (400 if careful else 4)
        use = Use.ONCE if start is None and not self.is_calibrated else Use.REPEATEDLY
        self.solver = self._new_solver(precision, Use.PATH if sweeping else use, careful)

    def _new_solver(self, precision: float, use: Use, careful: bool) -> PenalisedSolver:
        """The imports wait until they are needed, as SciPy's sparse solvers are slow to load."""
        form, loss, start, deadline = self.form, self.loss, self._start, self.deadline
        if form.is_least_squares and (careful or form.coupling is not None):
            from workbench.backends.native.coupled import row_solver

            return row_solver(form, loss, start, precision, deadline, self._rows)
        if form.coupling is not None:
            from workbench.backends.native.newton.coupled import CoupledNewton

            return CoupledNewton(form, start, precision, deadline, self._rows)
        if start is not None:
            start = self.penalty.rounded(start, loss.norms, form.loss.unit)
        if form.is_least_squares:
            return SeparableSolver(Restricted(loss, self.penalty, start, deadline, use), precision)
        inside = NewtonSubproblem(form, loss, self.penalty, start, deadline, careful, use)
        precision *= ONE_MORE_STEP if careful else 1
        return SeparableSolver(inside, precision)

    @property
    def is_calibrated(self) -> bool:
        """Whether a tuning value's lambda has to be searched for."""
        return self.form.role is Role.RADIUS or self.form.loss.power == 1

    @property
    def width(self) -> int:
        """About how many columns its answers will list: a lasso's, only its working set."""
        is_lasso = self.form.coupling is None and not (self.is_calibrated or self.penalty.has_ridge)
        return min(self.d, 2 * len(self.loss.response)) if is_lasso else self.d

    def propose(self, values: Array) -> Candidates:
        """Finite answers, or a `BackendError`, which lets `auto` move on."""
        if (coupling := self.form.coupling) is not None and self._has_nothing_to_fit():
            count = len(values)
            return Candidates(np.zeros((count, self.d)), np.zeros((count, coupling.shape[0])))
        with suppress(np.linalg.LinAlgError, ArithmeticError):
            if self.form.coupling is None and not self.is_calibrated:
                found = self.solver.sweep(values)
            else:
                found = self._candidates(list(self._in_turn(values)))
            if np.isfinite(found.coefs).all():
                return found
        raise BackendError("native lost all precision. Try clarabel.")

    def _in_turn(self, values: Array) -> Iterator[Solution]:
        for point, value in enumerate(values.tolist()):
            if point and self.deadline.passed:  # even a hurried answer costs a factorisation
                raise BackendError(self.deadline.advice)
            yield self._solve(value)

    def from_starting_face(self, value: float) -> Iterator[Candidates]:
        """The best point with the zeros and active constraints of the start, then a better one."""
        with suppress(np.linalg.LinAlgError, ArithmeticError):
            for solution in self.solver.from_starting_face(value):
                found = self._candidates([self._in_own_scale(solution, value)])
                if np.isfinite(found.coefs).all():
                    yield found

    def _has_nothing_to_fit(self) -> bool:
        """Zero is then the answer, which iterations only near and no relative gap could prove."""
        return not (self.form.loss.null_norm or np.clip(0.0, *self.form.box).any())

    def _solve(self, value: float) -> Solution:
        is_least_squares = self._is_root_lasso and value == 0
        is_penalised = self.penalty.weights.any() or self.penalty.has_ridge
        if not self.is_calibrated or is_least_squares or not is_penalised:
            return self._in_own_scale(self.solver.solve(value), value)
        start, solver, target = self._latest, self.solver, self._target(value)
        if self.form.role is Role.RADIUS and value:
            start = solver.approach(value, WELL_ABOVE * target.floor) or start
        if start and start.is_mixture:  # which is no end for a bracket
            start = solver.solve(start.lam)
        start = start or solver.solve(self._first_lam(value))
        self._latest = calibrate(solver.solve, target, start, self.deadline)
        if self._latest.is_mixture and not self._is_root_lasso:
            from workbench.backends.native.newton.jumps import settled

            return settled(self.form, self._latest, target, self.deadline)
        return self._in_own_scale(self._latest, value)

    def _target(self, value: float) -> Target:
        """What makes the lasso's solution that of the problem at this value."""
        if self.form.role is Role.RADIUS:
            weights, is_linear = self.penalty.weights[: self.d], self.form.loss.power is not None
            return Target(
                lambda at: weights @ np.abs(at.x[: self.d]) - value,
                1,
                value,
                self._floor,
                is_linear,
            )
        is_linear = self.form.penalty.is_piecewise_linear
        size = 0.0 if is_linear else (value * self.loss.scale) ** 2
        return Target(
            lambda at: (value * self._r_norm(at.x)) ** 2 - at.lam**2,
            2,
            size,
            self._floor,
            is_linear,
        )

    @property
    def _floor(self) -> float:
        """A lambda below this is as good as zero."""
        weights = self.penalty.weights[: self.d]
        reach = self.loss.norms[weights > 0] / weights[weights > 0]
        resolution = 1e-13 if self.form.coupling is None else 1e-9  # stiff rows cost digits
        return float(resolution * (self.loss.scale or 1.0) * reach[reach > 0].min(initial=1.0))

    def _first_lam(self, value: float) -> float:
        """A guess at the lambda that `calibrate` will find."""
        theta = np.zeros(self.d) if self._start is None else self._start
        if self._is_root_lasso:
            return value * max(self._r_norm(theta), 1e-4 * self.loss.scale)
        weights = self.penalty.weights[: self.d]
        if not self.form.is_least_squares:  # whose correlations at theta `loss` cannot give
            theta = 0 * theta
        correlations = self.loss.correlations_at(theta)
        norm = weights @ np.abs(theta)
        if norm > 0 and value > 0 and correlations @ theta > 0:
            return float(correlations @ theta / norm)
        largest = (np.abs(correlations)[weights > 0] / weights[weights > 0]).max(initial=0.0)
        return float(largest * (0.25 if value else 2.0)) or 1.0

    def _r_norm(self, x: Array) -> float:
        return float(np.linalg.norm(self.loss.residual(x[: self.d])))

    def _in_own_scale(self, solution: Solution, value: float) -> Solution:
        """A lasso's multipliers as those of the problem that it stood in for."""
        if not solution.lam or self.form.loss.power != 1:
            return solution
        noise = solution.lam / value if self._is_root_lasso else self._r_norm(solution.x)
        return replace(solution, multipliers=solution.multipliers / (noise or np.inf))

    def _candidates(self, solutions: list[Solution]) -> Candidates:
        coefs = np.array([solution.x[: self.d] for solution in solutions])
        if self.form.coupling is None:
            return Candidates(coefs)
        return Candidates(coefs, np.array([solution.multipliers for solution in solutions]))
