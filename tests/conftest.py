import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def reference():
    """The folder of outside reference answers, which the repository does not hold."""
    folder = os.environ.get("WORKBENCH_REFERENCE_DATA")
    if not folder:
        pytest.skip("WORKBENCH_REFERENCE_DATA is not set")
    return Path(folder)
