"""Better dual points, for answers whose own residual proves too little.

Any dual point gives a valid gap, so nothing here needs to be trusted: it only has to be lucky.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from problems.data import EPS
from problems.form import Loss, Role
from problems.inputs import Array
from workbench.certificates.certificate import FEASIBLE
from workbench.certificates.duality import Dual, Finding, Points
from workbench.certificates.multipliers import cheapest_multipliers
from workbench.certificates.penalty import FAR

ROUNDS = 8


def without_unpenalised(points: Points, dual: Dual) -> Dual:
    """`dual` with the unpenalised columns projected out: no scaling can mend their correlation."""
    d, norm = len(points.columns), points.penalty.norm
    if np.count_nonzero(norm.weights[:d]) == d or points.form.loss is Loss.NONE:
        return dual
    free = _is_flat(points, np.ones(1)) & _is_inside(points).all(axis=0)
    places = (free[:d] & (points.data.norms[points.columns] > 0)).nonzero()[0]
    if not len(places) or dual.correlations.u is None:
        return dual
    no_rows = sparse.csr_array((0, points.data.d))
    du, _ = points.design.least_move(points.columns[places], dual.q[:, places], no_rows)
    return points.at(dual.u - du, dual.z)


def best_dual(point: Points, hint: Array | None, tol: float) -> tuple[Dual, Finding]:
    """The first dual point that brings the relative gap within `tol`, or else the best."""
    best, enough = None, tol * point.scale[0]
    for dual, level in _attempts(point, hint):
        finding = point.find(dual, level)
        if best is None or not best[1].gap[0] <= finding.gap[0]:
            best = dual, finding
        if best[1].gap[0] <= enough:
            break
    assert best is not None
    return best


def _attempts(point: Points, hint: Array | None) -> Iterator[tuple[Dual, Array]]:
    """Dual points for a single answer, each with its level, cheapest first."""
    for dual in _starts(point, hint):
        if point.form.role is Role.RADIUS and point.norm[0] < point.values[0] * (1 - FEASIBLE):
            yield from _on_the_face(point, dual, np.zeros(1))
        projected = without_unpenalised(point, dual)
        yield projected, point.level_for(projected)
        yield from _on_the_face(point, dual, _level_on_support(point, dual))
        if point.form.role is Role.RADIUS:
            yield from _on_the_face(point, dual, np.zeros(1))


def _starts(point: Points, hint: Array | None) -> Iterator[Dual]:
    rows = point.form.rows
    if rows is None or hint is not None:
        yield point.at_residual(None if hint is None else _admissible(point, hint))
    if rows is not None:
        unaided = point.at_residual(np.zeros((1, rows.shape[0])))
        z = cheapest_multipliers(point, unaided)
        if z is not None:
            yield point.at_residual(_admissible(point, z))
        yield unaided
    if point.form.loss is Loss.ROOT and point.r_norm[0] > 0:  # what is left of r may be noise
        z = hint if rows is None or hint is not None else np.zeros((1, rows.shape[0]))
        yield point.at(np.zeros((1, point.data.n)), z)


def _on_the_face(point: Points, dual: Dual, level: Array) -> Iterator[tuple[Dual, Array]]:
    """Move the dual point by the least amount that makes the support's equations exact."""
    penalty, d, rows = point.penalty, point.data.d, point.form.rows
    smooth = penalty.norm.is_in_model(penalty.x)[0] | _is_flat(point, level)
    exact = smooth & _is_inside(point)[0]
    if (exact & ~_is_flat(point, level))[:d].sum() > 2 * point.data.n + len(exact) - d:
        return  # dust everywhere: there is no support to speak of
    if dual.z is not None:
        wanted = penalty.subgradient(dual.q, level[:, None])
        # A multiplier that contradicts its row's sign says that the row is zero but for rounding.
        exact[d:] &= (np.abs(wanted - dual.q) <= 1e-3 * np.abs(dual.z).max())[0, d:]
        dual = point.at(dual.u, np.where(exact, wanted, dual.q)[:, d:])
    adjustable = ~exact[d:]
    movable = sparse.csr_array((0, d)) if rows is None else rows[adjustable]
    for attempt in range(ROUNDS):
        excess = dual.q - penalty.subgradient(dual.q, level[:, None])
        violated = (np.abs(excess) > point.noise(dual))[0] & (penalty.room(excess)[0] > 0)
        if not violated[:d].any():
            yield dual, level
            return
        if attempt and (fresh := (violated & ~exact)[:d]).any():
            strength = np.abs(excess[0, :d]) / (point.noise(dual)[0, :d] + 1e-300) * fresh
            exact[:d] |= strength >= strength.max() / 2
        elif attempt > 1 or not exact[:d].any():
            yield dual, level
            return
        columns = exact[:d].nonzero()[0]
        du, dz = point.design.least_move(
            columns, excess[:, columns], -movable, with_data=point.form.loss is not Loss.NONE
        )
        z = dual.z
        if z is not None:
            z = z.copy()
            z[:, adjustable] -= dz
            z = _admissible(point, z)
        dual = point.at(dual.u - du, z)
        yield dual, level


def _level_on_support(point: Points, dual: Dual) -> Array:
    """For a radius, the multiplier that fits the support best: tiny weights cannot sway it."""
    x, norm = point.penalty.x * _is_inside(point), point.form.norm
    if point.form.role is not Role.RADIUS or not norm(x)[0]:
        return point.level_for(dual)
    return (np.vecdot(dual.q, x * (norm.weights > 0)) / norm(x)).clip(0)


def _admissible(point: Points, z: Array) -> Array:
    """z within the range that the rows' own terms allow, and zero where it is only rounding."""
    d, norms = point.data.d, point.data.norms
    per_unit = sparse.diags_array(1 / np.where(norms > 0, norms, norms.max() or 1.0))
    effects = np.abs(z) * np.sqrt((point.form.rows @ per_unit).power(2).sum(axis=1))
    z = np.where(effects > EPS**1.25 * effects.max(), z, 0.0)
    level = point.values[0] if point.form.role is Role.LEVEL else 1.0
    reach = level * point.form.norm.weights[d:]
    unbounded = point.penalty.room(np.hstack([point.coefs, z]))[:, d:] == FAR
    return np.where(unbounded, z.clip(-reach, reach), z)


def _is_flat(points: Points, level: Array) -> Array:
    weights, ridge = points.penalty.norm.weights, points.penalty.ridge
    return level * (weights if ridge is None else weights + ridge) == 0


def _is_inside(points: Points) -> Array:
    x, bounds = points.penalty.x, points.penalty.bounds
    return np.ones(x.shape, dtype=bool) if bounds is None else (bounds[0] < x) & (x < bounds[1])
