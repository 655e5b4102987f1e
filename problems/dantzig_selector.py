"""The least l1 norm whose residual is nearly uncorrelated with every column."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from problems.data.constraints import Constraints
from problems.derived import cached_property
from problems.errors import Unsupported
from problems.estimator import StandardEstimator
from problems.form import Form, Role
from problems.formula import Formula, Symbols
from problems.losses.zero import Zero
from problems.penalties import L1Penalty, Penalty

if TYPE_CHECKING:
    import cvxpy as cp


MOST_COLUMNS = 5_000  # its conditions hold the whole Gram matrix


class DantzigSelector(StandardEstimator):
    """The Dantzig selector of Candes and Tao (2007)."""

    equation = "l1(coef) subject to each |X'r / n| <= penalty"
    own_loss = Zero

    def regulariser(self) -> Penalty:
        return L1Penalty(self.l1_weights)

    def program(self, theta: "cp.Expression", eta: "cp.Expression", penalty: Any) -> Any:
        import cvxpy as cp

        r = cp.Variable(self.n, name="residual")  # named, so that X'X is never formed
        correlations = self.X.T @ cp.multiply(self.weights, r)
        constraints = [
            r == self.loss.null_residual - eta,
            cp.abs(correlations) <= penalty * self.scales,
        ]
        if self.intercept:
            constraints.append(self.weights @ r == 0)
        return cp.Problem(cp.Minimize(self.l1(theta)), constraints)

    def conditions(self) -> Form:
        """A linear program, in which X'X theta / n stays in a band around X'y / n."""
        if self.d > MOST_COLUMNS:
            raise Unsupported(
                f"DantzigSelector takes at most {MOST_COLUMNS:,} columns, and X has {self.d:,}. "
                "Try Lasso, whose solution meets the same constraint."
            )
        design, varies = self.design, self.design.norms > 0
        centre = varies * design.null_correlations
        zeros, endless = np.zeros(self.d), np.full(self.d, np.inf)
        return Form(
            design,
            self.loss,
            self.regulariser().extended(self.d),
            role=Role.BAND,
            coupling=sparse.csr_array(design.gram * np.outer(varies, varies)),
            bounds=(np.r_[-endless, centre], np.r_[endless, centre]),
            band=np.r_[zeros, self.scales],
        )

    def formula(self, symbols: Symbols, loss: str) -> Formula:
        band = rf"|{symbols.correlation}| \le \lambda {symbols.s}"
        balance = [f"{symbols.mean}r_i = 0"] * self.intercept
        return Formula(symbols.l1, constraints=(band, *balance))

    def describe(self) -> str:
        scaled = " * the column's standard deviation" * self.standardize
        return super().describe() + scaled + " and mean(r) = 0" * self.intercept

    @cached_property
    def least_tuning(self) -> float:
        """A linear program in (theta, penalty): constraints can keep correlations from zero."""
        form, d, design = self.form, self.d, self.design
        if not self.constraints.has_bounds and self.constraints.matrix is None:
            return 0.0
        assert form.coupling is not None and form.band is not None
        (lower, upper), band = form.box(0.0), -form.band[d:, None]
        rows = sparse.block_array([[form.coupling, band], [-form.coupling, band]], format="csr")
        ceiling = np.r_[upper[d:], -lower[d:]]
        rows, ceiling = rows[ceiling < np.inf], ceiling[ceiling < np.inf]
        bounds = np.r_[lower[:d], 0.0], np.r_[upper[:d], np.inf]
        both = Constraints(*bounds, rows, np.full(len(ceiling), -np.inf), ceiling)
        unit = L1Penalty(self.scales).dual_norms(design.norms).max() or 1.0
        units = np.r_[1 / design.units, unit]
        least = both.in_units(units).least_norm(np.r_[np.zeros(d), unit])
        return least * (1 + 1e-9)  # clear of the program's own tolerance
