"""A regression problem's CVXPY declaration, rescaled to unit size and run on a conic solver."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from problems.data.design import Design
from problems.data.inputs import Array
from problems.estimator import Estimator, StandardEstimator
from problems.form import Role
from workbench.backends import conic
from workbench.backends.backend import TIGHT

if TYPE_CHECKING:
    import cvxpy as cp


@dataclass(frozen=True)
class ConicAnswer:
    """A solver's answer, in the data's own units."""

    coef: Array  # as `theta`
    intercept: Any  # one for each predictor
    run: conic.Run


@dataclass(frozen=True)
class Rescaling:
    """theta = units * x and value = tuning_unit * its own, where x solves `problem`."""

    problem: Estimator
    units: Array
    y_unit: float = 1.0
    tuning_unit: float = 1.0
    y_shift: Any = 0.0
    shifts: Array | None = None


class Declared:
    """One compiled problem, which is solved again at any tuning value."""

    def __init__(
        self, problem: Estimator, backend: str, *, rescale: bool = True, only_zero: bool = False
    ) -> None:
        """`only_zero` declares it at the tuning value zero alone, where it may need fewer cones."""
        import cvxpy as cp

        self.backend = conic.solver_name(backend)
        conic.require_size(problem.X.nnz if problem.design.is_sparse else problem.X.size)
        self._scaling = Rescaling(problem, np.ones(len(problem.scales)))
        if rescale and isinstance(problem, StandardEstimator):  # nothing says how another scales
            self._scaling = to_unit_size(problem)
        self._tuning = cp.Parameter(nonneg=True)
        self._model = self._scaling.problem.model(0.0 if only_zero else self._tuning)

    def solve(self, value: float, **settings: Any) -> ConicAnswer:
        """The `settings` are those of `conic.run`."""
        self._tuning.value = value / self._scaling.tuning_unit
        return self._answer(conic.run(self.program, self.backend, **settings))

    @property
    def program(self) -> "cp.Problem":
        return self._model.program

    def place(self, answer: ConicAnswer) -> None:
        """Set the variables to `answer`, for a problem that was not rescaled."""
        self._model.theta.save_value(answer.coef)
        if not isinstance(self._model.intercept, float):
            self._model.intercept.save_value(np.array(answer.intercept))

    def solve_without(self, columns: Array, time_limit: float | None) -> ConicAnswer:
        """The last problem again, with the coefficients that `columns` marks held at zero."""
        import cvxpy as cp

        program, theta = self.program, self._model.theta
        held = cp.Problem(program.objective, [*program.constraints, theta[columns] == 0])
        run = conic.run(held, self.backend, tol=TIGHT, time_limit=time_limit, balance=True)
        return self._answer(run)

    def _answer(self, run: conic.Run) -> ConicAnswer:
        scaling, model = self._scaling, self._model
        coef = scaling.units * model.theta.value.ravel(order="F")
        found = getattr(model.intercept, "value", None)  # a declaration need not use it
        intercept = scaling.y_shift + scaling.y_unit * (0.0 if found is None else found)
        if scaling.shifts is not None:
            intercept = intercept - scaling.shifts @ scaling.problem.coef_of(coef)
        loss = scaling.problem.loss
        return ConicAnswer(coef, loss.conventional(intercept + np.zeros(loss.shape[:-1])), run)


def to_unit_size(problem: StandardEstimator) -> Rescaling:
    """The same problem with centred unit columns and a unit response.

    The columns' scales move into the l1 weights, whose typical size moves into the tuning value.
    """
    design, varies, norms = problem.design, problem.design.norms > 0, problem.design.units
    if design.is_sparse:  # centring would fill it in, so the intercept stays a variable
        X, centres = design.matrix @ sparse.diags_array(varies / norms), design.centres
    else:
        X, centres = (design.matrix - design.centres) * (varies / norms), 0 * design.centres
    # Centring takes the place of an intercept only in least squares.
    keeps_intercept = problem.intercept and (design.is_sparse or problem.loss.power is None)
    loss, y_unit, y_shift, loss_unit = problem.loss.at_unit_size(keeps_intercept)
    units, varies = y_unit / problem.per_coefficient(norms), problem.per_coefficient(varies)
    weights = (problem.l1_weights * units)[varies & (problem.l1_weights > 0)]
    typical = float(np.exp(np.log(weights).mean())) if len(weights) else 1.0
    unit_problem = problem.changed(
        type(problem),
        design=Design(X, None, design.weights, True, keeps_intercept).measured(loss.null_residual),
        loss=loss,
        intercept=keeps_intercept,
        scales=problem.scales * units,
        penalty_factors=problem.penalty_factors / typical,
        constraints=problem.constraints.in_units(units),
    )
    tuning_units = {
        Role.PENALTY: loss_unit / typical,
        Role.RADIUS: typical,
        Role.NOISE: y_unit,
        Role.BAND: y_unit**2,
    }
    return Rescaling(
        unit_problem,
        units,
        y_unit,
        tuning_units[problem.form.role],
        y_shift,
        design.means - centres if problem.intercept else None,
    )
