"""What a penalty must say about itself: a norm that is a sum over blocks, and perhaps a ridge."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from problems.data.inputs import Array, Matrix, constant
from problems.derived import cached_property
from problems.patterns import NoMatch, Terms

if TYPE_CHECKING:
    import cvxpy as cp


@dataclass(frozen=True, eq=False)
class Penalty(ABC):
    """norm(x) + sum(ridge * x^2) / 2, which a problem multiplies by lambda, here `lam`.

    Every field has an entry for each coordinate, and a zero weight leaves one out of the norm.
    Methods take one point, or a row for each of several.
    """

    weights: Array
    ridge: Array | None = field(default=None, kw_only=True)

    # Whether the norm is linear between its kinks, so that a path is piecewise linear.
    is_polyhedral: ClassVar[bool]

    @abstractmethod
    def norm_expression(self, x: "cp.Expression") -> "cp.Expression":
        """`norm`, in CVXPY."""

    @abstractmethod
    def norm(self, x: Array) -> Array: ...

    @property
    @abstractmethod
    def blocks(self) -> Array:
        """For each coordinate, the number of its block. Blocks enter the model whole."""

    @abstractmethod
    def block_norms(self, x: Array) -> Array:
        """For each coordinate, the size of x on its block, without the weights."""

    @abstractmethod
    def norm_gradient(self, x: Array) -> Array:
        """It is taken as zero on a block that is zero."""

    @abstractmethod
    def norm_hessian(self, x: Array) -> Matrix:
        """At one point, as a sparse array. It is taken as zero on a block that is zero."""

    @abstractmethod
    def project(self, q: Array, lam: Array | float) -> Array:
        """`q` drawn into the subdifferential at zero of `lam` times the norm."""

    @property
    def is_piecewise_linear(self) -> bool:
        """Whether the whole penalty is, with its ridge."""
        return self.is_polyhedral and self.ridge is None

    @property
    def l1_shares(self) -> Array:
        """How much of each weight is on the coordinate's absolute value, which has its own kink."""
        return constant(len(self.weights), float(self.is_polyhedral))

    def project_at(self, x: Array, q: Array, lam: Array | float) -> Array:
        """`project` into the subdifferential at x, for the coordinates that are at a kink."""
        return self.project(q, lam)

    @classmethod
    def recognise(cls, terms: Terms) -> "Penalty":
        """Take this norm of the variables out of a CVXPY problem's terms, or raise `NoMatch`."""
        raise NoMatch

    def expression(self, x: "cp.Expression") -> "cp.Expression":
        """`value`, in CVXPY."""
        import cvxpy as cp

        if self.ridge is None:
            return self.norm_expression(x)
        return self.norm_expression(x) + cp.sum_squares(cp.multiply(self.ridge**0.5, x)) / 2

    def value(self, x: Array) -> Array:
        return self.norm(x) if self.ridge is None else self.norm(x) + x**2 @ self.ridge / 2

    def gradient(self, x: Array) -> Array:
        gradient = self.norm_gradient(x)
        return gradient if self.ridge is None else gradient + self.ridge * x

    def is_active(self, x: Array) -> Array:
        """Whether the block that each coordinate belongs to is not zero."""
        return self.block_norms((x != 0).astype(float)) > 0

    def is_differentiable(self, x: Array) -> Array:
        """Whether each coordinate is clear of the norm's kinks."""
        return self.is_active(x)

    def dual_norms(self, q: Array) -> Array:
        """For each coordinate, the `lam` at which the correlations `q` would bring its block in."""
        return self.block_norms(q * self._reciprocals)

    def keeps_out(self, q: Array, lam: float) -> Array:
        """Which penalised coordinates `q` is too weak to bring in. Never a NaN."""
        return self.dual_norms(q) <= lam

    def take(self, coordinates: Array | slice) -> Self:
        """The penalty on these coordinates, with the others at zero."""
        values = ((name, getattr(self, name)) for name in _field_names(type(self)))
        return type(self)(**{k: v[coordinates] for k, v in values if v is not None})

    def extended(self, count: int) -> Self:
        """The penalty with this many further coordinates, which it leaves alone."""
        zeros = np.zeros(count)
        ridge = None if self.ridge is None else np.r_[self.ridge, zeros]
        return replace(self, weights=np.r_[self.weights, zeros], ridge=ridge)

    @cached_property
    def _reciprocals(self) -> Array:
        return 1 / np.where(self.weights > 0, self.weights, np.inf)


@cache
def _field_names(kind: type[Penalty]) -> list[str]:
    return [each.name for each in fields(kind)]
