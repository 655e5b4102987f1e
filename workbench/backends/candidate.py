"""What a backend hands over, and the clock that it works against."""

import math
import time
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from problems.inputs import Array, Matrix

MOST_DENSE_COLUMNS = 10_000  # a path with more is stored sparsely


@dataclass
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

    def stored(self, d: int) -> Matrix:
        """The same as a path holds them: sparse if they are wide."""
        if d <= MOST_DENSE_COLUMNS:
            return self.scattered(d)
        used = np.flatnonzero(self.coefs.any(axis=0))
        columns = used if self.columns is None else self.columns[used]
        order = columns.argsort()
        rows = sparse.csr_array(self.coefs[:, used[order]])
        entries = rows.data, columns[order][rows.indices], rows.indptr
        return sparse.csr_array(entries, shape=(len(self.coefs), d))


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
    stored = Candidates(coefs).stored(coefs.shape[1])
    return coefs.copy() if stored is coefs else stored


def stacked(parts: list[Matrix]) -> Matrix:
    return sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.vstack(parts)


def dense(coefs: Matrix) -> Array:
    return coefs.toarray() if sparse.issparse(coefs) else coefs
