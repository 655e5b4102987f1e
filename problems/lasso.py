"""l1-penalised least squares."""

from typing import TYPE_CHECKING, Any

from problems.estimator import StandardEstimator
from problems.form import Form
from problems.norms import L1Norm

if TYPE_CHECKING:
    import cvxpy as cp


class Lasso(StandardEstimator):
    """Least squares plus `penalty` times the l1 norm."""

    equation = "RSS / 2n + penalty * l1(coef)"
    has_twin = True

    def declare(self, theta: "cp.Variable", residual: "cp.Expression", penalty: Any) -> Any:
        import cvxpy as cp

        return cp.Problem(cp.Minimize(self.mean_square(residual) / 2 + penalty * self.l1(theta)))

    def conditions(self) -> Form:
        """X'r/n equals penalty * sign(theta) on the support, and is no larger in size off it."""
        return Form(L1Norm(self.l1_weights))
