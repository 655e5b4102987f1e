"""One self-contained HTML page for a result. It loads nothing, so it works offline."""

import platform
from collections.abc import Iterable
from importlib import metadata
from typing import Any

import jinja2

from problems.errors import InputError
from workbench.comparison import Comparison
from workbench.eigenvalue.certificates.error_bounds import ErrorBounds
from workbench.eigenvalue.diagnosis import Diagnosis
from workbench.eigenvalue.result import EigenvalueResult
from workbench.fit import Fit
from workbench.reports import comparison, eigenvalue, lecture, regression
from workbench.reports.blocks import Blocks
from workbench.teaching.result import Lecture
from workbench.tuning.path import Path
from workbench.tuning.validation import CrossValidation

_PAGES: dict[type, Any] = {
    Fit: regression.fit_page,
    CrossValidation: regression.validation_page,
    Path: regression.path_page,
    EigenvalueResult: eigenvalue.page,
    Diagnosis: eigenvalue.diagnosis_page,
    ErrorBounds: eigenvalue.bounds_page,
    Comparison: comparison.page,
    Lecture: lecture.page,
}
_PACKAGES = (
    *("lasso-workbench", "numpy", "scipy", "numba", "matplotlib"),
    *("cvxpy", "clarabel", "ecos", "scs", "osqp", "highspy"),
)


def render(result: Any, *further: Any, title: str, notes: Iterable[str] = ()) -> str:
    """The page for a fit, cross-validation, path, bracket, diagnosis, comparison or lecture.

    `further` results, such as a bracket's error bounds, follow on the same page. `title` and
    `notes` are plain text.
    """
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "."), autoescape=True)
    return templates.get_template("page.html").render(
        title=title,
        notes=[notes] if isinstance(notes, str) else list(notes),
        blocks=[block for shown in (result, *further) for block in _blocks(shown)],
        seed=getattr(result, "seed", None),
        versions=[f"Python {platform.python_version()}", *_versions()],
    )


def _blocks(result: Any) -> Blocks:
    for kind, page in _PAGES.items():
        if isinstance(result, kind):
            return page(result)
    kinds = ", ".join(kind.__name__ for kind in _PAGES)
    raise InputError(f"There is no report for a {type(result).__name__}, only for: {kinds}.")


def _versions() -> list[str]:
    return [
        f"{name} {found.version}"
        for name in _PACKAGES
        for found in list(metadata.distributions(name=name))[:1]
    ]
