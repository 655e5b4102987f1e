"""`native` for the linear programs, and for basis pursuit with any noise."""

from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from problems import Lasso
from problems.losses import Squares
from workbench.backends.native.solver import Native
from problems.data.inputs import Array
from problems.estimator import Estimator, StandardEstimator
from problems.form import Role
from problems.penalties import L1Penalty
from workbench.backends.backend import Batch
from workbench.backends.candidate import Candidates
from workbench.backends.native.backend import NativeBackend
from workbench.backends.native.noise import WithinNoise

if TYPE_CHECKING:
    from workbench.backends.native.linear.programs import Program

WARM, LOW = True, 1e-3
POINTS_AT_ONCE = 25  # of a path: enough for the checker's matrix products to pay


class LinearBackend(NativeBackend):
    @staticmethod
    def takes(problem: Estimator) -> bool:
        if not isinstance(problem, StandardEstimator):
            return False
        form = problem.form
        is_l1 = type(form.penalty) is L1Penalty and form.penalty.ridge is None
        has_kinks = form.loss.kinks is not None and form.role is Role.PENALTY
        return is_l1 and (form.limits_residual or has_kinks)

    @property
    def can_refine(self) -> bool:
        return True

    def refusal(self) -> str | None:
        return None

    def candidates(self, value: float, start: Array | None) -> Iterator[Candidates]:
        values = np.array([value])
        if self._is_lasso(value):
            for careful in (False, True):
                lasso = WithinNoise(
                    self.problem, self.tol, self.deadline, start=start, careful=careful
                )
                found = lasso.propose(values)
                yield found
                start = found.coefs[0]
            return
        program = self._program(value)
        yield program.propose(values)
        yield program.propose(values, careful=True)

    def batches(self, values: Array) -> Iterator[Batch]:
        for is_lasso, run in groupby(values.tolist(), self._is_lasso):
            part = np.array(list(run))
            solver = (
                WithinNoise(self.problem, self.tol, self.deadline, sweeping=len(part) > 4)
                if is_lasso
                else self._program(part[0])
            )
            for first in range(0, len(part), POINTS_AT_ONCE):
                batch = part[first : first + POINTS_AT_ONCE]
                yield batch, solver.propose(batch)

    def _is_lasso(self, value: float) -> bool:
        return self.problem.form.role is Role.NOISE and value > 0

    def _program(self, value: float) -> "Program":
        """The import waits until it is needed, as SciPy's dense algebra is slow to load."""
        from workbench.backends.native.linear.programs import KinkedLoss, LimitedResidual

        form = self.problem.form
        if not form.limits_residual:
            return KinkedLoss(form, self.deadline)
        return LimitedResidual(form, self.deadline, self._lasso_near(value))

    def _lasso_near(self, value: float) -> Array | None:
        problem, form = self.problem, self.problem.form
        if form.coupling is not None or not WARM:
            return None
        top = form.penalty.dual_norms(problem.design.null_correlations).max()
        lasso = problem.changed(Lasso, loss=Squares.like(problem.loss))
        if form.band is not None:
            lasso = lasso.changed(Lasso, penalty_factors=np.ones(problem.d))
        return Native(lasso, 1e-4, self.deadline).propose(np.array([max(value, LOW * top)])).scattered(problem.d)[0]
