"""`native` for the linear programs, and for basis pursuit with any noise."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from problems import Lasso
from problems.data.inputs import Array
from problems.errors import BackendError
from problems.estimator import StandardEstimator
from problems.form import Role
from problems.losses import Squares
from problems.penalties import L1Penalty
from workbench.backends.backend import Batch
from workbench.backends.candidate import Candidates
from workbench.backends.native.backend import NativeBackend
from workbench.backends.native.noise import WithinNoise
from workbench.backends.native.solver import Native
from workbench.parallel import one_blas_thread

if TYPE_CHECKING:
    from workbench.backends.native.linear.program import LinearProgram

POINTS_AT_ONCE = 25  # of a path: enough for the checker's matrix products to pay
LEAST_START = 1e-3  # of the lasso's first penalty. By there its support is nearly the last one.


class LinearBackend(NativeBackend):
    # An answer too dense for a tableau is so at smaller penalties too, and slow to find out.
    _failure: tuple[float, BackendError] | None = None

    @staticmethod
    def takes(problem: StandardEstimator) -> bool:
        form = problem.form
        is_l1 = type(form.penalty) is L1Penalty and form.penalty.ridge is None
        is_limited = form.limits_residual and not form.penalises_coupling
        return is_l1 and (is_limited or form.loss.kinks is not None)

    def refusal(self) -> str | None:
        return None

    def candidates(self, value: float, start: Array | None) -> Iterator[Candidates]:
        values = np.array([value])
        if self._is_lasso(value):
            for careful in (False, True):
                lasso = WithinNoise(self.problem, self.tol, self.deadline, start, careful)
                yield (found := lasso.propose(values))
                start = found.coefs[0]
            return
        if self._failure and self.problem.form.role is Role.PENALTY and value < self._failure[0]:
            raise self._failure[1]
        try:
            program = self._program(value)
            found = program.propose(values)
        except BackendError as error:
            self._failure = value, error
            raise
        yield found
        yield program.propose(values, careful=True)

    def batches(self, values: Array) -> Iterator[Batch]:
        solver: WithinNoise | LinearProgram
        for is_lasso, run in groupby(values.tolist(), self._is_lasso):
            part = np.array(list(run))
            if is_lasso:
                solver = WithinNoise(self.problem, self.tol, self.deadline)
            else:
                solver = self._program(part[0])
            for batch in np.split(part, range(POINTS_AT_ONCE, len(part), POINTS_AT_ONCE)):
                yield batch, solver.propose(batch)

    def _is_lasso(self, value: float) -> bool:
        return self.problem.form.role is Role.NOISE and value > 0

    def _program(self, value: float) -> "LinearProgram":
        """The imports wait until they are needed, as SciPy's dense algebra is slow to load."""
        from workbench.backends.native.linear.kinked import KinkedLoss
        from workbench.backends.native.linear.limited import LimitedResidual
        from workbench.backends.native.linear.radius import WithinRadius
        from workbench.backends.native.linear.sparse_dual import SparseDual

        form = self.problem.form
        with one_blas_thread():  # only now, as the imports may have loaded SciPy's BLAS
            if form.limits_residual:
                return LimitedResidual(form, self.deadline, self._lasso(value))
            if form.role is Role.RADIUS:
                return WithinRadius(form, self.deadline)
            if SparseDual.suits(form):
                return SparseDual(form, self.deadline)
            return KinkedLoss(form, self.deadline, value)

    def _lasso(self, value: float) -> Array:
        """The one whose correlations lie in the same band, without any linear constraints."""
        problem, nothing = self.problem, np.empty(0)
        factors = problem.penalty_factors  # a band is as wide whatever they are
        lasso = problem.changed(
            Lasso,
            loss=Squares.like(problem.loss),
            constraints=replace(problem.constraints, matrix=None, floor=nothing, ceiling=nothing),
            penalty_factors=factors if problem.form.band is None else np.ones_like(factors),
        )
        top = lasso.form.penalty.dual_norms(problem.design.null_correlations).max() or 1.0
        penalties = np.geomspace(max(top, value), max(LEAST_START * top, value), POINTS_AT_ONCE)
        found = Native(lasso, self.tol, self.deadline, sweeping=True).propose(penalties)
        return Candidates(found.coefs[-1:], columns=found.columns).scattered(problem.d)[0]
