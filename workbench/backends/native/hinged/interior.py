"""An interior-point method, which is only asked for the solution's face."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from problems.data.inputs import EPS, Array
from workbench.backends.candidate import Deadline
from workbench.backends.native.hinged.program import Guess, QuadraticProgram
from workbench.backends.native.hinged.system import Step
from workbench.backends.native.mehrotra import SIGNS, Pairs

MOST_STEPS = 100  # a guard: it takes 10 to 40
NEAR = 1e-7  # the relative gap from which a guess at the face is worth its cost
TO_BOUNDARY = 0.99  # the usual share of the longest step
EQUALITY = 1e-12  # its softness, without which dependent equalities would be singular


def guesses(program: QuadraticProgram, deadline: Deadline) -> Iterator[Guess]:
    """Ever better ones, of which there is at least one."""
    rows, columns, m = program.hinges.rows, program.hinges.columns, len(program.hinges.kinks)
    floor = EQUALITY * ~np.isfinite(program.ends).any(axis=0) + EPS**2
    # Steps are summed apart from this origin, whose size would else round them away.
    origin = np.zeros(rows.shape[1])
    origin, z = program.factorised(np.ones(m))(program.smooth_part(origin)[1], program.hinges.kinks)
    (height, correlations), offsets = program.smooth_part(origin), program.hinges.values(origin)
    theta, (z, pairs), least = 0 * origin, _start(program, offsets), np.inf
    for left in reversed(range(MOST_STEPS)):
        values, curved = offsets + rows @ theta, program.curved(theta)
        forces, gap = correlations - curved - columns @ z, pairs.gap
        smooth = height - theta @ (correlations - curved / 2)
        objective = abs(smooth) + abs(z @ values) + EPS * height
        newton = partial(_newton, program.factorised(pairs.softness + floor), forces, values)
        predictor = pairs.predictor(newton)
        least, is_stuck = min(least, gap), not gap <= 1e3 * least and left < MOST_STEPS - 20
        is_last = not left or deadline.passed or is_stuck or not gap > EPS * objective
        if is_last or gap <= NEAR * objective:
            is_free = predictor.falls > 0.5  # a slack vanishing faster than its part (Tapia 1980)
            yield Guess(origin + theta, z, is_free[0] * 1.0 - is_free[1])
        if is_last:
            return
        step, dz = pairs.advance(newton, predictor, TO_BOUNDARY)
        if not np.isfinite(step @ step):
            raise np.linalg.LinAlgError
        theta, z = theta + step, z + dz


def _newton(solve: Step, forces: Array, values: Array, wanted: Array) -> tuple[Array, Array]:
    return solve(forces, wanted - values)


def _start(program: QuadraticProgram, values: Array) -> tuple[Array, Pairs]:
    """z, with its slacks and the values' parts."""
    ends, is_end = program.ends, np.isfinite(program.ends)
    size = np.abs(values).mean() if values.any() else program.loss.scale / len(program.units) or 1.0
    # The most that a running sum of correlations can be. A start that is too small is the slower.
    z = (program.loss.scale * len(program.units) ** 0.5 or size) * (is_end[1] * 1.0 - is_end[0])
    parts = is_end * ((SIGNS * values).clip(0) + size)
    return z, Pairs(parts, np.where(is_end, SIGNS * (ends - z), 1.0), is_end, is_linear=False)
