"""A mixture of l1 and squared l2 penalties (Zou and Hastie 2005)."""

from typing import Any, Unpack

from problems.data.inputs import as_share
from problems.estimator import Options, StandardEstimator
from problems.formula import Formula, Symbols
from problems.penalties import L1Penalty, Penalty
from problems.setting import L1_RATIO


class ElasticNet(StandardEstimator):
    """The elastic net in scikit-learn's convention: `l1_ratio` 1 is the lasso, 0 is ridge."""

    equation = "{loss} + penalty * (l1_ratio * l1(coef) + (1 - l1_ratio) / 2 * l2(coef)^2)"
    settings = (L1_RATIO,)
    l1_ratio: float

    def __init__(
        self,
        X: Any,
        y: Any,
        penalty: float | None = None,
        l1_ratio: float = 0.5,
        **options: Unpack[Options],
    ) -> None:
        self.l1_ratio = as_share(l1_ratio, "l1_ratio")
        super().__init__(X, y, penalty, **options)

    def regulariser(self) -> Penalty:
        ridge = (1 - self.l1_ratio) * self.penalty_factors * self.scales**2
        return L1Penalty(
            self.l1_ratio * self.l1_weights, ridge=ridge if self.l1_ratio < 1 else None
        )

    def describe(self) -> str:
        return f"{super().describe()}, l1_ratio {self.l1_ratio:g}"

    def formula(self, symbols: Symbols, loss: str) -> Formula:
        squares = symbols.f + symbols.s.replace("s_j", "s_j^2")
        ridge = rf"\frac{{\lambda(1-\rho)}}{{2}}{symbols.sum}{squares}{symbols.theta}^2"
        return Formula(
            rf"{loss} + \lambda\rho {symbols.l1} + {ridge}",
            meanings=(rf"$\rho$ is the l1 ratio, {self.l1_ratio:g}",),
        )
