"""Time the generalised lasso and monotone fits against their targets, and print Markdown tables.

Our times include the declaration and the certificate. `pip install condat-tv` adds that peer.
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

import workbench as wb

Work = Callable[[], Any]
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


def seconds(work: Work, repeats: int) -> float:
    """The least processor time of several runs."""
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def megabytes(work: Work) -> float:
    """The peak of NumPy's and Python's memory. A sparse factorisation's own is not seen."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def races(repeats: int) -> Iterator[tuple[str, ...]]:
    yield "Work", "Ours", "Peer", "Result", "Target"
    for n in (100_000, 1_000_000) if find_spec("condat_tv") else ():
        from condat_tv import tv_denoise

        work, y = generalised(fused)(n), fused(n)[1]
        error = np.abs(work().coef - tv_denoise(y, JUMP)).max()
        ours, peer = seconds(work, repeats), seconds(partial(tv_denoise, y, JUMP), repeats)
        times = f"{ours * 1e3:.0f} ms", f"`condat-tv`: {peer * 1e3:.1f} ms"
        result = f"{ours / peer:.1f} times its time, equal to {error:.0e}"
        yield f"Fused signal, {n:,} points", *times, result, "10 times, 1e-9"
    for name, data, size, solver, target in (
        ("Trend filter, 20,000 points", trend, 20_000, cp.CLARABEL, 5),
        ("Fused regression, 200 x 600", regression, 600, None, 10),
    ):
        ours, arguments = seconds(generalised(data)(size), repeats), data(size)
        peer = seconds(partial(plain_cvxpy, solver, *arguments), 1)
        times = (
            f"{ours * 1e3:.0f} ms",
            f"{'Clarabel' if solver else 'Plain CVXPY'}: {peer * 1e3:.0f} ms",
        )
        yield name, *times, f"{peer / ours:.1f} times as fast", f"{target} times"


def growth(repeats: int) -> Iterator[tuple[str, ...]]:
    yield "Work", "Size", "Time", "Memory", "Time at ten times the size", "Memory there"
    for name, at, size in (
        ("Fused signal", generalised(fused), 100_000),
        ("Trend filter", generalised(trend), 10_000),
        ("Image", generalised(image), 2_500),
        ("Isotonic signal", isotonic, 10_000),
        ("Fused regression, 200 rows", generalised(regression), 600),
        ("Monotone lasso, 200 rows", monotone, 200),
    ):
        (taken, held), (later, more) = (
            (seconds(work, repeats), megabytes(work)) for work in (at(size), at(10 * size))
        )
        ratios = f"{later / taken:.1f} times", f"{more / held:.1f} times"
        yield name, f"{size:,}", f"{taken * 1e3:.0f} ms", f"{held:.0f} MB", *ratios


def paths(repeats: int) -> Iterator[tuple[str, ...]]:
    yield "Path of 100 penalties", "1,000 points", "10,000 points"
    for name, data in (("Fused signal", fused), ("Trend filter", trend)):
        problems = [wb.GeneralizedLasso(*data(n)) for n in (1_000, 10_000)]
        yield name, *(f"{seconds(partial(wb.path, p), 1):.2f} s" for p in problems)


def main() -> None:
    tables = {table.__name__: table for table in (races, growth, paths)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=list(tables), default=list(tables))
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    for data in (fused, trend):  # loads the kernels, off the clock
        generalised(data)(20_000)()
    for name in options.tables:
        header, *rows = tables[name](options.repeats)
        lines = (header, ["---"] * len(header), *rows)
        print(*(f"| {' | '.join(line)} |" for line in lines), "", sep="\n")


if __name__ == "__main__":
    main()
