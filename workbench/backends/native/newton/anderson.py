"""Anderson's acceleration (1965; Walker and Ni 2011), for steps whose Hessian is not exact."""

import numpy as np

from problems.data.inputs import Array
from workbench.backends.compiled import InPlaceKernel, helper
from workbench.backends.native.penalty import BoundedPenalty
from workbench.backends.native.vectors import add_multiple, copy, dot

MEMORY = 3  # steps: more saved none on the benchmark
DEPENDENT = 1e-6  # of its square: a change with less that is new is left out, as steps soon align
LEFT_OUT = 0.1  # of the square: less than the half that one of two like columns would be


class Anderson:
    """It mixes the latest goals so that the same mixture of their steps is shortest."""

    def __init__(self, penalty: BoundedPenalty, norms: Array) -> None:
        self._terms = np.array([norms, penalty.has_own_kink, penalty.lower, penalty.upper])
        self._history, self._seen = np.empty(0), 0

    def forget(self) -> None:
        self._seen = 0

    def mixed(self, x: Array, goal: Array, is_wanted: Array, is_tiny: bool) -> Array:
        """`goal`, with each row that is wanted mixed, and still on its face."""
        if not len(self._history):
            self._history = np.empty((len(x) + 1, MEMORY + 1, 2 * x.shape[1]))
        _mix(is_tiny, x, goal, is_wanted, self._terms, self._history, self._seen)
        self._seen += 1
        return goal


@helper
def _take_out(row: Array, change: Array, k: int) -> None:
    """Subtract the multiple of `change` that leaves the shortest step."""
    add_multiple(row, -dot(row[:k], change[:k]) / (dot(change[:k], change[:k]) + 1e-300), change)


@helper
def _take_on_face(goal: Array, mixed: Array, terms: Array) -> None:
    """Move to the mixture where it is on the goal's face, unless that leaves much of it out."""
    whole = left_out = 0.0
    for j in range(len(goal)):
        old, new, lower, upper = goal[j], mixed[j], terms[2, j], terms[3, j]
        square, keeps_sign = (
            ((new - old) * terms[0, j]) ** 2,
            (new if terms[1, j] else old) * old > 0,
        )
        whole += square
        if not (keeps_sign and lower < old < upper and lower < new < upper):
            mixed[j], left_out = old, left_out + square
    if left_out <= LEFT_OUT * whole:
        copy(goal, mixed)


@InPlaceKernel
def _mix(x: Array, goal: Array, is_wanted: Array, terms: Array, history: Array, seen: int) -> None:
    """A row of `history` is a step followed by its goal. The changes are made orthogonal."""
    k, changes, norms = x.shape[1], history[-1], terms[0]
    for point in range(len(x)):
        own, latest, mixed = goal[point], history[point, seen % (MEMORY + 1)], changes[-1]
        for j in range(k):
            latest[j], latest[k + j] = (own[j] - x[point, j]) * norms[j], own[j]
        copy(mixed, latest)
        count = 0
        for age in range(min(seen, MEMORY) if is_wanted[point] else 0):
            change = changes[count]
            copy(change, history[point, (seen - age - 1) % (MEMORY + 1)])
            add_multiple(change, -1.0, latest)
            square = dot(change[:k], change[:k])
            for other in range(count):
                _take_out(change, changes[other], k)
            if dot(change[:k], change[:k]) > DEPENDENT * square:
                _take_out(mixed, change, k)
                count += 1
        _take_on_face(own, mixed[k:], terms)
