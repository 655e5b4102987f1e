"""The standard form, which is all that the checker and the native solver know of a problem.

With x = (theta, coupling @ theta) and eta = intercept + offset + X theta:

    minimise    loss(eta) + lam * penalty(x)
    subject to  lower <= x <= upper

Linear constraints and the generalised lasso's D are rows of `coupling`. Basis pursuit and the
Dantzig selector have no loss, but a limit on the residual r = y - eta. A d by K matrix of
coefficients is the vector theta of its columns, end to end.

A point is optimal when, for some multipliers m, the correlations q = (A'u - coupling' m, m) are a
subgradient at x of everything but the loss, where u is the loss's residual.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np
from scipy import sparse

from problems.data.constraints import Constraints
from problems.data.design import Design
from problems.data.inputs import Array, Matrix, constant
from problems.losses import Loss
from problems.penalties import L1Penalty, Penalty


class Role(Enum):
    """What the tuning value does."""

    PENALTY = auto()  # it is lam
    RADIUS = auto()  # norm(x) <= value stands in for the penalty
    NOISE = auto()  # lam is one, and the root mean square of r is at most the value
    BAND = auto()  # lam is one, and each column's correlation with r is at most value * band

    @property
    def limits_residual(self) -> bool:
        return self in (Role.NOISE, Role.BAND)

    @property
    def loosening(self) -> int:
        """The sign of a change in the value that regularises less."""
        return 1 if self is Role.RADIUS else -1


@dataclass(frozen=True, eq=False)
class Form:
    design: Design
    loss: Loss
    penalty: Penalty
    role: Role = Role.PENALTY
    coupling: Matrix | None = None
    bounds: tuple[Array, Array] | None = None
    band: Array | None = None

    @property
    def size(self) -> int:
        """The length of theta."""
        return self.design.d * (len(self.loss.outputs) or 1)

    @property
    def limits_residual(self) -> bool:
        return self.role.limits_residual

    @property
    def penalises_coupling(self) -> bool:
        """Whether rows of the coupling are in the penalty, as the generalised lasso's are."""
        return bool(self.penalty.weights[self.size :].any())

    @property
    def is_penalised_fit(self) -> bool:
        """Whether it is a loss with a penalty on theta itself, so that any coupling only binds."""
        return not (self.limits_residual or self.penalises_coupling)

    @property
    def is_least_squares(self) -> bool:
        """Whether the solutions are those of least squares with one response."""
        return self.loss.power is not None and not self.loss.outputs

    @property
    def is_quadratic(self) -> bool:
        """Whether the loss is half the mean square of one response's residual."""
        return self.loss.power == 2 and not self.loss.outputs

    @property
    def box(self) -> tuple[Array, Array]:
        """The bounds on x, infinite where there are none."""
        if self.bounds is None:
            length = len(self.penalty.weights)
            return constant(length, -np.inf), constant(length, np.inf)
        return self.bounds

    def best_predictor(self, theta: Array) -> tuple[Array, float]:
        """For one response, eta with its best intercept, which is that of the centred columns."""
        eta, loss = self.design.fitted(theta), self.loss
        intercept = float(loss.best_intercept(eta, np.zeros(()))) if loss.intercept else 0.0
        return eta + intercept, intercept

    def largest_band(self) -> float:
        """The value from which on a band admits the least norm that the bounds allow."""
        assert self.band is not None
        design, theta = self.design, np.clip(0.0, *self.box)
        r = self.loss.residual(design.fitted(theta))
        correlations = design.correlations(r) * (design.norms > 0)
        return float(L1Penalty(self.band).dual_norms(correlations).max())

    def subject_to(self, constraints: Constraints) -> "Form":
        """The form with the user's bounds, and with their constraints last in `coupling`."""
        if constraints.matrix is None and not constraints.has_bounds:
            return self
        size, added, (lower, upper) = self.size, len(constraints.floor), self.box
        blocks = [block for block in (self.coupling, constraints.matrix) if block is not None]
        return replace(
            self,
            penalty=self.penalty.extended(added),
            coupling=sparse.vstack(blocks, format="csr") if blocks else None,
            bounds=(
                np.concatenate([constraints.lower, lower[size:], constraints.floor]),
                np.concatenate([constraints.upper, upper[size:], constraints.ceiling]),
            ),
        )
