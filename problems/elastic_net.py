"""Least squares with a mixture of l1 and squared l2 penalties."""

from typing import TYPE_CHECKING, Any, Unpack

from problems.errors import InputError
from problems.estimator import Options, Setting, StandardEstimator
from problems.form import Form
from problems.inputs import Array, as_number
from problems.norms import L1Norm

if TYPE_CHECKING:
    import cvxpy as cp


class ElasticNet(StandardEstimator):
    """The elastic net in scikit-learn's convention: `l1_ratio` 1 is the lasso, 0 is ridge."""

    equation = "RSS / 2n + penalty * (l1_ratio * l1(coef) + (1 - l1_ratio) / 2 * l2(coef)^2)"
    settings = (Setting("l1_ratio", float, "the l1 share of the penalty, 0 to 1 (default 0.5)"),)

    def __init__(
        self,
        X: Any,
        y: Any,
        penalty: float | None = None,
        l1_ratio: float = 0.5,
        **options: Unpack[Options],
    ) -> None:
        self.l1_ratio = as_number(l1_ratio, "l1_ratio")
        if self.l1_ratio > 1:
            raise InputError(f"l1_ratio must be between 0 and 1, but it is {l1_ratio!r}.")
        super().__init__(X, y, penalty, **options)

    def declare(self, theta: "cp.Variable", residual: "cp.Expression", penalty: Any) -> Any:
        import cvxpy as cp

        squared_l2 = cp.sum_squares(cp.multiply(self.l2_weights**0.5, theta))
        mixture = self.l1_ratio * self.l1(theta) + (1 - self.l1_ratio) / 2 * squared_l2
        return cp.Problem(cp.Minimize(self.mean_square(residual) / 2 + penalty * mixture))

    def conditions(self) -> Form:
        """The lasso's, with the ridge term's gradient taken off the correlations."""
        ridge = (1 - self.l1_ratio) * self.l2_weights if self.l1_ratio < 1 else None
        return Form(L1Norm(self.l1_ratio * self.l1_weights), ridge=ridge)

    @property
    def l2_weights(self) -> Array:
        return self.penalty_factors * self.scales**2

    def describe(self) -> str:
        return f"{super().describe()}, l1_ratio {self.l1_ratio:g}"
