"""The least l1 norm whose residual is nearly uncorrelated with every column."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from problems.data.constraints import Constraints
from problems.data.inputs import as_number
from problems.derived import cached_property
from problems.estimator import StandardEstimator
from problems.form import Form, Role
from problems.formula import Formula, Symbols
from problems.losses.zero import Zero
from problems.penalties import L1Penalty, Penalty

if TYPE_CHECKING:
    import cvxpy as cp


QUICK_CELLS = 20_000  # of X, up to which `least_tuning` takes a fraction of a second


class DantzigSelector(StandardEstimator):
    """The Dantzig selector of Candes and Tao (2007)."""

    equation = "l1(coef) subject to each |X'r / n| <= penalty"
    own_loss, role = Zero, Role.BAND

    def regulariser(self) -> Penalty:
        return L1Penalty(self.l1_weights)

    def program(self, theta: "cp.Expression", eta: "cp.Expression", penalty: Any) -> Any:
        import cvxpy as cp

        r = cp.Variable(self.n, name="residual")  # named, so that X'X is never formed
        correlations = self.form.design.X.T @ cp.multiply(self.weights, r)
        constraints = [
            r == self.loss.null_residual - eta,
            cp.abs(correlations) <= penalty * self.scales,
        ]
        if self.intercept:
            constraints.append(self.weights @ r == 0)
        return cp.Problem(cp.Minimize(self.l1(theta)), constraints)

    def conditions(self) -> Form:
        """An excluded column counts as zeros, so that its correlation binds nothing."""
        design = self.design
        if self.excluded.any():
            X = design.X @ sparse.diags_array(1.0 * ~self.excluded, format="csc")
            design = replace(design, X=X).measured(self.loss.null_residual)
        return Form(design, self.loss, self.regulariser(), self.role, band=self.scales)

    def formula(self, symbols: Symbols, loss: str) -> Formula:
        band = rf"|{symbols.correlation}| \le \lambda {symbols.s}"
        balance = [f"{symbols.mean}r_i = 0"] * self.intercept
        return Formula(symbols.l1, constraints=(band, *balance))

    def describe(self) -> str:
        scaled = " * the column's standard deviation" * self.standardize
        return super().describe() + scaled + " and mean(r) = 0" * self.intercept

    def checked_tuning(self, value: Any) -> float:
        """For a large X it costs less to try the value than to find the least one."""
        is_small = self.X.size <= QUICK_CELLS
        return super().checked_tuning(value) if is_small else as_number(value, self.tuning_name)

    @cached_property
    def least_tuning(self) -> float:
        """Constraints can keep the correlations from zero.

        This is a linear program in theta, the penalty, the fitted values and their mean.
        """
        design, limits, n, d = self.form.design, self.constraints, self.n, self.d
        if not limits.has_bounds and limits.matrix is None:
            return 0.0
        X, centres = sparse.csr_array(design.matrix), design.centres[:, None]
        varies, band, w = design.norms[:, None] > 0, self.scales[:, None], self.weights[None]
        moved = [X.T.multiply(w).multiply(varies), -centres * varies]  # the correlations
        blocks = [
            [X.multiply(varies.T), None, -sparse.eye_array(n), None],
            [None, None, w, -np.ones((1, 1))],
            [None, -band, *moved],
            [None, -band, *(-each for each in moved)],
            [sparse.csr_array((0, d)) if limits.matrix is None else limits.matrix, *[None] * 3],
        ]
        centre, zeros = varies[:, 0] * design.null_correlations, np.zeros(n + 1)
        whole = Constraints(
            np.r_[limits.lower, 0.0, zeros - np.inf],
            np.r_[limits.upper, np.inf, zeros + np.inf],
            sparse.block_array(blocks, format="csr"),
            np.r_[zeros, np.full(2 * d, -np.inf), limits.floor],
            np.r_[zeros, centre, -centre, limits.ceiling],
        )
        unit = L1Penalty(self.scales).dual_norms(design.norms).max() or 1.0
        units = np.r_[1 / design.units, unit, zeros + 1]
        least = whole.in_units(units).least_norm(np.r_[np.zeros(d), unit, zeros])
        return least * (1 + 1e-9)  # clear of the program's own tolerance
