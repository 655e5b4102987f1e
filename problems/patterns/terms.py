"""An objective as a sum of terms, from which losses and penalties take their own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

import numpy as np

from problems.data.inputs import EPS, Array
from problems.patterns.affine import Affine, NoMatch, Part, is_close
from problems.patterns.slopes import ROUNDING, slopes_giving

if TYPE_CHECKING:
    from problems.losses import Loss


class Kind(Enum):
    """What losses and penalties share, whichever atoms it was written with."""

    ABS = auto()  # weights @ |f|. With a linear term it stands for pos, neg and maximum too
    SQUARE = auto()  # weights @ f^2
    LENGTH = auto()  # the sum over `groups` of l2(weights * f)


@dataclass(frozen=True, eq=False)
class Term:
    """A `Kind` of the function f, or weights @ atom(f), whose kind is the atom's class."""

    kind: Kind | type
    weights: Array  # never negative
    function: Affine
    atom: Any = None
    groups: Any = None  # a label from zero for each entry

    @property
    def is_homogeneous(self) -> bool:
        return not np.count_nonzero(self.function.offset)

    @property
    def is_on_variables(self) -> bool:
        """Whether each entry of f is a multiple of one variable."""
        return self.function.entrywise is not None and self.is_homogeneous

    def by_variable(self, power: int) -> Array:
        """For such a term, what multiplies this power of each variable's size."""
        part = self.function.leading
        sizes = self.weights * np.abs(part.scale) ** power
        return np.bincount(part.rows, sizes, self.function.width)


def joined(terms: Sequence[Term]) -> tuple[Array, Affine]:
    """The weights and the function of several terms of one kind, end to end."""
    if not terms:
        raise NoMatch
    weights = np.concatenate([term.weights for term in terms])
    return weights, Affine.stacked([term.function for term in terms])


