"""Least squares on the working set alone, with the engine that suits it."""

import numpy as np

from problems.data.inputs import Array
from workbench.backends.candidate import Deadline
from workbench.backends.native import plan
from workbench.backends.native.active_set.engine import ActiveSet
from workbench.backends.native.descent.engine import Descent
from workbench.backends.native.least_squares import LeastSquares
from workbench.backends.native.normal_equations import GramSet, NormalEquations
from workbench.backends.native.penalty import BoundedPenalty
from workbench.backends.native.subproblem import Subproblem
from workbench.backends.native.wide_ridge import WideRidge
from workbench.backends.native.working_set import WorkingSet


class Restricted(Subproblem):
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
        if takes_all and has_groups and plan.is_worth_compressing(loss):  # descent reads columns
            loss = loss.compressed()
        takes_gram = not has_groups and plan.takes_sparse_gram(loss, use)
        self.columns = GramSet(NormalEquations(loss)) if takes_gram else WorkingSet(loss)
        loss = self.columns.loss
        descends = has_groups or plan.starts_by_descent(loss, use)
        is_brief = not descends and plan.is_brief(loss, penalty, use)
        super().__init__(loss, penalty, deadline)
        self.engine: Descent | ActiveSet | WideRidge = (
            Descent(self.columns, deadline)
            if descends
            else ActiveSet(self.columns, deadline, is_brief)
        )
        self._crawls_below = 0.0  # columns; with more, sweeps may again be cheaper than a factor
        has_smooth_dual = penalty.has_ridge and penalty.ridge[loss.norms > 0].all()
        self._may_try_dual = has_smooth_dual and use is plan.Use.PATH and not takes_all
        if takes_all and not has_groups:
            self.columns.use_data_gram()
        self._begin(start, takes_all or (is_brief and n * d <= plan.FEW_CELLS))

    @property
    def is_exact(self) -> bool:
        return self.engine.is_exact

    @property
    def grows_cheaply(self) -> bool:
        return not self.engine.is_exact

    def residuals(self, x: Array) -> Array:
        return self.columns.residuals(x)

    def _extend(self, new: Array) -> None:
        columns = self.columns
        columns.extend(new)
        may_descend = not columns.reads_data_gram and len(columns) > self._crawls_below
        if self.is_exact and may_descend and plan.has_outgrown_factor(self.loss, self.penalty):
            self.engine = Descent(columns, self.deadline)

    def solve(self, lams: Array, precision: float) -> Array:
        if not len(self.x):
            return np.empty((len(lams), 0))
        if self._may_try_dual and plan.suits_the_dual(self.loss, self.penalty, self.x):
            self.engine, self._may_try_dual = WideRidge(self.columns, self.deadline), False
        solved = self.engine.solve(self.penalty, self.x, lams, precision)
        if solved is None and isinstance(self.engine, WideRidge):
            self.engine = Descent(self.columns, self.deadline)
            return self.solve(lams, precision)
        if solved is None:  # too ill-conditioned for coordinate descent
            self.engine = ActiveSet(self.columns, self.deadline)
            self._crawls_below = 1.5 * len(self.x)
            return self.solve(lams, precision)
        self.x = solved[-1]
        return solved

    def solve_within(self, radius: float, least: float) -> float:
        assert isinstance(self.engine, ActiveSet)
        self.x = self.engine.solve(self.penalty, self.x, np.array([least]), 0.0, radius)[0]
        return self.engine.lam

    def _completed(self, new: Array) -> Array:
        loss, columns = self.loss, self.columns
        if not self.whole.is_polyhedral:
            new = super()._completed(new)
            if not plan.has_outgrown_rows(loss, len(columns) + len(new)):
                return new
            self._shorten_columns()
            return super()._completed(self._all_left_out())
        if self.engine.is_exact and plan.has_outgrown_columns(loss, len(columns) + len(new)):
            columns.use_data_gram()
            if len(new) < self.left_out:
                return self._all_left_out()
        if not self.is_exact and plan.has_few_left_out(loss, len(columns) + len(new)):
            new = self._all_left_out()
        return super()._completed(new)

    def _all_left_out(self) -> Array:
        return np.setdiff1d(self.loss.norms.nonzero()[0], self.columns.columns, assume_unique=True)

    def _shorten_columns(self) -> None:
        kept, self.loss = self.columns.columns, self.loss.compressed()
        self.columns = WorkingSet(self.loss)
        self.engine = Descent(self.columns, self.deadline)
        self.columns.extend(kept)
