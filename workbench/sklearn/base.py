"""What the estimators share: checking the input, splitting it, and keeping the answer."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, is_classifier
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv
from sklearn.utils.validation import check_is_fitted, validate_data

from problems.data.inputs import (
    Array,
    Matrix,
    as_flag,
    as_nonnegative_vector,
    as_number,
    as_plain,
    is_pandas,
)
from problems.errors import InputError
from problems.estimator import Estimator, Options
from workbench.fit import Fit
from workbench.tuning.folds import splits_of


@dataclass(eq=False, repr=False, kw_only=True)
class LinearModel(BaseEstimator):
    """An estimator whose predictions are a function of X coef_' + intercept_."""

    fit_intercept: bool = True
    backend: str = "auto"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _link(self, X: Any) -> Array:
        check_is_fitted(self)
        X = self._validated(as_plain(X, "X"), reset=False, accept_sparse=["csr", "csc"])
        link = X @ self.coef_.T
        return (link if isinstance(link, np.ndarray) else link.toarray()) + self.intercept_

    def _training_data(self, X: Any, y: Any, *, multi_output: bool = False) -> tuple[Matrix, Array]:
        """Doubles are neither copied nor read here: the problem finds NaN as it measures them."""
        if _is_plain(X, 2) and _is_plain(y, 1):
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            return X, y
        X, y = as_plain(X, "X"), as_plain(y, "y")
        checks: dict[str, Any] = {"accept_sparse": "csc", "ensure_all_finite": False}
        checks |= {"y_numeric": not is_classifier(self), "multi_output": multi_output}
        if not _is_frame_of_numbers(X):
            return self._validated(X, y, **checks)
        # scikit-learn would examine a frame column by column, which takes longer than the fit.
        values = self._validated(X.to_numpy(np.float64), y, **checks)
        self._validated(X, y, skip_check_array=True)  # keeps the names
        return values

    def _validated(self, *data: Any, **checks: Any) -> Any:
        try:
            return validate_data(self, *data, dtype=np.float64, **checks)
        except ValueError as error:
            raise InputError(str(error)) from error

    def _options(self, n: int, sample_weight: Any) -> Options:
        if isinstance(sample_weight, Real):
            sample_weight = np.full(n, as_number(sample_weight, "sample_weight"))
        elif sample_weight is not None:
            sample_weight = as_nonnegative_vector(sample_weight, "sample_weight", n, "row of X")
        return {"intercept": as_flag(self.fit_intercept, "fit_intercept"), "weights": sample_weight}

    def _named(self, problem: Estimator) -> Estimator:
        if hasattr(self, "feature_names_in_"):
            added = ("(intercept)",) * (problem.d - self.n_features_in_)
            problem.design.names = (*self.feature_names_in_, *added)
        return problem

    def _splits(self, problem: Estimator, y: Array, cv: Any, groups: Any) -> list[Any]:
        """scikit-learn's folds, with `cross_validate`'s checks."""
        groups = as_plain(groups, "groups")
        try:
            splitter = check_cv(cv, y, classifier=is_classifier(self))
            if groups is not None and (cv is None or isinstance(cv, Integral)):
                kind = StratifiedGroupKFold if is_classifier(self) else GroupKFold
                splitter = kind(splitter.n_splits)
            splits = list(splitter.split(problem.X, y, groups))
        except ValueError as error:
            raise InputError(f"cv could not split the rows: {error}") from error
        return splits_of(problem, splits, 0, groups, least=1)

    def _keep(self, fits: list[Fit]) -> None:
        self.coef_ = one_or_stacked([fit.coef.T for fit in fits])
        self.intercept_ = one_or_stacked([fit.intercept for fit in fits])
        self.n_iter_ = one_or_stacked([fit.raw.iterations or 1 for fit in fits])
        self.certificate_ = one_or_stacked([fit.certificate for fit in fits])


class Regressor(RegressorMixin, LinearModel):
    def predict(self, X: Any) -> Array:
        return self._link(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return super().score(X, as_plain(y, "y"), as_plain(sample_weight, "sample_weight"))


def one_or_stacked(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else np.array(values)


def _is_plain(value: Any, ndim: int) -> bool:
    """Whether scikit-learn's checks, which cost as much as a small fit, would add nothing."""
    is_doubles = type(value) is np.ndarray and value.dtype == np.float64
    return is_doubles and value.ndim == ndim and value.size > 0


def _is_frame_of_numbers(value: Any) -> bool:
    if not (is_pandas(value) and value.ndim == 2 and value.size):
        return False
    return all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in set(value.dtypes))
