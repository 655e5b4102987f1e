"""From a conic solver's answer to an exact one, for a loss that is linear between its kinks.

Such an answer lies near some kinks: residuals and coefficients near zero, and constraints that are
nearly met. Put exactly on those, it lies on a face where the objective is smooth. How near counts
is unknown, so each power of ten is tried, and the best face is proposed.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.linalg import lstsq, null_space

from problems.data.constraints import row_sizes
from problems.data.inputs import EPS, Array
from problems.estimator import StandardEstimator
from problems.form import Form, Role
from workbench.backends.backend import Backend, Method, Proposal
from workbench.backends.candidate import Candidates

DISTANCES = 10.0 ** -np.arange(2, 14)  # as changes in eta, in the loss's unit
NEWTON_STEPS = 6  # each doubles the correct digits
MOST_WORK = 2e10  # multiplications in one factorisation, which take seconds


class Crossover(Backend):
    """It only finishes another backend's answer."""

    problem: StandardEstimator
    is_exact, method = True, Method.ACTIVE_SET

    def refusal(self) -> str:
        return "Crossover needs an answer that is nearly right."

    def propose(self, value: float, start: Array | None, rough: bool = False) -> Iterator[Proposal]:
        if start is None or not np.isfinite(start).all():
            return
        near, found = Start(self.problem.form, value, start), {}
        for distance in DISTANCES:
            face = near.distances <= distance
            if face.tobytes() not in found and not self.deadline.passed:
                found[face.tobytes()] = near.best_on(face)
        points = [point for point in found.values() if point is not None]
        if points:  # of those that differ only by rounding, the first has the most zeros
            least = min(change for change, _ in points)
            least += near.form.design.rounding * (near.size + abs(least))
            theta = next(theta for change, theta in points if change <= least)
            yield Proposal(Candidates(theta[None]), "finished", None, 0.0, 0.0)


