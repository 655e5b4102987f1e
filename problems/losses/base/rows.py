"""How a loss takes a problem's response, weights and offset, and what it then checks."""

from typing import Any, ClassVar, Self

import numpy as np

from problems.data.inputs import EPS, Array, as_vector
from problems.data.labels import Names
from problems.derived import cached_property, underived
from problems.errors import InputError
from problems.losses.base.function import LossFunction
from problems.setting import Setting

TANGENT_STEP = 1e-4  # in eta: the slope outweighs both the curvature and the rounding over it


class LossOnRows(LossFunction):
    """A problem holds the copy that `on` makes, which owns the data."""

    takes: ClassVar[str] = "numbers"  # or "counts", "classes" or "times": how to read a table's y
    # Keywords of the constructor. After `on`, attributes of these names hold the values in use.
    settings: ClassVar[tuple[Setting, ...]] = ()
    classes: Array | None = None  # a classifier's labels, in the order of their codes

    def on(self, y: Any, weights: Array, offset: Any, intercept: bool) -> Self:
        """A copy that owns these data."""
        loss, n = self.measured_again(), len(weights)
        loss.y, loss.weights, loss.intercept = loss.read(y, n), weights, intercept
        loss.offset = None if offset is None else loss.read_offset(offset, n)
        return loss.measured_again()

    def on_rows(self, rows: Array | slice, weights: Array, intercept: bool) -> Self:
        """The same loss on some of its rows, with these weights."""
        loss = self.measured_again()
        loss.y, loss.weights, loss.intercept = self.y[..., rows], weights, intercept
        loss.offset = None if self.offset is None else self.offset[..., rows]
        return loss

    def measured_again(self) -> Self:
        """A copy without what was derived from the data."""
        loss = object.__new__(type(self))
        vars(loss).update(underived(self))
        return loss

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
    def check_response(self) -> None:
        """Refuse a response that even the empty model cannot fit, such as a single class."""
        if not np.isfinite(self.null_value):
            raise InputError(f"The {self.name} loss is not finite on this y. Check its range.")

    @np.errstate(all="ignore")
    def check_formulas(self) -> None:
        """Refuse the slips in a user's loss that would make its gap false, where they show."""
        if type(self).__module__.startswith("problems.losses."):
            return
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

    def at_unit_size(self, intercept: bool) -> tuple[Self, float, Any, float]:
        """For solvers whose tolerances are absolute: (other, unit, shift, factor), such that
        this loss at shift + unit * eta is factor times the other at eta.
        """
        return self, 1.0, 0.0, 1.0

    def __repr__(self) -> str:
        settings = (f"{each.name}={getattr(self, each.name)!r}" for each in self.settings)
        return f"{type(self).__name__}({', '.join(settings)})"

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
