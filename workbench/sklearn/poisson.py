"""scikit-learn's Poisson regression."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.metrics import d2_tweedie_score

import problems
from problems.data.inputs import Array, as_number, as_plain
from workbench.sklearn.base import Regressor
from workbench.solving.solve import solve


@dataclass(eq=False, repr=False, kw_only=True)
class PoissonRegressor(Regressor):
    """Minimises half the mean deviance + alpha / 2 * l2(coef)^2."""

    alpha: float = 1.0
    # These steer scikit-learn's solvers. They are accepted, and change nothing.
    solver: str = "lbfgs"
    max_iter: int = 100
    tol: float = 1e-4
    warm_start: bool = False
    verbose: int = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = self._training_data(X, y)
        options, alpha = self._options(X.shape[0], sample_weight), as_number(self.alpha, "alpha")
        options["loss"] = "poisson"
        problem = problems.ElasticNet(X, y, alpha, 0.0, **options)
        self._keep([solve(self._named(problem), self.backend)])
        return self

    def predict(self, X: Any) -> Array:
        return np.exp(self._link(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the deviance that the fit explains."""
        y, sample_weight = as_plain(y, "y"), as_plain(sample_weight, "sample_weight")
        return d2_tweedie_score(y, self.predict(X), sample_weight=sample_weight, power=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags
