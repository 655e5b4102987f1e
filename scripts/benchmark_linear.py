"""Time the linear programs against their targets, and print Markdown tables.

Our times include the declaration and the certificate.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
from benchmarks.markdown import Rows
from benchmarks.stopwatch import RACE, megabytes, race, run, scaling, seconds
from scipy import sparse
from sklearn.linear_model import QuantileRegressor

import workbench as wb

NOISE, BAND, PENALTY = 0.9, 0.1, 0.03  # each leaves a support of 40 to 200 columns
MODELS: dict[str, Callable[..., Any]] = {
    "Exact basis pursuit": wb.BasisPursuit,
    "Basis pursuit with noise": partial(wb.BasisPursuit, noise=NOISE),
    "Dantzig selector": partial(wb.DantzigSelector, penalty=BAND),
    "Quantile lasso": partial(wb.Lasso, penalty=PENALTY, loss="quantile"),
}


def gaussian(n: int, d: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    return X, X[:, :10] @ rng.normal(size=10) + rng.normal(size=n)


def one_hot(n: int, levels: tuple[int, ...]) -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    X = sparse.hstack([sparse.eye_array(k, format="csr")[rng.integers(k, size=n)] for k in levels])
    return X.tocsc(), X @ rng.laplace(size=sum(levels)) + rng.normal(size=n)


def fit(model: Callable[..., Any], X: Any, y: Any) -> wb.Fit:
    return wb.solve(model(X, y))


def plain_cvxpy(name: str, X: Any, y: Any) -> None:
    coef, n = cp.Variable(X.shape[1]), len(y)
    r, l1 = y - X @ coef - cp.Variable(), cp.norm1(coef)
    objective, constraints = {
        "Exact basis pursuit": (l1, [r == 0]),
        "Basis pursuit with noise": (l1, [cp.norm2(r) <= NOISE * n**0.5]),
        "Dantzig selector": (l1, [cp.norm_inf(X.T @ r) <= BAND * n, cp.sum(r) == 0]),
        "Quantile lasso": (cp.norm1(r) / (2 * n) + PENALTY * l1, []),
    }[name]
    cp.Problem(cp.Minimize(objective), constraints).solve()


def races(repeats: int) -> Rows:
    yield RACE
    X, y = gaussian(200, 600)
    for name, model in MODELS.items():
        ours = seconds(partial(fit, model, X, y), repeats)
        theirs = seconds(partial(plain_cvxpy, name, X, y), 1)
        yield race(f"{name}, 200 x 600", ours, "CVXPY", theirs, "10 times as fast")
    X, y = gaussian(1_000, 200)
    model, peer = partial(wb.Lasso, penalty=0.01, loss="quantile"), QuantileRegressor(alpha=0.01)
    ours, theirs = seconds(partial(fit, model, X, y), repeats), seconds(partial(peer.fit, X, y), 1)
    yield race("Quantile lasso, 1,000 x 200", ours, "scikit-learn", theirs, "5 times as fast")
    X, y = gaussian(200, 2_000)
    theirs = seconds(lambda: wb.path(wb.Lasso(X, y)), repeats)
    for name, work, target in (
        ("Dantzig selector", partial(fit, MODELS["Dantzig selector"], X, y), "20 times, 300 MB"),
        ("Dantzig path", lambda: wb.path(wb.DantzigSelector(X, y)), ""),
    ):
        name += f", 200 x 2,000, in {megabytes(work):.0f} MB"
        yield race(name, seconds(work, repeats), "The lasso's path", theirs, target)


def growth(repeats: int) -> Rows:
    yield "200 x 2,000", "Time", "Memory", "Time at ten times the columns", "Memory there"
    sizes = gaussian(200, 2_000), gaussian(200, 20_000)
    for name, model in MODELS.items():
        small, large = (partial(fit, model, *data) for data in sizes)
        yield name, *scaling(small, large, repeats)


def quantiles(repeats: int) -> Rows:
    yield "Quantile lasso", "One fit", "Path of 100 penalties"
    for name, data in (
        ("300 x 50", gaussian(300, 50)),
        ("20,000 x 50", gaussian(20_000, 50)),
        ("One-hot, 10,000 x 270", one_hot(10_000, (200, 60, 10))),
    ):
        problem = wb.Lasso(*data, 2e-4, loss="quantile")
        times = seconds(partial(wb.solve, problem), repeats), seconds(partial(wb.path, problem), 1)
        yield name, *(f"{each:.3f} s" for each in times)


def warm_up() -> None:
    for model in MODELS.values():
        fit(model, *gaussian(200, 600))


if __name__ == "__main__":
    run(__doc__, warm_up, races, growth, quantiles)
