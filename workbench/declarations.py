"""The public names that live in `problems`, so that users import only `workbench`."""

from problems import (
    BasisPursuit,
    ConstrainedLasso,
    DantzigSelector,
    ElasticNet,
    GeneralizedLasso,
    GroupLasso,
    Lasso,
    SqrtLasso,
)
from problems.errors import BackendError, InputError, NotCertified, Unsupported, WorkbenchError
from problems.estimator import Estimator, Optimality
from problems.generalized_lasso import differences
from problems.losses import Cox, Huber, Loss, Quantile
