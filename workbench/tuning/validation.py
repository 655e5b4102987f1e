"""`cross_validate`: choosing the tuning value by a score on held-out rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from problems.data.inputs import Array, as_array, as_count, as_flag, as_share
from problems.errors import InputError
from problems.estimator import Estimator
from workbench.certificates.certificate import DEFAULT_TOL
from workbench.certificates.certify import require_estimator
from workbench.fit import Fit
from workbench.parallel import one_blas_thread
from workbench.solving.regression import Solver
from workbench.tuning import relaxation
from workbench.tuning.curves import Curve, Folds
from workbench.tuning.fold_fits import Trial
from workbench.tuning.folds import folds_per_pass, splits_of
from workbench.tuning.grids import DefaultGrid, grid_for, strictest_first
from workbench.tuning.scores import Score, score_for
from workbench.tuning.validated import CrossValidation, ScoreCurve

GAMMAS = [1.0, 0.75, 0.5, 0.25, 0.0]  # glmnet's. Ties go to the first
NO_REFIT = "A point was passed over, because its support on all rows has no unpenalised refit."


def cross_validate(
    problem: Estimator,
    grid: Any = None,
    folds: Any = 10,
    seed: int = 0,
    n_jobs: int | None = None,
    *,
    scoring: Any = None,
    groups: Any = None,
    relax: Any = False,
    l1_ratio: Any = None,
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
    `relax=True`, or a gamma or several, tunes the relaxed lasso. `l1_ratio` lists ratios to try.
    """
    require_estimator(problem, "cross_validate")
    problem.row_labels.require_same_order(folds=folds, groups=groups)
    first, score = Solver.checked(problem, backend, tol, time_limit), score_for(problem, scoring)
    gammas, variants = _gammas(problem, relax), _variants(first, l1_ratio)
    splits = splits_of(problem, folds, as_count(seed, "seed", 0), groups)
    curves, least = [], None
    for tuned, solver in variants:
        held_out = Folds(solver, splits, score, n_jobs)
        values = grid_for(solver.problem, grid, solver.backend, solver.deadline)
        plain = held_out.grown(values) if isinstance(values, DefaultGrid) else held_out.at(values)
        relaxed = zip(gammas, held_out.relaxed(plain, gammas), strict=True) if gammas else ()
        for more, curve in [({"gamma": gamma}, each) for gamma, each in relaxed] or [({}, plain)]:
            curves.append(_summary(held_out, curve, tuned | more))
            errors = held_out.errors(curve)
            if least is None or errors.min() < least.min():  # only the best keeps its folds' fits
                least, chosen = errors, (solver, curve, curves[-1])
    assert least is not None
    solver, curve, summary = chosen
    best, one_se, fits, notes = _choices(solver, summary, least, score)
    tuned_here = [problem.tuning_name] * (len(summary.grid) > 1)
    tuned_here += [name for name in summary.tuned if len({c.tuned[name] for c in curves}) > 1]
    for k in {best, one_se}:
        trial = Trial(splits, curve.fits_at(k), summary.mean[k], tuple(tuned_here))
        fits[k] = replace(fits[k], trial=trial)
    return CrossValidation(
        summary.grid,
        summary.mean,
        summary.standard_error,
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
        tuple(curves),
        summary.tuned,
        curve.notes + notes,
    )


def _shares(given: Any, name: str) -> list[float]:
    shares = [as_share(each, name) for each in as_array(given, name).ravel().tolist()]
    if not shares:
        raise InputError(f"The list of {name} is empty. Give one or more values from 0 to 1.")
    return list(dict.fromkeys(shares))


def _gammas(problem: Estimator, relax: Any) -> list[float]:
    is_flag = np.ndim(relax) == 0 and not isinstance(relax, float | np.floating)
    if is_flag and not as_flag(relax, "relax"):
        return []
    relaxation.require_relaxable(problem)
    return GAMMAS if is_flag else _shares(relax, "gamma")


def _variants(solver: Solver, l1_ratio: Any) -> list[tuple[dict[str, float], Solver]]:
    """The problem at each `l1_ratio` that is to be tried."""
    problem, settings = solver.problem, (solver.backend, solver.tol, solver.deadline)
    if l1_ratio is None:
        return [({}, solver)]
    if "l1_ratio" not in [setting.name for setting in problem.settings]:
        raise InputError(f"{type(problem).__name__} has no l1_ratio. Use ElasticNet or GroupLasso.")
    solver.backends[0].prepare_folds()  # once, for all that share the design
    tried = [{"l1_ratio": ratio} for ratio in _shares(l1_ratio, "l1_ratio")]
    return [(each, Solver(problem.changed(type(problem), **each), *settings)) for each in tried]


def _summary(held_out: Folds, curve: Curve, tuned: dict[str, float]) -> ScoreCurve:
    with np.errstate(over="ignore", invalid="ignore"):
        mean = held_out.shares @ curve.scores
        variance = np.where(np.isinf(mean), np.inf, held_out.shares @ (curve.scores - mean) ** 2)
    freedom = (folds_per_pass(held_out.solver.problem, held_out.splits) - 1) or 1
    return ScoreCurve(tuned, curve.values, mean, np.sqrt(variance / freedom))


def _choices(
    solver: Solver, curve: ScoreCurve, errors: Array, score: Score
) -> tuple[int, int, dict[int, Fit], tuple[str, ...]]:
    """The best point and the simplest within a standard error, and their fits on all rows."""
    values, errors = curve.grid, errors.copy()
    notes: tuple[str, ...] = ()
    order = strictest_first(solver.problem, values)
    gamma = curve.tuned.get("gamma", 1.0)
    fits: dict[int, Fit] = {}
    while True:
        ordered = errors[order]
        best = int(order[ordered.argmin()])
        one_se = int(order[np.argmax(ordered <= errors[best] + curve.standard_error[best])])
        if not (waiting := {best, one_se} - fits.keys()):
            break
        point = waiting.pop()
        with one_blas_thread():  # BLAS's idle threads spin for a while, and slow what comes next
            fit = solver.point(float(values[point]))
        try:
            settings = solver.backend, solver.tol, solver.deadline.remaining
            fits[point] = fit if gamma == 1 else relaxation.relax(fit, gamma, *settings)
        except InputError:  # all rows can choose a support with no refit, though no fold did
            if errors[point] == np.inf:
                raise
            errors[point], notes = np.inf, (NO_REFIT,)
    if best == order[-1] and len(values) > 1:
        what = "best score" if score.larger_is_better else "least error"
        notes += (f"The {what} lies at the least regularised end of the grid.",)
    return best, one_se, fits, notes
