"""From lanes of coefficients to their gradients, in one trip through the working set's rows.

A block of rows is still in the cache when its residuals are multiplied back, so the columns come
from memory once for all the lanes. The last of the coordinates is a spare one, which stays zero.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from problems.data.inputs import Array
from workbench.backends.compiled import helper
from workbench.backends.lanes import by_lane

BLOCK = 256  # rows, whose lanes fill a level-1 cache


class Trip(NamedTuple):
    """The K predictors' rows lie end to end."""

    columns: Array  # dense ones, as rows. Their coordinates are taken four at a time
    places: Array  # of each coordinate among them
    values: Array  # or else the entries of the sparse map from coordinates to predictors
    coordinates: Array  # predictor by predictor if dense, and else that of each entry
    starts: Array  # among those: of each predictor if dense, and else of each row
    offset: Array
    weights: Array
    x: Array  # this and the rest have lanes
    correlations: Array  # followed by the mean squared residual
    residuals: Array
    eta: Array  # empty unless it is wanted
    weighted: Array  # the residuals of one block


@helper
def _four(trip: Trip, own: Array, first: int) -> tuple[Array, Array, Array, Array]:
    columns, places = trip.columns, trip.places
    p, q = columns[places[own[0]], first:], columns[places[own[1]], first:]
    return p, q, columns[places[own[2]], first:], columns[places[own[3]], first:]


@helper
def _predict(trip: Trip, output: int, first: int, count: int) -> None:
    row, x = output * len(trip.weights) + first, by_lane(trip.x)
    eta, offset = by_lane(trip.residuals)[row : row + count], trip.offset[row:]
    if len(trip.columns):
        for i in range(count):
            eta[i] = offset[i]
        for start in range(trip.starts[output], trip.starts[output + 1], 4):
            own = trip.coordinates[start:]
            p, q, r, s = _four(trip, own, first)
            a, b, c, d = x[own[0]], x[own[1]], x[own[2]], x[own[3]]
            for i in range(count):
                eta[i] = eta[i] + a * p[i] + b * q[i] + c * r[i] + d * s[i]
    else:
        starts = trip.starts[row:]
        for i in range(count):
            total = offset[i] + x[-1]
            for entry in range(starts[i], starts[i + 1]):
                total += trip.values[entry] * x[trip.coordinates[entry]]
            eta[i] = total
    kept = by_lane(trip.eta)[row : row + count]
    for i in range(len(kept)):
        kept[i] = eta[i]


@helper
def _correlate(trip: Trip, output: int, first: int, count: int) -> None:
    row, sums = output * len(trip.weights) + first, by_lane(trip.correlations)
    residuals, weights = by_lane(trip.residuals)[row:], trip.weights[first:]
    weighted, squares = by_lane(trip.weighted), sums[-1]
    for i in range(count):
        weighted[i] = weights[i] * residuals[i]
        squares += weighted[i] * residuals[i]
    sums[-1] = squares
    if len(trip.columns):
        for start in range(trip.starts[output], trip.starts[output + 1], 4):
            own = trip.coordinates[start:]
            p, q, r, s = _four(trip, own, first)
            a = b = c = d = 0.0
            for i in range(count):
                u = weighted[i]
                a, b, c, d = a + p[i] * u, b + q[i] * u, c + r[i] * u, d + s[i] * u
            sums[own[0]] += a
            sums[own[1]] += b
            sums[own[2]] += c
            sums[own[3]] += d
    else:
        starts = trip.starts[row:]
        for i in range(count):
            u = weighted[i]
            for entry in range(starts[i], starts[i + 1]):
                sums[trip.coordinates[entry]] += trip.values[entry] * u


@helper
def make_trip(trip: Trip, to_residuals: Callable[..., None], given: Any, chunk: int) -> None:
    """`to_residuals` is one of `residuals`, and takes `chunk` rows at a time."""
    n = len(trip.weights)
    outputs = len(trip.offset) // n
    for start in range(0, n, chunk):
        stop = min(start + chunk, n)
        for output in range(outputs):
            for first in range(start, stop, BLOCK):
                _predict(trip, output, first, min(BLOCK, stop - first))
        to_residuals(by_lane(trip.residuals), given, start, stop)
        for output in range(outputs):
            for first in range(start, stop, BLOCK):
                _correlate(trip, output, first, min(BLOCK, stop - first))
