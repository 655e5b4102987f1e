"""The duality gap that a dual point proves. Each row of an array is one point.

For a dual point u with correlations q, objective minus optimum is at most the sum of two
Fenchel-Young gaps: the loss's at (eta, u) and the penalty's at (x, q). Neither can be negative.
With an intercept, u must also sum to zero. It is made feasible by scaling, as in Kim, Koh, Lustig,
Boyd and Gorinevsky (2007).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from problems.data.inputs import Array
from problems.derived import cached_property
from problems.form import Role
from workbench.certificates.bound.points import Points
from workbench.certificates.bound.screening import Correlations

HARMLESS = 1e-6  # of a correlation's terms. Its cost is about the square, far below the default tol


@dataclass
class Dual:
    """A dual point for each of `points`: the loss's z, and multipliers for the coupling."""

    points: Points
    z: Any  # as in `Fitted`
    multipliers: Array | None
    correlations: Correlations
    q: Array
    norm: Array  # of u

    @classmethod
    def at(cls, points: Points, z: Array | None = None, multipliers: Array | None = None) -> "Dual":
        """Without `z`, the one that the answers themselves suggest."""
        fitted = points.fitted
        if z is None:
            z, correlations, norm = fitted.z, fitted.correlations, fitted.dual_norms
            q = points.correlations
        else:
            u = (points.limit or points.loss).dual_residual(z) * points.A.root_weights
            u = u.reshape(len(z), -1)
            correlations, norm = Correlations(points.A, u), np.sqrt(np.vecdot(u, u))
            q = correlations.on(points.columns)
        if multipliers is not None:
            q = np.hstack([q - multipliers @ points.form.coupling, multipliers])
        return cls(points, z, multipliers, correlations, q, norm)

    @property
    def is_suggested(self) -> bool:
        """Whether u is a subgradient of the loss at the answer, which leaves the loss no gap."""
        return self.z is self.points.fitted.z

    @cached_property
    def rounding(self) -> Array:
        """How far rounding alone can move the correlation with a unit column."""
        points = self.points
        is_spared = self.z is None or (self.is_suggested and points.fitted.is_hasty)
        own = 0.0 if is_spared else (points.limit or points.loss).dual_rounding(self.z)
        return points.form.design.rounding * self.norm + own

    @cached_property
    def noise(self) -> Array:
        """The same for each entry of q."""
        points, noise = self.points, self.rounding[:, None] * self.points.stored_norms
        if points.limit is not None:
            noise = points.limit.correlation_rounding(self.z, points.columns, noise)
        if not points.loss.is_coercive and (u := self.correlations.u) is not None:
            # One huge entry can set a column's norm, on a row where the loss has gone flat. The
            # other rows then decide the answer, and must not pass for rounding.
            at_least = np.abs(self.q[:, : noise.shape[1]])  # a sum is no larger than its terms
            if len(wide := np.flatnonzero((noise > HARMLESS * at_least).any(axis=0))):
                sizes = points.A.term_sizes(u, points.columns[wide])
                noise[:, wide] = np.minimum(noise[:, wide], HARMLESS * sizes)
        if self.multipliers is None or points.form.coupling is None:
            return noise
        own = points.form.design.rounding * np.abs(self.multipliers)
        return np.hstack([noise + own @ abs(points.form.coupling), own])

    @cached_property
    def sums(self) -> Array:
        """The correlation with each intercept's column, or zero where it is only rounding."""
        points, loss, u = self.points, self.points.loss, self.correlations.u
        if u is None or not loss.intercept:
            return np.zeros((len(self.q), 1))
        sums = u.reshape(len(u), points.A.outputs, -1) @ points.A.root_weights
        allowed = self.rounding
        if loss.is_smooth and loss.unit:  # what the rounding in eta does to a residual
            size = 1 + np.abs(points.theta) @ points.stored_norms / loss.unit
            if loss.power is None:  # a sum then costs in proportion to the intercept's error
                size = np.minimum(size, 100.0)
            allowed = allowed + points.form.design.rounding * loss.null_norm * size
        return sums * ~(np.abs(sums) <= allowed[:, None])

    def least_lam(self) -> Array:
        """The problem's own. For a radius, the least multiplier that makes q feasible."""
        points, q = self.points, self.q
        if points.form.role is not Role.RADIUS:
            return points.lam * 1.0
        if points.conjugate.bounds is not None:
            q = np.where(points.conjugate.slack(q) > 1e-9 * np.abs(points.x), q, 0.0)
        return points.penalty.dual_norms(q).max(axis=1)

    def excess(self, lam: Array) -> tuple[Array, Array]:
        """The subgradient of the penalty that is nearest q, and what q has beyond it."""
        subgradient = self.points.conjugate.subgradient(self.q, lam[:, None])
        return subgradient, self.q - subgradient

    def gap(self, lam: Array, split: tuple[Array, Array] | None = None) -> Array:
        """The bound, once u is scaled until it is feasible. `split` is `excess`, if known."""
        points, loss, fitted = self.points, self.points.loss, self.points.fitted
        subgradient, excess = split or self.excess(lam)
        # Within rounding, q is exact for data that differ from X in their last digits.
        is_unmet = ~(np.abs(excess) <= self.noise)
        gap = np.zeros(len(lam))
        if not self.is_suggested or np.count_nonzero(is_unmet):
            scale, gap = self._scaling(lam, subgradient, excess * is_unmet)
            if self.is_suggested:
                own = loss.scaling_gap(fitted.eta, fitted.losses, scale)
            else:
                own = (points.limit or loss).fenchel_gap(fitted.eta, self.z, scale)
            gap += np.maximum(own - points.loss_rounding, 0.0)
        if points.form.role is Role.RADIUS:
            gap += lam * np.maximum(points.values - points.norm, 0.0)
        if fitted.error_bounds is not None:
            gap += self._gram_margin(fitted.error_bounds, lam)
        gap[self.sums.any(axis=1)] = np.inf
        return gap

    def scaled(self, lam: Array) -> "Dual":
        """The feasible point that `gap` is of, for a loss whose z is u itself."""
        subgradient, excess = self.excess(lam)
        scale = self._scaling(lam, subgradient, excess * (np.abs(excess) > self.noise))[0][:, None]
        if (scale == 1).all():
            return self
        multipliers = None if self.multipliers is None else scale * self.multipliers
        return Dual.at(self.points, scale * self.z, multipliers)

    def _scaling(self, lam: Array, subgradient: Array, unmet: Array) -> tuple[Array, Array]:
        """What u must be multiplied by, and the penalty's gap there."""
        points = self.points
        cap = np.ones(len(lam)) * (1.0 if self.is_suggested else points.loss.largest_scale(self.z))
        return points.conjugate.gap(subgradient, unmet, lam[:, None], cap[:, None])

    def _gram_margin(self, errors: Array, lam: Array) -> Array:
        """What the gap could gain if every correlation were off by its error bound."""
        points, weights = self.points, self.points.form.penalty.weights
        with np.errstate(divide="ignore", invalid="ignore"):
            share = errors * np.nanmax(np.append(points.A.norms / weights, 0.0)) / lam
            margin = 2 * share * lam * points.penalties + 2 * (share * self.norm) ** 2
        return np.nan_to_num(margin, nan=np.inf)
