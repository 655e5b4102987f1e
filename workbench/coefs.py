"""Answers on their support alone, which is how solvers hand them to the checker."""

from dataclasses import dataclass

import numpy as np

from problems.data.inputs import Array


@dataclass
class Coefs:
    """A theta in each row, which is zero outside the ascending columns `used`."""

    used: Array
    values: Array
    guesses: Array | None = None  # where the search for each point's best intercept starts

    @classmethod
    def of(
        cls, coefs: Array, columns: Array | None = None, guesses: Array | None = None
    ) -> "Coefs":
        """A copy of `coefs`, which belong to `columns` or else to all, without its zeros."""
        kept = coefs[0].nonzero()[0] if len(coefs) == 1 else np.flatnonzero(coefs.any(axis=0))
        if columns is not None:
            kept = kept[columns[kept].argsort()]
        return cls(kept if columns is None else columns[kept], coefs.take(kept, axis=1), guesses)

    def at(self, points: list[int] | slice) -> "Coefs":
        guesses = None if self.guesses is None else self.guesses[points]
        return Coefs.of(self.values[points], self.used, guesses)

    def on(self, columns: Array) -> Array:
        """The coefficients of these ascending columns, which include all that are used."""
        if len(columns) == len(self.used):
            return self.values
        coefs = np.zeros((len(self.values), len(columns)))
        coefs[:, columns.searchsorted(self.used)] = self.values
        return coefs

    def times(self, vector: Array, shape: tuple[int, ...]) -> Array:
        """The product of each predictor's coefficients with its part of a vector like theta."""
        if len(shape) == 1:
            return self.values @ vector[self.used]
        is_own = (self.used // (len(vector) // shape[1]))[:, None] == np.arange(shape[1])
        return self.values @ (vector[self.used, None] * is_own)
