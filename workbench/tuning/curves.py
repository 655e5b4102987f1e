"""The folds' scores along a grid, and how far the default grid goes."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from problems.data.inputs import Array
from problems.errors import BackendError, InputError, NotCertified
from problems.estimator import Estimator
from workbench.backends.candidate import Deadline
from workbench.parallel import Result, run_all
from workbench.solving.regression import Solver
from workbench.tuning.fold_fits import FoldFits
from workbench.tuning.grids import DefaultGrid
from workbench.tuning.headroom import headroom
from workbench.tuning.scores import SCORES, HeldOut, Score
from workbench.tuning.sweep import sweep

HEAVY_CELLS = 100_000  # of X. Below it folds spend their time in Python, where threads only queue
CELLS_PER_ROW = 32  # that cost as much as a row of any loss but least squares does
LEVELLED = 1e-4  # the relative gain in score below which a longer grid is pointless
WORTH_A_LOOK = 0.01  # the headroom, as a share of the least deviance, for which the grid goes on


@dataclass(frozen=True)
class Curve:
    values: Array
    scores: Array  # one row per fold
    deviances: Array  # likewise, while the grid may grow
    fits: list[tuple[FoldFits, ...]]  # for each fold, one for each stretch of the grid
    headroom: float | None  # at the last value
    notes: tuple[str, ...]

    def fits_at(self, index: int) -> list[FoldFits]:
        """Each fold's fit at one of the values."""
        points = [
            (i, k) for i, fits in enumerate(self.fits[0]) for k in range(len(fits.intercepts))
        ]
        stretch, point = points[index]
        return [stretches[stretch].at(point) for stretches in self.fits]

    def followed_by(self, more: "Curve") -> "Curve":
        return Curve(
            np.r_[self.values, more.values],
            np.hstack([self.scores, more.scores]),
            np.hstack([self.deviances, more.deviances]),
            [first + second for first, second in zip(self.fits, more.fits, strict=True)],
            more.headroom,
            self.notes + more.notes,
        )


class Folds:
    """The folds' scores at any tuning values."""

    def __init__(
        self, solver: Solver, splits: list[tuple[Array, Array]], score: Score, n_jobs: int | None
    ) -> None:
        self.solver, self.splits, self.score, self.n_jobs = solver, splits, score, n_jobs
        sizes = np.array([solver.problem.weights[test].sum() for _, test in splits])
        self.shares = sizes / sizes.sum()
        solver.backends[0].prepare_folds()

    def errors(self, curve: Curve) -> Array:
        """The mean score, with the sign at which less is better."""
        return self.shares @ curve.scores * (-1 if self.score.larger_is_better else 1)

    def at(self, values: Array, may_grow: bool = False) -> Curve:
        fullest = np.argmax([len(train) for train, _ in self.splits])
        is_deviance = self.score.name in ("deviance", self.solver.problem.loss.default_scoring)
        scores = [self.score] + [SCORES["deviance"]] * (may_grow and not is_deviance)
        tasks = [(values, scores, may_grow and fold == fullest) for fold in range(len(self.splits))]
        curves = self._on_each_fold(_fold_curve, tasks, "folds")
        return Curve(
            values,
            np.array([curve.scores for curve in curves]),
            np.array([curve.deviances for curve in curves]),
            [fits for curve in curves for fits in curve.fits],
            curves[fullest].headroom,
            tuple(note for curve in curves for note in curve.notes),
        )

    def relaxed(self, curve: Curve, gammas: list[float]) -> list[Curve]:
        """A curve for each gamma. A point whose refit does not exist has the worst score."""
        tasks = [(fits, gammas, self.score) for fits in curve.fits]
        by_gamma = zip(*self._on_each_fold(_relaxed_fold, tasks, "refits"), strict=True)
        return [
            replace(curve, scores=np.array([row for row, _ in each]), fits=[f for _, f in each])
            for each in by_gamma
        ]

    def _on_each_fold(
        self, function: Callable[..., Result], arguments: list[Any], label: str
    ) -> list[Result]:
        problem, deadline = self.solver.problem, copy(self.solver.deadline)
        settings = self.solver.backend, self.solver.tol, deadline
        tasks = [
            (problem, fold, split, *arguments[fold], *settings)
            for fold, split in enumerate(self.splits)
        ]
        cells = problem.X.size + (problem.loss.power is None) * CELLS_PER_ROW * problem.n
        try:
            return run_all(function, tasks, self.n_jobs, label, is_heavy=cells >= HEAVY_CELLS)
        finally:
            deadline.expire()  # or after a failure the other threads would finish their folds

    def grown(self, grid: DefaultGrid) -> Curve:
        """The default grid, and as many further decades as it takes to reach the best score."""
        kept = tried = self.at(grid.values, may_grow=True)
        errors, has_gained = self.errors(tried), True
        while len(errors) > 1 and tried.headroom is not None:
            is_falling = has_gained and errors.argmin() == len(errors) - 1
            has_headroom = tried.headroom > WORTH_A_LOOK * (self.shares @ tried.deviances).min()
            try:
                if not ((is_falling or has_headroom) and (longer := grid.extended())):
                    break
                more = self.at(longer.values[len(errors) :], may_grow=True)
            except (NotCertified, BackendError) as error:
                self.solver.require_time()
                return replace(kept, notes=(*kept.notes, f"The grid could go no further: {error}"))
            grid, tried, before = longer, tried.followed_by(more), errors.min()
            errors = self.errors(tried)
            has_gained = before - errors.min() > LEVELLED * abs(before)
            if is_falling or has_gained:
                kept = tried
        return kept


