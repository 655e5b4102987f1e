"""`exact_path`: every knot of the lasso path, and the closed forms between them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from problems import Lasso
from problems.data.inputs import Array, as_number
from problems.data.matrices import dense
from problems.errors import InputError, NotCertified, Unsupported
from problems.estimator import Estimator
from workbench import costs
from workbench.backends.backend import Batch
from workbench.backends.candidate import Candidates
from workbench.certificates.certificate import DEFAULT_TOL
from workbench.certificates.certify import require_estimator
from workbench.coefs import Coefs
from workbench.progress import progress
from workbench.solving.regression import Solver
from workbench.tuning.largest import most_penalised, penalised
from workbench.tuning.path import Path
from workbench.tuning.storage import stacked
from workbench.tuning.sweep import Points

MOST_HALVINGS = 80  # of a segment: past the last digit of a double
MOST_POINTS = 5_000  # up to which midpoints are added, so that a hopeless case ends soon


@dataclass(frozen=True)
class Event:
    """The columns that enter or leave the model at a knot."""

    penalty: float
    entering: tuple[int, ...]
    leaving: tuple[int, ...]


@dataclass(frozen=True, eq=False, repr=False)
class ExactPath(Path):
    """The knots, from the largest penalty down to zero. Between them all is linear."""

    def radius_at(self, penalty: float) -> float:
        return float(self._at(penalty, self.radii.__getitem__))

    def coef_at(self, penalty: float) -> Array:
        return self._at(penalty, self.coef)

    def intercept_at(self, penalty: float) -> float:
        return float(self._at(penalty, self.intercepts.__getitem__))

    def penalty_at(self, radius: float) -> float:
        """The least penalty with this radius: zero once the radius admits least squares."""
        radius, radii = as_number(radius, "radius"), np.maximum.accumulate(self.radii)
        if radius < radii[0] * (1 - 1e-12):
            raise InputError(
                f"radius {radius:g} is below {radii[0]:g}, the least that the bounds allow."
            )
        return float(np.interp(radius, radii, self.penalties))

    @property
    def events(self) -> list[Event]:
        """What happens at each knot, as the penalty falls through it."""
        events, before = [], self.coef(0) != 0
        for knot in range(len(self) - 1):
            after = (self.coef(knot) != 0) | (self.coef(knot + 1) != 0)
            at_knot = self.coef(knot) != 0
            changes = (tuple(np.flatnonzero(side & ~at_knot).tolist()) for side in (after, before))
            events.append(Event(float(self.penalties[knot]), *changes))
            before = after
        return events

    def _columns_from(self, point: int) -> Array:
        """A column is still zero at the knot where it enters."""
        below = min(point + 1, len(self) - 1)
        return np.flatnonzero((self.coef(point) != 0) | (self.coef(below) != 0))

    def _at(self, penalty: float, at_knot: Any) -> Any:
        penalty, knots = as_number(penalty, "penalty"), self.penalties
        below = int(np.searchsorted(-knots, -penalty))
        if below == 0 or knots[below] == penalty:
            return at_knot(below)
        share = (penalty - knots[below]) / (knots[below - 1] - knots[below])
        return at_knot(below) + share * (at_knot(below - 1) - at_knot(below))


def exact_path(
    problem: Estimator, tol: float = DEFAULT_TOL, time_limit: float | None = None
) -> ExactPath:
    """The whole path of a `Lasso` or `ConstrainedLasso`, each knot certified."""
    require_estimator(problem, "exact_path")
    lasso = penalised(problem)
    if not isinstance(lasso, Lasso) or lasso.form.coupling is not None:
        raise Unsupported(
            "exact_path takes Lasso and ConstrainedLasso, with bounds but no linear constraints. "
            "Use path on a grid."
        )
    if not lasso.form.is_quadratic:
        raise Unsupported(
            "exact_path takes least squares with one response, whose path is piecewise linear. "
            "Use path on a grid."
        )
    solver = Solver.checked(lasso, "auto", tol, time_limit)
    start = most_penalised(lasso, solver.deadline)
    with progress(min(lasso.n, lasso.d), "exact path") as advance:
        for lams, knots in solver.backends[0].knots(*start, advance):
            points = Points(solver)
            if all(points.add(*batch, repairs=False) for batch in _batches(lasso, lams, knots)):
                break
        else:
            points = Points(solver)
            for batch in _batches(lasso, lams, knots):
                points.add(*batch)
            lams = _with_failing_midpoints(points, lams)
    order = np.argsort(-lams)
    return points.as_path(ExactPath, lams[order], order)


def _batches(lasso: Estimator, lams: Array, knots: Candidates) -> Iterator[Batch]:
    last = len(lams) - 1
    # Early knots use few columns, so batches save work, unless each costs a pass over a tall X.
    most = last if lasso.design.is_tall else costs.batch(lasso.design.matrix)
    step = max(min(costs.BATCH_CELLS // lasso.d, most), 1)
    # The last knot goes alone: at penalty zero every column has to be looked at.
    for start, end in pairwise([*range(0, last, step), last, last + 1]):
        yield lams[start:end], Candidates(knots.coefs[start:end], columns=knots.columns)


def _with_failing_midpoints(points: Points, lams: Array) -> Array:
    """Add points until every segment's midpoint is certified. Returns the lams, as added.

    A knot that had to be solved again is off the homotopy's line, so the segments next to it
    cannot be trusted. That happens when columns are dependent to within rounding.
    """
    points.notes.append("Some columns nearly cancel, so not every point of this path is a knot.")
    checked = 0
    for _ in range(MOST_HALVINGS):
        order, coefs = np.argsort(-lams), stacked(points.coefs, points.solver.problem.d)
        segments = np.c_[order[:-1], order[1:]]
        above, below = segments[segments.max(axis=1) >= checked].T
        middles = (lams[above] + lams[below]) / 2
        between = dense(coefs[above] + coefs[below]) / 2
        verdicts = points.solver.judge.checker.judge(middles, Coefs.of(between))
        fails = np.array([not verdict.optimal for verdict in verdicts])
        if not fails.any():
            return lams
        if len(lams) > MOST_POINTS:
            break
        points.add(middles[fails], Candidates(between[fails]))
        checked, lams = len(lams), np.r_[lams, middles[fails]]
    raise NotCertified("The columns are too nearly dependent for an exact path. Use path.")
