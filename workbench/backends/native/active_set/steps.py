"""The active-set method: Newton steps on the support, which gains and loses columns until no
optimality condition is violated (Osborne, Presnell and Turlach 2000; Lee et al. 2007).
"""

import numpy as np

from problems.data.inputs import EPS, Array
from workbench import costs
from workbench.backends.compiled import InPlaceKernel, helper
from workbench.backends.lanes import WIDTH
from workbench.backends.native.active_set.conditions import (
    Point,
    l1_norm,
    list_violators,
    put_largest_first,
    write_reduced_gradient,
)
from workbench.backends.native.active_set.moves import enter, rise_to_radius, step_to_minimum
from workbench.backends.native.active_set.products import (
    Products,
    Support,
    Workspace,
    move_correlations,
    refactor,
)
from workbench.backends.native.cholesky import solve_lower
from workbench.backends.native.vectors import copy, write_multiple

cholesky = helper(costs.cholesky)

MOST_AT_ONCE = 4 * WIDTH  # columns that enter; with more, too many leave again
STALE_ROUNDS = 6  # that a lambda takes with a factor from a few lambdas before, as measured

# What lasts between calls: the support's size, the latest lambda, the lambda of the factor's ridge,
# and the work that their difference has wasted.
Progress = tuple[int, float, float, float]
Scratch = tuple[Workspace, Array, Array, Array]  # and vectors, a list of columns, and a residual


@helper
def _still_serves(factored: float, lam: float, wasted: float, m: int, k: int) -> bool:
    """A factor with more ridge than the lambda's gives steps that descend, only more of them."""
    is_cheaper = wasted + STALE_ROUNDS * m * (k + m) < cholesky(m)
    return is_cheaper and factored / 2 < lam < factored


@helper
def _look_ahead(correlations: Array, earlier: Array, ratio: float, expected: Array) -> None:
    """The correlations are piecewise linear in lambda, so their last change foretells the next."""
    for j, correlation in enumerate(correlations):
        expected[j], earlier[j] = correlation + ratio * (correlation - earlier[j]), correlation


@helper
def _next_batch(batch: int, entered: int, is_wasteful: bool) -> int:
    return max(batch // 2, 4) if is_wasteful else min(max(batch, 2 * entered), MOST_AT_ONCE)


def new_scratch(products: Products, support: Support) -> Scratch:
    (table, holds_columns, norms), capacity = products, len(support[0])
    workspace = np.empty((MOST_AT_ONCE, capacity)), np.empty((capacity, WIDTH))
    change = np.empty(table.shape[1] if holds_columns else 0)
    return workspace, np.zeros((12, len(norms))), np.empty(len(norms), np.int64), change


@InPlaceKernel
def solve_lams(
    products: Products,
    known: tuple[Array, Array, float],
    x: Array,
    penalty: tuple[Array, Array, Array, Array],
    lams: Array,
    radius: float,
    support: Support,
    progress: Progress,
    out: Array,
    scratch: Scratch,
) -> tuple[Progress, int]:
    """Solve at each lambda in turn, into the rows of `out`, and say how many were finished.

    `known` is a point, A'r there, and ||r||, which sets the size of its rounding. `x` and `support`
    are updated. With a finite `radius`, lambda rises as far as keeps the l1 norm within that.
    """
    (weights, ridge, lower, upper), (factor, order, signs) = penalty, support
    (m, lam, factored, wasted), (workspace, vectors, chosen, change) = progress, scratch
    at = Point(x, vectors[0], vectors[1], vectors[2], lower, upper, signs, vectors[3])
    anchor, reduced, scores, factored_ridge = vectors[4], vectors[5], vectors[6], vectors[7]
    earlier, expected, spare, work = vectors[8], vectors[9], vectors[10:], (chosen, scores, change)
    k, n, has_ridge, spent, batch, fall = len(x), len(change), False, 0.0, WIDTH, 0.0
    for j in range(k):
        at.inverse_norms[j], has_ridge = 1 / products[2][j], has_ridge or ridge[j] > 0
        anchor[j], at.correlations[j] = known[0][j], known[1][j]
    write_multiple(factored_ridge, factored, ridge)
    terms = known[2] + move_correlations(products, at.correlations, x, anchor, work)

    for point, least in enumerate(lams):
        last_fall, fall, idle_rounds = fall, lam - least, 0
        is_guess = 0 < fall <= 2 * last_fall
        _look_ahead(at.correlations, earlier, fall / last_fall if is_guess else 0.0, expected)
        lam = max(lam, least) if radius < np.inf else least
        for count in range(100 + 20 * k):
            if spent > costs.TURN:
                return (m, lam, factored, wasted), point
            write_multiple(at.thresholds, lam, weights)
            write_multiple(at.ridge, lam, ridge)
            is_stale = has_ridge and factored != lam
            if is_stale and not _still_serves(factored, lam, wasted, m, k):
                copy(factored_ridge, at.ridge)
                refactor(products, support, m, factored_ridge, workspace)
                factored, wasted, is_stale, spent = lam, 0.0, False, spent + cholesky(m)

            # Only at the support's minimum is some entering column sure to move the right way.
            noise, violators = 4 * EPS * terms, 0
            violation, is_stationary = write_reduced_gradient(at, order[:m], noise, reduced)
            guides = expected if is_guess else at.correlations
            if is_stationary or idle_rounds or is_guess:
                margin = noise if is_guess else noise + 2 * violation
                violators = list_violators(at, guides, margin, chosen, scores)
            seeks_radius = radius < np.inf and count < 30 + k // 4  # nothing proves that it settles
            excess = l1_norm(weights, x) - radius if seeks_radius else 0.0
            is_stationary &= abs(excess) <= 64 * EPS * radius or (excess < 0 and lam == least)
            is_done = is_stationary and not is_guess
            if is_done and not violators:
                break

            entering, before = chosen[: min(batch, violators, len(factor) - m)], m
            put_largest_first(scores[:violators], chosen, len(entering))
            solve_lower(factor, m, reduced)
            error = np.inf if is_guess else noise  # no dependent column enters on a guess
            m, is_blocked = enter(
                products,
                support,
                m,
                at,
                entering,
                guides,
                error,
                reduced,
                factored_ridge,
                workspace,
            )
            entered, is_guess = m - before, False
            if not entered and (is_done or idle_rounds > 3):
                break

            if seeks_radius:
                rise = rise_to_radius(support, m, weights, excess, least - lam, reduced, scores)
                lam = lam + rise if rise > least - lam else least
            m = step_to_minimum(support, m, x, (at.thresholds, lower, upper), reduced, spare)
            terms = np.hypot(terms, move_correlations(products, at.correlations, x, anchor, work))

            dropped = before + entered - m
            idle_rounds = 1 if entered or is_stale else idle_rounds + 1
            if entered:
                batch = _next_batch(batch, entered, is_blocked or 2 * dropped > entered)
            spent += m * k + (entered + 2 * dropped) * m * m + (k + entered * m / 2) * n
            wasted += m * (k + m) * (is_stale and count >= STALE_ROUNDS)
        copy(out[point], x)
    return (m, lam, factored, wasted), len(lams)
