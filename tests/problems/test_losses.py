"""What every loss and penalty owes: its several forms agree with each other and with the truth."""

import cvxpy as cp
import numpy as np
import pytest
from loss_truth import LOSS_ARGUMENTS, OPTIONS, PENALTIES, case_of, loss_value
from numpy.testing import assert_allclose

from problems.losses import LOSSES, as_loss

STEP = 1e-6

every_loss = pytest.mark.parametrize("name", LOSS_ARGUMENTS)
smooth_losses = pytest.mark.parametrize(
    "name", [name for name, loss in LOSS_ARGUMENTS.items() if as_loss(loss).is_smooth]
)
with_and_without_weights = pytest.mark.parametrize("options", OPTIONS[:2])


def drawn(name, options="weighted", size=1.0):
    """A case, its loss, and three points for eta."""
    case = case_of(name, "lasso", options)
    loss = case.problem().loss
    return case, loss, size * np.random.default_rng(1).normal(size=(3, *loss.shape))


def test_every_listed_loss_is_under_test():
    assert {as_loss(loss).name for loss in LOSS_ARGUMENTS.values()} == set(LOSSES)


@every_loss
@with_and_without_weights
@pytest.mark.parametrize("size", [1, 30])
def test_numpy_and_cvxpy_give_the_textbook_value(name, options, size):
    case, loss, points = drawn(name, options, size)
    links = [
        case.link(np.zeros((6, 1)), [[0]]) + (each.T + loss.location).reshape(32, -1)
        for each in points
    ]
    truth = [float(loss_value(name, case.y, case.weights, link)) for link in links]
    etas = loss.plus_offset(points)
    assert_allclose(loss.value(etas), truth, rtol=1e-12)
    assert_allclose([loss.expression(cp.Constant(eta)).value for eta in etas], truth, rtol=1e-12)
    assert loss.expression(cp.Variable(loss.shape)).is_convex()


@every_loss
@with_and_without_weights
def test_the_residual_is_minus_the_gradient(name, options):
    _, loss, (eta, *_) = drawn(name, options)
    moves = STEP * np.eye(eta.size).reshape(-1, *eta.shape)
    slopes = (loss.value(eta + moves) - loss.value(eta - moves)) / (2 * STEP)
    assert_allclose(-(loss.residual(eta) * loss.weights).ravel(), slopes, atol=1e-8)


@smooth_losses
@with_and_without_weights
def test_the_hessian_is_exact_and_the_curvature_bounds_it(name, options):
    _, loss, (eta, *_) = drawn(name, options)
    moves = np.eye(eta.size).reshape(-1, *eta.shape)
    falls = (loss.residual(eta - STEP * moves) - loss.residual(eta + STEP * moves)) / (2 * STEP)
    assert_allclose(loss.hessian_times(eta, moves), falls, atol=1e-7)
    hessian = (loss.hessian_times(eta, moves) * loss.weights).reshape(eta.size, -1)
    bound = np.diag((loss.curvature(eta) * loss.weights).ravel())
    assert np.linalg.eigvalsh(bound - hessian).min() > -1e-15


@every_loss
def test_the_curved_part_leaves_out_just_the_moves_that_the_hessian_ignores(name):
    _, loss, (eta, *_) = drawn(name)
    moves = np.eye(eta.size).reshape(-1, *eta.shape)
    curved, hessian = (
        (part(eta, moves) * loss.weights).reshape(eta.size, -1)
        for part in (loss.curved_part, loss.hessian_times)
    )
    ranks = [np.linalg.matrix_rank(m, 1e-12) for m in (curved, hessian, np.c_[curved, hessian])]
    assert len(set(ranks)) == 1


@every_loss
@pytest.mark.parametrize("size", [1, 1e4])
def test_many_points_at_once_are_the_same_as_one_at_a_time(name, size):
    _, loss, points = drawn(name)
    points[1] *= size
    for method in (loss.value, loss.residual, loss.curvature):
        assert_allclose(method(points), [method(eta) for eta in points], rtol=1e-12, atol=1e-13)


@every_loss
@pytest.mark.parametrize("size", [1e3, 1e8, 1e100])
def test_nothing_overflows(name, size):
    _, loss, points = drawn(name, size=size)
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        found = [loss.value(points), loss.residual(points), loss.curvature(points)]
        found.append(loss.hessian_times(points[0], points / size))
    assert all(np.isfinite(each).all() for each in found)


@every_loss
@pytest.mark.parametrize("wild", [-1e12, 1e12])
def test_a_row_without_weight_counts_for_nothing(name, wild):
    _, loss, points = drawn(name)
    other = points.copy()
    other[..., 0] *= wild
    assert_allclose(loss.value(other), loss.value(points), rtol=1e-14)
    assert_allclose(loss.residual(other)[..., 1:], loss.residual(points)[..., 1:], atol=1e-14)


