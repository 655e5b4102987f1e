"""What a loss states so that a support can be proven. All of it is trusted."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from problems.data.inputs import EPS, Array
from problems.losses.base.function import LossFunction


class ErrorBounds(NamedTuple):
    """How far a loss's derivatives at one eta, as computed, can be from the exact ones."""

    predictor: Array | float  # they are those of an eta that is this near, row by row
    residual: Array  # but for this much in each residual
    curvature: Array  # a diagonal that bounds the Hessian, and the terms that make it up
    hessian: float  # the error of `hessian_times`, as a share of that diagonal


class Regularity(LossFunction):
    """A loss that sets `curvature_rate` promises that `hessian_times` is its true Hessian."""

    # If no entry of eta moves by more than s, the Hessian grows or shrinks by at most the factor
    # exp(rate * s). This is generalised self-concordance (Bach 2010).
    curvature_rate: ClassVar[float | None] = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if vars(cls).keys() & {"residual", "curvature", "hessian_times"}:
            cls.curvature_rate = vars(cls).get("curvature_rate")  # its parent's is of another loss

    def curvature_drift(self, eta: Array, reach: Array) -> float:
        """The logarithm of that factor, while each entry of one `eta` stays within its `reach`."""
        assert self.curvature_rate is not None
        return self.curvature_rate * float(reach[..., self.weights > 0].max())

    def error_bounds(self, eta: Array) -> ErrorBounds:
        """For formulas of a few operations for each predictor, each good to a few rounding units.

        An exponential turns the rounding in its argument into a relative error.
        """
        share = 16 * EPS * (1 + len(self.outputs) + np.abs(eta[..., self.weights > 0]).max())
        curvature = self.curvature(eta)
        return ErrorBounds(0.0, share * (np.abs(self.residual(eta)) + curvature), curvature, share)
