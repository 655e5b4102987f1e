"""The few columns that explain the response, which every interval then allows for."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.special import fdtri

from problems import Lasso
from problems.data.inputs import Array
from problems.errors import InputError
from problems.estimator import StandardEstimator
from workbench.inference.sample import Sample, gram, independent
from workbench.inference.separation import require_overlap
from workbench.tuning.validation import cross_validate

FOLDS, PENALTIES = 5, 20  # few will do, since the lasso only nominates columns
F_TEST_LEVEL = 0.999  # a false alarm comes just when the full fit understates the noise
PLAUSIBLE = 1 / 3  # of the price. In simulation, a half was too much where many effects are strong
NEAR = 1.5  # columns within this factor of the price are close calls. In simulation 2 did as well
MOST_INFLATION = 3.0  # beyond it, the count of close calls is too rough to divide by
PROBIT_SCALE = 16 * 3**0.5 / (15 * np.pi)  # the logistic curve is nearly the normal's at this scale


class NotSparse(InputError):
    """Too many columns matter for the rows that there are."""


class Controls(NamedTuple):
    columns: Array  # their places in the sample, with the intercept
    attenuation: float = 1.0  # by which log odds may shrink on them
    inflation: float = 1.0  # of each variance, for the noise that their choice has hidden


def chosen_controls(
    problem: StandardEstimator, sample: Sample, seed: int, n_jobs: int | None
) -> Controls:
    """Least squares takes every column if the rows allow, unless a few are seen to do as well."""
    every = sample.with_intercept(np.flatnonzero(problem.design.norms))
    if sample.loss.is_log_odds or len(every) >= sample.n:
        return _few_controls(problem, sample, seed, n_jobs)
    with suppress(NotSparse):
        controls = _few_controls(problem, sample, seed, n_jobs)
        few = controls.columns
        some, left = len(every) - len(few), sample.n - len(every)
        restricted, full = (sample.loss.deviance(sample.fitted(each)) for each in (few, every))
        if (restricted - full) * left < fdtri(some, left, F_TEST_LEVEL) * full * some:
            return controls
    return Controls(every)


def _few_controls(
    problem: StandardEstimator, sample: Sample, seed: int, n_jobs: int | None
) -> Controls:
    """The support of a cross-validated lasso, less the columns that noise could have put there.

    Those would soak up noise, and so shorten and shift the intervals. Unpenalised ones stay.
    """
    loss, n, d = sample.loss, sample.n, problem.d
    is_penalised, varies = problem.penalty_factors > 0, problem.design.norms > 0
    forced = sample.with_intercept(np.flatnonzero(varies & ~is_penalised))
    _require_rows(len(forced), n, "The intercept and the unpenalised columns use")
    require_overlap(problem, forced)  # or the lasso has no minimiser
    lasso = problem.changed(Lasso, penalty_factors=1.0 * is_penalised).standardised()
    validation = cross_validate(lasso, PENALTIES, min(FOLDS, n), seed, n_jobs)
    fit, error = validation.best, validation.mean.min()
    nominated = np.union1d(fit.support[varies[fit.support]], forced)
    fitted = sample.matrix[:, :d] @ (fit.theta * problem.design.norms)
    if problem.intercept:
        fitted += loss.best_intercept(loss.plus_offset(fitted), np.zeros(()))
    # The largest of d null chi-squares is near 2 log d (Foster and George 1994). The held-out
    # error stands for the noise, since no choice of columns can talk it down.
    price = 2 * np.log(varies.sum()) * (1.0 if loss.is_log_odds else error) / sample.effective_rows

    def kept_at(share: float) -> Array:
        return _pruned(sample, nominated, forced, fitted, share * price)

    kept = kept_at(1.0)
    _require_rows(len(kept), n, "The columns that explain y use")
    if loss.deviance(loss.plus_offset(sample.fitted(kept))) * n / (n - len(kept)) > error:
        used = len(validation.one_se.support) + problem.intercept  # the few do worse than the many
        _require_rows(used, n, "The cross-validated lasso uses")
    if loss.is_log_odds:
        return Controls(kept, attenuation=_attenuation(sample, kept, kept_at(PLAUSIBLE)))
    # A search spends degrees of freedom beyond the columns that it keeps: the bar, times the
    # density of the columns' t statistics there (Tibshirani 2015, "Degrees of freedom and model
    # search"). That is next to nothing if the effects stand clear of the noise.
    spent = (len(kept_at(1 / NEAR)) - len(kept_at(NEAR))) / (NEAR**0.5 - NEAR**-0.5)
    return Controls(kept, inflation=1 / max(1 - spent / (n - len(kept)), 1 / MOST_INFLATION))


def _attenuation(sample: Sample, kept: Array, plausible: Array) -> float:
    """By how much log odds shrink for want of the plausible columns, if those do all matter.

    The factor is that of Zeger, Liang and Albert (1988), for an omitted term that is normal.
    """
    root = np.sqrt(sample.loss.weights)
    fuller, B = root * sample.fitted(plausible), root[:, None] * sample.matrix[:, kept]
    omitted = fuller - B @ np.linalg.lstsq(B, fuller)[0]
    return float(np.sqrt(1 + PROBIT_SCALE**2 * (omitted @ omitted)))


def _require_rows(used: int, n: int, subject: str) -> None:
    if 2 * used > n:
        raise NotSparse(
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
    return np.union1d(columns[is_kept], forced)
