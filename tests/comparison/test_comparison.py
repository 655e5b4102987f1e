"""`compare`, its experiments, its command and its script."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from cli_support import record, refusal, run
from sklearn.linear_model import Lasso
from teaching_support import Huber, Page, regression

import workbench as wb
from workbench.backends.backend import Method
from workbench.backends.conic_backend import ConicBackend
from workbench.comparison import experiments
from workbench.reports import render
from workbench.reports.comparison import _course

FEW = ["native", "clarabel", "scs", "fista"]
X, y = regression()


@pytest.fixture(scope="module")
def comparison():
    return wb.compare(wb.Lasso(X, y, 0.2))


def test_one_row_per_solver(comparison):
    textbook = ["proximal gradient", "fista", "coordinate descent"]
    names = [*wb.available_backends(), *textbook]
    assert [row.backend for row in comparison] == list(comparison.to_frame().backend) == names
    assert len(comparison) == len(names)
    assert comparison["SCS"] is comparison[names.index("scs")]
    assert all(comparison[name].certified for name in [*FEW, "osqp", *textbook])
    assert comparison["scipy"].status == "unsupported"


def test_scores_match_an_independent_optimum(comparison):
    def loss(coef):
        return np.var(y - X @ coef) / 2 + 0.2 * np.abs(coef).sum()

    best = Lasso(0.2, tol=1e-14).fit(X, y).coef_
    for name in ("clarabel", "scs", "proximal gradient"):
        row = comparison[name]
        assert row.given.true_gap == pytest.approx(loss(row.given.coef) / loss(best) - 1, abs=1e-9)
        assert row.iterations > 0
        np.testing.assert_allclose(row.refined.coef, best, atol=1e-9)
    assert comparison["clarabel"].given.false_nonzeros == np.sum(best == 0) > 0
    assert comparison["clarabel"].refined.false_nonzeros == 0


def test_optimal_can_be_wrong_in_tiny_units():
    found = wb.compare(wb.Lasso(X, 1e-7 * y, 0.2e-7), FEW)
    scs = found["scs"]
    assert (scs.status, scs.given.finding, scs.misleads) == ("optimal", "wrong", True)
    assert scs.given.true_gap > 0.01
    assert all(row.certified for row in found)
    assert not found["fista"].misleads
    assert "Claimed success" in str(found)


def test_the_constrained_form_gets_projected_gradient():
    names = ["projected-gradient", "coordinate descent"]
    projected, coordinate = wb.compare(wb.ConstrainedLasso(X, y, 2.0), names)
    assert projected.given.error < 1e-8
    assert coordinate.status == "unsupported"
    assert "separates" in coordinate.message


@pytest.mark.parametrize(
    ("problem", "unsupported"),
    [
        (wb.ElasticNet(X, y, 0.2), []),
        (wb.GroupLasso(X, y, 0.2, groups=np.arange(8) // 2), ["osqp", "fista"]),
        (wb.SqrtLasso(X, y, 0.2), ["osqp", "fista"]),
        (wb.DantzigSelector(X, y, 0.2), ["fista"]),
        (wb.BasisPursuit(X, y, 1.5), ["osqp", "fista"]),
        (wb.GeneralizedLasso(X, y, 0.2, D=wb.differences(8)), ["fista"]),
        (wb.Lasso(X, y, 0.2, equalities=(np.ones(8), 0)), ["fista"]),
        (Huber(X, y, 0.2), ["native", "fista"]),
    ],
    ids=repr,
)
def test_every_estimator(problem, unsupported):
    found = wb.compare(problem, ["native", "clarabel", "osqp", "fista"])
    assert {row.backend for row in found if not row.is_supported} <= set(unsupported)
    assert found["fista"].is_supported == ("fista" not in unsupported)
    assert found["clarabel"].certified
    assert found["clarabel"].given.error < 1e-5
    assert "Only residuals" not in str(found)


def test_a_time_out_is_a_row():
    problem = experiments.synthetic_problem(60, 120)
    (row,) = wb.compare(problem, "coordinate descent", time_limit=1e-9)
    assert (row.status, row.misleads) == ("time limit", False)
    assert not row.given.certificate.optimal


def test_a_failure_is_a_row(monkeypatch):
    def fail(*arguments, **keywords):
        raise wb.BackendError("scs fell over.")

    monkeypatch.setattr("workbench.backends.conic.run", fail)
    found = wb.compare(wb.Lasso(X, y, 0.2), ["scs"])
    assert (found[0].status, found[0].given, found[0].refined) == ("no point", None, None)
    assert "scs fell over." in str(found)
    assert "No answer was certified" in Page(render(found, title="None")).text
    assert run("compare", "diabetes", "--backend", "scs").status == 1


def test_a_perfect_fit_is_not_called_wrong():
    found = wb.compare(wb.Lasso(X, X[:, 0], 0.0), ["native", "clarabel"])
    assert found["clarabel"].given.finding != "wrong"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((wb.Lasso(X, y),), "no penalty"),
        ((X,), "takes a regression problem"),
        ((wb.Lasso(X, y, 1), ["newton"]), "fista"),
        ((wb.Lasso(X, y, 1), []), "empty"),
        ((wb.Lasso(X, y, 1), None, 1e-8, 0), "time_limit"),
    ],
)
def test_bad_input(arguments, cause):
    with pytest.raises(wb.InputError, match=cause):
        wb.compare(*arguments)


def test_convergence_curves_fall_as_the_limits_grow():
    found = wb.compare(wb.Lasso(X, y, 0.2), FEW)
    native, *curves = experiments.convergence(found)
    assert np.isnan(native.iterations).all()
    assert [curve.row.method for curve in curves] == [
        Method.INTERIOR_POINT,
        Method.SPLITTING,
        Method.FIRST_ORDER,
    ]
    for curve in curves:
        assert curve.errors[0] > 1e-3
        assert curve.errors[-1] < 1e-9
        assert (np.diff(curve.iterations) >= 0).all()


def test_a_solver_that_fails_once_rescaled_is_traced_as_given(monkeypatch):
    found, run = wb.compare(wb.Lasso(X, y, 0.2), ["clarabel"]), ConicBackend._run

    def fragile(self, value, rescale, **settings):
        if rescale and settings["max_iterations"] > 2:
            raise wb.BackendError("It fell over.")
        return run(self, value, rescale, **settings)

    monkeypatch.setattr(ConicBackend, "_run", fragile)
    (curve,) = experiments.convergence(found)
    assert not curve.is_rescaled
    assert curve.errors[-1] == pytest.approx(found[0].given.error)
    assert curve.iterations[-1] == found[0].iterations


def test_a_cliff_is_named_only_where_there_is_one(comparison):
    def words(*errors):
        steps = np.arange(1.0, len(errors) + 1)
        return _course(experiments.Convergence(comparison[0], steps, steps, np.array(errors)))

    assert "cliff" in words(1, 0.1, 0.01, 1e-12)
    assert "cliff" not in words(1, 0.1, 0.01, 1e-3)


def test_unscaled_columns_are_blamed_only_if_rescaling_helps(monkeypatch):
    monkeypatch.setattr("workbench.backends.textbook_backend.MOST_ITERATIONS", 100)
    uneven = X * np.geomspace(1, 1e3, X.shape[1])
    alike = X[:, :1] + 0.01 * X
    for design, is_blamed in ((uneven, True), (alike / alike.std(axis=0), False)):
        found = wb.compare(wb.Lasso(design, y, 1e-4), ["native", "proximal gradient"])
        assert found[1].given.finding == "wrong"
        assert ("Unscaled columns are to blame" in str(found)) == is_blamed


def test_command(tmp_path):
    report = tmp_path / "solvers.html"
    found = record(
        "compare", "diabetes", "--backend", "native,scs", "--seed", 7, "--report", report
    )
    assert [row["refined_finding"] for row in found["solvers"]] == ["certified"] * 2
    assert found["penalty"] > 0
    page = Page(report.read_text(encoding="utf-8"))
    assert len(page.figures) == 3
    assert "claims success, and is wrong" in page.figures[1]
    assert "Solvers compared on diabetes" in page.text
    assert "Seed 7." in page.text
    assert "Splitting methods" in page.text
    assert "newton" in refusal("compare", "diabetes", "--backend", "newton")


def test_script(monkeypatch, capsys):
    script = Path(__file__).parents[2] / "scripts" / "compare_solvers.py"
    monkeypatch.setattr(sys, "argv", [script.name, "-n", "20", "-d", "30", "--backends", "scs"])
    runpy.run_path(str(script), run_name="__main__")
    usual, tiny = capsys.readouterr().out.split("The same problem")
    assert "Claimed success" not in usual
    assert "Claimed success" in tiny
