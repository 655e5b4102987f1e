"""An l1 norm and bounds as one kind of term: the most of z (row @ theta - kink), low <= z <= high.

An absolute value has a finite range of z, a bound a half-line, and an equality the whole line.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from problems.data.inputs import Array, Matrix
from problems.derived import cached_property
from workbench.backends.native.faces import Lifted


@dataclass
class Hinges:
    """In `Lifted.units`, where columns and rows have unit size. Finite ranges are at lambda 1."""

    given_rows: Matrix  # these two are in the data's units
    given_kinks: Array
    ends: Array  # high, then low
    owners: Array  # the coordinate of x that each belongs to
    weighted: int  # how many are absolute values. They come first
    units: Array

    @classmethod
    def of(cls, problem: Lifted, is_penalised: bool) -> "Hinges":
        penalty, units = problem.penalty, problem.units
        lower, upper, weights = penalty.lower, penalty.upper, penalty.weights / units
        is_fixed = lower == upper
        kinds: list[tuple[Any, ...]] = [
            ((weights > 0) & is_penalised, 0.0, weights, -weights),
            (is_fixed, lower, np.inf, -np.inf),
            ((lower > -np.inf) & ~is_fixed, lower, 0.0, -np.inf),
            ((upper < np.inf) & ~is_fixed, upper, np.inf, 0.0),
        ]
        owners = np.concatenate([mask.nonzero()[0] for mask, *_ in kinds])
        terms = np.hstack([np.array(np.broadcast_arrays(*kind))[1:, kind[0]] for kind in kinds])
        rows = sparse.vstack([sparse.eye_array(problem.d, format="csr"), problem.coupling], "csr")
        weighted = int(kinds[0][0].sum())
        return cls(rows[owners], terms[0], terms[1:], owners, weighted, units)

    @cached_property
    def rows(self) -> Matrix:
        rows, units = self.given_rows.copy(), self.units
        rows.data *= units[self.owners].repeat(np.diff(rows.indptr)) / units[rows.indices]
        return rows

    @cached_property
    def kinks(self) -> Array:
        return self.given_kinks * self.units[self.owners]

    def values(self, theta: Array) -> Array:
        """rows @ theta - kinks, whose rounding a long piece of a high order would magnify.

        Small whole numbers multiply the leading half of theta's digits exactly (Dekker 1971).
        """
        theta, rows = theta / self.units[: len(theta)], self.given_rows
        large = 2.0**26 * np.abs(theta).max()
        leading = (theta + large) - large
        values = (rows @ leading - self.given_kinks) + rows @ (theta - leading)
        return values * self.units[self.owners]

    @cached_property
    def columns(self) -> Matrix:
        return self.rows.T

    @cached_property
    def sizes(self) -> Matrix:
        return abs(self.rows)

    def shares(self, q: Array, ends: Array) -> Array:
        """Each hinge's z, where those of a coordinate sum to its `q`."""
        z, own = np.empty(len(self.owners)), slice(self.weighted)
        z[own] = q[self.owners[own]].clip(ends[1, own], ends[0, own])
        left, rest = q.copy(), slice(self.weighted, None)
        left[self.owners[own]] -= z[own]
        z[rest] = left[self.owners[rest]].clip(ends[1, rest], ends[0, rest])
        return z
