"""What each column becomes: numbers, a factor, nothing, or an error that names the cell."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes

from problems.errors import InputError
from workbench.tables.table import read_table

ROWS = 24
Y = np.random.default_rng(0).normal(size=ROWS)
X = np.random.default_rng(1).normal(size=ROWS).round(2)


@pytest.fixture
def read(tmp_path):
    """Read a table of y, x and the given column, which is repeated to length."""

    def read_with(cells, name="c", sep=",", **options):
        frame = pd.DataFrame({"y": Y, "x": X, "column": np.resize(np.array(cells, object), ROWS)})
        frame.set_axis(["y", "x", name], axis=1).to_csv(tmp_path / "t.csv", index=False, sep=sep)
        return read_table(tmp_path / "t.csv", options.pop("target", "y"), **options)

    return read_with


def test_diabetes_is_in_its_own_units():
    data, table = load_diabetes(scaled=False), read_table("diabetes")
    np.testing.assert_array_equal(table.X, data.data)
    np.testing.assert_array_equal(table.y, data.target)
    assert "target" in read_table("diabetes", "BMI").X


def test_hitters_gives_the_design_that_r_makes(reference):
    table = read_table(reference / "hitters.csv", "salary")
    design = pd.read_csv(reference / "hitters_design.csv")
    assert [name.replace("=", "") for name in table.X] == list(design)[:-1]
    np.testing.assert_allclose(np.c_[table.X, table.y], design, rtol=1e-15)
    assert (table.rows_used, table.rows_dropped) == (263, 59)
    assert "Left out as identifiers: 'Player'." in table.notes


@pytest.mark.parametrize(
    "stray",
    ["#DIV/0!", "12 kg", "1,234", "$12", "12,5", "<0.1", "inf", "1e999", "1.2.3", "10²", "None"],
)
def test_a_stray_cell_is_refused_with_its_place(read, stray):
    cells = list(X + 20.001)
    cells[4] = stray
    with pytest.raises(InputError, match="Row 6, column 'c' holds") as refusal:
        read(cells)
    assert repr(stray) in str(refusal.value)
    assert read(cells, missing=stray).rows_dropped == 1
    assert list(read(cells, drop="c").X) == ["x"]


@pytest.mark.parametrize(
    "cells",
    [
        ["#DIV/0!", "#DIV/0!", "#DIV/0!", 1.5, 2.5],
        [0, 1, 0, 1, "yes"],
        ["1 kg", "2 kg", "3 kg", "4 lb"],
        [f"{k} {unit}" for k in range(8) for unit in ("kg", "lb", "g")],
        ["5%", "7%", "0.08"],
        ["$5", "€7"],
    ],
)
def test_mostly_numbers_never_become_a_factor_unasked(read, cells):
    with pytest.raises(InputError, match="--factor"):
        read(cells)
    assert len(read(cells, factor="c").encoding.predictors[1].levels) == len(set(cells))


@pytest.mark.parametrize(
    "levels",
    [
        ["None", "Some", "Severe"],
        ["1st", "2nd", "3rd", "4th", "5th", "6th", "7th", "8th"],
        ["2WD", "4WD"],
        ["18-24", "25-34", "65+"],
        ["Jan", "Feb", "May"],
        ["Na", "K"],
        ["-", "+"],
        ["A", "A+", "A-"],
        ["Low", "Average"],
        ["Partial", "Total"],
    ],
)
def test_levels_that_resemble_something_else(read, levels):
    table = read(levels)
    assert table.rows_used == ROWS
    assert sorted(table.encoding.predictors[1].levels) == sorted(levels)


def test_a_comma_among_three_decimals_is_not_taken_for_thousands(read):
    with pytest.raises(InputError, match="Row 3, column 'c' holds '1,234'"):
        read(["1.125", "1,234", "3.250"])


def test_ambiguous_marks_need_the_option(tmp_path):
    for text, decimal, thousands in [
        ('y,x\n1,"1,234"\n2,"2,500"\n4,7\n', ",", "."),
        ("y;x\n1;1,234\n2;2,500\n4;7\n", ",", "."),
        ("y;x\n1;1.234\n2;2.500\n4;7\n", ".", ","),
    ]:
        (path := tmp_path / "t.csv").write_text(text)
        with pytest.raises(InputError, match=r"Row 2, column 'x'.*--decimal"):
            read_table(path, "y")
        assert list(read_table(path, "y", decimal=decimal).X["x"]) == [1.234, 2.5, 7]
        assert list(read_table(path, "y", decimal=thousands).X["x"]) == [1234, 2500, 7]


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("c", [f"person {k}" for k in range(ROWS)], "identifiers"),
        ("ID", range(ROWS), "identifiers"),
        ("patientId", [3, 9, 27], "identifiers"),
        ("sample_id", [*range(ROWS - 1), "7b"], "identifiers"),
        ("c", ["2024-01-31", "2024-02-29T10:00:00Z"], "dates"),
        ("c", ["31/01/2024", "1.2.24", "5 Mar 2024", "March 5, 2024"], "dates"),
        ("Order date", [20240131, 20240229], "dates"),
        ("c", [7, ""], "constant"),
        ("c", ["ok", "OK ", ""], "constant"),
        ("c", ["", "NA"], "empty"),
    ],
)
def test_columns_that_are_left_out_cost_no_rows(read, name, cells, reason):
    table = read(cells, name)
    assert table.X.shape == (ROWS, 1)
    assert table.notes[0].startswith(f"Left out as {reason}")
    assert repr(name) in table.notes[0]


@pytest.mark.parametrize("name", ["year", "paid", "acid", "update", "time"])
def test_a_count_is_a_predictor_unless_its_name_says_otherwise(read, name):
    assert list(read(range(20000, 20000 + ROWS), name).X) == ["x", name]
    assert list(read(range(ROWS), "id", keep="id").X) == ["x", "id"]


def test_missing_cells_are_counted_and_blamed(read):
    table = read([1, 2, "NA", 3, 4, "."])
    assert (table.rows_used, table.rows_dropped) == (16, 8)
    assert table.notes == ("Dropped 8 rows with missing cells in 'c' (8).",)
    assert read([1, "", 2, ""]).rows_used == ROWS / 2
    with pytest.raises(InputError, match=r"Only 10 of 24.*'c' \(14\).*--drop"):
        read([1, "", "", 2, ""])
    assert read([1, 2, -999.0], missing="-999").rows_used == 16
    assert list(read(["EU", "NA"], not_missing="NA").X) == ["x", "c=NA"]


def test_levels_come_from_the_rows_that_are_used(tmp_path):
    (path := tmp_path / "t.csv").write_text("y,f,g\n,a,u\n1,b,v\n2,c,v\n3,b,v\n4,c,v\n5,b,v\n")
    table = read_table(path, "y")
    assert table.X.to_dict("list") == {"f=c": [0, 1, 0, 1, 0]}


def test_truth_values_and_numeric_factors(read):
    assert list(read(["TRUE", "false"]).X["c"][:2]) == [1, 0]
    assert list(read([1, "1.0", 2, 3], factor="c").X) == ["x", "c=2", "c=3"]


def test_repeated_names(read):
    assert list(read(range(ROWS), "x").X) == ["x.1", "x.2"]
    with pytest.raises(InputError, match=r"'y.1', 'y.2'.*--drop"):
        read(range(ROWS), "y")
    assert list(read(range(ROWS), "y", target="y.1", drop="y.2").X) == ["x"]


def test_roles_are_checked(read):
    with pytest.raises(InputError, match="Did you mean 'cost'"):
        read([1, 2], "cost", target="costs")
    with pytest.raises(InputError, match="only one role"):
        read([1, 2], drop="c,y")
    with pytest.raises(InputError, match="Row 2, column 'c' holds 'a', which is not a number"):
        read(["a", "b"], target="c", classes=False)
    with pytest.raises(InputError, match="Row 3, column 'c' holds '-2'"):
        read([1, -2], weights="c")
    table = read([1, 2], weights="c")
    assert (list(table.X), table.weights.sum()) == (["x"], 36)


def test_a_design_point_that_equals_the_sum_is_data(tmp_path):
    (path := tmp_path / "t.csv").write_text("a,b,y\n0,0,0\n1,0,2\n0,1,3\n1,1,5\n")
    assert read_table(path, "y").rows_used == 4


def test_a_last_row_that_is_only_called_total_is_data(tmp_path):
    (path := tmp_path / "t.csv").write_text("firm,x,y\nEni,5,1\nShell,9,7\nBP,2,2\nTotal,6,3\n")
    assert read_table(path, "y").rows_used == 4


@pytest.mark.parametrize("stray", ["#DIV/0!", "12 kg"])
@pytest.mark.parametrize("after", ["", "4,4\n"])
def test_a_stray_cell_alone_in_its_row_is_no_remark(tmp_path, stray, after):
    (path := tmp_path / "t.csv").write_text(f"x,y\n1,5\n2,3\n7,1\n8,2\n{stray},\n{after}")
    with pytest.raises(InputError, match="Row 6, column 'x'"):
        read_table(path, "y")


def test_a_level_for_nearly_every_row_is_no_factor(tmp_path):
    rows = np.arange(1100)
    frame = pd.DataFrame({"y": rows, "x": rows % 7, "town": [f"t{k % 1001}" for k in rows]})
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert read_table(tmp_path / "t.csv", "y").encoding.identifiers == ("town",)
    with pytest.raises(InputError, match=r"'town' has 1,001 levels in 1,100 rows.*--drop"):
        read_table(tmp_path / "t.csv", "y", factor="town")


def test_a_minus_sign_after_an_amount_makes_it_negative(read):
    amounts = [f"{abs(x):.2f}{'-' if x < 0 else ''}" for x in -X]
    np.testing.assert_array_equal(read(amounts).X["c"], -X)


@pytest.mark.parametrize("cell", ["2-", "12.-", "-1.5-", "(1.5-"])
def test_any_other_dash_after_a_number_is_refused(read, cell):
    with pytest.raises(InputError, match="Row 2, column 'c' holds"):
        read([cell, *X[1:]])


@pytest.mark.parametrize(
    ("layout", "unit"), [("CHF {}", "CHF"), ("Rs. {}", "Rs."), ("{} kg/m2", "kg/m2")]
)
def test_currency_codes_and_units_with_a_power_are_taken_off(read, layout, unit):
    table = read([layout.format(value) for value in Y.round(4)])
    np.testing.assert_array_equal(table.X["c"], Y.round(4))
    assert table.encoding.predictors[1].unit == unit


@pytest.mark.parametrize(
    "cells",
    [
        ["#DIV/0!", "#VALUE!", "#DIV/0!", "1.5"],
        [f"<{k}" if k % 3 < 2 else k for k in range(ROWS)],
        [f"{k}.5*" for k in range(ROWS)],
        [f"'{k}.5" for k in range(ROWS)],
    ],
)
def test_measurements_that_are_mostly_stray_cells_are_still_refused(read, cells):
    with pytest.raises(InputError, match="Row 2, column 'c' holds"):
        read(cells)


def test_bands_and_codes_are_not_taken_for_measurements(read):
    assert list(read(["<5", "5-10", ">10"]).X) == ["x", "c=<5", "c=>10"]
    assert list(read([f"INV {k}" for k in range(ROWS)]).X) == ["x"]


def test_decimal_commas_are_read_through_every_block_of_a_long_file(tmp_path):
    values = np.random.default_rng(0).normal(size=(40_000, 2))
    text = pd.DataFrame(values, columns=["x.1", "y"]).to_csv(sep=";", decimal=",", index=False)
    (file := tmp_path / "long.csv").write_text(text)
    table = read_table(file, "y")
    assert np.array_equal(np.c_[table.X, table.y], values)
    file.write_text(text + "1.25;0,5\n")
    with pytest.raises(InputError, match=r"Row 40002, column 'x\.1' holds '1\.25'"):
        read_table(file, "y")


@pytest.mark.parametrize("sign", ["?", ".", "n.a."])
def test_a_sign_for_a_gap_is_no_level_unless_asked(read, sign):
    cells = ["clerk", f" {sign}", "cook", "cook"]
    table = read(cells)
    assert (list(table.X), table.rows_dropped) == (["x", "c=cook"], ROWS / 4)
    assert sign in read(cells, not_missing=sign).encoding.predictors[1].levels


@pytest.mark.parametrize(
    ("first", "is_counter"),
    [
        (range(ROWS), True),
        (range(1, ROWS + 1), True),
        (range(1990, 1990 + ROWS), False),
        ([0, 1] * 12, False),
    ],
)
def test_a_first_column_that_counts_the_rows_of_a_file_without_a_header(
    tmp_path, first, is_counter
):
    frame, path = pd.DataFrame({"t": first, "x": X, "y": Y}), tmp_path / "t.csv"
    frame.to_csv(path, index=False, header=False)
    table = read_table(path, "column3")
    assert ("column1" in table.X) != is_counter
    assert table.encoding.identifiers == ("column1",) * is_counter
    assert list(read_table(path, "column3", keep="column1").X["column1"]) == list(first)
    frame.to_csv(path, index=False)
    assert list(read_table(path, "y").X) == ["t", "x"]
