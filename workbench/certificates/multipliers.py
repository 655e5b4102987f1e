"""Multipliers for the rows of the standard form, for an answer that comes without any."""

import numpy as np
from scipy import sparse

from problems.constraints import LINEAR_PROGRAM, row_sizes
from problems.form import Role
from problems.inputs import Array
from problems.norms import GroupNorm
from workbench.certificates.duality import Dual, Points

PRICE_OF_DEFECT = 10.0  # per unit of the largest coefficient


def cheapest_multipliers(point: Points, unaided: Dual) -> Array | None:
    """The z that makes the gap least with u held fixed, which is a linear program.

    Each entry of q splits into a subgradient of the norm, pushes on the bounds, and a defect.
    """
    from scipy.optimize import linprog

    form, d, x = point.form, point.data.d, point.penalty.x[0]
    assert form.rows is not None
    lower, upper = form.box(point.values[0])
    level = point.level_for(unaided)[0]
    q, weights = unaided.q[0], form.norm.weights
    if form.ridge is not None:
        q = q - level * form.ridge * x
    if isinstance(form.norm, GroupNorm):  # a group in the model has a gradient, not a range
        q = q - level * form.norm.direction(x)
        weights = weights * ~form.norm.is_in_model(x)

    # The program's tolerances are absolute, so each equation is brought to unit size.
    norms = point.data.units
    rows = form.rows @ sparse.diags_array(1 / norms)
    per_q = np.r_[norms, 1 / row_sizes(rows)]
    q_size = np.abs(q / per_q).max() or np.abs(level * weights / per_q).max() or 1.0
    x_size = np.abs(x * per_q).max() or 1.0
    to_x, to_q = per_q / x_size, 1 / (per_q * q_size)
    m, total = rows.shape[0], len(x)
    eye, reach = sparse.eye_array(total), sparse.csr_array((weights * to_q)[:, None])
    coupling = sparse.vstack([(sparse.diags_array(per_q[d:]) @ rows).T, -sparse.eye_array(m)])
    # Unknowns: z, the subgradient, pushes up and down, defects up and down, and the level.
    balance = sparse.hstack([coupling, eye, eye, -eye, eye, -eye, 0 * reach])
    before, after = sparse.csr_array((total, m)), sparse.csr_array((total, 4 * total))
    limits = sparse.block_array([[before, sign * eye, after, -reach * level] for sign in (1, -1)])
    rooms = np.r_[upper - x, x - lower].clip(0) * np.tile(to_x, 2)
    is_radius = form.role is Role.RADIUS
    cost = np.r_[
        np.zeros(m),
        -x * to_x,
        rooms.clip(max=1e6),
        np.full(2 * total, PRICE_OF_DEFECT),
        is_radius * level * max(point.values[0], point.norm[0]) / (q_size * x_size),
    ]
    ranges = np.tile([0.0, np.inf], (len(cost), 1))
    ranges[: m + total, 0] = -np.inf
    ranges[m + total : m + 3 * total][rooms > 1e6, 1] = 0.0
    ranges[-1] = (0.0, np.inf) if is_radius else (1.0, 1.0)  # as a multiple of `level`
    program = linprog(
        cost,
        A_ub=limits,
        b_ub=np.zeros(2 * total),
        A_eq=balance,
        b_eq=q * to_q,
        bounds=ranges,
        options=LINEAR_PROGRAM,
    )
    return (program.x[:m] / to_q[d:])[None] if program.success else None
