"""Solve badly scaled CVXPY models with method="workbench", and count wrong answers and refusals.

    python scripts/sweep_cone_programs.py [--seeds N] [--verbose] [FAMILY ...]

Each model is written twice. The plain form has data near one, and a solver at a tight tolerance
gives its optimum. The disguised form is the same problem with its columns shifted and rescaled,
and its response and objective in other units. The data lie on a binary grid and the units are
powers of two, so that the two forms are equivalent with no rounding at all.
"""

import argparse
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

import workbench as wb
import workbench.cvxpy

N, D = 40, 5
WRONG = 1.1e-6  # the default tolerance, and a tenth more for the error of the plain form's optimum
DISGUISES = ("none", "units", "columns", "shifts", "all")


class Draw:
    """One regression in one disguise. `fit` and `coef` are in the response's units."""

    def __init__(self, seed: int, disguise: str) -> None:
        rng, units = np.random.default_rng(seed), np.random.default_rng([seed, 1])
        self.plain = self._on_grid(rng.normal(size=(N, D)))
        self.signal = self.plain @ np.array([1.0, -2.0, 0.5, 0.0, 0.0])
        self.noisy = self._on_grid(self.signal + rng.normal(size=N))
        self.walk = self._on_grid(7 + np.cumsum(rng.normal(size=200)) / 16)
        self.counts = rng.poisson(np.exp(self.signal / 2))
        self.penalty = 2.0 ** rng.integers(-4, 3)

        def powers(kind: str, low: int, high: int, size: int | None = None) -> Any:
            return 2.0 ** (units.integers(low, high + 1, size) * (disguise in (kind, "all")))

        self.unit, self.worth = powers("units", -24, 24), powers("units", -24, 24)
        self.scales = powers("columns", -20, 20, D)
        shifts = (powers("shifts", 10, 27, D) - 1) * (np.arange(D) < 2)
        self.X, self.y = (self.plain + shifts) * self.scales, self.unit * self.noisy
        self.theta = cp.Variable(D)
        self.fit = self.X @ self.theta + cp.Variable()
        self.coef = cp.multiply(self.scales, self.theta)
        self.l1 = self.penalty * cp.norm1(self.coef)

    @staticmethod
    def _on_grid(values: Any) -> Any:
        return np.round(256 * values) / 256

    def minimise(self, objective: Any, degree: int, *constraints: Any) -> "Model":
        """`objective` is in the response's units to the power `degree`."""
        problem = cp.Problem(cp.Minimize(self.worth * objective), list(constraints))
        return Model(problem, self.worth * self.unit**degree)


@dataclass(frozen=True)
class Model:
    problem: cp.Problem
    factor: float  # its optimum over the plain form's


def trend_filter(d: Draw) -> Model:
    x, weight = cp.Variable(d.walk.size), d.unit * d.penalty * 16
    loss = cp.sum_squares(d.unit * d.walk - x)
    return d.minimise(loss + weight * cp.norm1(cp.diff(x, 3)), 2)


def basis_pursuit(d: Draw) -> Model:
    z = cp.Variable(N)
    rows = (d.plain * d.scales).T @ z == d.unit * d.scales * d.plain[0]
    return d.minimise(cp.norm1(z), 1, rows)


def portfolio(d: Draw) -> Model:
    risk = cp.quad_form(d.theta, cp.psd_wrap(np.outer(d.scales, d.scales) * (d.plain.T @ d.plain)))
    gain = d.unit * d.noisy[:D] @ d.coef
    budget = [cp.sum(d.coef) == d.unit, d.theta >= 0]
    return Model(cp.Problem(cp.Maximize(d.worth * (gain - risk)), budget), d.worth * d.unit**2)


