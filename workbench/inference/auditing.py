"""Which lasso another tool's coefficients solve, and how well.

Objective minus optimum is convex in the penalty, with the slope l1(coef) - l1(solution). So the
penalty under which an answer is closest to optimal is the multiplier of the constrained lasso whose
radius is the answer's own l1 norm. One solve for each convention finds it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from problems import ConstrainedLasso, Lasso
from problems.data.inputs import Array, as_number
from problems.errors import NotCertified, Unsupported, listed
from workbench.certificates.certificate import DEFAULT_TOL, Certificate
from workbench.certificates.certify import as_answer
from workbench.certificates.checker import Checker
from workbench.display import Displayed
from workbench.solving.solve import solve

if TYPE_CHECKING:
    import pandas as pd


class Units(StrEnum):
    """What a tool's coefficients multiply."""

    OWN = "the columns in their own units"
    SCALED = "standardised columns (divisor n)"
    SAMPLE_SCALED = "standardised columns (divisor n - 1)"


@dataclass(frozen=True)
class Convention:
    standardize: bool
    intercept: bool
    units: Units = Units.OWN

    def __str__(self) -> str:
        words = "standardised" if self.standardize else "not standardised"
        words += ", with an intercept" if self.intercept else ", without an intercept"
        return words if self.units is Units.OWN else f"{words}, reported for {self.units}"


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Displayed):
    """The lasso `problem` that `coef` comes closest to solving, and its true solution."""

    convention: Convention
    problem: Lasso
    coef: Array  # as given, but in the data's own units
    optimal_coef: Array
    certificate: Certificate
    total_weight: float  # n, or the sum of the weights as given
    alternatives: tuple["Audit", ...] = ()  # other conventions that fit as well

    @property
    def standardize(self) -> bool:
        return self.convention.standardize

    @property
    def intercept(self) -> bool:
        return self.convention.intercept

    @property
    def penalty(self) -> float:
        return self.problem.required_tuning()

    @property
    def optimal(self) -> bool:
        return self.certificate.optimal

    @property
    def gap(self) -> float:
        return self.certificate.gap

    @property
    def support_proven(self) -> bool:
        return self.certificate.support_proven

    @property
    def wrongly_in(self) -> list[str]:
        return self.problem.names(np.flatnonzero((self.coef != 0) & (self.optimal_coef == 0)))

    @property
    def wrongly_out(self) -> list[str]:
        return self.problem.names(np.flatnonzero((self.coef == 0) & (self.optimal_coef != 0)))

    @property
    def coef_error(self) -> float:
        """The largest error as a share of the largest coefficient, both per standard deviation."""
        given, optimal = np.array([self.coef, self.optimal_coef]) * self.problem.design.norms
        return float(np.abs(given - optimal).max() / (np.abs([given, optimal]).max() or 1.0))

    @property
    def scales(self) -> dict[str, float]:
        """The tuning value that gives this solution in each tool."""
        penalty, n, total = self.penalty, self.problem.n, self.total_weight
        scales = {
            "workbench penalty": penalty,
            "scikit-learn alpha": penalty,
            "glmnet lambda": penalty,
            "RSS / n + lambda * l1": 2 * penalty,
            "RSS / 2 + lambda * l1": total * penalty,
            "RSS + lambda * l1": 2 * total * penalty,
        }
        if not self.problem.design.is_weighted:
            scales["R lars lambda"] = (n**0.5 if self.standardize else n) * penalty
            if self.standardize:
                scales["glmnet lambda after R's scale()"] = (1 - 1 / n) ** 0.5 * penalty
        return {**scales, "radius": self.certificate.radius}

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        columns = {"given": self.coef, "optimal": self.optimal_coef}
        return pd.DataFrame(columns, index=pd.Index(self.problem.names(), name="column"))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "certificate": self.certificate.beside_data()}

    def __repr__(self) -> str:
        return f"Audit({self.convention}; penalty={self.penalty:g}, optimal={self.optimal})"

    def __str__(self) -> str:
        ties = [
            f"It fits as well: {other.convention}, at penalty {other.penalty:.6g}."
            for other in self.alternatives
        ]
        if not self.coef.any():
            ties.append("All coefficients are zero, so any larger penalty fits as well.")
        where = ", on standardised columns" if self.standardize else ""
        return "\n".join(
            [
                f"Closest lasso: {self.convention}, at penalty {self.penalty:.6g}",
                self.problem.describe(),
                *ties,
                "",
                self._verdict(),
                f"Largest coefficient error: {100 * self.coef_error:.3g}% of the largest one.",
                f"Wrongly in: {listed(self.wrongly_in) or 'none'}.",
                f"Wrongly out: {listed(self.wrongly_out) or 'none'}.",
                self.certificate.support_verdict(),
                "",
                f"The same problem in other tools{where}:",
                *(f"  {name:<34}{value:.6g}" for name, value in self.scales.items()),
            ]
        )

    def _verdict(self) -> str:
        certificate = self.certificate
        verdict = "Optimal" if self.optimal else "NOT optimal at any penalty"
        return (
            f"{verdict}: the objective {certificate.objective:.10g} is up to {self.gap:.1e} above "
            f"the optimum,\nwhich is {certificate.relative_gap:.1e} of it. The tolerance is "
            f"{certificate.tol:g}."
        )


