"""How an estimator is declared: in CVXPY alone, or as a loss, a penalty and constraints."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypedDict

import numpy as np

from problems.data.inputs import Array
from problems.derived import cached_property
from problems.errors import InputError
from problems.form import Form, Role
from problems.formula import Formula, Symbols
from problems.losses import Loss
from problems.penalties import Penalty
from problems.regression import Regression
from problems.separation import why_no_minimiser
from problems.setting import Setting

if TYPE_CHECKING:
    import cvxpy as cp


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


class Estimator(Regression):
    """A regression estimator. A subclass writes `declare`, and may write `optimality`."""

    equation: ClassVar[str] = "the objective that it declares"  # {loss} stands for the loss's
    has_twin: ClassVar[bool] = False  # whether it is one of the lasso's three forms
    settings: ClassVar[tuple[Setting, ...]] = ()  # keywords of `from_table`
    l1_ratio: float | None = None  # the l1 norm's share of the penalty, if it is a mixture

    @property
    def selects_columns(self) -> bool:
        """Whether the penalty is known to be on the coefficients themselves."""
        return False

    def declare(self, theta: "cp.Variable", residual: "cp.Expression", penalty: Any, /) -> Any:
        """The `cvxpy.Problem`. The bounds and linear constraints are added to it."""
        raise InputError(f"{type(self).__name__} must have a `declare` method.")

    def optimality(self, coef: Array, intercept: float) -> Optimality | None:
        """The conditions, in NumPy. Without them the bound comes from a conic solver's dual."""
        return None

    def mean_square(self, residual: "cp.Expression") -> "cp.Expression":
        """The weighted mean of the squared residuals."""
        import cvxpy as cp

        return cp.sum_squares(cp.multiply(np.sqrt(self.weights), residual))

    def l1(self, theta: "cp.Expression") -> "cp.Expression":
        """The l1 norm, with the penalty factors and the columns' scales."""
        import cvxpy as cp

        return self.l1_weights @ cp.abs(theta)

    @classmethod
    def from_table(cls, X: Any, y: Any, groups: Any, **arguments: Any) -> Self:
        """The estimator for a table, where `groups` labels the columns that share a factor."""
        return cls(X, y, **arguments)

    def _declared(self, theta: Any, intercept: Any, product: Any, tuning: Any) -> Any:
        """The declaration, where `product` is X times the coefficients."""
        y = self.y if self.loss.offset is None else self.y - self.loss.offset.T
        return self.declare(theta, y - intercept - product, tuning)

    def require_minimiser(self, least: float, subject: str = "The problem has") -> None:
        """Refuse a problem whose loss falls for ever at this tuning value, and so at any less."""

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

    def describe(self) -> str:
        """The objective in one line."""
        return f"minimise {self.equation.replace('{loss}', self.loss.equation)}"

    def formula(self, symbols: Symbols, loss: str) -> Formula:
        """The objective in LaTeX, around the loss's. Without it a report uses `describe`."""
        raise NotImplementedError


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
            is_penalised = bool(least > 0 or self.role is not Role.PENALTY)
            if is_penalised not in self._separations:
                self._separations[is_penalised] = why_no_minimiser(self.form, is_penalised)
            if reason := self._separations[is_penalised]:
                raise InputError(f"{subject} no minimiser: {reason}")

    @property
    def selects_columns(self) -> bool:
        return not self.form.penalises_coupling

    @cached_property
    def _separations(self) -> dict[bool, str | None]:
        return {}

    @cached_property
    def form(self) -> Form:
        return self.conditions().subject_to(self.constraints)
