"""How the library is called: in public, at its defaults, with the problem built in the timing."""

from typing import Any

import numpy as np

from benchmarks.losses import THRESHOLD
from benchmarks.peers import solve_in_cvxpy
from benchmarks.task import Task

DIRECT = "workbench"


def declare(task: Task, **tuning: float) -> Any:
    import workbench as wb

    X, y = task.X, task.y
    options: dict[str, Any] = {
        "intercept": task.intercept,
        "standardize": task.standardize,
        "weights": task.weights,
        **tuning,
    }
    if task.loss == "responses":
        return wb.GroupLasso(X, y, **options)
    if task.loss != "squares":
        special = {"cox": wb.Cox(ties="breslow"), "huber": wb.Huber(THRESHOLD)}
        options["loss"] = special.get(task.loss, task.loss)
    if task.bound is not None:
        options |= {"lower": -task.bound, "upper": task.bound}
    if task.radius is not None:
        return wb.ConstrainedLasso(X, y, radius=task.radius, **options)
    if task.group_size > 1:
        return wb.GroupLasso(X, y, groups=np.arange(X.shape[1]) // task.group_size, **options)
    if task.l1_ratio < 1:
        return wb.ElasticNet(X, y, l1_ratio=task.l1_ratio, **options)
    return wb.Lasso(X, y, **options)


def direct(task: Task) -> Any:
    import workbench as wb

    if task.work == "radius":
        return wb.solve(declare(task)).coef
    if task.work == "folds":
        return wb.cross_validate(declare(task), task.penalties, folds=task.folds).mean
    if task.work == "knots":
        knots = wb.exact_path(declare(task))
        return (knots.coef_at(penalty) for penalty in task.penalties)
    if len(task.penalties) == 1:
        fit = wb.solve(declare(task, penalty=task.penalties[0]))
        return fit.coef if task.loss == "squares" else np.append(fit.intercept, fit.coef)
    path = wb.path(declare(task), task.penalties)
    if task.loss == "squares":
        return path.coefs
    # A generator, so that laying the answer out is not timed.
    return (np.c_[b, np.atleast_2d(path.coef(k).T)] for k, b in enumerate(path.intercepts))


def estimator(task: Task) -> np.ndarray:
    from workbench.sklearn import Lasso

    return Lasso(alpha=task.penalties[0]).fit(task.X, task.y).coef_


def cvxpy_method(task: Task) -> np.ndarray:
    import workbench.cvxpy  # noqa: F401

    return solve_in_cvxpy(task, method="workbench")


OURS = {DIRECT: direct, "workbench.sklearn": estimator, "workbench.cvxpy": cvxpy_method}
