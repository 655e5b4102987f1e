import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from regression_truth import draw
from scipy import sparse
from sklearn import config_context, linear_model
from sklearn.base import clone
from sklearn.datasets import make_regression
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import workbench as wb
import workbench.sklearn as ours

pytestmark = pytest.mark.usefixtures("compiled_kernels")

SHARED = ["Lasso", "ElasticNet", "LassoCV", "ElasticNetCV"]
ALL = [*SHARED, "ConstrainedLasso"]
CONVERGED = {"tol": 1e-13, "max_iter": 100_000}
X, y = draw(0, 53, 12)
WEIGHTS = np.random.default_rng(1).uniform(0.2, 3, len(y))


def both(name, *data, **parameters):
    """Our estimator and scikit-learn's, from the same arguments."""
    return [
        getattr(module, name)(**parameters, **CONVERGED).fit(*data)
        for module in (ours, linear_model)
    ]


def assert_same_attributes(mine, theirs):
    for name in vars(theirs):
        if name.endswith("_") and name not in ("n_iter_", "dual_gap_"):
            assert np.shape(getattr(mine, name)) == np.shape(getattr(theirs, name)), name
            assert_allclose(getattr(mine, name), getattr(theirs, name), 1e-7, 1e-8, err_msg=name)
    assert np.shape(mine.dual_gap_) == np.shape(theirs.dual_gap_)
    assert_allclose(mine.predict(X), theirs.predict(X), atol=1e-7, strict=True)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", ALL)
def test_check_estimator(name):
    results = check_estimator(getattr(ours, name)(), on_fail=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize("name", SHARED)
def test_every_parameter_of_scikit_learn_is_taken(name):
    parameters = getattr(linear_model, name)().get_params()
    parameters = {key: value for key, value in parameters.items() if "alphas" not in key}
    mine = getattr(ours, name)(**parameters).fit(X, y)
    assert_array_equal(mine.coef_, getattr(ours, name)().fit(X, y).coef_)


@pytest.mark.parametrize("name", SHARED)
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"positive": True}], ids=str)
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["even", "weighted"])
def test_same_answer_as_scikit_learn(name, options, weights):
    grid = np.geomspace(0.01, 2, 15)
    tuning = {"alphas": grid} if name.endswith("CV") else {"alpha": 0.1}
    mine, theirs = both(name, X, y, weights, **tuning, **options)
    assert_same_attributes(mine, theirs)
    assert mine.certificate_.optimal
    assert mine.dual_gap_ == mine.certificate_.gap


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("LassoCV", {}),
        ("LassoCV", {"eps": 0.05, "cv": TimeSeriesSplit(3)}),
        ("LassoCV", {"cv": ShuffleSplit(1, test_size=0.3, random_state=0)}),
        ("LassoCV", {"cv": 7, "n_jobs": 2}),
        ("ElasticNetCV", {"l1_ratio": [0.2, 0.9, 1.0]}),
        ("ElasticNetCV", {"l1_ratio": [0.2, 0.9], "alphas": [0.01, 1.0, 0.1]}),
    ],
    ids=str,
)
def test_same_grid_curve_and_choice_as_scikit_learn(name, parameters):
    assert_same_attributes(*both(name, X, y, WEIGHTS, **parameters))


def test_the_choice_is_by_the_plain_mean_of_unequal_folds():
    rows = np.arange(len(y))
    splits = [(rows[2:], rows[:2]), (rows[:25], rows[25:])]
    mine, theirs = both("LassoCV", X, y, cv=splits)
    assert_same_attributes(mine, theirs)
    assert wb.cross_validate(wb.Lasso(X, y), mine.alphas_, splits).best.penalty != mine.alpha_


@pytest.mark.parametrize("parameters", [{"alphas": 7}, {"n_alphas": 7}])
def test_the_length_of_the_grid(parameters):
    top = np.abs(X.T @ (y - y.mean())).max() / len(y)
    assert_allclose(ours.LassoCV(**parameters).fit(X, y).alphas_, top * np.logspace(0, -3, 7))


