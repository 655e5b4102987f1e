"""A convex, piecewise linear function of x = (v, M v), as a sum of terms with one kink each."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from problems.data.inputs import Array


class Operator(Protocol):
    """M, which is never formed. Its entries have a size near one, or less."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def stored(self) -> int:
        """How many numbers it is made from."""

    def times(self, v: Array) -> Array: ...

    def transposed_times(self, u: Array) -> Array: ...

    def block(self, rows: Array, columns: Array) -> Array:
        """Dense, for ascending indices."""


@dataclass
class Kinks:
    """Term t is a function of x[entry[t]], with one slope `below` the point `at` and one `above`.

    An infinite slope is a constraint.
    """

    entry: Array
    at: Array
    below: Array
    above: Array
    size: Array  # against which a change in `at` is small

    @classmethod
    def of(cls, *groups: tuple[Any, ...]) -> "Kinks":
        """Each group has the five fields, which broadcast. A kink at infinity is left out."""
        fields = zip(*(np.broadcast_arrays(*group) for group in groups), strict=True)
        whole = cls(*map(np.concatenate, fields))
        return whole.take(np.isfinite(whole.at))

    def take(self, terms: Array) -> "Kinks":
        return Kinks(*(each[terms] for each in vars(self).values()))

    def with_slopes(self, below: Array, above: Array) -> "Kinks":
        """With these for its first terms."""
        below, above = (
            np.concatenate([new, old[len(new) :]])
            for new, old in ((below, self.below), (above, self.above))
        )
        return replace(self, below=below, above=above)

    def slopes(self, side: Array) -> Array:
        """`side` is -1 below a kink and 1 above it. A term that is pinned on it has 0 for both."""
        return np.where(side > 0, self.above, np.where(side < 0, self.below, 0.0))

    def breaks(self, side: Array) -> Array:
        """Which terms are constraints that these sides break."""
        return np.isinf(np.where(side > 0, self.above, self.below)) & (side != 0)

    def priced(self, side: Array, price: float) -> "Kinks":
        """With a finite jump in slope at each constraint that is broken."""
        if not (is_broken := self.breaks(side)).any():
            return self
        below = np.where(is_broken & (side < 0), self.above - price, self.below)
        above = np.where(is_broken & (side > 0), self.below + price, self.above)
        return replace(self, below=below, above=above)

    def perturbed(self, share: float, variables: int) -> Array:
        """`at`, with the rows' kinks moved at random so that none tie (Charnes 1952).

        Constraints only widen, so that they still agree with each other.
        """
        moves = np.random.default_rng(0).uniform(0.1, 1, len(self.at)) * share * self.size
        moves[self.below == -np.inf] *= -1
        return self.at + moves * (self.entry >= variables)
