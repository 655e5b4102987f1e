"""Least squares at many points from a Gram matrix, with no pass over X for each."""

from typing import Any

import numpy as np

from problems.data.inputs import EPS, Array
from problems.data.matrices import compressed_columns
from problems.form import Form
from workbench.certificates.bound.linear_map import LinearMap
from workbench.certificates.bound.points import Fitted
from workbench.certificates.bound.screening import Correlations
from workbench.coefs import Coefs

PROBES = 3  # that all miss a fault by a factor f about once in f^3 tries


class ProbedGram:
    """The matrix is the solver's, so its rows `used` are tested.

    A sparse one is a design's `gram_columns`: not centred, and zero where it was not formed.
    Random probes meet every entry that counts (Freivalds 1977). A matrix that they find off by
    more than rounding proves nothing.
    """

    def __init__(self, gram: Any, form: Form, A: LinearMap, used: Array) -> None:
        self.gram, self.form, self.A = gram, form, A
        design = form.design
        if A.outputs > 1:  # the responses share the matrix
            A, used = LinearMap(design, 1), np.unique(used % design.d)
        self.varies = varies = design.norms > 0
        probes = np.random.default_rng(0).normal(size=(PROBES, len(used))) / design.units[used]
        fitted = A.fitted(probes, used) - (probes @ design.centres[used])[:, None]
        missed = np.abs(self._times(probes, used) - A.correlations(fitted * A.root_weights))
        self.seen = (missed[:, varies] / design.norms[varies]).max(initial=0.0)
        self.is_sound = self.seen <= 16 * design.rounding * len(used) ** 0.5
        # Centring after a product magnifies its rounding, once for each of the two columns.
        self.stored = self.A.stored_norms() if design.is_sparse else self.A.norms
        self.magnified = (self.stored[: design.d][varies] / design.norms[varies]).max(initial=1.0)

    def fitted(self, coefs: Coefs) -> Fitted:
        design, y_norm = self.form.design, self.form.loss.null_norm
        used, x = coefs.used, coefs.values
        sizes = np.abs(x)
        errors = 16 * EPS * self.magnified * (y_norm + sizes @ self.stored[used])
        errors += 2 * self.seen * np.sqrt(sizes**2 @ self.A.norms[used] ** 2)
        if not self.is_sound:
            errors += np.inf
        at_zero = (design.null_correlations.reshape(-1, design.d) * self.varies).ravel()
        times = self._times(*self.A.by_output(x, used)).reshape(len(x), -1)
        products = np.subtract(at_zero, times, out=times)
        explained = x @ at_zero[used] + np.vecdot(x, products.take(used, axis=1))
        squares = (y_norm**2 - explained).clip(0)
        intercepts = -coefs.times(self.A.centres, (len(x), *self.form.loss.shape[:-1]))
        correlations = Correlations(self.A, None, products)
        return Fitted(
            coefs, intercepts, squares / 2, correlations, squares**0.5, None, None, errors
        )

    def _times(self, x: Array, used: Array) -> Array:
        design = self.form.design
        if not design.is_sparse:
            return x @ self.gram[used]
        members, gram = self.gram
        places = np.full(design.d, len(members))
        places[members] = np.arange(len(members))
        spread = np.zeros((places[used].max(initial=0) + 1, len(x)))
        spread[places[used]] = x.T
        # Members are in the order in which they came, so an early point needs only the first few.
        count = min(len(spread), len(members))
        first = compressed_columns(gram.indptr[: count + 1], gram.indices, gram.data, design.d)
        products = np.outer(x @ -design.centres[used], design.centres)
        products += (first @ spread[:count]).T
        if design.has_constant_columns:
            products[:, ~self.varies] = 0.0
        return products
