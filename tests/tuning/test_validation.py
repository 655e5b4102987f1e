import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from regression_truth import Case, draw
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info

import workbench as wb
from workbench.sklearn import ElasticNetCV, LassoCV

X, y = draw(0, 43, 8, noise=1.5)
X *= np.geomspace(0.3, 3, 8)
GRID = np.array([1.5, 0.6, 0.3, 0.1, 0.01])
ROWS = np.arange(len(y))
WEIGHTS = np.r_[0, np.random.default_rng(0).uniform(0.2, 3, len(y) - 1)]


def by_hand(splits, X=X, y=y, weights=None, standardize=False):
    """Each fold's held-out error at each penalty, from scikit-learn."""
    weights = np.ones(len(y)) if weights is None else weights

    def error(train, test, penalty):
        lasso = linear_model.Lasso(penalty, tol=1e-14, max_iter=100_000)
        model, w = make_pipeline(StandardScaler(with_std=standardize), lasso), weights[train]
        model.fit(X[train], y[train], lasso__sample_weight=w, standardscaler__sample_weight=w)
        return np.average((y[test] - model.predict(X[test])) ** 2, weights=weights[test])

    return np.array([[error(*split, penalty) for penalty in GRID] for split in splits])


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["even", "weighted"])
@pytest.mark.parametrize("standardize", [False, True])
def test_the_curve_and_both_choices(weights, standardize):
    labels = np.minimum(ROWS // 8, 3)
    splits = [(ROWS[labels != k], ROWS[labels == k]) for k in range(4)]
    errors, sizes = by_hand(splits, X, y, weights, standardize), np.bincount(labels, weights)
    mean = np.average(errors, axis=0, weights=sizes)
    standard_error = np.sqrt(np.average((errors - mean) ** 2, axis=0, weights=sizes) / 3)
    options = {"weights": np.ones(43) if weights is None else weights, "standardize": standardize}
    for stored in (X, sparse.csr_array(X)):
        problem = wb.Lasso(stored, y, weights=weights, standardize=standardize)
        cv = wb.cross_validate(problem, GRID, labels)
        assert_allclose(cv.mean, mean, rtol=1e-8)
        assert_allclose(cv.standard_error, standard_error, rtol=1e-7)
        assert cv.best.penalty == GRID[mean.argmin()]
        assert cv.one_se.penalty == GRID[mean <= (mean + standard_error)[mean.argmin()]].max()
    for fit in (cv.best, cv.one_se):
        assert_allclose(
            fit.coef, Case("lasso", X, y, fit.penalty, options).solution().coef, 0, 1e-7
        )


@pytest.mark.parametrize(
    ("splitter", "groups"),
    [
        (KFold(3, shuffle=True, random_state=1), None),
        (TimeSeriesSplit(3), None),
        (GroupKFold(3), ROWS % 7),
    ],
    ids=["shuffled", "time series", "grouped"],
)
def test_a_splitter_or_its_pairs(splitter, groups):
    splits, problem = list(splitter.split(X, y, groups)), wb.Lasso(X, y, standardize=True)
    expected = by_hand(splits, standardize=True)
    for folds in (splitter, splits):
        cv = wb.cross_validate(problem, GRID, folds, groups=groups)
        assert_allclose(cv.fold_errors, expected, rtol=1e-8)


def test_a_column_that_varies_only_in_the_held_out_rows():
    rows = np.c_[X, 1e6 * (ROWS == 0), 0.1 + (ROWS == 42)]
    cv = wb.cross_validate(wb.Lasso(rows, y, standardize=True), GRID, KFold(4))
    assert_allclose(cv.fold_errors, by_hand(KFold(4).split(rows), rows, standardize=True), 1e-7)


@pytest.mark.parametrize("wild", [1e4, 1e8])
def test_a_wild_row_leaves_no_trace_in_the_fold_that_holds_it_out(wild):
    rows = X.copy()
    rows[0, :3] *= wild
    splits = [(ROWS[5:], ROWS[1:5]), (ROWS[9:], ROWS[5:9])]
    cv = wb.cross_validate(wb.Lasso(rows, y, standardize=True), GRID, splits)
    assert_allclose(cv.fold_errors, by_hand(splits, rows, standardize=True), rtol=1e-7)


def test_a_count_of_folds_keeps_groups_whole():
    groups = np.array(list("abc"))[ROWS % 3]
    cv = wb.cross_validate(wb.Lasso(X, y), GRID, 3, groups=groups)
    expected = by_hand(GroupKFold(3).split(X, y, groups))
    assert_allclose(np.sort(cv.fold_errors, axis=0), np.sort(expected, axis=0), rtol=1e-8)


@pytest.mark.parametrize(
    "folds",
    [ROWS % 4, KFold(3), list(KFold(3).split(X)), TimeSeriesSplit(3)],
    ids=["labels", "splitter", "pairs", "time series"],
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_folds_that_part_a_group_are_refused(folds):
    with pytest.raises(wb.InputError, match="parts one of the groups"):
        wb.cross_validate(wb.Lasso(X, y), GRID, folds, groups=(ROWS // 6).astype(str))


def test_labels_may_join_groups_and_a_row_of_no_weight_cannot_leak():
    problem, groups = wb.Lasso(X, y, weights=WEIGHTS), np.r_[1, ROWS[1:] % 6]
    grouped = wb.cross_validate(problem, GRID, ROWS % 3, groups=groups)
    assert_array_equal(grouped.mean, wb.cross_validate(problem, GRID, ROWS % 3).mean)


@pytest.mark.parametrize("test", [[7], [-1], ROWS < 6], ids=["index", "negative", "mask"])
def test_a_test_row_among_the_training_rows_is_refused(test):
    with pytest.raises(wb.InputError, match="in fold 1, and trains on it too"):
        wb.cross_validate(wb.Lasso(X, y), GRID, [(ROWS[:30], ROWS[30:]), (ROWS[5:], test)])


def test_the_scikit_learn_classes_keep_groups_whole():
    groups = ROWS % 7
    expected = by_hand(GroupKFold(3).split(X, y, groups))
    assert_allclose(LassoCV(alphas=GRID, cv=3).fit(X, y, groups=groups).mse_path_.T, expected, 1e-7)
    with pytest.raises(wb.InputError, match="parts one of the groups"):
        LassoCV(cv=list(KFold(3).split(X))).fit(X, y, groups=groups)


def test_repeating_the_folds_leaves_the_standard_error_as_it_is():
    splits, problem = list(KFold(4).split(X)), wb.Lasso(X, y, weights=WEIGHTS)
    once, thrice = (wb.cross_validate(problem, GRID, splits * k) for k in (1, 3))
    assert_allclose(thrice.standard_error, once.standard_error)


def test_random_splits_give_the_standard_error_of_a_mean_over_the_rows():
    noise = np.random.default_rng(0).normal(size=400)
    folds = ShuffleSplit(200, test_size=0.25, random_state=0)
    cv = wb.cross_validate(wb.Lasso(np.arange(400.0)[:, None], noise), [1e6], folds)
    assert cv.standard_error[0] == pytest.approx(np.std(noise**2) / 400**0.5, rel=0.2)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("huge", [1e7, -1e12])
@pytest.mark.filterwarnings("ignore:Objective did not converge")  # to the reference's tol of 1e-14
def test_one_huge_cell(huge, standardize):
    rows = X.copy()
    rows[20, 1] = huge
    cv = wb.cross_validate(wb.Lasso(rows, y, standardize=standardize), GRID, KFold(4))
    expected = by_hand(KFold(4).split(X), rows, standardize=standardize)
    assert_allclose(cv.fold_errors, expected, rtol=1e-6)
    assert not [note for note in cv.notes if "take over" in note]


def test_leaving_one_out_of_least_squares_has_a_closed_form():
    basis = np.linalg.qr(np.c_[np.ones(43), X])[0]
    press = np.mean(((y - basis @ (basis.T @ y)) / (1 - (basis**2).sum(axis=1))) ** 2)
    for folds in (43, LeaveOneOut()):
        assert wb.cross_validate(wb.Lasso(X, y), [0.0], folds).mean == pytest.approx([press])


def test_whole_weights_are_repeated_rows():
    counts, labels = 1 + ROWS % 3, ROWS % 4
    again = np.repeat(ROWS, counts)
    weighted = wb.cross_validate(wb.Lasso(X, y, weights=counts, standardize=True), 20, labels)
    repeated = wb.cross_validate(wb.Lasso(X[again], y[again], standardize=True), 20, labels[again])
    assert_allclose(weighted.to_frame().reset_index(), repeated.to_frame().reset_index(), 1e-8)


def test_radii_are_cross_validated_too():
    radii, splits = np.array([4.0, 0.5, 8.0, 6.0]), list(KFold(3).split(X))
    cv = wb.cross_validate(wb.ConstrainedLasso(X, y), radii, splits)
    for (train, test), errors in zip(splits, cv.fold_errors, strict=True):
        fits = [Case("constrained-lasso", X[train], y[train], r).solution() for r in radii]
        expected = [np.mean((y[test] - f.intercept - X[test] @ f.coef) ** 2) for f in fits]
        assert_allclose(errors, expected, rtol=1e-7)
    assert cv.one_se.radius == radii[cv.mean <= (cv.mean + cv.standard_error)[cv.best_index]].min()


def test_the_order_of_the_grid_and_the_backend_change_nothing():
    order, problem = [3, 0, 4, 2, 1], wb.Lasso(X, y)
    plain = wb.cross_validate(problem, GRID, 3)
    mixed = wb.cross_validate(problem, GRID[order], 3, backend="clarabel")
    assert_allclose(mixed.mean, plain.mean[order], rtol=1e-8)
    assert (mixed.best.penalty, mixed.one_se.penalty) == (plain.best.penalty, plain.one_se.penalty)
    assert mixed.best.backend == "clarabel"


def test_it_is_repeatable_and_the_seed_matters():
    first, again, other = (wb.cross_validate(wb.Lasso(X, y), GRID, seed=s).mean for s in (0, 0, 1))
    assert_array_equal(first, again)
    assert_array_equal(first, wb.cross_validate(wb.Lasso(X, y), GRID).mean)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("shape", [(60, 200), (400, 70)])
def test_n_jobs_changes_nothing(shape):
    problem = wb.Lasso(*draw(1, *shape))
    alone = wb.cross_validate(problem, 20, 4, n_jobs=1)
    threads = [pool["num_threads"] for pool in threadpool_info()]
    for n_jobs in (3, -1):
        together = wb.cross_validate(problem, 20, 4, n_jobs=n_jobs)
        assert_allclose(together.fold_errors, alone.fold_errors, rtol=1e-10)
        assert together.best_index == alone.best_index
    assert [pool["num_threads"] for pool in threadpool_info()] == threads


@pytest.mark.parametrize("kind", [wb.Lasso, wb.ConstrainedLasso])
def test_the_default_grid_grows_while_the_least_error_is_at_its_end(kind):
    problem = kind(*draw(2, 60, 8, noise=1e-5))
    usual = wb.path(problem).grid
    cv, fixed = wb.cross_validate(problem, folds=4), wb.cross_validate(problem, usual, 4)
    assert_array_equal(cv.grid[:100], usual)
    assert cv.mean.min() < fixed.mean.min() / 100
    assert (len(fixed.grid), fixed.best_index) == (100, 99)
    assert "end of the grid" in str(fixed)


def beneath_large_noise(n, noisy, quiet):
    """Columns in large units that only overfit, and the signal in a few of small units."""
    rng = np.random.default_rng(3)
    rows = rng.normal(size=(n, noisy + quiet))
    target = rows[:, -1] + 0.05 * rng.normal(size=n)
    return rows * np.r_[np.full(noisy, 1e6), np.ones(quiet)], target


@pytest.mark.parametrize("stored", [np.array, sparse.csc_array])
@pytest.mark.parametrize("kind", [wb.Lasso, wb.ConstrainedLasso, wb.ElasticNet])
@pytest.mark.parametrize("shape", [(80, 10, 2), (60, 35, 30)], ids=["tall", "wide"])
def test_the_default_grid_goes_past_a_local_dip(stored, kind, shape):
    rows, target = beneath_large_noise(*shape)
    cv = wb.cross_validate(kind(stored(rows), target), 30, 5)
    assert cv.mean[:30].min() > 0.5 > 0.05 > cv.mean.min()


def test_the_default_grid_waits_for_a_column_that_the_others_nearly_span():
    rng = np.random.default_rng(4)
    common, small = rng.normal(size=(2, 100))
    rows = np.c_[common, common + 1e-4 * small, rng.normal(size=(100, 5))]
    cv = wb.cross_validate(wb.Lasso(rows, 5 * common + small), 30, 5)
    assert cv.mean[:30].min() > 0.5 > 0.01 > cv.mean.min()


@pytest.mark.parametrize("l1_ratio", [0, 1e-4, 0.02])
@pytest.mark.parametrize("unit", [1e-5, 1, 1e5])
def test_the_default_grid_reaches_the_best_ridge(l1_ratio, unit):
    rows, target = draw(5, 60, 6, noise=0.3)
    ridge, folds = wb.ElasticNet(rows, unit * target, l1_ratio=l1_ratio), KFold(4)
    best = wb.cross_validate(ridge, np.geomspace(1e3, 1e-10, 80), folds).mean.min()
    assert wb.cross_validate(ridge, folds=folds).mean.min() < 1.01 * best
    model = ElasticNetCV(l1_ratio=l1_ratio, cv=folds).fit(rows, unit * target)
    assert model.mse_path_.shape == (100, 4)
    assert model.mse_path_.mean(axis=1).min() < 1.01 * best


def test_the_default_grid_stays_when_the_least_error_is_inside():
    cv = wb.cross_validate(wb.Lasso(X, y))
    assert len(cv.grid) == 100
    assert 0 < cv.one_se_index < cv.best_index < 99


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"folds": 1}, "folds"),
        ({"folds": 44}, "folds"),
        ({"folds": 2.5}, "folds"),
        ({"folds": "ten"}, "folds"),
        ({"folds": ROWS[1:] % 2}, "folds"),
        ({"folds": np.zeros(43)}, "folds"),
        ({"folds": [(ROWS[5:], ROWS[:5]), (ROWS[:5], [43])]}, "folds"),
        ({"folds": GroupKFold(3)}, "groups"),
        ({"folds": 3, "groups": ROWS % 2}, "groups"),
        ({"seed": -1}, "seed"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_a_bad_argument_is_named(arguments, named):
    with pytest.raises(wb.InputError, match=named):
        wb.cross_validate(wb.Lasso(X, y), GRID, **arguments)
