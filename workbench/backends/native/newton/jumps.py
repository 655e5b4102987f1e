"""A radius that falls where the solution jumps as lambda passes one value."""

from dataclasses import replace

import numpy as np

from problems.data.inputs import Array
from problems.form import Form
from workbench.backends.candidate import Deadline
from workbench.backends.native.calibration import Solution, Target, calibrate
from workbench.backends.native.coupled import CoupledSolver
from workbench.backends.native.least_squares import LeastSquares
from workbench.backends.native.newton.objective import Objective
from workbench.backends.native.newton.reweighted import Reweighted
from workbench.backends.native.newton.subproblem import MODEL_PRECISION

STEPS = 3  # one finds the curved rows, one lands but for the damping, and one takes that out
DAMPING = np.array([0.01])  # with which the model does not jump too


def settled(form: Form, mixture: Solution, target: Target, deadline: Deadline) -> Solution:
    """Newton steps from a mixture of both sides, on models that keep the radius and move lambda."""
    theta, weights = mixture.x[: form.size], form.penalty.weights[: form.size]
    chosen = ((theta != 0) | (form.coupling is not None)).nonzero()[0]
    objective, latest = Objective(form, chosen), mixture
    count = objective.predictors.intercepts
    own = slice(count, count + len(chosen))
    on_model = replace(
        target, excess=lambda at: weights[chosen] @ np.abs(at.x[own]) - target.size, is_linear=True
    )

    def solve(loss: LeastSquares, lam: float, x: Array) -> Solution:
        nonlocal latest
        solver = CoupledSolver(objective.form, loss, x, MODEL_PRECISION, deadline)
        solver.z = latest.multipliers
        latest = calibrate(solver.solve, on_model, solver.solve(lam), deadline)
        return latest

    model = Reweighted(objective, MODEL_PRECISION, deadline, solve)
    model.multipliers = mixture.multipliers
    x = np.r_[objective.best_intercepts(theta[chosen]), theta[chosen], mixture.x[form.size :]][None]
    for _ in range(STEPS):
        x = model.minimum(model.points(np.array([latest.lam]), x), DAMPING)
    whole = mixture.x.copy()
    whole[chosen], whole[form.size :] = x[0, own], x[0, own.stop :]
    return Solution(latest.lam, whole, latest.multipliers, mixture.face)
