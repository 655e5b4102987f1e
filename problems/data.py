"""A regression's rows, and the statistics of them that define the problem.

With row weights w that sum to one, the loss is ||b - A theta||^2 / 2, where
A = sqrt(w) (X - means) and b = sqrt(w) (y - mean). A is never formed: it is `matrix - offsets`.
"""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from problems.errors import InputError
from problems.inputs import (
    Array,
    Matrix,
    as_frame,
    as_matrix,
    as_nonnegative_vector,
    as_vector,
    column_names,
    constant,
    require_finite,
)
from problems.labels import RowLabels
from problems.matrices import CACHED_CELLS, moments, rows_of, spans

EPS = float(np.finfo(np.float64).eps)
# Centring on the fly loses digits as mean / spread grows, so past this a centred copy is made.
LARGEST_IMPLICIT_MEAN = 256.0
# Of a column's sum of squares. With less, taking rows out of the Gram matrix would cancel digits.
LEAST_KEPT = 1 / 16
# Past these the squares of entries, and products of those, leave the range of a double.
SMALLEST_SIZE, LARGEST_SIZE = 1e-70, 1e70
_DERIVED = {"gram", "means", "spreads", "_means_and_spreads", "has_constant_columns"}


class Data:
    """X, y and weights, checked. X is referenced rather than copied, and never written to."""

    def __init__(self, X: Any, y: Any, weights: Any, intercept: bool) -> None:
        self.row_labels = RowLabels.shared_by(X=X, y=y, weights=weights)
        X = as_frame(X, "X")
        self.X = as_matrix(X, "X")
        self.names = column_names(X)
        self.n, self.d = self.X.shape
        self.is_sparse = not isinstance(self.X, np.ndarray)
        self.y = as_vector(y, "y", self.n, "row of X", finite=False)  # its size will tell
        self.intercept = intercept
        self.is_weighted = weights is not None
        self.weights = _normalised(weights, self.n)
        self._measure()

    def measured_again(self) -> "Data":
        """The same data with nothing kept that was derived from them. Refuses an edited X."""
        fresh = object.__new__(Data)
        fresh.__dict__.update({k: v for k, v in self.__dict__.items() if k not in _DERIVED})
        fresh._measure(self.matrix)
        rounding = 4 * (16 + self.n**0.5) * EPS * (fresh.norms + np.abs(fresh.offsets))
        if not (np.abs(fresh._fingerprint - self._fingerprint) <= rounding).all():
            raise InputError("X has changed since the problem was declared. Declare it again.")
        return fresh

    def _measure(self, earlier: Matrix | None = None) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            self._measure_response()
            self._measure_columns(earlier)

    def name(self, column: int) -> str:
        return f"x{column}" if self.names is None else self.names[column]

    @property
    def units(self) -> Array:
        """What to divide each column by for unit norm: one for a column that does not vary."""
        return np.where(self.norms > 0, self.norms, 1.0)

    @cached_property
    def has_constant_columns(self) -> bool:
        """Whether some column of A is zero."""
        return not self.norms[self.norms.argmin()]

    # An intercept sets these two at once. Without one they are seldom needed, and cost a pass.
    @cached_property
    def means(self) -> Array:
        return self._means_and_spreads[0]

    @cached_property
    def spreads(self) -> Array:
        """The columns' standard deviations."""
        return self._means_and_spreads[1]

    @cached_property
    def _means_and_spreads(self) -> tuple[Array, Array]:
        centred = self.measured_again()
        centred._centre(self.weights @ self.X, self.norms**2, None)
        return centred.means, centred.spreads

    @cached_property
    def gram(self) -> Array:
        """A'A, dense."""
        if self.is_sparse:
            products = (self.matrix.T @ (sparse.diags_array(self.weights) @ self.matrix)).toarray()
        elif self.is_weighted or (np.abs(self.offsets) > self.norms).any():
            return self._gram_of(np.arange(self.n))
        else:
            products = self.matrix.T @ self.matrix
            products *= 1 / self.n
        if self.intercept:
            for span in spans(self.d, CACHED_CELLS // 16 // self.d):  # with no second d x d array
                products[span] -= self.offsets[span, None] * self.offsets
        return products

    @property
    def has_gram(self) -> bool:
        return "gram" in self.__dict__

    @property
    def is_tall(self) -> bool:
        """Whether A'A is so much smaller than X that a sweep is best done on it alone."""
        return not self.is_sparse and self.n >= 2 * self.d

    def on_rows(self, rows: Array) -> "Data":
        """The same data on some rows, centred and measured afresh."""
        counts = np.bincount(rows, minlength=self.n)
        if self.has_gram and self.is_tall and counts.max() == 1 and 2 * len(rows) > self.n:
            # Nothing is copied: the other rows lose their weight and leave the Gram matrix.
            part = Data(self.X, self.y, self.weights * counts, self.intercept)
            kept = (self.weights @ counts) * part.norms**2
            if ((kept == 0) | (kept >= LEAST_KEPT * self.norms**2)).all():
                moved = part.means - self.means if self.intercept else 0.0
                gram = self.gram - self._gram_of(np.flatnonzero(counts == 0))
                part.gram = gram / (self.weights @ counts) - np.outer(moved, moved)
        else:
            weights = self.weights[rows] if self.is_weighted else None
            part = Data(rows_of(self.X, rows), self.y[rows], weights, self.intercept)
        part.names = self.names
        return part

    def _gram_of(self, rows: Array) -> Array:
        gram = np.zeros((self.d, self.d))
        for span in spans(len(rows), max(4096, self.d)):
            block = rows_of(self.matrix, rows[span])
            block -= self.offsets
            block *= np.sqrt(self.weights[rows[span], None])
            gram += block.T @ block
        return gram

    def _measure_columns(self, earlier: Matrix | None) -> None:
        """Set `matrix`, `offsets`, `norms` (of A's columns) and `correlations`, which is A'b."""
        means, squares = self._moments(self.X)
        least, most = squares[squares.argmin()], squares[squares.argmax()]
        if not SMALLEST_SIZE**2 <= least <= most <= LARGEST_SIZE**2:
            self._require_moderate(self.X, squares, "X")
        if self.intercept:
            self._centre(means, squares, earlier)
        else:
            self.offsets, self.norms = np.zeros(self.d), np.sqrt(squares)

    def _centre(self, means: Array, squares: Array, earlier: Matrix | None) -> None:
        self.means = self.offsets = means
        variances = squares - means * means
        distant = variances * LARGEST_IMPLICIT_MEAN**2 < squares
        if np.count_nonzero(distant):
            shifted = _minus(self.X, np.where(distant, means, 0.0), earlier)
            self.offsets, centred_squares = self._moments(shifted)
            variances = centred_squares - self.offsets**2
            self.means = np.where(distant, means + self.offsets, means)
            variances[variances <= EPS**2 * squares] = 0.0  # rounding, not variation
        self.spreads = self.norms = np.sqrt(variances)

    def _measure_response(self) -> None:
        """Set `y_mean`, the centred `response`, and `y_norm` (of b)."""
        y, mean = self.y, self.weights.dot
        square = float(mean(y * y))
        if not SMALLEST_SIZE**2 <= square <= LARGEST_SIZE**2:
            require_finite(y, "y")
            self._require_moderate(y[:, None], np.array([square]), "y")
        self.y_mean = 0.0
        if self.intercept:
            rough = float(mean(y))
            y = y - rough
            left = float(mean(y))
            y -= left
            self.y_mean, square = rough + left, float(mean(y * y))
        self.response, self.y_norm = y, square**0.5
        if self.y_norm <= EPS * abs(self.y_mean):
            self.y_norm, self.response = 0.0, np.zeros(self.n)

    def _require_moderate(self, X: Matrix, squares: Array, name: str) -> None:
        """Refuse what the mean squares hint at: NaN, infinity, or extreme magnitudes."""
        extreme = np.flatnonzero(~(squares <= LARGEST_SIZE**2))
        if extreme.size:
            require_finite(X, name)
        else:
            small = np.flatnonzero(squares < SMALLEST_SIZE**2)
            extreme = small[abs(X[:, small]).T @ self.weights > 0]
        if extreme.size:
            subject = name if name == "y" else f"Column {self.name(extreme[0])!r} of X"
            raise InputError(
                f"{subject} has a typical size outside {SMALLEST_SIZE:g} to {LARGEST_SIZE:g}. "
                "Change its units."
            )

    def _moments(self, matrix: Matrix) -> tuple[Array, Array]:
        """The means and mean squares of `matrix`, in one pass that also takes its fingerprint."""
        vectors = np.array([self.response, _probe(self.n), constant(self.n, 1.0)]) * self.weights
        found = moments(matrix, vectors, self.weights if self.is_weighted else None)
        self.matrix, (self.correlations, self._fingerprint, means, squares) = matrix, found
        return means, squares


@lru_cache(maxsize=4)
def _probe(n: int) -> Array:
    """No entry is small and no two are alike, so an edit to any cells moves a product with it."""
    return np.random.default_rng(0).uniform(1, 2, n)


def _normalised(weights: Any, n: int) -> Array:
    if weights is None:
        return np.full(n, 1 / n)
    weights = as_nonnegative_vector(weights, "weights", n, "row of X")
    if not weights.any():
        raise InputError("weights are all zero. Give at least one row a positive weight.")
    weights /= weights.max()
    return weights / weights.sum()


def _minus(X: Matrix, shifts: Array, earlier: Matrix | None) -> Matrix:
    """X - shifts. An `earlier` copy that is still right in every cell saves making another."""
    if not sparse.issparse(X):
        blocks = spans(len(X), CACHED_CELLS // len(shifts))
        if earlier is not None and all(
            (X[span] - shifts == earlier[span]).all() for span in blocks
        ):
            return earlier
        return X - shifts
    # A column whose mean dwarfs its spread has hardly a zero, so this adds few entries.
    ones = sparse.csc_array(np.ones((X.shape[0], 1)))
    return sparse.csc_array(X - ones @ sparse.csc_array(shifts[None, :]))
