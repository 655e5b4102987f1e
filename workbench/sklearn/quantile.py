"""scikit-learn's quantile regression."""

from dataclasses import dataclass
from typing import Any, Self

import problems
from problems.data.inputs import as_number
from problems.errors import InputError
from problems.losses.quantile import Quantile
from workbench.sklearn.base import Regressor
from workbench.solving.solve import solve


@dataclass(eq=False, repr=False, kw_only=True)
class QuantileRegressor(Regressor):
    """Minimises the mean pinball loss + alpha * l1(coef)."""

    quantile: float = 0.5
    alpha: float = 1.0
    # These steer scikit-learn's linear program. They are accepted, and change nothing.
    solver: str = "highs"
    solver_options: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if as_number(self.quantile, "quantile", positive=True) >= 1:
            raise InputError(f"quantile must be less than 1, but it is {self.quantile!r}.")
        X, y = self._training_data(X, y)
        options = self._options(X.shape[0], sample_weight)
        options["loss"] = Quantile(self.quantile)
        problem = problems.Lasso(X, y, as_number(self.alpha, "alpha"), **options)
        self._keep([solve(self._named(problem), self.backend)])
        return self
