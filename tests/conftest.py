import os
from pathlib import Path

import pytest

# Test processes run side by side, and BLAS threads would only fight them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def reference():
    """The folder of outside reference answers, which the repository does not hold."""
    folder = os.environ.get("WORKBENCH_REFERENCE_DATA")
    if not folder:
        pytest.skip("WORKBENCH_REFERENCE_DATA is not set")
    return Path(folder)
