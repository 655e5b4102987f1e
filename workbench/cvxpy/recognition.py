"""Which estimator, if any, a CVXPY problem is."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from problems.constrained_lasso import ConstrainedLasso
from problems.data.inputs import Array, Matrix
from problems.elastic_net import ElasticNet
from problems.errors import InputError
from problems.estimator import Estimator, Options
from problems.lasso import Lasso
from workbench.cvxpy.affine import Affine, Layout, NoMatch, Part, require_vector, stack
from workbench.cvxpy.constraints import FeasibleSet, Rows
from workbench.cvxpy.terms import Terms


@dataclass(frozen=True)
class Loss:
    """weights @ (y - X @ z[columns] - slope * z[intercept])^2 + constant."""

    X: Matrix
    y: Array
    weights: Array
    columns: Array
    intercept: int | None
    slope: float
    constant: float


@dataclass(frozen=True)
class Match:
    """The user's problem, to be minimised, as `estimator` with its objective times `scale`."""

    estimator: Estimator
    scale: float
    layout: Layout
    terms: Terms
    feasible: FeasibleSet
    loss: Loss


def recognise(problem: cp.Problem) -> Match | None:
    """None unless `problem` is exactly a lasso, a constrained lasso or an elastic net."""
    try:
        with np.errstate(all="ignore"):
            return _match(problem)
    except (NoMatch, InputError):  # bad data or an empty feasible set: the conic route says which
        return None


def _match(problem: cp.Problem) -> Match:
    layout = Layout(problem.variables())
    for variable in layout.variables:
        require_vector(variable)
    sign = -1.0 if isinstance(problem.objective, cp.Maximize) else 1.0
    terms = Terms(layout, problem.objective.expr, sign)
    feasible = FeasibleSet(layout, problem.constraints)
    l1, ball = _with_linear_term(terms, feasible), feasible.ball
    if not np.isfinite(terms.constant) or (ball and l1.any()):
        raise NoMatch

    squares, ridge = _squares(terms), terms.ridge
    if ridge.any() and (ball or not _proportional(l1, ridge)):
        # No estimator has this ridge term, but it is the loss of extra rows whose response is zero.
        shrunk = np.flatnonzero(ridge)
        rows = Affine((Part(np.ones(shrunk.size), None, shrunk),), np.zeros(shrunk.size))
        squares, ridge = [*squares, (ridge[shrunk], rows)], 0 * ridge

    factors = ball.weights if ball else l1 if l1.any() else ridge
    loss = _loss(squares, _free(factors, feasible))
    scale, columns = 2 * loss.weights.sum(), loss.columns
    unit = factors.max() or 1.0
    options = Options(
        intercept=loss.intercept is not None,
        weights=loss.weights if _varies(loss.weights) else None,
        penalty_factors=factors[columns] / unit if _varies(factors[columns]) else None,
        lower=feasible.lower[columns] if feasible.lower.max() != -np.inf else None,
        upper=feasible.upper[columns] if feasible.upper.min() != np.inf else None,
        equalities=_system(feasible.equalities, layout.size, columns),
        inequalities=_system(feasible.inequalities, layout.size, columns),
    )
    if not 0 < scale < np.inf or (ball and not factors.any()):
        raise NoMatch
    estimator: Estimator
    if ball:
        estimator = ConstrainedLasso(loss.X, loss.y, ball.radius / unit, **options)
    elif ridge.any():
        total = l1.max() + 2 * ridge.max()
        estimator = ElasticNet(loss.X, loss.y, total / scale, l1.max() / total, **options)
    else:
        estimator = Lasso(loss.X, loss.y, l1.max() / scale, **options)
    return Match(estimator, scale, layout, terms, feasible, loss)


def _varies(values: Array) -> bool:
    return values.min() != values.max()


def _with_linear_term(terms: Terms, feasible: FeasibleSet) -> Array:
    """The l1 weights. On a variable of fixed sign, a linear term is an l1 term."""
    signs = np.where(feasible.lower >= 0, 1.0, np.where(feasible.upper <= 0, -1.0, 0.0))
    weights = terms.l1 + signs * terms.linear
    if terms.linear[signs == 0].any() or not (weights >= 0).all():
        raise NoMatch
    return weights


def _squares(terms: Terms) -> list[tuple[Array, Affine]]:
    """A norm that stands alone has the same minimisers as its square."""
    if terms.squares and not terms.norms:
        return terms.squares
    others = terms.squares or terms.linear.any() or terms.l1.any() or terms.ridge.any()
    if len(terms.norms) != 1 or others:
        raise NoMatch
    return [(np.ones(terms.norms[0].offset.size), terms.norms[0])]


def _proportional(l1: Array, ridge: Array) -> bool:
    """Whether one set of penalty factors serves both, with neither lost in their sum."""
    if not l1.any():
        return True
    return 2 * ridge.max() > 1e-6 * l1.max() and _equal(l1 / l1.max(), ridge / ridge.max())


def _equal(first: Array, second: Array) -> bool:
    """Equal but for the rounding of a few products."""
    return bool((np.abs(first - second) <= 1e-15 * np.abs(second)).all())


def _free(factors: Array, feasible: FeasibleSet) -> Array:
    """The variables that only the loss involves."""
    free = (factors == 0) & np.isneginf(feasible.lower) & np.isposinf(feasible.upper)
    for rows in feasible.rows:
        for part in rows.function.parts:
            free[part.columns] = False
    return free


def _loss(squares: list[tuple[Array, Affine]], free: Array) -> Loss:
    """X is the user's own array if one matrix multiplies every variable but the intercept."""
    (weights, function), *further = squares
    size = free.size
    shift = None if further else _intercept_part(function, free)
    intercept = None if shift is None else int(shift.columns[0])
    parts = tuple(part for part in function.parts if part is not shift)
    columns = np.flatnonzero(np.arange(size) != intercept)
    if not further and len(parts) == 1 and _covers(parts[0], columns):
        X, columns, row_scale = parts[0].matrix, parts[0].columns, parts[0].scale
        offset = function.offset
    else:
        X, offset = stack([Affine(parts, function.offset), *(f for _, f in further)], size)
        X, row_scale = X[:, columns], np.ones(offset.size)
        weights = np.concatenate([weights for weights, _ in squares])

    slope, used = 0.0, row_scale != 0
    if shift is not None:
        row = np.argmax(used)
        slope = shift.scale[row] / row_scale[row]
        if not (slope and _equal(slope * row_scale, shift.scale)):
            return _loss(squares, np.zeros_like(free))
    y = np.where(used, -offset / row_scale, 0.0)
    constant = float(weights[~used] @ offset[~used] ** 2)
    return Loss(X, y, weights * row_scale**2, columns, intercept, slope, constant)


def _intercept_part(function: Affine, free: Array) -> Part | None:
    """A part that adds one free variable, which appears nowhere else, to every entry."""
    for part in function.parts:
        column = part.columns[0]
        if part.matrix is None and free[column] and (part.columns == column).all():
            appearances = sum(column in other.columns for other in function.parts)
            if appearances == 1 and free.size > 1:
                return part
    return None


def _covers(part: Part, columns: Array) -> bool:
    return part.matrix is not None and np.array_equal(np.sort(part.columns), columns)


def _system(constraints: list[Rows], size: int, columns: Array) -> tuple[Any, Array] | None:
    if not constraints:
        return None
    matrix, offset = stack([rows.function for rows in constraints], size)
    return matrix[:, columns], -offset
