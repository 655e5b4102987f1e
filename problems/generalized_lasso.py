"""Least squares with an l1 penalty on linear combinations of the coefficients."""

from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
from scipy import sparse

from problems.constraints import as_rows
from problems.errors import InputError
from problems.estimator import Options, Setting, StandardEstimator
from problems.form import Form
from problems.inputs import Matrix, as_count
from problems.norms import L1Norm

if TYPE_CHECKING:
    import cvxpy as cp


class GeneralizedLasso(StandardEstimator):
    """The generalised lasso: first differences as `D` fuse, higher ones filter trends.

    `D` acts on the coefficients as the lasso weighs them, so the identity gives `Lasso`.
    """

    equation = "RSS / 2n + penalty * l1(D coef)"
    settings = (
        Setting("differences", int, "the order of the differences along the columns (default 1)"),
    )

    def __init__(
        self,
        X: Any,
        y: Any,
        penalty: float | None = None,
        D: Any = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(X, y, penalty, **options)
        if D is None:
            raise InputError("GeneralizedLasso needs D. For the fused lasso use differences(d).")
        self.D = as_rows(D, "D", self.by_name)

    @classmethod
    def from_table(cls, X: Any, y: Any, groups: Any, **arguments: Any) -> Self:
        D = differences(X.shape[1], arguments.pop("differences", 1))
        return cls(X, y, D=D, **arguments)

    def declare(self, theta: "cp.Variable", residual: "cp.Expression", penalty: Any) -> Any:
        import cvxpy as cp

        roughness = cp.norm1(self.D @ cp.multiply(self.l1_weights, theta))
        return cp.Problem(cp.Minimize(self.mean_square(residual) / 2 + penalty * roughness))

    def conditions(self) -> Form:
        """X'r/n = D'z, where z meets the lasso's conditions for D theta."""
        rows = sparse.csr_array(self.D @ sparse.diags_array(self.l1_weights))
        return Form(L1Norm(np.r_[np.zeros(self.d), np.ones(rows.shape[0])]), rows=rows)


def differences(d: int, order: int = 1) -> Matrix:
    """The sparse matrix that takes differences of the given order along `d` coefficients."""
    if as_count(order, "differences") >= as_count(d, "d"):
        raise InputError(f"differences of order {order} need more than {d} columns.")
    D = sparse.eye_array(d, format="csr")
    for _ in range(order):
        D = D[1:] - D[:-1]
    return D
