"""The tables of docs/inference.md: how often `debias` covers, and how long it takes."""

import argparse
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from benchmarks.markdown import show_table
from benchmarks.stopwatch import Work, seconds
from scipy.signal import lfilter

import workbench as wb
from problems.data.inputs import Array

HIDIMSTAT = """
import sys, time, numpy as np
from hidimstat import DesparsifiedLasso
X, y = np.load(sys.argv[1]).values()
for columns in (20, None):  # the first only warms it up
    start = time.process_time()
    DesparsifiedLasso().fit_importance(X[:, :columns], y)
print(time.process_time() - start)
"""


@dataclass(frozen=True)
class Case:
    """Columns of unit variance, and true coefficients of 0.5 to 2 in size, in random places."""

    design: str
    n: int
    d: int
    true: int
    twist: str = ""
    loss: str = "squares"

    def draw(self, rng: np.random.Generator, genes: Array | None) -> tuple[wb.Lasso, Array]:
        X, theta = self._columns(rng, genes), np.zeros(self.d)
        sizes = rng.uniform(0.5, 2, self.true)
        if self.twist == "sizes 2, 2/2, 2/3, ...":
            sizes = 2 / np.arange(1, self.true + 1)
        if self.twist == "five neighbours of one sign":
            theta[:5] = sizes
        else:
            theta[rng.choice(self.d, self.true, False)] = sizes * rng.choice([-1, 1], self.true)
        noise = rng.normal(size=self.n)
        weights = rng.lognormal(size=self.n) if "weights" in self.twist else None
        if self.twist == "t3 noise":
            noise = rng.standard_t(3, self.n) / 3**0.5
        if self.twist == "noise in proportion to a true column":
            noise *= X[:, theta.nonzero()[0][0]]
        if self.twist == "precision weights":
            noise /= np.sqrt(np.asarray(weights))
        y = X @ theta + noise if self.loss == "squares" else X @ theta > rng.logistic(size=self.n)
        return wb.Lasso(X, y, loss=self.loss, weights=weights), theta

    def _columns(self, rng: np.random.Generator, genes: Array | None) -> Array:
        Z = rng.normal(size=(self.n, self.d))
        if self.design == "AR 0.9":
            Z[:, 1:] *= (1 - 0.9**2) ** 0.5
            return lfilter([1.0], [1.0, -0.9], Z)
        if self.design in ("equicorrelated 0.8", "blocks of 20 at 0.8"):
            width = 20 if "blocks" in self.design else self.d
            shared = rng.normal(size=(self.n, self.d // width)).repeat(width, axis=1)
            return 0.2**0.5 * Z + 0.8**0.5 * shared
        if self.design == "binary 0.1":
            return (rng.random(Z.shape) < 0.1) / 0.3
        if self.design == "riboflavin" and genes is not None:
            X = genes[:, rng.choice(genes.shape[1], self.d, replace=False)]
            return X / X.std(axis=0)
        return Z


SIX = [
    Case(design, n, 500, true)
    for n, true in ((100, 3), (200, 15))
    for design in ("independent", "AR 0.9", "equicorrelated 0.8")
]
FRESH = [
    Case("AR 0.9", 100, 300, 5, "t3 noise"),
    Case("AR 0.9", 100, 300, 5, "five neighbours of one sign"),
    Case("AR 0.9", 150, 300, 30, "sizes 2, 2/2, 2/3, ..."),
    Case("blocks of 20 at 0.8", 150, 300, 8),
    Case("binary 0.1", 150, 300, 8),
    Case("riboflavin", 71, 300, 3),
    Case("independent", 200, 300, 5, "sampling weights"),
    Case("independent", 200, 300, 5, "precision weights"),
    Case("AR 0.9", 500, 50, 10),
    Case("independent", 200, 20, 1, "noise in proportion to a true column"),
    Case("independent", 100, 110, 1, "noise in proportion to a true column"),
    Case("independent", 100, 110, 30),
    Case("independent", 100, 110, 50),
]
LOGISTIC = [
    replace(case, loss="logistic")
    for case in (*SIX, Case("independent", 400, 200, 10), Case("AR 0.9", 500, 50, 10))
]
SUITES = {"six": SIX, "fresh": FRESH, "logistic": LOGISTIC}
HEADER = (
    *("Design", "Rows x columns", "Effects", "True covered", "Null covered", "Length"),
    *("Effects found", "Any false finding", "Refused"),
)


def coverage(case: Case, draws: int, seed: int, genes: Array | None) -> list[str]:
    """Every draw has its own X, so the draws are independent and give the Monte Carlo error."""
    found = []
    for draw in range(draws):
        problem, theta = case.draw(np.random.default_rng([seed, draw]), genes)
        try:
            result = wb.debias(problem, n_jobs=1)
        except wb.InputError:
            continue
        covers, is_true = (result.lower <= theta) & (theta <= result.upper), theta != 0
        length, are_real = np.median(result.upper - result.lower), is_true[result.significant]
        shares = covers[is_true].mean(), covers[~is_true].mean()
        found.append((*shares, length, are_real.sum() / case.true, not are_real.all()))
    means, errors = np.mean(found, axis=0), np.std(found, axis=0) / (len(found) - 1) ** 0.5
    return [
        ", ".join(filter(None, (case.design, case.twist))),
        f"{case.n} x {case.d}",
        str(case.true),
        *(f"{mean:.3f} ± {error:.3f}" for mean, error in zip(means[:2], errors[:2], strict=True)),
        *(f"{mean:.2f}" for mean in means[2:]),
        f"{draws - len(found)} of {draws}",
    ]


def timings(riboflavin: Path | None, hidimstat: str | None) -> Iterator[list[str]]:
    """Processor seconds once the kernels are loaded, and this process's largest memory so far."""

    def timed(name: str, work: Work) -> list[str]:
        taken, peak = seconds(work), resource.getrusage(resource.RUSAGE_SELF)
        return [name, f"{taken:.2f}", f"{peak.ru_maxrss / 1024:.0f}"]

    for case in SIX[3:]:
        problem = case.draw(np.random.default_rng(0), None)[0]
        wb.debias(problem, n_jobs=1)
        name = f"200 x 500, {case.design}"
        yield timed(f"`debias`, {name}", partial(wb.debias, problem, n_jobs=1))
        if hidimstat:
            with tempfile.NamedTemporaryFile(suffix=".npz") as file:
                np.savez(file.name, problem.X, problem.y)
                printed = subprocess.check_output([hidimstat, "-c", HIDIMSTAT, file.name])
            yield [f"hidimstat, {name}", f"{float(printed.split()[-1]):.2f}", ""]
    if riboflavin:
        data = np.load(riboflavin)
        genes = wb.Lasso(data["X"], data["y"], standardize=True)
        yield timed("`debias`, riboflavin", lambda: wb.debias(genes, n_jobs=1))
        name = "`stability`, riboflavin, 1,000 draws"
        yield timed(name, lambda: wb.stability(genes, draws=1000, n_jobs=1))


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=[*SUITES, "times"])
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--riboflavin", type=Path, help="an .npz file with its X and y")
    parser.add_argument("--hidimstat", help="a Python that has it installed")
    options = parser.parse_args(arguments)
    genes = np.load(options.riboflavin)["X"] if options.riboflavin else None
    for part in options.parts:
        if part == "times":
            show_table(("Task", "Seconds", "MB"), timings(options.riboflavin, options.hidimstat))
            continue
        cases = [case for case in SUITES[part] if case.design != "riboflavin" or genes is not None]
        rows = (coverage(case, options.draws, options.seed, genes) for case in cases)
        show_table(HEADER, rows)


if __name__ == "__main__":
    main(sys.argv[1:])
