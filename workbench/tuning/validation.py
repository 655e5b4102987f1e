"""`cross_validate`: choosing the tuning value by held-out error."""

from copy import copy
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from problems.data.inputs import Array, as_count
from problems.data.matrices import rows_of
from problems.errors import BackendError, NotCertified
from problems.estimator import Estimator
from workbench.backends.candidate import Deadline
from workbench.certificates.certificate import DEFAULT_TOL
from workbench.certificates.certify import require_estimator
from workbench.display import Displayed
from workbench.fit import Fit
from workbench.parallel import one_blas_thread, run_all
from workbench.solving.regression import Solver
from workbench.tuning.folds import folds_per_pass, splits_of
from workbench.tuning.grids import DefaultGrid, grid_for
from workbench.tuning.headroom import headroom
from workbench.tuning.sweep import CONTINUED, sweep

if TYPE_CHECKING:
    import pandas as pd

HEAVY_CELLS = 100_000  # of X. Below it folds spend their time in Python, where threads only queue
LEVELLED = 1e-4  # the relative gain in error below which a longer grid is pointless
WORTH_A_LOOK = 0.01  # the headroom, as a share of the least error, for which the grid goes on


@dataclass(frozen=True, eq=False)
class CrossValidation(Displayed):
    """The mean squared held-out error at each value of `grid`, and the two usual choices.

    `best` has the least error. `one_se` is the most regularised fit within one standard error of
    it. Both are fitted on all rows.
    """

    grid: Array
    mean: Array
    standard_error: Array
    fold_errors: Array = field(repr=False)  # one row per fold
    best_index: int
    one_se_index: int
    best: Fit
    one_se: Fit
    seed: int
    notes: tuple[str, ...] = ()

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        index = pd.Index(self.grid, name=self.best.problem.tuning_name)
        return pd.DataFrame({"mean": self.mean, "standard_error": self.standard_error}, index=index)

    def __str__(self) -> str:
        name = self.best.problem.tuning_name
        choices = (
            ("minimum", self.best_index, self.best),
            ("one standard error", self.one_se_index, self.one_se),
        )
        return "\n".join(
            [
                f"{len(self.fold_errors)}-fold cross-validation at {len(self.grid)} values",
                f"  {'choice':<18} {name:>12}  mean sq. error   std. error  not zero",
                *(
                    f"  {label:<18} {self.grid[k]:>12.6g} {self.mean[k]:>15.6g} "
                    f"{self.standard_error[k]:>12.6g} {len(fit.support):>9}"
                    for label, k, fit in choices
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
    groups: Any = None,
    backend: str = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
) -> CrossValidation:
    """Every fold is centred and standardised by its own rows, and every fit is certified.

    `folds` is a count, one label per row, a scikit-learn splitter, or (train, test) pairs.
    `groups` labels the rows that must stay in one fold, and folds that part a group are refused.
    The default grid grows for as long as a smaller penalty could lower the error.
    """
    require_estimator(problem, "cross_validate")
    problem.row_labels.require_same_order(folds=folds, groups=groups)
    solver = Solver.checked(problem, backend, tol, time_limit)
    splits = splits_of(problem, folds, as_count(seed, "seed", 0), groups)
    default = grid_for(problem, grid, solver.backend, solver.deadline)
    if problem.design.is_tall and solver.backends[0] == "native":
        _ = problem.design.gram  # once for all folds, which take their own rows out of it
    held_out = _HeldOut(solver, splits, n_jobs)
    curve = held_out.grown(default) if isinstance(default, DefaultGrid) else held_out.at(default)
    values, errors, notes = curve.values, curve.errors, list(curve.notes)

    mean = held_out.shares @ errors
    variance = held_out.shares @ (errors - mean) ** 2
    standard_error = np.sqrt(variance / ((folds_per_pass(problem, splits) - 1) or 1))
    strictest_first = np.argsort(values if problem.tuning_name == "radius" else -values)
    ordered = mean[strictest_first]
    best = int(strictest_first[ordered.argmin()])
    one_se = int(strictest_first[np.argmax(ordered <= mean[best] + standard_error[best])])
    if best == strictest_first[-1] and len(values) > 1:
        notes.append("The least error lies at the least regularised end of the grid.")
    with one_blas_thread():  # BLAS's idle threads spin for a while, and slow whatever comes next
        fits = {k: solver.point(float(values[k])) for k in {best, one_se}}
    return CrossValidation(
        values,
        mean,
        standard_error,
        errors,
        best,
        one_se,
        fits[best],
        fits[one_se],
        seed,
        tuple(notes),
    )


@dataclass(frozen=True)
class _Curve:
    values: Array
    errors: Array  # one row per fold
    headroom: float  # at the last value
    notes: tuple[str, ...]


class _HeldOut:
    """The folds' errors at any tuning values."""

    def __init__(
        self, solver: Solver, splits: list[tuple[Array, Array]], n_jobs: int | None
    ) -> None:
        self.solver, self.splits, self.n_jobs = solver, splits, n_jobs
        sizes = np.array([solver.problem.weights[test].sum() for _, test in splits])
        self.shares = sizes / sizes.sum()

    def at(self, values: Array, may_grow: bool = False) -> _Curve:
        problem, deadline = self.solver.problem, copy(self.solver.deadline)
        fullest = np.argmax([len(train) for train, _ in self.splits])
        settings = self.solver.backend, self.solver.tol, deadline
        tasks = [
            (problem, train, test, values, may_grow and fold == fullest, *settings)
            for fold, (train, test) in enumerate(self.splits)
        ]
        try:
            curves = run_all(
                _fold_curve, tasks, self.n_jobs, "folds", is_heavy=problem.X.size >= HEAVY_CELLS
            )
        finally:
            deadline.expire()  # or after a failure the other threads would finish their folds
        errors = np.array([curve.errors for curve in curves])
        notes = (f"Fold {k}: {note}" for k, curve in enumerate(curves) for note in curve.notes)
        return _Curve(values, errors, curves[fullest].headroom, tuple(notes))

    def grown(self, grid: DefaultGrid) -> _Curve:
        """The default grid, and as many further decades as it takes to reach the least error."""
        kept = tried = self.at(grid.values, may_grow=True)
        mean, before = self.shares @ tried.errors, np.inf
        while len(mean) > 1:
            is_falling = mean.argmin() == len(mean) - 1 and mean[-1] < before * (1 - LEVELLED)
            has_headroom = tried.headroom > WORTH_A_LOOK * mean.min()
            try:
                if not ((is_falling or has_headroom) and (longer := grid.extended())):
                    break
                more = self.at(longer.values[len(mean) :], may_grow=True)
            except (NotCertified, BackendError) as error:
                self.solver.require_time()
                return replace(kept, notes=(*kept.notes, f"The grid could go no further: {error}"))
            grid, errors = longer, np.hstack([tried.errors, more.errors])
            tried = _Curve(grid.values, errors, more.headroom, tried.notes + more.notes)
            mean, before = self.shares @ errors, mean.min()
            if is_falling or mean.min() < before * (1 - LEVELLED):
                kept = tried
        return kept


def _fold_curve(
    problem: Estimator,
    train: Array,
    test: Array,
    values: Array,
    looks_ahead: bool,
    backend: str,
    tol: float,
    deadline: Deadline,
) -> _Curve:
    fold = problem.on_rows(train)
    values = np.maximum(values, fold.least_tuning)  # its own rows may need a little more room
    path = sweep(Solver(fold, backend, tol, deadline), values)
    fitted = path.fitted(rows_of(problem.X, test)).T
    fitted -= problem.y[test, None]
    errors = problem.weights[test] @ np.square(fitted, out=fitted) / problem.weights[test].sum()
    left = headroom(fold, path.coef(len(path) - 1)) if looks_ahead else 0.0
    notes = tuple(note for note in path.notes if note != CONTINUED)
    if len(notes) > 1:
        notes = (f"{notes[0]} Another backend was needed at {len(notes)} values in all.",)
    return _Curve(values, errors, left, notes)
