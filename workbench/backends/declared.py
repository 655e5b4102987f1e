"""A regression problem's CVXPY declaration, rescaled to unit size and run on a conic solver."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from problems.data import Data
from problems.estimator import Estimator, StandardEstimator
from problems.form import Loss, Role
from problems.inputs import Array
from workbench.backends import conic

DUST = 1e-7  # of the largest coefficient's effect on the fit


@dataclass(frozen=True)
class Answer:
    """A solver's answer, in the data's own units."""

    coef: Array
    intercept: float
    run: conic.Run


@dataclass(frozen=True)
class Rescaling:
    """theta = units * x and value = tuning_unit * its own, where x solves `problem`."""

    problem: Estimator
    units: Array
    y_unit: float = 1.0
    tuning_unit: float = 1.0
    y_shift: float = 0.0
    shifts: Array | None = None


class Declared:
    """One compiled problem, which is solved again at any tuning value."""

    def __init__(self, problem: Estimator, backend: str, *, rescale: bool = True) -> None:
        import cvxpy as cp

        self.backend, self._data = conic.solver_name(backend), problem.data
        conic.require_size(problem.X.nnz if problem.data.is_sparse else problem.X.size)
        self._scaling = Rescaling(problem, np.ones(problem.d))
        if rescale and isinstance(problem, StandardEstimator):  # nothing says how another scales
            self._scaling = to_unit_size(problem)
        self._tuning = cp.Parameter(nonneg=True)
        self._model = self._scaling.problem.model(self._tuning)

    def solve(
        self,
        value: float,
        *,
        tol: float | None = None,
        time_limit: float | None = None,
        max_iterations: int | None = None,
        balance: bool = False,
        warm_start: bool = False,
    ) -> Answer:
        scaling, model = self._scaling, self._model
        self._tuning.value = value / scaling.tuning_unit
        run = conic.run(
            model.program,
            self.backend,
            tol=tol,
            time_limit=time_limit,
            max_iterations=max_iterations,
            warm_start=warm_start,
            balance=balance,
        )
        coef = scaling.units * model.theta.value
        intercept = scaling.y_shift + scaling.y_unit * float(getattr(model.intercept, "value", 0.0))
        if scaling.shifts is not None:
            intercept -= float(scaling.shifts @ coef)
        return Answer(coef, intercept, run)

    def objective(self) -> float:
        """The declared objective at the last answer, for a problem that was not rescaled."""
        return float(self._model.program.objective.value)

    def without_dust(self, answer: Answer) -> Answer:
        """Tiny coefficients set to zero, if by the declaration itself that is no worse."""
        program, theta = self._model.program, self._model.theta

        def cost() -> Array:
            violations = [np.max(constraint.violation()) for constraint in program.constraints]
            return np.array([self.objective(), *violations])

        effects, before = np.abs(answer.coef) * self._data.norms, cost()
        size = max(effects.max(), self._data.y_norm)
        rounding = np.full(len(before), 1e-12 * np.abs(answer.coef).max())
        rounding[0] = 1e-12 * abs(before[0])
        for share in (100 * DUST, DUST):
            theta.value = np.where(effects > share * size, answer.coef, 0)
            if (cost() <= before + rounding).all():
                return Answer(theta.value, answer.intercept, answer.run)
        theta.value = answer.coef
        return answer


def to_unit_size(problem: StandardEstimator) -> Rescaling:
    """The same problem with centred unit columns and a unit response.

    The columns' scales move into the l1 weights, whose typical size moves into the tuning value.
    """
    data, form = problem.data, problem.form
    y_unit, varies = data.y_norm or 1.0, data.norms > 0
    norms = data.units
    if data.is_sparse:  # centring would fill it in, so the intercept stays a variable
        X, shifts = data.matrix @ sparse.diags_array(varies / norms), data.means - data.offsets
    else:
        X, shifts = (data.matrix - data.offsets) * (varies / norms), data.means
    keeps_intercept = data.intercept and data.is_sparse
    units = y_unit / norms
    weights = (problem.l1_weights * units)[varies & (problem.l1_weights > 0)]
    typical = float(np.exp(np.log(weights).mean())) if len(weights) else 1.0
    unit_problem = problem.changed(
        type(problem),
        data=Data(X, data.response / y_unit, data.weights, keeps_intercept),
        intercept=keeps_intercept,
        scales=problem.scales * units,
        penalty_factors=problem.penalty_factors / typical,
        constraints=problem.constraints.in_units(units),
    )
    loss_unit = y_unit if form.loss is Loss.ROOT else y_unit**2
    tuning_units = {Role.LEVEL: loss_unit / typical, Role.RADIUS: typical, Role.BAND: y_unit**2}
    return Rescaling(
        unit_problem,
        units,
        y_unit,
        tuning_units[form.role],
        data.y_mean,
        shifts if data.intercept else None,
    )
