"""How tight the restricted eigenvalue's bracket gets at research size, and how soon.

Run it as `python scripts/benchmark_eigenvalue.py [--quick] [--seed N] [--riboflavin FILE.npz]`.
It takes under three minutes, and exits with 1 if a target is missed.
"""

import argparse
import sys
import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
from benchmarks.markdown import header, row

import workbench as wb

GENES = ("LYSC_at", "YOAB_at", "YXLD_at")
VERDICT_SECONDS = 60
HEADINGS = ("n, d, k", "Constant", "Target", "Reached", "Seconds", "Met")


@dataclass(frozen=True)
class Target:
    rows: int
    columns: int
    size: int
    ratio: float
    seconds: float
    is_compatibility: bool = False


TARGETS = (
    Target(200, 400, 5, 0.99, 5),
    Target(400, 1000, 5, 0.95, 60),
    Target(600, 1000, 12, 0.9, 60, is_compatibility=True),
)
QUICK = Target(60, 80, 3, 0.95, 2)


def race(target: Target, seed: int) -> bool:
    """One Gaussian design with alpha 3, until the ratio is reached or the time is up."""
    X = np.random.default_rng(seed).standard_normal((target.rows, target.columns))
    # The compatibility constant is found first and whatever `tol` is, so ask nothing of the other.
    tol = 1 if target.is_compatibility else 1 - target.ratio
    start = time.perf_counter()
    problem = wb.RestrictedEigenvalue(X, range(target.size))
    result = wb.solve(problem, tol=tol, time_limit=target.seconds)
    seconds = time.perf_counter() - start
    ratio = result.compatibility.ratio if target.is_compatibility else result.ratio
    met = ratio >= target.ratio and seconds <= target.seconds
    show(
        f"{target.rows}, {target.columns:,}, {target.size}",
        "compatibility" if target.is_compatibility else "restricted eigenvalue",
        f"{target.ratio} in {target.seconds:g} s",
        f"{np.floor(ratio * 1000) / 1000:.3f}",
        f"{seconds:.1f}",
        "yes" if met else "no",
    )
    return met


def riboflavin(file: str) -> bool:
    """The verdict for three genes among all the standardised columns."""
    data = np.load(file)
    X = pd.DataFrame(data["X"], columns=data["feature_names"])
    start = time.perf_counter()
    problem = wb.RestrictedEigenvalue((X - X.mean()) / X.std(ddof=0), GENES)
    verdict = wb.solve(problem, time_limit=VERDICT_SECONDS).verdict
    seconds = time.perf_counter() - start
    met = verdict != "undecided" and seconds <= VERDICT_SECONDS
    shape, goal = f"{len(X)}, {X.shape[1]:,}, {len(GENES)}", f"a verdict in {VERDICT_SECONDS} s"
    show(shape, "riboflavin", goal, verdict, f"{seconds:.1f}", "yes" if met else "no")
    return met


def show(*cells: str) -> None:
    print(row(*cells), flush=True)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one small design instead")
    parser.add_argument("--seed", type=int, help="by default a fresh one, which is printed")
    parser.add_argument("--riboflavin", help="a file with the arrays X and feature_names")
    options = parser.parse_args(arguments)
    seed = int(np.random.default_rng().integers(10**6)) if options.seed is None else options.seed
    wb.solve(wb.RestrictedEigenvalue(np.eye(3), [0]))  # so that no row pays for imports

    print(f"Restricted eigenvalue, seed {seed}.\n")
    print(*header(*HEADINGS), sep="\n")
    met = [race(target, seed) for target in ([QUICK] if options.quick else TARGETS)]
    if options.riboflavin:
        met.append(riboflavin(options.riboflavin))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
