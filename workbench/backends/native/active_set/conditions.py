"""How far a point is from optimal: on its support, and in the columns that could enter."""

from typing import NamedTuple

from problems.data.inputs import Array
from workbench.backends.compiled import helper

RELATIVE_TOLERANCE = 1e-12  # of a threshold: four digits beyond the default tolerance


class Point(NamedTuple):
    """An entry for each column of the working set. The penalty is that of the current lambda."""

    x: Array
    correlations: Array  # A'r
    thresholds: Array  # the l1 penalty per unit
    ridge: Array
    lower: Array
    upper: Array
    signs: Array  # zero off the support
    inverse_norms: Array


@helper
def reduced_gradient(at: Point, j: int, sign: float) -> float:
    """What stationarity lacks in column j, if that has this sign."""
    return at.correlations[j] - at.thresholds[j] * sign - at.ridge[j] * at.x[j]


@helper
def write_reduced_gradient(
    at: Point, members: Array, noise: float, reduced: Array
) -> tuple[float, bool]:
    """Returns the largest per unit of its column, and whether all are only rounding."""
    violation, is_stationary = 0.0, True
    for i, j in enumerate(members):
        reduced[i] = reduced_gradient(at, j, at.signs[j])
        violation = max(violation, abs(reduced[i]) * at.inverse_norms[j])
        is_stationary &= (
            abs(reduced[i]) - RELATIVE_TOLERANCE * at.thresholds[j]
        ) * at.inverse_norms[j] <= noise
    return violation, is_stationary


@helper
def list_violators(at: Point, guides: Array, margin: float, chosen: Array, scores: Array) -> int:
    """The columns off the support that `guides` would move by more than the margin. Counts them."""
    count = 0
    for j, x in enumerate(at.x):
        correlation, threshold = guides[j] - at.ridge[j] * x, at.thresholds[j]
        rise = correlation - (threshold if x >= 0 else -threshold) if x < at.upper[j] else 0.0
        fall = (threshold if x > 0 else -threshold) - correlation if x > at.lower[j] else 0.0
        score = (max(rise, fall) - RELATIVE_TOLERANCE * threshold) * at.inverse_norms[j]
        if score > margin and at.signs[j] == 0:
            chosen[count], scores[count] = j, score
            count += 1
    return count


@helper
def put_largest_first(scores: Array, chosen: Array, count: int) -> None:
    for first in range(count):
        best, largest = first, scores[first]
        for i in range(first + 1, len(scores)):
            if scores[i] > largest:
                best, largest = i, scores[i]
        scores[best], chosen[best], chosen[first] = scores[first], chosen[first], chosen[best]


@helper
def l1_norm(weights: Array, x: Array) -> float:
    norm = 0.0
    for j in range(len(x)):
        norm += weights[j] * abs(x[j])
    return norm
