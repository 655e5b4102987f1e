"""A point near the minimum of a sum of kinks, by the interior method of Portnoy and Koenker (1997).

It takes a dozen steps however many rows there are, and leaves the simplex method a few of its own.
"""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from problems.data.inputs import Array, Matrix
from problems.data.matrices import dense
from workbench.backends.candidate import Deadline
from workbench.backends.native.linear.kinks import Kinks
from workbench.backends.native.mehrotra import SIGNS, Pairs

MOST_STEPS = 40  # a guard: about three times the usual number
NEAR = 1e-9  # the relative gap at which the terms on their kinks stand out from the rest
TO_BOUNDARY = 0.9995  # the share of the way that a step may go, as in their code


def near_minimum(A: Matrix, kinks: Kinks, deadline: Deadline) -> tuple[Array, Array]:
    """v, and how surely each term is on its kink: it is if that is above one.

    There is a term for each entry of (v, A v), and zero lies between its two finite slopes.
    """
    v, slacks = np.zeros(A.shape[1]), np.array([kinks.above, -kinks.below]).clip(NEAR**2)
    parts = (SIGNS * -kinks.at).clip(0) + 1.0
    pairs = Pairs(parts, slacks, np.ones(parts.shape, bool), is_linear=True)
    for _ in range(MOST_STEPS):
        if pairs.gap <= NEAR * len(kinks.at) or deadline.passed:
            break
        weights = 1 / pairs.softness
        scaled = sparse.diags_array(weights[len(v) :] ** 0.5) @ A
        normal = dense(scaled.T @ scaled) + np.diag(weights[: len(v)])
        normal[np.diag_indices(len(v))] *= 1 + NEAR  # columns may depend on each other
        try:
            factor = cho_factor(normal, check_finite=False)
        except np.linalg.LinAlgError:
            break
        newton = partial(_newton, A, factor, weights, pairs.parts[0] - pairs.parts[1])
        v += pairs.advance(newton, pairs.predictor(newton), TO_BOUNDARY)[0]
    jumps = (kinks.above - kinks.below).clip(NEAR)
    return v, pairs.slacks.min(axis=0) / jumps / pairs.parts.max(axis=0)


def _newton(
    A: Matrix, factor: tuple[Array, bool], weights: Array, values: Array, wanted: Array
) -> tuple[Array, Array]:
    """By the normal equations. The slopes balance from the start, and each step keeps them so."""
    forces, count = weights * (wanted - values), A.shape[1]
    step = cho_solve(factor, forces[:count] + forces[count:] @ A, check_finite=False)
    return step, weights * np.concatenate([step, A @ step]) - forces
