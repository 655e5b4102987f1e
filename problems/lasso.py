"""The lasso (Tibshirani 1996)."""

from problems.estimator import StandardEstimator
from problems.formula import Formula, Symbols
from problems.penalties import L1Penalty, Penalty


class Lasso(StandardEstimator):
    """The loss plus `penalty` times the l1 norm.

    At the solution X'r/n equals penalty * sign(theta) on the support, and is no larger off it.
    """

    equation = "{loss} + penalty * l1(coef)"
    has_twin = True

    def regulariser(self) -> Penalty:
        return L1Penalty(self.l1_weights)

    def formula(self, symbols: Symbols, loss: str) -> Formula:
        return Formula(rf"{loss} + \lambda {symbols.l1}")
