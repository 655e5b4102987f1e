"""`cross_validate`: choosing the tuning value by a score on held-out rows."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from problems.data.inputs import Array, as_count
from problems.estimator import Estimator
from workbench.certificates.certificate import DEFAULT_TOL
from workbench.certificates.certify import require_estimator
from workbench.display import Displayed
from workbench.fit import Fit
from workbench.parallel import one_blas_thread
from workbench.solving.regression import Solver
from workbench.tuning.curves import FoldFits, Folds
from workbench.tuning.folds import folds_per_pass, splits_of
from workbench.tuning.grids import DefaultGrid, grid_for
from workbench.tuning.path import Path
from workbench.tuning.scores import HeldOut, score_for
from workbench.tuning.sweep import path

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class CrossValidation(Displayed):
    """The mean held-out score at each value of `grid`, and the two usual choices.

    `best` has the best score. `one_se` is the most regularised fit within one standard error of
    it. Both are fitted on all rows.
    """

    grid: Array
    mean: Array
    standard_error: Array
    fold_errors: Array  # the scores, with one row per fold
    best_index: int
    one_se_index: int
    best: Fit
    one_se: Fit
    seed: int
    scoring: str  # the score's name, such as "mse"
    score_label: str  # the same in words
    larger_is_better: bool
    _folds: list[tuple[Array, tuple[FoldFits, ...]]] = field(repr=False)  # test rows and fits
    _settings: tuple[str, float, float | None]  # backend, tol and time limit
    notes: tuple[str, ...] = ()

    @cached_property
    def path(self) -> Path:
        """The fits on all rows at every value of `grid`. They are solved on first use."""
        return path(self.best.problem.measured_again(), self.grid, *self._settings)

    @cached_property
    def predictions(self) -> Array:
        """Each row's expected response by the fits that held it out, laid out as `path.predict`.

        A row tested in several folds gets their mean, and one tested in none gets NaN.
        """
        problem = self.best.problem.measured_again()
        total, times = np.zeros((len(self.grid), *problem.loss.shape)), np.zeros(problem.n)
        for test, stretches in self._folds:
            test, start = np.unique(test), 0
            for fits in stretches:
                loss, link = HeldOut(problem, test[:0], test, fits).tested()
                total[start : start + len(link), ..., test] += loss.finite_mean(link)
                start += len(link)
            times[test] += 1
        total /= np.where(times, times, np.nan)
        return total.T

    @property
    def extreme(self) -> str:
        """Which end of the score is the best."""
        return "maximum" if self.larger_is_better else "minimum"

    @property
    def choices(self) -> list[tuple[str, int, Fit]]:
        """Each choice's name, its place in the grid and its fit."""
        simplest = "one standard error", self.one_se_index, self.one_se
        return [(self.extreme, self.best_index, self.best), simplest]

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        index = pd.Index(self.grid, name=self.best.problem.tuning_name)
        return pd.DataFrame({"mean": self.mean, "standard_error": self.standard_error}, index=index)

    def __str__(self) -> str:
        name, label = self.best.problem.tuning_name, f"{self.score_label:>12}"
        return "\n".join(
            [
                f"{len(self.fold_errors)}-fold cross-validation at {len(self.grid)} values",
                f"  {'choice':<18} {name:>12}  {label}   std. error  not zero",
                *(
                    f"  {choice:<18} {self.grid[k]:>12.6g}  {self.mean[k]:>{len(label)}.6g} "
                    f"{self.standard_error[k]:>12.6g} {len(fit.support):>9}"
                    for choice, k, fit in self.choices
                ),
                *self.notes,
            ]
        )

    __repr__ = __str__


def cross_validate(
    problem: Estimator,
    grid: Any = None,
    folds: Any = 10,
    seed: int = 0,
    n_jobs: int | None = None,
    *,
    scoring: Any = None,
    groups: Any = None,
    backend: str = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
) -> CrossValidation:
    """Every fold is centred and standardised by its own rows, and every fit is certified.

    `folds` is a count, one label per row, a scikit-learn splitter, or (train, test) pairs.
    `groups` labels the rows that must stay in one fold, and folds that part a group are refused.
    `scoring` is the loss's deviance by default, or "mse", "mae", "auc", "error", "concordance", or
    a function of (y, predicted) to minimise, which also gets `sample_weight` if rows are weighted.
    The default grid grows for as long as a smaller penalty could improve the score.
    """
    require_estimator(problem, "cross_validate")
    problem.row_labels.require_same_order(folds=folds, groups=groups)
    solver, score = Solver.checked(problem, backend, tol, time_limit), score_for(problem, scoring)
    splits = splits_of(problem, folds, as_count(seed, "seed", 0), groups)
    values = grid_for(problem, grid, solver.backend, solver.deadline)
    held_out = Folds(solver, splits, score, n_jobs)
    curve = held_out.grown(values) if isinstance(values, DefaultGrid) else held_out.at(values)
    values, errors, notes = curve.values, held_out.errors(curve), list(curve.notes)

    with np.errstate(over="ignore", invalid="ignore"):
        mean = held_out.shares @ curve.scores
        variance = np.where(np.isinf(mean), np.inf, held_out.shares @ (curve.scores - mean) ** 2)
    standard_error = np.sqrt(variance / ((folds_per_pass(problem, splits) - 1) or 1))
    strictest_first = np.argsort(values if problem.tuning_name == "radius" else -values)
    ordered = errors[strictest_first]
    best = int(strictest_first[ordered.argmin()])
    one_se = int(strictest_first[np.argmax(ordered <= errors[best] + standard_error[best])])
    if best == strictest_first[-1] and len(values) > 1:
        what = "best score" if score.larger_is_better else "least error"
        notes.append(f"The {what} lies at the least regularised end of the grid.")
    with one_blas_thread():  # BLAS's idle threads spin for a while, and slow whatever comes next
        fits = {k: solver.point(float(values[k])) for k in {best, one_se}}
    return CrossValidation(
        values,
        mean,
        standard_error,
        curve.scores,
        best,
        one_se,
        fits[best],
        fits[one_se],
        seed,
        score.name,
        score.label,
        score.larger_is_better,
        [(test, each) for (_, test), each in zip(splits, curve.fits, strict=True)],
        (solver.backend, solver.tol, solver.deadline.seconds),
        tuple(notes),
    )
