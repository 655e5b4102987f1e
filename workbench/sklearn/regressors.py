"""scikit-learn's lasso and elastic-net estimators, with every fit certified."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import GroupKFold, check_cv
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted, validate_data

import problems
from problems.data.inputs import (
    Array,
    Matrix,
    as_array,
    as_count,
    as_flag,
    as_nonnegative_vector,
    as_number,
    as_plain,
    is_pandas,
)
from problems.errors import InputError
from problems.estimator import Estimator, Options
from workbench.fit import Fit
from workbench.solving.solve import solve
from workbench.tuning.grids import largest_penalty
from workbench.tuning.validation import CrossValidation, cross_validate

__all__ = ["ConstrainedLasso", "ElasticNet", "ElasticNetCV", "Lasso", "LassoCV"]

TIGHTEST_TOL = 1e-12  # below it a gap is mostly rounding
RIDGE_SHARE = 1e-3  # stands in for l1_ratio 0, at which no alpha empties the model
NEAR_RIDGE = 0.1  # the least l1_ratio that scikit-learn's manual suggests
PILOT_POINTS = 20  # of the cross-validation that finds how far a ridge's grid must reach


@dataclass(eq=False, repr=False, kw_only=True)
class _Regressor(RegressorMixin, BaseEstimator):
    """What all five share: checking the input, keeping the answer and predicting."""

    fit_intercept: bool = True
    positive: bool = False
    tol: float = 1e-4
    backend: str = "auto"

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        X = self._validated(as_plain(X, "X"), reset=False, accept_sparse=["csr", "csc"])
        return X @ self.coef_.T + self.intercept_

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return super().score(X, as_plain(y, "y"), as_plain(sample_weight, "sample_weight"))

    @property
    def sparse_coef_(self) -> Matrix:
        return sparse.csr_array(np.atleast_2d(self.coef_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _training_data(self, X: Any, y: Any, *, multi_output: bool) -> tuple[Matrix, Array]:
        """Doubles are neither copied nor read here: the problem finds NaN as it measures them."""
        if _is_plain(X, 2) and _is_plain(y, 1):
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            return X, y
        X, y = as_plain(X, "X"), as_plain(y, "y")
        checks = {"accept_sparse": "csc", "ensure_all_finite": False, "y_numeric": True}
        if not _is_frame_of_numbers(X):
            return self._validated(X, y, multi_output=multi_output, **checks)
        # scikit-learn would examine a frame column by column, which takes longer than the fit.
        values = self._validated(X.to_numpy(np.float64), y, multi_output=multi_output, **checks)
        self._validated(X, y, skip_check_array=True)  # keeps the names
        return values

    def _validated(self, *data: Any, **checks: Any) -> Any:
        try:
            return validate_data(self, *data, dtype=np.float64, **checks)
        except ValueError as error:
            raise InputError(str(error)) from error

    def _options(self, n: int, sample_weight: Any) -> Options:
        weights = None
        if not (sample_weight is None or isinstance(sample_weight, Real)):
            weights = as_nonnegative_vector(sample_weight, "sample_weight", n, "row of X")
        return {
            "intercept": as_flag(self.fit_intercept, "fit_intercept"),
            "lower": 0.0 if as_flag(self.positive, "positive") else None,
            "weights": weights,
        }

    def _named(self, problem: Estimator) -> Estimator:
        if hasattr(self, "feature_names_in_"):
            problem.design.names = tuple(self.feature_names_in_)
        return problem

    def _within_tol(self, fit: Fit) -> Fit:
        """scikit-learn's `tol` is relative to y's mean square, and seldom asks for more."""
        allowed = max(as_number(self.tol, "tol"), TIGHTEST_TOL) * fit.problem.loss.null_norm**2
        if 0 < allowed < fit.certificate.gap:
            return solve(fit.problem, self.backend, allowed / fit.objective)
        return fit

    def _keep(self, fits: list[Fit]) -> None:
        self.coef_ = _one_or_stacked([fit.coef for fit in fits])
        self.intercept_ = _one_or_stacked([fit.intercept for fit in fits])
        self.dual_gap_ = _one_or_stacked([fit.certificate.gap for fit in fits])
        self.n_iter_ = _one_or_stacked([fit.raw.iterations or 1 for fit in fits])
        self.certificate_ = _one_or_stacked([fit.certificate for fit in fits])


@dataclass(eq=False, repr=False, kw_only=True)
class _DescentSettings:
    """They steer scikit-learn's coordinate descent. They are accepted, and change nothing."""

    max_iter: int | None = 1000
    precompute: Any = False
    copy_X: bool = True
    selection: str = "cyclic"
    random_state: Any = None


