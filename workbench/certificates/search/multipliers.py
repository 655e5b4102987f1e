"""Multipliers for the standard form's coupling, for an answer that comes without any."""

import numpy as np
from scipy import sparse

from problems.data.constraints import LINEAR_PROGRAM, row_sizes
from problems.data.inputs import Array
from problems.form import Role
from workbench.certificates.bound.gap import Dual

PRICE_OF_DEFECT = 10.0  # per unit of the largest coefficient


def cheapest_multipliers(unaided: Dual) -> Array | None:
    """The multipliers that make the gap least with u held fixed, which is a linear program.

    Each entry of q splits into a subgradient of the norm, pushes on the bounds, and a defect.
    """
    from scipy.optimize import linprog

    point = unaided.points
    form, d, x = point.form, point.form.size, point.x[0]
    assert form.coupling is not None
    lower, upper = form.box(point.values[0])
    lam = unaided.least_lam()[0]
    q, weights = unaided.q[0], form.penalty.weights
    if form.penalty.ridge is not None:
        q = q - lam * form.penalty.ridge * x
    if not form.penalty.is_polyhedral:  # a block in the model has a gradient, not a range
        q = q - lam * form.penalty.norm_gradient(x)
        weights = weights * ~form.penalty.is_active(x)

    # The program's tolerances are absolute, so each equation is brought to unit size.
    norms = point.A.units()
    rows = form.coupling @ sparse.diags_array(1 / norms)
    per_q = np.r_[norms, 1 / row_sizes(rows)]
    q_size = np.abs(q / per_q).max() or np.abs(lam * weights / per_q).max() or 1.0
    x_size = np.abs(x * per_q).max() or 1.0
    to_x, to_q = per_q / x_size, 1 / (per_q * q_size)
    m, total = rows.shape[0], len(x)
    eye, reach = sparse.eye_array(total), sparse.csr_array((weights * to_q)[:, None])
    coupling = sparse.vstack([(sparse.diags_array(per_q[d:]) @ rows).T, -sparse.eye_array(m)])
    # Unknowns: they, the subgradient, pushes up and down, defects up and down, and lambda.
    balance = sparse.hstack([coupling, eye, eye, -eye, eye, -eye, 0 * reach])
    before, after = sparse.csr_array((total, m)), sparse.csr_array((total, 4 * total))
    limits = sparse.block_array([[before, sign * eye, after, -reach * lam] for sign in (1, -1)])
    slacks = np.r_[upper - x, x - lower].clip(0) * np.tile(to_x, 2)
    is_radius = form.role is Role.RADIUS
    cost = np.r_[
        np.zeros(m),
        -x * to_x,
        slacks.clip(max=1e6),
        np.full(2 * total, PRICE_OF_DEFECT),
        is_radius * lam * max(point.values[0], point.norm[0]) / (q_size * x_size),
    ]
    ranges = np.tile([0.0, np.inf], (len(cost), 1))
    ranges[: m + total, 0] = -np.inf
    ranges[m + total : m + 3 * total][slacks > 1e6, 1] = 0.0
    ranges[-1] = (0.0, np.inf) if is_radius else (1.0, 1.0)  # as a multiple of `lam`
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
