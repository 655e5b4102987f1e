"""Better dual points, for answers whose own residual proves too little."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from problems.data.inputs import EPS, Array
from problems.form import Role
from workbench.certificates.bound.conjugate import FAR
from workbench.certificates.bound.gap import Dual
from workbench.certificates.bound.points import Points
from workbench.certificates.certificate import FEASIBLE
from workbench.certificates.search.limits import guesses
from workbench.certificates.search.moves import MOST_DENSE_CELLS, least_move
from workbench.certificates.search.program import cheapest_duals
from workbench.certificates.search.ranges import fitted_multipliers, is_enough

ROUNDS = 8  # of Newton's method, which doubles the correct digits in each
NEAR_A_KINK = 1e-5  # in the loss's unit: an answer with a gap of 1e-10 can be its root away


def without_unpenalised(dual: Dual) -> Dual:
    """`dual` with the unpenalised columns projected out: no scaling can mend their correlation."""
    points, size = dual.points, len(dual.points.columns)
    is_penalised = np.count_nonzero(points.penalty.weights[:size]) == size
    is_penalised = is_penalised and (points.loss.power is not None or not dual.sums.any())
    if is_penalised or points.form.role is Role.BAND or dual.z is None:
        return dual
    free = _is_flat(points, np.ones(1)) & _is_inside(points).all(axis=0)
    places = (free[:size] & (points.A.norms[points.columns] > 0)).nonzero()[0]
    if (
        points.penalty.weights[size:].any()
        and len(places) > points.form.design.n * points.A.outputs
    ):
        return dual  # the rows' multipliers must move too, as they do on the face
    for _ in range(ROUNDS if points.loss.power is None else 1):
        if not (np.abs(dual.q) > dual.noise)[:, places].any() and not dual.sums.any():
            break
        multipliers, coupling, movable = dual.multipliers, points.form.coupling, None
        if multipliers is not None and coupling is not None and points.loss.power is None:
            # The loss cannot take out what all classes share, but an active constraint can.
            is_active = (multipliers[0] != 0) & (points.penalty.weights[size:] == 0)
            multipliers, movable = multipliers.copy(), -coupling[is_active]
        z, change = least_move(dual, points.columns[places], dual.q[:, places], movable)
        if multipliers is not None and movable is not None:
            multipliers[:, is_active] -= change
        dual = Dual.at(points, z, multipliers)
    return dual


def best_dual(
    point: Points, hint: Array | None, tol: float, z: Array | None = None
) -> tuple[Array, Dual, Array]:
    """The first gap within `tol`, or else the least, with its dual point and its lambda."""
    best = None
    for dual, lam in _attempts(point, hint, z):
        gap = dual.gap(lam)
        if best is None or not (best[0] <= gap or np.isnan(gap)):
            best = gap, dual, lam
        if best[0] <= tol * point.stake:
            break
    assert best is not None
    gap, dual, lam = best
    if not point.loss.is_smooth and gap <= np.sqrt(tol) * point.stake:
        dual = dual.scaled(lam)  # at a kink, a point of any length can prove the answer
    return gap, dual, lam


def _attempts(point: Points, hint: Array | None, z: Array | None) -> Iterator[tuple[Dual, Array]]:
    """Dual points for a single answer, each with its lambda, cheapest first."""
    for dual in chain(_hinted(point, hint, z), _starts(point, hint)):
        if point.form.role is Role.RADIUS and point.norm[0] < point.values[0] * (1 - FEASIBLE):
            yield from _on_the_face(dual, np.zeros(1))
        projected = without_unpenalised(dual)
        yield projected, projected.least_lam()
        yield from _on_the_face(dual, _lam_on_support(dual))
        if point.form.role is Role.RADIUS:
            yield from _on_the_face(dual, np.zeros(1))


def _hinted(point: Points, hint: Array | None, z: Array | None) -> Iterator[Dual]:
    """From a solver's z, and then from guesses, where the answer leaves z open."""
    coupling = point.form.coupling
    for each in chain([] if z is None else [z], guesses(point)):
        if coupling is not None:
            hint = np.zeros((1, coupling.shape[0])) if hint is None else _admissible(point, hint)
        yield Dual.at(point, each, hint)


def _starts(point: Points, hint: Array | None) -> Iterator[Dual]:
    coupling, z = point.form.coupling, point.fitted.z
    zeros = None if coupling is None else np.zeros((1, coupling.shape[0]))
    is_open = point.loss.kinks is not None or point.limit is not None
    if not is_open and (coupling is None or hint is not None):
        yield Dual.at(point, None, None if hint is None else _admissible(point, hint))
    if is_open or coupling is not None:
        for fitted in () if is_open else fitted_multipliers(point):
            yield Dual.at(point, None, _admissible(point, fitted))
        unaided = Dual.at(point, None, zeros)
        for rows in _rows_to_move(point) if is_open or not is_enough(point) else ():
            for moved, found in cheapest_duals(unaided, rows):
                yield Dual.at(point, moved, None if found is None else _admissible(point, found))
        yield unaided
    if not point.loss.is_smooth and z.any():  # the residual may be only noise
        yield Dual.at(point, 0 * z, zeros if hint is None else hint)


