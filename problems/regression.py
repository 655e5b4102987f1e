"""What all regression estimators are given: their data, their options and their tuning value."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from problems.data.constraints import Constraints
from problems.data.design import Design
from problems.data.inputs import (
    Array,
    Matrix,
    as_flag,
    as_frame,
    as_matrix,
    as_nonnegative_vector,
    as_number,
    as_vector,
    as_weights,
    column_names,
    constant,
)
from problems.data.labels import Names, RowLabels
from problems.derived import cached_property, underived
from problems.errors import InputError, Unsupported
from problems.form import Role
from problems.losses import Loss, Squares, as_loss
from problems.losses.base.residual import ONE_RESPONSE

Kind = TypeVar("Kind", bound="Regression")


class Regression:
    """The checked arguments of an estimator, and copies of it with other rows or tuning.

    Coefficients, bounds and constraints are in the data's own units. Standardising only changes
    how much each coefficient counts in the penalty.

    Where the loss has K predictors for each row, the coefficients are a d by K matrix. Inside the
    library they are `theta`, the vector of its columns end to end, and all that has an entry for
    each coefficient is laid out like it.
    """

    tuning_name: ClassVar[str] = "penalty"  # what users call the value
    role = Role.PENALTY  # and what it does
    own_loss: ClassVar[type[Loss] | None] = Squares  # None if it takes any, as `loss=`
    # If the penalty factors were estimated from the rows, this estimates them again for a part.
    adaptation: Callable[[Any], Any] | None = None
    # The relative error of the response, offset, bounds and weights, if they were computed.
    data_rounding: ClassVar[float] = 0.0

    def __init__(
        self,
        X: Any,
        y: Any,
        penalty: float | None = None,
        *,
        loss: Any = None,
        intercept: bool = True,
        standardize: bool = False,
        weights: Any = None,
        offset: Any = None,
        penalty_factors: Any = None,
        lower: Any = None,
        upper: Any = None,
        equalities: Any = None,
        inequalities: Any = None,
    ) -> None:
        loss = self._chosen(loss)
        self.intercept = as_flag(intercept, "intercept") and loss.has_intercept
        self.standardize = as_flag(standardize, "standardize")
        self.row_labels = RowLabels.shared_by(X=X, y=y, weights=weights, offset=offset)
        X = as_frame(X, "X")
        matrix, names = as_matrix(X, "X"), column_names(X)
        shares = as_weights(weights, matrix.shape[0])
        self.loss: Loss = loss.on(y, shares, offset, self.intercept)
        if self.loss.outputs and self.own_loss is not None:
            raise InputError(ONE_RESPONSE)
        self.loss.check_response()
        self.loss.check_formulas()
        is_centred = self.intercept or not loss.has_intercept
        design = Design(matrix, names, shares, weights is not None, is_centred)
        self.design = design.measured(self.loss.null_residual)
        self.scales = self._scales_of(self.design)
        factors, self.excluded = self._factors(penalty_factors)
        self.penalty_factors = self.per_coefficient(factors)
        constraints = Constraints.checked(self.by_name, lower, upper, equalities, inequalities)
        if penalty_factors is not None:
            constraints = constraints.excluding(self.excluded)
        outputs = len(self.loss.outputs)
        self.constraints = constraints.repeated(outputs) if outputs else constraints
        if self.constraints.matrix is not None:
            self.constraints.least_norm(self.l1_weights)
        self.tuning = None if penalty is None else self.checked_tuning(penalty)

    def _chosen(self, loss: Any) -> Loss:
        if self.own_loss is None:
            return as_loss("squares" if loss is None else loss)
        if loss is not None and as_loss(loss).power != Squares.power:
            raise Unsupported(
                f"{type(self).__name__} has a loss of its own. For another use Lasso, "
                "ConstrainedLasso, ElasticNet, GroupLasso or GeneralizedLasso."
            )
        return self.own_loss()

    def _factors(self, given: Any) -> tuple[Array, Array]:
        """Finite penalty factors, and the mask of the columns that an infinite one excludes."""
        if (factors := self.by_name.vector(given, "penalty_factors", absent=1.0)) is None:
            return constant(self.d, 1.0), np.zeros(self.d, bool)
        factors = as_vector(factors, "penalty_factors", self.d, "column of X", finite=False)
        excluded = factors == np.inf
        factors[excluded] = 0.0
        factors = as_nonnegative_vector(factors, "penalty_factors", self.d, "column of X")
        factors[excluded] = factors.max() or 1.0  # any will do, as bounds hold the column at zero
        return factors, excluded

    @property
    def X(self) -> Matrix:
        return self.design.X

    @property
    def y(self) -> Array:
        return self.loss.y.T

    @property
    def n(self) -> int:
        return self.design.n

    @property
    def d(self) -> int:
        return self.design.d

    @property
    def weights(self) -> Array:
        """The rows' weights, which sum to one."""
        return self.design.weights

    @property
    def coefficient_norms(self) -> Array:
        """The norm of each coefficient's column."""
        return self.per_coefficient(self.design.norms)

    @property
    def l1_weights(self) -> Array:
        """How much each coefficient counts in the l1 norm."""
        return self.penalty_factors * self.scales

    @property
    def is_idle(self) -> Array:
        """A mask of the coefficients of constant columns that standardising leaves unpenalised.

        No term of the objective has them, so by definition they are as near zero as they may be.
        """
        return (self.coefficient_norms == 0) & (self.scales == 0)

    @property
    def has_own_bounds(self) -> bool:
        """Whether some column has a bound, other than by being excluded."""
        kept = np.flatnonzero(~self.per_coefficient(self.excluded))
        return bool(len(kept)) and self.constraints.take(kept).has_bounds

    @property
    def by_name(self) -> Names:
        """What puts an argument that carries column names in the order of X."""
        return Names(self.design.names, self.d)

    def names(self, columns: Iterable[int] | None = None) -> list[str]:
        return [self.design.name(j) for j in (range(self.d) if columns is None else columns)]

    def radius_of(self, theta: Array) -> float:
        """The l1 norm, with the penalty factors and the columns' scales."""
        return float(self.l1_weights @ np.abs(theta))

    def per_coefficient(self, by_column: Array) -> Array:
        """One value for each column of X, laid out like `theta`."""
        return np.tile(by_column, len(self.loss.outputs)) if self.loss.outputs else by_column

    def coef_of(self, theta: Array) -> Array:
        """Coefficients as users see them, from one `theta` or a row of them each."""
        if not self.loss.outputs:
            return theta
        return theta.reshape(*theta.shape[:-1], -1, self.d).mT

    def __repr__(self) -> str:
        return f"{type(self).__name__}(n={self.n}, d={self.d}, {self.tuning_name}={self.tuning})"

    # The tuning value.

    @property
    def penalty(self) -> float | None:
        return self.tuning if self.tuning_name == "penalty" else None

    def required_tuning(self) -> float:
        """The tuning value, for the verbs that do not sweep it."""
        value = self.default_tuning() if self.tuning is None else self.tuning
        if value is None:
            raise InputError(
                f"{type(self).__name__} has no {self.tuning_name}. Pass {self.tuning_name}=..., "
                "or let cross_validate choose one."
            )
        return value

    def default_tuning(self) -> float | None:
        """A value that needs no tuning, for the estimators that have one."""
        return None

    @cached_property
    def least_tuning(self) -> float:
        """The smallest tuning value that the bounds and constraints can meet."""
        return 0.0

    def checked_tuning(self, value: Any) -> float:
        value = as_number(value, self.tuning_name)
        if value < self.least_tuning * (1 - 1e-12):
            raise InputError(
                f"{self.tuning_name} {value:g} is infeasible: the bounds (lower, upper) and "
                f"constraints need at least {self.least_tuning:g}. Raise it or relax them."
            )
        return value

    # Copies.

    def at(self, value: float) -> Self:
        """The same problem at another tuning value."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), tuning=self.checked_tuning(value))
        return copy

    def on_rows(self, rows: Array) -> Self:
        """The same problem on some rows, centred and standardised by those alone."""
        part, kept = self.design.on_rows(rows)
        loss = self.loss.on_rows(kept, part.weights, self.intercept)
        loss.check_response()
        design = part.measured(loss.null_residual)
        if design.X is self.X:
            self.design.lend_to(design)
        problem = self._with(design, loss)
        return self.adaptation(problem) if self.adaptation else problem

    def on_columns(self, columns: Array) -> "Regression":
        """The data and options of these columns, with the others at zero. It is no estimator."""
        old, places = self.design, self.per_coefficient(columns)
        places = places + self.d * (np.arange(len(places)) // len(columns))
        design = replace(old, X=old.X[:, columns], names=tuple(self.names(columns)))
        return self.changed(
            Regression,
            design=design.measured(self.loss.null_residual),
            scales=self.scales[places],
            penalty_factors=self.penalty_factors[places],
            excluded=self.excluded[columns],
            adaptation=None,
            constraints=self.constraints.take(places),
        )

    def measured_again(self) -> Self:
        """The same problem, worked out afresh from the user's data. Refuses an edited X."""
        loss = self.loss.measured_again()
        return self._with(self.design.measured_again(loss.null_residual), loss)

    def changed(self, kind: type[Kind], **attributes: Any) -> Kind:
        """A copy of another `kind` or with other attributes, which are taken as valid."""
        copy = object.__new__(kind)
        vars(copy).update(underived(self), **attributes)
        return copy

    def standardised(self) -> Self:
        """The same problem with `standardize=True`."""
        return self.changed(type(self), standardize=True)._with(self.design, self.loss)

    def _with(self, design: Design, loss: Loss) -> Self:
        return self.changed(type(self), design=design, loss=loss, scales=self._scales_of(design))

    def _scales_of(self, design: Design) -> Array:
        return self.per_coefficient(design.spreads if self.standardize else constant(design.d, 1.0))
