"""Plots show the numbers that they are given, and leave pyplot alone."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from teaching_support import Huber, new_axes, regression

import workbench as wb
from workbench.plots.solvers import plot_convergence

X, y = regression()
CLASSES = y.argsort().argsort() // 10


def lines(ax):
    return {line.get_label().split(" (")[0]: line for line in ax.lines}


@pytest.mark.parametrize("against", ["penalty", "radius"])
def test_each_name_points_at_its_own_line(against):
    path = wb.path(wb.Lasso(X, y, standardize=True), [0.01, 1.0, 0.1])
    ax = new_axes()
    assert wb.plot_path(path, ax, against=against) is ax
    x = 0.01 if against == "penalty" else path.radii[0]
    ends = path.coef(0) * X.std(axis=0)
    assert len(ax.texts) == np.count_nonzero(ends)
    for label in ax.texts:
        assert label.xy == pytest.approx((x, ends[path.names.index(label.get_text())]))
    assert np.diff(sorted(label.xyann[1] for label in ax.texts)).min() > 0.05
    assert ax.xaxis_inverted() == (against == "penalty")


def test_each_class_has_its_own_lines_and_bars():
    problem = wb.Lasso(X, CLASSES, loss="multinomial", standardize=True)
    fit = wb.solve(problem.at(0.05))
    coef = fit.to_frame().mul(X.std(axis=0), axis=0).stack()
    expected = {f"{k}: {name}": value for (name, k), value in coef.items() if value}
    ax = wb.plot_coefficients(fit, new_axes())
    bars = zip(ax.get_yticklabels(), ax.patches, strict=True)
    assert {label.get_text(): bar.get_width() for label, bar in bars} == pytest.approx(expected)
    ax = wb.plot_path(wb.path(problem, [1.0, 0.05]), new_axes(), labels=24)
    assert {label.get_text(): label.xy[1] for label in ax.texts} == pytest.approx(expected, 1e-4)


def test_a_score_that_is_maximised():
    validation = wb.cross_validate(
        wb.Lasso(X, y > np.median(y), loss="logistic"), 10, 3, scoring="auc"
    )
    ax = wb.plot_cross_validation(validation, new_axes())
    limit = validation.mean.max() - validation.standard_error[validation.best_index]
    assert ax.get_ylabel() == "held-out AUC" and ax.lines[1].get_ydata()[0] == limit


def test_a_wide_sparse_path():
    wide = sparse.random_array((30, 10_050), density=0.01, rng=0)
    path = wb.path(wb.Lasso(wide, y), 3)
    assert sparse.issparse(path.coefs)
    assert len(wb.plot_path(path, new_axes(), labels=4).texts) == 4


def test_the_mapping_has_both_flat_ends():
    curve, large_penalty, large_radius = wb.plot_mapping(
        wb.exact_path(wb.Lasso(X, y, intercept=False)), new_axes()
    ).lines
    top, widest = np.abs(X.T @ y).max() / 30, np.abs(np.linalg.lstsq(X, y)[0]).sum()
    np.testing.assert_allclose(curve.get_xydata()[[0, -1]], [[0, widest], [top, 0]], atol=1e-9)
    assert not np.any(large_penalty.get_ydata())
    assert not np.any(large_radius.get_xdata())


def test_cross_validation_marks_both_choices():
    validation = wb.cross_validate(wb.Lasso(X, y), 20, 5)
    marks = wb.plot_cross_validation(validation, new_axes()).lines[-2:]
    chosen = [validation.best.penalty, validation.one_se.penalty]
    assert [mark.get_xdata()[0] for mark in marks] == chosen


@pytest.mark.parametrize(
    "problem",
    [
        wb.Lasso(X, y, 0.2, standardize=True, weights=np.linspace(1, 3, 30)),
        wb.Lasso(sparse.csr_array(X), y, 0.2, penalty_factors=np.arange(8)),
        wb.Lasso(X, y, 0.2, equalities=(np.ones(8), 0)),
        wb.ConstrainedLasso(X, y, 3.0),
        wb.ElasticNet(X, y, 0.3),
        wb.GroupLasso(X, y, 0.2, groups=np.arange(8) // 2),
        wb.SqrtLasso(X, y, 0.3),
        wb.Lasso(X, y > np.median(y), 0.05, loss="logistic", offset=X[:, 0]),
        wb.Lasso(X, CLASSES, 0.05, loss="multinomial", standardize=True),
        wb.GroupLasso(X, CLASSES, 0.1, loss="multinomial"),
        wb.ElasticNet(X, CLASSES, 0.2, loss="poisson"),
        wb.Lasso(X, np.c_[CLASSES, np.arange(30) % 4 > 0], 0.1, loss="cox"),
        wb.Lasso(X, y, 0.2, loss=wb.Huber(0.5)),
        wb.Lasso(X, y, 0.1, loss=wb.Quantile(0.3)),
        wb.ConstrainedLasso(X, y, 2.0, loss="quantile"),
        wb.Lasso(X, y, 0.1, loss="quantile", equalities=(np.ones(8), 0)),
    ],
    ids=repr,
)
def test_the_model_lies_on_the_edge_of_the_band(problem):
    fit = wb.solve(problem)
    drawn = lines(wb.plot_kkt(fit, new_axes()))
    np.testing.assert_allclose(np.abs(drawn["not zero"].get_ydata()), fit.penalty, rtol=1e-4)
    assert np.abs(drawn["zero"].get_ydata()).max() < fit.penalty


def test_bounds_and_the_dantzig_band():
    held = lines(wb.plot_kkt(wb.solve(wb.Lasso(X, y, 0.2, upper=1)), new_axes()))["at a bound"]
    assert held.get_ydata().max() > 0.2
    drawn = lines(wb.plot_kkt(wb.solve(wb.DantzigSelector(X, y, 0.2)), new_axes()))
    both = np.r_[drawn["zero"].get_ydata(), drawn["not zero"].get_ydata()]
    assert np.abs(both).max() == pytest.approx(0.2)


def test_refusals():
    fit, path = wb.solve(wb.Lasso(X, y, 0.2)), wb.path(wb.Lasso(X, y), 2)
    with pytest.raises(wb.InputError, match="takes a Path"):
        wb.plot_path(fit)
    with pytest.raises(wb.InputError, match="against"):
        wb.plot_path(path, against="time")
    with pytest.raises(wb.InputError, match="one matplotlib Axes"):
        wb.plot_kkt(fit, [new_axes()])
    with pytest.raises(wb.Unsupported, match="no KKT picture"):
        wb.plot_kkt(wb.solve(Huber(X, y, 0.2)), new_axes())


def test_pyplot_is_used_only_without_axes():
    program = """
