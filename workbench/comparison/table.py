"""`compare`: run every solver twice, then score all answers against the best certified one."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from problems import ConstrainedLasso, Lasso
from problems.data.inputs import as_count, as_number
from problems.errors import BackendError, InputError, Unsupported
from problems.estimator import Estimator
from problems.form import Role
from workbench.backends import conic, textbook
from workbench.backends.backend import Method
from workbench.backends.choice import KINDS, available_backends
from workbench.certificates.certificate import DEFAULT_TOL
from workbench.certificates.certify import require_estimator
from workbench.comparison.contenders import Contender
from workbench.comparison.result import WRONG, Comparison, Row, Score
from workbench.fit import Fit, Raw
from workbench.progress import tracked

DEFAULT_TIME_LIMIT = 5.0  # seconds, as the manual states


def compare(
    problem: Estimator,
    backends: Iterable[str] | None = None,
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    *,
    seed: int = 0,
) -> Comparison:
    """One row per backend and textbook method. A refusal, failure or time-out is a row as well.

    Each solver runs on the problem as given, and again with rescaling and refinement.
    `time_limit` is for each run, five seconds by default. `seed` is for the report's experiments.
    """
    require_estimator(problem, "compare")
    problem.required_tuning()
    tol, seed = as_number(tol, "tol", positive=True), as_count(seed, "seed", 0)
    seconds = DEFAULT_TIME_LIMIT if time_limit is None else time_limit
    seconds = as_number(seconds, "time_limit", positive=True)
    names = _names(problem, backends)

    contenders = (Contender(problem, name, tol, seconds) for name in names)
    runs = list(tracked(map(_runs, contenders), len(names), "solvers"))
    # Of certified fits, the sparsest makes the best reference, and then the tightest.
    fits = [fit for _, _, fit in runs if fit and fit.certificate.optimal]
    reference = min(fits, key=lambda fit: (len(fit.support), fit.certificate.gap), default=None)
    score = partial(Score.of, reference=reference)
    rows = tuple(
        replace(row, given=score(raw) if raw else None, refined=score(fit) if fit else None)
        for row, raw, fit in runs
    )
    rows = tuple(
        replace(row, cause=_cause(Contender(problem, row.backend, tol, seconds), row, reference))
        for row in rows
    )
    return Comparison(problem, rows, reference, tol, seconds, seed)


def _cause(contender: Contender, row: Row, reference: Fit | None) -> str:
    """The columns' scales are blamed only if rescaling, with no refinement, mends the answer."""
    if row.method is not Method.FIRST_ORDER or not row.given or row.given.finding != "wrong":
        return ""
    for raw in contender.iterates():
        if (raw.iterations or 0) >= (row.iterations or 0):
            break
        if Score.of(raw, reference).finding != "wrong":
            norms = contender.problem.design.norms
            return (
                f"Unscaled columns are to blame for the wrong answer of {row.backend}: their sizes "
                f"differ by a factor of {norms.max() / norms[norms > 0].min():.3g}, and the "
                f"largest sets the step for all. On columns of one size it is within {WRONG:.2%} "
                f"after {raw.iterations:,} iterations, where {row.iterations:,} failed as given."
            )
    return ""


def _runs(contender: Contender) -> tuple[Row, Raw | None, Fit | None]:
    """A row without its scores, and the answers as given and after refinement."""
    _warm_up(contender.name, contender.problem.role)
    row_of, raw = partial(Row, contender.name, contender.method), None
    try:
        raw = contender.as_given()
        row = row_of(raw.status, raw.compile_seconds, raw.solve_seconds, raw.iterations)
    except Unsupported as error:
        return row_of("unsupported", message=str(error)), None, None
    except BackendError as error:
        status = error.run.status if isinstance(error, conic.NoPoint) else "no point"
        row = row_of(status, message=str(error))
    began = time.perf_counter()
    try:
        fit = contender.refined()
    except (BackendError, Unsupported) as error:
        return replace(row, message=row.message or f"After rescaling, {error}"), raw, None
    return replace(row, refined_seconds=time.perf_counter() - began), raw, fit


@cache
def _warm_up(name: str, role: Role) -> None:
    """Imports, compilers and worker processes must not count against whoever comes first."""
    X = np.random.default_rng(0).standard_normal((6, 3))
    problem = (ConstrainedLasso if role is Role.RADIUS else Lasso)(X, X[:, 0], 0.5)
    with suppress(Unsupported, BackendError):
        Contender(problem, name, DEFAULT_TOL, DEFAULT_TIME_LIMIT).as_given()


def _names(problem: Estimator, backends: Any) -> list[str]:
    if backends is None:
        other_form = "proximal" if problem.role is Role.RADIUS else "projected"
        return [*available_backends(), *(m for m in textbook.METHODS if other_form not in m)]
    given = (
        list(backends) if np.iterable(backends) and not isinstance(backends, str) else [backends]
    )
    if not given:
        raise InputError("backends is empty. Name at least one, or leave it out to run them all.")
    return list(dict.fromkeys(map(_name, given)))


def _name(backend: Any) -> str:
    name = str(backend).lower().replace("-", " ").replace("_", " ")
    if name in KINDS:
        return name
    try:
        return conic.solver_name(backend)
    except InputError:
        choices = ", ".join([*available_backends(), *textbook.METHODS])
        raise InputError(f"There is no solver {backend!r} to compare. Try {choices}.") from None
