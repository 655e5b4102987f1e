"""The standard form in which every built-in estimator states its optimality conditions.

With x = (theta, rows @ theta) and r = b - A theta:

    minimise    loss(r) + level * (norm(x) + sum(ridge * x^2) / 2)
    subject to  lower <= x <= upper

A point is optimal when, for some multipliers z on the rows, the correlations
q = (A' loss'(r) - rows' z, z) are a subgradient at x of everything but the loss.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np
from scipy import sparse

from problems.constraints import Constraints
from problems.inputs import Array, Matrix, constant
from problems.norms import L1Norm


class Loss(Enum):
    SQUARES = auto()  # ||r||^2 / 2
    ROOT = auto()  # ||r||
    NONE = auto()


class Role(Enum):
    """What the tuning value does."""

    LEVEL = auto()  # it is the level
    RADIUS = auto()  # norm(x) <= value stands in for the penalty
    BAND = auto()  # the level is one, and the bounds widen by value * band


@dataclass(frozen=True)
class Form:
    norm: L1Norm
    loss: Loss = Loss.SQUARES
    role: Role = Role.LEVEL
    ridge: Array | None = None
    rows: Matrix | None = None
    bounds: tuple[Array, Array] | None = None
    band: Array | None = None

    def box(self, value: float) -> tuple[Array, Array]:
        """The bounds on x at this tuning value, infinite where there are none."""
        if self.bounds is None:
            size = len(self.norm.weights)
            return constant(size, -np.inf), constant(size, np.inf)
        lower, upper = self.bounds
        if self.band is None:
            return lower, upper
        return lower - value * self.band, upper + value * self.band

    def subject_to(self, constraints: Constraints) -> "Form":
        """The form with the user's bounds, and with their constraints as its last rows."""
        if constraints.rows is None and not constraints.has_bounds:
            return self
        d, zeros = len(constraints.lower), np.zeros(len(constraints.floor))
        lower, upper = self.box(0.0)
        blocks = [rows for rows in (self.rows, constraints.rows) if rows is not None]
        return replace(
            self,
            norm=self.norm.extended(zeros),
            ridge=None if self.ridge is None else np.concatenate([self.ridge, zeros]),
            band=None if self.band is None else np.concatenate([self.band, zeros]),
            rows=sparse.vstack(blocks, format="csr") if blocks else None,
            bounds=(
                np.concatenate([constraints.lower, lower[d:], constraints.floor]),
                np.concatenate([constraints.upper, upper[d:], constraints.ceiling]),
            ),
        )
