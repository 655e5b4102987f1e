"""What a lecture's experiments can be set to."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from problems.data.inputs import Array, as_count, as_number
from problems.errors import InputError

DESIGNS = ("independent", "toeplitz", "equicorrelated")
# Each has unit variance. The last is not sub-Gaussian.
TAILS: dict[str, Callable[[np.random.Generator, int], Array]] = {
    "gaussian": lambda random, size: random.standard_normal(size),
    "rademacher": lambda random, size: random.choice([-1.0, 1.0], size),
    "student": lambda random, size: random.standard_t(3, size) / math.sqrt(3),
}
# The limits that the manual states.
MOST_CELLS, MOST_COLUMNS, MOST_DRAWS = 1_000_000, 10_000, 10_000
NOISE_RANGE = (1e-3, 1e3)  # beside coefficients of size one


@dataclass(frozen=True)
class Settings:
    """The truth has `k` of `d` coefficients equal to +1 or -1, and there are `n` rows.

    `noise` is the noise's standard deviation and `tails` its distribution. `correlation` is
    that of neighbouring columns in a toeplitz design, and of all in an equicorrelated one.
    `n_jobs` is joblib's count of workers, which no result depends on.
    """

    n: int = 100
    d: int = 500
    k: int = 5
    noise: float = 0.5
    tails: str = "gaussian"
    design: str = "independent"
    correlation: float = 0.0
    draws: int = 50
    seed: int = 0
    n_jobs: int | None = None

    @classmethod
    def checked(cls, **given: Any) -> Self:
        """From a user's keywords. A correlated design has correlation 0.5 unless told."""
        known = [field.name for field in fields(cls)]
        if unknown := sorted(set(given) - set(known)):
            raise InputError(f"The lecture has no setting {unknown[0]!r}. Try {', '.join(known)}.")
        is_independent = given.get("design", cls.design) == "independent"
        return cls(**{"correlation": 0.0 if is_independent else 0.5, **given})

    def __post_init__(self) -> None:
        for name, least in (("n", 4), ("d", 2), ("k", 1), ("draws", 2), ("seed", 0)):
            as_count(getattr(self, name), name, least)
        _require_one_of(self.design, "design", DESIGNS)
        _require_one_of(self.tails, "tails", TAILS)
        if self.k >= self.d:
            raise InputError(f"k is {self.k}, but a sparse truth needs k below d ({self.d}).")
        if self.d > MOST_COLUMNS or self.n * self.d > MOST_CELLS or self.draws > MOST_DRAWS:
            raise InputError(
                f"The lecture takes d up to {MOST_COLUMNS:,}, n times d up to {MOST_CELLS:,} and "
                f"up to {MOST_DRAWS:,} draws. Lower them."
            )
        if not NOISE_RANGE[0] <= as_number(self.noise, "noise") <= NOISE_RANGE[1]:
            raise InputError(
                f"noise must be from {NOISE_RANGE[0]:g} to {NOISE_RANGE[1]:g}, beside true "
                f"coefficients of size one, but it is {self.noise:g}."
            )
        if as_number(self.correlation, "correlation") >= 1:
            raise InputError(f"correlation must be below 1, but it is {self.correlation:g}.")
        if self.correlation and self.design == "independent":
            raise InputError("correlation needs the design toeplitz or equicorrelated.")

    @property
    def standard_error(self) -> float:
        """Of one observation in the sequence model."""
        return self.noise / math.sqrt(self.n)

    def __str__(self) -> str:
        correlation = f" with correlation {self.correlation:g}" if self.correlation else ""
        return (
            f"n = {self.n}, d = {self.d}, k = {self.k}, {self.tails} noise of size {self.noise:g}, "
            f"{self.design} columns{correlation}, {self.draws} draws, seed {self.seed}"
        )


def _require_one_of(value: Any, name: str, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, but it is {value!r}.")
