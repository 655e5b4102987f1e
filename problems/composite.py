"""Any loss with any penalty, which is what a recognised CVXPY problem becomes."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

from scipy import sparse

from problems.data.constraints import Constraints
from problems.data.inputs import EPS, Matrix
from problems.derived import cached_property
from problems.errors import InputError
from problems.estimator import Options, StandardEstimator
from problems.form import Form, Role
from problems.penalties import Penalty

if TYPE_CHECKING:
    import cvxpy as cp


class Composite(StandardEstimator):
    """`norm` is a penalty on theta followed by D @ theta, and `constraints` are on theta.

    They may treat each entry of a matrix of coefficients differently.
    """

    equation = "{loss} with the penalty as it was written"
    data_rounding = 8 * EPS  # what recognition takes for equal, after scaling and scaling back
    norm: Penalty
    D: Matrix | None

    def __init__(
        self,
        X: Any,
        y: Any,
        tuning: float,
        norm: Penalty,
        D: Matrix | None,
        role: Role,
        constraints: Constraints,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(X, y, tuning, **options)
        vars(self).update(norm=norm, D=D, constraints=constraints)
        vars(self).update(role=role, tuning_name=role.name.lower())
        least = constraints.least_norm(norm.weights[: len(self.scales)])  # or there is no point
        if role is Role.RADIUS and tuning < least * (1 - 1e-12):
            raise InputError(f"The radius {tuning:g} is infeasible: it must reach {least:g}.")

    def regulariser(self) -> Penalty:
        """The factors and scales are ones until a conic backend changes the units."""
        size, weights, ridge = len(self.scales), self.norm.weights.copy(), self.norm.ridge
        weights[:size] *= self.l1_weights
        if ridge is not None:
            ridge = ridge.copy()
            ridge[:size] *= self.l1_weights * self.scales
        return replace(self.norm, weights=weights, ridge=ridge)

    @cached_property
    def coupling(self) -> Matrix | None:
        if self.D is None or (self.l1_weights == 1).all():
            return self.D
        return sparse.csr_array(self.D @ sparse.diags_array(self.l1_weights))

    def program(self, theta: "cp.Expression", eta: "cp.Expression", tuning: Any) -> Any:
        import cvxpy as cp

        x = theta if self.coupling is None else cp.hstack([theta, self.coupling @ theta])
        if self.role is Role.PENALTY:
            return super().program(x, eta, tuning)
        ball = self.regulariser().expression(x) <= tuning
        return cp.Problem(cp.Minimize(self.loss.expression(eta)), [ball])

    def conditions(self) -> Form:
        return Form(self.design, self.loss, self.regulariser(), self.role, self.coupling)

    def __repr__(self) -> str:
        part = type(self.norm).__name__ + " of D coef" * (self.D is not None)
        tuning = f"{self.tuning_name}={self.tuning:g}"
        return f"{self.loss!r} with {part} (n={self.n}, d={self.d}, {tuning})"
