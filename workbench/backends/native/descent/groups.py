"""What groups add to coordinate descent: a basis for each, in which its step is simple."""

from dataclasses import dataclass, field

import numpy as np

from problems.data.inputs import Array
from workbench.backends.compiled import InPlaceKernel
from workbench.backends.native.cholesky import LEAST_PIVOT
from workbench.backends.native.descent.products import Columns, correlation, subtract
from workbench.backends.native.descent.state import Blocks
from workbench.backends.native.penalty import BoundedPenalty
from workbench.backends.native.working_set import WorkingSet


@dataclass
class Bases:
    """For a working set in which each group's columns are adjacent."""

    starts: Array = field(default_factory=lambda: np.zeros(1, np.int64))
    basis_starts: Array = field(default_factory=lambda: np.zeros(1, np.int64))
    bases: Array = field(default_factory=lambda: np.empty(0))
    curvatures: Array = field(default_factory=lambda: np.empty(0))
    widest: int = 1

    def blocks(self, columns: WorkingSet, penalty: BoundedPenalty) -> Blocks | None:
        """None if the norm has no curved block, so that every coordinate can step alone."""
        if penalty.is_polyhedral:
            return None
        if self.starts[-1] < len(columns):
            self._diagonalise_new(columns, penalty.blocks, penalty.weights)
        starts = self.starts.astype(np.uint32)  # so that the sweeps need not test their sign
        shares = np.array(penalty.unbounded.l1_shares)
        return starts, self.basis_starts, self.bases, self.curvatures, shares

    def _diagonalise_new(self, columns: WorkingSet, groups: Array, weights: Array) -> None:
        old, k = self.starts[-1], len(columns)
        is_first = np.ones(k - old + 1, bool)
        is_first[1:-1] = groups[old + 1 :] != groups[old:-1]
        starts = old + is_first.nonzero()[0]
        sizes = starts[1:] - starts[:-1]
        ends = len(self.bases) + (sizes**2).cumsum()
        self.basis_starts = np.concatenate([self.basis_starts, ends])
        self.starts = np.concatenate([self.starts, starts[1:]])
        self.bases = np.concatenate([self.bases, np.zeros(sizes @ sizes)])
        self.curvatures = np.concatenate([self.curvatures, np.zeros(k - old)])
        places, self.widest = self.basis_starts[-len(starts) :], max(self.widest, int(sizes.max()))
        for size in set(sizes.tolist()) - {1}:
            members = starts[:-1][sizes == size, None] + np.arange(size)
            grams = np.empty((len(members), size, size))
            scratch = np.zeros(len(columns.loss.ones) + 1)
            _block_grams(columns.loss.is_tiny, columns.arrays(), members, scratch, grams)
            values, basis = _eigenbases(grams, weights[members])
            # A direction's curvature is noise if the columns along it cancel to rounding.
            gross = np.vecdot(basis * basis, grams.diagonal(axis1=1, axis2=2)[:, None, :])
            self.curvatures[members] = np.where(values > LEAST_PIVOT * gross, values, 0.0)
            entries = places[:-1][sizes == size, None] + np.arange(size**2)
            self.bases[entries] = basis.reshape(len(members), -1)


def _eigenbases(grams: Array, weights: Array) -> tuple[Array, Array]:
    """For each Gram matrix G and weights w, the ascending c and the rows v with G v = c w^2 v.

    With the largest column first, LAPACK finds even the tiny c of columns in very unlike units
    (Anderson et al. 1999, on graded matrices).
    """
    scaled = grams / (weights[:, None, :] * weights[:, :, None])
    order, each = (-scaled.diagonal(axis1=1, axis2=2)).argsort(), np.arange(len(grams))[:, None]
    values, vectors = np.linalg.eigh(scaled[each[:, None], order[:, :, None], order[:, None, :]])
    return values, vectors[each, order.argsort()].mT / weights[:, None, :]


@InPlaceKernel
def _block_grams(columns: Columns, members: Array, residual: Array, out: Array) -> None:
    """The Gram matrix of each row of `members`. `residual` is scratch space, all zero."""
    for block in range(len(members)):
        for i, j in enumerate(members[block]):
            subtract(columns, j, -1.0, residual)
            for other in range(i + 1):
                product = correlation(columns, members[block, other], residual)
                out[block, i, other] = out[block, other, i] = product
            subtract(columns, j, 1.0, residual)
