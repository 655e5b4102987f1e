"""`path`: certified solutions on a grid."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from problems.data.inputs import Array
from problems.errors import BackendError
from problems.estimator import Estimator, StandardEstimator
from workbench.backends.candidate import Candidates
from workbench.certificates.certificate import DEFAULT_TOL, Certificate
from workbench.certificates.certify import require_estimator
from workbench.certificates.findings import Finding
from workbench.coefs import Coefs
from workbench.progress import progress
from workbench.solving.regression import Solver
from workbench.tuning.grids import DefaultGrid, grid_for
from workbench.tuning.path import Path
from workbench.tuning.storage import stacked

MOST_CELLS = 2_000_000  # of dense coefficients held at once
SMALL_FORM = 400  # coefficients and rows
CONTINUED = "Where it could, refinement reached a point from the one before."


def path(
    problem: Estimator,
    grid: Any = None,
    backend: str = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
) -> Path:
    """A certified solution at every value of `grid`, in its order, or `NotCertified`.

    `grid` holds penalties, or radii for a constrained problem. A whole number asks for that many
    default values, which run from the empty model down to a hundredth of its penalty, or to a
    thousandth with more rows than columns.
    """
    require_estimator(problem, "path")
    solver = Solver.checked(problem, backend, tol, time_limit)
    values = grid_for(problem, grid, solver.backend, solver.deadline)
    values = values.values if isinstance(values, DefaultGrid) else values
    with progress(len(values), "path") as advance:
        return sweep(solver, values, advance)


def sweep(
    solver: Solver, values: Array, advance: Callable[[float], object] = lambda _: None
) -> Path:
    """Solve from the most regularised value to the least, each time from the answer before."""
    problem, native = solver.problem, None
    order = np.argsort(values if problem.tuning_name == "radius" else -values, kind="stable")
    is_native, points = solver.backends[0] == "native", Points(solver)
    continues = not is_native and solver.backend == "auto" and _is_small_form(problem)
    if is_native or continues:
        from workbench.backends.native.solver import Native

        assert isinstance(problem, StandardEstimator)
        native = Native(problem, solver.tol, solver.deadline, sweeping=len(values) > 4)
    if continues:
        points.notes.append(CONTINUED)
    step = max(MOST_CELLS // native.width, 1) if native and is_native else 1
    for start in range(0, len(values), step):
        part, candidates = values[order[start : start + step]], None
        if native:
            try:
                candidates = native.propose(part)
            except BackendError:
                native = None  # the solver moves on from here, or gives the same error
        if not points.add(part, candidates) and continues:
            native = None
        advance(len(part))
    return points.as_path(Path, values, np.argsort(order))


def _is_small_form(problem: Estimator) -> bool:
    """Whether refinement alone is likely to beat a conic solver, given a nearby answer."""
    if problem.loss.power is None or problem.loss.outputs:
        return False
    return (
        isinstance(problem, StandardEstimator) and len(problem.form.penalty.weights) <= SMALL_FORM
    )


class Points:
    """Collects certified solutions. A candidate that fails is solved again with every care."""

    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        self.coefs: list[Coefs] = []
        self.intercepts: list[Array] = []
        self.findings: list[Finding | Certificate] = []
        self.notes: list[str] = []

    def add(self, values: Array, candidates: Candidates | None, repairs: bool = True) -> bool:
        """True if every candidate passed as it came. Without `repairs`, all are added or none."""
        solver = self.solver
        solver.require_time()
        if candidates is None:
            for value in values.tolist():
                self._append(*self._solved(value, None))
            return False
        coefs, start = Coefs.of(candidates.coefs, candidates.columns), 0
        findings = solver.checker.judge(values, coefs, None, candidates.multipliers)
        intercepts = np.array([finding.intercept for finding in findings])
        failed = [k for k, finding in enumerate(findings) if not finding.optimal]
        if failed and not repairs:
            return False
        for k in failed:
            self._append(coefs.at(slice(start, k)), intercepts[start:k], findings[start:k])
            self._append(
                *self._solved(
                    values.item(k), coefs.at([k]).on(np.arange(len(solver.problem.scales)))[0]
                )
            )
            start = k + 1
        self._append(
            coefs.at(slice(start, None)) if start else coefs, intercepts[start:], findings[start:]
        )
        return not failed

    def as_path(self, kind: type[Any], values: Array, places: Array) -> Any:
        """The path in which `values[i]` has the point that was added at `places[i]`."""
        coefs = stacked(self.coefs, len(self.solver.problem.scales))
        return kind(
            self.solver.problem,
            self.solver.backends[0],
            values,
            coefs if (places[1:] > places[:-1]).all() else coefs[places],
            np.concatenate(self.intercepts)[places],
            [self.findings[place] for place in places.tolist()],
            tuple(self.notes),
        )

    def _solved(self, value: float, start: Array | None) -> tuple[Coefs, Array, list[Certificate]]:
        fit = self.solver.point(value, start)
        if fit.backend != self.solver.backends[0]:
            self.notes.append(f"At {value:g}, {fit.backend} had to take over.")
        return Coefs.of(fit.theta[None]), np.array([fit.intercept]), [fit.certificate]

    def _append(
        self, coefs: Coefs, intercepts: Array, findings: Sequence[Finding | Certificate]
    ) -> None:
        self.coefs.append(coefs)
        self.intercepts.append(intercepts)
        self.findings += findings
