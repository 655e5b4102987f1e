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

MOST_STEPS = 40
NEAR = 1e-9  # the relative gap at which the terms on their kinks stand out from the rest
TO_BOUNDARY = 0.9995  # the share of the way that a step may go, as in their code


def near_minimum(A: Matrix, kinks: Kinks, deadline: Deadline) -> tuple[Array, Array]:
    """v, and how surely each term is on its kink: it is if that is above one.

    There is a term for each entry of (v, A v), and zero lies between its two finite slopes.
    """
    count, jumps = A.shape[1], kinks.above - kinks.below
    v, r = np.zeros(count), -kinks.at
    # How far each slope is from the ends of its range, and the parts of r below and above zero.
    room = np.array([-kinks.below, kinks.above]).clip(NEAR**2)
    parts = np.array([-r, r]).clip(0) + 1.0
    signs = np.array([[1.0], [-1.0]])
    for _ in range(MOST_STEPS):
        gap = np.vdot(room, parts)
        if gap <= NEAR * len(r) or deadline.passed:
            break
        weights = 1 / (parts / room).sum(axis=0)
        scaled = sparse.diags_array(weights[count:] ** 0.5) @ A
        normal = dense(scaled.T @ scaled) + np.diag(weights[:count])
        normal[np.diag_indices(count)] *= 1 + NEAR  # columns may depend on each other
        try:
            factor = cho_factor(normal, check_finite=False)
        except np.linalg.LinAlgError:
            break
        wanted: Array | float = 0.0  # each product of room and part
        for _ in range(2):  # the predictor and the corrector of Mehrotra (1992)
            change = wanted / room - parts
            pull = weights * (change[1] - change[0])
            dv = cho_solve(factor, pull[:count] + pull[count:] @ A, check_finite=False)
            d_room = signs * (weights * np.concatenate([dv, A @ dv]) - pull)
            d_parts = change - parts / room * d_room
            dual, primal = (
                TO_BOUNDARY / max(-(step / now).min(), TO_BOUNDARY)
                for step, now in ((d_room, room), (d_parts, parts))
            )
            ahead = room + dual * d_room, parts + primal * d_parts
            wanted = (np.vdot(*ahead) / gap) ** 3 * gap / room.size - d_room * d_parts
        v, (room, parts) = v + primal * dv, ahead
    return v, room.min(axis=0) / jumps.clip(NEAR) / parts.max(axis=0)
