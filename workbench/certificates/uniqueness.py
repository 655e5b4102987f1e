"""Whether an optimal answer is the only one.

All solutions share one dual point, and the loss is linear between them. So another solution is a
move that the loss's curvature ignores, along coordinates whose correlation ties with the penalty's
slope.
"""

import numpy as np
from scipy import sparse

from problems.data.constraints import row_sizes
from problems.data.inputs import EPS, TIE, Array
from problems.estimator import StandardEstimator
from problems.form import Role
from workbench.certificates.bound.gap import Dual
from workbench.certificates.bound.limits import Limit
from workbench.certificates.bound.linear_map import LinearMap
from workbench.certificates.bound.points import Fitted, Points
from workbench.certificates.certificate import FEASIBLE
from workbench.certificates.search.duals import best_dual
from workbench.coefs import Coefs

MOST_WORK = 2e10  # rows times columns squared, in the one factorisation


def decide_uniqueness(
    problem: StandardEstimator,
    value: float,
    coefs: Coefs,
    k: int,
    hint: Array | None,
    duals: Array | None,
) -> bool | None:
    """For point `k`. None if ties cannot be told from near ties, or are too many to factorise."""
    form = problem.measured_again().form
    A = LinearMap(form.design, form.size // form.design.d)
    point = Points(form, A, np.array([value]), Fitted.of(form, A, coefs.at([k])))
    with np.errstate(over="ignore", invalid="ignore"):
        gap, dual, lam = best_dual(point, hint, 64 * EPS, None if duals is None else duals[[k]])
    if form.loss.kinks is not None and gap > TIE**1.5 * point.stake:
        return None  # without curvature, only an exact answer shows which rows are at a kink
    return _is_unique(dual, lam.item(), gap.item())


def _is_unique(dual: Dual, lam: float, gap: float) -> bool | None:
    point, form, A = dual.points, dual.points.form, dual.points.A
    rises, falls, is_sharp = _free_directions(dual, lam, gap)
    moves = _moves(dual, rises, falls)
    size, coupling, count = form.size, form.coupling, moves.shape[1]
    height = form.design.n * A.outputs + (0 if coupling is None else coupling.shape[0])
    linear = form.loss.linear_rows(point.fitted.eta[0], dual.z[0], gap)
    if not count and linear is None:
        return True
    if max(height, count) * count**2 > MOST_WORK:
        return False if is_sharp and (rises & falls)[:size].sum() > height else None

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
    if not null.shape[1]:
        return True

    one_way = rises != falls
    signed = effects[one_way]
    signs = np.where(rises, 1.0, -1.0)[one_way] / row_sizes(signed)
    if not _has_direction(signs[:, None] * (signed @ null)):
        return True
    just_reaches = point.norm[0] >= point.values[0] * (1 - FEASIBLE)
    if form.role is Role.RADIUS and lam == 0 and just_reaches:
        return True if point.values[0] == 0 and form.penalty.weights.all() else None
    return False if is_sharp else None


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
    lower, upper = form.box(point.values[0])
    is_loose = (thresholds == 0) & (lower < x) & (x < upper)  # whatever rounding has left in q
    rises, falls = rises | is_loose, falls | is_loose
    if penalty.ridge is not None:
        rises, falls = (side & (lam * penalty.ridge == 0) for side in (rises, falls))
    is_sharp = (errors <= 1e-3 * thresholds)[(rises | falls) & (thresholds > 0)].all()
    return rises & (x < upper), falls & (x > lower), bool(is_sharp)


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


def _has_direction(signed: Array) -> bool:
    """Whether some non-zero v has signed @ v >= 0."""
    from scipy.optimize import LinearConstraint, milp

    if len(signed) < signed.shape[1] or np.linalg.svd(signed, compute_uv=False).min() < 1e-7:
        return True
    within = LinearConstraint(signed, 0.0, 1.0)
    return bool(milp(-signed.sum(axis=0), constraints=within, bounds=(-np.inf, np.inf)).fun < -0.5)
