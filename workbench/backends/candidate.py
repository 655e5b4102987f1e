"""What a backend hands over, and the clock that it works against."""

import math
import time
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from problems.inputs import Array, Matrix

MOST_DENSE_COLUMNS = 10_000  # a path with more is stored sparsely


@dataclass(frozen=True)
class Candidates:
    """Proposed answers, one row per tuning value.

    Where `columns` is given, `coefs[:, i]` belongs to `columns[i]`, and all else is zero.
    """

    coefs: Array
    multipliers: Array | None = None  # of the standard form's rows: hints for the checker
    columns: Array | None = None  # distinct, in any order

    def scattered(self, d: int) -> Array:
        """The coefficients of all `d` columns."""
        if self.columns is None:
            return self.coefs
        coefs = np.zeros((len(self.coefs), d))
        coefs[:, self.columns] = self.coefs
        return coefs


class Deadline:
    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds
        self._end = math.inf if seconds is None else time.monotonic() + seconds

    def expire(self) -> None:
        """Make whatever works against this deadline stop, in any thread."""
        self.seconds, self._end = self.seconds or 0.0, -math.inf

    @property
    def passed(self) -> bool:
        return time.monotonic() > self._end

    @property
    def remaining(self) -> float | None:
        return None if self.seconds is None else max(self._end - time.monotonic(), 1e-3)


def compact(coefs: Array) -> Matrix:
    """A copy of these rows of coefficients, sparse if they are wide."""
    if coefs.shape[1] <= MOST_DENSE_COLUMNS:
        return coefs.copy()
    used = np.flatnonzero(coefs.any(axis=0))
    rows = sparse.csr_array(coefs[:, used])
    return sparse.csr_array((rows.data, used[rows.indices], rows.indptr), shape=coefs.shape)


def stacked(parts: list[Matrix]) -> Matrix:
    return sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.vstack(parts)


def dense(coefs: Matrix) -> Array:
    return coefs.toarray() if sparse.issparse(coefs) else coefs
