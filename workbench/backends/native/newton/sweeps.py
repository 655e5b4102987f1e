"""Coordinate descent on Newton's model, with the momentum of `descent.sweeps`."""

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
    reciprocal,
    single,
)
from workbench.backends.native.descent.group_steps import proximal_step
from workbench.backends.native.descent.order import FEWEST_RUNS, Order, list_visits
from workbench.backends.native.descent.visits import OVERSHOOT
from workbench.backends.native.newton.rows import (
    ModelRows,
    ModelState,
    add,
    copy_hessians,
    find_diagonal,
    product,
)

NEARLY = 0.95  # of its threshold: a zero with a weaker correlation waits for the next Newton step
SLOW_SWEEPS = 32  # after which sparse columns no longer move in runs
SETTLED = 0.3  # of the error that is allowed: what a sweep may still mend when it is the last
MEASURE_EVERY = 4  # sweeps: a group's curvature along its step, which costs a second reading


Terms = tuple[Array, Array, Array, Array]  # weights, ridge, lower, upper
Groups = tuple[Array, Array, Array]  # where each starts, their overlaps, and the l1 shares


@helper
def _begin(
    rows: ModelRows, weights: Array, starts: Array, state: ModelState, blocks: Array, moving: Array
) -> int:
    """Come to rest at x. Lists the blocks that are worth visiting, and counts them."""
    lam, count, m, is_copied = state.lam[0], 0, 0, True
    for i in range(len(state.change)):
        state.change[i] = state.earlier[i] = 0.0
    for block in range(len(starts) - 1):
        size, square = 0 * lam, 0 * lam
        for j in range(starts[block], starts[block + 1]):
            size += abs(state.x[j])
            square += state.correlations[j] * state.correlations[j] * reciprocal(weights[j] ** 2)
        if anywhere(size > 0) or anywhere(square > NEARLY**2 * lam * lam):
            blocks[count], count = block, count + 1
            for j in range(starts[block], starts[block + 1]):
                moving[m], m, state.velocity[j] = j, m + 1, 0.0
                is_copied &= rows.places[j] >= 0
                state.diagonal[j] = find_diagonal(rows, j, state)
    if not is_copied:
        copy_hessians(rows, moving[:m])
    return count


@helper
def _visit_one(rows: ModelRows, terms: Terms, j: int, momentum: Lanes, state: ModelState) -> Lanes:
    """Move to the minimum. Returns the violation that this mends, in units of what is allowed."""
    (weights, ridge, lower, upper), lam = terms, state.lam[0]
    ahead = state.x[j] + momentum * state.velocity[j]
    curvature = state.diagonal[j] * reciprocal(1 + OVERSHOOT * momentum)
    goal = state.correlations[j] + curvature * ahead - product(rows, j, state)
    curvature, threshold = curvature + lam * ridge[j], lam * weights[j]
    new = (goal - clip(goal, -threshold, threshold)) * reciprocal(curvature)
    new = clip(new, lower[j], upper[j])
    state.x[j], state.velocity[j], state.steps[j] = new, new - state.x[j], new - ahead
    if anywhere(state.steps[j] != 0):
        add(rows, j, state.steps[j], state)
    return abs(state.steps[j]) * curvature / state.allowed[j]


@helper
def _visit_group(
    rows: ModelRows,
    terms: Terms,
    ends: tuple[int, int],
    momentum: Lanes,
    state: ModelState,
    groups: Groups,
    measures: bool,
) -> Lanes:
    """A proximal gradient step. `overlaps` grows to the group's curvature over its diagonal's."""
    (a, b), (weights, _, lower, upper), lam, (_, overlaps, shares) = (
        ends,
        terms,
        state.lam[0],
        groups,
    )
    size, scratch = b - a, state.scratch
    ahead, slopes, new = scratch[:size], scratch[size : 2 * size], scratch[2 * size : 3 * size]
    curvature, error, expected, seen = 0 * lam, 0 * lam, 0 * lam, 0 * lam
    for j in range(a, b):
        curvature = at_least(curvature, state.diagonal[j] * (overlaps[a] / weights[j] ** 2))
        state.steps[j] = product(rows, j, state)
        ahead[j - a] = state.x[j] + momentum * state.velocity[j]
        slopes[j - a] = state.correlations[j] - state.steps[j]
    own_terms = weights[a:b], lower[a:b], upper[a:b], shares[a]
    proximal_step(ahead, slopes, own_terms, curvature, lam, new)
    for j in range(a, b):
        step, own = new[j - a] - ahead[j - a], curvature * weights[j] ** 2
        seen -= step * state.steps[j]
        state.x[j], state.velocity[j], state.steps[j] = new[j - a], new[j - a] - state.x[j], step
        if anywhere(step != 0):
            add(rows, j, step, state)
        error, expected = error + abs(step) * own / state.allowed[j], expected + own * step * step
    if measures and anywhere(error > b - a):  # smaller steps would measure rounding
        for j in range(a, b):
            seen += state.steps[j] * product(rows, j, state)
        ratio = largest(choose(error > b - a, seen / expected, 1.0))
        overlaps[a] = min(overlaps[a] * max(ratio, 1.0), b - a)
    return error / np.sqrt(b - a)


