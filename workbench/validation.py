"""`cross_validate`: choosing the tuning value by held-out error."""

from collections.abc import Iterator, Sized
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from problems.errors import InputError
from problems.estimator import Estimator
from problems.inputs import Array, as_codes, as_count
from problems.matrices import rows_of
from workbench.backends.candidate import Deadline
from workbench.certificates.certificate import DEFAULT_TOL
from workbench.certificates.regression import require_estimator
from workbench.display import Displayed
from workbench.fit import Fit
from workbench.parallel import one_blas_thread, run_all
from workbench.paths.grids import DefaultGrid, grid_for
from workbench.paths.sweep import sweep
from workbench.solving.regression import Solver

if TYPE_CHECKING:
    import pandas as pd

HEAVY_CELLS = 100_000  # of X. Below it folds spend their time in Python, where threads only queue
LEVELLED = 1e-4  # the relative gain in error below which a longer grid is pointless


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
    `groups` labels the rows that must stay in one fold. The default grid grows for as long as the
    least error lies at its end.
    """
    require_estimator(problem, "cross_validate")
    problem.data.row_labels.require_same_order(folds=folds, groups=groups)
    solver = Solver.checked(problem, backend, tol, time_limit)
    splits = _splits(problem, folds, as_count(seed, "seed", 0), groups)
    shares = np.array([problem.weights[test].sum() for _, test in splits])
    shares /= shares.sum()
    default = grid_for(problem, grid, solver.backend)
    values = default.values if isinstance(default, DefaultGrid) else default
    if problem.data.is_tall and solver.backends[0] == "native":
        _ = problem.data.gram  # once for all folds, which take their own rows out of it

    def errors_at(values: Array) -> Array:
        settings = solver.backend, solver.tol, solver.deadline
        tasks = [(problem, train, test, values, *settings) for train, test in splits]
        is_heavy = problem.X.size >= HEAVY_CELLS
        try:
            return np.array(run_all(_fold_errors, tasks, n_jobs, "folds", is_heavy=is_heavy))
        except BaseException:
            solver.deadline.expire()  # or the other threads would finish their folds first
            raise

    errors, notes = errors_at(values), []
    while isinstance(default, DefaultGrid) and (shares @ errors).argmin() == len(values) - 1 > 0:
        least, longer = (shares @ errors).min(), default.extended()
        if longer is not None:
            errors = np.hstack([errors, errors_at(longer.values[len(values) :])])
            default, values = longer, longer.values
        if longer is None or (shares @ errors).min() > least * (1 - LEVELLED):
            break

    mean = shares @ errors
    standard_error = np.sqrt(shares @ (errors - mean) ** 2 / (len(splits) - 1))
    strictest_first = np.argsort(values if problem.tuning_name == "radius" else -values)
    ordered = mean[strictest_first]
    best = int(strictest_first[ordered.argmin()])
    one_se = int(strictest_first[np.argmax(ordered <= mean[best] + standard_error[best])])
    if best == strictest_first[-1] and len(values) > 1:
        notes.append(
            "The least error lies at the least regularised end of the grid"
            + (", where it has levelled off." if isinstance(default, DefaultGrid) else ".")
        )
    with one_blas_thread():  # BLAS's idle threads spin for a while, and slow whatever comes next
        fits = {k: solver.fit(float(values[k])) for k in {best, one_se}}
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


def _fold_errors(
    problem: Estimator,
    train: Array,
    test: Array,
    values: Array,
    backend: str,
    tol: float,
    deadline: Deadline,
) -> Array:
    fold = problem.on_rows(train)
    values = np.maximum(values, fold.least_tuning)  # its own rows may need a little more room
    fitted = sweep(Solver(fold, backend, tol, deadline), values).fitted(rows_of(problem.X, test))
    fitted -= problem.y[test, None]
    return problem.weights[test] @ np.square(fitted, out=fitted) / problem.weights[test].sum()


def _splits(problem: Estimator, folds: Any, seed: int, groups: Any) -> list[tuple[Array, Array]]:
    """(train, test) rows for each fold that has any weight to test on."""
    n, rows = problem.n, np.arange(problem.n)
    folds = list(folds) if isinstance(folds, Iterator) else folds
    if hasattr(folds, "split") and not isinstance(folds, str):
        try:
            pairs = list(folds.split(problem.X, problem.y, groups))
        except ValueError as error:
            raise InputError(f"folds could not split the rows: {error}") from error
    elif isinstance(folds, list | tuple) and all(isinstance(pair, list | tuple) for pair in folds):
        pairs = list(folds)
    else:
        labels = _fold_labels(problem, folds, seed, groups)
        pairs = [(rows[labels != fold], rows[labels == fold]) for fold in range(labels.max() + 1)]
    try:
        splits = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in pairs]
    except (IndexError, ValueError) as error:
        raise InputError(f"folds must pair training and test rows below {n}: {error}") from error
    splits = [(train, test) for train, test in splits if problem.weights[test].any()]
    if len(splits) < 2 or not all(problem.weights[train].any() for train, _ in splits):
        raise InputError("folds must give at least two folds, each with rows to train and test on.")
    return splits


def _fold_labels(problem: Estimator, folds: Any, seed: int, groups: Any) -> Array:
    if isinstance(folds, Sized) and not isinstance(folds, str):
        return as_codes(folds, "folds", problem.n, "row of X")
    count = as_count(folds, "folds", 2)
    units = np.arange(problem.n) if groups is None else as_codes(groups, "groups", problem.n, "row")
    counted = np.unique(units[problem.weights > 0])
    if count > len(counted):
        what = "rows" if groups is None else "groups"
        raise InputError(f"folds is {count}, but there are only {len(counted)} {what}. Use fewer.")
    labels = np.zeros(units.max() + 1, dtype=int)
    labels[np.random.default_rng(seed).permutation(counted)] = np.arange(len(counted)) % count
    return labels[units]