class _AtOneValue(_Regressor, ABC):
    __metadata_request__fit: ClassVar = {"check_input": UNUSED}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit each column of `y` on its own. The input is checked whatever `check_input` says."""
        X, y = self._training_data(X, y, multi_output=True)
        options = self._options(X.shape[0], sample_weight)
        targets = [y] if y.ndim == 1 else as_array(y, "y").T
        declared = (self._named(self._problem(X, target, options)) for target in targets)
        self._keep([self._within_tol(solve(problem, self.backend)) for problem in declared])
        if y.ndim == 2:
            self.intercept_ = np.atleast_1d(self.intercept_)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @abstractmethod
    def _problem(self, X: Matrix, y: Array, options: Options) -> Estimator: ...


@dataclass(eq=False, repr=False)
class Lasso(_DescentSettings, _AtOneValue):
    """Minimises RSS / 2n + alpha * l1(coef)."""

    alpha: float = 1.0
    _: KW_ONLY
    warm_start: bool = False

    def _problem(self, X: Matrix, y: Array, options: Options) -> Estimator:
        return problems.Lasso(X, y, as_number(self.alpha, "alpha"), **options)


@dataclass(eq=False, repr=False)
class ElasticNet(_DescentSettings, _AtOneValue):
    """Minimises RSS / 2n + alpha * (l1_ratio * l1(coef) + (1 - l1_ratio) / 2 * l2(coef)^2)."""

    alpha: float = 1.0
    _: KW_ONLY
    l1_ratio: float = 0.5
    warm_start: bool = False

    def _problem(self, X: Matrix, y: Array, options: Options) -> Estimator:
        return problems.ElasticNet(X, y, as_number(self.alpha, "alpha"), self.l1_ratio, **options)


@dataclass(eq=False, repr=False)
class ConstrainedLasso(_AtOneValue):
    """Minimises RSS / 2n subject to l1(coef) <= radius. `alpha_` is the matching penalty."""

    radius: float = 1.0

    def _problem(self, X: Matrix, y: Array, options: Options) -> Estimator:
        return problems.ConstrainedLasso(X, y, as_number(self.radius, "radius"), **options)

    def _keep(self, fits: list[Fit]) -> None:
        super()._keep(fits)
        self.alpha_ = _one_or_stacked([fit.penalty for fit in fits])


@dataclass(eq=False, repr=False, kw_only=True)
class _CrossValidated(_DescentSettings, _Regressor, ABC):
    __metadata_request__fit: ClassVar = {"groups": True}

    alphas: Any = None
    n_alphas: int = 100
    eps: float = 1e-3
    cv: Any = None
    n_jobs: int | None = None
    verbose: bool | int = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose by the plain mean of the folds' errors, and fit again on all rows."""
        X, y = self._training_data(X, y, multi_output=False)
        options = self._options(X.shape[0], sample_weight)
        candidates = [self._named(problem) for problem in self._problems(X, y, options)]
        splits, n_jobs = self._splits(X, y, groups), effective_n_jobs(self.n_jobs)
        # A lone split has no standard error, which cross_validate needs, so it goes in twice.
        folds = splits * 2 if len(splits) == 1 else splits
        validate = partial(
            cross_validate, folds=folds, n_jobs=n_jobs, groups=groups, backend=self.backend
        )
        curves = [self._curve(problem, validate) for problem in candidates]
        errors = np.array([curve.fold_errors[: len(splits)].T for curve in curves])
        which, point = np.unravel_index(errors.mean(axis=2).argmin(), errors.shape[:2])
        chosen = curves[which]
        fit = chosen.best  # which weighs the folds by their size, and so may be another point
        if point != chosen.best_index:
            fit = solve(candidates[which].at(float(chosen.grid[point])), self.backend)
        self._keep([self._within_tol(fit)])
        self.alpha_, self.mse_path_ = fit.penalty, errors.squeeze()
        grids = [curve.grid for curve in curves] if self._makes_grid else [chosen.grid]
        self.alphas_ = _one_or_stacked(grids)
        return self

    @abstractmethod
    def _problems(self, X: Matrix, y: Array, options: Options) -> list[Estimator]: ...

    @property
    def _makes_grid(self) -> bool:
        return self.alphas is None or isinstance(self.alphas, Integral)

    def _curve(
        self, problem: Estimator, validate: Callable[..., CrossValidation]
    ) -> CrossValidation:
        """scikit-learn's grid heeds only the l1 norm, so it can end far above the best ridge."""
        grid, ratio = self._grid(problem), getattr(problem, "l1_ratio", 1.0)
        if self._makes_grid and self.eps == _CrossValidated.eps and ratio < 1:
            still_halves = grid[-1] * (1 - ratio) > np.median(problem.design.units**2)
            if ratio < NEAR_RIDGE or still_halves:
                span = validate(problem, PILOT_POINTS).grid
                grid = np.geomspace(span[0], span[-1], len(grid))
        return validate(problem, grid)

    def _grid(self, problem: Estimator) -> Array:
        if not self._makes_grid:
            given = as_array(self.alphas, "alphas").ravel()
            if not given.size:
                raise InputError("alphas is empty. Give some penalties, or how many to try.")
            return np.sort(as_nonnegative_vector(given, "alphas", given.size, "point"))[::-1]
        count = as_count(self.n_alphas if self.alphas is None else self.alphas, "alphas")
        l1_share = getattr(problem, "l1_ratio", 1.0) or RIDGE_SHARE
        top = largest_penalty(problem.changed(problems.Lasso)) / l1_share
        return np.geomspace(top, top * as_number(self.eps, "eps", positive=True), count)

    def _splits(self, X: Matrix, y: Array, groups: Any) -> list[tuple[Array, Array]]:
        groups = as_plain(groups, "groups")
        try:
            splitter = check_cv(self.cv)
            if groups is not None and (self.cv is None or isinstance(self.cv, Integral)):
                splitter = GroupKFold(splitter.n_splits)
            return list(splitter.split(X, y, groups))
        except ValueError as error:
            raise InputError(f"cv could not split the rows: {error}") from error


