"""`debias`: an interval and a p-value for every coefficient.

The debiased lasso of Zhang and Zhang (2014) and van de Geer et al. (2014) corrects a fit by
z'r / z'x, where z is what the other columns leave of the column x. Here the fit is a refit on the
columns that explain y, and z is exactly orthogonal both to those and to the columns that explain x.
The estimate is then x's coefficient in a regression on the two sets, which is the double selection
of Belloni, Chernozhukov and Hansen (2014), and its variance is that regression's.
"""

from typing import Any

import numpy as np

from problems.data.inputs import Array, as_count, as_number
from problems.data.matrices import spans
from problems.errors import InputError, Unsupported, listed
from problems.estimator import Estimator, StandardEstimator
from workbench.backends.native.nodewise import Nodewise
from workbench.certificates.certify import require_estimator
from workbench.costs import LARGEST_ARRAY
from workbench.inference.controls import Controls, chosen_controls
from workbench.inference.intervals import Intervals
from workbench.inference.sample import Sample, gram, independent
from workbench.inference.separation import endless_sides
from workbench.parallel import one_blas_thread, run_all
from workbench.tuning.curves import HEAVY_CELLS

# The columns for each row, or for each row of the rarer class, up to which all are refitted.
CLASSICAL_SQUARES = 3 / 4  # exact intervals are then at most twice as long as an oracle's
CLASSICAL_LOGISTIC = 1 / 3  # Firth's fit keeps its coverage this far, by simulation
# The nodewise penalty, as a share of the sqrt(2 log d / n) that keeps chance correlations out.
# By simulation, less lengthens the intervals more than it adds to their coverage.
NODEWISE_SHARE = 2 / 3
LARGEST_NODEWISE_PENALTY = 0.5  # at one, not even a column's duplicate would enter
TASKS = 32  # enough for a progress bar and for many cores. Each is sent the whole design


def debias(
    problem: Estimator, level: float = 0.95, *, seed: int = 0, n_jobs: int | None = None
) -> Intervals:
    """Intervals for the true coefficients of a linear or logistic model, in the data's units.

    The problem's penalty plays no part. With few columns all are refitted. With many, a lasso that
    is cross-validated from `seed` chooses the columns to allow for. The noise's variance may differ
    between rows.
    """
    problem, seed = _checked(problem), as_count(seed, "seed", 0)
    if as_number(level, "level", positive=True) >= 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, but it is {level!r}.")
    varying, d = np.flatnonzero(problem.design.norms), problem.d
    has_few_columns = len(varying) + problem.intercept <= _most_columns(problem)
    if (cells := d * (d if has_few_columns else problem.n)) > LARGEST_ARRAY // 4:
        raise Unsupported(
            f"debias needs dense arrays of {cells:,} numbers for this X, and its limit is "
            f"{LARGEST_ARRAY // 4:,}. Use fewer columns, or stability."
        )
    sample = Sample.of(problem, stays_sparse=has_few_columns)
    found = np.tile([[0.0], [np.inf], [np.inf]], d)  # estimates, variances and degrees of freedom
    every = sample.with_intercept(varying)
    with one_blas_thread():
        controls, attenuation, inflation = (
            Controls(every) if has_few_columns else chosen_controls(problem, sample, seed, n_jobs)
        )
        separation = endless_sides(problem, sample, controls)
        if is_classical := len(controls) == len(every):
            found[:, varying] = np.array(sample.refit(every))[:, : len(varying)]
        else:
            found[:, varying] = _column_by_column(sample, varying, controls, n_jobs).T
    units = problem.design.units
    return Intervals(
        problem,
        float(level),
        np.where(np.isfinite(found[1]), found[0] / units, np.nan),
        np.sqrt(inflation * found[1]) / units,
        found[2],
        attenuation,
        separation,
        controls[controls < d],
        is_classical,
        seed,
    )


