"""Which columns are too strongly correlated with a residual, without the product for every point.

Divided by their penalties, the residuals along a path lie close together. So a few passes over X
bound every column's correlation at all of the points, and only the columns that this bound does not
clear are looked at point by point.
"""

import numpy as np

from problems.data.inputs import Array
from problems.data.matrices import CACHED_CELLS, column_blocks, spans
from problems.penalties import Penalty
from workbench import costs
from workbench.certificates.bound.linear_map import LinearMap

MOST_ANCHORS = 16  # on a path of 100 points, more clear hardly another column
WIDEST_RANGE = 1e30  # of the lambdas that can be brought to one scale without overflow


class Correlations:
    """A'u for each row of u, worked out only for the columns that need it where that pays."""

    def __init__(self, A: LinearMap, u: Array | None, whole: Array | None = None) -> None:
        self.A, self.u, self._whole = A, u, whole

    @property
    def whole(self) -> Array:
        if self._whole is None:
            assert self.u is not None
            self._whole = self.A.correlations(self.u)
        return self._whole

    def on(self, columns: Array) -> Array:
        if self._whole is None and self.u is not None and self._pays(len(self.u), len(columns)):
            return self.A.correlations(self.u, columns)
        return self.whole.take(columns, axis=1)

    def violators(self, penalty: Penalty, lams: Array, is_known: Array) -> Array:
        """A mask of the further columns that are stronger than lambda at some point."""

        def uncleared(strongest: Array, lam: float) -> Array:
            return ~(penalty.keeps_out(strongest, lam) | is_known)

        if len(lams) == 1:
            return uncleared(self.whole[0], lams[0])
        top = lams.max()
        if not top < WIDEST_RANGE * lams.min():
            return ~is_known
        scales = top / lams[:, None]
        if self.u is None or self._whole is not None:
            return uncleared(_largest(self.whole, scales), top)
        u = self.u * scales
        most = bound_on_correlations(self.A, u)
        suspects = uncleared(most, top).nonzero()[0]
        for span in spans(len(suspects), 4 * CACHED_CELLS // len(u)):
            most[suspects[span]] = np.abs(self.A.correlations(u, suspects[span])).max(axis=0)
        return uncleared(most, top)

    def _pays(self, points: int, columns: int) -> bool:
        """The bound and the suspects each cost about as much again as the columns asked for."""
        if points < MOST_ANCHORS // 2:
            return False
        matrix, vectors = self.A.design.matrix, points * self.A.outputs
        screened = costs.ROUND + 3 * costs.products(matrix, vectors, columns // self.A.outputs)
        screened += 16 * vectors * matrix.shape[0]  # the bound's eight passes over u
        whole = costs.products(matrix, vectors) - costs.products(matrix, 2 * self.A.outputs)
        return screened < whole


def bound_on_correlations(A: LinearMap, u: Array) -> Array:
    """For each column, a number that |A'u| does not exceed at any row of u, rounding included."""
    bound = _over_boxes(A, u) if A.design.is_sparse else _over_chords(A, u)
    rounding = 2 * A.design.rounding * np.sqrt(np.vecdot(u, u).max())
    for span in spans(len(bound), CACHED_CELLS):
        bound[span] += rounding * A.stored_norms(span)
    return bound


def _over_chords(A: LinearMap, u: Array) -> Array:
    """With u = (1 - t) u0 + t u1 + e, |a'u| <= max(|a'u0|, |a'u1|) + ||a|| ||e||."""
    ends = np.linspace(0, len(u) - 1, min(len(u) // 4, MOST_ANCHORS), dtype=int)
    anchors, chord_of = u[ends], np.arange(len(ends) - 1).repeat(np.diff(ends))
    chords, e = np.diff(anchors, axis=0)[chord_of], u[:-1] - anchors[chord_of]
    t = np.vecdot(e, chords) / np.vecdot(chords, chords).clip(1e-300)
    chords *= t.clip(0, 1)[:, None]
    e -= chords
    strays = np.sqrt(np.maximum.reduceat(np.vecdot(e, e), ends[:-1]))
    bound, at_anchors = np.zeros(len(A.norms)), np.abs(A.correlations(anchors))
    for stray, first, second in zip(strays, at_anchors[:-1], at_anchors[1:], strict=True):
        np.maximum(bound, np.maximum(first, second) + stray * A.norms, out=bound)
    return bound


def _over_boxes(A: LinearMap, u: Array) -> Array:
    parts = [_over_box(A, part) for part in np.hsplit(u, A.outputs)]
    return np.concatenate(parts) if A.outputs > 1 else parts[0]


def _over_box(A: LinearMap, u: Array) -> Array:
    """With every v within `radius` of `middle`, |x'v| <= |x'middle| + |x|'radius.

    A sparse column meets few rows, so this is far tighter than a bound by norms.
    """
    design, root = A.design, A.root_weights
    highest, lowest = u.max(axis=0) * root, u.min(axis=0) * root
    middle, radius = (highest + lowest) / 2, (highest - lowest) / 2
    bound = np.abs(design.centres)
    bound *= np.abs(u @ root).max()  # what centring the columns can add
    for span, rows in column_blocks(design.matrix):
        bound[span] += np.abs(rows @ middle)
        rows.data = np.abs(rows.data)
        bound[span] += rows @ radius
    return bound


def _largest(q: Array, scales: Array) -> Array:
    """For each column, the largest |q| * scale over the points."""
    largest = np.empty(q.shape[1])
    for span in spans(len(largest), CACHED_CELLS // 8 // len(q)):
        block = np.multiply(q[:, span], scales, order="C")
        largest[span] = np.abs(block, out=block).max(axis=0)
    return largest
