"""Reading a CVXPY problem as a loss of a linear predictor, a penalty and constraints.

Only the expression tree is read, and nothing is compiled. What is not understood is no match.
"""
