"""Reports and Jupyter's display: self-contained, and with users' text kept as text."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from teaching_support import AWKWARD_NAMES, Huber, Page, awkward_table, regression

import workbench as wb
from workbench.reports import render

X, y = awkward_table()
RESULTS = {
    "fit": lambda: wb.solve(wb.Lasso(X, y, 0.01)),
    "validation": lambda: wb.cross_validate(wb.Lasso(X, y), 10, 3),
    "path": lambda: wb.path(wb.ConstrainedLasso(X, y), 10),
    "exact path": lambda: wb.exact_path(wb.Lasso(X, y)),
    "eigenvalue": lambda: wb.solve(wb.RestrictedEigenvalue(X, AWKWARD_NAMES[:5]), tol=0.5),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", RESULTS)
def test_pages_are_offline_and_keep_text_as_text(kind):
    result = RESULTS[kind]()
    html = render(result, title="<i>$a$</i>", notes=["<u>{{ 1 + 1 }}</u>"])
    page = Page(html)
    assert "math" in page.tags
    assert not page.tags & {"b", "i", "u", "script", "link"}
    assert not page.addresses
    assert "://" not in html
    for text in ("<i>$a$</i>", "<u>{{ 1 + 1 }}</u>", f"numpy {np.__version__}", *AWKWARD_NAMES[:5]):
        assert text in page.text
    labels = {label.removesuffix(" (in S)") for figure in page.figures for label in figure}
    assert labels >= set(AWKWARD_NAMES[:5])

    shown = Page(result._repr_html_())
    assert "b" not in shown.tags
    assert shown.text == str(result).replace("\n", "", 1)


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
def test_a_users_labels_stay_text(loss):
    labels = np.where(y > np.median(y), "<b>$up$</b>", "$\\down")
    problem = wb.Lasso(X, labels, loss=loss)
    for result in (wb.solve(problem.at(0.01)), wb.path(problem, [0.1, 0.01])):
        page = Page(render(result, title="Labels"))
        assert "b" not in page.tags
        assert "<b>$up$</b>" in page.text + "".join(map("".join, page.figures))


def test_jupyter_shows_mappings_and_comparisons():
    problem = wb.Lasso(X, y, 0.1)
    assert "The mapping holds" in Page(wb.check_mapping(problem)._repr_html_()).text
    assert "table" in Page(wb.compare(problem, "fista")._repr_html_()).tags


def test_the_verdict_is_computed():
    problem = wb.Lasso(X, y, 0.1)
    fit = wb.solve(problem)
    halved = replace(fit, coef=fit.coef / 2, certificate=wb.certify(problem, fit.coef / 2))
    assert "Certified optimal" in render(fit, title="Fit")
    assert "Certified optimal" not in render(halved, title="Fit")
    twins = np.repeat(X.to_numpy(), 2, axis=1)
    assert "Fails" in render(wb.solve(wb.RestrictedEigenvalue(twins, [0])), title="Twins")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "result",
    [
        lambda X, y: wb.solve(wb.Lasso(X, y, 1e6)),
        lambda X, y: wb.path(wb.Lasso(X, y), [1e6]),
        lambda X, y: wb.exact_path(wb.Lasso(X, 0 * y)),
        lambda X, y: wb.solve(wb.GeneralizedLasso(X, y, 0.2, D=wb.differences(8))),
        lambda X, y: wb.path(Huber(X, y), [0.5, 0.1, 0.0]),
    ],
)
def test_empty_models_and_other_estimators(result):
    found = result(*regression())
    assert type(found.problem).__name__ in Page(render(found, title="Edge")).text


def test_other_things_are_refused():
    with pytest.raises(wb.InputError, match="no report for a Lasso"):
        render(wb.Lasso(X, y), title="Problem")


def test_the_notebook_runs(tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(Path(__file__).parents[2] / "docs" / "students.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": str(tmp_path)}}).execute()
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    assert sum("image/png" in data for data in shown) == 8
    assert sum("text/html" in data for data in shown) >= 5
