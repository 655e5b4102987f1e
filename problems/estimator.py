"""What all regression estimators share: their data, their options and their place in CVXPY."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypedDict, TypeVar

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
    as_weights,
    column_names,
    constant,
)
from problems.data.labels import Names, RowLabels
from problems.errors import InputError, Unsupported
from problems.form import Form, Role
from problems.formula import Formula, Symbols
from problems.losses import Loss, Squares, as_loss
from problems.losses.residual import ONE_RESPONSE
from problems.penalties import Penalty
from problems.separation import why_no_minimiser
from problems.setting import Setting

if TYPE_CHECKING:
    import cvxpy as cp

Kind = TypeVar("Kind", bound="Estimator")


class Options(TypedDict, total=False):
    """The keywords of `Estimator`, for subclasses that pass them on."""

    loss: Any
    intercept: bool
    standardize: bool
    weights: Any
    offset: Any
    penalty_factors: Any
    lower: Any
    upper: Any
    equalities: Any
    inequalities: Any


@dataclass(frozen=True)
class Optimality:
    """What the optimality conditions of a user's own estimator say about a point."""

    objective: float
    lower_bound: float  # on the optimum: the dual objective at any feasible dual point
    stationarity: Array | None = None  # each column's violation
    feasibility: float = 0.0  # the largest relative violation of the estimator's own constraints


@dataclass(frozen=True)
class Model:
    """A CVXPY problem, with the expressions that its answer is read from."""

    program: "cp.Problem"
    theta: "cp.Variable"
    intercept: "cp.Variable | float"


class Estimator:
    """A regression estimator. A subclass writes `declare`, and may write `optimality`.

    Coefficients, bounds and constraints are in the data's own units. Standardising only changes
    how much each coefficient counts in the penalty.

    Where the loss has K predictors for each row, the coefficients are a d by K matrix. Inside the
    library they are `theta`, the vector of its columns end to end, and all that has an entry for
    each coefficient is laid out like it.
    """

    tuning_name: ClassVar[str] = "penalty"
    equation: ClassVar[str] = "the objective that it declares"  # {loss} stands for the loss's
    has_twin: ClassVar[bool] = False  # whether penalties map to radii and back
    settings: ClassVar[tuple[Setting, ...]] = ()  # keywords of `from_table`
    own_loss: ClassVar[type[Loss] | None] = Squares  # None if it takes any, as `loss=`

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
        self.loss.require_minimum()
        is_centred = self.intercept or not loss.has_intercept
        design = Design(matrix, names, shares, weights is not None, is_centred)
        self.design = design.measured(self.loss.null_residual)
        self.scales = self._scales_of(self.design)
        factors = self.by_name.vector(penalty_factors, "penalty_factors", absent=1.0)
        self.penalty_factors = self.per_coefficient(
            constant(self.d, 1.0)
            if factors is None
            else as_nonnegative_vector(factors, "penalty_factors", self.d, "column of X")
        )
        constraints = Constraints.checked(self.by_name, lower, upper, equalities, inequalities)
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

    @classmethod
    def from_table(cls, X: Any, y: Any, groups: Any, **arguments: Any) -> Self:
        """The estimator for a table, where `groups` labels the columns that share a factor."""
        return cls(X, y, **arguments)

    def declare(self, theta: "cp.Variable", residual: "cp.Expression", penalty: Any, /) -> Any:
        """The `cvxpy.Problem`. The bounds and linear constraints are added to it."""
        raise InputError(f"{type(self).__name__} must have a `declare` method.")

    def _declared(self, theta: Any, intercept: Any, product: Any, tuning: Any) -> Any:
        """The declaration, where `product` is X times the coefficients."""
        y = self.y if self.loss.offset is None else self.y - self.loss.offset.T
        return self.declare(theta, y - intercept - product, tuning)

    def optimality(self, coef: Array, intercept: float) -> Optimality | None:
        """The conditions, in NumPy. Without them the bound comes from a conic solver's dual."""
        return None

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
    def by_name(self) -> Names:
        """What puts an argument that carries column names in the order of X."""
        return Names(self.design.names, self.d)

    @property
    def weights(self) -> Array:
        """The rows' weights, which sum to one."""
        return self.design.weights

    @property
    def l1_weights(self) -> Array:
        """How much each coefficient counts in the l1 norm."""
        return self.penalty_factors * self.scales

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

    def require_minimiser(self, least: float, subject: str = "The problem has") -> None:
        """Refuse a problem whose loss falls for ever at this tuning value, and so at any less."""

    def checked_tuning(self, value: Any) -> float:
        value = as_number(value, self.tuning_name)
        if value < self.least_tuning * (1 - 1e-12):
            raise InputError(
                f"{self.tuning_name} {value:g} is infeasible: the bounds (lower, upper) and "
                f"constraints need at least {self.least_tuning:g}. Raise it or relax them."
            )
        return value

    def at(self, value: float) -> Self:
        """The same problem at another tuning value."""
        return self._copy(type(self), self.__dict__, tuning=self.checked_tuning(value))

    def on_rows(self, rows: Array) -> Self:
        """The same problem on some rows, centred and standardised by those alone."""
        part, kept = self.design.on_rows(rows)
        loss = self.loss.on_rows(kept, part.weights, self.intercept)
        loss.require_minimum()
        design = part.measured(loss.null_residual)
        if design.X is self.X:
            self.design.lend_gram(design)
        return self._with(design, loss)

    def measured_again(self) -> Self:
        """The same problem, worked out afresh from the user's data. Refuses an edited X."""
        loss = self.loss.measured_again()
        return self._with(self.design.measured_again(loss.null_residual), loss)

    def _with(self, design: Design, loss: Loss) -> Self:
        return self.changed(type(self), design=design, loss=loss, scales=self._scales_of(design))

    def changed(self, kind: type[Kind], **attributes: Any) -> Kind:
        """A copy of another `kind` or with other attributes, which are taken as valid."""
        kept = {
            name: value
            for name, value in self.__dict__.items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }
        return self._copy(kind, kept, **attributes)

    def model(self, tuning: Any) -> Model:
        """The declaration at `tuning`, which may be a CVXPY parameter."""
        import cvxpy as cp

        outputs = self.loss.shape[:-1]
        coef = cp.Variable((self.d, *outputs), name="theta")
        intercept = cp.Variable(outputs, name="intercept") if self.intercept else 0.0
        theta = cp.vec(coef, order="F") if outputs else coef
        in_each_row = (
            cp.outer(np.ones(self.n), intercept) if outputs and self.intercept else intercept
        )
        declared = self._declared(theta, in_each_row, self.X @ coef, tuning)
        if not isinstance(declared, cp.Problem) or not isinstance(declared.objective, cp.Minimize):
            raise InputError(f"{type(self).__name__}.declare must return a minimising cp.Problem.")
        if not declared.is_dcp():
            raise InputError(
                f"{type(self).__name__}.declare is not convex by CVXPY's rules (DCP). "
                "Rewrite it with convex atoms."
            )
        constraints = [*declared.constraints, *self.constraints.declare(theta)]
        return Model(cp.Problem(declared.objective, constraints), coef, intercept)

    def to_cvxpy(self) -> "cp.Problem":
        """The problem as the maths is written, in the variables `theta` and `intercept`."""
        return self.measured_again().model(self.required_tuning()).program

    def mean_square(self, residual: "cp.Expression") -> "cp.Expression":
        """The weighted mean of the squared residuals."""
        import cvxpy as cp

        return cp.sum_squares(cp.multiply(np.sqrt(self.weights), residual))

    def l1(self, theta: "cp.Expression") -> "cp.Expression":
        """The l1 norm, with the penalty factors and the columns' scales."""
        import cvxpy as cp

        return self.l1_weights @ cp.abs(theta)

    def describe(self) -> str:
        """The objective in one line."""
        return f"minimise {self.equation.replace('{loss}', self.loss.equation)}"

    def formula(self, symbols: Symbols, loss: str) -> Formula:
        """The objective in LaTeX, around the loss's. Without it a report uses `describe`."""
        raise NotImplementedError

    def per_coefficient(self, by_column: Array) -> Array:
        """One value for each column of X, laid out like `theta`."""
        return np.tile(by_column, len(self.loss.outputs)) if self.loss.outputs else by_column

    def coef_of(self, theta: Array) -> Array:
        """Coefficients as users see them, from one `theta` or a row of them each."""
        if not self.loss.outputs:
            return theta
        return theta.reshape(*theta.shape[:-1], -1, self.d).mT

    def names(self, columns: Iterable[int] | None = None) -> list[str]:
        return [self.design.name(j) for j in (range(self.d) if columns is None else columns)]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(n={self.n}, d={self.d}, {self.tuning_name}={self.tuning})"

    def _scales_of(self, design: Design) -> Array:
        return self.per_coefficient(design.spreads if self.standardize else constant(design.d, 1.0))

    @staticmethod
    def _copy(kind: type[Kind], kept: dict[str, Any], **attributes: Any) -> Kind:
        copy = object.__new__(kind)
        copy.__dict__.update(kept, **attributes)
        return copy


