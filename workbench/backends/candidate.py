"""What a backend hands over, and the clock that it works against."""

import math
import time
from dataclasses import dataclass

import numpy as np

from problems.data.inputs import Array


@dataclass
class Candidates:
    """Proposed answers, one row per tuning value.

    Where `columns` is given, `coefs[:, i]` belongs to `columns[i]`, and all else is zero.
    """

    coefs: Array
    multipliers: Array | None = None  # of the standard form's rows: hints for the checker
    columns: Array | None = None  # distinct, in any order
    duals: Array | None = None  # the checker's z, where the answers leave it open: hints too
    guesses: Array | None = None  # at the intercepts of the design's `matrix`: also hints

    def scattered(self, d: int) -> Array:
        """The coefficients of all `d` columns."""
        if self.columns is None:
            return self.coefs
        coefs = np.zeros((len(self.coefs), d))
        coefs[:, self.columns] = self.coefs
        return coefs


class Deadline:
    """Pickled, it carries the seconds that are left: another machine's clock starts elsewhere."""

    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds
        self._end = math.inf if seconds is None else time.monotonic() + seconds

    def __getstate__(self) -> tuple[float | None, float]:
        return self.seconds, self._end - time.monotonic()

    def __setstate__(self, state: tuple[float | None, float]) -> None:
        self.seconds, left = state
        self._end = time.monotonic() + left

    def expire(self) -> None:
        """Make whatever works against this deadline stop, in any thread."""
        self.seconds, self._end = self.seconds or 0.0, -math.inf

    @property
    def passed(self) -> bool:
        return time.monotonic() > self._end

    @property
    def remaining(self) -> float | None:
        return None if self.seconds is None else max(self._end - time.monotonic(), 1e-3)

    @property
    def advice(self) -> str:
        """What to tell a user who got no certified answer."""
        if self.passed:
            return f"The time limit of {self.seconds:g} s ran out. Raise time_limit."
        return "Try another backend or a larger tol."
