"""The generalised lasso's first penalty, from which on D times the coefficients is zero.

At the best fit with that constraint, the correlations q are D'z for some multipliers z. The penalty
is the least that the largest of them can be (Tibshirani and Taylor 2011).
"""

from dataclasses import replace

import numpy as np

from problems import GeneralizedLasso, Lasso
from problems.data.inputs import EPS, Matrix
from problems.estimator import StandardEstimator
from workbench.backends.candidate import Deadline
from workbench.solving.regression import Solver


def _has_formula(problem: StandardEstimator) -> bool:
    """Whether all that the form has is a smooth loss and the l1 norm of its rows."""
    form = problem.form
    is_plain = form.bounds is None and form.penalty.is_polyhedral and form.loss.is_smooth
    weights = form.penalty.weights
    return is_plain and not weights[: form.size].any() and bool((weights[form.size :] == 1).all())


def fusing_penalty(problem: StandardEstimator, deadline: Deadline) -> float | None:
    """Zero if the fit with no differences is the best of all, and None if it is unknown."""
    if not _has_formula(problem):
        return None

    D = problem.form.coupling
    assert D is not None
    zeros = np.zeros(D.shape[0])
    fused = replace(problem.constraints, matrix=D, floor=zeros, ceiling=zeros)
    limit = Solver.default(problem.changed(Lasso, constraints=fused), deadline).point(0.0)
    z, norms = limit.multipliers, problem.coefficient_norms
    if z is None:  # only an answer that could not be refined has none
        return None
    q, most = z @ D, float(np.abs(z).max())
    if (np.abs(q) <= 64 * EPS * problem.loss.null_norm * norms).all():
        return 0.0
    if _has_echelon_form(D):  # and so full row rank, which leaves z no choice
        return most
    # By duality, it is the most of q'v / l1(D v). That v solves a generalised lasso of one row.
    least = q @ q / np.abs(D @ q).sum()
    one_row = GeneralizedLasso(q[None] / least, [1.0], D=D, intercept=False)
    v = Solver.default(one_row, deadline).point(0.5).coef
    return min(float(q @ v / np.abs(D @ v).sum()), most)


def _has_echelon_form(D: Matrix) -> bool:
    """Whether no two rows start in the same column, or no two end in the same."""
    starts = D.indptr[:-1][np.diff(D.indptr) > 0]
    ends = (edge.reduceat(D.indices, starts) for edge in (np.minimum, np.maximum))
    return any(np.bincount(columns).max() == 1 for columns in ends)