class StandardEstimator(Estimator, ABC):
    """A loss, a penalty and constraints: it gets a duality gap and exact zeros.

    It minimises loss + tuning * penalty, unless it writes its own `program` and `conditions`.
    """

    own_loss: ClassVar[type[Loss] | None] = None

    def __init_subclass__(cls) -> None:
        if "declare" in vars(cls) or ("program" in vars(cls) and "conditions" not in vars(cls)):
            raise InputError(
                f"{cls.__name__} changes the declaration but would inherit the optimality "
                "conditions of another problem. Derive it from Estimator instead."
            )

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dict__:  # its conditions would still be those of the old value
            raise InputError(f"{name} cannot be changed. Declare the problem again.")
        self.__dict__[name] = value

    @abstractmethod
    def regulariser(self) -> Penalty:
        """The penalty, as a function of the coefficients."""

    def program(self, theta: "cp.Expression", eta: "cp.Expression", lam: Any, /) -> Any:
        """The `cvxpy.Problem`. The bounds and linear constraints are added to it."""
        import cvxpy as cp

        loss, penalty = self.loss.expression(eta), self.regulariser().expression(theta)
        return cp.Problem(cp.Minimize(loss + lam * penalty))

    def _declared(self, theta: Any, intercept: Any, product: Any, tuning: Any) -> Any:
        fitted = intercept + product - np.broadcast_to(self.loss.location, product.shape)
        return self.program(theta, self.loss.plus_offset(fitted.T), tuning)

    def conditions(self) -> Form:
        """The program again, in NumPy, without the user's bounds and constraints."""
        return Form(self.design, self.loss, self.regulariser())

    def require_minimiser(self, least: float, subject: str = "The problem has") -> None:
        if not self.loss.is_coercive:
            is_penalised = bool(least > 0 or self.form.role is not Role.PENALTY)
            if is_penalised not in self._separations:
                self._separations[is_penalised] = why_no_minimiser(self.form, is_penalised)
            if reason := self._separations[is_penalised]:
                raise InputError(f"{subject} no minimiser: {reason}")

    @cached_property
    def _separations(self) -> dict[bool, str | None]:
        return {}

    @cached_property
    def form(self) -> Form:
        return self.conditions().subject_to(self.constraints)