def graphical_lasso(d: Draw) -> Model:
    K = cp.Variable((D, D), symmetric=True)
    scales = np.outer(*[2 ** np.round(np.log2(d.scales) / 2)] * 2)
    plain = cp.multiply(scales, K)
    fit = cp.trace(d.plain.T @ d.plain / 32 @ plain) - cp.log_det(plain)
    return d.minimise(fit + d.penalty / 16 * cp.sum(cp.abs(plain)), 0)


def nuclear_norm(d: Draw) -> Model:
    B = cp.Variable((D, 2))
    residual = (d.plain * d.scales) @ B - d.unit * np.c_[d.noisy, d.signal]
    return d.minimise(cp.norm(residual, "fro") + cp.normNuc(np.diag(d.scales) @ B), 1)


def logistic(d: Draw) -> Model:
    margins = cp.multiply(np.where(d.noisy > 0, 1, -1), d.fit) / d.unit
    return d.minimise(cp.sum(cp.logistic(-margins)) + d.l1 / d.unit, 0)


def poisson(d: Draw) -> Model:
    eta = d.fit / d.unit
    return d.minimise(cp.sum(cp.exp(eta)) - d.counts @ eta + d.l1 / d.unit, 0)


FAMILIES: dict[str, Callable[[Draw], Model]] = {
    "absolute": lambda d: d.minimise(cp.norm1(d.fit - d.y) + d.l1, 1),
    "huber": lambda d: d.minimise(cp.sum(cp.huber(d.fit - d.y, d.unit)) + d.unit * d.l1, 2),
    "fused": lambda d: d.minimise(cp.sum_squares(d.fit - d.y) + d.unit * cp.tv(d.coef), 2),
    "root": lambda d: d.minimise(cp.norm(d.fit - d.y) + d.l1 / 8, 1),
    "band": lambda d: d.minimise(d.l1, 1, cp.abs(d.fit - d.y) <= 3.5 * d.unit),
    "ellipsoid": lambda d: d.minimise(d.l1, 1, cp.sum_squares(d.fit - d.y) <= 64 * d.unit**2),
    "power": lambda d: d.minimise(cp.pnorm(d.fit - d.y, 1.5, approx=False) + d.l1 / 8, 1),
    **{
        family.__name__: family
        for family in (
            logistic,
            poisson,
            trend_filter,
            basis_pursuit,
            portfolio,
            graphical_lasso,
            nuclear_norm,
        )
    },
}


def plain_optimum(family: str, seed: int) -> float:
    tight = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-11)
    with warnings.catch_warnings(action="ignore"):
        return FAMILIES[family](Draw(seed, "none")).problem.solve(cp.CLARABEL, **tight)


def outcome(family: str, seed: int, disguise: str, optimum: float) -> str:
    """`optimal`, `optimal_inaccurate`, `refused`, or one of the statuses with `wrong` before it."""
    model = FAMILIES[family](Draw(seed, disguise))
    try:
        value = model.problem.solve(method="workbench") / model.factor
    except wb.NotCertified:
        return "refused"
    is_right = value == optimum or abs(value - optimum) <= WRONG * abs(optimum)
    return model.problem.status if is_right else f"wrong {model.problem.status}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=", ".join(FAMILIES))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument(
        "--verbose", action="store_true", help="name each model that is not optimal"
    )
    arguments = parser.parse_args()
    counts: dict[str, Counter[str]] = {disguise: Counter() for disguise in DISGUISES}
    for family in arguments.families or FAMILIES:
        for seed in range(arguments.seeds):
            optimum = plain_optimum(family, seed)
            for disguise in DISGUISES:
                result = outcome(family, seed, disguise, optimum)
                counts[disguise][result] += 1
                if arguments.verbose and result != cp.OPTIMAL:
                    print(family, seed, disguise, result, flush=True)
    total = sum(counts.values(), Counter())
    for disguise, count in (*counts.items(), ("total", total)):
        print(f"{disguise:8}", ", ".join(f"{n} {result}" for result, n in count.most_common()))
    return int(any(result.startswith("wrong") for result in total))


if __name__ == "__main__":
    raise SystemExit(main())
