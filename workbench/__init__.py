"""Sparse regression: write the maths, get a certified answer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from problems import (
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
from problems.restricted_eigenvalue import RestrictedEigenvalue
from workbench.certificates.certificate import Certificate
from workbench.certificates.regression import certify
from workbench.fit import Fit

if TYPE_CHECKING:
    from workbench.auditing import Audit, audit
    from workbench.comparison import Comparison, compare
    from workbench.lecture import run_lecture
    from workbench.lecture.result import Lecture
    from workbench.mapping import Mapping, check_mapping
    from workbench.paths.exact import ExactPath, exact_path
    from workbench.paths.result import Path
    from workbench.paths.sweep import path
    from workbench.plots import (
        plot_coefficients,
        plot_cross_validation,
        plot_kkt,
        plot_mapping,
        plot_path,
    )
    from workbench.solving.eigenvalue import EigenvalueResult, decide_eigenvalue
    from workbench.solving.solve import available_backends, solve
    from workbench.tables.table import Table, read_table
    from workbench.validation import CrossValidation, cross_validate

# Imported on first use, so that checking an answer loads no solver and no table reader.
_HOMES = {
    "Audit": "auditing",
    "Comparison": "comparison",
    "CrossValidation": "validation",
    "EigenvalueResult": "solving.eigenvalue",
    "ExactPath": "paths.exact",
    "Lecture": "lecture.result",
    "Mapping": "mapping",
    "Path": "paths.result",
    "Table": "tables.table",
    "audit": "auditing",
    "available_backends": "solving.solve",
    "check_mapping": "mapping",
    "compare": "comparison",
    "cross_validate": "validation",
    "decide_eigenvalue": "solving.eigenvalue",
    "exact_path": "paths.exact",
    "path": "paths.sweep",
    "plot_coefficients": "plots",
    "plot_cross_validation": "plots",
    "plot_kkt": "plots",
    "plot_mapping": "plots",
    "plot_path": "plots",
    "read_table": "tables.table",
    "run_lecture": "lecture",
    "solve": "solving.solve",
}

__all__ = [
    "Audit",
    "BackendError",
    "Certificate",
    "Comparison",
    "ConstrainedLasso",
    "CrossValidation",
    "DantzigSelector",
    "EigenvalueResult",
    "ElasticNet",
    "Estimator",
    "ExactPath",
    "Fit",
    "GeneralizedLasso",
    "GroupLasso",
    "InputError",
    "Lasso",
    "Lecture",
    "Mapping",
    "NotCertified",
    "Optimality",
    "Path",
    "RestrictedEigenvalue",
    "SqrtLasso",
    "Table",
    "Unsupported",
    "WorkbenchError",
    "audit",
    "available_backends",
    "certify",
    "check_mapping",
    "compare",
    "cross_validate",
    "decide_eigenvalue",
    "differences",
    "exact_path",
    "path",
    "plot_coefficients",
    "plot_cross_validation",
    "plot_kkt",
    "plot_mapping",
    "plot_path",
    "read_table",
    "run_lecture",
    "solve",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'workbench' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"workbench.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
