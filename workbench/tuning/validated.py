"""What `cross_validate` returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from problems.data.inputs import Array
from workbench.display import Displayed
from workbench.fit import Fit
from workbench.tuning.fold_fits import FoldFits
from workbench.tuning.path import Path
from workbench.tuning.scores import HeldOut
from workbench.tuning.sweep import path

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class ScoreCurve:
    """The mean held-out score along a grid, at one `l1_ratio` and `gamma` if those are tuned."""

    tuned: dict[str, float]
    grid: Array
    mean: Array
    standard_error: Array

    def __str__(self) -> str:
        return ", ".join(f"{name} {value:g}" for name, value in self.tuned.items())


@dataclass(frozen=True, eq=False)
class CrossValidation(Displayed):
    """The mean held-out score at each value of `grid`, and the two usual choices.

    `best` has the best score. `one_se` is the most regularised fit within one standard error of
    it. Both are fitted on all rows. If `l1_ratio` or `gamma` is tuned, all this is of the curve
    that has the best score, and `curves` holds every one.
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
    curves: tuple[ScoreCurve, ...] = field(repr=False)
    tuned: dict[str, float]  # the chosen `l1_ratio` and `gamma`, of those that were tuned
    notes: tuple[str, ...] = ()

    @property
    def gamma(self) -> float:
        """The penalised fit's share in `best` and `one_se`."""
        return self.tuned.get("gamma", 1.0)

    @property
    def l1_ratio(self) -> float | None:
        return self.best.problem.l1_ratio

    @cached_property
    def path(self) -> Path:
        """The penalised fits on all rows at every value of `grid`. They are solved on first use."""
        return path(self.best.problem, self.grid, *self._settings)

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

        name = self.best.problem.tuning_name
        tables = [
            {
                **each.tuned,
                name: each.grid,
                "mean": each.mean,
                "standard_error": each.standard_error,
            }
            for each in self.curves
        ]
        return pd.concat(map(pd.DataFrame, tables)).set_index([*self.tuned, name])

    def __str__(self) -> str:
        name, label = self.best.problem.tuning_name, f"{self.score_label:>12}"
        return "\n".join(
            [
                f"{len(self.fold_errors)}-fold cross-validation at {len(self.grid)} values",
                *(
                    f"  the best of {len(self.curves)} curves has {curve}"
                    for curve in self.curves
                    if self.tuned and curve.tuned == self.tuned
                ),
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
