"""Data frames are read as files are, and new rows as their table was."""

import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cli_support import PLOTS

import workbench as wb
from workbench.tables import design

ROWS = 12
BASE = pd.DataFrame({"y": np.sin(np.arange(ROWS)), "x": np.cos(np.arange(ROWS))})
LIBRARIES = {
    "pandas": lambda frame: frame,
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda frame: frame.astype(object),
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.table,
    "batches": lambda frame: pa.table(frame).to_reader(5),
}


def column(values, **options):
    return wb.read_table(BASE.assign(c=values), "y", **options).X.drop(columns="x")


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_frame_is_read_as_its_file(tmp_path, library):
    frame = pd.read_csv(PLOTS).assign(
        sown=lambda f: pd.date_range("2020-01-01", periods=len(f)),
        wet=lambda f: f["rain"] > f["rain"].median(),
        same=1,
        blank=np.nan,
    )
    frame.loc[3, "soil"] = None
    frame.to_csv(tmp_path / "t.csv", index=False)
    before = frame.copy()
    file = wb.read_table(tmp_path / "t.csv", "yield", weights="area")
    table = wb.read_table(LIBRARIES[library](frame), "yield", weights="area")
    assert (table.encoding, table.notes) == (file.encoding, file.notes)
    assert list(table.X.index) == [k for k in range(len(frame)) if k not in (3, 5)]
    for ours, theirs in [(table.X, file.X), (table.y, file.y), (table.weights, file.weights)]:
        np.testing.assert_array_equal(ours, theirs)
        ours.iloc[0] = -1
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (pd.Categorical(list("cab") * 4, list("zcba"), ordered=True), ["c=b", "c=c"]),
        (pd.Categorical([3, 1, 2] * 4, [9, 3, 2, 1]), ["c=2", "c=3"]),
        (pd.Categorical([3.0, "a", 2.5] * 4), ["c=3.0", "c=a"]),
        (pd.cut([3, 1, 2] * 4, [0, 1, 2, 3]), ["c=(1, 2]", "c=(2, 3]"]),
    ],
)
def test_a_category_is_a_factor_of_the_levels_in_use(values, names):
    X = column(values)
    assert list(X) == names and list(X.sum()) == [4, 4] and not X.iloc[2::3].all(axis=None)


@pytest.mark.parametrize("kind", [pl.Categorical, pl.Enum(["9", "3", "2", "1"])])
def test_polars_categories_nulls_and_nans(kind):
    frame = pl.from_pandas(BASE).with_columns(
        c=pl.Series(["3", "1", "2"] * 3 + [None, "1", "1"], dtype=kind),
        z=pl.Series([float("nan"), None, *range(ROWS - 2)], dtype=pl.Float32),
        nested=pl.Series([[1]] * ROWS),
    )
    table = wb.read_table(pl.concat([frame[:6], frame[6:]], rechunk=False), "y")
    assert list(table.X) == ["x", "c=2", "c=3", "z"] and "'nested'" in table.notes[0]
    assert list(table.X.index[table.X["c=2"] == 1]) == [2, 5, 8] and table.rows_dropped == 3


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1.125, "2", Decimal("0.1"), "NA", None, 10**30], [1.125, 2, 0.1, 1e30]),
        ([True, "FALSE", pd.NA, np.True_, False, np.nan], [1, 0, 1, 0]),
        ([True, 2, 3.5, 4, 5, 6], "Row 0, column 'c' holds 'True'"),
        ([1, 2, "3x", 4, 5, 6], "Row 2, column 'c' holds '3x'"),
        ([1, 2, 3, np.inf, 5, 6], "Row 3, column 'c' holds 'inf'"),
    ],
)
def test_a_column_of_mixed_objects(values, expected):
    values = pd.Series(values * 2, dtype=object)
    if isinstance(expected, str):
        with pytest.raises(wb.InputError, match=expected):
            column(values)
    else:
        assert list(column(values)["c"]) == expected * 2


