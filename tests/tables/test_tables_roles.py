"""Targets that are classes, times or several columns, and offsets and exposures."""

import numpy as np
import pandas as pd
import pytest

import workbench as wb


@pytest.fixture
def read(tmp_path):
    def read_with(y, target="y", columns=(), **options):
        frame = pd.DataFrame({"x": np.sin(np.arange(24)), "y": np.resize(y, 24)})
        for name, cells in dict(columns).items():
            frame[name] = np.resize(cells, 24)
        frame.to_csv(tmp_path / "t.csv", index=False)
        return wb.read_table(tmp_path / "t.csv", target, **options)

    return read_with


@pytest.mark.parametrize(
    ("cells", "options", "classes", "first"),
    [
        (["Yes", "no", " yes", "Yes", "NA", "no"], {}, ["no", "Yes"], ["Yes", "no", "Yes"]),
        ([">50K", "<=50K"], {}, ["<=50K", ">50K"], [">50K", "<=50K", ">50K"]),
        (["2nd", "1st", "3rd"], {}, ["1st", "2nd", "3rd"], ["2nd", "1st", "3rd"]),
        (["4WD", "FWD", "RWD"], {}, ["4WD", "FWD", "RWD"], ["4WD", "FWD", "RWD"]),
        (["10", "9", "9.0", "-0"], {"classes": True}, ["0", "9", "10"], ["10", "9", "9"]),
        (["1", "2", "3+"], {"factor": "y"}, ["1", "2", "3+"], ["1", "2", "3+"]),
    ],
)
def test_classes_are_categories(read, cells, options, classes, first):
    y = read(cells, **options).y
    assert (list(y.cat.categories), list(y[:3])) == (classes, first)


def test_booleans_serve_as_classes_and_as_numbers(read):
    table = read(["TRUE", "false", "False"])
    assert table.y.dtype == bool and table.encoding.classes == ("False", "True")
    assert wb.solve(wb.Lasso(table.X, table.y, 9)).intercept == pytest.approx(1 / 3)
    logistic = wb.solve(wb.Lasso(table.X, table.y, 9, loss="logistic"))
    assert logistic.intercept == pytest.approx(np.log(1 / 2))
    assert not read(["TRUE", "false"], classes=False).encoding.classes


def test_numbers_with_a_unit_stay_numbers(read):
    assert list(read(["5 mg", "10 mg"]).y[:2]) == [5, 10]


@pytest.mark.parametrize("classes", [None, True])
@pytest.mark.parametrize(
    "cells",
    [
        [0, 1, 1, "unknown"],
        ["none", "none", "none", 1],
        ["none", "none", "none", "1,5"],
        ["5 mg", "none", "none"],
        ["5 mg", "5 mg", "7 mg", "none", "lost"],
        ["yes", "no", "#DIV/0!"],
        ["2024-01-05", "2024-02-05"],
    ],
)
def test_numbers_with_a_stray_word_are_not_classes(read, cells, classes):
    with pytest.raises(wb.InputError, match=r"Row \d, column 'y' holds .* is not a number"):
        read(cells, classes=classes)


def test_text_that_is_not_plainly_classes(read):
    slip = ["yes", "no"] * 11 + ["yse", "no"]
    with pytest.raises(wb.InputError, match=r"Row 24, column 'y' holds 'yse'\. No other row"):
        read(slip)
    assert len(read(slip, classes=True).encoding.classes) == 3
    with pytest.raises(wb.InputError, match="text with 24 different values"):
        read([f"name {letter}" for letter in "abcdefghijklmnopqrstuvwx"])


def test_a_class_that_is_only_in_dropped_rows_is_no_class(read):
    table = read(["a", "b", "b", "c"], columns={"z": [1, 2, 4, np.nan]})
    assert table.encoding.classes == ("a", "b")


@pytest.mark.parametrize("events", [[1, 0], ["TRUE", "FALSE"], ["Yes", "no"]])
def test_times_and_events(read, events):
    table = read([3, 5, 8], columns={"e": events}, event="e")
    assert list(table.X) == ["x"] and table.y[:2].to_numpy().tolist() == [[3, 1], [5, 0]]


@pytest.mark.parametrize("events", [[1, 2], ["yes", "dead"]])
def test_events_that_could_be_read_either_way_are_refused(read, events):
    with pytest.raises(wb.InputError, match=r"Row 3, column 'e'.*An event is 1"):
        read([3, 5, 8], columns={"e": events}, event="e")


@pytest.mark.parametrize("target", [["z", "y"], "z,y"])
def test_several_targets(read, target):
    table = read([1, 2], target, {"z": [4, 5, np.nan]})
    assert (list(table.X), list(table.y), table.rows_dropped) == (["x"], ["z", "y"], 8)


def test_the_offset_includes_the_logarithm_of_the_exposure(read):
    table = read([1, 2], columns={"o": [1, -1], "e": [2, 4, 8]}, offset="o", exposure="e")
    assert list(table.X) == ["x"] and table.offset.index.equals(table.X.index)
    np.testing.assert_allclose(table.offset[:3], np.log([2, 4, 8]) + np.array([1, -1, 1]))


@pytest.mark.parametrize("exposure", [0, -1])
def test_an_exposure_must_be_positive_in_the_rows_that_count(read, exposure):
    with pytest.raises(wb.InputError, match=f"Row 3, column 'e' holds '{exposure}'. An exposure"):
        read([1, 2], columns={"e": [2, exposure]}, exposure="e")
    assert read([1, 2, np.nan], columns={"e": [2, 3, exposure]}, exposure="e").rows_used == 16


def test_a_column_has_one_role(read):
    for options in ({"target": "y,y"}, {"offset": "y"}, {"offset": "x", "factor": "x"}):
        with pytest.raises(wb.InputError, match="only one role"):
            read([1, 2], **options)
