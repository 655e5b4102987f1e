"""`check_mapping`: from the penalised form to the constrained one and back, or the other way."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from problems import ConstrainedLasso, Lasso
from problems.data.inputs import EPS
from problems.errors import NotCertified, Unsupported
from problems.estimator import Estimator, StandardEstimator
from workbench.certificates.certificate import DEFAULT_TOL, Certificate
from workbench.certificates.certify import require_estimator
from workbench.certificates.checker import Checker
from workbench.coefs import Coefs
from workbench.display import Displayed
from workbench.fit import Fit
from workbench.solving.solve import solve

AGREEMENT = 1e-6  # relative, as the manual states it
SHARPER = 100  # the factor on `tol` for a second try: a tenth of the error in the fitted values


@dataclass(frozen=True, eq=False, repr=False)
class Mapping(Displayed):
    """Both forms' fits, compared by what they must share. Their coefficients need not agree."""

    fit: Fit
    twin_fit: Fit
    fit_in_twin: Certificate
    twin_in_problem: Certificate
    fitted_difference: float  # of the residuals, as a root mean square over the empty model's
    norm_difference: float  # relative to the l1 norms
    holds: bool

    @property
    def problem(self) -> Estimator:
        return self.fit.problem

    @property
    def twin(self) -> Estimator:
        return self.twin_fit.problem

    @property
    def penalised(self) -> Fit:
        return self.fit if isinstance(self.problem, Lasso) else self.twin_fit

    @property
    def constrained(self) -> Fit:
        return self.twin_fit if isinstance(self.problem, Lasso) else self.fit

    @property
    def round_trip(self) -> float:
        """The problem's own tuning value, as the twin's fit gives it back."""
        return self.twin_fit.penalty if isinstance(self.problem, Lasso) else self.twin_fit.radius

    @property
    def one_to_one(self) -> bool:
        """False at the flat ends, where many values of one form share one of the other."""
        is_back = abs(self.round_trip / (self.problem.tuning or np.inf) - 1) <= 1e3 * AGREEMENT
        return is_back and self.penalised.penalty > 0 and self.constrained.radius > 0

    def __str__(self) -> str:
        there, back = self.problem.tuning_name, self.twin.tuning_name
        lines = [
            f"The mapping {'holds' if self.holds else 'FAILS'}: {there} {self.problem.tuning:.6g} "
            f"gives {back} {self.twin.tuning:.6g}, which gives back {there} {self.round_trip:.6g}.",
            f"Fitted values differ by {self.fitted_difference:.1e} and l1 norms by "
            f"{self.norm_difference:.1e}. In the other's problem, the fits have gaps of "
            f"{self.fit_in_twin.gap:.1e} and {self.twin_in_problem.gap:.1e}.",
        ]
        if self.penalised.penalty == 0:
            lines.append(
                "This is a flat end: every radius that admits an unpenalised fit gives penalty 0, "
                "and such fits need not share an l1 norm."
            )
        elif self.holds and self.norm_difference > AGREEMENT:
            lines.append(
                "Both norms suit this penalty, as far as the certificates can tell: it is tiny, or "
                "the loss is linear between the two fits."
            )
        elif not self.one_to_one:
            lines.append("The mapping is flat here: a whole range of penalties gives this radius.")
        if self.penalised.certificate.unique is False:
            lines.append("The coefficients are not unique, so the two fits may differ in them.")
        return "\n".join(lines)


def check_mapping(problem: Estimator, backend: str = "auto", tol: float = DEFAULT_TOL) -> Mapping:
    """Solve a `Lasso` or `ConstrainedLasso` and, afresh, its twin in the other form."""
    require_estimator(problem, "check_mapping")
    if not isinstance(problem, Lasso | ConstrainedLasso):
        raise Unsupported(
            f"check_mapping takes Lasso or ConstrainedLasso, not {type(problem).__name__}."
        )
    mapping = compare_forms(*_both_fits(problem, backend, tol))
    if not mapping.holds:  # a fit that only just passes its own certificate may fail the other's
        with suppress(NotCertified):
            return compare_forms(*_both_fits(problem, backend, tol / SHARPER), tol)
    return mapping


