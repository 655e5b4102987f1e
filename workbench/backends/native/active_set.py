"""The exact lasso solver on a Gram matrix: Newton steps on the support, which gains and loses
columns until no optimality condition is violated.
"""

import numpy as np

from problems.inputs import Array
from workbench.backends.compiled import Kernel, helper
from workbench.backends.native.cholesky import append, remove, solve_lower, solve_upper
from workbench.backends.native.vectors import combine_rows

DOUBTFUL_PIVOT = 1e-9
RELATIVE_SLACK = 1e-12
WORK_PER_CALL = 5e8  # then Python gets a turn, for Ctrl-C and the time limit


@helper
def _move_gradient(
    gram: Array, gradient: Array, x: Array, anchor: Array, moved: Array, moves: Array
) -> None:
    """Bring `gradient` from `anchor` to `x`, and the anchor with it."""
    count = 0
    for j in range(len(x)):
        if x[j] != anchor[j]:
            moved[count], moves[count], anchor[j] = j, anchor[j] - x[j], x[j]
            count += 1
    combine_rows(gradient, gram, moved[:count], moves)


@helper
def _descend(
    factor: Array,
    order: Array,
    m: int,
    x: Array,
    signs: Array,
    ends: tuple[Array, Array, Array],
    scratch: tuple[Array, Array, Array],
) -> int:
    """Go to the minimum over the support, dropping each column that meets zero or a bound."""
    kinks, lower, upper = ends
    forward, step, work = scratch
    solve_lower(factor, m, forward)
    while m:
        solve_upper(factor, m, forward, step)
        length, blocker, stop = 1.0, -1, 0.0
        for i in range(m):
            j = order[i]
            end = upper[j] if step[i] > 0 else lower[j]
            if kinks[j] > 0 and signs[j] * step[i] < 0 and signs[j] * end < 0:
                end = 0.0
            if step[i] != 0 and (end - x[j]) / step[i] <= length:
                length, blocker, stop = max((end - x[j]) / step[i], 0.0), i, end
        for i in range(m):
            x[order[i]] += length * step[i]
            forward[i] *= 1 - length
        if blocker < 0:
            break
        x[order[blocker]], signs[order[blocker]] = stop, 0.0
        remove(factor, order, m, blocker, forward, work)
        m -= 1
    return m


@Kernel
def solve_on_gram(
    gram: Array,
    at_zero: Array,
    x: Array,
    penalty: tuple[Array, Array, Array, Array],
    levels: Array,
    noise: float,
    support: tuple[Array, Array, Array],
    m: int,
    refactors: bool,
    out: Array,
) -> tuple[int, int]:
    """Solve at each level in turn, into the rows of `out`. Returns m and how many were finished.

    `at_zero` is A'b. `x` is updated, as is `support`: the factor, its order, and a sign for each
    column in it. The factor must include the ridge, which `refactors` sees to at each level.
    """
    weights, ridge, lower, upper = penalty
    factor, order, signs = support
    k = len(x)
    anchor, moved, scores = np.empty(k), np.empty(k, np.int64), np.empty(k)
    forward, step, work = np.empty(k), np.empty(k), np.empty(k)
    kinks, inverse_norms, gradient = np.empty(k), np.empty(k), np.empty(k)
    for j in range(k):
        anchor[j], gradient[j], inverse_norms[j] = (
            0.0,
            at_zero[j],
            1 / np.sqrt(gram[j, j]) if gram[j, j] > 0 else 0.0,
        )
    _move_gradient(gram, gradient, x, anchor, moved, work)
    spent, batch = 0.0, 8
    for point in range(len(levels)):
        level, idle_rounds = levels[point], 0
        for j in range(k):
            kinks[j] = level * weights[j]
        for i in range(m if refactors else 0):
            j = order[i]
            append(factor, order, i, gram[j], gram[j, j] + level * ridge[j], work)
        for _ in range(100 + 20 * k):
            if spent > WORK_PER_CALL:
                return m, point
            unrest, is_level = 0.0, True
            for j in order[:m]:
                error = abs(gradient[j] - kinks[j] * signs[j] - level * ridge[j] * x[j])
                unrest = max(unrest, error * inverse_norms[j])
                is_level &= (error - RELATIVE_SLACK * kinks[j]) * inverse_norms[j] <= noise

            # Columns enter only at the support's minimum: then at least one moves the right way.
            before = m
            if is_level or idle_rounds:
                violators = 0
                for j in range(k):
                    pull = gradient[j] - level * ridge[j] * x[j]
                    rise = pull - (kinks[j] if x[j] >= 0 else -kinks[j]) if x[j] < upper[j] else 0.0
                    fall = (kinks[j] if x[j] > 0 else -kinks[j]) - pull if x[j] > lower[j] else 0.0
                    score = (max(rise, fall) - RELATIVE_SLACK * kinks[j]) * inverse_norms[j]
                    if score > noise + 2 * unrest and signs[j] == 0:
                        moved[violators], scores[violators] = j, score
                        violators += 1
                for _ in range(min(batch, violators, len(factor) - m)):
                    best = 0
                    for i in range(violators):
                        if scores[i] > scores[best]:
                            best = i
                    j, scores[best] = moved[best], 0.0
                    diagonal = gram[j, j] + level * ridge[j]
                    is_doubtful = append(factor, order, m, gram[j], diagonal, work) < DOUBTFUL_PIVOT
                    if is_doubtful and m > before:
                        break
                    order[m], signs[j] = j, np.sign(x[j] if x[j] != 0 else gradient[j])
                    m += 1
                    if is_doubtful:
                        break
                if m == before and (is_level or idle_rounds > 3):
                    break
            entered = m - before
            idle_rounds = 1 if entered else idle_rounds + 1

            for i in range(m):
                j = order[i]
                forward[i] = gradient[j] - kinks[j] * signs[j] - level * ridge[j] * x[j]
            m = _descend(factor, order, m, x, signs, (kinks, lower, upper), (forward, step, work))
            _move_gradient(gram, gradient, x, anchor, moved, work)
            left = before + entered - m
            if entered:
                batch = (
                    max(batch // 2, 2) if 2 * left > entered else min(max(batch, 2 * entered), 128)
                )
            spent += m * k + (entered + 2 * left) * m * m
        for j in range(k):
            out[point, j] = x[j]
    return m, len(levels)
