"""Errors that are both the workbench's and CVXPY's, so that existing handlers keep working."""

import cvxpy as cp

from problems.errors import NotCertified, Unsupported


class Unsolved(NotCertified, cp.SolverError):
    """No answer passed its check."""


class NotConvex(Unsupported, cp.DCPError):
    """CVXPY's rules cannot show that the problem is convex."""
