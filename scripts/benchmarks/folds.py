"""Cross-validation for the peers that have none that takes given folds and fills two cores."""

import multiprocessing
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.losses import deviances
from benchmarks.task import FOLDS, Task

Solver = Callable[[Task, float], Any]


def cross_validate(solver: Solver, task: Task, tol: float) -> np.ndarray:
    """Share the folds between two forked processes, then refit at the best penalty."""
    context = multiprocessing.get_context("fork")
    errors = context.SimpleQueue()

    def score(folds: range) -> None:
        errors.put(sum(held_out_error(solver, task, tol, fold) for fold in folds))

    halves = [context.Process(target=score, args=(range(i, FOLDS, 2),)) for i in range(2)]
    try:
        for process in halves:
            process.start()
        for process in halves:
            process.join()
    finally:
        for unfinished in multiprocessing.active_children():
            unfinished.kill()
    if any(process.exitcode for process in halves):
        raise RuntimeError("a fold failed")
    mean = (errors.get() + errors.get()) / len(task.y)
    solver(replace(task, penalties=(task.penalties[mean.argmin()],)), tol)
    return mean


def held_out_error(solver: Solver, task: Task, tol: float, fold: int) -> np.ndarray:
    held = task.folds == fold
    X = task.X[~held] if sparse.issparse(task.X) else task.X.T.compress(~held, axis=1).T
    y = task.y[~held]
    answer = solver(replace(task, X=X, y=y), tol)
    if task.loss != "squares":
        return deviances(task, np.array(list(answer)), held)
    fitted = answer @ task.X[held].T
    fitted = fitted.toarray() if sparse.issparse(fitted) else fitted
    intercepts = y.mean() - answer @ np.asarray(X.mean(axis=0)).ravel()
    return ((task.y[held] - fitted - intercepts[:, None]) ** 2).sum(axis=1)
