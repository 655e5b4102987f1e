"""Problems with no minimiser are refused by name, and those that nearly have none are not."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse

import workbench as wb
from problems.separation import separating_columns

FREE = [0, 0, 0, 1, 1]


def data(n=60, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 5))
    return X, (X[:, 0] + 2 * rng.normal(size=n) > 0).astype(int)


def marked():
    """Column 1 marks three rows, which are all positive."""
    X, y = data()
    X[:, 1] = np.isin(np.arange(len(y)), y.nonzero()[0][:3])
    return X, y


def named(problem, is_penalised=True):
    return sorted(separating_columns(problem.form, is_penalised).tolist())


def logistic(X, y, kind=wb.Lasso, **options):
    return kind(X, y, 0.05, loss="logistic", **{"penalty_factors": FREE, **options})


@pytest.mark.parametrize(
    "verb",
    [
        wb.solve,
        lambda problem: wb.solve(problem, "clarabel"),
        lambda problem: wb.certify(problem, [0, 50, 0, 0, 0]),
        wb.path,
        lambda problem: wb.path(problem, [0.1, 0.01]),
        wb.cross_validate,
        wb.check_mapping,
        wb.compare,
    ],
)
def test_every_verb_names_the_column(verb):
    X, y = marked()
    with pytest.raises(wb.InputError, match="no minimiser: the column 'b' separates"):
        verb(logistic(pd.DataFrame(X, columns=list("abcde")), y))


@pytest.mark.parametrize("layout", [np.array, sparse.csc_array])
@pytest.mark.parametrize("unit, origin", [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e9)])
def test_the_units_do_not_matter(layout, unit, origin):
    X, y = marked()
    assert named(logistic(layout(X * [1, unit, 1 / unit, 1, 1] + origin), y)) == [1]
    X, _ = data()
    y = X[:, 0] > X[:, 2]
    assert named(logistic(layout(X * [unit, 1, 1 / unit, 1, 1] + origin), y)) == [0, 2]


@pytest.mark.parametrize("overlap", [1e-3, 1e-7, 1e-10, 1e-12, 0.0, -1e-12])
def test_the_least_overlap_is_enough_for_a_minimiser(overlap):
    X, _ = data()
    y = X[:, 0] > 0.25
    X[:2, 0], y[:2] = [0.25 - overlap, 0.25 + overlap], [True, False]
    problem = logistic(X, y, penalty_factors=[0, 1, 1, 1, 1])
    assert named(problem) == ([] if overlap > 0 else [0])


def test_an_outlier_neither_hides_separation_nor_feigns_it():
    X, y = data()
    X[y.argmax(), 0] = 1e12
    assert named(logistic(X, y)) == []
    assert named(logistic(X, X[:, 0] > 0.3)) == [0]


@pytest.mark.parametrize(
    "options, columns",
    [
        ({"upper": {"x1": 5}}, []),
        ({"lower": 0}, [1]),
        ({"inequalities": ([0, 1, 0, 1, 0], 1)}, []),
        ({"inequalities": ([0, -1, 0, 1, 0], 1)}, [1]),
        ({"equalities": ([0, 1, 1, 0, 0], 1)}, []),
        ({"penalty_factors": None}, []),
        ({"kind": wb.ConstrainedLasso}, [1]),
        ({"kind": wb.ElasticNet, "l1_ratio": 0}, [1]),
        ({"kind": wb.ElasticNet, "l1_ratio": 0, "penalty_factors": None}, []),
        ({"kind": wb.GeneralizedLasso, "D": [[0, 0, 0, 1, -1]], "penalty_factors": None}, [1]),
        ({"kind": wb.GeneralizedLasso, "D": [[0, 1, -1, 0, 0]], "penalty_factors": None}, []),
    ],
)
def test_whatever_holds_a_coefficient_back_counts(options, columns):
    X, y = marked()
    assert named(logistic(pd.DataFrame(X).add_prefix("x"), y, **options)) == columns


def test_the_null_space_of_d_can_separate():
    X, _ = data()
    problem = wb.GeneralizedLasso(X, X.sum(axis=1) > 0, 1, wb.differences(5), loss="logistic")
    assert named(problem) == [0, 1, 2, 3, 4]


def test_a_row_without_weight_does_not_count():
    X, y = marked()
    X[y.argmin(), 1] = 1
    assert named(logistic(X, y)) == []
    assert named(logistic(X, y, weights=1.0 * (np.arange(len(y)) != y.argmin()))) == [1]


def test_penalty_zero_frees_every_column_but_radius_zero_does_not():
    X, y = marked()
    with pytest.raises(wb.InputError, match=r"'x1' separates.*penalty above zero"):
        wb.path(wb.Lasso(X, y, loss="logistic"), [0.1, 0.0])
    assert not wb.solve(wb.ConstrainedLasso(X, y, 0, loss="logistic")).coef.any()


def test_more_columns_than_rows_separate():
    X = np.random.default_rng(0).normal(size=(40, 300))
    with pytest.raises(wb.InputError, match="together separate"):
        wb.solve(wb.Lasso(X, np.arange(40) % 2, 0, loss="logistic"))


def test_a_fold_can_be_separable_when_the_whole_is_not():
    X, y = marked()
    X[y.argmin(), 1] = 1
    assert wb.solve(logistic(X, y)).certificate.optimal
    with pytest.raises(wb.InputError, match=r"Fold \d.*training rows.*'x1' separates"):
        wb.cross_validate(logistic(X, y), grid=[0.1])


def test_the_other_likelihoods():
    X, y = marked()
    rng, is_marked = np.random.default_rng(1), X[:, 1] > 0
    ordinary = {
        "poisson": rng.poisson(1.0, len(y)) + is_marked,
        "multinomial": np.where(is_marked, is_marked.cumsum() - 1, rng.integers(3, size=len(y))),
        "cox": np.c_[rng.exponential(size=len(y)), is_marked | (y == 0)],
    }
    separated = {
        "poisson": ordinary["poisson"] * ~is_marked,
        "multinomial": np.where(is_marked, 2, ordinary["multinomial"]),
        "cox": ordinary["cox"] * np.c_[np.ones(len(y)), ~is_marked],
    }
    for loss in ordinary:
        assert named(wb.Lasso(X, ordinary[loss], loss=loss), False) == []
        assert named(wb.Lasso(X, separated[loss], loss=loss), False) == [1]


def test_ordinary_data_need_no_linear_program(monkeypatch):
    monkeypatch.delattr(optimize, "linprog")
    X, y = data(2000)
    levels = np.eye(4)[np.arange(len(y)) % 4]  # they add up to the intercept
    assert named(wb.Lasso(np.c_[X, levels, 3 * X[:, 0]], y, loss="logistic"), False) == []


@pytest.mark.parametrize("seed", range(30))
def test_small_tables_agree_with_one_plain_linear_program(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(-1, 2, size=(11, 4)).astype(float), np.arange(11) % 2

    def separate(columns):
        M = np.c_[X[:, columns], np.ones(11)] * (2 * y - 1)[:, None]
        return optimize.linprog(-M.sum(axis=0), -M, np.zeros(11), bounds=(-1, 1)).fun < -1e-6

    columns = named(wb.Lasso(X * 10.0 ** rng.integers(-6, 7, 4), y, loss="logistic"), False)
    assert bool(columns) == separate([0, 1, 2, 3])
    if columns:
        assert separate(columns)
        assert not any(separate([j for j in columns if j != left]) for left in columns)


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
def test_many_columns_that_separate_only_together_need_no_large_program(loss, monkeypatch):
    def small_program(cost, linprog=optimize.linprog, **rest):
        assert len(cost) < 200
        return linprog(cost, **rest)

    monkeypatch.setattr("scipy.optimize.linprog", small_program)
    rng = np.random.default_rng(0)
    problem = wb.Lasso(rng.normal(size=(200, 150)), rng.integers(2, size=200), 0, loss=loss)
    with pytest.raises(wb.InputError, match="and 142 more together separate"):
        wb.solve(problem)
