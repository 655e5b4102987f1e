"""`native` behind the interface of a backend. What it supports is stated here and nowhere else."""

import time
from collections.abc import Iterator
from contextlib import suppress

from problems.data.inputs import Array
from problems.errors import BackendError
from problems.estimator import StandardEstimator
from workbench.backends.backend import Advance, Backend, Batch, Method, Proposal
from workbench.backends.candidate import Candidates
from workbench.backends.native.least_squares import LeastSquares
from workbench.backends.native.penalty import BoundedPenalty, is_known
from workbench.backends.native.plan import Use, affords_qr, takes_sparse_gram
from workbench.backends.native.solver import Native, proposals
from workbench.costs import BATCH_CELLS


class NativeBackend(Backend):
    problem: StandardEstimator
    is_exact, method = True, Method.ACTIVE_SET

    @property
    def can_refine(self) -> bool:
        """Whether it can finish an answer that is nearly right, even to a problem it refuses."""
        loss = self.problem.loss
        is_known_loss = loss.power is not None or loss.is_smooth
        return is_known_loss and is_known(self.problem.form.penalty)

    def refusal(self) -> str | None:
        problem, what = self.problem, type(self.problem).__name__
        if not problem.form.limits_residual:
            if self.can_refine:
                return None
            penalty = problem.form.penalty
            part = f"{problem.loss.name} loss" if is_known(penalty) else type(penalty).__name__
            what += f" with the {part}"
        return f'native cannot take {what}. Use "auto" or a conic backend.'

    def propose(self, value: float, start: Array | None, rough: bool = False) -> Iterator[Proposal]:
        began = time.perf_counter()
        for candidate in self.candidates(value, start):
            status = "time limit" if self.deadline.passed else "finished"
            yield Proposal(candidate, status, None, 0.0, time.perf_counter() - began)

    def candidates(self, value: float, start: Array | None) -> Iterator[Candidates]:
        return proposals(self.problem, value, self.tol, self.deadline, start)

    def sweep(self, values: Array) -> Iterator[Batch]:
        with suppress(BackendError):  # solving that value alone gives the error, or moves on
            yield from self.batches(values)

    def batches(self, values: Array) -> Iterator[Batch]:
        native = Native(self.problem, self.tol, self.deadline, sweeping=len(values) > 4)
        step = max(BATCH_CELLS // native.width, 1)
        for first in range(0, len(values), step):
            part = values[first : first + step]
            yield part, native.propose(part)

    def knots(self, start: Array, top: float, advance: Advance) -> Iterator[Batch]:
        """By the homotopy of Osborne, Presnell and Turlach (2000): with Cholesky, then with QR."""
        from workbench.backends.native.homotopy.knots import follow_path

        form = self.problem.form
        loss, penalty = LeastSquares.of(form), BoundedPenalty.of(form)
        try:
            yield follow_path(loss, penalty, start, top, self.deadline, advance)
        except BackendError:
            if self.deadline.passed or not affords_qr(loss):
                raise
        if affords_qr(loss):
            from workbench.backends.native.homotopy.orthogonal import follow_path_orthogonally

            yield follow_path_orthogonally(loss, penalty, start, top, self.deadline)

    def prepare_folds(self) -> None:
        design = self.problem.design
        if self.problem.loss.power is None:
            return
        if design.is_tall:
            _ = design.gram  # each fold takes its own rows out of it
        elif design.is_sparse and takes_sparse_gram(LeastSquares.of(self.problem.form), Use.PATH):
            _ = design.by_row  # which the folds share