def _rows_to_move(point: Points) -> list[Array]:
    """Those at a kink, which are enough for a right answer. More make a wrong one's gap tight."""
    loss, design = point.loss, point.form.design
    if not np.isfinite(point.objective * point.stake).all():
        return []
    if point.limit is not None and point.limit.infeasibility()[0] > NEAR_A_KINK:
        return []  # no gap can help an answer so far outside
    if loss.kinks is None:
        return [np.arange(0)]
    kinks, counted = loss.kinks[0], design.weights.nonzero()[0]
    distances = np.abs(kinks - point.fitted.eta[0]) / (loss.unit + np.abs(kinks) + 1e-300)
    distances = distances[counted]
    nearest, tied = counted[distances.argsort()], max(np.count_nonzero(distances <= NEAR_A_KINK), 1)
    most = MOST_DENSE_CELLS // 10 * design.n // max(design.matrix.size, 1)
    return [nearest[:count] for count in sorted({tied, max(tied, min(most, len(counted)))})]


def _on_the_face(dual: Dual, lam: Array) -> Iterator[tuple[Dual, Array]]:
    """Move the dual point by the least amount that makes the support's equations exact."""
    point, size, coupling = dual.points, dual.points.form.size, dual.points.form.coupling
    is_flat = _is_flat(point, lam)
    exact = (point.penalty.is_differentiable(point.x)[0] | is_flat) & _is_inside(point)[0]
    most = 2 * point.A.outputs * point.form.design.n + len(exact) - size
    if len(np.unique(point.penalty.blocks[:size][(exact & ~is_flat)[:size]])) > most:
        return  # dust everywhere: there is no support to speak of
    if dual.multipliers is not None:
        wanted, excess = dual.excess(lam)
        # A multiplier that contradicts its row's sign says that the row is zero but for rounding.
        exact[size:] &= (np.abs(excess) <= 1e-3 * np.abs(dual.multipliers).max())[0, size:]
        dual = Dual.at(point, dual.z, np.where(exact, wanted, dual.q)[:, size:])
    adjustable = ~exact[size:]
    movable = None if coupling is None else -coupling[adjustable]
    for attempt in range(ROUNDS):
        excess = dual.excess(lam)[1]
        violated = ((np.abs(excess) > dual.noise) & (point.conjugate.slack(excess) > 0))[0, :size]
        is_unbalanced = dual.sums.any()
        if attempt and (fresh := violated & ~exact[:size]).any():
            strength = np.abs(excess[0, :size]) / (dual.noise[0, :size] + 1e-300) * fresh
            least = max(strength.max() / 2, np.sort(strength)[-min(most, size)])  # never d by d
            exact[:size] |= strength >= least
        elif not (is_unbalanced or (violated.any() and exact[:size].any())):
            yield dual, lam
            return
        elif attempt > 1 and point.loss.power is not None:  # its equations are linear
            return
        columns = exact[:size].nonzero()[0]
        z, change = least_move(dual, columns, excess[:, columns], movable)
        multipliers = dual.multipliers
        if multipliers is not None:
            multipliers = multipliers.copy()
            multipliers[:, adjustable] -= change
            multipliers = _admissible(point, multipliers)
        dual = Dual.at(point, z, multipliers)
        yield dual, lam


def _lam_on_support(dual: Dual) -> Array:
    """For a radius, the multiplier that fits the support best: tiny weights cannot sway it."""
    point, penalty = dual.points, dual.points.penalty
    x = point.x * _is_inside(point)
    if point.form.role is not Role.RADIUS or not penalty.norm(x)[0]:
        return dual.least_lam()
    return (np.vecdot(dual.q, x * (penalty.weights > 0)) / penalty.norm(x)).clip(0)


def _admissible(point: Points, multipliers: Array) -> Array:
    """Within the range that their own terms allow, and zero where they are only rounding."""
    form, norms = point.form, point.A.norms
    assert form.coupling is not None
    rows = form.coupling.copy()
    rows.data = (rows.data / np.where(norms > 0, norms, norms.max() or 1.0)[rows.indices]) ** 2
    effects = np.abs(multipliers) * np.sqrt(rows @ np.ones(len(norms)))
    multipliers = np.where(effects > EPS**1.25 * effects.max(), multipliers, 0.0)
    lam = point.values[0] if form.role is Role.PENALTY else 1.0
    thresholds = lam * form.penalty.weights[form.size :]
    slack = point.conjugate.slack(np.hstack([point.theta, multipliers]))[:, form.size :]
    return np.where(slack == FAR, multipliers.clip(-thresholds, thresholds), multipliers)


def _is_flat(points: Points, lam: Array) -> Array:
    weights, ridge = points.penalty.weights, points.penalty.ridge
    return lam * (weights if ridge is None else weights + ridge) == 0


def _is_inside(points: Points) -> Array:
    x, bounds = points.x, points.conjugate.bounds
    if bounds is None:
        return np.ones(x.shape, dtype=bool)
    return np.minimum(x - bounds[0], bounds[1] - x) > EPS**0.5 * np.abs(
        x
    )  # nearer, a push is cheap
