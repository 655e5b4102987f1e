"""A signal whose rows each join two neighbours, solved exactly in linear time (Johnson 2013).

    minimise  sum_i h_i (theta_i - y_i)^2 / 2 + max of z_i (theta_i+1 - theta_i), low <= z <= high

A finite range of z fuses the neighbours, and a half-line keeps them in order. The derivative of the
least cost of the first i terms is piecewise linear in theta_i. Each row clips it to its range, and
each point adds a line to it, so that its knots come and go only at the two ends.
"""

import numpy as np

from problems.data.inputs import EPS, Array
from workbench.backends.compiled import Kernel

TIED = 16 * EPS  # of their terms: two levels that are this near are one


def fused(h: Array, y: Array, low: Array, high: Array, is_tiny: bool) -> tuple[Array, Array]:
    """theta and z. An h may be zero. The last point has no row, so its range holds zero alone."""
    n = len(y)
    theta, z, knots = np.empty(n), np.empty(n), np.empty((2 * n + 2, 3))
    centre = h @ y / (h.sum() or 1.0)  # which keeps the digits of a distant signal
    _solve(is_tiny, h, y, centre, low, high, knots, theta, z)
    return theta, z


@Kernel
def _solve(
    h: Array, y: Array, centre: float, low: Array, high: Array, knots: Array, theta: Array, z: Array
) -> None:
    # Each knot has its place, and what it adds to the derivative's slope and level on its right.
    n = len(y)
    first = end = n + 1
    left_slope = left_level = right_slope = right_level = 0.0
    for i in range(n):
        level = h[i] * (centre - y[i])
        left_slope, left_level = left_slope + h[i], left_level + level
        right_slope, right_level = right_slope + h[i], right_level + level
        least, most = -np.inf, np.inf  # of theta_i, whatever its neighbour on the right does
        if low[i] > -np.inf and (left_slope > 0 or left_level < low[i]):
            last = end - (right_slope == 0)  # a flat end is never crossed, but for rounding
            while first < last and left_slope * knots[first, 0] + left_level < low[i]:
                left_slope, left_level = left_slope + knots[first, 1], left_level + knots[first, 2]
                first += 1
            least, first = (low[i] - left_level) / left_slope, first - 1
            knots[first, 0], knots[first, 1] = least, left_slope
            knots[first, 2], left_slope, left_level = left_level - low[i], 0.0, low[i]
        if high[i] < np.inf and (right_slope > 0 or right_level > high[i]):
            last = first + (left_slope == 0)
            while end > last and right_slope * knots[end - 1, 0] + right_level > high[i]:
                end -= 1
                right_slope, right_level = right_slope - knots[end, 1], right_level - knots[end, 2]
            most = (high[i] - right_level) / right_slope
            knots[end, 0], knots[end, 1], knots[end, 2] = most, -right_slope, high[i] - right_level
            end, right_slope, right_level = end + 1, 0.0, high[i]
        if low[i] == high[i]:  # the chain is cut here, and the derivative is flat
            first = end
        theta[i], z[i] = least, most

    # Backwards, this gives the pieces. Their levels are then summed afresh, to the last digit.
    stop, value, after, outflow = n, min(max(0.0, theta[n - 1]), z[n - 1]), 0.0, 0.0
    for start in range(n - 1, -1, -1):
        inflow, before = 0.0, value
        if start:
            if theta[start - 1] <= value <= z[start - 1]:
                continue
            before = min(max(value, theta[start - 1]), z[start - 1])
            inflow = high[start - 1] if before < value else low[start - 1]
        level, weight, excess = centre + value, 0.0, outflow - inflow
        for i in range(start, stop):
            weight, excess = weight + h[i], excess + h[i] * (y[i] - level)
        shift, flow = excess / weight if weight else 0.0, inflow
        exact = level + shift
        if stop < n and low[stop - 1] < high[stop - 1]:
            # Rounding must not turn a jump around, or break a tie, as counts often have.
            jump = after - exact if outflow == high[stop - 1] else exact - after
            terms = abs(centre) + abs(exact) + (abs(outflow) / weight if weight else 0.0)
            exact = exact if jump > TIED * terms else after
        for i in range(start, stop):
            flow += h[i] * ((level - y[i]) + shift)
            theta[i], z[i] = exact, min(max(flow, low[i]), high[i])
        for i in range(stop - 1, start - 1, -1):  # only a point with weight can take up rounding
            z[i] = min(max(outflow, low[i]), high[i])
            if h[i]:
                break
        stop, value, after, outflow = start, before, exact, inflow
