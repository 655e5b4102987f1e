"""Certificates for answers to regression problems, recomputed from the data."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from problems.data import EPS
from problems.errors import InputError
from problems.estimator import Estimator, StandardEstimator
from problems.form import Loss, Role
from problems.inputs import Array, as_array, as_number, as_vector
from workbench.certificates.certificate import DEFAULT_TOL, FEASIBLE, Certificate
from workbench.certificates.design import Design, Residuals
from workbench.certificates.dual_search import attempts, without_unpenalised
from workbench.certificates.duality import Dual, Finding, Points
from workbench.certificates.own_estimator import certify_own
from workbench.certificates.uniqueness import is_unique
from workbench.display import listed

FEWEST_POINTS_FOR_GRAM = 8
MOST_CELLS = 2_000_000  # of residuals held at once


def certify(
    problem: Estimator, coef: Any, intercept: Any = None, *, tol: float = DEFAULT_TOL
) -> Certificate:
    """The certificate for anybody's coefficients. With no `intercept`, the best one is assumed."""
    require_estimator(problem, "certify")
    value, tol = problem.required_tuning(), as_number(tol, "tol", positive=True)
    coef, intercept = as_answer(problem, coef, intercept)
    if intercept and not problem.intercept:
        raise InputError(
            f"intercept is {intercept:g}, but the problem has none. Declare it with intercept=True."
        )
    if not isinstance(problem, StandardEstimator):
        return certify_own(problem, value, coef, intercept, tol)
    intercepts = None if intercept is None else np.array([intercept])
    with np.errstate(over="ignore", invalid="ignore"):  # an absurd answer is merely not optimal
        return certify_points(problem, np.array([value]), coef[None], intercepts, None, tol)[0]


def as_answer(problem: Estimator, coef: Any, intercept: Any) -> tuple[Array, float | None]:
    """Someone's coefficients in the problem's order, by name if they have names."""
    coef = _in_order(coef, problem.names()) if hasattr(coef, "items") else coef
    if intercept is not None:
        intercept = as_vector(
            as_array(intercept, "intercept").ravel(), "intercept", 1, "fit"
        ).item()
    return as_vector(coef, "coef", problem.d, "column of X"), intercept


def _in_order(coef: Any, names: list[str]) -> Any:
    """Named coefficients in the columns' order. Tools often list only those that are not zero."""
    named = {str(name): value for name, value in coef.items()}
    if not isinstance(coef, Mapping) and named.keys().isdisjoint(names):
        return coef
    if unknown := sorted(named.keys() - set(names)):
        raise InputError(
            f"coef names {listed(map(repr, unknown))}, but the columns of X are "
            f"{listed(map(repr, names))}. Rename them, and pass an intercept as intercept."
        )
    if not isinstance(coef, Mapping) and not len(coef) == len(named) == len(names):
        raise InputError(
            "coef must have one value per column of X. To let the names that are left out count "
            "as zero, pass a dict."
        )
    return [named.get(name, 0.0) for name in names]


def require_estimator(problem: Any, verb: str) -> None:
    if not isinstance(problem, Estimator):
        raise InputError(
            f"{verb} takes a regression problem such as Lasso(X, y, penalty), "
            f"not a {type(problem).__name__}."
        )
    problem.data.require_unchanged()


