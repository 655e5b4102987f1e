"""Can the lasso work on these columns? The checker gives each verdict, and this says what follows.

How the conditions are related is in van de Geer and Buhlmann (2009).
"""

from collections.abc import Mapping, Set
from dataclasses import replace
from typing import Any

import numpy as np

from problems.data.inputs import Array, as_number, as_vector, is_pandas
from problems.data.labels import Names
from problems.errors import InputError
from workbench.backends.choice import backend_name
from workbench.eigenvalue.certificates.certificate import Bracket, Checker, Verdict
from workbench.eigenvalue.certificates.conditions import Bounded, coherence, irrepresentability
from workbench.eigenvalue.certificates.error_bounds import CONE_CONSTANTS
from workbench.eigenvalue.diagnosis import Condition, Diagnosis
from workbench.eigenvalue.problem import RestrictedEigenvalue, as_columns, positions_of
from workbench.eigenvalue.result import EigenvalueResult
from workbench.eigenvalue.solve import countdown, decide, tighten

ROUGH = 0.05  # the relative width of the brackets by default, which is plenty for a verdict
SHARE = 0.3  # of the time that is left, at most, for each condition before the last
NOT_PROVEN = "Nothing is proven either way."


def diagnose(
    X: Any,
    support: Any,
    signs: Any = None,
    *,
    alpha: float = 3,
    tol: float = ROUGH,
    time_limit: float | None = None,
) -> Diagnosis:
    """Coherence, the irrepresentable condition, the nullspace property and the eigenvalue.

    X is taken exactly as given, as by `RestrictedEigenvalue`: nothing is centred or scaled.
    `signs` are those of the true coefficients, in the order of `support` or by name. Without them
    the irrepresentable condition is judged for all signs.
    """
    if isinstance(support, Set) and not (signs is None or _is_labelled(signs)):
        raise InputError("A set has no order for signs to follow. Give support as a list.")
    columns = as_columns(support)
    problem = RestrictedEigenvalue(X, columns, alpha)
    return diagnose_problem(problem, columns, signs, tol=tol, time_limit=time_limit)


def diagnose_problem(
    problem: RestrictedEigenvalue,
    columns: list[Any],
    signs: Any,
    *,
    backend: str = "auto",
    tol: float = ROUGH,
    time_limit: float | None = None,
) -> Diagnosis:
    """`columns` is the problem's support, in the order of `signs`."""
    backend, tol = backend_name(backend), as_number(tol, "tol", positive=True)
    support = positions_of(columns, problem.cone.columns, problem.given_names)
    names = tuple(problem.names[j] for j in support)
    signs = None if signs is None else _as_signs(signs, names)
    with countdown(time_limit) as clock:
        checker = Checker(problem.gram, problem.cone)
        early = clock.share(SHARE)
        cosines = coherence(checker, support, lambda: not early.expired)
        for_signs = irrepresentability(checker, support, signs)
        for_all = for_signs if signs is None else irrepresentability(checker, support, None)
        narrow = decide(problem.with_alpha(1), clock.share(SHARE), compatibility=True)
        bracket = tighten(problem, backend, tol, clock)

    wider = bracket.verdict is Verdict.HOLDS and problem.alpha >= 1
    implied = wider or for_all.verdict is Verdict.HOLDS
    return Diagnosis(
        support=names,
        signs=None if signs is None else tuple(signs.astype(int).tolist()),
        coherence=_coherence(cosines, problem),
        irrepresentable=_irrepresentable(for_signs, problem, signs is not None),
        nullspace=_nullspace(narrow, implied),
        restricted_eigenvalue=_eigenvalue(bracket),
        bracket=bracket,
    )


def _is_labelled(signs: Any) -> bool:
    return isinstance(signs, Mapping) or is_pandas(signs)


