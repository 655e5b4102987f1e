"""The formulas on a fit's page, evaluated as they are written, are true of that fit."""

import re
from itertools import product

import numpy as np
import pytest
from latex_support import Sheet
from numpy.testing import assert_allclose
from teaching_support import Huber, Page, regression

import workbench as wb
from problems import ESTIMATORS
from problems.losses import LOSSES, Logistic
from workbench.reports import render
from workbench.reports.formulas import Formulas

X, y = regression()
X = X * np.geomspace(0.2, 9, 8)
WEIGHTS, FACTORS, GROUPS = 1.0 + np.arange(30) % 4, np.linspace(0, 2, 8), np.arange(8) // 3
OFFSET, RANKS = np.cos(np.arange(30)), y.argsort().argsort()
OPTIONS = [
    {"standardize": standardize, "intercept": intercept, "weights": w, "penalty_factors": f}
    for standardize, intercept, w, f in product(
        (False, True), (False, True), (None, WEIGHTS), (None, FACTORS)
    )
]
SURVIVAL = np.c_[RANKS // 4, np.arange(30) % 3 > 0]
MODELS = {
    "squares": ("squares", y),
    "several": ("squares", np.c_[y, RANKS / 9]),
    "logistic": ("logistic", (RANKS + 11 * (np.arange(30) % 2)) > 19),
    "poisson": ("poisson", RANKS // 5),
    "multinomial": ("multinomial", (RANKS // 10 + (np.arange(30) % 4 == 0)) % 3),
    "efron": ("cox", SURVIVAL),
    "breslow": (wb.Cox("breslow"), SURVIVAL),
    "huber": (wb.Huber(0.4), y),
    "quantile": (wb.Quantile(0.3), y),
}
EXTREMES = [OPTIONS[4], {**OPTIONS[-1], "offset": OFFSET}]


def sheet(fit, model="squares"):
    """The symbols as the page's words explain them, and then as its equations define them."""
    problem, response = fit.problem, np.array(MODELS[model][1], float)
    w = WEIGHTS / WEIGHTS.sum() if problem.design.is_weighted else np.full(30, 1 / 30)
    k = "k" * (fit.coef.ndim - 1)
    s = Sheet(n=30, R=0.3, sigma=1.5, t=0.4, tau=0.3, rho=0.5, **{"lambda": fit.penalty})
    s.let("X", "ij", X).let("theta", "j" + k, fit.coef).let("b", k, fit.intercept)
    s.let("w", "i", w).let("o", "i", OFFSET).let("f", "j", FACTORS)
    s.let("s", "j", np.sqrt(w @ (X - w @ X) ** 2)).let("D", "gj", wb.differences(8).toarray())
    s.let("G", "gj", np.eye(3)[:, GROUPS])
    s.functions["h"] = lambda u: np.where(abs(u) <= 0.4, u**2 / 2, 0.4 * (abs(u) - 0.2))
    if model in ("efron", "breslow"):
        time, event = response.T
        events = event.nonzero()[0]
        tied = (time[:, None] == time[events]) * event[:, None]
        earlier = np.array([tied[:row, t].sum() for t, row in enumerate(events)])
        c = (time[:, None] >= time[events]) - tied * earlier / tied.sum(0) * (model == "efron")
        s.let("delta", "i", event).let("c", "it", c).let("v", "t", w @ tied / tied.sum(0))
        s.let("M", "t", w @ (c * tied))
    else:
        s.let("y", "i" + k, np.eye(3)[MODELS[model][1]] if model == "multinomial" else response)
    for equation in Formulas(problem).whole.definitions:
        s.define(equation)
    return s


def solved(name, options, model="squares", tuning=0.3):
    kind, (loss, response) = ESTIMATORS[name], MODELS[model]
    tuning = 1.5 if name == "basis-pursuit" else tuning
    keywords = {kind.tuning_name: tuning, "loss": loss, **options}
    return wb.solve(kind.from_table(X, response, GROUPS, **keywords))


def assert_objective(fit, model="squares"):
    written = Formulas(fit.problem).whole.expression
    assert sheet(fit, model).value(written) == pytest.approx(fit.objective)


def assert_conditions(fit, model="squares"):
    sides = re.findall(r"\$\|?g_\S*? (?:=|\\le) (.*?)\$", Formulas(fit.problem).conditions)
    g, on_support, limit = np.broadcast_arrays(*map(sheet(fit, model).value, sides))
    in_use = fit.coef.reshape(g.shape) != 0
    assert in_use.any()
    assert_allclose(g[in_use], on_support[in_use], atol=1e-6)
    assert (np.abs(g) <= limit + 1e-6).all()


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_objective_is_the_one_that_was_minimised(name):
    for options in OPTIONS:
        assert_objective(solved(name, options))


@pytest.mark.parametrize("name", ["lasso", "constrained-lasso"])
def test_the_conditions_hold(name):
    for options in OPTIONS:
        assert_conditions(solved(name, options))


def test_every_loss_is_tested_here():
    assert {getattr(loss, "name", loss) for loss, _ in MODELS.values()} == set(LOSSES)


@pytest.mark.parametrize("model", MODELS)
def test_the_formulas_of_each_loss(model):
    for options in EXTREMES:
        fit = solved("lasso", options, model, 0.05)
        assert_objective(fit, model)
        if model != "quantile":  # whose residual is given in words
            assert_conditions(fit, model)


@pytest.mark.parametrize("name", ["elastic-net", "group-lasso", "generalized-lasso"])
def test_penalties_on_a_matrix_of_coefficients(name):
    for options in EXTREMES:
        assert_objective(solved(name, options, "several"), "several")


@pytest.mark.parametrize("name", ["dantzig-selector", "constrained-lasso", "basis-pursuit"])
def test_the_constraints_shown_are_met_and_bind(name):
    for options in OPTIONS:
        fit = solved(name, options)
        constraints = Formulas(fit.problem).whole.constraints
        assert len(constraints) == 1 + (name == "dantzig-selector" and options["intercept"])
        for constraint in constraints:
            left, right = map(sheet(fit).value, re.split(r"\\le|=", constraint))
            assert np.max(left - right) == pytest.approx(0, abs=1e-7)


def test_a_subclass_does_not_show_its_parents_formula():
    class Own(Logistic):
        equation = "something else"

    fit = wb.solve(wb.Lasso(X, MODELS["logistic"][1], 0.05, loss=Own()))
    page = Page(render(fit, title="Own"))
    assert "something else" in page.text and "math" not in page.tags


def test_pages_and_printed_fits_state_every_option():
    options = {**OPTIONS[-1], "lower": -1, "equalities": (np.ones(8), 1)}
    fit = wb.solve(wb.Lasso(X, y, 0.3, **options))
    assert Formulas(fit.problem).whole.constraints == (r"l_j \le \theta_j \le u_j", r"A\theta = b")
    text = Page(render(fit, title="Fit")).text
    for words in ("fjsj|θj|", "subject\xa0to", "weighted standard", "its multiplier", "its bounds"):
        assert words in text
    own = Page(render(wb.solve(Huber(X, y, 0.3, **options)), title="Own")).text
    for words in ("standard deviation", "penalty factor", "weighted rows", "bounds", "linear"):
        assert words in str(fit) and words in own
