"""What the losses of the residual y - eta share. They follow y's units and its origin."""

from typing import Any, Self

import numpy as np

from problems.data.inputs import (
    EPS,
    Array,
    as_array,
    as_vector,
    require_moderate,
)
from problems.derived import cached_property
from problems.errors import InputError
from problems.losses.base.conjugate import KnownConjugate
from problems.losses.base.regularity import ErrorBounds

ONE_RESPONSE = (
    "y must be a single column here. Fit its columns one at a time, or all together with the "
    "squared loss in Lasso, ConstrainedLasso, ElasticNet, GroupLasso or GeneralizedLasso."
)


class ResidualLoss(KnownConjugate):
    """A subclass reads `response - eta`, and gives its Fenchel gap in closed form.

    `response` is y less the offset and less `location`, which keeps the digits of a y that lies far
    from zero.
    """

    is_coercive = True

    def read(self, y: Any, n: int) -> Array:
        y = as_array(y, "y")
        if y.ndim == 2 and len(y) == n and y.shape[1] > 1:
            raise InputError(ONE_RESPONSE)
        return as_vector(y, "y", n, "row of X", finite=False)  # its size will tell

    def plus_offset(self, fitted: Any) -> Any:
        return fitted  # the offset is in `response`

    def centre(self, y: Array) -> Array:
        """The constant that fits each row of y best, or nearly."""
        return y @ self.weights

    @property
    def location(self) -> Any:  # type: ignore[override]
        return self._centred[0]

    @property
    def response(self) -> Array:
        return self._centred[1]

    @cached_property
    def _centred(self) -> tuple[Array, Array]:
        with np.errstate(over="ignore", invalid="ignore"):
            y = self.y if self.offset is None else self.y - self.offset
            squares = (y * y).dot(self.weights)
            require_moderate(y.reshape(-1, y.shape[-1]).T, self.weights, squares, "y")
        if not self.intercept:
            return np.zeros(y.shape[:-1]), y
        rough = self.centre(y)
        y = y - rough[..., None]
        left = self.centre(y)
        y -= left[..., None]
        is_rounding = (y * y).dot(self.weights) ** 0.5 <= EPS * abs(rough)
        return rough + left, y * ~is_rounding[..., None] if np.count_nonzero(is_rounding) else y

    def error_bounds(self, eta: Array) -> ErrorBounds:
        """An error in `response` is one in eta. It is found by centring y again."""
        y = self.y if self.offset is None else self.y - self.offset
        centred = y - self.location[..., None]
        missed = centred - self.response
        rounding = EPS * (np.abs(y) * (self.offset is not None) + np.abs(centred) + np.abs(missed))
        if self.intercept:  # which takes up any constant
            missed -= np.median(missed[..., self.weights > 0], axis=-1, keepdims=True)
        of_residual = EPS * np.abs(self.residual(eta))
        return ErrorBounds(np.abs(missed) + rounding, of_residual, self.curvature(eta), 0.0)

    @property
    def unit(self) -> float:
        return self.null_norm

    def at_unit_size(self, intercept: bool) -> tuple[Self, float, Any, float]:
        other = self.in_units(unit := self.unit or 1.0)
        other.intercept = intercept
        factor = self.null_value / other.null_value if other.null_value else 1.0
        return other, unit, self.location, factor

    def in_units(self, unit: float) -> Self:
        """The same loss of `response` / unit."""
        other = self.measured_again()
        other.y, other.offset = self.response / unit, None
        return other
