"""The check of a solver's claim that a cone program is unbounded.

Solvers make that claim falsely on data in large units. The check gives the relative change in the
entries of the data under which the solver's ray would be a proof, so small is good.
"""

import math
from collections.abc import Iterator

import numpy as np

from problems.cone_program import ConeAnswer
from problems.data.inputs import Array
from workbench.certificates.cone.geometry import Blocks, move_into, ratio


def unboundedness_residual(answer: ConeAnswer) -> float:
    """The objective falls for ever along x if -Ax is in the cone, Px = 0 and c'x < 0."""
    program, best = answer.program, math.inf
    P, c, A, blocks = program.P, program.c, program.A, Blocks(program.cones)
    for x in without_noise(answer.x):
        if c @ x < 0:
            slack = np.where(program.absent, 0, -(A @ x))
            violation = blocks.largest(move_into(program.cones, slack, dual=False))
            leaving = ratio(violation, blocks.largest(abs(A) @ np.abs(x))).max(initial=0)
            curving = ratio(np.abs(P @ x), abs(P) @ np.abs(x)).max()
            best = min(best, max(leaving, curving) / _margin(c, x))
    return float(best)


def without_noise(ray: Array) -> Iterator[Array]:
    """Solvers leave small entries where a ray has zeros. Any cut-off that gives a proof will do."""
    if np.isfinite(ray).all():
        sizes = np.abs(ray)
        cuts = sizes.max(initial=0) * np.array([0, 1e-12, 1e-9, 1e-7, 1e-5, 1e-3])
        for cut in {np.count_nonzero(sizes > cut): cut for cut in cuts}.values():
            yield np.where(sizes > cut, ray, 0)


def _margin(data: Array, ray: Array) -> float:
    return -(data @ ray) / (np.abs(data) @ np.abs(ray))
