"""The gap of `gap.py` in closed form, for the squared loss of a signal with a penalty on its rows.

With a diagonal X and no intercept, the rows' multipliers z decide the whole dual point: its
correlations must be D'z. So the gap takes a few passes over the signal, and no search.
"""

from functools import partial

import numpy as np

from problems.data.inputs import EPS, Array
from problems.form import Form, Role
from workbench.certificates.bound.points import KINK_ROUNDING
from workbench.certificates.certificate import OBJECTIVE_FLOOR, Certificate, Uniqueness


class SignalBound:
    """It is never more lenient than `Verdicts`, which gets the answers that fail here."""

    def __init__(self, form: Form) -> None:
        assert form.coupling is not None
        self.form, self.D, self.weights = form, form.coupling, form.penalty.weights[form.size :]
        # The difference of two doubles is rounded only relative to itself.
        entries = self.D.data
        is_unit = ((entries == 1) | (entries == -1)).all()
        self._is_exact = is_unit and np.diff(self.D.indptr).max() <= 2

    @staticmethod
    def covers(form: Form) -> bool:
        design, penalty = form.design, form.penalty
        if form.coupling is None or form.bounds is not None or form.role is not Role.PENALTY:
            return False
        if not (form.is_quadratic and penalty.is_piecewise_linear):
            return False
        is_signal = not (design.is_centred or design.diagonal is None)
        return (
            is_signal and not design.has_constant_columns and not penalty.weights[: form.size].any()
        )

    def certificate(self, lam: float, theta: Array, hint: Array, tol: float) -> Certificate:
        """Long arrays are few and are reused, since fresh memory costs more than the arithmetic."""
        design, loss, z = self.form.design, self.form.loss, hint
        if not max(z.max(), -z.min()) <= lam * self.weights.min():
            z = hint.clip(-lam * self.weights, lam * self.weights)
        violations = design.diagonal * theta
        np.subtract(loss.null_residual, violations, out=violations)
        value = (violations * design.weights) @ violations / 2
        violations *= design.weights
        violations *= design.diagonal
        violations -= z @ self.D
        violations /= design.norms

        values = self.D @ (theta if self._is_exact else theta.astype(np.longdouble))
        moved = (values != 0).nonzero()[0]
        x, thresholds = values[moved].astype(float), lam * self.weights[moved]
        rows = self.D[moved]
        rows.data = np.abs(rows.data * theta[rows.indices])
        terms = rows.sum(axis=1)
        dust = np.abs(x) * (np.abs(x) <= KINK_ROUNDING * terms)
        x[dust > 0] = 0.0
        norm = self.weights[moved] @ np.abs(x)
        slackness = (thresholds * np.abs(x) - z[moved] * x).sum()
        objective, gap = value + lam * norm, violations @ violations / 2 + slackness

        whole = max(objective, OBJECTIVE_FLOOR * loss.typical_value)
        gained = max(abs(loss.null_value - value) - 16 * EPS * loss.null_value, 0.0)
        stake = min(whole, gained + lam * norm)  # at most that of `Points`
        optimal = gap <= tol * stake and gap + 4 * EPS * objective <= tol * whole < np.inf
        rounding = 8 * EPS * objective + (thresholds + np.abs(z[moved])) @ dust
        if not self._is_exact:
            terms = abs(self.D) @ np.abs(theta) * np.diff(self.D.indptr)
            rounding += (
                float(np.finfo(np.longdouble).eps) * (lam * self.weights + np.abs(z)) @ terms
            )
        objective += thresholds @ dust
        gap = min(gap + rounding, objective)
        worst = int(np.abs(violations, out=violations).argmax())
        return Certificate(
            optimal=bool(optimal),
            gap=float(gap),
            objective=float(objective),
            tol=tol,
            stationarity=violations.item(worst) / (loss.null_norm or 1.0),
            feasibility=0.0,
            complementarity=float(slackness / max(objective, loss.null_value or EPS**4)),
            worst_column=design.name(worst) if violations[worst] else None,
            penalty=lam,
            radius=float(norm),
            rounding=float(min(rounding, gap)),
            _decide=partial(Uniqueness, True),  # the objective is strictly convex
        )
