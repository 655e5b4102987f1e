"""What a loss must say about itself, and all that follows from that for a smooth one.

A loss is a convex function of the linear predictor eta = intercept + offset + X theta, averaged
with the rows' weights. It is never negative. In an array `eta`, the last axis runs over the rows.
A loss of K predictors for each row has an axis of that length before it, and any axes before those
run over points, such as those of a path.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from problems.data.inputs import EPS, Array, Matrix, as_vector
from problems.data.labels import Names
from problems.errors import InputError
from problems.formula import Formula, Symbols
from problems.setting import Setting

if TYPE_CHECKING:
    import cvxpy as cp

    from problems.data.survival import Baseline

# Doubling a step this often passes any moderate number, and halving it reaches the last digit.
MOST_INTERCEPT_STEPS = 300
TANGENT_STEP = 1e-4  # in eta: the slope outweighs both the curvature and the rounding over it


class Loss(ABC):
    """A subclass writes `expression`, `value`, `residual` and `curvature`.

    A problem holds the copy that `on` makes, which owns the response, the weights and the offset.
    """

    name: ClassVar[str] = "own"
    equation: ClassVar[str] = "the mean loss"
    takes: ClassVar[str] = "numbers"  # or "counts", "classes" or "times": how to read a table's y
    default_scoring: ClassVar[str] = "deviance"
    scorings: ClassVar[tuple[str, ...]] = ("deviance", "mse", "mae")  # those that make sense
    # Keywords of the constructor. After `on`, attributes of these names hold the values in use.
    settings: ClassVar[tuple[Setting, ...]] = ()
    is_smooth: ClassVar[bool] = True  # whether `residual` is a gradient everywhere
    is_coercive: ClassVar[bool] = False  # whether a row's loss grows without end on both sides
    has_intercept: ClassVar[bool] = True  # false if a constant added to eta changes nothing
    # If the loss is a power of the residual's l2 norm, least-squares methods solve it. See `Norm`.
    power: ClassVar[int | None] = None

    y: Array  # as `read` encodes it, with the rows on the last axis
    weights: Array  # they sum to one
    offset: Array | None
    intercept: bool
    outputs: tuple[str, ...] = ()  # the names of the K predictors of a row, if it has several
    classes: Array | None = None  # a classifier's labels, in the order of their codes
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

    def hessian_times(self, eta: Array, moves: Array) -> Array:
        """How fast the residual falls as one `eta` makes each of these moves."""
        return self.curvature(eta) * moves

    @property
    def has_diagonal_hessian(self) -> bool:
        """Whether `curvature` is all of it."""
        return type(self).hessian_times is Loss.hessian_times

    def mean(self, eta: Array) -> Array:
        """The response that this predictor expects."""
        return eta

    def finite_mean(self, eta: Array) -> Array:
        """`mean` as it is given to users, who get an error in place of an infinity."""
        if np.isinf(mean := self.mean(eta)).any():
            raise InputError(
                f"A row's eta is {eta.max():.4g}, and its mean is too large for a double. Predict "
                'the kind "link" instead, or measure the columns from an origin nearer the data.'
            )
        return mean

    def classify(self, eta: Array) -> Array:
        """The likeliest label of each row."""
        raise InputError(f'The {self.name} loss has no classes. Ask for kind="mean" or "link".')

    def read(self, y: Any, n: int) -> Array:
        """The user's response as numbers. It may set `outputs` and `classes`."""
        return as_vector(y, "y", n, "row of X")

    def read_offset(self, offset: Any, n: int) -> Array:
        """One number for each row, or for each of its predictors."""
        if not self.outputs or np.shape(offset) != (n, len(self.outputs)):
            return as_vector(offset, "offset", n, "row of X")
        offset = Names(self.outputs, len(self.outputs), "predictor").along(offset, "offset", 1)
        return np.array([as_vector(each, "offset", n, "row") for each in np.asarray(offset).T])

    @np.errstate(all="ignore")
    def require_minimum(self) -> None:
        """Refuse a response that even the empty model cannot fit, such as a single class.

        This default also looks for the slips in a user's loss that would make its gap false.
        """
        if not np.isfinite(self.null_value):
            raise InputError(f"The {self.name} loss is not finite on this y. Check its range.")
        self.require_nonnegative(np.array(self.null_value))
        eta, u = self.null_predictor, self.null_residual
        step = TANGENT_STEP * self.unit * u / (np.abs(u).max() or 1.0)
        values, fall = self.value(np.stack([eta + step, eta - step])), self.average(u * step)
        rounding = EPS**0.75 * (abs(self.null_value) + self.average(np.abs(u * eta)))
        if (values - self.null_value + [fall, -fall] < -rounding - fall / 100).any():
            raise InputError(
                f"The {self.name} loss falls below its tangent. `value` must be convex and use "
                "`self.average`, and `residual` must be minus the derivative of a row's loss."
            )

    def require_nonnegative(self, values: Array) -> None:
        """Every bound takes zero for the least that a loss can be."""
        if np.count_nonzero(values < -(EPS**0.75) * max(self.null_norm * self.unit, 1.0)):
            raise InputError(
                f"The {self.name} loss has the negative value {values.min():g}. Subtract from each "
                "row's loss the least that it can be, in both `value` and `expression`."
            )

    def recession(self) -> tuple[Matrix, Matrix] | None:
        """Sparse (G, E) such that the loss falls for ever along moves with G m >= 0 and E m = 0.

        That is unless G m = 0 too. None if every such problem has a minimiser.
        """
        return None

    @property
    def kinks(self) -> tuple[Array, float, float] | None:
        """If each row's loss is linear but for one kink: eta there, and the residual's range."""
        return None

    def conventional(self, intercept: Array) -> Array:
        """Of the intercepts that fit as well as this one, the one to report."""
        return intercept

    def baseline(self, eta: Array) -> "Baseline":
        """What survival curves need to know of the rows that were fitted with this eta."""
        raise InputError(f'The {self.name} loss has no survival curves. They need loss="cox".')

    def describe(self) -> list[str]:
        """What a reader of the coefficients must know, such as which class is the positive one."""
        return []

    def formula(self, symbols: Symbols) -> Formula:
        """`value` and `residual` in LaTeX. Without it a report uses `equation`."""
        raise NotImplementedError

    def describe_mean(self) -> str:
        """What `mean` gives, unless it is just the response."""
        return ""

    # The loss on a problem's rows.

    def on(self, y: Any, weights: Array, offset: Any, intercept: bool) -> Self:
        """A copy that owns these data."""
        loss, n = self.measured_again(), len(weights)
        loss.y, loss.weights, loss.intercept = loss.read(y, n), weights, intercept
        loss.offset = None if offset is None else loss.read_offset(offset, n)
        return loss.measured_again()

    def on_rows(self, rows: Array | slice, weights: Array, intercept: bool) -> Self:
        """The same loss on some of its rows, with these weights."""
        loss = copy(self)
        loss.y, loss.weights, loss.intercept = self.y[..., rows], weights, intercept
        loss.offset = None if self.offset is None else self.offset[..., rows]
        return loss.measured_again()

    def measured_again(self) -> Self:
        """A copy without what was derived from the data, which is all in cached properties."""
        loss = object.__new__(type(self))
        for name, value in vars(self).items():
            if not isinstance(getattr(type(self), name, None), cached_property):
                vars(loss)[name] = value
        return loss

    def at_unit_size(self, intercept: bool) -> tuple[Self, float, Any, float]:
        """For solvers whose tolerances are absolute: (other, unit, shift, factor), such that
        this loss at shift + unit * eta is factor times the other at eta.
        """
        return self, 1.0, 0.0, 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one point's eta."""
        return (len(self.outputs), len(self.weights)) if self.outputs else self.weights.shape

    def average(self, terms: Array) -> Array:
        """The weighted mean over the rows, summed over a row's predictors."""
        means = terms @ self.weights
        return means.sum(axis=-1) if self.outputs else means

    def plus_offset(self, fitted: Any) -> Any:
        """eta, from intercept + X theta, in NumPy or in CVXPY."""
        return fitted if self.offset is None else fitted + np.broadcast_to(self.offset, self.shape)

    # Cross-validation.

    @property
    def codes(self) -> Array:
        """For a classifier, each row's place in `classes`."""
        return self.y.argmax(axis=0) if self.outputs else self.y.astype(int)

    def strata(self) -> dict[str, Array]:
        """The kinds of row that every fit needs, which folds share out evenly. Each has a mask."""
        labels = [] if self.classes is None else self.classes.tolist()
        return {f"class {label!r}": self.codes == k for k, label in enumerate(labels)}

    def among(self, rows: Array) -> Self:
        """The loss on rows that are only scored, so that nothing is centred by them."""
        weights = self.weights[rows]
        return self.on_rows(rows, weights / weights.sum(), intercept=False)

    def deviance(self, eta: Array) -> Array:
        """Twice the loss."""
        return 2 * self.value(eta)

    def fold_deviance(self, fitted: Callable[[Array], Array], train: Array, test: Array) -> Array:
        """The deviance of the test rows, where `fitted(rows)` is their intercept + X theta."""
        tested = self.among(test)
        return tested.deviance(tested.plus_offset(fitted(test)))

    # The empty model, which has only the intercept and the offset.

    @cached_property
    def null_intercept(self) -> Array:
        eta, guess = self.plus_offset(np.zeros(self.shape)), np.zeros(self.shape[:-1])
        return self.best_intercept(eta, guess - eta @ self.weights) if self.intercept else guess

    @cached_property
    def null_predictor(self) -> Array:
        return self.plus_offset(np.zeros(self.shape)) + self.null_intercept[..., None]

    @cached_property
    def null_residual(self) -> Array:
        return self.residual(self.null_predictor)

    @cached_property
    def null_norm(self) -> float:
        """The root mean square of the null residual."""
        return float(self.average(self.null_residual**2)) ** 0.5

    @cached_property
    def null_value(self) -> float:
        return float(self.value(self.null_predictor))

    @property
    def typical_value(self) -> float:
        """A loss that is large for this response, beside which a tiny one is a perfect fit."""
        return self.null_value

    @property
    def unit(self) -> float:
        """A change in eta that matters. A link has no units."""
        return 1.0

    def best_intercept(self, eta: Array, guess: Array) -> Array:
        """The constant to add to each predictor: Newton's method, kept inside a bracket."""
        shift, low, high, longest = guess, guess - np.inf, guess + np.inf, 2 * self.unit
        for _ in range(MOST_INTERCEPT_STEPS):
            at = eta + shift[..., None]
            slope, curvature = self.residual(at) @ self.weights, self.curvature(at) @ self.weights
            low, high = np.where(slope > 0, shift, low), np.where(slope < 0, shift, high)
            step = slope / np.maximum(curvature, np.abs(slope) / longest + 1e-300)
            longest = np.maximum(longest, 2 * np.abs(step))
            if not (np.abs(step) > EPS**0.6 * self.unit).any():  # the next would be rounding
                return shift + step
            with np.errstate(invalid="ignore"):
                middle, goal = (low + high) / 2, shift + step
            shift = np.where(((low < goal) & (goal < high)) | (goal == shift), goal, middle)
        return shift

    # The loss's half of a duality gap. A dual point is given by a `z` of the shape of eta.

    def dual_point(self, eta: Array) -> Array:
        """The z that eta suggests. Here it is the predictor at which a tangent is drawn."""
        return eta

    def dual_residual(self, z: Array) -> Array:
        """The vector u whose correlations with the columns must stay within the penalty."""
        return self.residual(z)

    def dual_step(self, eta: Array, z: Array, move: Array) -> Array:
        """The z whose u is lower by `dual_metric` of the move, to first order."""
        z = z + move / max(1.0, np.abs(move).max() / (2 * self.unit))  # a tangent is only local
        return z + self.best_intercept(z, 0 * z[..., 0])[..., None] if self.intercept else z

    def dual_metric(self, eta: Array, z: Array, moves: Array) -> Array:
        """How much u falls in `dual_step`, for each of these moves."""
        return self.hessian_times(z, moves)

    def dual_rounding(self, z: Array) -> Array | float:
        """The rounding in u that comes from z, as a root mean square."""
        return 4 * EPS * np.sqrt(self.average((self.curvature(z) * (1 + np.abs(z))) ** 2))

    def largest_scale(self, z: Array) -> Array | float:
        """The most that u may be multiplied by, up to one."""
        return 1.0

    def fenchel_gap(self, eta: Array, z: Array, scale: Array) -> Array:
        """At least loss(eta) + conjugate(-scale * u) + scale * u'eta, for a scale from 0 to 1.

        The loss lies above zero and above its tangent at z, so above `scale` times that tangent.
        """
        tangent = self.value(z) - self.average(self.residual(z) * (eta - z))
        return np.maximum(self.value(eta) - scale * tangent, 0.0)

    def scaling_gap(self, eta: Array, value: Array, scale: Array) -> Array:
        """`fenchel_gap` for the z that eta suggests, where `value` is the loss at eta."""
        return (1 - scale) * value

    def excess(self, eta: Array, value: Array, shift: Array) -> Array:
        """What it adds to `value`, the loss at eta, to move the best intercept by `shift`."""
        return np.maximum(self.value(eta + shift[..., None]) - value, 0.0)

    def gain(self, correlation: Array, value: Array) -> Array | float:
        """The least that a unit column with this correlation can take off the loss.

        A loss that gives none has its gap judged against the whole objective.
        """
        return np.inf

    def linear_rows(self, eta: Array, z: Array, gap: float) -> tuple[Array, Array, bool] | None:
        """If the loss has straight pieces: the rows whose eta can rise along one, those whose eta
        can fall, and whether that is known sharply. z is a dual point that proves this gap.
        """
        return None

    def curved_part(self, eta: Array, moves: Array) -> Array:
        """Each move of one eta without the part along which the loss is linear."""
        return moves
