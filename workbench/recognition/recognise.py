"""Which loss, penalty and constraints, if any, a CVXPY problem has."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import cvxpy as cp
import numpy as np
from scipy import sparse

from problems.composite import Composite
from problems.data.inputs import Array, Matrix
from problems.errors import InputError
from problems.form import Role
from problems.losses import LOSSES, Loss
from problems.losses.root import Root
from problems.patterns import Kind, NoMatch, Term, Terms
from problems.penalties import PENALTIES, Penalty
from workbench.recognition.constraints import FeasibleSet, NormConstraint
from workbench.recognition.expressions import Reader
from workbench.recognition.match import Match
from workbench.recognition.predictor import predictor_of
from workbench.recognition.pursuit import match_pursuit
from workbench.recognition.summands import terms_of

_LOSSES: tuple[type[Loss], ...] = (*LOSSES.values(), Root)
# Bad data and empty feasible sets are no match either. The conic route says what is wrong.
_NO_MATCH = NoMatch, InputError, np.linalg.LinAlgError


@np.errstate(all="ignore")
def recognise(problem: cp.Problem) -> Match | None:
    """None unless `problem` is exactly one that the library has a certificate for."""
    with suppress(*_NO_MATCH):
        for reading in _readings(problem):
            with suppress(*_NO_MATCH):
                match = reading()
                if 0 < match.scale < np.inf and np.isfinite(match.left.constant):
                    return match
    return None


def _readings(problem: cp.Problem) -> Iterator[Callable[[], Match]]:
    reader = Reader(problem.variables())
    sign = -1.0 if isinstance(problem.objective, cp.Maximize) else 1.0
    terms = terms_of(reader, problem.objective.expr, sign)
    constraints = list({each.id: each for each in problem.constraints}.values())
    if all(term.kind is Kind.ABS and term.is_on_variables for term in terms.convex):
        yield partial(match_pursuit, reader, terms, constraints)
        return
    feasible, without_ridge = FeasibleSet(reader, constraints), terms.copy()
    ridge = without_ridge.take_by_variable(Kind.SQUARE, 2)
    for loss in _LOSSES:
        yield partial(_match, loss, without_ridge.copy(), ridge, feasible)
        if ridge.any():  # least squares can take it as further rows
            yield partial(_match, loss, terms.copy(), 0 * ridge, feasible)


def _match(kind: type[Loss], terms: Terms, ridge: Array, feasible: FeasibleSet) -> Match:
    written_constant, limits = terms.constant, feasible.limits
    if not limits:
        terms.can_stay = lambda gradient: feasible.tilt(gradient) is not None
    found = kind.recognise(terms)
    if len(limits) > 1 or (tilt := feasible.take_tilt(terms)) is None:
        raise NoMatch
    penalty, D = _penalty(terms, ridge)
    role, unit = Role.PENALTY, penalty.weights.max() or 2 * ridge.max()
    tuning, limit = unit / found.scale, None
    if limits:
        if unit:
            raise NoMatch
        penalty = _ball(limits[0])
        role, unit = Role.RADIUS, penalty.weights.max()
        tuning = -limits[0].terms.constant / unit
        limit = partial(_dual_of_ball, limits[0], unit)

    free = feasible.unconstrained() & (penalty.weights[: terms.width] == 0) & (ridge == 0)
    if D is not None:
        free[D.indices] = False
    predictor = predictor_of(found.eta, found.outputs, free)
    order, offset = predictor.order, found.eta.offset
    terms.is_rewritten |= any((np.abs(part.scale) != 1).any() for part in found.eta.parts)
    if D is not None:
        D = D / unit if predictor.is_in_order else D[:, order] / unit
        penalty.weights[terms.width :] = unit
    penalty = penalty.take(np.r_[order, terms.width : len(penalty.weights)])
    estimator = Composite(
        predictor.X,
        found.y,
        tuning,
        _over(penalty, unit),
        D,
        role,
        feasible.on(order),
        loss=found.loss,
        intercept=predictor.intercepts is not None,
        weights=found.given_weights,
        offset=offset.reshape(len(found.y), -1).squeeze() if offset.any() else None,
    )
    return Match(estimator, found.scale, terms, written_constant, predictor, feasible, tilt, limit)


def _penalty(terms: Terms, ridge: Array) -> tuple[Penalty, Matrix | None]:
    """The terms that are left, as a penalty on z and on D @ z. D holds its own rows' weights."""
    mixed = terms.take(Kind.ABS, lambda term: term.is_homogeneous and not term.is_on_variables)
    for kind in PENALTIES:
        with suppress(NoMatch):
            penalty = kind.recognise(rest := terms.copy())
            if not rest.convex and (penalty.is_polyhedral or not (mixed or ridge.any())):
                break
    else:
        raise NoMatch
    penalty, D = replace(penalty, ridge=2 * ridge if ridge.any() else None), _rows_of(mixed)
    if D is not None:
        penalty = penalty.extended(D.shape[0])
        penalty.weights[terms.width :] = max(term.weights.max() for term in mixed)  # as a unit
    if not np.isfinite(penalty.weights.sum() + ridge.sum()):
        raise NoMatch
    return penalty, D


def _rows_of(terms: list[Term]) -> Matrix | None:
    """D, such that these terms add up to l1(D @ z). None if they are zero."""
    blocks = [sparse.csr_array((term.function * term.weights).explicit()) for term in terms]
    if not blocks:
        return None
    D = sparse.vstack(blocks, format="csr")
    D.eliminate_zeros()
    if not np.isfinite(D.data.sum()):
        raise NoMatch
    is_used = np.diff(D.indptr) > 0
    return D if is_used.all() else D[is_used] if is_used.any() else None


def _ball(limit: NormConstraint) -> Penalty:
    """The norm that a constraint limits. Only an l1 norm has a constrained form."""
    penalty, D = _penalty(limit.terms.copy(), np.zeros(limit.terms.width))
    if limit.terms.gradient().any() or D is not None or not penalty.is_polyhedral:
        raise NoMatch
    return penalty


def _dual_of_ball(ball: NormConstraint, unit: float, lam: float, z: Array) -> dict[int, Array]:
    return {ball.constraint.id: np.array(lam / unit)}


def _over(penalty: Penalty, unit: float) -> Penalty:
    """The penalty for a tuning value of `unit`. With no penalty, any norm times zero will do."""
    if not unit:
        return replace(penalty, weights=np.ones(len(penalty.weights)))
    ridge = None if penalty.ridge is None else penalty.ridge / unit
    return replace(penalty, weights=penalty.weights / unit, ridge=ridge)
