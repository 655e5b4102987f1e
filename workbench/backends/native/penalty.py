"""The separable penalty that the working-set solver sees, and the faces that it has."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from problems.data.inputs import Array, Matrix
from problems.derived import cached_property
from problems.errors import Unsupported
from problems.form import Form
from problems.penalties import GroupPenalty, L1Penalty, Penalty, SparseGroupPenalty

ROUGH_ZERO = 1e-7  # of the fit: ten times the tolerance at which conic solvers stop


def is_known(penalty: Penalty) -> bool:
    """Whether the kernels have its proximal map. A subclass may have another."""
    is_grouped = type(penalty) in (GroupPenalty, SparseGroupPenalty)
    return type(penalty) is L1Penalty or (is_grouped and penalty.ridge is None)


@dataclass
class BoundedPenalty:
    """A penalty, plus the indicator of lower <= x <= upper."""

    unbounded: Penalty
    lower: Array
    upper: Array
    is_bounded: bool

    def __post_init__(self) -> None:
        penalty = self.unbounded
        self.weights, self.has_ridge = penalty.weights, penalty.ridge is not None
        # Writable like any other ridge, or numba would compile each kernel for both.
        self.ridge = np.zeros(len(self.weights)) if penalty.ridge is None else penalty.ridge
        self.is_polyhedral, self.block_norms = penalty.is_polyhedral, penalty.block_norms

    @classmethod
    def of(cls, form: Form) -> "BoundedPenalty":
        if not is_known(form.penalty):
            raise Unsupported(f"native does not know the penalty {type(form.penalty).__name__}.")
        return cls(form.penalty, *form.box, form.bounds is not None)

    def take(self, chosen: Array | slice) -> "BoundedPenalty":
        bounds = self.lower[chosen], self.upper[chosen]
        return BoundedPenalty(self.unbounded.take(chosen), *bounds, self.is_bounded)

    @property
    def blocks(self) -> Array:
        return self.unbounded.blocks

    def within_bounds(self, x: Array) -> Array:
        return np.minimum(np.maximum(x, self.lower), self.upper) if self.is_bounded else x

    @cached_property
    def forbids_a_sign(self) -> bool:
        return self.is_bounded and not (self.lower.all() and self.upper.all())

    @cached_property
    def has_own_kink(self) -> Array:
        return self.unbounded.l1_shares > 0

    def on_orthant(self, x: Array, new: Array) -> Array:
        """`new`, within the bounds and stopped at each kink of x's own that lies on the way."""
        return self.within_bounds(
            np.where(self.has_own_kink & (x * new * self.weights < 0), 0, new)
        )

    @property
    def terms(self) -> tuple[Array, Array, Array, Array]:
        return self.weights, self.ridge, self.lower, self.upper

    def free(self, x: Array, lam: float) -> Array:
        """The coordinates that are at neither a kink nor a bound."""
        smooth = self.unbounded.is_differentiable(x) | (lam * self.weights == 0)
        return smooth & (self.lower < x) & (x < self.upper)

    def violations(self, x: Array, correlations: Array, lams: Array) -> Array:
        """What the correlations have beyond the nearest subgradient, with a row for each lambda."""
        penalty, lams = self.unbounded, lams[:, None]

        def unopposed(q: Array) -> Array:
            return q * np.where(q > 0, x < self.upper, x > self.lower) if self.is_bounded else q

        at_kink = penalty.project_at(x, unopposed(correlations), lams)
        subgradient = np.where(penalty.is_differentiable(x), lams * penalty.gradient(x), at_kink)
        return unopposed(correlations - subgradient)

    def hessian(self, x: Array) -> Matrix:
        """On a face, as a sparse array."""
        hessian = self.unbounded.norm_hessian(x)
        return hessian + sparse.diags_array(self.ridge) if self.has_ridge else hessian

    def damping(self, x: Array, step: Array) -> float:
        """The share of a Newton step that leaves every curved block a tenth of its length."""
        if self.is_polyhedral:
            return 1.0
        squares = np.bincount(self.blocks, (self.weights * x) ** 2)
        losses = -np.bincount(self.blocks, self.weights**2 * x * step)
        return float((0.9 * squares[losses > 0] / losses[losses > 0]).min(initial=1.0))

    def snapped(self, x: Array, resolution: Array) -> Array:
        """x with what is within `resolution` of zero or of a bound put onto it.

        Only at a kink: an entry that the fit cannot feel may still turn its group.
        """
        x = np.where(self.unbounded.is_differentiable(~(np.abs(x) <= resolution)), x, 0.0)
        if not self.is_bounded:
            return x
        x = np.where(x <= self.lower + resolution * (x != 0), self.lower, x)
        return np.where(x >= self.upper - resolution * (x != 0), self.upper, x)

    def rounded(self, x: Array, units: Array, size: float) -> Array:
        """A conic solver's x, with what is nearly at a kink or a bound put onto it."""
        near = ROUGH_ZERO * max(size, np.abs(x * units).max())
        return self.snapped(x, near / np.where(units > 0, units, np.inf))

    def face(self, x: Array) -> Array:
        """A code for each coordinate: the piece of the norm and the bound that it is on."""
        weighted = self.weights * x
        signs = np.sign(np.where(self.has_own_kink, weighted, self.block_norms(weighted)))
        return signs + 4 * (x == self.lower) + 8 * (x == self.upper)
