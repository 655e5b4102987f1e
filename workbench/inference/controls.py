"""The few columns that explain the response, which every interval then allows for."""

from dataclasses import replace

import numpy as np

from problems import Lasso
from problems.data.inputs import Array
from problems.errors import InputError, listed
from problems.estimator import StandardEstimator
from problems.penalties import L1Penalty
from problems.separation import separating_columns
from workbench.inference.refit import Sample, gram, independent
from workbench.tuning.validation import cross_validate

FOLDS, PENALTIES = 5, 20  # few will do, since the lasso only nominates columns


def chosen_controls(
    problem: StandardEstimator, sample: Sample, seed: int, n_jobs: int | None
) -> Array:
    """The support of a cross-validated lasso, less the columns that noise could have put there.

    Those would soak up noise, and so shorten and shift the intervals. The result holds places in
    the sample, among them the intercept and the unpenalised columns.
    """
    loss, n, d = sample.loss, sample.n, problem.d
    is_penalised, varies = problem.penalty_factors > 0, problem.design.norms > 0
    forced = np.r_[np.flatnonzero(varies & ~is_penalised), np.arange(d, sample.matrix.shape[1])]
    _require_rows(len(forced), n, "The intercept and the unpenalised columns use")
    require_overlap(problem, forced)
    lasso = problem.changed(
        Lasso, standardize=True, scales=problem.design.spreads, penalty_factors=1.0 * is_penalised
    )
    validation = cross_validate(lasso, PENALTIES, min(FOLDS, n), seed, n_jobs)
    fit, error = validation.best, validation.mean.min()
    nominated = np.union1d(fit.support[varies[fit.support]], forced)
    # The largest of d null chi-squares is near 2 log d (Foster and George 1994). Log odds shrink
    # towards zero when a column that matters is left out, so there half of that is asked.
    price = np.log(varies.sum()) * (1.0 if loss.is_log_odds else 2 * error) / sample.effective_rows
    theta = fit.theta * problem.design.norms
    fitted = sample.matrix[:, :d] @ theta
    if problem.intercept:
        fitted += loss.best_intercept(loss.plus_offset(fitted), np.zeros(()))
    kept = np.union1d(_pruned(sample, nominated, forced, fitted, price), forced)
    _require_rows(len(kept), n, "The columns that explain y use")
    require_overlap(problem, kept)
    eta = loss.plus_offset(sample.matrix[:, kept] @ sample.refit(kept).coef)
    if loss.deviance(eta) * n / (n - len(kept)) > error:  # the few do worse than the many
        used = len(validation.one_se.support) + problem.intercept
        _require_rows(used, n, "The cross-validated lasso uses")
    return kept


def require_overlap(problem: StandardEstimator, columns: Array) -> None:
    """Refuse columns that separate the classes."""
    weights = 1.0 * ~np.isin(np.arange(problem.d), columns)
    form = replace(problem.form, penalty=L1Penalty(weights))
    if form.loss.is_log_odds and len(found := separating_columns(form, True)):
        raise InputError(
            f"The classes are separated, in all rows or in some, by "
            f"{listed(map(repr, problem.names(found)))}. The data then put no limit on the log "
            "odds, so there are no intervals. Drop or merge such columns, or use stability."
        )


def _require_rows(used: int, n: int, subject: str) -> None:
    if 2 * used > n:
        raise InputError(
            f"{subject} {used:,} of the {n:,} rows' degrees of freedom, which is most of them. "
            "With this many columns, intervals need a model in which only a few matter. Use "
            "more rows or fewer columns."
        )


def _pruned(sample: Sample, columns: Array, forced: Array, fitted: Array, price: float) -> Array:
    """Drop the weakest column for as long as that adds less than `price` to the deviance.

    The deviance is taken as quadratic about the lasso's `fitted` values.
    """
    loss, B = sample.loss, sample.matrix[:, columns]
    eta = loss.plus_offset(fitted)
    curvature = loss.weights * np.maximum(loss.curvature(eta), 1e-10)
    basis, inverse, _ = independent(gram(B, curvature))
    x = inverse @ (B.T @ (curvature * fitted + loss.weights * loss.residual(eta)))[basis]
    columns, is_kept = columns[basis], np.ones(len(basis), dtype=bool)
    may_go = ~np.isin(columns, forced)
    while len(left := np.flatnonzero(is_kept & may_go)):
        rises = x[left] ** 2 / inverse.diagonal()[left]
        if rises.min() > price:
            break
        weakest = left[rises.argmin()]
        share, is_kept[weakest] = inverse[weakest] / inverse[weakest, weakest], False
        x -= share * x[weakest]
        inverse -= np.outer(share, inverse[weakest])
    return columns[is_kept]
