"""The lasso in its constrained form."""

from typing import TYPE_CHECKING, Any, Unpack

from problems.derived import cached_property
from problems.estimator import Options, StandardEstimator
from problems.form import Form, Role
from problems.formula import Formula, Symbols
from problems.penalties import L1Penalty, Penalty

if TYPE_CHECKING:
    import cvxpy as cp


class ConstrainedLasso(StandardEstimator):
    """The least loss over the l1 ball of the given `radius`."""

    tuning_name, role = "radius", Role.RADIUS
    equation = "{loss} subject to l1(coef) <= radius"
    has_twin = True

    def __init__(
        self, X: Any, y: Any, radius: float | None = None, **options: Unpack[Options]
    ) -> None:
        super().__init__(X, y, radius, **options)

    def regulariser(self) -> Penalty:
        return L1Penalty(self.l1_weights)

    def program(self, theta: "cp.Expression", eta: "cp.Expression", radius: Any) -> Any:
        import cvxpy as cp

        return cp.Problem(cp.Minimize(self.loss.expression(eta)), [self.l1(theta) <= radius])

    def conditions(self) -> Form:
        """The lasso's, for a penalty mu >= 0 with l1 <= radius and mu * (radius - l1) = 0."""
        return Form(self.design, self.loss, self.regulariser(), self.role)

    def formula(self, symbols: Symbols, loss: str) -> Formula:
        return Formula(loss, constraints=(rf"{symbols.l1} \le R",))

    @property
    def radius(self) -> float | None:
        return self.tuning

    @cached_property
    def least_tuning(self) -> float:
        return self.constraints.least_norm(self.l1_weights)
