"""The lasso with the root of the loss, whose penalty does not depend on the noise level."""

from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from problems.estimator import StandardEstimator
from problems.form import Form, Loss
from problems.norms import L1Norm

if TYPE_CHECKING:
    import cvxpy as cp


class SqrtLasso(StandardEstimator):
    """The square-root lasso of Belloni, Chernozhukov and Wang (2011)."""

    equation = "sqrt(RSS / n) + penalty * l1(coef)"

    def declare(self, theta: "cp.Variable", residual: "cp.Expression", penalty: Any) -> Any:
        import cvxpy as cp

        root_mean_square = cp.norm2(cp.multiply(np.sqrt(self.weights), residual))
        return cp.Problem(cp.Minimize(root_mean_square + penalty * self.l1(theta)))

    def conditions(self) -> Form:
        """The lasso's, with the residual scaled to a mean square of one."""
        return Form(L1Norm(self.l1_weights), loss=Loss.ROOT)

    def default_tuning(self) -> float:
        """A tenth above what pure noise reaches in any column 95 times in 100."""
        quantile = NormalDist().inv_cdf(1 - 0.05 / (2 * self.d))
        widest_column = self.form.norm.take(np.arange(self.d)).dual(self.data.norms).max()
        effective_rows = 1 / (self.weights @ self.weights)
        return float(1.1 * quantile * widest_column / np.sqrt(effective_rows))
