"""Limits on the residual r, which take the place of a loss. Each row of an array is one point.

A limit is a convex set. Its share of the gap at a dual point u is the most that u'r can be in that
set, less what it is.

Rounding is one figure for all rows. Where rows differ hugely in size, that is too coarse to prove
anything, and each row gets its own (Oettli and Prager 1964).
"""

from abc import ABC, abstractmethod

import numpy as np

from problems.data.inputs import ALL, Array
from problems.derived import cached_property
from problems.form import Form
from workbench.certificates.bound.linear_map import LinearMap
from workbench.certificates.certificate import FEASIBLE
from workbench.coefs import Coefs

MOST_EXCUSED = 1e-6  # of the objective. At the least noise itself, a tenth of this is rounding.


class Limit(ABC):
    """It answers for a dual point z as a loss does. `rounding` is that in r."""

    def __init__(
        self,
        form: Form,
        A: LinearMap,
        values: Array,
        coefs: Coefs,
        objective: Array,
        r: Array,
        rounding: Array,
    ) -> None:
        self.form, self.A, self.values, self.r, self.rounding = form, A, values, r, rounding
        self.coefs, self.objective = coefs, objective
        self.unit = form.loss.unit or 1.0

    @property
    @abstractmethod
    def scales(self) -> Array:
        """For each entry of z, the root mean square of the u that one unit of it gives."""

    @abstractmethod
    def dual_residual(self, z: Array) -> Array: ...

    @abstractmethod
    def effects(self, moves: Array, entries: Array | slice = ALL) -> Array:
        """The mean of each move of eta times the u of each of these entries of z."""

    @abstractmethod
    def size(self, z: Array) -> Array:
        """At least the root mean square of u, and of the terms that it is a sum of."""

    @abstractmethod
    def slackness(self, z: Array) -> Array:
        """The share of the gap. It is negative only for an r outside the limit."""

    @abstractmethod
    def infeasibility(self, shift: Array | float = 0.0) -> Array:
        """Relative to the rows' terms, with an intercept that is `shift` from the best one."""

    @abstractmethod
    def slacks(self) -> Array:
        """For one point, the `slackness` of each entry of z alone: at 1, and below that at -1."""

    @abstractmethod
    def rounding_by_row(self) -> Array:
        """How far each row's own rounding can move the `effects` of r."""

    @abstractmethod
    def is_met_by_row(self) -> Array:
        """Whether r is within the limit, but for each row's own rounding."""

    @cached_property
    def row_terms(self) -> Array:
        """The size of the terms of each r."""
        coefs, X = self.coefs, self.form.design.X
        return self._response + np.abs(coefs.values) @ abs(X[:, coefs.used]).T + np.abs(self.r)

    @cached_property
    def row_sizes(self) -> Array:
        """The same, so that one huge row excuses no other. At most the unit."""
        least = self._response[self._response > 0].min(initial=self.unit)
        return self.row_terms.clip(least, self.unit)

    def dual_rounding(self, z: Array) -> Array:
        return self.form.design.rounding * self.size(z)

    def fenchel_gap(self, eta: Array, z: Array, scale: Array) -> Array:
        """Less its rounding. A z so large that this could excuse a wrong answer proves nothing."""
        rounding = self.gap_rounding(z)
        proves = rounding <= self._excusable
        if (by_row := self._goes_by_row(z)).any():
            proves &= ~by_row | self.is_met_by_row()
        return np.where(proves, scale * (self.slackness(z) - rounding), np.inf)

    def gap_rounding(self, z: Array) -> Array:
        rounding = self.rounding * self.size(z)
        if (by_row := self._goes_by_row(z)).any():
            return np.where(by_row, np.vecdot(np.abs(z), self.rounding_by_row()), rounding)
        return rounding

    def correlation_rounding(self, z: Array, columns: Array, usual: Array) -> Array:
        """In these columns' correlations with u: the `usual`, unless it has to go by row."""
        if not (by_row := self._goes_by_row(z)).any():
            return usual
        design = self.form.design
        terms = np.abs(self.dual_residual(z)) * design.weights @ abs(design.X[:, columns])
        return np.where(by_row[:, None], design.rounding * terms, usual)

    def _goes_by_row(self, z: Array) -> Array:
        """Never with an intercept, since centring spreads each row's rounding to all."""
        is_coarse = self.rounding * self.size(z) > self._excusable
        return is_coarse & (not self.form.design.is_centred)

    @cached_property
    def _excusable(self) -> Array:
        prices = self.form.penalty.weights[: self.form.size] / self.A.units()  # of a move of eta
        return MOST_EXCUSED * (self.objective + self.unit * prices[prices > 0].min(initial=np.inf))

    @property
    def _response(self) -> Array:
        return np.abs(self.form.loss.plus_offset(-self.form.loss.y[None]))


