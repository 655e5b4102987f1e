"""Answers on their support alone, and the residuals that they leave. Each row is one point."""

from dataclasses import dataclass

import numpy as np

from problems.data import EPS
from problems.inputs import Array
from workbench.certificates.design import Design
from workbench.certificates.screening import Correlations

PROBES = 3


@dataclass
class Coefs:
    """Coefficients that are zero outside the columns `used`, which are in ascending order."""

    used: Array
    values: Array

    @classmethod
    def of(cls, coefs: Array, columns: Array | None = None) -> "Coefs":
        """A copy of `coefs`, which belong to `columns` or else to all, without its zeros."""
        kept = coefs[0].nonzero()[0] if len(coefs) == 1 else np.flatnonzero(coefs.any(axis=0))
        if columns is not None:
            kept = kept[columns[kept].argsort()]
        return cls(kept if columns is None else columns[kept], coefs.take(kept, axis=1))

    def at(self, points: list[int] | slice) -> "Coefs":
        return Coefs.of(self.values[points], self.used)

    def on(self, columns: Array) -> Array:
        """The coefficients of these ascending columns, which include all that are used."""
        if len(columns) == len(self.used):
            return self.values
        coefs = np.zeros((len(self.values), len(columns)))
        coefs[:, columns.searchsorted(self.used)] = self.values
        return coefs


@dataclass
class Residuals:
    """r = b - A theta, at the best intercept for each theta."""

    coefs: Coefs
    norms: Array
    correlations: Correlations
    intercepts: Array
    doubt: Array | None = None  # how far a correlation may be off, per unit of its column's norm

    @classmethod
    def of(cls, design: Design, coefs: Coefs) -> "Residuals":
        data, used = design.data, coefs.used
        r = design.fitted(coefs.values, used)
        np.subtract(data.response, r, out=r)
        if data.intercept:
            level = r @ data.weights
            r -= level[:, None]
            intercepts = data.y_mean + level
            if data.matrix is not data.X:
                intercepts -= coefs.values @ (data.means[used] - data.offsets[used])
        else:
            intercepts = np.zeros(len(r))
        r *= design.root_weights
        return cls(coefs, np.sqrt(np.vecdot(r, r)), Correlations(design, r), intercepts)

    @classmethod
    def from_gram(cls, gram: Array, design: Design, coefs: Coefs) -> "Residuals":
        """The same without a pass over X per point. `gram` is the solver's, so it is tested first.

        Random probes meet every entry that counts (Freivalds 1977). A matrix that they find off by
        more than rounding proves nothing.
        """
        data, used, x = design.data, coefs.used, coefs.values
        varies, gram = data.norms > 0, gram[used]
        probes = np.random.default_rng(0).normal(size=(PROBES, len(used))) / data.units[used]
        fitted = design.fitted(probes, used) - (probes @ data.offsets[used])[:, None]
        direct = design.correlations(fitted * design.root_weights)
        seen = (np.abs(probes @ gram - direct)[:, varies] / data.norms[varies]).max(initial=0.0)
        at_zero = data.correlations * varies
        products = at_zero - x @ gram
        squares = data.y_norm**2 - np.vecdot(x, (at_zero + products)[:, used])
        effects = np.abs(x) * data.norms[used]
        doubt = 16 * EPS * (data.y_norm + effects.sum(1)) + 2 * seen * np.linalg.norm(
            effects, axis=1
        )
        if not seen <= 16 * design.rounding * len(used) ** 0.5:
            doubt += np.inf
        intercepts = data.y_mean - x @ data.means[used] if data.intercept else np.zeros(len(x))
        correlations = Correlations(design, None, products)
        return cls(coefs, np.sqrt(squares.clip(0)), correlations, intercepts, doubt)

    @property
    def vectors(self) -> Array:
        """r itself, which the Gram matrix cannot give."""
        assert self.correlations.u is not None
        return self.correlations.u
