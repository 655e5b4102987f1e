"""Coordinate descent with Anderson extrapolation, where a Cholesky factor does not serve:
on sparse columns, and for groups.

`state` is x followed by a linear image of x (the residual or the gradient), so that one
extrapolation moves both. The last step is always a plain sweep, which leaves exact zeros.
"""

import numpy as np

from problems.inputs import Array
from workbench.backends.compiled import Kernel, helper
from workbench.backends.native.vectors import add_multiple, combine_rows, copy, dot

MEMORY = 8


@helper
def _new_history(k: int, length: int) -> tuple[Array, Array, Array]:
    """The last few states, the moves that led to them, and the moves' inner products."""
    return np.empty((MEMORY, length)), np.empty((MEMORY, k)), np.empty((MEMORY, MEMORY))


@helper
def _extrapolate(state: Array, history: tuple[Array, Array, Array], sweeps: int) -> None:
    """Replace `state` by the mixture of recent states whose moves cancel best."""
    states, moves, products = history
    newest, count = sweeps % MEMORY, min(sweeps + 1, MEMORY)
    copy(states[newest], state)
    for i in range(count):
        products[i, newest] = products[newest, i] = dot(moves[i], moves[newest])
    system = np.empty((count, count + 1))
    for i in range(count):
        copy(system[i, :count], products[i])
        system[i, i] *= 1 + 1e-10
        system[i, count] = 1.0
    for i in range(count):  # Gauss-Jordan: the matrix is positive definite
        for j in range(count):
            ratio = system[j, i] / system[i, i] if j != i else 0.0
            for column in range(i, count + 1):
                system[j, column] -= ratio * system[i, column]
    total = 0.0
    for i in range(count):
        total += system[i, count] / system[i, i]
    for i in range(count):
        if i != newest:
            share, other, base = system[i, count] / system[i, i] / total, states[i], states[newest]
            for j in range(len(state)):
                state[j] += share * (other[j] - base[j])


@helper
def _sparse_change(
    state: Array, base: Array, penalty: tuple[Array, Array, Array, Array], level: float
) -> float:
    """The objective at `state` less that at `base`, summed by differences to keep its digits."""
    weights, ridge, lower, upper = penalty
    k, change = len(weights), 0.0
    for j in range(k):
        if state[j] < lower[j] or state[j] > upper[j]:
            return np.inf
        change += level * weights[j] * (abs(state[j]) - abs(base[j]))
        change += level * ridge[j] * (state[j] - base[j]) * (state[j] + base[j]) / 2
    new, old = state[k:-1], base[k:-1]
    for i in range(len(new)):
        change += (new[i] - old[i]) * (new[i] + old[i]) / 2
    return change - (state[-1] - base[-1]) * (state[-1] + base[-1]) / 2


@Kernel
def descend_sparse(
    columns: tuple[Array, Array, Array],
    offsets: Array,
    norms: Array,
    state: Array,
    penalty: tuple[Array, Array, Array, Array],
    level: float,
    slacks: Array,
    most_sweeps: int,
) -> bool:
    """Sweep until no correlation is off by more than its slack, and say if that was reached.

    `state` is x, the residual before centring, and the residual's mean.
    """
    starts, rows, values = columns
    weights, ridge, lower, upper = penalty
    k = len(weights)
    x, residual = state[:k], state[k:-1]
    history, remembered = _new_history(k, len(state)), 0
    for sweep in range(most_sweeps):
        moves, mean, is_settled = history[1][remembered % MEMORY], state[-1], True
        for j in range(k):
            entries, places = values[starts[j] : starts[j + 1]], rows[starts[j] : starts[j + 1]]
            pull = norms[j] ** 2 * x[j] - offsets[j] * mean
            for i in range(len(entries)):
                pull += entries[i] * residual[places[i]]
            curvature, kink = norms[j] ** 2 + level * ridge[j], level * weights[j]
            new = (pull - min(max(pull, -kink), kink)) / curvature
            new = min(max(new, lower[j]), upper[j])
            step = new - x[j]
            moves[j] = step * norms[j]
            if step != 0:
                is_settled &= abs(step) * curvature <= slacks[j]
                x[j], mean = new, mean - step * offsets[j]
                for i in range(len(entries)):
                    residual[places[i]] -= step * entries[i]
        state[-1] = mean
        if is_settled or sweep == most_sweeps - 1:
            return is_settled
        _extrapolate(state, history, remembered)
        base = history[0][remembered % MEMORY]
        remembered += 1
        if not _sparse_change(state, base, penalty, level) <= _rounding(residual):
            copy(state, base)
    return False


@helper
def _rounding(residual: Array) -> float:
    return 1e-15 * dot(residual, residual)


@helper
def _group_length(pull: Array, curvatures: Array, level: float, guess: float) -> float:
    """The h > 0 with ||pull / (curvatures * h + level)|| = 1, by Newton's method on 1 / that."""
    h = guess
    for _ in range(60):
        square, slope = 0.0, 0.0
        for i in range(len(pull)):
            inverse = 1 / (curvatures[i] * h + level)
            square += (pull[i] * inverse) ** 2
            slope += (pull[i] * inverse) ** 2 * curvatures[i] * inverse
        step = square * (np.sqrt(square) - 1) / slope
        h = max(h + step, 0.0)
        if not abs(step) > 1e-8 * h:
            break
    return h


