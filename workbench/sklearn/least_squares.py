"""scikit-learn's lasso, elastic net and multi-task lasso, and the constrained lasso."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils.metadata_routing import UNUSED

import problems
from problems.data.inputs import Array, Matrix, as_array, as_flag, as_number
from problems.errors import InputError
from problems.estimator import Estimator, Options
from workbench.fit import Fit
from workbench.sklearn.base import Regressor, one_or_stacked
from workbench.solving.solve import solve

TIGHTEST_TOL = 1e-12  # below it a gap is mostly rounding


@dataclass(eq=False, repr=False, kw_only=True)
class LeastSquares(Regressor):
    tol: float = 1e-4

    @property
    def sparse_coef_(self) -> Matrix:
        return sparse.csr_array(np.atleast_2d(self.coef_))

    def _solved(self, problem: Estimator) -> Fit:
        """scikit-learn's `tol` is relative to y's mean square, and seldom asks for more."""
        allowed = max(as_number(self.tol, "tol"), TIGHTEST_TOL) * problem.loss.null_norm**2
        fit = solve(problem, self.backend)
        if 0 < allowed < fit.certificate.gap:
            return solve(problem, self.backend, allowed / fit.objective)
        return fit

    def _keep(self, fits: list[Fit]) -> None:
        super()._keep(fits)
        self.dual_gap_ = one_or_stacked([fit.certificate.gap for fit in fits])


@dataclass(eq=False, repr=False, kw_only=True)
class DescentSettings:
    """They steer scikit-learn's coordinate descent. They are accepted, and change nothing."""

    max_iter: int | None = 1000
    precompute: Any = False
    copy_X: bool = True
    selection: str = "cyclic"
    random_state: Any = None


@dataclass(eq=False, repr=False, kw_only=True)
class SingleTask(LeastSquares):
    positive: bool = False

    def _options(self, n: int, sample_weight: Any) -> Options:
        lower = 0.0 if as_flag(self.positive, "positive") else None
        return {**super()._options(n, sample_weight), "lower": lower}


class MultiTask(LeastSquares):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output, tags.target_tags.single_output = True, False
        return tags

    def _declared(self, X: Any, y: Any, sample_weight: Any) -> Estimator:
        X, y = self._training_data(X, y, multi_output=True)
        if y.ndim == 1:
            name = type(self).__name__.removeprefix("MultiTask")
            raise InputError(f"y must have a column for each task. For a single one use {name}.")
        options = self._options(X.shape[0], sample_weight)
        return self._named(problems.GroupLasso(X, y, None, np.arange(X.shape[1]), **options))

    def _keep(self, fits: list[Fit]) -> None:
        super()._keep(fits)
        self.coef_ = np.atleast_2d(self.coef_)
        self.intercept_ = np.atleast_1d(self.intercept_) if self.fit_intercept else 0.0


class _AtOneValue(SingleTask, ABC):
    __metadata_request__fit: ClassVar = {"check_input": UNUSED}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit each column of `y` on its own. The input is checked whatever `check_input` says."""
        X, y = self._training_data(X, y, multi_output=True)
        options = self._options(X.shape[0], sample_weight)
        targets = [y] if y.ndim == 1 else as_array(y, "y").T
        declared = (self._named(self._problem(X, target, options)) for target in targets)
        self._keep([self._solved(problem) for problem in declared])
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
class Lasso(DescentSettings, _AtOneValue):
    """Minimises RSS / 2n + alpha * l1(coef)."""

    alpha: float = 1.0
    _: KW_ONLY
    warm_start: bool = False

    def _problem(self, X: Matrix, y: Array, options: Options) -> Estimator:
        return problems.Lasso(X, y, as_number(self.alpha, "alpha"), **options)


@dataclass(eq=False, repr=False)
class ElasticNet(DescentSettings, _AtOneValue):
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
        self.alpha_ = one_or_stacked([fit.penalty for fit in fits])


@dataclass(eq=False, repr=False)
class MultiTaskLasso(DescentSettings, MultiTask):
    """Minimises RSS / 2n + alpha * the sum over the columns of X of l2(their coefficients)."""

    alpha: float = 1.0
    _: KW_ONLY
    warm_start: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        problem = self._declared(X, y, sample_weight).at(as_number(self.alpha, "alpha"))
        self._keep([self._solved(problem)])
        self.eps_ = self.tol * problem.n * problem.loss.null_norm**2
        return self
