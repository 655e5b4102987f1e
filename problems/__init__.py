"""What is solved: each estimator as a CVXPY declaration beside its optimality conditions."""
