"""Brackets on the restricted eigenvalue.

`solve` shares the time among the stages of a `search`, which branches over `pieces` of the cone.
"""

from workbench.solving.eigenvalue.result import EigenvalueResult
from workbench.solving.eigenvalue.solve import decide_eigenvalue, solve_eigenvalue

__all__ = ["EigenvalueResult", "decide_eigenvalue", "solve_eigenvalue"]
