"""The convex relaxations of the restricted eigenvalue (Bickel, Ritov and Tsybakov 2009), in CVXPY.

It is the least D' Sigma D / l2(D)^2 over the cone l1(D off S) <= alpha l1(D on S). Each Sigma here
is arranged for one piece of the cone: the support S comes first, and its fixed signs are all +1.
The rest of the feature is `workbench.eigenvalue`.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from problems.data.inputs import Array

if TYPE_CHECKING:
    import cvxpy as cp


def semidefinite_program(
    pieces: Sequence[tuple[Array, int]], normal: Array, spread: float
) -> "cp.Problem":
    """The least value over the pieces, each a Sigma and a count of fixed signs. Z stands for DD'.

    The pieces share one unit of trace, which all goes to the piece where it costs least.
    That is the first constraint, and each piece's `lifted_cone` follows.
    """
    import cvxpy as cp

    lifted = [cp.Variable(Sigma.shape, symmetric=True, name="Z") for Sigma, _ in pieces]
    objective, constraints = 0, [sum(cp.trace(Z) for Z in lifted) == 1]
    for (Sigma, fixed), Z in zip(pieces, lifted, strict=True):
        objective += cp.sum(cp.multiply(Sigma, Z))
        constraints += lifted_cone(Z, fixed, normal, spread)
    return cp.Problem(cp.Minimize(objective), constraints)


def lifted_cone(
    Z: "cp.Variable", fixed: int, normal: Array, spread: float
) -> list["cp.Constraint"]:
    """What holds for Z = DD' where the first `fixed` signs are known. With none, S is unknown."""
    import cvxpy as cp

    W = cp.Variable(Z.shape, symmetric=True, name="W")  # stands for |D||D|'
    # The cone is normal'|D| >= 0, here times each |D_j|. For any S, l1(D)^2 <= spread l2(D)^2.
    cuts = W @ normal >= 0 if fixed else cp.sum(W) <= spread * cp.trace(W)
    # |Z| <= W, with Z = W where D_i and D_j are known to have the same sign.
    i, j = np.triu_indices(len(normal))
    same = (i == j) | (j < fixed)
    excess = (W - Z)[i, j]
    return [
        Z >> 0,
        W >> 0,
        cuts,
        (W + Z)[i, j] >= 0,
        excess[same] == 0,
        *([] if same.all() else [excess[~same] >= 0]),
    ]


def quadratic_program(Sigma: Array, k: int, alpha: float) -> "cp.Problem":
    """The compatibility constant (van de Geer 2007) of one sign pattern on a support of size k."""
    import cvxpy as cp

    D = cp.Variable(len(Sigma), name="D")
    constraints = [D[:k] >= 0, cp.sum(D[:k]) == 1]
    if k < len(Sigma):
        constraints.append(cp.norm1(D[k:]) <= alpha)
    return cp.Problem(cp.Minimize(k * cp.quad_form(D, cp.psd_wrap(Sigma))), constraints)
