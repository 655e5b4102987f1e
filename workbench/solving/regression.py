"""Backends propose answers to a regression problem until one passes its certificate."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from problems import Lasso
from problems.data.inputs import Array, as_flag, as_number
from problems.derived import cached_property
from problems.errors import BackendError, InputError, NotCertified, Unsupported
from problems.estimator import Estimator, StandardEstimator
from problems.form import Role
from workbench.backends.candidate import Deadline
from workbench.backends.choice import backend_name, backends_for
from workbench.certificates.certificate import DEFAULT_TOL, FEASIBLE
from workbench.fit import Fit
from workbench.solving.judges import Judge, StandardJudge


def checked_settings(backend: Any, tol: Any, time_limit: Any) -> tuple[str, float, float | None]:
    if time_limit is not None:
        time_limit = as_number(time_limit, "time_limit", positive=True)
    return backend_name(backend), as_number(tol, "tol", positive=True), time_limit


class Solver:
    """One problem on a named backend, or on those of `"auto"` in turn, at any tuning values."""

    def __init__(
        self, problem: Estimator, backend: str, tol: float, deadline: Deadline, refine: bool = True
    ) -> None:
        self.problem, self.tol, self.deadline, self.refine = problem, tol, deadline, refine
        self.backend, self.judge = backend, _judge_for(problem, tol, deadline)
        self.backends = backends_for(backend, problem, tol, deadline)

    @classmethod
    def checked(
        cls, problem: Estimator, backend: Any, tol: Any, time_limit: Any, refine: Any = True
    ) -> "Solver":
        """From a user's arguments. `time_limit` is seconds, or a `Deadline` that steps share."""
        shared = time_limit if isinstance(time_limit, Deadline) else None
        backend, tol, seconds = checked_settings(backend, tol, None if shared else time_limit)
        return cls(problem, backend, tol, shared or Deadline(seconds), as_flag(refine, "refine"))

    @classmethod
    def default(cls, problem: Estimator, deadline: Deadline) -> "Solver":
        """For a fit that the library needs for itself, whatever the user asked of their own."""
        return cls(problem, "auto", DEFAULT_TOL, deadline)

    def fit(self, value: float, start: Array | None = None) -> Fit:
        """The first certified fit. `start` is a theta that may be near it."""
        self.problem.require_minimiser(value)
        best: Fit | None = None
        failures: list[Exception] = []
        notes: tuple[str, ...] = ()
        for backend in self.backends:
            try:
                for fit in self.judge.fits(backend, value, start, self.refine):
                    if fit.certificate.optimal and fit.certificate.is_bound:
                        return replace(fit, notes=notes + fit.notes) if notes else fit
                    best = min(best or fit, fit, key=_shortcoming)
                    self._require_attainable(value)
                    if self.deadline.passed:
                        break
                notes += (f"{backend.name} was tried first, and its answer was not certified.",)
            except (BackendError, Unsupported) as error:
                self._require_attainable(value)
                failures.append(error)
                notes += (f"{backend.name} was tried first: {error}",)
            if self.deadline.passed:
                break
        if best is None:
            raise failures[0]
        if best.certificate.optimal:  # its residuals pass, and no attempt gave a bound
            return best
        raise NotCertified(
            f"{best.backend} at {self.problem.tuning_name} {value:g}. "
            f"{best.certificate.verdict()} {self.deadline.advice}",
            best,
        )

    def point(self, value: float, start: Array | None = None) -> Fit:
        """`fit` as one of many under a shared deadline, whose passing raises `NotCertified`."""
        self.require_time()
        try:
            return self.fit(value, start)
        except BackendError:
            self.require_time()
            raise

    @cached_property
    def least_tuning(self) -> float:
        """The least noise is that of least squares, which takes a solver to find."""
        if self.problem.role is not Role.NOISE:
            return self.problem.least_tuning
        return Solver.default(self.problem.changed(Lasso), self.deadline).fit(0.0).noise

    def _require_attainable(self, value: float) -> None:
        """After a failure: a limit on the residual may be one that nothing meets."""
        problem = self.problem
        if not problem.role.limits_residual or self.deadline.passed:
            return
        with suppress(NotCertified, BackendError):
            rounding = FEASIBLE * (problem.loss.unit if problem.role is Role.NOISE else value)
            if (least := self.least_tuning) > value + rounding:
                raise InputError(
                    f"{problem.tuning_name} {value:g} is infeasible: the least that any allowed "
                    f"coefficients meet is {least!r}. Raise it, or let cross_validate choose one."
                ) from None

    def require_time(self) -> None:
        if self.deadline.passed:
            raise NotCertified(f"Not every point was reached. {self.deadline.advice}")


def _judge_for(problem: Estimator, tol: float, deadline: Deadline) -> Judge:
    if isinstance(problem, StandardEstimator):
        return StandardJudge(problem, tol, deadline)
    from workbench.solving.own_estimator import OwnJudge  # it loads CVXPY

    return OwnJudge(problem, tol, deadline)


def _shortcoming(fit: Fit) -> tuple[float, ...]:
    verdict = fit.certificate
    return not verdict.is_bound, not verdict.optimal, not verdict.feasible, verdict.gap
