"""Coordinate descent on the columns themselves, a block at a time, with extrapolation.

`state` is x, the residual before centring, and the residual's mean: all linear in x, so one
extrapolation moves them together. The last step is always a plain sweep, which leaves exact zeros.
"""

import numpy as np

from problems.inputs import Array
from workbench.backends.compiled import Kernel, helper
from workbench.backends.native.descent.anderson import MEMORY, History, extrapolate
from workbench.backends.native.descent.group_steps import minimise_group
from workbench.backends.native.vectors import add_multiple, copy, dot

FULL_EVERY = 8  # sweeps; the others pass over the zeros

# Where each column's entries start, their rows (none if dense), their values, and its mean.
Columns = tuple[Array, Array, Array, Array]
# Where each block starts, where its basis starts, the bases, and their curvatures.
Blocks = tuple[Array, Array, Array, Array]
Terms = tuple[Array, Array, Array, Array]  # weights, ridge, lower, upper


@helper
def _correlation(columns: Columns, j: int, residual: Array, mean: float) -> float:
    starts, rows, values, offsets = columns
    if not len(rows):
        return dot(values[starts[j] : starts[j + 1]], residual)
    total = -offsets[j] * mean
    for entry in range(starts[j], starts[j + 1]):
        total += values[entry] * residual[rows[entry]]
    return total


@helper
def _subtract(columns: Columns, j: int, step: float, residual: Array, mean: float) -> float:
    """Take `step` times column j off the residual, and return its new mean."""
    starts, rows, values, offsets = columns
    if not len(rows):
        add_multiple(residual, -step, values[starts[j] : starts[j + 1]])
        return mean
    for entry in range(starts[j], starts[j + 1]):
        residual[rows[entry]] -= step * values[entry]
    return mean - step * offsets[j]


@helper
def _sweep(
    columns: Columns,
    blocks: Blocks,
    penalty: Terms,
    level: float,
    state: Array,
    visits: Array,
    sizes: tuple[Array, Array],
    moves: Array,
    scratch: Array,
) -> bool:
    """One pass over these blocks. True if no correlation was off by more than its slack."""
    (starts, basis_starts, bases, curvatures), (weights, ridge, lower, upper) = blocks, penalty
    (norms, slacks), k, is_settled = sizes, len(weights), True
    x, residual, mean, news = state[:k], state[k:-1], state[-1], scratch[0]
    for j in range(k):
        moves[j] = 0.0
    for block in visits:
        a, b = starts[block], starts[block + 1]
        if b - a == 1:
            pull = _correlation(columns, a, residual, mean) + norms[a] ** 2 * x[a]
            kink = level * weights[a]
            new = (pull - min(max(pull, -kink), kink)) / (norms[a] ** 2 + level * ridge[a])
            news[a] = min(max(new, lower[a]), upper[a])
        else:
            for j in range(a, b):
                scratch[1, j] = _correlation(columns, j, residual, mean)
            own, basis = (weights[a:b], lower[a:b], upper[a:b]), bases[basis_starts[block] :]
            gradient, pulls = scratch[1, a:b], scratch[2, a:b]
            minimise_group(x[a:b], gradient, own, basis, curvatures[a:b], level, news[a:b], pulls)
        for j in range(a, b):
            step = news[j] - x[j]
            if step != 0:
                is_settled &= abs(step) * (norms[j] ** 2 + level * ridge[j]) <= slacks[j]
                x[j], moves[j] = news[j], step * norms[j]
                mean = _subtract(columns, j, step, residual, mean)
    state[-1] = mean
    return is_settled


@helper
def _is_no_worse(state: Array, base: Array, starts: Array, penalty: Terms, level: float) -> bool:
    """Whether the objective at `state` is no higher, summed by differences to keep its digits."""
    weights, ridge, lower, upper = penalty
    k, change, outside = len(weights), 0.0, 0
    for j in range(k):
        outside += (state[j] < lower[j]) | (state[j] > upper[j])
        change += ridge[j] * (state[j] - base[j]) * (state[j] + base[j]) / 2
    if len(starts) > k:  # no groups
        for j in range(k):
            change += weights[j] * (abs(state[j]) - abs(base[j]))
    for block in range(0 if len(starts) > k else len(starts) - 1):
        new, old, difference = 0.0, 0.0, 0.0
        for j in range(starts[block], starts[block + 1]):
            new, old = new + (weights[j] * state[j]) ** 2, old + (weights[j] * base[j]) ** 2
            difference += weights[j] ** 2 * (state[j] - base[j]) * (state[j] + base[j])
        if difference != 0:
            change += difference / (np.sqrt(new) + np.sqrt(old))
    after, before, loss = state[k:-1], base[k:-1], (base[-1] - state[-1]) * (state[-1] + base[-1])
    for i in range(len(after)):
        loss += (after[i] - before[i]) * (after[i] + before[i])
    return not outside and level * change + loss / 2 <= 1e-15 * dot(after, after)


@Kernel
def descend(
    columns: Columns,
    blocks: Blocks,
    penalty: Terms,
    level: float,
    state: Array,
    sizes: tuple[Array, Array],
    most_sweeps: int,
    history: History,
    scratch: Array,
) -> bool:
    """Sweep until every column is settled, and say whether that was reached.

    `sizes` holds each column's norm, and the slack within which its correlation counts as right.
    """
    starts, everything = blocks[0], np.arange(len(blocks[0]) - 1)
    in_model, count, is_settled, remembered = np.empty(len(everything), np.int64), 0, False, 0
    for sweep in range(most_sweeps):
        is_full, slot = is_settled or sweep % FULL_EVERY == 0, remembered % MEMORY
        visits, moves = everything if is_full else in_model[:count], history[1][slot]
        is_settled = _sweep(columns, blocks, penalty, level, state, visits, sizes, moves, scratch)
        if is_full:
            count = 0
            for block in everything:
                in_model[count], is_used = block, False
                for j in range(starts[block], starts[block + 1]):
                    is_used |= state[j] != 0
                count += is_used
        if is_settled and is_full:
            return True
        if not is_settled and sweep < most_sweeps - 1:
            extrapolate(state, history, remembered)
            remembered += 1
            if not _is_no_worse(state, history[0][slot], starts, penalty, level):
                copy(state, history[0][slot])
    return False


@Kernel
def block_grams(columns: Columns, members: Array, residual: Array, out: Array) -> None:
    """The Gram matrix of each row of `members`. `residual` is scratch space, all zero."""
    for block in range(len(members)):
        for i, j in enumerate(members[block]):
            mean = _subtract(columns, j, -1.0, residual, 0.0)
            for other in range(i + 1):
                product = _correlation(columns, members[block, other], residual, mean)
                out[block, i, other] = out[block, other, i] = product
            _subtract(columns, j, 1.0, residual, mean)
