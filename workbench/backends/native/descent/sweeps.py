"""Coordinate descent with momentum, a block at a time, for one level or for lanes of them.

The gradient is its value at an anchor, in double precision, plus its change since, in single. That
halves the work, and a new anchor is dropped before rounding could show.
"""

from typing import NamedTuple

import numpy as np

from problems.inputs import Array
from workbench.backends.compiled import Kernel, helper
from workbench.backends.lanes import (
    Lanes,
    anywhere,
    at_least,
    by_lane,
    choose,
    clip,
    largest,
    reciprocal,
    single,
)
from workbench.backends.native.descent.group_steps import minimise_group
from workbench.backends.native.descent.order import Order, list_visits
from workbench.backends.native.descent.products import (
    ZERO,
    Columns,
    correlation,
    correlations,
    subtract,
    subtract_all,
)

FULL_EVERY = 8  # sweeps; the others pass over the zeros
TRUST = 1e-4  # how far the error may fall on one anchor before rounding could mislead
ANCHOR_EVERY = 64  # sweeps at most, as rounding adds up
SLOW = 0.01  # of the error, if still left after that many
OVERSHOOT = 0.2  # of a step, per unit of momentum

# Where each block starts, where its basis starts, the bases, and their curvatures.
Blocks = tuple[Array, Array, Array, Array]
Terms = tuple[Array, Array, Array, Array]  # weights, ridge, lower, upper


class Task(NamedTuple):
    columns: Columns
    scaled: Columns
    norms: Array
    response: Array  # followed by its mean
    unit: float  # of the residual's change
    terms: Terms
    slopes: Array  # a correlation counts as right within level * slopes + noise * norms
    noise: float


class State(NamedTuple):
    """Each entry is a number or a row of lanes."""

    x: Array
    velocity: Array
    anchor: Array  # the gradient there
    residual: Array  # at the anchor
    change: Array  # of the residual since then, at x + momentum * velocity
    earlier: Array  # the same after the sweep before
    scratch: Array
    steps: Array


@helper
def _drop_anchor(task: Task, state: State) -> None:
    for i in range(len(state.residual)):
        state.residual[i] = task.response[i]
        state.change[i] = state.earlier[i] = 0.0
    for first in range(0, len(state.x), 4):
        four, size = state.x[first : first + 4], 0.0
        for j in range(len(four)):
            size += abs(four[j])
            state.velocity[first + j] = 0.0
        if anywhere(size > 0):
            subtract_all(task.columns, first, four, state.residual)
    correlations(task.columns, 0, state.residual, state.anchor)


@helper
def _move(
    task: Task, state: State, j: int, level: Lanes, ahead: Lanes, new: Lanes, tally: tuple
) -> tuple[Lanes, tuple]:
    """Put x[j] at `new`. Returns the step that the residual must follow, and the new tally."""
    (error, length, agreement), norm = tally, task.norms[j]
    step, velocity = (new - ahead) * (norm * reciprocal(task.unit)), new - state.x[j]
    state.x[j], state.velocity[j] = new, velocity
    bend, slack = norm**2 + level * task.terms[1][j], level * task.slopes[j] + task.noise * norm
    error = at_least(abs(new - ahead) * (bend * reciprocal(slack)), error)
    return single(step), (error, length + step * step, agreement + step * velocity * norm)


@helper
def _sweep(
    task: Task, blocks: Blocks | None, level: Lanes, momentum: Lanes, state: State, visits: Array
) -> tuple[Lanes, Lanes, Lanes]:
    """The largest error in slacks, the move's squared length, and its product with the velocity."""
    (weights, ridge, lower, upper), tally = task.terms, (0 * level, 0 * level, 0 * level)
    softer = 1 / (1 + OVERSHOOT * momentum)
    for block in visits:
        j = block
        if blocks is not None:
            j = blocks[0][block]
            if blocks[0][block + 1] > j + 1:
                tally = _visit_group(task, blocks, block, level, momentum, state, tally)
                continue
        ahead, norm = state.x[j] + momentum * state.velocity[j], task.norms[j]
        bend = norm**2 * softer
        pull = state.anchor[j] + bend * ahead
        pull += norm * task.unit * correlation(task.scaled, j, state.change)
        kink, inverse = level * weights[j], reciprocal(bend + level * ridge[j])
        new = clip((pull - clip(pull, -kink, kink)) * inverse, lower[j], upper[j])
        step, tally = _move(task, state, j, level, ahead, new, tally)
        if anywhere(step != 0):
            subtract(task.scaled, j, step, state.change)
    return tally


