"""Scores, stratified folds, and the path and predictions of a cross-validation."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn import metrics
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit

import workbench as wb
from workbench.tuning.concordance import concordance
from workbench.tuning.folds import splits_of

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 4))
OFFSET, WEIGHTS = rng.normal(size=60) / 2, np.r_[0, rng.uniform(0.2, 3, 59)]
y = 5 + X[:, 0] - X[:, 1] + OFFSET + rng.normal(size=60)
LABELS = np.where(y > 5.5, "yes", "no")
ROWS, GRID = np.arange(60), [0.5, 0.1, 0.01]
FOLDS = ROWS % 3


def problem_on(loss, rows=ROWS, penalty=None):
    response = {"squares": y, "logistic": LABELS}[loss]
    options = {"weights": WEIGHTS[rows], "offset": OFFSET[rows], "standardize": True}
    return wb.Lasso(X[rows], response[rows], penalty, loss=loss, **options)


@pytest.fixture(scope="module")
def held_out():
    """Each loss's predictions, from problems declared on the training rows alone."""
    found = {"squares": np.empty((60, 3)), "logistic": np.empty((60, 3))}
    for loss, predictions in found.items():
        for held in (k == FOLDS for k in range(3)):
            path = wb.path(problem_on(loss, ~held), GRID)
            predictions[held] = path.predict(X[held], offset=OFFSET[held])
    return found


def twice_log_loss(y, predicted, sample_weight):
    return 2 * metrics.log_loss(y, predicted, sample_weight=sample_weight)


def misclassified(y, predicted, sample_weight):
    return metrics.zero_one_loss(y, predicted > 0.5, sample_weight=sample_weight)


@pytest.mark.parametrize(
    ("loss", "scoring", "name", "metric", "sign"),
    [
        ("squares", None, "mse", metrics.mean_squared_error, 1),
        ("squares", "deviance", "deviance", metrics.mean_squared_error, 1),
        ("squares", "mae", "mae", metrics.mean_absolute_error, 1),
        ("squares", metrics.r2_score, "r2_score", metrics.r2_score, -1),
        ("logistic", None, "deviance", twice_log_loss, 1),
        ("logistic", "mse", "mse", metrics.brier_score_loss, 1),
        ("logistic", "auc", "auc", metrics.roc_auc_score, -1),
        ("logistic", "error", "error", misclassified, 1),
        ("logistic", twice_log_loss, "twice_log_loss", twice_log_loss, 1),
    ],
)
def test_each_score_and_its_direction(held_out, loss, scoring, name, metric, sign):
    truth = y if loss == "squares" else LABELS == "yes"
    expected = [
        [metric(truth[held], each, sample_weight=WEIGHTS[held]) for each in held_out[loss][held].T]
        for held in (k == FOLDS for k in range(3))
    ]
    cv = wb.cross_validate(problem_on(loss), GRID, FOLDS, scoring=scoring)
    assert_allclose(cv.fold_errors, expected, rtol=1e-6)
    assert (cv.scoring, cv.larger_is_better) == (name, sign < 0)
    assert cv.score_label in str(cv)
    errors = sign * cv.mean
    assert cv.best_index == errors.argmin() > 0
    assert cv.one_se_index == np.argmax(errors <= (errors + cv.standard_error)[cv.best_index])


@pytest.mark.parametrize("loss", ["squares", "logistic"])
def test_the_path_and_the_predictions_survive_a_pickle(held_out, loss):
    cv = wb.cross_validate(problem_on(loss), GRID, FOLDS, scoring=lambda y, p, sample_weight: 0)
    cv = pickle.loads(pickle.dumps(cv))
    assert_allclose(cv.predictions, held_out[loss], rtol=1e-6)
    for k, penalty in enumerate(GRID):
        assert_allclose(cv.path.coef(k), wb.solve(problem_on(loss, ROWS, penalty)).coef, atol=1e-6)


@pytest.mark.parametrize("stored", [np.array, sparse.csr_array])
def test_predictions_on_a_grid_that_grew(stored):
    exact = X[:, 0] + 1e-5 * y
    cv = wb.cross_validate(wb.Lasso(stored(X), exact), 9, 4)
    assert len(cv.path) == len(cv.grid) > 9
    assert_allclose(np.mean((cv.predictions.T - exact) ** 2, axis=1), cv.mean, rtol=1e-8)


def test_rows_tested_twice_are_averaged_and_untested_ones_are_nan():
    once = list(TimeSeriesSplit(2).split(X))
    first, second = (wb.cross_validate(wb.Lasso(X, y), GRID, once * k).predictions for k in (1, 2))
    assert_array_equal(np.isnan(first).all(axis=1), ROWS < 20)
    assert_allclose(first, second)


@pytest.mark.parametrize("late", ["path", "predictions"])
def test_what_is_worked_out_later_refuses_an_edited_matrix(late):
    rows, response = X.copy(), y.copy()
    cv = wb.cross_validate(wb.Lasso(rows, response), GRID, 3)
    rows[3, 1] += 1
    with pytest.raises(wb.InputError, match="X has changed"):
        getattr(cv, late)
    rows[3, 1], response[:] = X[3, 1], 0
    assert_allclose(cv.path.coef(cv.best_index), cv.best.coef, atol=1e-9)


