"""The least l1 norm under a limit on a residual: basis pursuit and the Dantzig selector."""

from collections.abc import Callable
from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from problems.basis_pursuit import BasisPursuit
from problems.dantzig_selector import DantzigSelector
from problems.data.inputs import Array
from problems.estimator import StandardEstimator
from problems.losses.root import Root
from problems.losses.squares import Squares
from problems.patterns import Kind, LossMatch, NoMatch, Terms
from workbench.recognition.band import Side, find_band
from workbench.recognition.constraints import FeasibleSet, LinearRows, NormConstraint
from workbench.recognition.expressions import Reader
from workbench.recognition.match import Match
from workbench.recognition.predictor import predictor_of


@dataclass(frozen=True, eq=False)
class Fitting:
    """Constraints that tie the coefficients to the data, as an estimator's tuning value."""

    kind: type[StandardEstimator]
    residual: LossMatch
    tuning: float
    duals: dict[int, Callable[[Array], Array]]  # by constraint id, of the certificate's z


def match_pursuit(reader: Reader, terms: Terms, constraints: list[cp.Constraint]) -> Match:
    """For an objective that has no loss."""
    fitting = _band(sides) if (sides := find_band(reader, constraints)) else None
    others = [each for each in constraints if not fitting or each.id not in fitting.duals]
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

    def limit(lam: float, z: Array) -> dict[int, Array]:
        return {key: dual(z) for key, dual in fitting.duals.items()}

    return Match(estimator, l1.max(), terms, written_constant, predictor, feasible, tilt, limit)


def _exact_fit(rows: LinearRows) -> Fitting:
    f, n = rows.function, len(rows.function)
    residual = LossMatch.of_residual(Squares(), f / f.factors, np.ones(n), 1.0)
    return Fitting(
        BasisPursuit, residual, 0.0, {rows.constraint.id: lambda u: -u / (n * f.factors)}
    )


def _noise(limit: NormConstraint) -> Fitting:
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

    return Fitting(BasisPursuit, found, noise, {limit.constraint.id: dual})


def _band(sides: list[Side]) -> Fitting:
    first = sides[0]
    duals: dict[int, Callable[[Array], Array]] = {side.constraint.id: side.dual for side in sides}
    residual = LossMatch.of_residual(Squares(), first.residual, first.weights, 1.0)
    return Fitting(DantzigSelector, residual, first.limit, duals)