@helper
def _visit_group(
    task: Task,
    blocks: Blocks,
    block: int,
    level: Lanes,
    momentum: Lanes,
    state: State,
    tally: tuple,
) -> tuple:
    (starts, basis_starts, bases, curvatures), (weights, _, lower, upper) = blocks, task.terms
    a, b = starts[block], starts[block + 1]
    size, room = b - a, state.scratch
    ahead, gradient, news = room[:size], room[size : 2 * size], room[2 * size : 3 * size]
    pull, steps, moved = room[3 * size : 4 * size], state.steps[:size], ZERO
    correlations(task.scaled, a, state.change, steps)
    boost = 1 + OVERSHOOT * momentum
    for i in range(size):
        ahead[i] = state.x[a + i] + momentum * state.velocity[a + i]
        gradient[i] = boost * (state.anchor[a + i] + task.norms[a + i] * task.unit * steps[i])
    own, basis = (weights[a:b], lower[a:b], upper[a:b]), bases[basis_starts[block] :]
    minimise_group(ahead, gradient, own, basis, curvatures[a:b], boost * level, news, pull)
    for i in range(size):
        steps[i], tally = _move(task, state, a + i, level, ahead[i], news[i], tally)
        moved += abs(steps[i])
    if anywhere(moved > 0):
        subtract_all(task.scaled, a, steps, state.change)
    return tally


@helper
def _mark_moving(blocks: Blocks | None, state: State, is_moving: Array) -> int:
    """Mark the blocks that are not at rest at zero, and count them."""
    count = 0
    for block in range(len(is_moving)):
        a, b, size = block, block + 1, 0.0
        if blocks is not None:
            a, b = blocks[0][block], blocks[0][block + 1]
        for j in range(a, b):
            size += abs(state.x[j]) + abs(state.velocity[j])
        is_moving[block] = anywhere(size > 0)
        count += int(is_moving[block])
    return count


@Kernel
def descend(
    task: Task, blocks: Blocks | None, levels: Array, arrays: State, order: Order, most_sweeps: int
) -> int:
    """Sweep until every column is settled. Returns how many sweeps that took, or else zero."""
    x, velocity, anchor, residual, change, earlier, scratch, steps = arrays
    state = State(
        by_lane(x),
        by_lane(velocity),
        by_lane(anchor),
        by_lane(residual),
        by_lane(change),
        by_lane(earlier),
        by_lane(scratch),
        by_lane(steps),
    )
    level, count, age = by_lane(levels)[0], 0, ANCHOR_EVERY
    momentum = rate = length = 0 * level
    error, anchored, has_grown, is_slow = 0.0, 0.0, True, False
    for sweep in range(most_sweeps):
        if age == ANCHOR_EVERY or max(error, 1.0) < TRUST * anchored:
            is_slow |= error > SLOW * anchored
            _drop_anchor(task, state)
            age, anchored = 0, 0.0
        is_full = has_grown or error <= 1 or age % FULL_EVERY == 0
        visits = order.visits[: list_visits(order, sweep, is_full, is_slow)]
        errors, square, agreement = _sweep(task, blocks, level, momentum, state, visits)
        error, age = largest(errors), age + 1
        anchored = max(anchored, error)
        if is_full:
            if error <= 1 and TRUST * anchored <= 1:
                return sweep + 1
            before, count = count, _mark_moving(blocks, state, order.is_moving)
            has_grown = count > 1.01 * before
        # The momentum that would be best if the sweeps went on converging at this rate.
        if sweep:
            rate = (rate + clip(np.sqrt(square) / length, 0.0, 1.0)) / 2
        length, momentum = np.sqrt(square), choose(agreement > 0, rate / (2 - rate), 0.0)
        share = single(momentum)
        for i in range(len(state.change)):
            push = share * (state.change[i] - state.earlier[i])
            state.earlier[i] = state.change[i]
            state.change[i] += push
    return 0