@helper
def _minimise_group(
    basis: Array,
    curvatures: Array,
    pull: Array,
    level: float,
    length: float,
    out: Array,
    work: Array,
) -> None:
    """The exact minimum over one group, found in the basis that diagonalises it."""
    size = len(pull)
    for i in range(size):
        work[i] = dot(basis[i * size : (i + 1) * size], pull) if curvatures[i] > 0 else 0.0
        out[i] = 0.0
    if dot(work, work) > level**2:
        damping = level / _group_length(work, curvatures, level, length) if level else 0.0
        for i in range(size):
            if curvatures[i] > 0:
                share = work[i] / (curvatures[i] + damping)
                add_multiple(out, share, basis[i * size : (i + 1) * size])


@helper
def _step_within_bounds(
    x: Array,
    gradient: Array,
    bounded: tuple[Array, Array, Array],
    bend: float,
    level: float,
    out: Array,
) -> None:
    """One proximal gradient step for a group whose exact minimum breaks a bound."""
    weights, lower, upper = bounded
    low, high = 0.0, 1.0  # bracket the factor by which the penalty shrinks the step's end
    for _ in range(55):
        shrink, length = (low + high) / 2, 0.0
        for i in range(len(x)):
            end = x[i] + gradient[i] / (bend * weights[i] ** 2)
            out[i] = min(max(shrink * end, lower[i]), upper[i])
            length += (weights[i] * out[i]) ** 2
        if np.sqrt(length) * bend * (1 - shrink) > level * shrink:
            low = shrink
        else:
            high = shrink
    if low == 0:
        for i in range(len(x)):
            out[i] = min(max(0.0, lower[i]), upper[i])


@helper
def _group_change(
    state: Array, base: Array, starts: Array, bounded: tuple[Array, Array, Array], level: float
) -> float:
    weights, lower, upper = bounded
    k, change = len(weights), 0.0
    for group in range(len(starts) - 1):
        new, old, difference = 0.0, 0.0, 0.0
        for j in range(starts[group], starts[group + 1]):
            if state[j] < lower[j] or state[j] > upper[j]:
                return np.inf
            new += (weights[j] * state[j]) ** 2
            old += (weights[j] * base[j]) ** 2
            difference += weights[j] ** 2 * (state[j] - base[j]) * (state[j] + base[j])
            change -= (state[j] - base[j]) * (state[k + j] + base[k + j]) / 2
        if difference != 0:
            change += level * difference / (np.sqrt(new) + np.sqrt(old))
    return change


@Kernel
def descend_groups(
    gram: Array,
    blocks: tuple[Array, Array, Array, Array],
    state: Array,
    bounded: tuple[Array, Array, Array],
    level: float,
    slacks: Array,
    most_sweeps: int,
) -> bool:
    """The same, a group at a time. `state` is x and the gradient A'r.

    `blocks` holds where the groups start, and for each a basis (as rows, flattened, with where
    they start) in which its penalty is the plain l2 norm and its Gram matrix is `curvatures`.
    """
    starts, basis_starts, bases, curvatures = blocks
    weights, lower, upper = bounded
    k = len(weights)
    x, gradient = state[:k], state[k:]
    pulls, news, work, members = np.empty(k), np.empty(k), np.empty(k), np.arange(k)
    history, remembered = _new_history(k, len(state)), 0
    for sweep in range(most_sweeps):
        moves, is_settled = history[1][remembered % MEMORY], True
        for group in range(len(starts) - 1):
            a, b = starts[group], starts[group + 1]
            pull, new, old, length = pulls[: b - a], news[: b - a], x[a:b], 0.0
            for i in range(b - a):
                length += (weights[a + i] * old[i]) ** 2
            for i in range(b - a):
                pull[i] = gradient[a + i] + (
                    dot(gram[a + i, a:b], old) if length or b == a + 1 else 0.0
                )
            basis, bends = bases[basis_starts[group] : basis_starts[group + 1]], curvatures[a:b]
            kink = level if weights[a] > 0 else 0.0
            _minimise_group(basis, bends, pull, kink, np.sqrt(length), new, work[: b - a])
            for i in range(b - a):
                if b == a + 1:
                    new[i] = min(max(new[i], lower[a]), upper[a])
                elif new[i] < lower[a + i] or new[i] > upper[a + i]:
                    own = weights[a:b], lower[a:b], upper[a:b]
                    _step_within_bounds(old, gradient[a:b], own, bends[-1], level, new)
                    break
            has_moved = False
            for i in range(b - a):
                work[i], old[i], diagonal = old[i] - new[i], new[i], gram[a + i, a + i]
                moves[a + i] = work[i] * np.sqrt(diagonal)
                is_settled &= abs(work[i]) * diagonal <= slacks[a + i]
                has_moved |= work[i] != 0
            if has_moved:
                combine_rows(gradient, gram, members[a:b], work)
        if is_settled or sweep == most_sweeps - 1:
            return is_settled
        _extrapolate(state, history, remembered)
        base = history[0][remembered % MEMORY]
        remembered += 1
        if not _group_change(state, base, starts, bounded, level) <= 0:
            copy(state, base)
    return False
