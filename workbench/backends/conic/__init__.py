"""The one adapter to every solver that CVXPY has installed."""

from workbench.backends.conic.adapter import NoPoint, Run, run
from workbench.backends.conic.size import MAX_ENTRIES, require_size
from workbench.backends.conic.solvers import has_cone, installed_solvers, solver_name

__all__ = [
    "MAX_ENTRIES",
    "NoPoint",
    "Run",
    "has_cone",
    "installed_solvers",
    "require_size",
    "run",
    "solver_name",
]