def test_groups_reach_the_splitter_with_and_without_routing():
    groups, model = np.arange(len(y)) % 6, ours.LassoCV(cv=GroupKFold(3), alphas=10)
    expected = ours.LassoCV(cv=list(GroupKFold(3).split(X, y, groups)), alphas=10).fit(X, y)
    assert_array_equal(clone(model).fit(X, y, groups=groups).mse_path_, expected.mse_path_)
    with config_context(enable_metadata_routing=True):
        routed = make_pipeline(model).fit(X, y, groups=groups)
    assert_array_equal(routed[-1].mse_path_, expected.mse_path_)


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet"])
@pytest.mark.parametrize("targets", [1, 3])
def test_several_targets(name, targets):
    Y = np.c_[y, -2 * y + X[:, 7], X[:, 9]][:, :targets]
    mine, theirs = both(name, X, Y, alpha=0.1)
    assert_same_attributes(mine, theirs)
    assert_allclose(mine.sparse_coef_.toarray(), theirs.sparse_coef_.toarray(), atol=1e-8)
    assert [each.optimal for each in np.atleast_1d(mine.certificate_)] == [True] * targets


@pytest.mark.parametrize("backend", ["auto", "clarabel"])
def test_constrained_lasso_maps_to_the_lasso(backend):
    theirs = linear_model.Lasso(0.2, **CONVERGED).fit(X, y)
    mine = ours.ConstrainedLasso(np.abs(theirs.coef_).sum(), backend=backend).fit(X, y)
    assert_same_attributes(mine, theirs)
    assert mine.alpha_ == pytest.approx(0.2)


@pytest.mark.parametrize("name", ALL)
def test_frames_and_sparse_input_give_the_same_fit(name):
    model, frame = getattr(ours, name)(), pd.DataFrame(X).add_prefix("c")
    expected = clone(model).fit(X, y).coef_
    assert_allclose(clone(model).fit(sparse.csr_matrix(X), y).coef_, expected, atol=1e-9)
    assert_allclose(model.fit(frame, pd.Series(y)).coef_, expected, atol=1e-9)
    assert list(model.feature_names_in_) == list(frame)
    assert model.certificate_.worst_column in (None, *frame)
    with pytest.raises(wb.InputError, match="same order"):
        model.predict(frame.iloc[:, ::-1])
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize("kind", [np.float32, int, bool, "Float64", object])
def test_a_frame_with_columns_of_several_types(kind):
    frame = pd.DataFrame(X).add_prefix("c").astype({"c0": kind})
    model = ours.Lasso(0.1).fit(frame, y)
    assert_allclose(model.coef_, ours.Lasso(0.1).fit(frame.to_numpy(float), y).coef_, atol=1e-9)
    assert list(model.feature_names_in_) == list(frame)
    with pytest.raises(wb.InputError, match="inconsistent numbers of samples"):
        model.fit(frame, y[1:])
    with pytest.raises(wb.InputError, match="X has NaN at row 0, column 1"):
        model.fit(frame.assign(c1=np.nan), y)


def test_grid_search_over_a_pipeline():
    def search(lasso):
        pipeline = make_pipeline(StandardScaler(), lasso)
        return GridSearchCV(pipeline, {"lasso__alpha": [0.01, 0.1, 1.0]}).fit(X, y).cv_results_

    mine, theirs = search(ours.Lasso()), search(linear_model.Lasso(**CONVERGED))
    assert_allclose(mine["mean_test_score"], theirs["mean_test_score"], atol=1e-9)


def test_feature_selection_keeps_the_support():
    selector = SelectFromModel(ours.Lasso(0.1)).fit(X, y)
    assert_array_equal(selector.get_support(indices=True), wb.solve(wb.Lasso(X, y, 0.1)).support)


@pytest.mark.parametrize("name", ALL)
def test_a_pickle_holds_the_answer_and_no_training_data(name):
    rows, target = draw(2, 4000, 6)
    model = getattr(ours, name)().fit(rows, target)
    stored = pickle.dumps(model)
    assert len(stored) < target.nbytes / 4
    assert rows[0, 0].tobytes() not in stored
    loaded = pickle.loads(stored)
    assert_array_equal(loaded.predict(rows), model.predict(rows))
    assert loaded.certificate_ == model.certificate_
    assert loaded.certificate_.unique is True


@pytest.mark.parametrize("order", "CF")
def test_X_is_not_copied(order):
    rows, target = draw(3, 1000, 1000)
    rows = np.asarray(rows, order=order)
    model = ours.Lasso(0.5).fit(rows, target)
    tracemalloc.start()
    model.fit(rows, target)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 2