class Ball(Limit):
    """The root mean square of r is at most the value. z is u itself."""

    @cached_property
    def scales(self) -> Array:
        return self.A.root_weights

    def dual_residual(self, z: Array) -> Array:
        return z - (z @ self.form.design.weights)[:, None] * self.form.design.is_centred

    def effects(self, moves: Array, entries: Array | slice = ALL) -> Array:
        return (moves * self.form.design.weights)[:, entries]

    def size(self, z: Array) -> Array:
        return np.sqrt(self.form.loss.average(z * z))

    def slackness(self, z: Array) -> Array:
        u = self.dual_residual(z)
        return self.values * self.size(u) - self.form.loss.average(u * self.r)

    def infeasibility(self, shift: Array | float = 0.0) -> Array:
        norm = np.hypot(self.size(self.r), shift)
        if not (over := (norm - self.values - self.rounding).clip(0)).any():
            return over
        relative = np.hypot(self.size(self.r / self.row_sizes), shift / self.unit)
        return relative * over / np.where(over > 0, norm, 1.0)

    def slacks(self) -> Array:
        return self.values * self.scales + [[-1], [1]] * self.effects(self.r)

    def rounding_by_row(self) -> Array:
        return self.effects(self.form.design.rounding * self.row_terms)

    def is_met_by_row(self) -> Array:
        beyond = (np.abs(self.r) - self.form.design.rounding * self.row_terms).clip(0)
        return self.size(beyond) <= self.values * (1 + FEASIBLE)

    def dual_rounding(self, z: Array) -> Array:
        return super().dual_rounding(z) * self.form.design.is_centred


class Band(Limit):
    """Each column's correlation with r is at most the value times its `band`. u is A z."""

    @cached_property
    def scales(self) -> Array:
        return self.A.norms

    @cached_property
    def correlations(self) -> Array:
        return self.effects(self.r)

    @cached_property
    def widths(self) -> Array:
        return self.values[:, None] * self.form.band

    def dual_residual(self, z: Array) -> Array:
        used = np.flatnonzero(z.any(axis=0) & (self.A.norms > 0))
        u = self.A.fitted(z[:, used], used)
        return u - (u @ self.form.design.weights)[:, None] * self.form.design.is_centred

    def effects(self, moves: Array, entries: Array | slice = ALL) -> Array:
        return self.A.correlations(moves * self.A.root_weights, entries)

    def size(self, z: Array) -> Array:
        return np.abs(z) @ (self.A.stored_norms() * (self.A.norms > 0))

    def slackness(self, z: Array) -> Array:
        return np.vecdot(np.abs(z), self.widths) - np.vecdot(z, self.correlations)

    def infeasibility(self, shift: Array | float = 0.0) -> Array:
        design, units = self.form.design, self.A.units()
        over = (np.abs(self.correlations) - self.widths) / units - self.rounding[:, None]
        if len(past := np.flatnonzero((over > 0).any(axis=0))):
            rows = self.row_sizes * design.weights
            terms = rows @ abs(design.matrix[:, past])
            terms += np.outer(rows.sum(axis=1), np.abs(design.centres[past]))
            over[:, past] *= np.maximum(self.unit * units[past] / terms, 1.0)
        return np.maximum(over.max(axis=1), np.abs(shift)) / self.unit

    def slacks(self) -> Array:
        return self.widths + [[-1], [1]] * self.correlations

    def rounding_by_row(self) -> Array:
        design = self.form.design
        return design.rounding * self.row_terms * design.weights @ abs(design.X)

    def is_met_by_row(self) -> Array:
        beyond = np.abs(self.correlations) - self.rounding_by_row()
        return np.all(beyond <= self.widths * (1 + FEASIBLE), axis=1)
