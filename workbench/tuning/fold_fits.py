"""What is kept of the folds' fits, so that held-out rows can be predicted again."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from problems.data.inputs import Array, Matrix
from problems.data.matrices import dense
from problems.estimator import Estimator
from workbench.tuning.path import Path
from workbench.tuning.relaxation import refits


@dataclass(frozen=True)
class FoldFits:
    """All that is kept of a fold's path: enough to predict, and none of its rows."""

    columns: Array | slice
    coefs: Array  # by point, then predictor if there are several, then column
    intercepts: Array

    @classmethod
    def of(cls, path: Path) -> "FoldFits":
        coefs, d = path.thetas.reshape(-1, path.problem.d), path.problem.d
        is_sparse = sparse.issparse(coefs)
        coefs = coefs.tocsr() if is_sparse else coefs
        used = np.unique(coefs.indices) if is_sparse else np.flatnonzero(coefs.any(axis=0))
        columns = used if is_sparse or 2 * len(used) < d else slice(None)
        return cls(columns, dense(coefs[:, columns]), path.intercepts)

    def __call__(self, rows: Matrix) -> Array:
        """intercept + X theta, laid out as a loss's eta."""
        fitted = (self.coefs @ rows[:, self.columns].T).reshape(*self.intercepts.shape, -1)
        fitted += self.intercepts[..., None]
        return fitted

    def at(self, point: int) -> "FoldFits":
        size = self.intercepts[0].size
        coefs = self.coefs[point * size : (point + 1) * size].copy()  # so that the rest can go
        return FoldFits(self.columns, coefs, self.intercepts[point : point + 1])

    def refitted(self, trained: Estimator, *settings: Any) -> tuple["FoldFits", Array]:
        """Each point's unpenalised refit, and which have one. The others are left as they are."""
        coefs = self.coefs.reshape(len(self.intercepts), self.intercepts[0].size, -1).copy()
        found = refits(trained, np.arange(trained.d)[self.columns], coefs, settings)
        intercepts = self.intercepts.copy()
        for point, refit in enumerate(found):
            if refit is not None:
                coefs[point], intercepts[point] = refit
        exists = np.array([refit is not None for refit in found])
        return FoldFits(self.columns, coefs.reshape(self.coefs.shape), intercepts), exists

    def blended(self, refits: "FoldFits", gamma: float) -> "FoldFits":
        coefs = gamma * self.coefs + (1 - gamma) * refits.coefs
        intercepts = gamma * self.intercepts + (1 - gamma) * refits.intercepts
        return FoldFits(self.columns, coefs, intercepts)


@dataclass(frozen=True)
class Trial:
    """What a fit keeps of the cross-validation that chose it."""

    splits: list[tuple[Array, Array]]
    fits: list[FoldFits]  # each fold's, at the fit's tuning value
    score: float
    chosen: tuple[str, ...]  # the names of what was tuned
