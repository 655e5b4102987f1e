"""What the sweeps read, and what they change."""

from typing import NamedTuple

import numpy as np

from problems.data.inputs import Array
from workbench.backends import lanes
from workbench.backends.native.descent.products import Columns

# Where each block starts, where its basis starts, the bases, their curvatures and the l1 shares.
Blocks = tuple[Array, Array, Array, Array, Array]
Layout = tuple[Columns, Columns, Columns, Columns, Array]  # the first five fields of a task


class Task(NamedTuple):
    columns: Columns
    scaled: Columns
    readers: Columns  # whose products with a residual are the correlations: as a rule, `columns`
    scaled_readers: Columns
    response: Array  # followed by its mean
    norms: Array
    unit: float  # in which changes to the residual are counted
    terms: tuple[Array, Array, Array, Array]  # weights, ridge, lower, upper
    tolerances: Array  # a correlation counts as right within lam * tolerances + noise * norms
    noise: float


class State(NamedTuple):
    """Each entry of each array is a number, or else a row with a lane for each lambda."""

    lam: Array  # one entry
    streak: Array  # one entry: the sweeps since momentum last overshot
    x: Array
    velocity: Array
    anchor: Array  # the correlations there
    residual: Array  # at the anchor
    scratch: Array  # for one group
    change: Array  # of the residual since the anchor, at x + momentum * velocity
    earlier: Array  # the same at x, after the sweep before
    steps: Array  # of one group


def new_state(task: Task, lams: Array, points: Array, widest: int, in_lanes: bool) -> State:
    """A state at these points, one for each lambda. Spare lanes repeat the last."""
    k, rows = len(task.norms), len(task.response)
    width = (lanes.WIDTH,) if in_lanes else ()
    state = State(
        *lanes.zeros((1, 1, k, k, k, rows, 5 * widest), width, np.float64),
        *lanes.zeros((rows, rows, widest), width, task.scaled[2].dtype),
    )
    for target, source in (state.lam, lams[:, None]), (state.x, points):
        by_lam = target.reshape(len(target), -1).T
        by_lam[: len(lams)], by_lam[len(lams) :] = source, source[-1]
    return state
