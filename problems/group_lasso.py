"""A penalty that keeps or drops whole groups of columns (Yuan and Lin 2006)."""

from typing import Any, Self, Unpack

import numpy as np

from problems.data.inputs import as_codes
from problems.errors import InputError
from problems.estimator import Options, StandardEstimator
from problems.formula import Formula, Symbols
from problems.penalties import GroupPenalty, Penalty


class GroupLasso(StandardEstimator):
    """The group lasso. `groups` holds one label per column, in any order.

    With a matrix of coefficients a group spans all its columns, and `groups` may be left out for a
    group of each row.
    """

    equation = "{loss} + penalty * sum over groups of sqrt(size) * l2(coef of the group)"

    def __init__(
        self,
        X: Any,
        y: Any,
        penalty: float | None = None,
        groups: Any = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(X, y, penalty, **options)
        if groups is None and self.loss.outputs:
            groups = np.arange(self.d)
        if groups is None:
            raise InputError("GroupLasso needs groups: one label per column of X.")
        self.groups = as_codes(
            self.by_name.vector(groups, "groups"), "groups", self.d, "column of X"
        )

    @classmethod
    def from_table(cls, X: Any, y: Any, groups: Any, **arguments: Any) -> Self:
        return cls(X, y, groups=groups, **arguments)

    def regulariser(self) -> Penalty:
        groups = self.per_coefficient(self.groups)
        weights = np.sqrt(np.bincount(self.groups))[groups] * self.l1_weights
        alone = self.d + np.arange(len(groups))  # an unpenalised column is free of its group
        return GroupPenalty(weights, np.where(weights > 0, groups, alone))

    def formula(self, symbols: Symbols, loss: str) -> Formula:
        members = r"j \in g" + ", k" * bool(symbols.k)
        group = rf"\|({symbols.weight}{symbols.theta})_{{{members}}}\|_2"
        return Formula(
            rf"{loss} + \lambda\sum_g \sqrt{{|g|}}\,{group}",
            meanings=("$g$ runs over the groups of columns",),
        )
