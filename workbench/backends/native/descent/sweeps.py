"""Coordinate descent with momentum, a block at a time, for one lambda or for lanes of them.

The gradient is its value at an anchor, in double precision, plus its change since, in single. That
halves the work, and a new anchor is dropped before rounding could show. The sweeps are those of
Friedman et al. (2007), and the momentum restarts as in O'Donoghue and Candès (2015).
"""

import numpy as np

from problems.data.inputs import Array
from workbench.backends.compiled import InPlaceKernel, helper
from workbench.backends.lanes import (
    Lanes,
    anywhere,
    at_least,
    by_lane,
    choose,
    clip,
    largest,
    single,
)
from workbench.backends.native.descent.order import Order, list_visits
from workbench.backends.native.descent.products import (
    as_index,
    correlations,
    subtract,
    subtract_all,
)
from workbench.backends.native.descent.state import Blocks, State, Task
from workbench.backends.native.descent.visits import Outcome, visit_column, visit_group

FULL_EVERY = 8  # sweeps; the others pass over the zeros. Tuned on the benchmark
TRUST = 1e-4  # how far the error may fall on one anchor: four of single precision's seven digits
ANCHOR_EVERY = FULL_EVERY**2  # sweeps at most, as rounding adds up
LONG_STREAK = 200  # sweeps without overshooting. At 64, crossed factors took a quarter longer


@helper
def _drop_anchor(task: Task, momentum: Lanes, state: State) -> None:
    """Work out afresh the correlations at x, and the change that momentum is about to make."""
    for i in range(len(state.residual)):
        state.residual[i] = task.response[i]
        state.change[i] = state.earlier[i] = 0.0
    for first in range(0, len(state.x), 4):
        four, size = state.x[first : first + 4], 0.0
        for j in range(len(four)):
            size += abs(four[j])
        if anywhere(size > 0):
            subtract_all(task.columns, first, four, state.residual)
    correlations(task.readers, 0, state.residual, state.anchor)
    for j in range(len(state.x)):
        push = momentum * state.velocity[j] * (task.norms[j] / task.unit)
        if anywhere(push != 0):
            subtract(task.scaled, j, single(push), state.change)


@helper
def _sweep(
    task: Task, blocks: Blocks | None, momentum: Lanes, state: State, visits: Array
) -> Outcome:
    lam = state.lam[0]
    error = square = agreement = 0 * lam
    for block in visits:
        j, is_group = as_index(block), False
        if blocks is not None:
            j, is_group = as_index(blocks[0][block]), blocks[0][block + 1] > blocks[0][block] + 1
        if blocks is not None and is_group:
            own = visit_group(task, blocks, block, lam, momentum, state)
        else:
            own = visit_column(task, j, lam, momentum, state)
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


@helper
def _carry_on(state: State, momentum: Lanes) -> None:
    """Give the residual its momentum. Each coefficient gets its own when it is visited."""
    for i in range(len(state.change)):
        push = momentum * (state.change[i] - state.earlier[i])
        state.earlier[i] = state.change[i]
        state.change[i] += push


@helper
def _least_momentum(streak: Lanes) -> Lanes:
    """A rate near one is lost in the shuffle's noise, so a long streak gets Nesterov's schedule."""
    return choose(streak > LONG_STREAK, streak / (streak + 3), 0.0)


@InPlaceKernel
def descend(task: Task, blocks: Blocks | None, arrays: State, order: Order, sweeps: int) -> bool:
    """Sweep until every column is settled, and say whether that was reached."""
    state = State(
        by_lane(arrays.lam),
        by_lane(arrays.streak),
        by_lane(arrays.x),
        by_lane(arrays.velocity),
        by_lane(arrays.anchor),
        by_lane(arrays.residual),
        by_lane(arrays.scratch),
        by_lane(arrays.change),
        by_lane(arrays.earlier),
        by_lane(arrays.steps),
    )
    rate = length = 0 * state.lam[0]
    momentum = _least_momentum(state.streak[0])
    error, worst, age = 0.0, 0.0, ANCHOR_EVERY  # the last two are since the anchor
    moving, has_grown = 0, True
    for sweep in range(sweeps):
        if age == ANCHOR_EVERY or max(error, 1.0) < TRUST * worst:
            order.is_slow[0] |= error > TRUST**0.5 * worst  # not even half of those digits
            _drop_anchor(task, momentum, state)
            age, worst = 0, 0.0
        is_full = has_grown or error <= 1 or age % FULL_EVERY == 0
        visits = order.visits[: list_visits(order, sweep, is_full)]
        errors, square, agreement = _sweep(task, blocks, momentum, state, visits)
        error, age = largest(errors), age + 1
        worst = max(worst, error)
        if is_full:
            if error <= 1 and TRUST * worst <= 1:
                return True
            before, moving = moving, _mark_moving(blocks, state, order.is_moving)
            has_grown = moving > 1.01 * before  # then the next sweep is a full one too
        if sweep:
            rate = (rate + clip(np.sqrt(square) / length, 0.0, 1.0)) / 2
        # Under Nesterov's best momentum the moves shrink at the rate that gives it back here.
        # A move against the velocity means that momentum has overshot.
        length, momentum = np.sqrt(square), choose(agreement > 0, rate / (2 - rate), 0.0)
        state.streak[0] = choose(agreement > 0, state.streak[0] + 1, 0.0)
        momentum = at_least(momentum, _least_momentum(state.streak[0]))
        _carry_on(state, single(momentum))
    return False
