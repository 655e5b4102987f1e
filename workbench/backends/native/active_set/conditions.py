"""How far a point is from optimal: on its support, and in the columns that could enter."""

from typing import NamedTuple

from problems.data.inputs import Array
from workbench.backends.compiled import helper

RELATIVE_SLACK = 1e-12


class Point(NamedTuple):
    """An entry for each column of the working set. The penalty is that of the current level."""

    x: Array
    gradient: Array  # A'r
    kinks: Array  # the l1 penalty per unit
    ridge: Array
    lower: Array
    upper: Array
    signs: Array  # zero off the support
    inverse_norms: Array


@helper
def unmet_at(at: Point, j: int, sign: float) -> float:
    """What stationarity lacks in column j, if that has this sign."""
    return at.gradient[j] - at.kinks[j] * sign - at.ridge[j] * at.x[j]


@helper
def write_unmet(at: Point, members: Array, noise: float, unmet: Array) -> tuple[float, bool]:
    """Returns the largest per unit of its column, and whether all are only rounding."""
    unrest, is_level = 0.0, True
    for i, j in enumerate(members):
        unmet[i] = unmet_at(at, j, at.signs[j])
        unrest = max(unrest, abs(unmet[i]) * at.inverse_norms[j])
        is_level &= (abs(unmet[i]) - RELATIVE_SLACK * at.kinks[j]) * at.inverse_norms[j] <= noise
    return unrest, is_level


@helper
def list_violators(at: Point, pulls: Array, margin: float, chosen: Array, scores: Array) -> int:
    """The columns off the support that `pulls` would move by more than the margin. Counts them."""
    count = 0
    for j, x in enumerate(at.x):
        pull, kink = pulls[j] - at.ridge[j] * x, at.kinks[j]
        rise = pull - (kink if x >= 0 else -kink) if x < at.upper[j] else 0.0
        fall = (kink if x > 0 else -kink) - pull if x > at.lower[j] else 0.0
        score = (max(rise, fall) - RELATIVE_SLACK * kink) * at.inverse_norms[j]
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
