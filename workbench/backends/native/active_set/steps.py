"""The active-set method: Newton steps on the support, which gains and loses columns until no
optimality condition is violated.
"""

import numpy as np

from problems.data import EPS
from problems.inputs import Array
from workbench.backends.compiled import Kernel, helper
from workbench.backends.native.active_set.products import (
    Products,
    Support,
    complete,
    move_gradient,
    project,
    refactor,
)
from workbench.backends.native.cholesky import remove, solve_lower, solve_upper
from workbench.backends.native.vectors import add_multiple, copy, dot

DEPENDENT = 1e-9  # a column is treated as dependent when less of it than this is new
RELATIVE_SLACK = 1e-12
ON_THE_RADIUS = 1e-14
MOST_AT_ONCE = 32  # columns that enter
WORK_PER_CALL = 5e8  # then Python gets a turn, for Ctrl-C and the time limit
# A factor with an earlier level's ridge still gives steps that descend, but takes more of them.
STALE_ROUNDS = 6
FACTOR_COST = 0.06  # times m^3, in the multiply-adds of a round

Ends = tuple[Array, Array, Array]  # each column's penalty per unit, and its bounds
# What lasts between calls: the support's size, the latest level, the level of the factor's ridge,
# and the work that has been lost by their difference.
Progress = tuple[int, float, float, float]


@helper
def room_to_move(x: Array, signs: Array, ends: Ends, j: int, step: float) -> tuple[float, float]:
    """How many such steps column j can take before it meets zero or a bound, and which it is."""
    kinks, lower, upper = ends
    end = upper[j] if step > 0 else lower[j]
    if kinks[j] > 0 and signs[j] * step < 0 and signs[j] * end < 0:
        end = 0.0
    return (max((end - x[j]) / step, 0.0) if step != 0 else np.inf), end


@helper
def _descend(support: Support, m: int, x: Array, ends: Ends, unmet: Array, scratch: Array) -> int:
    """Go to the minimum over the support, dropping each column that meets zero or a bound.

    `unmet` is the support's gradient after the first of the two triangular solves.
    """
    (factor, order, signs), step = support, scratch[0]
    while m:
        solve_upper(factor, m, unmet, step)
        length, blocker, stop = 1.0, -1, 0.0
        for i in range(m):
            room, end = room_to_move(x, signs, ends, order[i], step[i])
            if room <= length:
                length, blocker, stop = room, i, end
        for i in range(m):
            x[order[i]] += length * step[i]
            unmet[i] *= 1 - length
        if blocker < 0:
            break
        x[order[blocker]], signs[order[blocker]] = stop, 0.0
        remove(factor, order, m, blocker, unmet, scratch[1])
        m -= 1
    return m


@helper
def _violation(pull: float, x: float, kink: float, lower: float, upper: float) -> float:
    rise = pull - (kink if x >= 0 else -kink) if x < upper else 0.0
    fall = (kink if x > 0 else -kink) - pull if x > lower else 0.0
    return max(rise, fall) - RELATIVE_SLACK * kink


@helper
def _put_largest_first(scores: Array, chosen: Array, count: int) -> None:
    for first in range(count):
        best, largest = first, scores[first]
        for i in range(first + 1, len(scores)):
            if scores[i] > largest:
                best, largest = i, scores[i]
        scores[best], chosen[best], chosen[first] = scores[first], chosen[first], chosen[best]


@helper
def _excess(weights: Array, x: Array, radius: float) -> float:
    norm = 0.0
    for j in range(len(x)):
        norm += weights[j] * abs(x[j])
    return norm - radius


@helper
def _rise_to_radius(
    support: Support, m: int, weights: Array, excess: float, least: float, unmet: Array, work: Array
) -> float:
    """The rise in level, at least `least`, after which the Newton step leaves no excess."""
    (factor, order, signs), slopes = support, work[:m]
    for i, j in enumerate(order[:m]):
        slopes[i] = weights[j] * signs[j]
    solve_lower(factor, m, slopes)
    square = dot(slopes, slopes)
    rise = max((dot(slopes, unmet) + excess) / square, least) if square else 0.0
    add_multiple(unmet[:m], -rise, slopes)
    return rise


