"""A comparison's rows, and what they say in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from problems.data.inputs import Array
from problems.estimator import Estimator
from workbench.backends.backend import Method
from workbench.certificates.certificate import OBJECTIVE_FLOOR, Certificate
from workbench.display import Displayed, Grid, with_and
from workbench.fit import Answer, Fit, statement

if TYPE_CHECKING:
    import pandas as pd

WRONG = 1e-4  # an error that no solver's default tolerance excuses
CLAIMS_OF_SUCCESS = ("optimal", "converged", "finished")


@dataclass(frozen=True, eq=False)
class Score:
    """What the certificate found for one answer, and how it differs from the best certified one.

    `true_gap` is its objective minus the optimum, as a share of the optimum. It and the counts of
    false entries are None if no solver's answer was certified.
    """

    coef: Array = field(repr=False)
    certificate: Certificate
    true_gap: float | None
    false_nonzeros: int | None
    false_zeros: int | None

    @classmethod
    def of(cls, answer: Answer, reference: Fit | None) -> "Score":
        if reference is None:
            return cls(answer.coef, answer.certificate, None, None, None)
        optimum, empty = abs(reference.objective), reference.problem.loss.null_value
        # An optimum of zero has no shares, so the empty model's loss stands in for it.
        unit = optimum if optimum > OBJECTIVE_FLOOR * empty else empty or 1.0
        used, needed = answer.coef != 0, reference.coef != 0
        return cls(
            answer.coef,
            answer.certificate,
            (answer.objective - reference.objective) / unit,
            int(np.sum(used & ~needed)),
            int(np.sum(needed & ~used)),
        )

    @property
    def error(self) -> float | None:
        """The true gap or the violation of a constraint, whichever is larger."""
        if self.true_gap is None:
            return None
        return max(abs(self.true_gap), self.certificate.feasibility)

    @property
    def finding(self) -> str:
        """`certified`, `close` (within `WRONG`, but unproven), `wrong` or `not certified`."""
        if self.certificate.optimal:
            return "certified" if self.certificate.is_bound else "passed"
        if self.error is None:
            return "not certified"
        return "close" if self.error <= WRONG else "wrong"


@dataclass(frozen=True, eq=False)
class Row:
    """One solver. Its claims, times and iterations belong to the run on the problem as given.

    `given` or `refined` is None if that run gave no point, and `message` then says why.
    """

    backend: str
    method: Method
    status: str
    compile_seconds: float | None = None
    solve_seconds: float | None = None
    iterations: int | None = None
    given: Score | None = None
    refined: Score | None = None
    refined_seconds: float | None = None  # of the whole second run, with its certificate
    message: str = ""
    cause: str = ""  # of a wrong answer as given, if a further run has shown it

    @property
    def is_supported(self) -> bool:
        return self.status != "unsupported"

    @property
    def misleads(self) -> bool:
        """Whether it claimed success for a wrong answer."""
        is_wrong = self.given is not None and self.given.finding == "wrong"
        return is_wrong and self.status in CLAIMS_OF_SUCCESS

    @property
    def certified(self) -> bool:
        """Whether its answer was certified after rescaling and refinement."""
        return self.refined is not None and self.refined.certificate.optimal

    def record(self) -> dict[str, Any]:
        """The row flattened to plain values, for a data frame or JSON."""
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        for stage in ("given", "refined"):
            score = values.pop(stage)
            for name in ("finding", "true_gap", "false_nonzeros", "false_zeros"):
                values[f"{stage}_{name}"] = score and getattr(score, name)
            for name in ("objective", "gap", *_RESIDUALS):
                values[f"{stage}_{name}"] = score and getattr(score.certificate, name)
        return values


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    """One row per solver. Iterate over it, or index it by position or by a backend's name."""

    problem: Estimator
    rows: tuple[Row, ...]
    reference: Fit | None  # the certified fit that true gaps are measured from
    tol: float
    time_limit: float
    seed: int  # of the synthetic problems in its report

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: int | str) -> Row:
        if isinstance(key, str):
            return {row.backend: row for row in self.rows}[key.lower()]
        return self.rows[key]

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame([row.record() for row in self.rows])

    def blocks(self) -> Iterator[str | Grid]:
        problem = self.problem
        yield (
            f"{type(problem).__name__} on {problem.n:,} rows and {problem.d:,} columns, at "
            f"{problem.tuning_name} {problem.required_tuning():.6g}: {problem.describe()}"
        )
        if clauses := statement(problem)[1:]:
            yield "\n".join(clauses)
        yield from ("As given, at each solver's own defaults:", self.as_given())
        yield from ("After rescaling and refinement:", self.after_refinement())
        yield "\n".join([*self.findings(), *self.remarks()])

    def as_given(self) -> Grid:
        header = ("solver", "it said", "compile ms", "solve ms", "iterations", *_SCORE_HEADER)
        rows = [
            (
                row.backend,
                row.status,
                _milliseconds(row.compile_seconds or None),
                _milliseconds(row.solve_seconds),
                _cell(row.iterations, ","),
                *_score_cells(row.given),
            )
            for row in self.rows
        ]
        return Grid(header, rows, words=(0, 1, 5))

    def after_refinement(self) -> Grid:
        rows = [
            (
                row.backend,
                row.method,
                _milliseconds(row.refined_seconds),
                *_score_cells(row.refined),
            )
            for row in self.rows
            if row.is_supported
        ]
        return Grid(("solver", "method", "total ms", *_SCORE_HEADER), rows, words=(0, 1, 3))

    def findings(self) -> list[str]:
        """The conclusions, in a few sentences."""
        able = [row for row in self.rows if row.is_supported]
        given = sum(row.given is not None and row.given.certificate.optimal for row in able)
        sentences = [
            f"Of {len(able)} solvers that take this problem, {given} passed the certificate as "
            f"given and {sum(row.certified for row in able)} after rescaling and refinement."
        ]
        if misleading := [row.backend for row in able if row.misleads]:
            sentences.append(
                f"Claimed success, but off by more than {WRONG:.2%}: {with_and(misleading)}."
            )
        return [*sentences, *(row.cause for row in able if row.cause)]

    def remarks(self) -> list[str]:
        """What limits the scores' meaning, and why some rows have none."""
        remarks = []
        if self.reference is None:
            remarks.append("No answer was certified, so the true gaps are unknown.")
        elif not self.reference.certificate.is_bound:
            remarks.append(
                "No bound could be formed for this problem. Only residuals were checked, and "
                f"gaps are measured from the answer of {self.reference.backend}."
            )
        elif self.reference.certificate.unique is False:
            remarks.append("The solution is not unique, so a false entry may belong to another.")
        for message in dict.fromkeys(row.message for row in self.rows if row.message):
            names = with_and(row.backend for row in self.rows if row.message == message)
            remarks.append(message if message.startswith(names) else f"{names}: {message}")
        return remarks


_RESIDUALS = ("stationarity", "feasibility", "complementarity")
_SCORE_HEADER = ("found", "true gap", "stat.", "feas.", "compl.", "false non-zeros")


def _score_cells(score: Score | None) -> Sequence[str]:
    if score is None:
        return ["-"] * len(_SCORE_HEADER)
    residuals = (getattr(score.certificate, name) for name in _RESIDUALS)
    numbers = ("0" if x == 0 else _cell(x, ".0e") for x in (score.true_gap, *residuals))
    return [score.finding, *numbers, _cell(score.false_nonzeros, ",")]


def _milliseconds(seconds: float | None) -> str:
    return _cell(seconds and 1e3 * seconds, ",.1f")


def _cell(value: float | None, layout: str) -> str:
    return "-" if value is None else format(value, layout)
