"""The residuals of the library's smooth losses, for lanes of points.

The checker has the losses' own formulas. These are the solver's, and tests hold the two together.
Each turns eta into the residual in place, on the rows from `start` to `stop`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from problems.data.inputs import Array
from problems.losses import Cox, Huber, Logistic, Loss, Multinomial, Poisson, Squares
from problems.losses.poisson import LARGEST_LOG_MEAN
from workbench.backends import lanes
from workbench.backends.compiled import InPlaceKernel, Kernel, helper
from workbench.backends.lanes import at_least, by_lane, choose, clip, exp
from workbench.backends.native.newton.trips import BLOCK, Trip, make_trip

LEAST_RISK = 1e-200  # of the highest: a risk set with less needs the loss's own, scaled sums


@helper
def _clipped(eta: Array, given: tuple[Array, float], start: int, stop: int) -> None:
    y, threshold = given
    for output in range(len(y)):
        own = eta[output * y.shape[1] :]
        for i in range(start, stop):
            own[i] = clip(y[output, i] - own[i], -threshold, threshold)


@helper
def _logistic(eta: Array, signs: Array, start: int, stop: int) -> None:
    for i in range(start, stop):
        eta[i] = signs[i] / (1 + exp(signs[i] * eta[i]))


@helper
def _poisson(eta: Array, y: Array, start: int, stop: int) -> None:
    for i in range(start, stop):
        eta[i] = y[i] - exp(clip(eta[i], -np.inf, LARGEST_LOG_MEAN))


@helper
def _multinomial(eta: Array, classes: Array, start: int, stop: int) -> None:
    n = len(classes)
    for i in range(start, stop):
        own = classes[i] * n + i
        top = eta[own]
        for place in range(i, len(eta), n):
            top = at_least(eta[place], top)
        others = 0 * top  # their sum has the digits that 1 - p would lose
        for place in range(i, len(eta), n):
            eta[place] = exp(eta[place] - top)
            others += eta[place] * (0.0 if place == own else 1.0)
        scale = -1 / (others + eta[own])
        for place in range(i, len(eta), n):
            eta[place] *= scale
        eta[own] = -scale * others


class Survival(NamedTuple):
    """As in `RiskSets` and `Cox`, with memory for two numbers at each tie."""

    rows: Array
    unplaced: Array
    weights: Array
    firsts: Array
    lasts: Array
    left: Array
    event_weights: Array
    memory: Array

    @classmethod
    def of(cls, loss: Cox) -> "Survival":
        sets = loss.sets
        (memory,) = lanes.zeros((2 * len(sets.lasts),), lanes.PAIR, float)
        by_tie = sets.firsts, sets.lasts, loss.left, loss.event_weights
        return cls(sets.rows, sets.unplaced, sets.weights, *by_tie, memory)


@helper
def _cox(eta: Array, sets: Survival, start: int, stop: int) -> None:
    """On all rows, in two running sums. There is an event, or the loss would have refused y."""
    rows, hazards, top = sets.rows, by_lane(sets.memory), eta[sets.rows[0]]
    for row in rows:
        top = at_least(eta[row], top)
    total, place, event = 0 * top, 0, 0
    for tie in range(len(sets.lasts)):
        tied = hazard = missed = 0 * top
        while place <= sets.lasts[tie]:
            risk = eta[rows[place]] = exp(eta[rows[place]] - top)
            total += sets.weights[place] * risk
            tied += (sets.weights[place] if place >= sets.firsts[tie] else 0.0) * risk
            place += 1
        for _ in range(sets.firsts[tie], place):
            share = sets.event_weights[event] / (total - sets.left[event] * tied)
            hazard, missed, event = hazard + share, missed + sets.left[event] * share, event + 1
        hazards[2 * tie], hazards[2 * tie + 1] = choose(total > LEAST_RISK, hazard, np.nan), missed
    seen, tie = 0 * top, len(sets.lasts)
    for place in range(len(rows) - 1, -1, -1):
        if tie and place == sets.lasts[tie - 1]:
            tie -= 1
            seen += hazards[2 * tie]
        is_event = 1.0 if place >= sets.firsts[tie] else 0.0
        eta[rows[place]] = is_event - eta[rows[place]] * (seen - is_event * hazards[2 * tie + 1])
    for row in sets.unplaced:
        eta[row] = 0.0


@InPlaceKernel
def clipped(trip: Trip, given: tuple[Array, float]) -> None:
    make_trip(trip, _clipped, given, BLOCK)


@InPlaceKernel
def logistic(trip: Trip, signs: Array) -> None:
    make_trip(trip, _logistic, signs, BLOCK)


@InPlaceKernel
def poisson(trip: Trip, y: Array) -> None:
    make_trip(trip, _poisson, y, BLOCK)


@InPlaceKernel
def multinomial(trip: Trip, classes: Array) -> None:
    make_trip(trip, _multinomial, classes, BLOCK)


@InPlaceKernel
def cox(trip: Trip, sets: Survival) -> None:
    make_trip(trip, _cox, sets, len(trip.weights))  # each row's residual depends on all the rows


def _responses(loss: Huber | Squares) -> Array:
    return np.array(loss.response, order="C", ndmin=2)


# For each loss, its kernel and what that is given. A subclass may have other formulas.
KERNELS: dict[type[Loss], tuple[Kernel, Callable[[Any], Any]]] = {
    Squares: (clipped, lambda loss: (_responses(loss), np.inf)),
    Huber: (clipped, lambda loss: (_responses(loss), float(loss.threshold))),
    Logistic: (logistic, lambda loss: loss.signs),
    Poisson: (poisson, lambda loss: np.array(loss.y)),
    Multinomial: (multinomial, lambda loss: loss.y.argmax(axis=0)),
    Cox: (cox, Survival.of),
}
