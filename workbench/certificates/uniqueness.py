"""Whether an optimal answer is the only one.

All solutions share one dual point, and the loss is linear between them. So another solution is a
move that the loss's curvature ignores, along coordinates whose correlation ties with the penalty's
slope.
"""

import numpy as np
from scipy import sparse

from problems.data.constraints import row_sizes
from problems.data.design import Design
from problems.data.inputs import EPS, TIE, Array
from problems.estimator import StandardEstimator
from problems.form import Role
from workbench.certificates.bound.gap import Dual
from workbench.certificates.bound.limits import Limit
from workbench.certificates.bound.linear_map import LinearMap
from workbench.certificates.bound.points import KINK_ROUNDING, Fitted, Points
from workbench.certificates.certificate import FEASIBLE, QUICK_WORK, Uniqueness
from workbench.certificates.search.duals import best_dual
from workbench.coefs import Coefs

LEAST_MOVE = 1e-7  # of a unit move. It is the tolerance of the linear program's solver.


def decide_uniqueness(
    problem: StandardEstimator,
    value: float,
    coefs: Coefs,
    k: int,
    hint: Array | None,
    duals: Array | None,
) -> Uniqueness:
    """For point `k`. Undecided if ties cannot be told from near ties, or are too many."""
    problem = problem.measured_again()
    form, is_held = problem.form, problem.is_idle
    if form.coupling is not None:  # a constraint can give a constant column a part to play
        is_held &= form.coupling.count_nonzero(axis=0) == 0
    A = LinearMap(form.design, form.size // form.design.d)
    point = Points(form, A, np.array([value]), Fitted.of(form, A, coefs.at([k])))
    with np.errstate(over="ignore", invalid="ignore"):
        gap, dual, lam = best_dual(point, hint, 64 * EPS, None if duals is None else duals[[k]])
    if form.loss.kinks is not None and gap > TIE**1.5 * point.stake:
        return Uniqueness(None)  # without curvature, only an exact answer shows the kinked rows
    return _is_unique(dual, lam.item(), gap.item(), is_held)


def columns_moved(design: Design, moves: Array) -> tuple[str, ...]:
    """The names of the columns of X that have a coefficient in this mask, laid out like theta."""
    return tuple(map(design.name, np.unique(moves.nonzero()[0] % design.d).tolist()))


def _is_unique(dual: Dual, lam: float, gap: float, is_held: Array) -> Uniqueness:
    point, form, A = dual.points, dual.points.form, dual.points.A
    rises, falls, is_sharp = _free_directions(dual, lam, gap)
    rises[is_held.nonzero()] = falls[is_held.nonzero()] = False
    moves = _moves(dual, rises, falls)
    size, coupling, count = form.size, form.coupling, moves.shape[1]
    height = form.design.n * A.outputs + (0 if coupling is None else coupling.shape[0])
    linear = form.loss.linear_rows(point.fitted.eta[0], dual.z[0], gap)
    if not count and linear is None:
        return Uniqueness(True)
    if max(height, count) * count**2 > QUICK_WORK:
        if is_sharp and (loose := (rises & falls)[:size]).sum() > height:
            return Uniqueness(False, columns_moved(form.design, loose))
        return Uniqueness(None)

    columns = np.unique(moves.nonzero()[0])
    of_eta = (moves[columns].T @ A.centred_columns(columns)).reshape(count, *form.loss.shape)
    curved = form.loss.curved_part(point.fitted.eta[0], of_eta) * A.root_weights
    blocks = [curved.reshape(count, A.outputs * form.design.n).T]
    effects = moves  # on x
    if coupling is not None:
        coupled = coupling @ moves
        coupled = sparse.diags_array(1 / row_sizes(coupled)) @ coupled
        effects = sparse.vstack([moves, coupled], format="csr")
        blocks.append(coupled[~(rises | falls)[size:]].toarray())
    if point.limit is not None:
        limited, up, down = _against_limit(point.limit, dual.z[0], of_eta)
        effects = sparse.vstack([effects, sparse.csr_array(limited[up != down])], "csr")
        rises, falls = np.r_[rises, up[up != down]], np.r_[falls, down[up != down]]
        blocks.append(limited[~(up | down)])
    if linear is not None:  # a row along a straight piece is like a coordinate that ties
        counts, is_sharp = form.design.weights > 0, is_sharp and linear[2]
        up, down = linear[0][counts], linear[1][counts]
        blocks[0] = of_eta.T[counts]
        effects = sparse.vstack(
            [effects, sparse.csr_array(blocks[0] * (up != down)[:, None])], "csr"
        )
        rises, falls, blocks[0] = np.r_[rises, up], np.r_[falls, down], blocks[0][~(up | down)]
        if form.loss.intercept:  # it is one more move, which only the rows feel
            blocks = [np.c_[block, np.full(len(block), k == 0)] for k, block in enumerate(blocks)]
            on_rows = np.r_[np.zeros(len(rises) - len(up)), np.ones(len(up))]
            effects = sparse.hstack([effects, sparse.csr_array(on_rows[:, None])], "csr")
    null = _null_space(np.vstack(blocks), form.design.rounding)
    if null.shape[1] and (one_way := rises != falls).any():
        signed = effects[one_way]
        signs = np.where(rises, 1.0, -1.0)[one_way] / row_sizes(signed)
        null = null @ _span_of_cone(signs[:, None] * (signed @ null))
    if not null.shape[1]:
        return Uniqueness(True)
    just_reaches = point.norm[0] >= point.values[0] * (1 - FEASIBLE)
    if form.role is Role.RADIUS and lam == 0 and just_reaches:
        return Uniqueness(True if point.values[0] == 0 and form.penalty.weights.all() else None)
    if not is_sharp:
        return Uniqueness(None)
    is_taken = np.linalg.norm(null[:count], axis=1) > LEAST_MOVE
    return Uniqueness(False, columns_moved(form.design, abs(moves) @ is_taken) or ("intercept",))


def _free_directions(dual: Dual, lam: float, gap: float) -> tuple[Array, Array, bool]:
    """Which coordinates can rise or fall at no cost, and whether that is known sharply."""
    point, form, penalty = dual.points, dual.points.form, dual.points.penalty
    x, q, thresholds = point.x[0], dual.q[0], lam * penalty.weights
    errors = dual.noise[0] + TIE * thresholds
    if form.loss.is_smooth:  # the optimal dual point lies within sqrt(2 gap L) of this one
        lipschitz = form.loss.curvature(point.fitted.eta).max() or 1.0
        errors[: form.size] += np.sqrt(2 * gap * lipschitz) * point.A.norms
    if dual.multipliers is not None:
        errors[form.size :] += TIE * np.abs(dual.multipliers).max()
    if penalty.is_polyhedral:
        rises = np.abs(q - np.where(x >= 0, thresholds, -thresholds)) <= errors
        falls = np.abs(q - np.where(x > 0, thresholds, -thresholds)) <= errors
    else:
        reach = penalty.dual_norms(q) + penalty.dual_norms(errors)
        ties = np.where(thresholds > 0, reach >= lam, np.abs(q) <= errors)
        is_active = penalty.is_active(x) | (thresholds == 0)
        rises, falls = ties & (is_active | (q >= 0)), ties & (is_active | (q <= 0))
    (lower, upper), dust = form.box, KINK_ROUNDING * point.term_sizes()[0]
    can_rise, can_fall = upper - x.clip(lower) > dust, x.clip(max=upper) - lower > dust
    is_loose = (thresholds == 0) & can_rise & can_fall  # whatever rounding has left in q
    rises, falls = rises | is_loose, falls | is_loose
    if penalty.ridge is not None:
        rises, falls = (side & (lam * penalty.ridge == 0) for side in (rises, falls))
    is_sharp = (errors <= 1e-3 * thresholds)[(rises | falls) & (thresholds > 0)].all()
    return rises & can_rise, falls & can_fall, bool(is_sharp)


def _against_limit(limit: Limit, z: Array, moves: Array) -> tuple[Array, Array, Array]:
    """What the moves of eta do to all that the limit holds, and which of it can rise and fall."""
    if limit.form.band is None:  # a ball is curved, so all solutions on it share one residual
        is_inside = np.full(len(z), limit.size(limit.r)[0] < limit.values[0] * (1 - TIE))
        return (moves * limit.scales).T, is_inside, is_inside
    has_room = limit.slacks() > TIE * limit.unit * limit.scales
    tight = np.flatnonzero(~has_room.all(axis=0) & (limit.scales > 0))
    sizes = np.abs(z) * limit.scales
    down, up = (has_room & (sizes <= TIE * sizes.max()))[:, tight]
    return (limit.effects(moves, tight) / limit.scales[tight]).T, up, down


def _moves(dual: Dual, rises: Array, falls: Array) -> sparse.csr_array:
    """A column for each free move of theta, of unit effect. A block can only stretch."""
    point, penalty, size = dual.points, dual.points.penalty, dual.points.form.size
    free = (rises | falls)[:size].nonzero()[0]
    labels, steps = free, np.ones(len(free))
    if not penalty.is_polyhedral and point.values[0] > 0:
        labels, weights = penalty.blocks[free], penalty.weights[free]
        thresholds = point.values[0] * penalty.l1_shares[free] * weights
        beyond = dual.q[0, free] - dual.q[0, free].clip(-thresholds, thresholds)
        steps = np.divide(beyond, weights**2, out=steps, where=weights > 0)
    _, which = np.unique(labels, return_inverse=True)
    lengths = np.sqrt(np.bincount(which, (steps * point.A.units(free)) ** 2))
    steps /= np.where(lengths > 0, lengths, 1.0)[which]
    return sparse.csr_array((steps, (free, which)), shape=(size, len(lengths)))


def _null_space(matrix: Array, rounding: float) -> Array:
    if not matrix.size:
        return np.eye(matrix.shape[1])
    _, values, basis = np.linalg.svd(np.linalg.qr(matrix, mode="r"))
    return basis[(values > rounding * max(values.max(), 1.0)).sum() :].T


def _span_of_cone(signed: Array) -> Array:
    """A basis for the span of all v with signed @ v >= 0: the null space of the rows left at zero.

    One linear program lifts every other row to one (Freund, Roundy and Todd 1985).
    """
    from scipy.optimize import LinearConstraint, milp

    rows, size = signed.shape
    if rows <= size and not _null_space(signed.T, LEAST_MOVE).size:  # independent rows all lift
        return np.eye(size)
    lifts = LinearConstraint(sparse.hstack([sparse.csr_array(signed), -sparse.eye_array(rows)]), 0)
    far = np.full(size, 1 / LEAST_MOVE)
    bounds = np.r_[-far, np.zeros(rows)], np.r_[far, np.ones(rows)]
    found = milp(np.r_[np.zeros(size), -np.ones(rows)], constraints=lifts, bounds=bounds)
    return _null_space(signed[found.x[size:] < 0.5], LEAST_MOVE)
