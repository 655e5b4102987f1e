"""The least-squares estimators that choose their own `alpha_`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from joblib import effective_n_jobs

import problems
from problems.data.inputs import Array, as_array, as_count, as_nonnegative_vector, as_number
from problems.errors import InputError
from problems.estimator import Estimator
from workbench.certificates.certificate import DEFAULT_TOL
from workbench.fit import Fit
from workbench.sklearn.base import one_or_stacked
from workbench.sklearn.least_squares import DescentSettings, LeastSquares, MultiTask, SingleTask
from workbench.solving.regression import Solver
from workbench.tuning.curves import Curve, Folds
from workbench.tuning.grids import DefaultGrid
from workbench.tuning.headroom import JITTER, is_affordable
from workbench.tuning.largest import largest_penalty
from workbench.tuning.scores import SCORES

RIDGE_SHARE = 1e-3  # stands in for l1_ratio 0, at which no alpha empties the model
NEAR_RIDGE = 0.1  # the least l1_ratio that scikit-learn's manual suggests
PILOT_POINTS = 20  # of the cross-validation that finds how far a grid must reach
CLEAR_GAIN = 0.1  # of the error: for less, having scikit-learn's own grid is worth more


@dataclass(eq=False, repr=False, kw_only=True)
class _CrossValidated(DescentSettings, LeastSquares, ABC):
    __metadata_request__fit: ClassVar = {"groups": True}

    alphas: Any = None
    n_alphas: int = 100
    eps: float = 1e-3
    cv: Any = None
    n_jobs: int | None = None
    verbose: bool | int = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose by the plain mean of the folds' errors, and fit again on all rows."""
        candidates = self._problems(X, y, sample_weight)
        splits = self._splits(candidates[0], candidates[0].y, self.cv, groups)
        curves = [self._curve(problem, splits) for problem in candidates]
        errors = np.array([curve.scores.T for curve in curves])
        which, point = np.unravel_index(errors.mean(axis=2).argmin(), errors.shape[:2])
        self.alpha_ = float(curves[which].values[point])
        self._keep([self._solved(candidates[which].at(self.alpha_))])
        self.mse_path_ = errors.squeeze() / len(np.atleast_2d(self.coef_))  # a mean over the tasks
        grids = [curve.values for curve in curves]
        self.alphas_ = one_or_stacked(grids) if self._makes_grid else grids[0]
        return self

    @abstractmethod
    def _problems(self, X: Any, y: Any, sample_weight: Any) -> list[Estimator]: ...

    @property
    def _makes_grid(self) -> bool:
        return self.alphas is None or isinstance(self.alphas, Integral)

    def _curve(self, problem: Estimator, splits: list[tuple[Array, Array]]) -> Curve:
        """On scikit-learn's grid, unless that ends far above the best penalty.

        It heeds only the l1 norm, and so falls short of a ridge. And it spans the same range
        whatever the columns, and so never reaches one that is small or that the others nearly span.
        """
        solver = Solver.checked(problem, self.backend, DEFAULT_TOL, None)
        folds = Folds(solver, splits, SCORES["mse"], effective_n_jobs(self.n_jobs))
        grid, ratio = self._grid(problem), self._norm_share(problem)
        if not self._makes_grid or self.eps != _CrossValidated.eps:
            return folds.at(grid)

        def longer() -> Curve:
            span = folds.grown(DefaultGrid.of(problem, PILOT_POINTS, solver.backend)).values
            return folds.at(np.geomspace(span[0], span[-1], len(grid)))

        if ratio < NEAR_RIDGE or grid[-1] * (1 - ratio) > np.median(problem.design.units**2):
            return longer()
        usual = folds.at(grid, may_grow=True)
        errors = usual.scores.mean(axis=0)
        if (usual.headroom or 0.0) > CLEAR_GAIN * errors.min() and _condition(
            problem
        ) > 1 / self.eps:
            other = longer()
            if other.scores.mean(axis=0).min() < (1 - CLEAR_GAIN) * errors.min():
                return other
        return usual

    def _grid(self, problem: Estimator) -> Array:
        if not self._makes_grid:
            given = as_array(self.alphas, "alphas").ravel()
            if not given.size:
                raise InputError("alphas is empty. Give some penalties, or how many to try.")
            return np.sort(as_nonnegative_vector(given, "alphas", given.size, "point"))[::-1]
        count = as_count(self.n_alphas if self.alphas is None else self.alphas, "alphas")
        top = self._largest_alpha(problem)
        return np.geomspace(top, top * as_number(self.eps, "eps", positive=True), count)

    def _largest_alpha(self, problem: Estimator) -> float:
        return largest_penalty(problem)

    def _norm_share(self, problem: Estimator) -> float:
        """Of the penalty. The rest is a ridge."""
        return 1.0


@dataclass(eq=False, repr=False, kw_only=True)
class LassoCV(_CrossValidated, SingleTask):
    """The lasso at the `alpha_` with the least held-out error."""

    def _problems(self, X: Any, y: Any, sample_weight: Any) -> list[Estimator]:
        X, y = self._training_data(X, y)
        return [self._named(problems.Lasso(X, y, **self._options(X.shape[0], sample_weight)))]


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNetCV(_CrossValidated, SingleTask):
    """The elastic net at the best `alpha_`, and the best `l1_ratio_` if given several."""

    l1_ratio: Any = 0.5

    def _problems(self, X: Any, y: Any, sample_weight: Any) -> list[Estimator]:
        X, y = self._training_data(X, y)
        options = self._options(X.shape[0], sample_weight)
        ratios = as_array(self.l1_ratio, "l1_ratio").ravel().tolist()
        if not ratios:
            raise InputError("l1_ratio is empty. Give one or more values from 0 to 1.")
        return [self._named(problems.ElasticNet(X, y, None, ratio, **options)) for ratio in ratios]

    def _norm_share(self, problem: Estimator) -> float:
        return problem.l1_ratio or 0.0

    def _largest_alpha(self, problem: Estimator) -> float:
        return largest_penalty(problem.changed(problems.Lasso)) / (problem.l1_ratio or RIDGE_SHARE)

    def _keep(self, fits: list[Fit]) -> None:
        super()._keep(fits)
        self.l1_ratio_ = fits[0].problem.l1_ratio


class MultiTaskLassoCV(_CrossValidated, MultiTask):
    """The multi-task lasso at the `alpha_` with the least held-out error."""

    def _problems(self, X: Any, y: Any, sample_weight: Any) -> list[Estimator]:
        return [self._declared(X, y, sample_weight)]


def _condition(problem: Estimator) -> float:
    """The largest column's variance over the least that a unit combination of them has.

    Where there is no Gram matrix to tell, only single columns count. A combination that is exactly
    constant, as of a full set of indicators, hides nothing and does not count.
    """
    design = problem.design
    variances = design.norms[design.norms > 0] ** 2
    if design.d < design.n and is_affordable(design):
        values = np.linalg.eigvalsh(design.gram)
        variances = np.r_[variances, values[values > JITTER * values[-1]]]
    return float(design.norms.max() ** 2 / variances.min())
