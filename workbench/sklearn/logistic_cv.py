"""The logistic regression that chooses its own `C_` and `l1_ratio_`."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.metrics import get_scorer

from problems.data.inputs import Array, Matrix, as_array, as_count, as_flag, as_plain
from problems.data.matrices import rows_of
from problems.errors import InputError
from problems.estimator import Estimator, Options
from workbench.parallel import run_all
from workbench.sklearn.logistic import Classifier, LogisticRegression
from workbench.solving.solve import solve
from workbench.tuning.sweep import path

WIDEST_C = 1e4  # scikit-learn's grid runs from its reciprocal to it


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegressionCV(Classifier):
    """`LogisticRegression` at the C and l1 ratio with the best mean score on held-out rows.

    C multiplies a sum over the rows, so each fold has penalties of its own, and scikit-learn's
    scorers take an estimator. That is why this is not `cross_validate`.
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    Cs: Any = 10
    l1_ratios: Any = None
    cv: Any = None
    scoring: Any = None
    refit: bool = True
    use_legacy_attributes: Any = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        X, y, options = self._labelled(X, y, sample_weight)
        self.Cs_, self.l1_ratios_ = self._grids()
        candidates = [self._problem(X, y, options, ratio) for ratio in self.l1_ratios_]
        splits = self._splits(candidates[0], y, self.cv, groups)
        weights = self._options(len(y), sample_weight)["weights"]  # classes weigh only in the fit
        tasks = [(each, y, options, weights, *split) for split in splits for each in candidates]
        found = run_all(self._fold, tasks, effective_n_jobs(self.n_jobs), "folds", is_heavy=False)
        shape = len(splits), len(candidates), len(self.Cs_)
        scores = np.reshape([scores for scores, _ in found], shape)
        paths = np.reshape([coefs for _, coefs in found], shape + found[0][1].shape[1:])

        # Ties go to the first C, and then to the first ratio.
        refits = as_flag(self.refit, "refit")
        by_C = (scores.sum(axis=0, keepdims=True) if refits else scores).mT
        point, which = np.divmod(by_C.reshape(len(by_C), -1).argmax(axis=1), len(candidates))
        self.C_: Any = float(self.Cs_[point].mean())
        ratios = np.array([each.l1_ratio for each in candidates])
        self.l1_ratio_: Any = float(ratios[which].mean())
        if refits:
            lam = self._lam(self.C_, options, np.arange(len(y)))
            self._keep([solve(candidates[which[0]].at(lam), self.backend)])
        else:
            mean = paths[np.arange(len(splits)), which, point].mean(axis=0)
            self.coef_, self.intercept_, self.certificate_ = mean[:, :-1], mean[:, -1], None
        self._keep_paths(scores, paths if self.fit_intercept else paths[..., :-1])
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """By `scoring`, which is the accuracy by default."""
        y, sample_weight = as_plain(y, "y"), as_plain(sample_weight, "sample_weight")
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self._scorer()(self, X, y, **weights)

    def _scorer(self) -> Any:
        try:
            return get_scorer("accuracy" if self.scoring in (None, "warn") else self.scoring)
        except ValueError as error:
            raise InputError(f"scoring is not one of scikit-learn's: {error}") from error

    @property
    def _has_ratios(self) -> bool:
        return not (self.l1_ratios is None or np.array_equal(self.l1_ratios, "warn"))

    def _grids(self) -> tuple[Array, Array]:
        if isinstance(self.Cs, Integral):
            Cs = np.geomspace(1 / WIDEST_C, WIDEST_C, as_count(self.Cs, "Cs"))
        else:
            Cs = as_array(self.Cs, "Cs").flatten()
        ratios = as_array(self.l1_ratios, "l1_ratios") if self._has_ratios else np.array([None])
        if not (Cs.size and ratios.size):
            raise InputError(f"{'l1_ratios' if Cs.size else 'Cs'} is empty. Give some to try.")
        return Cs, ratios.flatten()

    def _fold(
        self,
        problem: Estimator,
        y: Array,
        options: Options,
        weights: Array | None,
        train: Array,
        test: Array,
    ) -> tuple[Array, Array]:
        """For each C, the held-out score, and the coefficients with the intercepts after them."""
        scorer, lams = self._scorer(), [self._lam(C, options, train) for C in self.Cs_]
        fits, model = path(problem.on_rows(train), lams, self.backend), LogisticRegression()
        model.classes_, model.n_features_in_ = self.classes_, self.n_features_in_
        test_weights = None if weights is None else weights[test]
        if self.scoring in ("neg_log_loss", "neg_brier_score"):
            # They must see every class, so a row of each joins with no weight.
            extra = np.unique(y, return_index=True)[1]
            test_weights = np.r_[np.ones(len(test)) if weights is None else test_weights, 0 * extra]
            test = np.r_[test, extra]
        rows: Matrix = rows_of(problem.X, test)[:, : self.n_features_in_]
        keywords = {} if test_weights is None else {"sample_weight": test_weights}
        scores, coefs = [], []
        for point, lam in enumerate(lams):
            answer = self._laid_out(fits.coef(point), fits.intercepts[point], lam)
            model.coef_, model.intercept_ = answer
            scores.append(scorer(model, rows, y[test], **keywords))
            coefs.append(np.column_stack(answer))
        if np.isnan(scores).any():
            raise InputError(
                f"scoring {self.scoring!r} is not a number on a fold's test rows, as when they "
                "lack a class. Use fewer folds or another scoring."
            )
        return np.array(scores), np.array(coefs)

    def _keep_paths(self, scores: Array, paths: Array) -> None:
        """Both run over folds, ratios and Cs. The legacy layout has an entry for each class."""
        self.scores_: Any = scores
        self.coefs_paths_: Any = paths
        self.n_iter_ = np.ones(scores.shape, dtype=int)
        if self.use_legacy_attributes:
            labels = self.classes_[-len(self.coef_) :]
            ratios = slice(None) if self._has_ratios else 0
            self.scores_ = dict.fromkeys(labels, scores.mT[..., ratios])
            by_class = paths.transpose(3, 0, 2, 1, 4)[..., ratios, :]
            self.coefs_paths_ = dict(zip(labels, by_class, strict=True))
            self.n_iter_ = self.n_iter_.mT[None, ..., ratios]
            self.C_ = np.full(len(labels), self.C_)
            self.l1_ratio_ = np.full(len(labels), self.l1_ratio_)
