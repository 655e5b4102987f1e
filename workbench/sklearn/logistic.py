"""scikit-learn's logistic regression, for two classes or more."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse, special
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

import problems
from problems.data.inputs import Array, Matrix, as_number, as_plain, require_finite
from problems.errors import InputError
from problems.estimator import Estimator, Options
from workbench.fit import Fit
from workbench.sklearn.base import LinearModel
from workbench.solving.solve import solve

L1_RATIOS = {"l1": 1.0, "l2": 0.0, None: 0.0}  # that `penalty` stands for


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(ClassifierMixin, LinearModel):
    penalty: str | None = "deprecated"  # scikit-learn's word for leaving it to the l1 ratio
    class_weight: Any = None
    solver: str = "lbfgs"  # only "liblinear" matters: it penalises the intercept
    intercept_scaling: float = 1.0
    # These steer scikit-learn's solvers. They are accepted, and change nothing.
    dual: bool = False
    tol: float = 1e-4
    max_iter: int = 100
    random_state: Any = None
    verbose: int = 0
    n_jobs: int | None = None

    def decision_function(self, X: Any) -> Array:
        link = self._link(X)
        return link[:, 0] if link.shape[1] == 1 else link

    def predict(self, X: Any) -> Array:
        likeliest = self._logits(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, X: Any) -> Array:
        return special.softmax(self._logits(X), axis=1)

    def predict_log_proba(self, X: Any) -> Array:
        return special.log_softmax(self._logits(X), axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return super().score(X, as_plain(y, "y"), as_plain(sample_weight, "sample_weight"))

    def sparsify(self) -> Self:
        check_is_fitted(self)
        self.coef_ = sparse.csr_array(self.coef_)
        return self

    def densify(self) -> Self:
        self.coef_ = self.sparsify().coef_.toarray()
        return self

    def _logits(self, X: Any) -> Array:
        link = self._link(X)
        return np.c_[np.zeros(len(link)), link] if link.shape[1] == 1 else link

    def _labelled(self, X: Any, y: Any, sample_weight: Any) -> tuple[Matrix, Array, Options]:
        """The checked data, and the options with the class weights in the rows' weights."""
        X, y = self._training_data(X, y)
        if y.dtype.kind == "f":
            require_finite(y, "y")
        options = self._options(X.shape[0], sample_weight)
        weights = np.ones(len(y)) if options["weights"] is None else options["weights"]
        try:
            check_classification_targets(y)
            self.classes_, codes = np.unique(y, return_inverse=True)
            if self.class_weight == "balanced":
                totals = np.bincount(codes, weights)
                options["weights"] = weights * totals.mean() / np.where(totals, totals, 1)[codes]
            elif self.class_weight is not None:
                by_class = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
                options["weights"] = weights * by_class[codes]
        except ValueError as error:
            raise InputError(str(error)) from error
        options["loss"] = "multinomial" if len(self.classes_) > 2 else "logistic"
        if self._penalises_intercept:
            scaling = as_number(self.intercept_scaling, "intercept_scaling", positive=True)
            parts, options["intercept"] = [X, np.full((len(y), 1), scaling)], False
            X = sparse.hstack(parts, format="csc") if sparse.issparse(X) else np.hstack(parts)
        return X, y, options

    @property
    def _penalises_intercept(self) -> bool:
        return self.solver == "liblinear" and bool(self.fit_intercept)

    def _problem(self, X: Matrix, y: Array, options: Options, l1_ratio: Any) -> Estimator:
        if self.penalty not in ("deprecated", "elasticnet", *L1_RATIOS):
            raise InputError(
                f'penalty must be "l1", "l2", "elasticnet" or None, but it is {self.penalty!r}.'
            )
        if l1_ratio is None and self.penalty != "elasticnet":
            l1_ratio = 0.0
        ratio = L1_RATIOS.get(self.penalty, l1_ratio)
        return self._named(problems.ElasticNet(X, y, None, ratio, **options))

    def _lam(self, C: Any, options: Options, rows: Array) -> float:
        """C multiplies the sum of these rows' losses, where a problem has their mean."""
        if self.penalty is None or np.array_equal(C, np.inf):
            return 0.0
        total = len(rows) if options["weights"] is None else options["weights"][rows].sum()
        return 1 / (as_number(C, "C", positive=True) * float(total))

    def _laid_out(self, coef: Array, intercept: Any, lam: float) -> tuple[Array, Array]:
        """`coef_` and `intercept_`, from a fit's."""
        coef, intercept = np.atleast_2d(coef.T), np.atleast_1d(intercept)
        if len(coef) > 1 and not lam:  # no penalty settles what all classes share
            coef = coef - coef.mean(axis=0)
        if self._penalises_intercept:
            return coef[:, :-1], coef[:, -1] * self.intercept_scaling
        return coef, intercept

    def _keep(self, fits: list[Fit]) -> None:
        super()._keep(fits)
        self.coef_, self.intercept_ = self._laid_out(self.coef_.T, self.intercept_, fits[0].penalty)


@dataclass(eq=False, repr=False)
class LogisticRegression(Classifier):
    """Minimises C * the summed log loss + l1_ratio * l1(coef) + (1 - l1_ratio) / 2 * l2(coef)^2."""

    penalty: str | None = "deprecated"
    _: KW_ONLY
    C: float = 1.0
    l1_ratio: float | None = 0.0
    warm_start: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, options = self._labelled(X, y, sample_weight)
        problem = self._problem(X, y, options, self.l1_ratio)
        lam = self._lam(self.C, options, np.arange(len(y)))
        self._keep([solve(problem.at(lam), self.backend)])
        self.n_iter_ = np.array([self.n_iter_])
        return self
