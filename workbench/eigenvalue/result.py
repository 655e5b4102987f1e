"""A bracket on the restricted eigenvalue, and what it says in words."""

from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import TYPE_CHECKING

import numpy as np

from problems.data.inputs import Array, as_count
from problems.errors import InputError, listed
from workbench.display import Displayed
from workbench.eigenvalue.certificates.certificate import Bracket, EigenvalueCertificate, Verdict
from workbench.eigenvalue.certificates.error_bounds import ErrorBounds, error_bounds
from workbench.eigenvalue.cone import Relaxation
from workbench.eigenvalue.problem import RestrictedEigenvalue

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class EigenvalueResult(Displayed):
    """lower <= kappa <= upper. `relaxation` is the tightest one that `backend` got through."""

    problem: RestrictedEigenvalue
    certificate: EigenvalueCertificate
    backend: str
    relaxation: Relaxation

    @property
    def lower(self) -> float:
        return self.certificate.lower

    @property
    def upper(self) -> float:
        return self.certificate.upper

    @property
    def ratio(self) -> float:
        """lower / upper, or 0 without a positive lower bound."""
        return self.certificate.eigenvalue.ratio

    @property
    def witness(self) -> Array:
        """A unit vector of the cone whose quotient is `upper`."""
        return self.certificate.eigenvalue.witness

    @property
    def compatibility(self) -> Bracket:
        return self.certificate.compatibility

    @property
    def verdict(self) -> Verdict:
        return self.certificate.verdict

    @property
    def support(self) -> tuple[int, ...]:
        """The problem's support or, for a sparsity, the one whose cone holds the witness."""
        return tuple(np.flatnonzero(self.problem.cone.inside(self.witness)).tolist())

    @property
    def witness_columns(self) -> tuple[str, ...]:
        """The columns that the witness combines, by falling contribution."""
        lengths = np.sqrt(self.problem.gram.diagonal())
        shares = np.abs(self.witness) * (lengths if lengths @ np.abs(self.witness) else 1)
        order = np.argsort(-shares, kind="stable")
        return tuple(self.problem.names[j] for j in order if shares[j] > 1e-7 * shares.max())

    def error_bounds(
        self,
        noise: float,
        *,
        confidence: float = 0.95,
        estimator: str | None = None,
        penalty: float | None = None,
        radius: float | None = None,
        rows: int | None = None,
    ) -> ErrorBounds:
        """What the bracket promises for the lasso, when the noise has this standard deviation.

        `estimator` is "penalised" or "constrained", by default the first if alpha allows it.
        `penalty` defaults to the least that the theory allows. `radius`, the l1 norm of the true
        coefficients, adds the slow rate. `rows` is needed only after `from_gram`.
        """
        known = self.problem.rows
        if rows is None and known is None:
            raise InputError("Sigma does not say how many rows it came from. Pass rows=n.")
        rows = as_count(known if rows is None else rows, "rows")
        if known not in (None, rows):
            raise InputError(f"rows is {rows}, but X has {known}. Leave it out.")
        return error_bounds(
            self.certificate,
            float(self.problem.gram.diagonal().max()),
            rows,
            noise,
            confidence=confidence,
            estimator=estimator,
            penalty=penalty,
            radius=radius,
        )

    def to_frame(self) -> "pd.DataFrame":
        """One row for each column: whether it is in the support, and both witnesses."""
        import pandas as pd

        return pd.DataFrame(
            {
                "in_support": self.problem.cone.inside(self.witness),
                "witness": self.witness,
                "compatibility_witness": self.compatibility.witness,
            },
            index=pd.Index(self.problem.names, name="column"),
        )

    def __repr__(self) -> str:
        return (
            f"EigenvalueResult(verdict='{self.verdict}', lower={self.lower!r}, "
            f"upper={self.upper!r}, backend={self.backend!r})"
        )

    def __str__(self) -> str:
        problem, bounds = self.problem, self.certificate.bounds
        support = listed([problem.names[j] for j in self.support])
        size = problem.sparsity
        where = f"the support {support}" if problem.support else f"all supports of size {size}"
        facts = {
            "restricted eigenvalue": interval(self.lower, self.upper),
            "compatibility constant": interval(self.compatibility.lower, self.compatibility.upper),
            "relaxation": f"{self.relaxation}, on {self.backend}",
        }
        if bounds.get(self.relaxation, 0) < (1 - 1e-4) * self.lower:
            facts["lower bound from"] = max(bounds, key=bounds.__getitem__)
        if not problem.support:
            facts["worst support found"] = support
        return "\n".join(
            [
                f"Restricted eigenvalue on {where}, with alpha {problem.alpha:g}",
                self._finding(),
                *(f"  {name:<24}{fact}" for name, fact in facts.items()),
            ]
        )

    def _finding(self) -> str:
        if self.verdict is Verdict.HOLDS:
            return "The condition holds: the restricted eigenvalue is proven positive."
        if self.verdict is Verdict.UNDECIDED:
            return (
                "The condition is undecided: no positive bound was proven, and no columns were "
                "found to cancel.\nMore time, a smaller support or standardised columns may help."
            )
        if len(columns := self.witness_columns) == 1:
            return f"The condition fails: the column {columns[0]} is zero."
        names = listed(columns)
        return f"The condition fails: the columns {names} cancel, to within rounding."


def interval(lower: float, upper: float, digits: int = 5) -> str:
    """Rounded outwards, so that what is printed is true as well."""
    below = Context(prec=digits, rounding=ROUND_FLOOR).create_decimal(lower)
    above = Context(prec=digits, rounding=ROUND_CEILING).create_decimal(upper)
    return f"between {float(below):.{digits}g} and {float(above):.{digits}g}"
