"""What is compared with whom, on which inputs, and the ratio to reach."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks.inputs import INPUTS
from benchmarks.ours import DIRECT, declare
from benchmarks.peers import PEERS
from benchmarks.task import Task, largest_penalty


def first_penalty(task: Task) -> float:
    if task.loss == "squares":
        return largest_penalty(task)
    import workbench as wb

    return wb.path(declare(task), 1).grid[0]


def one_penalty(task: Task, _: float, **changes: Any) -> Task:
    task = replace(task, **changes)
    return replace(task, penalties=(first_penalty(task) / 20,))


def path(task: Task, depth: float, **changes: Any) -> Task:
    task = replace(task, **changes)
    return replace(task, penalties=tuple(first_penalty(task) * np.geomspace(1, depth, 100)))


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
    path_suite: str = ""  # for cross-validation: where the peers' tolerances are found
    ours: str = DIRECT

    def peers_for(self, task: Task) -> list[str]:
        return [name for name in self.peers if PEERS[name].takes(task)]


def inputs_of(*losses: str) -> tuple[str, ...]:
    return tuple(name for name, source in INPUTS.items() if source.loss in losses)


LASSO_PEERS = ("scikit-learn", "celer", "skglm", "adelie", "glmnet")
PATH_PEERS = ("adelie", "glmnet")  # the others have no path for the other losses

SUITES = {
    "path": Suite("Least-squares path", path, inputs_of("squares"), LASSO_PEERS, 2, mean_target=5),
    "losses": Suite(
        "Path for another loss",
        path,
        inputs_of("logistic", "poisson", "multinomial", "cox", "responses"),
        PATH_PEERS,
        2,
        mean_target=3,
    ),
    "cv": Suite(
        "Least-squares cross-validation",
        partial(path, work="folds"),
        (
            *("small", "medium", "tall"),
            *("InstEval", "Chem97", "ames", "tweets", "riboflavin", "gasoline"),
            *("movielens", "egsingle", "Chicago", "tate", "eyedata", "meats"),
        ),
        LASSO_PEERS,
        3,
        path_suite="path",
    ),
    "cv-losses": Suite(
        "Cross-validation for another loss",
        partial(path, work="folds"),
        (
            # Not loans, where both peers stall on a fold, which would flatter us.
            *("leukemia", "grants", "Bundesliga", "srbct", "nki70", "bfi"),
            *("speech", "doctors", "tissues", "gbsg", "STAR"),
        ),
        PATH_PEERS,
        3,
        path_suite="losses",
    ),
    "single": Suite(
        "One least-squares fit", one_penalty, inputs_of("squares"), LASSO_PEERS, 2, mean_target=5
    ),
    "logistic": Suite("One logistic fit", one_penalty, inputs_of("logistic"), LASSO_PEERS, 2),
    "logistic-no-intercept": Suite(
        "One logistic fit without an intercept",  # which is all that celer can do
        partial(one_penalty, intercept=False),
        ("logistic-medium", "leukemia", "speech"),
        LASSO_PEERS,
        2,
    ),
    "robust": Suite("Huber or quantile path", path, inputs_of("huber", "quantile"), LASSO_PEERS, 1),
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
