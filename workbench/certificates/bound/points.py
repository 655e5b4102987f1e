"""Answers, and all that is known of them without a dual point. Each row is one point."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from problems.data.inputs import EPS, Array
from problems.derived import cached_property
from problems.form import Form, Role
from workbench.certificates.bound.conjugate import FAR, Conjugate
from workbench.certificates.bound.limits import Ball, Band, Limit
from workbench.certificates.bound.linear_map import LinearMap
from workbench.certificates.bound.screening import Correlations
from workbench.certificates.certificate import OBJECTIVE_FLOOR
from workbench.coefs import Coefs

KINK_ROUNDING = 64 * EPS  # of its terms: a row this near a kink is taken to be on it


@dataclass
class Fitted:
    """The loss at each point with its best intercept, and the dual point that this suggests."""

    coefs: Coefs
    intercepts: Array  # of the design's `matrix`, and without the loss's `location`
    losses: Array
    correlations: Correlations
    dual_norms: Array
    eta: Any = None  # these two arrays are unknown if all comes from the Gram matrix
    z: Any = None
    error_bounds: Array | None = None  # on a correlation, per unit of its column's norm
    is_hasty: bool = False  # if so, nothing is allowed for the rounding in z, which costs a pass

    @classmethod
    def of(cls, form: Form, A: LinearMap, coefs: Coefs, is_hasty: bool = False) -> "Fitted":
        loss, x, used = form.loss, coefs.values, coefs.used
        fitted = A.fitted(x, used).reshape(len(x), *loss.shape)
        eta, intercepts = loss.plus_offset(fitted), np.zeros(fitted.shape[:-1])
        if loss.intercept:
            if (guess := coefs.guesses) is None and loss.is_coercive:
                guess = loss.null_intercept - coefs.times(A.centres, intercepts.shape)
            elif guess is None:  # one huge entry of X would drag a mean far from the other rows
                guess = loss.null_intercept - np.median(fitted[..., loss.weights > 0], axis=-1)
            intercepts = loss.best_intercept(eta, guess)
            eta += intercepts[..., None]
        values, z = loss.value(eta), loss.dual_point(eta)
        if loss.power is None:
            loss.require_nonnegative(values)
        if not loss.is_smooth:  # a residual that is only rounding points nowhere
            z[values <= forgiven_rounding(form, A, coefs)] = 0.0
        u = (loss.dual_residual(z) * A.root_weights).reshape(len(x), -1)
        if form.band is not None:  # which has a multiplier for each column
            z = np.zeros((len(x), form.size))
        norms = np.sqrt(np.vecdot(u, u))
        return cls(coefs, intercepts, values, Correlations(A, u), norms, eta, z, None, is_hasty)


def predictor_rounding(form: Form, A: LinearMap, coefs: Coefs) -> Array:
    """How far rounding can move eta, as a root mean square."""
    return 16 * EPS * (form.loss.unit + np.abs(coefs.values) @ A.stored_norms(coefs.used))


def forgiven_rounding(form: Form, A: LinearMap, coefs: Coefs) -> Array:
    """The same, up to a limit: else huge coefficients that cancel would excuse any loss."""
    most = OBJECTIVE_FLOOR ** (0.75 if form.loss.power is None else 0.5) * form.loss.unit
    return np.minimum(predictor_rounding(form, A, coefs), most)


class Points:
    """Answers to one problem at several tuning values.

    Given `columns`, the others are left out. That changes nothing as long as they are zero,
    within their bounds, and too weakly correlated with the dual point to enter.
    """

    def __init__(
        self, form: Form, A: LinearMap, values: Array, fitted: Fitted, columns: Array | None = None
    ) -> None:
        self.form, self.loss, self.A, self.values, self.fitted = form, form.loss, A, values, fitted
        self.columns = np.arange(form.size) if columns is None else columns
        self.theta = x = fitted.coefs.on(self.columns)
        self.stored_norms = A.stored_norms(self.columns)
        penalty, bounds = form.penalty, None if form.bounds is None else form.box
        if columns is not None:
            penalty = penalty.take(columns)
            bounds = bounds and (bounds[0][columns], bounds[1][columns])
        if form.coupling is not None:
            x = np.hstack([x, self._coupled_values(bounds)])
        self.x, self.penalty, self.conjugate = x, penalty, Conjugate(x, penalty, bounds)
        self.norm = penalty.norm(x)
        # What the objective multiplies the penalty by.
        self.lam = values if form.role is Role.PENALTY else np.full(len(x), form.limits_residual)
        self.penalties = self.norm if penalty.ridge is None else penalty.value(x)
        self.objective = fitted.losses + self.lam * self.penalties
        self.floor = form.loss.typical_value * OBJECTIVE_FLOOR ** (
            1 if form.loss.is_smooth else 0.5
        )

    @cached_property
    def limit(self) -> Limit | None:
        """On the residual, if the form has one in place of a loss."""
        if not self.form.limits_residual:
            return None
        kind: type[Limit] = Ball if self.form.role is Role.NOISE else Band
        r = self.loss.residual(self.fitted.eta)
        rounding = forgiven_rounding(self.form, self.A, self.fitted.coefs)
        return kind(self.form, self.A, self.values, self.fitted.coefs, self.objective, r, rounding)

    @cached_property
    def correlations(self) -> Array:
        """Those of the dual point that the answer suggests: minus the loss's gradient."""
        return self.fitted.correlations.on(self.columns)

    @cached_property
    def loss_rounding(self) -> Array | float:
        """A loss with a kink is first order in eta there, so that rounding shows in it."""
        if self.loss.is_smooth:
            return 0.0
        rounding = forgiven_rounding(self.form, self.A, self.fitted.coefs)
        return np.minimum(rounding, self.fitted.losses)

    @cached_property
    def stake(self) -> Array:
        """What a gap is judged against: the objective, less loss that no coefficients can change.

        The rest is at least the penalty, what the answer has gained on the empty model, and what
        any one column could still gain.
        """
        values, empty, q = self.fitted.losses, self.loss.null_value, self.correlations
        gained = np.maximum(np.abs(empty - values) - 16 * EPS * empty, np.vecdot(q, self.theta))
        within_reach = self.loss.gain((np.abs(q) / self.A.units(self.columns)).max(axis=1), values)
        changeable = np.maximum(gained, 0.0) + within_reach + self.lam * self.penalties
        return np.minimum(np.maximum(self.objective, self.floor), changeable)

    def infeasibility(self) -> Array:
        """The largest violation of a constraint, relative to the size of its terms."""
        worst = np.zeros(len(self.values)) if self.limit is None else self.limit.infeasibility()
        if self.form.role is Role.RADIUS:
            over = self.norm > self.values
            worst[over] = 1 - self.values[over] / self.norm[over]
        if self.conjugate.bounds is not None:
            lower, upper = self.conjugate.bounds
            outside = np.maximum(np.maximum(lower - self.x, self.x - upper), 0.0)
            if np.count_nonzero(outside):
                shares = outside / (outside + self.term_sizes() + 1e-300)
                worst = np.maximum(worst, shares.max(axis=1))
        return worst

    def coupling_rounding(self, multipliers: Array | None) -> tuple[Array, Array]:
        """What the rounding in coupling @ theta adds to the objective, and at most to the gap."""
        coupling, size = self.form.coupling, self.form.size
        assert coupling is not None
        dust = np.abs(self.theta.astype(np.longdouble) @ coupling.T - self.x[:, size:]).astype(
            float
        )
        terms = np.abs(self.theta) @ abs(coupling).T * np.diff(coupling.indptr)
        slopes = self.lam[:, None] * self.penalty.weights[size:]
        added = np.vecdot(slopes, dust * (self.x[:, size:] == 0))
        slopes = slopes if multipliers is None else slopes + np.abs(multipliers)
        return added, np.vecdot(slopes, dust + float(np.finfo(np.longdouble).eps) * terms)

    def _coupled_values(self, bounds: tuple[Array, Array] | None) -> Array:
        """coupling @ theta. A value within rounding of zero or of a bound is taken to be on it."""
        coupling, size = self.form.coupling, self.form.size
        assert coupling is not None
        values = self.theta @ coupling.T
        rounding = KINK_ROUNDING * (np.abs(self.theta) @ abs(coupling).T)
        for kink in (0.0,) if bounds is None else (0.0, bounds[0][size:], bounds[1][size:]):
            values = np.where(np.abs(values - kink) <= rounding, kink, values)
        return values

    def term_sizes(self) -> Array:
        """The size of each entry of x: its own terms', plus one that would matter to the fit."""
        norms, coupling = self.A.norms[self.columns], self.form.coupling
        norms[norms == 0] = self.A.norms.max() or 1.0
        telling = (self.loss.unit or EPS) / norms
        sizes = np.abs(self.theta) + telling
        if coupling is None:
            return sizes
        inverse = abs(coupling).multiply(telling).tocsr()
        inverse.data = 1 / inverse.data.clip(1e-300)
        smallest = 1 / inverse.max(axis=1).toarray().ravel().clip(1e-300)
        own = np.abs(self.theta) @ abs(coupling).T
        return np.hstack([sizes, own + smallest * (smallest < FAR)])