def certify_points(
    problem: StandardEstimator,
    values: Array,
    coefs: Array,
    intercepts: Array | None,
    multipliers: Array | None,
    tol: float,
) -> list[Certificate]:
    """One certificate per row of `coefs`. All get the cheap bound, and the rest a closer look."""
    design, form, data = Design(problem.data), problem.form, problem.data
    settled: list[Certificate | None] = [None] * len(values)

    def look_quickly(which: Array, source: Callable[[Array], Residuals]) -> None:
        batch = coefs if len(which) == len(coefs) else coefs[which]
        points = Points(problem, design, values[which], batch, source(batch))
        dual = points.at_residual()
        projected = without_unpenalised(points, dual)
        finding = points.find(projected, points.level_for(projected))
        if projected is not dual:
            finding = replace(points.find(dual, finding.level), gap=finding.gap)
        given = None if intercepts is None else intercepts[which]
        certificates = _certificates(problem, points, finding, given, None, tol)
        for k, certificate in zip(which.tolist(), certificates, strict=True):
            # A slack radius has the multiplier zero, which only the closer look tries.
            is_slack = form.role is Role.RADIUS and certificate.radius < values[k] * (1 - FEASIBLE)
            if certificate.optimal and not is_slack:
                settled[k] = certificate

    def look_closely(k: int) -> Certificate:
        one = slice(k, k + 1)
        hint = None if multipliers is None else multipliers[one]
        point = Points(problem, design, values[one], coefs[one], design.residuals(coefs[one]))
        dual, finding = _best_dual(point, hint, tol * max(point.objective[0], point.floor))
        kkt_dual = dual if point.r_norm[0] == 0 else point.at_residual(dual.z)
        finding = replace(point.find(kkt_dual, finding.level), gap=finding.gap)
        given = None if intercepts is None else intercepts[one]
        return _certificates(problem, point, finding, given, dual.z, tol)[0]

    if form.rows is None:
        left = np.arange(len(values))
        has_many = len(values) >= FEWEST_POINTS_FOR_GRAM
        if has_many and data.has_gram and data.is_tall and form.loss is Loss.SQUARES:
            look_quickly(left, design.residuals_from_gram)
            left = left[[certificate is None for certificate in settled]]
        step = max(MOST_CELLS // data.n, 1)
        for start in range(0, len(left), step):
            look_quickly(left[start : start + step], design.residuals)
    return [certificate or look_closely(k) for k, certificate in enumerate(settled)]


def _best_dual(point: Points, hint: Array | None, enough: float) -> tuple[Dual, Finding]:
    best = None
    for dual, level in attempts(point, hint):
        finding = point.find(dual, level)
        if best is None or not best[1].gap[0] <= finding.gap[0]:
            best = dual, finding
        if best[1].gap[0] <= enough:
            break
    assert best is not None
    return best


def _certificates(
    problem: StandardEstimator,
    points: Points,
    finding: Finding,
    intercepts: Array | None,
    multipliers: Array | None,
    tol: float,
) -> list[Certificate]:
    data, form = problem.data, problem.form
    objective, gap, feasibility = points.objective, finding.gap, points.infeasibility()
    stationarity, columns = finding.stationarity, finding.worst_column
    if intercepts is not None and data.intercept:
        error, rounding = _intercept_error(points, points.residuals, intercepts)
        if form.loss is Loss.SQUARES:  # counted, but never so as to fail what no double can pass
            gap = gap + np.minimum(rounding**2 / 2, tol / 10 * objective)
        if error.any():
            extra = points.loss(np.hypot(points.r_norm, error)) - points.loss(points.r_norm)
            objective, gap = objective + extra, gap + extra
            error /= data.y_norm or 1.0
            columns = np.where(error > stationarity, -1, columns)
            stationarity = np.maximum(stationarity, error)
            if form.loss is Loss.NONE:  # there the intercept is constrained, not chosen
                feasibility = np.maximum(feasibility, error)
    gap = np.fmin(gap, objective)  # no objective here is negative
    optimal = (feasibility <= FEASIBLE) & (gap <= tol * np.maximum(objective, points.floor))
    optimal &= objective < np.inf
    is_radius = form.role is Role.RADIUS
    penalties = finding.level if is_radius else points.values
    radii = points.norm if form.ridge is None else np.abs(points.coefs) @ problem.l1_weights
    used = points.residuals.used
    on_support = points.coefs[:, used]  # a copy, which the caller cannot change later
    return [
        Certificate(
            optimal=bool(optimal[k]),
            gap=gap.item(k),
            objective=objective.item(k),
            tol=tol,
            stationarity=stationarity.item(k),
            feasibility=feasibility.item(k),
            complementarity=finding.complementarity.item(k),
            worst_column=(data.name(j) if j >= 0 else "intercept") if stationarity[k] else None,
            penalty=penalties.item(k),
            radius=radii.item(k),
            _uniqueness=partial(
                _decide_uniqueness, problem, value, used, on_support[k], multipliers
            ),
        )
        for k, (value, j) in enumerate(zip(points.values.tolist(), columns.tolist(), strict=True))
    ]


def _intercept_error(
    points: Points, residuals: Residuals, intercepts: Array
) -> tuple[Array, Array]:
    """The distance from the best intercept beyond rounding, and the size of that rounding."""
    data = points.data
    used = residuals.used
    size = np.abs(points.coefs[:, used]) @ (np.abs(data.means[used]) + data.norms[used])
    rounding = 16 * EPS * (size + abs(data.y_mean) + data.y_norm)
    return np.maximum(np.abs(intercepts - residuals.intercepts) - rounding, 0.0), rounding


def _decide_uniqueness(
    problem: StandardEstimator, value: float, used: Array, on_support: Array, hint: Array | None
) -> bool | None:
    if not problem.data.is_unchanged:
        return None
    coef, design = np.zeros((1, problem.d)), Design(problem.data)
    coef[0, used] = on_support
    point = Points(problem, design, np.array([value]), coef, design.residuals(coef))
    dual, finding = _best_dual(point, hint, 64 * EPS * max(point.objective[0], point.floor))
    return is_unique(point, dual, float(finding.level[0]), float(finding.gap[0]))
