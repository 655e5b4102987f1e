"""Mehrotra's (1992) predictor-corrector method, which is only asked for the solution's face.

A hinge's value is split into a positive and a negative part. Each is complementary to the slack
that z has at one end of its range. Arrays of two rows hold the upper end and then the lower.
"""

from collections.abc import Iterator

import numpy as np

from problems.data.inputs import EPS, Array
from workbench.backends.candidate import Deadline
from workbench.backends.native.hinged.program import Guess, QuadraticProgram

MOST_STEPS = 100  # a guard: it takes 10 to 40
NEAR = 1e-7  # the relative gap from which a guess at the face is worth its cost
TO_BOUNDARY = 0.99  # the usual share of the longest step
EQUALITY = 1e-12  # its softness, without which dependent equalities would be singular
SIGNS = np.array([[1.0], [-1.0]])


def guesses(program: QuadraticProgram, deadline: Deadline) -> Iterator[Guess]:
    """Ever better ones, of which there is at least one."""
    rows, columns, m = program.hinges.rows, program.hinges.columns, len(program.hinges.kinks)
    is_end = np.isfinite(program.ends)
    absent, floor = 1.0 - is_end, EQUALITY * ~is_end.any(axis=0) + EPS**2
    # Steps are summed apart from this origin, whose size would else round them away.
    origin = np.zeros(rows.shape[1])
    origin, z = program.factorised(np.ones(m))(program.smooth_part(origin)[1], program.hinges.kinks)
    (height, correlations), offsets = program.smooth_part(origin), program.hinges.values(origin)
    theta, (z, parts, slacks) = 0 * origin, _start(program, offsets)
    count, least = max(np.count_nonzero(is_end), 1), np.inf
    for left in reversed(range(MOST_STEPS)):
        values, curved = offsets + rows @ theta, program.curved(theta)
        forces, gap = correlations - curved - columns @ z, float(np.vdot(parts, slacks))
        smooth = height - theta @ (correlations - curved / 2)
        objective = abs(smooth) + abs(z @ values) + EPS * height
        ratios = parts / slacks
        solve = program.factorised(ratios[0] + ratios[1] + floor)

        step, dz = solve(forces, -values)
        falls = SIGNS * dz / slacks * is_end  # of the slacks, as shares. The parts' are the rest
        least, is_stuck = min(least, gap), not gap <= 1e3 * least and left < MOST_STEPS - 20
        is_last = not left or deadline.passed or is_stuck or not gap > EPS * objective
        if is_last or gap <= NEAR * objective:
            is_free = falls > 0.5  # a slack that vanishes faster than its part (Tapia 1980)
            yield Guess(origin + theta, z, is_free[0] * 1.0 - is_free[1])
        if is_last:
            return
        length = 1 / max(falls.max(), 1 - falls.min(), 1.0)
        cross = parts * falls * (1 - falls)
        ahead = (1 - length) * gap + length**2 * np.vdot(cross, slacks)
        aims = is_end * ((ahead / gap) ** 3 * gap / count) / slacks - cross

        step, dz = solve(forces, aims[0] - aims[1] - values)
        falls = SIGNS * dz / slacks * is_end
        rises = aims + parts * (falls - 1)
        length = TO_BOUNDARY / max(falls.max(), -(rises / (parts + absent)).min(), TO_BOUNDARY)
        if not np.isfinite(length * (step @ step)):
            raise np.linalg.LinAlgError
        theta, z = theta + length * step, z + length * dz
        parts += length * rises
        slacks *= 1 - length * falls


def _start(program: QuadraticProgram, values: Array) -> tuple[Array, Array, Array]:
    """z, the parts and the slacks. An absent end has a part of zero and a slack of one."""
    ends, is_end = program.ends, np.isfinite(program.ends)
    size = np.abs(values).mean() if values.any() else program.loss.scale / len(program.units) or 1.0
    # The most that a running sum of correlations can be. A start that is too small is the slower.
    z = (program.loss.scale * len(program.units) ** 0.5 or size) * (is_end[1] * 1.0 - is_end[0])
    return z, is_end * ((SIGNS * values).clip(0) + size), np.where(is_end, SIGNS * (ends - z), 1.0)
