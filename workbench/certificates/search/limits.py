"""Where to look for the dual point of a limit on the residual. All is for one answer."""

from collections.abc import Iterator

import numpy as np

from problems.data.inputs import TIE, Array
from problems.form import Role
from workbench.certificates.bound.limits import Limit
from workbench.certificates.bound.points import Points


def guesses(point: Points, limit: Limit) -> Iterator[Array]:
    """With some noise, z is the residual over the lambda of the lasso that has this answer."""
    if point.form.role is Role.NOISE and point.values[0] > 0:
        q = point.A.correlations(limit.r * point.A.root_weights)
        fitting = np.vecdot(q, point.theta)[0] / (point.norm[0] or np.inf)
        if lam := fitting if fitting > 0 else limit.size(limit.r)[0] * point.A.norms.max():
            yield limit.r / lam
    yield np.zeros((1, len(limit.scales)))


def nearest_entries(limit: Limit) -> tuple[Array, Array]:
    """The entries of z that cost least, in order, and whether each costs nothing at all.

    A vertex needs no more than there are rows. Twice as many leave room for ties.
    """
    entries = limit.scales.nonzero()[0]
    costs = limit.slacks().min(axis=0)[entries] / limit.scales[entries]
    order = costs.argsort()[: 2 * limit.form.design.n]
    return entries[order], costs[order] <= TIE * limit.unit


def movable_entries(limit: Limit, z: Array) -> Array:
    """Those in which a band's z can move for nothing."""
    entries, is_tight = nearest_entries(limit)
    return np.flatnonzero(z.any(axis=0) * limit.scales) if z.any() else entries[is_tight]
