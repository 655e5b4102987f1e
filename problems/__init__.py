"""What is solved: each estimator as a CVXPY declaration beside its optimality conditions."""

from problems.basis_pursuit import BasisPursuit
from problems.constrained_lasso import ConstrainedLasso
from problems.dantzig_selector import DantzigSelector
from problems.elastic_net import ElasticNet
from problems.estimator import StandardEstimator
from problems.generalized_lasso import GeneralizedLasso
from problems.group_lasso import GroupLasso
from problems.lasso import Lasso
from problems.sqrt_lasso import SqrtLasso

# Listing an estimator here puts it on the command line and under the contract tests.
ESTIMATORS: dict[str, type[StandardEstimator]] = {
    "lasso": Lasso,
    "constrained-lasso": ConstrainedLasso,
    "basis-pursuit": BasisPursuit,
    "elastic-net": ElasticNet,
    "group-lasso": GroupLasso,
    "sqrt-lasso": SqrtLasso,
    "dantzig-selector": DantzigSelector,
    "generalized-lasso": GeneralizedLasso,
}