class LassoCV(_CrossValidated):
    """The lasso at the `alpha_` with the least held-out error."""

    def _problems(self, X: Matrix, y: Array, options: Options) -> list[Estimator]:
        return [problems.Lasso(X, y, **options)]


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNetCV(_CrossValidated):
    """The elastic net at the best `alpha_`, and the best `l1_ratio_` if given several."""

    l1_ratio: Any = 0.5

    def _problems(self, X: Matrix, y: Array, options: Options) -> list[Estimator]:
        ratios = as_array(self.l1_ratio, "l1_ratio").ravel().tolist()
        if not ratios:
            raise InputError("l1_ratio is empty. Give one or more values from 0 to 1.")
        return [problems.ElasticNet(X, y, None, ratio, **options) for ratio in ratios]

    def _keep(self, fits: list[Fit]) -> None:
        super()._keep(fits)
        assert isinstance(fits[0].problem, problems.ElasticNet)
        self.l1_ratio_ = fits[0].problem.l1_ratio


def _is_plain(value: Any, ndim: int) -> bool:
    """Whether scikit-learn's checks, which cost as much as a small fit, would add nothing."""
    is_doubles = type(value) is np.ndarray and value.dtype == np.float64
    return is_doubles and value.ndim == ndim and value.size > 0


def _is_frame_of_numbers(value: Any) -> bool:
    if not (is_pandas(value) and value.ndim == 2 and value.size):
        return False
    return all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in set(value.dtypes))


def _one_or_stacked(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else np.array(values)
