"""The design matrix, and the statistics of its columns that define a problem.

With row weights w that sum to one, A = sqrt(w) (X - means) is the design that solvers and the
checker work with. Without an intercept nothing is subtracted. A is never formed: it is
`matrix - centres`, where `matrix` is X itself unless a column lies far from zero.
"""

from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from scipy import sparse

from problems.data.inputs import EPS, Array, Matrix, require_moderate
from problems.data.matrices import CACHED_CELLS, diagonal_of, moments, rows_of, spans
from problems.derived import cached_property
from problems.errors import InputError

# Centring on the fly loses digits as mean / spread grows, so past this a centred copy is made.
LARGEST_IMPLICIT_MEAN = 256.0
# Of a column's sum of squares. With less, taking rows out of the Gram matrix would cancel digits.
LEAST_KEPT = 1 / 16


@dataclass(eq=False)
class Design:
    """X is referenced rather than copied, and never written to. `measured` sets all else."""

    X: Matrix
    names: tuple[str, ...] | None
    weights: Array
    is_weighted: bool
    is_centred: bool  # whether a constant added to the predictor is free

    norms: Array = field(init=False, repr=False)
    centres: Array = field(init=False, repr=False)
    diagonal: Array | None = field(init=False, repr=False)  # of `matrix`, if that is all it has
    # Some columns, and theirs of `cross_products` as a CSC array, which a solver has formed.
    gram_columns: tuple[Array, Matrix] | None = field(init=False, repr=False, default=None)

    def __post_init__(self) -> None:
        self.n, self.d = self.X.shape
        self.is_sparse = not isinstance(self.X, np.ndarray)

    def measured(self, null_residual: Array, earlier: Matrix | None = None) -> "Design":
        """A copy with `matrix`, `centres`, `norms` (of A's columns) and `null_correlations`.

        Those are A' times the empty model's residual, which the same pass over X gives.
        """
        design = Design(self.X, self.names, self.weights, self.is_weighted, self.is_centred)
        with np.errstate(over="ignore", invalid="ignore"):
            means, squares = design._take_moments(self.X, null_residual)
            require_moderate(self.X, self.weights, squares, "X", self.name)
        design.centres, variances = np.zeros(self.d), squares
        if self.is_centred:
            design.means = design.centres = means
            variances = squares - means * means
            distant = variances * LARGEST_IMPLICIT_MEAN**2 < squares
            if np.count_nonzero(distant):
                shifted = _minus(self.X, np.where(distant, means, 0.0), earlier)
                design.centres, shifted_squares = design._take_moments(shifted, null_residual)
                variances = shifted_squares - design.centres**2
                design.means = np.where(distant, means + design.centres, means)
                variances[variances <= EPS**2 * squares] = 0.0  # rounding, not variation
        design.norms = np.sqrt(variances)
        return design

    def measured_again(self, null_residual: Array) -> "Design":
        """The same, with nothing taken on trust from this one. Refuses an edited X."""
        fresh = self.measured(null_residual, self.matrix)
        if np.array_equal(fresh._fingerprint, self._fingerprint):
            return fresh
        rounding = 4 * self.rounding * (fresh.norms + np.abs(fresh.centres))
        if not (np.abs(fresh._fingerprint - self._fingerprint) <= rounding).all():
            raise InputError("X has changed since the problem was declared. Declare it again.")
        return fresh

    def _take_moments(self, matrix: Matrix, null_residual: Array) -> tuple[Array, Array]:
        """The means and mean squares of `matrix`, in one pass that also takes its fingerprint."""
        self.matrix, self.diagonal = matrix, diagonal_of(matrix)
        if self.diagonal is not None:
            means = self.weights * self.diagonal
            self.null_correlations = (null_residual * means).ravel()
            self._fingerprint = _probes(self.n)[0] * means
            return means, means * self.diagonal
        vectors = np.concatenate([null_residual.reshape(-1, self.n), _probes(self.n)])
        vectors *= self.weights
        found = moments(matrix, vectors, self.weights if self.is_weighted else None)
        self.null_correlations = found[:-3].ravel()
        self._fingerprint, means, squares = found[-3:]
        return means, squares

    def fitted(self, theta: Array) -> Array:
        """The centred columns times theta. The checker has its own."""
        return self.matrix @ theta - self.centres @ theta

    def correlations(self, residual: Array) -> Array:
        """The weighted products of the centred columns with a residual."""
        weighted = self.weights * residual
        return weighted @ self.matrix - weighted.sum() * self.centres

    def name(self, column: int) -> str:
        return f"x{column}" if self.names is None else self.names[column]

    @property
    def rounding(self) -> float:
        """The most that rounding moves a product with a column, per unit of the two norms.

        The errors of n terms add up like a random walk (Higham and Mary 2019).
        """
        return float((16 + self.n**0.5) * EPS)

    @property
    def units(self) -> Array:
        """What to divide each column by for unit norm: one for a column that does not vary."""
        return np.where(self.norms > 0, self.norms, 1.0)

    @cached_property
    def has_constant_columns(self) -> bool:
        """Whether some column of A is zero."""
        return not self.norms[self.norms.argmin()]

    @cached_property
    def means(self) -> Array:
        return self._centred.means

    @property
    def spreads(self) -> Array:
        """The columns' standard deviations."""
        return self.norms if self.is_centred else self._centred.norms

    @cached_property
    def _centred(self) -> "Design":
        """Without an intercept, the means and spreads are seldom needed, and cost a pass."""
        centred = replace(self, is_centred=True).measured(np.empty((0, self.n)))
        centred.matrix = centred.diagonal = None  # it may be a copy of X
        return centred

    @cached_property
    def gram(self) -> Array:
        """A'A, dense."""
        if self.is_sparse:
            products = self.cross_products.toarray()
            self.gram_columns = np.arange(self.d), self.cross_products.T
        elif self.n < self.d:  # X is the smaller of the two to centre
            A = (self.matrix - self.centres) * np.sqrt(self.weights)[:, None]
            return A.T @ A
        elif self.is_weighted or (np.abs(self.centres) > self.norms).any():
            return self._gram_of(np.arange(self.n))
        else:
            products = self.matrix.T @ self.matrix
            products *= 1 / self.n
        if self.is_centred:
            for span in spans(self.d, CACHED_CELLS // 16 // self.d):  # with no second d x d array
                products[span] -= self.centres[span, None] * self.centres
        return products

    @cached_property
    def by_row(self) -> Matrix:
        """A sparse `matrix` as a CSR array."""
        return self.matrix.tocsr()

    @cached_property
    def cross_products(self) -> Matrix:
        """For a sparse design, the Gram matrix before centring, which is sparse too."""
        unit = self.weights.max()  # it is applied last, so that counts add up exactly
        weighted = self.matrix.T.copy()
        weighted.data *= (self.weights / unit)[weighted.indices]
        return weighted @ self.by_row * unit

    @property
    def has_gram(self) -> bool:
        return "gram" in self.__dict__

    @property
    def tall_gram(self) -> Array | tuple[Array, Matrix] | None:
        """`gram` or `gram_columns`, if it has been formed and is quicker to work on than X."""
        formed = self.gram_columns if self.is_sparse else vars(self).get("gram")
        return formed if self.n >= 2 * self.d else None

    @property
    def is_tall(self) -> bool:
        """Whether A'A is so much smaller than X that a sweep is best done on it alone."""
        return not self.is_sparse and self.n >= 2 * self.d

    def on_rows(self, rows: Array) -> tuple["Design", Array | slice]:
        """The design on some rows, not yet measured, and the rows that its X has."""
        counts = np.bincount(rows, minlength=self.n)
        can_lend = ("by_row" if self.is_sparse else "gram") in vars(self) and self.n >= 2 * self.d
        if can_lend and counts.max() == 1 and 2 * len(rows) > self.n:
            weights = self.weights * counts  # nothing is copied: the other rows lose their weight
            return replace(self, weights=weights / weights.sum(), is_weighted=True), slice(None)
        weights = self.weights[rows]
        return replace(self, X=rows_of(self.X, rows), weights=weights / weights.sum()), rows

    def lend_to(self, part: "Design") -> None:
        """Give a design that `on_rows` made without a copy `by_row`, or a downdated `gram`."""
        if self.is_sparse:
            if part.matrix is self.matrix:
                part.by_row = self.by_row
            return
        left_out = (part.weights == 0) & (self.weights > 0)
        share = self.weights @ ~left_out
        kept = share * part.norms**2
        if ((kept == 0) | (kept >= LEAST_KEPT * self.norms**2)).all():
            moved = part.means - self.means if self.is_centred else 0.0
            gram = self.gram - self._gram_of(np.flatnonzero(left_out))
            part.gram = gram / share - np.outer(moved, moved)

    def _gram_of(self, rows: Array) -> Array:
        gram = np.zeros((self.d, self.d))
        for span in spans(len(rows), max(4096, self.d)):
            block = rows_of(self.matrix, rows[span])
            block -= self.centres
            block *= np.sqrt(self.weights[rows[span], None])
            gram += block.T @ block
        return gram


@lru_cache(maxsize=4)
def _probes(n: int) -> Array:
    """A fingerprint, then ones. The first has no small or like entries, so any edit moves it."""
    return np.stack([np.random.default_rng(0).uniform(1, 2, n), np.ones(n)])


def _minus(X: Matrix, shifts: Array, earlier: Matrix | None) -> Matrix:
    """X - shifts. An `earlier` copy that is still right in every cell saves making another."""
    if not sparse.issparse(X):
        blocks = spans(len(X), CACHED_CELLS // len(shifts))
        is_right = earlier is not None and all((X[b] - shifts == earlier[b]).all() for b in blocks)
        return earlier if is_right else X - shifts
    # A column whose mean dwarfs its spread has hardly a zero, so this adds few entries.
    ones = sparse.csc_array(np.ones((X.shape[0], 1)))
    return sparse.csc_array(X - ones @ sparse.csc_array(shifts[None, :]))
