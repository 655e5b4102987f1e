"""A penalty that keeps or drops whole groups of columns (Yuan and Lin 2006)."""

from typing import Any, Self, Unpack

import numpy as np

from problems.data.inputs import as_codes, as_share
from problems.errors import InputError
from problems.estimator import Options, StandardEstimator
from problems.formula import Formula, Symbols
from problems.penalties import GroupPenalty, L1Penalty, Penalty, SparseGroupPenalty
from problems.setting import L1_RATIO


class GroupLasso(StandardEstimator):
    """The group lasso. `groups` holds one label per column, in any order.

    With a matrix of coefficients a group spans all its columns, and `groups` may be left out for a
    group of each row. `l1_ratio` gives that share of the penalty to the l1 norm, which makes it
    the sparse-group lasso.
    """

    equation = "{loss} + penalty * sum over groups of sqrt(size) * l2(coef of the group)"
    settings = (L1_RATIO,)
    l1_ratio: float

    def __init__(
        self,
        X: Any,
        y: Any,
        penalty: float | None = None,
        groups: Any = None,
        l1_ratio: float = 0.0,
        **options: Unpack[Options],
    ) -> None:
        self.l1_ratio = as_share(l1_ratio, "l1_ratio")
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
        groups, ratio = self.per_coefficient(self.groups), self.l1_ratio
        sizes = np.bincount(self.groups, ~self.excluded).clip(1)
        factors = ratio + (1 - ratio) * np.sqrt(sizes)[groups]
        weights = factors * self.l1_weights
        if ratio == 1:
            return L1Penalty(weights)
        alone = self.d + np.arange(len(groups))  # an unpenalised column is free of its group
        groups = np.where(weights > 0, groups, alone)
        if ratio == 0:
            return GroupPenalty(weights, groups)
        return SparseGroupPenalty(weights, groups, ratio / factors)

    def describe(self) -> str:
        mixture = f", with a share of {self.l1_ratio:g} given to l1(coef) instead"
        return super().describe() + mixture * bool(self.l1_ratio)

    def formula(self, symbols: Symbols, loss: str) -> Formula:
        members = r"j \in g" + ", k" * bool(symbols.k)
        norms = rf"\sum_g \sqrt{{|g|}}\,\|({symbols.weight}{symbols.theta})_{{{members}}}\|_2"
        groups = "$g$ runs over the groups of columns"
        if not self.l1_ratio:
            return Formula(rf"{loss} + \lambda{norms}", meanings=(groups,))
        return Formula(
            rf"{loss} + \lambda\rho {symbols.l1} + \lambda(1-\rho){norms}",
            meanings=(groups, rf"$\rho$ is the l1 ratio, {self.l1_ratio:g}"),
        )
