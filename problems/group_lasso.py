"""Least squares with a penalty that keeps or drops whole groups of columns."""

from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from problems.errors import InputError
from problems.estimator import Options, StandardEstimator
from problems.form import Form
from problems.inputs import Array, as_codes
from problems.norms import GroupNorm

if TYPE_CHECKING:
    import cvxpy as cp


class GroupLasso(StandardEstimator):
    """The group lasso. `groups` holds one label per column, in any order."""

    equation = "RSS / 2n + penalty * sum over groups of sqrt(size) * l2(coef of the group)"

    def __init__(
        self,
        X: Any,
        y: Any,
        penalty: float | None = None,
        groups: Any = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(X, y, penalty, **options)
        if groups is None:
            raise InputError("GroupLasso needs groups: one label per column of X.")
        self.groups = as_codes(
            self.by_name.vector(groups, "groups"), "groups", self.d, "column of X"
        )

    @classmethod
    def from_table(cls, X: Any, y: Any, groups: Any, **arguments: Any) -> Self:
        return cls(X, y, groups=groups, **arguments)

    def declare(self, theta: "cp.Variable", residual: "cp.Expression", penalty: Any) -> Any:
        import cvxpy as cp

        scaled, sizes = cp.multiply(self.l1_weights, theta), np.bincount(self.groups)
        in_order = np.argsort(self.groups, kind="stable")
        group_norms = 0
        for size in np.unique(sizes):  # groups of one size stack into one matrix, a row each
            members = in_order[sizes[self.groups[in_order]] == size]
            stacked = cp.reshape(scaled[members], (len(members) // size, size), order="C")
            group_norms += np.sqrt(size) * cp.sum(cp.norm(stacked, 2, axis=1))
        return cp.Problem(cp.Minimize(self.mean_square(residual) / 2 + penalty * group_norms))

    def conditions(self) -> Form:
        """A group's X'r/n has l2 norm at most penalty * sqrt(size), and points along theta."""
        weights: Array = np.sqrt(np.bincount(self.groups))[self.groups] * self.l1_weights
        alone = self.d + np.arange(self.d)  # an unpenalised column is free of its group
        return Form(GroupNorm(weights, np.where(weights > 0, self.groups, alone)))