@helper
def _descend(
    rows: ModelRows,
    terms: Terms,
    groups: Groups,
    state: ModelState,
    order: Order,
    moving: Array,
    forcing: float,
    most: int,
) -> int:
    blocks = groups[0]
    momentum = rate = length = enough = 0 * state.lam[0]
    for sweep in range(most):
        error, square, agreement = 0 * rate, 0 * rate, 0 * rate
        order.is_slow[0] = sweep > SLOW_SWEEPS
        for place in order.visits[: list_visits(order, sweep, True)]:
            block = moving[place]
            a, b, measures = blocks[block], blocks[block + 1], sweep % MEASURE_EVERY == 0
            if b > a + 1:
                own = _visit_group(rows, terms, (a, b), momentum, state, groups, measures)
            else:
                own = _visit_one(rows, terms, a, momentum, state)
            error = at_least(own, error)
            for j in range(a, b):
                square += state.diagonal[j] * state.steps[j] * state.steps[j]
                agreement += state.diagonal[j] * state.steps[j] * state.velocity[j]
        if sweep:
            rate = (rate + clip(np.sqrt(square) / length, 0.0, 1.0)) / 2
        else:
            enough = at_least(forcing * error, SETTLED)
        if not anywhere(error > enough):
            return sweep + 1
        length, momentum = np.sqrt(square), choose(agreement > 0, rate / (2 - rate), 0.0)
        for i in range(len(state.change)):
            push = single(momentum) * (state.change[i] - state.earlier[i])
            state.earlier[i] = state.change[i]
            state.change[i] += push
    return most


@helper
def _spread(given: Array, first: int, plain: Array) -> None:
    """Rows of `given` from `first` on, as the lanes of `plain`. Spare lanes repeat the last."""
    for lane in range(plain.shape[1]):
        source = given[min(first + lane, len(given) - 1)]
        for i in range(len(source)):
            plain[i, lane] = source[i]


@InPlaceKernel
def minimise_models(
    rows: ModelRows,
    terms: Terms,
    groups: Groups,
    given: tuple[Array, Array, Array, Array, Array],
    memory: tuple[Array, Array],
    plain: tuple[Array, Array],
    scratch: tuple[Array, Array],
    forcing: float,
    most: int,
) -> int:
    """Cut each model's error by the factor `forcing`, and return the most sweeps that one took.

    `given` has a row for each lambda of x, correlations, allowed, lam followed by the shares, and
    curvature followed by factor. `plain` is `memory` with a column for each lane, even if only one.
    """
    x, (count, k), n = given[0], given[0].shape, given[4].shape[1]
    doubles, singles = by_lane(memory[0]), by_lane(memory[1])
    split, size = n // 2 if rows.height else n, (len(singles) - n) // 2
    lists, flags = scratch
    state = ModelState(
        doubles[6 * k : 6 * k + 1],
        doubles[6 * k + 1 : 6 * k + given[3].shape[1]],
        doubles[:k],
        doubles[k : 2 * k],
        doubles[2 * k : 3 * k],
        doubles[3 * k : 4 * k],
        doubles[4 * k : 5 * k],
        doubles[5 * k : 6 * k],
        doubles[6 * k + 3 :],
        singles[:split],
        singles[split:n],
        singles[n : n + size],
        singles[n + size :],
    )
    longest, width = 0, plain[0].shape[1]
    for first in range(0, count, width):
        for place in range(4):
            _spread(given[place], first, plain[0][(place if place < 3 else 6) * k :])
        _spread(given[4], first, plain[1])
        blocks = lists[0, : _begin(rows, terms[0], groups[0], state, lists[0], lists[1])]
        m = len(blocks)
        run = max(m // FEWEST_RUNS, 1) if len(rows.indices) else 1
        for i in range(m):
            lists[2, i], lists[3, i] = i, i * run
        order = Order(lists[2, :m], lists[3, : -(-m // run)], run, flags, flags, lists[4, :m])
        longest = max(longest, _descend(rows, terms, groups, state, order, blocks, forcing, most))
        for lane in range(min(width, count - first)):
            for j in range(k):
                x[first + lane, j] = plain[0][j, lane]
    return longest
