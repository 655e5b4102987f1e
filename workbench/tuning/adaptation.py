"""The adaptive lasso (Zou 2006): penalty factors from a first fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from problems.data.inputs import require_kind
from problems.estimator import Estimator, StandardEstimator
from problems.refit import require_adaptable
from workbench.backends.candidate import Deadline
from workbench.fit import Fit
from workbench.solving.regression import Solver


def adapt(fit: Fit) -> Estimator:
    """The fit's problem, with each penalty factor divided by the size of its coefficient.

    A column that the fit left out is excluded, and an unpenalised one stays so. A fold makes the
    first fit again from its own training rows, so that its factors have not seen its test rows.
    """
    require_kind(fit, Fit, "adapt")
    fit = fit.unrelaxed
    problem = fit.problem
    require_adaptable(problem)
    names = ["penalty_factors", "excluded", "constraints", "adaptation"]
    names += [setting.name for setting in problem.settings]
    attributes = {name: getattr(problem, name) for name in names}
    first = _FirstFit(type(problem), attributes, problem.required_tuning())
    return problem.changed(type(problem), **_factors(fit), adaptation=first, tuning=None)


@dataclass(frozen=True)
class _FirstFit:
    """All that it takes to declare the first problem on other rows."""

    kind: type[Estimator]
    attributes: dict[str, Any]
    tuning: float

    def __call__(self, part: StandardEstimator) -> StandardEstimator:
        first = part.changed(self.kind, **self.attributes)
        if first.adaptation is not None:
            first = first.adaptation(first)
        solver = Solver.default(first, Deadline(None))
        fit = solver.point(max(self.tuning, solver.least_tuning))
        return part.changed(type(part), **_factors(fit))


def _factors(fit: Fit) -> dict[str, Any]:
    """A row of coefficients, or a group of columns, shares its root mean square as its size."""
    problem, d = fit.problem, fit.problem.d
    groups, given = getattr(problem, "groups", np.arange(d)), problem.penalty_factors[:d]
    squares = ((fit.theta * problem.scales) ** 2).reshape(-1, d).mean(axis=0) * (given > 0)
    sizes = np.sqrt(np.bincount(groups, squares) / np.bincount(groups))[groups]
    excluded = (sizes == 0) & (given > 0)
    factors = given / np.where(sizes > 0, sizes, 1.0)
    factors[excluded] = factors[~excluded].max(initial=0) or 1.0  # any will do, as they are held
    return {
        "penalty_factors": problem.per_coefficient(factors),
        "excluded": excluded,
        "constraints": problem.constraints.excluding(problem.per_coefficient(excluded)),
    }