def audit(
    X: Any,
    y: Any,
    coef: Any,
    intercept: Any = None,
    *,
    weights: Any = None,
    tol: float = DEFAULT_TOL,
) -> Audit:
    """Find the convention and penalty under which `coef` is closest to a lasso solution.

    With no `intercept`, both the best one and none at all are tried. A dict or a series is
    matched to the columns by name, and a name that a dict leaves out counts as zero.
    """
    tol = as_number(tol, "tol", positive=True)
    centred = Lasso(X, y, weights=weights)
    if centred.loss.outputs:
        raise Unsupported(
            "audit takes least squares with one response. Audit each column of y alone, or "
            "declare the problem and pass the coefficients to certify."
        )
    coef, intercept = as_answer(centred, coef, intercept)
    total = float(centred.n if weights is None else np.asarray(weights, float).sum())
    audits: list[Audit] = []
    for convention, own_coef, own_intercept in _readings(centred, coef, intercept):
        if convention.units is not Units.OWN and any(found.optimal for found in audits):
            break
        options = {"standardize": convention.standardize, "intercept": convention.intercept}
        problem = Lasso(X, y, weights=weights, **options)
        audits.append(_closest(convention, problem, own_coef, own_intercept, total, tol))
    # Conventions that pass are tied, and the most usual of them comes first.
    passing = [found for found in audits if found.optimal]
    best = passing[0] if passing else min(audits, key=lambda found: found.gap)
    return replace(best, alternatives=tuple(passing[1:]))


def _readings(
    centred: Lasso, coef: Array, intercept: float | None
) -> Iterator[tuple[Convention, Array, float | None]]:
    """Each way to understand the answer, with the answer in the data's own units."""
    # An intercept of exactly zero most likely means that none was fitted.
    intercepts = [True] if intercept else [True, False] if intercept is None else [False, True]
    for has_intercept, standardize in product(intercepts, (False, True)):
        yield Convention(standardize, has_intercept), coef, intercept
    design = centred.design
    per_spread = np.divide(coef, design.spreads, out=np.zeros(design.d), where=design.spreads > 0)
    for units, ratio in ((Units.SCALED, 1.0), (Units.SAMPLE_SCALED, (1 - 1 / design.n) ** 0.5)):
        own = ratio * per_spread
        # On centred columns, an intercept of zero means that y was centred too.
        own_intercept = intercept - float(design.means @ own) if intercept else None
        yield Convention(True, True, units), own, own_intercept


def _closest(
    convention: Convention,
    problem: Lasso,
    coef: Array,
    intercept: float | None,
    total_weight: float,
    tol: float,
) -> Audit:
    radius = problem.radius_of(coef)
    try:
        solution = solve(problem.changed(ConstrainedLasso).at(radius), tol=min(tol, DEFAULT_TOL))
    except NotCertified as error:  # its gap is still a bound, and is counted below
        solution = error.fit
    problem = problem.at(solution.penalty)
    certificate = Checker(problem, tol).certify(solution.penalty, coef, intercept, solution.coef)
    return Audit(convention, problem, coef, solution.coef, certificate, total_weight)
