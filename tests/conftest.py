import os
from pathlib import Path

import pytest

# Test processes run side by side, and BLAS threads would only fight them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def no_default_time_limits():
    """A search that the clock cut short would make a test depend on the machine's speed."""
    with pytest.MonkeyPatch.context() as patch:
        for module in ("workbench.eigenvalue.solve", "workbench.comparison.table"):
            patch.setattr(f"{module}.DEFAULT_TIME_LIMIT", 86_400.0)
        yield


@pytest.fixture(scope="module")
def compiled_kernels():
    """For tests of the last bit, which differs once the clock says to stop interpreting."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("workbench.backends.compiled.PATIENCE", -1.0)
        yield


@pytest.fixture(scope="session")
def reference():
    """The folder of outside reference answers, which the repository does not hold."""
    folder = os.environ.get("WORKBENCH_REFERENCE_DATA")
    if not folder:
        pytest.skip("WORKBENCH_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture
def unrecognised(monkeypatch):
    """Every CVXPY problem and every own estimator takes the general conic route."""
    for module in ("cvxpy.method", "recognition.own_estimator"):
        monkeypatch.setattr(f"workbench.{module}.recognise", lambda problem: None)


@pytest.fixture(params=["recognised", "conic"])
def either_route(request):
    if request.param == "conic":
        request.getfixturevalue("unrecognised")
