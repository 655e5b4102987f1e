"""How far a vector is from a product of cones, or from its dual.

Each cone has a fixed direction in its interior. The shortest move along it that reaches the cone
is within a constant of the distance, and unlike a projection it is simple for every cone.
"""

from collections.abc import Callable, Iterator
from itertools import groupby

import numpy as np

from problems.cone_program import Cones, SquareCones
from problems.data.inputs import Array


class Blocks:
    """Reductions over the rows of each cone."""

    def __init__(self, cones: Cones) -> None:
        self.sizes = cones.block_sizes()
        self._starts = np.cumsum(self.sizes) - self.sizes

    def total(self, values: Array) -> Array:
        return np.add.reduceat(values, self._starts)

    def largest(self, values: Array) -> Array:
        return np.maximum.reduceat(np.abs(values), self._starts)

    def spread(self, values: Array) -> Array:
        return np.repeat(values, self.sizes)


def ratio(top: Array | float, bottom: Array | float) -> Array:
    """top / bottom, with 0 / 0 = 0."""
    with np.errstate(all="ignore"):
        return np.where(top == 0, 0.0, np.divide(top, bottom))


def squares_excess(squares: SquareCones, vector: Array) -> Array:
    """By how much each tail's squared norm is too large, for a `vector` in the squares' basis."""
    allowed = 2 * vector[squares.heads] * vector[squares.heads + 1]
    return np.maximum(squares.tail_norms(vector) ** 2 - allowed, 0)


def move_into(cones: Cones, vector: Array, *, dual: bool) -> Array:
    """A short step that takes `vector` into the cone, or into its dual cone."""
    return np.concatenate([step.ravel() for step in _steps(cones, vector, dual)])


def _steps(cones: Cones, vector: Array, dual: bool) -> Iterator[Array]:
    def take(count: int, size: int) -> Array:
        nonlocal vector
        blocks, vector = np.split(vector, [count * size])
        return blocks.reshape(count, size)

    equalities = take(cones.zero, 1)
    yield np.zeros_like(equalities) if dual else -equalities
    yield np.maximum(-take(cones.nonnegative, 1), 0)
    for size, run in groupby(cones.second_order):
        blocks = take(len(list(run)), size)
        excess = np.linalg.norm(blocks[:, 1:], axis=1) - blocks[:, 0]
        yield np.outer(np.maximum(excess, 0), np.arange(size) == 0)
    for order, run in groupby(cones.semidefinite):
        yield _semidefinite(take(len(list(run)), cones.stored_entries(order)), order, cones)
    if cones.exponential:
        yield _exponential(take(cones.exponential, 3), dual)
    for size, group in groupby(cones.power, key=len):
        exponents = np.array(list(group))
        yield _power(take(len(exponents), size + 1), exponents, dual)


def _semidefinite(blocks: Array, order: int, cones: Cones) -> Array:
    layout = cones.layout(order)
    smallest = np.linalg.eigvalsh(layout.matrices(blocks))[:, 0]
    return np.outer(np.maximum(-smallest, 0), layout.rows == layout.columns)


def _exponential(blocks: Array, dual: bool) -> Array:
    from scipy.special import rel_entr  # slow to load, and few models have this cone

    def inside(points: Array) -> Array:
        u, v, w = points.T
        return rel_entr(-u, w) <= v - u if dual else rel_entr(v, w) <= -u

    return _bisect(blocks, np.array([-1.0, 1.0, 1.0]), inside)


def _power(blocks: Array, exponents: Array, dual: bool) -> Array:
    def inside(points: Array) -> Array:
        bases = points[:, :-1] / exponents if dual else points[:, :-1]
        mean = np.prod(np.abs(bases) ** exponents, axis=1)
        return (bases >= 0).all(axis=1) & (np.abs(points[:, -1]) <= mean)

    return _bisect(blocks, np.append(np.ones(exponents.shape[1]), 0), inside)


def _bisect(blocks: Array, direction: Array, inside: Callable[[Array], Array]) -> Array:
    """Bisect on the logarithm of the step, which finds it to 0.1% whatever its size."""
    enough = 8 * np.abs(blocks).max(axis=1)
    low, high = np.full(len(blocks), -60.0), np.zeros(len(blocks))
    for _ in range(16):
        middle = (low + high) / 2
        reached = inside(blocks + np.outer(enough * 2**middle, direction))
        low, high = np.where(reached, low, middle), np.where(reached, middle, high)
    return np.outer(np.where(inside(blocks), 0, enough * 2**high), direction)