import sys, matplotlib, numpy as np, workbench as wb
from matplotlib.figure import Figure
from workbench.reports import render
matplotlib.use("agg")
before = dict(matplotlib.rcParams)
path = wb.path(wb.Lasso(np.eye(4), np.arange(4)), 3)
wb.plot_path(path, Figure().add_subplot())
render(path, title="Path")
assert "matplotlib.pyplot" not in sys.modules and dict(matplotlib.rcParams) == before
assert wb.plot_path(path).figure.number == 1
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_short_range_of_seconds_has_no_colliding_labels():
    row = next(iter(wb.compare(wb.Lasso(X, y, 0.1), ["native"])))
    curve = SimpleNamespace(row=row, seconds=[3e-4, 2e-3], errors=[1.0, 1e-9])
    ax = plot_convergence([curve], new_axes(), against="seconds")
    ax.figure.draw_without_rendering()
    assert not ax.get_xticklabels(minor=True)


@pytest.mark.filterwarnings("error")
def test_points_that_have_no_refit_are_left_out_of_the_band():
    X = np.random.default_rng(0).normal(size=(30, 40))
    validation = wb.cross_validate(
        wb.Lasso(X, X[:, 0] + X[:, 1] > 0, loss="logistic"), 8, 3, relax=[0]
    )
    assert np.isinf(validation.mean).any()
    band = wb.plot_cross_validation(validation, new_axes()).collections[0]
    assert np.isfinite(band.get_paths()[0].vertices).all()
