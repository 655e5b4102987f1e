"""The problem on the working set alone: its point, its penalty and the engine that suits it."""

import numpy as np

from problems.data.inputs import Array, constant
from workbench.backends.candidate import Candidates, Deadline
from workbench.backends.native import plan
from workbench.backends.native.active_set.engine import ActiveSet
from workbench.backends.native.descent.engine import Descent
from workbench.backends.native.least_squares import LeastSquares
from workbench.backends.native.penalty import BoundedPenalty
from workbench.backends.native.working_set import WorkingSet


class Restricted:
    """The columns outside the working set rest at the point nearest zero."""

    def __init__(
        self,
        loss: LeastSquares,
        penalty: BoundedPenalty,
        start: Array | None,
        deadline: Deadline,
        use: plan.Use,
    ) -> None:
        takes_all, (n, d) = plan.takes_whole_gram(loss, use), loss.matrix.shape
        has_groups = not penalty.is_polyhedral
        if takes_all and has_groups and n > 4 * d:  # descent reads columns, so shorten them
            loss = loss.compressed()
        descends = has_groups or plan.starts_by_descent(loss, use)
        is_brief = not descends and plan.is_brief(loss, penalty, use)
        self.loss, self._whole, self._deadline = loss, penalty, deadline
        self.columns, self.x = WorkingSet(loss), np.empty(0)
        self.engine: Descent | ActiveSet = (
            Descent(self.columns, deadline)
            if descends
            else ActiveSet(self.columns, deadline, is_brief)
        )
        self._rest, varies = penalty.within_bounds(constant(d, 0.0)), loss.norms > 0
        self.left_out = int(np.count_nonzero(varies))

        if takes_all and not has_groups:
            self.columns.use_data_gram()
        start = self._rest if start is None else penalty.within_bounds(start)
        if not (takes_all or (is_brief and n * d <= plan.FEW_CELLS)):
            varies &= (start != 0) | (penalty.weights == 0)
        self.admit(varies.nonzero()[0], start)

    def admit(self, new: Array, start: Array | None = None) -> Array:
        """Take in these columns and any that must come with them, and return them all."""
        if len(new):
            new = self._completed(new)
            self.columns.extend(new)
            self.left_out -= len(new)
            self.x = np.concatenate([self.x, (self._rest if start is None else start)[new]])
        loss, columns = self.loss, self.columns
        self.penalty = self._whole.take(columns.columns)
        has_columns = self.engine.is_exact and not (loss.is_sparse or columns.reads_data_gram)
        if has_columns and plan.is_wide_ridge(loss, self.penalty):
            self.engine = Descent(columns, self._deadline)
        return new

    def solve(self, lams: Array, precision: float) -> Array:
        """The solution at each lambda, a row each."""
        if not len(self.x):
            return np.empty((len(lams), 0))
        solved = self.engine.solve(self.penalty, self.x, lams, precision)
        if solved is None:  # too ill-conditioned for coordinate descent
            self.engine = ActiveSet(self.columns, self._deadline)
            return self.solve(lams, precision)
        self.x = solved[-1]
        return solved

    def solve_within(self, radius: float, least: float) -> float:
        """Move to the lowest lambda from `least` up that keeps the l1 norm within the radius."""
        assert isinstance(self.engine, ActiveSet)
        self.x = self.engine.solve(self.penalty, self.x, np.array([least]), 0.0, radius)[0]
        return self.engine.lam

    def answers(self, blocks: list[Array], count: int) -> Candidates:
        """`count` rows from blocks of solutions that were found as the working set grew."""
        chosen, done = self.columns.columns, 0
        coefs = np.empty((count, len(chosen)))
        coefs[:] = self._rest[chosen]
        for block in blocks:
            coefs[done : done + len(block), : block.shape[1]] = block
            done += len(block)
        coefs = self.penalty.snapped(coefs, self.loss.resolution(chosen))
        if not (self._whole.is_bounded and self._rest.any()):
            return Candidates(coefs, columns=chosen)
        whole = np.tile(self._rest, (count, 1))
        whole[:, chosen] = coefs
        return Candidates(whole)

    def _completed(self, new: Array) -> Array:
        loss, columns = self.loss, self.columns
        if not self._whole.is_polyhedral:
            groups = self._whole.blocks
            is_chosen = np.bincount(groups[new], minlength=groups.max() + 1) > 0
            new = (is_chosen[groups] & (loss.norms > 0)).nonzero()[0]
            if plan.has_outgrown_rows(loss, len(columns) + len(new)):
                self._shorten_columns()
                new = self._all_left_out()
            return new[np.argsort(groups[new], kind="stable")]
        if loss.is_sparse:  # loops of equal length in a row are predicted, and run faster
            starts = loss.matrix.indptr
            return new[np.argsort(starts[new + 1] - starts[new], kind="stable")]
        if self.engine.is_exact and plan.has_outgrown_columns(loss, len(columns) + len(new)):
            columns.use_data_gram()
            if len(new) < self.left_out:
                return self._all_left_out()
        return new

    def _all_left_out(self) -> Array:
        return np.setdiff1d(self.loss.norms.nonzero()[0], self.columns.columns)

    def _shorten_columns(self) -> None:
        kept, self.loss = self.columns.columns, self.loss.compressed()
        self.columns = WorkingSet(self.loss)
        self.engine = Descent(self.columns, self._deadline)
        self.columns.extend(kept)
