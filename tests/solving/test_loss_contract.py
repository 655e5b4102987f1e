"""What every loss owes with every penalty, on every backend that can take the pair.

Each pair meets every option, and every backend on both easy and badly scaled data. The options and
the storage of X take turns among the backends, which keeps the table small.
"""

from functools import cache
from itertools import product

import numpy as np
import pytest
from loss_truth import LOSS_ARGUMENTS, OPTIONS, PENALTIES, case_of
from numpy.testing import assert_allclose
from regression_truth import BACKENDS

import workbench as wb

UNITS = 10.0 ** np.array([-5, 4, 0, 6, -3, 2])
# Breslow's ties are only a setting of a loss that meets every penalty.
PAIRS = [p for p in product(LOSS_ARGUMENTS, PENALTIES) if p[0] != "breslow" or p[1] == "lasso"]
QUADRATIC = {"squares", "responses", "huber", "quantile"}


def is_refused(loss, penalty, backend):
    if backend == "native":
        return loss == "quantile" and penalty not in ("lasso", "constrained", "generalised")
    return backend == "osqp" and (penalty == "group" or loss not in QUADRATIC)


def table():
    for turn, (loss, penalty) in enumerate(PAIRS):
        first, *others = (each for each in BACKENDS if not is_refused(loss, penalty, each))
        for k, options in enumerate(OPTIONS):
            is_scaled = options != "plain" and (turn + k) % 2 == 0
            yield loss, penalty, first, options, is_scaled, (turn + k) % 3 == 0
        for k, backend in enumerate(others, turn):
            yield loss, penalty, backend, OPTIONS[k % 5], False, k % 2 == 0
            yield loss, penalty, backend, OPTIONS[1 + k % 4], True, k % 3 == 0


@cache
def truth(loss, penalty, options):
    case = case_of(loss, penalty, options)
    return case, *case.solution()


@pytest.mark.parametrize(
    ("loss", "penalty", "backend", "options", "is_scaled", "is_sparse"), list(table())
)
def test_certified_and_equal_to_an_independent_model(
    loss, penalty, backend, options, is_scaled, is_sparse
):
    case, true_coef, true_intercept = truth(loss, penalty, options)
    units = UNITS if is_scaled else np.ones(6)
    problem = case.rescaled(units).problem(is_sparse)
    fit = wb.solve(problem, backend)
    assert (fit.backend, fit.certificate.optimal) == (backend, True)

    coef = fit.coef.reshape(6, -1) * units[:, None]
    assert case.violation(coef) < 1e-9
    assert fit.objective == pytest.approx(case.objective(coef, fit.intercept), rel=1e-12)
    assert fit.objective == pytest.approx(case.objective(true_coef, true_intercept), rel=1e-8)
    if fit.certificate.unique:
        assert_allclose(coef, true_coef, atol=1e-4)
        assert not coef[np.abs(true_coef) < 1e-9].any()  # zeros are exact
    else:  # only the freedom to add one number to every class, or a linear program, explains it
        assert loss in ("multinomial", "quantile")

    assert wb.certify(problem, fit.coef, fit.intercept).optimal  # without the solver's hints
    nudge = np.zeros(coef.shape)
    nudge[[1, 3], -1] = np.array([0.01, -0.01]) / units[[1, 3]]  # it keeps the equality
    assert not wb.certify(problem, fit.coef + nudge.reshape(fit.coef.shape)).optimal


@pytest.mark.parametrize(
    ("loss", "penalty", "backend"),
    [(*pair, backend) for pair in PAIRS for backend in BACKENDS if is_refused(*pair, backend)],
)
def test_a_backend_that_cannot_take_it_says_what_to_use(loss, penalty, backend):
    with pytest.raises(wb.Unsupported, match=r"auto|clarabel"):
        wb.solve(case_of(loss, penalty).problem(), backend)


@pytest.mark.parametrize("loss", [loss for loss in LOSS_ARGUMENTS if loss != "breslow"])
def test_the_options_and_penalties_of_the_table_change_the_answer(loss):
    rows = [("lasso", options) for options in OPTIONS] + [(p, "plain") for p in PENALTIES[1:]]
    coefs = np.array([truth(loss, *row)[1].ravel() for row in rows])
    distances = np.abs(coefs[:, None] - coefs).max(axis=2) + np.eye(len(rows))
    assert distances.min() > 0.005


@pytest.mark.parametrize("loss", LOSS_ARGUMENTS)
def test_to_cvxpy_has_the_same_objective(loss):
    case, coef, intercept = truth(loss, "group", "weighted")
    program = case.problem().to_cvxpy()
    for name, value in (("theta", coef), ("intercept", intercept)):
        if variable := program.var_dict.get(name):
            variable.value = value.reshape(variable.shape)
    assert program.objective.value == pytest.approx(case.objective(coef, intercept), rel=1e-12)


@pytest.mark.parametrize("loss", LOSS_ARGUMENTS)
def test_a_path_starts_where_the_model_is_empty_and_is_right_throughout(loss):
    case, coef, intercept = truth(loss, "group", "no intercept")
    problem = case.problem()
    path = wb.path(problem, 3)
    assert not path.coef(0).any()
    assert wb.solve(problem.at(0.99 * path.grid[0])).coef.any()
    last = wb.path(problem, [path.grid[0], 0.1, case.value]).certificates[-1]
    assert last.objective == pytest.approx(case.objective(coef, intercept), rel=1e-8)


@pytest.mark.parametrize("kind", [wb.SqrtLasso, wb.DantzigSelector])
@pytest.mark.parametrize("loss", list(LOSS_ARGUMENTS)[1:])
def test_an_estimator_with_a_loss_of_its_own_says_what_to_use(kind, loss):
    case = case_of(loss, "lasso")
    with pytest.raises(wb.WorkbenchError, match="GroupLasso"):
        kind(case.X, case.y, 0.1, loss=LOSS_ARGUMENTS[loss])
