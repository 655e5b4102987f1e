"""Labelled arguments give the fit of plain arrays in the right order, or are refused."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold

import workbench as wb
import workbench.sklearn as ours

rng = np.random.default_rng(3)
NAMES, ORDER = ["age", "dose", "mass", "salt"], [2, 0, 3, 1]
A = rng.normal(size=(36, 4))
b = A @ [2, -1.5, 1, 0] + 0.2 * rng.normal(size=36)
W, FOLDS, SHUFFLE = rng.uniform(0.2, 3, 36), np.arange(36) % 3, rng.permutation(36)
X, y = pd.DataFrame(A, columns=NAMES), pd.Series(b)
ROWS = np.array([[1.0, 2, 0, 0], [0, 1, -1, 3]])


def coef(kind, X=X, y=y, **options):
    return wb.solve(kind(X, y, 0.1, **options)).coef


def shuffled(values, names=NAMES):
    return pd.Series(values, names).iloc[ORDER]


VECTORS = {
    "series": lambda series: series,
    "dict": dict,
    "column": lambda series: series.to_frame("value"),
    "row": lambda series: series.to_frame().T,
    "polars": lambda series: pl.DataFrame([series.to_dict()]),
    "arrow": lambda series: pa.Table.from_pylist([series.to_dict()]),
}
PER_COLUMN = [
    (wb.Lasso, "lower", [-9, -0.5, -9, 0.3]),
    (wb.ElasticNet, "upper", [1, 9, 0.5, 9]),
    (wb.Lasso, "penalty_factors", [0, 1, 20, 2]),
    (wb.GroupLasso, "groups", ["u", "v", "v", "u"]),
]


@pytest.mark.parametrize("form", VECTORS)
@pytest.mark.parametrize(("kind", "option", "values"), PER_COLUMN)
def test_values_per_column_are_matched_by_name(kind, option, values, form):
    given = VECTORS[form](shuffled(values))
    assert_allclose(coef(kind, **{option: given}), coef(kind, A, b, **{option: values}))
    for misnamed in (shuffled(values).rename({"mass": "mas"}), shuffled(values).rename(str.upper)):
        with pytest.raises(wb.InputError, match=f"{option} names '(mas|AGE)'"):
            coef(kind, **{option: VECTORS[form](misnamed)})


def test_only_a_dict_may_leave_names_out():
    partial = {"lower": {"dose": 0}, "upper": {"age": 1}, "penalty_factors": {"mass": 5}}
    whole = {"lower": [-99, 0, -99, -99], "upper": [1, 99, 99, 99], "penalty_factors": [1, 1, 5, 1]}
    assert_allclose(coef(wb.Lasso, **partial), coef(wb.Lasso, **whole))
    with pytest.raises(wb.InputError, match=r"lacks 'age', 'mass', 'salt'.*pass a dict"):
        coef(wb.Lasso, lower=pd.Series({"dose": 0}))
    with pytest.raises(wb.InputError, match="lacks 'salt'"):
        coef(wb.GroupLasso, groups={"age": 1, "dose": 1, "mass": 2})
    with pytest.raises(wb.InputError, match="'age' is used twice"):
        coef(wb.Lasso, lower=pd.Series(0, ["age", "age", "mass", "salt"]))


def test_numbers_are_names_only_where_the_columns_have_them():
    lower = [-9, 0, -9, -9]
    expected, years = coef(wb.Lasso, lower=lower), [1, 2, 3, 2020]
    for table, given in [
        (X, pd.Series(lower)),
        (X, pd.Series(lower, [7, 3, 11, 5])),
        (X.set_axis(years, axis=1), pd.Series(lower)),
        (X.set_axis(years, axis=1), shuffled(lower, years)),
        (pd.DataFrame(A), shuffled(lower, range(4))),
        (A, pd.Series(lower, NAMES)),
        (A, {1: 0}),
        (A, {"x1": 0}),
    ]:
        assert_allclose(coef(wb.Lasso, table, lower=given), expected)
    with pytest.raises(wb.InputError, match="names 'dose'"):
        coef(wb.Lasso, A, lower={"dose": 0})


MATRICES = {
    "frame": lambda frame: frame,
    "series": lambda frame: [frame.iloc[0], frame.iloc[1][::-1]],
    "dicts": lambda frame: [dict(row[row != 0]) for _, row in frame.iterrows()],
    "polars": pl.from_pandas,
    "arrow": pa.table,
}


@pytest.mark.parametrize("form", MATRICES)
def test_a_matrix_has_its_columns_matched_by_name(form):
    frame = pd.DataFrame(ROWS, columns=NAMES).iloc[:, ORDER]
    given = MATRICES[form](frame)
    for option in ("equalities", "inequalities"):
        expected = coef(wb.Lasso, **{option: (ROWS, [-2, -3])})
        assert_allclose(coef(wb.Lasso, **{option: (given, [-2, -3])}), expected)
    assert_allclose(coef(wb.GeneralizedLasso, D=given), coef(wb.GeneralizedLasso, D=ROWS))
    with pytest.raises(wb.InputError, match="D names 'years'"):
        coef(wb.GeneralizedLasso, D=MATRICES[form](frame.rename(columns={"age": "years"})))


@pytest.mark.parametrize("form", [pd.Series, dict])
def test_a_right_hand_side_is_matched_to_the_rows_of_its_matrix(form):
    rows = pd.DataFrame(ROWS, ["cost", "risk"], NAMES)
    assert_allclose(ROWS @ coef(wb.Lasso, equalities=(rows, form({"risk": 2, "cost": 1}))), [1, 2])
    assert_allclose(ROWS[0] @ coef(wb.Lasso, equalities=(form(shuffled(ROWS[0])), 4)), 4)
    with pytest.raises(wb.InputError, match="names 'time', but no row of its matrix"):
        coef(wb.Lasso, equalities=(rows, form({"time": 2, "cost": 1})))


@pytest.mark.parametrize("form", VECTORS)
def test_coefficients_are_matched_by_name(form):
    given = VECTORS[form](shuffled(coef(wb.Lasso)))
    assert wb.certify(wb.Lasso(X, y, 0.1), given).optimal
    assert wb.audit(X, y, given).penalty == pytest.approx(0.1)
    with pytest.raises(wb.InputError, match="coef names"):
        wb.certify(wb.Lasso(X.add_prefix("new "), y, 0.1), given)


INDEXES = {
    "count": pd.RangeIndex(36),
    "text": pd.Index([f"id{i}" for i in range(36)]),
    "dates": pd.date_range("2020-01-01", periods=36),
    "repeats": pd.Index(np.arange(36) // 3),
    "levels": pd.MultiIndex.from_product([range(6), list("uvwxyz")]),
}


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("name", ["y", "weights", "folds", "groups"])
def test_rows_in_another_order_are_refused(name, index):
    def errors(X, y, weights, folds=3, groups=None):
        return wb.cross_validate(wb.Lasso(X, y, weights=weights), [0.1], folds, groups=groups).mean

    table, values = X.set_axis(INDEXES[index]), {"y": b, "weights": W}.get(name, FOLDS)
    plain, series = {"y": b, "weights": W, name: values}, pd.Series(values, table.index)
    assert_allclose(errors(table, **plain | {name: series}), errors(A, **plain))
    advice = rf"{name}\.loc\[X\.index\].*{name}\.to_numpy\(\)"
    with pytest.raises(wb.InputError, match=advice):
        errors(table, **plain | {name: series.iloc[SHUFFLE]})


def test_other_row_labels_are_paired_by_position():
    expected = coef(wb.Lasso)
    for ours_, theirs in [(range(36), SHUFFLE + 5), (range(1, 37), range(2, 38))]:
        assert_allclose(coef(wb.Lasso, X.set_axis(ours_), y.set_axis(theirs)), expected)
    for unlabelled in (A, pl.from_pandas(X), pa.table(X)):
        assert_allclose(coef(wb.Lasso, unlabelled, y.set_axis(SHUFFLE)), expected)


def test_disorder_is_seen_in_shared_labels_in_a_stored_index_and_between_y_and_weights():
    for arguments in [
        {"X": X.set_axis(range(1, 37)), "y": y.set_axis(SHUFFLE + 2)},
        {"X": pa.table(X.iloc[SHUFFLE])},
        {"y": y.to_frame().iloc[SHUFFLE]},
        {"X": A, "weights": pd.Series(W).iloc[SHUFFLE]},
    ]:
        with pytest.raises(wb.InputError, match="in another order"):
            coef(wb.Lasso, **arguments)
    assert_allclose(coef(wb.Lasso, pa.table(X.iloc[SHUFFLE]), y.iloc[SHUFFLE]), coef(wb.Lasso))


LIBRARIES = {
    "polars": (pl.from_pandas, pl.Series),
    "arrow": (pa.table, lambda values: pa.chunked_array([values[:9], values[9:]])),
    "batch": (pa.RecordBatch.from_pandas, pa.array),
}


@pytest.mark.parametrize(("table", "vector"), LIBRARIES.values(), ids=LIBRARIES)
def test_polars_and_arrow_work_wherever_pandas_does(table, vector):
    problem, plain = (
        wb.Lasso(table(X), vector(b), 0.1, weights=vector(W)),
        wb.Lasso(A, b, weights=W),
    )
    fit, new = wb.solve(problem), table(X.iloc[:, ORDER].assign(note="text"))
    assert fit.names == NAMES
    assert_allclose(fit.coef, wb.solve(plain.at(0.1)).coef)
    assert_allclose(fit.predict(new), A @ fit.coef + fit.intercept)
    assert_allclose(wb.path(problem, [0.1]).predict(new).ravel(), fit.predict(A))
    assert wb.audit(table(X), table(y.to_frame("y")), fit.coef, weights=vector(W)).optimal
    sites = np.array(list("uvw"))[FOLDS]
    expected = wb.cross_validate(plain, [0.1], FOLDS).mean
    for options in ({"folds": vector(sites)}, {"folds": GroupKFold(3), "groups": vector(sites)}):
        assert_allclose(wb.cross_validate(problem, [0.1], **options).mean, expected)
    eigenvalue = wb.RestrictedEigenvalue(table(X), pa.array(["salt"]))
    assert eigenvalue.support == (3,)
    assert_allclose(eigenvalue.Sigma, A.T @ A / 36)
    assert_allclose(wb.RestrictedEigenvalue.from_gram(table(X.cov()), "age").Sigma, np.cov(A.T))
    for model in (ours.Lasso(0.1), ours.LassoCV(alphas=[0.1], cv=3)):
        model.fit(table(X), vector(b), vector(W))
        assert list(model.feature_names_in_) == NAMES
        assert_allclose(model.predict(table(X)), fit.predict(A))
    with pytest.raises(wb.InputError, match="'note' of X"):
        wb.Lasso(new, b)


@pytest.mark.parametrize("table", [pl.DataFrame, pa.table])
def test_the_types_and_nulls_of_polars_and_arrow(table):
    columns = {"n": [1, 2, 4], "flag": [True, False, True], "price": [Decimal("1.5")] * 3}
    assert_array_equal(wb.Lasso(table(columns), b[:3]).X, [[1, 1, 1.5], [2, 0, 1.5], [4, 1, 1.5]])
    for name, values in columns.items():
        with pytest.raises(wb.InputError, match="NaN at row 2"):
            wb.Lasso(table(columns | {name: [*values[:2], None]}), b[:3])


def test_missing_labels_and_lazy_tables_are_refused():
    sites = pa.chunked_array([pa.array(["u", "v", None] * 12).dictionary_encode()])
    for folds in (sites, pl.Series(["u", "v", None] * 12), np.ma.masked_equal(FOLDS, 2)):
        with pytest.raises(wb.InputError, match=r"missing label|masked"):
            wb.cross_validate(wb.Lasso(X, y), [0.1], folds)
    with pytest.raises(wb.InputError, match="collect"):
        wb.Lasso(pl.from_pandas(X).lazy(), b)


def test_a_gram_matrix_has_its_rows_matched_to_its_columns():
    Sigma = wb.RestrictedEigenvalue.from_gram(X.cov().iloc[ORDER], "age").Sigma
    assert_allclose(Sigma, np.cov(A.T))


def test_a_support_that_is_both_a_name_and_a_position_is_refused():
    numbered = X.set_axis([1, 2, 3, 4], axis=1)
    with pytest.raises(wb.InputError, match="'1' for the first, '2' for the second"):
        wb.RestrictedEigenvalue(numbered, [1])
    assert wb.RestrictedEigenvalue(numbered, ["1"]).support == (0,)
    assert wb.RestrictedEigenvalue(pd.DataFrame(A), [1]).support == (1,)


@pytest.mark.parametrize("model", [ours.Lasso(0.1), ours.ElasticNetCV(alphas=[0.1], cv=3)])
def test_scikit_learn_classes_pair_by_position_and_refuse_masks(model):
    expected = model.fit(A, b, W).coef_
    assert_allclose(model.fit(X, y.set_axis(SHUFFLE), pd.Series(W, SHUFFLE[::-1])).coef_, expected)
    assert_allclose(model.fit(np.ma.array(A), np.ma.array(b), W).coef_, expected)
    masked = np.ma.masked_greater(A, 1.5)
    for call in (
        lambda: model.predict(masked),
        lambda: model.score(A, np.ma.masked_greater(b, 2)),
        lambda: model.fit(masked, b),
        lambda: model.fit(list(masked), b),
        lambda: model.fit(A, np.ma.masked_greater(b, 2)),
        lambda: model.fit(A, b, np.ma.masked_greater(W, 2)),
    ):
        with pytest.raises(wb.InputError, match="masked"):
            call()


def test_a_certificate_checks_a_gram_matrix_by_name():
    Sigma = (X * [1, 2, 5, 9]).cov()
    certificate = wb.solve(wb.RestrictedEigenvalue.from_gram(Sigma, "age")).certificate
    for given in (Sigma.iloc[::-1, ORDER], pl.from_pandas(Sigma.iloc[ORDER, ORDER])):
        again = certificate.check(given)
        assert (again.lower, again.upper) == pytest.approx((certificate.lower, certificate.upper))
    with pytest.raises(wb.InputError, match="Sigma names"):
        certificate.check(X.add_prefix("new ").cov())