def test_one_confident_mistake_is_clipped():
    rows = np.r_[[[-1e4]], X[1:, :1]]
    problem = wb.Lasso(rows, np.r_[True, X[1:, 0] > 0], loss="logistic")
    cv = wb.cross_validate(problem, [0.05], [(ROWS[2:], [0]), (ROWS[2:], [1])])
    assert cv.fold_errors[0] == pytest.approx(-2 * np.log(1e-5))


@pytest.mark.parametrize(
    ("loss", "scoring", "message"),
    [
        ("squares", "auc", "squares loss. Use 'deviance', 'mse', 'mae'"),
        ("logistic", "concordance", "Use 'deviance', 'auc'"),
        ("squares", 3, "cannot be 3"),
        ("squares", lambda y, predicted: 0.0, "sample_weight"),
        ("squares", metrics.get_scorer("r2"), "is called as"),
        ("squares", lambda y, p, sample_weight: y - p, "one number"),
        ("squares", lambda y, p, sample_weight: np.nan, "not a number"),
    ],
)
def test_a_senseless_score_is_refused(loss, scoring, message):
    with pytest.raises(wb.InputError, match=message):
        wb.cross_validate(problem_on(loss), GRID, 3, scoring=scoring)


@pytest.mark.parametrize("seed", range(5))
def test_concordance_is_the_weighted_share_of_pairs(seed):
    draw = np.random.default_rng(seed)
    places, risks = draw.integers(0, 11, 40), draw.integers(0, 6, (3, 40)) / 7
    leads, weights = draw.integers(0, 2, 40), draw.uniform(size=40)
    pairs = np.outer(weights * leads, weights) * (places[:, None] < places)
    expected = [np.average(np.sign(r[:, None] - r) + 1, weights=pairs) / 2 for r in risks]
    assert_allclose(concordance(risks, places, leads, weights), expected)


