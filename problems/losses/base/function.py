"""What every loss must say about itself, and what follows for a solver.

A loss is a convex function of the linear predictor eta = intercept + offset + X theta, averaged
with the rows' weights. It is never negative. In an array `eta`, the last axis runs over the rows.
A loss of K predictors for each row has an axis of that length before it, and any axes before those
run over points, such as those of a path.
"""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from problems.data.inputs import EPS, Array, Matrix
from problems.patterns import LossMatch, NoMatch, Terms

if TYPE_CHECKING:
    import cvxpy as cp

# Doubling a step this often passes any moderate number, and halving it reaches the last digit.
MOST_INTERCEPT_STEPS = 300
LAST_STEP = EPS**0.55  # Newton's next one would be about its square, which is rounding


class LossFunction(ABC):
    """A subclass writes `expression`, `value`, `residual` and `curvature`."""

    name: ClassVar[str] = "own"
    is_smooth: ClassVar[bool] = True  # whether `residual` is a gradient everywhere
    is_coercive: ClassVar[bool] = False  # whether a row's loss grows without end on both sides
    has_intercept: ClassVar[bool] = True  # false if a constant added to eta changes nothing
    is_log_odds: ClassVar[bool] = False  # whether it is a two-class likelihood in the log odds eta
    has_redundant_intercept: ClassVar[bool] = False  # true if only the K intercepts' gaps matter
    # If the loss is a power of the residual's l2 norm, least-squares methods solve it. See `Norm`.
    power: ClassVar[int | None] = None

    y: Array  # as `read` encodes it, with the rows on the last axis
    weights: Array  # they sum to one
    offset: Array | None
    intercept: bool
    outputs: tuple[str, ...] = ()  # the names of the K predictors of a row, if it has several
    location = 0.0  # a part of the intercept that is taken out of y, and so is left out of eta

    @abstractmethod
    def expression(self, eta: "cp.Expression") -> "cp.Expression":
        """`value`, in CVXPY."""

    @abstractmethod
    def value(self, eta: Array) -> Array:
        """One number for each point."""

    @abstractmethod
    def residual(self, eta: Array) -> Array:
        """Minus the gradient, per unit of each row's weight. For a likelihood it is y - mean."""

    @abstractmethod
    def curvature(self, eta: Array) -> Array:
        """The Hessian's diagonal per unit of weight. If it has more, a diagonal that bounds it."""

    @classmethod
    def recognise(cls, terms: Terms) -> LossMatch:
        """Take this loss out of a CVXPY problem's terms, or raise `NoMatch`."""
        raise NoMatch

    def average(self, terms: Array) -> Array:
        """The weighted mean over the rows, summed over a row's predictors."""
        means = terms @ self.weights
        return means.sum(axis=-1) if self.outputs else means

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one point's eta."""
        return (len(self.outputs), len(self.weights)) if self.outputs else self.weights.shape

    def plus_offset(self, fitted: Any) -> Any:
        """eta, from intercept + X theta, in NumPy or in CVXPY."""
        return fitted if self.offset is None else fitted + np.broadcast_to(self.offset, self.shape)

    def hessian_times(self, eta: Array, moves: Array) -> Array:
        """How fast the residual falls as one `eta` makes each of these moves."""
        return self.curvature(eta) * moves

    def hessian_by_row(self, eta: Array) -> tuple[Array, Array] | None:
        """(d, v), if the Hessian is diag(d) - vv' on each row's K predictors. Only for speed."""
        return None

    def hessian_by_prefix(self, eta: Array) -> tuple[Array, Array, Array] | None:
        """(rows, shares, scales), if a move's curvature is near a sum of squares. Only for speed.

        A term is a scale times how far the move at one of the rows is from its mean over the rows
        before. Each row then takes its share of that running mean.
        """
        return None

    def curvature_ahead(self, eta: Array, expected: Array) -> Array | None:
        """What flat rows meet on the way to these residuals, if there are any. Only for speed."""
        return None

    @property
    def has_diagonal_hessian(self) -> bool:
        """Whether `curvature` is all of it."""
        return type(self).hessian_times is LossFunction.hessian_times

    @property
    def unit(self) -> float:
        """A change in eta that matters. A link has no units."""
        return 1.0

    @property
    def kinks(self) -> tuple[Array, float, float] | None:
        """If each row's loss is linear but for one kink: eta there, and the residual's range."""
        return None

    def recession(self) -> tuple[Matrix, Matrix] | None:
        """Sparse (G, E) such that the loss falls for ever along moves with G m >= 0 and E m = 0.

        That is unless G m = 0 too. None if every such problem has a minimiser.
        """
        return None

    def best_intercept(self, eta: Array, guess: Array) -> Array:
        """The constant to add to each predictor: Newton's method, kept inside a bracket."""
        shift, low, high, longest = guess, guess - np.inf, guess + np.inf, 2 * self.unit
        for _ in range(MOST_INTERCEPT_STEPS):
            at = eta + shift[..., None]
            slope, curvature = self.residual(at) @ self.weights, self.curvature(at) @ self.weights
            low, high = np.where(slope > 0, shift, low), np.where(slope < 0, shift, high)
            step = slope / np.maximum(curvature, np.abs(slope) / longest + 1e-300)
            longest = np.maximum(longest, 2 * np.abs(step))
            if not (np.abs(step) > LAST_STEP * self.unit).any():
                return shift + step
            with np.errstate(invalid="ignore"):
                middle, goal = (low + high) / 2, shift + step
            shift = np.where(((low < goal) & (goal < high)) | (goal == shift), goal, middle)
        return shift

    def conventional(self, intercept: Array) -> Array:
        """Of the intercepts that fit as well as this one, the one to report."""
        return intercept
