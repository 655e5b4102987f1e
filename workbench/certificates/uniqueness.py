"""Whether an optimal answer is the only one.

All solutions share one dual point and, under a squared loss, one residual. So another solution is a
move that A ignores, along coordinates whose correlation ties with the penalty's slope.
"""

import numpy as np
from scipy import sparse

from problems.constraints import row_sizes
from problems.data import EPS
from problems.estimator import StandardEstimator
from problems.form import Loss, Role
from problems.inputs import Array
from problems.norms import GroupNorm
from workbench.certificates.certificate import FEASIBLE
from workbench.certificates.design import Design
from workbench.certificates.dual_search import best_dual
from workbench.certificates.duality import Dual, Points
from workbench.certificates.residuals import Coefs, Residuals

MOST_WORK = 2e10  # rows times columns squared, in the one factorisation
TIE = 1e-9


def decide_uniqueness(
    problem: StandardEstimator, value: float, coefs: Coefs, k: int, hint: Array | None
) -> bool | None:
    """For point `k`. None if ties cannot be told from near ties, or are too many to factorise."""
    problem = problem.measured_again()
    design = Design(problem.data)
    residuals = Residuals.of(design, coefs.at([k]))
    point = Points(problem, design, np.array([value]), residuals)
    dual, finding = best_dual(point, hint, 64 * EPS)
    return _is_unique(point, dual, float(finding.level[0]), float(finding.gap[0]))


def _is_unique(point: Points, dual: Dual, level: float, gap: float) -> bool | None:
    rises, falls, is_sharp = _free_directions(point, dual, level, gap)
    moves = _moves(point, dual, rises, falls)
    d, rows = point.data.d, point.form.rows
    height = point.data.n + (0 if rows is None else rows.shape[0])
    if not moves.shape[1]:
        return True
    if max(height, moves.shape[1]) * moves.shape[1] ** 2 > MOST_WORK:
        return False if is_sharp and (rises & falls)[:d].sum() > height else None

    columns = np.unique(moves.nonzero()[0])
    blocks = [np.zeros((1, moves.shape[1]))]
    if point.form.loss is not Loss.NONE:
        blocks.append(point.design.columns(columns) @ moves[columns])
    if point.form.loss is Loss.ROOT and point.r_norm[0] > 0:
        blocks[1] -= np.outer(dual.u[0], dual.u[0] @ blocks[1])  # its loss is linear along r
    effects = moves  # on x
    if rows is not None:
        on_rows = rows @ moves
        on_rows = sparse.diags_array(1 / row_sizes(on_rows)) @ on_rows
        effects = sparse.vstack([moves, on_rows], format="csr")
        blocks.append(on_rows[~(rises | falls)[d:]].toarray())
    null = _null_space(np.vstack(blocks), point.design.rounding)
    if not null.shape[1]:
        return True

    one_way = rises != falls
    signed = effects[one_way]
    signs = np.where(rises, 1.0, -1.0)[one_way] / row_sizes(signed)
    if not _has_direction(signs[:, None] * (signed @ null)):
        return True
    just_reaches = point.norm[0] >= point.values[0] * (1 - FEASIBLE)
    if point.form.role is Role.RADIUS and level == 0 and just_reaches:
        return True if point.values[0] == 0 and point.form.norm.weights.all() else None
    return False if is_sharp else None


def _free_directions(
    point: Points, dual: Dual, level: float, gap: float
) -> tuple[Array, Array, bool]:
    """Which coordinates can rise or fall at no cost, and whether that is known sharply."""
    form, penalty, q = point.form, point.penalty, dual.q[0]
    x, slope = penalty.x[0], level * form.norm.weights
    doubt = point.noise(dual)[0] + TIE * slope
    if form.loss is Loss.SQUARES:  # the optimal dual point lies within sqrt(2 gap) of this one
        doubt[: point.data.d] += np.sqrt(2 * gap) * point.data.norms
    if dual.z is not None:
        doubt[point.data.d :] += TIE * np.abs(dual.z).max()
    if isinstance(form.norm, GroupNorm):
        reach = form.norm.dual(q) + form.norm.dual(doubt)
        ties = np.where(slope > 0, reach >= level, np.abs(q) <= doubt)
        in_model = form.norm.is_in_model(x) | (slope == 0)
        rises, falls = ties & (in_model | (q >= 0)), ties & (in_model | (q <= 0))
    else:
        rises = np.abs(q - np.where(x >= 0, slope, -slope)) <= doubt
        falls = np.abs(q - np.where(x > 0, slope, -slope)) <= doubt
    lower, upper = form.box(point.values[0])
    is_loose = (slope == 0) & (lower < x) & (x < upper)  # whatever rounding has left in q
    rises, falls = rises | is_loose, falls | is_loose
    if form.ridge is not None:
        rises, falls = (side & (level * form.ridge == 0) for side in (rises, falls))
    tied = (rises | falls) & (slope > 0)
    return rises & (x < upper), falls & (x > lower), bool((doubt <= 1e-3 * slope)[tied].all())


def _moves(point: Points, dual: Dual, rises: Array, falls: Array) -> sparse.csr_array:
    """A column for each free move of theta, of unit effect. A group can only stretch."""
    norm, d = point.form.norm, point.data.d
    free = (rises | falls)[:d].nonzero()[0]
    norms = point.data.units[free]
    labels, steps = free, np.ones(len(free))
    if isinstance(norm, GroupNorm) and point.values[0] > 0:
        labels, weights = norm.groups[free], norm.weights[free]
        steps = np.divide(dual.q[0, free], weights**2, out=steps, where=weights > 0)
    _, which = np.unique(labels, return_inverse=True)
    lengths = np.sqrt(np.bincount(which, (steps * norms) ** 2))
    steps /= np.where(lengths > 0, lengths, 1.0)[which]
    return sparse.csr_array((steps, (free, which)), shape=(d, len(lengths)))


def _null_space(matrix: Array, rounding: float) -> Array:
    _, values, basis = np.linalg.svd(np.linalg.qr(matrix, mode="r"))
    return basis[(values > rounding * max(values.max(), 1.0)).sum() :].T


def _has_direction(signed: Array) -> bool:
    """Whether some non-zero v has signed @ v >= 0."""
    from scipy.optimize import LinearConstraint, milp

    if len(signed) < signed.shape[1] or np.linalg.svd(signed, compute_uv=False).min() < 1e-7:
        return True
    within = LinearConstraint(signed, 0.0, 1.0)
    return bool(milp(-signed.sum(axis=0), constraints=within, bounds=(-np.inf, np.inf)).fun < -0.5)