def rows_by_class(shares: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Rows, classes and weights. A row whose label is shared comes once for each of its classes."""
    shares = np.where(np.abs(shares) <= 8 * EPS, 0.0, shares) * (weights > 0)[:, None]
    is_whole = is_close(shares.sum(axis=1)[weights > 0], 1.0)
    if not (is_whole and (shares >= 0).all() and shares.any(axis=0).all()):
        raise NoMatch
    rows, classes = shares.nonzero()
    return rows, classes, weights[rows] * shares[rows, classes]


@dataclass(frozen=True, eq=False)
class LossMatch:
    """Some terms, which are `scale` times `loss` of the predictor `eta` and the response `y`.

    eta has `outputs` entries for each row.
    """

    loss: "Loss"
    eta: Affine
    y: Array
    weights: Array
    scale: float
    outputs: int = 1

    @property
    def given_weights(self) -> Array | None:
        """As an estimator takes them."""
        return None if self.weights.all() and not np.ptp(self.weights) else self.weights

    @classmethod
    def of_residual(
        cls, loss: "Loss", f: Affine, weights: Array, scale: float, outputs: int = 1
    ) -> "LossMatch":
        """For a loss of f = eta - y."""
        y = -f.offset if outputs == 1 else -f.offset.reshape(-1, outputs)
        return cls(loss, replace(f, offset=np.zeros(len(f))), y, weights, scale, outputs)


@dataclass
class Terms:
    """The sum of `constant`, of weights @ part for each pair in `linear`, and of `convex`."""

    width: int
    constant: float = 0.0
    rounding: float = 0.0  # in the constant
    is_rewritten: bool = False  # whether a matrix or a response had to be computed from others
    linear: list[tuple[Array, Part]] = field(default_factory=list)
    convex: list[Term] = field(default_factory=list)
    # Whether a linear term with this gradient can be left to the penalty.
    can_stay: Callable[[Array], bool] = lambda gradient: not gradient.any()

    def copy(self) -> "Terms":
        return replace(self, linear=list(self.linear), convex=list(self.convex))

    def add_constant(self, weights: Array, values: Array) -> None:
        self.constant += float(weights @ values)
        self.rounding += 2 * EPS * float(np.abs(weights) @ np.abs(values))

    def add_linear(self, weights: Array, function: Affine) -> None:
        self.add_constant(weights, function.offset)
        self.linear += [(weights, part) for part in function.parts]

    def take(self, kind: Kind | type, test: Callable[[Term], bool] | None = None) -> list[Term]:
        """Remove the terms of this kind that pass the test, and return them."""
        taken = [term for term in self.convex if term.kind is kind and (not test or test(term))]
        gone = set(taken)
        self.convex = [term for term in self.convex if term not in gone]
        return taken

    def take_by_variable(self, kind: Kind, power: int) -> Array:
        """Remove the terms of this kind on single variables, and return each one's weight."""
        taken = self.take(kind, lambda term: term.is_on_variables)
        return sum((term.by_variable(power) for term in taken), np.zeros(self.width))

    def unmasked(self, term: Term, size: Callable[[Array], Array]) -> Term:
        """A row that a mask has multiplied by zero becomes a row like the others, of weight zero.

        The `size` of its offset goes into the constant.
        """
        f = term.function
        varies = np.any([part.scale != 0 for part in f.parts], axis=0)
        if varies.all():
            return term
        self.add_constant(term.weights * ~varies, size(f.offset))
        usual = np.argmax(varies)
        parts = tuple(replace(p, scale=np.where(varies, p.scale, p.scale[usual])) for p in f.parts)
        return Term(term.kind, term.weights * varies, Affine(parts, f.offset * varies, f.width))

    def gradient(self) -> Array:
        """Of the linear terms. It is zero where they cancel."""
        gradient, sizes = np.zeros((2, self.width))
        if not self.linear:
            return gradient
        for weights, part in self.linear:
            gradient += part.adjoint(weights, self.width)
            sizes += part.adjoint(weights, self.width, magnitudes=True)
        if not np.isfinite(sizes).all():
            raise NoMatch
        return np.where(np.abs(gradient) <= ROUNDING * sizes, 0.0, gradient)

    def take_slopes(
        self, f: Affine, weights: Array, low: float = -np.inf, high: float = np.inf, run: int = 0
    ) -> Array:
        """Remove linear terms that are (weights * slopes) @ f, and return the slopes.

        Where the way they were written does not give the slopes, as in `y @ X @ b`, any will do
        that have the same gradient and lie between `low` and `high`. Each `run` of them, if that is
        given, must add up to `low`.
        """
        divisors = np.where(weights > 0, weights, np.inf)
        slopes = self._take_written(f, weights > 0) / divisors
        if not self.can_stay(gradient := self.gradient()):
            sums = low - slopes.reshape(-1, run).sum(axis=1) if run else None
            found = slopes_giving(gradient, f, weights, low - slopes, high - slopes, sums)
            self.add_linear(-weights * found, f)
            slopes += found
            self.is_rewritten |= bool(found.any()) and not f.entrywise
        return slopes

    def _take_written(self, f: Affine, counts: Array) -> Array:
        """What multiplies each entry of f in the linear terms that hold f's own product."""
        lead, found = f.leading, np.zeros(len(f))
        if lead.matrix is None:
            return found
        cells, others = lead.matrix.shape[0] * lead.columns.shape[1], []
        holders, usable = np.full(cells, -1), np.flatnonzero(counts & (lead.scale != 0))
        holders[lead.rows[usable]] = usable
        for weights, part in self.linear:
            amounts, entries = weights * part.scale, None
            if part.has_source_of(lead):
                entries = holders[part.rows[amounts != 0]]
            if entries is None or (entries < 0).any():
                others.append((weights, part))
            else:
                found += np.bincount(entries, amounts[amounts != 0], len(f))
        self.linear, found = others, found / f.factors
        if found.any():
            self.add_linear(-found, replace(f, parts=tuple(p for p in f.parts if p is not lead)))
        return found
