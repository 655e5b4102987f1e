"""NumPy's and SciPy's BLAS threads slow each other down, so code that uses both runs on one."""

from pkgutil import resolve_name

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import workbench as wb

NATIVE = "workbench.backends.native"
WORK = {
    f"{NATIVE}.linear.interior.cho_factor": lambda X, y: wb.solve(
        wb.Lasso(X, y, 0.001, loss="quantile")
    ),
    f"{NATIVE}.linear.tableau.dger": lambda X, y: wb.path(wb.DantzigSelector(X, y), 10),
    f"{NATIVE}.hinged.solver.finished": lambda X, y: wb.solve(
        wb.GeneralizedLasso(X, y, 0.1, wb.differences(X.shape[1], 2))
    ),
    "scipy.linalg.lapack.dtrtri": lambda X, y: str(wb.solve(wb.Lasso(X, y, 0.1))),
}


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize("name", WORK)
def test_a_step_runs_on_one_thread_and_gives_the_others_back(name, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 100))
    y = X @ rng.normal(size=100) + rng.normal(size=600)
    step, seen = resolve_name(name), set()

    def watched(*arguments, **options):
        seen.update(blas_threads())
        return step(*arguments, **options)

    monkeypatch.setattr(name, watched)
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        if 2 not in before:
            pytest.skip("This BLAS has no threads to limit.")
        WORK[name](X, y)
        assert (seen, blas_threads()) == ({1}, before)