def _checked(problem: Any) -> StandardEstimator:
    require_estimator(problem, "debias")
    if problem.excluded.any():
        raise Unsupported(
            "debias cannot tell why infinite penalty factors exclude "
            f"{listed(map(repr, problem.names(np.flatnonzero(problem.excluded))))}. If y chose "
            "them, as in the adaptive lasso, intervals without them would be too short, so "
            "declare the problem without the factors. If they are no part of the model, drop "
            "them from X."
        )
    if problem.constraints.has_bounds or problem.constraints.matrix is not None:
        raise Unsupported(
            "debias takes no bounds or linear constraints, since an estimate near one is far from "
            "normal. Declare the problem without them, or use stability."
        )
    if not (isinstance(problem, StandardEstimator) and problem.form.is_penalised_fit):
        raise Unsupported(
            f"debias cannot take {type(problem).__name__}. It needs a penalty on the "
            "coefficients themselves, so declare a Lasso."
        )
    if not (problem.form.is_quadratic or problem.loss.is_log_odds):
        loss = problem.loss
        given = "a matrix of coefficients" if loss.outputs else f"the {loss.name} loss"
        raise Unsupported(
            f"debias takes the squares loss with one response, or the logistic loss, and not "
            f"{given}. Declare such a Lasso, or use stability, which takes any loss."
        )
    problem = problem.measured_again()  # which refuses an X that was edited since
    if not (problem.loss.null_norm and problem.design.norms.any()):
        what = "No column of X varies" if problem.loss.null_norm else "y does not vary"
        raise InputError(f"{what}, so there is nothing to estimate.")
    if (rows := np.count_nonzero(problem.weights)) < 3:
        raise InputError(f"debias needs three rows or more, and there are {rows}.")
    return problem


def _most_columns(problem: Estimator) -> float:
    counted = problem.weights > 0
    if not problem.loss.is_log_odds:
        return CLASSICAL_SQUARES * np.count_nonzero(counted)
    return float(CLASSICAL_LOGISTIC * np.bincount(problem.loss.codes[counted]).min())


def _column_by_column(sample: Sample, varying: Array, controls: Array, n_jobs: int | None) -> Array:
    """The estimate, its variance and its degrees of freedom, in a row for each varying column."""
    nodewise = Nodewise(sample.matrix.T[varying] * np.sqrt(sample.loss.weights))
    start = np.zeros(sample.matrix.shape[1])
    start[controls] = sample.refit(controls).coef
    parts = spans(len(varying), -(-len(varying) // TASKS))
    tasks = [(sample, nodewise, varying, controls, start, part) for part in parts]
    is_heavy = sample.matrix.size >= 2 * HEAVY_CELLS  # a column is less work than a fold
    results = run_all(_estimates, tasks, n_jobs, "columns", is_heavy=is_heavy)
    found = np.concatenate([found for found, _ in results])
    reproduced = set().union(*(reproduced for _, reproduced in results))
    if len(every := sample.with_intercept(varying)) <= sample.n:  # or any column is reproduced
        reproduced.update(every[independent(gram(sample.matrix[:, every], sample.loss.weights))[2]])
    found[np.isin(varying, list(reproduced)), 1] = np.inf
    return found


def _estimates(
    sample: Sample, nodewise: Nodewise, varying: Array, controls: Array, start: Array, part: slice
) -> tuple[Array, set[int]]:
    """Those rows for a part of the columns, and any columns that were seen to be reproduced."""
    chance = (2 * np.log(len(varying)) / sample.effective_rows) ** 0.5
    penalty = min(NODEWISE_SHARE * chance, LARGEST_NODEWISE_PENALTY)
    most = (sample.n - len(controls)) // 3  # which leaves rows to estimate the noise
    found, reproduced = [], set()
    for place in range(len(varying))[part]:
        j, neighbours = varying[place], varying[nodewise.support(place, penalty, most)]
        columns = np.array([j, *sorted({*controls.tolist(), *neighbours.tolist()} - {j})])
        coef, variance, freedom = sample.refit(columns, start[columns])
        found.append((coef[0], variance[0], freedom[0]))
        reproduced.update(columns[np.isinf(variance)].tolist())
    return np.array(found), reproduced
