"""`native` for the linear programs, and for basis pursuit with any noise."""

from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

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
        program = self._program()
        yield program.propose(values)
        yield program.propose(values, careful=True)

    def batches(self, values: Array) -> Iterator[Batch]:
        for is_lasso, run in groupby(values.tolist(), self._is_lasso):
            part = np.array(list(run))
            solver = (
                WithinNoise(self.problem, self.tol, self.deadline, sweeping=len(part) > 4)
                if is_lasso
                else self._program()
            )
            for first in range(0, len(part), POINTS_AT_ONCE):
                batch = part[first : first + POINTS_AT_ONCE]
                yield batch, solver.propose(batch)

    def _is_lasso(self, value: float) -> bool:
        return self.problem.form.role is Role.NOISE and value > 0

    def _program(self) -> "Program":
        """The import waits until it is needed, as SciPy's dense algebra is slow to load."""
        from workbench.backends.native.linear.programs import KinkedLoss, LimitedResidual

        form = self.problem.form
        return (LimitedResidual if form.limits_residual else KinkedLoss)(form, self.deadline)