def test_descent_settings_cannot_spoil_the_answer():
    hasty = ours.Lasso(0.01, max_iter=1, tol=1.0, selection="random").fit(X, y)
    assert_array_equal(hasty.coef_, ours.Lasso(0.01).fit(X, y).coef_)
    assert hasty.certificate_.tol == 1e-8


def test_a_tight_tol_is_met():
    rows, target = draw(4, 60, 150, correlation=0.9)
    assert ours.Lasso(1e-3, tol=1e-12).fit(rows, target).dual_gap_ <= 1e-12 * target.var()
    assert ours.Lasso(1e-3, tol=0).fit(rows, target).certificate_.optimal


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (ours.Lasso(-1), "alpha"),
        (ours.Lasso(None), "alpha"),
        (ours.Lasso(tol=-1), "tol"),
        (ours.Lasso(fit_intercept="no"), "fit_intercept"),
        (ours.Lasso(positive="no"), "positive"),
        (ours.Lasso(backend="nonesuch"), "backend"),
        (ours.ConstrainedLasso(-1), "radius"),
        (ours.ElasticNet(l1_ratio=2), "l1_ratio"),
        (ours.ElasticNetCV(l1_ratio=[]), "l1_ratio"),
        (ours.LassoCV(alphas=[]), "alphas"),
        (ours.LassoCV(alphas=[1, -1]), "alphas"),
        (ours.LassoCV(alphas=0), "alphas"),
        (ours.LassoCV(eps=0), "eps"),
        (ours.LassoCV(cv=1), "cv"),
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(model, named):
    with pytest.raises(wb.InputError, match=named):
        model.fit(X, y)


def test_bad_data_is_refused():
    with pytest.raises(wb.InputError, match="sample_weight"):
        ours.Lasso().fit(X, y, -WEIGHTS)
    with pytest.raises(wb.InputError, match="X has NaN"):
        ours.Lasso().fit(np.where(X > 2, np.nan, X), y, check_input=False)
    with pytest.raises(wb.InputError, match="1d array"):
        ours.LassoCV().fit(X, np.c_[y, y])


def test_pickles_of_the_first_release_load_and_predict():
    """The file holds one of each class, fitted by commit 2e32b9f on these rows."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(12, 3))
    target = 3 * rows[:, 0] + rng.normal(size=12)
    models = pickle.loads(
        (Path(__file__).parents[1] / "data/sklearn_release_1.pickle").read_bytes()
    )
    assert sorted(type(model).__name__ for model in models) == sorted(ALL)
    for model in models:
        has_names = hasattr(model, "feature_names_in_")
        given = pd.DataFrame(rows, columns=list("abc")) if has_names else rows
        fresh = clone(model).fit(given, np.c_[target, -target] if model.coef_.ndim > 1 else target)
        assert_allclose(model.predict(given), fresh.predict(given), atol=1e-9)
        assert all("Certified optimal" in str(each) for each in np.ravel(model.certificate_))
        assert all(each.unique and not each.support_proven for each in np.ravel(model.certificate_))


@pytest.mark.parametrize("name", ["LassoCV", "ElasticNetCV"])
@pytest.mark.parametrize(("reach", "noise"), [(1, 1e-4), (10, 0.01), (100, 0.1), (1000, 1.0)])
def test_the_default_grid_reaches_the_best_fit_on_raw_powers(name, reach, noise):
    rng = np.random.default_rng(5)
    powers = rng.uniform(0, reach, (80, 1)) ** np.arange(1, 5)
    target = powers @ ([5, -20, 30, -14] / reach ** np.arange(4.0)) + noise * rng.normal(size=80)
    model = getattr(ours, name)().fit(powers, target)
    assert model.mse_path_.shape == (100, 5)
    assert model.mse_path_.mean(axis=1).min() < 2 * noise**2


@pytest.mark.parametrize("shape", [(80, 10), (40, 60)])
@pytest.mark.parametrize("noise", [0, 0.1, 10])
@pytest.mark.filterwarnings("ignore:Objective did not converge")
def test_ordinary_columns_keep_the_grid_of_scikit_learn(shape, noise):
    rows, target = make_regression(*shape, n_informative=4, noise=noise, random_state=0)
    mine, theirs = (module.LassoCV().fit(rows, target) for module in (ours, linear_model))
    assert_allclose(mine.alphas_, theirs.alphas_)
