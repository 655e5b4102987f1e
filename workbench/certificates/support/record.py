"""What came of trying to prove an answer's support."""

from dataclasses import dataclass

import numpy as np

from problems.data.inputs import Array
from problems.errors import listed


@dataclass(frozen=True, eq=False)
class SupportProof:
    """It holds no data, and its size does not grow with the columns that are left out."""

    obstacle: str | None = None  # why there is no proof
    in_doubt: tuple[str, ...] = ()
    is_unique: bool = False  # whether one optimum was proven, be it with another support
    is_postponed: bool = False  # whether more work than was allowed might still give a proof
    shape: tuple[int, ...] = ()  # of the coefficients
    used: Array | None = None  # the non-zero entries of theta
    errors: Array | None = None  # for each of those

    @property
    def coef_error(self) -> Array | None:
        if self.errors is None:
            return None
        errors = np.zeros(self.shape[::-1])
        errors.reshape(-1)[self.used] = self.errors
        return errors.T

    def __str__(self) -> str:
        if self.errors is None:
            names = f" (in doubt: {listed(self.in_doubt)})" if self.in_doubt else ""
            return f"The support is not proven: {self.obstacle}{names}."
        if not self.errors.size:
            return "The support is proven: every coefficient of the exact optimum is zero."
        return (
            "The support is proven: the exact optimum has the same non-zero coefficients, each "
            f"within {1.05 * self.errors.max():.1e} of its value here."  # never rounded down
        )
