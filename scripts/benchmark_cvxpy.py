"""Time `problem.solve(method="workbench")` against `problem.solve()` on models in plain CVXPY.

Every timing is of a problem that has not been solved before. Our value must agree with Clarabel's,
since OSQP, which CVXPY picks for a quadratic program, stops early.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
from benchmarks.markdown import header, row

import workbench.cvxpy  # noqa: F401

AGREEMENT = 1e-6  # of the objective
COLUMNS = "Model", "`solve()`, ms", "Its solver", "Ours, ms", "Backend", "Ratio", "From Clarabel"


def models(n: int, d: int) -> dict[str, Callable[[], cp.Problem]]:
    """Each builds its problem afresh. The penalties keep a few dozen coefficients."""
    rng = np.random.default_rng(0)
    X, truth = rng.normal(size=(n, d)), np.r_[rng.choice([-1.0, 1.0], 10), np.zeros(d - 10)]
    signal, noise = X @ truth, rng.normal(size=n)
    y, wild = signal + noise, signal + rng.standard_t(2, n)
    labels, counts = 1.0 * (signal + rng.logistic(size=n) > 0), rng.poisson(np.exp(signal / 4))
    Y = X[:, :10] @ rng.normal(size=(10, 3)) + rng.normal(size=(n, 3))
    classes, groups = np.eye(3)[Y.argmax(axis=1)], np.arange(d).reshape(-1, 5)
    levels = np.repeat(rng.normal(size=6), d // 6)
    stepped, series = X @ levels + noise, levels + rng.normal(size=d) / 2
    returns = rng.normal(size=(n, 5)) @ rng.normal(size=(5, d)) / 200 + X / 100
    means, covariance = returns.mean(axis=0), np.cov(returns.T)
    b, b0, B, B0 = cp.Variable(d), cp.Variable(), cp.Variable((d, 3)), cp.Variable((1, 3))

    def least(objective: Any, *constraints: Any) -> cp.Problem:
        return cp.Problem(cp.Minimize(objective), list(constraints))

    def squares(response: np.ndarray = y) -> Any:
        return cp.sum_squares(X @ b + b0 - response) / (2 * n)

    def by_group() -> Any:
        return sum(cp.norm(b[g]) for g in groups)

    def logistic() -> Any:
        return cp.sum(cp.logistic(X @ b + b0) - cp.multiply(labels, X @ b + b0)) / n

    def multinomial() -> Any:
        eta = X @ B + B0
        return (cp.sum(cp.log_sum_exp(eta, axis=1)) - cp.sum(cp.multiply(classes, eta))) / n

    def pinball(r: Any) -> Any:
        return cp.mean(cp.maximum(0.8 * r, -0.2 * r))

    def portfolio(covariance: np.ndarray) -> cp.Problem:
        utility = means @ b - 20 * cp.quad_form(b, cp.psd_wrap(covariance))
        return cp.Problem(cp.Maximize(utility), [cp.sum(b) == 1, b >= 0])

    return {
        "Lasso": lambda: least(squares() + 0.15 * cp.norm1(b)),
        "Constrained lasso": lambda: least(squares(), cp.norm1(b) <= 9),
        "Elastic net": lambda: least(squares() + 0.15 * cp.norm1(b) + 0.05 * cp.sum_squares(b)),
        "Logistic, 0 and 1": lambda: least(logistic() + 0.04 * cp.norm1(b)),
        "Logistic, signs": lambda: least(
            cp.mean(cp.logistic(-cp.multiply(2 * labels - 1, X @ b + b0))) + 0.04 * cp.norm1(b)
        ),
        "Poisson": lambda: least(
            (cp.sum(cp.exp(X @ b + b0)) - counts @ (X @ b + b0)) / n + 0.15 * cp.norm1(b)
        ),
        "Huber": lambda: least(cp.mean(cp.huber(X @ b + b0 - wild)) + 0.25 * cp.norm1(b)),
        "Multinomial": lambda: least(multinomial() + 0.05 * cp.sum(cp.abs(B))),
        "Absolute loss": lambda: least(cp.norm1(X @ b + b0 - wild) / n + 0.12 * cp.norm1(b)),
        "Quantile": lambda: least(pinball(wild - X @ b - b0) + 0.05 * cp.norm1(b)),
        "Square-root lasso": lambda: least(cp.norm(X @ b + b0 - y) / n**0.5 + 0.15 * cp.norm1(b)),
        "Group lasso": lambda: least(squares() + 0.25 * by_group()),
        "Sparse-group lasso": lambda: least(squares() + 0.15 * by_group() + 0.07 * cp.norm1(b)),
        "Logistic group lasso": lambda: least(logistic() + 0.07 * by_group()),
        "Several responses": lambda: least(
            cp.sum_squares(X @ B - Y) / (2 * n) + 0.2 * cp.mixed_norm(B, 2, 1)
        ),
        "Fused lasso": lambda: least(squares(stepped) + 2 * cp.tv(b)),
        "Sparse fused lasso": lambda: least(squares() + 0.1 * cp.tv(b) + 0.1 * cp.norm1(b)),
        "Logistic fused lasso": lambda: least(logistic() + 0.02 * (cp.tv(b) + cp.norm1(b))),
        "Square-root fused lasso": lambda: least(
            cp.norm(X @ b + b0 - stepped) / n**0.5 + 0.3 * cp.tv(b)
        ),
        "Fused signal": lambda: least(cp.sum_squares(b - series) / 2 + 3 * cp.tv(b)),
        "Trend filter": lambda: least(cp.sum_squares(b - series) + 50 * cp.norm1(cp.diff(b, 2))),
        "Basis pursuit": lambda: least(cp.norm1(b), X @ b == signal),
        "Basis pursuit, noisy": lambda: least(cp.norm1(b), cp.norm(X @ b - y) <= n**0.5),
        "Dantzig selector": lambda: least(cp.norm1(b), cp.norm_inf(X.T @ (y - X @ b)) <= 0.2 * n),
        "Portfolio": lambda: portfolio(covariance + 1e-5 * np.eye(d)),
        "Portfolio, singular": lambda: portfolio(covariance),
    }


def timed(build: Callable[[], cp.Problem], repeats: int, **how: str) -> tuple[float, cp.Problem]:
    """The least seconds, and the last problem."""
    seconds = []
    for _ in range(repeats):
        problem, start = build(), time.perf_counter()
        problem.solve(**how)
        seconds.append(time.perf_counter() - start)
    return min(seconds), problem


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--columns", type=int, default=600, help="a multiple of 30")
    parser.add_argument("--repeats", type=int, default=3)
    arguments, ratios = parser.parse_args(), []
    print(*header(*COLUMNS), sep="\n")
    for name, build in models(arguments.rows, arguments.columns).items():
        ours, answer = timed(build, arguments.repeats + 1, method="workbench")  # one loads kernels
        theirs, peer = timed(build, arguments.repeats)
        is_accurate = peer.solver_stats.solver_name == cp.CLARABEL
        expected = peer.value if is_accurate else build().solve(cp.CLARABEL, tol_gap_abs=1e-12)
        difference = abs(answer.value / expected - 1)
        if not (answer.status == cp.OPTIMAL and difference <= AGREEMENT):
            raise SystemExit(f"{name}: we found {answer.value}, and Clarabel {expected}.")
        ratios.append(theirs / ours)
        plain = f"{1e3 * theirs:,.0f}", peer.solver_stats.solver_name.lower()
        own = f"{1e3 * ours:.1f}", answer.solver_stats.solver_name
        print(row(name, *plain, *own, f"{ratios[-1]:.0f}", f"{difference:.0e}"), flush=True)
    print(f"\nThe geometric mean of the ratios is {statistics.geometric_mean(ratios):.0f}.")


if __name__ == "__main__":
    main()
