"""The least l1 norm under a limit on a residual: basis pursuit and the Dantzig selector."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy import sparse

from problems.basis_pursuit import BasisPursuit
from problems.dantzig_selector import DantzigSelector
from problems.data.inputs import Array, Matrix
from problems.data.matrices import dense
from problems.estimator import StandardEstimator
from problems.losses.root import Root
from problems.losses.squares import Squares
from problems.patterns import Affine, Kind, LossMatch, NoMatch, Terms, is_close
from workbench.recognition.constraints import FeasibleSet, Limit, Rows, as_band
from workbench.recognition.expressions import Reader
from workbench.recognition.match import Match
from workbench.recognition.predictor import predictor_of
from workbench.recognition.quadratic import as_squares


@dataclass(frozen=True, eq=False)
class Fitting:
    """A constraint that ties the coefficients to the data, as an estimator's tuning value."""

    constraint: cp.Constraint
    kind: type[StandardEstimator]
    residual: LossMatch
    tuning: float
    dual: Callable[[Array], Array]  # of the certificate's dual point z


def match_pursuit(reader: Reader, terms: Terms, constraints: list[cp.Constraint]) -> Match:
    """For an objective that has no loss."""
    fitting = _find_band(reader, constraints)
    others = [each for each in constraints if not fitting or each is not fitting.constraint]
    feasible, written_constant = FeasibleSet(reader, others), terms.constant
    if feasible.limits and not fitting:
        fitting = _noise(feasible.limits.pop())
    elif feasible.equalities and not fitting:
        largest = max(feasible.equalities, key=lambda rows: len(rows.function))
        feasible.equalities.remove(largest)
        fitting = _exact_fit(largest)
    if not fitting or feasible.limits or (tilt := feasible.take_tilt(terms)) is None:
        raise NoMatch
    l1, found = terms.take_by_variable(Kind.ABS, 1), fitting.residual
    if not 0 < l1.max() < np.inf or found.outputs > 1:
        raise NoMatch
    # The Dantzig selector's intercept would bring a constraint of its own.
    free = feasible.unconstrained() & (l1 == 0) & (fitting.kind is BasisPursuit)
    predictor = predictor_of(found.eta, 1, free)
    if fitting.kind is DantzigSelector and predictor.X is not found.eta.leading.matrix:
        raise NoMatch
    estimator = fitting.kind(
        predictor.X,
        found.y,
        fitting.tuning,
        intercept=predictor.intercepts is not None,
        weights=found.given_weights,
        penalty_factors=l1[predictor.order] / l1.max(),
    )
    estimator = estimator.changed(fitting.kind, constraints=feasible.on(predictor.order))
    estimator.constraints.least_norm(estimator.l1_weights)  # refuses an empty feasible set
    limit = fitting.constraint, lambda lam, z: fitting.dual(z)
    return Match(estimator, l1.max(), terms, written_constant, predictor, feasible, tilt, limit)


def _exact_fit(rows: Rows) -> Fitting:
    f, n = rows.function, len(rows.function)
    residual = LossMatch.of_residual(Squares(), f / f.factors, np.ones(n), 1.0)
    return Fitting(rows.constraint, BasisPursuit, residual, 0.0, lambda u: -u / (n * f.factors))


def _noise(limit: Limit) -> Fitting:
    """scale * noise^power / power + constant <= 0."""
    kind = Squares if any(term.kind is Kind.SQUARE for term in limit.terms.convex) else Root
    terms, power = limit.terms, kind.power
    found = kind.recognise(terms)
    if terms.convex or terms.gradient().any() or not terms.constant <= 0 < found.scale:
        raise NoMatch
    noise = (-power * terms.constant / found.scale) ** (1 / power)
    if not (slope := found.scale * noise ** (power - 1)):  # then there is no multiplier
        raise NoMatch

    def dual(u: Array) -> Array:
        return np.sqrt(np.average(u * u, weights=found.weights)) / slope

    return Fitting(limit.constraint, BasisPursuit, found, noise, dual)


def _find_band(reader: Reader, constraints: list[cp.Constraint]) -> Fitting | None:
    for constraint in constraints:
        if band := as_band(reader, constraint):
            with suppress(NoMatch):
                return _band(reader, constraint, *band)
    return None


def _band(
    reader: Reader, constraint: cp.Constraint, inner: cp.Expression, widths: Array, into: Array
) -> Fitting:
    """|factors * X'r| <= widths, where r is a weighted residual of the same X."""
    factors = np.ones(len(widths))
    while (scaled := reader.scaling(inner)) and scaled[1].shape == inner.shape:
        factors, inner = factors * scaled[0], scaled[1]
    product = reader.product(inner)
    if product and (r := reader.read(product[1])).leading.matrix is not None:
        factors = factors * _ratio(product[0], r.leading.matrix.T)
    else:
        r = _from_gram(reader.read(inner))
    weights = r.factors * np.sign(r.factors[0])
    factors = np.abs(factors) * weights.sum()
    limits = widths / factors
    is_plain = len(r.parts) == 1 and r.leading.columns.shape == (len(widths), 1)
    if not (is_plain and (weights > 0).all() and is_close(limits, limits[0])):
        raise NoMatch
    residual = LossMatch.of_residual(Squares(), r / r.factors, weights, 1.0)

    def dual(z: Array) -> Array:
        return np.bincount(into, np.abs(z) / factors, constraint.size)

    return Fitting(constraint, DantzigSelector, residual, limits[0], dual)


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
    return fitted + shift
