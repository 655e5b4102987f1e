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
from workbench.reports import comparison, eigenvalue, finding, lecture, regression
from workbench.reports.blocks import Blocks
from workbench.tables.table import Table
from workbench.teaching.result import Lecture
from workbench.tuning.path import Path
from workbench.tuning.validated import CrossValidation

_PAGES: dict[type, Any] = {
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


def render(
    result: Any, *further: Any, title: str, notes: Iterable[str] = (), table: Table | None = None
) -> str:
    """The page for a fit, cross-validation, path, bracket, diagnosis, comparison or lecture.

    `further` results, such as a bracket's error bounds, follow on the same page. A fit's
    assessment, intervals and stability become part of its own, and its `table` names the target and
    the factors. `title` and `notes` are plain text.
    """
    parts = []
    if isinstance(result, Fit | CrossValidation):
        parts = [each for each in further if finding.is_part(each, result)]
        further = tuple(each for each in further if not finding.is_part(each, result))
    pages = [_blocks(result, parts, table), *(_blocks(each, [], table) for each in further)]
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "."), autoescape=True)
    return templates.get_template("page.html").render(
        title=title,
        notes=[notes] if isinstance(notes, str) else list(notes),
        blocks=[block for page in pages for block in page],
        seed=getattr(result, "seed", None),
        versions=[f"Python {platform.python_version()}", *_versions()],
    )


def _blocks(result: Any, parts: list[Any], table: Table | None) -> Blocks:
    if isinstance(result, Fit | CrossValidation):
        return finding.page(result, parts, table)
    for kind, page in _PAGES.items():
        if isinstance(result, kind):
            return page(result)
    kinds = ", ".join(kind.__name__ for kind in (Fit, CrossValidation, *_PAGES))
    raise InputError(f"There is no report for a {type(result).__name__}, only for: {kinds}.")


def _versions() -> list[str]:
    return [
        f"{name} {found.version}"
        for name in _PACKAGES
        for found in list(metadata.distributions(name=name))[:1]
    ]
