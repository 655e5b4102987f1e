"""What is compared with whom, on which inputs, and the ratio to reach."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks.inputs import LOSS_INPUTS, SQUARES_INPUTS
from benchmarks.ours import DIRECT, declare
from benchmarks.peers import PEERS
from benchmarks.task import Task, largest_penalty


def one_penalty(task: Task, _: float) -> Task:
    return replace(task, penalties=(largest_penalty(task) / 20,))


def path(task: Task, depth: float, **changes: Any) -> Task:
    task = replace(task, **changes)
    if task.loss == "squares":
        top = largest_penalty(task)
    else:
        import workbench as wb

        top = wb.path(declare(task), 1).grid[0]
    return replace(task, penalties=tuple(top * np.geomspace(1, depth, 100)))


def one_radius(task: Task, _: float) -> Task:
    """The radius that matches the single penalty."""
    from sklearn.linear_model import LassoLars

    coef = LassoLars(alpha=largest_penalty(task) / 20).fit(task.X, task.y).coef_
    return replace(task, work="radius", radius=float(np.abs(coef).sum()))


@dataclass(frozen=True)
class Suite:
    """`pose` turns an input and its path depth into the task. Targets are peer time over ours."""

    title: str
    pose: Callable[[Task, float], Task]
    inputs: tuple[str, ...]
    peers: tuple[str, ...]
    target: float | None
    mean_target: float | None = None
    special_targets: dict[str, float] = field(default_factory=dict)
    ours: str = DIRECT

    def peers_for(self, task: Task) -> list[str]:
        able = [name for name in self.peers if task.loss in ("squares", *PEERS[name].losses)]
        return [name for name in able if task.bound is None or PEERS[name].takes_bounds]


LASSO_PEERS = ("scikit-learn", "celer", "skglm", "adelie", "glmnet")

SUITES = {
    "single": Suite(
        "One penalty", one_penalty, tuple(SQUARES_INPUTS), LASSO_PEERS, 2, mean_target=5
    ),
    "path": Suite(
        "A path of 100 penalties",
        path,
        tuple(SQUARES_INPUTS),
        LASSO_PEERS,
        2,
        mean_target=5,
        special_targets={"tall": 1},
    ),
    "losses": Suite("A path for each loss", path, tuple(LOSS_INPUTS), LASSO_PEERS, 1),
    "cv": Suite(
        "Ten-fold cross-validation on two cores",
        partial(path, work="folds"),
        ("small", "medium", "tall", "riboflavin"),
        LASSO_PEERS,
        3,
    ),
    "constrained": Suite(
        "The constrained form",
        one_radius,
        ("small", "medium", "wide", "tall", "correlated", "riboflavin", "gasoline"),
        ("spgl1",),
        5,
    ),
    "exact": Suite(
        "The exact path",
        partial(path, work="knots"),
        ("small", "medium", "tall", "riboflavin", "gasoline"),
        ("lars_path",),
        2,
    ),
    "elastic-net": Suite(
        "An elastic-net path, l1_ratio 0.5",
        partial(path, l1_ratio=0.5),
        ("small", "medium", "tall", "riboflavin", "sparse"),
        LASSO_PEERS,
        2,
    ),
    "group": Suite(
        "A group-lasso path, groups of four columns",
        partial(path, group_size=4),
        ("small", "medium", "correlated", "riboflavin"),
        ("adelie", "celer", "skglm"),
        2,
    ),
    "cvxpy": Suite(
        'A CVXPY model with `method="workbench"`, building it included',
        one_penalty,
        ("medium", "riboflavin"),
        ("CVXPY with OSQP", "CVXPY with Clarabel"),
        100,
        ours="workbench.cvxpy",
    ),
    "estimator": Suite(
        "`workbench.sklearn.Lasso`",
        one_penalty,
        ("small", "medium", "wide", "sparse"),
        ("scikit-learn",),
        None,
        ours="workbench.sklearn",
    ),
}