def test_the_index_labels_the_rows_and_a_named_one_can_be_kept():
    frame = BASE.set_axis(pd.Index(np.arange(ROWS)[::-1] // 2 + 2000, name="year"))
    table = wb.read_table(frame, "y")
    assert table.X.index.equals(frame.index) and table.encoding.identifiers == ("year",)
    assert list(wb.read_table(frame, "y", keep="year").X["year"]) == list(frame.index)
    nested = BASE.set_index([["a", "b"] * 6, "x"], drop=False)
    assert wb.read_table(nested, "y").y.index.equals(nested.index)


def test_names_of_any_type_and_repeated_names():
    values = np.random.default_rng(0).normal(size=(ROWS, 4))
    table = wb.read_table(pd.DataFrame(values, columns=[0, 1, "1", ("a", "b")]), 0)
    assert list(table.X) == ["1.1", "1.2", "a b"]
    np.testing.assert_array_equal(table.X, values[:, 1:])


@pytest.mark.parametrize("source", [np.eye(3), {"y": [1]}, BASE["y"], pl.Series([1]), None])
def test_what_is_no_table(source):
    with pytest.raises(wb.InputError, match="path of a file, or a data frame"):
        wb.read_table(source, "y")


@pytest.mark.parametrize(
    ("written", "held"),
    [
        (["1", "2"], [1.0, 2.0]),
        (["01", "02"], [1, 2]),
        (["1.50", "20000000000"], [1.5, 2e10]),
        (["1,5", "2,25"], pd.Categorical([1.5, 2.25])),
        (["FALSE", "TRUE"], [False, True]),
        (["0", "1"], [False, True]),
        (["2024-01-01", "2024-02-01"], pd.to_datetime(["2024-01-01", "2024-02-01"])),
    ],
)
def test_levels_are_matched_by_value_both_ways(tmp_path, written, held):
    BASE.assign(c=written * 6).to_csv(file := tmp_path / "t.csv", index=False)
    frame = BASE.assign(c=pd.Series(held).take([0, 1] * 6).array)
    for first, second in [(file, frame), (frame, file)]:
        table = wb.read_table(first, "y", factor="c")
        assert list(table.transform(second).iloc[:, 1]) == [0, 1] * 6


def test_levels_of_one_value_stay_apart_if_the_table_has_both():
    table = wb.read_table(BASE.assign(c=["1.1", "1.10"] * 6), "y", factor="c")
    assert list(table.transform(BASE[:2].assign(c=["1.10", "1.1"]))["c=1.10"]) == [1, 0]
    with pytest.raises(wb.InputError, match="not seen"):
        table.transform(BASE.assign(c="1.100"))


@pytest.mark.parametrize("is_sparse", [False, True])
def test_transform_keeps_every_row_in_its_place(monkeypatch, is_sparse):
    monkeypatch.setattr(design, "MANY_LEVELS", 2 if is_sparse else 3)
    table = wb.read_table(BASE.assign(c=list("abc") * 4, t=2.0), "y", exposure="t")
    new = pd.DataFrame({"C": ["c", "z", None, "B"], "other": 1, "x": [0, 2, 3, 4]}, list("pqrs"))
    with pytest.raises(wb.InputError, match="Row q, column 'c' holds 'z'"):
        table.transform(new)
    with pytest.raises(wb.InputError, match="unseen must be"):
        table.transform(new, unseen="drop")
    skipped = table.transform(new, unseen="skip")
    assert list(skipped.index) == list("pqrs") and list(skipped.dropna().index) == list("ps")
    X = table.transform(new, unseen="reference").dropna()
    assert list(X) == list(table.X) and X.to_numpy().tolist() == [[0, 0, 1], [2, 0, 0], [4, 1, 0]]


def test_many_levels_take_memory_only_for_the_rows():
    random, rows, levels = np.random.default_rng(0), 20_000, 1_001
    codes, x = np.arange(rows) % levels, random.normal(size=rows)
    frame = pd.DataFrame({"x": x, "town": [f"t{k}" for k in codes], "y": x + 9 * (codes == 7)})
    tracemalloc.start()
    table = wb.read_table(frame, "y")
    problem = wb.GroupLasso(table.X, table.y, 0.1, table.groups)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows * levels * 8 / 10 and list(np.bincount(problem.groups)) == [1, levels - 1]
    fit = wb.solve(wb.Lasso(table.X, table.y, 1e-4))
    assert fit.problem.names(fit.support) == ["x", "town=t7"]
    np.testing.assert_allclose(fit.predict(table.transform(frame[:9])), frame["y"][:9], atol=0.2)