def _as_signs(signs: Any, names: tuple[str, ...]) -> Array:
    per = "column of the support"
    values = as_vector(
        Names(names, len(names), per).vector(signs, "signs"), "signs", len(names), per
    )
    if not values.all():
        zero = names[np.abs(values).argmin()]
        raise InputError(f"signs has 0 for {zero!r}. Give 1 or -1, or take it out of the support.")
    return np.sign(values)


def _coherence(measure: Bounded, problem: RestrictedEigenvalue) -> Condition:
    implies = {
        Verdict.HOLDS: "No two columns are much alike, which is enough for the irrepresentable "
        "condition with any signs, and for the nullspace property.",
        Verdict.FAILS: "This quick test is sufficient but far from necessary, so it says nothing "
        "against the lasso.",
        Verdict.UNDECIDED: NOT_PROVEN,
    }[measure.verdict]
    return _below("coherence", measure, implies, problem)


def _irrepresentable(measure: Bounded, problem: RestrictedEigenvalue, signed: bool) -> Condition:
    implies = {
        Verdict.HOLDS: "If the coefficients are large enough against the noise, a suitable penalty "
        f"selects exactly these columns, with {'these' if signed else 'any'} signs.",
        Verdict.FAILS: f"For {'these' if signed else 'some'} signs of the coefficients, no penalty "
        "singles out these columns with the right signs, even without noise. The lasso may still "
        "predict well.",
        Verdict.UNDECIDED: "Rounding error hides which side of 1 the value is on.",
    }[measure.verdict]
    if measure.value == np.inf:
        implies = "The support's own columns cancel, so no data can determine their coefficients."
    return _below("irrepresentable condition", measure, implies, problem)


def _nullspace(result: EigenvalueResult, implied: bool) -> Condition:
    """Its value is the compatibility constant with alpha 1, positive exactly when it holds."""
    verdict = Verdict.HOLDS if implied and result.verdict is Verdict.UNDECIDED else result.verdict
    implies = {
        Verdict.HOLDS: "Without noise, basis pursuit recovers any coefficients on these columns.",
        Verdict.FAILS: "Some coefficients on these columns have a rival with the same fitted "
        "values and no larger l1 norm, so basis pursuit cannot single them out.",
        Verdict.UNDECIDED: NOT_PROVEN,
    }[verdict]
    condition = _positive("restricted nullspace property", result, result.compatibility, implies)
    return replace(condition, verdict=verdict)


def _eigenvalue(result: EigenvalueResult) -> Condition:
    alpha = result.problem.alpha
    covered = [name for name, needed in CONE_CONSTANTS.items() if alpha >= needed]
    implies = {
        Verdict.HOLDS: f"The {covered[0]} lasso's error in the coefficients is at most a known "
        "multiple of the noise."
        if covered
        else "The lasso's error bounds need an alpha of at least 1, so none follows.",
        Verdict.FAILS: "An error in the cone can leave the fitted values unchanged, so the error "
        "bounds that rest on this condition do not apply. The lasso may still do well.",
        Verdict.UNDECIDED: NOT_PROVEN,
    }[result.verdict]
    name = f"restricted eigenvalue, alpha {alpha:g}"
    return _positive(name, result, result.certificate.eigenvalue, implies)


def _below(name: str, measure: Bounded, implies: str, problem: RestrictedEigenvalue) -> Condition:
    value, lower, upper = measure.value, measure.lower, measure.upper
    columns = tuple(problem.names[j] for j in measure.culprits)
    needs = f"below {measure.limit:.4g}"
    return Condition(name, measure.verdict, value, lower, upper, needs, implies, columns)


def _positive(name: str, result: EigenvalueResult, bracket: Bracket, implies: str) -> Condition:
    fails = result.verdict is Verdict.FAILS
    value, columns = (0.0, result.witness_columns) if fails else (bracket.upper, ())
    lower, upper = bracket.lower, bracket.upper
    return Condition(name, result.verdict, value, lower, upper, "above 0", implies, columns)
