"""The restricted eigenvalue of a design: the problem, its checked input and its limits."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from problems.data.inputs import (
    Array,
    Matrix,
    as_count,
    as_frame,
    as_matrix,
    as_number,
    column_names,
    require_finite,
)
from problems.data.labels import with_rows_as_columns
from problems.data.matrices import dense
from problems.errors import InputError, Unsupported
from problems.restricted_eigenvalue import semidefinite_program
from workbench.eigenvalue.cone import Cone, Relaxation
from workbench.eigenvalue.gram import Gram, WideGram, cross_products, frozen

if TYPE_CHECKING:
    import cvxpy as cp

# The limits that the manual states.
MAX_COLUMNS = 2000  # wherever Sigma is formed, and the most rows of a design with more columns
MAX_WIDE_COLUMNS = 25_000
MAX_ALPHA = 1e8
MAX_PATTERNS = 2**9  # of one support, where each is a program of its own
MAX_PIECES = 10_000
MAX_ENTRIES = 2**24  # pieces times d^2, at 16 bytes each in a certificate
MAGNITUDES = (1e-120, 1e120)  # of Sigma's diagonal, so that squares of it are still doubles
GRAM_TOLERANCE = 1e-8  # how far from symmetric or semidefinite a matrix of correlations may be


@dataclass(frozen=True, eq=False, init=False, repr=False)
class RestrictedEigenvalue:
    """kappa = min D' Sigma D / l2(D)^2 over the cone l1(D off S) <= alpha l1(D on S).

    Sigma is X'X/n for X exactly as given: nothing is centred or scaled. `support` lists S by
    position or by column name. `sparsity=k` instead takes the minimum over every S of k columns.
    """

    gram: Gram
    cone: Cone
    given_names: tuple[str, ...] | None
    rows: int | None

    def __init__(
        self, X: Any, support: Any = None, alpha: float = 3, *, sparsity: int | None = None
    ) -> None:
        X = as_frame(X, "X")
        design = _as_design(X, "X", may_be_wide=sparsity is None)
        cone, names = _describe(X, design.shape[1], support, alpha, sparsity)
        self.__dict__.update(gram=_gram(design), cone=cone, given_names=names, rows=design.shape[0])

    @classmethod
    def from_gram(
        cls, Sigma: Any, support: Any = None, alpha: float = 3, *, sparsity: int | None = None
    ) -> Self:
        """The same problem from a symmetric positive semidefinite matrix."""
        Sigma = with_rows_as_columns(as_frame(Sigma, "Sigma"), "Sigma")
        matrix = _as_design(Sigma, "Sigma", may_be_wide=False)
        if matrix.shape[0] != matrix.shape[1]:
            raise InputError(
                f"Sigma must be square, but its shape is {matrix.shape}. "
                "For a design matrix use RestrictedEigenvalue(X, support)."
            )
        cone, names = _describe(Sigma, matrix.shape[1], support, alpha, sparsity)
        problem = cls.__new__(cls)
        problem.__dict__.update(
            gram=_semidefinite(dense(matrix)), cone=cone, given_names=names, rows=None
        )
        return problem

    def with_alpha(self, alpha: float) -> Self:
        """The same columns, with another cone."""
        problem = copy(self)
        problem.__dict__.update(cone=replace(self.cone, alpha=_as_alpha(alpha)))
        return problem

    @property
    def Sigma(self) -> Array:
        return np.asarray(self.gram)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.given_names or tuple(f"x{j}" for j in range(self.cone.columns))

    @property
    def support(self) -> tuple[int, ...] | None:
        return self.cone.support

    @property
    def sparsity(self) -> int:
        return self.cone.size

    @property
    def alpha(self) -> float:
        return self.cone.alpha

    def __repr__(self) -> str:
        where = f"support={list(self.support)}" if self.support else f"sparsity={self.sparsity}"
        return f"RestrictedEigenvalue({self.cone.columns} columns, {where}, alpha={self.alpha:g})"

    def relaxations(self) -> list[Relaxation]:
        """The relaxations within the size limits. The semidefinite ones go from loose to tight."""
        cone = self.cone

        def fits(relaxation: Relaxation, entries: int) -> bool:
            return cone.count(relaxation) <= min(MAX_PIECES, MAX_ENTRIES // entries)

        small, few = cone.columns <= MAX_COLUMNS, cone.patterns <= MAX_PATTERNS
        allowed = {
            Relaxation.QP: fits(Relaxation.QP, cone.columns),
            Relaxation.ALL_SUPPORTS: cone.support is None,
            Relaxation.SINGLE: small and fits(Relaxation.SINGLE, cone.columns**2),
            Relaxation.SIGN_PATTERNS: small
            and few
            and fits(Relaxation.SIGN_PATTERNS, cone.columns**2),
        }
        return [relaxation for relaxation, fit in allowed.items() if fit]

    def to_cvxpy(self) -> "cp.Problem":
        """The tightest semidefinite relaxation as one program, whose value is at most kappa."""
        cone = self.cone
        if cone.columns > MAX_COLUMNS:
            raise Unsupported(f"The semidefinite program is limited to {MAX_COLUMNS:,} columns.")
        pieces = [(p.arrange(self.Sigma), len(p.signs)) for p in cone.cover(self.relaxations()[-1])]
        return semidefinite_program(pieces, cone.normal, cone.spread)


def _as_design(value: Any, name: str, *, may_be_wide: bool) -> Matrix:
    # Where the shape is known, refuse before converting, which may copy.
    matrix = value if len(getattr(value, "shape", ())) == 2 else as_matrix(value, name)
    rows, columns = matrix.shape
    if columns > (MAX_WIDE_COLUMNS if may_be_wide and rows <= MAX_COLUMNS else MAX_COLUMNS):
        raise InputError(
            f"{name} has {columns:,} columns, and the restricted eigenvalue is limited to "
            f"{MAX_COLUMNS:,}, or to {MAX_WIDE_COLUMNS:,} for one support of an X with at most "
            f"{MAX_COLUMNS:,} rows. Keep fewer: if the condition fails on those, it fails on all."
        )
    matrix = as_matrix(matrix, name)
    require_finite(matrix, name)
    return matrix


def _describe(
    table: Any, columns: int, support: Any, alpha: float, sparsity: int | None
) -> tuple[Cone, tuple[str, ...] | None]:
    names = column_names(table)
    alpha = _as_alpha(alpha)
    if (support is None) == (sparsity is None):
        raise InputError(
            "Give exactly one of support (a list of columns) and sparsity (a number of columns)."
        )
    support = None if support is None else as_columns(support)
    positions = None if support is None else tuple(sorted(positions_of(support, columns, names)))
    if positions and names:
        _require_unambiguous(support, list(table.columns))
    size = len(positions) if positions else as_count(sparsity, "sparsity")
    if size > columns:
        raise InputError(f"sparsity is {size}, but there are only {columns} columns.")
    return Cone(columns, size, alpha, positions), names


def _as_alpha(alpha: Any) -> float:
    if (value := as_number(alpha, "alpha")) > MAX_ALPHA:
        raise InputError(f"alpha is limited to {MAX_ALPHA:g}. The lasso's bounds need only 1 or 3.")
    return value


def as_columns(support: Any) -> list[Any]:
    if isinstance(support, str):
        support = [support]
    elif hasattr(support, "to_pylist"):
        support = support.to_pylist()
    if isinstance(support, Mapping | bytes) or not np.iterable(support):
        raise InputError(
            f"support must be a list of columns, but it is {support!r}. Use support=[j] for "
            "one column, or sparsity=k for every support of k columns."
        )
    return list(support)


def _require_unambiguous(support: list[Any], labels: list[Any]) -> None:
    for j in support:
        if isinstance(j, Integral) and j in labels and labels[int(j)] != j:
            raise InputError(
                f"support holds {j}, which is the name of one column and the position of another. "
                f"Write the name as text: '{j}' for the first, '{labels[int(j)]}' for the second."
            )


def positions_of(support: list[Any], columns: int, names: Sequence[str] | None) -> list[int]:
    positions = [_position(column, columns, names) for column in support]
    if not positions:
        raise InputError("support is empty. Give it at least one column.")
    position, times = Counter(positions).most_common(1)[0]
    if times > 1:
        column = names[position] if names else position
        raise InputError(f"Column {column!r} is repeated in support. List each column once.")
    return positions


def _position(column: Any, columns: int, names: Sequence[str] | None) -> int:
    if isinstance(column, str):
        column = str(column)
        if names is None:
            raise InputError(
                f"support names the column {column!r}, but only a data frame has column names. "
                "Give positions, counted from 0."
            )
        if column not in names:
            nearest = ", ".join(map(repr, get_close_matches(column, names, cutoff=0)))
            raise InputError(f"support has the unknown column {column!r}. Nearest: {nearest}.")
        return names.index(column)
    if isinstance(column, bool) or not isinstance(column, Integral):
        raise InputError(
            f"support must hold column positions or names, but it holds {column!r}. "
            "For a mask or for coefficients use np.flatnonzero."
        )
    if not 0 <= int(column) < columns:
        raise InputError(f"support has column {column}, but positions run from 0 to {columns - 1}.")
    return int(column)


def _gram(X: Matrix) -> Gram:
    rows, columns = X.shape
    with np.errstate(all="ignore"):
        if rows < columns:
            Sigma: Gram = WideGram(dense(X) / np.sqrt(rows))
        else:
            Sigma = frozen(dense(cross_products(X.tocsr() if sparse.issparse(X) else X)) / rows)
        diagonal = Sigma.diagonal()
    nonzero = diagonal != 0
    nonzero[~nonzero] = (X[:, ~nonzero] != 0).sum(axis=0) > 0  # their squares may have underflowed
    _require_moderate(diagonal, nonzero, "X")
    return Sigma


def _semidefinite(Sigma: Array) -> Array:
    diagonal = np.abs(Sigma.diagonal())
    _require_moderate(diagonal, diagonal > 0, "Sigma")
    lengths = np.sqrt(np.where(diagonal > 0, diagonal, MAGNITUDES[0]))
    with np.errstate(over="ignore"):
        # Anything past 1 is refused below, so the clipping only keeps the numbers finite.
        correlations = np.clip(Sigma / np.outer(lengths, lengths), -1e100, 1e100)
    skew = np.abs(correlations - correlations.T)
    if skew.max() > GRAM_TOLERANCE:
        i, j = np.unravel_index(skew.argmax(), skew.shape)
        raise InputError(
            f"Sigma is not symmetric: entry ({i}, {j}) is {Sigma[i, j]:.12g} but ({j}, {i}) is "
            f"{Sigma[j, i]:.12g}. For a design matrix use RestrictedEigenvalue(X, support)."
        )
    smallest = np.linalg.eigvalsh(correlations)[0]
    if smallest < -GRAM_TOLERANCE:
        raise InputError(
            "Sigma is not positive semidefinite: scaled by its diagonal, it has the eigenvalue "
            f"{smallest:.3g}. Compute it as X'X/n in double precision, or pass X itself."
        )
    return frozen(Sigma)


def _require_moderate(diagonal: Array, nonzero: Array, name: str) -> None:
    low, high = MAGNITUDES
    extreme = nonzero & ~((low <= diagonal) & (diagonal <= high))
    if extreme.any():
        raise InputError(
            f"Column {extreme.argmax()} of {name} is too large or too small: its mean square must "
            f"be 0 or between {low:g} and {high:g}. Change its units."
        )
