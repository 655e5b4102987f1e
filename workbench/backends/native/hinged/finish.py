"""From a guess at the face to the exact solution, by primal-dual active-set steps.

The steps are those of Hintermueller, Ito and Kunisch (2002). They converge only from nearby.
"""

import numpy as np

from problems.data.inputs import EPS, Array
from workbench.backends.native.hinged.program import Guess, QuadraticProgram

FREE = 1e40  # a softness that holds z still
# The softness of a pinned row. With the first, dependent rows leave z near where it started. The
# others are for long pieces of a high order, whose rows are independent but only just.
SOFTNESSES = (1e-12, 1e-19, 1e-32)
REFINEMENTS = 10  # of a linear solve: any that gain under a digit each are crawling
MOST_EXCHANGES = 12  # a guard, as they end once the wrong hinges stop becoming fewer
ROUNDING = 16 * EPS


def finished(program: QuadraticProgram, guess: Guess) -> tuple[Guess, float]:
    """The best point that the steps reach, and how many hinges are wrong there."""
    (high, low), best, fewest = program.ends, guess, np.inf
    softnesses = list(SOFTNESSES)
    for _ in range(MOST_EXCHANGES):
        while not (found := _on_face(program, guess, softnesses[0])):
            del softnesses[0]
            if not softnesses:
                return best, fewest
        theta, z, sides = found.theta, found.z, found.sides
        values, noise = program.hinges.values(theta), ROUNDING * _term_sizes(program, theta)
        margin = ROUNDING * (np.abs(z) + np.abs(z).mean() + np.abs(theta).mean()) if len(z) else z
        beyond = (z > high + margin) * 1.0 - (z < low - margin)
        is_crossed = sides * values < -noise
        wrong = int(np.count_nonzero(beyond) + np.count_nonzero(is_crossed))
        if wrong >= fewest:
            break
        best, fewest = Guess(theta, z.clip(low, high), sides * (np.abs(values) > noise)), wrong
        if not wrong:
            break
        guess = Guess(theta, best.z, sides * ~is_crossed + beyond)
    return best, fewest


def _on_face(program: QuadraticProgram, guess: Guess, softness: float) -> Guess | None:
    """The minimum with these hinges pinned and the others straight, if refinement gets there."""
    hinges, theta, is_pinned = program.hinges, guess.theta, guess.sides == 0
    z = np.where(is_pinned, guess.z, np.where(guess.sides > 0, *program.ends))
    solve, error = program.factorised(np.where(is_pinned, softness, FREE)), np.inf
    for count in range(REFINEMENTS + 1):
        forces = program.smooth_part(theta)[1] - hinges.columns @ z
        gaps = -program.hinges.values(theta) * is_pinned
        terms = (
            np.abs(z) @ hinges.sizes + np.abs(theta).max() + program.loss.scale / len(theta) ** 0.5
        )
        errors = np.r_[forces / (terms + 1e-300), gaps / (_term_sizes(program, theta) + 1e-300)]
        last, error = error, np.abs(errors).max()
        if (count and error <= 2 * EPS) or (count > 1 and not error < last / 4):
            break
        step, dz = solve(forces, gaps)
        theta, z = theta + step, z + dz * is_pinned
    return Guess(theta, z, guess.sides) if error <= 4 * ROUNDING else None


def _term_sizes(program: QuadraticProgram, theta: Array) -> Array:
    """Of each hinge's value. Where theta is to be zero, its neighbours' rounding is still felt."""
    sizes = np.abs(theta) + 1e-3 * (np.abs(theta).max() + program.loss.scale / len(theta) ** 0.5)
    return program.hinges.sizes @ sizes + np.abs(program.hinges.kinks)
