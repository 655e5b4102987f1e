"""Importing this module makes `problem.solve(method="workbench")` work on any CVXPY problem."""

import cvxpy as cp

from workbench.cvxpy.method import solve_problem

cp.Problem.register_solve("workbench", solve_problem)
