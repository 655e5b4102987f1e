"""One step of coordinate descent: on a column, or on a group of them."""

import numpy as np

from workbench.backends.compiled import helper
from workbench.backends.lanes import Lanes, anywhere, clip, reciprocal, single
from workbench.backends.native.descent.group_steps import minimise_group
from workbench.backends.native.descent.products import (
    correlation,
    correlations,
    subtract,
    subtract_all,
)
from workbench.backends.native.descent.state import Blocks, State, Task

OVERSHOOT = 0.14  # of a step, per unit of momentum
GROUP_SLACK = 2.0  # times a column's: only the error along a group's coefficients adds to the gap

# Of a move: the largest error in slacks, its squared length, and its product with the velocity.
Outcome = tuple[Lanes, Lanes, Lanes]


@helper
def _move(task: Task, state: State, j: int, ahead: Lanes, new: Lanes) -> tuple[Lanes, Lanes]:
    """Put x[j] at `new`. Returns the step and the velocity, in the units of the residual."""
    scale, velocity = task.norms[j] * reciprocal(task.unit), new - state.x[j]
    state.x[j], state.velocity[j] = new, velocity
    return (new - ahead) * scale, velocity * scale


@helper
def visit_column(task: Task, j: int, level: Lanes, momentum: Lanes, state: State) -> Outcome:
    (weights, ridge, lower, upper), norm = task.terms, task.norms[j]
    ahead = state.x[j] + momentum * state.velocity[j]
    bend = norm**2 * reciprocal(1 + OVERSHOOT * momentum)
    pull = state.anchor[j] + bend * ahead
    pull += norm * task.unit * correlation(task.scaled, j, state.change)
    kink, bend = level * weights[j], bend + level * ridge[j]
    new = clip((pull - clip(pull, -kink, kink)) * reciprocal(bend), lower[j], upper[j])
    step, velocity = _move(task, state, j, ahead, new)
    if anywhere(step != 0):
        subtract(task.scaled, j, single(step), state.change)
    slack = level * task.slopes[j] + task.noise * norm
    return abs(new - ahead) * (bend * reciprocal(slack)), step * step, step * velocity


@helper
def visit_group(
    task: Task, blocks: Blocks, block: int, level: Lanes, momentum: Lanes, state: State
) -> Outcome:
    (starts, basis_starts, bases, curvatures), (weights, _, lower, upper) = blocks, task.terms
    a, b = starts[block], starts[block + 1]
    size, room, boost = b - a, state.scratch, 1 + OVERSHOOT * momentum
    ahead, gradient, news = room[:size], room[size : 2 * size], room[2 * size : 3 * size]
    steps, presence, strength = state.steps[:size], 0.0, 0.0
    correlations(task.scaled, a, state.change, steps)  # borrowed, as it has the right precision
    for i in range(size):
        x, velocity = state.x[a + i], state.velocity[a + i]
        slope = state.anchor[a + i] + task.norms[a + i] * task.unit * steps[i]
        ahead[i], gradient[i] = x + momentum * velocity, boost * slope
        presence += abs(x) + abs(velocity)
        strength += slope * slope * reciprocal(weights[a + i] ** 2)
    if not (anywhere(presence > 0) or anywhere(strength > level * level)):
        return presence, presence, presence  # it stays at rest
    own, basis = (weights[a:b], lower[a:b], upper[a:b]), bases[basis_starts[block] :]
    change = minimise_group(
        ahead, gradient, own, basis, curvatures[a:b], boost * level, news, room[3 * size :]
    )
    square, agreement = 0.0, 0.0
    for i in range(size):
        step, velocity = _move(task, state, a + i, ahead[i], news[i])
        steps[i], square, agreement = step, square + step * step, agreement + step * velocity
    if anywhere(square > 0):
        subtract_all(task.scaled, a, steps, state.change)
    slack = level * (task.slopes[a] / weights[a]) + task.noise * np.sqrt(size * curvatures[b - 1])
    return np.sqrt(change) / (GROUP_SLACK * slack), square, agreement
