"""A point near the minimum of a sum of kinks, by the interior method of Portnoy and Koenker (1997).

It takes a dozen steps however many rows there are, and leaves the simplex method a few of its own.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from problems.data.inputs import Array, Matrix
from problems.data.matrices import dense
from workbench.backends.candidate import Deadline
from workbench.backends.native.linear.kinks import Kinks

MOST_STEPS = 40  # a guard: about three times the usual number
NEAR = 1e-9  # the relative gap at which the terms on their kinks stand out from the rest
TO_BOUNDARY = 0.9995  # the share of the way that a step may go, as in their code


def near_minimum(A: Matrix, kinks: Kinks, deadline: Deadline) -> tuple[Array, Array]:
    """v, and how surely each term is on its kink: it is if that is above one.

    There is a term for each entry of (v, A v), and zero lies between its two finite slopes.
    """
    count, jumps = A.shape[1], kinks.above - kinks.below
    v, r = np.zeros(count), -kinks.at
    # How far each slope is from the ends of its range, and the parts of r below and above zero.
    slacks = np.array([-kinks.below, kinks.above]).clip(NEAR**2)
    parts = np.array([-r, r]).clip(0) + 1.0
    signs = np.array([[1.0], [-1.0]])
    for _ in range(MOST_STEPS):
        gap = np.vdot(slacks, parts)
        if gap <= NEAR * len(r) or deadline.passed:
            break
        weights = 1 / (parts / slacks).sum(axis=0)
        scaled = sparse.diags_array(weights[count:] ** 0.5) @ A
        normal = dense(scaled.T @ scaled) + np.diag(weights[:count])
        normal[np.diag_indices(count)] *= 1 + NEAR  # columns may depend on each other
        try:
            factor = cho_factor(normal, check_finite=False)
        except np.linalg.LinAlgError:
            break
        wanted: Array | float = 0.0  # each product of a slack and a part
        for _ in range(2):  # the predictor and the corrector of Mehrotra (1992)
            change = wanted / slacks - parts
            forces = weights * (change[1] - change[0])
            dv = cho_solve(factor, forces[:count] + forces[count:] @ A, check_finite=False)
            d_slacks = signs * (weights * np.concatenate([dv, A @ dv]) - forces)
            d_parts = change - parts / slacks * d_slacks
            dual, primal = (
                TO_BOUNDARY / max(-(step / now).min(), TO_BOUNDARY)
                for step, now in ((d_slacks, slacks), (d_parts, parts))
            )
            ahead = slacks + dual * d_slacks, parts + primal * d_parts
            wanted = (np.vdot(*ahead) / gap) ** 3 * gap / slacks.size - d_slacks * d_parts
        v, (slacks, parts) = v + primal * dv, ahead
    return v, slacks.min(axis=0) / jumps.clip(NEAR) / parts.max(axis=0)
