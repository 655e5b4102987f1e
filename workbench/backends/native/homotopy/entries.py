"""Which resting column is the next to move, as lambda falls along one segment.

A wide problem does not look at every column. The dual point is the residual over lambda, and a
column's correlation with it changes by at most the column's norm times the distance that it moves.
So each column is `due` for another look only once the dual point has travelled far enough.
"""

from typing import TypeAlias

import numpy as np

from problems.data.inputs import Array
from workbench.backends.compiled import helper

SAME_KNOT = 1e-12  # of lambda, the rounding of a few thousand steps: closer events are one
ALMOST = 1 - SAME_KNOT**0.5  # of its weight: a column is due well clear of that rounding
TRAVELLED, STRIDE = range(2)  # the places in `journey`: the distance so far, and that of a step

Entry: TypeAlias = tuple[float, int, float]  # the fall in lambda, the column and its sign
Resting: TypeAlias = tuple[Array, Array, tuple[Array, Array, Array]]  # x, is_waiting, the penalty
Watch: TypeAlias = tuple[Array, Array, Array, Array, Array, Array]


def new_watch(norms: Array) -> Watch:
    """`watched`, `correlations`, `rates`, `due`, `norms` and `journey`, with every column due."""
    d = len(norms)
    return np.arange(d), np.empty(d), np.empty(d), np.zeros(d), norms, np.zeros(2)


@helper
def next_entry(
    watched: Array, correlations: Array, rates: Array, resting: Resting, lam: float
) -> Entry:
    """The first `watched` column to move. The correlations lose `rates` per unit of fall."""
    x, is_waiting, (weights, lower, upper) = resting
    soonest, column, sign = np.inf, -1, 0.0
    for j in watched:
        rise = weights[j] if x[j] >= 0 else -weights[j]
        fall = weights[j] if x[j] > 0 else -weights[j]
        least_rate = 10 * SAME_KNOT * (weights[j] + abs(rates[j]))
        for way, slope in ((1.0, rise), (-1.0, fall)):
            rate, distance = way * (slope - rates[j]), way * (lam * slope - correlations[j])
            if distance < soonest * rate and rate > least_rate and is_waiting[j]:
                # The first of tied columns goes first, which rules out cycling.
                is_sooner = max(distance / rate, 0.0) < soonest - SAME_KNOT * lam
                if is_sooner and (x[j] < upper[j] if way > 0 else x[j] > lower[j]):
                    soonest, column = max(distance / rate, 0.0), j
                    sign = np.sign(x[j]) if x[j] != 0 else way
    return soonest, column, sign


@helper
def next_entry_of_those_due(
    columns: Array,
    residual: Array,
    direction: Array,
    resting: Resting,
    lam: float,
    longest: float,
    watch: Watch,
) -> Entry:
    """`next_entry` of all columns, if it comes within a fall of `longest`.

    The residual loses `direction` per unit of fall.
    """
    watched, correlations, rates, due, _, journey = watch
    is_waiting, squares = resting[1], 0.0
    for i in range(len(residual)):
        squares += (residual[i] / lam - direction[i]) ** 2
    entry, count, length = (np.inf, -1, 0.0), 0, longest
    covered, needed = -np.inf, journey[TRAVELLED] + journey[STRIDE]
    while needed > covered:  # a second round, where the step turns out longer than was guessed
        count = 0
        for j in range(len(due)):
            watched[count] = j
            count += due[j] <= needed
        for j in watched[:count]:
            if due[j] > covered and is_waiting[j]:
                correlations[j], rates[j] = _two_dots(columns[j], residual, direction)
        entry = next_entry(watched[:count], correlations, rates, resting, lam)
        length = min(entry[0], longest)
        distance = np.sqrt(squares) * length / (lam - length) if length < lam else np.inf
        covered, needed = needed, journey[TRAVELLED] + distance
    journey[STRIDE] += (needed - journey[TRAVELLED] - journey[STRIDE]) / 4
    journey[TRAVELLED] = needed
    _postpone(count, resting, lam, length, watch)
    return entry


@helper
def _two_dots(column: Array, first: Array, second: Array) -> tuple[float, float]:
    with_first = with_second = 0.0
    for i in range(len(column)):
        with_first += column[i] * first[i]
        with_second += column[i] * second[i]
    return with_first, with_second


@helper
def _postpone(count: int, resting: Resting, lam: float, length: float, watch: Watch) -> None:
    """Set when the watched columns are next due, from where the step ends."""
    watched, correlations, rates, due, norms, journey = watch
    x, is_waiting, (weights, lower, upper) = resting
    for j in watched[:count]:
        if is_waiting[j] and x[j] == 0:
            correlation = (correlations[j] - length * rates[j]) / (lam - length)
            correlation = max(
                correlation if upper[j] > 0 else -np.inf, -correlation if lower[j] < 0 else -np.inf
            )
            due[j] = journey[TRAVELLED] + (ALMOST * weights[j] - correlation) / norms[j]
