"""The checker's own products with the design. Each row of an array is one point."""

from collections.abc import Iterator

import numpy as np

from problems.data.design import Design
from problems.data.inputs import ALL, Array
from problems.data.matrices import CACHED_CELLS, dense, rows_of, spans
from workbench.certificates.bound.conjugate import FAR
from workbench.costs import share_of_all


class LinearMap:
    """A, for each of K predictors: the Kronecker product of an identity and A, never formed.

    Its columns are laid out like theta, and a vector u holds the K predictors' rows end to end.
    """

    def __init__(self, design: Design, outputs: int) -> None:
        self.design, self.outputs, self.root_weights = design, outputs, np.sqrt(design.weights)
        self.norms, self.centres = (
            np.tile(each, outputs) if outputs > 1 else each
            for each in (design.norms, design.centres)
        )

    def stored_norms(self, chosen: Array | slice = ALL) -> Array:
        """At least the norms of the columns before centring, which set the size of rounding."""
        return self.norms[chosen] + np.abs(self.centres[chosen])

    def units(self, chosen: Array | slice = ALL) -> Array:
        """What to divide each column by for unit norm: one for a column that does not vary."""
        return np.where(self.norms[chosen] > 0, self.norms[chosen], 1.0)

    def fitted(self, x: Array, used: Array) -> Array:
        """The design's `matrix`, not centred, times the coefficients `x` of the columns `used`."""
        return self._fitted(*self.by_output(x, used)).reshape(len(x), -1)

    def by_output(self, x: Array, used: Array) -> tuple[Array, Array]:
        """The same coefficients with a row for each point and predictor, and their columns of X."""
        if self.outputs == 1:
            return x, used
        columns, places = np.unique(used % self.design.d, return_inverse=True)
        spread = np.zeros((len(x), self.outputs, len(columns)))
        spread[:, used // self.design.d, places] = x
        return spread.reshape(len(x) * self.outputs, len(columns)), columns

    def correlations(self, u: Array, chosen: Array | slice = ALL) -> Array:
        """A'u on the chosen columns. A constant column's is exactly zero."""
        by_output = u.reshape(-1, self.design.n)
        if self.outputs == 1 or isinstance(chosen, slice):
            return self._correlations(by_output, chosen).reshape(len(u), -1)
        columns, places = np.unique(chosen % self.design.d, return_inverse=True)
        products = self._correlations(by_output, columns).reshape(len(u), self.outputs, -1)
        return products[:, chosen // self.design.d, places]

    def term_sizes(self, u: Array, chosen: Array) -> Array:
        """The sum of the sizes of the terms in each of these correlations, before centring.

        Each row counts for at least the column's smallest entry, which centring spreads to all.
        """
        design, by_output = self.design, np.abs(u.reshape(-1, self.design.n)) * self.root_weights
        columns, places = np.unique(chosen % design.d, return_inverse=True)
        sizes = np.empty((len(by_output), len(columns)))
        if design.is_sparse:
            block = abs(design.matrix[:, columns])
            block.eliminate_zeros()
            least = block.min(axis=0, explicit=True).toarray().ravel()
            block.data -= least.repeat(np.diff(block.indptr))
            sizes = by_output @ block + np.outer(by_output.sum(1), np.where(least > 0, least, FAR))
        else:
            for span in spans(len(columns), CACHED_CELLS // design.n):
                block = np.abs(design.matrix[:, columns[span]])
                sizes[:, span] = by_output @ block.clip(block.min(0, initial=FAR, where=block > 0))
        return sizes.reshape(len(u), self.outputs, -1)[:, chosen // design.d, places]

    def centred_columns(self, chosen: Array) -> Array:
        """The move of eta that each of these coefficients makes, a row each."""
        design, columns = self.design, chosen % self.design.d
        block = dense(design.matrix[:, columns]) - self.centres[chosen]
        block = (block * (self.norms[chosen] > 0)).T
        if self.outputs == 1:
            return block
        moves = np.zeros((len(chosen), self.outputs, design.n))
        moves[np.arange(len(chosen)), chosen // design.d] = block
        return moves.reshape(len(chosen), self.outputs * design.n)

    def is_worth_gathering(self, points: int, columns: int) -> bool:
        return share_of_all(self.design.matrix, points, columns) < 1

    def _fitted(self, x: Array, used: Array) -> Array:
        design = self.design
        if design.is_sparse:
            return np.ascontiguousarray((design.matrix[:, used] @ x.T).T)
        if not self.is_worth_gathering(len(x), len(used)):
            coefs = np.zeros((len(x), design.d))
            coefs[:, used] = x
            return coefs @ design.matrix.T
        parts = (x[:, span] @ rows for span, rows in self._gathered(used, len(x)))
        fitted = next(parts)
        for part in parts:
            fitted += part
        return fitted

    def _correlations(self, u: Array, chosen: Array | slice) -> Array:
        design, weighted = self.design, u * self.root_weights
        if isinstance(chosen, slice) or not self.is_worth_gathering(len(u), len(chosen)):
            products = (weighted @ design.matrix)[:, chosen]
        elif design.is_sparse:
            products = np.ascontiguousarray(weighted @ design.matrix[:, chosen])
        else:
            products = np.hstack([weighted @ rows.T for _, rows in self._gathered(chosen, len(u))])
        if design.is_centred:
            products -= (u @ self.root_weights)[:, None] * design.centres[chosen]
        if design.has_constant_columns:
            products[:, design.norms[chosen] == 0] = 0.0
        return products

    def _gathered(self, chosen: Array, points: int) -> Iterator[tuple[slice, Array]]:
        """Columns of a dense `matrix` as rows, in blocks that are still in the cache when used."""
        for span in spans(len(chosen) or 1, max(CACHED_CELLS // self.design.n, 4 * points)):
            yield span, rows_of(self.design.matrix.T, chosen[span])
