"""A regression problem's answer, with its certificate."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from problems.errors import InputError
from problems.estimator import Estimator
from problems.inputs import Array, Matrix, as_frame, as_matrix, column_names, require_finite
from workbench.certificates.certificate import Certificate
from workbench.display import Displayed

if TYPE_CHECKING:
    import pandas as pd

MOST_PRINTED = 50


@dataclass(frozen=True, eq=False)
class Answer:
    coef: Array
    intercept: float
    certificate: Certificate

    @property
    def support(self) -> Array:
        """The indices of the non-zero coefficients."""
        return np.flatnonzero(self.coef)

    @property
    def objective(self) -> float:
        return self.certificate.objective


@dataclass(frozen=True, eq=False)
class Raw(Answer):
    """A backend's own answer and what it claimed, before any refinement."""

    status: str
    iterations: int | None
    compile_seconds: float
    solve_seconds: float


@dataclass(frozen=True, eq=False)
class Fit(Answer, Displayed):
    """Coefficients in the data's own units. `notes` say what was done to the backend's answer."""

    problem: Estimator
    backend: str
    raw: Raw = field(repr=False)
    notes: tuple[str, ...] = ()
    multipliers: Array | None = field(default=None, repr=False)  # of the standard form's rows

    @property
    def penalty(self) -> float:
        """The problem's penalty, or the one that matches its radius."""
        return self.certificate.penalty

    @property
    def radius(self) -> float:
        """The problem's radius, or the one that matches its penalty."""
        is_given = self.problem.tuning_name == "radius"
        return self.problem.required_tuning() if is_given else self.certificate.radius

    @property
    def names(self) -> list[str]:
        return self.problem.names()

    def predict(self, X: Any) -> Array:
        """Fitted values for new rows. A data frame's columns are matched by name."""
        return matching_rows(self.problem, X) @ self.coef + self.intercept

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame({"coef": self.coef}, index=pd.Index(self.names, name="column"))

    def __str__(self) -> str:
        problem, support = self.problem, self.support
        effects = np.abs(self.coef[support]) * problem.data.norms[support]
        shown = np.sort(support[np.argsort(-effects)[:MOST_PRINTED]])
        rows = list(zip(problem.names(shown), self.coef[shown], strict=True))
        if problem.intercept:
            rows.insert(0, ("(intercept)", self.intercept))
        width = max((len(name) for name, _ in rows), default=0)
        table = [f"  {name:<{width}}  {value:>12.6g}" for name, value in rows]
        if len(shown) < len(support):
            table.append(f"  ... and {len(support) - len(shown):,} with smaller effects")
        tunings = [f"penalty {self.penalty:.6g}", f"radius {self.radius:.6g}"]
        if problem.tuning_name == "radius":
            tunings.reverse()
        return "\n".join(
            [
                f"{type(problem).__name__} on {problem.n:,} rows, solved by {self.backend}",
                *statement(problem),
                f"{tunings[0]}, which matches {tunings[1]}" if problem.has_twin else tunings[0],
                "",
                *table,
                f"  {len(support):,} of {problem.d:,} coefficients are not zero",
                "",
                str(self.certificate),
                *self.notes,
            ]
        )

    __repr__ = __str__


def statement(problem: Estimator) -> list[str]:
    """The objective in plain text, then a clause for each option that changes its meaning."""
    scale = "each coefficient times its column's standard deviation"
    clauses = {
        f"where the norm counts {scale}": problem.standardize,
        "with a penalty factor for each column": (problem.penalty_factors != 1).any(),
        "with weighted rows": problem.data.is_weighted,
        "subject to bounds on the coefficients": problem.constraints.has_bounds,
        "subject to linear constraints": problem.constraints.rows is not None,
    }
    return [problem.describe(), *(clause for clause, applies in clauses.items() if applies)]


def matching_rows(problem: Estimator, X: Any) -> Matrix:
    """New rows with the problem's columns, in its order."""
    X, names = as_frame(X, "X"), problem.data.names
    if names is not None and (given := column_names(X)) is not None:
        if missing := sorted(set(names) - set(given)):
            raise InputError(f"X lacks the column {missing[0]!r}, which the fit was made with.")
        X = X.set_axis(given, axis="columns")[list(names)]
    rows = as_matrix(X, "X")
    if rows.shape[1] != problem.d:
        raise InputError(f"X must have {problem.d} columns, but its shape is {rows.shape}.")
    require_finite(rows, "X")
    return rows
