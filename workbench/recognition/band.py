"""The Dantzig selector's band on the correlations, as one constraint or as its two sides."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy import sparse

from problems.data.inputs import Array, Matrix
from problems.data.matrices import dense
from problems.patterns import Affine, NoMatch, Terms, is_close
from workbench.recognition.constraints import as_band
from workbench.recognition.expressions import Reader
from workbench.recognition.quadratic import as_squares


@dataclass(frozen=True, eq=False)
class Side:
    """factors * X'W residual <= abs(factors) * limit, where W is `weights` over their sum."""

    constraint: cp.Constraint
    owners: Array  # the entry of the constraint that each correlation belongs to
    factors: Array
    limit: float
    residual: Affine  # X z - y
    weights: Array
    is_mirrored: bool  # whether the constraint has the other side too

    def mirrors(self, other: "Side") -> bool:
        return (
            self.residual.is_same(other.residual)
            and is_close(self.weights / self.weights.max(), other.weights / other.weights.max())
            and is_close(self.limit, other.limit)
            and bool((np.sign(self.factors) == -np.sign(other.factors)).all())
        )

    def dual(self, z: Array) -> Array:
        """The constraint's dual value, at the certificate's dual point."""
        pushes = np.abs(z / self.factors) if self.is_mirrored else (-z / self.factors).clip(0)
        return np.bincount(self.owners, pushes, self.constraint.size)


def find_band(reader: Reader, constraints: list[cp.Constraint]) -> list[Side]:
    """The one or two constraints that make a whole band, or none."""
    halves: list[Side] = []
    for side in _sides(reader, constraints):
        if side.is_mirrored:
            return [side]
        for half in filter(side.mirrors, halves):
            return [half, side]
        halves.append(side)
    return []


def _sides(reader: Reader, constraints: list[cp.Constraint]) -> Iterator[Side]:
    for constraint in (each for each in constraints if type(each) is cp.constraints.Inequality):
        with suppress(NoMatch):
            if band := as_band(reader, constraint):
                yield _side(reader, constraint, *band, sign=0.0)
                continue
            sign = -1.0 if reader.is_data(constraint.args[0]) else 1.0
            inner, bound = constraint.args[:: int(sign)]
            if inner.shape == constraint.shape:
                widths = sign * reader.entries(bound, inner.shape)
                yield _side(reader, constraint, inner, widths, np.arange(inner.size), sign)


def _side(
    reader: Reader,
    constraint: cp.Constraint,
    inner: cp.Expression,
    widths: Array,
    into: Array,
    sign: float,
) -> Side:
    """sign * inner <= widths, or with no sign |inner| <= widths."""
    factors = np.full(len(widths), sign or 1.0)
    while (scaled := reader.scaling(inner)) and scaled[1].shape == inner.shape:
        factors, inner = factors * scaled[0], scaled[1]
    product = reader.product(inner)
    if product and (r := reader.read(product[1])).leading.matrix is not None:
        factors = factors * _ratio(product[0], r.leading.matrix.T)
    else:
        r = _from_gram(reader.read(inner))
    weights, factors = r.factors * np.sign(r.factors[0]), factors * r.factors.sum()
    limits = widths / np.abs(factors)
    is_plain = len(r.parts) == 1 and r.leading.columns.shape == (len(widths), 1)
    if not (is_plain and (weights > 0).all() and is_close(limits, limits[0])):
        raise NoMatch
    return Side(constraint, into, factors, limits[0], r / r.factors, weights, not sign)


def _ratio(M: Matrix, transpose: Matrix) -> float:
    """The number that M is `transpose` times."""
    if M.shape != transpose.shape or sparse.issparse(M) != sparse.issparse(transpose):
        raise NoMatch
    place = np.unravel_index(transpose.argmax(), M.shape)
    ratio = M[place] / transpose[place]
    if not sparse.issparse(M):
        is_multiple = (ratio == 1 and np.array_equal(M, transpose)) or is_close(
            M, ratio * transpose
        )
    else:
        is_multiple = not (abs(M - ratio * transpose) > 1e-15 * abs(M)).nnz
    if not is_multiple:
        raise NoMatch
    return ratio


def _from_gram(f: Affine) -> Affine:
    """A residual r = X z - y for which f is X'r, where NumPy has multiplied X'X and X'y out."""
    lead, sign = f.leading, np.sign(f.factors[0])
    if lead.matrix is None or len(f) != f.width or sparse.issparse(G := f.explicit()):
        raise NoMatch
    if not np.allclose(G, G.T, rtol=0, atol=1e-14 * np.sqrt(np.outer(G.diagonal(), G.diagonal()))):
        raise NoMatch
    z, terms = Affine.picking(np.arange(f.width), f.width), Terms(f.width)
    weights, fitted = as_squares(sign, dense(G), z)
    terms.add_linear(sign * f.offset, z)
    shift = terms.take_slopes(fitted, weights)
    if fitted.leading.matrix is None or terms.gradient().any():
        raise NoMatch
    return (fitted + shift) * sign
