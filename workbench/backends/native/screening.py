"""The check of the columns outside the working set, where a wide fit spends most of its time."""

from functools import cached_property

import numpy as np
from scipy import sparse

from problems.data import EPS
from problems.inputs import Array, Matrix
from workbench.backends.native.least_squares import LeastSquares
from workbench.backends.native.penalty import Penalty

WORTH_SAVING = 400_000  # cells of X, below which a pass is cheaper than avoiding one
FEWEST_FOR_SINGLE = 3  # levels in one check
SINGLE_ROUNDING = 1e-6
SINGLE_RANGE = 1e12


class Screen:
    """A column's strength is the level at which it would enter, and zero once it is admitted."""

    def __init__(self, loss: LeastSquares, penalty: Penalty) -> None:
        self.loss, self.penalty = loss, penalty
        self._varies = loss.norms > 0
        self._per_weight = self._varies / np.where(penalty.weights > 0, penalty.weights, np.inf)
        self._is_large = loss.matrix.size >= WORTH_SAVING
        self._reference: tuple[Array, Array] | None = None  # a residual and its correlations

    @property
    def has_outsiders(self) -> bool:
        return bool(self._per_weight.any())

    def admit(self, columns: Array) -> None:
        self._per_weight[columns] = 0.0

    def strengths(self, correlations: Array) -> Array:
        penalty = self.penalty
        if penalty.blocks_a_sign:
            blocked = np.where(correlations > 0, penalty.upper == 0, penalty.lower == 0)
            correlations = np.where(blocked, 0.0, correlations)
        if penalty.groups is None:
            return np.abs(correlations) * self._per_weight
        return penalty.block_norms(correlations * self._per_weight) * self._varies

    def correlations(self, residuals: Array, levels: Array) -> tuple[Array, float]:
        """A'r, good enough to find every violator, and how much too low a strength may be."""
        if self._is_large and len(levels) == 1:
            return self._updated(residuals[0], levels[0])[None], 0.0
        if self._is_large and len(levels) >= FEWEST_FOR_SINGLE and self._single is not None:
            size = np.sqrt(np.vecdot(residuals, residuals).max())
            doubt = SINGLE_ROUNDING * size * self._widest
            if 0 < doubt <= 1e-4 * levels.min():
                weighted = (residuals * (self.loss.root_weights / size)).astype(np.float32)
                return np.multiply(weighted @ self._single, size, order="C"), doubt
        return self.loss.correlations(residuals), 0.0

    def has_violator(self, strengths: Array, level: float, noise: float) -> bool:
        """Whether some strength is above the level by more than rounding."""
        margins = (noise + 4 * EPS * self.loss.size) * self.loss.norms * self._per_weight
        return bool((strengths > level * (1 + 1e-12) + margins).any())

    def _updated(self, r: Array, level: float) -> Array:
        """After a small move of r, only the columns that were nearly violators need a new look."""
        loss = self.loss
        if self._reference is not None:
            earlier, correlations = self._reference
            moved = r - earlier
            most = (np.abs(correlations) + (moved @ moved) ** 0.5 * loss.norms) * self._per_weight
            suspects = (self.penalty.block_norms(most) > level).nonzero()[0]
            if len(suspects) * loss.gather_cost < len(most):
                correlations = correlations.copy()
                correlations[suspects] = loss.correlations(r, suspects)
                return correlations
        self._reference = r, loss.correlations(r)
        return self._reference[1]

    @cached_property
    def _widest(self) -> float:
        stored_norms = self.loss.norms + np.abs(self.loss.offsets)
        return float(self.penalty.block_norms(stored_norms * self._per_weight).max())

    @cached_property
    def _single(self) -> Matrix | None:
        """The matrix in single precision. Residuals are centred, so it need not be."""
        loss = self.loss
        norms, matrix = loss.norms[self._varies], loss.matrix
        if loss.data is None or not 1 / SINGLE_RANGE < norms.min() <= norms.max() < SINGLE_RANGE:
            return None
        if matrix is not loss.data.X or np.abs(loss.offsets).max() > SINGLE_RANGE:
            return None  # there is a centred copy already, and one copy is the limit
        if not loss.is_sparse:
            return matrix.astype(np.float32)
        entries = matrix.data.astype(np.float32)
        return sparse.csc_array((entries, matrix.indices, matrix.indptr), shape=matrix.shape)