def _fold_curve(
    problem: Estimator,
    fold: int,
    split: tuple[Array, Array],
    values: Array,
    scores: list[Score],
    looks_ahead: bool,
    backend: str,
    tol: float,
    deadline: Deadline,
) -> Curve:
    try:
        trained = problem.on_rows(split[0])
        solver = Solver(trained, backend, tol, deadline)
        values = np.maximum(values, solver.least_tuning)  # its own rows may need a little more
        trained.require_minimiser(values.min(), "Its training rows have")
        path = sweep(solver, values)
        fits = FoldFits.of(path)
        found = [_scored(problem, split, fits, score) for score in scores]
    except InputError as error:
        raise InputError(f"Fold {fold} cannot be used. {error}") from error
    last = len(path) - 1
    left = headroom(trained, path.coef(last).T.ravel(), path.intercepts[last]) if looks_ahead else 0
    notes = tuple(f"Fold {fold}: {note}" for note in path.notes)
    if len(notes) > 1:
        notes = (f"{notes[0]} Another backend was needed at {len(notes)} values in all.",)
    return Curve(values, found[0], found[-1], [(fits,)], left, notes)


def _relaxed_fold(
    problem: Estimator,
    fold: int,
    split: tuple[Array, Array],
    stretches: tuple[FoldFits, ...],
    gammas: list[float],
    score: Score,
    *settings: Any,
) -> list[tuple[Array, tuple[FoldFits, ...]]]:
    """For each gamma, the fold's scores and its blended fits."""
    trained, found = problem.on_rows(split[0]), []
    refitted, masks = zip(*(fits.refitted(trained, *settings) for fits in stretches), strict=True)
    worst = -np.inf if score.larger_is_better else np.inf
    for gamma in gammas:
        blends = tuple(a.blended(b, gamma) for a, b in zip(stretches, refitted, strict=True))
        scores = np.concatenate([_scored(problem, split, fits, score) for fits in blends])
        found.append((np.where(np.concatenate(masks) | (gamma == 1), scores, worst), blends))
    return found


def _scored(problem: Estimator, split: tuple[Array, Array], fits: FoldFits, score: Score) -> Array:
    train, test = split
    with np.errstate(over="ignore"):  # a wild prediction scores infinity, and is not chosen
        found = score.of(HeldOut(problem, train, test[problem.weights[test] > 0], fits))
    if np.isnan(found).any():
        raise InputError(f"Its {score.label} is not a number. Choose another scoring.")
    return found
