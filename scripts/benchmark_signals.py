"""Time the generalised lasso and monotone fits against their targets, and print Markdown tables.

Our times include the declaration and the certificate. `pip install condat-tv` adds that peer.
"""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import cvxpy as cp
import numpy as np
from benchmarks.markdown import Rows
from benchmarks.stopwatch import RACE, Work, race, run, scaling, seconds
from scipy import sparse

import workbench as wb

JUMP = 30.0  # the fused signal's penalty times its length, for noise of size one


def noisy(truth: Any) -> Any:
    return truth + np.random.default_rng(0).normal(size=len(truth))


def steps(n: int) -> Any:
    return np.random.default_rng(1).normal(size=20).repeat(n // 20)


def fused(n: int) -> tuple[Any, ...]:
    return None, noisy(steps(n)), JUMP / n, wb.differences(n)


def trend(n: int) -> tuple[Any, ...]:
    return None, noisy(3 * np.abs(np.sin(np.linspace(0, 9, n)))), 0.3, wb.differences(n, 2)


def image(n: int) -> tuple[Any, ...]:
    side = round(n**0.5)
    D, eye = wb.differences(side), sparse.eye_array(side)
    squares = np.arange(side) * 4 // side % 2
    grid = sparse.vstack([sparse.kron(eye, D), sparse.kron(D, eye)], format="csr")
    return None, noisy(2.0 * np.outer(squares, squares).ravel()), 2 / n, grid


def regression(d: int) -> tuple[Any, ...]:
    X = np.random.default_rng(2).normal(size=(200, d))
    return X, noisy(X @ steps(d)), 0.5, wb.differences(d)


def generalised(data: Callable[[int], tuple[Any, ...]]) -> Callable[[int], Work]:
    def at(size: int) -> Work:
        arguments = data(size)
        return lambda: wb.solve(wb.GeneralizedLasso(*arguments))

    return at


def monotone(d: int) -> Work:
    X, _, _, D = regression(d)
    y = noisy(X @ np.sort(steps(d)))
    return lambda: wb.solve(wb.Lasso(X, y, 0.05, inequalities=(-D, 0)))


def isotonic(n: int) -> Work:
    X, y, D = sparse.eye_array(n), noisy(np.linspace(0, 3, n)), wb.differences(n)
    return lambda: wb.solve(wb.Lasso(X, y, 0, intercept=False, inequalities=(-D, 0)))


def plain_cvxpy(solver: str | None, X: Any, y: Any, penalty: float, D: Any) -> None:
    coef = cp.Variable(D.shape[1])
    fitted = coef if X is None else X @ coef + cp.Variable()
    objective = cp.sum_squares(y - fitted) / 2 + len(y) * penalty * cp.norm1(D @ coef)
    cp.Problem(cp.Minimize(objective)).solve(solver=solver)


def races(repeats: int) -> Rows:
    yield RACE
    for n in (100_000, 1_000_000) if find_spec("condat_tv") else ():
        from condat_tv import tv_denoise

        work, y = generalised(fused)(n), fused(n)[1]
        error = np.abs(work().coef - tv_denoise(y, JUMP)).max()
        ours, peer = seconds(work, repeats), seconds(partial(tv_denoise, y, JUMP), repeats)
        name = f"Fused signal, {n:,} points, equal to {error:.0e}"
        yield race(name, ours, "`condat-tv`", peer, "10 times its time, 1e-9")
    for name, data, size, solver, target in (
        ("Trend filter, 20,000 points", trend, 20_000, cp.CLARABEL, 5),
        ("Fused regression, 200 x 600", regression, 600, None, 10),
    ):
        ours, arguments = seconds(generalised(data)(size), repeats), data(size)
        peer = seconds(partial(plain_cvxpy, solver, *arguments), 1)
        yield race(name, ours, "Clarabel" if solver else "CVXPY", peer, f"{target} times as fast")


def growth(repeats: int) -> Rows:
    yield "Work", "Size", "Time", "Memory", "Time at ten times the size", "Memory there"
    for name, at, size in (
        ("Fused signal", generalised(fused), 100_000),
        ("Trend filter", generalised(trend), 10_000),
        ("Image", generalised(image), 2_500),
        ("Isotonic signal", isotonic, 10_000),
        ("Fused regression, 200 rows", generalised(regression), 600),
        ("Monotone lasso, 200 rows", monotone, 200),
    ):
        yield name, f"{size:,}", *scaling(at(size), at(10 * size), repeats)


def paths(repeats: int) -> Rows:
    yield "Path of 100 penalties", "1,000 points", "10,000 points"
    for name, data in (("Fused signal", fused), ("Trend filter", trend)):
        problems = [wb.GeneralizedLasso(*data(n)) for n in (1_000, 10_000)]
        yield name, *(f"{seconds(partial(wb.path, p), 1):.2f} s" for p in problems)


def warm_up() -> None:
    for data in (fused, trend):
        generalised(data)(20_000)()


if __name__ == "__main__":
    run(__doc__, warm_up, races, growth, paths)
