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
GROUP_SLACK = 2.0  # times a column's: only its part along the group's coefficients adds to the gap
OVERSHOOT = 0.14  # of a step, per unit of momentum

# Where each block starts, where its basis starts, the bases, and their curvatures.
Blocks = tuple[Array, Array, Array, Array]
Terms = tuple[Array, Array, Array, Array]  # weights, ridge, lower, upper
# Of a move: the largest error in slacks, its squared length, and its product with the velocity.
Outcome = tuple[Lanes, Lanes, Lanes]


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
def _move(task: Task, state: State, j: int, ahead: Lanes, new: Lanes) -> tuple[Lanes, Lanes]:
    """Put x[j] at `new`. Returns the step and the velocity, in the units of the residual."""
    scale, velocity = task.norms[j] * reciprocal(task.unit), new - state.x[j]
    state.x[j], state.velocity[j] = new, velocity
    return (new - ahead) * scale, velocity * scale


@helper
def _visit_column(task: Task, j: int, level: Lanes, momentum: Lanes, state: State) -> Outcome:
    (weights, ridge, lower, upper), norm = task.terms, task.norms[j]
    ahead, bend = (
        state.x[j] + momentum * state.velocity[j],
        norm**2 * reciprocal(1 + OVERSHOOT * momentum),
    )
    pull = state.anchor[j] + bend * ahead
    pull += norm * task.unit * correlation(task.scaled, j, state.change)
    kink, bend = level * weights[j], bend + level * ridge[j]
    new = clip((pull - clip(pull, -kink, kink)) * reciprocal(bend), lower[j], upper[j])
    step, velocity = _move(task, state, j, ahead, new)
    if anywhere(step != 0):
        subtract(task.scaled, j, single(step), state.change)
    slack = level * task.slopes[j] + task.noise * norm
    return abs(new - ahead) * (bend * reciprocal(slack)), step * step, step * velocity


@helper
def _visit_group(
    task: Task, blocks: Blocks, block: int, level: Lanes, momentum: Lanes, state: State
) -> Outcome:
    (starts, basis_starts, bases, curvatures), (weights, _, lower, upper) = blocks, task.terms
    a, b = starts[block], starts[block + 1]
    size, room, boost = b - a, state.scratch, 1 + OVERSHOOT * momentum
    ahead, gradient, news = room[:size], room[size : 2 * size], room[2 * size : 3 * size]
    steps, square, agreement = state.steps[:size], 0.0, 0.0
    correlations(task.scaled, a, state.change, steps)
    presence, strength = 0.0, 0.0
    for i in range(size):
        x, velocity = state.x[a + i], state.velocity[a + i]
        slope = state.anchor[a + i] + task.norms[a + i] * task.unit * steps[i]
        ahead[i], gradient[i] = x + momentum * velocity, boost * slope
        presence += abs(x) + abs(velocity)
        strength += slope * slope * reciprocal(weights[a + i] ** 2)
    if not (anywhere(presence > 0) or anywhere(strength > level * level)):
        return presence, presence, presence  # it stays at rest
    own, basis = (weights[a:b], lower[a:b], upper[a:b]), bases[basis_starts[block] :]
    change = minimise_group(
        ahead, gradient, own, basis, curvatures[a:b], boost * level, news, room[3 * size :]
    )
    for i in range(size):
        step, velocity = _move(task, state, a + i, ahead[i], news[i])
        steps[i], square, agreement = step, square + step * step, agreement + step * velocity
    if anywhere(square > 0):
        subtract_all(task.scaled, a, steps, state.change)
    slack = level * (task.slopes[a] / weights[a]) + task.noise * np.sqrt(size * curvatures[b - 1])
    return np.sqrt(change) / (GROUP_SLACK * slack), square, agreement


@helper
def _sweep(
    task: Task, blocks: Blocks | None, level: Lanes, momentum: Lanes, state: State, visits: Array
) -> Outcome:
    error = square = agreement = 0 * level
    for block in visits:
        j, is_group = block, False
        if blocks is not None:
            j, is_group = blocks[0][block], blocks[0][block + 1] > blocks[0][block] + 1
        if blocks is not None and is_group:
            own = _visit_group(task, blocks, block, level, momentum, state)
        else:
            own = _visit_column(task, j, level, momentum, state)
        error, square, agreement = at_least(own[0], error), square + own[1], agreement + own[2]
    return error, square, agreement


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
