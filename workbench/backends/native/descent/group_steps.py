"""The minimum over one group of coefficients, with the others held still (Qin et al. 2013).

`basis` holds, as flattened rows, directions along which the group's penalty is the plain l2 norm
and its Gram matrix is the diagonal `curvatures`, in ascending order.
"""

import numpy as np

from problems.data.inputs import EPS, Array
from workbench.backends.compiled import helper
from workbench.backends.lanes import Lanes, anywhere, at_least, choose, clip

# Newton's error is about the square of its last step, which shrinks as descent converges.
LAST_STEP = 0.01
DIGITS = 56  # halvings that reach the last bit of a double

Terms = tuple[Array, Array, Array, float]  # weights, lower, upper, and the share of the l1 norm


@helper
def _length(target: Array, curvatures: Array, lam: Lanes, h: Lanes) -> Lanes:
    """The h with ||target / (curvatures * h + lam)|| = 1, or zero. Newton's, on 1 / that."""
    for _ in range(DIGITS):
        square, slope = 0.0, 0.0
        for i in range(len(target)):
            inverse = 1 / (curvatures[i] * h + lam)
            term = target[i] * target[i] * inverse * inverse
            square, slope = square + term, slope + term * curvatures[i] * inverse
        before, h = h, at_least(h + square / slope * (np.sqrt(square) - 1), 0.0)
        if not anywhere(abs(h - before) > LAST_STEP * h):
            break
    return h


@helper
def minimise_group(
    x: Array,
    correlations: Array,
    terms: Terms,
    basis: Array,
    curvatures: Array,
    lam: Lanes,
    out: Array,
    scratch: Array,
) -> Lanes:
    """The exact minimum. If that breaks a bound or there is an l1 part, a proximal gradient step.

    Returns the squared length of the change in the gradient, in the units of lambda.
    """
    weights, lower, upper, share = terms
    size, length, change, excess = len(x), 0.0, 0.0, share + 0 * lam
    target, held = scratch[:size], scratch[size:]
    for j in range(size):
        out[j] = weights[j] ** 2 * x[j]
        length += out[j] * x[j]
    for i in range(size):
        slope, along, direction = 0.0, 0.0, basis[i * size :]
        for j in range(size):
            slope, along = slope + direction[j] * correlations[j], along + direction[j] * out[j]
        held[i] = curvatures[i] * along
        target[i] = (slope + held[i]) * (1.0 if curvatures[i] > 0 else 0.0)
    damping = at_least(lam / _length(target, curvatures, lam, np.sqrt(length)), 1e-300)
    for i in range(size):
        target[i] /= curvatures[i] + damping
        shift = curvatures[i] * target[i] - held[i]
        change += shift * shift
    for j in range(size):
        total, directions = 0.0, basis[j:]
        for i in range(size):
            total += directions[i * size] * target[i]
        out[j] = total
        excess += abs(total - clip(total, lower[j], upper[j]))
    if anywhere(excess > 0):
        proximal_step(x, correlations, terms, curvatures[size - 1], lam, target)
        change = choose(excess > 0, 0.0, change)
        for j in range(size):
            out[j] = choose(excess > 0, target[j], out[j])
            shift = choose(excess > 0, curvatures[size - 1] * weights[j] * (target[j] - x[j]), 0.0)
            change += shift * shift
    return change


@helper
def proximal_step(
    x: Array,
    correlations: Array,
    terms: Terms,
    curvature: Lanes,
    lam: Lanes,
    out: Array,
) -> None:
    """The penalty shrinks the step's end by a factor, which is bracketed here."""
    weights, lower, upper, share = terms
    low = 0 * lam
    high, shrink = low + 1, low + 0.5
    for attempt in range(DIGITS):
        length = 0.0
        for i in range(len(x)):
            end = x[i] + correlations[i] / (curvature * weights[i] ** 2)
            threshold = share * lam / (curvature * weights[i])
            out[i] = clip(shrink * (end - clip(end, -threshold, threshold)), lower[i], upper[i])
            length += weights[i] ** 2 * out[i] * out[i]
        implied = at_least(1 - (1 - share) * lam * shrink / (curvature * np.sqrt(length)), EPS)
        if not anywhere(abs(implied - shrink) > 4 * EPS):
            break
        low, high = choose(implied > shrink, shrink, low), choose(implied > shrink, high, shrink)
        # Where the only bounds in the way are zeros, what the first try implies is right.
        shrink = (low + high) / 2 if attempt else implied
    for i in range(len(x)):
        out[i] = choose(shrink > 2 * EPS, out[i], min(max(0.0, lower[i]), upper[i]))