class Start:
    """The unknowns v are the coefficients of unit columns, and then the intercept.

    The kinks are those of x, of the radius and of the rows, in that order.
    """

    def __init__(self, form: Form, value: float, theta: Array) -> None:
        design, loss, penalty = form.design, form.loss, form.penalty
        assert loss.kinks is not None
        self.form, self.value, self.unit = form, value, loss.unit or 1.0
        self.lam = value * (form.role is Role.PENALTY)
        self.size = self.unit * min(-loss.kinks[1], loss.kinks[2])  # of a typical row's loss
        self.to_x = sparse.eye_array(design.d, format="csr")
        if form.coupling is not None:
            self.to_x = sparse.vstack([self.to_x, form.coupling], format="csr")
        lower, upper = form.box
        # Nothing else settles a constant column that no coupling involves.
        self.is_idle = (design.norms == 0) & (self.to_x.count_nonzero(axis=0) == 1)
        self.theta = theta = np.where(self.is_idle, np.clip(0.0, lower, upper)[: design.d], theta)
        self.eta, self.intercept = form.best_predictor(theta)
        x = self.to_x @ theta
        is_penalised = (penalty.weights > 0) & (lower <= 0) & (upper >= 0)
        is_penalised &= value > 0 or form.role is Role.RADIUS
        per_x = 1 / row_sizes(self.to_x.multiply(1 / design.units))
        sizes = np.where(penalty.l1_shares > 0, np.abs(x * per_x), penalty.block_norms(x * per_x))
        to_zero = np.where(is_penalised, sizes, np.inf)
        apart = np.array([to_zero, (x - lower) * per_x, (upper - x) * per_x]).clip(0)
        self.targets = np.choose(apart.argmin(axis=0), [0.0, lower, upper])
        is_radius = form.role is Role.RADIUS and penalty.norm(x) > 0
        self.distances = np.r_[
            apart.min(axis=0) / self.unit,
            1 - penalty.norm(x) / value if is_radius and value else np.inf,
            np.where(design.weights > 0, np.abs(loss.kinks[0] - self.eta) / self.unit, np.inf),
        ]

    def best_on(self, face: Array) -> tuple[float, Array] | None:
        """The change in the objective and the coefficients, unless they are infeasible."""
        form, design, penalty = self.form, self.form.design, self.form.penalty
        assert form.loss.kinks is not None
        held, on_ball, tied = np.split(face, [len(self.targets), len(self.targets) + 1])
        theta = np.where(held[: design.d] & ~self.is_idle, self.targets[: design.d], self.theta)
        free = (~(held[: design.d] | self.is_idle)).nonzero()[0]
        coupled = held & (np.arange(len(held)) >= design.d)
        if not len(free) or max(len(free), tied.sum() + coupled.sum()) * len(free) ** 2 > MOST_WORK:
            return self.judged(theta)

        units, intercept = design.units[free], self.intercept
        constraints, sides = self.to_x[coupled], self.targets[coupled]
        if on_ball:
            ball = sparse.csr_array(penalty.norm_gradient(self.to_x @ theta)[None]) @ self.to_x
            constraints, sides = sparse.vstack([constraints, ball], "csr"), np.r_[sides, self.value]
        to_free = self.to_x[:, free].multiply(1 / units)
        block = constraints[:, free].multiply(1 / units)
        sizes = row_sizes(block)
        rows = sparse.csr_array(design.matrix[np.ix_(tied, free)]).toarray() - design.centres[free]
        equations = np.block(
            [
                [rows / units, np.full((len(rows), 1), float(form.loss.intercept))],
                [block.toarray() / sizes[:, None], np.zeros((len(sizes), 1))],
            ]
        )
        is_curved = self.lam > 0 and not penalty.is_piecewise_linear
        if is_curved:
            along = null_space(np.linalg.qr(equations, mode="r"), design.rounding)
        # Off its kink, a row keeps its slope. The tied rows' slopes do nothing along the face.
        u = form.loss.residual(self.eta)
        correlations = np.r_[design.correlations(u)[free] / units, (design.weights * u).sum()]
        correlations[-1] *= form.loss.intercept
        for _ in range(NEWTON_STEPS if is_curved else 2):
            eta = design.fitted(theta) + intercept
            misses = np.r_[(form.loss.kinks[0] - eta)[tied], (sides - constraints @ theta) / sizes]
            step = _least_norm(equations, misses, design.rounding)
            if is_curved:
                x = self.to_x @ theta + to_free @ step[:-1]
                hessian = penalty.norm_hessian(x)
                if penalty.ridge is not None:
                    hessian = hessian + sparse.diags_array(penalty.ridge)
                moves = to_free @ along[:-1]
                descent = correlations @ along / self.lam - penalty.gradient(x) @ moves
                step += along @ _least_norm(moves.T @ (hessian @ moves), descent, EPS)
            theta[free] += step[:-1] / units
            intercept += step[-1]
        effects = np.abs(theta) * design.norms  # ties can make a zero where there is no kink
        dust = design.rounding * max(effects.max(), self.unit)
        theta[(effects <= dust) & (effects > 0) & ~held[: design.d]] = 0
        return self.judged(theta)

    def judged(self, theta: Array) -> tuple[float, Array] | None:
        """The change in the objective, with theta, unless it is infeasible."""
        form, loss, penalty = self.form, self.form.loss, self.form.penalty
        x, (lower, upper) = self.to_x @ theta, form.box
        rounding = form.design.rounding * (abs(self.to_x) @ np.abs(theta))
        radius = self.value * (1 + form.design.rounding)
        is_in_ball = form.role is not Role.RADIUS or penalty.norm(x) <= radius
        if not (is_in_ball and ((lower - rounding <= x) & (x <= upper + rounding)).all()):
            return None
        change = loss.rise(self.eta, form.best_predictor(theta)[0])
        change += self.lam * (penalty.value(x) - penalty.value(self.to_x @ self.theta))
        return float(change), theta.clip(lower[: len(theta)], upper[: len(theta)])


def _least_norm(matrix: Array, side: Array, cut_off: float) -> Array:
    return lstsq(matrix, side, cut_off, check_finite=False, lapack_driver="gelsy")[0]
