"""The duality gap of points in the standard form, for any choice of dual point.

For a dual point u with correlations q, objective minus optimum is at most the sum of two
Fenchel-Young gaps: the loss's at (r, u) and the penalty's at (x, q). Both are sums of terms that
cannot be negative, so nothing cancels. Each row of an array is one point.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from problems.data import CACHED_CELLS, EPS
from problems.estimator import StandardEstimator
from problems.form import Loss, Role
from problems.inputs import Array
from problems.norms import L1Norm
from workbench.certificates.certificate import OBJECTIVE_FLOOR
from workbench.certificates.design import Design, Residuals

FAR = 1e200  # stands in for the distance to an absent bound, which zero can multiply


@dataclass(frozen=True)
class Dual:
    u: Array | None
    z: Array | None
    q: Array
    norm: Array  # of u
    loss_gap_at_one: Array  # ||r - u|| for squares, ||r|| - u'r for the root


@dataclass(frozen=True)
class Finding:
    gap: Array
    level: Array
    stationarity: Array
    worst_column: Array
    complementarity: Array


@dataclass(frozen=True)
class Penalty:
    """Everything but the loss, at the points `x`, on some of the coordinates."""

    x: Array
    norm: L1Norm
    ridge: Array | None
    bounds: tuple[Array, Array] | None

    def take(self, chosen: Array) -> "Penalty":
        ridge = None if self.ridge is None else self.ridge[chosen]
        bounds = self.bounds and (self.bounds[0][chosen], self.bounds[1][chosen])
        return Penalty(self.x[:, chosen], self.norm.take(chosen), ridge, bounds)

    def room(self, push: Array) -> Array:
        """How far x can move in the direction of `push` before it meets a bound."""
        if self.bounds is None:
            return np.full(push.shape, FAR)
        return np.where(push > 0, self.bounds[1] - self.x, self.x - self.bounds[0]).clip(0, FAR)

    def subgradient(self, q: Array, level: Array) -> Array:
        """The subgradient at x that is nearest q, leaving out what the bounds can supply."""
        if self.bounds is not None:
            q = np.where(self.room(q) > 0, q, 0.0)
        slope = self.norm.direction(self.x)
        if self.ridge is not None:
            slope += self.ridge * self.x
        return np.where(self.norm.sizes(self.x) > 0, level * slope, self.norm.clip(q, level))

    def gap(self, q: Array, level: Array, noise: Array, cap: Array) -> tuple[Array, Array, Array]:
        """The excess of q over a subgradient, the scale that makes q feasible, and the gap."""
        x, norm = self.x, self.norm
        subgradient = self.subgradient(q, level)
        excess = q - subgradient
        # Within rounding, q is exact for data that differ from X in their last digits.
        unmet = np.where(np.abs(excess) > noise, excess, 0.0)
        curvature = None if self.ridge is None else level * self.ridge
        against_bounds: Array | float = 0.0
        if self.bounds is not None:
            # A bound takes the excess where that costs less than leaving it, or than scaling.
            room = self.room(unmet)
            is_too_strong = (norm.dual(subgradient + unmet) > level) | (norm.weights == 0)
            reach = np.where(is_too_strong, norm(x)[:, None], norm.weights * np.abs(x))
            held = (room < FAR) & (room * norm.weights <= reach)
            if curvature is not None:
                held &= 2 * room * curvature <= np.abs(unmet)
            against_bounds = np.vecdot(np.abs(unmet), held * room)
            unmet[held] = 0.0
        q = subgradient + unmet
        limiting = unmet != 0 if curvature is None else (unmet != 0) & (curvature == 0)
        scale = cap
        if limiting.any():
            needed = np.where(norm.weights > 0, norm.dual(q), np.inf)
            needed = np.where(limiting, needed, 0.0).max(axis=1, keepdims=True)
            scale = np.minimum(cap, np.divide(level, needed, out=cap.copy(), where=needed > level))
        q *= scale
        quadratic: Array | float = 0.0
        if curvature is not None:
            beyond = q - norm.clip(q, level)
            squares = (beyond - curvature * x) ** 2 / np.where(curvature > 0, curvature, np.inf)
            quadratic, q = squares.sum(axis=1) / 2, q - beyond
        linear = np.vecdot(level * norm.direction(x) - q, x)
        return excess, scale[:, 0], np.maximum(linear, 0.0) + quadratic + against_bounds


class Points:
    """Answers to one problem at several tuning values, with all that needs no dual point."""

    def __init__(
        self,
        problem: StandardEstimator,
        design: Design,
        values: Array,
        coefs: Array,
        residuals: Residuals,
    ) -> None:
        self.form, self.data, self.design = problem.form, problem.data, design
        self.values, self.coefs, self.residuals = values, coefs, residuals
        form = self.form
        bounds = None if form.bounds is None else form.box(values[0])
        x = coefs if form.rows is None else np.hstack([coefs, self._row_values(bounds)])
        self.penalty = Penalty(x, form.norm, form.ridge, bounds)
        self.used = residuals.used
        if form.rows is not None or type(form.norm) is not L1Norm:
            self.used = form.norm.sizes(np.abs(x).max(axis=0)).nonzero()[0]
        on_support = self.penalty.take(self.used)
        self.norm = self.size = on_support.norm(on_support.x)
        if on_support.ridge is not None:
            self.size = self.norm + on_support.x**2 @ on_support.ridge / 2
        self.r_norm = residuals.norms
        if form.loss is Loss.ROOT:  # its loss is first order in r, so rounding would show
            rounding = 16 * EPS * (self.data.y_norm + np.abs(coefs) @ design.stored_norms)
            self.r_norm = np.where(self.r_norm > rounding, self.r_norm, 0.0)

    @cached_property
    def objective(self) -> Array:
        weight = {Role.LEVEL: self.values, Role.RADIUS: 0.0, Role.BAND: 1.0}[self.form.role]
        return self.loss(self.r_norm) + weight * self.size

    @property
    def floor(self) -> float:
        return float(self.loss(OBJECTIVE_FLOOR**0.5 * self.data.y_norm))

    def loss(self, r_norm: Array | float) -> Array | float:
        if self.form.loss is Loss.SQUARES:
            return r_norm**2 / 2
        return r_norm if self.form.loss is Loss.ROOT else 0 * r_norm

    def infeasibility(self) -> Array:
        """The largest violation of a constraint, relative to the size of its terms."""
        worst = np.zeros(len(self.values))
        if self.form.role is Role.RADIUS:
            over = self.norm > self.values
            worst[over] = 1 - self.values[over] / self.norm[over]
        if self.penalty.bounds is not None:
            x, (lower, upper) = self.penalty.x, self.penalty.bounds
            outside = np.maximum(lower - x, x - upper).clip(0)
            if outside.any():
                worst = np.maximum(
                    worst, (outside / (outside + self._term_sizes() + 1e-300)).max(axis=1)
                )
        return worst

    def at_residual(self, z: Array | None = None) -> Dual:
        """The dual point that the residual itself suggests."""
        r, g, size = self.residuals.vectors, self.residuals.correlations, self.r_norm
        if self.form.loss is not Loss.SQUARES:
            stretch = (self.form.loss is Loss.ROOT) / np.where(size > 0, size, np.inf)
            assert r is not None
            r, g, size = r * stretch[:, None], g * stretch[:, None], size * stretch
        return Dual(r, z, self._lifted(g, z), size, 0 * size)

    def at(self, u: Array, z: Array | None) -> Dual:
        r = self.residuals.vectors
        assert r is not None
        if self.form.loss is Loss.ROOT:
            loss_gap = self.r_norm - np.vecdot(u, r) * (self.r_norm > 0)
        else:
            loss_gap = np.linalg.norm(r - u, axis=1)
        q = self._lifted(self.design.correlations(u), z)
        return Dual(u, z, q, np.linalg.norm(u, axis=1), loss_gap)

    def level_for(self, dual: Dual) -> Array:
        """The level of the penalty. For a radius, the least multiplier that makes q feasible."""
        if self.form.role is not Role.RADIUS:
            return self.values if self.form.role is Role.LEVEL else np.ones(len(self.values))
        q = dual.q
        if self.penalty.bounds is not None:
            q = np.where(self.penalty.room(q) > 1e-9 * np.abs(self.penalty.x), q, 0.0)
        return self.form.norm.dual(q).max(axis=1)

    def noise(self, dual: Dual, chosen: Array | slice = slice(None)) -> Array:
        """How far rounding alone can move each entry of q."""
        if dual.z is None or self.form.rows is None:
            return self.design.rounding * dual.norm[:, None] * self.design.stored_norms[chosen]
        pulls = dual.norm[:, None] * self.design.stored_norms + np.abs(dual.z) @ abs(self.form.rows)
        return self.design.rounding * np.hstack([pulls, np.abs(dual.z)])[:, chosen]

    def find(self, dual: Dual, level: Array) -> Finding:
        """The gap and the KKT residuals for this dual point and level."""
        form, column = self.form, level[:, None]
        # A coordinate that is zero and too weak to enter adds nothing, and most are such.
        strongest = np.abs(dual.q[0]) if len(level) == 1 else _largest_over_level(dual.q, level)
        matters = form.norm.dual(strongest) > (level[0] if len(level) == 1 else 1.0)
        matters |= form.norm.weights == 0
        matters[self.used] = matters[0] = True  # so that there is always a worst column
        chosen = matters.nonzero()[0]
        penalty = self.penalty.take(chosen)
        cap = np.ones_like(column)
        if form.loss is Loss.ROOT:
            cap /= np.maximum(dual.norm[:, None], 1.0)
        excess, scale, gap = penalty.gap(dual.q[:, chosen], column, self.noise(dual, chosen), cap)

        shortfall = (1 - scale) * self.r_norm + scale * dual.loss_gap_at_one
        gap += self.loss(np.abs(shortfall)) + 4 * EPS * self.objective
        if self.residuals.doubt is not None:
            gap += self._gram_margin(level)
        slack = np.zeros(len(level))
        if form.role is Role.RADIUS:
            gap += level * (self.values - self.norm).clip(0)
            slack += level * np.abs(self.values - self.norm)

        columns = chosen[: chosen.searchsorted(self.data.d)]
        violation = np.abs(excess)
        if penalty.bounds is not None or form.rows is not None:
            room = penalty.room(excess)
            violation *= room > 0
            reach = np.where(room < FAR, room, np.abs(penalty.x))
            slack += np.vecdot(violation[:, len(columns) :], reach[:, len(columns) :])
        violation = violation[:, : len(columns)] / self._correlation_units(columns)
        empty = np.maximum(self.objective, self.loss(self.data.y_norm) or EPS**4)
        return Finding(gap, level, violation.max(1), columns[violation.argmax(1)], slack / empty)

    def _gram_margin(self, level: Array) -> Array:
        """What the gap could gain if every correlation were off by its doubt."""
        doubt, norms = self.residuals.doubt, self.data.norms
        assert doubt is not None
        with np.errstate(divide="ignore", invalid="ignore"):
            share = doubt * np.nanmax(np.append(norms / self.form.norm.weights, 0.0)) / level
            margin = 2 * share * level * self.size + 2 * (share * self.r_norm) ** 2
        return np.nan_to_num(margin, nan=np.inf)

    def _correlation_units(self, columns: Array) -> Array:
        if self.form.loss is Loss.NONE:
            units = self.form.norm.weights[columns]
        else:
            response = self.data.y_norm if self.form.loss is Loss.SQUARES else 1.0
            units = self.data.norms[columns] * response
        return np.where(units > 0, units, 1.0)

    def _lifted(self, g: Array, z: Array | None) -> Array:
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
        norms, rows = self.data.norms, self.form.rows
        telling = (self.data.y_norm or EPS) / np.where(norms > 0, norms, norms.max() or 1.0)
        sizes = np.abs(self.coefs) + telling
        if rows is None:
            return sizes
        inverse = abs(rows).multiply(telling).tocsr()
        inverse.data = 1 / inverse.data.clip(1e-300)
        smallest = 1 / inverse.max(axis=1).toarray().ravel().clip(1e-300)
        return np.hstack([sizes, np.abs(self.coefs) @ abs(rows).T + smallest * (smallest < FAR)])


def _largest_over_level(q: Array, level: Array) -> Array:
    """For each coordinate, the largest |q| / level over the points."""
    largest, scales = np.empty(q.shape[1]), 1 / level.clip(1e-100)[:, None]
    for start in range(0, len(largest), step := CACHED_CELLS // 8 // len(q) + 1):
        block = np.multiply(q[:, start : start + step], scales, order="C")
        largest[start : start + step] = np.abs(block, out=block).max(axis=0)
    return largest
