"""A scalar CVXPY expression taken apart into terms, by pushing weights down to its convex atoms."""

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.trace import Trace
from cvxpy.atoms.atom import Atom
from cvxpy.atoms.elementwise.power import Power, PowerApprox
from cvxpy.atoms.pnorm import Pnorm, PnormApprox
from cvxpy.atoms.quad_form import QuadForm

from problems.data.inputs import Array
from problems.patterns import Affine, Kind, NoMatch, Term, Terms
from workbench.recognition.expressions import Reader, as_real, broadcast, owners, source_entries
from workbench.recognition.quadratic import as_squares


def terms_of(reader: Reader, expression: cp.Expression, sign: float = 1.0) -> Terms:
    if expression.size != 1:
        raise NoMatch
    walk = _Walk(reader)
    walk.add(np.array([sign]), expression)
    walk.terms.is_rewritten |= reader.has_multiplied
    return walk.terms


class _Walk:
    def __init__(self, reader: Reader) -> None:
        self.reader, self.terms = reader, Terms(reader.width)

    def add(self, weights: Array, expression: cp.Expression) -> None:
        """Add weights @ the entries of expression."""
        reader, kind, args = self.reader, type(expression), expression.args
        if 0 in expression.shape:
            raise NoMatch
        if reader.is_data(expression):
            self.terms.add_constant(weights, reader.entries(expression, expression.shape))
        elif kind is cp.Variable:
            self.terms.add_linear(weights, reader.read(expression))
        elif kind is AddExpression:
            for term in args:
                self.add(_gathered(weights, term, expression), term)
        elif scaled := reader.scaling(expression):
            self.add(_gathered(weights * scaled[0], scaled[1], expression), scaled[1])
        elif kind is Sum or (kind is cp.max and args[0].size == expression.size):
            self.add(weights[owners(expression)], args[0])  # norm(column, 1) is such a maximum
        elif kind is Trace and args[0].ndim == 2:
            self.add(weights * np.eye(args[0].shape[0]).ravel(), args[0])
        elif kind is QuadForm:
            inner = reader.read(args[0])
            weights, roots = as_squares(weights[0], reader.data(args[1]), inner)
            self.terms.is_rewritten |= roots is not inner
            self._keep(Kind.SQUARE, weights, roots)
        elif kind in (cp.maximum, cp.minimum) and len(args) == 2:
            self._add_larger(weights, expression, 1.0 if kind is cp.maximum else -1.0)
        elif (entries := source_entries(expression)) is not None:
            ends = np.cumsum([source.size for source in args])
            shares = np.split(np.bincount(entries, weights, ends[-1]), ends[:-1])
            for share, source in zip(shares, args, strict=True):
                self.add(share, source)
        elif not self._add_product(weights, expression):
            self._add_convex(weights, expression)

    def _add_product(self, weights: Array, expression: cp.Expression) -> bool:
        if not (multiplied := self.reader.product(expression)):
            return False
        matrix, inner, is_transposed = multiplied
        if self.reader.is_affine(inner) and self.reader.read(inner).entrywise:
            # X @ b stays whole, since its weights may be the response of a loss.
            self.terms.add_linear(weights, self.reader.read(expression))
        elif is_transposed:
            self.add((weights.reshape(-1, matrix.shape[0]) @ matrix).ravel(), inner)
        else:
            self.add((matrix.T @ weights.reshape(matrix.shape[0], -1)).ravel(), inner)
        return True

    def _add_larger(self, weights: Array, atom: cp.Expression, sign: float) -> None:
        """The maximum of a and b is (a + b + |a - b|) / 2, and the minimum has the other sign."""
        a, b = (self.reader.read(each, atom.shape) for each in atom.args)
        self.terms.add_linear(weights / 2, Affine.total([a, b]))
        self._keep(Kind.ABS, sign * weights / 2, Affine.total([a, b * -1.0]))

    def _add_convex(self, weights: Array, atom: cp.Expression) -> None:
        kind, reader = type(atom), self.reader
        if not (isinstance(atom, Atom) and (weights >= 0).all()):
            raise NoMatch
        inner, groups = atom.args[0], owners(atom)
        weights_inside = weights[groups]
        if kind in (cp.abs, cp.norm1):
            if reader.is_affine(inner) or not inner.is_nonneg():
                self._keep(Kind.ABS, weights_inside, reader.read(inner))
            else:  # as in mixed_norm, the l1 norm of norms
                self.add(weights_inside, inner)
        elif kind is cp.quad_over_lin and (divisor := reader.entries(atom.args[1], ())) > 0:
            self._add_squares(weights_inside / divisor, inner)
        elif kind in (Power, PowerApprox) and as_real(atom.p.value) == 2:
            self._add_squares(weights, inner)
        elif _is_l2_norm(atom):
            self._keep(Kind.LENGTH, weights_inside, reader.read(inner), groups)
        elif len(atom.args) == 1:  # a loss may know it. Each entry's own arguments come together
            function = reader.read(inner)[np.argsort(groups, kind="stable")]
            self.terms.convex.append(Term(kind, weights, function, atom))
        else:
            raise NoMatch

    def _add_squares(self, weights: Array, inner: cp.Expression) -> None:
        """Add weights @ inner^2, where inner is affine or a multiple of norms."""
        if self.reader.is_affine(inner):
            self._keep(Kind.SQUARE, weights, self.reader.read(inner))
        elif scaled := self.reader.scaling(inner):
            self._add_squares(_gathered(weights * scaled[0] ** 2, scaled[1], inner), scaled[1])
        elif type(inner) is cp.abs or _is_l2_norm(inner):
            self._add_squares(weights[owners(inner)], inner.args[0])
        else:
            raise NoMatch

    def _keep(self, kind: Kind, weights: Array, f: Affine, groups: Array | None = None) -> None:
        if not 0 <= weights.min() <= (largest := weights.max()) < np.inf:
            raise NoMatch
        if largest:
            self.terms.convex.append(Term(kind, weights, f, groups=groups))


def _gathered(weights: Array, source: cp.Expression, whole: cp.Expression) -> Array:
    """The weights of an argument that is broadcast to the whole."""
    entries = broadcast(source.shape, whole.shape)
    return weights if entries is None else np.bincount(entries, weights, source.size)


def _is_l2_norm(atom: cp.Expression) -> bool:
    return type(atom) in (Pnorm, PnormApprox) and atom.original_p == 2
