"""The minimum over one group of coefficients, with the others held still.

`basis` holds, as flattened rows, directions along which the group's penalty is the plain l2 norm
and its Gram matrix is the diagonal `curvatures`, in ascending order.
"""

import numpy as np

from problems.inputs import Array
from workbench.backends.compiled import helper


@helper
def _length(pull: Array, curvatures: Array, level: float, guess: float) -> float:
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
        if not abs(step) > 1e-7 * h:
            break
    return h


@helper
def minimise_group(
    x: Array,
    gradient: Array,
    bounded: tuple[Array, Array, Array],
    basis: Array,
    curvatures: Array,
    level: float,
    out: Array,
    pull: Array,
) -> None:
    """The exact minimum, or if that breaks a bound, one proximal gradient step."""
    weights, lower, upper = bounded
    size, length, strength = len(x), 0.0, 0.0
    for i in range(size):
        total = 0.0
        for j in range(size):
            total += basis[i * size + j] * (gradient[j] + curvatures[i] * weights[j] ** 2 * x[j])
        pull[i], out[i] = total if curvatures[i] > 0 else 0.0, 0.0
        length, strength = length + (weights[i] * x[i]) ** 2, strength + pull[i] ** 2
    if strength > level**2:
        damping = level / _length(pull, curvatures, level, np.sqrt(length)) if level else 0.0
        for i in range(size):
            share = pull[i] / (curvatures[i] + damping) if curvatures[i] > 0 else 0.0
            for j in range(size):
                out[j] += share * basis[i * size + j]
    for i in range(size):
        if out[i] < lower[i] or out[i] > upper[i]:
            _step_within_bounds(x, gradient, bounded, curvatures[size - 1], level, out)
            return


@helper
def _step_within_bounds(
    x: Array,
    gradient: Array,
    bounded: tuple[Array, Array, Array],
    bend: float,
    level: float,
    out: Array,
) -> None:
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
