"""A regression problem's answer, with its certificate."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from problems.data.inputs import (
    Array,
    Matrix,
    as_frame,
    as_matrix,
    column_names,
    is_pandas,
    require_finite,
)
from problems.data.labels import Names, RowLabels
from problems.errors import InputError, Unsupported
from problems.estimator import Estimator
from problems.form import Role
from problems.losses import Loss
from problems.refit import refit_columns
from workbench.certificates.certificate import Certificate
from workbench.display import Displayed, with_and

if TYPE_CHECKING:
    import pandas as pd

    from problems.data.survival import Baseline
    from workbench.tuning.fold_fits import Trial

MOST_PRINTED = 50


@dataclass(frozen=True, eq=False)
class Answer:
    coef: Array
    intercept: Any  # a number, or one for each column of `coef`
    certificate: Certificate

    @property
    def support(self) -> Array:
        """The indices of the non-zero coefficients, or of the non-zero rows of a matrix."""
        return support_of(self.coef)

    @property
    def theta(self) -> Array:
        """The coefficients as one vector: a matrix's columns end to end."""
        return self.coef.T.ravel()

    @property
    def objective(self) -> float:
        return self.certificate.objective

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "certificate": self.certificate.beside_data()}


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
    duals: Array | None = field(default=None, repr=False, kw_only=True)  # the backend's z
    trial: "Trial | None" = field(default=None, repr=False, kw_only=True)  # if it was tuned

    @property
    def penalty(self) -> float:
        """The problem's penalty, or the one that matches its radius."""
        return self.certificate.penalty

    @property
    def radius(self) -> float:
        """The problem's radius, or the one that matches its penalty."""
        is_given = self.problem.role is Role.RADIUS
        return self.problem.required_tuning() if is_given else self.certificate.radius

    @property
    def noise(self) -> float:
        """The root mean square of the residual, which is the noise that matches the other two."""
        problem = self.problem.measured_again()  # which refuses an X that was edited since
        design, loss = problem.design, problem.loss
        if loss.power is None or loss.outputs:
            raise Unsupported("Only a least-squares fit with one response has a noise.")
        r = loss.residual(design.matrix @ self.coef)
        return float(loss.average((r - design.is_centred * loss.average(r)) ** 2)) ** 0.5

    @property
    def tunings(self) -> dict[str, float]:
        """The problem's own value by name and then, for a form of the lasso, those that match."""
        matched = {"penalty": self.penalty, "radius": self.radius} if self.problem.has_twin else {}
        return {self.problem.tuning_name: self.problem.required_tuning()} | matched

    @property
    def unrelaxed(self) -> "Fit":
        """The fit itself, or the penalised one that `relax` made it from."""
        return self

    @property
    def names(self) -> list[str]:
        return self.problem.names()

    def predict(self, X: Any, kind: str = "mean", *, offset: Any = None) -> Array:
        """For new rows, the expected response, the `"link"` or the `"class"`.

        A data frame's columns are matched by name.
        """
        fitted = matching_rows(self.problem.by_name, X) @ self.coef + self.intercept
        return predicted(self.problem.loss, fitted.T, kind, X, offset).T

    @cached_property
    def baseline(self) -> "Baseline":
        """The baseline hazard of a Cox fit."""
        problem = self.problem.measured_again()  # which refuses an X that was edited since
        return problem.loss.baseline(problem.loss.plus_offset((problem.X @ self.coef).T))

    def survival(self, X: Any, times: Any = None, *, offset: Any = None) -> Array:
        """For a Cox fit, each new row's chance of lasting past each time, in a column for each.

        The times default to those of the events, which are `baseline.times`.
        """
        return self.baseline.survival(self.predict(X, "link", offset=offset), times)

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        columns = list(self.problem.loss.outputs) or ["coef"]
        return pd.DataFrame(self.coef, pd.Index(self.names, name="column"), columns, copy=True)

    def table_rows(self, most: int) -> list[tuple[str, ...]]:
        """As rows of text, the intercept and then the coefficients with the largest effects."""
        problem, support = self.problem, self.support
        coef = self.coef.reshape(problem.d, -1)
        effects = np.abs(coef[support]).max(axis=1) * problem.design.norms[support]
        shown = np.sort(support[np.argsort(-effects)[:most]])
        rows = [("(intercept)", np.ravel(self.intercept))] * problem.intercept
        rows += zip(problem.names(shown), coef[shown], strict=True)
        return [(name, *(f"{value:.6g}" for value in values)) for name, values in rows]

    def __str__(self) -> str:
        problem, support = self.problem, self.support
        cells = [("", *problem.loss.outputs)] * bool(problem.loss.outputs)
        cells += self.table_rows(MOST_PRINTED)
        width = max((len(name) for name, *_ in cells), default=0)
        table = [f"  {name:<{width}}" + "".join(f"  {c:>12}" for c in row) for name, *row in cells]
        if len(support) > MOST_PRINTED:
            table.append(f"  ... and {len(support) - MOST_PRINTED:,} with smaller effects")
        return self.text_around(table)

    def text_around(self, table: list[str]) -> str:
        """The problem, these lines of coefficients, and the certificate."""
        problem, support = self.problem, self.support
        what = "rows of coefficients" if problem.loss.outputs else "coefficients"
        own, *matched = (f"{name} {value:.6g}" for name, value in self.tunings.items())
        return "\n".join(
            [
                f"{type(problem).__name__} on {problem.n:,} rows, solved by {self.backend}",
                *statement(problem),
                f"{own}, which matches {with_and(matched)}" if matched else own,
                "",
                *table,
                f"  {len(support):,} of {problem.d:,} {what} are not zero",
                "",
                str(self.certificate),
                *self.notes,
            ]
        )

    __repr__ = __str__


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RelaxedFit(Fit):
    """`gamma` times the fit `penalised`, plus the rest of the unpenalised `refit` on its support.

    A blend minimises nothing, so `certificate` is that of the refit, whose X has only the support.
    """

    gamma: float
    penalised: Fit = field(repr=False)
    refit: Fit = field(repr=False)

    @property
    def unrelaxed(self) -> Fit:
        return self.penalised

    @property
    def penalty(self) -> float:
        return self.penalised.penalty

    @property
    def radius(self) -> float:
        return self.penalised.radius

    @cached_property
    def objective(self) -> float:
        """The refit's loss, at these coefficients."""
        problem = self.refit.problem.measured_again()
        loss, coef = problem.loss, self.coef[refit_columns(self.penalised.support)]
        fitted = problem.X @ coef + (self.intercept - loss.location)
        return float(loss.value(loss.plus_offset(fitted.T)))


