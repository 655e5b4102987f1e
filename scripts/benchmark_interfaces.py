"""Time one fit of each loss through each way in, and the first fits after installing."""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cvxpy as cp
import numpy as np
import pandas as pd
from benchmarks.inputs import INPUTS
from benchmarks.losses import THRESHOLD
from benchmarks.markdown import Rows, figure
from benchmarks.ours import declare
from benchmarks.stopwatch import run, seconds
from benchmarks.suites import first_penalty
from benchmarks.task import Task

import workbench as wb
import workbench.cvxpy
from workbench import cli
from workbench import sklearn as estimators

CASES = (
    "medium",
    "logistic-medium",
    "poisson",
    "multinomial",
    "cox",
    "responses",
    "huber",
    "quantile",
)
FLAGS = {
    "cox": ["--loss=cox", "--target=y0", "--event=y1", "--ties=breslow"],
    "responses": ["--estimator=group-lasso", "--target=y0,y1,y2,y3,y4"],
    "huber": ["--loss=huber", "--target=y0", f"--threshold={THRESHOLD}"],
}
# Each first fit, in the order in which one new process makes them.
FIRST_FITS = {
    "Cross-validating a lasso, with the imports": "wb.cross_validate(wb.Lasso(X, y))",
    "Then a logistic lasso": "wb.solve(wb.Lasso(X, y > 0, 0.03, loss='logistic'))",
    "Then a logistic path": "wb.path(wb.Lasso(X, y > 0, loss='logistic'))",
    "Then a Poisson lasso": "wb.solve(wb.Lasso(X, y**2, 1, loss='poisson'))",
    "Then a group lasso": "wb.solve(wb.GroupLasso(X, y, 0.1, np.arange(500) // 5))",
    "Then a group-lasso path": "wb.path(wb.GroupLasso(X, y, None, np.arange(500) // 5))",
    "Then a quantile lasso": "wb.solve(wb.Lasso(X, y, 0.05, loss='quantile'))",
    "Then a fused signal": "wb.solve(wb.GeneralizedLasso(None, X.ravel(), 1e-4, D))",
}
SETTING = """
import numpy as np, workbench as wb
X = np.random.default_rng(0).normal(size=(200, 501))
X, y = X[:, 1:], X[:, :11].sum(axis=1)
D = wb.differences(X.size)
"""


def in_sklearn(task: Task, lam: float) -> Any:
    logistic = partial(estimators.LogisticRegression, C=1 / (lam * len(task.y)), l1_ratio=1)
    make: Callable[[], Any] | None = {
        "squares": partial(estimators.Lasso, alpha=lam),
        "logistic": logistic,
        "multinomial": logistic,
        "responses": partial(estimators.MultiTaskLasso, alpha=lam),
        "quantile": partial(estimators.QuantileRegressor, alpha=lam),
    }.get(task.loss)
    return make and (lambda: make().fit(task.X, task.y))


def in_cvxpy(task: Task, lam: float) -> None:
    X, y, n = task.X, task.y, len(task.y)
    y = np.eye(int(y.max()) + 1)[y.astype(int)] if task.loss == "multinomial" else y
    coef = cp.Variable((X.shape[1], *y.shape[1:]))
    eta = X @ coef + cp.Variable((1, *y.shape[1:]))
    total = {
        "squares": lambda: cp.sum_squares(y - eta) / 2,
        "responses": lambda: cp.sum_squares(y - eta) / 2,
        "logistic": lambda: cp.sum(cp.logistic(eta)) - y @ eta,
        "poisson": lambda: cp.sum(cp.exp(eta)) - y @ eta,
        "multinomial": lambda: cp.sum(cp.log_sum_exp(eta, axis=1)) - cp.sum(cp.multiply(y, eta)),
        "huber": lambda: cp.sum(cp.huber(y - eta, THRESHOLD)) / 2,
        "quantile": lambda: cp.norm1(y - eta) / 2,
    }[task.loss]()
    norm = cp.mixed_norm(coef, 2, 1) if task.loss == "responses" else cp.sum(cp.abs(coef))
    cp.Problem(cp.Minimize(total / n + lam * norm)).solve(method="workbench")


def on_command_line(task: Task, lam: float, file: Path) -> None:
    flags = FLAGS.get(task.loss, [f"--loss={task.loss}", "--target=y0"])
    with contextlib.redirect_stdout(io.StringIO()):
        if cli.main(
            ["fit", str(file), f"--penalty={lam}", "--folds=0", "--no-standardize", *flags]
        ):
            raise SystemExit(f"The command failed on the {task.loss} loss.")


def interfaces(repeats: int) -> Rows:
    """At a fifth of the first penalty. The command is called in this process, and reads a CSV."""
    yield "Loss", "Library, ms", "scikit-learn class", "Plain CVXPY", "Command line"
    for name in CASES:
        task = INPUTS[name].make(np.random.default_rng(2))
        lam = float(first_penalty(task) / 5)
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "table.csv")
            parts = pd.DataFrame(task.y).add_prefix("y"), pd.DataFrame(task.X).add_prefix("x")
            pd.concat(parts, axis=1).to_csv(file, index=False)
            ways = (
                lambda task=task, lam=lam: wb.solve(declare(task, penalty=lam)),
                in_sklearn(task, lam),
                None if task.loss == "cox" else partial(in_cvxpy, task, lam),
                partial(on_command_line, task, lam, file),
            )
            times = [figure(1e3 * seconds(way, repeats + 1)) if way else "" for way in ways]
        yield f"{task.loss.capitalize()}, {len(task.y):,} x {task.X.shape[1]:,}", *times


def first_fits(_: int) -> Rows:
    yield "With an empty cache, at 200 x 500", "Seconds on the clock"
    program = SETTING + "".join(f"{line}; print(flush=True)\n" for line in FIRST_FITS.values())
    with tempfile.TemporaryDirectory() as cache:
        command, before = [sys.executable, "-c", program], time.perf_counter()
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
            for title, _line in zip(FIRST_FITS, process.stdout or (), strict=True):
                before, earlier = time.perf_counter(), before
                yield title, f"{before - earlier:.1f}"


if __name__ == "__main__":
    run(__doc__, lambda: None, interfaces, first_fits)
