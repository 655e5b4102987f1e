"""One step of coordinate descent: on a column, or on a group of them."""

import numpy as np

from workbench.backends.compiled import helper
from workbench.backends.lanes import Lanes, anywhere, at_least, clip, reciprocal, single
from workbench.backends.native.descent.group_steps import minimise_group
from workbench.backends.native.descent.products import (
    as_index,
    correlation,
    correlations,
    subtract,
    subtract_all,
)
from workbench.backends.native.descent.state import Blocks, State, Task

OVERSHOOT = 0.14  # over-relaxation of a step, per unit of momentum; tuned on the benchmark

# Of a move: the largest error in tolerances, its squared length, and its product with the velocity.
Outcome = tuple[Lanes, Lanes, Lanes]


@helper
def _move(task: Task, state: State, j: int, ahead: Lanes, new: Lanes) -> tuple[Lanes, Lanes]:
    """Put x[j] at `new`. Returns the step and the velocity, in the units of the residual."""
    scale, velocity = task.norms[j] * reciprocal(task.unit), new - state.x[j]
    state.x[j], state.velocity[j] = new, velocity
    return (new - ahead) * scale, velocity * scale


@helper
def visit_column(task: Task, j: int, lam: Lanes, momentum: Lanes, state: State) -> Outcome:
    (weights, ridge, lower, upper), norm = task.terms, task.norms[j]
    ahead = state.x[j] + momentum * state.velocity[j]
    curvature = norm**2 * reciprocal(1 + OVERSHOOT * momentum)
    target = state.anchor[j] + curvature * ahead
    target += norm * task.unit * correlation(task.scaled_readers, j, state.change)
    threshold, curvature = lam * weights[j], curvature + lam * ridge[j]
    new = clip(
        (target - clip(target, -threshold, threshold)) * reciprocal(curvature), lower[j], upper[j]
    )
    step, velocity = _move(task, state, j, ahead, new)
    if anywhere(step != 0):
        subtract(task.scaled, j, single(step), state.change)
    tolerance = lam * task.tolerances[j] + task.noise * norm
    return abs(new - ahead) * (curvature * reciprocal(tolerance)), step * step, step * velocity


@helper
def visit_group(
    task: Task, blocks: Blocks, block: int, lam: Lanes, momentum: Lanes, state: State
) -> Outcome:
    starts, basis_starts, bases, curvatures, shares = blocks
    weights, _, lower, upper = task.terms
    a, b = as_index(starts[block]), as_index(starts[block + 1])
    size, scratch, boost = b - a, state.scratch, 1 + OVERSHOOT * momentum
    ahead, boosted, news = scratch[:size], scratch[size : 2 * size], scratch[2 * size : 3 * size]
    steps, presence, dual_square = state.steps[:size], 0.0, 0.0
    correlations(task.scaled, a, state.change, steps)  # borrowed, as it has the right precision
    for i in range(size):
        x, velocity = state.x[a + i], state.velocity[a + i]
        slope = state.anchor[a + i] + task.norms[a + i] * task.unit * steps[i]
        ahead[i], boosted[i] = x + momentum * velocity, boost * slope
        presence += abs(x) + abs(velocity)
        beyond = at_least(abs(slope) * reciprocal(weights[a + i]) - shares[a] * lam, 0.0)
        dual_square += beyond * beyond
    if not (anywhere(presence > 0) or anywhere(np.sqrt(dual_square) > (1 - shares[a]) * lam)):
        return presence, presence, presence  # it stays at rest
    own, basis = (weights[a:b], lower[a:b], upper[a:b], shares[a]), bases[basis_starts[block] :]
    change = minimise_group(
        ahead, boosted, own, basis, curvatures[a:b], boost * lam, news, scratch[3 * size :]
    )
    square, agreement = 0.0, 0.0
    for i in range(size):
        step, velocity = _move(task, state, a + i, ahead[i], news[i])
        steps[i], square, agreement = step, square + step * step, agreement + step * velocity
    if anywhere(square > 0):
        subtract_all(task.scaled, a, steps, state.change)
    tolerance = lam * (task.tolerances[a] / weights[a]) + task.noise * np.sqrt(
        size * curvatures[b - 1]
    )
    # Only the error along a group's coefficients adds to the gap, so it gets twice the tolerance.
    return np.sqrt(change) / (2 * tolerance), square, agreement