def statement(problem: Estimator) -> list[str]:
    """The objective in plain text, then a clause for each option that changes its meaning."""
    scale = "each coefficient times its column's standard deviation"
    clauses = {
        f"where the norm counts {scale}": problem.standardize,
        "with a penalty factor for each column": (problem.penalty_factors != 1).any(),
        "where the factors come from a first fit": problem.adaptation is not None,
        "without the columns whose penalty factor is infinite": problem.excluded.any(),
        "with an offset": problem.loss.offset is not None,
        "with weighted rows": problem.design.is_weighted,
        "subject to bounds on the coefficients": problem.has_own_bounds,
        "subject to linear constraints": problem.constraints.matrix is not None,
    }
    options = [clause for clause, applies in clauses.items() if applies]
    return [problem.describe(), *options, *problem.loss.describe()]


def support_of(coef: Array) -> Array:
    return np.flatnonzero(coef.reshape(len(coef), -1).any(axis=1))


def as_intercept(intercept: Any) -> Any:
    return intercept if np.ndim(intercept) else float(intercept)


def predicted(loss: Loss, fitted: Array, kind: str, X: Any, offset: Any) -> Array:
    """What `predict` gives for the rows X. `fitted` is laid out as a loss's eta."""
    kinds: dict[str, Any] = {"mean": loss.finite_mean, "link": np.asarray, "class": loss.classify}
    if not isinstance(kind, str) or kind not in kinds:
        raise InputError(f'kind must be "mean", "link" or "class", but it is {kind!r}.')
    if (offset is None) != (loss.offset is None):
        raise InputError(
            "The fit was made with an offset, so the new rows need one. Pass offset=..."
            if offset is None
            else "The fit was made without an offset, so the new rows cannot have one."
        )
    if offset is not None:
        RowLabels.shared_by(X=X, offset=offset)
        fitted = fitted + loss.read_offset(offset, fitted.shape[-1])
    return kinds[kind](fitted)


def matching_rows(columns: Names, X: Any) -> Matrix:
    """New rows with these columns, in their order."""
    X, names = as_frame(X, "X"), columns.names
    if (isinstance(X, dict) and not hasattr(X, "shape")) or (is_pandas(X) and X.ndim == 1):
        raise InputError(
            f"X must have rows and columns, but it is a {type(X).__name__}. For one row pass "
            "pandas.DataFrame([X]), and for whole columns pandas.DataFrame(X)."
        )
    if names is not None and (given := column_names(X)) is not None:
        if missing := sorted(set(names) - set(given)):
            raise InputError(f"X lacks the column {missing[0]!r}, which the fit was made with.")
        X = X.set_axis(given, axis="columns")[list(names)]
    rows = as_matrix(X, "X")
    if rows.shape[1] != columns.count:
        raise InputError(f"X must have {columns.count} columns, but its shape is {rows.shape}.")
    require_finite(rows, "X")
    return rows