@Kernel
def solve_levels(
    products: Products,
    known: tuple[Array, Array, float],
    x: Array,
    penalty: tuple[Array, Array, Array, Array],
    levels: Array,
    radius: float,
    support: Support,
    progress: Progress,
    out: Array,
) -> tuple[Progress, int]:
    """Solve at each level in turn, into the rows of `out`, and say how many were finished.

    `known` is a point, A'r there, and ||r||, which sets the size of its rounding. `x` and `support`
    are updated. With a finite `radius`, the level rises as far as keeps the l1 norm within that.
    """
    (weights, ridge, lower, upper), (factor, order, signs), k = penalty, support, len(x)
    (m, level, factored, owed), norms = progress, products[2]
    vectors, block = np.empty((10, k)), np.empty((MOST_AT_ONCE, len(factor)))
    anchor, gradient, earlier, pulls = vectors[0], vectors[1], vectors[2], vectors[3]
    kinks, inverse_norms, unmet, scratch = vectors[4], vectors[5], vectors[6], vectors[8:]
    chosen, scores = np.empty(k, np.int64), vectors[7]
    room = chosen, scores, np.empty(products[1].shape[1])
    copy(anchor, known[0])
    copy(gradient, known[1])
    has_ridge, spent, batch, fall = False, 0.0, 8, 0.0
    for j in range(k):
        inverse_norms[j], has_ridge = 1 / norms[j], has_ridge or ridge[j] > 0
    terms = known[2] + move_gradient(products, gradient, x, anchor, room)
    for point, least in enumerate(levels):
        # The gradient is piecewise linear in the level, so the last fall tells what will enter.
        last_fall, fall = fall, level - least
        ahead = fall / last_fall if 0 < fall <= 2 * last_fall else 0.0
        for j in range(k):
            pulls[j] = gradient[j] + ahead * (gradient[j] - earlier[j]) if ahead else 0.0
            earlier[j] = gradient[j]
        level = max(level, least) if radius < np.inf else least
        idle_rounds, round_cost = 0, m * (k + m)
        for count in range(100 + 20 * k):
            if spent > WORK_PER_CALL:
                return (m, level, factored, owed), point
            is_stale = has_ridge and factored != level
            is_dear = owed + STALE_ROUNDS * round_cost >= FACTOR_COST * m * m * m
            if is_stale and (is_dear or not factored / 2 < level < factored):
                refactor(products, support, m, ridge, level, block)
                factored, owed, is_stale, spent = level, 0.0, False, spent + m * m * m / 6
            for j in range(k):
                kinks[j] = level * weights[j]
            noise, unrest, is_level = 4 * EPS * terms, 0.0, True
            for i, j in enumerate(order[:m]):
                unmet[i] = gradient[j] - kinks[j] * signs[j] - level * ridge[j] * x[j]
                unrest = max(unrest, abs(unmet[i]) * inverse_norms[j])
                is_level &= (abs(unmet[i]) - RELATIVE_SLACK * kinks[j]) * inverse_norms[j] <= noise
            seeks_radius = radius < np.inf and count < 30 + k // 4  # it is not proved to settle
            excess = _excess(weights, x, radius) if seeks_radius else 0.0

            # Only at the support's minimum is some entering column sure to move the right way.
            is_guess, before, violators = bool(ahead) and not count, m, 0
            source, margin = (pulls, noise) if is_guess else (gradient, noise + 2 * unrest)
            for j in range(k if is_level or idle_rounds or is_guess else 0):
                pull = source[j] - level * ridge[j] * x[j]
                score = _violation(pull, x[j], kinks[j], lower[j], upper[j]) * inverse_norms[j]
                if score > margin and signs[j] == 0:
                    chosen[violators], scores[violators] = j, score
                    violators += 1
            is_level &= abs(excess) <= ON_THE_RADIUS * radius or (excess < 0 and level == least)
            if is_level and not violators:
                break
            solve_lower(factor, m, unmet)
            entering, is_blocked = chosen[: min(batch, violators, len(factor) - m)], False
            _put_largest_first(scores[:violators], chosen, len(entering))
            project(products, support, m, entering, block)
            for i, j in enumerate(entering):
                joined = block[: m - before + 1]
                share = complete(products, support, m, j, factored * ridge[j], block[i], joined)
                sign = np.sign(x[j] if x[j] != 0 else source[j])
                own = gradient[j] - kinks[j] * sign - level * ridge[j] * x[j]
                left = own - dot(unmet[:m], block[i])  # what the support's own error leaves of it
                # A dependent column's step is long, so it goes alone, and never on mere rounding.
                is_real = left * own > own**2 / 2 and abs(left) * inverse_norms[j] > 100 * noise
                if share > DEPENDENT or (m == before and is_real and not is_guess):
                    order[m], signs[j], unmet[m] = j, sign, left / factor[m, m]
                    m += 1
                if is_blocked := share <= DEPENDENT and m > before:
                    break
            entered = m - before
            if not entered and (is_level or idle_rounds > 3):
                break
            idle_rounds = 1 if entered or is_stale else idle_rounds + 1

            if seeks_radius:
                rise = _rise_to_radius(support, m, weights, excess, least - level, unmet, scores)
                level = level + rise if rise > least - level else least
            m = _descend(support, m, x, (kinks, lower, upper), unmet, scratch)
            terms = np.hypot(terms, move_gradient(products, gradient, x, anchor, room))
            dropped = before + entered - m
            if entered:
                is_wasteful = is_blocked or 2 * dropped > entered
                batch = max(batch // 2, 4) if is_wasteful else max(batch, 2 * entered)
                batch = min(batch, MOST_AT_ONCE)
            spent += m * k + (entered + 2 * dropped) * m * m + (k + entered * m / 2) * len(room[2])
            owed += round_cost * (is_stale and count >= STALE_ROUNDS)
        copy(out[point], x)
    return (m, level, factored, owed), len(levels)
