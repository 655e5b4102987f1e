"""Backends propose answers to a regression problem until one passes its certificate."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from problems.data.inputs import Array, as_flag, as_number
from problems.errors import BackendError, InputError, NotCertified, Unsupported
from problems.estimator import Estimator, StandardEstimator
from workbench.backends.candidate import Deadline
from workbench.certificates.certificate import DEFAULT_TOL
from workbench.certificates.checker import Checker
from workbench.coefs import Coefs
from workbench.fit import Fit, Raw, as_intercept

if TYPE_CHECKING:
    from workbench.backends.declared import Answer, Declared
    from workbench.solving.own_estimator import OwnJudge

CONIC_FALLBACKS = ("clarabel", "scs")
ENOUGH_TO_REFINE = 10_000  # iterations


def checked_settings(backend: Any, tol: Any, time_limit: Any) -> tuple[str, float, float | None]:
    if time_limit is not None:
        time_limit = as_number(time_limit, "time_limit", positive=True)
    return _backend_name(backend), as_number(tol, "tol", positive=True), time_limit


def _backend_name(backend: Any) -> str:
    if not isinstance(backend, str):
        raise InputError(f'backend must be a name such as "auto" or "ecos", not {backend!r}.')
    if backend.lower() in ("auto", "native"):
        return backend.lower()
    from workbench.backends.conic import solver_name

    return solver_name(backend)


def runs_natively(problem: Estimator) -> bool:
    """Whether the problem is least squares with a penalty on the coefficients themselves."""
    if not isinstance(problem, StandardEstimator):
        return False
    form = problem.form
    penalises_coupling = form.penalty.weights[form.size :].any()
    return bool(form.loss.power) and not (penalises_coupling or form.loss.outputs)


class Solver:
    """One problem on one backend, at any tuning values. A declaration is compiled only once."""

    def __init__(
        self, problem: Estimator, backend: str, tol: float, deadline: Deadline, refine: bool = True
    ) -> None:
        self.problem, self.tol, self.deadline, self.refine = problem, tol, deadline, refine
        self.backend, native = backend, runs_natively(problem)
        if backend == "native" and not native:
            raise Unsupported(
                f'native cannot take {type(problem).__name__}. Use "auto" or a conic backend.'
            )
        self.backends = (backend,) if backend != "auto" else ("native",) * native + CONIC_FALLBACKS
        self.checker = Checker(problem, tol)  # type: ignore[arg-type]
        self._declared: dict[tuple[str, bool], Declared] = {}
        self._own: OwnJudge | None = None

    @classmethod
    def checked(
        cls, problem: Estimator, backend: Any, tol: Any, time_limit: Any, refine: Any = True
    ) -> "Solver":
        """From a user's arguments."""
        backend, tol, time_limit = checked_settings(backend, tol, time_limit)
        return cls(problem, backend, tol, Deadline(time_limit), as_flag(refine, "refine"))

    def fit(self, value: float, start: Array | None = None) -> Fit:
        """The first certified fit. Only `native` makes use of `start`."""
        best: Fit | None = None
        failures: list[Exception] = []
        notes: tuple[str, ...] = ()
        for backend in self.backends:
            try:
                for fit in self._fits(backend, value, start):
                    if fit.certificate.optimal and fit.certificate.is_bound:
                        return replace(fit, notes=notes + fit.notes) if notes else fit
                    best = min(best or fit, fit, key=_shortcoming)
                    if self.deadline.passed:
                        break
                notes += (f"{backend} was tried first, and its answer was not certified.",)
            except (BackendError, Unsupported) as error:
                failures.append(error)
                notes += (f"{backend} was tried first: {error}",)
            if self.deadline.passed:
                break
        if best is None:
            raise failures[0]
        if best.certificate.optimal:  # its residuals pass, and no attempt gave a bound
            return best
        raise NotCertified(
            f"{best.backend} at {self.problem.tuning_name} {value:g}. "
            f"{best.certificate.verdict()} {self._advice()}",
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

    def require_time(self) -> None:
        if self.deadline.passed:
            raise NotCertified(f"Not every point was reached. {self._advice()}")

    def _advice(self) -> str:
        if self.deadline.passed:
            return f"The time limit of {self.deadline.seconds:g} s ran out. Raise time_limit."
        return "Try another backend or a larger tol."

    def _fits(self, backend: str, value: float, start: Array | None) -> Iterator[Fit]:
        return self._native(value, start) if backend == "native" else self._conic(backend, value)

    def _native(self, value: float, start: Array | None) -> Iterator[Fit]:
        from workbench.backends.native.solver import proposals

        assert isinstance(self.problem, StandardEstimator)
        problem, began = self._at(value), time.perf_counter()
        for candidate in proposals(self.problem, value, self.tol, self.deadline, start):
            seconds = time.perf_counter() - began
            coefs = Coefs.of(candidate.coefs, candidate.columns)
            (finding,) = self.checker.judge(np.array([value]), coefs, None, candidate.multipliers)
            coef = problem.coef_of(candidate.scattered(self.problem.form.size)[0])
            answer = coef, as_intercept(finding.intercept), finding.certificate()
            raw = Raw(
                *answer, "time limit" if self.deadline.passed else "finished", None, 0, seconds
            )
            hints = None if candidate.multipliers is None else candidate.multipliers[0]
            yield Fit(*answer, problem, "native", raw, (), hints)

    def _conic(self, backend: str, value: float) -> Iterator[Fit]:
        from workbench.backends.declared import Declared

        is_refined = self.refine and isinstance(self.problem, StandardEstimator)
        tol = DEFAULT_TOL if is_refined else min(self.tol, DEFAULT_TOL) / 100
        brief, patient = (ENOUGH_TO_REFINE, 10 * ENOUGH_TO_REFINE) if is_refined else (None, None)
        attempts: tuple[tuple[bool, dict[str, Any]], ...] = (
            (True, {"tol": tol, "max_iterations": brief}),
            (True, {"tol": tol / 1000, "max_iterations": patient, "balance": True}),
            (False, {"tol": tol / 1000, "max_iterations": patient}),
            (True, {"max_iterations": patient}),  # asked for too much, a solver may give nothing
        )
        failures, dusty = [], list[Fit]()
        for rescale, settings in attempts:
            if (backend, rescale) not in self._declared:
                measured = self.problem.measured_again()
                self._declared[backend, rescale] = Declared(measured, backend, rescale=rescale)
            declared, limit = self._declared[backend, rescale], self.deadline.remaining
            try:
                answer = declared.solve(value, time_limit=limit, warm_start=True, **settings)
            except BackendError as error:
                failures.append(error)
                if self.deadline.passed:
                    yield from dusty
                    raise BackendError(f"{backend} gave no point. {self._advice()}") from error
            else:
                for fit in self._from_answer(declared, value, answer):
                    if self.refine and self._own and self._own.is_dusty(fit.coef):
                        dusty.append(fit)  # a later attempt may do without
                    else:
                        yield fit
        yield from sorted(dusty, key=lambda fit: np.count_nonzero(fit.coef))
        if len(failures) == len(attempts):
            raise failures[0]

    def _from_answer(self, declared: "Declared", value: float, answer: "Answer") -> Iterator[Fit]:
        raw = self.raw(declared, value, answer)
        given = Fit(
            raw.coef, raw.intercept, raw.certificate, self._at(value), declared.backend, raw
        )
        if not self.refine or self.deadline.passed:
            yield given
            return
        if isinstance(self.problem, StandardEstimator):
            with suppress(BackendError):  # the solver's own answer may still pass
                yield from self._refined(value, given)
        else:
            swept, verdict = self._own_judge(value).without_dust(declared, answer, self.deadline)
            point = swept.coef, swept.intercept, verdict
            yield Fit(*point, given.problem, given.backend, raw, (_changes(given, swept.coef),))
        yield replace(given, notes=("Refinement did not help, so zeros may not be exact.",))

    def raw(self, declared: "Declared", value: float, answer: "Answer") -> Raw:
        """A conic solver's answer as it came, with its certificate."""
        problem, coef, run = self.checker.problem, answer.coef, answer.run
        if isinstance(problem, StandardEstimator):
            certificate = self.checker.certify(value, coef, answer.intercept)
        else:
            certificate = self._own_judge(value).certify(declared, answer)
        claims = run.status, run.iterations, run.compile_seconds, run.solve_seconds
        return Raw(problem.coef_of(coef), as_intercept(answer.intercept), certificate, *claims)

    def _own_judge(self, value: float) -> "OwnJudge":
        from workbench.solving.own_estimator import OwnJudge

        if self._own is None or self._own.value != value:
            self._own = OwnJudge(self.checker.problem, value, self.tol)
        return self._own

    def _refined(self, value: float, given: Fit) -> Iterator[Fit]:
        if self.problem.loss.power is None or self.problem.loss.outputs:
            return
        for fit in self._native(value, given.coef):
            # Every backend should name the same support, whichever solution it came near.
            is_ambiguous = (
                runs_natively(self.problem)
                and fit.certificate.optimal
                and not fit.certificate.unique
            )
            if is_ambiguous and (usual := next(self._native(value, None))).certificate.optimal:
                fit = replace(
                    usual, notes=("Of the possible solutions, this is the one native picks.",)
                )
            notes = (_changes(given, fit.coef), *fit.notes)
            yield replace(fit, backend=given.backend, raw=given.raw, notes=notes)

    def _at(self, value: float) -> Estimator:
        return self.problem if value == self.problem.tuning else self.problem.at(value)


def _shortcoming(fit: Fit) -> tuple[float, ...]:
    verdict = fit.certificate
    return not verdict.is_bound, not verdict.optimal, not verdict.feasible, verdict.gap


def _changes(given: Fit, coef: Array) -> str:
    zeroed = np.count_nonzero((given.coef != 0) & (coef == 0))
    moved = np.abs(coef - given.coef).max()
    return (
        f"{given.backend} said {given.raw.status!r}, with a gap of {given.certificate.gap:.1e}. "
        f"Refinement set {zeroed:,} coefficients to zero and moved none by more than {moved:.1e}."
    )
