"""Rows that each fuse or order two neighbours, as the ranges that `chain` takes."""

from dataclasses import dataclass

import numpy as np

from problems.data.inputs import Array, Matrix
from problems.derived import cached_property
from workbench.backends.native.penalty import BoundedPenalty


@dataclass
class Links:
    """The row that starts at `places[k]` is `steps[k]` times the next coefficient less that one.

    Before or after those rows may come a `diagonal` matrix on the last coefficients: an l1 norm.
    """

    d: int
    penalty: BoundedPenalty
    rows: slice
    places: Array | slice
    steps: Array
    diagonal: Array | None = None

    @classmethod
    def of(cls, rows: Matrix, penalty: BoundedPenalty) -> "Links | None":
        """None if the rows are no chain, or there are other bounds than on their signs."""
        (m, d), own, diagonal = rows.shape, slice(0, rows.shape[0]), None
        counts = np.diff(rows.indptr) if rows.nnz != 2 * m else np.empty(0)
        if 0 < (singles := int((counts == 1).sum())) < m and not penalty.is_bounded:
            own = slice(singles, m) if counts[0] == 1 else slice(0, m - singles)
            diagonal = rows[np.delete(np.arange(m), own)].diagonal(d - singles)
            if singles > d or not diagonal.all() or penalty.weights[:d].any():
                return None
            rows = rows[own]
        if rows.nnz != 2 * rows.shape[0] or (np.diff(rows.indptr) != 2).any():
            return None
        rows = rows if rows.has_sorted_indices else rows.sorted_indices()
        places, steps = rows.indices[::2], rows.data[1::2]
        is_chain = (rows.indices[1::2] - places == 1).all() and (places[1:] > places[:-1]).all()
        if not (is_chain and steps.all() and not (rows.data[::2] + steps).any()):
            return None
        if penalty.is_bounded:
            bounds = np.array([penalty.lower, penalty.upper])
            is_limit = np.isfinite(bounds)
            if is_limit[:, :d].any() or bounds[is_limit].any():
                return None
        return cls(
            d, penalty, own, slice(d - 1) if len(steps) == d - 1 else places, steps, diagonal
        )

    @cached_property
    def thresholds(self) -> Array:
        """Of the coefficients themselves, at lambda 1."""
        if self.diagonal is None:
            return self.penalty.weights[: self.d]
        own = np.abs(self.diagonal) * np.delete(self.penalty.weights[self.d :], self.rows)
        return np.append(np.zeros(self.d - len(own)), own)

    def ranges(self, lam: float) -> tuple[Array, Array]:
        """The least and the most z after each coefficient."""
        d, penalty, high = self.d, self.penalty, np.zeros(self.d)
        reach = np.abs(self.steps)
        reach *= penalty.weights[d:][self.rows]
        high[self.places] = reach
        high *= lam
        low = -high
        if penalty.is_bounded:
            capped, floored = penalty.upper[d:] == 0, penalty.lower[d:] == 0
            high[self.places] += np.where(np.where(self.steps > 0, capped, floored), np.inf, 0.0)
            low[self.places] -= np.where(np.where(self.steps > 0, floored, capped), np.inf, 0.0)
        return low, high

    def lifted(self, theta: Array, z: Array, shrinkage: Array | float = 0.0) -> tuple[Array, Array]:
        """x, and the rows' multipliers, which overwrite z. `shrinkage` is the l1 norm's slope."""
        d, x, z = self.d, np.empty(len(self.penalty.weights)), z[self.places]
        x[:d], values = theta, x[d:][self.rows]
        np.subtract(theta[1:][self.places], theta[self.places], out=values)
        values *= self.steps
        z /= self.steps
        if self.diagonal is None:
            return x, z
        at, count = 0 if self.rows.start else len(z), len(self.diagonal)
        x[d + at :][:count] = self.diagonal * theta[-count:]
        return x, np.insert(z, at, np.broadcast_to(shrinkage, d)[-count:] / self.diagonal)
