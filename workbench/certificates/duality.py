"""The duality gap of points in the standard form, for any choice of dual point.

For a dual point u with correlations q, objective minus optimum is at most the sum of two
Fenchel-Young gaps: the loss's at (r, u) and the penalty's at (x, q). Both are sums of terms that
cannot be negative, so nothing cancels. Each row of an array is one point.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from problems.data import EPS
from problems.estimator import StandardEstimator
from problems.form import Loss, Role
from problems.inputs import Array
from workbench.certificates.certificate import OBJECTIVE_FLOOR
from workbench.certificates.design import Design
from workbench.certificates.penalty import FAR, Penalty
from workbench.certificates.residuals import Residuals
from workbench.certificates.screening import Correlations

Size = TypeVar("Size", Array, float)


@dataclass
class Dual:
    correlations: Correlations
    z: Array | None
    q: Array
    norm: Array  # of u
    loss_gap_at_one: Array | None  # ||r - u|| for squares, ||r|| - u'r for the root. None if zero

    @property
    def u(self) -> Array:
        assert self.correlations.u is not None
        return self.correlations.u


@dataclass
class Finding:
    gap: Array
    level: Array
    stationarity: Array
    worst_column: Array
    complementarity: Array


class Points:
    """Answers to one problem at several tuning values, with all that needs no dual point.

    Given `columns`, the others are left out. That changes nothing as long as they are zero,
    within their bounds, and too weakly correlated with the dual point to enter.
    """

    def __init__(
        self,
        problem: StandardEstimator,
        design: Design,
        values: Array,
        residuals: Residuals,
        columns: Array | None = None,
    ) -> None:
        form, data = problem.form, problem.data
        self.form, self.data, self.design = form, data, design
        self.values, self.residuals, self.problem = values, residuals, problem
        self.columns = np.arange(data.d) if columns is None else columns
        self.coefs = x = residuals.coefs.on(self.columns)
        self.stored_norms = design.stored_norms(self.columns)
        norm, ridge = form.norm, form.ridge
        bounds = None if form.bounds is None else form.box(values[0])
        if columns is not None:
            norm, ridge = norm.take(columns), None if ridge is None else ridge[columns]
            bounds = bounds and (bounds[0][columns], bounds[1][columns])
        if form.rows is not None:
            x = np.hstack([x, self._row_values(bounds)])
        self.penalty = Penalty(x, norm, ridge, bounds)
        self.norm = norm(x)
        self.size = self.norm if ridge is None else self.norm + x**2 @ ridge / 2
        self.r_norm = residuals.norms
        if form.loss is Loss.ROOT:  # its loss is first order in r, so rounding would show
            rounding = 16 * EPS * (data.y_norm + np.abs(self.coefs) @ self.stored_norms)
            self.r_norm = np.where(self.r_norm > rounding, self.r_norm, 0.0)
        is_weighted = form.role is Role.LEVEL
        self.penalty_weight = values if is_weighted else np.full(len(x), form.role is Role.BAND)
        self.penalty_term = self.penalty_weight * self.size
        self.objective = self.loss(self.r_norm) + self.penalty_term
        self.floor = self.loss(OBJECTIVE_FLOOR**0.5 * data.y_norm)

    def loss(self, r_norm: Size) -> Size:
        if self.form.loss is Loss.SQUARES:
            return r_norm * r_norm / 2
        return r_norm if self.form.loss is Loss.ROOT else 0 * r_norm

    @cached_property
    def scale(self) -> Array:
        """What a gap is judged against: the objective, less loss that no coefficients can change.

        The rest is at least the penalty, what the answer has gained on the empty model, and what
        any one column could still gain.
        """
        loss, empty = self.loss(self.r_norm), self.loss(self.data.y_norm)
        gained = (np.abs(empty - loss) - 16 * EPS * empty).clip(0)
        q = self.residuals.correlations.on(self.columns)
        step = (np.abs(q) / self.data.units[self.columns]).max(axis=1)
        if self.form.loss is Loss.ROOT:
            in_reach = step**2 / np.maximum(2 * self.r_norm, 1e-300)
        else:
            in_reach = self.loss(step)
            gained = np.maximum(gained, np.vecdot(q, self.coefs) * (empty > 0))
        changeable = gained + in_reach + self.penalty_term
        return np.minimum(np.maximum(self.objective, self.floor), changeable)

    def row_rounding(self, z: Array | None) -> tuple[Array, Array]:
        """What the rounding in rows @ theta adds to the objective, and at most to the gap."""
        rows, d = self.form.rows, self.data.d
        assert rows is not None
        coefs = self.coefs.astype(np.longdouble)
        dust = np.abs(coefs @ rows.T - self.penalty.x[:, d:]).astype(float)
        terms = np.abs(self.coefs) @ abs(rows).T * np.diff(rows.indptr)
        slopes = self.penalty_weight[:, None] * self.form.norm.weights[d:]
        most = dust + float(np.finfo(np.longdouble).eps) * terms
        added = np.vecdot(slopes, dust * (self.penalty.x[:, d:] == 0))
        return added, np.vecdot(slopes + (0.0 if z is None else np.abs(z)), most)

    def infeasibility(self) -> Array:
        """The largest violation of a constraint, relative to the size of its terms."""
        worst = np.zeros(len(self.values))
        if self.form.role is Role.RADIUS:
            over = self.norm > self.values
            worst[over] = 1 - self.values[over] / self.norm[over]
        if self.penalty.bounds is not None:
            x, (lower, upper) = self.penalty.x, self.penalty.bounds
            outside = np.maximum(np.maximum(lower - x, x - upper), 0.0)
            if np.count_nonzero(outside):
                worst = np.maximum(
                    worst, (outside / (outside + self._term_sizes() + 1e-300)).max(axis=1)
                )
        return worst

    def at_residual(self, z: Array | None = None) -> Dual:
        """The dual point that the residual itself suggests."""
        correlations, size = self.residuals.correlations, self.r_norm
        if self.form.loss is not Loss.SQUARES:
            stretch = (self.form.loss is Loss.ROOT) / np.where(size > 0, size, np.inf)
            correlations, size = correlations.times(stretch[:, None]), size * stretch
        return Dual(correlations, z, self._lifted(correlations, z), size, None)

    def at(self, u: Array, z: Array | None) -> Dual:
        r, correlations = self.residuals.vectors, Correlations(self.design, u)
        if self.form.loss is Loss.ROOT:
            loss_gap = self.r_norm - np.vecdot(u, r) * (self.r_norm > 0)
        else:
            loss_gap = np.linalg.norm(r - u, axis=1)
        q = self._lifted(correlations, z)
        return Dual(correlations, z, q, np.linalg.norm(u, axis=1), loss_gap)

    def level_for(self, dual: Dual) -> Array:
        """The level of the penalty. For a radius, the least multiplier that makes q feasible."""
        if self.form.role is not Role.RADIUS:
            return self.values if self.form.role is Role.LEVEL else np.ones(len(self.values))
        q = dual.q
        if self.penalty.bounds is not None:
            q = np.where(self.penalty.room(q) > 1e-9 * np.abs(self.penalty.x), q, 0.0)
        return self.penalty.norm.dual(q).max(axis=1)

    def noise(self, dual: Dual) -> Array:
        """How far rounding alone can move each entry of q."""
        noise = (self.design.rounding * dual.norm)[:, None] * self.stored_norms
        if dual.z is None or self.form.rows is None:
            return noise
        on_rows = self.design.rounding * np.abs(dual.z)
        return np.hstack([noise + on_rows @ abs(self.form.rows), on_rows])

    def find(self, dual: Dual, level: Array) -> Finding:
        """The gap and the KKT residuals for this dual point and level."""
        form, penalty, d = self.form, self.penalty, len(self.columns)
        subgradient = penalty.subgradient(dual.q, level[:, None])
        excess = dual.q - subgradient
        violation = np.abs(excess)
        # Within rounding, q is exact for data that differ from X in their last digits.
        is_unmet = violation > self.noise(dual)
        gap = np.zeros(len(level))
        is_exact = dual.loss_gap_at_one is None and not np.count_nonzero(is_unmet)
        if not is_exact or form.loss is Loss.ROOT:
            gap += self._fenchel_gaps(dual, level, subgradient, excess * is_unmet)
        if self.residuals.doubt is not None:
            gap += self._gram_margin(level)
        slack = np.zeros(len(level))
        if form.role is Role.RADIUS:
            gap += level * np.maximum(self.values - self.norm, 0.0)
            slack += level * np.abs(self.values - self.norm)
        if penalty.bounds is not None or form.rows is not None:
            room = penalty.room(excess)
            violation *= room > 0
            reach = np.where(room[:, d:] < FAR, room[:, d:], np.abs(penalty.x[:, d:]))
            slack += np.vecdot(violation[:, d:], reach)
        if np.count_nonzero(slack):
            slack /= np.maximum(self.objective, self.loss(self.data.y_norm) or EPS**4)
        violation = violation[:, :d] / self._correlation_units()
        return Finding(gap, level, violation.max(1), self.columns[violation.argmax(1)], slack)

    def _fenchel_gaps(self, dual: Dual, level: Array, subgradient: Array, unmet: Array) -> Array:
        """The penalty's and the loss's, once the dual point is scaled until it is feasible."""
        cap = np.ones((len(level), 1))
        if self.form.loss is Loss.ROOT:
            cap /= np.maximum(dual.norm[:, None], 1.0)
        scale, gap = self.penalty.gap(subgradient, unmet, level[:, None], cap)
        shortfall = (1 - scale) * self.r_norm
        if dual.loss_gap_at_one is not None:
            shortfall += scale * dual.loss_gap_at_one
        if self.form.loss is Loss.ROOT:  # there terms cancel, and their rounding is reported apart
            return gap + (np.abs(shortfall) - 4 * EPS * self.r_norm).clip(0)
        return gap + self.loss(np.abs(shortfall))

    def _gram_margin(self, level: Array) -> Array:
        """What the gap could gain if every correlation were off by its doubt."""
        doubt, norms = self.residuals.doubt, self.data.norms
        assert doubt is not None
        with np.errstate(divide="ignore", invalid="ignore"):
            share = doubt * np.nanmax(np.append(norms / self.form.norm.weights, 0.0)) / level
            margin = 2 * share * level * self.size + 2 * (share * self.r_norm) ** 2
        return np.nan_to_num(margin, nan=np.inf)

    def _correlation_units(self) -> Array:
        if self.form.loss is Loss.NONE:
            units = self.form.norm.weights[self.columns]
        else:
            response = self.data.y_norm if self.form.loss is Loss.SQUARES else 1.0
            units = self.data.norms[self.columns] * response
        units[units == 0] = 1.0
        return units

    def _lifted(self, correlations: Correlations, z: Array | None) -> Array:
        g = correlations.on(self.columns)
        return g if z is None else np.hstack([g - z @ self.form.rows, z])

    def _row_values(self, bounds: tuple[Array, Array] | None) -> Array:
        """rows @ theta. A value within rounding of zero or of a bound is taken to be on it."""
        rows, d = self.form.rows, self.data.d
        assert rows is not None
        values = self.coefs @ rows.T
        rounding = 64 * EPS * (np.abs(self.coefs) @ abs(rows).T)
        for kink in (0.0,) if bounds is None else (0.0, bounds[0][d:], bounds[1][d:]):
            values = np.where(np.abs(values - kink) <= rounding, kink, values)
        return values

    def _term_sizes(self) -> Array:
        """The size of each entry of x: its own terms', plus one that would matter to the fit."""
        norms, rows = self.data.norms[self.columns], self.form.rows
        norms[norms == 0] = self.data.norms.max() or 1.0
        telling = (self.data.y_norm or EPS) / norms
        sizes = np.abs(self.coefs) + telling
        if rows is None:
            return sizes
        inverse = abs(rows).multiply(telling).tocsr()
        inverse.data = 1 / inverse.data.clip(1e-300)
        smallest = 1 / inverse.max(axis=1).toarray().ravel().clip(1e-300)
        return np.hstack([sizes, np.abs(self.coefs) @ abs(rows).T + smallest * (smallest < FAR)])
