"""Anderson extrapolation: the mixture of recent iterates whose moves cancel best."""

import numpy as np

from problems.inputs import Array
from workbench.backends.compiled import helper
from workbench.backends.native.vectors import add_multiple, copy, dot

MEMORY = 6
# The last few states, the moves that led to them, the moves' inner products, and room to solve.
History = tuple[Array, Array, Array, Array]


def new_history(k: int, length: int) -> History:
    square = np.empty((MEMORY, MEMORY + 1))
    return np.empty((MEMORY, length)), np.empty((MEMORY, k)), square, square.copy()


@helper
def extrapolate(state: Array, history: History, remembered: int) -> None:
    """Remember `state`, whose move is already in the history, and replace it by the mixture."""
    states, moves, products, system = history
    newest, count = remembered % MEMORY, min(remembered + 1, MEMORY)
    copy(states[newest], state)
    for i in range(count):
        products[i, newest] = products[newest, i] = dot(moves[i], moves[newest])
    for i in range(count):
        copy(system[i, :count], products[i])
        system[i, i] = system[i, i] * (1 + 1e-10) + 1e-300
        system[i, count] = 1.0
    for i in range(count):  # Gauss-Jordan: the matrix is positive definite
        for j in range(count):
            if j != i:
                add_multiple(system[j, : count + 1], -system[j, i] / system[i, i], system[i])
    total = 0.0
    for i in range(count):
        total += system[i, count] / system[i, i]
    for i in range(count):
        if i != newest:  # by differences, so that an entry that has not moved stays exact
            share, other, base = system[i, count] / system[i, i] / total, states[i], states[newest]
            for j in range(len(state)):
                state[j] += share * (other[j] - base[j])
