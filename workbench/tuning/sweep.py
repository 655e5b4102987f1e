"""`path`: certified solutions on a grid."""

from typing import Any

import numpy as np

from problems.data.inputs import Array
from problems.estimator import Estimator
from workbench.backends.backend import Advance
from workbench.backends.candidate import Candidates
from workbench.certificates.certificate import DEFAULT_TOL, Certificate
from workbench.certificates.certify import require_estimator
from workbench.certificates.findings import Finding
from workbench.coefs import Coefs
from workbench.progress import progress
from workbench.solving.regression import Solver
from workbench.tuning.grids import DefaultGrid, grid_for, strictest_first
from workbench.tuning.path import Path
from workbench.tuning.storage import stacked


def path(
    problem: Estimator,
    grid: Any = None,
    backend: str = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
) -> Path:
    """A certified solution at every value of `grid`, in its order, or `NotCertified`.

    `grid` holds the problem's tuning values, such as penalties. A whole number asks for that many
    default values, which run from the empty model down to a hundredth of its penalty, or to a
    thousandth with more rows than columns.
    """
    require_estimator(problem, "path")
    solver = Solver.checked(problem, backend, tol, time_limit)
    values = grid_for(problem, grid, solver.backend, solver.deadline)
    values = values.values if isinstance(values, DefaultGrid) else values
    with progress(len(values), "path") as advance:
        return sweep(solver, values, advance)


def sweep(solver: Solver, values: Array, advance: Advance = lambda _: None) -> Path:
    """Solve from the most regularised value to the least, each time from the answer before."""
    solver.problem.require_minimiser(values.min())
    order = strictest_first(solver.problem, values)
    points, ordered, done = Points(solver), values[order], 0
    for part, candidates in solver.backends[0].sweep(ordered):
        points.add(part, candidates)
        done += len(part)
        advance(len(part))
    for value in ordered[done:].tolist():
        points.solve(value)
        advance(1)
    return points.as_path(Path, values, np.argsort(order))


class Points:
    """Collects certified solutions. A candidate that fails is solved again with every care."""

    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        self.coefs: list[Coefs] = []
        self.intercepts: list[Array] = []
        self.findings: list[Finding | Certificate] = []
        self.notes: list[str] = []

    def add(self, values: Array, candidates: Candidates, repairs: bool = True) -> bool:
        """True if every candidate passed as it came. Without `repairs`, all are added or none."""
        solver = self.solver
        solver.require_time()
        coefs, start = Coefs.of(candidates.coefs, candidates.columns, candidates.guesses), 0
        findings = solver.judge.checker.judge(
            values, coefs, None, candidates.multipliers, candidates.duals
        )
        failed = [k for k, finding in enumerate(findings) if not finding.optimal]
        if failed and not repairs:
            return False
        for k in failed:
            self._append(coefs.at(slice(start, k)), findings[start:k])
            self.solve(values.item(k), coefs.at([k]).on(np.arange(len(solver.problem.scales)))[0])
            start = k + 1
        self._append(coefs.at(slice(start, None)) if start else coefs, findings[start:])
        return not failed

    def as_path(self, kind: type[Any], values: Array, places: Array) -> Any:
        """The path in which `values[i]` has the point that was added at `places[i]`."""
        coefs = stacked(self.coefs, len(self.solver.problem.scales))
        return kind(
            self.solver.problem,
            self.solver.backends[0].name,
            values,
            coefs if (places[1:] > places[:-1]).all() else coefs[places],
            np.array(self.intercepts)[places],
            [self.findings[place] for place in places.tolist()],
            tuple(self.notes),
        )

    def solve(self, value: float, start: Array | None = None) -> None:
        fit = self.solver.point(value, start)
        if fit.backend != self.solver.backends[0].name:
            self.notes.append(f"At {value:g}, {fit.backend} had to take over.")
        self.coefs.append(Coefs.of(fit.theta[None]))
        self.intercepts.append(fit.intercept)
        self.findings.append(fit.certificate)

    def _append(self, coefs: Coefs, findings: list[Finding]) -> None:
        self.coefs.append(coefs)
        self.intercepts += [finding.intercept for finding in findings]
        self.findings += findings
