"""Coordinate descent with Anderson extrapolation, where a Cholesky factor does not serve:
on sparse columns, and for groups.

`state` is x followed by a linear image of x (the residual or the gradient), so that one
extrapolation moves both. The last step is always a plain sweep, which leaves exact zeros.
"""

import numpy as np

from problems.inputs import Array
from workbench.backends.compiled import Kernel, helper
from workbench.backends.native.vectors import copy, dot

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
def _group_change(state: Array, base: Array, starts: Array, weights: Array, level: float) -> float:
    k, change = len(weights), 0.0
    for group in range(len(starts) - 1):
        new, old, difference = 0.0, 0.0, 0.0
        for j in range(starts[group], starts[group + 1]):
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
    weights: Array,
    level: float,
    slacks: Array,
    most_sweeps: int,
) -> bool:
    """The same with each group minimised exactly. `state` is x and the gradient A'r.

    `blocks` holds where the groups start, and for each a basis (as rows, flattened, with where
    they start) in which its penalty is the plain l2 norm and its Gram matrix is `curvatures`.
    """
    starts, basis_starts, bases, curvatures = blocks
    k = len(weights)
    x, gradient = state[:k], state[k:]
    pulls, news = np.empty(k), np.empty(k)
    history, remembered = _new_history(k, len(state)), 0
    for sweep in range(most_sweeps):
        moves, is_settled = history[1][remembered % MEMORY], True
        for group in range(len(starts) - 1):
            first, size = starts[group], starts[group + 1] - starts[group]
            pull, new, bend = pulls[:size], news[:size], curvatures[first : first + size]
            length = 0.0
            for i in range(size):
                own = dot(gram[first + i, first : first + size], x[first : first + size])
                new[i] = gradient[first + i] + own
                length += (weights[first + i] * x[first + i]) ** 2
            basis = bases[basis_starts[group] : basis_starts[group + 1]]
            for i in range(size):
                pull[i] = dot(basis[i * size : (i + 1) * size], new) if bend[i] > 0 else 0.0
            kink = level if weights[first] > 0 else 0.0
            for i in range(size):
                new[i] = 0.0
            if dot(pull, pull) > kink**2:
                damping = kink / _group_length(pull, bend, kink, length**0.5) if kink else 0.0
                for i in range(size):
                    share = pull[i] / (bend[i] + damping) if bend[i] > 0 else 0.0
                    for j in range(size):
                        new[j] += share * basis[i * size + j]
            for i in range(size):
                j = first + i
                step, row = new[i] - x[j], gram[j, :k]
                moves[j] = step * np.sqrt(row[j])
                if step != 0:
                    is_settled &= abs(step) * row[j] <= slacks[j]
                    x[j] = new[i]
                    for other in range(k):
                        gradient[other] -= step * row[other]
        if is_settled or sweep == most_sweeps - 1:
            return is_settled
        _extrapolate(state, history, remembered)
        base = history[0][remembered % MEMORY]
        remembered += 1
        if not _group_change(state, base, starts, weights, level) <= 0:
            copy(state, base)
    return False