@pytest.mark.parametrize("groups", [None, ROWS // 2], ids=["rows", "groups"])
@pytest.mark.parametrize("seed", range(4))
def test_folds_share_out_a_rare_class(groups, seed):
    rare = ROWS % 12 == 0
    for train, test in splits_of(wb.Lasso(X, rare, loss="logistic"), 5, seed, groups):
        assert (rare[test].sum(), len(test)) == (1, 12)
        assert groups is None or not set(groups[train]) & set(groups[test])


def test_a_splitter_gets_the_classes():
    found = splits_of(wb.Lasso(X, LABELS, loss="logistic"), StratifiedKFold(4), 0, None)
    for (_, test), (_, expected) in zip(found, StratifiedKFold(4).split(X, LABELS), strict=True):
        assert_array_equal(test, expected)


def test_a_class_with_too_few_rows_is_named():
    def validate(count, folds, scoring=None):
        problem = wb.Lasso(X, np.where(count > ROWS, "rare", "usual"), loss="logistic")
        return wb.cross_validate(problem, [0.1], folds, scoring=scoring)

    with pytest.raises(wb.InputError, match="class 'rare' for these folds: y has 1,"):
        validate(1, 4)
    with pytest.raises(wb.InputError, match=r"class 'rare' .* fold 0 has none"):
        validate(9, KFold(4))
    with pytest.raises(wb.InputError, match=r"Fold 3 .* class 'rare', so they have no AUC"):
        validate(3, 4, "auc")
    assert np.isfinite(validate(3, 4).mean)


def own(objective, constraints=lambda residual: []):
    class Own(wb.Estimator):
        def declare(self, theta, residual, penalty):
            goal = cp.Minimize(objective(self, theta, residual, penalty))
            return cp.Problem(goal, constraints(residual))

    return Own(X, y, weights=WEIGHTS, offset=OFFSET)


def test_an_own_estimator_is_scored_by_its_loss_without_any_penalty():
    def objective(self, theta, residual, penalty):
        loss = self.weights @ cp.huber(residual, 0.5)
        return (loss + penalty * self.l1(theta) + 0.1 * cp.sum_squares(theta)) / 2

    cv = wb.cross_validate(own(objective), GRID, FOLDS)
    expected = np.average(special.huber(0.5, y - cv.predictions.T), axis=1, weights=WEIGHTS)
    assert_allclose(cv.mean, expected)
    assert cv.scoring == "loss"


@pytest.mark.parametrize(
    "problem",
    [
        own(lambda s, theta, r, lam: s.l1(theta), lambda r: [cp.norm2(r) <= 12]),
        own(lambda s, theta, r, lam: lam * s.mean_square(r) + s.l1(theta)),
        own(lambda s, theta, r, lam: cp.norm2(cp.hstack([r, theta])) + lam * s.l1(theta)),
    ],
    ids=["in a constraint", "times the tuning value", "with the coefficients"],
)
def test_an_own_estimator_with_no_loss_asks_for_a_score(problem):
    with pytest.raises(wb.InputError, match='Pass scoring="mse"'):
        wb.cross_validate(problem, GRID, 3)
    assert wb.cross_validate(problem, [0.1], 2, scoring="mae").scoring == "mae"


def responses(signal):
    draw, n = np.random.default_rng(1), len(signal)
    return {
        "logistic": 2 * signal + draw.logistic(size=n) > 0,
        "multinomial": (np.outer(signal, [2, -2, 0]) + draw.gumbel(size=(n, 3))).argmax(axis=1),
        "poisson": draw.poisson(np.exp(signal / 2)),
        "cox": np.c_[draw.exponential(np.exp(-signal)).round(1), draw.random(n) < 0.7],
        "squares": np.outer(signal, [1, -1]) + draw.normal(size=(n, 2)),
        "huber": signal + draw.standard_t(3, n),
    }


RESPONSES = responses(X[:, 0] - X[:, 1])


@pytest.mark.parametrize("loss", RESPONSES)
def test_the_default_grid_reaches_columns_in_small_units_and_no_further(loss):
    rows = np.c_[X, X[::-1]]  # with enough idle columns that the best penalty is not the least
    even = wb.cross_validate(wb.Lasso(rows, RESPONSES[loss], loss=loss), 12, 4)
    rows = np.c_[rows[:, :2] * 1e-6, rows[:, 2:5]]
    uneven = wb.cross_validate(wb.Lasso(rows, RESPONSES[loss], loss=loss), 12, 4)
    assert len(even.grid) == 12 < uneven.best_index
    assert {0, 1} <= set(uneven.best.support)


def test_the_default_grid_does_not_follow_separated_classes():
    side = X[:, 0] > 0
    problem = wb.Lasso(X + 8 * side[:, None] * [1, 0, 0, 0], side, loss="logistic")
    cv = wb.cross_validate(problem, 12, 4)
    assert cv.best_index == len(cv.grid) - 1 < 16


@pytest.mark.parametrize(
    ("loss", "scoring", "by_row"),
    [
        ("multinomial", None, lambda y, p: -2 * np.log(p[ROWS, y].clip(1e-5, 1 - 1e-5))),
        ("multinomial", "error", lambda y, p: p.argmax(axis=1) != y),
        ("multinomial", "mse", lambda y, p: np.square(p - np.eye(3)[y]).sum(axis=1)),
        ("poisson", None, lambda y, p: 2 * special.kl_div(y, p)),
        ("poisson", "mae", lambda y, p: np.abs(y - p)),
        ("squares", None, lambda y, p: np.square(y - p).sum(axis=1)),
        ("huber", None, lambda y, p: 2 * special.huber(0.7, y - p)),
        ("quantile", None, lambda y, p: 2 * (y - p) * (0.8 - (y < p))),
    ],
)
def test_the_other_losses_with_weights_and_an_offset(loss, scoring, by_row):
    response = RESPONSES.get(loss, y)
    given = {"huber": wb.Huber(0.7), "quantile": wb.Quantile(0.8)}.get(loss, loss)

    def on(rows):
        return wb.Lasso(
            X[rows], response[rows], loss=given, weights=WEIGHTS[rows], offset=OFFSET[rows]
        )

    cv = wb.cross_validate(on(ROWS), [0.03], FOLDS, scoring=scoring)
    for held in (k == FOLDS for k in range(3)):
        expected = wb.solve(on(~held).at(0.03)).predict(X[held], offset=OFFSET[held])
        assert_allclose(cv.predictions[held, ..., 0], expected, atol=1e-7)
    assert_allclose(cv.mean, np.average(by_row(response, cv.predictions[..., 0]), weights=WEIGHTS))


@pytest.mark.parametrize("scoring", ["deviance", "concordance"])
def test_whole_weights_are_repeated_patients(scoring):
    again, loss = np.repeat(ROWS, 1 + ROWS % 4), wb.Cox("breslow")
    weighted = wb.Lasso(X, RESPONSES["cox"], loss=loss, weights=1 + ROWS % 4, offset=OFFSET)
    repeated = wb.Lasso(X[again], RESPONSES["cox"][again], loss=loss, offset=OFFSET[again])
    assert_allclose(
        wb.cross_validate(weighted, GRID, FOLDS, scoring=scoring).fold_errors,
        wb.cross_validate(repeated, GRID, FOLDS[again], scoring=scoring).fold_errors,
    )


def test_few_events_are_shared_out_or_named():
    def problem(events):
        return wb.Lasso(X, np.c_[1 + ROWS, events > ROWS], loss="cox")

    for folds in (3, StratifiedKFold(3)):
        assert [np.sum(test < 3) for _, test in splits_of(problem(3), folds, 0, None)] == [1, 1, 1]
    assert np.isfinite(wb.cross_validate(problem(3), [0.1], 4).fold_errors).all()
    with pytest.raises(wb.InputError, match=r"Fold \d .* no event that another"):
        wb.cross_validate(problem(3), [0.1], 4, scoring="concordance")
    with pytest.raises(wb.InputError, match="too few rows with an event"):
        wb.cross_validate(problem(1), [0.1], 4)
    with pytest.raises(wb.InputError, match="Use 'deviance', 'concordance'"):
        wb.cross_validate(problem(3), scoring="mse")
