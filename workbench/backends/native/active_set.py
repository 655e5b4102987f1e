"""The exact lasso solver on a Gram matrix: Newton steps on the support, which gains and loses
columns until no optimality condition is violated.
"""

import numpy as np

from problems.data import EPS
from problems.inputs import Array
from workbench.backends.compiled import Kernel, helper
from workbench.backends.native.cholesky import append, remove, solve_lower, solve_upper
from workbench.backends.native.vectors import combine_rows, copy, dot

DEPENDENT = 1e-9  # a column is treated as dependent when less of it than this is new
RELATIVE_SLACK = 1e-12
WORK_PER_CALL = 5e8  # then Python gets a turn, for Ctrl-C and the time limit

Support = tuple[Array, Array, Array]  # the factor, its columns in order, and a sign for each
Ends = tuple[Array, Array, Array]  # each column's penalty per unit, and its bounds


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
def _move_gradient(
    gram: Array, gradient: Array, x: Array, anchor: Array, moved: Array, moves: Array
) -> float:
    """Bring `gradient` and `anchor` to `x`. Returns the length of the terms that this added."""
    count, square = 0, 0.0
    for j in range(len(x)):
        if x[j] != anchor[j]:
            moved[count], moves[count], anchor[j] = j, anchor[j] - x[j], x[j]
            count, square = count + 1, square + moves[count] ** 2 * gram[j, j]
    combine_rows(gradient, gram, moved[:count], moves)
    return np.sqrt(square)


@helper
def _violation(pull: float, x: float, kink: float, lower: float, upper: float) -> float:
    rise = pull - (kink if x >= 0 else -kink) if x < upper else 0.0
    fall = (kink if x > 0 else -kink) - pull if x > lower else 0.0
    return max(rise, fall) - RELATIVE_SLACK * kink


@helper
def _take_largest(scores: Array) -> int:
    best = 0
    for i in range(len(scores)):
        if scores[i] > scores[best]:
            best = i
    scores[best] = 0.0
    return best


@Kernel
def solve_on_gram(
    gram: Array,
    known: tuple[Array, Array, float],
    x: Array,
    penalty: tuple[Array, Array, Array, Array],
    levels: Array,
    support: Support,
    m: int,
    refactors: bool,
    out: Array,
) -> tuple[int, int]:
    """Solve at each level in turn, into the rows of `out`. Returns m and how many were finished.

    `known` is a point, A'r there, and ||r||, which sets the size of its rounding. `x` and `support`
    are updated. The factor must include the ridge, which `refactors` sees to at each level.
    """
    (weights, ridge, lower, upper), (factor, order, signs), k = penalty, support, len(x)
    anchor, gradient, kinks, inverse_norms = np.empty(k), np.empty(k), np.empty(k), np.empty(k)
    chosen, scores, unmet, scratch = (
        np.empty(k, np.int64),
        np.empty(k),
        np.empty(k),
        np.empty((2, k)),
    )
    work, spent, batch = scratch[1], 0.0, 8
    copy(anchor, known[0])
    copy(gradient, known[1])
    for j in range(k):
        inverse_norms[j] = 1 / np.sqrt(gram[j, j]) if gram[j, j] > 0 else 0.0
    terms = known[2] + _move_gradient(gram, gradient, x, anchor, chosen, work)
    for point, level in enumerate(levels):
        for j in range(k):
            kinks[j] = level * weights[j]
        for i, j in enumerate(order[: m * refactors]):
            append(factor, order, i, gram[j], gram[j, j] + level * ridge[j], work)
        idle_rounds = 0
        for _ in range(100 + 20 * k):
            if spent > WORK_PER_CALL:
                return m, point
            noise, unrest, is_level = 4 * EPS * terms, 0.0, True
            for i, j in enumerate(order[:m]):
                unmet[i] = gradient[j] - kinks[j] * signs[j] - level * ridge[j] * x[j]
                unrest = max(unrest, abs(unmet[i]) * inverse_norms[j])
                is_level &= (abs(unmet[i]) - RELATIVE_SLACK * kinks[j]) * inverse_norms[j] <= noise

            # Columns enter only at the support's minimum: then at least one moves the right way.
            before, violators = m, 0
            for j in range(k if is_level or idle_rounds else 0):
                pull = gradient[j] - level * ridge[j] * x[j]
                score = _violation(pull, x[j], kinks[j], lower[j], upper[j]) * inverse_norms[j]
                if score > noise + 2 * unrest and signs[j] == 0:
                    chosen[violators], scores[violators] = j, score
                    violators += 1
            if violators or not is_level:
                solve_lower(factor, m, unmet)
            for _ in range(min(batch, violators, len(factor) - m)):
                j = chosen[_take_largest(scores[:violators])]
                share = append(factor, order, m, gram[j], gram[j, j] + level * ridge[j], work)
                sign = np.sign(x[j] if x[j] != 0 else gradient[j])
                own = gradient[j] - kinks[j] * sign - level * ridge[j] * x[j]
                left = own - dot(work[:m], unmet[:m])  # what the support's own error leaves of it
                # A dependent column's step is long, so it goes alone, and never on mere rounding.
                is_real = left * own > own**2 / 2 and abs(left) * inverse_norms[j] > 100 * noise
                if share > DEPENDENT or (m == before and is_real):
                    order[m], signs[j], unmet[m] = j, sign, left / factor[m, m]
                    m += 1
                if share <= DEPENDENT and m > before:
                    break
            entered = m - before
            if not entered and (is_level or idle_rounds > 3):
                break
            idle_rounds = 1 if entered else idle_rounds + 1

            m = _descend(support, m, x, (kinks, lower, upper), unmet, scratch)
            terms = np.hypot(terms, _move_gradient(gram, gradient, x, anchor, chosen, work))
            dropped = before + entered - m
            if entered:
                is_wasteful = 2 * dropped > entered
                batch = max(batch // 2, 2) if is_wasteful else min(max(batch, 2 * entered), 128)
            spent += m * k + (entered + 2 * dropped) * m * m
        copy(out[point], x)
    return m, len(levels)
