"""A matrix with small entries that lifts Sigma's null space, for solvers with no SDP cone."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from problems.data.inputs import Array
from workbench.eigenvalue.backends.clock import Clock
from workbench.eigenvalue.cone import Cone, Shift

EVALUATIONS = 120


def search_shift(
    Sigma: Array, cone: Cone, phi2: float, score: Callable[[Shift], float], clock: Clock
) -> Shift:
    """The best-scoring of the shifts that are (Sigma + mu I)^-1, scaled and clipped."""
    values, vectors = np.linalg.eigh(Sigma)

    def shift(logs: Array) -> Shift:
        mu, gain, weight, size = np.exp(logs)
        a = weight * max(cone.alpha, 1) if cone.support else 1.0
        w = np.ones(cone.columns)
        w[list(cone.support or ())] = a
        inverse = (vectors / (1 + values.clip(0) / (mu * phi2))) @ vectors.T
        E = (gain * inverse / inverse.diagonal().mean()).clip(-np.outer(w, w), np.outer(w, w))
        np.fill_diagonal(E, w**2)
        return Shift(size * phi2 / (cone.size * (a + cone.alpha) ** 2) * E, a)

    def loss(logs: Array) -> float:
        return 0.0 if clock.expired else -score(shift(logs)) / phi2

    start = np.zeros(4)
    options = {"maxfev": EVALUATIONS, "initial_simplex": [start, *np.eye(4)], "xatol": 0.05}
    best = minimize(loss, start, method="Nelder-Mead", bounds=[(-12, 12)] * 4, options=options)
    return shift(best.x)
