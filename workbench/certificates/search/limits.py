"""Where to look for a dual point that one answer leaves open: at kinks, or on a limit."""

from collections.abc import Iterator

import numpy as np

from problems.data.inputs import TIE, Array
from problems.form import Role
from workbench.certificates.bound.limits import Limit
from workbench.certificates.bound.points import Points
from workbench.certificates.certificate import FEASIBLE


def guesses(point: Points) -> Iterator[Array]:
    """Rows at a kink get no slope. With noise, z is the residual over the lasso's lambda."""
    if (kinks := point.loss.kinks) is not None:
        yield point.fitted.z * (np.abs(kinks[0] - point.fitted.eta) > FEASIBLE * point.loss.unit)
    if (limit := point.limit) is None:
        return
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
