"""`check_mapping`: from one of the lasso's three forms to another, and back."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from problems import BasisPursuit, ConstrainedLasso, Lasso
from problems.data.inputs import EPS
from problems.derived import cached_property
from problems.errors import InputError, NotCertified, Unsupported
from problems.estimator import Estimator, StandardEstimator
from problems.form import Role
from workbench.certificates.certificate import DEFAULT_TOL, FEASIBLE, Certificate
from workbench.certificates.certify import require_estimator
from workbench.certificates.checker import Checker
from workbench.coefs import Coefs
from workbench.display import Displayed
from workbench.fit import Fit
from workbench.solving.solve import solve
from workbench.tuning.largest import largest_penalty

AGREEMENT = 1e-6  # relative, as the manual states it
SHARPER = 100  # the factor on `tol` for a second try: a tenth of the error in the fitted values
# A fit has an attribute for each of these names: the tuning value of the form that it also solves.
FORMS: dict[str, type[StandardEstimator]] = {
    kind.tuning_name: kind for kind in (Lasso, ConstrainedLasso, BasisPursuit)
}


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

    @cached_property
    def penalised(self) -> Fit:
        return self._in_form("penalty")

    @cached_property
    def constrained(self) -> Fit:
        return self._in_form("radius")

    @cached_property
    def pursuit(self) -> Fit:
        return self._in_form("noise")

    @property
    def round_trip(self) -> float:
        """The problem's own tuning value, as the twin's fit gives it back."""
        return getattr(self.twin_fit, self.problem.tuning_name)

    @property
    def one_to_one(self) -> bool:
        """False at the flat ends, where many values of one form share one of the other."""
        is_back = abs(self.round_trip / (self.problem.tuning or np.inf) - 1) <= 1e3 * AGREEMENT
        first, second = _in_order(self.fit, self.twin_fit)
        return is_back and first.penalty > 0 and second.radius > 0

    def _in_form(self, name: str) -> Fit:
        """The form that was not compared is solved when it is asked for."""
        known = {each.problem.tuning_name: each for each in (self.fit, self.twin_fit)}
        return known.get(name) or solve(_twin_of(self.fit, name), tol=self.fit.certificate.tol)

    def __str__(self) -> str:
        there, back = self.problem.tuning_name, self.twin.tuning_name
        lines = [
            f"The mapping {'holds' if self.holds else 'FAILS'}: {there} {self.problem.tuning:.6g} "
            f"gives {back} {self.twin.tuning:.6g}, which gives back {there} {self.round_trip:.6g}.",
            f"Fitted values differ by {self.fitted_difference:.1e} and l1 norms by "
            f"{self.norm_difference:.1e}. In the other's problem, the fits have gaps of "
            f"{self.fit_in_twin.gap:.1e} and {self.twin_in_problem.gap:.1e}.",
        ]
        first = _in_order(self.fit, self.twin_fit)[0]
        if first.penalty == 0:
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
        if first.certificate.unique is False:
            lines.append("The coefficients are not unique, so the two fits may differ in them.")
        return "\n".join(lines)


def check_mapping(
    problem: Estimator, backend: str = "auto", tol: float = DEFAULT_TOL, *, to: str | None = None
) -> Mapping:
    """Solve a `Lasso`, `ConstrainedLasso` or `BasisPursuit` and, afresh, its twin in another form.

    `to` is that form's "penalty", "radius" or "noise". By default a penalty goes to its radius,
    and the others to their penalty.
    """
    require_estimator(problem, "check_mapping")
    if not problem.has_twin:
        raise Unsupported(
            "check_mapping takes Lasso, ConstrainedLasso or BasisPursuit, "
            f"not {type(problem).__name__}."
        )
    others = [name for name in FORMS if name != problem.tuning_name]
    if (to := others[0] if to is None else to) not in others:
        raise InputError(f"to must be {others[0]!r} or {others[1]!r}, but it is {to!r}.")

    def both_fits(tol: float) -> tuple[Fit, Fit]:
        fit = solve(problem, backend, tol)
        return fit, solve(_twin_of(fit, to), backend, tol)

    mapping = compare_forms(*both_fits(tol))
    if not mapping.holds:  # a fit that only just passes its own certificate may fail the other's
        with suppress(NotCertified):
            return compare_forms(*both_fits(tol / SHARPER), tol)
    return mapping


def _twin_of(fit: Fit, name: str) -> StandardEstimator:
    value = getattr(fit, name)
    if name == "noise" and value <= FEASIBLE * fit.problem.loss.unit:
        value = 0.0
    return fit.problem.changed(
        FORMS[name], tuning=largest_penalty(fit.problem) if value == np.inf else value
    )


def _in_order(*fits: Fit) -> list[Fit]:
    return sorted(fits, key=lambda fit: list(FORMS).index(fit.problem.tuning_name))


def compare_forms(fit: Fit, twin_fit: Fit, tol: float | None = None) -> Mapping:
    """Whether fits in two of the forms, in either order, solve each other's problem."""
    first, second = _in_order(fit, twin_fit)
    loss, tol = fit.problem.loss, tol or fit.certificate.tol
    lam = first.penalty
    both = Coefs.of(np.stack([fit.theta, twin_fit.theta]))
    fitted = Checker(fit.problem.changed(Lasso), tol).points(np.full(2, lam), both).fitted
    norms = first.certificate.radius, second.certificate.radius
    eta, move = fitted.eta[0], np.diff(fitted.eta, axis=0)
    # Where the curvature is at most L, a residual lies within sqrt(2 L gap) of the optimal one.
    steepness = float(loss.curvature(fitted.eta).max()) ** 0.5
    units = {"noise": lam}  # whose gap is in the norm, which the penalty turns into loss
    reach = sum(
        (2 * each.certificate.gap * units.get(each.problem.tuning_name, 1)) ** 0.5
        for each in (fit, twin_fit)
    )
    if loss.is_smooth:
        apart = np.diff(loss.residual(fitted.eta), axis=0)[0] / (loss.null_norm or 1.0)
    else:  # at a kink the residual is not a function of the fit, so this is only reported
        apart = move[0] / (loss.unit or 1.0)
    fitted_difference = float(loss.average(apart**2)) ** 0.5
    norm_difference = abs(norms[0] - norms[1]) / (max(norms) or 1.0)
    # The second form is drawn through the first fit: how far its own value lies is judged apart.
    drawn = _twin_of(first, second.problem.tuning_name)
    in_second = _certified_in(drawn, first, second, tol)
    in_first = _certified_in(first.problem, second, first, tol)
    # Along a stretch where the loss is linear, solutions can trade it for the norm. Otherwise the
    # norms can differ by as much as the gaps let the losses. That is more than AGREEMENT where
    # columns nearly cancel, and the penalty is tiny.
    traded = fitted.losses[0] - loss.value(eta + move - loss.curved_part(eta, move)).item()
    unexplained = abs(lam * (norms[1] - norms[0]) - traded)
    undecided = reach * (reach + fitted.dual_norms[0] / steepness) if steepness else np.inf
    allowed = max(AGREEMENT, SHARPER * tol) * lam * max(norms)
    shares_norm = unexplained <= max(allowed, undecided + 128 * EPS * loss.null_value)
    shares_fit = (fitted_difference - AGREEMENT) * loss.null_norm <= steepness * reach
    # Of the unpenalised fits, only one with the least norm solves basis pursuit.
    holds = (
        (in_second.optimal or (not lam and in_second.feasible and drawn.role is Role.NOISE))
        and in_first.optimal
        and shares_norm
    )
    holds = bool(holds and (shares_fit or not loss.is_smooth))
    crossed = (in_second, in_first) if first is fit else (in_first, in_second)
    return Mapping(fit, twin_fit, *crossed, fitted_difference, norm_difference, holds)


def _certified_in(problem: Estimator, fit: Fit, other: Fit, tol: float) -> Certificate:
    """At a kink a fit leaves its dual point open, so the other fit's is tried as well."""
    assert isinstance(problem, StandardEstimator)
    near = None if problem.loss.is_smooth else other.theta
    return Checker(problem, tol).certify(problem.required_tuning(), fit.theta, fit.intercept, near)
