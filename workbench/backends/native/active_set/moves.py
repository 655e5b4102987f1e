"""The moves of the active-set method.

`reduced` is minus the reduced gradient on the support, after the first triangular solve.
"""

import numpy as np

from problems.data.inputs import Array
from workbench.backends.compiled import helper
from workbench.backends.native.active_set.conditions import Point, reduced_gradient
from workbench.backends.native.active_set.products import (
    Products,
    Support,
    Workspace,
    complete,
    project,
)
from workbench.backends.native.cholesky import remove, solve_lower, solve_upper
from workbench.backends.native.vectors import add_multiple, dot

DEPENDENT = 1e-9  # with less of its square new, a step on a column has too few digits to share

Ends = tuple[Array, Array, Array]  # each column's penalty per unit, and its bounds


@helper
def ratio_test(x: Array, signs: Array, ends: Ends, j: int, step: float) -> tuple[float, float]:
    """How many such steps column j can take before it meets zero or a bound, and which it is."""
    thresholds, lower, upper = ends
    end = upper[j] if step > 0 else lower[j]
    if thresholds[j] > 0 and signs[j] * step < 0 and signs[j] * end < 0:
        end = 0.0
    return (max((end - x[j]) / step, 0.0) if step != 0 else np.inf), end


@helper
def enter(
    products: Products,
    support: Support,
    m: int,
    at: Point,
    entering: Array,
    guides: Array,
    noise: float,
    reduced: Array,
    ridge: Array,
    workspace: Workspace,
) -> tuple[int, bool]:
    """Add columns to the support, with the signs of their `guides`, as far as a dependent one.

    Returns the new size, and whether such a column ended it. `ridge` is that of the factor.
    """
    (factor, order, signs), block, before = support, workspace[0], m
    project(products, support, m, entering, workspace)
    for i, j in enumerate(entering):
        share = complete(products, support, m, j, ridge[j], block[i], block[: m - before + 1])
        sign = np.sign(at.x[j] if at.x[j] != 0 else guides[j])
        own = reduced_gradient(at, j, sign)
        left = own - dot(reduced[:m], block[i])  # what the support's own error leaves of it
        # A dependent column's step is long, so it goes alone, and never on mere rounding.
        is_real = left * own > own**2 / 2 and abs(left) * at.inverse_norms[j] > 100 * noise
        if share > DEPENDENT or (m == before and is_real):
            order[m], signs[j], reduced[m] = j, sign, left / factor[m, m]
            m += 1
        if share <= DEPENDENT and m > before:
            return m, True
    return m, False


@helper
def step_to_minimum(
    support: Support, m: int, x: Array, ends: Ends, reduced: Array, scratch: Array
) -> int:
    """Go to the minimum over the support, dropping each column that meets zero or a bound."""
    (factor, order, signs), step = support, scratch[0]
    while m:
        solve_upper(factor, m, reduced, step)
        length, blocker, stop = 1.0, -1, 0.0
        for i in range(m):
            slack, end = ratio_test(x, signs, ends, order[i], step[i])
            if slack <= length:
                length, blocker, stop = slack, i, end
        for i in range(m):
            x[order[i]] += length * step[i]
            reduced[i] *= 1 - length
        if blocker < 0:
            break
        x[order[blocker]], signs[order[blocker]] = stop, 0.0
        remove(factor, order, m, blocker, reduced, scratch[1])
        m -= 1
    return m


@helper
def rise_to_radius(
    support: Support,
    m: int,
    weights: Array,
    excess: float,
    least: float,
    reduced: Array,
    work: Array,
) -> float:
    """The rise in lambda, at least `least`, after which the Newton step leaves no excess."""
    (factor, order, signs), slopes = support, work[:m]
    for i, j in enumerate(order[:m]):
        slopes[i] = weights[j] * signs[j]
    solve_lower(factor, m, slopes)
    square = dot(slopes, slopes)
    rise = max((dot(slopes, reduced) + excess) / square, least) if square else 0.0
    add_multiple(reduced[:m], -rise, slopes)
    return rise
