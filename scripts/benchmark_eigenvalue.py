"""How tight the restricted eigenvalue's bracket gets on fresh Gaussian designs, and how soon.

Run it as `python scripts/benchmark_eigenvalue.py [--quick] [--seed N]`.
It exits with 1 if a target is missed.
"""

import argparse
import os
import sys
import time
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.linalg import toeplitz

import workbench as wb

CORRELATIONS = {
    "independent": lambda lags: 1.0 * (lags == 0),
    "Toeplitz 0.5": lambda lags: 0.5**lags,
    "equicorrelated 0.5": lambda lags: np.where(lags == 0, 1, 0.5),
}
SCS_PATIENCE = 5  # SCS gets this many times the target's seconds
HEADINGS = (
    "n, d, k",
    "Design",
    "alpha",
    "Target",
    "lower / upper",
    "Seconds to target",
    "On SCS",
    "Speed-up",
)


@dataclass(frozen=True)
class Target:
    rows: int
    columns: int
    size: int
    ratio: float
    seconds: float


TARGETS = (Target(60, 80, 3, 0.95, 2), Target(100, 200, 3, 0.92, 4), Target(200, 400, 5, 0.85, 20))


def draw(
    target: Target, design: str, alpha: float, random: np.random.Generator
) -> wb.RestrictedEigenvalue:
    """A design on which the condition holds, since otherwise there is no ratio to reach."""
    root = np.linalg.cholesky(toeplitz(CORRELATIONS[design](np.arange(target.columns))))
    while True:
        X = random.standard_normal((target.rows, target.columns)) @ root.T
        support = random.choice(target.columns, target.size, replace=False)
        problem = wb.RestrictedEigenvalue(X, support, alpha)
        if wb.decide_eigenvalue(problem).verdict != "fails":
            return problem


def race(
    problem: wb.RestrictedEigenvalue, backend: str, ratio: float, limit: float
) -> tuple[float, float]:
    """The seconds spent on the way to `ratio`, and the ratio reached."""
    start = time.perf_counter()
    reached = wb.solve(problem, backend, tol=1 - ratio, time_limit=limit).ratio
    return time.perf_counter() - start, reached


def against_scs(problem: wb.RestrictedEigenvalue, target: Target, native: float) -> list[str]:
    seconds, reached = race(problem, "scs", target.ratio, SCS_PATIENCE * target.seconds)
    if reached >= target.ratio:
        return [f"{seconds:.1f}", f"{seconds / native:.0f}x"]
    return [f"only {reached:.2f} after {seconds:.1f}", f"over {seconds / native:.0f}x"]


def show(cells: list[str] | tuple[str, ...]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one design, at the smallest size")
    parser.add_argument("--seed", type=int, help="by default a fresh one, which is printed")
    options = parser.parse_args(arguments)
    seed = int(np.random.default_rng().integers(10**6)) if options.seed is None else options.seed
    random = np.random.default_rng(seed)

    # SCS runs in a child process, which gets one thread as the native solver does.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    for backend in ("native", "scs"):  # so that no row pays for imports
        wb.solve(wb.RestrictedEigenvalue(np.eye(3), [0]), backend)

    print(f"Restricted eigenvalue, seed {seed}. SCS runs on the independent designs.\n")
    show(HEADINGS)
    show(["---"] * len(HEADINGS))
    count = 1 if options.quick else None
    all_met = True
    for target, design, alpha in product(TARGETS[:count], list(CORRELATIONS)[:count], (1, 3)):
        problem = draw(target, design, alpha, random)
        seconds, reached = race(problem, "native", target.ratio, target.seconds)
        met = reached >= target.ratio and seconds <= target.seconds
        all_met &= met
        best = wb.solve(problem, time_limit=target.seconds).ratio
        compared = met and design == "independent"
        show(
            [
                f"{target.rows}, {target.columns}, {target.size}",
                design,
                str(alpha),
                f"{target.ratio} in {target.seconds:g} s",
                f"{np.floor(best * 1000) / 1000:.3f}",
                f"{seconds:.2f}" if met else "missed",
                *(against_scs(problem, target, seconds) if compared else ["", ""]),
            ]
        )
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
