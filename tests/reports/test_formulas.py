"""The formulas on a fit's page, evaluated as they are written, are true of that fit."""

import re
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from teaching_support import Huber, Page, regression

import workbench as wb
from problems import ESTIMATORS
from workbench.reports import render
from workbench.reports.formulas import Formulas

X, y = regression()
X = X * np.geomspace(0.2, 9, 8)
WEIGHTS, FACTORS, GROUPS = 1.0 + np.arange(30) % 4, np.linspace(0, 2, 8), np.arange(8) // 3
OPTIONS = [
    {"standardize": standardize, "intercept": intercept, "weights": w, "penalty_factors": f}
    for standardize, intercept, w, f in product(
        (False, True), (False, True), (None, WEIGHTS), (None, FACTORS)
    )
]
TO_PYTHON = [
    (r"\\theta", " t"),
    (r"\\lambda", " L "),
    (r"\\rho", " p "),
    (r"\\,", " "),
    (r"X_j\^\\top r", "(X.T@r)"),
    (r"\\sum_i w_i X_\{ij\} r_i", "(X.T@(w*r))"),
    (r"\\sum_g \\sqrt\{\|g\|\} \\\|(.*?)_(g|\{j \\in g\})\\\|_2", r" by_group<\1>"),
    (r"\\\|D(.*?)(_j)?\\\|_1", r" norm<D@(\1),1>"),
    (r"\\\|(.*?)\\\|_(\d)", r" norm<\1,\2>"),
    (r"\|(.*?)\|", r" abs<\1>"),
    (r"\\sum_[ij] ([^+}=]*)", r" sum<\1>"),
    (r"\\sqrt\{(.*?)\}", r" sqrt<\1>"),
    (r"\\frac\{(.*?)\}\{(.*?)\}", r"((\1)/(\2))"),
    (r"\\mathrm\{sign\}\((.*?)\)", r" sign<\1>"),
    (r"_[ij]\b", ""),
    (r"2n", "2 n"),
    (r"(?<=[\w)>]) +(?=[\w(])", "*"),
    (r"<", "("),
    (r">", ")"),
    (r"\^", "**"),
]


def value(latex, fit):
    for pattern, python in TO_PYTHON:
        latex = re.sub(pattern, python, latex)
    w = WEIGHTS / WEIGHTS.sum() if fit.problem.design.is_weighted else np.full(30, 1 / 30)
    symbols = {
        "t": fit.coef,
        "r": y - fit.predict(X),
        "X": X,
        "n": 30,
        "L": fit.penalty,
        "p": 0.5,
        "w": w,
        "f": FACTORS,
        "s": np.sqrt(w @ (X - w @ X) ** 2),
        "D": wb.differences(8),
        "norm": np.linalg.norm,
        "sqrt": np.sqrt,
        "sign": np.sign,
        "by_group": lambda v: np.sqrt(np.bincount(GROUPS) * np.bincount(GROUPS, v**2)).sum(),
    }
    return eval(latex.strip(), symbols)


def solved(name, options):
    kind = ESTIMATORS[name]
    return wb.solve(kind.from_table(X, y, GROUPS, **{kind.tuning_name: 0.3}, **options))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_objective_is_the_one_that_was_minimised(name):
    for options in OPTIONS:
        fit = solved(name, options)
        assert value(Formulas(fit.problem).objective, fit) == pytest.approx(fit.objective)


@pytest.mark.parametrize("name", ["lasso", "constrained-lasso"])
def test_the_conditions_hold(name):
    for options in OPTIONS:
        fit = solved(name, options)
        pattern = r"\$\|?g_j\|? (?:=|\\le) (.*?)\$"
        sides = re.findall(pattern, Formulas(fit.problem).conditions)
        g, on_support, limit = (value(side, fit) for side in sides)
        assert_allclose(g[fit.support], on_support[fit.support], atol=1e-7)
        assert (np.abs(g) <= limit + 1e-7).all()


@pytest.mark.parametrize("name", ["dantzig-selector", "constrained-lasso"])
def test_the_constraints_shown_are_met_and_bind(name):
    for options in OPTIONS:
        fit = solved(name, options)
        constraints = Formulas(fit.problem).constraints
        assert len(constraints) == 1 + (name == "dantzig-selector" and options["intercept"])
        for constraint in constraints:
            left, right = re.split(r"\\le|=", constraint.replace("R", "0.3"))
            assert np.max(value(left, fit) - value(right, fit)) == pytest.approx(0, abs=1e-7)


def test_pages_and_printed_fits_state_every_option():
    options = {**OPTIONS[-1], "lower": -1, "equalities": (np.ones(8), 1)}
    fit = wb.solve(wb.Lasso(X, y, 0.3, **options))
    assert Formulas(fit.problem).constraints == [r"l_j \le \theta_j \le u_j", r"A\theta = b"]
    text = Page(render(fit, title="Fit")).text
    for words in ("fjsj|θj|", "subject\xa0to", "weighted standard", "pull of the", "its bounds"):
        assert words in text
    own = Page(render(wb.solve(Huber(X, y, 0.3, **options)), title="Own")).text
    for words in ("standard deviation", "penalty factor", "weighted rows", "bounds", "linear"):
        assert words in str(fit) and words in own