@pytest.mark.parametrize(
    "name", [name for name, loss in LOSS_ARGUMENTS.items() if as_loss(loss).has_intercept]
)
@pytest.mark.parametrize("size", [0.1, 10, 1000])
def test_the_best_intercept_is_found_from_afar(name, size):
    _, loss, points = drawn(name, size=size)
    points -= (points @ loss.weights)[..., None]
    shifts = loss.best_intercept(points, 50 * np.cos(points[..., 0]))
    best = points + shifts[..., None]
    assert (
        loss.value(best) <= np.minimum(loss.value(best - 1e-4), loss.value(best + 1e-4)) + 1e-12
    ).all()
    if loss.is_smooth:
        assert_allclose(loss.residual(best) @ loss.weights, 0, atol=1e-11)


@every_loss
@pytest.mark.parametrize("options", OPTIONS[:3])
def test_the_loss_at_unit_size_is_the_same_loss(name, options):
    _, loss, points = drawn(name, options)
    other, unit, shift, factor = loss.at_unit_size(loss.intercept)
    moved = unit * points + np.asarray(shift - loss.location)[..., None]
    assert_allclose(
        factor * other.value(other.plus_offset(points)), loss.value(loss.plus_offset(moved))
    )


@pytest.mark.parametrize("name", ["logistic", "multinomial", "poisson", "cox", "breslow"])
def test_the_recession_cone_holds_the_moves_along_which_the_loss_never_rises(name):
    rng, case, verdicts = np.random.default_rng(0), case_of(name, "lasso", "weighted"), set()
    whole = case.problem().loss
    for _ in range(300):
        rows = np.r_[0, rng.choice(np.arange(1, 32), 3, replace=False)]
        if name in ("cox", "breslow") and not case.y[rows[1:], 1].any():
            continue
        loss = whole.on_rows(rows, case.weights[rows], True)
        move, (G, E) = rng.integers(-1, 2, loss.shape).astype(float), loss.recession()
        is_inside = (G @ move.ravel() >= 0).all() and not (E @ move.ravel()).any()
        rise = loss.value(1e3 * move) - loss.value(0 * move)
        assert is_inside == (rise < 1e-9)
        assert not is_inside or (G @ move.ravel()).any() == (rise < -1e-9)
        verdicts.add(is_inside)
    assert verdicts == {False, True}


@pytest.mark.parametrize("name", ["squares", "responses"])
@pytest.mark.parametrize("kind", PENALTIES)
@with_and_without_weights
def test_a_penalty_agrees_with_its_expression_and_with_differences(name, kind, options):
    case = case_of(name, kind, options)
    problem, theta = case.problem(), np.random.default_rng(2).normal(size=6 * case.outputs)
    penalty, x = problem.regulariser(), problem.coupling @ theta if kind == "generalised" else theta
    truth = case.regulariser(cp.Constant(theta.reshape(-1, 6).T)).value
    assert_allclose([penalty.value(x), penalty.expression(cp.Constant(x)).value], truth, rtol=1e-13)
    up, down = x + STEP * np.eye(len(x)), x - STEP * np.eye(len(x))
    slopes = (penalty.value(up) - penalty.value(down)) / (2 * STEP)
    assert_allclose(penalty.gradient(x), slopes, atol=1e-8)
    rises = (penalty.norm_gradient(up) - penalty.norm_gradient(down)) / (2 * STEP)
    assert_allclose(penalty.norm_hessian(x).toarray(), rises, atol=1e-8)


likelihoods = pytest.mark.parametrize("name", ["logistic", "poisson", "multinomial"])


@likelihoods
def test_pearsons_statistic_is_the_mean_squared_residual_over_its_variance(name):
    _, loss, points = drawn(name)
    variances = np.where(loss.weights > 0, loss.pearson_variance(points), 1.0)
    expected = loss.average(loss.residual(points) ** 2 / variances)
    assert_allclose(loss.pearson_statistic(points), expected, rtol=1e-10)


@likelihoods
def test_the_cost_of_a_tiny_shift_is_at_least_the_hessians(name):
    _, loss, points = drawn(name)
    points = points + loss.best_intercept(points, 0 * points[..., 0])[..., None]
    shifts = 1e-11 * np.cos(3 * np.arange(points[..., 0].size)).reshape(points.shape[:-1])
    costs = loss.intercept_cost(points, loss.value(points), shifts)
    for eta, shift, cost in zip(points, shifts, costs, strict=True):
        move = shift[..., None] + 0 * eta
        assert loss.average(move * loss.hessian_times(eta, move)) / 2 <= cost < 1e-18