def _both_fits(problem: Estimator, backend: str, tol: float) -> tuple[Fit, Fit]:
    fit = solve(problem, backend, tol)
    twin: Estimator = problem.changed(Lasso, tuning=fit.penalty)
    if isinstance(problem, Lasso):
        twin = problem.changed(ConstrainedLasso, tuning=fit.radius)
    return fit, solve(twin, backend, tol)


def compare_forms(fit: Fit, twin_fit: Fit, tol: float | None = None) -> Mapping:
    """Whether a penalised and a constrained fit, in either order, solve each other's problem."""
    is_forward = isinstance(fit.problem, Lasso)
    penalised, constrained = (fit, twin_fit) if is_forward else (twin_fit, fit)
    loss, tol = fit.problem.loss, tol or fit.certificate.tol
    both = Coefs.of(np.stack([fit.theta, twin_fit.theta]))
    assert isinstance(penalised.problem, Lasso)
    fitted = Checker(penalised.problem, tol).points(np.full(2, penalised.penalty), both).fitted
    norms = penalised.certificate.radius, constrained.certificate.radius
    first, move = fitted.eta[0], np.diff(fitted.eta, axis=0)
    # Where the curvature is at most L, a residual lies within sqrt(2 L gap) of the optimal one.
    steepness = float(loss.curvature(fitted.eta).max()) ** 0.5
    reach = sum((2 * each.certificate.gap) ** 0.5 for each in (fit, twin_fit))
    if loss.is_smooth:
        apart = np.diff(loss.residual(fitted.eta), axis=0)[0] / (loss.null_norm or 1.0)
    else:  # at a kink the residual is not a function of the fit, so this is only reported
        apart = move[0] / (loss.unit or 1.0)
    fitted_difference = float(loss.average(apart**2)) ** 0.5
    norm_difference = abs(norms[0] - norms[1]) / (max(norms) or 1.0)
    # The ball is drawn through the penalised fit: how far that is from the radius is judged apart.
    ball = constrained.problem.changed(ConstrainedLasso, tuning=norms[0])
    in_ball = _certified_in(ball, penalised, constrained, tol)
    in_lasso = _certified_in(penalised.problem, constrained, penalised, tol)
    # Along a stretch where the loss is linear, solutions can trade it for the norm. Otherwise the
    # norms can differ by as much as the gaps let the losses. That is more than AGREEMENT where
    # columns nearly cancel, and the penalty is tiny.
    traded = fitted.losses[0] - loss.value(first + move - loss.curved_part(first, move)).item()
    unexplained = abs(penalised.penalty * (norms[1] - norms[0]) - traded)
    undecided = reach * (reach + fitted.dual_norms[0] / steepness) if steepness else np.inf
    allowed = max(AGREEMENT, SHARPER * tol) * penalised.penalty * max(norms)
    shares_norm = unexplained <= max(allowed, undecided + 128 * EPS * loss.null_value)
    shares_fit = (fitted_difference - AGREEMENT) * loss.null_norm <= steepness * reach
    holds = in_ball.optimal and in_lasso.optimal and shares_norm
    holds = bool(holds and (shares_fit or not loss.is_smooth))
    crossed = (in_ball, in_lasso) if is_forward else (in_lasso, in_ball)
    return Mapping(fit, twin_fit, *crossed, fitted_difference, norm_difference, holds)


def _certified_in(problem: StandardEstimator, fit: Fit, other: Fit, tol: float) -> Certificate:
    """At a kink a fit leaves its dual point open, so the other fit's is tried as well."""
    near = None if problem.loss.is_smooth else other.theta
    return Checker(problem, tol).certify(problem.required_tuning(), fit.theta, fit.intercept, near)
