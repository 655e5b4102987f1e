"""The lasso with the root of the loss, whose penalty does not depend on the noise level."""

from statistics import NormalDist

import numpy as np

from problems.estimator import StandardEstimator
from problems.formula import Formula, Symbols
from problems.losses.root import Root
from problems.penalties import L1Penalty, Penalty


class SqrtLasso(StandardEstimator):
    """The square-root lasso of Belloni, Chernozhukov and Wang (2011)."""

    equation = "{loss} + penalty * l1(coef)"
    own_loss = Root

    def regulariser(self) -> Penalty:
        return L1Penalty(self.l1_weights)

    def formula(self, symbols: Symbols, loss: str) -> Formula:
        return Formula(rf"{loss} + \lambda {symbols.l1}")

    def default_tuning(self) -> float:
        """A tenth above what pure noise reaches in any column 95 times in 100."""
        quantile = NormalDist().inv_cdf(1 - 0.05 / (2 * (int((~self.excluded).sum()) or 1)))
        widest_column = self.regulariser().dual_norms(self.design.norms * ~self.excluded).max()
        effective_rows = 1 / (self.weights @ self.weights)
        return float(1.1 * quantile * widest_column / np.sqrt(effective_rows))
